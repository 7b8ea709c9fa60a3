//! The one record splitter, for every log: a record a line, pretty-printed, in an array, or spliced by a crash.
//!
//! The work is linear in the text, whatever it holds.

use super::Verbatim;
use crate::{Error, Result, text};

/// What may stand between records. Files joined with `cat` carry a byte-order mark in the middle.
const SEPARATORS: [char; 9] = [' ', '\t', '\r', '\n', '\0', '\u{FEFF}', '[', ',', ']'];

/// Text that may be one JSON value.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Where it starts, counted from 1.
    pub line: usize,
    pub json: &'a str,
    pub standing: RecordState,
}

/// How a record lies in its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordState {
    /// On lines of its own, or after a comma, as is normal.
    Apart,
    /// Straight after another whole record, on its line.
    Spliced,
    /// At the end of a torn line. It may be only an inner value of the torn record, so check its envelope.
    Salvaged,
}

/// Why a [`Sink`] did not take a record.
pub enum SplitError {
    /// The sink could not parse the text and has not changed. The splitter then looks for the record's true end.
    Unparsed(serde_json::Error),
    /// The reading ends with this error.
    Fatal(Error),
}

impl From<serde_json::Error> for SplitError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unparsed(error)
    }
}

impl From<Error> for SplitError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// Takes the records of a log. It does the parsing, so that a sound line is read only once.
pub trait Sink<'a> {
    fn take(&mut self, record: Record<'a>) -> Result<(), SplitError>;

    /// Is told of text that is not a record. `cause` completes "the line was skipped:".
    fn torn(&mut self, line: usize, cause: String);

    /// Is told of valid JSON that [`take`](Self::take) could not parse.
    fn misshapen(&mut self, record: Record<'a>, error: &serde_json::Error) -> Result<()> {
        self.torn(record.line, cause(error));
        Ok(())
    }
}

/// Splits a text that is held whole.
pub fn split<'a>(text: &'a str, sink: &mut impl Sink<'a>) -> Result<()> {
    // A pretty-printed file is nearly always one document, and looking for its end first would read it twice.
    let whole = Record { line: 1, json: text.trim_end_matches(is_blank), standing: RecordState::Apart };
    if (text.starts_with("{\n") || text.starts_with("{\r\n")) && offer(sink, whole)?.is_ok() {
        return Ok(());
    }
    split_lines(text, 1, sink)
}

/// Splits some lines of a file, the first of which has this number.
pub(super) fn split_lines<'a>(text: &'a str, first: usize, sink: &mut impl Sink<'a>) -> Result<()> {
    Splitter::new(text, first).run(sink)
}

fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\0'
}

pub(super) fn looks_whole(line: &str) -> bool {
    line.starts_with('{') && line.ends_with('}')
}

/// Gives a record to the sink. The outer error ends the reading, and the inner one says that the record did not parse.
fn offer<'a>(sink: &mut impl Sink<'a>, record: Record<'a>) -> Result<serde_json::Result<()>> {
    match sink.take(record) {
        Ok(()) => Ok(Ok(())),
        Err(SplitError::Unparsed(error)) => Ok(Err(error)),
        Err(SplitError::Fatal(error)) => Err(error),
    }
}

struct Splitter<'a> {
    rest: &'a str,
    line: usize,
    /// How far into its line `rest` starts.
    column: usize,
    /// How many more bytes may be parsed without finding a record, which keeps the work linear. After that, a value
    /// must end before the next line that opens one.
    retry_bytes: usize,
}

impl<'a> Splitter<'a> {
    fn new(text: &'a str, line: usize) -> Self {
        Self { rest: text, line, column: 0, retry_bytes: text.len() }
    }

    fn run(mut self, sink: &mut impl Sink<'a>) -> Result<()> {
        let mut opens_line = true;
        loop {
            let gap = self.advance(self.rest.len() - self.rest.trim_start_matches(SEPARATORS).len());
            if self.rest.is_empty() {
                return Ok(());
            }
            opens_line |= gap.contains('\n');
            let standing = if opens_line || gap.contains(',') { RecordState::Apart } else { RecordState::Spliced };
            let took_line = opens_line && self.take_whole_line(sink)?;
            if !took_line {
                self.value(standing, sink)?;
            }
            opens_line = false;
        }
    }

