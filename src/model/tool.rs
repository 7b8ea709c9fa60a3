//! Tool calls, and what they did in terms that hold for every client.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::subagent::SubagentRun;
use super::{Block, Image, RecordPosition, TaskChange, Text, ToolCard};

/// Stands in for the result of a call that has none, so that the model still knows what was tried.
pub(crate) const NO_RESULT: &str = "(no result was recorded)";

/// No longer path can be opened.
const PATH_CHARS: usize = 4096;

/// What a store knows about its client's tools and their arguments.
#[derive(Debug)]
pub(crate) struct ToolSchema {
    pub action: fn(name: &str, input: &Value) -> Action,
    pub changes: fn(name: &str, input: &Value) -> Vec<Change>,
    pub purpose: fn(name: &str) -> ToolPurpose,
    pub card: fn(&ToolCall) -> Option<ToolCard>,
    pub task_change: fn(&ToolCall) -> Option<TaskChange>,
    /// The argument in which the model says what a call is for.
    pub described_by: &'static str,
    /// The arguments that hold text which an edit replaced.
    pub replaced: &'static [&'static str],
}

/// What a tool is for. The planner and the window know tools only by this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ToolPurpose {
    Read,
    Edit,
    Write,
    Shell,
    Search,
    Question,
    Plan,
    /// Writes the whole todo list.
    Todo,
    /// Creates or changes one task of a list that the client keeps.
    Task,
    Delegate,
    Skill,
    Other,
}

/// A call and its result.
#[derive(Debug, Clone)]
pub struct ToolCall {
    /// The tool, as the client names it.
    pub name: String,
    /// The arguments, as JSON.
    pub input: Text,
    /// The text of the result.
    pub output: Text,
    /// Whether the client marked the result as an error.
    pub failed: bool,
    /// The pictures in the result.
    pub images: Vec<Image>,
    /// What a subagent did for this call. None of it is in the session's context.
    pub subagent: Vec<Block>,
    /// The rest of that subagent's conversation.
    pub(crate) subagent_run: Option<Arc<SubagentRun>>,
    pub(crate) id: String,
    /// Where the result lies, if it can be copied as it is.
    pub(crate) result: Option<RecordPosition>,
    /// The user's own words in the result: an answer, or a reason for rejecting the call.
    pub(crate) user_words: Option<Text>,
    /// How many tools' definitions the result brought into the context.
    pub(crate) loaded_tools: u32,
    /// The file in which the client keeps the whole output, where the result is only a preview of it.
    pub(crate) spilled_output: Option<Box<std::path::Path>>,
    pub(crate) schema: &'static ToolSchema,
    action: OnceLock<Action>,
}

/// What a call did, and to what.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Action {
    /// The kind of work.
    pub kind: ActionKind,
    /// The argument that matters: a file's path, or a command, pattern or address on one line.
    pub target: String,
}

/// The kinds of [`Action`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActionKind {
    /// Read lines of the target file, counted from 1.
    Read {
        /// The first line asked for.
        first: u64,
        /// The last line asked for, or `u64::MAX` for the rest of the file.
        last: u64,
    },
    /// Changed part of the target file.
    Edit,
    /// Replaced the whole target file.
    Write,
    /// Anything else.
    Other,
}

/// One replacement made by an edit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Empty when a whole file was written.
    pub old: String,
    /// What took its place.
    pub new: String,
}

impl ToolCall {
    pub(crate) fn new(id: String, name: String, input: Text, schema: &'static ToolSchema) -> Self {
        Self {
            name,
            input,
            output: Text::default(),
            failed: false,
            images: Vec::new(),
            subagent: Vec::new(),
            subagent_run: None,
            id,
            result: None,
            user_words: None,
            loaded_tools: 0,
            spilled_output: None,
            schema,
            action: OnceLock::new(),
        }
    }

    pub(crate) fn purpose(&self) -> ToolPurpose {
        (self.schema.purpose)(&self.name)
    }

    /// Whether the log has no result for the call.
    pub(crate) fn is_unanswered(&self) -> bool {
        self.result.is_none() && self.output.stored() == NO_RESULT.as_bytes()
    }

