//! One line of a session, read into blocks.

use std::hash::BuildHasher;
use std::ops::Range;

use bytes::Bytes;
use serde::Deserialize;

use super::markup::{self, Injection, TextPiece};
use super::wire::{ApiMessage, ClaudeLine, ContentPart};
use super::{ClaudeRecord, attachment, narration, tools, user_words};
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
pub enum EntryRole {
    /// What a person typed to open a turn.
    Prompt,
    /// A slash command. It opens a turn only if the model answers it.
    Command,
    CommandOutput,
    /// The results of tool calls.
    Results,
    Reply,
    /// A reply that no model wrote, such as an API error.
    SyntheticReply,
    /// The line that marks a compaction.
    Boundary,
    /// The summary that follows a boundary.
    Summary,
    /// Other content on the user's side.
    OtherUserContent,
    /// A line that is part of the chain, but has nothing for a clone to keep.
    #[default]
    Link,
    /// A line that hooks write beside the chain, sometimes by the million.
    Progress,
    /// A line of a type that the client does not follow.
    Unknown,
}

/// The content of a chained line.
#[derive(Debug, Default)]
pub struct ClaudeEntry {
    pub blocks: Vec<Block>,
    pub results: Vec<ToolResult>,
    pub usage: Usage,
    /// The index of the reply's record in the conversation's usage.
    pub usage_record: Option<usize>,
    /// The entry's calls and results of tools that run on the server.
    pub server_parts: Vec<ServerToolPart>,
    /// For a slash command that one of our clones holds, whether it opens a turn.
    pub opens_turn: Option<bool>,
    /// The problems that were found in the line. They are reported only if the entry is still sent.
    pub problems: Vec<ProblemKind>,

    pub record: ClaudeRecord,
}

/// A call or a result of a tool that runs on the server, such as a web search.
#[derive(Debug)]
pub struct ServerToolPart {
    /// An index of the entry's blocks.
    pub block_offset: usize,
    pub call_id: String,
    pub is_call: bool,
    /// Whether Anthropic's API takes it. Other providers write forms that it refuses.
    pub is_valid: bool,
    /// Whether the result refers to tools, which the next request may no longer have.
    pub refers_to_tools: bool,
}

/// A result that has not yet been joined to its call.
#[derive(Debug)]
pub struct ToolResult {
    pub id: ItemId,
    pub call_id: String,
    /// What the user typed in it: an answer, or the reason for a rejection.
    pub user_words: Option<Text>,
    /// How many tool definitions the result adds to the context.
    pub loaded_tools: u32,
    pub output: Text,
    pub failed: bool,
    pub images: Vec<Image>,
    /// Where the result lies in the file. It is `None` when the API would refuse the part as it is.
    pub origin: Option<RecordPosition>,
}

/// A hash of an id, which takes less memory than the id does.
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
struct MessageOrigin {
    kind: Option<String>,
}

/// Reads the content of one line, which will be record number `index`.
pub struct EntryReader<'a> {
    json: &'a str,
    /// The index that the line's record will have in the log.
    index: usize,
    /// The line's place among all records of its file. Item ids use it, because it is the same at every depth.
    ordinal: usize,
    depth: ReadDepth,
    entry: ClaudeEntry,
}

impl<'a> EntryReader<'a> {
    pub fn read(
        json: &'a str,
        line: &ClaudeLine<'a>,
        index: usize,
        ordinal: usize,
        depth: ReadDepth,
    ) -> (EntryRole, ClaudeEntry) {
        let mut reader = Self { json, index, ordinal, depth, entry: ClaudeEntry::default() };
        let no_message = ApiMessage::default();
        let message = line.message.object().unwrap_or(&no_message);
        let role = match (&*line.r#type.text(), &*line.subtype.text()) {
            ("user", _) => reader.read_user(line, message),
            ("assistant", _) => reader.read_assistant(line, message),
            ("attachment", _) => reader.read_attachment(line),
            ("system", "compact_boundary") => EntryRole::Boundary,
            ("system", "local_command") => reader.read_local_command(line),
            ("system", _) => EntryRole::Link,
            ("progress", _) => EntryRole::Progress,
            _ => EntryRole::Unknown,
        };
        let mut entry = reader.entry;

        entry.record.whole = (entry.results.is_empty() && entry.problems.is_empty()).then_some(entry.blocks.len());
        (role, entry)
    }

