//! Streams the lines of a thread: those that it takes over from earlier rollouts, and then its own.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;

use super::bases::{self, BaseEnd, BaseSegment};
use super::header::{HistoryBase, RolloutHeader};
use super::rollouts::RolloutName;
use super::settings::ThreadSettings;
use super::thread::{CodexThread, LinePosition, MessageMark};
use super::usage::UsageCollector;
use super::wire::{self, EventPayload, RolloutLine, SessionMeta};
use super::{CodexLog, STORE, assemble, working_folder};
use crate::files::{self, TextFile};
use crate::json::lenient::Raw;
use crate::json::records::RecordState;
use crate::json::stream::{self, LogRecord, LogSink};
use crate::model::{Conversation, Diagnostics, ProblemKind, Usage};
use crate::source::{self, ActivityPeriod, Prepare, ReadDepth};
use crate::{ErrorCode, Progress, Result, limits};

/// The types of line that change nothing in the history.
const BOOKKEEPING: [&str; 4] =
    ["world_state", "token_usage_record", "session_state", "inter_agent_communication_metadata"];

struct CodexReader<'a> {
    path: &'a Path,
    depth: ReadDepth,
    prepare: Prepare<'a>,
    progress: &'a Progress,
    conversation: Conversation,
    diagnostics: Diagnostics,
    thread: CodexThread,
    /// The payload of the file's own `session_meta`.
    meta: Option<Bytes>,
    settings: ThreadSettings,
    usage: UsageCollector,
    /// The thread of each subagent, by the id of the call that started it.
    subagents: HashMap<String, String>,
    /// The earlier rollout that is being read, and where its part ends.
    base: Option<(PathBuf, BaseEnd)>,
    /// How many records have been read, those of earlier rollouts included.
    records: usize,
    /// Whether the header says that the lines are numbered with ordinals.
    is_paginated: bool,
    /// The last of the file's own lines, and its ordinal.
    last: Option<(usize, Option<u64>)>,
    period: ActivityPeriod,
}

pub fn read(
    path: &Path,
    file: TextFile,
    depth: ReadDepth,
    prepare: Prepare,
    progress: &Progress,
) -> Result<Conversation> {
    let mut reader = CodexReader::new(path, &file, depth, prepare, progress);
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    let CodexReader {
        mut conversation,
        mut diagnostics,
        thread,
        meta,
        settings,
        usage,
        subagents,
        records,
        is_paginated,
        last,
        period,
        ..
    } = reader;
    if records == 0 {
        return Err(source::not_a_session(path, diagnostics.first_warning()));
    }
    let named = RolloutName::parse(path).map(|name| name.thread);
    let stated = conversation.stated_id.as_deref().map(str::to_ascii_lowercase);
    // The client resumes only a rollout whose header agrees with its name, and whose last line has an ordinal.
    if meta.is_none() || named.as_ref().is_some_and(|named| stated.as_ref() != Some(named)) {
        diagnostics.problem(ProblemKind::RefusedEvent, Some(1));
    }
    if let Some((line, None)) = last
        && is_paginated
    {
        diagnostics.problem(ProblemKind::RefusedEvent, Some(line));
    }
    if let Some(id) = named.or(stated.filter(|id| uuid::Uuid::try_parse(id).is_ok())) {
        conversation.id = id;
    }
    period.apply_to(&mut conversation);
    usage.attach_to(&mut conversation);
    let items = assemble::assemble(thread, &mut conversation, &mut diagnostics);
    conversation.set_store_data(CodexLog { meta: meta.unwrap_or_default(), items, settings, subagents });
    diagnostics.attach_to(&mut conversation);
    Ok(conversation)
}

impl LogSink for CodexReader<'_> {
    type Fields<'a> = RolloutLine<'a>;

    fn take(&mut self, record: LogRecord, line: RolloutLine) -> Result<ControlFlow<()>> {
        self.progress.check()?;
        let time = line.time();
        let ordinal = line.ordinal.json().parse::<u64>().ok();
        if record.standing == RecordState::Salvaged && !(time.is_some() && line.payload.is_present()) {
            return Ok(ControlFlow::Continue(()));
        }
        match self.base {
            Some((_, BaseEnd::Ordinal(end))) if ordinal >= Some(end) => return Ok(ControlFlow::Continue(())),
            Some(_) => {}
            None => self.check_line(&record, ordinal),
        }
        self.records += 1;
        self.period.include(time);
        let position = LinePosition { ordinal: self.records, line: self.base.is_none().then_some(record.line), time };
        self.read_line(&line, record.json, position)?;
        source::check_memory_limit(self.path, self.thread.kept_bytes)?;
        Ok(ControlFlow::Continue(()))
    }

    fn accept_split_record(&mut self, line: usize) -> bool {
        self.diagnostics.problem(ProblemKind::SplitRecord, self.base.is_none().then_some(line));
        true
    }

    fn torn(&mut self, line: usize, cause: String) {
        match &self.base {
            None => self.diagnostics.torn(line, cause),
            Some((base, _)) => {
                self.diagnostics.problem(ProblemKind::TornLog, None);
                self.diagnostics.warn(format_args!("line {line} of {} was skipped: {cause}", base.display()));
            }
        }
    }
}

