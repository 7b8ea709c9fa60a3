//! How much of one block a clone holds while it is being filled.

use std::ops::Range;

use super::super::draft::Draft;
use super::super::pieces::PieceKind;
use super::super::rank::{BlockPart, SplitBlock};
use super::super::{Fate, Rule};
use crate::model::BlockIndex;
use crate::tokens;

/// One block that the clone would send without a budget.
pub struct Slot<'a> {
    pub block: BlockIndex,
    /// `None` for a block that stays as it is or not at all.
    pub split: Option<&'a SplitBlock>,
    /// The slots before it that come back whole when it does.
    pub grouped_before: Range<usize>,
    /// Whether it comes back only with a later slot.
    pub follows_later_slot: bool,
    /// Whether its turn had to go.
    pub is_dropped: bool,
    pub state: SlotState,
    /// Which pieces stay.
    kept: Vec<bool>,
}

/// All that the cost of a slot depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SlotState {
    pub is_present: bool,
    /// How many of the ranked pieces are still out. With none, the text is whole.
    pieces_out: usize,
    /// The weight of the pieces that stay, and how many marks stand among them.
    weight: u64,
    marks: u64,
    /// The bits of the groups of arguments that are still out.
    omitted_argument_mask: usize,
}

impl<'a> Slot<'a> {
    /// Absent, and ready to come back bare.
    pub fn new(block: BlockIndex, split: Option<&'a SplitBlock>) -> Self {
        let pieces = split.map_or(&[][..], |split| &split.pieces);
        let kept: Vec<bool> = pieces.iter().map(|piece| piece.kind == PieceKind::Fixed).collect();
        let state = SlotState {
            is_present: false,
            pieces_out: pieces.iter().filter(|piece| piece.kind == PieceKind::Ranked).count(),
            weight: pieces.iter().filter(|piece| piece.kind == PieceKind::Fixed).map(|piece| piece.weight).sum(),
            marks: kept.chunk_by(|a, b| a == b).filter(|run| !run[0]).count() as u64,
            omitted_argument_mask: split.map_or(0, |split| split.groups),
        };
        Self { block, split, grouped_before: 0..0, follows_later_slot: false, is_dropped: false, state, kept }
    }

    /// Its state with one more part.
    pub fn with(&self, part: BlockPart) -> SlotState {
        let mut state = SlotState { is_present: true, ..self.state };
        match (part, self.split) {
            (BlockPart::Whole, _) => (state.pieces_out, state.omitted_argument_mask) = (0, 0),
            (BlockPart::Arguments(group), _) => state.omitted_argument_mask &= !group.bit(),
            (BlockPart::Piece(at), Some(split)) if state.pieces_out > 0 && !self.kept[at] => {
                let neighbours = [at.checked_sub(1), Some(at + 1)].into_iter().flatten();
                let still_out = neighbours.filter(|&other| self.kept.get(other) == Some(&false)).count() as u64;
                // It closes a gap, shortens one, or splits one in two.
                state.marks = state.marks + still_out - 1;
                state.weight += split.pieces[at].weight;
                state.pieces_out -= 1;
            }
            _ => {}
        }
        state
    }

    /// Records a part whose state has been set, and which is to stay.
    pub fn confirm(&mut self, part: BlockPart) {
        if let BlockPart::Piece(at) = part {
            self.kept[at] = true;
        }
    }

    pub fn is_whole(&self) -> bool {
        self.state == self.with(BlockPart::Whole)
    }

    pub fn has_piece(&self, at: usize) -> bool {
        self.state.is_present && (self.state.pieces_out == 0 || self.kept.get(at) == Some(&true))
    }

    pub fn cost(&self, state: SlotState, draft: &Draft) -> u64 {
        let split = match self.split {
            _ if !state.is_present => return 0,
            Some(split) if state.pieces_out > 0 || state.omitted_argument_mask > 0 => split,
            _ => return draft.size(self.block),
        };
        let block = draft.block(self.block);
        let text = match state.pieces_out {
            0 => block.sent_text().size().weight,
            _ => state.weight + split.weight_of_marks(state.marks),
        };
        let formula = match block.tool() {
            Some(call) => tokens::call_formula(
                text + split.input_weight(state.omitted_argument_mask).unwrap_or(call.input.size().weight),
            ),
            None => tokens::text_formula(text),
        };
        draft.planner.calibrated.of_changed_block(self.block, formula).total()
    }

    /// The fate of a slot that is present and not whole.
    pub fn shortened(&self, draft: &Draft, rule: Rule) -> Option<Fate> {
        let kept = (self.state.pieces_out > 0).then_some(self.kept.as_slice());
        Some(self.split?.fate(draft.block(self.block), kept, self.state.omitted_argument_mask, rule))
    }
}
