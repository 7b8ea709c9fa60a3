//! Cuts the time before a step out of a recording, as a recording of its own.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::edit::{self, EditSpan};
use super::entry::{DocumentEvent, LogEntry};
use super::{Action, Edit, Operation, Recording};
use crate::files::{self, Existing, Staged};
use crate::{Error, ErrorCode, Result, limits};

/// Edits this far apart, or further, stay apart.
const MERGE_WITHIN_MS: u64 = 1000;

/// Nothing more is merged into an edit with more spans than this, since a merge takes time for each span.
const MERGED_SPANS: usize = 1024;

/// What a slice holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SliceOptions {
    /// How far back from the last step it reaches.
    pub window_ms: u64,
    /// Joins quick edits that touch. On unless turned off.
    pub merge_edits: bool,
    /// Keeps changes of selection.
    pub selections: bool,
    /// Keeps the reasons for edits.
    pub reasons: bool,
}

impl SliceOptions {
    /// Merged edits over this many milliseconds, with no selections or reasons.
    pub fn new(window_ms: u64) -> Self {
        Self { window_ms, merge_edits: true, selections: false, reasons: false }
    }
}

/// A part of a recording, ready to be saved.
#[derive(Debug)]
pub struct Slice {
    steps: Range<usize>,
    entries: Vec<LogEntry>,
    sources: Vec<PathBuf>,
}

impl Recording {
    /// The operations in the window that ends with `step`, after the text that each edited document had before them.
    pub fn slice(&self, step: usize, options: SliceOptions) -> Result<Slice> {
        let time = self.operation(step)?.time;
        let steps = self.window_start(step, options.window_ms)..step + 1;
        let origin =
            LogEntry::Origin { root_uri: self.root_uri.clone(), uuid: self.uuid.clone(), steps: Some(steps.clone()) };
        let mut builder = SliceBuilder {
            recording: self,
            options,
            time,
            entries: vec![origin],
            documents: HashMap::default(),
            pending: None,
        };
        for step in steps.clone() {
            builder.take(step);
        }
        builder.flush_edit();

        // Each restore is written out in full.
        let units = builder.entries.iter().map(|entry| match entry {
            LogEntry::Document { event: DocumentEvent::Set(text), .. } => text.len() as u64,
            _ => 0,
        });
        if units.sum::<u64>() > limits::RECORDING_TEXT_UNITS {
            let limit = limits::RECORDING_TEXT_UNITS;
            let message =
                format!("the slice is over the limit of {limit} UTF-16 units of text; choose a shorter window");
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        Ok(Slice { steps, entries: builder.entries, sources: self.sources.clone() })
    }

    /// The operation at a step that the user named.
    pub(crate) fn operation(&self, step: usize) -> Result<&Operation> {
        self.operations.get(step).ok_or_else(|| match self.operations.len() {
            0 => Error::invalid("the recording has no steps"),
            steps => Error::invalid(format!("there is no step {step}; steps run from 0 to {}", steps - 1)),
        })
    }

    /// Times are not in order, so this looks back from `step`, which must exist, until an operation is too old. A set
    /// or restore does not end the search: its time says when the file was opened, not when it was logged.
    pub(crate) fn window_start(&self, step: usize, window_ms: u64) -> usize {
        let earliest = self.operations[step].time.saturating_sub_unsigned(window_ms);
        let mut start = step;
        for (index, operation) in self.operations[..step].iter().enumerate().rev() {
            if operation.time >= earliest {
                start = index;
            } else if !operation.action.is_baseline() {
                break;
            }
        }
        start
    }
}

impl Slice {
    /// The steps of the recording that it covers.
    pub fn steps(&self) -> Range<usize> {
        self.steps.clone()
    }

    /// How many entries it has.
    pub fn entries(&self) -> usize {
        self.entries.len()
    }

    /// Writes a private file, whole or not at all: one entry a line if its name ends in `.jsonl`, else a `.w.json`
    /// object. An existing file is replaced only on request, and the recording itself never.
    pub fn save(&self, path: &Path, replace: bool) -> Result<()> {
        if self.sources.iter().any(|source| files::same_file(source, path)) {
            return Err(Error::invalid(format!("{} is the recording itself; choose another name", path.display())));
        }
        let is_jsonl = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"));
        let framing = if is_jsonl { JSON_LINES } else { JSON_OBJECT };
        let staged = Staged::write(path, |out| self.write(&framing, out))?;
        staged.publish(if replace { Existing::Replace } else { Existing::Refuse })
    }

