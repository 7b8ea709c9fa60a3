//! Splits a block's text into the pieces that can be cut one by one, and puts together those that stay.

use std::borrow::Cow;
use std::ops::Range;

use crate::model::marks;
use crate::model::size::TextSize;

/// About how long a piece is, in bytes.
const PIECE: usize = 1200;

/// A blank line is a better place to end a piece, once it has this many.
const SHORT_PIECE: usize = 700;

/// A piece must weigh clearly more than the mark that would replace it: some 25 tokens.
const LEAST_WEIGHT: u64 = 2500;

/// What clients append to results. Half of one can turn a condition into an order.
const REMINDERS: [(&str, &str); 2] =
    [("<system-reminder>", "</system-reminder>"), ("<system_reminder>", "</system_reminder>")];

#[derive(Debug, Clone)]
pub struct Piece {
    pub bytes: Range<usize>,
    pub weight: u64,
    pub kind: PieceKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    /// It stays if it ranks high enough.
    Ranked,
    /// It stays as long as its block does: typed words, a scrap, or the line that says where a call's arguments went.
    Fixed,
    /// It stays only if nothing is cut: a reminder, or a mark that the new one takes the place of.
    Expendable,
}

/// Where a text may be cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SplitAt {
    Lines,
    Paragraphs,
}

/// The stretches of a text, split at reminders and marks. `own` is the number that this block's cuts bear.
pub fn sections(text: &str, own: u32) -> Vec<(Range<usize>, PieceKind)> {
    let mut special = reminders(text);
    for at in memchr::memmem::find_iter(text.as_bytes(), marks::MARK) {
        let line = text.get(at..).and_then(|rest| rest.split_inclusive('\n').next());
        if let Some(line) =
            line.filter(|_| at == 0 || text.as_bytes()[at - 1] == b'\n')
            && let Some((numbers, rest)) = marks::opening(line)
            // Any other number is a quotation.
            && numbers == (own..=own)
        {
            let kind = if rest.trim().is_empty() { PieceKind::Expendable } else { PieceKind::Fixed };
            special.push((at..at + line.len(), kind));
        }
    }
    special.sort_by_key(|(bytes, _)| bytes.start);
    let mut found = Vec::new();
    let mut done = 0;
    for (bytes, kind) in special {
        if bytes.start >= done {
            found.extend([(done..bytes.start, PieceKind::Ranked), (bytes.clone(), kind)]);
            done = bytes.end;
        }
    }
    found.push((done..text.len(), PieceKind::Ranked));
    found.retain(|(bytes, _)| !bytes.is_empty());
    found
}

/// A text without the reminders that a client has put into it.
pub fn without_reminders(text: &str) -> Cow<'_, str> {
    let reminders = reminders(text);
    if reminders.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut rest = text.to_owned();
    for (bytes, _) in reminders {
        rest = rest.replace(text.get(bytes).unwrap_or_default(), "");
    }
    Cow::Owned(rest)
}

fn reminders(text: &str) -> Vec<(Range<usize>, PieceKind)> {
    let mut found = Vec::new();
    for (open, close) in REMINDERS {
        let mut done = 0;
        let find =
            |needle: &str, from: usize| Some(from + memchr::memmem::find(&text.as_bytes()[from..], needle.as_bytes())?);
        while let Some(start) = find(open, done)
            && let Some(end) = find(close, start)
        {
            done = end + close.len();
            found.push((start..done, PieceKind::Expendable));
        }
    }
    found
}

pub fn split(text: &str, split_at: SplitAt, own: u32) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (bytes, kind) in sections(text, own) {
        let weigh = |bytes: &Range<usize>| TextSize::measure(text.get(bytes.clone()).unwrap_or_default()).weight;
        if kind != PieceKind::Ranked {
            pieces.push(Piece { weight: weigh(&bytes), bytes, kind });
            continue;
        }
        let first = pieces.len();
        let mut start = bytes.start;
        for end in ends(text.get(bytes.clone()).unwrap_or_default(), split_at) {
            let piece = start..bytes.start + end;
            let weight = weigh(&piece);
            start = piece.end;
            match pieces[first..].last_mut() {
                Some(last) if last.weight.min(weight) < LEAST_WEIGHT => {
                    last.bytes.end = piece.end;
                    last.weight += weight;
                }
                _ => pieces.push(Piece { bytes: piece, weight, kind }),
            }
        }
        if let [only] = &mut pieces[first..]
            && only.weight < LEAST_WEIGHT
        {
            only.kind = if only.weight == 0 { PieceKind::Expendable } else { PieceKind::Fixed };
        }
    }
    pieces
}

