//! Replays a log's entries into a [`Recording`], and refuses logs that contradict themselves or exceed the limits.
//!
//! To make seeking fast, some steps keep a *checkpoint*: the document's whole text after the step. The *weight* of the
//! edits since the last checkpoint, roughly their number of replacements, decides when the next one is taken.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::entry::{DocumentEvent, LogEntry};
use super::replay::TextChange;
use super::{Action, Bookmark, Document, Edit, Operation, Recording, Replacement, Text};
use crate::{Error, ErrorCode, Result, limits};

/// A seek replays about this many replacements at most, until checkpoints must be thinned.
const CHECKPOINT_WEIGHT: usize = 64;

/// Inserted UTF-16 units that weigh as much as one replacement.
const UNITS_PER_WEIGHT: usize = 1024;

/// Once checkpoints hold this much memory, a further one is taken only if enough edits were made since the last.
const FREE_CHECKPOINT_BYTES: u64 = limits::RECORDING_COPIED_BYTES / 2;

/// The memory that each replacement allows the next checkpoint. A replacement takes at least 8 bytes of the log, so
/// checkpoints stay within half of the allowance and leave the rest to restored contents.
const CHECKPOINT_BYTES_PER_WEIGHT: u64 = 8 * limits::RECORDING_COPIES_PER_BYTE / 2;

/// Takes the entries of one log after another.
#[derive(Default)]
pub struct RecordingBuilder {
    recording: Recording,
    log: LogIds,
    /// Documents of earlier logs that the current one has not announced yet, by path.
    earlier: HashMap<String, usize>,
    reasons: HashSet<Arc<str>>,
    /// UTF-16 units in all documents as they stand.
    units: u64,
    /// The bytes of memory that checkpoints and restored contents hold.
    copied: u64,
    /// How far `copied` may exceed the fixed limit. It grows with the size of the logs.
    allowance: u64,
}

/// The document ids and content ids of the log being read. They mean nothing in another log.
#[derive(Default)]
struct LogIds {
    announced: HashMap<i64, LogDocument>,
    stored: HashMap<String, StoredContent>,
}

/// A text that a `storeContent` entry named. Most are never restored, and a copy of each would outgrow the log many
/// times.
enum StoredContent {
    /// A document's text before a step.
    At {
        document: usize,
        step: usize,
    },
    Restored(Text),
}

/// A document that the current log has named in a `documentEncountered` entry.
#[derive(Default)]
struct LogDocument {
    /// Its index in the recording.
    document: usize,
    /// The document still has its text from an earlier log, though by this log it starts empty.
    inherited: bool,
    weight_since_checkpoint: usize,
    /// The bytes that a checkpoint would now add.
    copied_since_checkpoint: u64,
    /// The latest set or edit with each of the editor's versions.
    steps_by_version: HashMap<i64, usize>,
}

impl LogDocument {
    /// `copied` is what the recording keeps alive so far.
    fn is_checkpoint_due(&self, copied: u64) -> bool {
        let weight = self.weight_since_checkpoint;
        let cost = self.copied_since_checkpoint;
        weight >= CHECKPOINT_WEIGHT
            && (copied + cost <= FREE_CHECKPOINT_BYTES || cost <= weight as u64 * CHECKPOINT_BYTES_PER_WEIGHT)
    }

    fn note_checkpoint(&mut self) {
        self.weight_since_checkpoint = 0;
        self.copied_since_checkpoint = 0;
    }
}

impl RecordingBuilder {
    /// Begins a log of `bytes` bytes. Its ids are its own, but a path that an earlier log had stays one document.
    pub fn begin_log(&mut self, bytes: usize) {
        for announced in std::mem::take(&mut self.log).announced.into_values() {
            let path = self.recording.documents[announced.document].relative_path.clone();
            let latest = self.earlier.entry(path).or_default();
            *latest = announced.document.max(*latest);
        }
        self.allowance += bytes as u64 * limits::RECORDING_COPIES_PER_BYTE;
    }

    /// The ids of the contents that the current log has stored.
    pub fn stored(&self) -> impl Iterator<Item = &String> {
        self.log.stored.keys()
    }

    /// The ids and the texts of the contents that the current log has also restored.
    pub fn restored(&self) -> impl Iterator<Item = (&String, &Text)> {
        self.log.stored.iter().filter_map(|(content, stored)| match stored {
            StoredContent::At { .. } => None,
            StoredContent::Restored(text) => Some((content, text)),
        })
    }

    pub fn push(&mut self, entry: LogEntry, log_index: usize) -> Result<()> {
        let recording = &mut self.recording;
        recording.entries += 1;
        match entry {
            LogEntry::Header { root_uri, uuid, .. } => {
                recording.root_uri = root_uri.or(recording.root_uri.take());
                recording.uuid = uuid;
            }
            LogEntry::Origin { root_uri, .. } => recording.root_uri = root_uri.or(recording.root_uri.take()),
            LogEntry::Bookmark { time } => {
                recording.bookmarks.push(Bookmark { time, operations_before: recording.operations.len() });
            }
            LogEntry::Document { time, id, version, event } => {
                if let Some((document, action)) = self.resolve(id, version, event)? {
                    let Document { changes, selections, .. } = &self.recording.documents[document];
                    let state_id = changes.len() + selections.len();
                    self.recording.operations.push(Operation {
                        action,
                        document,
                        time,
                        state_id,
                        log_index,
                        reason: None,
                    });
                }
            }
            LogEntry::Start { .. } | LogEntry::Other => {}
        }
        self.check_limits()
    }

