//! Turns the events of one agent into blocks, in file order.

use base64::Engine;
use bytes::Bytes;
use foldhash::HashMap;
use jiff::Timestamp;

use super::markup::PromptMarkup;
use super::tools;
use super::wire::{EventAttachment, EventData};
use crate::json::lenient::{self, Raw};
use crate::model::{
    Block, ClonePolicy, Content, Diagnostics, Image, ItemId, ProblemKind, RecordPosition, Text, ToolCall, ToolPurpose,
    Usage, marks,
};
use crate::source::builder::{BuilderEntry, ConversationBuilder};
use crate::{json, text};

/// The value of `marks::ROLE_KEY` on the message that holds a compaction's summary.
pub const SUMMARY: &str = "summary";

/// The values of `RecordPosition::part` for the blocks of a user message. Attachments count up from the last.
pub const TEXT: usize = 0;
pub const CONTEXT: usize = 1;
pub const MARK: usize = 2;
pub const FIRST_ATTACHMENT: usize = 3;

/// An event, with where it lies.
pub struct SourceEvent<'a> {
    pub data: &'a EventData<'a>,
    /// The bytes that `data` borrows.
    pub stored: &'a Bytes,
    /// The event's index among those that are stored for the writer.
    pub record: usize,
    /// The event's place among the records of its file.
    pub ordinal: usize,
    pub line: usize,
    pub time: Option<Timestamp>,
    /// The log's binary assets, by id. A shallow reading has none.
    pub assets: Option<&'a HashMap<String, Bytes>>,
}

/// The kinds of message on the user's side that nobody typed.
#[derive(Clone, Copy)]
enum ClientMessage {
    Notification,
    Skill,
    /// A command that the user ran with `!`, and its output.
    ShellCommand,
    Other,
}

/// An attachment names an asset that the log does not have.
struct MissingAsset;

pub struct CopilotCompaction {
    pub summary: Block,
    /// Whether the client quotes every earlier prompt before the summary.
    pub quotes_prompts: bool,
}

/// Feeds the events of one agent to a builder.
#[derive(Default)]
pub struct AgentThread {
    pub builder: ConversationBuilder<CopilotCompaction>,
    /// The usage of the next reply. The client records it before the reply itself.
    pub usage: Option<Usage>,
    /// For a subagent, the indexes of its records in the session's usage.
    pub usage_records: Vec<usize>,
    /// Whether the log is of a migrated chat, in which calls appear without a reply that asked for them.
    pub is_migrated: bool,
    /// The commands that the user ran with `!` and that have not ended, by call id.
    commands: HashMap<String, String>,
    /// The entry that is reserved for the compaction which is running.
    compacting: Option<usize>,
    /// The API call that the last reply came from.
    api_call: Option<String>,
    has_turn: bool,
}

impl SourceEvent<'_> {
    fn block(&self, content: Content, part: usize) -> Block {
        Block::new(content, RecordPosition { record: self.record, part }, ItemId::new(self.ordinal, part, 0))
    }

    fn string(&self, value: Raw) -> Text {
        Text::encoded(self.stored.slice_ref(value.json().as_bytes()), lenient::string)
    }

    fn call_block(&self, id: Raw, name: Raw, arguments: Raw, part: usize) -> Block {
        let json =
            if arguments.is_present() { self.stored.slice_ref(arguments.json().as_bytes()) } else { "{}".into() };
        let name = name.str().map_or_else(|| "unknown".to_owned(), String::from);
        let schema = tools::schema(&name, arguments);
        let call = ToolCall::new(id.text().into(), name, Text::encoded(json, json::canonical), schema);
        self.block(Content::Tool(Box::new(call)), part)
    }

    /// The media type and the base64 of an attachment, if it has bytes. They lie in the attachment or in an asset.
    fn bytes_of(&self, attachment: &EventAttachment) -> Result<Option<(String, Text)>, MissingAsset> {
        let Some(id) = attachment.asset_id.str() else {
            if !attachment.data.is_present() {
                return Ok(None);
            }
            return Ok(Some((attachment.mime_type.text().into(), self.string(attachment.data))));
        };
        let stored = self.assets.and_then(|assets| assets.get(&*id)).ok_or(MissingAsset)?;
        let asset: EventAttachment = json::from_bytes(stored).map_err(|_| MissingAsset)?;
        let data = Text::encoded(stored.slice_ref(asset.data.json().as_bytes()), lenient::string);
        Ok(Some((asset.mime_type.str().unwrap_or(attachment.mime_type.text()).into(), data)))
    }
}

