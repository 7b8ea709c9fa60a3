//! As much of a text as a frame can afford to lay out.

use std::borrow::Cow;

use crate::text;

/// A text's head and tail, free of escapes. Making one costs the same for any length of text.
pub struct Excerpt<'a> {
    pub head: Cow<'a, str>,
    /// The number of bytes left out, and the text after them.
    pub rest: Option<(usize, Cow<'a, str>)>,
}

impl<'a> Excerpt<'a> {
    /// Keeps about `max_bytes` and `max_lines`, two thirds of them from the start.
    pub fn new(whole: &'a str, max_bytes: usize, max_lines: usize) -> Self {
        let whole = whole.trim_end_matches('\n');
        let start = whole.get(..whole.floor_char_boundary(max_bytes * 2 / 3)).unwrap_or_default();
        let end = whole.get(whole.ceil_char_boundary(whole.len().saturating_sub(max_bytes / 3))..).unwrap_or_default();
        let head_len = start.match_indices('\n').take(max_lines * 2 / 3).last().map(|(at, _)| at);
        let tail_len = end.rmatch_indices('\n').take(max_lines / 3).last().map(|(at, _)| end.len() - at - 1);
        let fits = whole.len() <= max_bytes && whole.lines().nth(max_lines).is_none();
        let head_len = head_len.unwrap_or(start.len());
        let tail_len = tail_len.unwrap_or(end.len());
        match (whole.get(..head_len), whole.get(whole.len() - tail_len..)) {
            (Some(head), Some(tail)) if !fits && head_len + tail_len < whole.len() => {
                Self { head: text::plain(head), rest: Some((whole.len() - head_len - tail_len, text::plain(tail))) }
            }
            _ => Self { head: text::plain(whole), rest: None },
        }
    }

    /// The line that stands for `bytes` left out.
    pub fn gap(bytes: usize) -> String {
        format!("… {} not shown. Copying takes all of it.", text::bytes(bytes as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_text_is_whole_and_plain() {
        let excerpt = Excerpt::new("\x1b[31ma\x1b[0m\nb\n", 100, 9);
        assert_eq!((excerpt.head.as_ref(), excerpt.rest), ("a\nb", None));
    }

    #[test]
    fn many_lines_leave_the_first_and_the_last() {
        let text: String = (1..=100).map(|n| format!("{n}\n")).collect();
        let excerpt = Excerpt::new(&text, 1000, 6);
        assert_eq!(excerpt.head, "1\n2\n3\n4");
        assert_eq!(excerpt.rest.unwrap().1, "99\n100");
    }

    #[test]
    fn one_long_line_is_cut_between_characters() {
        let text = "茶".repeat(1000);
        let excerpt = Excerpt::new(&text, 20, 6);
        assert_eq!(excerpt.head, "茶茶茶茶");
        assert_eq!(excerpt.rest.unwrap(), (2982, "茶茶".into()));
    }
}
