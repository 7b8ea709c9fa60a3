//! Builds a conversation from a log that is a flat list of events, as Codex's and Copilot's are.
//!
//! A later event can change what an earlier one meant: a result completes its call, usage follows its reply, and a
//! rollback removes turns. So a reader first collects entries, which it can still edit, and then builds from them.

use jiff::Timestamp;

use super::calls::{self, EarlierCall, OpenCalls};
use crate::model::{Block, Content, Conversation, Diagnostics, ProblemKind, ToolCall, Usage};

/// One piece of a conversation, in file order. `C` is what the store records of a compaction.
pub enum BuilderEntry<C> {
    /// The start of a turn, with its time.
    Turn(Option<Timestamp>),
    /// The start of a request to the model.
    Step(Usage),
    Block(Block),
    Compaction(C),
    /// Damage, with its line if that is in the session's own file.
    Problem(ProblemKind, Option<usize>),
    /// Keeps a position for an entry that a later event may supply. It adds nothing to the conversation.
    Reserved,
}

/// Where a call that waits for its result lies.
#[derive(Clone, Copy)]
pub struct CallPosition {
    /// An index of [`ConversationBuilder::entries`].
    pub entry: usize,
    pub line: Option<usize>,
}

pub struct ConversationBuilder<C> {
    pub entries: Vec<BuilderEntry<C>>,
    pub calls: OpenCalls<CallPosition>,
}

impl<C> Default for ConversationBuilder<C> {
    fn default() -> Self {
        Self { entries: Vec::new(), calls: OpenCalls::default() }
    }
}

impl<C> ConversationBuilder<C> {
    /// Adds an entry, and returns its index.
    pub fn push(&mut self, entry: BuilderEntry<C>) -> usize {
        self.entries.push(entry);
        self.entries.len() - 1
    }

    pub fn push_block(&mut self, block: Block) {
        self.push(BuilderEntry::Block(block));
    }

    pub fn push_problem(&mut self, kind: ProblemKind, line: Option<usize>) {
        self.push(BuilderEntry::Problem(kind, line));
    }

    /// Adds the block of a tool call, which counts as failed until the reader fills in its result.
    pub fn push_call(&mut self, mut block: Block, line: Option<usize>) {
        let Content::Tool(call) = &mut block.content else { unreachable!("only a call's block is pushed as a call") };
        calls::mark_unanswered(call);
        let earlier = self.calls.open(&call.id, CallPosition { entry: self.entries.len(), line });
        self.push_block(block);
        if !matches!(earlier, EarlierCall::None) {
            self.push_problem(ProblemKind::ReusedId, line);
        }
    }

    /// The call at a position that [`calls`](Self::calls) gave.
    pub fn call_mut(&mut self, position: CallPosition) -> &mut ToolCall {
        match &mut self.entries[position.entry] {
            BuilderEntry::Block(Block { content: Content::Tool(call), .. }) => call,
            _ => unreachable!("a call is closed when its entry is removed"),
        }
    }

    /// Removes the entries from index `length` on, and closes their calls.
    pub fn truncate(&mut self, length: usize) {
        self.entries.truncate(length);
        self.calls.retain(|call| call.entry < length);
    }

    /// Closes the calls that never got a result, and returns the lines of those that no compaction has replaced.
    pub fn close_unanswered_calls(&mut self) -> Vec<Option<usize>> {
        let first_live = self.first_live_entry();
        self.calls.close_all().into_iter().filter(|call| call.entry >= first_live).map(|call| call.line).collect()
    }

    /// The index of the last compaction. What comes before it is no longer sent.
    fn first_live_entry(&self) -> usize {
        self.entries.iter().rposition(|entry| matches!(entry, BuilderEntry::Compaction(_))).unwrap_or(0)
    }

    /// Adds the entries to a conversation. Clients differ in what a compaction leaves, so `compact` applies each.
    pub fn build(
        self,
        conversation: &mut Conversation,
        diagnostics: &mut Diagnostics,
        mut compact: impl FnMut(C, &mut Conversation),
    ) {
        let first_live = self.first_live_entry();
        for (index, entry) in self.entries.into_iter().enumerate() {
            match entry {
                BuilderEntry::Turn(time) => conversation.open_turn(time),
                BuilderEntry::Step(usage) => conversation.open_step(usage),
                BuilderEntry::Block(block) => conversation.push(block),
                BuilderEntry::Compaction(compaction) => compact(compaction, conversation),
                // Damage that a compaction has replaced does not affect a resume.
                BuilderEntry::Problem(..) if index < first_live => {}
                BuilderEntry::Problem(kind, line) => diagnostics.problem(kind, line),
                BuilderEntry::Reserved => {}
            }
        }
    }

    /// The blocks alone, for a history that has no turns of its own, such as the one that a compaction leaves.
    pub fn into_blocks(self) -> impl Iterator<Item = Block> {
        self.entries.into_iter().filter_map(|entry| match entry {
            BuilderEntry::Block(block) => Some(block),
            _ => None,
        })
    }
}
