//! The lines that the player shows: a document with its latest edit marked, or the changes between two steps.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::app::syntax::{self, SyntaxSpans};
use crate::recording::{Action, Recording};
use crate::text;

// One edit can have thousands of parts. These bound what a frame has to lay out.
const EDGES_IN_A_LINE: usize = 200;
const MARKED_EDITS: usize = 500;
const MARKED_SELECTIONS: usize = 100;

/// After this long a comparison settles for a coarser result.
const DIFF_TIMEOUT: Duration = Duration::from_millis(300);

const LINE_CHARS: usize = 600;
const COMPARED_DOCUMENTS: usize = 100;
/// Playback makes a page for each step, so only this many lines on either side of the edit are coloured.
const COLOURED_LINES: usize = 1000;

#[derive(Default)]
pub struct DocumentPage {
    pub title: String,
    pub lines: Vec<PageLine>,
    /// The line to bring into view.
    pub focus: Option<usize>,
    /// All of the document, exactly as it was. A diff has none.
    pub text: Option<String>,
}

pub struct PageLine {
    pub kind: LineKind,
    pub number: Option<usize>,
    /// Runs of text, each with how it is marked.
    pub runs: Vec<(TextMark, String)>,
    /// The colours of the runs, taken as one text.
    pub spans: SyntaxSpans,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Plain,
    /// The latest edit touched it.
    Edited,
    Added,
    Removed,
    /// A document's name, or a break between changes.
    Heading,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextMark {
    None,
    Inserted,
    Selected,
    /// A bar of no width where text was deleted.
    Deleted,
    /// A bar of no width at the cursor.
    Caret,
}

/// A line without its ending, escapes and tabs, and short enough to lay out.
fn displayable(text: &str) -> String {
    text::plain(&text::truncate(text.trim_end_matches(['\n', '\r']), LINE_CHARS)).replace('\t', "    ")
}

impl PageLine {
    fn plain(kind: LineKind, number: Option<usize>, text: &str) -> Self {
        Self { kind, number, runs: vec![(TextMark::None, displayable(text))], spans: SyntaxSpans::new() }
    }

    /// `start` is the line's offset, and the marks' ranges are offsets too, all in UTF-16 units.
    fn marked(number: usize, units: &[u16], start: usize, marks: &[(TextMark, Range<usize>)]) -> Self {
        let end = start + units.len();
        let marks: Vec<_> = marks
            .iter()
            .filter(|(_, range)| range.start <= end && (range.end > start || range.start == start))
            .collect();
        let edges = marks.iter().flat_map(|(_, range)| [range.start, range.end]).map(|edge| edge.clamp(start, end));
        let edges: Vec<usize> =
            edges.chain([start, end]).collect::<BTreeSet<_>>().into_iter().take(EDGES_IN_A_LINE).collect();
        let mut runs = Vec::new();
        for (index, &from) in edges.iter().enumerate() {
            runs.extend(
                marks.iter().filter(|(_, range)| *range == (from..from)).map(|(mark, _)| (*mark, String::new())),
            );
            if let Some(&to) = edges.get(index + 1) {
                let mark =
                    marks.iter().find(|(_, range)| range.contains(&from)).map_or(TextMark::None, |(mark, _)| *mark);
                runs.push((mark, displayable(&String::from_utf16_lossy(&units[from - start..to - start]))));
            }
        }
        let is_edited = marks.iter().any(|(mark, _)| matches!(mark, TextMark::Inserted | TextMark::Deleted));
        Self {
            kind: if is_edited { LineKind::Edited } else { LineKind::Plain },
            number: Some(number),
            runs,
            spans: SyntaxSpans::new(),
        }
    }
}

fn add_syntax_spans(lines: &mut [PageLine], name: &str) {
    let texts: Vec<String> =
        lines.iter().map(|line| line.runs.iter().map(|(_, text)| text.as_str()).collect()).collect();
    for (line, spans) in lines.iter_mut().zip(syntax::by_line(syntax::language_of(name), &texts)) {
        line.spans = spans;
    }
}

impl DocumentPage {
    /// The document that a step touched, after it.
    pub fn document(recording: &Recording, step: usize) -> Self {
        let Some((operation, state)) = recording.operations().get(step).zip(recording.state_after(step)) else {
            return Self::default();
        };
        let own = recording.operations()[..=step].iter().rev().filter(|earlier| earlier.document == operation.document);
        let latest = own
            .map(|earlier| &earlier.action)
            .find(|action| action.is_baseline() || matches!(action, Action::Change(_)));
        let spans = if let Some(Action::Change(edit)) = latest { edit.spans() } else { Vec::new() };
        let edited = spans
            .into_iter()
            .map(|span| (if span.new.is_empty() { TextMark::Deleted } else { TextMark::Inserted }, span.new));
        let selected = state.selection.iter().map(|range| {
            let mark = if range.start == range.end { TextMark::Caret } else { TextMark::Selected };
            // A selection that was made backwards ends before it starts.
            (mark, range.start.min(range.end)..range.start.max(range.end))
        });
        let mut marks: Vec<_> = edited.take(MARKED_EDITS).chain(selected.take(MARKED_SELECTIONS)).collect();
        if matches!(operation.action, Action::Select(_)) {
            marks.reverse();
        }
        let units = state.text.to_utf16();
        let mut start = 0;
        let wanted = marks.first().map(|(_, range)| range.start.min(units.len()));
        let mut page = Self { title: recording.documents()[operation.document].name(), ..Self::default() };
        for (index, line) in units.split(|unit| *unit == u16::from(b'\n')).enumerate() {
            if page.focus.is_none() && wanted.is_some_and(|offset| offset <= start + line.len()) {
                page.focus = Some(index);
            }
            page.lines.push(PageLine::marked(index + 1, line, start, &marks));
            start += line.len() + 1;
        }
        let middle = page.focus.unwrap_or(0);
        let near = middle.saturating_sub(COLOURED_LINES)..page.lines.len().min(middle + COLOURED_LINES);
        add_syntax_spans(&mut page.lines[near], &page.title);
        Self { text: Some(state.text.to_string()), ..page }
    }

