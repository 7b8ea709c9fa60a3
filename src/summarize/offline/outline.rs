//! A message as the units that a summary keeps or leaves out, each tied to what it makes no sense without.
//!
//! Lines are sorted by their look and not by a Markdown parser: prompts hold pasted terminals and indented prose,
//! which a parser takes for code.

use std::ops::Range;

use super::{cues, sentences};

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
pub enum Kind {
    Sentence,
    /// The start of a list item, with its marker.
    Item,
    /// A row of a table.
    Row,
    /// The inside of a short code block.
    Snippet,
    /// One line of a long code block.
    CodeLine,
    /// A heading, a table's head or a fence: kept only for the sake of another unit.
    Frame,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unit {
    /// Its bytes in the message. The first unit of a line includes the indentation.
    pub range: Range<usize>,
    pub kind: Kind,
    /// The earlier unit that must be kept with it.
    pub needs: Option<usize>,
    /// For an opening fence, the closing one.
    pub closer: Option<usize>,
    /// How many units `needs` leads through.
    depth: usize,
}

/// The units of a message, in order.
pub fn units(message: &str) -> Vec<Unit> {
    let mut outline = Outline { message, units: Vec::new(), title: None, heading: None, items: Vec::new() };
    let lines = lines(message);
    let mut rest = lines.as_slice();
    while !rest.is_empty() {
        rest = rest.split_at(outline.take_block(rest)).1;
    }
    outline.units
}

/// A line without the space at its end.
#[derive(Clone, Copy)]
struct Line<'a> {
    start: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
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

    fn is_item(self) -> bool {
        let content = self.content().trim_start_matches("**");
        let label = content.trim_start_matches(|c: char| c.is_ascii_digit());
        let after_label =
            if label.len() < content.len() { Some(label) } else { content.strip_prefix(['A', 'B', 'C', 'D', 'E']) };
        let after_marker = after_label.and_then(|rest| rest.strip_prefix(['.', ')']));
        after_marker.or(self.content().strip_prefix(['-', '*', '+', '•'])).is_some_and(|rest| rest.starts_with(' '))
    }

    /// Whether `next` goes on with a sentence that was broken at this line's end.
    fn wraps_into(self, next: Self) -> bool {
        self.text.len() >= SHORTEST_WRAPPED_BYTES
            && self.text.ends_with(|c: char| c.is_alphabetic() || c == ',')
            && next.content().starts_with(char::is_lowercase)
            && !cues::is_error_line(next.text)
    }
}

fn lines(message: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in message.split_inclusive('\n') {
        lines.push(Line { start, text: line.trim_end() });
        start += line.len();
    }
    lines
}

struct Outline<'a> {
    message: &'a str,
    units: Vec<Unit>,
    /// What a list, a table or a code block that began here would be about: a heading, or words that end in a colon.
    title: Option<usize>,
    /// The heading that the next paragraph stands directly under.
    heading: Option<usize>,
    /// The list items that are open, outermost first, each with its indentation.
    items: Vec<(usize, usize)>,
}

