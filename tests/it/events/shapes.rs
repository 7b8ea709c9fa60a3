//! What today's Copilot writes: skills, todos in SQL, exit codes, blank messages and large pictures.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::prompts;
use crate::properties::open;
use crate::support::claude::entries;
use crate::support::events::Events;
use crate::support::{Home, arg, column, invented_key};

fn build_output(turn: usize) -> String {
    (1..=40).map(|line| format!("compiled module {line} of step {turn}\n")).collect()
}

fn more_work(events: Events) -> Events {
    (1..=12).fold(events, |log, n| {
        log.prompt("Build").tool("bash", json!({"command": "make"}), &build_output(n)).reply("Built")
    })
}

#[test]
fn the_text_of_a_skill_is_sent_from_a_clone_even_once_it_is_redacted() {
    let home = Home::new();
    let skill = format!("Never deploy on a Friday. {}", invented_key());
    let hash: String = Sha256::digest(&skill).iter().map(|byte| format!("{byte:02x}")).collect();
    let delivery = json!({"contentId": format!("sha256:{hash}"), "prefix": "<skill>", "source": "skill-release"});
    let original = Events::default()
        .prompt("Release")
        .tool("skill", json!({"skill": "release"}), "Loaded")
        .event("skill.invoked", json!({"name": "release", "content": skill}))
        .event("skill.context_delivered_ref", delivery)
        .reply("Starting");
    let (_, clone) = home.clone_of(&original.store(&home), &["--redact"]);
    let sent = entries(&clone).into_iter().find(|event| event["data"]["source"] == "skill-context").unwrap();
    assert!(sent["data"]["content"].as_str().unwrap().starts_with("<skill>Never deploy on a Friday."), "{sent}");
}

#[test]
fn the_newest_todos_and_plan_are_spared_and_other_queries_are_not() {
    let home = Home::new();
    let long = |start: &str, word: &str| format!("{start} {}", format!("('{word}', 'of the handle'), ").repeat(40));
    let original = Events::default()
        .prompt("Plan")
        .tool("sql", json!({"query": long("INSERT INTO todos VALUES", "rivet")}), "Inserted")
        .tool("sql", json!({"query": long("INSERT INTO parts VALUES", "washer")}), "Inserted")
        .tool("create", json!({"path": "/c/session-state/id/plan.md", "file_text": long("Plan", "gasket")}), "Created")
        .reply("Planned");
    let (_, clone) = home.clone_of(&more_work(original).store(&home), &["--stub-tools"]);
    let log = fs::read_to_string(clone).unwrap();
    assert_eq!(["rivet", "gasket", "washer"].map(|word| log.matches(word).count() >= 40), [true, true, false]);
}

#[test]
fn a_command_with_an_exit_code_has_failed_and_is_sent_as_it_was() {
    let home = Home::new();
    let run =
        |log: Events, code| log.tool("bash", json!({}), &format!("out\n<shellId: 1 completed with exit code {code}>"));
    let path = [0, 128].into_iter().fold(Events::default().prompt("Run"), run).reply("Ran").store(&home);
    let session = open(&home, &path).unwrap();
    assert_eq!(session.blocks.iter().filter_map(|block| Some(block.tool()?.failed)).collect::<Vec<_>>(), [false, true]);
    assert!(!fs::read_to_string(home.clone_of(&path, &[]).1).unwrap().contains("\"success\":false"));
}

#[test]
fn a_message_of_nothing_but_markup_is_no_prompt_and_no_damage() {
    let home = Home::new();
    let path = Events::working(1).prompt("").reply("Still here").store(&home);
    let (answer, clone) = home.clone_of(&path, &[]);
    assert_eq!((prompts(&home, &clone), &answer["mended"]), (json!(["Prompt 1"]), &json!([])));
}

#[test]
fn the_overhead_that_a_compaction_states_counts() {
    let home = Home::new();
    let log = Events::working(1).compaction_starts().with("systemTokens", 36_000).with("toolDefinitionsTokens", 12_000);
    let path = log.compaction_ends("Summary").store(&home);
    assert_eq!(home.json(&["show", arg(&path), "--estimator", "model"])["fixedTokens"], 48_000);
}

#[test]
fn the_oldest_pictures_go_when_a_request_would_be_too_large() {
    let home = Home::new();
    let picture =
        json!([{"type": "blob", "mimeType": "image/png", "data": format!("iVBORw0KGgoA{}", "A".repeat(1_500_000))}]);
    let with_pictures = |count: usize| {
        let add =
            |log: Events, n| log.prompt(&format!("Leaf {n}")).with("attachments", picture.clone()).reply("Healthy");
        (0..count).fold(Events::default(), add).store(&home)
    };
    let problems = |count| column(&home.run(&["check", arg(&with_pictures(count))]).1["problems"], "kind");
    assert_eq!([problems(3), problems(4)], [json!([]), json!(["oversized-request"])]);
    let (_, clone) = home.clone_of(&with_pictures(4), &[]);
    let prompts = entries(&clone).into_iter().filter(|event| event["type"] == "user.message");
    assert_eq!(
        prompts.map(|event| event["data"]["attachments"].is_array()).collect::<Vec<_>>(),
        [false, false, true, true]
    );
}
