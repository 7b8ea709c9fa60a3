//! Resolves entries into a [`Recording`], refusing the impossible and the enormous.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::entry::{Entry, Event};
use super::{Action, Bookmark, Document, Edit, Operation, Recording, Replacement, Text};
use crate::{Error, ErrorCode, Result, limits};

/// A seek replays about this many replacements at most.
const CHECKPOINT_WEIGHT: usize = 64;

/// Inserted UTF-16 units that weigh as much as one replacement.
const UNITS_PER_WEIGHT: usize = 1024;

/// Takes the entries of one log after another.
#[derive(Default)]
pub struct Builder {
    recording: Recording,
    log: Log,
    /// Documents of earlier logs that the current one has not announced yet, by path.
    earlier: HashMap<String, usize>,
    reasons: HashSet<Arc<str>>,
    /// UTF-16 units in all documents as they stand.
    units: u64,
    /// Bytes that checkpoints and stored contents keep alive, and how many they may.
    copied: u64,
    allowance: u64,
}

/// What holds only within one log.
#[derive(Default)]
struct Log {
    announced: HashMap<i64, Announced>,
    stored: HashMap<String, Text>,
}

#[derive(Default)]
struct Announced {
    document: usize,
    /// The document still has its text from an earlier log, though by this log it starts empty.
    inherited: bool,
    weight_since_checkpoint: usize,
    /// The latest set or edit with each of the editor's versions.
    steps_by_version: HashMap<i64, usize>,
}

impl Builder {
    /// Begins a log of `bytes` bytes. Its ids are its own, but a path that an earlier log had stays one document.
    pub fn begin_log(&mut self, bytes: usize) {
        for announced in std::mem::take(&mut self.log).announced.into_values() {
            let latest =
                self.earlier.entry(self.recording.documents[announced.document].relative_path.clone()).or_default();
            *latest = announced.document.max(*latest);
        }
        self.allowance += bytes as u64 * limits::RECORDING_COPIES_PER_BYTE;
    }

    /// The ids of the contents that the current log has stored.
    pub fn stored(&self) -> impl Iterator<Item = &String> {
        self.log.stored.keys()
    }

    pub fn push(&mut self, entry: Entry, log_index: usize) -> Result<()> {
        let recording = &mut self.recording;
        recording.entries += 1;
        match entry {
            Entry::Header { root_uri, uuid, .. } => {
                recording.root_uri = root_uri.or(recording.root_uri.take());
                recording.uuid = uuid;
            }
            Entry::Origin { root_uri, .. } => recording.root_uri = root_uri.or(recording.root_uri.take()),
            Entry::Bookmark { time } => {
                recording.bookmarks.push(Bookmark { time, operations_before: recording.operations.len() });
            }
            Entry::Document { time, id, version, event } => {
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
            Entry::Start { .. } | Entry::Aside => {}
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
        self.log.announced.insert(id, Announced { document, inherited: earlier.is_some(), ..Announced::default() });
    }

    /// Applies an event, and returns it with its document if it is an operation.
    fn resolve(&mut self, id: i64, version: Option<i64>, event: Event) -> Result<Option<(usize, Action)>> {
        let (announced, event) = match (self.log.announced.get_mut(&id), event) {
            (_, Event::Encountered(path)) => {
                self.announce(id, path);
                return Ok(None);
            }
            (Some(announced), event) => (announced, event),
            (None, Event::Reason(_)) => return Ok(None),
            (None, _) => return Err(impossible(format!("document {id} was never announced"))),
        };
        let step = self.recording.operations.len();
        let document = &mut self.recording.documents[announced.document];
        let mut action = match event {
            Event::Set(text) => Action::Set(text),
            Event::Changed(edit) => Action::Change(edit),
            Event::Selected(ranges) => Action::Select(ranges),
            Event::Focused => Action::Focus,
            Event::Opened => Action::Open,
            Event::Closed => Action::Close,
            Event::Restore(content) => Action::Restore(self.log.stored.get(&content).cloned().ok_or_else(|| {
                impossible(format!("content `{}` was never stored", crate::text::one_line(&content, 40)))
            })?),
            Event::Store(content) => {
                self.log
                    .stored
                    .insert(content, if announced.inherited { Text::default() } else { document.text.clone() });
                return Ok(None);
            }
            Event::Reason(reason) => {
                if let Some(step) = version.and_then(|version| announced.steps_by_version.get(&version)) {
                    let reason = self.reasons.get(reason.as_str()).cloned().unwrap_or_else(|| reason.into());
                    self.reasons.insert(Arc::clone(&reason));
                    self.recording.operations[*step].reason = Some(reason);
                }
                return Ok(None);
            }
            Event::Encountered(_) => return Ok(None),
        };
        if let (Action::Set(_) | Action::Change(_), Some(version)) = (&action, version) {
            announced.steps_by_version.insert(version, step);
        }
        let len_before = document.text.len();
        match &mut action {
            Action::Set(text) | Action::Restore(text) => {
                document.text = text.clone();
                document.changes.push((step, Some(text.clone())));
                (announced.inherited, announced.weight_since_checkpoint) = (false, 0);
            }
            Action::Change(edit) => {
                if std::mem::take(&mut announced.inherited) {
                    let text = edit.0.iter().flat_map(|replacement| &replacement.text).copied().collect();
                    *edit = Edit(vec![Replacement { range: 0..len_before, text }]);
                }
                edit.clamp(len_before);
                self.copied += edit.apply(&mut document.text) as u64;
                announced.weight_since_checkpoint += edit.0.len().max(1) + edit.inserted() / UNITS_PER_WEIGHT;
                let due = announced.weight_since_checkpoint >= CHECKPOINT_WEIGHT;
                if due {
                    announced.weight_since_checkpoint = 0;
                }
                document.changes.push((step, due.then(|| document.text.clone())));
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
            ("bytes of checkpoints and stored contents", limits::RECORDING_COPIED_BYTES + self.allowance)
        } else if self.recording.entries > limits::RECORDING_ENTRIES {
            ("entries", limits::RECORDING_ENTRIES as u64)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::TooLarge, format!("the replay is over the limit of {limit} {what}")))
    }

    pub fn finish(mut self) -> Recording {
        self.recording.clock = steady_clock(&self.recording.operations);
        self.recording
    }
}

fn impossible(cause: String) -> Error {
    Error::new(ErrorCode::Unreadable, cause)
}

fn steady_clock(operations: &[Operation]) -> Vec<i64> {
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
