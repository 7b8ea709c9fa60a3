//! A resolved recording, and the questions that it answers.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Edit, Text, label};

/// The operations of one log, or of a folder's logs in order. A *step* is an index into
/// [`operations`](Self::operations).
#[derive(Debug, Default)]
pub struct Recording {
    pub(super) operations: Vec<Operation>,
    pub(super) documents: Vec<Document>,
    pub(super) bookmarks: Vec<Bookmark>,
    /// A time for each step that never runs backwards.
    pub(super) clock: Vec<i64>,
    pub(super) root_uri: Option<String>,
    pub(super) uuid: Option<String>,
    pub(super) entries: usize,
    pub(super) warnings: Vec<String>,
    /// The files that it was read from, which a slice must not replace.
    pub(super) sources: Vec<PathBuf>,
}

/// Something that happened to a document.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Operation {
    /// What happened.
    pub action: Action,
    /// An index into [`Recording::documents`].
    pub document: usize,
    /// Unix milliseconds, as logged. Later steps can have earlier times.
    pub time: i64,
    /// How many times the document's text or selection has been changed, this operation included.
    pub state_id: usize,
    /// The index of the entry in its log.
    pub log_index: usize,
    /// What caused an edit, such as `inlineSuggestion.accept`.
    pub reason: Option<Arc<str>>,
}

/// The kinds of operation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The whole text was given.
    Set(Text),
    /// The whole text became one that was stored earlier.
    Restore(Text),
    /// The text was edited. Offsets are already clamped to it.
    Change(Edit),
    /// The selection became these ranges, which can be unsorted or lie past the end.
    Select(Vec<Range<usize>>),
    /// The document took the focus.
    Focus,
    /// The document was opened.
    Open,
    /// The document was closed.
    Close,
}

impl Action {
    /// The entry's `kind` in the log.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Set(_) => "setContent",
            Self::Restore(_) => "restoreContent",
            Self::Change(_) => "changed",
            Self::Select(_) => "selectionChanged",
            Self::Focus => "focused",
            Self::Open => "opened",
            Self::Close => "closed",
        }
    }

    /// Whether it gives the whole text. Such entries are backdated in logs and postdated in slices.
    pub(crate) fn is_baseline(&self) -> bool {
        matches!(self, Self::Set(_) | Self::Restore(_))
    }
}

/// A file that the recording knows.
#[derive(Debug, Default)]
pub struct Document {
    pub(super) id: i64,
    pub(super) relative_path: String,
    pub(super) text: Text,
    /// Each step that changed the text.
    pub(super) changes: Vec<TextChange>,
    /// Each step that changed the selection.
    pub(super) selections: Vec<usize>,
}

/// A step that changed a document's text.
#[derive(Debug)]
pub(super) struct TextChange {
    pub step: usize,
    /// The whole text after the step. Only some changes keep it, and a replay starts from the nearest that does.
    pub checkpoint: Option<Text>,
}

impl Document {
    /// Its number in the last log that names it.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// The path as stored: percent-encoded, and perhaps with backslashes, `..` or a `#fragment`.
    pub fn relative_path(&self) -> &str {
        &self.relative_path
    }

    /// The path for people: decoded, with forward slashes.
    pub fn name(&self) -> String {
        label::decode(&self.relative_path)
    }

    /// The text at the end of the recording.
    pub fn final_text(&self) -> &Text {
        &self.text
    }

    /// The changes made before step `end`.
    fn changes_before(&self, end: usize) -> &[TextChange] {
        &self.changes[..self.changes.partition_point(|change| change.step < end)]
    }
}

/// A moment that the user marked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bookmark {
    /// Unix milliseconds.
    pub time: i64,
    /// How many operations came before it.
    pub operations_before: usize,
}

/// A document at one step.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// Empty before the document's first operation.
    pub text: Text,
    /// As last set. Edits do not move it.
    pub selection: Vec<Range<usize>>,
    /// See [`Operation::state_id`].
    pub state_id: usize,
}