/// Splits a prompt. Only what lies in the `pasted` ranges can be cut.
pub fn split_prompt(text: &str, pasted: &[Range<usize>], own: u32) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut done = 0;
    let end = text.len()..text.len();
    for run in pasted.iter().chain([&end]) {
        let typed = text.get(done..run.start).unwrap_or_default();
        if !typed.is_empty() {
            // The mark of an earlier cut gives way to the new one, where nothing else stands between two runs.
            let is_own_mark = marks::numbers(typed.trim_start()) == Some(own..=own);
            let kind = if is_own_mark { PieceKind::Expendable } else { PieceKind::Fixed };
            pieces.push(Piece { bytes: done..run.start, weight: TextSize::measure(typed).weight, kind });
        }
        for piece in split(text.get(run.clone()).unwrap_or_default(), SplitAt::Lines, own) {
            pieces.push(Piece { bytes: run.start + piece.bytes.start..run.start + piece.bytes.end, ..piece });
        }
        done = run.end;
    }
    pieces
}

/// Where the pieces of a text end.
fn ends(text: &str, split_at: SplitAt) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut in_fence = false;
    for line in text.split_inclusive('\n') {
        let line_start = end;
        end += line.len();
        in_fence ^= line.trim_start().starts_with("```");
        let is_break = line.trim().is_empty() && !(in_fence && split_at == SplitAt::Paragraphs);
        if split_at == SplitAt::Lines && line.len() > PIECE {
            if start < line_start {
                ends.push(line_start);
            }
            start = line_start;
            while end - start > PIECE {
                start = within_line(text, start);
                ends.push(start);
            }
        } else if (is_break && end - start >= SHORT_PIECE) || (split_at == SplitAt::Lines && end - start >= PIECE) {
            ends.push(end);
            start = end;
        }
    }
    if start < end {
        ends.push(end);
    }
    ends
}

/// The end of a piece inside a long line: after a space if there is one.
fn within_line(text: &str, start: usize) -> usize {
    let most = text.floor_char_boundary(start + PIECE);
    let space = memchr::memrchr(b' ', &text.as_bytes()[start + SHORT_PIECE..most]);
    space.map_or(most, |at| start + SHORT_PIECE + at + 1)
}

/// The parts of a text that stay, in order, with a mark on a line of its own wherever something is left out.
pub fn render(text: &str, kept: impl IntoIterator<Item = Range<usize>>, first_mark: &str, later_mark: &str) -> String {
    let mut mark = first_mark;
    let mut out = String::new();
    let mut done = 0;
    let end = text.len()..text.len();
    for bytes in kept.into_iter().chain([end]) {
        if bytes.start > done {
            if !out.is_empty() && !out.ends_with('\n') {
                out.push('\n');
            }
            out.extend([mark, "\n"]);
            mark = later_mark;
        }
        out.push_str(text.get(bytes.clone()).unwrap_or_default());
        done = bytes.end;
    }
    out.truncate(out.trim_end().len());
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn pieces_cover_the_text_and_never_part_a_reminder(
            parts in proptest::collection::vec("[a-z茶 ]{0,90}\n{0,2}|x{1500}|<system-reminder>a\nb</system-reminder>|\\[Cut #[12]\\]\n", 0..60),
        ) {
            let text = parts.concat();
            let pieces = split(&text, SplitAt::Lines, 1);
            let texts: Vec<&str> = pieces.iter().map(|piece| text.get(piece.bytes.clone()).unwrap()).collect();
            assert_eq!(texts.concat(), text);
            for (piece, text) in pieces.iter().zip(texts) {
                assert!(piece.kind == PieceKind::Expendable || !text.contains("system-reminder"), "{text}");
            }
        }
    }
}