impl<'a> CodexReader<'a> {
    fn new(path: &'a Path, file: &TextFile, depth: ReadDepth, prepare: Prepare<'a>, progress: &'a Progress) -> Self {
        Self {
            path,
            depth,
            prepare,
            progress,
            conversation: Conversation::new(&STORE, path, &file.metadata),
            diagnostics: Diagnostics::default(),
            thread: CodexThread::new(depth),
            meta: None,
            settings: ThreadSettings::default(),
            usage: UsageCollector::default(),
            subagents: HashMap::default(),
            base: None,
            records: 0,
            is_paginated: false,
            last: None,
            period: ActivityPeriod::default(),
        }
    }

    /// Notes the damage that makes the client skip one of the file's own lines.
    fn check_line(&mut self, record: &LogRecord, ordinal: Option<u64>) {
        let previous = self.last.and_then(|(_, ordinal)| ordinal);
        self.last = Some((record.line, ordinal));
        if record.standing == RecordState::Spliced {
            self.diagnostics.problem(ProblemKind::TornLog, Some(record.line));
        }
        if record.had_half_emoji {
            self.diagnostics.problem(ProblemKind::HalfEmoji, Some(record.line));
        }
        if ordinal.is_some() && ordinal <= previous {
            self.diagnostics.problem(ProblemKind::ReusedId, Some(record.line));
        }
    }

