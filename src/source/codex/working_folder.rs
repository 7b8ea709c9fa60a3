//! The folder in which a thread works. It changes when the user resumes the thread in a project that has moved.

use std::io::{Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use super::wire::{EventPayload, RolloutLine, SessionMeta};
use crate::json::stream::{self, LogRecord, LogSink};
use crate::{Result, files, limits};

/// How much of a rollout's end is read for each attempt. Every turn names its folder, so the last turn is enough.
const ATTEMPT_BYTES: [u64; 3] = [64 << 10, 1 << 20, 16 << 20];

/// Takes a folder that a later line names. On Windows the client may restate the same folder in lower case.
pub fn update(folder: &mut Option<String>, stated: &str) {
    let is_known = folder.as_ref().is_some_and(|known| known.eq_ignore_ascii_case(stated));
    if !stated.is_empty() && !is_known {
        *folder = Some(stated.to_owned());
    }
}

/// The folder that a rollout names last, found without reading all of it. A compressed rollout has no end to seek to.
pub fn last_stated(path: &Path) -> Option<String> {
    if path.extension()? != "jsonl" {
        return None;
    }
    let (mut file, metadata) = files::open_regular(path, limits::STREAMED_FILE_BYTES).ok()?;
    let mut finder = FolderFinder(None);
    for bytes in ATTEMPT_BYTES {
        let start = metadata.len().saturating_sub(bytes);
        file.seek(SeekFrom::Start(start)).ok()?;
        stream::read(path, &file, &mut finder).ok()?;
        if finder.0.is_some() || start == 0 {
            break;
        }
    }
    finder.0
}

struct FolderFinder(Option<String>);

impl LogSink for FolderFinder {
    type Fields<'a> = RolloutLine<'a>;

    fn take(&mut self, _: LogRecord, line: RolloutLine) -> Result<ControlFlow<()>> {
        let settings = match &*line.r#type.text() {
            "turn_context" => line.payload,
            "event_msg" => line.payload.parse::<EventPayload>().thread_settings,
            _ => return Ok(ControlFlow::Continue(())),
        };
        update(&mut self.0, &settings.parse::<SessionMeta>().cwd.text());
        Ok(ControlFlow::Continue(()))
    }

    /// The reading starts in the middle of a line, and the reader of the thread reports real damage.
    fn torn(&mut self, _: usize, _: String) {}
}
