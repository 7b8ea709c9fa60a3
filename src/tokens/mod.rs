//! The estimators. Nothing else counts tokens.

mod calibrated;
mod formula;
mod ledger;
mod requests;

pub(crate) use calibrated::CalibratedTokens;
pub(crate) use formula::{call_formula, text_formula};
pub(crate) use ledger::StepTokens;
pub use ledger::{Breakdown, Category, Ledger, TurnTokens};
#[doc(hidden)]
pub use requests::{Growth, growth};

pub use crate::model::size::Estimator;
use crate::model::{Block, BlockIndex, Text};

/// The `chars` estimate of a text: `ceil(characters / 4)`.
pub(crate) fn by_chars(text: &str) -> u64 {
    (text.chars().count() as u64).div_ceil(4)
}

/// An estimator, with the calibration of the session that it counts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Counter<'a> {
    pub estimator: Estimator,
    pub calibrated: &'a CalibratedTokens,
}

impl Counter<'_> {
    /// What every request holds beside the conversation. Only `model` counts it.
    pub fn fixed(self) -> u64 {
        if self.estimator == Estimator::Model { self.calibrated.calibration.overhead } else { 0 }
    }

    /// What a step's request held beyond, or short of, what the file holds. Only `model` counts it.
    pub fn unlogged(self, step: usize) -> i64 {
        if self.estimator == Estimator::Model { self.calibrated.unlogged[step] } else { 0 }
    }

    /// The size of the block at an index, if it is sent.
    pub fn block(self, index: BlockIndex, block: &Block) -> u64 {
        match self.estimator {
            Estimator::Model => self.calibrated.block_tokens[index].total(),
            plain => plain_size(block.tool().map(|call| &call.input), block.sent_text(), plain),
        }
    }
}

/// The size of a text, with a call's input if it is a result, under an estimator that counts only text.
pub(crate) fn plain_size(input: Option<&Text>, text: &Text, estimator: Estimator) -> u64 {
    input.map_or(0, |input| input.size().tokens(estimator)) + text.size().tokens(estimator)
}
