//! Copilot's tools: what their arguments mean, and how their results are stored.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::json::lenient::{self, Raw, Shape};
use crate::model::{Action, ActionKind, Change, Image, ToolPurpose, ToolSchema, patched_file};

pub static TOOL_SCHEMA: ToolSchema = ToolSchema {
    action,
    changes,
    purpose,
    card: crate::source::tool_cards::card,
    task_change: |_| None,
    described_by: "explanation",
    replaced: &["oldString"],
};

fn purpose(name: &str) -> ToolPurpose {
    match name {
        "read_file" => ToolPurpose::Read,
        "replace_string_in_file" | "multi_replace_string_in_file" | "insert_edit_into_file" => ToolPurpose::Edit,
        "edit_notebook_file" | "apply_patch" | "edit" => ToolPurpose::Edit,
        "create_file" => ToolPurpose::Write,
        "run_in_terminal" | "get_terminal_output" => ToolPurpose::Shell,
        "grep_search" | "file_search" | "semantic_search" | "list_dir" => ToolPurpose::Search,
        "ask_questions" | "vscode_askQuestions" => ToolPurpose::Question,
        "manage_todo_list" => ToolPurpose::Todo,
        "runSubagent" | "search_subagent" => ToolPurpose::Delegate,
        "skill" => ToolPurpose::Skill,
        _ => ToolPurpose::Other,
    }
}

fn action(name: &str, input: &Value) -> Action {
    let file = ["filePath"];
    match name {
        "read_file" => {
            let first = input["startLine"].as_u64().or(input["offset"].as_u64()).unwrap_or(1).max(1);
            let limited = input["limit"].as_u64().map(|limit| first.saturating_add(limit) - 1);
            let last = input["endLine"].as_u64().or(limited).unwrap_or(u64::MAX);
            Action::on(ActionKind::Read { first, last }, input, &file)
        }
        "replace_string_in_file" | "insert_edit_into_file" | "edit_notebook_file" | "edit" => {
            Action::on(ActionKind::Edit, input, &file)
        }
        "multi_replace_string_in_file" => Action::on(ActionKind::Edit, &input["replacements"][0], &file),
        "create_file" => Action::on(ActionKind::Write, input, &file),
        "apply_patch" => {
            let patched = input["input"].as_str().and_then(patched_file);
            Action::on(ActionKind::Edit, &serde_json::json!({"filePath": patched}), &file)
        }
        _ => Action::on(ActionKind::Other, input, &["command", "query", "urls", "filePath", "filePaths", "path"]),
    }
}

fn changes(name: &str, input: &Value) -> Vec<Change> {
    let replacement = |edit: &Value| Change::from_fields(edit, "oldString", "newString");
    match name {
        "replace_string_in_file" => replacement(input).into_iter().collect(),
        "multi_replace_string_in_file" => {
            input["replacements"].as_array().into_iter().flatten().filter_map(replacement).collect()
        }
        "create_file" => Change::from_fields(input, "", "content").into_iter().collect(),
        "insert_edit_into_file" => Change::from_fields(input, "", "code").into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The JSON of a call's arguments, which is usually stored inside a string.
pub fn decode_arguments(json: &[u8]) -> Cow<'_, str> {
    if json.starts_with(b"\"") { lenient::string(json) } else { crate::text::decode(json) }
}

/// A result, one of its items, or a node of an item's tree.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ResultNode<'a> {
    content: BoxedNode<'a>,
    value: BoxedNode<'a>,
    node: BoxedNode<'a>,
    children: BoxedNode<'a>,
    text: Raw<'a>,
    line_break_before: Raw<'a>,
    mime_type: Raw<'a>,
    data: Raw<'a>,
    has_error: Raw<'a>,
}

type BoxedNode<'a> = Shape<'a, Box<ResultNode<'a>>>;

/// Appends the text of a result. VS Code stores it as the tree that its prompt renderer made.
fn append_text<'a>(shape: BoxedNode<'a>, text: &mut Cow<'a, str>) {
    let end_line = |text: &mut Cow<str>| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.to_mut().push('\n');
        }
    };
    match shape {
        Shape::String(more) => *text += more,
        Shape::List(items) => {
            for item in items {
                append_text(item, text);
            }
        }
        Shape::Object(piece) => {
            if piece.line_break_before.is_true() || !matches!(piece.value, Shape::Other) {
                end_line(text);
            }
            *text += piece.text.text();
            for inner in [piece.content, piece.value, piece.node, piece.children] {
                append_text(inner, text);
            }
        }
        Shape::Other => {}
    }
}

/// The text of a result. One that is nested too deeply to parse is shown as it is stored.
pub fn decode_result(json: &[u8]) -> Cow<'_, str> {
    let Ok(result) = crate::json::from_bytes(json) else { return crate::text::decode(json) };
    let mut text = Cow::Borrowed("");
    append_text(result, &mut text);
    text
}

/// Whether the terminal says, on the last line of a result, that its command ended with an exit code other than 0.
pub fn has_failed_command(call: &crate::model::ToolCall) -> bool {
    const EXIT: &str = "Command exited with code ";
    if call.purpose() != ToolPurpose::Shell || memchr::memmem::find(call.output.stored(), EXIT.as_bytes()).is_none() {
        return false;
    }
    let output = call.output.get();
    let code = output.trim_end().lines().next_back().and_then(|line| line.trim().strip_prefix(EXIT));
    code.and_then(|code| code.parse::<i64>().ok()).is_some_and(|code| code != 0)
}

/// Whether a result is marked as an error, and its pictures. Few have either, so most are not parsed.
pub fn failure_and_images(result: Raw) -> (bool, Vec<Image>) {
    let holds = |key: &str| memchr::memmem::find(result.json().as_bytes(), key.as_bytes()).is_some();
    if !holds("\"hasError\"") && !holds("\"mimeType\"") {
        return (false, Vec::new());
    }
    let result: ResultNode = result.parse();
    let images = result.content.objects().filter(|item| item.mime_type.text().starts_with("image/"));
    (
        result.has_error.is_true(),
        images.map(|item| Image::from_base64(&item.mime_type.text(), (*item.data.text()).into())).collect(),
    )
}
