//! What the first line of a rollout says of its thread.

use std::io::Read;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::line::{Line, Meta};
use crate::json::stream::{self, Record, Sink};
use crate::{Error, ErrorCode, Result, files, limits};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Head {
    pub cwd: Option<String>,
    pub created: Option<Timestamp>,
    pub is_subagent: bool,
    /// The thread that started this subagent.
    pub parent: Option<String>,
    pub base: Option<Base>,
}

/// The part of an earlier rollout from which one goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    pub rollout: String,
    pub end_byte: Option<u64>,
    pub end_ordinal: Option<u64>,
}

impl Head {
    pub fn from_meta(meta: &Meta) -> Self {
        let (source, base): (Value, Value) = (meta.source.parse(), meta.history_base.parse());
        let spawner = source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(String::from);
        Self {
            cwd: meta.cwd.str().map(String::from).filter(|cwd| !cwd.is_empty()),
            created: meta.timestamp.str().and_then(|time| time.parse().ok()),
            is_subagent: source.get("subagent").is_some(),
            parent: meta.parent_thread_id.str().map(String::from).or(spawner),
            base: meta.history_base.is_present().then(|| Base {
                // Despite its name, it is a rollout's id.
                rollout: base["thread_id"].as_str().unwrap_or_default().to_ascii_lowercase(),
                end_byte: base["end_byte_offset"].as_u64(),
                end_ordinal: base["end_ordinal_exclusive"].as_u64(),
            }),
        }
    }

    /// Damage is for whoever reads the thread to report, so a rollout that has no head gets an empty one.
    pub fn of(path: &Path) -> Self {
        let mut finder = Finder(Self::default());
        if let Ok(file) = files::open_log(path, limits::STREAMED_FILE_BYTES) {
            // The error is the sink's way to stop.
            let _ = stream::read(path, file.reader.take(limits::SMALL_FILE_BYTES), &mut finder);
        }
        finder.0
    }
}

struct Finder(Head);

impl Sink for Finder {
    type Fields<'a> = Line<'a>;

    fn take(&mut self, _: Record, line: Line) -> Result<()> {
        // A rollout that has lost its first line still names its folder with each turn.
        if !matches!(&*line.r#type.text(), "session_meta" | "turn_context") {
            return Ok(());
        }
        self.0 = Head::from_meta(&line.payload.parse());
        Err(Error::new(ErrorCode::Cancelled, "found"))
    }

    fn torn(&mut self, _: usize, _: String) {}
}
