//! Cutting a message into the sentences that a summary chooses from.

use crate::text;

/// Text with no punctuation at all is cut into runs of this many characters.
const LONGEST_SENTENCE: usize = 400;

/// A sentence, a line, or a part of one that is too long to take whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sentence<'a> {
    pub text: &'a str,
    /// What stands between it and the sentence before: a newline, a space or nothing.
    pub joint: &'static str,
}

/// Splits at lines and sentence ends, and sentences of over `longest` characters at their clauses.
pub fn split(message: &str, longest: usize) -> Vec<Sentence<'_>> {
    let longest = longest.min(LONGEST_SENTENCE);
    let mut sentences = Vec::new();
    for line in message.lines() {
        let mut joint = "\n";
        for sentence in cut_after(line, ends_sentence) {
            let is_long = sentence.trim().chars().nth(longest).is_some();
            for part in cut_after(sentence, |before, after| is_long && ends_clause(before, after)).flat_map(runs) {
                if joint.is_empty() && part.starts_with(char::is_whitespace) {
                    joint = " ";
                }
                if !part.trim().is_empty() {
                    sentences.push(Sentence { text: part.trim(), joint });
                    joint = if part.ends_with(char::is_whitespace) { " " } else { "" };
                }
            }
        }
    }
    sentences
}

/// Cuts wherever `ends` holds for the text before and after a point.
fn cut_after(mut rest: &str, ends: impl Fn(&str, &str) -> bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let marks = rest.char_indices().filter(|(_, c)| !c.is_ascii_alphanumeric() && *c != ' ');
        let mut cuts = marks.map(|(at, c)| rest.split_at(at + c.len_utf8()));
        let (part, after) = cuts.find(|(before, after)| ends(before, after)).unwrap_or((rest, ""));
        rest = after;
        (!part.is_empty()).then_some(part)
    })
}

fn ends_sentence(before: &str, after: &str) -> bool {
    if before.ends_with(['。', '！', '？', '।', '؟', '۔', '።', '։']) {
        return !after.starts_with(['」', '』', '）', '”']);
    }
    let is_list_number = || before.len() < 12 && !before.contains(char::is_alphabetic);
    before.ends_with(['.', '!', '?'])
        && after.starts_with(' ')
        && !is_list_number()
        && !["e.g.", "i.e.", " vs.", " cf."].iter().any(|short| before.ends_with(short))
}

fn ends_clause(before: &str, after: &str) -> bool {
    before.ends_with(['，', '、', '；', '：', '،'])
        || (before.ends_with([',', ';', ':', '—']) && after.starts_with(' '))
}

fn runs(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let run = match start(rest, LONGEST_SENTENCE) {
            // One grapheme can be longer than any limit.
            "" => rest,
            run => run,
        };
        rest = rest.split_at(run.len()).1;
        (!run.is_empty()).then_some(run)
    })
}

/// The longest start of at most `max` characters that cuts no word, or failing that no grapheme.
pub fn start(sentence: &str, max: usize) -> &str {
    if sentence.len() <= max {
        return sentence;
    }
    let (head, rest) = sentence.split_at(text::head(sentence, max).len());
    let in_word = |c: char| !c.is_whitespace() && !crate::summarize::anchors::is_unspaced(c);
    match head.trim_end_matches(in_word) {
        whole_words if rest.starts_with(in_word) && !whole_words.is_empty() => whole_words,
        _ => head,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(message: &str, longest: usize) -> Vec<&str> {
        split(message, longest).iter().map(|sentence| sentence.text).collect()
    }

    #[test]
    fn names_and_list_numbers_do_not_end_sentences() {
        let message = "1. Open a.rs, e.g. now. Is x != 1.5?\n\n好的。「行。」完";
        assert_eq!(texts(message, 100), ["1. Open a.rs, e.g. now.", "Is x != 1.5?", "好的。", "「行。」完"]);
    }

    #[test]
    fn long_sentences_part_at_clauses_then_at_words() {
        assert_eq!(texts("First this, then that. So, no.", 10), ["First this,", "then that.", "So, no."]);
        assert_eq!(texts(&"word ".repeat(100), 10).iter().map(|run| run.len()).collect::<Vec<_>>(), [399, 99]);
    }
}
