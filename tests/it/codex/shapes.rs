//! What today's Codex writes: code mode, version 2 of the agent tools, pictures, hooks and the desktop app's markup.

use std::fs;

use serde_json::{Value, json};
use threadtrim::model::{Content, Conversation};

use super::{FORK, problems, prompts, two_turns};
use crate::properties::open;
use crate::support::claude::PIXEL;
use crate::support::codex::{self, Rollout, assert_sound};
use crate::support::{Home, arg, claude, items, number};

const DONE: &str = "Script completed\nWall time 0.1 seconds\nOutput:\n";

fn labels(session: &Conversation) -> Vec<&'static str> {
    let label = |content: &Content| if let Content::Injected { label, .. } = content { Some(*label) } else { None };
    session.blocks.iter().filter_map(|block| label(&block.content)).collect()
}

fn build_output(turn: usize) -> String {
    (1..=40).map(|line| format!("compiled module {line} of step {turn}\n")).collect()
}

fn more_work(rollout: Rollout) -> Rollout {
    (1..=12).fold(rollout, |rollout, n| {
        rollout
            .prompt(&format!("Build {n}"))
            .tool("exec_command", json!({"cmd": "make"}), build_output(n))
            .reply("Built")
    })
}

fn model_tokens(home: &Home, rollout: &Rollout) -> u64 {
    let shown = home.json(&["show", arg(&rollout.store(home)), "--estimator", "model"]);
    number(&shown["contextTokens"]) - number(&shown["fixedTokens"])
}

#[test]
fn a_script_is_known_by_what_it_runs_and_fails_with_its_command() {
    let home = Home::new();
    let patch =
        "*** Begin Patch\n*** Update File: /a/lid.rs\n@@\n-0\n+1\n*** Add File: /a/b/spout.rs\n+2\n*** End Patch";
    let run = |command: &str| json!(format!("text(await tools.exec_command({{cmd: '{command}'}}));"));
    let rollout = Rollout::default()
        .prompt("Mend it")
        .tool("exec", json!(format!("const p = {}; await tools.apply_patch(p);", json!(patch))), DONE)
        .tool("exec", run("make"), format!("{DONE}{}", json!({"exit_code": 2, "output": "no"})))
        .tool("exec", run("cat log"), format!("{DONE}{}", json!({"exit_code": 0, "output": "{\"exit_code\":1}"})))
        .item(json!({"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": run("false")}))
        .event(json!({"type": "item_completed", "item": {"type": "CommandExecution", "exit_code": 1}}))
        .item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": DONE}));
    let session = open(&home, &rollout.store(&home)).unwrap();
    let calls: Vec<_> = session.blocks.iter().filter_map(|block| block.tool()).collect();
    let found: Vec<_> = calls.iter().map(|call| (call.action().target.as_str(), call.failed)).collect();
    assert_eq!(found, [("/a/lid.rs, b/spout.rs", false), ("make", true), ("cat log", false), ("false", true)]);
    assert_eq!(calls[0].changes().len(), 2);
}

#[test]
fn the_plan_that_a_script_sets_is_spared() {
    let home = Home::new();
    let steps: Vec<String> =
        (0..20).map(|n| format!("{{step:\"Polish rivet {n} of the lid\",status:\"pending\"}}")).collect();
    let script = format!("await tools.update_plan({{plan:[{}]}});", steps.join(","));
    let original = more_work(Rollout::default().prompt("Plan").tool("exec", json!(script), DONE).reply("Planned"));
    let (_, clone) = home.clone_of(&original.store(&home), &["--stub-tools"]);
    assert!(fs::read_to_string(clone).unwrap().contains("Polish rivet 10"));
}

#[test]
fn a_subagent_is_linked_by_its_event_and_its_report_is_protected_text() {
    let home = Home::new();
    let mut agent = Rollout::of(FORK).prompt("Audit").reply("I measured the hinge.");
    agent.0[0]["payload"]["source"] = json!({"subagent": {}});
    agent.store(&home);
    let report = format!("Message Type: FINAL_ANSWER\nPayload:\n{}", build_output(77));
    let original = Rollout::default()
        .prompt("Delegate")
        .item(json!({"type": "function_call", "name": "spawn_agent", "call_id": "c", "arguments": "{}"}))
        .event(json!({"type": "sub_agent_activity", "event_id": "c", "agent_thread_id": FORK}))
        .item(json!({"type": "function_call_output", "call_id": "c", "output": "{}"}))
        .line("inter_agent_communication_metadata", json!({}))
        .item(
            json!({"type": "agent_message", "author": "/root/a", "content": [{"type": "input_text", "text": report}]}),
        )
        .reply("Heard");
    let path = more_work(original).store(&home);
    let session = open(&home, &path).unwrap();
    assert_eq!((labels(&session), session.warnings.len()), (vec!["Subagent's report"], 0));
    assert_eq!(session.blocks[1].tool().unwrap().subagent[1].text().get(), "I measured the hinge.");
    let (_, clone) = home.clone_of(&path, &["--stub-tools"]);
    let lines = claude::entries(&clone);
    let message = lines.iter().map(|line| &line["payload"]).find(|item| item["type"] == "agent_message").unwrap();
    assert_eq!([&message["author"], &message["content"][0]["text"]], ["/root/a", &report]);
}

