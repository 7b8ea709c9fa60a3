//! Text to find, however it is cased, composed or wrapped.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::{Error, Result};

const QUOTES: [char; 3] = ['"', '“', '”'];

/// One phrase, or several terms that must all be there.
#[derive(Debug, Clone)]
pub(crate) struct Needle {
    /// Matches any of the terms.
    any: Regex,
    /// The longest first. Empty when there is only one.
    terms: Vec<Regex>,
}

impl Needle {
    /// The text as one phrase.
    pub fn new(text: &str) -> Result<Self> {
        Self::from_terms(vec![text])
    }

    /// Each word is a term, and so is each phrase in quotes.
    pub fn words(text: &str) -> Result<Self> {
        let mut terms = Vec::new();
        for (index, part) in text.split(QUOTES).enumerate() {
            let is_quoted = index % 2 == 1;
            if is_quoted { terms.push(part.trim()) } else { terms.extend(part.split_whitespace()) }
        }
        Self::from_terms(terms)
    }

    fn from_terms(mut terms: Vec<&str>) -> Result<Self> {
        terms.retain(|term| !term.trim().is_empty());
        if terms.is_empty() || terms.iter().any(|term| term.contains('\0')) {
            return Err(Error::invalid("there is nothing to search for"));
        }
        terms.sort_by_key(|term| std::cmp::Reverse(term.len()));
        let patterns: Vec<String> = terms.into_iter().map(pattern).collect();
        let terms = match patterns.as_slice() {
            [_] => Vec::new(),
            several => several.iter().map(|pattern| compile(pattern)).collect::<Result<_>>()?,
        };
        Ok(Self { any: compile(&patterns.join("|"))?, terms })
    }

    /// The first match of any term.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.any.find(text.as_bytes()).map(|found| found.range())
    }

    pub fn find_all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.any.find_iter(text.as_bytes()).map(|found| found.range())
    }

    /// The first match of the longest term, which is likely the rarest.
    pub fn find_longest_term(&self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let longest = self.terms.first().unwrap_or(&self.any);
        if from > text.len() { None } else { longest.find_at(text, from).map(|found| found.range()) }
    }

    /// For each term, whether the text holds it.
    pub fn terms_present<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = bool> + 'a {
        let terms = if self.terms.is_empty() { std::slice::from_ref(&self.any) } else { &self.terms };
        terms.iter().map(|term| term.is_match(text))
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    let regex = RegexBuilder::new(pattern).case_insensitive(true).build();
    regex.map_err(|_| Error::invalid("the text to search for is too long"))
}

fn pattern(term: &str) -> String {
    const SPACE: &str = r"\s+";
    let mut pattern = String::new();
    let mut follows_space = false;
    for grapheme in term.graphemes(true) {
        let is_space = grapheme.trim().is_empty();
        match grapheme {
            _ if is_space && follows_space => {}
            _ if is_space => pattern += SPACE,
            "'" | "’" => pattern += "['’]",
            _ => {
                let mut forms = vec![grapheme.nfc().collect(), grapheme.to_owned(), grapheme.nfd().collect()];
                forms.dedup();
                let forms: Vec<String> = forms.iter().map(|form: &String| regex::escape(form)).collect();
                pattern += &if forms.len() == 1 { forms.concat() } else { format!("(?:{})", forms.join("|")) };
            }
        }
        follows_space = is_space;
    }
    pattern
}
