//! One line of a session, read into blocks.

mod assistant;
mod user;

use std::hash::BuildHasher;
use std::ops::Range;

use bytes::Bytes;

use super::ClaudeRecord;
use super::wire::{ApiMessage, ClaudeLine, ContentPart};
use crate::json::lenient::{self, Raw};
use crate::model::{Block, Content, Image, ItemId, ProblemKind, RecordPosition, Text, Usage};
use crate::source::ReadDepth;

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

    fn push_as(&mut self, content: Content, part: usize, id: ItemId) -> &mut Block {
        self.store_line();
        // Most lines have one block, and a `Vec` would make room for four.
        if self.entry.blocks.is_empty() {
            self.entry.blocks.reserve_exact(1);
        }
        self.entry.blocks.push_mut(Block::new(content, RecordPosition { record: self.index, part }, id))
    }

    /// Adds a part that is not text. Its id counts parts from 1, since 0 stands for the pieces of the entry's text.
    fn push_beside_text(&mut self, content: Content, part: usize) {
        self.push_as(content, part, ItemId::new(self.ordinal, part + 1, 0));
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
