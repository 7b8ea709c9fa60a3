//! Cuts the time before a step out of a recording, as a recording of its own.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::edit::{self, Span};
use super::entry::{Entry, Event};
use super::{Action, Edit, Operation, Recording, Text};
use crate::files::{self, Existing, Staged};
use crate::{Error, ErrorCode, Result, limits};

/// Edits this far apart, or further, stay apart.
const MERGE_WITHIN_MS: u64 = 1000;

/// An edit in more places than this takes no more in, since each merge costs as much as the places.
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
    entries: Vec<Entry>,
    sources: Vec<PathBuf>,
}

impl Recording {
    /// The operations in the window that ends with `step`, after the text that each edited document had before them.
    pub fn slice(&self, step: usize, options: SliceOptions) -> Result<Slice> {
        let time = self.operation(step)?.time;
        let steps = self.window_start(step, options.window_ms)..step + 1;
        let origin =
            Entry::Origin { root_uri: self.root_uri.clone(), uuid: self.uuid.clone(), steps: Some(steps.clone()) };
        let mut cutter =
            Cutter { recording: self, options, time, entries: vec![origin], documents: HashMap::default(), run: None };
        for step in steps.clone() {
            cutter.take(step);
        }
        cutter.end_run();

        // Each restore is written out in full.
        let units = cutter.entries.iter().map(|entry| match entry {
            Entry::Document { event: Event::Set(text), .. } => text.len() as u64,
            _ => 0,
        });
        if units.sum::<u64>() > limits::RECORDING_TEXT_UNITS {
            let limit = limits::RECORDING_TEXT_UNITS;
            let message =
                format!("the slice is over the limit of {limit} UTF-16 units of text; choose a shorter window");
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        Ok(Slice { steps, entries: cutter.entries, sources: self.sources.clone() })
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
        let earlier = self.operations[..step].iter().enumerate().rev();
        let reached = earlier.take_while(|(_, operation)| operation.time >= earliest || operation.action.is_baseline());
        reached.filter(|(_, operation)| operation.time >= earliest).last().map_or(step, |(start, _)| start)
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
        let as_lines = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"));
        let staged = Staged::write(path, |out| self.write(as_lines, out))?;
        staged.publish(if replace { Existing::Replace } else { Existing::Refuse })
    }

    fn write(&self, as_lines: bool, out: &mut dyn Write) -> io::Result<()> {
        let (open, between, close) = if as_lines { ("", "\n", "\n") } else { ("{\"log\":[\n", ",\n", "\n]}\n") };
        for (index, entry) in self.entries.iter().enumerate() {
            out.write_all(if index == 0 { open } else { between }.as_bytes())?;
            entry.write(out)?;
        }
        out.write_all(close.as_bytes())
    }
}

struct Cutter<'a> {
    recording: &'a Recording,
    options: SliceOptions,
    /// The time of the last step, which whole texts take.
    time: i64,
    entries: Vec<Entry>,
    /// By their index in the recording.
    documents: HashMap<usize, Renumbered>,
    run: Option<Run<'a>>,
}

struct Renumbered {
    id: i64,
    announced: bool,
}

/// Edits to one document, with nothing emitted between them, that will be one entry.
struct Run<'a> {
    id: i64,
    last_step: usize,
    spans: Vec<Span>,
    /// The edit as it was logged, until another joins it.
    alone: Option<&'a Edit>,
}

impl<'a> Cutter<'a> {
    fn take(&mut self, step: usize) {
        let operation = &self.recording.operations[step];
        let next_id = self.documents.len() as i64;
        let document = self.documents.entry(operation.document).or_insert(Renumbered { id: next_id, announced: false });
        let id = document.id;
        let announced = document.announced;
        let version = Some(operation.state_id as i64);
        match &operation.action {
            Action::Set(text) | Action::Restore(text) if announced => {
                self.emit(id, self.time, version, Event::Set(text.clone()));
            }
            Action::Select(ranges) if self.options.selections => {
                self.announce(step);
                self.emit(id, operation.time, None, Event::Selected(ranges.clone()));
            }
            Action::Change(edit) => {
                self.announce(step);
                self.edit(id, step, edit);
                if let Some(reason) = operation.reason.as_ref()
                    && self.options.reasons
                {
                    self.emit(id, operation.time, version, Event::Reason(reason.to_string()));
                }
            }
            _ => {}
        }
    }

    /// Gives the step's document its name and its text before the step, the first time.
    fn announce(&mut self, step: usize) {
        let Operation { document, state_id, .. } = self.recording.operations[step];
        let Some(renumbered) = self.documents.get_mut(&document).filter(|renumbered| !renumbered.announced) else {
            return;
        };
        renumbered.announced = true;
        let id = renumbered.id;
        self.emit(id, self.time, None, Event::Encountered(self.recording.documents[document].relative_path.clone()));
        self.emit(id, self.time, Some(state_id as i64 - 1), Event::Set(self.recording.text_before(document, step)));
    }

    fn edit(&mut self, id: i64, step: usize, edit: &'a Edit) {
        let spans = edit.spans();
        let time = |step: usize| self.recording.operations[step].time;
        if let Some(run) = &mut self.run
            && self.options.merge_edits
            && run.id == id
            && time(step).abs_diff(time(run.last_step)) < MERGE_WITHIN_MS
            && run.spans.len() <= MERGED_SPANS
            && edit::continues(&run.spans, &spans)
        {
            *run = Run { id, last_step: step, spans: edit::compose(&run.spans, &spans), alone: None };
        } else {
            self.end_run();
            self.run = Some(Run { id, last_step: step, spans, alone: Some(edit) });
        }
    }

    fn end_run(&mut self) {
        let Some(Run { id, last_step, spans, alone }) = self.run.take() else { return };
        let last = &self.recording.operations[last_step];
        let after = || -> Text { self.recording.text_before(last.document, last_step + 1) };
        let event = Event::Changed(alone.cloned().unwrap_or_else(|| Edit::from_spans(&spans, &after())));
        self.entries.push(Entry::Document { time: last.time, id, version: Some(last.state_id as i64), event });
    }

    fn emit(&mut self, id: i64, time: i64, version: Option<i64>, event: Event) {
        self.end_run();
        self.entries.push(Entry::Document { time, id, version, event });
    }
}
