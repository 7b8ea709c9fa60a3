//! `clone` and its plain options, for both sources.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::claude::{self, Log, PIXEL};
use crate::support::copilot::{self, cancelled, chat, request};
use crate::support::{Home, arg, column, files_below, items, number, read_json, resume_command, text};

fn both(home: &Home, turns: usize) -> [PathBuf; 2] {
    [Log::working(turns).store(home), copilot::store(home, &copilot::working(turns))]
}

fn of_turns(home: &Home, session: &Path, key: &str) -> Value {
    column(&home.show(session)["turns"], key)
}

#[test]
fn every_recorded_session_clones_with_its_prompts_and_stays_as_it_was() {
    let home = Home::recorded();
    let mut before = files_below(home.path());
    before.retain(|path, _| !path.ends_with("state.vscdb"));
    for session in items(&home.json(&["sessions"])["sessions"]).iter().filter(|session| session["turnCount"] != 0) {
        let path = Path::new(text(&session["path"]));
        let (answer, clone) = home.clone_of(path, &["--strip-tools", "--strip-thinking"]);
        let mut turns = home.show(path)["turns"].take();
        turns.as_array_mut().unwrap().retain(|turn| turn["inContext"] == true);
        let shown = home.show(&clone);
        assert_eq!(column(&shown["turns"], "prompt"), column(&turns, "prompt"), "{path:?}");
        assert!(items(&shown["turns"]).iter().all(|turn| turn["toolCalls"] == 0), "{path:?}");
        assert_eq!(shown["contextTokens"], answer["stats"]["clonedTokens"], "{path:?}");
        assert_eq!(shown["session"]["title"], format!("Clone: {}", text(&session["title"])));
        let store =
            |log: &Path| log.ancestors().nth(1 + usize::from(log.ends_with("events.jsonl"))).map(Path::to_owned);
        assert_eq!(store(&clone), store(path));
        home.json(&["check", arg(&clone)]);
        if session["source"] == "claude" {
            claude::assert_sound(&clone);
        }
    }
    let after = files_below(home.path());
    assert!(before.iter().all(|(path, content)| after[path] == *content));
}

#[test]
fn a_percentage_strips_tools_from_the_oldest_turns_and_every_copy_goes() {
    let home = Home::new();
    for path in both(&home, 4) {
        let (_, clone) = home.clone_of(&path, &["--strip-tools=50"]);
        assert_eq!(of_turns(&home, &clone, "toolCalls"), json!([0, 0, 1, 1]));
        let written = fs::read_to_string(clone).unwrap();
        assert!(!written.contains("output 2 line") && written.contains("output 3 line") && written.contains("Reply 1"));
    }
}

#[test]
fn dropping_40_percent_of_five_turns_leaves_three() {
    let home = Home::new();
    let [_, chat] = both(&home, 5).map(|path| {
        let (answer, clone) = home.clone_of(&path, &["--drop-oldest", "40"]);
        let stats = &answer["stats"];
        assert_eq!([&stats["originalTurns"], &stats["clonedTurns"], &stats["removedTurns"]], [5, 3, 2]);
        assert_eq!(number(&stats["originalTokens"]) - number(&stats["clonedTokens"]), stats["removedTokens"]);
        assert_eq!(stats["compressionRatio"], 40);
        assert!(stats.get("compression").is_none());
        assert_eq!(of_turns(&home, &clone, "prompt"), json!(["Prompt 3", "Prompt 4", "Prompt 5"]));
        assert!(home.fails(&["clone", arg(&path), "--drop-oldest", "100"], "INVALID_REQUEST").contains("turn"));
        clone
    });
    let written = read_json(&chat);
    assert_eq!(items(&written["requests"]), &items(&copilot::working(5)["requests"])[2..]);
    assert_eq!(
        (&written["version"], text(&written["sessionId"])),
        (&json!(3), arg(chat.file_stem().unwrap().as_ref()))
    );
}

#[test]
fn a_cancelled_request_goes_with_the_turn_before_it_or_when_asked() {
    let home = Home::new();
    let path = copilot::store(&home, &chat([request("a", "1"), cancelled(request("b", "2")), request("c", "3")]));
    let prompts = |options| of_turns(&home, &home.clone_of(&path, options).1, "prompt");
    assert_eq!(prompts(&[]), json!(["a", "b", "c"]));
    assert_eq!(prompts(&["--drop-cancelled"]), json!(["a", "c"]));
    assert_eq!(prompts(&["--drop-oldest", "50"]), json!(["c"]));
}

#[test]
fn a_claude_clone_has_no_thinking_and_never_ends_on_a_prompt() {
    let home = Home::new();
    let log = Log::default().user(json!([{"type": "text", "text": "See"}, claude::image(PIXEL)]));
    let path = log.thinking("Let me look.").reply("A dot.").prompt("Unanswered").store(&home);
    let (answer, clone) = home.clone_of(&path, &["--title", "Mine"]);
    claude::assert_sound(&clone);
    assert!(answer["warnings"].to_string().contains("thinking"), "{answer}");
    assert!(resume_command(&answer).ends_with(&format!("claude --resume {}", text(&answer["session"]["sessionId"]))));
    assert_eq!((claude::blocks(&clone, "image").len(), &home.show(&clone)["session"]["title"]), (1, &json!("Mine")));
    assert_eq!(claude::blocks(&home.clone_of(&path, &["--strip-images"]).1, "image").len(), 0);
}

