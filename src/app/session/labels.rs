//! What a block is called in a list.

use crate::model::{ActionKind, Block, Content, ToolCall, ToolPurpose};
use crate::source;
use crate::text;

const KIND_CHARS: usize = 48;
const SUBJECT_CHARS: usize = 200;

pub struct BlockLabel {
    /// The tool, without its server, or else the kind of block.
    pub kind: String,
    /// The MCP server that has the tool.
    pub server: Option<String>,
    /// A call's target, or the start of a text.
    pub subject: String,
    /// Whether `subject` is a file's path.
    pub is_file: bool,
}

impl BlockLabel {
    pub fn new(block: &Block, project: Option<&str>) -> Self {
        let kind = match &block.content {
            Content::Tool(call) => {
                let (server, tool) = split_tool(&call.name);
                let command = command_after_cd(call);
                let target = command.as_ref().unwrap_or(&call.action().target);
                let target = text::relative_to(target, project.unwrap_or_default());
                return Self {
                    kind: text::one_line(tool, KIND_CHARS),
                    server: server.map(|server| text::one_line(server, KIND_CHARS)),
                    subject: if call.purpose() == ToolPurpose::Todo {
                        String::new()
                    } else {
                        text::one_line(target, SUBJECT_CHARS)
                    },
                    is_file: call.action().kind != ActionKind::Other,
                };
            }
            Content::Prompt(_) | Content::Interjection(_) => "You",
            Content::Reply(_) => "Reply",
            Content::Thinking(_) => "Thinking",
            Content::Image(image) if image.pages.is_some() => "Document",
            Content::Image(_) => "Picture",
            Content::Injected { label, .. } => label,
            Content::Summary(_) if block.is_trim() => "Trim",
            Content::Summary(_) => "Compaction summary",
            Content::Notice(_) => "Error",
            Content::Opaque(_) => "Other content",
        };
        let (subject, is_file) = match &block.content {
            Content::Injected { text, .. } => injected_subject(&text.get(), project.unwrap_or_default()),
            _ => (block.label(project), false),
        };
        // A client may put several kinds of text under this one label, each in tags.
        let main_part = (kind == "Context").then(|| largest_element(&block.text().get())).flatten();
        Self { kind: main_part.unwrap_or_else(|| kind.to_owned()), server: None, subject, is_file }
    }

    /// The fewest words that tell the block from others, for a narrow list.
    pub fn short(&self) -> String {
        match &self.subject {
            subject if self.is_file => text::last_name(subject).to_owned(),
            subject if subject.is_empty() || self.server.is_some() => self.kind.clone(),
            subject => subject.clone(),
        }
    }

    pub fn full(&self) -> String {
        format!("{} {}", self.kind, self.subject).trim_end().to_owned()
    }
}

/// A shell command without the `cd` that it opens with, whose path would fill its line.
fn command_after_cd(call: &ToolCall) -> Option<String> {
    if call.purpose() != ToolPurpose::Shell || !call.action().target.starts_with("cd ") {
        return None;
    }
    // The target is cut short, so the whole command is taken from the arguments.
    let arguments = call.arguments();
    let command = crate::json::strings(&arguments, &[]).into_iter().find(|string| string.starts_with("cd "))?;
    let (folder, rest) = command.split_once("&&")?;
    (!folder.contains([';', '|', '\n'])).then(|| text::one_line(rest, SUBJECT_CHARS))
}

/// The name of the largest element in a text of tagged parts, as words: `Workspace info` for `<workspace_info>`.
fn largest_element(mut markup: &str) -> Option<String> {
    /// This bounds the work on a text that is full of tags which never close.
    const MOST_TAGS: usize = 32;
    let mut elements = Vec::new();
    for _ in 0..MOST_TAGS {
        let Some((_, tag)) = markup.split_once('<') else { break };
        let name = tag.split(|c: char| !c.is_ascii_alphabetic() && c != '_' && c != '-').next().unwrap_or_default();
        markup = tag;
        if let Some((content, rest)) = tag.split_once(&format!("</{name}>")).filter(|_| !name.is_empty()) {
            elements.push((content.len(), name));
            markup = rest;
        }
    }
    let mut words = String::new();
    for (position, c) in text::head(elements.into_iter().max()?.1, KIND_CHARS).char_indices() {
        match c {
            _ if position == 0 => words.push(c.to_ascii_uppercase()),
            '_' | '-' => words.push(' '),
            'A'..='Z' => words.extend([' ', c.to_ascii_lowercase()]),
            _ => words.push(c),
        }
    }
    Some(words)
}

/// Returns what injected text is about, and whether that is a file. An attached file opens with its path.
fn injected_subject(injected: &str, project: &str) -> (String, bool) {
    let first_line = injected.lines().next().unwrap_or_default();
    let path = text::relative_to(first_line, project);
    if path.len() < first_line.len() {
        return (text::one_line(path, SUBJECT_CHARS), true);
    }
    let summary = source::background_notice(injected).summary;
    (without_tags(&text::one_line(summary.as_deref().unwrap_or(injected), SUBJECT_CHARS)), false)
}

/// The words of a line that opens with a client's markup. Any other line stays as it is.
fn without_tags(line: &str) -> String {
    if !line.starts_with('<') {
        return line.to_owned();
    }
    let between_tags = line.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    between_tags.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// The server and the tool in a name such as `mcp__files__read`, or `mcp_files_read`.
pub fn split_tool(name: &str) -> (Option<&str>, &str) {
    let split = |prefix, separator| name.strip_prefix(prefix)?.split_once(separator);
    split("mcp__", "__").or_else(|| split("mcp_", "_")).map_or((None, name), |(server, tool)| (Some(server), tool))
}
