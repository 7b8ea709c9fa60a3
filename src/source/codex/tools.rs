//! Codex's tools: what their arguments mean, how their results tell of failure, and where the user speaks in them.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Value, json};

use super::patches;
use super::script::Script;
use super::wire::HistoryItem;
use crate::model::{Action, ActionKind, Change, Text, ToolCall, ToolCard, ToolPurpose, ToolSchema};
use crate::source::tool_cards;

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: tool_cards::card,
    task_change: |_| None,
    described_by: "justification",
    replaced: &[],
};

// The schemas of calls whose purpose does not follow from their name.
static PATCH_SCRIPT: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Edit, ..TOOL_SCHEMA };
static TODO_SCRIPT: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Todo, card: todo_card, ..TOOL_SCHEMA };
static PICTURE_SCRIPT: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Read, ..TOOL_SCHEMA };
static OTHER_CALL: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Other, ..TOOL_SCHEMA };

/// The tools by which a script runs commands.
const SHELL_TOOLS: [&str; 3] = ["exec_command", "shell_command", "write_stdin"];

/// The schema of a call. In code mode every call is named `exec`, and its script tells what it is for.
pub fn schema(name: &str, item: &HistoryItem) -> &'static ToolSchema {
    // With version 2 of the agent tools, a report comes as a message and not as the result of waiting.
    if name == "wait_agent" && item.namespace.text() == "collaboration" {
        return &OTHER_CALL;
    }
    if name != "exec" {
        return &TOOL_SCHEMA;
    }
    let script = Script::parse(&item.input.text());
    if script.calls("apply_patch") {
        &PATCH_SCRIPT
    } else if script.calls("update_plan") {
        &TODO_SCRIPT
    } else if script.tools.is_empty() || SHELL_TOOLS.iter().any(|tool| script.calls(tool)) {
        &TOOL_SCHEMA
    } else if script.calls("view_image") {
        &PICTURE_SCRIPT
    } else {
        &OTHER_CALL
    }
}

/// The list that a script gives to `update_plan`.
fn todo_card(call: &ToolCall) -> Option<ToolCard> {
    let script = Script::parse(call.arguments()[FREE_FORM].as_str()?);
    let steps = script.values(&["step"]).zip(script.values(&["status"]));
    let plan: Vec<Value> = steps.map(|(step, status)| json!({"step": step, "status": status})).collect();
    tool_cards::todo_items(&json!({"plan": plan})).filter(|items| !items.is_empty()).map(ToolCard::Todo)
}

/// The argument under which we hold the text of a free-form call: a patch, or a script in code mode.
pub const FREE_FORM: &str = "input";

fn purpose(name: &str) -> ToolPurpose {
    match name {
        "read_file" | "view_image" => ToolPurpose::Read,
        "apply_patch" => ToolPurpose::Edit,
        "exec" | "wait" | "exec_command" | "write_stdin" | "shell" | "shell_command" | "container.exec" => {
            ToolPurpose::Shell
        }
        "grep_files" | "list_dir" => ToolPurpose::Search,
        "request_user_input" => ToolPurpose::Question,
        "update_plan" => ToolPurpose::Todo,
        "spawn_agent" | "wait_agent" => ToolPurpose::Delegate,
        _ => ToolPurpose::Other,
    }
}

/// The target of a call that only reads more output of a command which is running.
const WAITING: &str = "(wait for more output)";

fn on(kind: ActionKind, target: Option<&str>) -> Action {
    Action::on(kind, &json!({"target": target}), &["target"])
}

fn action(name: &str, input: &Value) -> Action {
    let text = input[FREE_FORM].as_str().unwrap_or_default();
    match name {
        "apply_patch" => patches::action(text),
        "view_image" => on(ActionKind::Read { first: 1, last: u64::MAX }, input["path"].as_str()),
        "exec" => script_action(text),
        "wait" | "write_stdin" => {
            on(ActionKind::Other, input["chars"].as_str().filter(|typed| !typed.is_empty()).or(Some(WAITING)))
        }
        "spawn_agent" => Action::on(ActionKind::Other, input, &["task_name", "message"]),
        "request_user_input" => on(ActionKind::Other, input["questions"][0]["question"].as_str()),
        // The list is a shell, its flag and then the script.
        _ if let Some(words) = input["command"].as_array() => {
            let words: Vec<&str> = words.iter().filter_map(Value::as_str).collect();
            let script = if let [_, "-lc" | "-c", script] = words[..] { script.to_owned() } else { words.join(" ") };
            on(ActionKind::Other, Some(&script))
        }
        _ => Action::on(ActionKind::Other, input, &["cmd", "command", "pattern", "query", "message", "path"]),
    }
}

