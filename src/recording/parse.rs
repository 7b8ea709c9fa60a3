//! Finds the entries in a file's text: one a line, pretty-printed, in an array, or under `log`.

use std::sync::mpsc;
use std::thread;

use super::entry::LogEntry;
use super::raw_entry::{self, EntryError, RawLogEntry};
use crate::json::Verbatim;
use crate::json::records::{self, Record, RecordState, Sink, SplitError};
use crate::{Error, ErrorCode, Result};

/// This many parsed batches keep both threads busy. More would only take memory.
const BATCHES_AHEAD: usize = 4;

/// Skipped entries past this many are only counted.
const LISTED_SKIPS: usize = 20;

/// Entries that pass between threads at once.
const BATCH_ENTRIES: usize = 1024;

/// What came of reading one file.
#[derive(Default)]
pub struct ParseReport {
    /// Entries read.
    pub entries: usize,
    pub warnings: Vec<String>,
}

/// Hands each entry and its index to `accept`, while another thread parses those after it. An error, from there or
/// here, names the entry and its line.
pub fn entries_pipelined(text: &str, mut accept: impl FnMut(LogEntry, usize) -> Result<()>) -> Result<ParseReport> {
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let parse = move || {
        let send = |batch| sender.send(batch).map_err(|_| Error::new(ErrorCode::Cancelled, "no more was wanted"));
        let mut batch = Vec::new();
        let report = entries(text, |entry, offset| {
            batch.push((entry, offset));
            if batch.len() == BATCH_ENTRIES {
                send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH_ENTRIES)))?;
            }
            Ok(())
        });
        send(batch).and(report)
    };
    thread::scope(|scope| {
        let parser = (thread::Builder::new().spawn_scoped(scope, parse))
            .map_err(|error| Error::new(ErrorCode::Io, format!("could not start a thread: {error}")))?;
        for (index, (entry, offset)) in batches.into_iter().flatten().enumerate() {
            accept(entry, index).map_err(|error| located(&error, index, line_at(text, offset)))?;
        }
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn located(error: &Error, index: usize, line: usize) -> Error {
    Error::new(error.code(), format!("entry {index} (line {line}): {error}"))
}

/// Hands each entry and its offset in `text` to `accept`.
pub fn entries(text: &str, accept: impl FnMut(LogEntry, usize) -> Result<()>) -> Result<ParseReport> {
    let mut parser =
        LogParser { text, accept, clock: 0, skipped: 0, is_wrapped: false, report: ParseReport::default() };
    records::split(text, &mut parser)?;
    let LogParser { mut report, skipped, is_wrapped, .. } = parser;
    if report.entries == 0 && !is_wrapped {
        let cause = report.warnings.first().map_or("it is empty", |first| first.trim_start_matches("skipped "));
        return Err(Error::new(ErrorCode::Unreadable, format!("not a workspace recording ({cause})")));
    }
    if skipped > LISTED_SKIPS {
        report.warnings.push(format!("skipped {} more", skipped - LISTED_SKIPS));
    }
    Ok(report)
}

struct LogParser<'a, F> {
    text: &'a str,
    accept: F,
    /// The time of the latest entry, which an entry without a time takes.
    clock: i64,
    skipped: usize,
    /// Whether the entries stand under `log`, where there may be none.
    is_wrapped: bool,
    report: ParseReport,
}

impl<'a, F: FnMut(LogEntry, usize) -> Result<()>> Sink<'a> for LogParser<'a, F> {
    fn take(&mut self, record: Record<'a>) -> Result<(), SplitError> {
        // An entry builds on the one before it, so one that follows a tear cannot be trusted.
        if record.standing == RecordState::Salvaged {
            return Ok(());
        }
        let mut raw: RawLogEntry = serde_json::from_str(record.json)?;
        let Some(log) = raw.take_log() else { return Ok(self.accept_entry(record.json, raw)?) };
        self.is_wrapped = true;
        for element in log.into_iter().map(Verbatim::get) {
            match serde_json::from_str(element) {
                Ok(raw) => self.accept_entry(element, raw)?,
                Err(error) => self.reject(element, raw_entry::misshapen(element, &error))?,
            }
        }
        Ok(())
    }

    fn torn(&mut self, line: usize, cause: String) {
        if self.skipped < LISTED_SKIPS {
            self.report.warnings.push(format!("skipped line {line}: {cause}"));
        }
        self.skipped += 1;
    }

    fn misshapen(&mut self, record: Record<'a>, error: &serde_json::Error) -> Result<()> {
        self.reject(record.json, raw_entry::misshapen(record.json, error))
    }
}

/// Each method takes `at`, a part of `text` that starts where the entry does.
impl<F: FnMut(LogEntry, usize) -> Result<()>> LogParser<'_, F> {
    fn accept_entry(&mut self, at: &str, raw: RawLogEntry) -> Result<()> {
        match raw.into_entry(&mut self.clock) {
            Ok(entry) => {
                let offset = self.offset(at);
                (self.accept)(entry, offset)?;
                self.report.entries += 1;
                Ok(())
            }
            Err(error) => self.reject(at, error),
        }
    }

    fn reject(&mut self, at: &str, error: EntryError) -> Result<()> {
        let line = || line_at(self.text, self.offset(at));
        match error {
            EntryError::Fatal(cause) => {
                return Err(located(&Error::new(ErrorCode::Unreadable, cause), self.report.entries, line()));
            }
            EntryError::Skipped(cause) if self.skipped < LISTED_SKIPS => self.torn(line(), cause),
            EntryError::Skipped(_) => self.skipped += 1,
        }
        Ok(())
    }

    fn offset(&self, at: &str) -> usize {
        at.as_ptr().addr().saturating_sub(self.text.as_ptr().addr())
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes().get(..offset).unwrap_or_default()).count() + 1
}
