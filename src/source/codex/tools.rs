//! Codex's tools: what their arguments mean, how their results tell of failure, and where the user speaks in them.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Value, json};

use crate::model::{Action, ActionKind, Change, Text, ToolCall, ToolPurpose, ToolSchema, patched_file};

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: crate::source::tool_cards::card,
    task_change: |_| None,
    described_by: "justification",
    replaced: &[],
};

/// The argument under which we hold the text of a free-form call: a patch, or a script in code mode.
pub const FREE_FORM: &str = "input";

fn purpose(name: &str) -> ToolPurpose {
    match name {
        "read_file" | "view_image" => ToolPurpose::Read,
        "apply_patch" => ToolPurpose::Edit,
        "exec" | "exec_command" | "write_stdin" | "shell" | "shell_command" | "container.exec" => ToolPurpose::Shell,
        "grep_files" | "list_dir" => ToolPurpose::Search,
        "request_user_input" => ToolPurpose::Question,
        "update_plan" => ToolPurpose::Todo,
        "spawn_agent" | "wait_agent" => ToolPurpose::Delegate,
        _ => ToolPurpose::Other,
    }
}

fn action(name: &str, input: &Value) -> Action {
    let on = |kind, target: Option<&str>| Action::on(kind, &json!({"target": target}), &["target"]);
    let text = input[FREE_FORM].as_str().unwrap_or_default();
    match name {
        "apply_patch" => on(ActionKind::Edit, patched_file(text)),
        "view_image" => on(ActionKind::Read { first: 1, last: u64::MAX }, input["path"].as_str()),
        "exec" => on(ActionKind::Other, Some(first_command(text).as_deref().unwrap_or(text))),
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

/// The first shell command that a script runs, where it is a plain string.
fn first_command(script: &str) -> Option<String> {
    let (_, rest) = script.split_once("exec_command(")?.1.split_once("cmd")?.1.split_once(':')?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

/// One change for each hunk of a patch, with the lines around it.
fn changes(name: &str, input: &Value) -> Vec<Change> {
    if name != "apply_patch" {
        return Vec::new();
    }
    let patch = input[FREE_FORM].as_str().unwrap_or_default();
    let lines: Vec<&str> = patch.lines().collect();
    let hunks = lines.split(|line| line.starts_with("@@") || line.starts_with("*** ")).filter(|hunk| !hunk.is_empty());
    let side = |hunk: &[&str], sign: char| {
        hunk.iter().filter_map(|line| line.strip_prefix([sign, ' '])).collect::<Vec<_>>().join("\n")
    };
    hunks.map(|hunk| Change { old: side(hunk, '-'), new: side(hunk, '+') }).collect()
}

/// Whether a call failed. A result has no flag for that, so the client's heading before `Output:` is searched, without
/// decoding the JSON.
pub fn has_failed(output: &Text) -> bool {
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