    /// Every document that differs between two steps, from the earlier to the later.
    pub fn diff(recording: &Recording, one: usize, other: usize) -> Self {
        let from = one.min(other);
        let to = one.max(other);
        let between = recording.operations().get(from + 1..=to).unwrap_or_default().iter();
        let changed = between.filter(|operation| matches!(operation.action, Action::Change(_)));
        let documents: BTreeSet<usize> = changed.map(|operation| operation.document).collect();
        let mut lines = Vec::new();
        for &document in documents.iter().take(COMPARED_DOCUMENTS) {
            // A document that is first opened in between is compared with its text at that time.
            let opened = (from..=to).find(|&step| {
                recording.operations()[step].document == document && recording.operations()[step].action.is_baseline()
            });
            let is_known = recording.state_of(document, from).is_some_and(|state| state.state_id > 0);
            let text = |step| recording.state_of(document, step).unwrap_or_default().text.to_string();
            let first = if is_known { from } else { opened.unwrap_or(from) };
            let old = text(first);
            let new = text(to);
            let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
            for (index, group) in diff.grouped_ops(3).iter().enumerate() {
                let heading = if index == 0 { recording.documents()[document].name() } else { "…".to_owned() };
                lines.push(PageLine::plain(LineKind::Heading, None, &heading));
                let first = lines.len();
                lines.extend(group.iter().flat_map(|operation| diff.iter_changes(operation)).map(|change| {
                    let kind = match change.tag() {
                        ChangeTag::Equal => LineKind::Plain,
                        ChangeTag::Delete => LineKind::Removed,
                        ChangeTag::Insert => LineKind::Added,
                    };
                    PageLine::plain(kind, change.new_index().map(|index| index + 1), change.value())
                }));
                let end = lines.len().min(2 * COLOURED_LINES);
                if let Some(added) = lines.get_mut(first..end) {
                    add_syntax_spans(added, &recording.documents()[document].name());
                }
            }
        }
        if documents.len() > COMPARED_DOCUMENTS {
            let more = documents.len() - COMPARED_DOCUMENTS;
            lines.push(PageLine::plain(
                LineKind::Heading,
                None,
                &format!("… and {}", text::count(more, "more document")),
            ));
        }
        let title = format!("Steps {from} to {to}: {} edited", text::count(documents.len(), "document"));
        Self { title, lines, focus: Some(0), text: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_split_a_line_at_utf16_offsets() {
        let units: Vec<u16> = "a🍵bc".encode_utf16().collect();
        let line = PageLine::marked(
            1,
            &units,
            10,
            &[(TextMark::Inserted, 11..13), (TextMark::Caret, 14..14), (TextMark::Selected, 2..10)],
        );
        let expected = [
            (TextMark::None, "a"),
            (TextMark::Inserted, "🍵"),
            (TextMark::None, "b"),
            (TextMark::Caret, ""),
            (TextMark::None, "c"),
        ];
        assert_eq!(line.runs, expected.map(|(mark, text)| (mark, text.to_owned())));
        assert_eq!(line.kind, LineKind::Edited);
    }
}