fn injected(label: &'static str, text: impl Into<Text>) -> Content {
    Content::Injected { label, text: text.into() }
}

impl AgentThread {
    pub fn add(&mut self, kind: &str, event: &SourceEvent, diagnostics: &mut Diagnostics) {
        let data = event.data;
        match kind {
            "user.message" => self.add_user_message(event, diagnostics),
            "assistant.message" => self.add_reply(event),
            "tool.execution_start" if self.is_migrated && !self.builder.calls.has_seen(&data.tool_call_id.text()) => {
                let block = event.call_block(data.tool_call_id, data.tool_name, data.arguments, TEXT);
                self.builder.push_call(block.sent_if(false), Some(event.line));
            }
            "tool.execution_complete" => self.add_result(event, diagnostics),
            "tool.user_requested" => {
                let command =
                    data.arguments.parse::<serde_json::Value>()["command"].as_str().unwrap_or_default().to_owned();
                self.commands.insert(data.tool_call_id.text().into(), command);
            }
            "system.notification" => {
                self.add_client_message(event, ClientMessage::Notification, event.string(data.content));
            }
            "skill.context_delivered" => self.add_skill_text(event, &data.content.text()),
            "session.error" => self.push(event.block(Content::Notice(event.string(data.message)), TEXT)),
            "session.compaction_start" => {
                // The summary belongs here, but comes only with a later event, and never if the compaction fails.
                self.compacting = Some(self.builder.push(BuilderEntry::Reserved));
            }
            "session.compaction_complete" => self.add_compaction(event),
            "session.context_cleared" => {
                let summary = event.block(Content::Summary(event.string(data.initial_message)), TEXT);
                self.compacting = None;
                self.builder.push(BuilderEntry::Compaction(CopilotCompaction { summary, quotes_prompts: false }));
            }
            "abort" => {
                for position in self.builder.calls.close_all() {
                    self.builder.call_mut(position).output = "(interrupted by the user)".into();
                }
            }
            _ => {}
        }
    }

    fn push(&mut self, block: Block) {
        self.builder.push_block(block);
    }

    /// Adds the text of a skill, inside the wrapper that the event gives it.
    pub fn add_skill_text(&mut self, event: &SourceEvent, text: &str) {
        let wrapped = format!("{}{text}{}", event.data.prefix.text(), event.data.suffix.text());
        self.add_client_message(event, ClientMessage::Skill, wrapped.into());
    }

    /// Adds text on the user's side that nobody typed.
    fn add_client_message(&mut self, event: &SourceEvent, kind: ClientMessage, text: Text) {
        if text.is_blank() {
            return;
        }
        let (label, purpose) = match kind {
            ClientMessage::Notification => ("Notification", ToolPurpose::Other),
            ClientMessage::Skill => ("Skill", ToolPurpose::Skill),
            ClientMessage::ShellCommand => ("Shell command", ToolPurpose::Other),
            ClientMessage::Other => ("Added by the client", ToolPurpose::Other),
        };
        let block = event.block(injected(label, text), TEXT).with_policy(ClonePolicy::Divisible);
        self.push(Block { purpose, ..block });
    }

