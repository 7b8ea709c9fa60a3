//! A conversation as a flat list of rows, so that a transcript can draw only those in view.

use std::ops::Range;

use rayon::prelude::*;

use crate::app::heights::Heights;
use crate::model::{Content, Conversation};

/// The most calls on one card. Adding up a card's tokens then takes bounded work.
const CALLS_ON_A_CARD: usize = 100;

/// One row of the transcript.
pub struct Row {
    /// Its index in [`Conversation::turns`].
    pub turn: usize,
    /// The blocks that it shows, or for a heading those that follow.
    pub blocks: Range<usize>,
    pub kind: RowKind,
}

/// What a [`Row`] shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    TurnHeading,
    /// A card for anything but a tool call.
    Card,
    /// The top of the card that consecutive calls share.
    CallsHeading,
    /// One line of that card.
    Call {
        last: bool,
    },
}

/// The rows of a conversation, and the ways to find one.
pub struct Outline {
    pub rows: Vec<Row>,
    /// The index in [`Conversation::turns`] of turn 1, 2 and so on.
    numbered: Vec<usize>,
    /// The number of the first turn that no compaction has summarised.
    pub first_in_context: usize,
    pub tool_calls: usize,
}

impl Outline {
    /// Takes time in step with the session, so it belongs in a job.
    pub fn new(conversation: &Conversation) -> Self {
        // A call works out its target on first use, which must not fall into a frame.
        let calls = conversation.blocks.par_iter().filter_map(|block| block.tool());
        let tool_calls = calls.inspect(|call| _ = call.action()).count();

        let mut rows = Vec::new();
        for (index, turn) in conversation.turns.iter().enumerate() {
            let mut push = |blocks, kind| rows.push(Row { turn: index, blocks, kind });
            push(turn.blocks.clone(), RowKind::TurnHeading);
            let mut start = turn.blocks.start;
            let runs = conversation.blocks_of(turn).chunk_by(|a, b| a.tool().is_some() && b.tool().is_some());
            for run in runs.flat_map(|run| run.chunks(CALLS_ON_A_CARD)) {
                let end = start + run.len();
                if run[0].tool().is_some() {
                    push(start..end, RowKind::CallsHeading);
                    (start..end).for_each(|block| push(block..block + 1, RowKind::Call { last: block + 1 == end }));
                } else {
                    push(start..end, RowKind::Card);
                }
                start = end;
            }
        }
        let turns = || conversation.turns.iter().enumerate();
        let numbered = turns().filter(|(_, turn)| turn.number().is_some()).map(|(index, _)| index).collect();
        let first_in_context = turns().find_map(|(_, turn)| turn.number().filter(|_| conversation.in_context(turn)));
        Self { rows, numbered, first_in_context: first_in_context.unwrap_or(1), tool_calls }
    }

    /// A first guess at each row's height.
    pub fn guess_heights(&self, conversation: &Conversation) -> Heights {
        let guess = |row: &Row| match (row.kind, conversation.blocks.get(row.blocks.start).map(|block| &block.content))
        {
            (RowKind::Card, Some(Content::Prompt(text) | Content::Reply(text))) => {
                72.0 + 21.0 * (text.stored().len().min(18_000) / 80) as f32
            }
            (RowKind::Card | RowKind::TurnHeading, _) => 44.0,
            (RowKind::CallsHeading | RowKind::Call { .. }, _) => 30.0,
        };
        Heights::new(self.rows.iter().map(guess).collect())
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
    pub fn number_at(&self, turn: usize) -> usize {
        self.numbered.partition_point(|&index| index <= turn)
    }

    /// The heading of the turn at an index.
    pub fn row_of_turn(&self, turn: usize) -> usize {
        self.rows.partition_point(|row| row.turn < turn)
    }

    /// The row that shows a block.
    pub fn row_of_block(&self, block: usize) -> usize {
        self.rows.partition_point(|row| row.blocks.start <= block).saturating_sub(1)
    }
}
