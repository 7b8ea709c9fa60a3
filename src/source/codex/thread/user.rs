//! Tells prompts, interjections and injected text apart in a user's message.

use super::{CodexThread, MessageMark, SourceItem, TaskState, picture};
use crate::json;
use crate::json::lenient::Shape;
use crate::model::{Block, Content, ProblemKind};
use crate::source::builder::BuilderEntry;
use crate::source::codex::markup::{self, UserPart};
use crate::source::codex::wire::{HistoryItem, ItemParts};

impl CodexThread {
    /// Takes the event which says that the client displayed `text` as typed.
    pub fn add_displayed_text(&mut self, text: &str) {
        self.flush_user_message(Some(text));
    }

    /// Makes blocks of the user message that waits, if any. `shown` is what the client displayed as typed.
    pub(super) fn flush_user_message(&mut self, shown: Option<&str>) {
        let Some((source, mark)) = self.waiting.take() else { return };
        let item: HistoryItem = json::from_bytes(&source.json).unwrap_or_default();
        let mut words = Vec::new();
        let mut blocks = Vec::new();
        let mut has_picture = false;
        let parts: ItemParts = item.content.parse();
        if let Shape::String(text) = &parts {
            self.add_problem(ProblemKind::MalformedContent, source.position);
            words.push(text.to_string());
        }
        for (index, part) in parts.items() {
            let text = part.text.text();
            let number = index + 1;
            if let Some(url) = part.image_url.str() {
                has_picture = true;
                blocks.push(source.block(Content::Image(picture(&url)), number));
            } else if !text.trim().is_empty() {
                match markup::classify(&text, shown) {
                    UserPart::Typed => words.push(text.to_string()),
                    UserPart::PictureTag => {}
                    UserPart::Injected(note, text) => blocks.push(source.note(note, text, number)),
                    UserPart::Summary(text) => blocks.push(source.block(Content::Summary(text.into()), number)),
                }
            }
        }
        self.is_in_step = false;
        if !words.is_empty() || (has_picture && mark != Some(MessageMark::PicturesOnly)) {
            self.add_typed_text(&source, &words.join("\n"), mark);
        } else if blocks.is_empty() {
            self.add_problem(ProblemKind::EmptyContent, source.position);
        }
        for block in blocks {
            self.push(block);
        }
    }

    /// Adds what a person typed, as a new turn's prompt or as an interjection.
    fn add_typed_text(&mut self, source: &SourceItem, sent: &str, mark: Option<MessageMark>) {
        let typed = markup::typed(sent);
        let content = if mark == Some(MessageMark::TypedMidTurn) || self.task == TaskState::Prompted {
            Content::Interjection(typed.into())
        } else {
            self.builder.push(BuilderEntry::Turn(source.position.time));
            if self.task == TaskState::Started {
                self.task = TaskState::Prompted;
            }
            Content::Prompt(typed.into())
        };
        let sent_as = (typed != sent).then(|| Box::new(sent.into()));
        self.push(Block { sent_as, ..source.block(content, 0) });
    }
}
