//! The marks that stand where the model's blocks were cut whole, one for each run of them.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::super::draft::Draft;
use super::super::insertions::{self, Insertion, InsertionKind};
use crate::model::BlockIndex;
use crate::model::marks;
use crate::model::size::TextSize;

pub struct RunMarks {
    /// The slots that are present. A run lies between two of them.
    present: BTreeSet<usize>,
    slots: usize,
    /// The slot and the block of each of the model's blocks, in order.
    answers: Vec<(usize, BlockIndex)>,
    /// What a mark costs, by the digits of its first number, and of its last if it has two.
    costs: Vec<Vec<u64>>,
}

/// The most digits that a number has.
const DIGITS: u32 = 10;

impl RunMarks {
    /// With every slot absent. `blocks` gives each slot's block.
    pub fn new(blocks: &[BlockIndex], draft: &Draft) -> Self {
        let answers = blocks.iter().copied().enumerate().filter(|&(_, block)| draft.block(block).is_from_model());
        // A mark's cost depends only on how many digits its numbers have, so one example stands for each pair of lengths.
        let cost = |first: u32, last: u32| {
            let first_number = 10_u32.pow(first);
            let last_number = last.checked_sub(1).map_or(first_number, |digits| 10_u32.pow(digits) + 1);
            insertions::tokens(
                draft,
                TextSize::measure(&marks::run(RangeInclusive::new(first_number, last_number))).weight,
            )
            .total()
        };
        let costs = (0..DIGITS).map(|first| (0..=DIGITS).map(|last| cost(first, last)).collect()).collect();
        Self { present: BTreeSet::new(), slots: blocks.len(), answers: answers.collect(), costs }
    }

    /// The first and the last of the model's blocks among some slots.
    fn ends(&self, slots: Range<usize>) -> Option<(BlockIndex, BlockIndex)> {
        let from = self.answers.partition_point(|&(slot, _)| slot < slots.start);
        let within = &self.answers[from..self.answers.partition_point(|&(slot, _)| slot < slots.end).max(from)];
        Some((within.first()?.1, within.last()?.1))
    }

    pub fn cost(&self, slots: Range<usize>, draft: &Draft) -> u64 {
        let Some((first, last)) = self.ends(slots) else { return 0 };
        let more_digits = |block: BlockIndex| draft.planner.cut_numbers.fresh(block).max(1).ilog10() as usize;
        self.costs[more_digits(first)][if first == last { 0 } else { more_digits(last) + 1 }]
    }

    /// What the marks cost with a slot absent, and with it present.
    pub fn around(&self, slot: usize, draft: &Draft) -> (u64, u64) {
        let start = self.present.range(..slot).next_back().map_or(0, |before| before + 1);
        let end = self.present.range(slot + 1..).next().copied().unwrap_or(self.slots);
        (self.cost(start..end, draft), self.cost(start..slot, draft) + self.cost(slot + 1..end, draft))
    }

    pub fn set(&mut self, slot: usize, is_present: bool) {
        let _ = if is_present { self.present.insert(slot) } else { self.present.remove(&slot) };
    }

    pub fn insertions(&self, draft: &Draft) -> Vec<Insertion> {
        let mut found = Vec::new();
        let mut start = 0;
        for end in self.present.iter().copied().chain([self.slots]) {
            if let Some((first, last)) = self.ends(start..end) {
                let cut_numbers = &draft.planner.cut_numbers;
                let text = marks::run(cut_numbers.fresh(first)..=cut_numbers.fresh(last));
                found.push(Insertion::new(first, InsertionKind::Run, text.into()));
            }
            start = end + 1;
        }
        found
    }
}
