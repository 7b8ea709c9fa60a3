//! Turns history items into blocks, in file order.

mod calls;
mod history;
mod user;

use bytes::Bytes;
use foldhash::HashSet;
use jiff::Timestamp;

use self::calls::RunningScript;
use super::markup::{self, InjectedKind};
use super::wire::{self, HistoryItem, ItemParts};
use super::{StoredItem, arguments};
use crate::json::lenient::{self, Raw, Shape};
use crate::json::{self, Node};
use crate::model::{Block, ClonePolicy, Content, Image, ItemId, ProblemKind, RecordPosition, Text, Usage, marks};
use crate::source::ReadDepth;
use crate::source::builder::{BuilderEntry, ConversationBuilder};

/// What one of our clones says of a user message under `marks::ROLE_KEY`, where the message alone would mislead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageMark {
    /// The user typed it mid-turn, so it opens no turn.
    TypedMidTurn,
    /// It holds pictures and no words, and is no prompt.
    PicturesOnly,
}

impl MessageMark {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::TypedMidTurn => marks::TYPED,
            Self::PicturesOnly => "attached",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        [Self::TypedMidTurn, Self::PicturesOnly].into_iter().find(|mark| mark.as_str() == text)
    }
}

/// The members that tie an item to the response or the turn that it came from. A clone leaves them out.
pub const SERVER_KEYS: [&str; 2] = ["id", "internal_chat_message_metadata_passthrough"];

/// Stands in for the text of an encrypted summary.
const ENCRYPTED_SUMMARY: &str = "Codex encrypted this summary, so only the model can read it.";

/// Where a line lies.
#[derive(Debug, Clone, Copy)]
pub struct LinePosition {
    /// The line's place among the lines of the whole thread, earlier rollouts included.
    pub ordinal: usize,
    /// The line's number in the session's own file. It is `None` in an earlier rollout.
    pub line: Option<usize>,
    pub time: Option<Timestamp>,
}

/// What is sent in place of everything before it.
pub struct CodexCompaction {
    pub blocks: Vec<Block>,
    /// Whether every earlier prompt stays, though `blocks` do not repeat them.
    pub keeps_prompts: bool,
}

/// How far the client's work on a prompt has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum TaskState {
    #[default]
    Idle,
    Started,
    /// The task has its prompt, so whatever is typed now is typed mid-turn.
    Prompted,
}

/// A history item, from which blocks are made.
struct SourceItem {
    json: Bytes,
    /// The item's index among those that are stored for the writer.
    record: usize,
    position: LinePosition,
    /// The item's place in a compaction's history, counted from 1. It is 0 for an item on a line of its own.
    group: usize,
}

/// Feeds the history items and events of one thread to a builder.
#[derive(Default)]
pub struct CodexThread {
    depth: ReadDepth,
    pub builder: ConversationBuilder<CodexCompaction>,
    pub stored: Vec<StoredItem>,
    pub kept_bytes: u64,
    /// The tokens of the largest request that belongs to no step.
    pub largest_request: u64,
    /// A user message that waits for the next event, which shows whether a person typed it.
    waiting: Option<(SourceItem, Option<MessageMark>)>,
    task: TaskState,
    /// The ids of the calls whose input is free-form text. Their results must be of the matching type.
    free_form_calls: HashSet<String>,
    /// The script that is running commands, in code mode.
    running_script: Option<RunningScript>,
    /// The entry of the step whose usage has not come yet.
    step_without_usage: Option<usize>,
    /// The usage that was last reported.
    last_usage: Usage,
    /// Whether the model's next block continues the current step.
    is_in_step: bool,
}

impl SourceItem {
    fn block(&self, content: Content, part: usize) -> Block {
        let id = match self.group {
            0 => ItemId::new(self.position.ordinal, part, 0),
            group => ItemId::new(self.position.ordinal, group, part),
        };
        Block::new(content, RecordPosition { record: self.record, part }, id)
    }

    fn slice(&self, value: Raw) -> Bytes {
        self.json.slice_ref(value.json().as_bytes())
    }

    fn text(&self, value: Raw) -> Text {
        Text::encoded(self.slice(value), wire::decode_text)
    }

    fn note(&self, note: InjectedKind, text: &str, part: usize) -> Block {
        let content = Content::Injected { label: note.label, text: text.into() };
        Block { purpose: note.purpose, ..self.block(content, part).with_policy(note.policy) }
    }
}

