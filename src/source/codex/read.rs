//! Streams the lines of a thread: those that it takes over from earlier rollouts, and then its own.

use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::bases::{self, End, Part};
use super::head::{Base, Head};
use super::line::{self, Event, Line, Meta};
use super::rollouts::Name;
use super::thread::{Place, Thread};
use super::{Log, STORE, assemble};
use crate::files::{self, TextFile};
use crate::json::lenient::Raw;
use crate::json::records::Standing;
use crate::json::stream::{self, Record, Sink};
use crate::model::{Conversation, Diagnostics, ProblemKind, Usage};
use crate::source::{self, Period, Prepare, ReadDepth};
use crate::{ErrorCode, Progress, Result, limits};

/// The types of line that change nothing in the history.
const BOOKKEEPING: [&str; 3] = ["world_state", "token_usage_record", "session_state"];

struct Reader<'a> {
    path: &'a Path,
    depth: ReadDepth,
    prepare: Prepare<'a>,
    progress: &'a Progress,
    conversation: Conversation,
    diagnostics: Diagnostics,
    thread: Thread,
    meta: Option<Bytes>,
    /// The earlier rollout that is being read, and where its part ends.
    base: Option<(PathBuf, End)>,
    /// Those of earlier rollouts included.
    records: usize,
    is_paginated: bool,
    /// The last of the file's own lines, and its ordinal.
    last: Option<(usize, Option<u64>)>,
    period: Period,
}

pub fn read(
    path: &Path,
    file: TextFile,
    depth: ReadDepth,
    prepare: Prepare,
    progress: &Progress,
) -> Result<Conversation> {
    let mut reader = Reader::new(path, &file, depth, prepare, progress);
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    let Reader { mut conversation, mut diagnostics, thread, meta, records, is_paginated, last, period, .. } = reader;
    if records == 0 {
        return Err(source::not_a_session(path, diagnostics.first_warning()));
    }
    let named = Name::of(path).map(|name| name.thread);
    let stated = conversation.stated_id.as_deref().map(str::to_ascii_lowercase);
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
    period.date(&mut conversation);
    let items = assemble::assemble(thread, &mut conversation, &mut diagnostics);
    conversation.set_store_data(Log { meta: meta.unwrap_or_default(), items });
    diagnostics.attach_to(&mut conversation);
    Ok(conversation)
}

