//! The tools of Copilot's command line: what their arguments mean, and where the user speaks in their results.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use crate::json::lenient::Raw;
use crate::model::{Action, ActionKind, Change, Text, ToolCall, ToolPurpose, ToolSchema};
use crate::source::codex::patches;

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: crate::source::tool_cards::card,
    task_change: |_| None,
    described_by: "description",
    replaced: &["old_str"],
};

// The schemas of calls whose purpose does not follow from their name.
static NEW_TODOS: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Todo, ..TOOL_SCHEMA };
static CHANGED_TODOS: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Task, ..TOOL_SCHEMA };
static NEW_PLAN: ToolSchema = ToolSchema { purpose: |_| ToolPurpose::Plan, ..TOOL_SCHEMA };

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

/// The schema of a call. The agent keeps its todos in a table of its database, and its plan in a file of its session.
pub fn schema(name: &str, arguments: Raw) -> &'static ToolSchema {
    static INSERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\binto\s+todos\b"));
    static CHANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(update|delete\s+from)\s+todos\b"));
    static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"session-state[/\\][^/\\]+[/\\]plan\.md$"));
    let matches = |key: &str, pattern: &Regex| {
        arguments.parse::<Value>()[key].as_str().is_some_and(|text| pattern.is_match(text.as_bytes()))
    };
    match name {
        "sql" if matches("query", &INSERT) => &NEW_TODOS,
        "sql" if matches("query", &CHANGE) => &CHANGED_TODOS,
        "create" if arguments.json().contains("plan.md") && matches("path", &PLAN) => &NEW_PLAN,
        _ => &TOOL_SCHEMA,
    }
}

/// Whether a command ended with an exit code other than 0. The client logs such a call as a success.
pub fn has_failed_command(call: &ToolCall) -> bool {
    const END_BYTES: usize = 80;
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"with exit code -?[1-9][0-9]*>(\\[nr])*"$"#));
    let stored = call.output.stored();
    call.purpose() == ToolPurpose::Shell && FAILURE.is_match(&stored[stored.len().saturating_sub(END_BYTES)..])
}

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
        "apply_patch" => patches::action(patch(input)),
        _ => Action::on(
            ActionKind::Other,
            input,
            &["command", "pattern", "url", "query", "question", "description", "path"],
        ),
    }
}

fn patch(input: &Value) -> &str {
    input.as_str().or(input["input"].as_str()).unwrap_or_default()
}

fn changes(name: &str, input: &Value) -> Vec<Change> {
    match name {
        "apply_patch" => patches::changes(patch(input)),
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
