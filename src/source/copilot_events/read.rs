//! Streams a session's events, and hands each to the thread of its agent.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::thread::{AgentThread, SourceEvent};
use super::usage::UsageCollector;
use super::wire::{self, CopilotEvent, EventData};
use super::{EventLog, LOG_FILE, STORE, StoredEvent, assemble};
use crate::files::TextFile;
use crate::json::lenient::Raw;
use crate::json::records::RecordState;
use crate::json::stream::{self, LogRecord, LogSink};
use crate::model::{Conversation, Diagnostics, ProblemKind, Usage};
use crate::source::{self, ActivityPeriod, ReadDepth};
use crate::{Progress, Result, json, text};

/// The producer of a Local chat that was moved here. Its tool events stand alone, and are not sent.
const MIGRATION: &str = "vscode-copilot-migration";

/// The types of event that add to the conversation.
const CONVERSATION_EVENTS: [&str; 14] = [
    "skill.invoked",
    "skill.context_delivered",
    "skill.context_delivered_ref",
    "user.message",
    "assistant.message",
    "tool.execution_start",
    "tool.execution_complete",
    "tool.user_requested",
    "system.notification",
    "session.error",
    "session.compaction_start",
    "session.compaction_complete",
    "session.context_cleared",
    "abort",
];

/// The types of event that describe the session, such as its model and its folder.
const SESSION_EVENTS: [&str; 8] = [
    "session.start",
    "session.resume",
    "session.context_changed",
    "session.model_change",
    "session.usage_record",
    "session.shutdown",
    "session.binary_asset",
    "subagent.started",
];

struct EventLogReader {
    path: PathBuf,
    depth: ReadDepth,
    progress: Progress,
    conversation: Conversation,
    diagnostics: Diagnostics,
    log: EventLog,
    main: AgentThread,
    /// Subagents, by the id of the call that started each.
    agents: HashMap<String, AgentThread>,
    /// The id of the call that started each subagent, by the subagent's own id.
    starting_calls: HashMap<String, String>,
    skills: SkillTexts,
    usage: UsageCollector,
    records: usize,
    kept_bytes: u64,
    has_start: bool,
    period: ActivityPeriod,
}

/// The texts of the skills so far. An event that delivers one to the model names it by its hash.
#[derive(Default)]
struct SkillTexts {
    by_hash: HashMap<String, String>,
    /// The newest of each skill, by the `source` of its deliveries. Redaction changes a text, and so its hash.
    by_source: HashMap<String, String>,
}

impl SkillTexts {
    fn add(&mut self, name: Option<&str>, content: &str) {
        self.by_hash.insert(format!("sha256:{}", text::hex(&Sha256::digest(content))), content.to_owned());
        if let Some(name) = name {
            self.by_source.insert(format!("skill-{name}"), content.to_owned());
        }
    }

    fn get(&self, hash: &str, source: &str) -> Option<&String> {
        self.by_hash.get(hash).or_else(|| self.by_source.get(source))
    }
}

pub fn read(path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    let mut conversation = Conversation::new(&STORE, path, &file.metadata);
    if path.ends_with(LOG_FILE)
        && let Some(folder) = std::path::absolute(path).ok().as_deref().and_then(Path::parent)
    {
        conversation.id = source::file_name(folder);
    }
    let mut reader = EventLogReader {
        path: path.to_owned(),
        depth,
        progress: progress.clone(),
        conversation,
        diagnostics: Diagnostics::default(),
        log: EventLog::default(),
        main: AgentThread::default(),
        agents: HashMap::default(),
        starting_calls: HashMap::default(),
        skills: SkillTexts::default(),
        usage: UsageCollector::default(),
        records: 0,
        kept_bytes: 0,
        has_start: false,
        period: ActivityPeriod::default(),
    };
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    let EventLogReader {
        mut conversation,
        mut diagnostics,
        log,
        main,
        mut agents,
        starting_calls,
        usage,
        records,
        has_start,
        period,
        ..
    } = reader;
    if records == 0 {
        return Err(source::not_a_session(path, diagnostics.first_warning()));
    }
    if !has_start {
        diagnostics.problem(ProblemKind::RefusedEvent, Some(1));
    }
    period.apply_to(&mut conversation);
    let usage = usage.finish();
    conversation.set_usage(usage.log);
    for (agent, records) in usage.by_agent {
        if let Some(thread) = agents.get_mut(starting_calls.get(&agent).unwrap_or(&agent)) {
            thread.usage_records = records;
        }
    }
    assemble::assemble(main, agents, &mut conversation, &mut diagnostics);
    conversation.set_store_data(log);
    diagnostics.attach_to(&mut conversation);
    Ok(conversation)
}

