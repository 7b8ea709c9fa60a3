//! What a plan adds up to.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::{Fate, Insertion, InsertionKind, Rule};
use crate::tokens::{Breakdown, Category, Counter, Estimator};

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
    pub(super) fn new(draft: &Draft, insertions: &[Insertion], counter: Counter) -> Self {
        let mut before = Breakdown::with_fixed(counter.fixed());
        let mut after = before;
        let mut savings = BTreeMap::<Rule, u64>::new();
        let mut blocks = Vec::with_capacity(draft.fates.len());
        for (block, fate) in draft.conversation.blocks.iter().zip(&draft.fates) {
            let whole = Fate::Keep.tokens(block, counter);
            let kept = if matches!(fate, Fate::Keep) { whole } else { fate.tokens(block, counter) };
            before += Breakdown::only(Category::of(block), if block.in_context() { whole } else { 0 });
            after += Breakdown::only(Category::of(block), kept);
            if let Some(rule) = fate.rule().filter(|_| kept < whole) {
                *savings.entry(rule).or_default() += whole - kept;
            }
            blocks.push(kept);
        }
        for insertion in insertions {
            let side = if insertion.kind == InsertionKind::Opening { Category::User } else { Category::Assistant };
            after += Breakdown::only(side, counter.text(&insertion.text));
        }
        let is_cut_short = |turn: &&super::draft::TurnState| {
            turn.blocks.clone().any(|at| matches!(draft.fates[at], Fate::Drop(Rule::Turns))) && !turn.dropped
        };
        let numbered = draft.turns.iter().zip(&draft.conversation.turns).filter(|(_, turn)| turn.number().is_some());
        let later = numbered.filter(|(state, turn)| is_cut_short(state) && draft.conversation.in_context(turn)).count();
        Self {
            estimator: counter.estimator,
            before,
            after,
            turns_before: draft.turn_count + later,
            turns_after: draft.turns.iter().filter(|turn| turn.index.is_some() && !turn.dropped).count(),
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