/// The image of a data URL. Any other URL gives an image without data.
fn picture(url: &str) -> Image {
    let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = inline.unwrap_or(("image/*", ""));
    Image::from_base64(media_type, data.into())
}

/// The length of a ciphertext without its envelope, for which the client's own estimate allows 650 bytes.
fn signature_chars(ciphertext: Raw) -> u32 {
    const ENVELOPE_CHARS: usize = 650 * 4 / 3;
    if !ciphertext.is_present() {
        return 0;
    }
    ciphertext.json().len().saturating_sub(ENVELOPE_CHARS).max(1).try_into().unwrap_or(u32::MAX)
}

/// Whether a person typed the block.
pub fn is_typed_by_user(block: &Block) -> bool {
    matches!(block.content, Content::Prompt(_) | Content::Interjection(_))
}

impl CodexThread {
    pub fn new(depth: ReadDepth) -> Self {
        Self { depth, ..Self::default() }
    }

    fn push(&mut self, block: Block) {
        self.builder.push_block(block);
    }

    pub fn add_problem(&mut self, kind: ProblemKind, position: LinePosition) {
        self.builder.push_problem(kind, position.line);
    }

    /// Copies an item out of the read buffer, and at full depth stores it for the writer.
    fn store(&mut self, json: &str, position: LinePosition, group: usize) -> SourceItem {
        let json = Bytes::copy_from_slice(json.as_bytes());
        let record = self.stored.len();
        if self.depth == ReadDepth::Full {
            self.kept_bytes += json.len() as u64;
            self.stored.push(StoredItem { json: json.clone(), time: position.time });
        }
        SourceItem { json, record, position, group }
    }

    pub fn add_item(&mut self, json: &str, mark: Option<MessageMark>, position: LinePosition) {
        self.flush_user_message(None);
        if self.depth < ReadDepth::Full && !self.is_wanted(json) {
            return;
        }
        let source = self.store(json, position, 0);
        self.add_stored(source, mark);
    }

    fn add_stored(&mut self, mut source: SourceItem, mark: Option<MessageMark>) {
        let json = source.json.clone();
        let item: HistoryItem = json::from_bytes(&json).unwrap_or_default();
        if item.role.text() == "user" {
            self.waiting = Some((source, mark));
        } else if let Some(mended) = arguments::with_short_names(&json, &item) {
            self.add_problem(ProblemKind::RefusedToolBlock, source.position);
            if let Some(stored) = self.stored.get_mut(source.record) {
                stored.json = mended.clone();
            }
            source.json = mended;
            self.add_stored(source, mark);
        } else {
            self.add_other_item(&source, &item);
        }
    }

    /// Whether a shallow reading needs an item.
    fn is_wanted(&self, json: &str) -> bool {
        let item: HistoryItem = serde_json::from_str(json).unwrap_or_default();
        let is_question = item.name.text() == "request_user_input" || self.builder.calls.is_open(&item.call_id.text());
        match &*item.role.text() {
            "user" => true,
            _ if self.depth < ReadDepth::Prose => false,
            "assistant" => true,
            // Our digest names the folder of its cuts, which the archive takes along.
            "developer" => item.content.json().contains(marks::NOTE_OPENING),
            _ => is_question,
        }
    }

