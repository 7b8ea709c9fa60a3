//! One line of a session, read into blocks.

use std::hash::BuildHasher;

use bytes::Bytes;
use serde::Deserialize;

use super::markup::{self, Piece};
use super::{Record, tools};
use crate::json::lenient::{self, Raw, Shape};
use crate::model::{Block, Content, Image, Origin, ProblemKind, Text, ToolCall};
use crate::plan::CLOSING_REPLY;
use crate::source::Depth;

/// The fields that we read, of every type of line.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Line<'a> {
    pub r#type: Raw<'a>,
    pub subtype: Raw<'a>,
    pub uuid: Raw<'a>,
    pub session_id: Raw<'a>,
    pub parent_uuid: Raw<'a>,
    pub logical_parent_uuid: Raw<'a>,
    pub is_sidechain: Raw<'a>,
    pub timestamp: Raw<'a>,
    pub cwd: Raw<'a>,
    pub message: Shape<'a, Message<'a>>,
    pub compact_metadata: Raw<'a>,
    pub leaf_uuid: Raw<'a>,
    pub explicit: Raw<'a>,
    pub custom_title: Raw<'a>,
    pub ai_title: Raw<'a>,
    pub summary: Raw<'a>,
    is_meta: Raw<'a>,
    is_compact_summary: Raw<'a>,
    is_api_error_message: Raw<'a>,
    origin: Raw<'a>,
    content: Raw<'a>,
    attachment: Shape<'a, Attachment<'a>>,
    rendered: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Message<'a> {
    pub model: Raw<'a>,
    id: Raw<'a>,
    content: Shape<'a, Part<'a>>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Part<'a> {
    pub text: Raw<'a>,
    r#type: Raw<'a>,
    thinking: Raw<'a>,
    id: Raw<'a>,
    name: Raw<'a>,
    input: Raw<'a>,
    tool_use_id: Raw<'a>,
    content: Raw<'a>,
    is_error: Raw<'a>,
    source: Shape<'a, Media<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Media<'a> {
    media_type: Raw<'a>,
    data: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    r#type: Raw<'a>,
    prompt: Raw<'a>,
    command_mode: Raw<'a>,
}

/// The place of an entry in the conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    Prompt,
    /// A slash command. It opens a turn only if the model answers it.
    Command,
    CommandOutput,
    Results,
    Reply,
    /// A reply that no model wrote.
    Filler,
    Boundary,
    Summary,
    /// Other content on the user's side.
    Aside,
    /// In the chain, with nothing for a clone to keep.
    #[default]
    Link,
    /// A link that hooks write beside the chain, sometimes by the million.
    Progress,
    /// A link of a type that the client does not follow.
    Unknown,
}

/// The content of a chained line.
#[derive(Debug, Default)]
pub struct Entry {
    pub blocks: Vec<Block>,
    pub results: Vec<ToolResult>,
    /// Input, then output.
    pub usage: Option<(u64, u64)>,
    pub defects: Vec<ProblemKind>,
    pub record: Record,
}

#[derive(Debug)]
pub struct ToolResult {
    pub call_id: String,
    pub output: Text,
    pub failed: bool,
    pub images: Vec<Image>,
    /// `None` when the API would refuse the part as it is.
    pub origin: Option<Origin>,
}

/// Attachments that hold something of the user's. The client writes the other kinds afresh when they are absent.
const KEPT_ATTACHMENTS: [(&str, &str); 14] = [
    ("file", "Attached file"),
    ("directory", "Attached folder"),
    ("already_read_file", "Attached file"),
    ("compact_file_reference", "Attached file"),
    ("pdf_reference", "Attached file"),
    ("edited_text_file", "Changed file"),
    ("selected_lines_in_ide", "Editor context"),
    ("opened_file_in_ide", "Editor context"),
    ("hook_additional_context", "Hook output"),
    ("plan_file_reference", "Plan"),
    ("invoked_skills", "Skills in use"),
    ("mcp_resource", "Attached resource"),
    ("agent_mention", "Mentioned agent"),
    ("queued_command", "Task notification"),
];

