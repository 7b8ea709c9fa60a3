//! Tells what a person typed from what the client wrote into a user entry.

use crate::model::marks;

/// A stretch of a user entry's text.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Typed(&'a str),
    /// The markup of a slash command.
    Command(&'a str),
    /// The label, then the text.
    Injected(&'static str, &'a str),
}

/// Its label tells the reader that the command before it was handled by the client.
pub const COMMAND_OUTPUT: &str = "Command output";

pub const NOTIFICATION: &str = "Task notification";

/// The label of a mark of ours.
pub const CUT: &str = "Cut";

/// Whether text with this label can lose some of its lines and still mean what it did. Half a reminder cannot.
pub fn is_divisible(label: &str) -> bool {
    [super::entry::ADDED, COMMAND_OUTPUT, NOTIFICATION, "Shell output", "Teammate message"].contains(&label)
}

/// Texts that are the client's from start to end.
const OPENINGS: [(&str, &str); 8] = [
    ("<local-command-caveat>", "Reminder"),
    ("<local-command-", COMMAND_OUTPUT),
    ("<bash-input>", "Shell command"),
    ("<bash-", "Shell output"),
    ("<task-notification>", NOTIFICATION),
    ("<teammate-message", "Teammate message"),
    ("<user-memory-input>", "Memory note"),
    ("[Request interrupted by user", "Interrupted"),
];

/// Elements that editors put before or after the typed text.
const WRAPPERS: [(&str, &str, &str); 5] = [
    ("<system-reminder>", "</system-reminder>", "Reminder"),
    ("<ide_opened_file>", "</ide_opened_file>", "Editor context"),
    ("<ide_selection>", "</ide_selection>", "Editor context"),
    ("<ide_diagnostics>", "</ide_diagnostics>", "Editor context"),
    ("<user-prompt-submit-hook>", "</user-prompt-submit-hook>", "Hook output"),
];

/// Splits a text into its pieces, none of them blank. A text that is all typed comes back unchanged.
pub fn split(text: &str) -> Vec<Piece<'_>> {
    if marks::numbers(text).is_some() {
        return vec![Piece::Injected(CUT, text)];
    }
    let mut pieces = Vec::new();
    let mut trailing = Vec::new();
    let mut rest = text;
    while let Some((label, element, after)) = leading_element(rest.trim_start()) {
        pieces.push(Piece::Injected(label, element));
        rest = after.trim_start();
    }
    let start = rest.trim_start();
    if let Some((_, label)) = OPENINGS.iter().find(|(opening, _)| start.starts_with(opening)) {
        pieces.push(Piece::Injected(label, rest));
    } else if start.starts_with("<command-name>") || start.starts_with("<command-message>") {
        pieces.push(Piece::Command(rest));
    } else if !start.is_empty() {
        while let Some((label, before, element)) = trailing_element(rest.trim_end()) {
            trailing.push(Piece::Injected(label, element));
            rest = before.trim_end();
        }
        pieces.push(Piece::Typed(rest));
    }
    pieces.extend(trailing.into_iter().rev());
    pieces
}

fn leading_element(text: &str) -> Option<(&'static str, &str, &str)> {
    let (_, close, label) = WRAPPERS.iter().find(|(open, ..)| text.starts_with(open))?;
    let (element, after) = text.split_at_checked(text.find(close)? + close.len())?;
    Some((label, element, after))
}

/// Only on a line of its own: a person may quote such an element in a sentence.
fn trailing_element(text: &str) -> Option<(&'static str, &str, &str)> {
    let (open, _, label) = WRAPPERS.iter().find(|(_, close, _)| text.ends_with(close))?;
    let (before, element) = text.split_at_checked(text.rfind(open)?)?;
    (before.ends_with('\n') && !before.trim().is_empty()).then_some((label, before, element))
}

/// A slash command as it was typed: `/init`, `/review 42`.
pub fn command_line(markup: &str) -> String {
    let inner = |tag: &str| {
        let content = markup.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0;
        Some(content.trim())
    };
    let name = inner("command-name").or_else(|| inner("command-message")).unwrap_or_default();
    format!("/{} {}", name.trim_start_matches('/'), inner("command-args").unwrap_or_default()).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_text_is_found_between_injected_elements() {
        let text = "<ide_selection>x</ide_selection>\n\nfix it\n<system-reminder>y</system-reminder>";
        let expected = [
            Piece::Injected("Editor context", "<ide_selection>x</ide_selection>"),
            Piece::Typed("fix it"),
            Piece::Injected("Reminder", "<system-reminder>y</system-reminder>"),
        ];
        assert_eq!(split(text), expected);
        assert_eq!(split(" <div> is wrong\n"), [Piece::Typed(" <div> is wrong\n")]);
    }

    #[test]
    fn a_command_reads_as_it_was_typed() {
        let markup = "<command-message>running…</command-message>\n<command-name>/review</command-name>\n<command-args>42</command-args>";
        assert_eq!(command_line(markup), "/review 42");
    }
}
