//! Reads a log record by record, without holding it. Several threads parse its lines, and one sink takes them in order.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::thread;

use serde::Deserialize;

use super::batches::{Batch, Batches};
use super::mend_surrogates;
use super::records::{self, Refusal, Standing};
use crate::{Error, Result, limits, text};

/// Only one thread at a time can read the file or feed the sink, so more would only wait.
const MOST_THREADS: usize = 4;

/// So many batches are read before it is worth starting threads.
const BATCHES_ALONE: usize = 8;

/// One JSON object of a log.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Where it starts, counted from 1.
    pub line: usize,
    /// Each half of an emoji in it has been replaced.
    pub json: &'a str,
    pub had_half_emoji: bool,
    pub standing: Standing,
}

/// Takes the records of a log, in order.
pub trait Sink: Send {
    /// What it wants of each record.
    type Fields<'a>: Deserialize<'a>;

    /// An error ends the reading.
    fn take<'a>(&mut self, record: Record<'a>, fields: Self::Fields<'a>) -> Result<()>;

    /// Hears of text that is no record. `cause` completes "the line was skipped:".
    fn torn(&mut self, line: usize, cause: String);
}

/// Feeds a log to a sink. Returns the first line that is not UTF-8.
pub fn read<S: Sink>(path: &Path, reader: impl Read + Send, sink: &mut S) -> Result<Option<usize>> {
    let mut feeder = Feeder { path, sink, line: 0, pending: String::new(), pending_from: 0, not_utf8: None };
    let (pass, turn) = mpsc::channel();
    let _ = pass.send(&mut feeder);
    let relay = Relay { path, source: Mutex::new((Batches::new(reader, limits::LINE_BYTES), turn)) };
    if relay.run(BATCHES_ALONE)? == Ended::No {
        // A listing reads other files on the other cores.
        let threads = if rayon::current_thread_index().is_some() { 1 } else { rayon::current_num_threads() };
        thread::scope(|scope| {
            // The work gets done without a thread that fails to start.
            let start = |_| thread::Builder::new().spawn_scoped(scope, || relay.run(usize::MAX)).ok();
            let helpers: Vec<_> = (1..threads.min(MOST_THREADS)).filter_map(start).collect();
            let mut outcome = relay.run(usize::MAX);
            for helper in helpers {
                outcome = outcome.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            outcome
        })?;
    }
    drop((relay, pass));
    feeder.split_pending()?;
    Ok(feeder.not_utf8)
}

#[derive(PartialEq, Eq)]
enum Ended {
    Yes,
    No,
}

/// The threads hand the one [`Feeder`] on like a baton, from whoever read a batch to whoever read the next.
struct Relay<'a, 'f, R, S> {
    path: &'a Path,
    /// The file, and where the baton will arrive for its next batch.
    source: Mutex<(Batches<R>, Receiver<&'a mut Feeder<'f, S>>)>,
}

impl<R: Read, S: Sink> Relay<'_, '_, R, S> {
    /// Reads, parses and feeds at most so many batches. A thread that fails drops the baton, which ends the others.
    fn run(&self, batches: usize) -> Result<Ended> {
        let mut batch = Batch::default();
        for _ in 0..batches {
            let (pass, next_turn) = mpsc::channel();
            let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
            let turn = std::mem::replace(&mut source.1, next_turn);
            if !source.0.fill(&mut batch).map_err(|error| Error::reading(self.path, &error))? {
                return Ok(Ended::Yes);
            }
            drop(source);

            let lines: Vec<Option<Line>> = batch.lines().map(|bytes| bytes.map(Line::new)).collect();
            let parsed: Vec<Option<S::Fields<'_>>> = lines.iter().map(|line| line.as_ref()?.parse()).collect();

            let Ok(feeder) = turn.recv() else { return Ok(Ended::Yes) };
            for (line, fields) in lines.iter().zip(parsed) {
                feeder.feed(line.as_ref(), fields)?;
            }
            let _ = pass.send(feeder);
        }
        Ok(Ended::No)
    }
}

struct Line<'a> {
    text: Cow<'a, str>,
    /// The text, if it had half an emoji, without that.
    mended: Option<String>,
    is_utf8: bool,
}

impl<'a> Line<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let (text, had_errors) = text::decode_checked(bytes);
        let mended = if let Cow::Owned(mended) = mend_surrogates(&text) { Some(mended) } else { None };
        Self { text, mended, is_utf8: !had_errors }
    }

    fn json(&self) -> &str {
        self.mended.as_deref().unwrap_or(&self.text).trim_start()
    }

    /// `None` unless the line is one whole record, as nearly all are.
    fn parse<'b, T: Deserialize<'b>>(&'b self) -> Option<T> {
        if records::looks_whole(self.json()) { serde_json::from_str(self.json()).ok() } else { None }
    }
}

/// Gives the sink each line that is a record, and gathers the others for the splitter.
struct Feeder<'a, S> {
    path: &'a Path,
    sink: &'a mut S,
    /// The number of the last line.
    line: usize,
    /// Lines that are no record by themselves, and the number of the first of them.
    pending: String,
    pending_from: usize,
    not_utf8: Option<usize>,
}

impl<S: Sink> Feeder<'_, S> {
    fn feed<'a>(&mut self, line: Option<&'a Line>, fields: Option<S::Fields<'a>>) -> Result<()> {
        self.line += 1;
        let Some(line) = line else {
            self.split_pending()?;
            self.sink.torn(self.line, format!("it is over {} MiB", limits::LINE_BYTES >> 20));
            return Ok(());
        };
        if !line.is_utf8 {
            self.not_utf8.get_or_insert(self.line);
        }
        let opens_record = line.text.starts_with('{') && !self.pending.trim_end_matches('\n').ends_with([',', '[']);
        if opens_record || self.pending.len() as u64 > limits::DOCUMENT_BYTES {
            self.split_pending()?;
        }
        if self.pending.is_empty() {
            if let Some(fields) = fields {
                let json = line.json();
                let had_half_emoji = line.mended.is_some();
                return self
                    .sink
                    .take(Record { line: self.line, json, had_half_emoji, standing: Standing::Apart }, fields);
            }
            if line.text.is_empty() {
                return Ok(());
            }
            self.pending_from = self.line;
        }
        self.pending.try_reserve(line.text.len() + 1).map_err(|_| Error::too_large(self.path, "not enough memory"))?;
        self.pending.extend([&line.text, "\n"]);
        Ok(())
    }

    fn split_pending(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let pending = std::mem::take(&mut self.pending);
        records::split_lines(pending.trim_end_matches('\n'), self.pending_from, self)
    }
}

impl<S: Sink> records::Sink<'_> for Feeder<'_, S> {
    fn take(&mut self, records::Record { line, json, standing }: records::Record) -> Result<(), Refusal> {
        if !json.starts_with('{') {
            self.sink.torn(line, "it is not an object".to_owned());
            return Ok(());
        }
        let json = mend_surrogates(json);
        let record = Record { line, json: &json, had_half_emoji: matches!(json, Cow::Owned(_)), standing };
        Ok(self.sink.take(record, serde_json::from_str(&json)?)?)
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.sink.torn(line, cause);
    }
}