    fn announce(&mut self, id: i64, relative_path: String) {
        let documents = &mut self.recording.documents;
        let earlier = self.earlier.remove(&relative_path);
        let document = earlier.unwrap_or_else(|| {
            documents.push(Document { relative_path, ..Document::default() });
            documents.len() - 1
        });
        documents[document].id = id;
        self.log.announced.insert(id, LogDocument { document, inherited: earlier.is_some(), ..LogDocument::default() });
    }

    /// Applies an event, and returns it with its document if it is an operation.
    fn resolve(&mut self, id: i64, version: Option<i64>, event: DocumentEvent) -> Result<Option<(usize, Action)>> {
        let (announced, event) = match (self.log.announced.get_mut(&id), event) {
            (_, DocumentEvent::Encountered(path)) => {
                self.announce(id, path);
                return Ok(None);
            }
            (Some(announced), event) => (announced, event),
            (None, DocumentEvent::Reason(_)) => return Ok(None),
            (None, _) => return Err(unreadable(format!("document {id} was never announced"))),
        };
        let step = self.recording.operations.len();
        let mut action = match event {
            DocumentEvent::Set(text) => Action::Set(text),
            DocumentEvent::Changed(edit) => Action::Change(edit),
            DocumentEvent::Selected(ranges) => Action::Select(ranges),
            DocumentEvent::Focused => Action::Focus,
            DocumentEvent::Opened => Action::Open,
            DocumentEvent::Closed => Action::Close,
            DocumentEvent::Restore(content) => {
                let Some(stored) = self.log.stored.get_mut(&content) else {
                    let content = crate::text::one_line(&content, crate::text::WORD_CHARS);
                    return Err(unreadable(format!("content `{content}` was never stored")));
                };
                let (text, copied) = match stored {
                    StoredContent::At { document, step } => self.recording.replay(*document, *step),
                    StoredContent::Restored(text) => (text.clone(), 0),
                };
                self.copied += copied as u64;
                *stored = StoredContent::Restored(text.clone());
                Action::Restore(text)
            }
            DocumentEvent::Store(content) => {
                // Before its first step a document is empty, as an inherited one is to this log.
                let step = if announced.inherited { 0 } else { step };
                self.log.stored.insert(content, StoredContent::At { document: announced.document, step });
                return Ok(None);
            }
            DocumentEvent::Reason(reason) => {
                if let Some(step) = version.and_then(|version| announced.steps_by_version.get(&version)) {
                    let reason = self.reasons.get(reason.as_str()).cloned().unwrap_or_else(|| reason.into());
                    self.reasons.insert(Arc::clone(&reason));
                    self.recording.operations[*step].reason = Some(reason);
                }
                return Ok(None);
            }
            DocumentEvent::Encountered(_) => unreachable!("the match above returns for this event"),
        };
        if let (Action::Set(_) | Action::Change(_), Some(version)) = (&action, version) {
            announced.steps_by_version.insert(version, step);
        }
        let document = &mut self.recording.documents[announced.document];
        let len_before = document.text.len();
        match &mut action {
            Action::Set(text) | Action::Restore(text) => {
                document.text = text.clone();
                document.changes.push(TextChange { step, checkpoint: Some(text.clone()) });
                announced.inherited = false;
                announced.note_checkpoint();
            }
            Action::Change(edit) => {
                if announced.inherited {
                    // This log takes the document to be empty, so its first edit replaces all of the inherited text.
                    announced.inherited = false;
                    let text = edit.0.iter().flat_map(|replacement| &replacement.text).copied().collect();
                    *edit = Edit(vec![Replacement { range: 0..len_before, text }]);
                }
                edit.clamp(len_before);
                announced.copied_since_checkpoint += edit.apply(&mut document.text) as u64;
                announced.weight_since_checkpoint += edit.0.len().max(1) + edit.inserted() / UNITS_PER_WEIGHT;
                let mut checkpoint = None;
                if announced.is_checkpoint_due(self.copied) {
                    self.copied += announced.copied_since_checkpoint;
                    announced.note_checkpoint();
                    checkpoint = Some(document.text.clone());
                }
                document.changes.push(TextChange { step, checkpoint });
            }
            Action::Select(_) => document.selections.push(step),
            Action::Focus | Action::Open | Action::Close => {}
        }
        self.units = self.units + document.text.len() as u64 - len_before as u64;
        Ok(Some((announced.document, action)))
    }

    fn check_limits(&self) -> Result<()> {
        let (what, limit) = if self.units > limits::RECORDING_TEXT_UNITS {
            ("UTF-16 units of text in all documents", limits::RECORDING_TEXT_UNITS)
        } else if self.copied > limits::RECORDING_COPIED_BYTES + self.allowance {
            ("bytes of restored contents", limits::RECORDING_COPIED_BYTES + self.allowance)
        } else if self.recording.entries > limits::RECORDING_ENTRIES {
            ("entries", limits::RECORDING_ENTRIES as u64)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::TooLarge, format!("the replay is over the limit of {limit} {what}")))
    }

    pub fn finish(mut self) -> Recording {
        self.recording.clock = monotonic_times(&self.recording.operations);
        self.recording
    }
}

fn unreadable(cause: String) -> Error {
    Error::new(ErrorCode::Unreadable, cause)
}

/// A time for each step that never runs backwards. A set or a restore is first held to the time of the next other
/// operation at most, and then each time is raised to the one before.
fn monotonic_times(operations: &[Operation]) -> Vec<i64> {
    let mut clock: Vec<i64> = operations.iter().map(|operation| operation.time).collect();
    let mut next = i64::MAX;
    for (time, operation) in clock.iter_mut().zip(operations).rev() {
        if operation.action.is_baseline() {
            *time = next.min(*time);
        } else {
            next = *time;
        }
    }
    let mut latest = i64::MIN;
    for time in &mut clock {
        latest = latest.max(*time);
        *time = latest;
    }
    clock
}
