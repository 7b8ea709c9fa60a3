//! Splits a message into segments: the sentences, list items, table rows and code that a summary keeps or leaves out
//! whole. A segment can depend on an earlier one, as a row does on its table's head.
//!
//! Lines are sorted by their look and not by a Markdown parser: prompts hold pasted terminals and indented prose,
//! which a parser takes for code.

use std::ops::Range;

use super::{sentences, wording};

/// A sentence or an item brings at most this many others with it, which keeps choosing linear.
const LONGEST_CHAIN: usize = 6;
/// A shorter start of a list item is only its label, and stays with the sentence after it.
const SHORTEST_ITEM_BYTES: usize = 50;
/// A shorter line was not broken for its width.
const SHORTEST_WRAPPED_BYTES: usize = 50;
/// A longer line in bold is a statement, and no heading.
const LONGEST_HEADING_BYTES: usize = 80;
/// A longer block of code is a listing or a log, and is offered line by line.
const LONGEST_SNIPPET_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SegmentKind {
    Sentence,
    /// The start of a list item, with its marker.
    Item,
    /// A row of a table.
    Row,
    /// The inside of a short code block.
    Snippet,
    /// One line of a long code block.
    CodeLine,
    /// A heading, a table's head or a fence: kept only for the sake of another segment.
    Structure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    /// Its bytes in the message. The first segment of a line includes the indentation.
    pub range: Range<usize>,
    pub kind: SegmentKind,
    /// The earlier segment that must be kept with it.
    pub needs: Option<usize>,
    /// For an opening fence, the closing one.
    pub closing_fence: Option<usize>,
    /// How many segments `needs` leads through.
    depth: usize,
}

impl Segment {
    pub fn text_in<'a>(&self, message: &'a str) -> &'a str {
        slice(message, self.range.clone())
    }
}

/// The part of a message between two offsets that were found in it.
pub fn slice(message: &str, range: Range<usize>) -> &str {
    message.get(range).expect("the offsets are in order, and are ends of the message's lines or sentences")
}

/// The segments of a message, in order.
pub fn split(message: &str) -> Vec<Segment> {
    let mut segmenter = Segmenter { message, segments: Vec::new(), title: None, heading: None, items: Vec::new() };
    let lines = lines(message);
    let mut rest = lines.as_slice();
    while !rest.is_empty() {
        let taken = segmenter.take_block(rest);
        rest = &rest[taken..];
    }
    segmenter.segments
}

/// A line without the space at its end.
#[derive(Clone, Copy)]
struct MessageLine<'a> {
    start: usize,
    text: &'a str,
}

impl<'a> MessageLine<'a> {
    fn end(self) -> usize {
        self.start + self.text.len()
    }

    fn content(self) -> &'a str {
        self.text.trim_start()
    }

    fn indent(self) -> usize {
        self.text.len() - self.content().len()
    }

    /// The run of backticks or tildes with which the line opens a code block.
    fn fence(self) -> Option<&'a str> {
        let mark = self.content().chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = self.content().trim_start_matches(mark);
        let fence = self.content().strip_suffix(info)?;
        (fence.len() >= "```".len() && !info.contains('`')).then_some(fence)
    }

    fn is_row(self) -> bool {
        self.content().starts_with('|')
    }

    fn is_table_rule(self) -> bool {
        self.is_row() && self.text.chars().all(|c| matches!(c, '|' | '-' | ':' | ' '))
    }

    fn is_heading(self) -> bool {
        let content = self.content();
        let is_bold = content.strip_prefix("**").and_then(|rest| rest.strip_suffix("**")).is_some_and(|inside| {
            inside.len() <= LONGEST_HEADING_BYTES && !inside.contains("**") && !sentences::is_complete(inside)
        });
        is_bold || (content.starts_with('#') && content.trim_start_matches('#').starts_with(' '))
    }

    /// Whether the line starts with a bullet, or with a label such as `12.` or `B)` that may be in bold.
    fn is_item(self) -> bool {
        let content = self.content().trim_start_matches("**");
        let after_label = if content.starts_with(|c: char| c.is_ascii_digit()) {
            Some(content.trim_start_matches(|c: char| c.is_ascii_digit()))
        } else {
            content.strip_prefix(['A', 'B', 'C', 'D', 'E'])
        };
        let after_number = after_label.and_then(|rest| rest.strip_prefix(['.', ')']));
        let after_bullet = self.content().strip_prefix(['-', '*', '+', '•']);
        after_number.or(after_bullet).is_some_and(|rest| rest.starts_with(' '))
    }

    /// Whether `next` goes on with a sentence that was broken at this line's end.
    fn wraps_into(self, next: Self) -> bool {
        self.text.len() >= SHORTEST_WRAPPED_BYTES
            && self.text.ends_with(|c: char| c.is_alphabetic() || c == ',')
            && next.content().starts_with(char::is_lowercase)
            && !wording::is_error_line(next.text)
    }
}

