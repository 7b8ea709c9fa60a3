//! An entry's JSON, read tolerantly, and checked into an [`LogEntry`].

use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use super::entry::{DocumentEvent, LogEntry, REASON_SOURCE};
use super::{Edit, Replacement};
use crate::json::Str;
use crate::json::Verbatim;

/// The year 9000. Times are held within this, so that they can be subtracted and shown.
const LATEST_MS: i64 = 221_845_392_000_000;

/// Why a JSON value gave no entry.
pub enum EntryError {
    /// The rest of the log is sound without it.
    Skipped(String),
    /// Later text would be wrong without it.
    Fatal(String),
}

/// The fields of every kind of entry, and of the files that wrap entries. One flat shape is read in one pass,
/// wherever `kind` stands.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct RawLogEntry<'a> {
    kind: Option<Str<'a>>,
    time: Option<LenientInteger>,
    id: Option<LenientInteger>,
    v: Option<LenientInteger>,
    edit: Option<Vec<(LenientInteger, LenientInteger, Utf16)>>,
    selection: Option<Vec<(LenientInteger, LenientInteger)>>,
    content: Option<Utf16>,
    content_id: Option<Str<'a>>,
    relative_path: Option<Str<'a>>,
    repo_root_uri: Option<Str<'a>>,
    uuid: Option<Str<'a>>,
    data: Option<Verbatim<'a>>,
    log: Option<Vec<Verbatim<'a>>>,
    scoring_context: Option<ScoringContext<'a>>,
}

#[derive(Deserialize)]
struct ScoringContext<'a> {
    #[serde(borrow)]
    recording: NestedRecording<'a>,
}

#[derive(Deserialize)]
struct NestedRecording<'a> {
    #[serde(borrow)]
    log: Vec<Verbatim<'a>>,
}

/// What matters in the free-form `data` of `meta` and `documentEvent`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RawLogData<'a> {
    source_id: Option<Str<'a>>,
    source: Option<Str<'a>>,
    v: Option<LenientInteger>,
    repo_root_uri: Option<Str<'a>>,
    uuid: Option<Str<'a>>,
    op_start: Option<usize>,
    op_end_ex: Option<usize>,
}

impl<'a> RawLogEntry<'a> {
    /// The entries inside, if this is a whole `.w.json` file.
    pub fn take_log(&mut self) -> Option<Vec<Verbatim<'a>>> {
        if self.kind.is_some() {
            return None;
        }
        self.log.take().or_else(|| self.scoring_context.take().map(|context| context.recording.log))
    }

    /// `clock` is the time of the entry before, which stands in for a missing one.
    pub fn into_entry(self, clock: &mut i64) -> Result<LogEntry, EntryError> {
        let Some(kind) = self.kind else { return Err(EntryError::Skipped("it has no kind".into())) };
        *clock = self.time.map_or(*clock, |time| time.0.clamp(0, LATEST_MS));
        let time = *clock;
        let missing = |field: &str| malformed(&kind, format_args!("it has no `{field}`"));
        let required = |text: Option<Str>, field| owned(text).ok_or_else(|| missing(field));
        let data = || {
            let object = self.data.map(Verbatim::get).filter(|json| json.starts_with('{'));
            object.and_then(|json| serde_json::from_str::<RawLogData>(json).ok()).unwrap_or_default()
        };
        let mut version = self.v;
        let event = match &*kind {
            "changed" => DocumentEvent::Changed(edit(self.edit.ok_or_else(|| missing("edit"))?)?),
            "selectionChanged" => {
                let pairs = self.selection.ok_or_else(|| missing("selection"))?;
                DocumentEvent::Selected(
                    pairs.into_iter().map(|(start, end)| range(start, end)).collect::<Result<_, _>>()?,
                )
            }
            "setContent" => DocumentEvent::Set(self.content.ok_or_else(|| missing("content"))?.0.into()),
            "storeContent" => DocumentEvent::Store(required(self.content_id, "contentId")?),
            "restoreContent" => DocumentEvent::Restore(required(self.content_id, "contentId")?),
            "documentEncountered" => DocumentEvent::Encountered(required(self.relative_path, "relativePath")?),
            "focused" => DocumentEvent::Focused,
            "opened" => DocumentEvent::Opened,
            "closed" => DocumentEvent::Closed,
            "documentEvent" => match data() {
                RawLogData { source_id: Some(id), source: Some(source), v, .. } if &*id == REASON_SOURCE => {
                    version = v;
                    DocumentEvent::Reason(source.0.into_owned())
                }
                _ => return Ok(LogEntry::Other),
            },
            "event" => return Ok(LogEntry::Other),
            "header" => {
                return Ok(LogEntry::Header { time, root_uri: owned(self.repo_root_uri), uuid: owned(self.uuid) });
            }
            "meta" => {
                let data = data();
                let steps = data.op_start.zip(data.op_end_ex).map(|(start, end)| start..end);
                return Ok(LogEntry::Origin { root_uri: owned(data.repo_root_uri), uuid: owned(data.uuid), steps });
            }
            "applicationStart" => return Ok(LogEntry::Start { time }),
            "bookmark" => return Ok(LogEntry::Bookmark { time }),
            unknown => {
                let unknown = crate::text::one_line(unknown, crate::text::WORD_CHARS);
                return Err(EntryError::Skipped(format!("unknown kind `{unknown}`")));
            }
        };
        let id = self.id.ok_or_else(|| missing("id"))?.0;
        Ok(LogEntry::Document { time, id, version: version.map(|version| version.0), event })
    }
}

