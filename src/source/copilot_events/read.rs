//! Streams a session's events, and hands each to the thread of its agent.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;

use super::event::{self, Data, Event};
use super::thread::{Incoming, Thread};
use super::{LOG, Log, STORE, Stored, assemble};
use crate::files::TextFile;
use crate::json::lenient::Raw;
use crate::json::records::Standing;
use crate::json::stream::{self, Record, Sink};
use crate::model::{Conversation, Diagnostics, ProblemKind, Usage};
use crate::source::{self, Period, ReadDepth};
use crate::{Progress, Result, json};

/// The producer of a Local chat that was moved here. Its tool events stand alone, and are not sent.
const MIGRATION: &str = "vscode-copilot-migration";

/// The events that a thread takes.
const SPOKEN: [&str; 11] = [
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

/// The others whose `data` matters.
const DESCRIBING: [&str; 8] = [
    "session.start",
    "session.resume",
    "session.context_changed",
    "session.model_change",
    "session.usage_record",
    "session.shutdown",
    "session.binary_asset",
    "subagent.started",
];

struct Reader {
    path: PathBuf,
    depth: ReadDepth,
    progress: Progress,
    conversation: Conversation,
    diagnostics: Diagnostics,
    log: Log,
    main: Thread,
    /// Subagents, by the id of the call that started each.
    agents: HashMap<String, Thread>,
    /// That id, by the agent's own.
    starters: HashMap<String, String>,
    records: usize,
    kept_bytes: u64,
    has_start: bool,
    period: Period,
}

pub fn read(path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    let mut conversation = Conversation::new(&STORE, path, &file.metadata);
    if path.ends_with(LOG)
        && let Some(folder) = std::path::absolute(path).ok().as_deref().and_then(Path::parent)
    {
        conversation.id = source::file_name(folder);
    }
    let mut reader = Reader {
        path: path.to_owned(),
        depth,
        progress: progress.clone(),
        conversation,
        diagnostics: Diagnostics::default(),
        log: Log::default(),
        main: Thread::default(),
        agents: HashMap::default(),
        starters: HashMap::default(),
        records: 0,
        kept_bytes: 0,
        has_start: false,
        period: Period::default(),
    };
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    let Reader { mut conversation, mut diagnostics, log, main, agents, records, has_start, period, .. } = reader;
    if records == 0 {
        return Err(source::not_a_session(path, diagnostics.first_warning()));
    }
    if !has_start {
        diagnostics.problem(ProblemKind::RefusedEvent, Some(1));
    }
    period.date(&mut conversation);
    assemble::assemble(main, agents, &mut conversation, &mut diagnostics);
    conversation.set_store_data(log);
    diagnostics.attach_to(&mut conversation);
    Ok(conversation)
}

impl Sink for Reader {
    type Fields<'a> = Event<'a>;

    /// The client reads half an emoji as U+FFFD too, so that is no damage here.
    fn take(&mut self, record: Record, event: Event) -> Result<()> {
        self.progress.check()?;
        match record.standing {
            Standing::Salvaged if !event.has_envelope() => return Ok(()),
            Standing::Spliced => self.diagnostics.problem(ProblemKind::TornLog, Some(record.line)),
            Standing::Apart | Standing::Salvaged => {}
        }
        self.records += 1;
        if !event.has_envelope() || event.r#type.str().is_none() {
            self.diagnostics.problem(ProblemKind::RefusedEvent, Some(record.line));
        }
        self.period.include(event.time());
        self.event(&event, record.line);
        source::check_kept(&self.path, self.kept_bytes)
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.diagnostics.torn(line, cause);
    }
}

impl Reader {
    fn event(&mut self, event: &Event, line: usize) {
        let kind = event.r#type.text();
        if DESCRIBING.contains(&&*kind) {
            self.describe(&kind, event, line);
        } else if SPOKEN.contains(&&*kind) {
            let is_wanted = match self.depth {
                ReadDepth::Prompts => kind == "user.message" && !event.agent_id.is_present(),
                ReadDepth::Prose => !event.agent_id.is_present(),
                ReadDepth::Full => true,
            };
            if is_wanted {
                self.spoken(&kind, event, line);
            }
        } else if !event::is_bookkeeping(&kind) {
            self.diagnostics.unknown_type(&kind);
        }
    }

