//! Reads a log record by record, without holding it. Several threads parse its lines, and one sink takes them in order.

use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::thread;

use serde::Deserialize;

use super::batches::{Batch, Batches};
use super::mend_surrogates;
use super::records::{self, RecordState, SplitError};
use crate::{Error, Result, limits, text};

/// Only one thread at a time can read the file or feed the sink, so more threads would only wait.
const MAX_THREADS: usize = 4;

/// How many batches are read before it is worth starting threads.
const BATCHES_BEFORE_THREADS: usize = 8;

/// One JSON object of a log.
#[derive(Clone, Copy)]
pub struct LogRecord<'a> {
    /// Where it starts, counted from 1.
    pub line: usize,
    /// The object's text, in which each half of an emoji has been replaced.
    pub json: &'a str,
    pub had_half_emoji: bool,
    pub standing: RecordState,
}

/// Takes the records of a log, in order.
pub trait LogSink: Send {
    /// The members of each record that the sink reads.
    type Fields<'a>: Deserialize<'a>;

    /// `Break` ends the reading with success, and an error ends it with that error.
    fn take<'a>(&mut self, record: LogRecord<'a>, fields: Self::Fields<'a>) -> Result<ControlFlow<()>>;

    /// Is told of text that is not a record. `cause` completes "the line was skipped:".
    fn torn(&mut self, line: usize, cause: String);

    /// Is told of a record that raw line breaks in its strings have split. Returns whether to take it rejoined, and
    /// not as torn lines.
    fn accept_split_record(&mut self, _line: usize) -> bool {
        false
    }
}

/// Feeds a log to a sink. Returns the first line that is not UTF-8.
pub fn read<S: LogSink>(path: &Path, reader: impl Read + Send, sink: &mut S) -> Result<Option<usize>> {
    let mut feeder = Feeder {
        path,
        sink,
        line: 0,
        pending: String::new(),
        pending_from: 0,
        strings: StringScanner::default(),
        not_utf8: None,
        has_stopped: false,
    };
    let (sender, receiver) = mpsc::channel();
    sender.send(&mut feeder).expect("the receiver is still here");
    let input = SharedInput { batches: Batches::new(reader, limits::LINE_BYTES), next_feeder: receiver };
    let relay = Relay { path, input: Mutex::new(input) };
    if relay.run(BATCHES_BEFORE_THREADS)?.is_continue() {
        // A listing reads other files on the other cores.
        let threads = if rayon::current_thread_index().is_some() { 1 } else { rayon::current_num_threads() };
        thread::scope(|scope| {
            // The work gets done without a thread that fails to start.
            let start = |_| thread::Builder::new().spawn_scoped(scope, || relay.run_to_end()).ok();
            let helpers: Vec<_> = (1..threads.min(MAX_THREADS)).filter_map(start).collect();
            let mut outcome = relay.run_to_end();
            for helper in helpers {
                outcome = outcome.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            outcome
        })?;
    }
    // Both borrow the feeder.
    drop(relay);
    drop(sender);
    feeder.split_pending()?;
    Ok(feeder.not_utf8)
}

/// Lets several threads parse batches at once, and still feeds the sink in file order.
///
/// There is one [`Feeder`]. The thread that read a batch sends it through a channel to the thread that read the next.
struct Relay<'a, 'f, R, S> {
    path: &'a Path,
    input: Mutex<SharedInput<'a, 'f, R, S>>,
}

struct SharedInput<'a, 'f, R, S> {
    batches: Batches<R>,
    /// Where the feeder will arrive once every batch that was read so far has been fed.
    next_feeder: Receiver<&'a mut Feeder<'f, S>>,
}

impl<R: Read, S: LogSink> Relay<'_, '_, R, S> {
    fn run_to_end(&self) -> Result<()> {
        while self.run(usize::MAX)?.is_continue() {}
        Ok(())
    }

    /// Reads, parses and feeds at most `max_batches` batches. `Continue` means that there may be more.
    ///
    /// A thread that fails or stops does not send the feeder on, which ends the other threads.
    fn run(&self, max_batches: usize) -> Result<ControlFlow<()>> {
        let mut batch = Batch::default();
        for _ in 0..max_batches {
            let (to_next_batch, next_feeder) = mpsc::channel();
            let mut input = self.input.lock().unwrap_or_else(PoisonError::into_inner);
            let from_previous_batch = std::mem::replace(&mut input.next_feeder, next_feeder);
            if !input.batches.fill(&mut batch).map_err(|error| Error::reading(self.path, &error))? {
                return Ok(ControlFlow::Break(()));
            }
            drop(input);

            let lines: Vec<Option<DecodedLine>> = batch.lines().map(|bytes| bytes.map(DecodedLine::new)).collect();
            let parsed: Vec<Option<S::Fields<'_>>> = lines.iter().map(|line| line.as_ref()?.parse()).collect();

            let Ok(feeder) = from_previous_batch.recv() else { return Ok(ControlFlow::Break(())) };
            for (line, fields) in lines.iter().zip(parsed) {
                feeder.feed(line.as_ref(), fields)?;
                if feeder.has_stopped {
                    return Ok(ControlFlow::Break(()));
                }
            }
            // Nobody receives it if the thread of the next batch has found the end of the file.
            let _ = to_next_batch.send(feeder);
        }
        Ok(ControlFlow::Continue(()))
    }
}

struct DecodedLine<'a> {
    text: Cow<'a, str>,
    /// The text with its halves of emoji replaced, if it had any.
    mended: Option<String>,
    is_utf8: bool,
}

