//! `projects`, `sessions` and `show`.

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::copilot::{self, WORKSPACE, agent_request, cancelled, chat, request};
use crate::support::{Home, arg, column, items, text};

fn folder(uri: &str) -> String {
    json!({"folder": uri}).to_string()
}

fn chats(home: &Home) -> Value {
    home.json(&["sessions", "--source", "copilot", "--project", WORKSPACE])
}

/// The other platforms' folders are tested beside `user_folders`.
#[test]
#[cfg(target_os = "linux")]
fn every_edition_is_found_in_its_usual_place() {
    let home = Home::new();
    for (edition, hash) in [("Code", "a"), ("Code - Insiders", "b"), ("VSCodium", "c")] {
        let workspace = format!(".config/{edition}/User/workspaceStorage/{hash}");
        home.write(&format!("{workspace}/workspace.json"), folder(&format!("file:///{hash}")));
        home.write(&format!("{workspace}/chatSessions/x.json"), chat([]).to_string());
    }
    let mut command = home.command(&["projects", "--source", "copilot", "--json"]);
    let answer = crate::support::answer_of(command.env_remove("VSCODE_STORAGE_PATH"));
    assert_eq!(column(&answer["projects"], "path"), json!(["/a", "/b", "/c"]));
}

#[test]
fn workspaces_with_chats_are_projects_sorted_by_path() {
    let home = Home::new();
    copilot::workspace(&home, "abc123", folder("file:///Users/dev/myproject"));
    copilot::workspace(&home, "def456", folder("file:///Users/dev/a%20b"));
    home.write("vscode/User/workspaceStorage/ghi789/workspace.json", folder("file:///no/chats"));
    let projects = &home.json(&["projects", "--source", "copilot"])["projects"];
    assert_eq!(column(projects, "folder"), json!(["def456", "abc123"]));
    assert_eq!(column(projects, "path"), json!(["/Users/dev/a b", "/Users/dev/myproject"]));
}

