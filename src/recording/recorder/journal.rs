//! Turns what is seen of files into entries, and knows what the logs already say.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;

use super::store::{DocumentState, Store};
use crate::recording::build::Builder;
use crate::recording::entry::{Entry, Event};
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
pub enum Sight {
    Text(String),
    Deleted,
    Skipped,
}

/// What the logs say of one path.
#[derive(Default)]
struct Tracked {
    /// `None` once it is deleted or skipped.
    text: Option<String>,
    /// Its id in the current log, once announced there.
    id: Option<i64>,
    version: i64,
}

pub struct Journal {
    store: Store,
    root_uri: String,
    rotate_bytes: u64,
    files: BTreeMap<String, Tracked>,
    /// The contents that the current log has stored.
    stored: HashSet<String>,
    /// Those that it has restored, and the size of their texts.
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
    pub fn resume(store: Store, root_uri: String, rotate_bytes: u64, time: i64) -> Result<Self> {
        let logs = open::logs_in(store.folder())?;
        let mut journal = Self {
            store,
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
            let is_current = log == journal.store.current_log();
            match journal.replay(&log, is_current) {
                Ok(()) => {}
                Err(error) if !matches!(error.code(), ErrorCode::Unreadable | ErrorCode::TooLarge) => {
                    return Err(error);
                }
                // It is only large, so it stays among the logs.
                Err(error) if is_current && error.code() == ErrorCode::TooLarge => {
                    journal.store.archive(time)?;
                    journal.warnings.push(format!("{error}; archived it, and began a new log"));
                }
                Err(error) if is_current && journal.store.size() > 0 => journal.set_aside(&error.to_string(), time)?,
                Err(_) if is_current => {}
                Err(error) => journal.warnings.push(error.to_string()),
            }
        }
        journal.is_new = journal.files.is_empty();
        if journal.store.size() == 0 {
            journal.begin_log(time);
        }
        journal.store.push(&Entry::Start { time });
        Ok(journal)
    }

