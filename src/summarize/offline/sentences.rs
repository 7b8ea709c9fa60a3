//! Cutting a line of prose into sentences.

use crate::summarize::anchors::is_unspaced;
use crate::text;

/// Text with no full stop for this many characters is cut at a clause, or else at a word.
const LONGEST_SENTENCE: usize = 400;
/// The longest label of an item, such as `**12.`, in bytes.
const LONGEST_LABEL: usize = 12;

const FULL_STOPS: [char; 3] = ['.', '!', '?'];
/// These end a sentence with no space after them.
const UNSPACED_STOPS: [char; 8] = ['。', '！', '？', '।', '؟', '۔', '።', '։'];
/// What may stand between a full stop and the next sentence.
const CLOSING_MARKS: [char; 9] = ['*', '_', ')', '"', '”', '’', '」', '』', '）'];
const ABBREVIATIONS: [&str; 4] = ["e.g.", "i.e.", " vs.", " cf."];
const CLAUSE_ENDS: [&str; 9] = [", ", "; ", ": ", "— ", "，", "、", "；", "：", "، "];

/// The sentences of a line. Put together again, they are the line.
pub fn split(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (sentence, after) = rest.split_at(first_sentence_len(rest));
        rest = after;
        (!sentence.is_empty()).then_some(sentence)
    })
}

/// The text without the emphasis, quotes and brackets that close it.
pub fn without_closing_marks(text: &str) -> &str {
    text.trim_end().trim_end_matches(CLOSING_MARKS)
}

/// Whether a text ends as a sentence does.
pub fn is_complete(text: &str) -> bool {
    let text = without_closing_marks(text);
    text.ends_with(FULL_STOPS) || text.ends_with(UNSPACED_STOPS)
}

/// The inline code, bold text and brackets that are open. A sentence does not end inside them.
#[derive(Default)]
struct OpenMarkup {
    in_code: bool,
    in_bold: bool,
    brackets: usize,
}

impl OpenMarkup {
    /// Takes in the last character of `text`.
    fn advance(&mut self, text: &str) {
        if text.ends_with('`') {
            self.in_code = !self.in_code;
        } else if self.in_code {
            // Stars and brackets inside code are not markup.
        } else if text.ends_with("**") && !text.ends_with("***") {
            self.in_bold = !self.in_bold;
        } else if text.ends_with('(') {
            self.brackets += 1;
        } else if text.ends_with(')') {
            self.brackets = self.brackets.saturating_sub(1);
        }
    }

    fn are_closed(&self) -> bool {
        !self.in_code && !self.in_bold && self.brackets == 0
    }
}

fn first_sentence_len(text: &str) -> usize {
    let mut markup = OpenMarkup::default();
    for (count, (at, c)) in text.char_indices().enumerate() {
        if count == LONGEST_SENTENCE {
            return forced_cut(text);
        }
        if c.is_ascii_alphanumeric() || c == ' ' {
            continue;
        }
        let (before, after) = text.split_at(at + c.len_utf8());
        markup.advance(before);
        if markup.are_closed() && ends_sentence(before, after) {
            return before.len();
        }
    }
    text.len()
}

fn ends_sentence(before: &str, after: &str) -> bool {
    if after.starts_with(CLOSING_MARKS) {
        return false;
    }
    let before = before.trim_end_matches(CLOSING_MARKS);
    let is_label = || before.len() < LONGEST_LABEL && before.matches(char::is_alphabetic).count() < 2;
    before.ends_with(UNSPACED_STOPS)
        || (before.ends_with(FULL_STOPS)
            && after.starts_with(char::is_whitespace)
            && !is_label()
            && !ABBREVIATIONS.iter().any(|short| before.ends_with(short)))
}

/// Where to cut a text that goes on too long without a full stop.
fn forced_cut(text: &str) -> usize {
    let window = start(text, LONGEST_SENTENCE);
    let clause_end = CLAUSE_ENDS.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max();
    match clause_end {
        Some(end) if end > window.len() / 2 => end,
        // One grapheme can be longer than any limit.
        _ if window.is_empty() => text.len(),
        _ => window.len(),
    }
}

/// The longest start of at most `max` characters that cuts no word, or failing that no grapheme.
pub fn start(sentence: &str, max: usize) -> &str {
    if sentence.len() <= max {
        return sentence;
    }
    let (head, rest) = sentence.split_at(text::head(sentence, max).len());
    let in_word = |c: char| !c.is_whitespace() && !is_unspaced(c);
    match head.trim_end_matches(in_word) {
        whole_words if rest.starts_with(in_word) && !whole_words.is_empty() => whole_words,
        _ => head,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(line: &str) -> Vec<&str> {
        split(line).map(str::trim).collect()
    }

    #[test]
    fn names_and_labels_do_not_end_sentences() {
        assert_eq!(texts("1. Open a.rs, e.g. now. Is x != 1.5?"), ["1. Open a.rs, e.g. now.", "Is x != 1.5?"]);
        assert_eq!(texts("好的。「行。」完"), ["好的。", "「行。」", "完"]);
    }

    #[test]
    fn code_emphasis_and_brackets_are_not_left_open() {
        assert_eq!(
            texts("**Plan A. Merge it.** Run `a ? b : c` (it is safe. I checked). Done."),
            ["**Plan A. Merge it.**", "Run `a ? b : c` (it is safe. I checked).", "Done."]
        );
    }

    #[test]
    fn endless_text_parts_at_a_clause_or_else_at_a_word() {
        let lengths = |line: &str| texts(line).iter().map(|run| run.len()).collect::<Vec<_>>();
        assert_eq!(lengths(&"word ".repeat(100)), [399, 99]);
        assert_eq!(lengths(&format!("{}so, {}", "word ".repeat(60), "word ".repeat(40))), [303, 199]);
    }
}