#[test]
fn multi_root_remote_and_empty_windows_are_projects() {
    let home = Home::new();
    copilot::workspace(&home, "multi", r#"{"workspace":"file:///c%3A/src/all.code-workspace"}"#);
    copilot::workspace(&home, "remote", folder("vscode-remote://ssh-remote%2Bbox/srv/app"));
    home.write("vscode/User/globalStorage/emptyWindowChatSessions/x.json", chat([request("Hi", "Ho")]).to_string());
    let paths = column(&home.json(&["projects", "--source", "copilot"])["projects"], "path");
    assert_eq!(items(&paths).len(), 3, "{paths}");
    assert!(["all.code-workspace", "box", "/srv/app"].iter().all(|part| paths.to_string().contains(part)), "{paths}");
    assert_eq!(column(&home.json(&["sessions", "--source", "copilot"])["sessions"], "firstMessage"), json!(["Hi"]));
}

#[test]
fn missing_storage_an_unknown_workspace_and_an_empty_one_are_told_apart() {
    let home = Home::new();
    home.fails(&["projects", "--source", "copilot"], "SOURCE_UNAVAILABLE");
    copilot::workspace(&home, WORKSPACE, folder("file:///p"));
    assert!(home.fails(&["sessions", "--source", "copilot", "--project", "nope"], "NOT_FOUND").contains("nope"));
    assert_eq!(chats(&home)["sessions"], json!([]));
    assert!(home.json(&["projects"])["warnings"].to_string().contains("Claude"), "the missing source is named");
}

#[test]
fn a_listed_chat_has_every_field() {
    let home = Home::new();
    let first = "Help me refactor this authentication module to use JWT tokens";
    let mut requests = [first, "b", "c", "d", "e"].map(|prompt| request(prompt, "Done."));
    requests[2] = cancelled(requests[2].clone());
    let path = copilot::store_as(&home, "named-by-file.json", chat(requests).to_string());
    let listed = &chats(&home)["sessions"][0];
    let expected = json!({
        "sessionId": "named-by-file", "source": "copilot", "projectPath": "/Users/dev/myproject", "firstMessage": first,
        "createdAt": "2026-03-08T20:00:00Z", "lastModifiedAt": "2026-03-08T20:10:00Z", "turnCount": 4,
        "sizeBytes": path.metadata().unwrap().len(),
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&listed[key], value, "{key}");
    }
}

#[test]
fn chats_are_listed_newest_first_and_a_malformed_one_is_skipped() {
    let home = Home::new();
    let mut newer = chat([request(&"é".repeat(150), "Yes.")]);
    newer["lastMessageDate"] = 1_774_000_000_000_u64.into();
    copilot::store_as(&home, "a-old.json", chat([]).to_string());
    copilot::store_as(&home, "b-new.json", newer.to_string());
    copilot::store_as(&home, "broken.json", "{ not json");
    let listing = chats(&home);
    assert_eq!(column(&listing["sessions"], "sessionId"), json!(["b-new", "a-old"]));
    assert_eq!(column(&listing["sessions"], "turnCount"), json!([1, 0]));
    assert_eq!(text(&listing["sessions"][0]["firstMessage"]).chars().count(), 100);
    assert_eq!(listing["sessions"][1]["firstMessage"], "(No messages)");
    assert!(text(&listing["warnings"][0]).contains("broken.json"));
}

#[test]
fn an_id_is_looked_up_in_claude_and_then_in_copilot() {
    let home = Home::new();
    Log::working(1).store(&home);
    for name in [claude::ID, "abc123", "abd456"] {
        copilot::store_as(&home, &format!("{name}.json"), copilot::working(1).to_string());
    }
    let source = |args: &[&str]| home.json(&[&["show"], args].concat())["session"]["source"].clone();
    assert_eq!(source(&[claude::ID]), "claude");
    assert_eq!(source(&[claude::ID, "--source", "copilot"]), "copilot");
    assert_eq!(source(&[" \"ABC123\" "]), "copilot");
    assert_eq!(source(&["abd"]), "copilot");
    assert!(home.fails(&["show", "ab"], "INVALID_REQUEST").contains("abd456"));
    assert!(home.fails(&["show", "zzz"], "NOT_FOUND").contains("zzz"));
}

#[test]
fn both_sources_count_words_alike_and_ignore_recorded_usage() {
    let home = Home::new();
    let hundred = "word ".repeat(100);
    let log = Log::default().prompt(&hundred).reply("one two three").usage(20_000, 900).prompt("a").reply("b c");
    for path in
        [log.store(&home), copilot::store(&home, &chat([request(&hundred, "one two three"), request("a", "b c")]))]
    {
        let shown = home.show(&path);
        assert_eq!(shown["estimator"], "words");
        assert_eq!(
            shown["turns"][0]["tokens"],
            json!({"user": 75, "injected": 0, "assistant": 3, "thinking": 0, "tool": 0, "total": 78})
        );
        assert_eq!(column(&column(&shown["turns"], "cumulative"), "total"), json!([78, 81]));
        assert_eq!(shown["contextTokens"], 81);
        assert_eq!(home.json(&["show", arg(&path), "--estimator", "chars"])["turns"][0]["tokens"]["assistant"], 4);
    }
}

#[test]
fn copilot_content_is_counted_once_and_its_thinking_is_not_context() {
    let home = Home::new();
    let mut asked = agent_request("Go", &"line ".repeat(400), &"word ".repeat(100));
    asked["response"].as_array_mut().unwrap().insert(0, json!({"kind": "thinking", "value": "hm ".repeat(40)}));
    let shown = home.show(&copilot::store(&home, &chat([asked])));
    let tokens = |key: &str| shown["turns"][0]["tokens"][key].as_u64().unwrap();
    assert_eq!((tokens("assistant"), tokens("thinking")), (75, 30));
    assert!((300..310).contains(&tokens("tool")), "{shown}");
    assert_eq!(shown["contextTokens"], tokens("total") - 30);
}

#[test]
fn a_change_log_is_replayed() {
    let home = Home::new();
    let mut stopped = request("Stopped", "Half");
    stopped["modelState"] = json!({"value": 2});
    let changes = [
        json!({"kind": 0, "v": chat([request("First", "One")])}),
        json!({"kind": 2, "k": ["requests"], "v": [request("Undone", "Two")]}),
        json!({"kind": 2, "k": ["requests"], "i": 1, "v": [stopped, request("Last", "Three")]}),
        json!({"kind": 1, "k": ["customTitle"], "v": "Renamed"}),
        json!({"kind": 3, "k": ["requests", 0, "response"]}),
    ];
    let shown = home.show(&copilot::store_as(&home, "log.jsonl", changes.map(|line| format!("{line}\n")).concat()));
    assert_eq!(column(&shown["turns"], "prompt"), json!(["First", "Stopped", "Last"]));
    assert_eq!(column(&shown["turns"], "cancelled"), json!([false, true, false]));
    assert_eq!((&shown["session"]["title"], &shown["turns"][0]["tokens"]["assistant"]), (&json!("Renamed"), &json!(0)));
}

#[test]
fn a_title_that_only_the_index_has_is_shown() {
    let home = Home::new();
    let path = copilot::store(&home, &copilot::working(1));
    copilot::write_index(&copilot::database(&path), &[(copilot::ID, "From the index")]);
    assert_eq!(chats(&home)["sessions"][0]["title"], "From the index");
    assert_eq!(home.show(&path)["session"]["title"], "From the index");
}

#[test]
fn flags_beat_the_environment() {
    let home = Home::new();
    let other = Home::new();
    Log::working(1).store(&home);
    Log::working(2).store(&other);
    let listing = home.json(&["sessions", "--source", "claude", "--claude-dir", arg(&other.roots().claude)]);
    assert_eq!(column(&listing["sessions"], "turnCount"), json!([2]));
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_display_the_commands_are_offered() {
    let output = Home::new().command(&[]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("display") && said.contains("threadtrim sessions"), "{said}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = Home::recorded();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = home.command(&["sessions"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn no_command_sets_corrupt_settings_aside_without_saying_so() {
    let home = Home::new();
    let session = Log::working(1).store(&home);
    let export = ["export", arg(&session), "--format", "json", "--json"];
    for args in [&["sessions"][..], &["recording", "list"], &["completions", "bash"], &["show", "nowhere"], &export] {
        home.write("threadtrim/settings.json", "{broken");
        let output = home.command(args).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(said.matches("set aside").count(), 1, "{args:?}");
    }
}
