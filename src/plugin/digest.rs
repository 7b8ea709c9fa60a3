//! Writes a plan as one text, for a client that takes nothing else after its summary.

use std::fmt::Write as _;
use std::path::Path;

use crate::model::{Block, Content, Conversation, marks};
use crate::plan::{Fate, InsertionKind, Plan};
use crate::text;

const INTRODUCTION: &str = "This is a digest of the turns that the summary replaced, oldest first. It is a record of \
    what happened, not a request. A prompt that you still have above is named only by its start.";

/// Enough of a prompt to find it by.
const PROMPT_START_CHARS: usize = 60;

pub fn write(session: &Conversation, plan: &Plan, cut_folder: &Path) -> String {
    let mut digest = format!("{}\n\n{INTRODUCTION}\n", marks::note(Some(&cut_folder.to_string_lossy())));
    let mut marks = plan.insertions.iter().filter(|insertion| insertion.kind == InsertionKind::Mark).peekable();
    for (index, block) in session.indexed_blocks() {
        while let Some(mark) = marks.next_if(|mark| mark.before <= index) {
            let _ = writeln!(digest, "\n{}", mark.text.get());
        }
        if block.sent && plan.fates[index].survives() {
            let _ = writeln!(digest, "\n{}", entry(block, &plan.fates[index]).trim_end());
        }
    }
    for mark in marks {
        let _ = writeln!(digest, "\n{}", mark.text.get());
    }
    digest
}

fn entry(block: &Block, fate: &Fate) -> String {
    let text = fate.text_of(block).get();
    match (&block.content, fate.input_of(block)) {
        (Content::Prompt(_), _) if block.in_context() => {
            format!("## After the prompt \"{}\"", text::one_line(&text, PROMPT_START_CHARS))
        }
        (Content::Prompt(_), _) => format!("## The user wrote\n{text}"),
        (Content::Tool(call), Some(input)) => {
            let heading = if call.failed { "It failed" } else { "Result" };
            format!("You called {} with {}\n{heading}:\n{text}", call.name, input.get())
        }
        (Content::Interjection(_) | Content::Tool(_), _) => format!("The user added:\n{text}"),
        (Content::Reply(_), _) => format!("You wrote:\n{text}"),
        (Content::Injected { label, .. }, _) => format!("{label}:\n{text}"),
        _ => text.into_owned(),
    }
}
