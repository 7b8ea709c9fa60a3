//! `response`: the parts that VS Code shows. They reach the model only when a request has no rounds.

use serde::Deserialize;

use super::request::{joined, parse};
use crate::json::Node;
use crate::json::lenient::{Raw, Shape};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Markdown,
    /// A link in mid-sentence.
    Reference,
    Thinking,
    /// The announcement of the tool part that follows.
    Prepare,
    Tool,
    /// One of the parts that show an edit.
    Edit,
    Other,
}

pub struct Part {
    pub node: Node,
    pub role: Role,
    /// Prose without the fences around edits; a thought; a tool's message; an edit's file.
    pub text: String,
    /// For Markdown, that a fence was cut from `text`. For an edit, that it stood between fences.
    pub fenced: bool,
    pub tool: String,
    pub call_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    kind: Raw<'a>,
    value: Raw<'a>,
    content: Raw<'a>,
    name: Raw<'a>,
    path: Raw<'a>,
    uri: Raw<'a>,
    inline_reference: Raw<'a>,
    is_edit: Raw<'a>,
    tool_id: Raw<'a>,
    tool_call_id: Raw<'a>,
    invocation_message: Raw<'a>,
    past_tense_message: Raw<'a>,
}

/// A string, or a Markdown object.
fn markdown(value: Raw) -> Option<String> {
    value.str().or_else(|| value.parse::<Fields>().value.str()).map(String::from)
}

impl Part {
    fn read(node: Node) -> Self {
        let json = node.to_bytes();
        let fields = match parse::<Shape<Fields>>(&json) {
            Shape::Object(fields) => fields,
            Shape::String(text) => return Self::markdown(text.into_owned()),
            _ => Fields::default(),
        };
        let (role, text) = match &*fields.kind.text() {
            "" | "markdownContent" | "markdownVuln" => {
                match markdown(fields.value).or_else(|| markdown(fields.content)) {
                    Some(text) => (Role::Markdown, text),
                    None => (Role::Other, String::new()),
                }
            }
            "inlineReference" => {
                let target: Fields = fields.inline_reference.parse();
                let path = target.path.str().unwrap_or_else(|| target.uri.parse::<Fields>().path.text());
                let name = fields.name.str().or_else(|| target.name.str());
                (Role::Reference, format!("`{}`", name.as_deref().or(path.rsplit('/').next()).unwrap_or_default()))
            }
            "thinking" => (Role::Thinking, joined(fields.value)),
            "prepareToolInvocation" => (Role::Prepare, String::new()),
            "toolInvocationSerialized" | "toolInvocation" => {
                let message = markdown(fields.past_tense_message).or_else(|| markdown(fields.invocation_message));
                (Role::Tool, message.unwrap_or_default())
            }
            "codeblockUri" if !fields.is_edit.is_true() => (Role::Other, String::new()),
            "undoStop" | "codeblockUri" | "textEditGroup" | "notebookEditGroup" => {
                (Role::Edit, fields.uri.parse::<Fields>().path.text().into_owned())
            }
            _ => (Role::Other, String::new()),
        };
        let tool = fields.tool_id.text().into_owned();
        let call_id = fields.tool_call_id.text().into_owned();
        Self { node, role, text, fenced: false, tool, call_id }
    }

    pub fn markdown(text: String) -> Self {
        let node = Node::new(serde_json::json!({"value": text, "supportThemeIcons": false, "supportHtml": false}));
        Self { node, role: Role::Markdown, text, fenced: false, tool: String::new(), call_id: String::new() }
    }

    pub fn is_prose(&self) -> bool {
        matches!(self.role, Role::Markdown | Role::Reference)
    }

    /// Gives a Markdown part new text, in the form it had.
    pub fn set_text(&mut self, text: String) {
        if self.role != Role::Markdown {
            *self = Self::markdown(text);
            return;
        }
        let value = Node::new(text.as_str());
        match self.node.get("content") {
            Some(content) => content.set("value", value),
            None => self.node.set("value", value),
        }
        self.text = text;
    }
}

pub fn parts(response: Option<&mut Node>) -> Vec<Part> {
    let Some(response) = response else { return Vec::new() };
    let nodes = match response.as_array().cloned() {
        Some(items) => items,
        None if matches!(response.to_bytes().first(), Some(b'"' | b'{')) => vec![response.clone()],
        None => Vec::new(),
    };
    let mut parts: Vec<Part> = nodes.into_iter().map(Part::read).collect();
    for open in 0..parts.len() {
        unfence(&mut parts[open..]);
    }
    parts
}

/// Where the first part opens a fence that holds nothing but an edit, cuts both fences from the prose.
fn unfence(parts: &mut [Part]) {
    let is_fence = |line: &str| line.trim().starts_with("```") && !line.trim().contains(' ');
    let Some((open, rest)) = parts.split_first_mut().filter(|(open, _)| open.role == Role::Markdown) else { return };
    let inside = rest.iter().take_while(|part| part.role == Role::Edit).count();
    let (edits, after) = rest.split_at_mut(inside);
    let Some(close) = after.first_mut().filter(|close| inside > 0 && close.role == Role::Markdown) else { return };
    let (before, opening) = open.text.trim_end().rsplit_once('\n').unwrap_or(("", &open.text));
    let (closing, rest) = close.text.trim_start().split_once('\n').unwrap_or((&close.text, ""));
    if is_fence(opening) && is_fence(closing) {
        open.text = before.to_owned();
        close.text = rest.to_owned();
        for part in edits.iter_mut().chain([open, close]) {
            part.fenced = true;
        }
    }
}

/// Whether the part at `index` carries on the sentence of the one before it.
pub fn continues(parts: &[Part], index: usize) -> bool {
    let Some([before, part]) = index.checked_sub(1).and_then(|start| parts.get(start..=index)) else { return false };
    before.is_prose() && part.is_prose() && (before.role == Role::Reference || part.role == Role::Reference)
}

/// The prose that starts at `index`.
pub fn prose(parts: &[Part], index: usize) -> String {
    let length = 1 + (index + 1..parts.len()).take_while(|&next| continues(parts, next)).count();
    parts.iter().skip(index).take(length).map(|part| part.text.as_str()).collect::<String>().trim().to_owned()
}

/// For each part of tool traffic, the index of the part that stands for it: its tool part, or else its first edit.
pub fn owners(parts: &[Part]) -> Vec<Option<usize>> {
    let mut owners = vec![None; parts.len()];
    let mut current = None;
    let mut announced = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        match part.role {
            Role::Prepare => announced.push(index),
            Role::Tool => {
                current = Some(index);
                for owned in announced.drain(..).chain([index]) {
                    owners[owned] = current;
                }
            }
            Role::Edit => owners[index] = Some(*current.get_or_insert(index)),
            _ => {}
        }
    }
    owners
}
