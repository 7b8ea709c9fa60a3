//! What a clone of a Copilot session takes along beside the conversation.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::claude::entries;
use crate::support::events::{Events, ID, assert_sound};
use crate::support::{Home, arg, files_below, invented_key, text};

fn data_of(clone: &Path, kind: &str) -> Value {
    let event = entries(clone).into_iter().rfind(|event| event["type"] == kind);
    event.map(|event| event["data"].clone()).unwrap_or_default()
}

fn with_settings() -> Events {
    Events::default()
        .with("contextTier", "long_context")
        .with("reasoningEffort", "high")
        .event("session.model_change", json!({"newModel": "customendpoint/gpt-5.4"}))
        .event("session.mode_changed", json!({"previousMode": "interactive", "newMode": "plan"}))
        .event("session.permissions_changed", json!({"previousMode": "manual", "mode": "allow-all"}))
        .event("subagent.selected", json!({"agentName": "reviewer", "agentDisplayName": "R", "tools": ["view"]}))
        .event("tool_search.activated", json!({"strategy": "generic", "toolNames": ["tides"]}))
        .prompt("One")
        .reply("First")
}

#[test]
fn a_clone_states_what_was_selected_last_and_nothing_of_a_subagents() {
    let home = Home::new();
    let mut original = with_settings().event("session.model_change", json!({"newModel": "small"}));
    original.0.last_mut().unwrap()["agentId"] = "a".into();
    let (_, clone) = home.clone_of(&home.clone_of(&original.store(&home), &[]).1, &[]);
    assert_sound(&clone);
    let start = data_of(&clone, "session.start");
    assert_eq!(
        [&start["selectedModel"], &start["contextTier"], &start["reasoningEffort"]],
        ["customendpoint/gpt-5.4", "long_context", "high"]
    );
    assert_eq!(data_of(&clone, "session.mode_changed")["newMode"], "plan");
    assert_eq!(data_of(&clone, "session.permissions_changed")["mode"], "allow-all");
    assert_eq!(data_of(&clone, "subagent.selected")["agentName"], "reviewer");
    assert_eq!(data_of(&clone, "tool_search.activated")["toolNames"][0], "tides");

    let deselected = with_settings().event("subagent.deselected", json!({})).store(&home);
    assert_eq!(data_of(&home.clone_of(&deselected, &[]).1, "subagent.selected"), Value::Null);
}

#[test]
fn a_clone_in_another_project_works_there_without_the_old_permissions() {
    let home = Home::new();
    let project = home.write("annex/README", "").parent().unwrap().to_owned();
    let (answer, clone) = home.clone_of(&with_settings().store(&home), &["--target-project", arg(&project)]);
    assert!(text(&data_of(&clone, "session.start")["context"]["cwd"]).ends_with("annex"));
    assert!(fs::read_to_string(clone.with_file_name("workspace.yaml")).unwrap().contains("annex"));
    assert_eq!(data_of(&clone, "session.permissions_changed"), Value::Null);
    assert!(answer["warnings"].to_string().contains("default permissions"), "{answer}");
}

#[test]
fn the_plan_the_files_and_the_todos_go_along_redacted_and_are_discarded_with_the_clone() {
    let home = Home::new();
    let key = invented_key();
    let original = Events::working(1).store(&home);
    for name in ["plan.md", "files/deep/notes.md", "rewind-file-snapshots/1"] {
        home.write(&format!("copilot/session-state/{ID}/{name}"), format!("Gasket {key}"));
    }
    // The connection stays open, so the rows are only in the write-ahead log.
    let database = rusqlite::Connection::open(original.with_file_name("session.db")).unwrap();
    let sql = format!(
        "PRAGMA journal_mode = WAL; CREATE TABLE todos (title); CREATE TABLE audit (old);
         CREATE TRIGGER keep AFTER UPDATE ON todos BEGIN INSERT INTO audit VALUES (old.title); END;
         INSERT INTO todos VALUES ('Rotate {key}'), ('Gone {key}'); DELETE FROM todos WHERE rowid = 2;
         INSERT INTO audit VALUES (CAST('{key}' AS BLOB));"
    );
    database.execute_batch(&sql).unwrap();

    let (answer, clone) = home.clone_of(&original, &["--redact"]);
    assert!(answer["warnings"].to_string().contains("file checkpoints"), "{answer}");
    let folder = clone.parent().unwrap();
    let files = files_below(folder);
    assert_eq!(files.len(), 5, "{:?}", files.keys());
    assert!(files.values().all(|content| !String::from_utf8_lossy(content).contains(&key)));
    assert!(
        files[Path::new("files/deep/notes.md")].starts_with(b"Gasket")
            && files[Path::new("plan.md")].starts_with(b"Gasket")
    );
    let copy = rusqlite::Connection::open(folder.join("session.db")).unwrap();
    let title: String = copy.query_row("SELECT group_concat(title) FROM todos", [], |row| row.get(0)).unwrap();
    assert!(title.starts_with("Rotate ") && !title.contains("Gone"), "{title}");
    drop(copy);

    // Opening the clone leaves these behind.
    fs::write(folder.join("inuse.4000000000.lock"), "").unwrap();
    fs::write(folder.join("workspace.yaml"), "cwd: /home/dev/app\n").unwrap();
    home.json(&["discard", arg(&clone)]);
    assert!(!folder.exists());
}

#[test]
fn a_damaged_todo_database_is_named_and_left_behind() {
    let home = Home::new();
    let original = Events::working(1).store(&home);
    fs::write(original.with_file_name("session.db"), "no database ".repeat(100)).unwrap();
    let (answer, clone) = home.clone_of(&original, &[]);
    assert!(answer["warnings"].to_string().contains("todos were not taken along"), "{answer}");
    assert!(!clone.with_file_name("session.db").exists());
}

#[test]
fn the_storage_itself_may_be_named_as_the_folder() {
    let home = Home::new();
    home.write(&format!("other/session-state/{ID}/events.jsonl"), Events::working(1).text());
    let storage = home.path().join("other/session-state");
    let answer = home.json(&["clone", ID, "--copilot-dir", arg(&storage), "--out", "out.jsonl"]);
    let command = text(&answer["resumeCommand"]);
    assert!(command.contains("other") && !command.contains("session-state"), "{command}");
    assert!(!answer.to_string().contains("session-state/session-state"), "{answer}");
}
