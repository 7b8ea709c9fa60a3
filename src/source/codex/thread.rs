//! Turns history items into blocks, in file order.

use bytes::Bytes;
use foldhash::HashSet;
use jiff::Timestamp;

use super::markup::{self, InjectedKind, UserPart};
use super::wire::{self, EventPayload, HistoryItem, ItemParts};
use super::{StoredItem, arguments, tools};
use crate::json::Verbatim;
use crate::json::lenient::{self, Raw, Shape};
use crate::json::{self, Node};
use crate::model::{
    Block, ClonePolicy, Content, Image, ItemId, ProblemKind, RecordPosition, Text, ToolCall, ToolPurpose, Usage, marks,
};
use crate::source::ReadDepth;
use crate::source::builder::{BuilderEntry, ConversationBuilder};
use crate::source::calls::OpenCalls;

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

/// A script often prints only the output of its commands, so their exit codes come from the events that display them.
struct RunningScript {
    call_id: String,
    has_failed_command: bool,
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

    /// Adds a picture that the service drew, as a call whose result it is.
    fn add_generated_picture(&mut self, source: &SourceItem, item: &HistoryItem) {
        let input = serde_json::json!({"prompt": item.revised_prompt.text()}).to_string();
        let input = Text::encoded(input.into(), json::canonical);
        let mut call = ToolCall::new(String::new(), "image_generation".to_owned(), input, &tools::TOOL_SCHEMA);
        if let Some(data) = item.result.str().filter(|data| !data.is_empty()) {
            let known = [("/9j/", "image/jpeg"), ("UklGR", "image/webp")];
            let media_type = known.iter().find(|(start, _)| data.starts_with(start)).map_or("image/png", |it| it.1);
            call.images.push(Image::from_base64(media_type, Text::encoded(source.slice(item.result), lenient::string)));
        }
        self.push_model_block(source.block(Content::Tool(Box::new(call)), 0));
    }

