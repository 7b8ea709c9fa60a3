//! A conversation's turns and steps, and the ways to find one.

use std::ops::Range;

use indexmap::IndexMap;

use crate::model::Conversation;

pub struct Outline {
    /// The blocks of each step. Together they cover every block, so a turn's first step takes its prompt too.
    pub steps: Vec<Range<usize>>,
    /// The index in [`Conversation::turns`] of turn 1, 2 and so on.
    numbered: Vec<usize>,
    /// The number of the first turn that no compaction has summarised.
    pub first_in_context: usize,
    /// Each tool with its number of calls, the most used first.
    pub tools: Vec<(String, usize)>,
    pub tool_calls: usize,
}

impl Outline {
    /// Takes time in step with the session, so it belongs in a job.
    pub fn new(conversation: &Conversation) -> Self {
        let mut tools = IndexMap::<&str, usize>::new();
        for call in conversation.blocks.iter().filter_map(|block| block.tool()) {
            *tools.entry(&call.name).or_default() += 1;
        }
        tools.sort_by_key(|_, calls| std::cmp::Reverse(*calls));
        let turns = || conversation.turns.iter().enumerate();
        let first_in_context =
            turns().filter(|(_, turn)| conversation.in_context(turn)).find_map(|(_, turn)| turn.number());
        Self {
            steps: steps(conversation),
            numbered: turns().filter(|(_, turn)| turn.number().is_some()).map(|(index, _)| index).collect(),
            first_in_context: first_in_context.unwrap_or(1),
            tool_calls: tools.values().sum(),
            tools: tools.into_iter().map(|(name, calls)| (name.to_owned(), calls)).collect(),
        }
    }

    /// How many turns count.
    pub fn turn_count(&self) -> usize {
        self.numbered.len()
    }

    /// The index in [`Conversation::turns`] of a turn's number.
    pub fn turn_index(&self, number: usize) -> Option<usize> {
        self.numbered.get(number.checked_sub(1)?).copied()
    }

    /// The number of the turn at an index, or of the last one before it that counts. 0 for a preamble.
    pub fn turn_number_at(&self, turn: usize) -> usize {
        self.numbered.partition_point(|&index| index <= turn)
    }

    /// The index of the step that holds a block.
    pub fn step_of(&self, block: usize) -> usize {
        self.steps.partition_point(|step| step.start <= block).saturating_sub(1)
    }
}

/// At least one, so that a session that was never answered can be charted too.
fn steps(conversation: &Conversation) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    for pair in conversation.steps.windows(2) {
        let earlier = pair[0].start;
        let start = pair[1].start;
        let turn = conversation.turns.get(conversation.turn_holding(start).0).map_or(start, |turn| turn.start());
        starts.push(if earlier < turn { turn.0 } else { start.0 });
    }
    starts.push(conversation.blocks.len());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
