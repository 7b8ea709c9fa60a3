//! Compression bands with the offline summariser.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use threadtrim::plan::{Planner, Recipe};
use threadtrim::tokens::Estimator;

use crate::support::claude::{self, Log};
use crate::support::copilot::{self, agent_request, cancelled, chat, request};
use crate::support::{Home, arg, column, items, number, read_json, text};

/// About 290 tokens by characters, with one path worth keeping and a phrase that is not.
pub fn long(name: &str) -> String {
    let filler = "We then talked it over at some length and found little more to say about it. ".repeat(7);
    format!("The fix for {name} is in src/{name}.rs now. {filler}Nobody minded the weather. {filler}That is all.")
}

fn talk(turns: usize) -> Value {
    chat((0..turns).map(|n| request(&long(&format!("ask{n}")), &long(&format!("answer{n}")))))
}

/// Each task as `turn role level`.
fn tasks(home: &Home, path: &Path, bands: &[&str]) -> Vec<String> {
    let planner = Planner::new(threadtrim::catalog::open(&home.roots(), path, &Default::default()).unwrap());
    let mut recipe = Recipe::default();
    recipe.bands = bands.iter().map(|band| band.parse().unwrap()).collect();
    let tasks = planner.tasks(&planner.plan(&recipe, Estimator::Chars).unwrap());
    tasks.iter().map(|task| format!("{} {:?} {:?}", task.turn + 1, task.role, task.level)).collect()
}

#[test]
fn turns_fall_into_bands_by_position_and_each_side_is_a_task() {
    let home = Home::new();
    let path = copilot::store(&home, &talk(4));
    let expected = [
        "1 User HeavyCompress",
        "1 Assistant HeavyCompress",
        "2 User HeavyCompress",
        "2 Assistant HeavyCompress",
        "3 User Compress",
        "3 Assistant Compress",
    ];
    assert_eq!(tasks(&home, &path, &["0-50:heavy-compress", "50-75:compress"]), expected);
    assert_eq!(tasks(&home, &path, &["80-100:compress"]), [""; 0]);
    assert_eq!(tasks(&home, &path, &[]), [""; 0]);
}

#[test]
fn cancelled_requests_are_in_no_band() {
    let home = Home::new();
    let path = copilot::store(&home, &chat([request("a", &long("a")), cancelled(request(&long("b"), &long("b")))]));
    let (answer, clone) = home.clone_of(&path, &["--band", "0-100:compress"]);
    assert_eq!(answer["stats"]["compression"]["messagesCompressed"], 1);
    assert_eq!(read_json(&clone)["requests"][1], read_json(&path)["requests"][1]);
}