impl Outline<'_> {
    /// Reads the block at the start of `lines`, and returns how many lines it has.
    fn take_block(&mut self, lines: &[Line]) -> usize {
        let Some((&first, rest)) = lines.split_first() else { return 0 };
        if first.text.is_empty() {
            return 1;
        }
        while self.items.last().is_some_and(|(indent, _)| *indent >= first.indent()) {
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
            let heading = Some(self.push(first.start..first.end(), Kind::Frame, None));
            self.title = heading;
            self.heading = heading;
            return 1;
        }
        let wrapped = lines.windows(2).take_while(|pair| pair[0].wraps_into(pair[1])).count();
        self.take_prose(first, lines[wrapped].end());
        1 + wrapped
    }

    fn open_item(&self) -> Option<usize> {
        self.items.last().map(|(_, unit)| *unit)
    }

    fn push(&mut self, range: Range<usize>, kind: Kind, needs: Option<usize>) -> usize {
        let is_prose = matches!(kind, Kind::Sentence | Kind::Item);
        let needs = needs.filter(|&unit| !is_prose || self.units[unit].depth < LONGEST_CHAIN);
        let depth = needs.map_or(0, |unit| self.units[unit].depth + 1);
        self.units.push(Unit { range, kind, needs, closer: None, depth });
        self.units.len() - 1
    }

    /// Returns how many of the lines after the opening fence belong to the block.
    fn take_code(&mut self, opening: Line, fence: &str, rest: &[Line]) -> usize {
        let closes = |line: &Line| line.fence().is_some_and(|own| own == line.content() && own.starts_with(fence));
        let (inside, after) = rest.split_at(rest.iter().position(closes).unwrap_or(rest.len()));
        let title = self.open_item().or(self.title);
        self.title = None;
        self.heading = None;
        let opener = self.push(opening.start..opening.end(), Kind::Frame, title);
        let filled: Vec<&Line> = inside.iter().filter(|line| !line.text.is_empty()).collect();
        match (filled.first(), filled.last()) {
            (Some(first), Some(last)) if last.end() - first.start <= LONGEST_SNIPPET_BYTES => {
                self.push(first.start..last.end(), Kind::Snippet, Some(opener));
            }
            _ => {
                for line in filled {
                    self.push(line.start..line.end(), Kind::CodeLine, Some(opener));
                }
            }
        }
        let Some(closing) = after.first() else { return inside.len() };
        self.units[opener].closer = Some(self.push(closing.start..closing.end(), Kind::Frame, None));
        inside.len() + 1
    }

    /// Returns how many of the lines after the column names belong to the table.
    fn take_table(&mut self, names: Line, rest: &[Line]) -> usize {
        let Some((rule, rest)) = rest.split_first() else { return 0 };
        let head = self.push(names.start..rule.end(), Kind::Frame, self.title);
        self.title = None;
        self.heading = None;
        let rows = rest.iter().take_while(|line| line.is_row()).count();
        for row in rest.iter().take(rows) {
            self.push(row.start..row.end(), Kind::Row, Some(head));
        }
        1 + rows
    }

    /// Reads a paragraph or a list item, which ends at the byte `end`.
    fn take_prose(&mut self, first: Line, end: usize) {
        let mut ranges = self.sentence_ranges(first.start..end).into_iter();
        let Some(mut opening) = ranges.next() else { return };
        let (mut previous, owner);
        if first.is_item() {
            if opening.len() < SHORTEST_ITEM_BYTES {
                opening.end = ranges.next().map_or(opening.end, |second| second.end);
            }
            previous = self.push(opening, Kind::Item, self.open_item().or(self.title));
            self.items.push((first.indent(), previous));
            owner = Some(previous);
        } else {
            owner = self.open_item().or(self.heading);
            previous = self.push(opening, Kind::Sentence, owner);
        }
        for range in ranges {
            let before = self.text(self.units[previous].range.clone());
            let leans = !sentences::is_complete(before) || cues::refers_back(self.text(range.clone()));
            previous = self.push(range, Kind::Sentence, if leans { Some(previous) } else { owner });
        }
        if self.items.is_empty() {
            let introduces = cues::introduces(self.text(self.units[previous].range.clone()));
            self.title = if introduces { Some(previous) } else { self.heading };
        }
        self.heading = None;
    }

    fn sentence_ranges(&self, prose: Range<usize>) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut at = prose.start;
        for sentence in sentences::split(self.text(prose)) {
            let space = if ranges.is_empty() { 0 } else { sentence.len() - sentence.trim_start().len() };
            if !sentence.trim().is_empty() {
                ranges.push(at + space..at + sentence.trim_end().len());
            }
            at += sentence.len();
        }
        ranges
    }

    fn text(&self, range: Range<usize>) -> &str {
        self.message.get(range).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text that the unit `text` needs.
    fn needed_by<'a>(message: &'a str, text: &str) -> Option<&'a str> {
        let units = units(message);
        let text_of = |unit: &Unit| message.get(unit.range.clone()).unwrap().trim();
        units.iter().find(|unit| text_of(unit) == text).unwrap().needs.map(|needed| text_of(&units[needed]))
    }

    #[test]
    fn units_know_what_they_depend_on() {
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
    fn a_sentence_that_was_wrapped_is_one_unit() {
        let sentence = "The total is rounded once for each line of the cart and\nthen once more at the end.";
        assert_eq!(needed_by(&format!("{sentence} It is wrong."), "It is wrong."), Some(sentence));
    }
}
