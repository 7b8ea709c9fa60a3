//! Turns the events of one agent into blocks, in file order.

use base64::Engine;
use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::event::{Attachment, Data};
use super::markup::Message;
use super::tools;
use crate::json::lenient::{self, Raw};
use crate::model::{
    Block, ClonePolicy, Content, Diagnostics, Image, ItemId, ProblemKind, RecordPosition, Text, ToolCall, ToolPurpose,
    Usage, marks,
};
use crate::source::NO_RESULT;
use crate::{json, text};

/// The value of `marks::ROLE_KEY` on the message that holds a compaction's summary.
pub const SUMMARY: &str = "summary";

/// What each `RecordPosition::part` of a message is. Its attachments follow, by their index.
pub const TEXT: usize = 0;
pub const CONTEXT: usize = 1;
pub const MARK: usize = 2;
pub const FIRST_ATTACHMENT: usize = 3;

/// An event, with where it lies.
pub struct Incoming<'a> {
    pub data: &'a Data<'a>,
    /// What `data` borrows.
    pub stored: &'a Bytes,
    /// Its index among the events that the writer gets.
    pub record: usize,
    /// Its place among the records of its file.
    pub ordinal: usize,
    pub line: usize,
    pub time: Option<Timestamp>,
    /// `None` when they are not read.
    pub assets: Option<&'a HashMap<String, Bytes>>,
}

pub enum Item {
    Turn(Option<Timestamp>),
    Step(Usage),
    Block(Block),
    /// Where a compaction began. It has no summary if it failed or never ended.
    Compaction(Option<Compaction>),
    /// Damage on a line.
    Problem(ProblemKind, usize),
}

pub struct Compaction {
    pub summary: Block,
    /// Whether the client quotes every earlier prompt before the summary.
    pub quotes_prompts: bool,
}

#[derive(Default)]
pub struct Thread {
    pub items: Vec<Item>,
    /// The counts of the reply that comes next.
    pub usage: Option<Usage>,
    /// Whether calls that no reply asked for are normal.
    pub shows_lone_calls: bool,
    /// The item and line of each call, until its result comes.
    open: HashMap<String, (usize, usize)>,
    seen: HashSet<String>,
    /// The command of each `!` that has not ended.
    commands: HashMap<String, String>,
    /// The item of the compaction that is running.
    compacting: Option<usize>,
    api_call: Option<String>,
    has_turn: bool,
}

impl Incoming<'_> {
    fn block(&self, content: Content, part: usize) -> Block {
        Block::new(content, RecordPosition { record: self.record, part }, ItemId::new(self.ordinal, part, 0))
    }

    fn string(&self, value: Raw) -> Text {
        Text::encoded(self.stored.slice_ref(value.json().as_bytes()), lenient::string)
    }

    /// The type and the base64 of an attachment that has bytes. `Err` when it names an asset that is not there.
    fn bytes_of(&self, attachment: &Attachment) -> Result<Option<(String, Text)>, ()> {
        let Some(id) = attachment.asset_id.str() else {
            return Ok(attachment
                .data
                .is_present()
                .then(|| (attachment.mime_type.text().into(), self.string(attachment.data))));
        };
        let stored = self.assets.and_then(|assets| assets.get(&*id)).ok_or(())?;
        let asset: Attachment = json::from_bytes(stored).map_err(drop)?;
        let data = Text::encoded(stored.slice_ref(asset.data.json().as_bytes()), lenient::string);
        Ok(Some((asset.mime_type.str().unwrap_or(attachment.mime_type.text()).into(), data)))
    }
}

fn injected(label: &'static str, text: impl Into<Text>) -> Content {
    Content::Injected { label, text: text.into() }
}

impl Thread {
    pub fn add(&mut self, kind: &str, event: &Incoming, diagnostics: &mut Diagnostics) {
        let data = event.data;
        match kind {
            "user.message" => self.message(event, diagnostics),
            "assistant.message" => self.reply(event),
            "tool.execution_start" if self.shows_lone_calls && !self.seen.contains(&*data.tool_call_id.text()) => {
                let block = self.call(event, data.tool_call_id, data.tool_name, data.arguments, TEXT);
                self.push(block.sent_if(false));
            }
            "tool.execution_complete" => self.result(event, diagnostics),
            "tool.user_requested" => {
                let command =
                    data.arguments.parse::<serde_json::Value>()["command"].as_str().unwrap_or_default().to_owned();
                self.commands.insert(data.tool_call_id.text().into(), command);
            }
            "system.notification" => self.aside(event, "Notification", event.string(data.content)),
            "session.error" => self.push(event.block(Content::Notice(event.string(data.message)), TEXT)),
            "session.compaction_start" => {
                self.compacting = Some(self.items.len());
                self.items.push(Item::Compaction(None));
            }
            "session.compaction_complete" => self.compacted(event),
            "session.context_cleared" => {
                let summary = event.block(Content::Summary(event.string(data.initial_message)), TEXT);
                self.compacting = None;
                self.items.push(Item::Compaction(Some(Compaction { summary, quotes_prompts: false })));
            }
            "abort" => {
                for (_, (item, _)) in std::mem::take(&mut self.open) {
                    self.fail(item, "(interrupted by the user)");
                }
            }
            _ => {}
        }
    }

