//! Copilot's logs of events, as its command line and VS Code write them.

mod shapes;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use threadtrim::model::Content;

use crate::support::claude::entries;
use crate::support::events::{self, Events, ID};
use crate::support::{
    Home, arg, column, copilot, files_below, fixture, items, number, read_json, resume_command, text,
};

const WITH_PICTURE: &str = "bcf1becd-05d5-4ca0-ac4b-c02f5d6ea1ed";
const FROM_VS_CODE: &str = "cc6231e3-6406-4298-9da3-a752a3c567f1";

fn prompts(home: &Home, session: &Path) -> Value {
    column(&home.show(session)["turns"], "prompt")
}

/// Copies the session that VS Code wrote, and returns its log.
pub fn from_vs_code(home: &Home) -> PathBuf {
    for (name, content) in files_below(&fixture("copilot-events/vscode")) {
        home.write(&format!("copilot/session-state/{}", name.display()), content);
    }
    home.roots().copilot.join(format!("session-state/{FROM_VS_CODE}/events.jsonl"))
}

#[test]
fn recorded_sessions_match_what_was_typed() {
    let home = Home::recorded();
    let listing = home.json(&["sessions", "--source", "copilot"]);
    for want in items(&read_json(&fixture("copilot-events/expected.json"))["sessions"]) {
        let name = &want["name"];
        let shown = home.json(&["show", text(&want["session_id"])]);
        assert!(items(&listing["sessions"]).contains(&shown["session"]), "{name}");
        let facts = ["projectPath", "title", "turnCount", "format"].map(|key| &shown["session"][key]);
        assert_eq!(facts, [&want["cwd"], &want["title"], &want["turn_count"], &json!("copilot-events")]);
        let turns = items(&shown["turns"]);
        let in_context: Vec<Value> = turns.iter().filter(|turn| turn["inContext"] == true).cloned().collect();
        for (turns, prompts, calls) in
            [(turns, "prompts", "tool_call_count"), (&in_context, "prompts_in_context", "tool_call_count_in_context")]
        {
            assert_eq!(column(&json!(turns), "prompt"), want[prompts], "{name}");
            assert_eq!(turns.iter().map(|turn| number(&turn["toolCalls"])).sum::<u64>(), want[calls], "{name}");
        }
        assert_eq!(shown["warnings"], json!([]), "{name}");

        let path = home.roots().copilot.join(text(&want["file"]));
        let session = threadtrim::catalog::open(&home.roots(), &path, &Default::default()).unwrap();
        let of = |is: fn(&Content) -> bool| session.blocks.iter().filter(move |block| is(&block.content));
        let typed: Value = of(|c| matches!(c, Content::Interjection(_))).map(|block| block.text().get()).collect();
        assert_eq!(typed, want["mid_turn_prompts"], "{name}");
        assert_eq!(of(|c| matches!(c, Content::Summary(_))).count(), want["compactions"], "{name}");
        assert_eq!(of(|c| matches!(c, Content::Tool(call) if !call.subagent.is_empty())).count(), want["subagents"]);
        assert_eq!(session.problems, [], "{name}");
    }
}

#[test]
fn vs_code_gives_a_title_and_a_second_id_from_a_database_that_is_only_read() {
    let home = Home::new();
    let shown_id = "5b0e11ed-0000-4000-8000-000000000009";
    let log = from_vs_code(&home);
    assert_eq!(prompts(&home, &log), json!(["What does a scone cost?", "And this one?", "And the tea?"]));
    let database = home.write(&format!("vscode/agentSessionData/{shown_id}/session.db"), "");
    let connection = rusqlite::Connection::open(&database).unwrap();
    connection
        .execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE session_metadata (key TEXT, value TEXT)")
        .unwrap();
    let rows = "INSERT INTO session_metadata VALUES ('customTitle', 'Renamed'), ('defaultChatProviderData', ?1), \
                ('copilot.worktree.path', '/home/dev/shop')";
    connection.execute(rows, [json!({"sdkSessionId": FROM_VS_CODE}).to_string()]).unwrap();
    drop(connection);
    home.write("vscode/code.lock", std::process::id().to_string());
    let before = files_below(&home.path().join("vscode"));

    assert_eq!(column(&home.json(&["sessions"])["sessions"], "title"), json!(["Renamed"]));
    let answer = home.json(&["clone", shown_id]);
    let id = text(&answer["session"]["sessionId"]);
    assert_eq!(answer["session"]["customTitle"], "Clone: Renamed");
    assert!(resume_command(&answer).ends_with(&format!("copilot --resume {id}")), "{answer}");
    assert_eq!(answer["openUrl"], format!("vscode://file/home/dev/shop?copilotCliSession={id}"));
    assert!(answer["warnings"].to_string().contains("worktree"), "{answer}");
    assert!(files_below(&home.path().join("vscode")) == before);
}