    fn spoken(&mut self, kind: &str, event: &Event, line: usize) {
        let stored = Bytes::copy_from_slice(event.data.json().as_bytes());
        let data: Data = json::from_bytes(&stored).unwrap_or_default();
        if !has_required_members(kind, &data) {
            self.diagnostics.problem(ProblemKind::RefusedEvent, Some(line));
        }
        let starter = event.agent_id.str().map(|agent| self.starters.get(&*agent).map_or(agent, |call| call.into()));
        let thread = match starter.or(data.parent_tool_call_id.str()).map(Cow::into_owned) {
            Some(call) => self.agents.entry(call).or_default(),
            None => {
                if let Some(model) = data.model.str()
                    && kind == "assistant.message"
                {
                    self.conversation.model = Some(model.into_owned());
                }
                self.conversation.window = count(data.token_limit).or(self.conversation.window);
                &mut self.main
            }
        };
        let record = self.log.events.len();
        let time = event.time();
        let assets = (self.depth == ReadDepth::Full).then_some(&self.log.assets);
        let incoming = Incoming { data: &data, stored: &stored, record, ordinal: self.records, line, time, assets };
        thread.add(kind, &incoming, &mut self.diagnostics);
        if self.depth == ReadDepth::Full {
            self.kept_bytes += stored.len() as u64;
            self.log.events.push(Stored { data: stored.clone(), time });
        }
    }

    fn describe(&mut self, kind: &str, event: &Event, line: usize) {
        let data: Data = event.data.parse();
        let keep = || Bytes::copy_from_slice(event.data.json().as_bytes());
        let conversation = &mut self.conversation;
        match kind {
            "session.binary_asset" if self.depth == ReadDepth::Full => {
                self.kept_bytes += event.data.json().len() as u64;
                self.log.assets.insert(data.asset_id.text().into_owned(), keep());
            }
            "subagent.started" => {
                self.starters.insert(event.agent_id.text().into_owned(), data.tool_call_id.text().into_owned());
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
                self.main.shows_lone_calls = data.producer.text() == MIGRATION;
                conversation.stated_id = data.session_id.str().map(String::from);
            }
            "session.usage_record" => {
                // The client also records its own calls, such as those that write a title or a summary.
                let is_own = |counts: &&event::Counts| {
                    counts
                        .interaction_type
                        .str()
                        .is_none_or(|kind| kind == "conversation-agent" || kind == "conversation-user")
                };
                if let Some(counts) = data.usage.object().filter(is_own) {
                    let usage = Usage::new(counts.input_tokens.count(), counts.output_tokens.count());
                    self.main.usage = Some(Usage { thinking: count(counts.reasoning_tokens), ..usage });
                    conversation.window = count(counts.max_prompt_tokens).or(conversation.window);
                }
            }
            "session.shutdown" => {
                let stated = count(data.system_tokens).map(|system| system + data.tool_definitions_tokens.count());
                conversation.overhead = stated.or(conversation.overhead);
            }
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

fn count(number: Raw) -> Option<u64> {
    Some(number.count()).filter(|&count| count > 0)
}

/// Whether an event has what the client's schema demands of its type.
fn has_required_members(kind: &str, data: &Data) -> bool {
    let is_string = |member: Raw| member.json().starts_with('"');
    match kind {
        "user.message" | "system.notification" => is_string(data.content),
        "assistant.message" => {
            let is_whole = |request: &event::Request| is_string(request.tool_call_id) && is_string(request.name);
            is_string(data.content) && is_string(data.message_id) && data.tool_requests.objects().all(is_whole)
        }
        "tool.execution_complete" => is_string(data.tool_call_id) && matches!(data.success.json(), "true" | "false"),
        _ => true,
    }
}
