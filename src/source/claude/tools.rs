//! Claude Code's tools: what their arguments mean, and how their input and output are stored.

use std::borrow::Cow;

use serde_json::Value;

use super::wire::ContentPart;
use crate::json::lenient::{self, Shape};
use crate::model::{Action, ActionKind, Change, TaskChange, ToolCall, ToolPurpose, ToolSchema};

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: crate::source::tool_cards::card,
    task_change,
    described_by: "description",
    replaced: &["old_string"],
};

fn purpose(name: &str) -> ToolPurpose {
    match name {
        "Read" | "NotebookRead" => ToolPurpose::Read,
        "Edit" | "MultiEdit" | "NotebookEdit" => ToolPurpose::Edit,
        "Write" => ToolPurpose::Write,
        "Bash" | "BashOutput" | "PowerShell" => ToolPurpose::Shell,
        "Grep" | "Glob" | "LS" | "WebSearch" => ToolPurpose::Search,
        "AskUserQuestion" => ToolPurpose::Question,
        "ExitPlanMode" | "exit_plan_mode" => ToolPurpose::Plan,
        "TodoWrite" => ToolPurpose::Todo,
        "TaskCreate" | "TaskUpdate" => ToolPurpose::Task,
        "Task" | "Agent" => ToolPurpose::Delegate,
        "Skill" => ToolPurpose::Skill,
        _ => ToolPurpose::Other,
    }
}

/// A new task's id stands only in the result: `Task #3 created successfully`.
fn task_change(call: &ToolCall) -> Option<TaskChange> {
    let arguments = call.arguments();
    let text = |key: &str| arguments.get(key)?.as_str().map(str::to_owned);
    let is_new = call.name == "TaskCreate";
    let id = if is_new {
        call.output.get().split_once("Task #")?.1.split(' ').next()?.to_owned()
    } else {
        text("taskId").or_else(|| Some(arguments.get("taskId")?.as_u64()?.to_string()))?
    };
    let status = text("status").or_else(|| is_new.then(|| "pending".to_owned()));
    let finishes = matches!(status.as_deref(), Some("completed" | "deleted"));
    Some(TaskChange { id, is_new, subject: text("subject"), status, finishes })
}

/// How many lines `Read` returns when it is given no limit.
const LINES_READ: u64 = 2000;

fn action(name: &str, input: &Value) -> Action {
    let file = ["file_path", "notebook_path"];
    match name {
        "Read" if input.get("pages").is_none() => {
            let first = input["offset"].as_u64().unwrap_or(1).max(1);
            let last = first.saturating_add(input["limit"].as_u64().unwrap_or(LINES_READ)) - 1;
            Action::on(ActionKind::Read { first, last }, input, &file)
        }
        "Edit" | "MultiEdit" | "NotebookEdit" => Action::on(ActionKind::Edit, input, &file),
        "Write" => Action::on(ActionKind::Write, input, &file),
        _ => Action::on(
            ActionKind::Other,
            input,
            &["command", "pattern", "url", "query", "description", "file_path", "path"],
        ),
    }
}

fn changes(name: &str, input: &Value) -> Vec<Change> {
    let replacement = |edit: &Value| Change::from_fields(edit, "old_string", "new_string");
    match name {
        "Edit" => replacement(input).into_iter().collect(),
        "MultiEdit" => input["edits"].as_array().into_iter().flatten().filter_map(replacement).collect(),
        "Write" => Change::from_fields(input, "", "content").into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The text of content that is a string or a list of parts.
pub fn decode_content(json: &[u8]) -> Cow<'_, str> {
    if json.starts_with(b"\"") {
        return lenient::string(json);
    }
    match serde_json::from_slice::<Shape<ContentPart>>(json) {
        Ok(parts @ Shape::List(_)) => {
            parts.objects().filter_map(|part| part.text.str()).collect::<Vec<_>>().join("\n").into()
        }
        _ => crate::json::canonical(json),
    }
}