#[test]
fn the_stats_are_true_to_what_was_written() {
    let home = Home::new();
    let path = copilot::store(&home, &chat([request(&long("ask"), &long("answer")), request("Hi", &long("other"))]));
    let before = fs::read(&path).unwrap();
    let (answer, clone) = home.clone_of(&path, &["--band", "0-50:heavy-compress", "--band", "50-100:compress"]);
    let written = read_json(&clone)["requests"].take();
    let tokens = |text: &str| text.chars().count().div_ceil(4) as u64;
    // The note opens the first reply.
    let summaries =
        [&written[0]["message"]["text"], &written[0]["response"][1]["value"], &written[1]["response"][0]["value"]]
            .map(|marked| text(marked).rsplit_once("\n[Cut #").unwrap().0);
    let [original, compressed] = [["ask", "answer", "other"].map(|name| tokens(&long(name))), summaries.map(tokens)];
    for ((before, after), percent) in original.iter().zip(compressed).zip([10, 10, 35]) {
        assert!(after * 100 <= before * percent + 100, "{after} of {before} at {percent}%");
    }
    let [original, compressed] = [original, compressed].map(|tokens| tokens.iter().sum::<u64>());
    let expected = json!({
        "messagesCompressed": 3, "messagesSkipped": 1, "messagesFailed": 0, "originalTokens": original,
        "compressedTokens": compressed, "tokensRemoved": original - compressed,
        "reductionPercent": ((original - compressed) as f64 * 100.0 / original as f64).round() as u64,
    });
    assert_eq!(answer["stats"]["compression"], expected);
    assert!(summaries[0].contains("src/ask.rs") && written[1]["message"]["text"] == "Hi");
    assert_eq!(written[0]["response"][1]["kind"], "markdownContent");
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn every_copy_in_a_chat_is_replaced_and_tool_items_stay() {
    let home = Home::new();
    let path = copilot::store(&home, &chat([agent_request(&long("ask"), "the tool's output", &long("answer"))]));
    let (_, clone) = home.clone_of(&path, &["--band", "0-100:heavy-compress"]);
    let [before, after] = [&path, &clone].map(|file| read_json(file)["requests"][0].take());
    assert!(!after.to_string().contains("about it. We then"), "{after}");
    assert_eq!(after["response"][1], before["response"][0], "the note comes first");
    assert!(
        after["response"][2].get("kind").is_none() && text(&after["response"][2]["value"]).contains("src/answer.rs"),
        "{after}"
    );
    assert_eq!(after["result"]["metadata"]["toolCallResults"], before["result"]["metadata"]["toolCallResults"]);
}

#[test]
fn a_replys_parts_are_summarised_together_without_the_tools_text() {
    let home = Home::new();
    let mut asked = request("Hi", "");
    let tool = json!({"kind": "toolInvocationSerialized", "toolId": "run", "invocationMessage": "Running the tool"});
    asked["response"] = json!([{"kind": "markdownContent", "value": long("before")}, tool, {"value": "After tool."}]);
    let (answer, clone) =
        home.clone_of(&copilot::store(&home, &chat([asked])), &["--band", "0-100:compress", "--debug-log"]);
    let log = fs::read_to_string(text(&answer["debugLogPath"])).unwrap();
    assert!(log.contains("weather") && log.contains("After tool.") && !log.contains("Running the tool"), "{log}");
    assert_eq!(answer["stats"]["compression"]["messagesCompressed"], 1);
    assert!(items(&read_json(&clone)["requests"][0]["response"]).contains(&tool));
}

#[test]
fn prompts_short_messages_and_dropped_turns_can_be_left_out() {
    let home = Home::new();
    let log = (0..4).fold(Log::default(), |log, n| {
        log.prompt(&long(&format!("ask{n}"))).tool("Bash", json!({}), "output").reply(&long(&format!("answer{n}")))
    });
    let path = log.store(&home);
    let compressed = |options: &[&str]| {
        let (answer, clone) = home.clone_of(&path, &[&["--band", "0-100:compress"], options].concat());
        claude::assert_sound(&clone);
        (number(&answer["stats"]["compression"]["messagesCompressed"]), home.show(&clone)["turns"].take())
    };
    let (all, turns) = compressed(&[]);
    assert_eq!((all, column(&turns, "toolCalls")), (8, json!([1, 1, 1, 1])));
    let (replies, turns) = compressed(&["--keep-prompts"]);
    assert_eq!((replies, text(&turns[0]["prompt"]).trim()), (4, long("ask0").trim()));
    assert_eq!(compressed(&["--min-tokens", "1000"]).0, 0);
    assert_eq!(compressed(&["--drop-oldest", "50"]).0, 4);
}

#[test]
fn a_bad_band_is_named() {
    let home = Home::new();
    let path = copilot::store(&home, &talk(2));
    for band in ["50-50:compress", "60-40:compress", "0-101:compress", "0-50:squash", "5-20:compress"] {
        let refusal = home.fails(&["clone", arg(&path), "--band", "10-30:compress", "--band", band], "INVALID_REQUEST");
        assert!(refusal.contains(band.split(':').next().unwrap()), "{refusal}");
    }
}
