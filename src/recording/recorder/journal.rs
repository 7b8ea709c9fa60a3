//! Keeps each file's text as the logs have it, and writes the entries that bring the logs up to date when a file
//! differs.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;

use super::log_writer::{DocumentState, LogWriter};
use crate::recording::build::RecordingBuilder;
use crate::recording::entry::{DocumentEvent, LogEntry};
use crate::recording::text::content_id;
use crate::recording::{Action, Document, Edit, Recording, Text, label, open};
use crate::{Error, ErrorCode, Progress, Result, limits};

/// The reason on the edit that fills a new file.
pub const CREATED: &str = "file.created";

/// The reason on the edit that empties a deleted file. The format has no other way to say that one is gone.
pub const DELETED: &str = "file.deleted";

/// The reason on the edit that empties a file which can no longer be recorded, so that its old text is not replayed.
pub const SKIPPED: &str = "file.skipped";

/// The reason on an edit that was made while no recorder ran, and so is timed at the next start.
pub const CHANGED_OFFLINE: &str = "file.changedWhileStopped";

/// An edit that moves more UTF-16 units than this is worth storing the texts on both sides of, in case they return.
const LARGE_EDIT_UNITS: usize = 256;

/// The most memory that a replay needs for one byte of a restored text.
const RESTORE_COST: u64 = 5;

/// What is now known of a file.
pub enum FileState {
    Text(String),
    Deleted,
    Skipped,
}

/// Which scan of the folder found a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScanKind {
    /// The scan when the recorder starts. Any difference from the logs came about while no recorder ran.
    Initial,
    WhileRecording,
}

/// What the logs say of one path.
#[derive(Default)]
struct TrackedFile {
    /// `None` once it is deleted or skipped.
    text: Option<String>,
    /// Its id in the current log, once announced there.
    id: Option<i64>,
    version: i64,
}

pub struct Journal {
    writer: LogWriter,
    root_uri: String,
    rotate_bytes: u64,
    files: BTreeMap<String, TrackedFile>,
    /// The contents that the current log has stored.
    stored: HashSet<String>,
    /// The contents that the current log has restored.
    restored: HashSet<String>,
    restored_bytes: u64,
    next_id: i64,
    /// Nothing has ever been recorded here, so the files that are found are not changes.
    is_new: bool,
    /// Saves, creations and deletions logged since the start.
    pub changes: usize,
    pub warnings: Vec<String>,
}

impl Journal {
    /// Replays the folder's logs, to carry on from whatever they really hold. New entries are only queued, but a
    /// current log that is damaged or too large is renamed at once.
    pub fn resume(writer: LogWriter, root_uri: String, rotate_bytes: u64, time: i64) -> Result<Self> {
        let logs = open::logs_in(writer.folder())?;
        let mut journal = Self {
            writer,
            root_uri,
            rotate_bytes,
            files: BTreeMap::new(),
            stored: HashSet::default(),
            restored: HashSet::default(),
            restored_bytes: 0,
            next_id: 0,
            is_new: true,
            changes: 0,
            warnings: Vec::new(),
        };
        for log in logs {
            let is_current = log == journal.writer.current_log();
            match journal.replay(&log) {
                Ok(()) => {}
                Err(error) if !matches!(error.code(), ErrorCode::Unreadable | ErrorCode::TooLarge) => {
                    return Err(error);
                }
                // The log is large but not damaged, so it is kept as an archive.
                Err(error) if is_current && error.code() == ErrorCode::TooLarge => {
                    journal.writer.archive(time)?;
                    journal.warnings.push(format!("{error}; archived it, and began a new log"));
                }
                Err(error) if is_current && journal.writer.size() > 0 => journal.set_aside(&error.to_string(), time)?,
                // An empty current log has nothing to lose, and gets its header below.
                Err(_) if is_current => {}
                Err(error) => journal.warnings.push(error.to_string()),
            }
        }
        journal.is_new = journal.files.is_empty();
        if journal.writer.size() == 0 {
            journal.begin_log(time);
        }
        journal.writer.push(&LogEntry::Start { time });
        Ok(journal)
    }