#[test]
fn the_desktop_apps_markup_is_not_taken_for_typed_words() {
    let home = Home::new();
    let path = Rollout::default()
        .prompt(
            "<codex_delegation>\n<source_thread_id>a</source_thread_id>\n<input>Descale</input>\n</codex_delegation>",
        )
        .prompt("# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\nEnlarge it\n")
        .prompt("<heartbeat>\n<instructions>Look again</instructions>\n</heartbeat>")
        .reply("Nothing new")
        .store(&home);
    let (_, clone) = home.clone_of(&path, &[]);
    for path in [&path, &clone] {
        assert_eq!(prompts(&home, path), json!(["Descale", "Enlarge it"]));
        assert_eq!(labels(&open(&home, path).unwrap()), ["Automation"]);
    }
    assert!(fs::read_to_string(clone).unwrap().contains("## a.png"));
}

#[test]
fn what_a_hook_added_stays_in_a_clone() {
    let home = Home::new();
    let part = |text: &str| json!({"type": "input_text", "text": text});
    let message = json!({
        "type": "message", "role": "developer",
        "content": [part("<permissions>"), part("[Note from Threadtrim: earlier turns]\n\nThe lid is blue")],
        "internal_chat_message_metadata_passthrough": {"content_item_kinds": ["other", "hooks.additional_context"]},
    });
    let (_, clone) = home.clone_of(&two_turns().item(message).reply("Go on").store(&home), &[]);
    assert_sound(&clone);
    assert_eq!(labels(&open(&home, &clone).unwrap()), ["Digest of earlier turns"]);
    assert!(fs::read_to_string(clone).unwrap().contains("The lid is blue"));
}

#[test]
fn a_generated_picture_is_a_picture() {
    let home = Home::new();
    let drawn = json!({"type": "image_generation_call", "id": "ig_1", "revised_prompt": "a logo", "result": PIXEL});
    let path = Rollout::default().prompt("Draw").item(drawn).reply("Drawn").store(&home);
    for (options, pictures) in [(&[][..], 1), (&["--strip-images"], 0)] {
        let (_, clone) = home.clone_of(&path, options);
        assert_sound(&clone);
        assert_eq!(open(&home, &clone).unwrap().blocks[1].tool().unwrap().images.len(), pictures);
    }
}

#[test]
fn a_thread_for_the_clients_own_use_is_not_listed() {
    let home = Home::new();
    two_turns().store(&home);
    let mut guardian = Rollout::of(FORK).prompt("Review this approval");
    guardian.0[0]["payload"]["source"] = json!({"internal": "guardian"});
    guardian.store(&home);
    assert_eq!(items(&home.json(&["sessions", "--source", "codex"])["sessions"]).len(), 1);
}

#[test]
fn an_overlong_argument_name_is_found_and_shortened() {
    let home = Home::new();
    let name = "kelp ".repeat(60);
    let search = json!({"type": "tool_search_call", "call_id": "s", "arguments": {&name: 1}});
    let path = two_turns().item(search).tool("lookup", json!({"filter": {&name: 1}}), "none").reply("No").store(&home);
    assert_eq!(problems(&home, &path), json!(["refused-tool-block"]));
    let (_, clone) = home.clone_of(&path, &[]);
    assert!(!fs::read_to_string(clone).unwrap().contains(&name));
}

#[test]
fn a_record_that_raw_line_breaks_split_is_rejoined() {
    let home = Home::new();
    let rollout = two_turns().reply("A list:\n\n{\n\t\"a\": 1\n}");
    let path = codex::store(&home, codex::ID, rollout.text().replace("\\n", "\n"));
    assert_eq!(problems(&home, &path), json!(["split-record"]));
    let (_, clone) = home.clone_of(&path, &[]);
    assert_eq!(open(&home, &clone).unwrap().blocks[4].text().get(), "A list:\n\n{\n\t\"a\": 1\n}");
}

#[test]
fn a_result_counts_only_as_far_as_the_client_sends_it() {
    let home = Home::new();
    let with_output = |bytes: usize| two_turns().tool("exec_command", json!({}), "a line 10\n".repeat(bytes / 10));
    let [half, whole, over] = [24_000, 48_000, 100_000].map(|bytes| model_tokens(&home, &with_output(bytes)));
    assert!(half < whole * 6 / 10 && over.abs_diff(whole) < 5, "{half} {whole} {over}");
    let path = more_work(with_output(100_000)).store(&home);
    for budget in ["95%", "80%", "50%"] {
        home.clone_of(&path, &["--fit", budget]);
    }
}

#[test]
fn reasoning_costs_what_its_envelope_holds_and_only_while_the_model_gets_it() {
    let home = Home::new();
    let cost = |model: &str, chars: usize, prompts: usize| {
        let thought: Value = json!({"type": "reasoning", "summary": [], "encrypted_content": "g".repeat(chars)});
        let rollout = Rollout::default().line("turn_context", json!({"model": model})).prompt("One").item(thought);
        model_tokens(&home, &(0..prompts).fold(rollout.reply("Yes"), |rollout, _| rollout.prompt("Two").reply("No")))
    };
    assert!(cost("gpt-5.5", 900, 0) < 40);
    assert!(cost("gpt-5.5", 9000, 0) > 1200 && cost("gpt-5.6-sol", 9000, 1) > 1200);
    assert!(cost("gpt-5.5", 9000, 1) < 40);
}
