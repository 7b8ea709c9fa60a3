//! A recording folder: its lock, its current log, its archives and `state.json`.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::files::{self, Existing};
use crate::recording::entry::{LogEntry, REVISION};
use crate::recording::open::{self, CURRENT_LOG, LOG_SUFFIX};
use crate::{Error, Result};

const LOCK: &str = "recorder.lock";

/// A listing holds the lock for an instant to see whether it is free, so one refusal proves nothing.
const LOCK_ATTEMPTS: usize = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// One document's line in `state.json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentState {
    pub id: i64,
    pub last_hash: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StateFile<'a> {
    version: u32,
    log_count: u64,
    documents: BTreeMap<&'a str, DocumentState>,
}

/// The sole writer of a recording folder. The system frees the lock when the process ends, however it ends.
pub struct LogWriter {
    folder: PathBuf,
    _lock: File,
    /// Entries not yet written, in order.
    queue: Vec<u8>,
    /// The size of the current log on disk.
    written: u64,
    /// The number that the next archive takes.
    log_count: u64,
    /// The time in the newest archive's name. Archives replay by it, so it must not go back with the clock.
    archived_at: i64,
}

impl LogWriter {
    pub fn lock(folder: &Path) -> Result<Self> {
        let path = folder.join(LOCK);
        let lock = append_to(&path)?;
        for attempt in 1.. {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if attempt < LOCK_ATTEMPTS => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::WouldBlock) => {
                    let message = format!("another recorder is already writing to {}; stop it first", folder.display());
                    return Err(Error::invalid(message));
                }
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path, error)),
            }
        }
        let logs = open::logs_in(folder)?;
        let archived_at = logs.iter().filter_map(|log| open::archive_time(log)).max().unwrap_or(0);
        let last_archive = logs.iter().filter_map(|log| open::archive_number(log)).max();
        let log_count = last_archive.map_or(0, |number| number.saturating_add(1));
        let written = fs::metadata(folder.join(CURRENT_LOG)).map_or(0, |metadata| metadata.len());
        Ok(Self { folder: folder.to_owned(), _lock: lock, queue: Vec::new(), written, log_count, archived_at })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn current_log(&self) -> PathBuf {
        self.folder.join(CURRENT_LOG)
    }

    /// The size of the current log, with what is queued.
    pub fn size(&self) -> u64 {
        self.written + self.queue.len() as u64
    }

    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The line break goes first, so that an entry never shares a line with one that a crash cut short.
    pub fn push(&mut self, entry: &LogEntry) {
        self.queue.push(b'\n');
        entry.write(&mut self.queue).expect("writing to memory cannot fail");
    }

    /// Whether the current log is still as it was left.
    pub fn is_intact(&self) -> bool {
        fs::metadata(self.current_log()).map_or(0, |metadata| metadata.len()) == self.written
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.has_queue() {
            let path = self.current_log();
            let mut log = append_to(&path)?;
            log.write_all(&self.queue)
                .and_then(|()| log.sync_data())
                .map_err(|error| Error::io("write", &path, error))?;
            self.written += std::mem::take(&mut self.queue).len() as u64;
        }
        Ok(())
    }

    /// Turns the current log into an archive. Flush first.
    pub fn archive(&mut self, time: i64) -> Result<()> {
        self.archived_at = self.archived_at.max(time);
        self.rename_current_log(&format!("{}.{}{LOG_SUFFIX}", self.log_count, stamp(self.archived_at)))?;
        self.log_count = self.log_count.saturating_add(1);
        Ok(())
    }

    /// Keeps a log that cannot be continued under a name that is not replayed, and forgets the queue.
    pub fn set_aside(&mut self, time: i64) -> Result<Option<PathBuf>> {
        self.queue.clear();
        self.written = 0;
        if !self.current_log().exists() {
            return Ok(None);
        }
        self.rename_current_log(&format!("damaged.{}.jsonl", stamp(time))).map(Some)
    }

    fn rename_current_log(&mut self, name: &str) -> Result<PathBuf> {
        let current = self.current_log();
        let retired = self.folder.join(name);
        fs::rename(&current, &retired).map_err(|error| Error::io("rename", &current, error))?;
        self.written = 0;
        Ok(retired)
    }

    /// Writes `state.json` for other readers of the format. We never read it back, since it could disagree with the
    /// logs.
    pub fn write_state(&self, documents: BTreeMap<&str, DocumentState>) -> Result<()> {
        let path = self.folder.join("state.json");
        let state = StateFile { version: REVISION, log_count: self.log_count, documents };
        let json = serde_json::to_vec_pretty(&state).map_err(|error| Error::io("write", &path, error))?;
        files::write_atomic(&path, Existing::Replace, &json)
    }
}

/// Whether a recorder holds this folder's lock.
pub fn is_running(folder: &Path) -> bool {
    let path = folder.join(LOCK);
    path.is_file() && File::open(path).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn append_to(path: &Path) -> Result<File> {
    if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Error::io("write", path, "not a regular file"));
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Windows locks only a file that is open for reading or plain writing.
    options.read(true).append(true).create(true).open(path).map_err(|error| Error::io("write", path, error))
}

/// A time as Copilot puts it in an archive's name.
fn stamp(time: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(time).unwrap_or_default()).replace(':', "-")
}