    fn push(&mut self, block: Block) {
        self.items.push(Item::Block(block));
    }

    /// Text on the user's side that nobody typed.
    fn aside(&mut self, event: &Incoming, label: &'static str, text: Text) {
        if !text.is_blank() {
            let purpose = if label == "Skill" { ToolPurpose::Skill } else { ToolPurpose::Other };
            self.push(Block {
                purpose,
                ..event.block(injected(label, text), TEXT).with_policy(ClonePolicy::Divisible)
            });
        }
    }

    fn message(&mut self, event: &Incoming, diagnostics: &mut Diagnostics) {
        let data = event.data;
        let content = data.content.text();
        let transformed = data.transformed_content.str();
        let source = data.source.text();
        // A subagent's brief comes from its parent, and is its prompt.
        let is_brief = source.starts_with("agent-") && self.items.is_empty();
        if data.threadtrim.text() == SUMMARY {
            return self.push(event.block(Content::Summary(event.string(data.content)), TEXT));
        }
        if !(matches!(&*source, "" | "user") || is_brief) || data.is_autopilot_continuation.is_true() {
            let label = if source.starts_with("skill") { "Skill" } else { "Added by the client" };
            return self.aside(event, label, (*transformed.unwrap_or(content)).into());
        }
        let message = Message::new(&content, transformed.as_deref());
        let is_steering =
            data.threadtrim.text() == marks::TYPED || (data.delivery.text() == "steering" && self.has_turn);
        if !is_steering {
            self.items.push(Item::Turn(event.time));
            self.has_turn = true;
        }
        let words = if is_steering { Content::Interjection } else { Content::Prompt };
        let sent_as = (message.sent != message.typed).then(|| Box::new(message.sent.into()));
        self.push(Block { sent_as, ..event.block(words(message.typed.into()), TEXT) });
        for (number, mark) in message.marks.iter().enumerate() {
            self.push(Block {
                id: ItemId::new(event.ordinal, MARK, number),
                ..event.block(injected("Cut", *mark), MARK)
            });
        }
        let context = [message.before, message.after].concat();
        if !context.trim().is_empty() {
            self.push(event.block(injected("Context", context), CONTEXT));
        }
        for (index, attachment) in data.attachments.items() {
            let content = match self.attached(event, attachment, diagnostics) {
                Some((kind, data)) if kind.starts_with("text/") => {
                    let bytes = base64::engine::general_purpose::STANDARD.decode(&*data.get()).unwrap_or_default();
                    Content::Interjection((*text::decode(&bytes)).into())
                }
                Some((kind, data)) => Content::Image(Image::from_base64(&kind, data)),
                None => continue,
            };
            self.push(event.block(content, FIRST_ATTACHMENT + index));
        }
        if message.sent.trim().is_empty() && data.attachments.list().is_empty() {
            self.items.push(Item::Problem(ProblemKind::EmptyContent, event.line));
        }
    }

    fn attached(
        &mut self,
        event: &Incoming,
        attachment: &Attachment,
        diagnostics: &mut Diagnostics,
    ) -> Option<(String, Text)> {
        let found = event.bytes_of(attachment);
        if found.is_err() && event.assets.is_some() {
            diagnostics.warn(format_args!("line {} names an attachment that is not in the log", event.line));
            self.items.push(Item::Problem(ProblemKind::MissingAttachment, event.line));
        }
        found.ok().flatten()
    }

