//! What a plan adds up to.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::{Fate, Insertion, InsertionKind, Rule, insertions};
use crate::model::ClonePolicy;
use crate::tokens::{self, Breakdown, Category, Counter, Estimator};

/// The size of a clone, before it is written.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forecast {
    /// The estimator in force.
    pub estimator: Estimator,
    /// The original's context.
    pub before: Breakdown,
    /// The clone's context. It can be the larger when a compaction is undone.
    pub after: Breakdown,
    /// The numbered turns in the context that is cloned.
    pub turns_before: usize,
    /// Those that the clone keeps.
    pub turns_after: usize,
    /// The tokens that each rule saves, in the order of [`Rule`].
    pub savings: Vec<(Rule, u64)>,
    /// The size of each block in the clone.
    pub(crate) blocks: Vec<u64>,
}

impl Forecast {
    pub(super) fn new(draft: &Draft, insertions: &[Insertion], estimator: Estimator) -> Self {
        let counter = Counter { estimator, calibrated: &draft.planner.calibrated };
        let is_model = estimator == Estimator::Model;
        let before = draft.planner.context(estimator);
        let mut after = Breakdown::with_fixed(if is_model { draft.overhead } else { 0 });
        let mut savings = BTreeMap::<Rule, u64>::new();
        let mut blocks = Vec::with_capacity(draft.fates.len());
        let mut logged = counter.fixed();
        for ((index, block), fate) in draft.conversation.indexed_blocks().zip(&draft.fates) {
            let whole = if block.sent { counter.block(index, block) } else { 0 };
            let kept = if !draft.sends(index) {
                0
            } else if is_model {
                draft.size(index)
            } else {
                tokens::plain_size(fate.input_of(block), fate.text_of(block), estimator)
            };
            after += Breakdown::of_block(block, kept);
            logged += if block.in_context() { whole } else { 0 };
            let was_cloned = draft.undoes_compaction || block.compacted_by.is_none_or(|at| at >= draft.end);
            if let Some(rule) = fate.rule()
                && was_cloned
                // Our note and marks are written anew, and what the client adds again is no saving.
                && block.inserted.is_none()
                && !(is_model && block.policy == ClonePolicy::Regenerated)
            {
                *savings.entry(rule).or_default() += whole.saturating_sub(kept);
            }
            blocks.push(kept);
        }
        // What the client sent and never logged is in no clone either.
        *savings.entry(Rule::Passing).or_default() += before.total().saturating_sub(logged);
        savings.retain(|_, saved| *saved > 0);
        for insertion in insertions {
            let side = if insertion.kind == InsertionKind::Opening { Category::User } else { Category::Assistant };
            let size = insertion.text.size();
            let tokens = if is_model { insertions::tokens(draft, size.weight).total() } else { size.tokens(estimator) };
            after += Breakdown::only(side, tokens);
        }
        Self {
            estimator,
            before,
            after,
            turns_before: draft.turn_count + turns_after_the_end(draft),
            turns_after: draft.turns.iter().filter(|turn| turn.ordinal.is_some() && !turn.dropped).count(),
            savings: savings.into_iter().collect(),
            blocks,
        }
    }

    /// The tokens that the clone lacks.
    pub fn removed(&self) -> u64 {
        self.before.total().saturating_sub(self.after.total())
    }

    /// That as a rounded percentage of the original.
    pub fn percent_removed(&self) -> u64 {
        (self.removed() * 100 + self.before.total() / 2).checked_div(self.before.total()).unwrap_or(0)
    }
}

/// How many numbered turns of the context the recipe's `up_to` leaves out.
fn turns_after_the_end(draft: &Draft) -> usize {
    let mut count = 0;
    for (turn, state) in draft.conversation.turns.iter().zip(&draft.turns) {
        let is_left_out = turn.block_indexes().any(|index| matches!(draft.fates[index], Fate::Drop(Rule::Turns)));
        if is_left_out && !state.dropped && turn.number().is_some() && draft.conversation.in_context(turn) {
            count += 1;
        }
    }
    count
}
