//! What a piece has in common with the rest of the session: terms that are in use, and lines that are shown again.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

/// Shorter words are too common to tell anything.
const TERM_BYTES: usize = 5;

/// Shorter lines recur by chance.
const LINE_BYTES: usize = 12;

/// After this many steps, a term counts half.
const HALF_RECENCY_AGE: f32 = 8.0;

/// Added to a piece's length, so that one term does not make a scrap look dense.
const LENGTH_FLOOR: f32 = 300.0;

fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

/// For each byte, whether it can be part of a term.
static IS_TERM_BYTE: LazyLock<[bool; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| byte >= 0x80 || (byte as u8).is_ascii_alphanumeric() || byte == usize::from(b'_'))
});

/// The hash of each term of a text.
///
/// Every byte of a session passes through here. So this counts the length of a word without a branch, where `split`
/// would make the processor guess at the end of each word.
pub fn terms(text: &str) -> Vec<u64> {
    let is_term_byte = &*IS_TERM_BYTE;
    let bytes = text.as_bytes();
    let mut terms = Vec::with_capacity(bytes.len() / (2 * TERM_BYTES));
    let mut length = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        let next_length = (length + 1) * usize::from(is_term_byte[usize::from(byte)]);
        if length >= next_length + TERM_BYTES {
            terms.push(hash(&bytes[at - length..at]));
        }
        length = next_length;
    }
    if length >= TERM_BYTES {
        terms.push(hash(&bytes[bytes.len() - length..]));
    }
    terms
}

/// The hash of each line, without the number or the sign that a listing or a diff puts before it.
fn lines(text: &str) -> Vec<u32> {
    let is_prefix = |c: char| c.is_ascii_digit() || c.is_ascii_whitespace() || matches!(c, '→' | '.' | ':' | '+' | '-');
    let bare = text.lines().map(|line| line.trim_start_matches(is_prefix).trim_end());
    bare.filter(|line| line.len() >= LINE_BYTES).map(|line| hash(line.as_bytes()) as u32).collect()
}

/// The terms that prompts, replies and arguments use, each with how lately.
#[derive(Default)]
pub struct TermRecency {
    ids: HashMap<u64, u32>,
    recencies: Vec<f32>,
}

/// The hashes of lines. A session has millions, and a rare collision moves a priority by next to nothing.
pub type LineHashes = HashSet<u32>;

/// One piece's terms that are in use, and its lines.
pub struct Overlap {
    terms: Vec<u32>,
    lines: Vec<u32>,
    /// The share of its lines that later pieces show too, once it was [compared](Self::compare) with them.
    pub repeat: f32,
    length: usize,
}

impl TermRecency {
    pub fn add(&mut self, terms: &[u64], age: usize) {
        let recency = 1.0 / (1.0 + age as f32 / HALF_RECENCY_AGE);
        for &term in terms {
            let id = *self.ids.entry(term).or_insert(self.recencies.len() as u32);
            match self.recencies.get_mut(id as usize) {
                Some(known) => *known = known.max(recency),
                None => self.recencies.push(recency),
            }
        }
    }

    pub fn overlap_of(&self, text: &str) -> Overlap {
        let mut terms: Vec<u32> = terms(text).iter().filter_map(|term| self.ids.get(term).copied()).collect();
        terms.sort_unstable();
        terms.dedup();
        terms.shrink_to_fit();
        Overlap { terms, lines: lines(text), repeat: 0.0, length: text.len() }
    }

    /// What each term is worth: the more, the more recently it was used and the fewer pieces have it.
    pub fn worth<'a>(&self, pieces: impl Iterator<Item = &'a Overlap>) -> Vec<f32> {
        let mut count = 0.0;
        let mut holders = vec![0_u32; self.recencies.len()];
        for piece in pieces {
            count += 1.0;
            for &term in &piece.terms {
                holders[term as usize] += 1;
            }
        }
        self.recencies
            .iter()
            .zip(holders)
            .map(|(recency, holders)| recency * (count / holders.max(1) as f32).ln_1p())
            .collect()
    }
}

impl Overlap {
    pub fn compare(&mut self, later: &LineHashes) {
        let repeated = self.lines.iter().filter(|line| later.contains(line)).count();
        self.repeat = repeated as f32 / self.lines.len().max(1) as f32;
    }

    pub fn take_lines(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.lines)
    }

    pub fn score(&self, worth: &[f32]) -> f32 {
        let sum: f32 = self.terms.iter().map(|&term| worth[term as usize]).sum();
        (100.0 * sum / (self.length as f32 + LENGTH_FLOOR)).ln_1p()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn terms_are_the_long_words_of_a_text(text in "[ab1_é .\n]{0,200}") {
            let words = text.split([' ', '.', '\n']).filter(|word| word.len() >= TERM_BYTES);
            assert_eq!(terms(&text), words.map(|word| hash(word.as_bytes())).collect::<Vec<_>>());
        }
    }
}