    fn reply(&mut self, event: &Incoming) {
        const THINKING: usize = 1;
        const FIRST_CALL: usize = 2;
        let data = event.data;
        // A long reply is logged in chunks that share their call to the API.
        let api_call = data.api_call_id.str().map(String::from);
        if api_call.is_none() || api_call != self.api_call {
            let usage = self.usage.take().unwrap_or(Usage::new(0, data.output_tokens.count()));
            self.items.push(Item::Step(usage));
        }
        self.api_call = api_call;
        if data.reasoning_text.is_present() || data.reasoning_opaque.is_present() {
            // Only Anthropic's is sent again after a resume.
            let is_resent =
                data.reasoning_blocks.object().is_some_and(|blocks| blocks.provider.text().starts_with("anthropic"));
            let signature_chars =
                if is_resent { data.reasoning_opaque.json().len().try_into().unwrap_or(u32::MAX) } else { 0 };
            let thinking = event.block(Content::Thinking(event.string(data.reasoning_text)), THINKING);
            self.push(Block { signature_chars, ..thinking.sent_if(is_resent) });
        }
        if !data.content.text().trim().is_empty() {
            self.push(event.block(Content::Reply(event.string(data.content)), TEXT));
        }
        for (index, request) in data.tool_requests.items() {
            let block = self.call(event, request.tool_call_id, request.name, request.arguments, FIRST_CALL + index);
            self.push(Block { origin: RecordPosition { record: event.record, part: index }, ..block });
        }
    }

    /// Opens a call, whose block must be pushed next.
    fn call(&mut self, event: &Incoming, id: Raw, name: Raw, arguments: Raw, part: usize) -> Block {
        let id = id.text().into_owned();
        if !self.seen.insert(id.clone()) {
            self.items.push(Item::Problem(ProblemKind::ReusedId, event.line));
        }
        if let Some((displaced, _)) = self.open.insert(id.clone(), (self.items.len(), event.line)) {
            self.fail(displaced, NO_RESULT);
        }
        let stored =
            if arguments.is_present() { event.stored.slice_ref(arguments.json().as_bytes()) } else { "{}".into() };
        let name = name.str().map_or_else(|| "unknown".to_owned(), String::from);
        let call = ToolCall::new(id, name, Text::encoded(stored, json::canonical), &tools::TOOL_SCHEMA);
        event.block(Content::Tool(Box::new(call)), part)
    }

    fn call_at(&mut self, item: usize) -> Option<&mut ToolCall> {
        match self.items.get_mut(item)? {
            Item::Block(Block { content: Content::Tool(call), .. }) => Some(call),
            _ => None,
        }
    }

    fn fail(&mut self, item: usize, why: &str) {
        if let Some(call) = self.call_at(item) {
            call.output = why.into();
            call.failed = true;
        }
    }

    fn result(&mut self, event: &Incoming, diagnostics: &mut Diagnostics) {
        let data = event.data;
        let id = data.tool_call_id.text();
        let failed = !data.success.is_true();
        let result = data.result.object();
        let error = data.error.object().map(|error| error.message);
        let output = event.string(match error {
            Some(message) if failed => message,
            _ => result.map(|result| result.content).unwrap_or_default(),
        });
        if let Some(command) = self.commands.remove(&*id).or(data.is_user_requested.is_true().then(String::new)) {
            let text = format!("The user ran a command:\n$ {command}\n{}", output.get());
            return self.aside(event, "Shell command", text.into());
        }
        let mut images = Vec::new();
        for attachment in result.iter().flat_map(|result| result.binary_results_for_llm.objects()) {
            images.extend(
                self.attached(event, attachment, diagnostics).map(|(kind, data)| Image::from_base64(&kind, data)),
            );
        }
        let item = match self.open.remove(&*id) {
            Some((item, _)) => item,
            // It came after an interrupt, or it is a second result. The client sends neither.
            None if self.seen.contains(&*id) => return,
            None => {
                self.items.push(Item::Problem(ProblemKind::OrphanResult, event.line));
                let block = self.call(event, data.tool_call_id, data.tool_name, Raw::default(), TEXT);
                self.push(block.sent_if(false));
                self.open.remove(&*id);
                self.items.len() - 1
            }
        };
        if let Some(call) = self.call_at(item) {
            call.output = output;
            call.failed = failed;
            call.images = images;
            call.user_words = tools::user_words(call);
            call.result = Some(RecordPosition { record: event.record, part: 0 });
        }
    }

    fn compacted(&mut self, event: &Incoming) {
        let start = self.compacting.take();
        if !event.data.success.is_true() {
            return;
        }
        let summary = event.block(Content::Summary(event.string(event.data.summary_content)), TEXT);
        let compaction = Item::Compaction(Some(Compaction { summary, quotes_prompts: true }));
        let Some(start) = start else { return self.items.push(compaction) };
        self.items[start] = compaction;
        // It ran in the background, and the requests made meanwhile still held what it replaced.
        for item in &mut self.items[start..] {
            if let Item::Step(usage) = item {
                usage.input = None;
            }
        }
    }

    /// Fails the calls that never got a result, and returns the item and line of each.
    pub fn close(&mut self) -> Vec<(usize, usize)> {
        let open: Vec<(usize, usize)> = std::mem::take(&mut self.open).into_values().collect();
        for &(item, _) in &open {
            self.fail(item, NO_RESULT);
        }
        open
    }
}
