//! Turns history items into blocks, in file order.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::line::{self, Event, Item, Parts};
use super::markup::{self, Note, Said};
use super::{Stored, tools};
use crate::json::Verbatim;
use crate::json::lenient::{self, Raw, Shape};
use crate::json::{self, Node};
use crate::model::{
    Block, ClonePolicy, Content, Image, ItemId, ProblemKind, RecordPosition, Text, ToolCall, Usage, marks,
};
use crate::source::{NO_RESULT, ReadDepth};

/// The value of `marks::ROLE_KEY` on a message that holds pictures and no words.
pub const ATTACHED: &str = "attached";

/// What ties an item to the response or the turn that it came from. No clone has it.
pub const SERVER_KEYS: [&str; 2] = ["id", "internal_chat_message_metadata_passthrough"];

const SEALED: &str = "Codex encrypted this summary, so only the model can read it.";

/// Where a line lies.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// Among the lines of the whole thread.
    pub ordinal: usize,
    /// `None` in an earlier rollout.
    pub line: Option<usize>,
    pub time: Option<Timestamp>,
}

pub enum Entry {
    Turn(Option<Timestamp>),
    Step(Usage),
    Block(Block),
    /// What is sent in place of everything before it.
    Compaction(Compaction),
    Problem(ProblemKind, Option<usize>),
}

pub struct Compaction {
    pub blocks: Vec<Block>,
    /// Whether every earlier prompt stays, though `blocks` do not repeat them.
    pub keeps_prompts: bool,
}

/// How far the client's work on a prompt has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Task {
    #[default]
    Idle,
    Started,
    /// Whatever is typed now is typed mid-turn.
    Prompted,
}

/// A history item that is held for the writer.
struct Held {
    json: Bytes,
    record: usize,
    place: Place,
    /// Its place in a compaction's history, from 1. Otherwise 0.
    group: usize,
}

/// A call that has no result yet.
struct Open {
    entry: usize,
    line: Option<usize>,
    is_free_form: bool,
}

#[derive(Default)]
pub struct Thread {
    depth: ReadDepth,
    pub entries: Vec<Entry>,
    pub stored: Vec<Stored>,
    pub kept_bytes: u64,
    /// The largest request.
    pub largest_request: u64,
    /// A user's message with its `marks::ROLE_KEY`. It waits for the event that shows whether it was typed.
    waiting: Option<(Held, String)>,
    task: Task,
    open: HashMap<String, Open>,
    seen: HashSet<String>,
    /// The entry of the step whose usage has not come yet.
    uncounted: Option<usize>,
    last_count: Usage,
    is_in_step: bool,
}

impl Held {
    fn block(&self, content: Content, part: usize) -> Block {
        let id = match self.group {
            0 => ItemId::new(self.place.ordinal, part, 0),
            group => ItemId::new(self.place.ordinal, group, part),
        };
        Block::new(content, RecordPosition { record: self.record, part }, id)
    }

    fn slice(&self, value: Raw) -> Bytes {
        self.json.slice_ref(value.json().as_bytes())
    }

    fn text(&self, value: Raw) -> Text {
        Text::encoded(self.slice(value), line::text_of)
    }

    fn note(&self, note: Note, text: &str, part: usize) -> Block {
        let content = Content::Injected { label: note.label, text: text.into() };
        Block { purpose: note.purpose, ..self.block(content, part).with_policy(note.policy) }
    }
}

fn picture(url: &str) -> Image {
    let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = inline.unwrap_or(("image/*", ""));
    Image::from_base64(media_type, data.into())
}

fn length(ciphertext: Raw) -> u32 {
    ciphertext.json().len().try_into().unwrap_or(u32::MAX)
}

pub fn is_words(block: &Block) -> bool {
    matches!(block.content, Content::Prompt(_) | Content::Interjection(_))
}

impl Thread {
    pub fn new(depth: ReadDepth) -> Self {
        Self { depth, ..Self::default() }
    }

    fn push(&mut self, block: Block) {
        self.entries.push(Entry::Block(block));
    }

    pub fn problem(&mut self, kind: ProblemKind, place: Place) {
        self.entries.push(Entry::Problem(kind, place.line));
    }

    fn hold(&mut self, json: &str, place: Place, group: usize) -> Held {
        let json = Bytes::copy_from_slice(json.as_bytes());
        let record = self.stored.len();
        if self.depth == ReadDepth::Full {
            self.kept_bytes += json.len() as u64;
            self.stored.push(Stored { json: json.clone(), time: place.time });
        }
        Held { json, record, place, group }
    }

