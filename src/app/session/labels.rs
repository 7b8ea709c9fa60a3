//! What a block is called in a list.

use crate::model::{ActionKind, Block, Content, ToolPurpose};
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
    pub is_call: bool,
}

impl BlockLabel {
    pub fn new(block: &Block, project: Option<&str>) -> Self {
        let kind = match &block.content {
            Content::Tool(call) => {
                let (server, tool) = split_tool(&call.name);
                let target = text::relative_to(&call.action().target, project.unwrap_or_default());
                return Self {
                    kind: text::one_line(tool, KIND_CHARS),
                    server: server.map(|server| text::one_line(server, KIND_CHARS)),
                    subject: if call.purpose() == ToolPurpose::Todo {
                        String::new()
                    } else {
                        text::one_line(target, SUBJECT_CHARS)
                    },
                    is_file: call.action().kind != ActionKind::Other,
                    is_call: true,
                };
            }
            Content::Prompt(_) | Content::Interjection(_) => "You",
            Content::Reply(_) => "Reply",
            Content::Thinking(_) => "Thinking",
            Content::Image(_) => "Picture",
            Content::Injected { label, .. } => label,
            Content::Summary(_) => "Compaction summary",
            Content::Notice(_) => "Error",
            Content::Opaque(_) => "Other content",
        };
        let (subject, is_file) = match &block.content {
            Content::Injected { text, .. } => injected_subject(&text.get(), project.unwrap_or_default()),
            _ => (block.label(project), false),
        };
        Self { kind: kind.to_owned(), server: None, subject, is_file, is_call: false }
    }

    /// The fewest words that tell the block from others, for a narrow list.
    pub fn short(&self) -> String {
        match &self.subject {
            subject if self.is_file => text::last_name(subject).to_owned(),
            subject if subject.is_empty() || subject.starts_with('<') || self.server.is_some() => self.kind.clone(),
            subject => subject.clone(),
        }
    }

    pub fn full(&self) -> String {
        format!("{} {}", self.kind, self.subject).trim_end().to_owned()
    }
}

/// Returns what injected text is about, and whether that is a file. An attached file opens with its path.
fn injected_subject(injected: &str, project: &str) -> (String, bool) {
    let first_line = injected.lines().next().unwrap_or_default();
    let path = text::relative_to(first_line, project);
    if path.len() < first_line.len() {
        return (text::one_line(path, SUBJECT_CHARS), true);
    }
    let summary = source::background_notice(injected).summary;
    (text::one_line(summary.as_deref().unwrap_or(injected), SUBJECT_CHARS), false)
}

/// The server and the tool in a name such as `mcp__files__read`, or `mcp_files_read`.
pub fn split_tool(name: &str) -> (Option<&str>, &str) {
    let split = |prefix, separator| name.strip_prefix(prefix)?.split_once(separator);
    split("mcp__", "__").or_else(|| split("mcp_", "_")).map_or((None, name), |(server, tool)| (Some(server), tool))
}