    /// Takes the exit code of a command that the client displayed.
    pub fn add_exit_code(&mut self, code: Raw) {
        if let Some(script) = &mut self.running_script {
            script.has_failed_command |= code.number().is_some_and(|code| code != 0.0);
        }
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

    /// Takes the event which says that the client displayed `text` as typed.
    pub fn add_displayed_text(&mut self, text: &str) {
        self.flush_user_message(Some(text));
    }

    /// Makes blocks of the user message that waits, if any. `shown` is what the client displayed as typed.
    fn flush_user_message(&mut self, shown: Option<&str>) {
        let Some((source, mark)) = self.waiting.take() else { return };
        let item: HistoryItem = json::from_bytes(&source.json).unwrap_or_default();
        let mut words = Vec::new();
        let mut blocks = Vec::new();
        let mut has_picture = false;
        let parts: ItemParts = item.content.parse();
        if let Shape::String(text) = &parts {
            self.add_problem(ProblemKind::MalformedContent, source.position);
            words.push(text.to_string());
        }
        for (index, part) in parts.items() {
            let text = part.text.text();
            let number = index + 1;
            if let Some(url) = part.image_url.str() {
                has_picture = true;
                blocks.push(source.block(Content::Image(picture(&url)), number));
            } else if !text.trim().is_empty() {
                match markup::classify(&text, shown) {
                    UserPart::Typed => words.push(text.to_string()),
                    UserPart::PictureTag => {}
                    UserPart::Injected(note, text) => blocks.push(source.note(note, text, number)),
                    UserPart::Summary(text) => blocks.push(source.block(Content::Summary(text.into()), number)),
                }
            }
        }
        self.is_in_step = false;
        if !words.is_empty() || (has_picture && mark != Some(MessageMark::PicturesOnly)) {
            self.add_typed_text(&source, &words.join("\n"), mark);
        } else if blocks.is_empty() {
            self.add_problem(ProblemKind::EmptyContent, source.position);
        }
        for block in blocks {
            self.push(block);
        }
    }

    /// Adds what a person typed, as a new turn's prompt or as an interjection.
    fn add_typed_text(&mut self, source: &SourceItem, sent: &str, mark: Option<MessageMark>) {
        let typed = markup::typed(sent);
        let content = if mark == Some(MessageMark::TypedMidTurn) || self.task == TaskState::Prompted {
            Content::Interjection(typed.into())
        } else {
            self.builder.push(BuilderEntry::Turn(source.position.time));
            if self.task == TaskState::Started {
                self.task = TaskState::Prompted;
            }
            Content::Prompt(typed.into())
        };
        let sent_as = (typed != sent).then(|| Box::new(sent.into()));
        self.push(Block { sent_as, ..source.block(content, 0) });
    }

    fn add_call(&mut self, source: &SourceItem, item: &HistoryItem) {
        let kind = item.r#type.text();
        let id = item.call_id.text().into_owned();
        let object = |json: Bytes| Text::encoded(json, json::canonical);
        let input = match &*kind {
            "custom_tool_call" if item.input.text().is_empty() => object("{}".into()),
            "custom_tool_call" => object(format!(r#"{{"{}":{}}}"#, tools::FREE_FORM, item.input.json()).into()),
            "local_shell_call" if item.action.is_present() => object(source.slice(item.action)),
            _ if item.arguments.json().starts_with('"') => Text::encoded(source.slice(item.arguments), lenient::string),
            _ => {
                self.add_problem(ProblemKind::MalformedContent, source.position);
                object(if item.arguments.is_present() { source.slice(item.arguments) } else { "{}".into() })
            }
        };
        if kind == "custom_tool_call" {
            self.free_form_calls.insert(id.clone());
        } else {
            self.free_form_calls.remove(&id);
        }
        let unnamed = if kind == "local_shell_call" { "shell" } else { "unknown" };
        let name = item.name.str().map_or_else(|| unnamed.to_owned(), String::from);
        let schema = tools::schema(&name, item);
        let call = ToolCall::new(id, name, input, schema);
        self.running_script = (matches!(&*call.name, "exec" | "wait") && call.purpose() == ToolPurpose::Shell)
            .then(|| RunningScript { call_id: call.id.clone(), has_failed_command: false });
        self.enter_step();
        self.builder.push_call(source.block(Content::Tool(Box::new(call)), 0), source.position.line);
    }

    fn add_result(&mut self, source: &SourceItem, item: &HistoryItem) {
        self.is_in_step = false;
        let id = item.call_id.text();
        let Some(call_position) = self.builder.calls.close(&id) else {
            self.add_problem(ProblemKind::OrphanResult, source.position);
            let mut lone = ToolCall::new(id.into_owned(), "unknown".to_owned(), "{}".into(), &tools::TOOL_SCHEMA);
            lone.output = source.text(item.output);
            self.push(source.block(Content::Tool(Box::new(lone)), 0).sent_if(false));
            return;
        };
        let is_free_form = self.free_form_calls.remove(&*id);
        if is_free_form != (item.r#type.text() == "custom_tool_call_output") {
            self.add_problem(ProblemKind::RefusedToolBlock, source.position);
        }
        let call = self.builder.call_mut(call_position);
        call.output = source.text(item.output);
        if item.output.json().starts_with('[') {
            let parts: ItemParts = item.output.parse();
            call.images = parts.objects().filter_map(|part| part.image_url.str()).map(|url| picture(&url)).collect();
        }
        if item.output.json().starts_with(['"', '[']) {
            call.result = Some(RecordPosition { record: source.record, part: 0 });
        }
        let script = self.running_script.take_if(|script| script.call_id == id);
        call.failed = tools::has_failed(call) || script.is_some_and(|script| script.has_failed_command);
        call.user_words = tools::user_words(call);
    }

    /// Adds a compaction. Its `replacement_history` lists the items that are sent from now on.
    pub fn add_compaction(&mut self, event: &EventPayload, position: LinePosition) {
        self.flush_user_message(None);
        let message = event.message.text();
        self.remove_summary_draft(&message);
        self.is_in_step = false;
        self.step_without_usage = None;
        self.builder.calls = OpenCalls::default();
        // A compaction adds no turn and nothing to search.
        if self.depth < ReadDepth::Full {
            return;
        }
        let mut history = Self { stored: std::mem::take(&mut self.stored), ..Self::new(self.depth) };
        for (index, json) in event.replacement_history.parse::<Vec<Verbatim>>().into_iter().enumerate() {
            let source = history.store(json.get(), position, index + 1);
            // The prompts that a compaction repeats open no turns.
            history.add_stored(source, Some(MessageMark::TypedMidTurn));
            history.flush_user_message(None);
        }
        self.stored = history.stored;
        self.kept_bytes += history.kept_bytes;
        let mut blocks: Vec<Block> = history.builder.into_blocks().collect();
        if !blocks.iter().any(|block| matches!(block.content, Content::Summary(_))) {
            // Another version may open its summary with other words.
            blocks.retain(|block| message.is_empty() || block.text().get() != message);
            let text = if message.trim().is_empty() { "(no summary available)" } else { &message };
            blocks.push(self.store("{}", position, 0).block(Content::Summary(text.into()), 0));
        }
        let keeps_prompts = !event.replacement_history.is_present();
        self.builder.push(BuilderEntry::Compaction(CodexCompaction { blocks, keeps_prompts }));
    }

    /// Removes the reply that only drafted a summary. The client first logs a readable summary as a reply, which nobody
    /// is shown.
    fn remove_summary_draft(&mut self, summary: &str) {
        let [.., BuilderEntry::Step(usage), BuilderEntry::Block(Block { content: Content::Reply(draft), .. })] =
            &self.builder.entries[..]
        else {
            return;
        };
        if self.task == TaskState::Started && summary.ends_with(draft.get().trim_end()) {
            self.largest_request = self.largest_request.max(usage.input.unwrap_or_default());
            self.builder.truncate(self.builder.entries.len() - 2);
        }
    }

    /// Drops the last prompts with what follows them, and returns how many turns that was.
    pub fn roll_back(&mut self, prompts: usize) -> usize {
        self.end_task();
        let mut turns = 0;
        let mut remaining = self.builder.entries.as_slice();
        for _ in 0..prompts {
            let is_typed =
                |entry: &BuilderEntry<_>| matches!(entry, BuilderEntry::Block(block) if is_typed_by_user(block));
            let Some(last) = remaining.iter().rposition(is_typed) else { break };
            remaining = &remaining[..last];
            if let [earlier @ .., BuilderEntry::Turn(_)] = remaining {
                remaining = earlier;
                turns += 1;
            }
        }
        // The client notes an interrupt just before the next prompt, so the note goes with that prompt.
        if turns > 0
            && let [earlier @ .., BuilderEntry::Block(block)] = remaining
            && is_interrupt(block)
        {
            remaining = earlier;
        }
        self.builder.truncate(remaining.len());
        self.step_without_usage = None;
        turns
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

fn is_interrupt(block: &Block) -> bool {
    matches!(block.content, Content::Injected { .. }) && block.text().opens_with(markup::INTERRUPT)
}
