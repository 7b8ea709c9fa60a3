//! What surrounds a Claude Code conversation, and goes along into its clone.

use std::fs;

use serde_json::json;

use crate::support::claude::{self, ID, Log};
use crate::support::{Home, arg, column, resume_command, text};

const KEY: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

#[test]
fn a_clone_has_the_mode_the_agent_and_its_own_copy_of_the_plan_and_the_tasks() {
    let home = Home::new();
    let log = Log::working(2)
        .with(json!({"slug": "quiet-green-kettle"}))
        .record(json!({"type": "permission-mode", "permissionMode": "auto", "sessionId": ID}))
        .record(json!({"type": "permission-mode", "permissionMode": "default", "sessionId": ID}))
        .record(json!({"type": "agent-setting", "agentSetting": "reviewer", "sessionId": ID}));
    home.write("claude/plans/quiet-green-kettle.md", format!("Mend the spout with {KEY}"));
    home.write(&format!("claude/tasks/{ID}/1.json"), r#"{"subject": "Mend the lid"}"#);
    home.write(&format!("claude/file-history/{ID}/a@v1"), "old");
    let (answer, clone) = home.clone_of(&log.store(&home), &["--redact"]);

    let entries = claude::entries(&clone);
    let stated = |key: &str| entries.iter().filter_map(|entry| entry[key].as_str()).next_back().unwrap();
    assert_eq!([stated("permissionMode"), stated("agentSetting")], ["default", "reviewer"]);
    assert_ne!(stated("slug"), "quiet-green-kettle");
    let plan = home.path().join(format!("claude/plans/{}.md", stated("slug")));
    let copied = fs::read_to_string(&plan).unwrap();
    assert!(copied.starts_with("Mend the spout") && !copied.contains(KEY), "{copied}");
    let id = text(&answer["session"]["sessionId"]);
    let task = home.path().join(format!("claude/tasks/{id}/1.json"));
    assert!(fs::read_to_string(&task).unwrap().contains("Mend the lid"));
    assert!(answer["warnings"].to_string().contains("file checkpoints are not carried"), "{answer}");

    home.json(&["discard", id]);
    assert!(!plan.exists() && !task.exists());
}

#[test]
fn a_clone_can_work_in_another_folder() {
    let home = Home::new();
    let other = home.write("other/README", "").parent().unwrap().to_owned();
    let (answer, clone) = home.clone_of(&Log::working(2).store(&home), &["--target-project", arg(&other)]);
    assert!(arg(clone.parent().unwrap()).ends_with("-other"), "{answer}");
    assert!(resume_command(&answer).contains("other"), "{answer}");
    assert!(!fs::read_to_string(clone).unwrap().contains("/home/dev/app"));
}

#[test]
fn a_kept_row_that_is_logged_after_the_summary_is_no_cycle() {
    let home = Home::new();
    let log = Log::working(1).prompt("Two").call("toolu_k", "Bash", json!({"command": "make"}));
    let late_row = claude::uuid(log.0.len() + 2);
    let mut log = log.compact("So far").result("toolu_k", "Made").reply("Done");
    log.0[6]["logicalParentUuid"] = json!(late_row);
    let shown = home.show(&log.store(&home));
    assert_eq!(column(&shown["turns"], "prompt"), json!(["Prompt 1", "Two"]));
    assert!(!home.run(&["check", ID]).1.to_string().contains("cycle"));
}

#[test]
fn the_line_at_which_the_client_compacts_follows_its_settings() {
    let home = Home::new();
    let path = Log::working(1).store(&home);
    for (settings, expected) in [
        (json!({}), json!(167_000)),
        (json!({"autoCompactWindow": 120_000}), json!(87_000)),
        (json!({"autoCompactEnabled": false}), json!(null)),
    ] {
        home.write("claude/settings.json", settings.to_string());
        assert_eq!(home.show(&path)["compactsAtTokens"], expected);
    }
}

#[test]
fn a_call_in_flight_is_a_problem_only_once_its_client_is_gone() {
    let home = Home::new();
    Log::working(1).prompt("Two").call("toolu_f", "Bash", json!({"command": "sleep 60"})).store(&home);
    for (pid, is_running) in [(std::process::id(), true), (0x3fff_fff0, false)] {
        home.write("claude/sessions/1.json", json!({"pid": pid, "sessionId": ID}).to_string());
        assert_eq!(home.json(&["sessions"])["sessions"][0]["running"], is_running);
        assert_eq!(home.run(&["check", ID]).1["ok"], is_running);
    }
}
