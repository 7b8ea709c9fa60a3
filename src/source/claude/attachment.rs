//! Attachments: what the client adds to a request beside the user's words.

use serde_json::Value;

use super::wire::{ClaudeAttachment, ClaudeLine, ContentPart};
use super::{entry, tools};
use crate::json::lenient::Shape;
use crate::model::{Block, ClonePolicy, Content};

/// Attachments that hold something of the user's. A clone keeps these, and no others.
const KEPT: [(&str, &str); 14] = [
    ("file", "Attached file"),
    ("directory", "Attached folder"),
    ("already_read_file", "Attached file"),
    ("compact_file_reference", "Attached file"),
    ("pdf_reference", "Attached file"),
    ("edited_text_file", "Changed file"),
    ("selected_lines_in_ide", "Editor context"),
    ("opened_file_in_ide", "Editor context"),
    ("hook_additional_context", "Hook output"),
    ("plan_file_reference", "Plan"),
    ("invoked_skills", "Skills in use"),
    ("mcp_resource", "Attached resource"),
    ("agent_mention", "Mentioned agent"),
    ("queued_command", "Task notification"),
];

/// Attachments that describe the client's own state. The client writes them afresh when they are absent.
const REGENERATED: [(&str, &str); 6] = [
    ("skill_listing", SKILLS),
    ("deferred_tools_delta", "Tool listing"),
    ("agent_listing_delta", "Agent listing"),
    ("mcp_instructions_delta", "MCP instructions"),
    ("nested_memory", "Memory file"),
    ("environment", "Environment"),
];

const SKILLS: &str = "Skill listing";

/// Attachments that are true only at their time, and that are sent although their lines have no `rendered` text.
const TRANSIENT: [(&str, &str); 3] =
    [("diagnostics", "Diagnostics"), ("task_reminder", "Reminder"), ("todo_reminder", "Reminder")];

/// A transient note with less text is not worth a block. Its few tokens count with its neighbours.
pub const MIN_TRANSIENT_BYTES: usize = 400;

/// The label of an attachment that is sent, and what a clone does with it.
pub fn classify(attachment: &ClaudeAttachment, line: &ClaudeLine) -> Option<(&'static str, ClonePolicy)> {
    let kind = attachment.r#type.text();
    let among =
        |table: &[(&str, &'static str)]| table.iter().find(|(known, _)| *known == kind).map(|(_, label)| *label);
    if let Some(label) = among(&KEPT) {
        return Some((label, ClonePolicy::Ordinary));
    }
    if let Some(label) = among(&REGENERATED) {
        // The client writes one listing afresh, however often it has repeated it.
        let is_repeat = attachment.is_initial.json() == "false";
        return Some((label, if is_repeat { ClonePolicy::Transient } else { ClonePolicy::Regenerated }));
    }
    let is_sent_hook = kind == "hook_success" && attachment.hook_event.text() == "UserPromptSubmit";
    let label = among(&TRANSIENT).or((line.rendered.is_present() || is_sent_hook).then_some("Reminder"));
    label.map(|label| (label, ClonePolicy::Transient))
}

/// A hash that is equal for two regenerated blocks if the later takes the place of the earlier.
pub fn replacement_key(block: &Block) -> u64 {
    match &block.content {
        // Each listing of the skills is a whole one, whereas the others each add something.
        Content::Injected { label: SKILLS, .. } => entry::hash(SKILLS),
        _ => entry::hash(&block.text().get()),
    }
}

/// The text that the model gets for an attachment. Older clients do not record it, and then the attachment's own
/// strings stand for it.
pub fn text(line: &ClaudeLine, json: &str) -> String {
    /// Members that are not sent, or that repeat another.
    const UNSENT: [&str; 5] = ["type", "toolUseID", "addedNames", "stdout", "displayPath"];
    let rendered: Shape<ContentPart> = line.rendered.parse();
    let texts: Vec<_> = rendered.objects().map(|part| tools::decode_content(part.content.json().as_bytes())).collect();
    if !texts.is_empty() {
        return texts.join("\n");
    }
    let whole: Value = serde_json::from_str(json).unwrap_or_default();
    crate::json::strings(&whole["attachment"], &UNSENT).join("\n")
}