impl LogSink for EventLogReader {
    type Fields<'a> = CopilotEvent<'a>;

    /// The client reads half an emoji as U+FFFD too, so that is no damage here.
    fn take(&mut self, record: LogRecord, event: CopilotEvent) -> Result<ControlFlow<()>> {
        self.progress.check()?;
        match record.standing {
            RecordState::Salvaged if !event.has_envelope() => return Ok(ControlFlow::Continue(())),
            RecordState::Spliced => self.diagnostics.problem(ProblemKind::TornLog, Some(record.line)),
            RecordState::Apart | RecordState::Salvaged => {}
        }
        self.records += 1;
        if !event.has_envelope() || event.r#type.str().is_none() {
            self.diagnostics.problem(ProblemKind::RefusedEvent, Some(record.line));
        }
        self.period.include(event.time());
        self.read_event(&event, record.line);
        source::check_memory_limit(&self.path, self.kept_bytes)?;
        Ok(ControlFlow::Continue(()))
    }

    fn accept_split_record(&mut self, line: usize) -> bool {
        self.diagnostics.problem(ProblemKind::SplitRecord, Some(line));
        true
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.diagnostics.torn(line, cause);
    }
}

impl EventLogReader {
    fn read_event(&mut self, event: &CopilotEvent, line: usize) {
        let kind = event.r#type.text();
        self.usage.add_event(&kind, event);
        if self.depth == ReadDepth::Full && !event.agent_id.is_present() {
            self.log.settings.add(&kind, event.data);
        }
        if SESSION_EVENTS.contains(&&*kind) {
            self.read_session_event(&kind, event, line);
        } else if CONVERSATION_EVENTS.contains(&&*kind) {
            let is_wanted = match self.depth {
                ReadDepth::Prompts => kind == "user.message" && !event.agent_id.is_present(),
                ReadDepth::Prose => !event.agent_id.is_present(),
                ReadDepth::Full => true,
            };
            if is_wanted {
                self.read_conversation_event(&kind, event, line);
            }
        } else if !wire::is_bookkeeping(&kind) {
            self.diagnostics.unknown_type(&kind);
        }
    }

    /// Hands an event to the thread of its agent, and stores it for the writer.
    fn read_conversation_event(&mut self, kind: &str, event: &CopilotEvent, line: usize) {
        let stored = Bytes::copy_from_slice(event.data.json().as_bytes());
        let data: EventData = json::from_bytes(&stored).unwrap_or_default();
        if !has_required_members(kind, &data) {
            self.diagnostics.problem(ProblemKind::RefusedEvent, Some(line));
        }
        if let Some(text) = data.content.str().filter(|_| kind.starts_with("skill.")) {
            self.skills.add(data.name.str().as_deref(), &text);
        }
        let starting_call =
            event.agent_id.str().map(|agent| self.starting_calls.get(&*agent).map_or(agent, |call| call.into()));
        let thread = match starting_call.or(data.parent_tool_call_id.str()).map(Cow::into_owned) {
            Some(call) => self.agents.entry(call).or_default(),
            None => {
                if let Some(model) = data.model.str()
                    && kind == "assistant.message"
                {
                    self.conversation.model = Some(model.into_owned());
                }
                self.conversation.window = positive_count(data.token_limit).or(self.conversation.window);
                if kind == "session.compaction_start" {
                    self.conversation.overhead = stated_overhead(&data).or(self.conversation.overhead);
                }
                &mut self.main
            }
        };
        let record = self.log.events.len();
        let time = event.time();
        let assets = (self.depth == ReadDepth::Full).then_some(&self.log.assets);
        let source_event =
            SourceEvent { data: &data, stored: &stored, record, ordinal: self.records, line, time, assets };
        if kind == "skill.context_delivered_ref" {
            match self.skills.get(&data.content_id.text(), &data.source.text()) {
                Some(text) => thread.add_skill_text(&source_event, text),
                None => self.diagnostics.warn(format_args!("line {line} names a skill text that is not in the log")),
            }
        } else {
            thread.add(kind, &source_event, &mut self.diagnostics);
        }
        if self.depth == ReadDepth::Full {
            self.kept_bytes += stored.len() as u64;
            self.log.events.push(StoredEvent { data: stored.clone(), time });
        }
    }