    fn read_line(&mut self, line: &RolloutLine, json: &str, position: LinePosition) -> Result<()> {
        match &*line.r#type.text() {
            // The first clients wrote a bare header, and then bare items.
            "" if !line.payload.is_present() => {}
            _ if !line.payload.is_present() => self.thread.add_item(json, None, position),
            "session_meta" if self.base.is_none() && self.meta.is_none() => {
                return self.read_meta(line.payload, position);
            }
            "session_meta" => {}
            "response_item" => {
                if position.time.is_none() {
                    self.thread.add_problem(ProblemKind::MalformedContent, position);
                }
                self.thread.add_item(line.payload.json(), MessageMark::parse(&line.threadtrim.text()), position);
            }
            "compacted" => self.thread.add_compaction(&line.payload.parse(), position),
            "event_msg" => {
                let event: EventPayload = line.payload.parse();
                match &*event.r#type.text() {
                    "token_count" if self.base.is_none() => self.usage.add_token_count(line.payload, position.time),
                    "thread_settings_applied" => self.usage.add_settings(event.thread_settings),
                    _ => {}
                }
                self.read_event(&event, position);
            }
            "token_usage_record" if self.base.is_none() => self.usage.add_record(line.payload, position.time),
            "turn_context" => {
                if self.depth == ReadDepth::Full {
                    self.settings.add_turn_context(line.payload);
                }
                let context: SessionMeta = line.payload.parse();
                self.usage.set_model(context.model);
                self.conversation.model = context.model.str().map(String::from).or(self.conversation.model.take());
                self.read_folder(context.cwd);
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => self.diagnostics.unknown_type(kind),
        }
        Ok(())
    }

    fn read_meta(&mut self, payload: Raw, position: LinePosition) -> Result<()> {
        let meta: SessionMeta = payload.parse();
        if [meta.id, meta.cwd, meta.originator, meta.cli_version].iter().any(|member| member.str().is_none()) {
            self.diagnostics.problem(ProblemKind::RefusedEvent, position.line);
        }
        let header = RolloutHeader::from_meta(&meta);
        self.usage.set_header(payload, &header);
        let RolloutHeader { cwd, is_subagent, base, .. } = header;
        self.meta = Some(Bytes::copy_from_slice(payload.json().as_bytes()));
        self.is_paginated = meta.history_mode.text() == "paginated";
        self.conversation.stated_id = meta.id.str().map(String::from);
        self.conversation.project_path = cwd;
        self.conversation.is_subagent = is_subagent;
        self.conversation.is_headless = meta.source.text() == "exec";
        base.map_or(Ok(()), |base| self.read_bases(base))
    }

    /// Reads the parts of earlier rollouts with which the thread begins.
    fn read_bases(&mut self, base: HistoryBase) -> Result<()> {
        let mut chain = bases::follow(self.path, base);
        for part in &chain.parts {
            self.conversation.earlier_files.push(part.rollout.path.clone());
            match self.read_segment(part) {
                Err(error) if error.code() == ErrorCode::Cancelled => return Err(error),
                Err(error) => chain.faults.push(format!("its earlier part is not whole: {error}")),
                Ok(()) => {}
            }
        }
        self.base = None;
        for fault in chain.faults {
            self.diagnostics.problem(ProblemKind::BrokenBase, None);
            self.diagnostics.warn(fault);
        }
        Ok(())
    }

    /// Reads one earlier rollout up to the point from which the thread goes on.
    fn read_segment(&mut self, BaseSegment { rollout, end }: &BaseSegment) -> Result<()> {
        let path = &rollout.path;
        let TextFile { reader, metadata } = files::open_log(path, limits::STREAMED_FILE_BYTES)?;
        let bytes = if let BaseEnd::Byte(bytes) = *end { bytes } else { u64::MAX };
        let file = (self.prepare)(path, TextFile { reader: Box::new(reader.take(bytes)), metadata })?;
        self.base = Some((path.clone(), *end));
        stream::read(path, file.reader, self)?;
        // What follows in a fork's base is another thread's future, and nothing that this one left behind.
        let is_rewind = self.conversation.stated_id.as_ref() == Some(&rollout.name.thread);
        if is_rewind
            && self.depth == ReadDepth::Full
            && let BaseEnd::Byte(bytes) = *end
        {
            let rest = bases::open_at(path, bytes)?;
            let mut abandoned = CodexReader::new(path, &rest, ReadDepth::Prompts, self.prepare, self.progress);
            abandoned.base = self.base.clone();
            stream::read(path, rest.reader, &mut abandoned)?;
            self.conversation.rewound_prompts += abandoned.thread.turn_count();
        }
        Ok(())
    }

    fn link_subagent(&mut self, call: Raw, thread: Raw) {
        if let Some((call, thread)) = call.str().zip(thread.str()) {
            self.subagents.insert(call.into_owned(), thread.to_ascii_lowercase());
        }
    }

    fn read_settings(&mut self, event: &EventPayload) {
        if self.depth == ReadDepth::Full {
            let names_thread = self.conversation.stated_id.as_deref() == Some(&*event.thread_id.text());
            self.settings.add_event(event.thread_settings, names_thread);
        }
        self.read_folder(event.thread_settings.parse::<SessionMeta>().cwd);
    }

    /// A fork may work in another folder than its base did.
    fn read_folder(&mut self, cwd: Raw) {
        if self.base.is_none() || self.conversation.project_path.is_none() {
            working_folder::update(&mut self.conversation.project_path, &cwd.text());
        }
    }

    fn read_event(&mut self, event: &EventPayload, position: LinePosition) {
        let window = event.info.object().map_or(event.model_context_window, |info| info.model_context_window).count();
        if window > 0 {
            self.conversation.window = Some(window);
        }
        match &*event.r#type.text() {
            "task_started" | "turn_started" => self.thread.start_task(),
            "task_complete" | "turn_complete" | "turn_aborted" => self.thread.end_task(),
            "user_message" => self.thread.add_displayed_text(&event.message.text()),
            "item_completed" => match event.item.object().map(|item| (item.r#type.text(), item)) {
                Some((kind, item)) if kind == "UserMessage" => {
                    self.thread.add_displayed_text(&wire::decode_text(item.content.json().as_bytes()));
                }
                Some((kind, item)) if kind == "CommandExecution" => self.thread.add_exit_code(item.exit_code),
                Some((kind, item)) if kind == "SubAgentActivity" => self.link_subagent(item.id, item.agent_thread_id),
                _ => {}
            },
            "exec_command_end" => self.thread.add_exit_code(event.exit_code),
            "sub_agent_activity" => self.link_subagent(event.event_id, event.agent_thread_id),
            "thread_settings_applied" => self.read_settings(event),
            "token_count" => {
                if let Some(counts) = event.info.object().and_then(|info| info.last_token_usage.object()) {
                    let reasoning = counts.reasoning_output_tokens;
                    let thinking = reasoning.is_present().then(|| reasoning.count());
                    let usage = Usage::new(counts.input_tokens.count(), counts.output_tokens.count());
                    self.thread.add_usage(Usage { thinking, ..usage });
                }
            }
            "thread_rolled_back" => {
                self.conversation.rewound_prompts += self.thread.roll_back(event.num_turns.count() as usize);
            }
            "thread_name_updated" if self.base.is_none() => {
                self.conversation.title = event.thread_name.str().map(String::from);
            }
            "error" => self.thread.add_notice(&event.message.text(), position),
            _ => {}
        }
    }
}
