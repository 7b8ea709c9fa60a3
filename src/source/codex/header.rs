//! What the first line of a rollout says of its thread.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire::{RolloutLine, SessionMeta};
use crate::json::stream::{self, LogRecord, LogSink};
use crate::{Result, files, limits};

/// What a listing needs of a rollout. It is cached, so its fields' names are a stored format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RolloutHeader {
    pub cwd: Option<String>,
    pub created: Option<Timestamp>,
    /// Whether the client started the thread, for a subagent or for its own use.
    pub is_subagent: bool,
    /// The thread that started this subagent.
    pub parent: Option<String>,
    pub base: Option<HistoryBase>,
}

/// The part of an earlier rollout from which one goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HistoryBase {
    pub rollout: String,
    pub end_byte: Option<u64>,
    pub end_ordinal: Option<u64>,
}

impl RolloutHeader {
    pub fn from_meta(meta: &SessionMeta) -> Self {
        let source: Value = meta.source.parse();
        let base: Value = meta.history_base.parse();
        let spawner = source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(String::from);
        Self {
            cwd: meta.cwd.str().map(String::from).filter(|cwd| !cwd.is_empty()),
            created: meta.timestamp.str().and_then(|time| time.parse().ok()),
            is_subagent: source.get("subagent").or(source.get("internal")).is_some(),
            parent: meta.parent_thread_id.str().map(String::from).or(spawner),
            base: meta.history_base.is_present().then(|| HistoryBase {
                // Despite its name, `thread_id` holds the id of a rollout.
                rollout: base["thread_id"].as_str().unwrap_or_default().to_ascii_lowercase(),
                end_byte: base["end_byte_offset"].as_u64(),
                end_ordinal: base["end_ordinal_exclusive"].as_u64(),
            }),
        }
    }

    /// Reads the header of a rollout. One that has none, or cannot be read, gets an empty header: the reader of the
    /// thread reports the damage.
    pub fn read(path: &Path) -> Self {
        let mut finder = HeaderFinder(Self::default());
        let outcome = files::open_log(path, limits::STREAMED_FILE_BYTES)
            .and_then(|file| stream::read(path, file.reader.take(limits::SMALL_FILE_BYTES), &mut finder));
        if outcome.is_ok() { finder.0 } else { Self::default() }
    }
}

struct HeaderFinder(RolloutHeader);

impl LogSink for HeaderFinder {
    type Fields<'a> = RolloutLine<'a>;

    fn take(&mut self, _: LogRecord, line: RolloutLine) -> Result<ControlFlow<()>> {
        // A rollout that has lost its first line still names its folder with each turn.
        if !matches!(&*line.r#type.text(), "session_meta" | "turn_context") {
            return Ok(ControlFlow::Continue(()));
        }
        self.0 = RolloutHeader::from_meta(&line.payload.parse());
        Ok(ControlFlow::Break(()))
    }

    fn torn(&mut self, _: usize, _: String) {}
}
