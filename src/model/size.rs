//! The three estimators, and one pass over a text that serves them all.

use serde::{Deserialize, Serialize};

/// A way to turn text into a token count. One is in force at a time, and it is always named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Estimator {
    /// Three quarters of the words.
    #[default]
    Words,
    /// A quarter of the characters.
    Chars,
    /// What the API would count, anchored on the usage that the file records.
    Model,
}

impl Estimator {
    /// Every estimator, in the order shown.
    pub const ALL: &[Self] = &[Self::Words, Self::Chars, Self::Model];

    /// The name used in flags and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Words => "words",
            Self::Chars => "chars",
            Self::Model => "model",
        }
    }

    /// The tokens in a text on its own, with no session to calibrate `model`.
    pub fn count(self, text: &str) -> u64 {
        TextSize::measure(text).tokens(self)
    }
}

/// The size of a text under each estimator. Texts are under 4 GiB, by the limits on input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TextSize {
    words: u32,
    chars: u32,
    /// The formula, in hundredths of a token. Those of texts that end in white space add up to that of their sum.
    pub weight: u64,
}

/// Hundredths of a token for each letter, word, mark, run of marks, digit and byte outside ASCII. They are rounded from
/// a fit to the growth in recorded usage; `docs/performance.md` gives the method and the errors.
const WEIGHTS: [u64; 6] = [20, 28, 5, 127, 81, 36];

/// Short enough for byte-wide counters, which the compiler turns into vector instructions, and a multiple of their width.
const CHUNK_BYTES: usize = 224;

impl TextSize {
    pub fn measure(text: &str) -> Self {
        let bytes = text.as_bytes();
        let Some((&first, rest)) = bytes.split_first() else { return Self::default() };
        let mut counts = tally(b" ", &[first]).map(u64::from);
        for (before, run) in bytes.chunks(CHUNK_BYTES).zip(rest.chunks(CHUNK_BYTES)) {
            for (count, more) in counts.iter_mut().zip(tally(before, run)) {
                *count += u64::from(more);
            }
        }
        let [letters, mut words, spaces, digits, runs, wide, near_spaces] = counts;
        let marks = bytes.len() as u64 - letters - spaces - digits - wide;
        let weight = [letters, words, marks, runs, digits, wide].iter().zip(WEIGHTS).map(|(n, each)| n * each).sum();
        if near_spaces > 0 && has_wide_space(text) {
            words = text.split_whitespace().count() as u64;
        }
        let narrow = |n: u64| u32::try_from(n).unwrap_or(u32::MAX);
        let chars = if wide == 0 { bytes.len() } else { text.chars().count() };
        Self { words: narrow(words), chars: narrow(chars as u64), weight }
    }

    pub fn tokens(self, estimator: Estimator) -> u64 {
        match estimator {
            Estimator::Words => (u64::from(self.words) * 3).div_ceil(4),
            Estimator::Chars => u64::from(self.chars).div_ceil(4),
            Estimator::Model => self.weight.div_ceil(100),
        }
    }
}

/// Every white space outside ASCII starts with one of four bytes.
fn has_wide_space(text: &str) -> bool {
    let starts =
        [(0xC2, 0xE1), (0xE2, 0xE3)].into_iter().flat_map(|(a, b)| memchr::memchr2_iter(a, b, text.as_bytes()));
    starts.filter_map(|at| text.get(at..)).any(|rest| rest.starts_with(char::is_whitespace))
}

/// Counts classes of bytes in `run`, given the byte before each.
fn tally(before: &[u8], run: &[u8]) -> [u8; 7] {
    let is_space = |byte: u8| (byte == b' ') | (byte.wrapping_sub(b'\t') < 5);
    let is_letter = |byte: u8| (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_digit = |byte: u8| byte.wrapping_sub(b'0') < 10;
    let is_mark = |byte: u8| (byte < 0x80) & !is_space(byte) & !is_letter(byte) & !is_digit(byte);
    // The first two bytes of every white space outside ASCII, but not those of the arrow in each line of a listing.
    let may_be_wide_space =
        |first: u8, second: u8| (first == 0xC2) | (first == 0xE1) | ((first | 1 == 0xE3) & (second | 1 == 0x81));
    let [mut letters, mut words, mut spaces, mut digits, mut runs, mut wide, mut near_spaces] = [0_u8; 7];
    for (&before, &byte) in before.iter().zip(run) {
        letters += u8::from(is_letter(byte));
        words += u8::from(is_space(before) & !is_space(byte));
        spaces += u8::from(is_space(byte));
        digits += u8::from(is_digit(byte));
        runs += u8::from(!is_mark(before) & is_mark(byte));
        wide += byte >> 7;
        near_spaces += u8::from(may_be_wide_space(before, byte));
    }
    [letters, words, spaces, digits, runs, wide, near_spaces]
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn the_fast_pass_agrees_with_the_plain_definitions(text in "[a-c0-9 \t\n\u{b}.é→茶🍵\u{85}\u{a0}\u{1680}\u{2003}\u{205f}\u{3000}]{0,600}|[ab →\n]{0,900}") {
            let size = TextSize::measure(&text);
            assert_eq!(size.words as usize, text.split_whitespace().count());
            assert_eq!(size.chars as usize, text.chars().count());
        }
    }
}
