//! A conversation as a flat list of rows, so that a transcript can draw only those in view.

use crate::app::heights::RowHeights;
use crate::model::{Block, BlockIndex, Content, Conversation, ToolPurpose, TurnIndex};

/// The most calls on one card. Adding up a card's tokens then takes bounded work.
const CALLS_ON_A_CARD: usize = 100;

/// Which blocks the transcript shows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum TranscriptFilter {
    #[default]
    All,
    /// What the user and the model said to each other.
    Prose,
    Tool(String),
}

impl TranscriptFilter {
    pub fn includes(&self, block: &Block) -> bool {
        match (self, &block.content) {
            (_, Content::Thinking(text)) if text.is_blank() => false,
            _ if !block.is_history() => false,
            (Self::All, _) => true,
            (Self::Prose, Content::Prompt(_) | Content::Interjection(_) | Content::Reply(_) | Content::Image(_)) => {
                true
            }
            (Self::Prose, Content::Tool(call)) => matches!(call.purpose(), ToolPurpose::Question | ToolPurpose::Plan),
            (Self::Tool(name), Content::Tool(call)) => call.name == *name,
            _ => false,
        }
    }
}

pub struct TranscriptRow {
    pub turn: TurnIndex,
    /// The block that the row shows. For a heading, this is the first block that follows.
    pub block: BlockIndex,
    pub kind: RowKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    TurnHeading,
    /// A card of its own.
    Card,
    /// The top of the card that so many consecutive calls share.
    CallsHeading(usize),
    /// One line of that card. A single call has no heading, and so is the card's top.
    Call {
        top: bool,
        last: bool,
    },
}

impl TranscriptRow {
    pub fn is_heading(&self) -> bool {
        matches!(self.kind, RowKind::TurnHeading | RowKind::CallsHeading(_))
    }
}

pub struct TranscriptRows {
    pub all: Vec<TranscriptRow>,
    pub filter: TranscriptFilter,
    /// A first guess at each row's height.
    guesses: Vec<f32>,
}

/// Whether a block is a call that takes a line, rather than a card.
fn is_call_line(block: &Block) -> bool {
    let has_card = |purpose| {
        matches!(purpose, ToolPurpose::Todo | ToolPurpose::Plan | ToolPurpose::Question | ToolPurpose::Delegate)
    };
    block.tool().is_some_and(|call| !has_card(call.purpose()))
}

impl TranscriptRows {
    /// This visits every block, so it belongs in a job.
    pub fn new(conversation: &Conversation, filter: &TranscriptFilter) -> Self {
        let blocks = &conversation.blocks;
        let mut all = Vec::new();
        for (index, turn) in conversation.indexed_turns() {
            let mut push = |block, kind| all.push(TranscriptRow { turn: index, block, kind });
            push(turn.start(), RowKind::TurnHeading);
            let shown: Vec<BlockIndex> = turn.block_indexes().filter(|&at| filter.includes(&blocks[at])).collect();
            let runs = shown.chunk_by(|&a, &b| is_call_line(&blocks[a]) && is_call_line(&blocks[b]));
            for run in runs.flat_map(|run| run.chunks(CALLS_ON_A_CARD)) {
                if !is_call_line(&blocks[run[0]]) {
                    push(run[0], RowKind::Card);
                    continue;
                }
                if run.len() > 1 {
                    push(run[0], RowKind::CallsHeading(run.len()));
                }
                for (place, &block) in run.iter().enumerate() {
                    push(block, RowKind::Call { top: run.len() == 1, last: place + 1 == run.len() });
                }
            }
        }
        Self { guesses: all.iter().map(|row| guess_height(row, conversation)).collect(), all, filter: filter.clone() }
    }

    pub fn heights(&self) -> RowHeights {
        RowHeights::new(self.guesses.clone())
    }

    pub fn last(&self) -> usize {
        self.all.len().saturating_sub(1)
    }

    /// The row of a turn's heading.
    pub fn turn_heading(&self, turn: TurnIndex) -> usize {
        self.all.partition_point(|row| row.turn < turn).min(self.last())
    }

    /// The first row at or after a block, which may be a heading.
    pub fn at_or_after(&self, block: BlockIndex) -> usize {
        self.all.partition_point(|row| row.block < block).min(self.last())
    }

    /// The first row from this one on that shows a block, unless its turn has no more.
    pub fn past_headings(&self, mut row: usize) -> usize {
        while let Some([this, next]) = self.all.get(row..row + 2)
            && this.is_heading()
            && next.turn == this.turn
        {
            row += 1;
        }
        row
    }
}

/// A row's height in points, until it is drawn and measured. A poor guess only makes the scroll bar jump.
fn guess_height(row: &TranscriptRow, conversation: &Conversation) -> f32 {
    const LINE_BYTES: usize = 80;
    /// No more of a reply is drawn.
    const LONGEST_REPLY: usize = 18_000;
    match (row.kind, conversation.blocks.get(row.block.0).map(|block| &block.content)) {
        (RowKind::Card, Some(Content::Reply(text))) => {
            72.0 + 21.0 * (text.stored().len().min(LONGEST_REPLY) / LINE_BYTES) as f32
        }
        (RowKind::Card, Some(Content::Prompt(_) | Content::Tool(_))) => 92.0,
        (RowKind::Card | RowKind::TurnHeading | RowKind::Call { top: true, .. }, _) => 44.0,
        (RowKind::CallsHeading(_) | RowKind::Call { .. }, _) => 28.0,
    }
}
