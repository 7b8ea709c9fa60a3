//! What a clone of a Codex thread takes along beside the conversation.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::two_turns;
use crate::support::codex::{DAY, Rollout, assert_sound};
use crate::support::{Home, arg, claude, column, text};

fn context(policy: &str, sandbox: &str) -> Value {
    json!({
        "cwd": "/home/dev/shop", "model": "gpt-5.5", "effort": "xhigh", "approval_policy": policy,
        "sandbox_policy": {"type": sandbox}, "multi_agent_version": "v2",
    })
}

fn applied(cwd: &str) -> Value {
    let settings = json!({
        "model": "gpt-5.2", "model_provider_id": "local", "approval_policy": "never", "approvals_reviewer": "user",
        "permission_profile": {"type": "disabled"}, "cwd": cwd, "reasoning_effort": "low",
        "collaboration_mode": {"mode": "plan", "settings": {"model": "gpt-5.2", "reasoning_effort": "low"}},
    });
    json!({"type": "thread_settings_applied", "thread_id": super::ID, "thread_settings": settings})
}

fn settings(clone: &Path) -> Value {
    assert_sound(clone);
    let mut stated = claude::entries(clone).into_iter().map(|line| line["payload"]["thread_settings"].clone());
    stated.rfind(Value::is_object).unwrap_or_default()
}

#[test]
fn a_clone_states_the_settings_of_the_last_turn_and_so_does_its_clone() {
    let home = Home::new();
    let mut original = two_turns().line("turn_context", context("untrusted", "read-only"));
    original.0[0]["payload"]["memory_mode"] = "disabled".into();
    let (_, first) = home.clone_of(&original.store(&home), &[]);
    let (answer, second) = home.clone_of(&first, &[]);
    let stated = settings(&second);
    assert_eq!(
        [&stated["model"], &stated["reasoning_effort"], &stated["approval_policy"]],
        ["gpt-5.5", "xhigh", "untrusted"]
    );
    assert!(!stated["permission_profile"].to_string().contains("write"), "{stated}");
    assert!(text(&answer["resumeCommand"]).contains("--sandbox read-only"), "{answer}");
    let meta = &claude::entries(&second)[0]["payload"];
    assert_eq!([&meta["multi_agent_version"], &meta["memory_mode"]], ["v2", "disabled"]);
}

#[test]
fn full_access_is_carried_only_where_the_client_would_restore_it() {
    let home = Home::new();
    let last_turn = context("never", "danger-full-access");
    let (answer, clone) = home.clone_of(&two_turns().line("turn_context", last_turn.clone()).store(&home), &[]);
    assert_eq!(settings(&clone), Value::Null);
    let command = text(&answer["resumeCommand"]);
    let flags = "--model gpt-5.5 --config model_reasoning_effort=xhigh --ask-for-approval never";
    assert!(command.contains(flags) && !command.contains("--sandbox"), "{command}");

    let mut of_older_client = applied("/home/dev/shop");
    of_older_client["thread_id"] = Value::Null;
    of_older_client["thread_settings"]["reasoning_summary"] = json!("detailed");
    let (answer, clone) = home.clone_of(&two_turns().event(of_older_client).store(&home), &[]);
    assert_eq!(settings(&clone), Value::Null);
    assert!(text(&answer["resumeCommand"]).contains("--config model_reasoning_summary=detailed"), "{answer}");

    let with_event = two_turns().event(applied("/home/dev/shop")).line("turn_context", last_turn);
    let stated = settings(&home.clone_of(&with_event.store(&home), &[]).1);
    assert_eq!([&stated["permission_profile"]["type"], &stated["collaboration_mode"]["mode"]], ["disabled", "plan"]);
    assert_eq!([&stated["model"], &stated["collaboration_mode"]["settings"]["model"]], ["gpt-5.5"; 2]);
}

#[test]
fn a_model_name_from_the_log_cannot_add_to_the_command() {
    let home = Home::new();
    let original = two_turns().line("turn_context", json!({"model": "--oss", "effort": "low; rm x"}));
    let (answer, _) = home.clone_of(&original.store(&home), &[]);
    let command = text(&answer["resumeCommand"]);
    assert!(!command.contains("--oss") && !command.contains("rm x"), "{command}");
}

