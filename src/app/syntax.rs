//! Syntax colours, as spans of a text.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use synoptic::TokOpt;

use super::async_cache::AsyncCache;
use super::job::Workers;

/// A longer line is data, and would be slow to colour.
const LONGEST_LINE: usize = 400;
/// The cache holds several screens of code.
const CACHE_CAPACITY: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Keyword,
    String,
    Number,
    Comment,
    Function,
    Type,
    Removed,
    /// The number that a client puts before each line of a file.
    LineNumber,
}

/// Ranges of a text's bytes, in order, each with its kind of syntax.
pub type SyntaxSpans = Vec<(Range<usize>, Syntax)>;

/// Colours texts off the thread that draws.
#[derive(Clone)]
pub struct SyntaxCache {
    cache: Arc<AsyncCache<u64, SyntaxSpans>>,
    workers: Workers,
}

impl SyntaxCache {
    pub fn new(workers: &Workers) -> Self {
        Self { cache: Arc::new(AsyncCache::new(CACHE_CAPACITY)), workers: workers.clone() }
    }

    /// Returns `None` until the spans have been worked out. The text is hashed, so it must be an excerpt.
    pub fn get(&self, language: &str, text: &str) -> Option<Arc<SyntaxSpans>> {
        if language.is_empty() {
            return None;
        }
        let key = foldhash::quality::FixedState::default().hash_one((language, text));
        self.cache.get(key, &self.workers, || {
            let language = language.to_owned();
            let text = text.to_owned();
            move || spans(&language, &text)
        })
    }
}

/// A file's extension.
pub fn language_of(path: &str) -> &str {
    crate::text::last_name(path).rsplit_once('.').map_or("txt", |(_, extension)| extension)
}

/// The extension by which the highlighter knows a language that a fence or another extension names.
fn extension(language: &str) -> &str {
    match language {
        "rust" => "rs",
        "python" | "pyi" => "py",
        "javascript" | "jsx" | "mjs" | "cjs" => "js",
        "typescript" | "mts" => "ts",
        "golang" => "go",
        "shell" | "zsh" | "console" => "sh",
        "kotlin" => "kt",
        "csharp" => "cs",
        "jsonl" | "jsonc" => "json",
        "scss" => "css",
        "patch" => "diff",
        other => other,
    }
}

/// The number before a line of a file that was read, and its length with what follows it.
pub fn line_number(line: &str) -> Option<(usize, usize)> {
    let digits = line.trim_start_matches(' ');
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = digits.strip_suffix(rest)?.parse().ok()?;
    Some((number, line.len() - rest.strip_prefix(['\t', '→'])?.len()))
}

fn spans(language: &str, text: &str) -> SyntaxSpans {
    let gutter = |line: &str| line_number(line).map_or(0, |(_, length)| length);
    let code: Vec<String> = text.split('\n').map(|line| line.split_at(gutter(line)).1.to_owned()).collect();
    let mut spans = SyntaxSpans::new();
    let mut start = 0;
    for (line, own) in text.split('\n').zip(by_line(language, &code)) {
        let from = start + gutter(line);
        if from > start {
            spans.push((start..from, Syntax::LineNumber));
        }
        spans.extend(own.into_iter().map(|(bytes, syntax)| (from + bytes.start..from + bytes.end, syntax)));
        start += line.len() + 1;
    }
    spans
}

/// The spans of each line.
pub fn by_line(language: &str, lines: &[String]) -> Vec<SyntaxSpans> {
    let Some(mut highlighter) = synoptic::from_extension(extension(&language.to_lowercase()), 1) else {
        return vec![SyntaxSpans::new(); lines.len()];
    };
    // The highlighter counts columns. In printable ASCII of the same length, those are the line's bytes.
    let plain = |byte: u8| match byte {
        b' '..=b'~' => char::from(byte),
        0x80.. => 'x',
        _ => ' ',
    };
    let ascii =
        |line: &String| if line.len() > LONGEST_LINE { String::new() } else { line.bytes().map(plain).collect() };
    let lines: Vec<String> = lines.iter().map(ascii).collect();
    highlighter.run(&lines);
    lines.iter().enumerate().map(|(index, line)| spans_from_tokens(highlighter.line(index, line))).collect()
}

fn spans_from_tokens(tokens: Vec<TokOpt>) -> SyntaxSpans {
    let mut spans = SyntaxSpans::new();
    let mut start = 0;
    for token in tokens {
        let end = start + token.text().len();
        if let TokOpt::Some(_, name) = token {
            spans.extend(syntax_for_token(&name).map(|syntax| (start..end, syntax)));
        }
        start = end;
    }
    spans
}

fn syntax_for_token(name: &str) -> Option<Syntax> {
    match name {
        "keyword" | "kw" | "heading" | "header" | "tag" => Some(Syntax::Keyword),
        "string" | "character" | "insertion" | "block" => Some(Syntax::String),
        "digit" | "boolean" => Some(Syntax::Number),
        "comment" | "quote" => Some(Syntax::Comment),
        "function" | "macro" | "key" | "link" => Some(Syntax::Function),
        "struct" | "type" | "namespace" | "table" => Some(Syntax::Type),
        "deletion" => Some(Syntax::Removed),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_fall_on_the_bytes_of_numbered_lines_with_wide_characters() {
        let text = "     1→// 茶\n     2→\tlet tea = \"緑\";";
        let found: Vec<_> =
            spans("rust", text).into_iter().map(|(bytes, syntax)| (text.get(bytes).unwrap(), syntax)).collect();
        for wanted in [
            ("     2→", Syntax::LineNumber),
            ("// 茶", Syntax::Comment),
            ("let", Syntax::Keyword),
            ("\"緑\"", Syntax::String),
        ] {
            assert!(found.contains(&wanted), "{wanted:?} is not in {found:?}");
        }
    }
}