pub fn hash(id: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(id)
}

/// Reads the content of one line, which will be record number `index`.
pub struct EntryReader<'a> {
    json: &'a str,
    index: usize,
    depth: Depth,
    entry: Entry,
}

impl<'a> EntryReader<'a> {
    pub fn read(json: &'a str, line: &Line<'a>, index: usize, depth: Depth) -> (Role, Entry) {
        let mut reader = Self { json, index, depth, entry: Entry::default() };
        let no_message = Message::default();
        let message = line.message.object().unwrap_or(&no_message);
        let role = match (&*line.r#type.text(), &*line.subtype.text()) {
            ("user", _) => reader.user(line, message),
            ("assistant", _) => reader.assistant(line, message),
            ("attachment", _) => reader.attachment(line),
            ("system", "compact_boundary") => Role::Boundary,
            ("system", "local_command") => reader.local_command(line),
            ("system", _) => Role::Link,
            ("progress", _) => Role::Progress,
            _ => Role::Unknown,
        };
        let mut entry = reader.entry;
        entry.record.whole = (entry.results.is_empty() && entry.defects.is_empty()).then_some(entry.blocks.len());
        (role, entry)
    }

    /// A part of the line, kept beyond the read buffer. At full depth all parts share one copy of the line.
    fn keep(&mut self, value: &str) -> Bytes {
        if self.depth < Depth::Full {
            return Bytes::copy_from_slice(value.as_bytes());
        }
        if self.entry.record.json.is_empty() {
            self.entry.record.json = Bytes::copy_from_slice(self.json.as_bytes());
        }
        match value.as_ptr().addr().checked_sub(self.json.as_ptr().addr()) {
            Some(start) if start + value.len() <= self.json.len() => {
                self.entry.record.json.slice(start..start + value.len())
            }
            _ => Bytes::copy_from_slice(value.as_bytes()),
        }
    }

    fn string(&mut self, value: Raw) -> Text {
        Text::encoded(self.keep(value.json()), lenient::string)
    }

    fn push(&mut self, content: Content, part: usize) {
        self.keep("");
        self.entry.blocks.reserve_exact(usize::from(self.entry.blocks.is_empty()));
        self.entry.blocks.push(Block::new(content, Origin { record: self.index, part }));
    }