fn script_action(source: &str) -> Action {
    let script = Script::parse(source);
    let commands: Vec<&str> = script.values(&["cmd", "command", "chars"]).filter(|text| !text.is_empty()).collect();
    if script.calls("apply_patch") {
        patches::action(&script.patch())
    } else if !commands.is_empty() {
        on(ActionKind::Other, Some(&commands.join("; ")))
    } else if script.calls("write_stdin") {
        on(ActionKind::Other, Some(WAITING))
    } else if script.calls("view_image") {
        on(ActionKind::Read { first: 1, last: u64::MAX }, script.values(&["path"]).next())
    } else if let Some((tool, first)) = script.tools.first().zip(script.literals.iter().find(|it| it.key.is_some())) {
        on(ActionKind::Other, Some(&format!("{tool} {}", first.text)))
    } else {
        on(ActionKind::Other, Some(source))
    }
}

fn changes(name: &str, input: &Value) -> Vec<Change> {
    let text = input[FREE_FORM].as_str().unwrap_or_default();
    match name {
        "apply_patch" => patches::changes(text),
        "exec" => patches::changes(&Script::parse(text).patch()),
        _ => Vec::new(),
    }
}

/// Whether a call failed. A result has no flag for that.
pub fn has_failed(call: &ToolCall) -> bool {
    heading_tells_of_failure(&call.output) || prints_failed_result(call)
}

/// Whether the output has a command's result as JSON, with an exit code that is not 0. Scripts print that, and so did
/// the first clients.
fn prints_failed_result(call: &ToolCall) -> bool {
    let may_print_results = matches!(&*call.name, "exec" | "wait" | "shell" | "container.exec" | "apply_patch");
    if !may_print_results || memchr::memmem::find(call.output.stored(), b"exit_code").is_none() {
        return false;
    }
    let output = call.output.get();
    let mut results = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    results.any(|result| {
        let code = result["exit_code"].as_i64().or(result["metadata"]["exit_code"].as_i64());
        result["output"].is_string() && code.is_some_and(|code| code != 0)
    })
}

/// Searches the client's heading before `Output:`, without decoding the JSON.
fn heading_tells_of_failure(output: &Text) -> bool {
    /// A heading can repeat the command, and still ends within this.
    const HEADING_BYTES: usize = 1000;
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        let prefix = r#""(Exit code: -?[1-9]|Script failed|aborted|apply_patch verification failed)"#;
        Regex::new(&format!(r"{prefix}|\\nProcess exited with code -?[1-9]|\\naborted by user"))
            .expect("the pattern is valid")
    });
    let start = &output.stored()[..output.stored().len().min(HEADING_BYTES)];
    let heading = &start[..memchr::memmem::find(start, b"Output:").unwrap_or(start.len())];
    FAILURE.is_match(heading)
}

/// Each question with the user's answers to it.
pub fn user_words(call: &ToolCall) -> Option<Text> {
    if call.purpose() != ToolPurpose::Question {
        return None;
    }
    let asked = call.arguments();
    let answered = serde_json::from_str::<Value>(&call.output.get()).ok()?;
    let mut lines = Vec::new();
    for (id, answer) in answered["answers"].as_object()? {
        let question = asked["questions"].as_array().into_iter().flatten().find(|question| question["id"] == **id);
        lines.extend(question.and_then(|question| question["question"].as_str()));
        lines.extend(answer["answers"].as_array().into_iter().flatten().filter_map(Value::as_str));
    }
    (!lines.is_empty()).then(|| lines.join("\n").into())
}
