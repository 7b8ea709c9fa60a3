//! Finds the entries in a file's text: one a line, pretty-printed, in an array, or under `log`.

use std::sync::mpsc;
use std::thread;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::entry::Entry;
use super::wire::{self, Fault, Wire};
use crate::{Error, ErrorCode, Result};

/// Skipped entries past this many are only counted.
const NAMED_SKIPS: usize = 20;

/// Text that is not JSON is searched again from its next line. This many passes over the file end the search.
const PASSES: usize = 16;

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
    let (sender, batches) = mpsc::sync_channel(4);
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
            let line = || memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1;
            accept(entry, index).map_err(|error| located(&error, index, line()))?;
        }
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn located(error: &Error, index: usize, line: usize) -> Error {
    Error::new(error.code(), format!("entry {index} (line {line}): {error}"))
}

/// Hands each entry and its offset in `text` to `accept`.
pub fn entries(text: &str, accept: impl FnMut(Entry, usize) -> Result<()>) -> Result<Outcome> {
    let mut parser = Parser { text, accept, clock: 0, skipped: 0, counted: (0, 1), outcome: Outcome::default() };
    let mut wrapped = false;
    let mut searched = 0;
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\0', ',', '\u{FEFF}']);
        if rest.is_empty() {
            break;
        }
        let parsed = if rest.starts_with('[') {
            first::<Vec<&RawValue>>(rest).map(|(log, len)| (Value::Log(log), len))
        } else {
            first::<Wire>(rest).map(|(mut wire, len)| (wire.take_log().map_or(Value::Entry(wire), Value::Log), len))
        };
        let len = match parsed {
            Ok((Value::Entry(wire), len)) => parser.entry(rest, wire).map(|()| len)?,
            Ok((Value::Log(log), len)) => {
                wrapped |= rest.starts_with('{');
                log.into_iter().try_for_each(|raw| parser.element(raw.get())).map(|()| len)?
            }
            Err(error) => match first::<&RawValue>(rest) {
                Ok((raw, len)) => parser.fault(rest, wire::misshapen(raw.get(), &error)).map(|()| len)?,
                Err(error) => {
                    searched += memchr::memchr_iter(b'\n', rest.as_bytes())
                        .nth(error.line().saturating_sub(1))
                        .unwrap_or(rest.len());
                    if searched / PASSES > text.len() {
                        return Err(Error::new(ErrorCode::TooLarge, "too many lines open values that never close"));
                    }
                    parser.torn(rest, &error)?
                }
            },
        };
        rest = rest.get(len..).unwrap_or_default();
    }
    let Parser { mut outcome, skipped, .. } = parser;
    if outcome.entries == 0 && !wrapped {
        let cause = outcome.warnings.first().map_or("it is empty", |first| first.trim_start_matches("skipped "));
        return Err(Error::new(ErrorCode::Unreadable, format!("not a workspace recording ({cause})")));
    }
    if skipped > NAMED_SKIPS {
        outcome.warnings.push(format!("skipped {} more", skipped - NAMED_SKIPS));
    }
    Ok(outcome)
}

#[expect(clippy::large_enum_variant, reason = "one lives at a time, and boxing would cost an allocation a line")]
enum Value<'a> {
    Entry(Wire<'a>),
    Log(Vec<&'a RawValue>),
}

/// The value that `text` starts with, and its length.
fn first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| Err(serde::de::Error::custom("no value")))?;
    Ok((value, values.byte_offset()))
}

/// Each method takes `at`, a part of `text` that starts where the entry does.
struct Parser<'a, F> {
    text: &'a str,
    accept: F,
    clock: i64,
    skipped: usize,
    /// An offset and its line number, from which the next line number is counted.
    counted: (usize, usize),
    outcome: Outcome,
}

impl<F: FnMut(Entry, usize) -> Result<()>> Parser<'_, F> {
    fn element(&mut self, at: &str) -> Result<()> {
        match serde_json::from_str(at) {
            Ok(wire) => self.entry(at, wire),
            Err(error) => self.fault(at, wire::misshapen(at, &error)),
        }
    }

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

    /// Skips text that is not JSON, and returns its length: the line, and any indented lines that continue it.
    fn torn(&mut self, at: &str, error: &serde_json::Error) -> Result<usize> {
        let bytes = at.as_bytes();
        let one_a_line = |rest: &[u8]| rest.trim_ascii_start().starts_with(br#"{""#);
        let continued = |rest: &[u8]| {
            matches!(rest.first(), Some(b' ' | b'\t' | b'}' | b']')) && !one_a_line(&rest[..rest.len().min(64)])
        };
        let len = memchr::memchr_iter(b'\n', bytes).find(|end| !continued(&bytes[end + 1..])).unwrap_or(at.len());
        // A torn line ends in a syntax error on the next one, so only an error inside it says anything.
        let lines = memchr::memchr_iter(b'\n', &bytes[..len]).count() + 1;
        let cause = if error.is_eof() || error.line() > lines {
            "it is cut short".to_owned()
        } else if lines > 1 {
            format!("the JSON breaks at line {}", self.line(at) + error.line().saturating_sub(1))
        } else {
            "it is not JSON".to_owned()
        };
        self.fault(at, Fault::Skipped(cause)).map(|()| len)
    }

    fn fault(&mut self, at: &str, fault: Fault) -> Result<()> {
        match fault {
            Fault::Fatal(cause) => {
                return Err(located(&Error::new(ErrorCode::Unreadable, cause), self.outcome.entries, self.line(at)));
            }
            Fault::Skipped(cause) if self.skipped < NAMED_SKIPS => {
                let line = self.line(at);
                self.outcome.warnings.push(format!("skipped line {line}: {cause}"));
            }
            Fault::Skipped(_) => {}
        }
        self.skipped += 1;
        Ok(())
    }

    fn offset(&self, at: &str) -> usize {
        at.as_ptr().addr().saturating_sub(self.text.as_ptr().addr())
    }

    fn line(&mut self, at: &str) -> usize {
        let offset = self.offset(at);
        let passed = self.text.as_bytes().get(self.counted.0..offset).unwrap_or_default();
        self.counted = (offset, self.counted.1 + memchr::memchr_iter(b'\n', passed).count());
        self.counted.1
    }
}
