//! A conversation's turns and steps, and the ways to find one.

use std::ops::Range;

use indexmap::IndexMap;

use crate::model::{BlockIndex, Conversation, TurnIndex, TurnNumber};

pub struct SessionOutline {
    /// The blocks of each step. Together they cover every block, so a turn's first step takes its prompt too.
    pub steps: Vec<Range<BlockIndex>>,
    /// The indexes of turn 1, 2 and so on.
    numbered_turns: Vec<TurnIndex>,
    /// The first turn that no compaction has summarised.
    pub first_in_context: TurnNumber,
    /// Each tool with its number of calls, the most used first.
    pub tools: Vec<(String, usize)>,
    pub tool_calls: usize,
}

impl SessionOutline {
    /// This visits every block, so it belongs in a job.
    pub fn new(conversation: &Conversation) -> Self {
        let mut tools = IndexMap::<&str, usize>::new();
        for call in conversation.blocks.iter().filter(|block| block.is_history()).filter_map(|block| block.tool()) {
            *tools.entry(&call.name).or_default() += 1;
        }
        tools.sort_by_key(|_, calls| std::cmp::Reverse(*calls));
        let mut in_context = conversation.turns.iter().filter(|turn| conversation.in_context(turn));
        let numbered = conversation.indexed_turns().filter(|(_, turn)| turn.number().is_some());
        Self {
            steps: steps(conversation),
            numbered_turns: numbered.map(|(index, _)| index).collect(),
            first_in_context: in_context.find_map(|turn| turn.turn_number()).unwrap_or(TurnNumber::FIRST),
            tool_calls: tools.values().sum(),
            tools: tools.into_iter().map(|(name, calls)| (name.to_owned(), calls)).collect(),
        }
    }

    /// How many turns have a number. The preamble and cancelled requests have none.
    pub fn turn_count(&self) -> usize {
        self.numbered_turns.len()
    }

    pub fn turn_index(&self, number: TurnNumber) -> Option<TurnIndex> {
        self.numbered_turns.get(number.0.checked_sub(1)?).copied()
    }

    /// The number that a turn is listed under. A turn without a number goes with the one before it, and the preamble
    /// goes with the first.
    pub fn turn_number_at(&self, turn: TurnIndex) -> TurnNumber {
        TurnNumber(self.numbered_turns.partition_point(|&index| index <= turn)).max(TurnNumber::FIRST)
    }

    /// The index of the step that holds a block.
    pub fn step_of(&self, block: BlockIndex) -> usize {
        self.steps.partition_point(|step| step.start <= block).saturating_sub(1)
    }
}

/// There is always at least one step, so that a session that was never answered can be charted too.
fn steps(conversation: &Conversation) -> Vec<Range<BlockIndex>> {
    let mut starts = vec![BlockIndex(0)];
    for pair in conversation.steps.windows(2) {
        let previous_start = pair[0].start;
        let start = pair[1].start;
        match conversation.turns.get(conversation.turn_holding(start).0) {
            Some(turn) if previous_start < turn.start() => starts.push(turn.start()),
            _ => starts.push(start),
        }
    }
    starts.push(conversation.end());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
