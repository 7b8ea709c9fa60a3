//! One line of a session, read into blocks.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use bytes::Bytes;
use serde::Deserialize;

use super::markup::{self, Piece};
use super::wire::{Line, Message, Part};
use super::{Record, attachment, narration, tools, user_words};
use crate::json;
use crate::json::lenient::{self, Raw, Shape};
use crate::model::{
    Block, ClonePolicy, Content, Image, ItemId, ProblemKind, RecordPosition, Text, ToolCall, ToolPurpose, Usage, marks,
};
use crate::source::ReadDepth;

/// The longest name of a tool that the API takes.
const NAME_CHARS: usize = 200;

/// Values of `marks::ROLE_KEY` on a slash command, which say whether the model answered it.
pub const ANSWERED: &str = "prompt";
pub const UNANSWERED: &str = "aside";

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
    pub usage: Usage,
    /// Its calls and results of tools that run on the server.
    pub server_parts: Vec<ServerPart>,
    /// For a slash command that one of our clones holds, whether it opens a turn.
    pub opens_turn: Option<bool>,
    pub defects: Vec<ProblemKind>,
    pub record: Record,
}

#[derive(Debug)]
pub struct ServerPart {
    /// An index of the entry's blocks.
    pub block: usize,
    pub call_id: String,
    pub is_call: bool,
    /// False for a form that only other providers take.
    pub is_sound: bool,
}

#[derive(Debug)]
pub struct ToolResult {
    pub id: ItemId,
    pub call_id: String,
    pub said: Option<Text>,
    pub loaded_tools: u32,
    pub output: Text,
    pub failed: bool,
    pub images: Vec<Image>,
    /// `None` when the API would refuse the part as it is.
    pub origin: Option<RecordPosition>,
}

pub fn hash(id: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(id)
}

/// Who wrote the text of a user entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    Person,
    /// A person, while the model worked.
    MidTurn,
    Client,
}

#[derive(Default, Deserialize)]
struct Origination {
    kind: Option<String>,
}

/// Reads the content of one line, which will be record number `index`.
pub struct EntryReader<'a> {
    json: &'a str,
    index: usize,
    /// Its place among the records of its file, whatever is kept of them.
    ordinal: usize,
    depth: ReadDepth,
    entry: Entry,
}

impl<'a> EntryReader<'a> {
    pub fn read(json: &'a str, line: &Line<'a>, index: usize, ordinal: usize, depth: ReadDepth) -> (Role, Entry) {
        let mut reader = Self { json, index, ordinal, depth, entry: Entry::default() };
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
        if self.depth < ReadDepth::Full {
            return Bytes::copy_from_slice(value.as_bytes());
        }
        if self.entry.record.json.is_empty() {
            self.entry.record.json = Bytes::copy_from_slice(self.json.as_bytes());
        }
        match self.place_of(value) {
            Some(place) => self.entry.record.json.slice(place),
            None => Bytes::copy_from_slice(value.as_bytes()),
        }
    }

    /// Where a value lies, if it is borrowed from the line.
    fn place_of(&self, value: &str) -> Option<Range<usize>> {
        let start = value.as_ptr().addr().checked_sub(self.json.as_ptr().addr())?;
        Some(start..start + value.len()).filter(|place| place.end <= self.json.len())
    }

    fn string(&mut self, value: Raw) -> Text {
        Text::encoded(self.keep(value.json()), lenient::string)
    }

    /// Adds the block that a part of the content holds.
    fn push(&mut self, content: Content, part: usize) -> &mut Block {
        self.push_as(content, part, ItemId::new(self.ordinal, part, 0))
    }

    /// Adds one of the pieces into which a user's text falls.
    fn push_piece(&mut self, content: Content, piece: usize) -> &mut Block {
        self.push_as(content, 0, ItemId::new(self.ordinal, 0, piece))
    }

    fn push_as(&mut self, content: Content, part: usize, id: ItemId) -> &mut Block {
        self.keep("");
        self.entry.blocks.reserve_exact(usize::from(self.entry.blocks.is_empty()));
        self.entry.blocks.push_mut(Block::new(content, RecordPosition { record: self.index, part }, id))
    }

