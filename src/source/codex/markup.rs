//! Tells what the client put on the user's side from what the user typed.

use crate::model::{ClonePolicy, ToolPurpose, marks};

/// How the client opens the summary of a compaction.
const SUMMARY: &str = "Another language model started to solve this problem";

/// How the client's note of an interrupt starts.
pub const INTERRUPT: &str = "<turn_aborted>";

/// Editors and the desktop app put their context before one of these, and the typed words after it.
const REQUESTS: [&str; 2] = ["## My request for Codex:", "## My request:"];

/// Text of ours on the user's side stands in this tag, so that it does not read back as typed.
const OUR_NOTE: (&str, &str) = ("<threadtrim>", "</threadtrim>");

/// Goes before a summary that has lost its first words, because the client recognises a summary by them.
const OUR_SUMMARY: &str = "Another language model started to solve this problem. What is left of its summary:\n";

/// A kind of text that nobody typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InjectedKind {
    pub label: &'static str,
    pub policy: ClonePolicy,
    pub purpose: ToolPurpose,
}

const fn note(label: &'static str, policy: ClonePolicy) -> InjectedKind {
    InjectedKind { label, policy, purpose: ToolPurpose::Other }
}

/// Any message with the role `developer`.
pub const INSTRUCTIONS: InjectedKind = note("Client's instructions", ClonePolicy::Regenerated);
const UNKNOWN: InjectedKind = note("Added by the client", ClonePolicy::Divisible);

const DIGEST: InjectedKind = note("Digest of earlier turns", ClonePolicy::Divisible);
const HOOK_CONTEXT: InjectedKind = note("Added by a hook", ClonePolicy::Divisible);
const HEARTBEAT: InjectedKind = note("Automation", ClonePolicy::Divisible);
const AGENT_MESSAGE: InjectedKind = note("Message from an agent", ClonePolicy::Divisible);
const REPORT: InjectedKind =
    InjectedKind { label: "Subagent's report", policy: ClonePolicy::Divisible, purpose: ToolPurpose::Delegate };

const NOTES: [(&str, InjectedKind); 8] = [
    ("<environment_context>", note("Environment", ClonePolicy::Regenerated)),
    ("# AGENTS.md instructions", note("Project instructions", ClonePolicy::Regenerated)),
    ("<user_instructions>", note("Project instructions", ClonePolicy::Regenerated)),
    ("<recommended_plugins>", note("Plugins", ClonePolicy::Regenerated)),
    (INTERRUPT, note("Interrupt", ClonePolicy::Ordinary)),
    ("<user_shell_command>", note("Shell command", ClonePolicy::Divisible)),
    ("<subagent_notification>", InjectedKind { label: "Notification", ..REPORT }),
    ("<skill>", InjectedKind { label: "Skill", policy: ClonePolicy::Divisible, purpose: ToolPurpose::Skill }),
];

/// What one part of a user's message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UserPart<'a> {
    /// Text that a person typed.
    Typed,
    /// The tags around a picture.
    PictureTag,
    Injected(InjectedKind, &'a str),
    Summary(&'a str),
}

/// Says what a text part of a user message is. `shown` is what the client displayed as typed, if it displayed this
/// message.
pub fn classify<'a>(text: &'a str, shown: Option<&str>) -> UserPart<'a> {
    let trimmed = text.trim();
    if let Some(ours) = our_note(text) {
        let fallback = if ours.starts_with(marks::NOTE_OPENING) { DIGEST } else { UNKNOWN };
        let kind = known(ours).filter(|note| note.policy != ClonePolicy::Regenerated);
        return UserPart::Injected(kind.unwrap_or(fallback), ours);
    }
    // The client displays an automation's message as if it were typed.
    if is_heartbeat(trimmed) {
        return UserPart::Injected(HEARTBEAT, text);
    }
    if delegated_task(trimmed).is_some() || shown.is_some_and(|shown| shown.contains(trimmed)) {
        return UserPart::Typed;
    }
    if is_picture_tag(trimmed) {
        return UserPart::PictureTag;
    }
    if let Some(summary) = text.strip_prefix(OUR_SUMMARY).or(trimmed.starts_with(SUMMARY).then_some(text)) {
        return UserPart::Summary(summary);
    }
    match known(trimmed) {
        Some(note) => UserPart::Injected(note, text),
        None if shown.is_none() && is_element(trimmed) => UserPart::Injected(UNKNOWN, text),
        None => UserPart::Typed,
    }
}

/// The kind of the text that a hook added.
pub fn hook_context(text: &str) -> InjectedKind {
    if text.trim_start().starts_with(marks::NOTE_OPENING) { DIGEST } else { HOOK_CONTEXT }
}

/// The kind of a message from one agent to another.
pub fn agent_message(text: &str) -> InjectedKind {
    if text.starts_with("Message Type: FINAL_ANSWER") { REPORT } else { AGENT_MESSAGE }
}

/// Whether a text is the message by which an automation wakes a thread.
pub fn is_heartbeat(text: &str) -> bool {
    inside(text, "heartbeat").is_some()
}

/// The content of the element that `text` is.
fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    text.trim().strip_prefix(&format!("<{tag}>"))?.strip_suffix(&format!("</{tag}>"))
}

/// The task, if the text is one that another thread handed over.
fn delegated_task(text: &str) -> Option<&str> {
    let (_, rest) = inside(text, "codex_delegation")?.split_once("<input>")?;
    Some(rest.rsplit_once("</input>")?.0.trim())
}

/// The text inside our own tag, if that is what `text` is.
pub fn our_note(text: &str) -> Option<&str> {
    text.strip_prefix(OUR_NOTE.0)?.strip_suffix(OUR_NOTE.1)
}

fn known(text: &str) -> Option<InjectedKind> {
    NOTES.iter().find(|(prefix, _)| text.starts_with(prefix)).map(|(_, note)| *note)
}

/// Whether a text is one of the tags that the client puts around a picture.
pub fn is_picture_tag(text: &str) -> bool {
    let opens = text.starts_with("<image ") && text.ends_with('>') && !text.contains('\n');
    opens || text == "<image>" || text == "</image>"
}

/// Whether a text is one element with a name like those of the client's own, such as `<goal_context>`.
fn is_element(text: &str) -> bool {
    let name = text.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next()).unwrap_or_default();
    name.contains('_') && text.ends_with(&format!("</{name}>"))
}

/// Injected text as a clone holds it: inside our tag, unless it would read back correctly without one.
pub fn as_note(text: &str) -> String {
    match classify(text, None) {
        UserPart::Injected(note, whole) if whole == text && note.policy != ClonePolicy::Regenerated => text.to_owned(),
        _ => [OUR_NOTE.0, text, OUR_NOTE.1].concat(),
    }
}

/// A summary as a clone holds it.
pub fn as_summary(text: &str) -> String {
    if text.starts_with(SUMMARY) { text.to_owned() } else { [OUR_SUMMARY, text].concat() }
}

/// The words of a prompt, without what an editor put before them.
pub fn typed(sent: &str) -> &str {
    if let Some(task) = delegated_task(sent) {
        return task;
    }
    if !["# ", "<"].iter().any(|opening| sent.trim_start().starts_with(opening)) {
        return sent;
    }
    REQUESTS.iter().find_map(|heading| sent.split_once(heading)).map_or(sent, |(_, words)| words.trim())
}
