//! Finds a small edit that turns one text into another.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::edit::EditSpan;
use super::{Edit, Text};

/// After this long the search settles for a coarser edit, which is still correct.
const TIME_LIMIT: Duration = Duration::from_millis(250);

/// Changed lines longer than this in all are not compared word by word.
const REFINED_UNITS: usize = 8192;

/// Changes closer than this are one change: a shared space or bracket between them is a coincidence.
const JOINED_UNITS: usize = 4;

/// The first and the second halves of surrogate pairs. An edit never starts or ends between the two.
const HIGH_SURROGATES: RangeInclusive<u16> = 0xD800..=0xDBFF;
const LOW_SURROGATES: RangeInclusive<u16> = 0xDC00..=0xDFFF;

impl Edit {
    /// Compares lines, then the words of those that differ. Never splits a surrogate pair.
    pub(crate) fn between(before: &Text, after: &Text) -> Self {
        let old = before.to_utf16();
        let new = after.to_utf16();
        let comparison = Comparison { old: &old, new: &new, deadline: Instant::now() + TIME_LIMIT };
        let whole = EditSpan { old: 0..old.len(), new: 0..new.len() };
        let mut spans: Vec<EditSpan> = Vec::new();
        for lines in comparison.differences(&whole, |unit, _| unit != u16::from(b'\n')) {
            let is_small = lines.old.len() + lines.new.len() <= REFINED_UNITS;
            let refined = if is_small { comparison.differences(&lines, same_word) } else { vec![lines] };
            for span in refined {
                match spans.last_mut() {
                    Some(last) if span.old.start - last.old.end < JOINED_UNITS => {
                        last.old.end = span.old.end;
                        last.new.end = span.new.end;
                    }
                    _ => spans.push(span),
                }
            }
        }
        let trimmed: Vec<_> = spans.into_iter().filter_map(|span| comparison.trim(span)).collect();
        Self::from_spans(&trimmed, after)
    }
}

struct Comparison<'a> {
    old: &'a [u16],
    new: &'a [u16],
    deadline: Instant,
}

impl Comparison<'_> {
    /// The runs of tokens that differ inside `span`. `joined` says whether two neighbouring units share a token.
    fn differences(&self, span: &EditSpan, joined: fn(u16, u16) -> bool) -> Vec<EditSpan> {
        let tokens = |units| <[u16]>::chunk_by(units, |a, b| joined(*a, *b)).collect::<Vec<_>>();
        let old = tokens(&self.old[span.old.clone()]);
        let new = tokens(&self.new[span.new.clone()]);
        let len = |tokens: &[&[u16]]| tokens.iter().map(|token| token.len()).sum::<usize>();
        let mut old_at = span.old.start;
        let mut new_at = span.new.start;
        let mut found = Vec::new();
        for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(self.deadline)) {
            let (tag, old_tokens, new_tokens) = op.as_tag_tuple();
            let span =
                EditSpan { old: old_at..old_at + len(&old[old_tokens]), new: new_at..new_at + len(&new[new_tokens]) };
            old_at = span.old.end;
            new_at = span.new.end;
            if tag != DiffTag::Equal {
                found.push(span);
            }
        }
        found
    }

    /// Removes the start and the end that the two sides of `span` have in common. Gives `None` if the sides are equal.
    fn trim(&self, span: EditSpan) -> Option<EditSpan> {
        let old = &self.old[span.old.clone()];
        let new = &self.new[span.new.clone()];
        let mut head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        if head == old.len() && head == new.len() {
            return None;
        }
        if old[..head].last().is_some_and(|unit| HIGH_SURROGATES.contains(unit)) {
            head -= 1;
        }
        let mut tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        if old.get(old.len() - tail).is_some_and(|unit| LOW_SURROGATES.contains(unit)) {
            tail -= 1;
        }
        Some(EditSpan {
            old: span.old.start + head..span.old.end - tail,
            new: span.new.start + head..span.new.end - tail,
        })
    }
}

fn same_word(a: u16, b: u16) -> bool {
    let in_word = |unit| u8::try_from(unit).is_ok_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (in_word(a) && in_word(b)) || LOW_SURROGATES.contains(&b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(before: &str, after: &str, expected: &[(usize, usize, &str)]) {
        let edit = Edit::between(&before.into(), &after.into());
        let found: Vec<_> =
            edit.0.iter().map(|r| (r.range.start, r.range.end, String::from_utf16(&r.text).unwrap())).collect();
        assert_eq!(found.iter().map(|(start, end, text)| (*start, *end, text.as_str())).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn only_what_differs_is_replaced() {
        check("same\n", "same\n", &[]);
        check("", "new", &[(0, 0, "new")]);
        check("one\r\ntwo\r\nthree\r\n", "one!\r\ntwo\r\nthree?\r\n", &[(3, 3, "!"), (15, 15, "?")]);
        check("let a = call(first, 1);", "let b = call(first, 2);", &[(4, 5, "b"), (20, 21, "2")]);
    }

    #[test]
    fn pairs_stay_whole() {
        check("a😀b", "a😁b", &[(1, 3, "😁")]);
        check("\u{1F600}", "\u{1FA00}", &[(0, 2, "\u{1FA00}")]);
    }
}