    fn user(&mut self, line: &Line, message: &Message) -> Role {
        let parts = || message.content.items();
        let has_results = parts().any(|(_, part)| part.r#type.text() == "tool_result");
        if has_results && self.depth == Depth::Prompts {
            return Role::Results;
        }
        let mut texts: Vec<_> =
            parts().filter(|(_, part)| part.r#type.text() == "text").map(|(_, part)| part.text.text()).collect();
        if let Shape::String(text) = &message.content {
            texts.push(text.clone());
        }
        if texts.iter().any(|text| text.trim().is_empty()) || (texts.is_empty() && parts().next().is_none()) {
            self.entry.defects.push(ProblemKind::EmptyContent);
        }
        if line.is_compact_summary.is_true() {
            self.push(Content::Summary(texts.join("\n").into()), 0);
            return Role::Summary;
        }
        #[derive(Default, Deserialize)]
        struct Sender {
            kind: Option<String>,
        }
        let automatic =
            line.is_meta.is_true() || line.origin.parse::<Sender>().kind.is_some_and(|kind| kind != "human");
        let mut role = self.user_texts(&texts, automatic, has_results);
        for (index, part) in parts() {
            match &*part.r#type.text() {
                "text" => {}
                "tool_result" => self.result(part, index),
                "image" | "document" => {
                    if role == Role::Aside && !automatic {
                        role = Role::Prompt;
                        self.push(Content::Prompt(Text::default()), 0);
                    }
                    self.image(part, index);
                }
                _ => self.opaque(part, index),
            }
        }
        role
    }

    fn user_texts(&mut self, texts: &[std::borrow::Cow<str>], automatic: bool, has_results: bool) -> Role {
        let pieces: Vec<Piece> = texts.iter().flat_map(|text| markup::split(text)).collect();
        let typed = pieces.iter().filter_map(|piece| if let Piece::Typed(text) = piece { Some(*text) } else { None });
        let mut typed = Some(typed.collect::<Vec<_>>().join("\n"));
        let mut role = if has_results { Role::Results } else { Role::Aside };
        for piece in &pieces {
            let content = match *piece {
                Piece::Typed(text) | Piece::Command(text) if automatic => injected("Added by the client", text),
                Piece::Typed(_) => match typed.take() {
                    Some(text) if has_results => Content::Interjection(text.into()),
                    Some(text) => {
                        role = Role::Prompt;
                        Content::Prompt(text.into())
                    }
                    None => continue,
                },
                Piece::Command(text) => {
                    role = if role == Role::Aside { Role::Command } else { role };
                    injected(COMMAND, text)
                }
                Piece::Injected(label, text) => {
                    role =
                        if role == Role::Aside && label == markup::COMMAND_OUTPUT { Role::CommandOutput } else { role };
                    injected(label, text)
                }
            };
            self.push(content, 0);
        }
        role
    }

    fn image(&mut self, part: &Part, index: usize) {
        if self.depth == Depth::Full {
            self.push(Content::Image(image(part)), index);
        }
    }

    fn opaque(&mut self, part: &Part, index: usize) {
        if self.depth == Depth::Full {
            let text =
                format!("{} {}{}{}", part.r#type.text(), part.text.text(), part.input.json(), part.content.json());
            self.push(Content::Opaque(text.trim_end().into()), index);
        }
    }

    fn result(&mut self, part: &Part, index: usize) {
        if self.depth < Depth::Full {
            return;
        }
        let content = part.content.json();
        let inner: Shape<Part> = if content.starts_with('[') { part.content.parse() } else { Shape::Other };
        let of_type = |wanted: &'static [&str]| inner.objects().filter(|part| wanted.contains(&&*part.r#type.text()));
        let images: Vec<Image> = of_type(&["image", "document"]).map(image).collect();
        let failed = part.is_error.is_true();
        let mut output = Text::encoded(self.keep(content), tools::decode_content);
        let defect = if !(content.is_empty() || content.starts_with(['"', '['])) {
            Some(ProblemKind::MalformedContent)
        } else if of_type(&["text"]).any(|part| is_blank(part.text))
            || (failed && matches!(content, "" | "\"\"" | "[]"))
        {
            if output.get().trim().is_empty() {
                output = "(no output)".into();
            }
            Some(ProblemKind::EmptyContent)
        } else {
            None
        };
        self.entry.defects.extend(defect);
        let origin = defect.is_none().then_some(Origin { record: self.index, part: index });
        let images = if defect.is_none() { images } else { Vec::new() };
        self.entry.results.push(ToolResult { call_id: part.tool_use_id.text().into(), output, failed, images, origin });
    }

    fn assistant(&mut self, line: &Line, message: &Message) -> Role {
        self.entry.record.reply = message.id.str().map(|id| hash(&id));
        let is_error = line.is_api_error_message.is_true();
        let closes = message.content.objects().any(|part| part.text.json().trim_matches('"') == CLOSING_REPLY);
        let role = if is_error || closes || message.model.text() == "<synthetic>" { Role::Filler } else { Role::Reply };
        if self.depth == Depth::Prompts {
            return role;
        }
        let prose = if is_error { Content::Notice } else { Content::Reply };
        match &message.content {
            Shape::String(text) if !text.trim().is_empty() => self.push(prose(text.as_ref().into()), 0),
            Shape::List(parts) if !parts.is_empty() => {}
            _ => self.entry.defects.push(ProblemKind::EmptyContent),
        }
        for (index, part) in message.content.items() {
            let content = match &*part.r#type.text() {
                // Models do write blank text before a call, and the client leaves it out.
                "text" if is_blank(part.text) => {
                    self.entry.defects.extend(part.text.text().is_empty().then_some(ProblemKind::EmptyContent));
                    continue;
                }
                "text" => prose(self.string(part.text)),
                _ if self.depth < Depth::Full => continue,
                "thinking" | "redacted_thinking" => Content::Thinking(self.string(part.thinking)),
                "tool_use" => Content::Tool(Box::new(self.call(part))),
                _ => {
                    self.opaque(part, index);
                    continue;
                }
            };
            self.push(content, index);
        }
        if self.depth == Depth::Full {
            self.entry.usage = usage(message.usage);
        }
        role
    }

    fn call(&mut self, part: &Part) -> ToolCall {
        let name = part.name.str().filter(|name| !name.is_empty());
        let json = part.input.json();
        if name.is_none() || !json.starts_with('{') {
            self.entry.defects.push(ProblemKind::MalformedContent);
        }
        let input = match json.bytes().next() {
            Some(b'{') => self.keep(json),
            Some(_) => format!("{{\"input\":{json}}}").into(),
            None => Bytes::from_static(b"{}"),
        };
        let name = name.map_or_else(|| "unknown".to_owned(), Into::into);
        ToolCall::new(part.id.text().into(), name, Text::encoded(input, tools::decode_json), &tools::VOCABULARY)
    }

    fn attachment(&mut self, line: &Line) -> Role {
        let Some(attachment) = line.attachment.object() else { return Role::Link };
        let kind = attachment.r#type.text();
        let Some(&(_, label)) = KEPT_ATTACHMENTS.iter().find(|(kept, _)| *kept == kind) else { return Role::Link };
        if kind == "queued_command" && attachment.command_mode.str().is_none_or(|mode| mode == "prompt") {
            let text = Text::encoded(self.keep(attachment.prompt.json()), tools::decode_content);
            self.push(Content::Interjection(text), 0);
            let parts: Shape<Part> = attachment.prompt.parse();
            parts
                .items()
                .filter(|(_, part)| part.r#type.text() == "image")
                .for_each(|(index, part)| self.image(part, index));
        } else if self.depth == Depth::Full {
            let rendered: Shape<Part> = line.rendered.parse();
            let texts: Vec<_> =
                rendered.objects().map(|part| tools::decode_content(part.content.json().as_bytes())).collect();
            let stored =
                || serde_json::from_str::<serde_json::Value>(self.json).unwrap_or_default()["attachment"].to_string();
            let text = if texts.is_empty() { stored() } else { texts.join("\n") };
            self.push(Content::Injected { label, text: text.into() }, 0);
        }
        Role::Aside
    }

    fn local_command(&mut self, line: &Line) -> Role {
        let text = self.string(line.content);
        self.push(Content::Injected { label: "Local command", text }, 0);
        Role::CommandOutput
    }
}

/// The label of a slash command, until the model turns out to have answered it.
pub const COMMAND: &str = "Command";

fn injected(label: &'static str, text: &str) -> Content {
    Content::Injected { label, text: text.into() }
}

fn is_blank(text: Raw) -> bool {
    let plain_start =
        text.json().as_bytes().get(1).is_some_and(u8::is_ascii_alphanumeric) && text.json().starts_with('"');
    !plain_start && text.text().trim().is_empty()
}

fn image(part: &Part) -> Image {
    let media = part.source.object();
    let kind = media.and_then(|media| media.media_type.str()).unwrap_or_else(|| part.r#type.text());
    Image::from_base64(&kind, &media.map(|media| media.data.text()).unwrap_or_default())
}

fn usage(json: Raw) -> Option<(u64, u64)> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct Usage<'a> {
        input_tokens: Raw<'a>,
        cache_creation_input_tokens: Raw<'a>,
        cache_read_input_tokens: Raw<'a>,
        output_tokens: Raw<'a>,
    }
    let usage: Usage = json.parse();
    let input =
        usage.input_tokens.count() + usage.cache_creation_input_tokens.count() + usage.cache_read_input_tokens.count();
    (input > 0).then(|| (input, usage.output_tokens.count()))
}