fn lines(message: &str) -> Vec<MessageLine<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in message.split_inclusive('\n') {
        lines.push(MessageLine { start, text: line.trim_end() });
        start += line.len();
    }
    lines
}

struct Segmenter<'a> {
    message: &'a str,
    segments: Vec<Segment>,
    /// What a list, a table or a code block that began here would be about: a heading, or words that end in a colon.
    title: Option<usize>,
    /// The heading that the next paragraph stands directly under.
    heading: Option<usize>,
    /// The list items that are open, outermost first.
    items: Vec<OpenItem>,
}

/// A list item that more deeply indented lines still belong to.
struct OpenItem {
    indent: usize,
    segment: usize,
}

impl Segmenter<'_> {
    /// Reads the block at the start of `lines`, and returns how many lines it has.
    fn take_block(&mut self, lines: &[MessageLine]) -> usize {
        let Some((&first, rest)) = lines.split_first() else { return 0 };
        if first.text.is_empty() {
            return 1;
        }
        while self.items.last().is_some_and(|item| item.indent >= first.indent()) {
            self.items.pop();
        }
        if let Some(fence) = first.fence() {
            return 1 + self.take_code(first, fence, rest);
        }
        if first.is_row() && rest.first().is_some_and(|line| line.is_table_rule()) {
            return 1 + self.take_table(first, rest);
        }
        if !first.text.contains(char::is_alphanumeric) {
            // A ruled line says nothing, and ends a section.
            self.title = None;
            self.heading = None;
            return 1;
        }
        if first.is_heading() {
            let heading = Some(self.push(first.start..first.end(), SegmentKind::Structure, None));
            self.title = heading;
            self.heading = heading;
            return 1;
        }
        let wrapped = lines.windows(2).take_while(|pair| pair[0].wraps_into(pair[1])).count();
        self.take_prose(first, lines[wrapped].end());
        1 + wrapped
    }

    fn open_item(&self) -> Option<usize> {
        self.items.last().map(|item| item.segment)
    }

    fn push(&mut self, range: Range<usize>, kind: SegmentKind, needs: Option<usize>) -> usize {
        let is_prose = matches!(kind, SegmentKind::Sentence | SegmentKind::Item);
        let needs = needs.filter(|&segment| !is_prose || self.segments[segment].depth < LONGEST_CHAIN);
        let depth = needs.map_or(0, |segment| self.segments[segment].depth + 1);
        self.segments.push(Segment { range, kind, needs, closing_fence: None, depth });
        self.segments.len() - 1
    }

    /// Returns how many of the lines after the opening fence belong to the block.
    fn take_code(&mut self, opening: MessageLine, fence: &str, rest: &[MessageLine]) -> usize {
        let closes =
            |line: &MessageLine| line.fence().is_some_and(|own| own == line.content() && own.starts_with(fence));
        let (inside, after) = rest.split_at(rest.iter().position(closes).unwrap_or(rest.len()));
        let title = self.open_item().or(self.title);
        self.title = None;
        self.heading = None;
        let opening_fence = self.push(opening.start..opening.end(), SegmentKind::Structure, title);
        let non_empty: Vec<&MessageLine> = inside.iter().filter(|line| !line.text.is_empty()).collect();
        match (non_empty.first(), non_empty.last()) {
            (Some(first), Some(last)) if last.end() - first.start <= LONGEST_SNIPPET_BYTES => {
                self.push(first.start..last.end(), SegmentKind::Snippet, Some(opening_fence));
            }
            _ => {
                for line in non_empty {
                    self.push(line.start..line.end(), SegmentKind::CodeLine, Some(opening_fence));
                }
            }
        }
        let Some(closing) = after.first() else { return inside.len() };
        self.segments[opening_fence].closing_fence =
            Some(self.push(closing.start..closing.end(), SegmentKind::Structure, None));
        inside.len() + 1
    }

    /// Returns how many of the lines after the column names belong to the table.
    fn take_table(&mut self, names: MessageLine, rest: &[MessageLine]) -> usize {
        let Some((rule, rest)) = rest.split_first() else { return 0 };
        let head = self.push(names.start..rule.end(), SegmentKind::Structure, self.title);
        self.title = None;
        self.heading = None;
        let rows = rest.iter().take_while(|line| line.is_row()).count();
        for row in rest.iter().take(rows) {
            self.push(row.start..row.end(), SegmentKind::Row, Some(head));
        }
        1 + rows
    }

    /// Reads a paragraph or a list item, which ends at the byte `end`.
    fn take_prose(&mut self, first: MessageLine, end: usize) {
        let mut ranges = self.sentence_ranges(first.start..end).into_iter();
        let Some(mut opening) = ranges.next() else { return };
        let mut previous;
        // The list item or the heading that the later sentences belong to.
        let parent;
        if first.is_item() {
            if opening.len() < SHORTEST_ITEM_BYTES
                && let Some(second) = ranges.next()
            {
                opening.end = second.end;
            }
            previous = self.push(opening, SegmentKind::Item, self.open_item().or(self.title));
            self.items.push(OpenItem { indent: first.indent(), segment: previous });
            parent = Some(previous);
        } else {
            parent = self.open_item().or(self.heading);
            previous = self.push(opening, SegmentKind::Sentence, parent);
        }
        for range in ranges {
            let before = self.segments[previous].text_in(self.message);
            let sentence = slice(self.message, range.clone());
            let continues_previous = !sentences::is_complete(before) || wording::refers_back(sentence);
            let needs = if continues_previous { Some(previous) } else { parent };
            previous = self.push(range, SegmentKind::Sentence, needs);
        }
        if self.items.is_empty() {
            let is_introduction = wording::is_introduction(self.segments[previous].text_in(self.message));
            self.title = if is_introduction { Some(previous) } else { self.heading };
        }
        self.heading = None;
    }

    fn sentence_ranges(&self, prose: Range<usize>) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut at = prose.start;
        for sentence in sentences::split(slice(self.message, prose)) {
            let space = if ranges.is_empty() { 0 } else { sentence.len() - sentence.trim_start().len() };
            if !sentence.trim().is_empty() {
                ranges.push(at + space..at + sentence.trim_end().len());
            }
            at += sentence.len();
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text that the segment `text` needs.
    fn needed_by<'a>(message: &'a str, text: &str) -> Option<&'a str> {
        let segments = split(message);
        let text_of = |segment: &Segment| message.get(segment.range.clone()).unwrap().trim();
        segments.iter().find(|segment| text_of(segment) == text).unwrap().needs.map(|needed| text_of(&segments[needed]))
    }

    #[test]
    fn segments_know_what_they_depend_on() {
        let message = "## Tax\n\nRates moved. This broke the cart. Tests agree.\n\nTwo ways:\n\n1. Round early\n   \
            - as before\n2. Round late\n\nPick one.\n\n| Way | Cost |\n|---|---|\n| early | 3 |\n\n```sh\nmake\n```";
        for (text, needed) in [
            ("Rates moved.", Some("## Tax")),
            ("This broke the cart.", Some("Rates moved.")),
            ("Tests agree.", Some("## Tax")),
            ("- as before", Some("1. Round early")),
            ("2. Round late", Some("Two ways:")),
            ("Pick one.", None),
            ("| early | 3 |", Some("| Way | Cost |\n|---|---|")),
            ("make", Some("```sh")),
        ] {
            assert_eq!(needed_by(message, text), needed, "{text}");
        }
    }

    #[test]
    fn a_sentence_that_was_wrapped_is_one_segment() {
        let sentence = "The total is rounded once for each line of the cart and\nthen once more at the end.";
        assert_eq!(needed_by(&format!("{sentence} It is wrong."), "It is wrong."), Some(sentence));
    }
}
