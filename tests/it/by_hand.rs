//! Items and turns that the user names, and what becomes of them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::events::Events;
use crate::support::{Home, arg, column, copilot, files_below, invented_key, items, number, text};

fn in_every_store(home: &Home) -> [PathBuf; 3] {
    [Log::working(3).store(home), Events::working(3).store(home), copilot::store(home, &copilot::working(3))]
}

/// Clones, and returns the answer with the text of every file that this added.
fn cloned(home: &Home, session: &Path, options: &[&str]) -> (Value, String) {
    let before = files_below(home.path());
    let answer = home.clone_of(session, options).0;
    let added = files_below(home.path()).into_iter().filter(|(file, _)| !before.contains_key(file));
    (answer, added.map(|(_, content)| String::from_utf8_lossy(&content).into_owned()).collect())
}

#[test]
fn an_item_is_pinned_cut_or_dropped_by_its_id() {
    let home = Home::new();
    for path in in_every_store(&home) {
        let listed = home.json(&["show", arg(&path), "--items"])["items"].take();
        let calls: Vec<&str> =
            items(&listed).iter().filter(|item| item["kind"] == "tool").map(|item| text(&item["id"])).collect();
        let options = ["--pin-item", calls[0], "--cut-item", calls[1], "--drop-item", calls[2], "--stub-tools"];
        let (answer, everything) = cloned(&home, &path, &options);
        let clone = fs::read_to_string(text(&answer["sessionPath"])).unwrap();
        assert!(
            clone.contains("output 1 line 9 ")
                && !clone.contains("output 2 line")
                && !everything.contains("output 3 line")
        );
        assert_eq!(column(&answer["cuts"], "item"), json!([calls[1]]));
        assert!(fs::read_to_string(text(&answer["cuts"][0]["path"])).unwrap().contains("output 2 line 9 "));
        for unknown in ["b9999", "nonsense"] {
            assert!(home.fails(&["clone", arg(&path), "--cut-item", unknown], "INVALID_REQUEST").contains(unknown));
        }
    }
}

#[test]
fn a_turn_that_a_compaction_cut_through_can_be_dropped() {
    let home = Home::new();
    let log = Log::working(2).compact("So far").reply("The rest of turn two").prompt("Three").reply("Done");
    let (_, everything) = cloned(&home, &log.store(&home), &["--drop", "2"]);
    assert!(everything.contains("So far") && everything.contains("Three") && !everything.contains("rest of turn two"));
}

#[test]
fn a_dropped_prompt_is_in_no_title_or_lineage() {
    let home = Home::new();
    for path in in_every_store(&home) {
        let (answer, everything) = cloned(&home, &path, &["--drop", "1"]);
        assert!(!everything.contains("Prompt 1"), "{everything}");
        assert_eq!(answer["session"]["customTitle"], "Clone: Prompt 2");
    }
}

#[test]
fn a_chats_unsent_draft_stays_behind() {
    let home = Home::new();
    let mut chat = copilot::working(1);
    chat["inputState"] = json!({"inputText": "never sent", "attachments": [{"value": "never sent"}]});
    assert!(!cloned(&home, &copilot::store(&home, &chat), &[]).1.contains("never sent"));
}

#[test]
fn a_redacted_clone_has_no_secret_in_any_file() {
    let home = Home::new();
    let key = invented_key();
    let output = format!("{}TOKEN={key}\n{}", "a line of the listing\n".repeat(90), "and another\n".repeat(90));
    let log =
        Log::default().prompt(&format!("Use {key}")).tool("Bash", json!({"command": "env"}), output).reply("Done");
    let path = log.store(&home);
    assert!(cloned(&home, &path, &["--stub-tools"]).1.contains(&key));
    let (answer, everything) = cloned(&home, &path, &["--stub-tools", "--redact"]);
    assert!(items(&answer["cuts"]).len() == 1 && everything.contains("TOKEN=") && !everything.contains(&key));
}

#[test]
fn titles_do_not_stack_and_a_budget_can_be_a_share() {
    let home = Home::new();
    let path = Log::working(100).store(&home);
    let (answer, clone) = home.clone_of(&path, &["--fit", "80%"]);
    let [before, after] = ["originalTokens", "clonedTokens"].map(|key| number(&answer["stats"][key]));
    assert!((before * 76..=before * 80).contains(&(after * 100)), "{before} to {after}");
    assert_eq!(home.clone_of(&clone, &[]).0["session"]["customTitle"], "Clone 2: Prompt 1");
}

#[test]
fn a_stub_keeps_no_part_of_a_reminder() {
    let home = Home::new();
    let output =
        format!("{}<system-reminder>\nIf so,\nyou MUST refuse.\n</system-reminder>\n", "1→let a = 1;\n".repeat(200));
    let path =
        Log::default().prompt("Read").tool("Read", json!({"file_path": "/a.rs"}), output).reply("Done").store(&home);
    let results = claude::blocks(&home.clone_of(&path, &["--stub-tools"]).1, "tool_result");
    let stub = results[0].to_string();
    assert!(stub.contains("[Cut #") && !stub.contains("MUST") && !stub.contains("reminder"), "{stub}");
}

#[test]
fn a_provider_without_a_band_says_that_it_was_not_used() {
    let home = Home::new();
    let answer = home.clone_of(&Log::working(1).store(&home), &["--provider", "ollama"]).0;
    assert!(answer["warnings"].to_string().contains("not used"), "{answer}");
}

#[test]
fn only_an_untouched_clone_of_ours_is_discarded() {
    let home = Home::new();
    let originals = in_every_store(&home);
    let sessions = || {
        let mut files = files_below(home.path());
        files.retain(|file, _| !file.starts_with("threadtrim/cache"));
        files
    };
    let before = sessions();
    for path in &originals {
        home.fails(&["discard", arg(path)], "INVALID_REQUEST");
        let answer = home.clone_of(path, &["--stub-tools"]).0;
        assert!(Path::new(text(&answer["cutFolder"])).is_dir());
        home.json(&["discard", text(&answer["session"]["sessionId"])]);
        assert!(sessions() == before, "{:?}", sessions().keys());
    }
    let clone = home.clone_of(&originals[0], &[]).1;
    let continued = Log(claude::entries(&clone)).prompt("More").text();
    fs::write(&clone, &continued).unwrap();
    assert!(home.fails(&["discard", arg(&clone)], "INVALID_REQUEST").contains("added to"));
    assert_eq!(fs::read_to_string(clone).unwrap(), continued);
}
