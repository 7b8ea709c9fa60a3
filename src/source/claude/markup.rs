//! Tells what a person typed from what the client wrote into a user entry.

use crate::model::{Content, ToolPurpose};

pub const REMINDER_START: &str = "<system-reminder>";
pub const REMINDER_END: &str = "</system-reminder>";

/// How the text of a skill opens.
pub const SKILL_OPENING: &str = "Base directory for this skill";

/// How the client's copy of the plan opens, which follows a compaction.
pub const PLAN_OPENING: &str = "A plan file exists from plan mode at";

/// A stretch of a user entry's text.
#[derive(Debug, PartialEq, Eq)]
pub enum TextPiece<'a> {
    Typed(&'a str),
    /// The markup of a slash command.
    Command(&'a str),
    Injected(Injection, &'a str),
}

/// The kinds of text in a user entry that nobody typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Injection {
    /// Text that the client wrote and did not wrap in an element.
    Unwrapped,
    /// A slash command, until the model turns out to have answered it.
    Command,
    /// It shows that the client itself handled the command before it.
    CommandOutput,
    ShellCommand,
    ShellOutput,
    TaskNotification,
    TeammateMessage,
    Reminder,
    MemoryNote,
    Interruption,
    EditorContext,
    HookOutput,
    /// The mark that one of our clones has in place of something that was cut.
    CutMark,
}

impl Injection {
    fn label(self) -> &'static str {
        match self {
            Self::Unwrapped => "Added by the client",
            Self::Command => "Command",
            Self::CommandOutput => "Command output",
            Self::ShellCommand => "Shell command",
            Self::ShellOutput => "Shell output",
            Self::TaskNotification => "Task notification",
            Self::TeammateMessage => "Teammate message",
            Self::Reminder => "Reminder",
            Self::MemoryNote => "Memory note",
            Self::Interruption => "Interrupted",
            Self::EditorContext => "Editor context",
            Self::HookOutput => "Hook output",
            Self::CutMark => "Cut",
        }
    }

    pub fn content(self, text: &str) -> Content {
        Content::Injected { label: self.label(), text: text.into() }
    }

    /// Whether [`content`](Self::content) of this kind made the content. A block keeps only the label of its kind.
    pub fn is_kind_of(self, content: &Content) -> bool {
        matches!(content, Content::Injected { label, .. } if *label == self.label())
    }

    /// Whether such text can lose some of its lines and still mean what it did. Half a reminder cannot.
    pub fn is_divisible(self) -> bool {
        matches!(
            self,
            Self::Unwrapped | Self::CommandOutput | Self::TaskNotification | Self::TeammateMessage | Self::ShellOutput
        )
    }
}

/// A text that starts with one of these is the client's from start to end. The first match counts.
const PREFIXES: [(&str, Injection); 8] = [
    ("<local-command-caveat>", Injection::Reminder),
    ("<local-command-", Injection::CommandOutput),
    ("<bash-input>", Injection::ShellCommand),
    ("<bash-", Injection::ShellOutput),
    ("<task-notification>", Injection::TaskNotification),
    ("<teammate-message", Injection::TeammateMessage),
    ("<user-memory-input>", Injection::MemoryNote),
    ("[Request interrupted by user", Injection::Interruption),
];

/// The start and end tags of the elements that the client puts before or after the typed text.
const WRAPPERS: [(&str, &str, Injection); 5] = [
    (REMINDER_START, REMINDER_END, Injection::Reminder),
    ("<ide_opened_file>", "</ide_opened_file>", Injection::EditorContext),
    ("<ide_selection>", "</ide_selection>", Injection::EditorContext),
    ("<ide_diagnostics>", "</ide_diagnostics>", Injection::EditorContext),
    ("<user-prompt-submit-hook>", "</user-prompt-submit-hook>", Injection::HookOutput),
];

/// Splits a text into its pieces, none of them blank. A text that is all typed comes back unchanged.
pub fn split(text: &str) -> Vec<TextPiece<'_>> {
    let mut pieces = Vec::new();
    let mut trailing = Vec::new();
    let mut rest = text;
    while let Some((kind, element, after)) = leading_element(rest.trim_start()) {
        pieces.push(TextPiece::Injected(kind, element));
        rest = after.trim_start();
    }
    let start = rest.trim_start();
    if let Some(&(_, kind)) = PREFIXES.iter().find(|(prefix, _)| start.starts_with(prefix)) {
        pieces.push(TextPiece::Injected(kind, rest));
    } else if start.starts_with("<command-name>") || start.starts_with("<command-message>") {
        pieces.push(TextPiece::Command(rest));
    } else if !start.is_empty() {
        while let Some((kind, before, element)) = trailing_element(rest.trim_end()) {
            trailing.push(TextPiece::Injected(kind, element));
            rest = before.trim_end();
        }
        pieces.push(TextPiece::Typed(rest));
    }
    pieces.extend(trailing.into_iter().rev());
    pieces
}

fn leading_element(text: &str) -> Option<(Injection, &str, &str)> {
    let (_, close, kind) = WRAPPERS.iter().find(|(open, ..)| text.starts_with(open))?;
    let (element, after) = text.split_at_checked(text.find(close)? + close.len())?;
    Some((*kind, element, after))
}

/// Only on a line of its own: a person may quote such an element in a sentence.
fn trailing_element(text: &str) -> Option<(Injection, &str, &str)> {
    let (open, _, kind) = WRAPPERS.iter().find(|(_, close, _)| text.ends_with(close))?;
    let (before, element) = text.split_at_checked(text.rfind(open)?)?;
    (before.ends_with('\n') && !before.trim().is_empty()).then_some((*kind, before, element))
}

/// What a text of the client's is for, where its opening tells. A trim hands such a text back inside a reminder.
pub fn purpose(text: &str) -> ToolPurpose {
    let text = text.strip_prefix(REMINDER_START).unwrap_or(text).trim_start();
    if text.starts_with(SKILL_OPENING) || text.starts_with("The following skills were invoked") {
        ToolPurpose::Skill
    } else if text.starts_with(PLAN_OPENING) {
        ToolPurpose::Plan
    } else {
        ToolPurpose::Other
    }
}

/// A text that nobody typed, in a form that no reader takes for a prompt.
pub fn as_reminder(text: &str) -> String {
    if !split(text).iter().any(|piece| matches!(piece, TextPiece::Typed(_))) {
        return text.to_owned();
    }
    // An end tag inside would close the reminder early.
    format!("{REMINDER_START}\n{}\n{REMINDER_END}", text.trim().replace(REMINDER_END, r"<\/system-reminder>"))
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
            TextPiece::Injected(Injection::EditorContext, "<ide_selection>x</ide_selection>"),
            TextPiece::Typed("fix it"),
            TextPiece::Injected(Injection::Reminder, "<system-reminder>y</system-reminder>"),
        ];
        assert_eq!(split(text), expected);
        assert_eq!(split(" <div> is wrong\n"), [TextPiece::Typed(" <div> is wrong\n")]);
    }

    #[test]
    fn a_command_reads_as_it_was_typed() {
        let markup = "<command-message>running…</command-message>\n<command-name>/review</command-name>\n<command-args>42</command-args>";
        assert_eq!(command_line(markup), "/review 42");
    }
}