#[test]
fn a_clone_has_the_shape_that_both_clients_are_known_to_take() {
    let home = Home::recorded();
    let answer = home.json(&["clone", WITH_PICTURE, "--strip-images", "--stub-tools"]);
    let clone = Path::new(text(&answer["sessionPath"]));
    let shape = |log: &Path| {
        let mut members = BTreeMap::<String, BTreeSet<String>>::new();
        for event in entries(log) {
            let keys = [&event, &event["data"]].into_iter().flat_map(|value| value.as_object().unwrap().keys());
            members.entry(text(&event["type"]).into()).or_default().extend(keys.cloned());
        }
        members
    };
    let ours = shape(clone);
    let known = shape(&fixture("copilot-events/clone/events.jsonl"));
    assert_eq!(ours.keys().collect::<Vec<_>>(), known.keys().collect::<Vec<_>>());
    for (kind, members) in &known {
        assert!(ours[kind].is_superset(members), "{kind}: {:?}", ours[kind]);
    }
    let keys = |file: PathBuf| -> BTreeSet<String> {
        fs::read_to_string(file).unwrap().lines().map(|line| line.split_once(':').unwrap().0.into()).collect()
    };
    assert!(
        keys(clone.with_file_name("workspace.yaml")).is_superset(&keys(fixture("copilot-events/clone/workspace.yaml")))
    );
    events::assert_sound(clone);
}

#[test]
fn a_kept_picture_brings_its_asset_and_a_stripped_one_leaves_no_trace() {
    let home = Home::new();
    let path = Events::default().prompt_with_picture("Look").reply("Green").store(&home);
    for (options, count) in [(&[][..], 2), (&["--strip-images"], 0)] {
        assert_eq!(fs::read_to_string(home.clone_of(&path, options).1).unwrap().matches("sha256:").count(), count);
    }
}

#[test]
fn no_hook_or_snapshot_carries_removed_content_along() {
    let home = Home::new();
    let log = Events::working(2)
        .event("hook.start", json!({"input": {"toolResult": "output 1 line 3"}}))
        .event("model.messages_snapshot", json!({"messages": [{"content": "Prompt 1"}]}));
    let (_, clone) = home.clone_of(&log.store(&home), &["--drop", "1"]);
    let written = files_below(clone.parent().unwrap()).into_values().flatten().collect();
    let written = String::from_utf8(written).unwrap();
    assert!(
        written.contains("Prompt 2") && !written.contains("Prompt 1") && !written.contains("output 1"),
        "{written}"
    );
}

#[test]
fn what_happens_while_a_compaction_runs_is_still_sent() {
    let home = Home::new();
    let log = Events::working(1).compaction_starts().prompt("Meanwhile").reply("Sure").compaction_ends("All so far");
    let path = log.store(&home);
    assert_eq!(column(&home.show(&path)["turns"], "inContext"), json!([false, true]));
    let written = fs::read_to_string(home.clone_of(&path, &[]).1).unwrap();
    assert!(written.find("All so far").unwrap() < written.find("Meanwhile").unwrap() && !written.contains("Reply 1"));
    assert_eq!(prompts(&home, &home.clone_of(&path, &["--restore-compacted"]).1), json!(["Prompt 1", "Meanwhile"]));
}

#[test]
fn usage_gives_the_steps_and_the_window() {
    let home = Home::new();
    let usage = |input| json!({"usage": {"inputTokens": input, "outputTokens": 2, "maxPromptTokens": 168_000}});
    let log = Events::default().prompt("One").event("session.usage_record", usage(15_000)).reply("Yes");
    let path = log.prompt("Two").event("session.usage_record", usage(15_040)).reply("No").store(&home);
    let shown = home.json(&["show", arg(&path), "--steps", "--estimator", "model"]);
    assert_eq!(column(&shown["steps"], "recordedTokens"), json!([15_000, 15_040]));
    assert_eq!([&shown["windowTokens"], &shown["windowStated"]], [&json!(168_000), &json!(true)]);
    assert_eq!(home.show(&home.clone_of(&path, &[]).1)["windowTokens"], 168_000);
}

#[test]
fn a_rewind_that_shortens_the_log_is_seen_by_lists_and_search() {
    let home = Home::new();
    for (turns, hits) in [(3, json!([3])), (2, json!([]))] {
        Events::working(turns).store(&home);
        assert_eq!(column(&home.json(&["sessions"])["sessions"], "turnCount"), json!([turns]));
        assert_eq!(column(&home.json(&["search", "Reply 3"])["hits"], "turn"), hits);
    }
}