    fn user(&mut self, line: &Line, message: &Message) -> Role {
        let parts = || message.content.items();
        let has_results = parts().any(|(_, part)| part.r#type.text() == "tool_result");
        if has_results && self.depth == ReadDepth::Prompts {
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
        let sender = match &*line.threadtrim.text() {
            marks::TYPED => Sender::MidTurn,
            _ if line.is_meta.is_true()
                || line.origin.parse::<Origination>().kind.is_some_and(|kind| kind != "human") =>
            {
                Sender::Client
            }
            _ if has_results => Sender::MidTurn,
            _ => Sender::Person,
        };
        self.entry.opens_turn = line.threadtrim.str().map(|role| role == ANSWERED);
        let mut role = self.user_texts(&texts, sender, if has_results { Role::Results } else { Role::Aside });
        for (index, part) in parts() {
            match &*part.r#type.text() {
                "text" => {}
                "tool_result" => self.result(part, index),
                "image" | "document" => {
                    if role == Role::Aside && sender == Sender::Person {
                        role = Role::Prompt;
                        self.push_piece(Content::Prompt(Text::default()), self.entry.blocks.len());
                    }
                    self.image(part, index);
                }
                _ => self.opaque(part, index),
            }
        }
        if let [Shape::Object(only)] = message.content.list()
            && !self.entry.results.is_empty()
        {
            let outputs = [only.content, line.tool_use_result].into_iter().filter(|output| output.is_present());
            self.entry.record.outputs = outputs.filter_map(|output| self.place_of(output.json())).collect();
            self.entry.record.outputs.sort_by_key(|place| place.start);
        }
        role
    }

    fn user_texts(&mut self, texts: &[Cow<str>], sender: Sender, mut role: Role) -> Role {
        let pieces: Vec<Piece> = texts.iter().flat_map(|text| markup::split(text)).collect();
        let typed = pieces.iter().filter_map(|piece| if let Piece::Typed(text) = piece { Some(*text) } else { None });
        let mut typed = Some(typed.collect::<Vec<_>>().join("\n"));
        for (number, piece) in pieces.iter().enumerate() {
            let content = match *piece {
                Piece::Typed(text) | Piece::Command(text) if sender == Sender::Client => injected(ADDED, text),
                Piece::Typed(_) => match typed.take() {
                    Some(text) if sender == Sender::MidTurn => Content::Interjection(text.into()),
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
            let block = self.push_piece(content, number);
            if let Content::Injected { label, text } = &block.content {
                // Beside a prompt, what is left of a piece would read as typed.
                if pieces.len() == 1 && markup::is_divisible(label) {
                    block.policy = ClonePolicy::Divisible;
                }
                if *label == markup::NOTIFICATION {
                    block.purpose = ToolPurpose::Delegate;
                } else if text.opens_with("Base directory for this skill") {
                    block.purpose = ToolPurpose::Skill;
                }
            }
        }
        role
    }

    /// Ids from 1 tell these parts from the pieces of the entry's text.
    fn push_beside_text(&mut self, content: Content, part: usize) {
        self.push_as(content, part, ItemId::new(self.ordinal, part + 1, 0));
    }

    fn image(&mut self, part: &Part, index: usize) {
        if self.depth == ReadDepth::Full {
            let image = self.media(part);
            self.push_beside_text(Content::Image(image), index);
        }
    }

    fn media(&mut self, part: &Part) -> Image {
        let media = part.source.object();
        let kind = media.and_then(|media| media.media_type.str()).unwrap_or_else(|| part.r#type.text());
        let data = media.filter(|media| media.r#type.text() != "text").map(|media| self.string(media.data));
        Image::from_base64(&kind, data.unwrap_or_default())
    }

    fn opaque(&mut self, part: &Part, index: usize) {
        if self.depth == ReadDepth::Full {
            let kind = part.r#type.text();
            let name = part.name.text();
            let text = part.text.text();
            let fields = [&*kind, &name, &text, part.input.json(), part.content.json()];
            let text = fields.into_iter().filter(|field| !field.is_empty()).collect::<Vec<_>>().join(" ");
            self.push_beside_text(Content::Opaque(text.into()), index);
        }
    }

    fn result(&mut self, part: &Part, index: usize) {
        let content = part.content.json();
        let id = ItemId::new(self.ordinal, index + 1, 0);
        let decoded = user_words::may_be_in(content).then(|| tools::decode_content(content.as_bytes()));
        let said = decoded.as_deref().and_then(user_words::find).map(Text::from);
        if self.depth < ReadDepth::Full {
            // There is no call to hold them, and a search must find them.
            if let Some(said) = said {
                self.push_as(Content::Interjection(said), index, id);
            }
            return;
        }
        let inner: Shape<Part> = if content.starts_with('[') { part.content.parse() } else { Shape::Other };
        let of_type = |wanted: &'static [&str]| inner.objects().filter(|part| wanted.contains(&&*part.r#type.text()));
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
        let call_id = part.tool_use_id.text().into();
        let mut result =
            ToolResult { id, call_id, said, loaded_tools: 0, output, failed, images: Vec::new(), origin: None };
        if defect.is_none() {
            result.origin = Some(RecordPosition { record: self.index, part: index });
            result.images = of_type(&["image", "document"]).map(|part| self.media(part)).collect();
            result.loaded_tools = u32::try_from(of_type(&["tool_reference"]).count()).unwrap_or(u32::MAX);
        }
        self.entry.results.push(result);
    }

    fn assistant(&mut self, line: &Line, message: &Message) -> Role {
        self.entry.record.reply = message.id.str().map(|id| hash(&id));
        let is_error = line.is_api_error_message.is_true();
        let closes = message.content.objects().any(|part| part.text.json().trim_matches('"') == marks::CLOSING_REPLY);
        let role = if is_error || closes || message.model.text() == "<synthetic>" { Role::Filler } else { Role::Reply };
        if self.depth == ReadDepth::Prompts {
            return role;
        }
        let prose = if is_error { Content::Notice } else { Content::Reply };
        match &message.content {
            Shape::String(text) if !text.trim().is_empty() => _ = self.push(prose(text.as_ref().into()), 0),
            Shape::List(parts) if !parts.is_empty() => {}
            _ => self.entry.defects.push(ProblemKind::EmptyContent),
        }
        for (index, part) in message.content.items() {
            let content = match &*part.r#type.text() {
                // Models do write blank text before a call, and the client leaves it out.
                "text" if is_blank(part.text) => {
                    if part.text.text().is_empty() {
                        self.entry.defects.push(ProblemKind::EmptyContent);
                    }
                    continue;
                }
                "text" => prose(self.string(part.text)),
                "thinking" if !is_blank(part.thinking) && narration::is_narration(&part.signature.text()) => {
                    prose(self.string(part.thinking))
                }
                _ if self.depth < ReadDepth::Full => continue,
                "thinking" | "redacted_thinking" => {
                    let text = self.string(part.thinking);
                    let signature = part.signature.json().len() + part.data.json().len();
                    self.push(Content::Thinking(text), index).signature_chars =
                        signature.try_into().unwrap_or(u32::MAX);
                    continue;
                }
                "tool_use" => Content::Tool(Box::new(self.call(part))),
                _ => {
                    self.server_part(part, index);
                    continue;
                }
            };
            self.push(content, index).policy =
                if role == Role::Filler { ClonePolicy::Placeholder } else { ClonePolicy::Ordinary };
        }
        if self.depth == ReadDepth::Full {
            self.entry.usage = message.usage();
        }
        role
    }

    fn server_part(&mut self, part: &Part, index: usize) {
        let kind = part.r#type.text();
        let block = self.entry.blocks.len();
        self.opaque(part, index);
        if let Some(opaque) = self.entry.blocks.last_mut() {
            opaque.id = ItemId::new(self.ordinal, index, 0);
        }
        let is_call = kind.ends_with("tool_use");
        if is_call || kind.ends_with("tool_result") {
            let call_id = if is_call { part.id.text() } else { part.tool_use_id.text() }.into_owned();
            let is_sound = match &*kind {
                "server_tool_use" => {
                    call_id.starts_with("srvtoolu_") && is_valid_id(&call_id) && !call_id.contains('-')
                }
                other => other != "tool_result",
            };
            self.entry.server_parts.push(ServerPart { block, call_id, is_call, is_sound });
        }
    }

    fn call(&mut self, part: &Part) -> ToolCall {
        let name = part.name.str().filter(|name| !name.is_empty());
        let stored = part.input.json();
        if name.is_none() || !stored.starts_with('{') {
            self.entry.defects.push(ProblemKind::MalformedContent);
        }
        let input = match stored.bytes().next() {
            Some(b'{') => self.keep(stored),
            Some(_) => format!("{{\"input\":{stored}}}").into(),
            None => Bytes::from_static(b"{}"),
        };
        let id = part.id.text();
        let name = name.unwrap_or("unknown".into());
        let fitting = crate::text::head(&name, NAME_CHARS);
        if fitting.len() < name.len() || !is_valid_id(&id) {
            self.entry.defects.push(ProblemKind::RefusedToolBlock);
        }
        ToolCall::new(id.into(), fitting.to_owned(), Text::encoded(input, json::canonical), &tools::TOOL_SCHEMA)
    }

    fn attachment(&mut self, line: &Line) -> Role {
        let Some(attached) = line.attachment.object() else { return Role::Link };
        let Some((label, policy)) = attachment::classify(attached, line) else { return Role::Link };
        if attached.r#type.text() == "queued_command" && attached.command_mode.str().is_none_or(|mode| mode == "prompt")
        {
            self.queued_prompt(attached.prompt);
        } else if self.depth == ReadDepth::Full {
            let text = attachment::text(line, self.json);
            if policy == ClonePolicy::Ordinary || text.len() >= attachment::LEAST_PASSING_BYTES {
                let block = self.push(Content::Injected { label, text: text.into() }, 0);
                block.policy = policy;
                block.purpose = match &*attached.r#type.text() {
                    "invoked_skills" => ToolPurpose::Skill,
                    "plan_file_reference" => ToolPurpose::Plan,
                    "queued_command" => ToolPurpose::Delegate,
                    _ => ToolPurpose::Other,
                };
            }
        }
        Role::Aside
    }

    fn queued_prompt(&mut self, prompt: Raw) {
        let parts: Shape<Part> = prompt.parse();
        let texts = parts.objects().filter_map(|part| part.text.str());
        let (cuts, typed): (Vec<_>, Vec<_>) = texts.partition(|text| marks::numbers(text).is_some());
        let typed = if matches!(parts, Shape::List(_)) { typed.join("\n").into() } else { prompt.text() };
        self.push_piece(Content::Interjection((*typed).into()), 0);
        for (number, mark) in (1..).zip(cuts) {
            self.push_piece(injected(markup::CUT, &mark), number);
        }
        for (index, part) in parts.items().filter(|(_, part)| part.r#type.text() == "image") {
            self.image(part, index);
        }
    }

    fn local_command(&mut self, line: &Line) -> Role {
        let text = self.string(line.content);
        self.push(Content::Injected { label: "Local command", text }, 0);
        Role::CommandOutput
    }
}

/// The label of a slash command, until the model turns out to have answered it.
pub const COMMAND: &str = "Command";

/// The label of text that the client wrote and did not wrap.
pub const ADDED: &str = "Added by the client";

/// Whether the API takes it as the id of a call.
pub fn is_valid_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

fn injected(label: &'static str, text: &str) -> Content {
    Content::Injected { label, text: text.into() }
}

fn is_blank(text: Raw) -> bool {
    let plain_start =
        text.json().as_bytes().get(1).is_some_and(u8::is_ascii_alphanumeric) && text.json().starts_with('"');
    !plain_start && text.text().trim().is_empty()
}