    pub fn item(&mut self, json: &str, role: &str, place: Place) {
        self.settle(None);
        if self.depth < ReadDepth::Full && !self.is_wanted(json) {
            return;
        }
        let held = self.hold(json, place, 0);
        let item: Item = json::from_bytes(&held.json).unwrap_or_default();
        if item.role.text() == "user" {
            let held = Held { json: held.json.clone(), ..held };
            self.waiting = Some((held, role.to_owned()));
        } else {
            self.other(&held, &item);
        }
    }

    /// Whether a shallow reading needs an item.
    fn is_wanted(&self, json: &str) -> bool {
        let item: Item = serde_json::from_str(json).unwrap_or_default();
        let is_question = item.name.text() == "request_user_input" || self.open.contains_key(&*item.call_id.text());
        item.role.text() == "user"
            || (self.depth == ReadDepth::Prose && (item.role.text() == "assistant" || is_question))
    }

    /// Anything but a user's message.
    fn other(&mut self, held: &Held, item: &Item) {
        match &*item.r#type.text() {
            "message" if item.role.text() == "assistant" => {
                // The marks of a clone are known by how the stored text starts.
                let parts: Parts = item.content.parse();
                let text = match parts.list() {
                    [Shape::Object(only)] => Text::encoded(held.slice(only.text), lenient::string),
                    _ => held.text(item.content),
                };
                if !text.get().trim().is_empty() {
                    self.produced(held.block(Content::Reply(text), 0));
                }
            }
            "message" => {
                let text = held.text(item.content);
                self.push(held.note(markup::INSTRUCTIONS, &text.get(), 0));
            }
            "reasoning" => {
                let signature_chars = length(item.encrypted_content);
                let thinking = held.block(Content::Thinking(held.text(item.summary)), 0);
                self.produced(Block { signature_chars, ..thinking.sent_if(signature_chars > 0) });
            }
            "function_call" | "custom_tool_call" | "local_shell_call" => self.call(held, item),
            "function_call_output" | "custom_tool_call_output" => self.result(held, item),
            "compaction" | "compaction_summary" => {
                let summary = held.block(Content::Summary(SEALED.into()), 0).with_policy(ClonePolicy::Encrypted);
                self.is_in_step = false;
                self.push(Block { signature_chars: length(item.encrypted_content), ..summary });
            }
            // The list of tools is part of the overhead, and the rest holds no text.
            "additional_tools" | "configuration_update" | "ghost_snapshot" => {}
            "" => self.problem(ProblemKind::MalformedContent, held.place),
            kind => {
                let mut bare = Node::Raw(held.json.clone());
                bare.remove(&SERVER_KEYS);
                let block = held.block(Content::Opaque(Text::encoded(bare.to_bytes(), json::canonical)), 0);
                // A result stays in the step of its call, so that the two share a fate.
                if kind.ends_with("_output") { self.push(block) } else { self.produced(block) }
            }
        }
    }

    /// Pushes a block of the model's, in a new step if anything has come between.
    fn produced(&mut self, block: Block) {
        if !std::mem::replace(&mut self.is_in_step, true) {
            self.uncounted = Some(self.entries.len());
            self.entries.push(Entry::Step(Usage::default()));
        }
        self.push(block);
    }

    /// Takes the usage of the last request. The client repeats it whenever its rate limits change.
    pub fn counted(&mut self, usage: Usage) {
        if usage.input.is_none() || std::mem::replace(&mut self.last_count, usage) == usage {
            return;
        }
        match self.uncounted.take().and_then(|entry| self.entries.get_mut(entry)) {
            Some(Entry::Step(own)) => *own = usage,
            _ => self.largest_request = self.largest_request.max(usage.input.unwrap_or_default()),
        }
        self.is_in_step = false;
    }

    pub fn start_task(&mut self) {
        self.end_task();
        self.task = Task::Started;
        self.uncounted = None;
    }

    pub fn end_task(&mut self) {
        self.settle(None);
        self.task = Task::Idle;
        self.is_in_step = false;
    }

    pub fn notice(&mut self, message: &str, place: Place) {
        self.settle(None);
        let held = self.hold("{}", place, 0);
        self.push(held.block(Content::Notice(message.into()), 0));
    }

    /// Hears that the client displayed some text as typed.
    pub fn shown(&mut self, text: &str) {
        self.settle(Some(text));
    }

    /// Makes blocks of the message that waits.
    fn settle(&mut self, shown: Option<&str>) {
        let Some((held, role)) = self.waiting.take() else { return };
        let item: Item = json::from_bytes(&held.json).unwrap_or_default();
        let mut words = Vec::new();
        let mut blocks = Vec::new();
        let mut has_picture = false;
        let parts: Parts = item.content.parse();
        if let Shape::String(text) = &parts {
            self.problem(ProblemKind::MalformedContent, held.place);
            words.push(text.to_string());
        }
        for (index, part) in parts.items() {
            let text = part.text.text();
            let number = index + 1;
            if let Some(url) = part.image_url.str() {
                has_picture = true;
                blocks.push(held.block(Content::Image(picture(&url)), number));
            } else if !text.trim().is_empty() {
                match markup::classify(&text, shown) {
                    Said::Words => words.push(text.to_string()),
                    Said::Frame => {}
                    Said::Note(note, text) => blocks.push(held.note(note, text, number)),
                    Said::Summary(text) => blocks.push(held.block(Content::Summary(text.into()), number)),
                }
            }
        }
        self.is_in_step = false;
        if !words.is_empty() || (has_picture && role != ATTACHED) {
            self.words(&held, &words.join("\n"), &role);
        } else if blocks.is_empty() {
            self.problem(ProblemKind::EmptyContent, held.place);
        }
        self.entries.extend(blocks.into_iter().map(Entry::Block));
    }

    fn words(&mut self, held: &Held, sent: &str, role: &str) {
        let typed = markup::typed(sent);
        let content = if role == marks::TYPED || self.task == Task::Prompted {
            Content::Interjection(typed.into())
        } else {
            self.entries.push(Entry::Turn(held.place.time));
            if self.task == Task::Started {
                self.task = Task::Prompted;
            }
            Content::Prompt(typed.into())
        };
        self.push(Block { sent_as: (typed != sent).then(|| Box::new(sent.into())), ..held.block(content, 0) });
    }

    fn call(&mut self, held: &Held, item: &Item) {
        let kind = item.r#type.text();
        let id = item.call_id.text().into_owned();
        let object = |json: Bytes| Text::encoded(json, json::canonical);
        let input = match &*kind {
            "custom_tool_call" if item.input.text().is_empty() => object("{}".into()),
            "custom_tool_call" => object(format!(r#"{{"{}":{}}}"#, tools::FREE_FORM, item.input.json()).into()),
            "local_shell_call" if item.action.is_present() => object(held.slice(item.action)),
            _ if item.arguments.json().starts_with('"') => Text::encoded(held.slice(item.arguments), lenient::string),
            _ => {
                self.problem(ProblemKind::MalformedContent, held.place);
                object(if item.arguments.is_present() { held.slice(item.arguments) } else { "{}".into() })
            }
        };
        if !self.seen.insert(id.clone()) {
            self.problem(ProblemKind::ReusedId, held.place);
        }
        let unnamed = if kind == "local_shell_call" { "shell" } else { "unknown" };
        let name = item.name.str().map_or_else(|| unnamed.to_owned(), String::from);
        let mut call = ToolCall::new(id.clone(), name, input, &tools::TOOL_SCHEMA);
        call.output = NO_RESULT.into();
        call.failed = true;
        self.produced(held.block(Content::Tool(Box::new(call)), 0));
        let open =
            Open { entry: self.entries.len() - 1, line: held.place.line, is_free_form: kind == "custom_tool_call" };
        self.open.insert(id, open);
    }

    fn result(&mut self, held: &Held, item: &Item) {
        self.is_in_step = false;
        let id = item.call_id.text();
        let Some(open) = self.open.remove(&*id) else {
            self.problem(ProblemKind::OrphanResult, held.place);
            let mut lone = ToolCall::new(id.into_owned(), "unknown".to_owned(), "{}".into(), &tools::TOOL_SCHEMA);
            lone.output = held.text(item.output);
            return self.push(held.block(Content::Tool(Box::new(lone)), 0).sent_if(false));
        };
        if open.is_free_form != (item.r#type.text() == "custom_tool_call_output") {
            self.problem(ProblemKind::RefusedToolBlock, held.place);
        }
        let Some(Entry::Block(Block { content: Content::Tool(call), .. })) = self.entries.get_mut(open.entry) else {
            return;
        };
        call.output = held.text(item.output);
        if item.output.json().starts_with('[') {
            let parts: Parts = item.output.parse();
            call.images = parts.objects().filter_map(|part| part.image_url.str()).map(|url| picture(&url)).collect();
        }
        if item.output.json().starts_with(['"', '[']) {
            call.result = Some(RecordPosition { record: held.record, part: 0 });
        }
        call.failed = tools::has_failed(&call.output);
        call.user_words = tools::user_words(call);
    }

    pub fn compacted(&mut self, event: &Event, place: Place) {
        self.settle(None);
        let message = event.message.text();
        self.forget_draft_of(&message);
        self.is_in_step = false;
        self.uncounted = None;
        self.open.clear();
        self.seen.clear();
        // A compaction adds no turn and nothing to search.
        if self.depth < ReadDepth::Full {
            return;
        }
        let mut history = Self { stored: std::mem::take(&mut self.stored), ..Self::new(self.depth) };
        for (index, json) in event.replacement_history.parse::<Vec<Verbatim>>().into_iter().enumerate() {
            let held = history.hold(json.get(), place, index + 1);
            let json = held.json.clone();
            let item: Item = json::from_bytes(&json).unwrap_or_default();
            if item.role.text() == "user" {
                history.waiting = Some((held, marks::TYPED.to_owned()));
                history.settle(None);
            } else {
                history.other(&held, &item);
            }
        }
        self.stored = history.stored;
        self.kept_bytes = self.kept_bytes + history.kept_bytes;
        let as_block = |entry| if let Entry::Block(block) = entry { Some(block) } else { None };
        let mut blocks: Vec<Block> = history.entries.into_iter().filter_map(as_block).collect();
        if !blocks.iter().any(|block| matches!(block.content, Content::Summary(_))) {
            // Another version may open its summary with other words.
            blocks.retain(|block| message.is_empty() || block.text().get() != message);
            let text = if message.trim().is_empty() { "(no summary available)" } else { &message };
            blocks.push(self.hold("{}", place, 0).block(Content::Summary(text.into()), 0));
        }
        let keeps_prompts = !event.replacement_history.is_present();
        self.entries.push(Entry::Compaction(Compaction { blocks, keeps_prompts }));
    }

    /// A readable summary is first logged as a reply, which nobody was shown.
    fn forget_draft_of(&mut self, summary: &str) {
        let [.., Entry::Step(usage), Entry::Block(Block { content: Content::Reply(draft), .. })] = &self.entries[..]
        else {
            return;
        };
        if self.task == Task::Started && summary.ends_with(draft.get().trim_end()) {
            self.largest_request = self.largest_request.max(usage.input.unwrap_or_default());
            self.entries.truncate(self.entries.len() - 2);
        }
    }

    /// Drops the last prompts with what follows them, and returns how many turns that was.
    pub fn roll_back(&mut self, prompts: usize) -> usize {
        self.end_task();
        let mut turns = 0;
        for _ in 0..prompts {
            let is_typed = |entry: &Entry| matches!(entry, Entry::Block(block) if is_words(block));
            let Some(last) = self.entries.iter().rposition(is_typed) else { break };
            self.entries.truncate(last);
            turns += usize::from(self.entries.pop_if(|entry| matches!(entry, Entry::Turn(_))).is_some());
        }
        let leads_up = |entry: &mut Entry| matches!(entry, Entry::Block(block) if is_interrupt(block));
        if turns > 0 {
            self.entries.pop_if(leads_up);
        }
        self.open.retain(|_, open| open.entry < self.entries.len());
        self.uncounted = None;
        turns
    }

    pub fn turn_count(&mut self) -> usize {
        self.settle(None);
        self.entries.iter().filter(|entry| matches!(entry, Entry::Turn(_))).count()
    }

    /// Ends the reading, and notes the calls that never got a result.
    pub fn close(&mut self) {
        self.settle(None);
        let unanswered = self.open.drain().map(|(_, open)| Entry::Problem(ProblemKind::MissingResult, open.line));
        self.entries.extend(unanswered);
    }
}

fn is_interrupt(block: &Block) -> bool {
    matches!(block.content, Content::Injected { .. }) && block.text().opens_with(markup::INTERRUPT)
}
