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
pub(crate) struct EditSpan {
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
    pub(super) fn from_spans(spans: &[EditSpan], after: &Text) -> Self {
        let replacement =
            |span: &EditSpan| Replacement { range: span.old.clone(), text: after.units(span.new.clone()) };
        Self(spans.iter().map(replacement).collect())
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

    pub(crate) fn spans(&self) -> Vec<EditSpan> {
        let mut old_end = 0;
        let mut new_end = 0;
        let mut spans = Vec::with_capacity(self.0.len());
        for Replacement { range, text } in &self.0 {
            let new_start = new_end + (range.start - old_end);
            old_end = range.end;
            new_end = new_start + text.len();
            spans.push(EditSpan { old: range.clone(), new: new_start..new_end });
        }
        spans
    }
}

/// Whether each of `second` touches or overlaps something that `first` produced.
pub(super) fn continues(first: &[EditSpan], second: &[EditSpan]) -> bool {
    second.iter().all(|span| {
        let nearest = first.partition_point(|earlier| earlier.new.end < span.old.start);
        first.get(nearest).is_some_and(|earlier| earlier.new.start <= span.old.end)
    })
}

/// A span of one of two consecutive edits.
enum ComposedSpan<'a> {
    First(&'a EditSpan),
    Second(&'a EditSpan),
}

impl ComposedSpan<'_> {
    /// Its range in the middle text, which is the result of the first edit and the input of the second.
    fn middle(&self) -> &Range<usize> {
        match self {
            Self::First(span) => &span.new,
            Self::Second(span) => &span.old,
        }
    }
}

/// The spans of two edits made one after the other. Spans that touch are joined, and those that cancel out are dropped.
pub(super) fn compose(first: &[EditSpan], second: &[EditSpan]) -> Vec<EditSpan> {
    let mut spans: Vec<_> =
        first.iter().map(ComposedSpan::First).chain(second.iter().map(ComposedSpan::Second)).collect();
    spans.sort_by_key(|span| span.middle().start);

    // The loop walks through the middle text, and keeps the matching offsets in the old text and in the new one.
    let mut composed = Vec::new();
    let mut middle_end = 0;
    let mut old_end = 0;
    let mut new_end = 0;
    let mut spans = spans.into_iter().peekable();
    while let Some(middle_start) = spans.peek().map(|span| span.middle().start) {
        let unchanged = middle_start - middle_end;
        let old_start = old_end + unchanged;
        let new_start = new_end + unchanged;
        middle_end = middle_start;
        old_end = old_start;
        new_end = new_start;
        while let Some(span) = spans.next_if(|span| span.middle().start <= middle_end) {
            let further = span.middle().end.saturating_sub(middle_end);
            middle_end += further;
            old_end += further;
            new_end += further;
            match span {
                ComposedSpan::First(span) => old_end = old_end + span.old.len() - span.new.len(),
                ComposedSpan::Second(span) => new_end = new_end + span.new.len() - span.old.len(),
            }
        }
        if old_start < old_end || new_start < new_end {
            composed.push(EditSpan { old: old_start..old_end, new: new_start..new_end });
        }
    }
    composed
}