    /// One log at a time, so that memory does not grow with the archives.
    fn replay(&mut self, log: &Path, is_current: bool) -> Result<()> {
        let mut builder = Builder::default();
        let warnings = open::read_log(log, &mut builder, &Progress::default())?;
        let stored = builder.stored().cloned().collect();
        let restored = builder.restored().map(|(content, _)| content.clone()).collect();
        let restored_bytes = builder.restored().map(|(_, text)| text.len() as u64).sum();
        let recording = builder.finish();
        if let Some(other) =
            recording.root_uri().map(label::root_path).filter(|root| *root != label::root_path(&self.root_uri))
        {
            let folder = self.store.folder().display();
            return Err(Error::invalid(format!("{folder} holds a recording of {other}; choose another folder")));
        }
        for document in &recording.documents {
            let is_absent = matches!(last_reason(&recording, document), Some(DELETED | SKIPPED));
            let text = (!is_absent && !document.changes.is_empty()).then(|| document.text.to_string());
            let tracked =
                Tracked { text, id: is_current.then_some(document.id), version: document.changes.len() as i64 };
            // A crash between a document's name and its text must not hide what an archive knows.
            if !document.changes.is_empty() {
                self.files.insert(document.relative_path.clone(), tracked);
            }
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
        let kept = self.store.set_aside(time)?.map(|path| format!("; the old one is kept as {}", path.display()));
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
        self.store.push(&Entry::Header { time, root_uri: Some(self.root_uri.clone()), uuid });
    }

    pub fn has_queue(&self) -> bool {
        self.store.has_queue()
    }

    /// The labels of the files that exist, at or below `folder`.
    pub fn labels_within<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a String> {
        let from = (std::ops::Bound::Included(folder), std::ops::Bound::Unbounded);
        let near = self.files.range::<str, _>(from).take_while(move |(label, _)| label.starts_with(folder));
        near.filter(move |(label, tracked)| tracked.text.is_some() && label::is_within(label, folder))
            .map(|(label, _)| label)
    }

    pub fn bookmark(&mut self, time: i64) {
        self.store.push(&Entry::Bookmark { time });
    }

    /// Logs what became of a file. `at_start` marks what the first scan finds.
    pub fn observe(&mut self, label: &str, sight: Sight, time: i64, at_start: bool) -> Result<()> {
        let (text, absence) = match sight {
            Sight::Text(text) => (Some(text), None),
            Sight::Deleted => (None, Some(DELETED)),
            Sight::Skipped => (None, Some(SKIPPED)),
        };
        if self.files.get(label).and_then(|tracked| tracked.text.as_ref()) == text.as_ref() {
            return Ok(());
        }
        self.rotate_if_full(time)?;
        let mut tracked = self.files.remove(label).unwrap_or_default();
        if at_start && self.is_new {
            tracked.text = text;
            self.announce(label, &mut tracked, time);
        } else {
            let reason = match (&tracked.text, &text) {
                (_, None) => absence,
                _ if at_start => Some(CHANGED_OFFLINE),
                (None, _) => Some(CREATED),
                _ => None,
            };
            self.announce(label, &mut tracked, time);
            self.change(&mut tracked, text, time);
            if let Some(reason) = reason {
                self.push(&mut tracked, time, Event::Reason(reason.to_owned()));
            }
            self.changes += 1;
        }
        self.files.insert(label.to_owned(), tracked);
        Ok(())
    }

    /// Gives the current log a document's name and text, unless it has them. Each log replays on its own.
    fn announce(&mut self, label: &str, tracked: &mut Tracked, time: i64) {
        if tracked.id.is_some() {
            return;
        }
        tracked.id = Some(self.next_id);
        tracked.version = 0;
        self.next_id = self.next_id.wrapping_add(1);
        self.push(tracked, time, Event::Encountered(label.to_owned()));
        let Some(text) = tracked.text.as_deref() else { return };
        let content = content_id(text);
        if self.claim_restore(&content, text) {
            self.push(tracked, time, Event::Restore(content));
        } else {
            let set = Event::Set(text.into());
            self.push(tracked, time, set);
            self.store_content(tracked, content, time);
        }
    }

    fn change(&mut self, tracked: &mut Tracked, text: Option<String>, time: i64) {
        let old = tracked.text.take().unwrap_or_default();
        let new = text.as_deref().unwrap_or_default();
        let edit = Edit::between(&Text::from(old.as_str()), &Text::from(new));
        let removed: usize = edit.0.iter().map(|replacement| replacement.range.len()).sum();
        if removed > LARGE_EDIT_UNITS {
            self.store_content(tracked, content_id(&old), time);
        }
        match (edit.inserted() > LARGE_EDIT_UNITS).then(|| content_id(new)) {
            Some(content) if self.claim_restore(&content, new) => {
                self.push(tracked, time, Event::Restore(content));
                // A restore can carry no reason, and a slice leaves out a document that has no edit.
                self.push(tracked, time, Event::Changed(Edit::default()));
            }
            content => {
                self.push(tracked, time, Event::Changed(edit));
                if let Some(content) = content {
                    self.store_content(tracked, content, time);
                }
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
        let is_affordable = bytes * RESTORE_COST <= self.store.size() * limits::RECORDING_COPIES_PER_BYTE / 2;
        if !is_affordable || !self.stored.contains(content) {
            return false;
        }
        self.restored.insert(content.to_owned());
        self.restored_bytes = bytes;
        true
    }

    fn store_content(&mut self, tracked: &mut Tracked, content: String, time: i64) {
        if self.stored.insert(content.clone()) {
            self.push(tracked, time, Event::Store(content));
        }
    }

    fn push(&mut self, tracked: &mut Tracked, time: i64, event: Event) {
        tracked.version += i64::from(matches!(event, Event::Set(_) | Event::Restore(_) | Event::Changed(_)));
        let version = (!matches!(event, Event::Encountered(_))).then_some(tracked.version);
        self.store.push(&Entry::Document { time, id: tracked.id.unwrap_or_default(), version, event });
    }

    fn rotate_if_full(&mut self, time: i64) -> Result<()> {
        if self.store.size() > self.rotate_bytes {
            self.flush(time)?;
            self.store.archive(time)?;
            self.begin_log(time);
            self.store.flush()?;
            self.store.write_state(BTreeMap::new())?;
        }
        Ok(())
    }

    /// Writes the queue. If the log was removed or cut meanwhile, begins another with every file as it stands.
    pub fn flush(&mut self, time: i64) -> Result<()> {
        if !self.store.is_intact() {
            self.set_aside(
                &format!("{} was removed or changed while recording", self.store.current_log().display()),
                time,
            )?;
            self.begin_log(time);
            let mut files = std::mem::take(&mut self.files);
            for (label, tracked) in files.iter_mut().filter(|(_, tracked)| tracked.text.is_some()) {
                self.announce(label, tracked, time);
            }
            self.files = files;
        }
        self.store.flush()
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
        self.store.write_state(documents.collect())
    }
}

/// For each document, whether its last change deleted it.
pub fn deleted_documents(recording: &Recording) -> impl Iterator<Item = bool> {
    recording.documents.iter().map(|document| last_reason(recording, document) == Some(DELETED))
}

/// The reason on a document's last change, if that is an edit.
fn last_reason<'a>(recording: &'a Recording, document: &Document) -> Option<&'a str> {
    let last = &recording.operations[document.changes.last()?.0];
    if matches!(last.action, Action::Change(_)) { last.reason.as_deref() } else { None }
}
