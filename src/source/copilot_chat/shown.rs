//! Lays out the parts that VS Code shows of a clone's request.

use super::display::{Part, Role};
use crate::json::Node;

/// The parts of a new `response`.
#[derive(Default)]
pub struct Shown {
    parts: Vec<Part>,
    /// Whether something was left out since the last part.
    gap: bool,
}

impl Shown {
    pub fn push_if(&mut self, keep: bool, mut part: Part) {
        let was_only_a_fence = part.role == Role::Markdown && part.fenced && part.text.trim().is_empty();
        if !keep || was_only_a_fence {
            self.gap = true;
            return;
        }
        if part.role == Role::Markdown && part.fenced {
            part.set_text(part.text.clone());
        }
        // VS Code joins neighbouring Markdown with nothing in between.
        if part.role != Role::Thinking
            && std::mem::take(&mut self.gap)
            && part.is_prose()
            && let Some(last) = self.parts.iter_mut().rfind(|last| last.role != Role::Thinking)
            && last.role == Role::Markdown
            && !last.text.ends_with("\n\n")
        {
            last.set_text(format!("{}\n\n", last.text));
        }
        self.parts.push(part);
    }

    pub fn push_apart(&mut self, part: Part) {
        self.gap = true;
        self.push_if(true, part);
        self.gap = true;
    }

    /// Puts the fences back around the edits that had them.
    pub fn finish(self) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut open = false;
        let fence = || Part::markdown("\n```\n".to_owned()).node;
        for part in self.parts {
            let inside = part.role == Role::Edit && part.fenced;
            if inside != std::mem::replace(&mut open, inside) {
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