    /// Moves on, and returns what was passed.
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.rest = rest;
        self.line += memchr::memchr_iter(b'\n', passed.as_bytes()).count();
        self.column = passed.rsplit_once('\n').map_or(self.column + passed.len(), |(_, last)| last.len());
        passed
    }

    /// Offers the rest of the line as one record, and returns whether the sink took it.
    fn take_whole_line(&mut self, sink: &mut impl Sink<'a>) -> Result<bool> {
        let end = memchr::memchr(b'\n', self.rest.as_bytes()).unwrap_or(self.rest.len());
        let (line, rest) = self.rest.split_at(end);
        let record = Record { line: self.line, json: line.trim_end_matches(is_blank), standing: RecordState::Apart };
        let is_taken = looks_whole(record.json) && offer(sink, record)?.is_ok();
        if is_taken {
            self.rest = rest;
        }
        Ok(is_taken)
    }

    /// Reads the value that comes next, or skips the damage in its place.
    fn value(&mut self, standing: RecordState, sink: &mut impl Sink<'a>) -> Result<()> {
        let scope = if self.retry_bytes > 0 { self.rest } else { self.indented_block() };
        let error = match serde_json::Deserializer::from_str(scope).into_iter::<Verbatim>().next() {
            Some(Ok(value)) => {
                let record = Record { line: self.line, json: value.get(), standing };
                if let Err(error) = offer(sink, record)? {
                    sink.misshapen(record, &error)?;
                }
                self.advance(record.json.len());
                return Ok(());
            }
            Some(Err(error)) => error,
            None => serde::de::Error::custom("no value"),
        };
        let read = memchr::memchr_iter(b'\n', scope.as_bytes()).nth(error.line().saturating_sub(1));
        self.retry_bytes = self.retry_bytes.saturating_sub(read.unwrap_or(scope.len()));
        let line = self.line;
        let damaged = self.advance(self.indented_block().len().max(1));
        let lines = damaged.lines().count();
        // A torn line ends in a syntax error on the next one, so only an error inside it says anything.
        let why = if error.is_eof() || error.line() > lines {
            "it is cut short".to_owned()
        } else if lines > 1 {
            format!("the JSON breaks at line {}", line + error.line().saturating_sub(1))
        } else {
            cause(&error)
        };
        sink.torn(line, why);
        for json in closing_objects(damaged.lines().next().unwrap_or_default()) {
            // The line is reported as torn, whatever comes of this.
            let _ = offer(sink, Record { line, json, standing: RecordState::Salvaged })?;
        }
        Ok(())
    }

    /// The rest of this line, and the lines that continue it by their indentation.
    fn indented_block(&self) -> &'a str {
        let continues = |next: &[u8]| {
            let indent = next.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            match &next[indent..] {
                [b'{', b'"', ..] => false,
                [b'}' | b']', ..] => true,
                _ => indent > self.column,
            }
        };
        let bytes = self.rest.as_bytes();
        let end = memchr::memchr_iter(b'\n', bytes).find(|&end| !continues(&bytes[end + 1..]));
        self.rest.split_at(end.unwrap_or(bytes.len())).0
    }
}

/// The balanced objects that end a line, in order. They are found from the end, since the start is torn.
fn closing_objects(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = line.trim_end_matches(is_blank);
    while let Some(start) = start_of_last_object(rest.as_bytes()) {
        let (before, object) = rest.split_at(start);
        found.push(object);
        rest = before;
    }
    found.reverse();
    found
}