    fn add_user_message(&mut self, event: &SourceEvent, diagnostics: &mut Diagnostics) {
        let data = event.data;
        let content = data.content.text();
        let transformed = data.transformed_content.str();
        let source = data.source.text();
        // A subagent's brief comes from its parent, and is its prompt.
        let is_brief = source.starts_with("agent-") && self.builder.entries.is_empty();
        if data.threadtrim.text() == SUMMARY {
            self.push(event.block(Content::Summary(event.string(data.content)), TEXT));
            return;
        }
        let is_from_user = matches!(&*source, "" | "user") || is_brief;
        // The client also sends messages that hold only its own markup.
        let is_only_markup = content.trim().is_empty()
            && data.attachments.list().is_empty()
            && transformed.as_ref().is_some_and(|sent| !sent.trim().is_empty());
        if !is_from_user || is_only_markup || data.is_autopilot_continuation.is_true() {
            let kind = if source.starts_with("skill") { ClientMessage::Skill } else { ClientMessage::Other };
            self.add_client_message(event, kind, (*transformed.unwrap_or(content)).into());
            return;
        }
        let message = PromptMarkup::new(&content, transformed.as_deref());
        // A steering message is one that was typed while the model worked.
        let is_steering =
            data.threadtrim.text() == marks::TYPED || (data.delivery.text() == "steering" && self.has_turn);
        if !is_steering {
            self.builder.push(BuilderEntry::Turn(event.time));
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
            let content = match self.read_attachment(event, attachment, diagnostics) {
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
            self.builder.push_problem(ProblemKind::EmptyContent, Some(event.line));
        }
    }

    /// The media type and the base64 of an attachment. One whose asset is missing is reported as a problem.
    fn read_attachment(
        &mut self,
        event: &SourceEvent,
        attachment: &EventAttachment,
        diagnostics: &mut Diagnostics,
    ) -> Option<(String, Text)> {
        let found = event.bytes_of(attachment);
        if found.is_err() && event.assets.is_some() {
            diagnostics.warn(format_args!("line {} names an attachment that is not in the log", event.line));
            self.builder.push_problem(ProblemKind::MissingAttachment, Some(event.line));
        }
        found.ok().flatten()
    }

    fn add_reply(&mut self, event: &SourceEvent) {
        const THINKING: usize = 1;
        const FIRST_CALL: usize = 2;
        let data = event.data;
        // A long reply is logged in chunks that share their call to the API.
        let api_call = data.api_call_id.str().map(String::from);
        if api_call.is_none() || api_call != self.api_call {
            let usage = self.usage.take().unwrap_or(Usage::new(0, data.output_tokens.count()));
            self.builder.push(BuilderEntry::Step(usage));
        }
        self.api_call = api_call;
        if data.reasoning_text.is_present() || data.reasoning_opaque.is_present() {
            // Only the thinking of Anthropic's models is sent again after a resume.
            let is_resent =
                data.reasoning_blocks.object().is_some_and(|blocks| blocks.provider.text().starts_with("anthropic"));
            let signature_chars =
                if is_resent { data.reasoning_opaque.json().len().try_into().unwrap_or(u32::MAX) } else { 0 };
            let thinking = event.block(Content::Thinking(event.string(data.reasoning_text)), THINKING);
            self.push(Block { signature_chars, ..thinking.sent_if(is_resent) });
        }
        if !data.content.text().trim().is_empty() {
            let reply = event.block(Content::Reply(event.string(data.content)), TEXT);
            self.push(Block { inserted: data.threadtrim_inserted.parse(), ..reply });
        }
        for (index, request) in data.tool_requests.items() {
            let mut block = event.call_block(request.tool_call_id, request.name, request.arguments, FIRST_CALL + index);
            // The writer finds the call in `toolRequests` by this index.
            block.origin.part = index;
            self.builder.push_call(block, Some(event.line));
        }
    }

    fn add_result(&mut self, event: &SourceEvent, diagnostics: &mut Diagnostics) {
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
            self.add_client_message(event, ClientMessage::ShellCommand, text.into());
            return;
        }
        let mut images = Vec::new();
        for attachment in result.iter().flat_map(|result| result.binary_results_for_llm.objects()) {
            if let Some((media_type, data)) = self.read_attachment(event, attachment, diagnostics) {
                images.push(Image::from_base64(&media_type, data));
            }
        }
        if !self.builder.calls.has_seen(&id) {
            // The result answers no call, so it is shown in a call of its own.
            self.builder.push_problem(ProblemKind::OrphanResult, Some(event.line));
            let block = event.call_block(data.tool_call_id, data.tool_name, Raw::default(), TEXT);
            self.builder.push_call(block.sent_if(false), Some(event.line));
        }
        // The call is closed if this result came after an interrupt, or is a second one. The client sends neither.
        let Some(position) = self.builder.calls.close(&id) else { return };
        let call = self.builder.call_mut(position);
        call.output = output;
        call.failed = failed || tools::has_failed_command(call);
        call.images = images;
        call.user_words = tools::user_words(call);
        call.result = Some(RecordPosition { record: event.record, part: 0 });
    }

    fn add_compaction(&mut self, event: &SourceEvent) {
        let start = self.compacting.take();
        if !event.data.success.is_true() {
            return;
        }
        let summary = event.block(Content::Summary(event.string(event.data.summary_content)), TEXT);
        let compaction = BuilderEntry::Compaction(CopilotCompaction { summary, quotes_prompts: true });
        let Some(start) = start else {
            self.builder.push(compaction);
            return;
        };
        self.builder.entries[start] = compaction;
        // The compaction ran in the background, and the requests made meanwhile still held what it replaced.
        for entry in &mut self.builder.entries[start..] {
            if let BuilderEntry::Step(usage) = entry {
                usage.input = None;
            }
        }
    }
}
