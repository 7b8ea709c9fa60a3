//! Shaping session text and figures for people.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

/// How much a message quotes of a name, a number or an option that it cannot take.
pub const WORD_CHARS: usize = 40;

/// How much it quotes of an id or a cause.
pub const PHRASE_CHARS: usize = 80;

/// The longest title, label or path that a list shows.
pub const TITLE_CHARS: usize = 200;

/// Bytes as text. What is not UTF-8 reads as U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    decode_checked(bytes).0
}

/// As [`decode`], and whether anything was replaced.
pub fn decode_checked(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes)
}

/// Removes ANSI escapes and control characters other than tab and newline, so that text cannot drive a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    // A terminal's parser takes all that follows an unended `ESC ]` for a title. Here only those two characters go.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let control = r"\[[0-?]*[ -/]*[@-~]";
        let string = r"[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)";
        let short = r"[#%(-+]?[0-~]";
        Regex::new(&format!(r"\x1b(?:{control}|{string}|{short})")).expect("the pattern is a valid constant")
    });
    let unwanted = |c: char| c.is_control() && c != '\n' && c != '\t';
    // Counting bytes is many times faster than decoding. The control characters beyond ASCII all start with 0xC2.
    let is_suspect = |byte: &u8| (byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t')) || *byte == 0xC2;
    if text.bytes().filter(is_suspect).count() == 0 || !text.contains(unwanted) {
        return Cow::Borrowed(text);
    }
    let unescaped = ESCAPE.replace_all(text, "");
    Cow::Owned(unescaped.replace(unwanted, ""))
}

/// The longest start of `text` with at most `max` characters that ends between graphemes.
pub fn head(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    // In ASCII, every character is a grapheme by itself, except in a CR LF.
    if let Some(start) = text.get(..=max).filter(|start| start.is_ascii() && !start.ends_with("\r\n")) {
        return start.split_at(max).0;
    }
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
    /// Indentation and escapes shrink away, so more is looked at than is wanted.
    const SLACK: usize = 8;
    let start = plain(head(text.trim_start(), max.saturating_mul(SLACK)));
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

/// Bytes in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The last name of a path from any platform.
pub fn last_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(path)
}

/// A path without a folder that it lies in.
pub fn relative_to<'a>(path: &'a str, folder: &str) -> &'a str {
    if folder.is_empty() {
        return path;
    }
    path.strip_prefix(folder).and_then(|rest| rest.strip_prefix(['/', '\\'])).unwrap_or(path)
}

/// The end of `text` in at most `max` characters, starting with `…` where it was cut.
pub fn tail(text: &str, max: usize) -> String {
    match text.chars().count().saturating_sub(max) {
        0 => text.to_owned(),
        over => std::iter::once('…').chain(text.chars().skip(over + 1)).collect(),
    }
}

/// Enough of a UUID to tell it from others, and all of any other id.
pub fn short_id(id: &str) -> &str {
    match uuid::Uuid::try_parse(id).map(|uuid| uuid.get_version_num()) {
        // It opens with the time, of which eight characters give only the minute.
        Ok(7) => head(id, 13),
        Ok(_) => head(id, 8),
        Err(_) => id,
    }
}

/// A title as a file's name.
pub fn slug(title: &str) -> String {
    let words: Vec<&str> =
        head(title, 60).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "session".to_owned() } else { words.join("-").to_lowercase() }
}

/// A message as a plain sentence, with a capital and a full stop.
pub fn sentence(message: &str) -> String {
    let message = plain(message);
    let first_word = message.split(' ').next().unwrap_or_default();
    let capitals = usize::from(first_word.chars().all(char::is_alphabetic));
    let start = message.chars().take(capitals).flat_map(char::to_uppercase);
    start.chain(message.chars().skip(capitals)).chain((!message.ends_with('.')).then_some('.')).collect()
}

/// `12 min ago`, `Yesterday`, `Dec 17`.
pub fn ago(time: jiff::Timestamp, now: &jiff::ZonedDateTime) -> String {
    let then = time.to_zoned_datetime(now.time_zone().clone());
    let days = then.date().duration_until(now.date()).as_hours() / 24;
    match (now.timestamp().as_second() - time.as_second()) / 60 {
        -1..=0 => "Just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60.. if days == 0 || minutes < 6 * 60 => format!("{} h ago", minutes / 60),
        _ if days == 1 => "Yesterday".to_owned(),
        _ if (2..7).contains(&days) => format!("{days} days ago"),
        _ => then.strftime(if then.year() == now.year() { "%b %-d" } else { "%Y-%m-%d" }).to_string(),
    }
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
        assert_eq!(plain("\x1b[31mred\x1b[0m\r\n\x1b]0;open\nnext\u{9b}\t茶"), "red\n0;open\nnext\t茶");
        assert_eq!(plain("\x1b]8;;file:a\x1b\\link\x1b]8;;\x07 \x1b(B\x1b] and \x1bPso on\x1b"), "link  and so on");
    }

    #[test]
    fn cuts_fall_between_graphemes() {
        assert_eq!(truncate("abc", 3), "abc");
        assert_eq!([head("abcd", 3), head("ab\r\nc", 3), head("abe\u{301}", 3)], ["abc", "ab", "ab"]);
        assert_eq!(truncate("ab👩‍🔬cd", 5), "ab…");
        assert_eq!(one_line("  a\n\n b  cdef", 6), "a b c…");
    }

    #[test]
    fn figures_round_at_their_edges() {
        assert_eq!([999, 5940, 9950, 182_400, 999_500].map(tokens), ["999", "5.9k", "10k", "182k", "1.0M"]);
        assert_eq!([12, 612_000, 4_100_000].map(bytes), ["12 B", "612 KB", "4.1 MB"]);
    }
}