/// The error for valid JSON that does not have an entry's shape.
pub fn misshapen(json: &str, error: &serde_json::Error) -> EntryError {
    #[derive(Deserialize)]
    struct KindOnly {
        kind: String,
    }
    match serde_json::from_str::<KindOnly>(json) {
        Ok(KindOnly { kind }) => {
            // serde counts lines from the start of the entry, which would mislead.
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
            malformed(&kind, crate::text::one_line(cause, 120))
        }
        Err(_) => EntryError::Skipped("it is not an entry".into()),
    }
}

/// A malformed entry is fatal if it is of a kind that the documents' texts depend on.
fn malformed(kind: &str, cause: impl fmt::Display) -> EntryError {
    let message = format!("a malformed `{}`: {cause}", crate::text::one_line(kind, crate::text::WORD_CHARS));
    match kind {
        "changed" | "setContent" | "restoreContent" | "documentEncountered" => EntryError::Fatal(message),
        _ => EntryError::Skipped(message),
    }
}

fn owned(text: Option<Str>) -> Option<String> {
    text.map(|text| text.0.into_owned())
}

fn range(
    LenientInteger(start): LenientInteger,
    LenientInteger(end): LenientInteger,
) -> Result<Range<usize>, EntryError> {
    if start < 0 || end < start {
        let flaw = if start < 0 { "negative" } else { "reversed" };
        return Err(EntryError::Fatal(format!("the range [{start}, {end}] is {flaw}")));
    }
    let offset = |offset| usize::try_from(offset).unwrap_or(usize::MAX);
    Ok(offset(start)..offset(end))
}

fn edit(parts: Vec<(LenientInteger, LenientInteger, Utf16)>) -> Result<Edit, EntryError> {
    let mut replacements = Vec::<Replacement>::with_capacity(parts.len());
    for (start, end, Utf16(text)) in parts {
        let range = range(start, end)?;
        if replacements.last().is_some_and(|last| range.start < last.range.end) {
            return Err(EntryError::Fatal("the edit's replacements are unsorted or overlap".into()));
        }
        replacements.push(Replacement { range, text });
    }
    Ok(Edit(replacements))
}

/// A whole number, also when a tool has rewritten it as `12.0`, `1.2e1` or `"12"`.
#[derive(Clone, Copy)]
struct LenientInteger(i64);

impl<'de> Deserialize<'de> for LenientInteger {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct IntegerVisitor;

        impl Visitor<'_> for IntegerVisitor {
            type Value = i64;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a number")
            }

            fn visit_i64<E>(self, number: i64) -> Result<i64, E> {
                Ok(number)
            }

            fn visit_u64<E>(self, number: u64) -> Result<i64, E> {
                Ok(i64::try_from(number).unwrap_or(i64::MAX))
            }

            fn visit_f64<E>(self, number: f64) -> Result<i64, E> {
                Ok(number as i64)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<i64, E> {
                text.trim().parse().map_err(|_| E::invalid_type(de::Unexpected::Str(text), &self))
            }
        }

        deserializer.deserialize_any(IntegerVisitor).map(Self)
    }
}

/// A string as its exact UTF-16 units, lone surrogates included.
struct Utf16(Vec<u16>);

impl<'de> Deserialize<'de> for Utf16 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Utf16Visitor;

        impl Visitor<'_> for Utf16Visitor {
            type Value = Vec<u16>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            /// serde_json encodes a lone surrogate in three bytes, as it would any other unit of that size.
            fn visit_bytes<E>(self, mut bytes: &[u8]) -> Result<Vec<u16>, E> {
                let mut units = Vec::with_capacity(bytes.len());
                while let Some(chunk) = bytes.utf8_chunks().next() {
                    units.extend(chunk.valid().encode_utf16());
                    let [_, high, low, rest @ ..] = &bytes[chunk.valid().len()..] else { break };
                    units.push(0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F));
                    bytes = rest;
                }
                Ok(units)
            }
        }

        deserializer.deserialize_bytes(Utf16Visitor).map(Self)
    }
}