fn start_of_last_object(text: &[u8]) -> Option<usize> {
    if text.last() != Some(&b'}') {
        return None;
    }
    let is_escaped = |at: usize| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let mut depth = 0_usize;
    let mut in_string = false;
    for (at, byte) in text.iter().enumerate().rev() {
        match byte {
            b'"' if !is_escaped(at) => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth == 1 => return Some(at),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A parser's message, without its line number, which counts from the record and not from the file.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let what = message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what);
    format!("{} at column {}", text::one_line(what, text::PHRASE_CHARS), error.column())
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;
    use std::path::Path;

    use super::super::stream;
    use super::*;

    /// Each record's line with its `n`, or with `None` where it is torn. Also the bytes that it was offered.
    #[derive(Default)]
    struct Numbers(Vec<(usize, Option<u64>)>, usize);

    impl Sink<'_> for Numbers {
        fn take(&mut self, record: Record) -> Result<(), SplitError> {
            self.1 += record.json.len();
            let value: serde_json::Value = serde_json::from_str(record.json)?;
            self.0.extend(value["n"].as_u64().map(|n| (record.line, Some(n))));
            Ok(())
        }

        fn torn(&mut self, line: usize, _: String) {
            self.0.push((line, None));
        }
    }

    impl stream::LogSink for Numbers {
        type Fields<'a> = serde_json::Value;

        fn take(&mut self, record: stream::LogRecord, value: serde_json::Value) -> Result<ControlFlow<()>> {
            self.1 += record.json.len();
            let number = value["n"].as_u64();
            self.0.extend(number.map(|n| (record.line, Some(n))));
            Ok(if value["last"] == true { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        }

        fn torn(&mut self, line: usize, _: String) {
            self.0.push((line, None));
        }
    }

    /// Held whole and streamed, a text gives the same records.
    fn records(text: &str) -> Vec<(usize, Option<u64>)> {
        let mut whole = Numbers::default();
        let mut streamed = Numbers::default();
        split(text, &mut whole).unwrap();
        stream::read(Path::new("log"), text.as_bytes(), &mut streamed).unwrap();
        assert_eq!(whole.0, streamed.0);
        assert!(whole.1.max(streamed.1) <= 3 * text.len());
        whole.0
    }

    #[test]
    fn every_layout_gives_the_same_records() {
        assert_eq!(records("{\"n\":1}\r\n\n\u{FEFF}{\"n\":2}\0\0"), [(1, Some(1)), (3, Some(2))]);
        assert_eq!(records("{\n  \"n\": 1\n}\n{\n\"x\": [\n{\n}\n],\n\"n\": 2\n}"), [(1, Some(1)), (4, Some(2))]);
        assert_eq!(records("[\n  {\n    \"n\": 1\n  },\n  {\"n\":2}\n]"), [(2, Some(1)), (5, Some(2))]);
        assert_eq!(records("{\"n\":1}{\"n\":2}"), [(1, Some(1)), (1, Some(2))]);
    }

    #[test]
    fn a_long_log_keeps_its_order_though_many_threads_parse_it() {
        let record = |n: u64| match n % 1000 {
            0 => format!("{{\n  \"n\": {n}\n}}\n"),
            1 => "{\"torn\n".to_owned(),
            _ => format!("{{\"n\":{n},\"text\":\"{}\"}}\n", "x".repeat(n as usize % 300)),
        };
        let found = records(&(0..20_000).map(record).collect::<String>());
        let expected = (0..20_000).map(|n| (n % 1000 != 1).then_some(n));
        assert!(found.iter().map(|(_, n)| *n).eq(expected));
        assert_eq!(found.last(), Some(&(20_040, Some(19_999))));
    }

    #[test]
    fn a_sink_that_breaks_gets_no_more_records() {
        let lines = |count: usize| "{\"n\":1}\n".repeat(count);
        // The second count puts the break where several threads read.
        for before in [1, 200_000] {
            for last in ["{\"n\":2,\"last\":true}\n", "{\"n\":2,\"last\":true}{\"n\":3}\n"] {
                let text = lines(before) + last + &lines(50_000);
                let mut sink = Numbers::default();
                stream::read(Path::new("log"), text.as_bytes(), &mut sink).unwrap();
                assert_eq!(sink.0.len(), before + 1);
                assert_eq!(sink.0.last(), Some(&(before + 1, Some(2))));
            }
        }
    }

    #[test]
    fn a_broken_record_costs_only_itself() {
        let pretty = "{\n  \"n\": 1\n}\n{\n  \"n\": tru\n{\n  \"n\": 3\n}\n";
        assert_eq!(records(pretty), [(1, Some(1)), (4, None), (6, Some(3))]);
        assert_eq!(records("{\"a\":\n{\"n\":2}\nnotes\n{\"n\":4}"), [(1, None), (2, Some(2)), (3, None), (4, Some(4))]);
    }

    #[test]
    fn a_whole_record_is_found_after_a_tear_at_any_byte() {
        let torn = r#"{"a":["x\"}",{"b":1}],"c":"\\"}"#;
        let whole = r#"{"s":"}\"{\\","n":7}"#;
        for end in 1..torn.len() {
            assert_eq!(records(&format!("{}{whole}", torn.split_at(end).0)), [(1, None), (1, Some(7))], "{end}");
        }
    }

    #[test]
    fn records_that_never_close_take_linear_work() {
        let text = "{\n  \"a\": [\n".repeat(20_000) + "{\n  \"n\": 1\n}\n";
        let found = records(&text);
        assert_eq!((found.len(), found.last()), (20_001, Some(&(40_001, Some(1)))));
    }
}
