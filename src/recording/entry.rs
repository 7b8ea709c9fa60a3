//! The entries of a log, and how they are written. `parse` reads them.

use std::io::{self, Write};
use std::ops::Range;

use serde_json::json;

use super::{Edit, Text};

/// The format and its version, as a header names them.
pub const DOCUMENT_TYPE: &str = "workspaceRecording@1.0";

/// The revision of Copilot's recorder whose logs and `state.json` ours match.
pub const REVISION: u32 = 4;

/// The `sourceId` of an event that gives an edit its reason.
pub const REASON_SOURCE: &str = "TextModel.setChangeReason";

/// One line of a log.
#[derive(Debug, Clone)]
pub enum LogEntry {
    Header {
        time: i64,
        root_uri: Option<String>,
        uuid: Option<String>,
    },
    /// A `meta` entry. A slice's gives the steps that it was cut from.
    Origin {
        root_uri: Option<String>,
        uuid: Option<String>,
        steps: Option<Range<usize>>,
    },
    Start {
        time: i64,
    },
    Bookmark {
        time: i64,
    },
    /// `version` is the editor's, by which a reason finds its edit.
    Document {
        time: i64,
        id: i64,
        version: Option<i64>,
        event: DocumentEvent,
    },
    /// An `event` or `documentEvent` that does not bear on replay.
    Other,
}

/// What an entry says about a document.
#[derive(Debug, Clone)]
pub enum DocumentEvent {
    /// Gives the document's path. It comes before the document's other events.
    Encountered(String),
    Set(Text),
    /// Keeps the document's present text under this content id.
    Store(String),
    /// Gives the document the text that was kept under this content id.
    Restore(String),
    Changed(Edit),
    Selected(Vec<Range<usize>>),
    /// Says what caused the edit that has the same version.
    Reason(String),
    Focused,
    Opened,
    Closed,
}

impl LogEntry {
    /// Writes one JSON object with no line break.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let value = match self {
            Self::Document { time, id, version, event } => return event.write(*time, *id, *version, out),
            Self::Header { time, root_uri, uuid } => json!({
                "documentType": DOCUMENT_TYPE, "kind": "header", "repoRootUri": root_uri, "time": time, "uuid": uuid,
                "revision": REVISION,
            }),
            Self::Origin { root_uri, uuid, steps } => {
                let mut data = json!({
                    "kind": "log-origin", "uuid": uuid, "repoRootUri": root_uri,
                    "opStart": steps.as_ref().map(|steps| steps.start), "opEndEx": steps.as_ref().map(|steps| steps.end),
                });
                if let Some(fields) = data.as_object_mut() {
                    fields.retain(|_, value| !value.is_null());
                }
                json!({ "kind": "meta", "data": data })
            }
            Self::Start { time } => json!({ "kind": "applicationStart", "time": time }),
            Self::Bookmark { time } => json!({ "kind": "bookmark", "time": time }),
            Self::Other => json!({ "kind": "meta", "data": {} }),
        };
        write!(out, "{value}")
    }
}

impl DocumentEvent {
    fn kind(&self) -> &'static str {
        match self {
            Self::Encountered(_) => "documentEncountered",
            Self::Set(_) => "setContent",
            Self::Store(_) => "storeContent",
            Self::Restore(_) => "restoreContent",
            Self::Changed(_) => "changed",
            Self::Selected(_) => "selectionChanged",
            Self::Reason(_) => "documentEvent",
            Self::Focused => "focused",
            Self::Opened => "opened",
            Self::Closed => "closed",
        }
    }

    fn write(&self, time: i64, id: i64, version: Option<i64>, out: &mut dyn Write) -> io::Result<()> {
        write!(out, r#"{{"kind":"{}","id":{id},"time":{time}"#, self.kind())?;
        match self {
            Self::Encountered(path) => write!(out, r#","relativePath":{}"#, json!(path))?,
            Self::Store(content) | Self::Restore(content) => write!(out, r#","contentId":{}"#, json!(content))?,
            Self::Set(text) => write!(out, r#","content":{}"#, quoted(&text.to_utf16()))?,
            Self::Changed(edit) => {
                let parts = edit
                    .0
                    .iter()
                    .map(|part| format!("[{},{},{}]", part.range.start, part.range.end, quoted(&part.text)));
                write!(out, r#","edit":[{}]"#, parts.collect::<Vec<_>>().join(","))?;
            }
            Self::Selected(ranges) => {
                let pairs: Vec<_> = ranges.iter().map(|range| [range.start, range.end]).collect();
                write!(out, r#","selection":{}"#, json!(pairs))?;
            }
            Self::Reason(source) => {
                // A reason has its version inside `data`, and none beside it.
                let data = json!({ "sourceId": REASON_SOURCE, "source": source, "v": version });
                return write!(out, r#","data":{data}}}"#);
            }
            Self::Focused | Self::Opened | Self::Closed => {}
        }
        match version {
            Some(version) => write!(out, r#","v":{version}}}"#),
            None => out.write_all(b"}"),
        }
    }
}

/// A JSON string. serde_json cannot write half of a surrogate pair, which a later edit may complete.
fn quoted(units: &[u16]) -> String {
    let mut json = String::with_capacity(units.len() + 2);
    json.push('"');
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded {
            Ok('\n') => json.push_str("\\n"),
            Ok('\r') => json.push_str("\\r"),
            Ok('\t') => json.push_str("\\t"),
            Ok(c @ ('"' | '\\')) => json.extend(['\\', c]),
            Ok(c) if c.is_control() => json.push_str(&format!("\\u{:04x}", u32::from(c))),
            Ok(c) => json.push(c),
            Err(half) => json.push_str(&format!("\\u{:04x}", half.unpaired_surrogate())),
        }
    }
    json.push('"');
    json
}