    /// The todo list, plan, questions or subagent's task that the call holds.
    pub(crate) fn card(&self) -> Option<ToolCard> {
        (self.schema.card)(self)
    }

    /// What the call did to a task, if that is its purpose and it succeeded.
    pub(crate) fn task_change(&self) -> Option<TaskChange> {
        if self.purpose() == ToolPurpose::Task && !self.failed { (self.schema.task_change)(self) } else { None }
    }

    /// What the model said that the call is for.
    pub(crate) fn description(&self) -> Option<String> {
        let arguments = self.arguments();
        let description = arguments.get(self.schema.described_by)?.as_str()?.trim();
        (!description.is_empty()).then(|| description.to_owned())
    }

    /// The file that a tool which we do not know has changed, as far as the tool's name tells. MCP servers offer such tools.
    pub(crate) fn file_edited_by_unknown_tool(&self) -> Option<String> {
        const VERBS: [&str; 7] = ["edit", "replace", "insert", "write", "create", "patch", "append"];
        const PATH_KEYS: [&str; 4] = ["file_path", "filePath", "relative_path", "path"];
        let verb_first = self.name.rsplit("__").next().unwrap_or_default();
        if self.purpose() != ToolPurpose::Other || !VERBS.iter().any(|verb| verb_first.starts_with(verb)) {
            return None;
        }
        let arguments = self.arguments();
        PATH_KEYS.iter().find_map(|key| arguments.get(key)?.as_str()).map(str::to_owned)
    }

    /// The arguments, or `Null` if they are no JSON.
    pub(crate) fn arguments(&self) -> Value {
        serde_json::from_slice(&Self::argument_bytes(&self.input)).unwrap_or_default()
    }

    /// The JSON of a call's arguments, with their numbers as they were written. Some stores hold it in a string.
    pub(crate) fn argument_bytes(input: &Text) -> bytes::Bytes {
        if input.stored().starts_with(b"{") { input.stored().clone() } else { input.get().into_owned().into() }
    }

    /// The strings among its arguments, each on its own lines.
    pub(crate) fn argument_text(&self) -> String {
        crate::json::strings(&self.arguments(), &[]).into_iter().flat_map(|string| [string, "\n"]).collect()
    }

    /// What the call did. It is worked out on first use.
    pub fn action(&self) -> &Action {
        self.action.get_or_init(|| (self.schema.action)(&self.name, &self.arguments()))
    }

    /// The replacements it made, if it edited or wrote a file. The work grows with the input.
    pub fn changes(&self) -> Vec<Change> {
        (self.schema.changes)(&self.name, &self.arguments())
    }
}

impl Action {
    /// Takes the target from the first of `keys` that the input has, or else from its first string.
    pub(crate) fn on(kind: ActionKind, input: &Value, keys: &[&str]) -> Self {
        fn text(value: &Value) -> Option<&str> {
            value.as_str().or_else(|| value.get(0)?.as_str())
        }
        let named = keys.iter().find_map(|key| text(input.get(key)?));
        let target = named.or_else(|| input.as_object()?.values().find_map(text)).unwrap_or_default();
        match kind {
            ActionKind::Other => Self { kind, target: crate::text::one_line(target, crate::text::TITLE_CHARS) },
            _ if named.is_none() => Self::on(ActionKind::Other, input, keys),
            _ => Self { kind, target: crate::text::head(target, PATH_CHARS).to_owned() },
        }
    }
}

impl Change {
    /// Reads a replacement from two fields. The old one may be absent.
    pub(crate) fn from_fields(input: &Value, old: &str, new: &str) -> Option<Self> {
        let field = |key: &str| input.get(key)?.as_str().map(str::to_owned);
        Some(Self { old: field(old).unwrap_or_default(), new: field(new)? })
    }
}

/// The first file that a patch in OpenAI's `apply_patch` form names.
pub(crate) fn patched_file(patch: &str) -> Option<&str> {
    patch.lines().find_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1))
}
