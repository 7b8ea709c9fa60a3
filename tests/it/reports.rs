//! Kinds of file behind public bug reports against the clients and other tools: how they read, and what a clone mends.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::claude::{self, Log, uuid};
use crate::support::copilot;
use crate::support::{Home, arg, column, items, number};

/// Asserts that `check` finds just this problem, and that a clone mends it and keeps the prompts.
fn mended(home: &Home, session: &Path, kind: &str, prompts: &[&str]) -> PathBuf {
    let (status, checked) = home.run(&["check", arg(session)]);
    assert_eq!((status, column(&checked["problems"], "kind")), (1, json!([kind])));
    let (answer, clone) = home.clone_of(session, &[]);
    assert_eq!(items(&answer["mended"]).len(), 1, "{answer}");
    assert_eq!(home.json(&["check", arg(&clone)])["ok"], true);
    let shown = home.show(&clone);
    assert_eq!(column(&shown["turns"], "prompt"), json!(prompts));
    if shown["session"]["source"] == "claude" {
        claude::assert_sound(&clone);
    }
    clone
}

fn content(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn exchange() -> Log {
    Log::default().prompt("One").reply("First answer")
}

/// Each kind of damage in a Claude session, with the prompts that its clone holds.
pub fn damaged() -> Vec<(&'static str, String, &'static [&'static str])> {
    let two = |log: Log| log.prompt("Two").reply("Second answer").text();
    let huge = json!([{"type": "text", "text": "A screenshot"}, claude::image(&claude::png_of(11_000_000))]);
    let mut cycle = exchange().prompt("Two").reply("Second answer");
    cycle.0[0]["parentUuid"] = uuid(3).into();
    let dangling = exchange().prompt("Two").with(json!({"parentUuid": uuid(99)})).reply("Second answer");
    // A hook's progress record forks the chain, and the next prompt hangs on it, not on the reply.
    let forked = Log::default().prompt("One").entry("progress", json!({"data": {"type": "hook_progress"}}));
    let forked = forked.reply("First answer").with(json!({"parentUuid": uuid(0)}));
    let forked = forked.prompt("Two").with(json!({"parentUuid": uuid(1)})).reply("Second answer");
    let cases = [
        ("missing-result", two(exchange().call("toolu_lost", "Bash", json!({"command": "ls"})))),
        ("orphan-result", two(exchange().result("toolu_never", "stray output"))),
        ("dangling-parent", dangling.text()),
        ("parent-cycle", cycle.text()),
        ("hidden-replies", forked.text()),
        ("half-emoji", two(exchange().reply("Cut HALF")).replace("HALF", "\\ud83d")),
        ("oversized-image", two(exchange().tool("Read", json!({"file_path": "/a.png"}), huge))),
        ("empty-content", two(exchange().reply(""))),
        ("torn-log", two(exchange()) + r#"{"type":"user","message":{"role":"user","content":"Thr"#),
        ("stale-usage", exchange().prompt("Two").reply("Second answer").usage(195_000, 5).text()),
    ];
    cases.into_iter().map(|(kind, log)| (kind, log, ["One", "Two"].as_slice())).collect()
}

#[test]
fn each_kind_of_damage_is_found_and_mended_with_no_answer_lost() {
    for (kind, log, prompts) in damaged() {
        let home = Home::new();
        let written = content(&mended(&home, &claude::store(&home, log), kind, prompts));
        assert!(written.contains("First answer") && written.contains("Second answer"), "{kind}");
        assert!(written.len() < 10_000 && !written.contains("\\ud83d") && !written.contains("19499"), "{kind}");
    }
}

#[test]
fn a_chat_that_the_index_lost_is_listed_and_its_clone_is_indexed() {
    let home = Home::new();
    let path = copilot::store(&home, &copilot::working(1));
    copilot::write_index(&copilot::database(&path), &[("another", "Another")]);
    assert_eq!(column(&home.json(&["sessions"])["sessions"], "sessionId"), json!([copilot::ID]));
    mended(&home, &path, "not-indexed", &["Prompt 1"]);
}

#[test]
fn a_torn_change_log_keeps_what_came_before_and_after() {
    let home = Home::new();
    let push = json!({"kind": 2, "k": ["requests"], "v": [copilot::request("Later", "Yes")]});
    let log = format!("{}\n{{\"kind\":1,\"k\":[\"custo\n{push}\n", json!({"kind": 0, "v": copilot::working(1)}));
    mended(&home, &copilot::store_as(&home, "torn.jsonl", log), "torn-log", &["Prompt 1", "Later"]);
}

#[test]
fn a_full_session_slims_with_no_model_and_shows_its_overhead_apart() {
    let home = Home::new();
    let log = (0..40).fold(exchange().usage(44_000, 5), |log, n| {
        let output = format!("line {n} of a long build log, with nothing wrong in it\n").repeat(250);
        log.prompt("Go on").tool("Bash", json!({"command": "make"}), output).reply("Done").usage(47_700 + n * 3700, 2)
    });
    let path = log.store(&home);
    let shown = home.json(&["show", arg(&path), "--estimator", "model"]);
    assert!((42_000..46_000).contains(&number(&shown["fixedTokens"])), "{}", shown["fixedTokens"]);
    assert!(number(&shown["contextTokens"]).abs_diff(192_000) < 200, "{}", shown["contextTokens"]);
    let (answer, clone) = home.clone_of(&path, &["--fit", "80k"]);
    assert!((72_000..=80_000).contains(&number(&answer["stats"]["clonedTokens"])), "{answer}");
    let cloned = home.json(&["show", arg(&clone), "--estimator", "model"]);
    assert_eq!((&cloned["contextTokens"], &cloned["recordedTokens"]), (&answer["stats"]["clonedTokens"], &Value::Null));
}

#[test]
fn signed_thinking_without_text_goes_whole() {
    let home = Home::new();
    let log = Log::default().prompt("One").thinking("").tool("Bash", json!({"command": "ls"}), "a").reply("Done");
    let (_, clone) = home.clone_of(&log.store(&home), &[]);
    claude::assert_sound(&clone);
    assert!(!content(&clone).contains("signature"));
}

#[test]
fn a_clone_has_its_own_identity_throughout_and_its_title_at_the_end() {
    let home = Home::new();
    let log = exchange().with(json!({"slug": "shared-slug", "sessionId": "c1a0de00-0000-4000-8000-00000000beef"}));
    let (answer, clone) = home.clone_of(&log.store(&home), &[]);
    let entries = claude::entries(&clone);
    assert!(entries.iter().all(|entry| entry["sessionId"] == answer["session"]["sessionId"]), "{entries:?}");
    assert!(entries.iter().all(|entry| entry["slug"] != "shared-slug") && !content(&clone).contains("c1a0de00"));
    assert!(entries.iter().rev().take(3).any(|entry| entry["customTitle"] == "Clone: One"));
}

#[test]
fn progress_records_are_bytes_but_not_tokens() {
    let home = Home::new();
    let plain = home.show(&exchange().store(&home))["contextTokens"].clone();
    let bulk = json!({"data": {"type": "bash_progress", "fullOutput": "spam ".repeat(600_000)}});
    let path = Log::default().prompt("One").entry("progress", bulk).reply("First answer").store(&home);
    assert_eq!(home.show(&path)["contextTokens"], plain);
    assert!(content(&home.clone_of(&path, &[]).1).len() < 3000);
}

#[test]
fn a_huge_result_shrinks_in_both_of_its_copies() {
    let home = Home::new();
    let output = "0123456789 abcd\n".repeat(800_000);
    let log = Log::default().prompt("One").tool("Bash", json!({"command": "cat big"}), output.as_str());
    let path = log.with(json!({"toolUseResult": {"stdout": output}})).reply("Done").store(&home);
    assert!(content(&home.clone_of(&path, &["--stub-tools"]).1).len() < 5000);
}

#[test]
fn a_stubbed_copilot_clone_is_smaller_on_disk() {
    let home = Home::new();
    let output = "a line of terminal output\n".repeat(4000);
    let mut asked = copilot::agent_request("One", &output, "Done");
    asked["response"][0]["toolSpecificData"] = json!({"kind": "terminal", "terminalCommandOutput": {"text": output}});
    let path = copilot::store(&home, &copilot::chat([asked]));
    assert!(content(&home.clone_of(&path, &["--stub-tools"]).1).len() < 5000);
}

#[test]
fn another_sessions_summary_is_neither_a_title_nor_a_compaction() {
    let home = Home::new();
    let summary = |leaf| json!({"type": "summary", "summary": "A summary", "leafUuid": uuid(leaf)});
    let shown = |leaf| home.show(&exchange().record(summary(leaf)).store(&home));
    assert_eq!(shown(77)["session"]["title"], "One");
    assert_eq!(shown(1)["session"]["title"], "A summary");
    assert_eq!(column(&shown(1)["turns"], "inContext"), json!([true]));
}

#[test]
fn a_title_in_the_middle_of_a_large_file_is_found() {
    let home = Home::new();
    let long = "padding ".repeat(20_000);
    let title = json!({"type": "custom-title", "customTitle": "Named midway", "sessionId": claude::ID});
    exchange().reply(&long).record(title).reply(&long).store(&home);
    assert_eq!(home.json(&["sessions"])["sessions"][0]["title"], "Named midway");
}

#[test]
fn of_the_trailing_state_records_a_clone_has_only_the_settings() {
    let home = Home::new();
    let mode = json!({"type": "permission-mode", "permissionMode": "plan", "sessionId": claude::ID});
    let log = exchange().record(mode).record(json!({"type": "last-prompt", "leafUuid": uuid(1)}));
    let path = log.store(&home);
    let (_, clone) = home.clone_of(&path, &["--strip-tools"]);
    assert_eq!(content(&path), log.text());
    assert_eq!(
        column(&claude::entries(&clone).into(), "type"),
        json!(["user", "assistant", "permission-mode", "custom-title"])
    );
}

#[test]
fn a_reply_split_over_lines_has_its_usage_counted_once_from_its_last_line() {
    let home = Home::new();
    let part = |log: Log, output| log.reply("Part").message("id", "msg_same".into()).usage(20_000, output);
    let path = part(part(Log::default().prompt("One"), 1), 4).store(&home);
    assert_eq!(home.show(&path)["recordedTokens"], 20_004);
}

#[test]
fn a_first_run_installs_nothing() {
    let home = Home::new();
    let path = exchange().store(&home);
    home.json(&["sessions"]);
    home.json(&["search", "answer"]);
    let mut written = crate::support::files_below(home.path());
    written.retain(|file, _| !file.starts_with("threadtrim/cache"));
    assert_eq!(written.keys().map(|file| home.path().join(file)).collect::<Vec<_>>(), [path]);
}
