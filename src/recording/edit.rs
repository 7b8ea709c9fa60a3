//! Edits, and how consecutive ones combine.

use std::ops::Range;

use super::Text;

/// New text for one range.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replacement {
    /// In UTF-16 units of the text before the whole edit.
    pub range: Range<usize>,
    /// UTF-16, which may hold half of a surrogate pair.
    pub text: Vec<u16>,
}

/// Replacements made at once. They ascend and do not overlap.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Edit(pub(super) Vec<Replacement>);

/// Where one replacement lies in the text before an edit, and in the text after it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Span {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Edit {
    /// The replacements, in order.
    pub fn replacements(&self) -> &[Replacement] {
        &self.0
    }

    /// The text that this edit makes of `text`.
    pub fn applied_to(&self, text: &Text) -> Text {
        let mut text = text.clone();
        self.apply(&mut text);
        text
    }

    /// Returns the bytes copied, as [`Text::replace`] does.
    pub(super) fn apply(&self, text: &mut Text) -> usize {
        // Last first, so that the offsets of the others still hold.
        self.0.iter().rev().map(|replacement| text.replace(&replacement.range, &replacement.text)).sum()
    }

    /// The edit that puts the `new` part of each span, as found in `after`, in place of its `old` part.
    pub(super) fn from_spans(spans: &[Span], after: &Text) -> Self {
        Self(
            spans
                .iter()
                .map(|span| Replacement { range: span.old.clone(), text: after.units(span.new.clone()) })
                .collect(),
        )
    }

    pub(super) fn clamp(&mut self, len: usize) {
        for Replacement { range, .. } in &mut self.0 {
            *range = range.start.min(len)..range.end.min(len);
        }
    }

    /// UTF-16 units of new text.
    pub(crate) fn inserted(&self) -> usize {
        self.0.iter().map(|replacement| replacement.text.len()).sum()
    }

    pub(crate) fn spans(&self) -> Vec<Span> {
        let mut old_end = 0;
        let mut new_end = 0;
        let span = |Replacement { range, text }: &Replacement| {
            let start = new_end + (range.start - old_end);
            old_end = range.end;
            new_end = start + text.len();
            Span { old: range.clone(), new: start..new_end }
        };
        self.0.iter().map(span).collect()
    }
}

/// Whether each of `second` touches or overlaps something that `first` produced.
pub(super) fn continues(first: &[Span], second: &[Span]) -> bool {
    second.iter().all(|span| {
        let nearest = first.partition_point(|earlier| earlier.new.end < span.old.start);
        first.get(nearest).is_some_and(|earlier| earlier.new.start <= span.old.end)
    })
}

/// The spans of two edits made one after the other. Touching spans join, and those that come to nothing go.
pub(super) fn compose(first: &[Span], second: &[Span]) -> Vec<Span> {
    /// A span placed in the text between the two edits, with the lengths that it has outside that text.
    struct Part<'a> {
        between: &'a Range<usize>,
        old_len: usize,
        new_len: usize,
    }
    let first = first.iter().map(|span| Part { between: &span.new, old_len: span.old.len(), new_len: span.new.len() });
    let second =
        second.iter().map(|span| Part { between: &span.old, old_len: span.old.len(), new_len: span.new.len() });
    let mut parts: Vec<_> = first.map(|part| (part, true)).chain(second.map(|part| (part, false))).collect();
    parts.sort_by_key(|(part, _)| part.between.start);

    let mut composed = Vec::new();
    let mut end = 0;
    let mut old_end = 0;
    let mut new_end = 0;
    let mut parts = parts.into_iter().peekable();
    while let Some(start) = parts.peek().map(|(part, _)| part.between.start) {
        let old_start = old_end + (start - end);
        let new_start = new_end + (start - end);
        end = start;
        old_end = old_start;
        new_end = new_start;
        while let Some((part, is_first)) = parts.next_if(|(part, _)| part.between.start <= end) {
            let further = part.between.end.saturating_sub(end);
            end = end + further;
            old_end = old_end + further;
            new_end = new_end + further;
            if is_first {
                old_end = old_end + part.old_len - part.new_len;
            } else {
                new_end = new_end + part.new_len - part.old_len;
            }
        }
        if old_start < old_end || new_start < new_end {
            composed.push(Span { old: old_start..old_end, new: new_start..new_end });
        }
    }
    composed
}