    /// Takes the files' texts from one log. Each log is replayed by itself, so that memory does not grow with the
    /// archives.
    fn replay(&mut self, log: &Path) -> Result<()> {
        let is_current = log == self.writer.current_log();
        let mut builder = RecordingBuilder::default();
        let warnings = open::read_log(log, &mut builder, &Progress::default())?;
        let stored = builder.stored().cloned().collect();
        let restored = builder.restored().map(|(content, _)| content.clone()).collect();
        let restored_bytes = builder.restored().map(|(_, text)| text.len() as u64).sum();
        let recording = builder.finish();
        if let Some(other) =
            recording.root_uri().map(label::root_path).filter(|root| *root != label::root_path(&self.root_uri))
        {
            let folder = self.writer.folder().display();
            return Err(Error::invalid(format!("{folder} holds a recording of {other}; choose another folder")));
        }
        for document in &recording.documents {
            // A crash between a document's name and its text must not hide what an archive knows.
            if document.changes.is_empty() {
                continue;
            }
            let is_absent = matches!(last_reason(&recording, document), Some(DELETED | SKIPPED));
            let tracked = TrackedFile {
                text: (!is_absent).then(|| document.text.to_string()),
                id: is_current.then_some(document.id),
                version: document.changes.len() as i64,
            };
            self.files.insert(document.relative_path.clone(), tracked);
        }
        if is_current {
            self.next_id = recording.documents.iter().map(|document| document.id.saturating_add(1)).max().unwrap_or(0);
            self.stored = stored;
            self.restored = restored;
            self.restored_bytes = restored_bytes;
            self.warnings.extend(warnings);
        }
        Ok(())
    }

    fn set_aside(&mut self, cause: &str, time: i64) -> Result<()> {
        let kept = self.writer.set_aside(time)?.map(|path| format!("; the old one is kept as {}", path.display()));
        self.warnings.push(format!("{cause}; began a new log{}", kept.unwrap_or_default()));
        Ok(())
    }

    fn begin_log(&mut self, time: i64) {
        for tracked in self.files.values_mut() {
            tracked.id = None;
        }
        self.stored.clear();
        self.restored.clear();
        self.restored_bytes = 0;
        self.next_id = 0;
        let uuid = Some(uuid::Uuid::new_v4().to_string());
        self.writer.push(&LogEntry::Header { time, root_uri: Some(self.root_uri.clone()), uuid });
    }

    pub fn has_queue(&self) -> bool {
        self.writer.has_queue()
    }

    /// The labels of the files that exist, at or below `folder`.
    pub fn labels_within<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a String> {
        let from = (std::ops::Bound::Included(folder), std::ops::Bound::Unbounded);
        let near = self.files.range::<str, _>(from).take_while(move |(label, _)| label.starts_with(folder));
        near.filter(move |(label, tracked)| tracked.text.is_some() && label::is_within(label, folder))
            .map(|(label, _)| label)
    }

    pub fn bookmark(&mut self, time: i64) {
        self.writer.push(&LogEntry::Bookmark { time });
    }

    /// Logs how a file differs from what the logs say, if it does.
    pub fn observe(&mut self, label: &str, state: FileState, time: i64, scan_kind: ScanKind) -> Result<()> {
        let (text, absence) = match state {
            FileState::Text(text) => (Some(text), None),
            FileState::Deleted => (None, Some(DELETED)),
            FileState::Skipped => (None, Some(SKIPPED)),
        };
        if self.files.get(label).and_then(|tracked| tracked.text.as_ref()) == text.as_ref() {
            return Ok(());
        }
        self.rotate_if_full(time)?;
        let mut tracked = self.files.remove(label).unwrap_or_default();
        if scan_kind == ScanKind::Initial && self.is_new {
            tracked.text = text;
            self.announce(label, &mut tracked, time);
        } else {
            let reason = if text.is_none() {
                absence
            } else if scan_kind == ScanKind::Initial {
                Some(CHANGED_OFFLINE)
            } else if tracked.text.is_none() {
                Some(CREATED)
            } else {
                None
            };
            self.announce(label, &mut tracked, time);
            self.change(&mut tracked, text, time);
            if let Some(reason) = reason {
                self.push(&mut tracked, time, DocumentEvent::Reason(reason.to_owned()));
            }
            self.changes += 1;
        }
        self.files.insert(label.to_owned(), tracked);
        Ok(())
    }

    /// Gives the current log a document's name and text, unless it has them. Each log replays on its own.
    fn announce(&mut self, label: &str, tracked: &mut TrackedFile, time: i64) {
        if tracked.id.is_some() {
            return;
        }
        tracked.id = Some(self.next_id);
        tracked.version = 0;
        self.next_id = self.next_id.wrapping_add(1);
        self.push(tracked, time, DocumentEvent::Encountered(label.to_owned()));
        let Some(text) = tracked.text.as_deref() else { return };
        let content = content_id(text);
        if self.claim_restore(&content, text) {
            self.push(tracked, time, DocumentEvent::Restore(content));
        } else {
            let set = DocumentEvent::Set(text.into());
            self.push(tracked, time, set);
            self.store_content(tracked, content, time);
        }
    }

