//! VS Code's index, its backups and its lock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

#[cfg(target_os = "linux")]
use crate::support::answer_of;
#[cfg(unix)]
use crate::support::column;
use crate::support::copilot::{self, ID, INDEX_KEY, WORKSPACE};
use crate::support::{Home, arg, files_below, text};

/// A chat that is in its workspace's index.
fn indexed(home: &Home) -> PathBuf {
    let path = copilot::store(home, &copilot::working(1));
    copilot::write_index(&copilot::database(&path), &[(ID, "Original")]);
    path
}

fn replace_index(chat: &Path, index: &str) {
    let connection = rusqlite::Connection::open(copilot::database(chat)).unwrap();
    connection.execute("UPDATE ItemTable SET value = ?1 WHERE key = ?2", [index, INDEX_KEY]).unwrap();
}

fn make_old(path: &Path) {
    let long_ago = SystemTime::now() - Duration::from_secs(3 * 24 * 3600);
    File::options().write(true).open(path).unwrap().set_modified(long_ago).unwrap();
}

fn backup_of(answer: &Value) -> PathBuf {
    text(&answer["backupPath"]).into()
}

#[test]
fn each_workspace_keeps_its_newest_three_backups_and_released_ones_stay() {
    let home = Home::new();
    let chat = indexed(&home);
    let other = copilot::workspace(&home, "def456", r#"{"folder":"file:///other"}"#);
    copilot::write_index(&other.join("state.vscdb"), &[]);
    let mut kept = vec![
        home.write(&format!("threadtrim/backups/state-20260101-090000-{ID}.vscdb"), ""),
        backup_of(&home.clone_of(&chat, &["--target-project", "/other"]).0),
    ];
    let made: Vec<PathBuf> = (0..5).map(|_| backup_of(&home.clone_of(&chat, &[]).0)).collect();
    assert!(made[4].parent().unwrap().ends_with(format!("workspaceStorage/{WORKSPACE}")), "{made:?}");
    kept.extend_from_slice(&made[2..]);
    kept.sort();
    let backups = home.roots().data.join("backups");
    assert_eq!(files_below(&backups).keys().map(|name| backups.join(name)).collect::<Vec<_>>(), kept);
    assert_eq!(copilot::index(&made[4]).len(), 5);
}

#[test]
fn a_later_clone_sweeps_what_a_kill_left_staged() {
    let home = Home::new();
    let chat = indexed(&home);
    let data = home.roots().data;
    let backup = backup_of(&home.clone_of(&chat, &[]).0);
    let staged = [&data.join("lineage"), &data.join("backups"), backup.parent().unwrap()]
        .map(|folder| folder.join(".threadtrim-left.tmp"));
    for file in &staged {
        fs::write(file, "half").unwrap();
        make_old(file);
    }
    home.clone_of(&chat, &[]);
    assert!(!staged.iter().any(|file| file.exists()));
}

#[test]
#[cfg(unix)]
fn a_clone_that_a_kill_left_outside_the_index_is_entered_with_the_next() {
    let home = Home::new();
    let chat = indexed(&home);
    let database = copilot::database(&chat);
    let chats = chat.parent().unwrap();
    let published = || files_below(chats).into_keys().filter(|name| arg(name).ends_with(".json")).count();
    // A reader holds the commit back, so that the kill falls between the file and its entry.
    let reader = rusqlite::Connection::open(&database).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT * FROM ItemTable").unwrap();
    let running = crate::support::Running(home.command(&["clone", arg(&chat), "--title", "Killed"]).spawn().unwrap());
    crate::support::wait_until(|| published() == 2);
    drop((running, reader));
    assert_eq!(copilot::index(&database).len(), 1);

    let (answer, _) = home.clone_of(&chat, &["--title", "Next"]);
    let entries: Value = copilot::index(&database).into_iter().map(|(_, entry)| entry).collect();
    assert_eq!(column(&entries, "title"), json!(["Original", "Killed", "Next"]));
    assert!(files_below(backup_of(&answer).parent().unwrap()).keys().all(|name| arg(name).ends_with(".vscdb")));
}

#[test]
fn other_entries_keep_their_bytes() {
    let home = Home::new();
    let chat = indexed(&home);
    let entry = r#""x":{"sessionId":"x","title":"Tea \ud83c","lastMessageDate":1.50e3}"#;
    replace_index(&chat, &format!(r#"{{"version":1,"entries":{{{entry}}}}}"#));
    let (answer, _) = home.clone_of(&chat, &[]);
    let stored = copilot::stored(&copilot::database(&chat), INDEX_KEY);
    assert!(stored.contains(entry) && stored.contains(text(&answer["session"]["sessionId"])), "{stored}");
}

#[test]
fn external_entries_do_not_fill_the_index() {
    let home = Home::new();
    let chat = indexed(&home);
    let warnings = |local: usize| {
        let entry = |n| json!({"sessionId": "s", "title": format!("chat-{n}"), "lastMessageDate": n, "timing": {}, "isExternal": n < 60});
        let entries: Value = (0..60 + local).map(|n| (n.to_string(), entry(n))).collect();
        replace_index(&chat, &json!({"version": 1, "entries": entries}).to_string());
        home.clone_of(&chat, &[]).0["warnings"].to_string()
    };
    assert!(!warnings(49).contains("drop out"));
    assert!(warnings(50).contains("chat-60"));
}

#[test]
fn no_database_is_created_and_no_listing_promised() {
    let home = Home::new();
    let chat = copilot::store(&home, &copilot::working(1));
    let (answer, clone) = home.clone_of(&chat, &[]);
    assert!(clone.is_file() && answer["warnings"].to_string().contains("will not list"), "{answer}");
    let printed = home.command(&["clone", arg(&chat)]).output().unwrap().stdout;
    assert!(!String::from_utf8(printed).unwrap().contains("chat history") && !copilot::database(&chat).exists());
}

#[test]
#[cfg(unix)]
fn a_lock_counts_only_if_its_process_is_the_editor() {
    use std::process::{Command, Stdio};

    use crate::support::Running;
    let home = Home::new();
    let chat = indexed(&home);
    let lock_by = |program: &str| {
        let link = home.path().join(program);
        std::os::unix::fs::symlink("/bin/sh", &link).unwrap();
        // It waits for commands on its input.
        let running = Running(Command::new(link).env_clear().stdin(Stdio::piped()).spawn().unwrap());
        (home.write("vscode/code.lock", running.0.id().to_string()), running)
    };
    let _other = lock_by("encoder");
    home.clone_of(&chat, &[]);
    let (lock, _editor) = lock_by("code-insiders");
    assert!(home.fails(&["clone", arg(&chat)], "VSCODE_LOCKED").contains(arg(&lock)));
    // The number has gone to the program that starts us, long after the lock was written.
    make_old(&home.write("vscode/code.lock", std::process::id().to_string()));
    home.clone_of(&chat, &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn further_editions_are_found() {
    let home = Home::new();
    let editions = [
        ".config/Code - OSS",
        ".config/VSCodium - Insiders",
        ".local/share/code-server",
        ".var/app/com.vscodium.codium/config/VSCodium",
    ];
    for (number, edition) in editions.iter().enumerate() {
        let workspace = format!("{edition}/User/workspaceStorage/{number}");
        home.write(&format!("{workspace}/workspace.json"), format!(r#"{{"folder":"file:///{number}"}}"#));
        home.write(&format!("{workspace}/chatSessions/{ID}.json"), copilot::working(1).to_string());
    }
    let answer =
        answer_of(home.command(&["projects", "--source", "copilot", "--json"]).env_remove("VSCODE_STORAGE_PATH"));
    assert_eq!(column(&answer["projects"], "path"), json!(["/0", "/1", "/2", "/3"]));
}

#[test]
fn a_dropped_read_leaves_no_copy_in_the_display_of_a_later_edit() {
    let home = Home::new();
    let file = "DEBUG=1\nSUPPLIER=private-flour-mill\n";
    let mut edit = copilot::agent_request("Turn debugging on", "Updated", "It is on");
    let call = &mut edit["result"]["metadata"]["toolCallRounds"][0]["toolCalls"][0];
    call["name"] = "replace_string_in_file".into();
    let shown = edit["response"].as_array_mut().unwrap();
    shown.insert(shown.len() - 1, json!({"kind": "textEditGroup", "edits": [[{"text": file}]]}));
    let path = copilot::store(&home, &copilot::chat([copilot::agent_request("Read it", file, "Seen"), edit]));
    copilot::write_index(&copilot::database(&path), &[(ID, "Original")]);
    let displays_it = |options| fs::read_to_string(home.clone_of(&path, options).1).unwrap().contains("textEditGroup");
    assert_eq!([displays_it(&[]), displays_it(&["--drop", "1"])], [true, false]);
}

#[test]
fn a_command_that_exited_with_an_error_has_failed() {
    let home = Home::new();
    let request = |code: u8| {
        let mut request =
            copilot::agent_request(&format!("Run {code}"), &format!("out\n\nCommand exited with code {code}"), "Ran");
        request["result"]["metadata"]["toolCallRounds"][0]["toolCalls"][0]["name"] = "run_in_terminal".into();
        request
    };
    let session = crate::properties::open(&home, &copilot::store(&home, &copilot::chat([0, 2].map(request)))).unwrap();
    assert_eq!(session.blocks.iter().filter_map(|block| Some(block.tool()?.failed)).collect::<Vec<_>>(), [false, true]);
}
