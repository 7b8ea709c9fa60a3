//! Sessions that the real clients wrote.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Home, arg, column, files_below, fixture, items, number, read_json, samples, text};

fn listed<'a>(listing: &'a Value, id: &Value) -> &'a Value {
    items(&listing["sessions"]).iter().find(|session| session["sessionId"] == *id).unwrap()
}

fn tool_calls<'a>(turns: impl IntoIterator<Item = &'a Value>) -> u64 {
    turns.into_iter().map(|turn| number(&turn["toolCalls"])).sum()
}

#[test]
fn recorded_claude_sessions_match_what_was_typed() {
    let home = Home::recorded();
    let expected = read_json(&fixture("claude/expected.json"));
    let listing = home.json(&["sessions", "--source", "claude"]);
    assert_eq!(items(&listing["sessions"]).len(), items(&expected["sessions"]).len(), "subagent logs are not listed");
    for want in items(&expected["sessions"]) {
        let name = &want["name"];
        let shown = home.json(&["show", text(&want["session_id"])]);
        assert_eq!(&shown["session"], listed(&listing, &want["session_id"]), "{name}");
        assert_eq!(shown["session"]["projectPath"], want["cwd"], "{name}");
        assert_eq!(shown["session"]["turnCount"], want["turn_count"], "{name}");
        if !want["title"].is_null() {
            assert_eq!(shown["session"]["title"], want["title"], "{name}");
        }
        assert_eq!(column(&shown["turns"], "prompt"), want["prompts"], "{name}");
        assert_eq!(tool_calls(items(&shown["turns"])), want["tool_call_count"], "{name}");
        let in_context: Value = items(&shown["turns"]).iter().filter(|t| t["inContext"] == true).cloned().collect();
        assert_eq!(column(&in_context, "prompt"), want["prompts_in_context"], "{name}");
        assert_eq!(shown["warnings"], json!([]), "{name}");
    }
}

#[test]
fn recorded_claude_sessions_keep_their_compactions_subagents_and_interjections() {
    use threadtrim::model::Content;
    let home = Home::recorded();
    for want in items(&read_json(&fixture("claude/expected.json"))["sessions"]) {
        let path = home.roots().claude.join(text(&want["file"]));
        let session = threadtrim::catalog::open(&home.roots(), &path, &Default::default()).unwrap();
        let of = |is: fn(&Content) -> bool| session.blocks.iter().filter(move |block| is(&block.content));
        let typed: Value = of(|c| matches!(c, Content::Interjection(_))).map(|block| block.text().get()).collect();
        assert_eq!(typed, want["mid_turn_prompts"], "{path:?}");
        assert_eq!(of(|c| matches!(c, Content::Summary(_))).count(), want["compactions"], "{path:?}");
        let agents = of(|c| matches!(c, Content::Tool(call) if !call.subagent.is_empty()));
        assert_eq!(agents.count(), want["subagents"], "{path:?}");
        assert_eq!(session.problems, [], "{path:?}");
    }
}

#[test]
fn recorded_copilot_chats_match_what_was_typed() {
    let home = Home::recorded();
    let expected = read_json(&fixture("copilot/expected.json"));
    let listing = home.json(&["sessions", "--source", "copilot"]);
    for want in items(&expected["sessions"]) {
        let name = &want["covers"];
        let shown = home.json(&["show", text(&want["id"])]);
        assert_eq!(&shown["session"], listed(&listing, &want["id"]), "{name}");
        for key in ["projectPath", "title", "turnCount"] {
            assert_eq!(shown["session"][key], want[key], "{name}: {key}");
        }
        let turns = items(&shown["turns"]);
        assert_eq!(column(&shown["turns"], "prompt"), want["prompts"], "{name}");
        assert_eq!((0..turns.len()).filter(|&n| turns[n]["cancelled"] == true).collect::<Value>(), want["cancelled"]);
        assert_eq!(tool_calls(turns), want["toolCalls"], "{name}");
    }
    let empty = items(&listing["sessions"]).iter().filter(|session| session["firstMessage"] == "(No messages)");
    assert_eq!(empty.count(), items(&expected["emptyStubs"]).len());
}

/// The public files of one client, by their endings.
pub fn public_files(folder: &str) -> Vec<PathBuf> {
    let root = samples(folder);
    let is_session = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "json" || ending == "jsonl");
    let found: Vec<_> = files_below(&root).into_keys().filter(is_session).map(|path| root.join(path)).collect();
    assert!(!found.is_empty(), "nothing in {root:?}");
    found
}

#[test]
#[ignore = "needs THREADTRIM_SAMPLES"]
fn every_public_sample_opens() {
    let home = Home::new();
    let files = [public_files("claude/public"), public_files("copilot/public")].concat();
    let refused = files.iter().map(|path| home.run(&["show", arg(path)]).1["error"].clone());
    assert_eq!(refused.filter(|error| !error.is_null()).collect::<Vec<_>>(), [] as [Value; 0]);
}

/// The public Claude files that are sessions, not single entries.
pub fn whole_public_sessions() -> Vec<PathBuf> {
    ["claude/public/claude-code-viewer", "claude/public/vscode-copilot-chat"].map(public_files).concat()
}
