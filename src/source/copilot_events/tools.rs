//! The tools of Copilot's command line: what their arguments mean, and where the user speaks in their results.

use serde_json::{Value, json};

use crate::model::{Action, ActionKind, Change, Text, ToolCall, ToolPurpose, ToolSchema, patched_file};

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: crate::source::tool_cards::card,
    task_change: |_| None,
    described_by: "description",
    replaced: &["old_str"],
};

/// What leads up to the reason for rejecting a call.
const FEEDBACK: &str = "User feedback:";

fn purpose(name: &str) -> ToolPurpose {
    match name {
        "view" => ToolPurpose::Read,
        "edit" | "str_replace" | "apply_patch" => ToolPurpose::Edit,
        "create" => ToolPurpose::Write,
        "bash" | "read_bash" | "write_bash" | "powershell" | "read_powershell" | "write_powershell" => {
            ToolPurpose::Shell
        }
        "grep" | "rg" | "glob" | "web_search" => ToolPurpose::Search,
        "ask_user" => ToolPurpose::Question,
        "exit_plan_mode" => ToolPurpose::Plan,
        "update_todo" => ToolPurpose::Todo,
        "task" | "read_agent" => ToolPurpose::Delegate,
        "skill" => ToolPurpose::Skill,
        _ => ToolPurpose::Other,
    }
}

fn action(name: &str, input: &Value) -> Action {
    let file = ["path"];
    match name {
        "view" => {
            // A last line of -1 means the end of the file.
            let [first, last] = [0, 1].map(|end| input["view_range"][end].as_u64());
            Action::on(
                ActionKind::Read { first: first.unwrap_or(1).max(1), last: last.unwrap_or(u64::MAX) },
                input,
                &file,
            )
        }
        "edit" | "str_replace" => Action::on(ActionKind::Edit, input, &file),
        "create" => Action::on(ActionKind::Write, input, &file),
        "apply_patch" => {
            let patch = input.as_str().or(input["input"].as_str());
            Action::on(ActionKind::Edit, &json!({"path": patch.and_then(patched_file)}), &file)
        }
        _ => Action::on(
            ActionKind::Other,
            input,
            &["command", "pattern", "url", "query", "question", "description", "path"],
        ),
    }
}

fn changes(name: &str, input: &Value) -> Vec<Change> {
    match name {
        "edit" | "str_replace" => Change::from_fields(input, "old_str", "new_str").into_iter().collect(),
        "create" => Change::from_fields(input, "", "file_text").into_iter().collect(),
        _ => Vec::new(),
    }
}

/// An answer with its question, or the reason for a rejection.
pub fn user_words(call: &ToolCall) -> Option<Text> {
    if call.purpose() == ToolPurpose::Question && !call.failed {
        return Some(format!("{}\n{}", call.action().target, call.output.get()).trim().into());
    }
    let may_hold_feedback =
        (call.failed && call.output.opens_with("The user rejected")) || call.purpose() == ToolPurpose::Plan;
    let output = may_hold_feedback.then(|| call.output.get())?;
    Some(output.split_once(FEEDBACK)?.1.trim()).filter(|words| !words.is_empty()).map(Text::from)
}