    fn change(&mut self, tracked: &mut TrackedFile, text: Option<String>, time: i64) {
        let old = tracked.text.take().unwrap_or_default();
        let new = text.as_deref().unwrap_or_default();
        let edit = Edit::between(&Text::from(old.as_str()), &Text::from(new));
        let removed: usize = edit.0.iter().map(|replacement| replacement.range.len()).sum();
        if removed > LARGE_EDIT_UNITS {
            self.store_content(tracked, content_id(&old), time);
        }
        if edit.inserted() <= LARGE_EDIT_UNITS {
            self.push(tracked, time, DocumentEvent::Changed(edit));
        } else {
            let content = content_id(new);
            if self.claim_restore(&content, new) {
                self.push(tracked, time, DocumentEvent::Restore(content));
                // An empty edit follows, since a restore can carry no reason and a slice leaves out unedited documents.
                self.push(tracked, time, DocumentEvent::Changed(Edit::default()));
            } else {
                self.push(tracked, time, DocumentEvent::Changed(edit));
                self.store_content(tracked, content, time);
            }
        }
        tracked.text = text;
    }

    /// Whether a text can be logged as a restore, which is then counted. A restore costs the log one line and its
    /// reader a copy of the text, so too many would make a log that no reader accepts.
    fn claim_restore(&mut self, content: &str, text: &str) -> bool {
        if self.restored.contains(content) {
            return true;
        }
        let bytes = self.restored_bytes + text.len() as u64;
        // The other half of the allowance is for checkpoints.
        let is_affordable = bytes * RESTORE_COST <= self.writer.size() * limits::RECORDING_COPIES_PER_BYTE / 2;
        if !is_affordable || !self.stored.contains(content) {
            return false;
        }
        self.restored.insert(content.to_owned());
        self.restored_bytes = bytes;
        true
    }

    fn store_content(&mut self, tracked: &mut TrackedFile, content: String, time: i64) {
        if self.stored.insert(content.clone()) {
            self.push(tracked, time, DocumentEvent::Store(content));
        }
    }

    fn push(&mut self, tracked: &mut TrackedFile, time: i64, event: DocumentEvent) {
        if matches!(event, DocumentEvent::Set(_) | DocumentEvent::Restore(_) | DocumentEvent::Changed(_)) {
            tracked.version += 1;
        }
        let version = if matches!(event, DocumentEvent::Encountered(_)) { None } else { Some(tracked.version) };
        let id = tracked.id.expect("a file is given its id before any entry about it is written");
        self.writer.push(&LogEntry::Document { time, id, version, event });
    }

    fn rotate_if_full(&mut self, time: i64) -> Result<()> {
        if self.writer.size() > self.rotate_bytes {
            self.flush(time)?;
            self.writer.archive(time)?;
            self.begin_log(time);
            self.writer.flush()?;
            self.writer.write_state(BTreeMap::new())?;
        }
        Ok(())
    }

    /// Writes the queue. If the log was removed or cut meanwhile, begins another with every file as it stands.
    pub fn flush(&mut self, time: i64) -> Result<()> {
        if !self.writer.is_intact() {
            let cause = format!("{} was removed or changed while recording", self.writer.current_log().display());
            self.set_aside(&cause, time)?;
            self.begin_log(time);
            let mut files = std::mem::take(&mut self.files);
            for (label, tracked) in files.iter_mut().filter(|(_, tracked)| tracked.text.is_some()) {
                self.announce(label, tracked, time);
            }
            self.files = files;
        }
        self.writer.flush()
    }

    /// Writes the queue and then the state, in that order, so the state never names what the log lacks.
    pub fn save(&mut self, time: i64) -> Result<()> {
        self.flush(time)?;
        let documents = self.files.iter().filter_map(|(label, tracked)| {
            let id = tracked.id?;
            // Copilot restores a text whose hash stands here, so only a stored one may.
            let last_hash = tracked.text.as_deref().map(content_id).filter(|content| self.stored.contains(content));
            Some((label.as_str(), DocumentState { id, last_hash: last_hash.unwrap_or_default() }))
        });
        self.writer.write_state(documents.collect())
    }
}

/// For each document, whether its last change deleted it.
pub fn deleted_documents(recording: &Recording) -> impl Iterator<Item = bool> {
    recording.documents.iter().map(|document| last_reason(recording, document) == Some(DELETED))
}

/// The reason on a document's last change, if that is an edit.
fn last_reason<'a>(recording: &'a Recording, document: &Document) -> Option<&'a str> {
    let last = &recording.operations[document.changes.last()?.step];
    if matches!(last.action, Action::Change(_)) { last.reason.as_deref() } else { None }
}