impl Sink for Reader<'_> {
    type Fields<'a> = Line<'a>;

    fn take(&mut self, record: Record, line: Line) -> Result<()> {
        self.progress.check()?;
        let time = line.time();
        let ordinal = line.ordinal.json().parse::<u64>().ok();
        if record.standing == Standing::Salvaged && !(time.is_some() && line.payload.is_present()) {
            return Ok(());
        }
        match self.base {
            Some((_, End::Ordinal(end))) if ordinal >= Some(end) => return Ok(()),
            Some(_) => {}
            None => self.check(&record, ordinal),
        }
        self.records += 1;
        self.period.include(time);
        let place = Place { ordinal: self.records, line: self.base.is_none().then_some(record.line), time };
        self.line(&line, record.json, place)?;
        source::check_kept(self.path, self.thread.kept_bytes)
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

impl<'a> Reader<'a> {
    fn new(path: &'a Path, file: &TextFile, depth: ReadDepth, prepare: Prepare<'a>, progress: &'a Progress) -> Self {
        Self {
            path,
            depth,
            prepare,
            progress,
            conversation: Conversation::new(&STORE, path, &file.metadata),
            diagnostics: Diagnostics::default(),
            thread: Thread::new(depth),
            meta: None,
            base: None,
            records: 0,
            is_paginated: false,
            last: None,
            period: Period::default(),
        }
    }

    /// Notes what makes the client pass over one of the file's own lines.
    fn check(&mut self, record: &Record, ordinal: Option<u64>) {
        let previous = self.last.replace((record.line, ordinal)).and_then(|(_, previous)| previous);
        let faults = [
            (record.standing == Standing::Spliced, ProblemKind::TornLog),
            (record.had_half_emoji, ProblemKind::HalfEmoji),
            (ordinal.is_some() && ordinal <= previous, ProblemKind::ReusedId),
        ];
        for (_, kind) in faults.into_iter().filter(|(is_found, _)| *is_found) {
            self.diagnostics.problem(kind, Some(record.line));
        }
    }

    fn line(&mut self, line: &Line, json: &str, place: Place) -> Result<()> {
        match &*line.r#type.text() {
            // The first clients wrote a bare header, and then bare items.
            "" if !line.payload.is_present() => {}
            _ if !line.payload.is_present() => self.thread.item(json, "", place),
            "session_meta" if self.base.is_none() && self.meta.is_none() => return self.meta(line.payload, place),
            "session_meta" => {}
            "response_item" => {
                if place.time.is_none() {
                    self.thread.problem(ProblemKind::MalformedContent, place);
                }
                self.thread.item(line.payload.json(), &line.threadtrim.text(), place);
            }
            "compacted" => self.thread.compacted(&line.payload.parse(), place),
            "event_msg" => self.event(&line.payload.parse(), place),
            "turn_context" => {
                let (context, conversation): (Meta, _) = (line.payload.parse(), &mut self.conversation);
                conversation.model = context.model.str().map(String::from).or(conversation.model.take());
                conversation.project_path = conversation.project_path.take().or(context.cwd.str().map(String::from));
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => self.diagnostics.unknown_type(kind),
        }
        Ok(())
    }

    fn meta(&mut self, payload: Raw, place: Place) -> Result<()> {
        let meta: Meta = payload.parse();
        if [meta.id, meta.cwd, meta.originator, meta.cli_version].iter().any(|member| member.str().is_none()) {
            self.diagnostics.problem(ProblemKind::RefusedEvent, place.line);
        }
        let Head { cwd, is_subagent, base, .. } = Head::from_meta(&meta);
        self.meta = Some(Bytes::copy_from_slice(payload.json().as_bytes()));
        self.is_paginated = meta.history_mode.text() == "paginated";
        self.conversation.stated_id = meta.id.str().map(String::from);
        self.conversation.project_path = cwd;
        self.conversation.is_subagent = is_subagent;
        base.map_or(Ok(()), |base| self.take_over(base))
    }

    fn take_over(&mut self, base: Base) -> Result<()> {
        let mut chain = bases::follow(self.path, base);
        for part in &chain.parts {
            self.conversation.earlier_files.push(part.rollout.path.clone());
            match self.part(part) {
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

    fn part(&mut self, Part { rollout, end }: &Part) -> Result<()> {
        let path = &rollout.path;
        let TextFile { reader, metadata } = files::open_log(path, limits::STREAMED_FILE_BYTES)?;
        let bytes = if let End::Byte(bytes) = *end { bytes } else { u64::MAX };
        let file = (self.prepare)(path, TextFile { reader: Box::new(reader.take(bytes)), metadata })?;
        self.base = Some((path.clone(), *end));
        stream::read(path, file.reader, self)?;
        // What follows in a fork's base is another thread's future, and nothing that this one left behind.
        let is_rewind = self.conversation.stated_id.as_ref() == Some(&rollout.name.thread);
        if let (End::Byte(bytes), true, ReadDepth::Full) = (*end, is_rewind, self.depth) {
            let rest = bases::after(path, bytes)?;
            let mut abandoned = Reader::new(path, &rest, ReadDepth::Prompts, self.prepare, self.progress);
            abandoned.base = self.base.clone();
            stream::read(path, rest.reader, &mut abandoned)?;
            self.conversation.rewound_prompts += abandoned.thread.turn_count();
        }
        Ok(())
    }

    fn event(&mut self, event: &Event, place: Place) {
        let window = event.info.object().map_or(event.model_context_window, |info| info.model_context_window).count();
        if window > 0 {
            self.conversation.window = Some(window);
        }
        match &*event.r#type.text() {
            "task_started" | "turn_started" => self.thread.start_task(),
            "task_complete" | "turn_complete" | "turn_aborted" => self.thread.end_task(),
            "user_message" => self.thread.shown(&event.message.text()),
            "item_completed" => {
                if let Some(item) = event.item.object().filter(|item| item.r#type.text() == "UserMessage") {
                    self.thread.shown(&line::text_of(item.content.json().as_bytes()));
                }
            }
            "token_count" => {
                if let Some(counts) = event.info.object().and_then(|info| info.last_token_usage.object()) {
                    let reasoning = counts.reasoning_output_tokens;
                    let thinking = reasoning.is_present().then(|| reasoning.count());
                    let usage = Usage::new(counts.input_tokens.count(), counts.output_tokens.count());
                    self.thread.counted(Usage { thinking, ..usage });
                }
            }
            "thread_rolled_back" => {
                self.conversation.rewound_prompts += self.thread.roll_back(event.num_turns.count() as usize);
            }
            "thread_name_updated" if self.base.is_none() => {
                self.conversation.title = event.thread_name.str().map(String::from);
            }
            "error" => self.thread.notice(&event.message.text(), place),
            _ => {}
        }
    }
}
