//! Prompts typed while the model worked, which older clients log only as changes to their queue.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::markup::{self, TextPiece};
use super::wire::ClaudeLine;

/// A prompt that was sent in mid-turn.
pub struct SentPrompt {
    pub text: String,
    /// The place among all records of the line that took it from the queue.
    pub ordinal: usize,
    /// The entry of the results that it was sent with. `None` until their line has come.
    pub entry: Option<usize>,
}

#[derive(Default)]
pub struct PromptQueue {
    waiting: VecDeque<String>,
    sent: Vec<SentPrompt>,
    /// The prompts that the log also has as attachments, as that of a newer client does.
    attached: HashSet<String>,
}

impl PromptQueue {
    /// Takes a `queue-operation` line.
    pub fn change(&mut self, line: &ClaudeLine, ordinal: usize) {
        match &*line.operation.text() {
            "enqueue" => self.waiting.push_back(line.content.str().unwrap_or_default().into_owned()),
            // It became an ordinary prompt.
            "dequeue" => _ = self.waiting.pop_front(),
            // The user took all back.
            "popAll" => self.waiting.clear(),
            "remove" => {
                let named = line.content.str().and_then(|text| self.waiting.iter().position(|own| *own == text));
                let Some(text) = self.waiting.remove(named.unwrap_or(0)) else { return };
                if matches!(markup::split(&text)[..], [TextPiece::Typed(_)]) {
                    self.sent.push(SentPrompt { text, ordinal, entry: None });
                }
            }
            _ => {}
        }
    }

    pub fn note_attachment(&mut self, text: &str) {
        self.attached.insert(text.trim().to_owned());
    }

    /// Whether a prompt waits for the results that it was sent with.
    pub fn awaits_results(&self) -> bool {
        self.sent.last().is_some_and(|prompt| prompt.entry.is_none())
    }

    /// Gives the waiting prompts their place, after the results of an entry.
    pub fn place_after(&mut self, entry: usize) {
        for prompt in self.sent.iter_mut().rev().take_while(|prompt| prompt.entry.is_none()) {
            prompt.entry = Some(entry);
        }
    }

    /// Forgets the prompts that no results followed before the next turn. The model never got them in mid-turn.
    pub fn end_turn(&mut self) {
        while self.sent.pop_if(|prompt| prompt.entry.is_none()).is_some() {}
    }

    /// The prompts that no other line holds.
    pub fn into_unlogged(self) -> Vec<SentPrompt> {
        let Self { mut sent, attached, .. } = self;
        sent.retain(|prompt| !attached.contains(prompt.text.trim()));
        sent
    }
}
