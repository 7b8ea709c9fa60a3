//! Which lines of a block a clone keeps.

use crate::app::syntax;
use crate::model::marks;
use crate::text;

pub enum KeptSegment {
    Kept(String),
    /// A mark, and the lines that it stands for.
    Cut(String),
}

pub struct KeptLines {
    pub parts: Vec<KeptSegment>,
    /// How much of the block stays, in a few words.
    pub summary: String,
}

impl KeptLines {
    /// `shortened` is stretches of `original` in their order, with a mark on a line of its own for each gap.
    pub fn new(original: &str, shortened: &str) -> Self {
        let lines: Vec<&str> = shortened.split_inclusive('\n').collect();
        let is_mark = |line: &str| marks::named_by(line).is_some();
        let mut parts = Vec::new();
        // The offset in `original` up to which the parts account for it.
        let mut done = 0;
        let mut kept_count = 0;
        // A mark waits here until the next kept text shows where its gap ends.
        let mut gap: Option<&str> = None;
        let mut runs = lines.chunk_by(|a, b| !is_mark(a) && !is_mark(b)).peekable();
        while let Some(run) = runs.next() {
            if is_mark(run[0]) {
                if let Some(earlier) = gap {
                    parts.push(KeptSegment::Cut(earlier.trim_end().to_owned()));
                }
                gap = Some(run[0]);
                continue;
            }
            let kept = run.concat();
            let wanted = kept.trim_end();
            let rest = original.get(done..).unwrap_or_default();
            // The last stretch is the text's end, however often it occurs before.
            let found = if runs.peek().is_none() && gap.is_some() { rest.rfind(wanted) } else { rest.find(wanted) };
            let start = done + found.unwrap_or(0);
            if let Some(mark) = gap.take() {
                parts.push(cut(mark, original, done, start));
            }
            if found.is_some() {
                done = start + wanted.len();
            }
            kept_count += wanted.lines().count();
            parts.push(KeptSegment::Kept(wanted.to_owned()));
        }
        if let Some(mark) = gap {
            parts.push(cut(mark, original, done, original.len()));
        }
        let summary = match (kept_count, original.trim_end().lines().count()) {
            _ if shortened.ends_with(original) => "arguments cut".to_owned(),
            (0, _) => "all of its text is cut".to_owned(),
            (kept, all) if kept >= all => "partly cut".to_owned(),
            (kept, all) => {
                format!("{kept} of {} {}", text::count(all, "line"), if kept == 1 { "stays" } else { "stay" })
            }
        };
        Self { parts, summary }
    }
}

/// Names the lines between two offsets: by the numbers that they bear, or else by their place.
fn cut(mark: &str, original: &str, from: usize, to: usize) -> KeptSegment {
    let mark = mark.trim_end();
    let gap = original.get(from..to).unwrap_or_default();
    let lines = gap.trim_matches('\n');
    if lines.is_empty() || marks::numbers(mark).is_none() {
        return KeptSegment::Cut(mark.to_owned());
    }
    let start = from + gap.len() - gap.trim_start_matches('\n').len();
    let by_place = memchr::memchr_iter(b'\n', &original.as_bytes()[..start]).count() + 1;
    let mut numbers = lines.lines().filter_map(syntax::line_number).map(|(number, _)| number);
    let (first, last) = match numbers.next() {
        Some(first) => (first, numbers.next_back().unwrap_or(first)),
        None => (by_place, by_place + lines.lines().count() - 1),
    };
    KeptSegment::Cut(if first == last {
        format!("{mark} line {first}")
    } else {
        format!("{mark} lines {first}–{last}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mark_names_the_lines_that_it_stands_for() {
        let kept_lines = KeptLines::new("a\nb\nok\nd\ne\nok\n", "[Cut #4]\nb\n[Cut #4]\nok");
        let shown: Vec<&str> =
            kept_lines.parts.iter().map(|(KeptSegment::Kept(text) | KeptSegment::Cut(text))| text.as_str()).collect();
        assert_eq!(shown, ["[Cut #4] line 1", "b", "[Cut #4] lines 3–5", "ok"]);
        assert_eq!(kept_lines.summary, "2 of 6 lines stay");
    }
}
