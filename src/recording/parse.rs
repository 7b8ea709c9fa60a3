//! Finds the entries in a file's text: one a line, pretty-printed, in an array, or under `log`.

use std::sync::mpsc;
use std::thread;

use super::entry::Entry;
use super::wire::{self, Fault, Wire};
use crate::json::Verbatim;
use crate::json::records::{self, Record, Refusal, Sink, Standing};
use crate::{Error, ErrorCode, Result};

/// Enough to keep both threads busy. More would only take memory.
const BATCHES_AHEAD: usize = 4;

/// Skipped entries past this many are only counted.
const NAMED_SKIPS: usize = 20;

/// Entries that pass between threads at once.
const BATCH: usize = 1024;

/// What came of reading one file.
#[derive(Default)]
pub struct Outcome {
    /// Entries read.
    pub entries: usize,
    pub warnings: Vec<String>,
}

/// Hands each entry and its index to `accept`, while another thread parses those after it. An error, from there or
/// here, names the entry and its line.
pub fn entries_ahead(text: &str, mut accept: impl FnMut(Entry, usize) -> Result<()>) -> Result<Outcome> {
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let parse = move || {
        let send = |batch| sender.send(batch).map_err(|_| Error::new(ErrorCode::Cancelled, "no more was wanted"));
        let mut batch = Vec::new();
        let outcome = entries(text, |entry, offset| {
            batch.push((entry, offset));
            if batch.len() == BATCH { send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH))) } else { Ok(()) }
        });
        send(batch).and(outcome)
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
pub fn entries(text: &str, accept: impl FnMut(Entry, usize) -> Result<()>) -> Result<Outcome> {
    let mut parser = Parser { text, accept, clock: 0, skipped: 0, is_wrapped: false, outcome: Outcome::default() };
    records::split(text, &mut parser)?;
    let Parser { mut outcome, skipped, is_wrapped, .. } = parser;
    if outcome.entries == 0 && !is_wrapped {
        let cause = outcome.warnings.first().map_or("it is empty", |first| first.trim_start_matches("skipped "));
        return Err(Error::new(ErrorCode::Unreadable, format!("not a workspace recording ({cause})")));
    }
    if skipped > NAMED_SKIPS {
        outcome.warnings.push(format!("skipped {} more", skipped - NAMED_SKIPS));
    }
    Ok(outcome)
}

struct Parser<'a, F> {
    text: &'a str,
    accept: F,
    clock: i64,
    skipped: usize,
    /// Whether the entries stand under `log`, where there may be none.
    is_wrapped: bool,
    outcome: Outcome,
}

impl<'a, F: FnMut(Entry, usize) -> Result<()>> Sink<'a> for Parser<'a, F> {
    fn take(&mut self, record: Record<'a>) -> Result<(), Refusal> {
        // An entry builds on the one before it, so one that follows a tear cannot be trusted.
        if record.standing == Standing::Salvaged {
            return Ok(());
        }
        let mut wire: Wire = serde_json::from_str(record.json)?;
        let Some(log) = wire.take_log() else { return Ok(self.entry(record.json, wire)?) };
        self.is_wrapped = true;
        for element in log.into_iter().map(Verbatim::get) {
            match serde_json::from_str(element) {
                Ok(wire) => self.entry(element, wire)?,
                Err(error) => self.fault(element, wire::misshapen(element, &error))?,
            }
        }
        Ok(())
    }

    fn torn(&mut self, line: usize, cause: String) {
        if self.skipped < NAMED_SKIPS {
            self.outcome.warnings.push(format!("skipped line {line}: {cause}"));
        }
        self.skipped += 1;
    }

    fn misshapen(&mut self, record: Record<'a>, error: &serde_json::Error) -> Result<()> {
        self.fault(record.json, wire::misshapen(record.json, error))
    }
}

/// Each method takes `at`, a part of `text` that starts where the entry does.
impl<F: FnMut(Entry, usize) -> Result<()>> Parser<'_, F> {
    fn entry(&mut self, at: &str, wire: Wire) -> Result<()> {
        match wire.into_entry(&mut self.clock) {
            Ok(entry) => {
                let offset = self.offset(at);
                (self.accept)(entry, offset)?;
                self.outcome.entries += 1;
                Ok(())
            }
            Err(fault) => self.fault(at, fault),
        }
    }

    fn fault(&mut self, at: &str, fault: Fault) -> Result<()> {
        let line = || line_at(self.text, self.offset(at));
        match fault {
            Fault::Fatal(cause) => {
                return Err(located(&Error::new(ErrorCode::Unreadable, cause), self.outcome.entries, line()));
            }
            Fault::Skipped(cause) if self.skipped < NAMED_SKIPS => self.torn(line(), cause),
            Fault::Skipped(_) => self.skipped += 1,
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