#[test]
fn a_thread_that_moved_goes_on_in_its_new_folder() {
    let home = Home::new();
    let (answer, clone) = home.clone_of(&two_turns().event(applied("/home/dev/annex")).store(&home), &[]);
    assert_eq!(claude::entries(&clone)[0]["payload"]["cwd"], "/home/dev/annex");
    assert!(text(&answer["resumeCommand"]).contains("/home/dev/annex"), "{answer}");
}

#[test]
fn a_thread_that_moved_is_listed_under_its_new_folder() {
    let in_folder = |folder: &str| two_turns().line("turn_context", json!({"cwd": folder}));
    let long_turn = "Flour and water. ".repeat(10_000);
    let quoted = json!({"type": "turn_context", "payload": {"cwd": "/home/dev/quoted"}}).to_string();
    for (log, folder) in [
        (two_turns().event(applied("/home/dev/annex")), "/home/dev/annex"),
        (in_folder("/home/dev/annex").prompt("Bake").reply(&long_turn).reply(&quoted), "/home/dev/annex"),
        (in_folder("/home/dev/annex").line("turn_context", json!({"cwd": "/home/dev/shop"})), "/home/dev/shop"),
        (in_folder("/HOME/dev/shop"), "/home/dev/shop"),
    ] {
        let home = Home::new();
        let path = log.store(&home);
        assert_eq!(column(&home.json(&["projects"])["projects"], "path"), json!([folder]));
        assert_eq!(claude::entries(&home.clone_of(&path, &[]).1)[0]["payload"]["cwd"], folder);
    }
}

#[test]
fn a_clone_in_another_project_may_write_there_and_not_in_the_old_one() {
    let home = Home::new();
    let project = home.write("annex/README", "").parent().unwrap().canonicalize().unwrap();
    let original = two_turns().line("turn_context", context("on-request", "workspace-write")).store(&home);
    let (answer, clone) = home.clone_of(&original, &["--target-project", arg(&project)]);
    let stated = settings(&clone);
    assert!(text(&stated["cwd"]).ends_with("annex") && text(&answer["resumeCommand"]).contains("annex"), "{answer}");
    assert_eq!(stated["permission_profile"]["file_system"]["entries"][1]["path"]["path"], stated["cwd"]);
    assert!(!fs::read_to_string(clone).unwrap().contains("/home/dev/shop"));
}

#[test]
fn a_provider_that_is_no_longer_configured_is_named() {
    let home = Home::new();
    let path = two_turns().store(&home);
    let is_named = |config: &str| {
        home.write("codex/config.toml", config);
        home.clone_of(&path, &[]).0["warnings"].to_string().contains("model_providers.local")
    };
    assert!(is_named("model_provider = \"local\"\n# [model_providers.local]\n[model_providers.localhost]\n"));
    for config in
        ["[model_providers.local]\n", "[model_providers]\nlocal = {}\n", "model_providers.\"local\".name = 'a'"]
    {
        assert!(!is_named(config), "{config}");
    }
}

#[test]
fn a_clone_stays_while_a_client_holds_its_lock() {
    let home = Home::new();
    let (answer, clone) = home.clone_of(&two_turns().store(&home), &[]);
    let id = text(&answer["session"]["sessionId"]);
    let lock = fs::File::open(home.write(&format!("codex/thread-writer-locks/{id}.lock"), "")).unwrap();
    lock.lock().unwrap();
    assert!(home.fails(&["discard", id], "INVALID_REQUEST").contains("is open in Codex"));
    drop(lock);
    home.json(&["discard", id]);
    assert!(!clone.exists());
}

#[test]
fn a_fork_finds_its_base_again_after_the_base_has_moved_or_come_back() {
    let home = Home::new();
    let base = two_turns().store(&home);
    let bytes = fs::read(&base).unwrap();
    let fork = Rollout::of(super::FORK).based_on(super::ID, bytes.len()).prompt("Three").store(&home);
    let turns = || crate::properties::open(&home, &fork).unwrap().turn_count();
    assert_eq!(turns(), 3);
    let name = base.file_name().unwrap().to_str().unwrap();
    fs::remove_file(&base).unwrap();
    let archived = home.write(&format!("codex/archived_sessions/{name}"), &bytes);
    assert_eq!(turns(), 3);
    fs::remove_file(archived).unwrap();
    assert_eq!(turns(), 1);
    home.write(&format!("{DAY}/{name}"), &bytes);
    assert_eq!(turns(), 3);
}