#[test]
fn a_dry_run_forecasts_the_clone_and_writes_nothing() {
    let home = Home::new();
    for path in both(&home, 3) {
        let before = files_below(home.path());
        let forecast = home.json(&["clone", arg(&path), "--strip-tools", "--dry-run"]);
        assert!(files_below(home.path()) == before && forecast["writtenToDisk"] == false);
        assert_eq!(forecast["stats"], home.clone_of(&path, &["--strip-tools"]).0["stats"]);
    }
}

#[test]
fn out_replaces_a_file_only_with_force_and_never_the_original() {
    let home = Home::new();
    for path in both(&home, 2) {
        let out = home.write("out.json", "precious");
        let original = fs::read(&path).unwrap();
        assert!(home.fails(&["clone", arg(&path), "--out", arg(&out)], "INVALID_REQUEST").contains("--force"));
        assert_eq!(fs::read(&out).unwrap(), b"precious");
        home.clone_of(&path, &["--out", arg(&out), "--force"]);
        assert_eq!(home.show(&out)["session"]["turnCount"], 2);
        home.fails(&["clone", arg(&path), "--out", arg(&path), "--force"], "INVALID_REQUEST");
        assert_eq!(fs::read(&path).unwrap(), original);
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_copilot_clone_is_entered_in_the_index_after_a_backup() {
    let home = Home::new();
    let path = copilot::store(&home, &copilot::working(2));
    let database = copilot::database(&path);
    copilot::write_index(&database, &[(copilot::ID, "Original")]);
    let before = copilot::index(&database);
    let (answer, _) = home.clone_of(&path, &[]);
    let mut after = copilot::index(&database);
    assert_eq!(after.remove(text(&answer["session"]["sessionId"])).unwrap()["title"], "Clone: Original");
    assert_eq!((&after, copilot::stored(&database, "other").as_str()), (&before, "kept"));
    assert_eq!(copilot::index(text(&answer["backupPath"]).as_ref()), before);
}

#[test]
fn a_full_index_names_the_chat_that_may_drop_out() {
    let home = Home::new();
    let path = copilot::store(&home, &copilot::working(1));
    let names: Vec<_> = (0..50).map(|n| format!("chat-{n}")).collect();
    let chats: Vec<_> = names.iter().map(|name| (name.as_str(), name.as_str())).collect();
    copilot::write_index(&copilot::database(&path), &chats);
    assert!(home.clone_of(&path, &[]).0["warnings"].to_string().contains("chat-0"));
}

#[test]
fn a_running_vs_code_leaves_only_saving_to_a_file() {
    let home = Home::new();
    let path = copilot::store(&home, &copilot::working(1));
    home.write("vscode/code.lock", std::process::id().to_string());
    let before = files_below(home.path());
    assert!(home.fails(&["clone", arg(&path)], "VSCODE_LOCKED").contains("Close it"));
    assert!(files_below(home.path()) == before);
    home.clone_of(&path, &["--out", "saved.json"]);
    // The lock that a crash leaves behind names no process.
    home.write("vscode/code.lock", "4000000");
    home.clone_of(&path, &[]);
}

#[test]
fn a_chat_can_be_cloned_into_another_workspace() {
    let home = Home::new();
    let [session, chat] = both(&home, 1);
    let other = copilot::workspace(&home, "def456", r#"{"folder":"file:///other"}"#);
    copilot::write_index(&other.join("state.vscdb"), &[]);
    let (_, clone) = home.clone_of(&chat, &["--target-project", "/other"]);
    assert!(clone.starts_with(&other));
    assert_eq!(copilot::index(&copilot::database(&clone)).len(), 1);
    home.fails(&["clone", arg(&chat), "--target-project", "../abc123"], "NOT_FOUND");
    home.fails(&["clone", arg(&session), "--target-project", "/other"], "NOT_FOUND");
}

#[test]
fn turns_are_pinned_dropped_and_cut_off_by_number() {
    let home = Home::new();
    for path in both(&home, 6) {
        let (_, clone) = home.clone_of(&path, &["--strip-tools", "--pin", "4", "--drop", "2-3", "--up-to", "5"]);
        assert_eq!(of_turns(&home, &clone, "prompt"), json!(["Prompt 1", "Prompt 4", "Prompt 5"]));
        assert_eq!(of_turns(&home, &clone, "toolCalls"), json!([0, 1, 0]));
        for bad in [&["--pin", "7"][..], &["--drop", "0"], &["--pin", "2", "--drop", "2"], &["--strip-tools=101"]] {
            home.fails(&[&["clone", arg(&path)], bad].concat(), "INVALID_REQUEST");
        }
    }
}
