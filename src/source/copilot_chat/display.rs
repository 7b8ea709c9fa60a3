//! `response`: the parts that VS Code shows. They reach the model only when a request has no rounds.

use serde::Deserialize;

use super::request::{parse, thought_text};
use crate::json::Node;
use crate::json::lenient::{Raw, Shape};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartRole {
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

pub struct ResponsePart {
    pub node: Node,
    pub role: PartRole,
    /// The part's text, by role: prose without the fences around edits, a thought, a tool's message or an edit's file.
    pub text: String,
    /// For Markdown, whether a fence was cut from `text`. For an edit, whether it stood between fences.
    pub fenced: bool,
    pub tool: String,
    pub call_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PartFields<'a> {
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
    value.str().or_else(|| value.parse::<PartFields>().value.str()).map(String::from)
}

impl ResponsePart {
    fn read(node: Node) -> Self {
        let json = node.to_bytes();
        let fields = match parse::<Shape<PartFields>>(&json) {
            Shape::Object(fields) => fields,
            Shape::String(text) => return Self::markdown(text.into_owned()),
            _ => PartFields::default(),
        };
        let (role, text) = match &*fields.kind.text() {
            "" | "markdownContent" | "markdownVuln" => {
                match markdown(fields.value).or_else(|| markdown(fields.content)) {
                    Some(text) => (PartRole::Markdown, text),
                    None => (PartRole::Other, String::new()),
                }
            }
            "inlineReference" => {
                let target: PartFields = fields.inline_reference.parse();
                let path = target.path.str().unwrap_or_else(|| target.uri.parse::<PartFields>().path.text());
                let name = fields.name.str().or_else(|| target.name.str());
                (PartRole::Reference, format!("`{}`", name.as_deref().or(path.rsplit('/').next()).unwrap_or_default()))
            }
            "thinking" => (PartRole::Thinking, thought_text(fields.value)),
            "prepareToolInvocation" => (PartRole::Prepare, String::new()),
            "toolInvocationSerialized" | "toolInvocation" => {
                let message = markdown(fields.past_tense_message).or_else(|| markdown(fields.invocation_message));
                (PartRole::Tool, message.unwrap_or_default())
            }
            "codeblockUri" if !fields.is_edit.is_true() => (PartRole::Other, String::new()),
            "undoStop" | "codeblockUri" | "textEditGroup" | "notebookEditGroup" => {
                (PartRole::Edit, fields.uri.parse::<PartFields>().path.text().into_owned())
            }
            _ => (PartRole::Other, String::new()),
        };
        let tool = fields.tool_id.text().into_owned();
        let call_id = fields.tool_call_id.text().into_owned();
        Self { node, role, text, fenced: false, tool, call_id }
    }

    pub fn markdown(text: String) -> Self {
        let node = Node::new(serde_json::json!({"value": text, "supportThemeIcons": false, "supportHtml": false}));
        Self { node, role: PartRole::Markdown, text, fenced: false, tool: String::new(), call_id: String::new() }
    }

    pub fn is_prose(&self) -> bool {
        matches!(self.role, PartRole::Markdown | PartRole::Reference)
    }

    /// Gives a Markdown part new text, in the form it had.
    pub fn set_text(&mut self, text: String) {
        if self.role != PartRole::Markdown {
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

/// Reads a request's `response`. Old versions have a single string or object in place of the list.
pub fn parts(response: Option<&mut Node>) -> Vec<ResponsePart> {
    let Some(response) = response else { return Vec::new() };
    let nodes = match response.as_array().cloned() {
        Some(items) => items,
        None if matches!(response.to_bytes().first(), Some(b'"' | b'{')) => vec![response.clone()],
        None => Vec::new(),
    };
    let mut parts: Vec<ResponsePart> = nodes.into_iter().map(ResponsePart::read).collect();
    for open in 0..parts.len() {
        unfence(&mut parts[open..]);
    }
    parts
}

/// Where the first part opens a fence that holds nothing but an edit, cuts both fences from the prose.
fn unfence(parts: &mut [ResponsePart]) {
    let is_fence = |line: &str| line.trim().starts_with("```") && !line.trim().contains(' ');
    let Some((open, rest)) = parts.split_first_mut().filter(|(open, _)| open.role == PartRole::Markdown) else {
        return;
    };
    let inside = rest.iter().take_while(|part| part.role == PartRole::Edit).count();
    let (edits, after) = rest.split_at_mut(inside);
    let Some(close) = after.first_mut().filter(|close| inside > 0 && close.role == PartRole::Markdown) else { return };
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
pub fn continues(parts: &[ResponsePart], index: usize) -> bool {
    let Some([before, part]) = index.checked_sub(1).and_then(|start| parts.get(start..=index)) else { return false };
    before.is_prose() && part.is_prose() && (before.role == PartRole::Reference || part.role == PartRole::Reference)
}

/// The prose that starts at `index`.
pub fn prose(parts: &[ResponsePart], index: usize) -> String {
    let length = 1 + (index + 1..parts.len()).take_while(|&next| continues(parts, next)).count();
    parts.iter().skip(index).take(length).map(|part| part.text.as_str()).collect::<String>().trim().to_owned()
}

/// For each part of tool traffic, the index of the part that stands for it: its tool part, or else its first edit.
pub fn owners(parts: &[ResponsePart]) -> Vec<Option<usize>> {
    let mut owners = vec![None; parts.len()];
    let mut current = None;
    let mut announced = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        match part.role {
            PartRole::Prepare => announced.push(index),
            PartRole::Tool => {
                current = Some(index);
                for owned in announced.drain(..).chain([index]) {
                    owners[owned] = current;
                }
            }
            PartRole::Edit => owners[index] = Some(*current.get_or_insert(index)),
            _ => {}
        }
    }
    owners
}