    fn write(&self, framing: &Framing, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(framing.start.as_bytes())?;
        for (index, entry) in self.entries.iter().enumerate() {
            if index > 0 {
                out.write_all(framing.separator.as_bytes())?;
            }
            entry.write(out)?;
        }
        out.write_all(framing.end.as_bytes())
    }
}

/// The text around and between the entries of a file.
struct Framing {
    start: &'static str,
    separator: &'static str,
    end: &'static str,
}

const JSON_LINES: Framing = Framing { start: "", separator: "\n", end: "\n" };
const JSON_OBJECT: Framing = Framing { start: "{\"log\":[\n", separator: ",\n", end: "\n]}\n" };

/// Turns a recording's steps back into entries, merging quick edits on the way.
struct SliceBuilder<'a> {
    recording: &'a Recording,
    options: SliceOptions,
    /// The time of the last step, which whole texts take.
    time: i64,
    entries: Vec<LogEntry>,
    /// The documents seen so far, by their index in the recording.
    documents: HashMap<usize, SliceDocument>,
    pending: Option<PendingEdit<'a>>,
}

struct SliceDocument {
    /// The document's id in the slice.
    id: i64,
    /// Whether the slice has the entries that give its path and its first text.
    announced: bool,
}

/// Edits to one document, with nothing emitted between them, that will be one entry.
struct PendingEdit<'a> {
    id: i64,
    last_step: usize,
    spans: Vec<EditSpan>,
    /// The edit as it was logged, until another joins it.
    unmerged: Option<&'a Edit>,
}

impl<'a> SliceBuilder<'a> {
    fn take(&mut self, step: usize) {
        let operation = &self.recording.operations[step];
        let next_id = self.documents.len() as i64;
        let document =
            self.documents.entry(operation.document).or_insert(SliceDocument { id: next_id, announced: false });
        let id = document.id;
        let announced = document.announced;
        let version = Some(operation.state_id as i64);
        match &operation.action {
            Action::Set(text) | Action::Restore(text) if announced => {
                self.emit(id, self.time, version, DocumentEvent::Set(text.clone()));
            }
            Action::Select(ranges) if self.options.selections => {
                self.announce(step);
                self.emit(id, operation.time, None, DocumentEvent::Selected(ranges.clone()));
            }
            Action::Change(edit) => {
                self.announce(step);
                self.edit(id, step, edit);
                if let Some(reason) = operation.reason.as_ref()
                    && self.options.reasons
                {
                    self.emit(id, operation.time, version, DocumentEvent::Reason(reason.to_string()));
                }
            }
            _ => {}
        }
    }

    /// Gives the step's document its name and its text before the step, the first time.
    fn announce(&mut self, step: usize) {
        let Operation { document, state_id, .. } = self.recording.operations[step];
        let Some(slice_document) = self.documents.get_mut(&document).filter(|slice_document| !slice_document.announced)
        else {
            return;
        };
        slice_document.announced = true;
        let id = slice_document.id;
        self.emit(
            id,
            self.time,
            None,
            DocumentEvent::Encountered(self.recording.documents[document].relative_path.clone()),
        );
        self.emit(
            id,
            self.time,
            Some(state_id as i64 - 1),
            DocumentEvent::Set(self.recording.text_before(document, step)),
        );
    }

    fn edit(&mut self, id: i64, step: usize, edit: &'a Edit) {
        let spans = edit.spans();
        let time = |step: usize| self.recording.operations[step].time;
        if let Some(pending) = &mut self.pending
            && self.options.merge_edits
            && pending.id == id
            && time(step).abs_diff(time(pending.last_step)) < MERGE_WITHIN_MS
            && pending.spans.len() <= MERGED_SPANS
            && edit::continues(&pending.spans, &spans)
        {
            *pending =
                PendingEdit { id, last_step: step, spans: edit::compose(&pending.spans, &spans), unmerged: None };
        } else {
            self.flush_edit();
            self.pending = Some(PendingEdit { id, last_step: step, spans, unmerged: Some(edit) });
        }
    }

    fn flush_edit(&mut self) {
        let Some(PendingEdit { id, last_step, spans, unmerged }) = self.pending.take() else { return };
        let last = &self.recording.operations[last_step];
        let edit = match unmerged {
            Some(edit) => edit.clone(),
            None => Edit::from_spans(&spans, &self.recording.text_before(last.document, last_step + 1)),
        };
        let event = DocumentEvent::Changed(edit);
        self.entries.push(LogEntry::Document { time: last.time, id, version: Some(last.state_id as i64), event });
    }

    fn emit(&mut self, id: i64, time: i64, version: Option<i64>, event: DocumentEvent) {
        self.flush_edit();
        self.entries.push(LogEntry::Document { time, id, version, event });
    }
}
