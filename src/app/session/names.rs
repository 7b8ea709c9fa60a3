//! What a block is called in a list.

use crate::model::{ActionKind, Block, Content, ToolPurpose};
use crate::source;
use crate::text;

const KIND_CHARS: usize = 48;
const WHAT_CHARS: usize = 200;

pub struct Name {
    /// The tool, without its server, or else the kind of block.
    pub kind: String,
    /// The MCP server that has the tool.
    pub server: Option<String>,
    /// A call's target, or the start of a text.
    pub what: String,
    /// Whether `what` is a file's path.
    pub is_file: bool,
    pub is_call: bool,
}

impl Name {
    pub fn of(block: &Block, project: Option<&str>) -> Self {
        let kind = match &block.content {
            Content::Tool(call) => {
                let (server, tool) = split_tool(&call.name);
                let target = text::relative_to(&call.action().target, project.unwrap_or_default());
                return Self {
                    kind: text::one_line(tool, KIND_CHARS),
                    server: server.map(|server| text::one_line(server, KIND_CHARS)),
                    what: if call.purpose() == ToolPurpose::Todo {
                        String::new()
                    } else {
                        text::one_line(target, WHAT_CHARS)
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
        let (what, is_file) = match &block.content {
            Content::Injected { text, .. } => subject(&text.get(), project.unwrap_or_default()),
            _ => (block.label(project), false),
        };
        Self { kind: kind.to_owned(), server: None, what, is_file, is_call: false }
    }

    /// The little that tells it from others in a narrow list.
    pub fn short(&self) -> String {
        match &self.what {
            what if self.is_file => text::last_name(what).to_owned(),
            what if what.is_empty() || what.starts_with('<') || self.server.is_some() => self.kind.clone(),
            what => what.clone(),
        }
    }

    pub fn full(&self) -> String {
        format!("{} {}", self.kind, self.what).trim_end().to_owned()
    }
}

/// What injected text is about, and whether that is a file. An attached file opens with its path.
fn subject(injected: &str, project: &str) -> (String, bool) {
    let first_line = injected.lines().next().unwrap_or_default();
    match text::relative_to(first_line, project) {
        path if path.len() < first_line.len() => (text::one_line(path, WHAT_CHARS), true),
        _ => (
            text::one_line(source::background_notice(injected).summary.as_deref().unwrap_or(injected), WHAT_CHARS),
            false,
        ),
    }
}

/// The server and the tool in a name such as `mcp__files__read`, or `mcp_files_read`.
pub fn split_tool(name: &str) -> (Option<&str>, &str) {
    let split = |prefix, separator| name.strip_prefix(prefix)?.split_once(separator);
    split("mcp__", "__").or_else(|| split("mcp_", "_")).map_or((None, name), |(server, tool)| (Some(server), tool))
}