    /// Keeps a copy of the whole line, from which the writer starts. Only a reading at full depth needs one.
    fn store_line(&mut self) {
        if self.depth == ReadDepth::Full && self.entry.record.json.is_empty() {
            self.entry.record.json = Bytes::copy_from_slice(self.json.as_bytes());
        }
    }

    /// A part of the line, as bytes that outlive the read buffer. At full depth all parts share the stored line.
    fn owned_bytes(&mut self, value: &str) -> Bytes {
        if self.depth < ReadDepth::Full {
            return Bytes::copy_from_slice(value.as_bytes());
        }
        self.store_line();
        match self.range_in_line(value) {
            Some(place) => self.entry.record.json.slice(place),
            None => Bytes::copy_from_slice(value.as_bytes()),
        }
    }

    /// Where a value lies, if it is borrowed from the line.
    fn range_in_line(&self, value: &str) -> Option<Range<usize>> {
        let start = value.as_ptr().addr().checked_sub(self.json.as_ptr().addr())?;
        Some(start..start + value.len()).filter(|place| place.end <= self.json.len())
    }

    fn string(&mut self, value: Raw) -> Text {
        Text::encoded(self.owned_bytes(value.json()), lenient::string)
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
        self.store_line();
        // Most lines have one block, and a `Vec` would make room for four.
        if self.entry.blocks.is_empty() {
            self.entry.blocks.reserve_exact(1);
        }
        self.entry.blocks.push_mut(Block::new(content, RecordPosition { record: self.index, part }, id))
    }

