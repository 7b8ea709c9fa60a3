//! Tells what a person typed from what the client put around it.

use crate::model::marks;

/// Elements that clients put before or after the typed text.
const AROUND: [&str; 9] = [
    "reminder",
    "system-reminder",
    "system_reminder",
    "side-chat-context",
    "attachments",
    "context",
    "pr_metadata",
    "current_datetime",
    "ide_selection",
];

/// Elements that hold the typed text.
const WRAPPERS: [&str; 2] = ["userRequest", "user_query"];

/// What is sent for one message, taken apart.
pub struct PromptMarkup<'a> {
    /// The marks that one of our clones has in place of attachments that were cut.
    pub marks: Vec<&'a str>,
    pub typed: &'a str,
    pub before: &'a str,
    /// What is sent for the typed text. It differs where the client rewrote it.
    pub sent: &'a str,
    pub after: &'a str,
}

impl<'a> PromptMarkup<'a> {
    pub fn new(content: &'a str, transformed: Option<&'a str>) -> Self {
        let (marks, whole) = transformed.map_or((Vec::new(), content), |whole| marks::leading(whole, content));
        let typed = typed(content);
        // The typed text stands on lines of its own, and a short one may also be quoted in what surrounds it.
        let is_alone = |&(at, _): &(usize, &str)| {
            let before = &whole.as_bytes()[..at];
            let after = &whole.as_bytes()[at + typed.len()..];
            (before.is_empty() || before.ends_with(b"\n\n")) && (after.is_empty() || after.starts_with(b"\n"))
        };
        let place = whole.match_indices(typed).find(is_alone).map(|(at, _)| at).or_else(|| whole.find(typed));
        let (before, rest) = whole.split_at(place.unwrap_or(0));
        let (sent, after) = if place.is_some() { rest.split_at(typed.len()) } else { (rest, "") };
        Self { marks, typed, before, sent, after }
    }
}

/// The typed text inside a message's markup. A text that has no markup comes back unchanged.
fn typed(content: &str) -> &str {
    let mut rest = content;
    while let Some(after) = AROUND.iter().find_map(|tag| after_element(rest.trim_start(), tag)) {
        rest = after.trim_start();
    }
    while let Some(before) = AROUND.iter().find_map(|tag| before_element(rest.trim_end(), tag)) {
        rest = before.trim_end();
    }
    let unwrapped = |tag: &&str| rest.trim().strip_prefix(&format!("<{tag}>"))?.strip_suffix(&format!("</{tag}>"));
    let typed = WRAPPERS.iter().find_map(unwrapped).map_or(rest, str::trim);
    // Someone who typed nothing but such an element did type it.
    if typed.trim().is_empty() { content } else { typed }
}

/// Whether a text opens with the tag, with or without attributes.
fn opens(text: &str, tag: &str) -> bool {
    text.strip_prefix('<').and_then(|rest| rest.strip_prefix(tag)).is_some_and(|rest| rest.starts_with(['>', ' ', '/']))
}

/// The text after an element that starts `text`.
fn after_element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    if !opens(text, tag) {
        return None;
    }
    let (start_tag, rest) = text.split_once('>')?;
    if start_tag.ends_with('/') { Some(rest) } else { Some(rest.split_once(&format!("</{tag}>"))?.1) }
}

/// The text before an element that ends `text`. The element must start a line, since a person may quote one in a
/// sentence.
fn before_element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    if !text.ends_with("/>") && !text.ends_with(&format!("</{tag}>")) {
        return None;
    }
    let (before, element) = text.split_at(text.rfind(&format!("\n<{tag}"))?);
    after_element(element.trim_start(), tag).filter(|after| after.is_empty()).map(|_| before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_text_is_found_inside_the_markup() {
        assert_eq!(typed("Tea?\n\n<reminder>\nx\n</reminder>\n<pr_metadata uri=\"u\"/>"), "Tea?");
        assert_eq!(typed("<context>a</context>\n<userRequest>\nFix it\n</userRequest>"), "Fix it");
        assert_eq!(typed(" What is <reminder>x</reminder>\n"), " What is <reminder>x</reminder>\n");
        let message = PromptMarkup::new("go", Some("<ide_selection>\ngoing\n</ide_selection>\n\ngo"));
        assert_eq!((message.before, message.sent), ("<ide_selection>\ngoing\n</ide_selection>\n\n", "go"));
    }
}