impl Recording {
    /// Every operation, in the log's order.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Every document, in the order announced.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// Every bookmark, in the log's order.
    pub fn bookmarks(&self) -> &[Bookmark] {
        &self.bookmarks
    }

    /// The URI of the recorded folder.
    pub fn root_uri(&self) -> Option<&str> {
        self.root_uri.as_deref()
    }

    /// The id in the last header.
    pub fn uuid(&self) -> Option<&str> {
        self.uuid.as_deref()
    }

    /// How many entries were read, operations or not.
    pub fn entries(&self) -> usize {
        self.entries
    }

    /// What was skipped while reading.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The document that `step` touched, after it. `None` past the last step.
    pub fn state_after(&self, step: usize) -> Option<State> {
        self.state_of(self.operations.get(step)?.document, step)
    }

    /// Any document after `step`. `None` when there is no such document or step.
    pub fn state_of(&self, document: usize, step: usize) -> Option<State> {
        self.operations.get(step)?;
        let found = self.documents.get(document)?;
        let selections = &found.selections[..found.selections.partition_point(|selected| *selected <= step)];
        let selection = match selections.last().map(|step| &self.operations[*step].action) {
            Some(Action::Select(ranges)) => ranges.clone(),
            _ => Vec::new(),
        };
        let state_id = found.changes_before(step + 1).len() + selections.len();
        Some(State { text: self.text_before(document, step + 1), selection, state_id })
    }

    /// The text of a document that exists, after the operations before step `end`.
    pub(crate) fn text_before(&self, document: usize, end: usize) -> Text {
        self.replay(document, end).0
    }

    /// As [`text_before`](Self::text_before), with the bytes of it that no checkpoint shares.
    pub(super) fn replay(&self, document: usize, end: usize) -> (Text, usize) {
        let changes = self.documents[document].changes_before(end);
        let last_checkpoint = changes.iter().rposition(|change| change.checkpoint.is_some());
        let changes = &changes[last_checkpoint.unwrap_or(0)..];
        let mut text = Text::default();
        let mut copied = 0;
        for change in changes {
            if let Some(checkpoint) = &change.checkpoint {
                text = checkpoint.clone();
            } else if let Action::Change(edit) = &self.operations[change.step].action {
                copied += edit.apply(&mut text);
            }
        }
        (text, copied)
    }

    /// The first step at or after a time in Unix milliseconds, by [`time_of`](Self::time_of).
    pub fn first_step_after(&self, time: i64) -> Option<usize> {
        let step = self.clock.partition_point(|clock| *clock < time);
        (step < self.clock.len()).then_some(step)
    }

    /// When a step happened, on a clock that never runs backwards: an operation logged with an earlier time takes that
    /// of the one before it, and a set or restore is held between its neighbours.
    pub fn time_of(&self, step: usize) -> Option<i64> {
        self.clock.get(step).copied()
    }

    /// The last step at or before `step` that edited any document.
    pub fn last_change_at(&self, step: usize) -> Option<usize> {
        let before = self.operations.get(..=step)?;
        before.iter().rposition(|operation| matches!(operation.action, Action::Change(_)))
    }

    /// A small edit from a document's text after step `from` to its text after step `to`, in either direction.
    pub fn edit_between(&self, document: usize, from: usize, to: usize) -> Option<Edit> {
        Some(Edit::between(&self.state_of(document, from)?.text, &self.state_of(document, to)?.text))
    }

    /// The document with this path, as stored or as [`Document::name`] shows it. Where a damaged log announces a path
    /// twice, the one changed most recently at `step`.
    pub fn find_document(&self, path: &str, step: usize) -> Option<usize> {
        let name = path.replace('\\', "/");
        let name = name.trim_start_matches("./");
        let latest = |matches: &dyn Fn(&Document) -> bool| {
            let named = self.documents.iter().enumerate().filter(|(_, document)| matches(document));
            named.max_by_key(|(_, document)| {
                document.changes_before(step.saturating_add(1)).last().map(|change| change.step)
            })
        };
        let found =
            latest(&|document| document.relative_path == path).or_else(|| latest(&|document| document.name() == name));
        found.map(|(index, _)| index)
    }
}
