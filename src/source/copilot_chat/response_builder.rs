//! Lays out the parts that VS Code shows of a clone's request.

use super::display::{PartRole, ResponsePart};
use crate::json::Node;

/// The parts of a new `response`.
#[derive(Default)]
pub struct ResponseBuilder {
    parts: Vec<ResponsePart>,
    /// Whether something was left out since the last part.
    gap: bool,
}

impl ResponseBuilder {
    /// Notes that a part of the original is left out here.
    pub fn skip(&mut self) {
        self.gap = true;
    }

    pub fn push(&mut self, mut part: ResponsePart) {
        let was_only_a_fence = part.role == PartRole::Markdown && part.fenced && part.text.trim().is_empty();
        if was_only_a_fence {
            self.skip();
            return;
        }
        if part.role == PartRole::Markdown && part.fenced {
            part.set_text(part.text.clone());
        }
        if part.role != PartRole::Thinking {
            if self.gap && part.is_prose() {
                self.end_paragraph();
            }
            self.gap = false;
        }
        self.parts.push(part);
    }

    /// VS Code joins neighbouring Markdown with nothing in between, so prose that was apart needs a blank line.
    fn end_paragraph(&mut self) {
        if let Some(last) = self.parts.iter_mut().rfind(|last| last.role != PartRole::Thinking)
            && last.role == PartRole::Markdown
            && !last.text.ends_with("\n\n")
        {
            last.set_text(format!("{}\n\n", last.text));
        }
    }

    /// Adds a part as a paragraph of its own.
    pub fn push_apart(&mut self, part: ResponsePart) {
        self.gap = true;
        self.push(part);
        self.gap = true;
    }

    /// Puts the fences back around the edits that had them.
    pub fn finish(self) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut open = false;
        let fence = || ResponsePart::markdown("\n```\n".to_owned()).node;
        for part in self.parts {
            let inside = part.role == PartRole::Edit && part.fenced;
            if inside != open {
                open = inside;
                nodes.push(fence());
            }
            nodes.push(part.node);
        }
        if open {
            nodes.push(fence());
        }
        nodes
    }
}