#[test]
fn one_project_shows_the_sessions_of_both_stores() {
    let home = Home::new();
    let workspace = copilot::workspace(&home, "abc", r#"{"folder":"file:///home/dev/app"}"#);
    fs::write(workspace.join(format!("chatSessions/{}.json", copilot::ID)), copilot::working(1).to_string()).unwrap();
    Events::working(1).store(&home);
    assert_eq!(column(&home.json(&["projects"])["projects"], "path"), json!(["/home/dev/app"]));
    let listed = home.json(&["sessions", "--source", "copilot", "--project", "abc"]);
    let formats = items(&listed["sessions"]).iter().map(|session| text(&session["format"]));
    assert_eq!(formats.collect::<BTreeSet<_>>(), ["copilot-chat", "copilot-events"].into());
}

#[test]
fn out_writes_the_log_alone_and_says_where_it_goes() {
    let home = Home::new();
    let path = Events::working(2).store(&home);
    let before = files_below(&home.roots().copilot);
    let (answer, clone) = home.clone_of(&path, &["--stub-tools", "--out", "saved.jsonl"]);
    let printed = home.command(&["clone", ID, "--out", "again.jsonl"]).output().unwrap().stdout;
    assert!(String::from_utf8(printed).unwrap().contains("To continue it, copy it to"));
    assert!(
        answer["cutFolder"].is_null() && fs::read_to_string(home.path().join(clone)).unwrap().contains("point nowhere")
    );
    assert!(files_below(&home.roots().copilot) == before);
}

#[test]
fn a_log_of_an_unknown_client_is_unreadable() {
    let home = Home::new();
    let path = home.write("other.jsonl", "{\"type\":\"turn\",\"speaker\":\"me\",\"words\":\"Hello\"}\n");
    home.fails(&["show", arg(&path)], "UNREADABLE");
}

#[test]
fn one_bad_part_costs_only_itself_with_a_warning() {
    let sound = || Events::default().prompt_with_picture("One").reply("Yes").prompt("Two").reply("No");
    let mut without_asset = sound();
    without_asset.0.remove(1);
    let cases = [
        (sound().text().replacen("\n", "\n{\"type\":\"user.mess\n", 1), Some("name: Fine")),
        (without_asset.text(), Some("name: Fine")),
        (sound().event("future.thing", json!({})).text(), Some("name: Fine")),
        (sound().text(), Some("name: [unclosed")),
        (sound().text(), None),
    ];
    for (log, description) in cases {
        let home = Home::new();
        let path = events::store(&home, &log);
        match description {
            Some(description) => fs::write(path.with_file_name("workspace.yaml"), description).unwrap(),
            None => fs::remove_file(path.with_file_name("workspace.yaml")).unwrap(),
        }
        let shown = home.json(&["show", ID]);
        assert_eq!(column(&shown["turns"], "prompt"), json!(["One", "Two"]));
        assert_eq!(items(&shown["warnings"]).len(), 1, "{description:?}, {log}: {}", shown["warnings"]);
        assert_eq!(home.json(&["check", arg(&home.clone_of(&path, &[]).1)])["ok"], true);
    }
}

/// Logs that the client calls corrupted.
pub fn refused() -> Vec<Events> {
    let damages: [fn(&mut Vec<Value>); 6] = [
        |events| _ = events[0]["data"].as_object_mut().unwrap().remove("producer"),
        |events| _ = events[2]["data"].as_object_mut().unwrap().remove("messageId"),
        |events| _ = events[2].as_object_mut().unwrap().remove("parentId"),
        |events| _ = events[1].as_object_mut().unwrap().remove("timestamp"),
        |events| events[1]["id"] = "7".into(),
        |events| events[2]["data"]["content"] = Value::Null,
    ];
    let damaged = |damage: fn(&mut Vec<Value>)| {
        let mut log = Events::working(2);
        damage(&mut log.0);
        log
    };
    damages.map(damaged).into_iter().chain([Events(Events::working(2).0.split_off(1))]).collect()
}

#[test]
fn what_makes_the_client_refuse_a_log_is_found_and_mended() {
    for log in refused() {
        let home = Home::new();
        let path = log.store(&home);
        assert_eq!(home.run(&["check", ID]).1["ok"], false, "{}", log.text());
        let (answer, clone) = home.clone_of(&path, &[]);
        assert_eq!(items(&answer["mended"]).len(), 1, "{answer}");
        assert_eq!(prompts(&home, &clone), json!(["Prompt 1", "Prompt 2"]));
        events::assert_sound(&clone);
    }
}

#[test]
fn a_line_separator_is_escaped_for_older_clients() {
    let home = Home::new();
    let clone = home.clone_of(&Events::default().prompt("One\u{2028}two\u{2029}").reply("Yes").store(&home), &[]).1;
    let written = fs::read_to_string(clone).unwrap();
    assert!(written.contains(r"One\u2028two\u2029") && written.is_ascii(), "{written}");
}