    /// Adds an item that is not a user message.
    fn add_other_item(&mut self, source: &SourceItem, item: &HistoryItem) {
        match &*item.r#type.text() {
            "message" if item.role.text() == "assistant" => {
                // The marks of a clone are known by how the stored text starts.
                let parts: ItemParts = item.content.parse();
                let text = match parts.list() {
                    [Shape::Object(only)] => Text::encoded(source.slice(only.text), lenient::string),
                    _ => source.text(item.content),
                };
                if !text.get().trim().is_empty() {
                    self.push_model_block(Block {
                        inserted: item.inserted.parse(),
                        ..source.block(Content::Reply(text), 0)
                    });
                }
            }
            "message" => self.add_developer_message(source, item),
            "agent_message" => self.add_agent_message(source, item),
            "image_generation_call" => self.add_generated_picture(source, item),
            "reasoning" => {
                let signature_chars = signature_chars(item.encrypted_content);
                let thinking = source.block(Content::Thinking(source.text(item.summary)), 0);
                self.push_model_block(Block { signature_chars, ..thinking.sent_if(signature_chars > 0) });
            }
            "function_call" | "custom_tool_call" | "local_shell_call" => self.add_call(source, item),
            "function_call_output" | "custom_tool_call_output" => self.add_result(source, item),
            "compaction" | "compaction_summary" => {
                let summary =
                    source.block(Content::Summary(ENCRYPTED_SUMMARY.into()), 0).with_policy(ClonePolicy::Encrypted);
                self.is_in_step = false;
                self.push(Block { signature_chars: signature_chars(item.encrypted_content), ..summary });
            }
            // The list of tools is part of the overhead, and the rest holds no text.
            "additional_tools" | "configuration_update" | "ghost_snapshot" => {}
            "" => self.add_problem(ProblemKind::MalformedContent, source.position),
            kind => {
                let mut bare = Node::Raw(source.json.clone());
                bare.remove(&SERVER_KEYS);
                let block = source.block(Content::Opaque(Text::encoded(bare.to_bytes(), json::canonical)), 0);
                // A result stays in the step of its call, so that the two share a fate.
                if kind.ends_with("_output") { self.push(block) } else { self.push_model_block(block) }
            }
        }
    }

    /// Adds the client's instructions, which it writes afresh for a clone, and what hooks added, which it does not.
    fn add_developer_message(&mut self, source: &SourceItem, item: &HistoryItem) {
        const HOOK: &str = "hooks.additional_context";
        if !item.metadata.json().contains(HOOK) {
            self.push(source.note(markup::INSTRUCTIONS, &source.text(item.content).get(), 0));
            return;
        }
        let metadata: serde_json::Value = item.metadata.parse();
        let parts: ItemParts = item.content.parse();
        for (index, part) in parts.items() {
            let text = part.text.text();
            let is_from_hook = metadata["content_item_kinds"][index] == HOOK;
            if !text.trim().is_empty() {
                let kind = if is_from_hook { markup::hook_context(&text) } else { markup::INSTRUCTIONS };
                self.push(source.note(kind, &text, index));
            }
        }
    }

    /// Adds a message from another agent, such as a subagent's report. A part of it may be encrypted.
    fn add_agent_message(&mut self, source: &SourceItem, item: &HistoryItem) {
        let text = wire::decode_text(item.content.json().as_bytes());
        let parts: ItemParts = item.content.parse();
        let signature_chars =
            parts.objects().map(|part| signature_chars(part.encrypted_content)).fold(0, u32::saturating_add);
        let mut block = Block { signature_chars, ..source.note(markup::agent_message(&text), &text, 0) };
        if signature_chars > 0 {
            block.policy = ClonePolicy::Ordinary;
        }
        self.is_in_step = false;
        self.push(block);
    }

    /// Adds a block that the model produced, in a new step if anything else has come since its last block.
    fn push_model_block(&mut self, block: Block) {
        self.enter_step();
        self.push(block);
    }

    fn enter_step(&mut self) {
        if !self.is_in_step {
            self.is_in_step = true;
            self.step_without_usage = Some(self.builder.push(BuilderEntry::Step(Usage::default())));
        }
    }

    /// Takes the usage of the last request. The client repeats it whenever its rate limits change.
    pub fn add_usage(&mut self, usage: Usage) {
        if usage.input.is_none() || usage == self.last_usage {
            return;
        }
        self.last_usage = usage;
        match self.step_without_usage.take().and_then(|entry| self.builder.entries.get_mut(entry)) {
            Some(BuilderEntry::Step(own)) => *own = usage,
            _ => self.largest_request = self.largest_request.max(usage.input.unwrap_or_default()),
        }
        self.is_in_step = false;
    }

    pub fn start_task(&mut self) {
        self.end_task();
        self.task = TaskState::Started;
        self.step_without_usage = None;
    }

    pub fn end_task(&mut self) {
        self.flush_user_message(None);
        self.task = TaskState::Idle;
        self.is_in_step = false;
    }

    pub fn add_notice(&mut self, message: &str, position: LinePosition) {
        self.flush_user_message(None);
        let source = self.store("{}", position, 0);
        self.push(source.block(Content::Notice(message.into()), 0));
    }

    pub fn turn_count(&mut self) -> usize {
        self.flush_user_message(None);
        self.builder.entries.iter().filter(|entry| matches!(entry, BuilderEntry::Turn(_))).count()
    }

    /// Ends the reading, and notes the calls that never got a result.
    pub fn close(&mut self) {
        self.flush_user_message(None);
        for line in self.builder.close_unanswered_calls() {
            self.builder.push_problem(ProblemKind::MissingResult, line);
        }
    }
}
