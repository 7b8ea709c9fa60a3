//! Shaping session text and figures for people.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

/// Removes ANSI escapes and control characters other than tab and newline, so that text cannot drive a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    let unwanted = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(unwanted) {
        return Cow::Borrowed(text);
    }
    // Line by line, so that an escape which never ends cannot swallow the rest of the text.
    let lines = text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string().replace(unwanted, ""));
    Cow::Owned(lines.collect::<Vec<_>>().join("\n"))
}

/// The longest start of `text` with at most `max` characters that ends between graphemes.
pub fn head(text: &str, max: usize) -> &str {
    let mut chars = 0;
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        chars += grapheme.chars().count();
        chars > max
    });
    over.and_then(|(at, _)| text.get(..at)).unwrap_or(text)
}

/// `text` in at most `max` characters, ending in `…` where it was cut.
pub fn truncate(text: &str, max: usize) -> Cow<'_, str> {
    if head(text, max).len() == text.len() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", head(text, max.saturating_sub(1))))
}

/// `text` as one plain line of at most `max` characters. The work does not grow with the text.
pub fn one_line(text: &str, max: usize) -> String {
    let start = plain(head(text.trim_start(), max.saturating_mul(8)));
    truncate(&start.split_whitespace().collect::<Vec<_>>().join(" "), max).into_owned()
}

/// `1 turn`, `2 turns`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A token count in few characters: `310`, `5.9k`, `182k`, `1.2M`.
pub fn tokens(n: u64) -> String {
    match n {
        0..1000 => n.to_string(),
        1000..9950 => format!("{:.1}k", n as f64 / 1e3),
        9950..999_500 => format!("{:.0}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// A file size in decimal units: `612 KB`, `4.1 MB`.
pub fn bytes(n: u64) -> String {
    match n {
        0..1000 => format!("{n} B"),
        1000..999_500 => format!("{:.0} KB", n as f64 / 1e3),
        999_500..999_950_000 => format!("{:.1} MB", n as f64 / 1e6),
        _ => format!("{:.1} GB", n as f64 / 1e9),
    }
}

/// The last name of a path from any platform.
pub fn last_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(path)
}

/// A time in the user's zone, to the minute.
pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Text in a Markdown code block. The fence is longer than any run of backticks in it, so the text cannot close it.
pub fn fenced(language: &str, text: &str) -> String {
    let text = plain(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_controls_go() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\r\n\x1b]0;open\nnext\u{9b}\t茶"), "red\n\nnext\t茶");
    }

    #[test]
    fn cuts_fall_between_graphemes() {
        assert_eq!(truncate("abc", 3), "abc");
        assert_eq!(truncate("ab👩‍🔬cd", 5), "ab…");
        assert_eq!(one_line("  a\n\n b  cdef", 6), "a b c…");
    }

    #[test]
    fn figures_round_at_their_edges() {
        assert_eq!([999, 5940, 9950, 182_400, 999_500].map(tokens), ["999", "5.9k", "10k", "182k", "1.0M"]);
        assert_eq!([12, 612_000, 4_100_000].map(bytes), ["12 B", "612 KB", "4.1 MB"]);
    }
}
