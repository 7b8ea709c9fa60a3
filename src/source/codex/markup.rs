//! Tells what the client put on the user's side from what the user typed.

use crate::model::{ClonePolicy, ToolPurpose};

/// How the client opens the summary of a compaction.
const SUMMARY: &str = "Another language model started to solve this problem";

pub const INTERRUPT: &str = "<turn_aborted>";

/// Editors put their context before this, and the typed words after it.
const REQUEST: &str = "## My request for Codex:";

/// Text of ours on the user's side stands in this tag, so that it does not read back as typed.
const OUR_NOTE: (&str, &str) = ("<threadtrim>", "</threadtrim>");

/// Opens a summary that has lost the client's own opening, by which the client knows it.
const OUR_SUMMARY: &str = "Another language model started to solve this problem. What is left of its summary:\n";

/// A kind of text that nobody typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Note {
    pub label: &'static str,
    pub policy: ClonePolicy,
    pub purpose: ToolPurpose,
}

const fn note(label: &'static str, policy: ClonePolicy) -> Note {
    Note { label, policy, purpose: ToolPurpose::Other }
}

/// Any message with the role `developer`.
pub const INSTRUCTIONS: Note = note("Client's instructions", ClonePolicy::Regenerated);
const UNKNOWN: Note = note("Added by the client", ClonePolicy::Divisible);

const NOTES: [(&str, Note); 8] = [
    ("<environment_context>", note("Environment", ClonePolicy::Regenerated)),
    ("# AGENTS.md instructions", note("Project instructions", ClonePolicy::Regenerated)),
    ("<user_instructions>", note("Project instructions", ClonePolicy::Regenerated)),
    ("<recommended_plugins>", note("Plugins", ClonePolicy::Regenerated)),
    (INTERRUPT, note("Interrupt", ClonePolicy::Ordinary)),
    ("<user_shell_command>", note("Shell command", ClonePolicy::Divisible)),
    ("<subagent_notification>", note("Notification", ClonePolicy::Divisible)),
    ("<skill>", Note { label: "Skill", policy: ClonePolicy::Divisible, purpose: ToolPurpose::Skill }),
];

/// What one part of a user's message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Said<'a> {
    Words,
    /// The tags around a picture.
    Frame,
    Note(Note, &'a str),
    Summary(&'a str),
}

/// `shown` is what the client displayed as typed, if it displayed this message.
pub fn classify<'a>(text: &'a str, shown: Option<&str>) -> Said<'a> {
    let trimmed = text.trim();
    if let Some(ours) = our_note(text) {
        return Said::Note(known(ours).filter(|note| note.policy != ClonePolicy::Regenerated).unwrap_or(UNKNOWN), ours);
    }
    if shown.is_some_and(|shown| shown.contains(trimmed)) {
        return Said::Words;
    }
    if is_frame(trimmed) {
        return Said::Frame;
    }
    if let Some(summary) = text.strip_prefix(OUR_SUMMARY).or(trimmed.starts_with(SUMMARY).then_some(text)) {
        return Said::Summary(summary);
    }
    match known(trimmed) {
        Some(note) => Said::Note(note, text),
        None if shown.is_none() && is_element(trimmed) => Said::Note(UNKNOWN, text),
        None => Said::Words,
    }
}

pub fn our_note(text: &str) -> Option<&str> {
    text.strip_prefix(OUR_NOTE.0)?.strip_suffix(OUR_NOTE.1)
}

fn known(text: &str) -> Option<Note> {
    NOTES.iter().find(|(opening, _)| text.starts_with(opening)).map(|(_, note)| *note)
}

pub fn is_frame(text: &str) -> bool {
    let opens = text.starts_with("<image ") && text.ends_with('>') && !text.contains('\n');
    opens || text == "<image>" || text == "</image>"
}

/// Whether a text is one element with a name like those of the client's own, such as `<goal_context>`.
fn is_element(text: &str) -> bool {
    let name = text.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next()).unwrap_or_default();
    name.contains('_') && text.ends_with(&format!("</{name}>"))
}

/// A note as a clone holds it.
pub fn as_note(text: &str) -> String {
    match classify(text, None) {
        Said::Note(note, whole) if whole == text && note.policy != ClonePolicy::Regenerated => text.to_owned(),
        _ => [OUR_NOTE.0, text, OUR_NOTE.1].concat(),
    }
}

/// A summary as a clone holds it.
pub fn as_summary(text: &str) -> String {
    if text.starts_with(SUMMARY) { text.to_owned() } else { [OUR_SUMMARY, text].concat() }
}

/// The words of a prompt, without what an editor put before them.
pub fn typed(sent: &str) -> &str {
    let request = sent.trim_start().starts_with("# ").then(|| sent.split_once(REQUEST)).flatten();
    request.map_or(sent, |(_, words)| words.trim())
}
