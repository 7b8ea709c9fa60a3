//! The few words by which a mark, and the cut folder's index, say what a block was.

use std::sync::LazyLock;

use regex::Regex;

use super::{Fate, outcome};
use crate::model::{Activity, Block, BlockIndex, Content, Conversation, SavedCut, ToolCall, ToolPurpose, marks};
use crate::{secrets, text};

/// The most characters of a command, a path or the start of a message.
const SUBJECT_CHARS: usize = 100;

/// A label gives so much of a command, since the model often runs one again.
const COMMAND_CHARS: usize = 200;

/// What a block was, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    pub activity: Activity,
    pub subject: String,
    pub outcome: Option<String>,
}

impl Label {
    /// A block that an earlier clone has shortened keeps the label that was made from its whole text.
    pub fn of_block(conversation: &Conversation, index: BlockIndex) -> Self {
        let block = &conversation.blocks[index];
        let saved =
            block.cut_number.and_then(|number| conversation.cuts.binary_search_by_key(&number, |cut| cut.number).ok());
        if let Some(position) = saved {
            return Self::of_cut(&conversation.cuts[position]);
        }
        let activity = Activity::of_block(block).unwrap_or_default();
        match block.tool() {
            Some(call) => {
                let project = conversation.project_path.as_deref().unwrap_or_default();
                Self { activity, subject: call_subject(call, project), outcome: call_outcome(call) }
            }
            None => Self { activity, subject: text_subject(block), outcome: None },
        }
    }

    /// The label of a block as an earlier rule of the plan left it, which must not tell of what that rule removed.
    pub fn of_changed_block(conversation: &Conversation, index: BlockIndex, fate: &Fate) -> Self {
        let label = Self::of_block(conversation, index);
        match fate {
            Fate::Replace { text, .. } => {
                Self { subject: phrase(&text.get(), text::PHRASE_CHARS), outcome: None, ..label }
            }
            _ => label,
        }
    }

    pub fn of_cut(cut: &SavedCut) -> Self {
        // The labels of release 49ba23b are longer, and may hold brackets and secrets.
        let subject = if cut.file.is_some() { cut.label.clone() } else { phrase(&cut.label, SUBJECT_CHARS) };
        Self { activity: cut.activity, subject, outcome: cut.outcome.clone() }
    }

    /// The subject with the outcome.
    pub fn line(&self) -> String {
        match &self.outcome {
            Some(outcome) => format!("{} → {outcome}", self.subject),
            None => self.subject.clone(),
        }
    }

    /// The mark for a block of which something stays. A call still says what it was, so its mark gives the outcome.
    pub fn mark_inside(&self, block: &Block, number: u32) -> String {
        let label = match block.content {
            Content::Tool(_) if self.activity == Activity::Edit => Some("the edit was made"),
            Content::Tool(_) => self.outcome.as_deref(),
            Content::Reply(_) => None,
            _ => Some(self.subject.as_str()),
        };
        label.map_or_else(|| marks::mark(number), |label| marks::labelled(number, label))
    }

    pub fn is_failure(&self) -> bool {
        self.activity == Activity::Failure || self.outcome.as_deref().is_some_and(outcome::is_failure)
    }
}

/// Text as part of a mark: one line of at most `max` characters, with no square bracket that could end the mark.
///
/// Secrets go before the text is shortened, since the start of a key would no longer be recognised.
pub fn phrase(text: &str, max: usize) -> String {
    let start = text::plain(text::head(text.trim_start(), max.saturating_mul(8)));
    text::one_line(&secrets::redact(&start), max).replace('[', "(").replace(']', ")")
}

fn call_subject(call: &ToolCall, project: &str) -> String {
    let target = text::relative_to(&call.action().target, project);
    let subject = match call.purpose() {
        ToolPurpose::Read => format!("read {}", text::tail(target, SUBJECT_CHARS - 10)),
        ToolPurpose::Edit => format!("edited {}", text::tail(target, SUBJECT_CHARS - 10)),
        ToolPurpose::Write => format!("wrote {}", text::tail(target, SUBJECT_CHARS - 10)),
        ToolPurpose::Search => format!("searched for {target}"),
        ToolPurpose::Todo => "updated the todo list".to_owned(),
        ToolPurpose::Shell => {
            let command = without_prefixes(target);
            let start = phrase(command, COMMAND_CHARS);
            // A command that fits speaks for itself. The start of a script does not.
            return match call.description().filter(|_| command.len() > COMMAND_CHARS) {
                Some(description) => format!("{}: {start}", phrase(&description, SUBJECT_CHARS)),
                None => start,
            };
        }
        _ => match call.file_edited_by_unknown_tool() {
            Some(file) => format!("edited {}", text::tail(text::relative_to(&file, project), SUBJECT_CHARS - 10)),
            None => format!("{} {}", call.name, call.description().as_deref().unwrap_or(target)),
        },
    };
    phrase(&subject, SUBJECT_CHARS)
}

fn call_outcome(call: &ToolCall) -> Option<String> {
    match call.purpose() {
        _ if call.failed => Some(outcome::of_failure(&call.output.get())),
        ToolPurpose::Shell => outcome::of_command(&call.output.get()),
        _ => None,
    }
}

/// A command without the `cd` and the variables before it, which are much the same for every command.
pub(crate) fn without_prefixes(command: &str) -> &str {
    static PREFIXES: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:"[^"]*"|'[^']*'|[^\s;&|"'()`])+"#;
        let source =
            format!(r"^(?:cd\s+(?:/d\s+)?{word}\s*(?:&&|;)\s*|export\s+\w+={word}\s*(?:&&|;)\s*|\w+={word}\s+)+");
        Regex::new(&source).expect("the pattern is a valid constant")
    });
    let rest = PREFIXES.find(command).and_then(|prefixes| command.get(prefixes.end()..));
    rest.filter(|rest| !rest.is_empty() && !rest.starts_with('&')).unwrap_or(command)
}

fn text_subject(block: &Block) -> String {
    let start = || phrase(&block.text().get(), text::PHRASE_CHARS);
    match &block.content {
        Content::Prompt(_) | Content::Interjection(_) => format!("the user wrote: {}", start()),
        Content::Reply(_) => format!("reply: {}", start()),
        Content::Summary(_) => "from the summary of the earlier turns".to_owned(),
        Content::Image(image) if image.pages.is_some() => "an attached document".to_owned(),
        Content::Image(_) => "an attached picture".to_owned(),
        Content::Injected { .. } if block.purpose == ToolPurpose::Skill => {
            "a skill's text, added by the client".to_owned()
        }
        Content::Injected { label, .. } => format!("{}, added by the client", label.to_lowercase()),
        _ => "a call that the model's provider ran".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_loses_its_prefixes_and_nothing_else() {
        assert_eq!(without_prefixes("cd \"/a b\" && RUST_LOG=debug A='x y' cargo test"), "cargo test");
        assert_eq!(without_prefixes("export A=1; cd src; make"), "make");
        for whole in ["cd src", "A=$(date +%s) && echo", "make A=1"] {
            assert_eq!(without_prefixes(whole), whole);
        }
    }

    #[test]
    fn a_phrase_holds_no_bracket_and_no_part_of_a_key() {
        let key = format!("ghp_{}", "FAKE0".repeat(8));
        assert_eq!(phrase(&format!("[x] login {key}"), 30), "(x) login (REDACTED)");
    }
}