impl<'a> DecodedLine<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let (text, had_errors) = text::decode_checked(bytes);
        let mended = if let Cow::Owned(mended) = mend_surrogates(&text) { Some(mended) } else { None };
        Self { text, mended, is_utf8: !had_errors }
    }

    fn json(&self) -> &str {
        self.mended.as_deref().unwrap_or(&self.text).trim_start()
    }

    /// Parses the line if it is one whole record, as nearly all lines are.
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
    /// Knows whether the pending lines end inside a string.
    strings: StringScanner,
    /// The first line that is not UTF-8.
    not_utf8: Option<usize>,
    /// Whether the sink has asked for no more records.
    has_stopped: bool,
}

impl<S: LogSink> Feeder<'_, S> {
    fn feed<'a>(&mut self, line: Option<&'a DecodedLine>, fields: Option<S::Fields<'a>>) -> Result<()> {
        self.line += 1;
        let Some(line) = line else {
            self.split_pending()?;
            self.sink.torn(self.line, format!("it is over {} MiB", limits::LINE_BYTES >> 20));
            return Ok(());
        };
        if !line.is_utf8 {
            self.not_utf8.get_or_insert(self.line);
        }
        // A brace after a comma or a bracket opens an item of a pretty-printed list, and not a record.
        let opens_record = line.text.starts_with('{') && !self.pending.trim_end_matches('\n').ends_with([',', '[']);
        // Inside a string a quote would be escaped, so there only a brace with a bare quote opens a record.
        let continues_string = self.strings.is_in_string && !line.text.starts_with("{\"");
        if (opens_record && !continues_string) || self.pending.len() as u64 > limits::DOCUMENT_BYTES {
            self.split_pending()?;
        }
        if self.pending.is_empty() {
            if let Some(fields) = fields {
                let json = line.json();
                let had_half_emoji = line.mended.is_some();
                let record = LogRecord { line: self.line, json, had_half_emoji, standing: RecordState::Apart };
                return self.deliver(record, fields);
            }
            if line.text.is_empty() {
                return Ok(());
            }
            self.pending_from = self.line;
        }
        self.pending.try_reserve(line.text.len() + 1).map_err(|_| Error::too_large(self.path, "not enough memory"))?;
        self.pending.extend([&line.text, "\n"]);
        line.text.chars().chain(['\n']).for_each(|c| self.strings.advance(c));
        Ok(())
    }

    fn deliver<'a>(&mut self, record: LogRecord<'a>, fields: S::Fields<'a>) -> Result<()> {
        if !self.has_stopped {
            self.has_stopped = self.sink.take(record, fields)?.is_break();
        }
        Ok(())
    }

    fn split_pending(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let pending = std::mem::take(&mut self.pending);
        let pending = pending.trim_end_matches('\n');
        let line = self.pending_from;
        if std::mem::take(&mut self.strings).has_split_string
            && let Some(json) = rejoin(pending)
            && self.sink.accept_split_record(line)
        {
            return records::split_lines(&json, line, self);
        }
        records::split_lines(pending, line, self)
    }
}

/// Follows where the strings of some JSON begin and end.
#[derive(Default)]
struct StringScanner {
    is_in_string: bool,
    is_escaped: bool,
    has_split_string: bool,
}

impl StringScanner {
    fn advance(&mut self, c: char) {
        self.has_split_string |= self.is_in_string && c == '\n';
        self.is_in_string ^= c == '"' && !self.is_escaped;
        self.is_escaped = self.is_in_string && c == '\\' && !self.is_escaped;
    }
}

/// The lines with the control characters in their strings escaped, if that makes one record of them.
fn rejoin(lines: &str) -> Option<String> {
    let mut strings = StringScanner::default();
    let mut json = String::with_capacity(lines.len());
    for c in lines.chars() {
        if strings.is_in_string && c < ' ' {
            json.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            json.push(c);
        }
        strings.advance(c);
    }
    let is_record = json.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok();
    is_record.then_some(json)
}

impl<S: LogSink> records::Sink<'_> for Feeder<'_, S> {
    fn take(&mut self, records::Record { line, json, standing }: records::Record) -> Result<(), SplitError> {
        if !json.starts_with('{') {
            self.sink.torn(line, "it is not an object".to_owned());
            return Ok(());
        }
        let json = mend_surrogates(json);
        let record = LogRecord { line, json: &json, had_half_emoji: matches!(json, Cow::Owned(_)), standing };
        let fields = serde_json::from_str(&json)?;
        Ok(self.deliver(record, fields)?)
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.sink.torn(line, cause);
    }
}
