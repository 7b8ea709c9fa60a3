//! The two events that change what came before them: a compaction and a rollback.

use super::{CodexCompaction, CodexThread, LinePosition, MessageMark, TaskState, is_typed_by_user};
use crate::json::Verbatim;
use crate::model::{Block, Content};
use crate::source::ReadDepth;
use crate::source::builder::BuilderEntry;
use crate::source::calls::OpenCalls;
use crate::source::codex::markup;
use crate::source::codex::wire::EventPayload;

impl CodexThread {
    /// Adds a compaction. Its `replacement_history` lists the items that are sent from now on.
    pub fn add_compaction(&mut self, event: &EventPayload, position: LinePosition) {
        self.flush_user_message(None);
        let message = event.message.text();
        self.remove_summary_draft(&message);
        self.is_in_step = false;
        self.step_without_usage = None;
        self.builder.calls = OpenCalls::default();
        // A compaction adds no turn and nothing to search.
        if self.depth < ReadDepth::Full {
            return;
        }
        let mut history = Self { stored: std::mem::take(&mut self.stored), ..Self::new(self.depth) };
        for (index, json) in event.replacement_history.parse::<Vec<Verbatim>>().into_iter().enumerate() {
            let source = history.store(json.get(), position, index + 1);
            // The prompts that a compaction repeats open no turns.
            history.add_stored(source, Some(MessageMark::TypedMidTurn));
            history.flush_user_message(None);
        }
        self.stored = history.stored;
        self.kept_bytes += history.kept_bytes;
        let mut blocks: Vec<Block> = history.builder.into_blocks().collect();
        if !blocks.iter().any(|block| matches!(block.content, Content::Summary(_))) {
            // Another version may open its summary with other words.
            blocks.retain(|block| message.is_empty() || block.text().get() != message);
            let text = if message.trim().is_empty() { "(no summary available)" } else { &message };
            blocks.push(self.store("{}", position, 0).block(Content::Summary(text.into()), 0));
        }
        let keeps_prompts = !event.replacement_history.is_present();
        self.builder.push(BuilderEntry::Compaction(CodexCompaction { blocks, keeps_prompts }));
    }

    /// Removes the reply that only drafted a summary. The client first logs a readable summary as a reply, which nobody
    /// is shown.
    fn remove_summary_draft(&mut self, summary: &str) {
        let [.., BuilderEntry::Step(usage), BuilderEntry::Block(Block { content: Content::Reply(draft), .. })] =
            &self.builder.entries[..]
        else {
            return;
        };
        if self.task == TaskState::Started && summary.ends_with(draft.get().trim_end()) {
            self.largest_request = self.largest_request.max(usage.input.unwrap_or_default());
            self.builder.truncate(self.builder.entries.len() - 2);
        }
    }

    /// Drops the last prompts with what follows them, and returns how many turns that was.
    pub fn roll_back(&mut self, prompts: usize) -> usize {
        self.end_task();
        let mut turns = 0;
        let mut remaining = self.builder.entries.as_slice();
        for _ in 0..prompts {
            let is_typed =
                |entry: &BuilderEntry<_>| matches!(entry, BuilderEntry::Block(block) if is_typed_by_user(block));
            let Some(last) = remaining.iter().rposition(is_typed) else { break };
            remaining = &remaining[..last];
            if let [earlier @ .., BuilderEntry::Turn(_)] = remaining {
                remaining = earlier;
                turns += 1;
            }
        }
        // The client notes an interrupt just before the next prompt, so the note goes with that prompt.
        if turns > 0
            && let [earlier @ .., BuilderEntry::Block(block)] = remaining
            && is_interrupt(block)
        {
            remaining = earlier;
        }
        self.builder.truncate(remaining.len());
        self.step_without_usage = None;
        turns
    }
}

fn is_interrupt(block: &Block) -> bool {
    matches!(block.content, Content::Injected { .. }) && block.text().opens_with(markup::INTERRUPT)
}