    fn read_user(&mut self, line: &ClaudeLine, message: &ApiMessage) -> EntryRole {
        let parts = || message.content.items();
        let has_results = parts().any(|(_, part)| part.r#type.text() == "tool_result");
        if has_results && self.depth == ReadDepth::Prompts {
            return EntryRole::Results;
        }
        let mut texts: Vec<_> =
            parts().filter(|(_, part)| part.r#type.text() == "text").map(|(_, part)| part.text.text()).collect();
        if let Shape::String(text) = &message.content {
            texts.push(text.clone());
        }
        if texts.iter().any(|text| text.trim().is_empty()) || (texts.is_empty() && parts().next().is_none()) {
            self.entry.problems.push(ProblemKind::EmptyContent);
        }
        if line.is_compact_summary.is_true() {
            self.push(Content::Summary(texts.join("\n").into()), 0);
            return EntryRole::Summary;
        }
        let origin = || line.origin.parse::<MessageOrigin>().kind;
        let sender = if line.threadtrim.text() == marks::TYPED {
            Sender::MidTurn
        } else if line.is_meta.is_true() || origin().is_some_and(|kind| kind != "human") {
            Sender::Client
        } else if has_results {
            Sender::MidTurn
        } else {
            Sender::Person
        };
        self.entry.opens_turn = line.threadtrim.str().map(|role| role == ANSWERED);
        let role_without_text = if has_results { EntryRole::Results } else { EntryRole::OtherUserContent };
        // Our mark for an attachment is a part beside the prompt, or a line that opens no turn. A person may type one too.
        let may_hold_marks = texts.len() > 1 || sender == Sender::Client || line.is_copy();
        let mut pieces = Vec::new();
        for text in &texts {
            if may_hold_marks && marks::numbers(text).is_some() {
                pieces.push(TextPiece::Injected(Injection::CutMark, text));
            } else {
                pieces.extend(markup::split(text));
            }
        }
        let mut role = self.push_user_texts(&pieces, sender, role_without_text);
        for (index, part) in parts() {
            match &*part.r#type.text() {
                "text" => {}
                "tool_result" => self.read_result(part, index),
                "image" | "document" => {
                    if role == EntryRole::OtherUserContent && sender == Sender::Person {
                        role = EntryRole::Prompt;
                        self.push_piece(Content::Prompt(Text::default()), self.entry.blocks.len());
                    }
                    self.push_image(part, index);
                }
                _ => self.push_opaque(part, index),
            }
        }
        // The writer skips these ranges when a stub replaces the output.
        if let [Shape::Object(only)] = message.content.list()
            && !self.entry.results.is_empty()
        {
            let outputs = [only.content, line.tool_use_result].into_iter().filter(|output| output.is_present());
            self.entry.record.outputs = outputs.filter_map(|output| self.range_in_line(output.json())).collect();
            self.entry.record.outputs.sort_by_key(|place| place.start);
        }
        role
    }

    /// Adds the blocks of a user entry's text. Returns the entry's role, which is `role` unless the text changes it.
    fn push_user_texts(&mut self, pieces: &[TextPiece], sender: Sender, mut role: EntryRole) -> EntryRole {
        let typed =
            pieces.iter().filter_map(|piece| if let TextPiece::Typed(text) = piece { Some(*text) } else { None });
        // All typed pieces make one block, which stands where the first of them does.
        let mut typed = Some(typed.collect::<Vec<_>>().join("\n"));
        for (number, piece) in pieces.iter().enumerate() {
            let (kind, text) = match *piece {
                TextPiece::Typed(text) | TextPiece::Command(text) if sender == Sender::Client => {
                    (Injection::Unwrapped, text)
                }
                TextPiece::Command(text) => (Injection::Command, text),
                TextPiece::Injected(kind, text) => (kind, text),
                TextPiece::Typed(_) => {
                    let Some(text) = typed.take() else { continue };
                    if sender == Sender::MidTurn {
                        self.push_piece(Content::Interjection(text.into()), number);
                    } else {
                        role = EntryRole::Prompt;
                        self.push_piece(Content::Prompt(text.into()), number);
                    }
                    continue;
                }
            };
            match (role, kind) {
                (EntryRole::OtherUserContent, Injection::Command) => role = EntryRole::Command,
                (EntryRole::OtherUserContent, Injection::CommandOutput) => role = EntryRole::CommandOutput,
                _ => {}
            }
            let block = self.push_piece(kind.content(text), number);
            // Beside a prompt, what is left of a divided piece would read as typed.
            if pieces.len() == 1 && kind.is_divisible() {
                block.policy = ClonePolicy::Divisible;
            }
            if kind == Injection::TaskNotification {
                block.purpose = ToolPurpose::Delegate;
            } else {
                block.purpose = markup::purpose(text);
            }
        }
        role
    }

    /// Adds a part that is not text. Its id counts parts from 1, since 0 stands for the pieces of the entry's text.
    fn push_beside_text(&mut self, content: Content, part: usize) {
        self.push_as(content, part, ItemId::new(self.ordinal, part + 1, 0));
    }

    fn push_image(&mut self, part: &ContentPart, index: usize) {
        if self.depth == ReadDepth::Full {
            let image = self.read_media(part);
            self.push_beside_text(Content::Image(image), index);
        }
    }

    fn read_media(&mut self, part: &ContentPart) -> Image {
        let media = part.source.object();
        let kind = media.and_then(|media| media.media_type.str()).unwrap_or_else(|| part.r#type.text());
        let data = media.filter(|media| media.r#type.text() != "text").map(|media| self.string(media.data));
        Image::from_base64(&kind, data.unwrap_or_default())
    }

    /// Adds a part of a type that we do not know, as the text of its main fields.
    fn push_opaque(&mut self, part: &ContentPart, index: usize) {
        if self.depth == ReadDepth::Full {
            let kind = part.r#type.text();
            let name = part.name.text();
            let text = part.text.text();
            let fields = [&*kind, &name, &text, part.input.json(), part.content.json()];
            let text = fields.into_iter().filter(|field| !field.is_empty()).collect::<Vec<_>>().join(" ");
            self.push_beside_text(Content::Opaque(text.into()), index);
        }
    }

    fn read_result(&mut self, part: &ContentPart, index: usize) {
        let content = part.content.json();
        let id = ItemId::new(self.ordinal, index + 1, 0);
        let decoded = user_words::may_be_in(content).then(|| tools::decode_content(content.as_bytes()));
        let user_words = decoded.as_deref().and_then(user_words::find).map(Text::from);
        if self.depth < ReadDepth::Full {
            // A shallow reading has no calls to hold the user's words, and a search must still find them.
            if let Some(user_words) = user_words {
                self.push_as(Content::Interjection(user_words), index, id);
            }
            return;
        }
        let inner: Shape<ContentPart> = if content.starts_with('[') { part.content.parse() } else { Shape::Other };
        let of_type = |wanted: &'static [&str]| inner.objects().filter(|part| wanted.contains(&&*part.r#type.text()));
        let failed = part.is_error.is_true();
        let mut output = Text::encoded(self.owned_bytes(content), tools::decode_content);
        // The API refuses content of another type, a blank text part, and an error that has no text.
        let problem = if !(content.is_empty() || content.starts_with(['"', '['])) {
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
        self.entry.problems.extend(problem);
        let call_id = part.tool_use_id.text().into();
        let mut result =
            ToolResult { id, call_id, user_words, loaded_tools: 0, output, failed, images: Vec::new(), origin: None };
        if problem.is_none() {
            result.origin = Some(RecordPosition { record: self.index, part: index });
            result.images = of_type(&["image", "document"]).map(|part| self.read_media(part)).collect();
            result.loaded_tools = u32::try_from(of_type(&["tool_reference"]).count()).unwrap_or(u32::MAX);
        }
        self.entry.results.push(result);
    }

    fn read_assistant(&mut self, line: &ClaudeLine, message: &ApiMessage) -> EntryRole {
        self.entry.record.reply = message.id.str().map(|id| hash(&id));
        let is_error = line.is_api_error_message.is_true();
        let closes = message.content.objects().any(|part| part.text.json().trim_matches('"') == marks::CLOSING_REPLY);
        let is_rebuilt = line.made_by.text() == "other";
        let role = if is_error || closes || (message.model.text() == "<synthetic>" && !is_rebuilt) {
            EntryRole::SyntheticReply
        } else {
            EntryRole::Reply
        };
        if self.depth == ReadDepth::Prompts {
            return role;
        }
        let prose = if is_error { Content::Notice } else { Content::Reply };
        match &message.content {
            Shape::String(text) if !text.trim().is_empty() => {
                self.push(prose(text.as_ref().into()), 0);
            }
            Shape::List(parts) if !parts.is_empty() => {}
            _ => self.entry.problems.push(ProblemKind::EmptyContent),
        }
        for (index, part) in message.content.items() {
            let content = match &*part.r#type.text() {
                // Models do write blank text before a call, and the client leaves it out.
                "text" if is_blank(part.text) => {
                    if part.text.text().is_empty() {
                        self.entry.problems.push(ProblemKind::EmptyContent);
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
                    let block = self.push(Content::Thinking(text), index);
                    block.signature_chars = signature.try_into().unwrap_or(u32::MAX);
                    continue;
                }
                "tool_use" => Content::Tool(Box::new(self.read_call(part))),
                _ => {
                    self.push_server_part(part, index);
                    continue;
                }
            };
            let block = self.push(content, index);
            block.inserted = line.threadtrim_inserted.parse();
            if role == EntryRole::SyntheticReply {
                block.policy = ClonePolicy::Placeholder;
            }
        }
        if self.depth == ReadDepth::Full {
            self.entry.usage = message.usage();
        }
        role
    }

    /// Adds a part of a reply that is neither text, thinking nor a client's call, and notes it if it is a server
    /// tool's.
    fn push_server_part(&mut self, part: &ContentPart, index: usize) {
        let kind = part.r#type.text();
        let block_offset = self.entry.blocks.len();
        self.push_opaque(part, index);
        if let Some(opaque) = self.entry.blocks.last_mut() {
            opaque.id = ItemId::new(self.ordinal, index, 0);
        }
        let is_call = kind.ends_with("tool_use");
        if is_call || kind.ends_with("tool_result") {
            let call_id = if is_call { part.id.text() } else { part.tool_use_id.text() }.into_owned();
            let is_valid = match &*kind {
                // The API wants its own form of id, and has a separate type of result for each server tool.
                "server_tool_use" => {
                    call_id.starts_with("srvtoolu_") && is_valid_id(&call_id) && !call_id.contains('-')
                }
                other => other != "tool_result",
            };
            let refers_to_tools = kind == "tool_search_tool_result";
            self.entry.server_parts.push(ServerToolPart { block_offset, call_id, is_call, is_valid, refers_to_tools });
        }
    }

    fn read_call(&mut self, part: &ContentPart) -> ToolCall {
        let name = part.name.str().filter(|name| !name.is_empty());
        let stored = part.input.json();
        if name.is_none() || !stored.starts_with('{') {
            self.entry.problems.push(ProblemKind::MalformedContent);
        }
        // The API takes only an object as input, so any other value is wrapped in one.
        let input = match stored.bytes().next() {
            Some(b'{') => self.owned_bytes(stored),
            Some(_) => format!("{{\"input\":{stored}}}").into(),
            None => Bytes::from_static(b"{}"),
        };
        let id = part.id.text();
        let name = name.unwrap_or("unknown".into());
        let fitting = crate::text::head(&name, NAME_CHARS);
        if fitting.len() < name.len() || !is_valid_id(&id) {
            self.entry.problems.push(ProblemKind::RefusedToolBlock);
        }
        ToolCall::new(id.into(), fitting.to_owned(), Text::encoded(input, json::canonical), &tools::TOOL_SCHEMA)
    }

    fn read_attachment(&mut self, line: &ClaudeLine) -> EntryRole {
        let Some(attached) = line.attachment.object() else { return EntryRole::Link };
        let Some((label, policy)) = attachment::classify(attached, line) else { return EntryRole::Link };
        if attached.r#type.text() == "queued_command" && attached.command_mode.str().is_none_or(|mode| mode == "prompt")
        {
            self.push_queued_prompt(attached.prompt);
        } else if self.depth == ReadDepth::Full {
            let text = attachment::text(line, self.json);
            if policy == ClonePolicy::Ordinary || text.len() >= attachment::MIN_TRANSIENT_BYTES {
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
        EntryRole::OtherUserContent
    }

    /// Adds a prompt that was typed while the model worked, and the marks that an earlier clone put in it.
    fn push_queued_prompt(&mut self, prompt: Raw) {
        let parts: Shape<ContentPart> = prompt.parse();
        let texts = parts.objects().filter_map(|part| part.text.str());
        let (cuts, typed): (Vec<_>, Vec<_>) = texts.partition(|text| marks::numbers(text).is_some());
        let typed = if matches!(parts, Shape::List(_)) { typed.join("\n").into() } else { prompt.text() };
        self.push_piece(Content::Interjection((*typed).into()), 0);
        for (number, mark) in (1..).zip(cuts) {
            self.push_piece(Injection::CutMark.content(&mark), number);
        }
        for (index, part) in parts.items().filter(|(_, part)| part.r#type.text() == "image") {
            self.push_image(part, index);
        }
    }

    fn read_local_command(&mut self, line: &ClaudeLine) -> EntryRole {
        let text = self.string(line.content);
        self.push(Content::Injected { label: "Local command", text }, 0);
        EntryRole::CommandOutput
    }
}

/// Whether the API accepts `id` as the id of a call.
pub fn is_valid_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

fn is_blank(text: Raw) -> bool {
    // Nearly every text starts with a letter or a digit, and then it need not be decoded.
    let plain_start =
        text.json().as_bytes().get(1).is_some_and(u8::is_ascii_alphanumeric) && text.json().starts_with('"');
    !plain_start && text.text().trim().is_empty()
}