    /// Takes what an event says about the session as a whole.
    fn read_session_event(&mut self, kind: &str, event: &CopilotEvent, line: usize) {
        let data: EventData = event.data.parse();
        let keep = || Bytes::copy_from_slice(event.data.json().as_bytes());
        let conversation = &mut self.conversation;
        match kind {
            "session.binary_asset" if self.depth == ReadDepth::Full => {
                self.kept_bytes += event.data.json().len() as u64;
                self.log.assets.insert(data.asset_id.text().into_owned(), keep());
            }
            "subagent.started" => {
                self.starting_calls.insert(event.agent_id.text().into_owned(), data.tool_call_id.text().into_owned());
            }
            "session.usage_record" if let Some(agent) = event.agent_id.str() => {
                let call = self.starting_calls.get(&*agent).map_or(&*agent, String::as_str);
                if let Some(thread) = self.agents.get_mut(call) {
                    thread.usage = data.usage.object().map(step_usage);
                }
                return;
            }
            _ if event.agent_id.is_present() => return,
            "session.start" if !self.has_start => {
                let required = [data.session_id, data.producer, data.copilot_version, data.start_time];
                if required.iter().any(|member| member.str().is_none())
                    || data.version.number().is_none()
                    || self.records > 1
                {
                    self.diagnostics.problem(ProblemKind::RefusedEvent, Some(line));
                }
                self.has_start = true;
                self.log.start = keep();
                self.main.is_migrated = data.producer.text() == MIGRATION;
                conversation.stated_id = data.session_id.str().map(String::from);
            }
            "session.usage_record" => {
                // The client also records its own calls, such as those that write a title or a summary.
                let is_own = |counts: &&wire::CopilotUsage| {
                    counts
                        .interaction_type
                        .str()
                        .is_none_or(|kind| kind == "conversation-agent" || kind == "conversation-user")
                };
                if let Some(counts) = data.usage.object().filter(is_own) {
                    self.main.usage = Some(step_usage(counts));
                    conversation.window = positive_count(counts.max_prompt_tokens).or(conversation.window);
                }
            }
            "session.shutdown" => conversation.overhead = stated_overhead(&data).or(conversation.overhead),
            _ => {}
        }
        if let Some(model) = data.new_model.str().or(data.selected_model.str()) {
            conversation.model = Some(model.into_owned());
        }
        if let Some(cwd) = data.context.object().map_or(data.cwd, |context| context.cwd).str() {
            conversation.project_path = Some(cwd.into_owned());
        }
    }
}

/// The tokens of the system prompt and the tools, where an event states them.
fn stated_overhead(data: &EventData) -> Option<u64> {
    positive_count(data.system_tokens).map(|system| system + data.tool_definitions_tokens.count())
}

fn step_usage(counts: &wire::CopilotUsage) -> Usage {
    let usage = Usage::new(counts.input_tokens.count(), counts.output_tokens.count());
    Usage { thinking: positive_count(counts.reasoning_tokens), ..usage }
}

/// A count that is there and is not zero.
fn positive_count(number: Raw) -> Option<u64> {
    Some(number.count()).filter(|&count| count > 0)
}

/// Whether an event has what the client's schema demands of its type.
fn has_required_members(kind: &str, data: &EventData) -> bool {
    let is_string = |member: Raw| member.json().starts_with('"');
    match kind {
        "user.message" | "system.notification" => is_string(data.content),
        "assistant.message" => {
            let is_whole = |request: &wire::ToolRequest| is_string(request.tool_call_id) && is_string(request.name);
            is_string(data.content) && is_string(data.message_id) && data.tool_requests.objects().all(is_whole)
        }
        "tool.execution_complete" => is_string(data.tool_call_id) && matches!(data.success.json(), "true" | "false"),
        _ => true,
    }
}
