//! Questions that the window asks about a recipe or a plan, so that it need not know the rules of planning.

use std::collections::BTreeMap;

use super::{Fate, Plan, PlannedCut, Planner, Recipe, Rule};
use crate::model::{BlockIndex, ClonePolicy, Content, Conversation, TurnNumber};

impl Planner {
    /// Whether pinning, cutting or dropping a block by its id could change the clone of a recipe. This makes no plan,
    /// so a frame may call it.
    pub(crate) fn can_choose(&self, recipe: &Recipe, index: BlockIndex) -> bool {
        let conversation = self.conversation();
        let block = &conversation.blocks[index];
        let turn_of = |index| conversation.turn_number_at(index).unwrap_or(TurnNumber::FIRST).0;
        let is_in_range = |index| recipe.up_to.is_none_or(|last| turn_of(index) <= last);
        if !block.sent || !is_in_range(index) || recipe.drop.contains(turn_of(index)) {
            return false;
        }
        if matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated) {
            return false;
        }
        // A compaction after the clone's last turn has not happened, as far as the clone knows.
        let is_compacted = block.compacted_by.is_some_and(is_in_range);
        match block.content {
            Content::Thinking(_) => false,
            Content::Summary(_) => !recipe.restore_compacted && !is_compacted,
            _ => recipe.restore_compacted || !is_compacted,
        }
    }
}

impl Plan {
    /// The cut that saves a block to a file, if there is one.
    pub(crate) fn cut_for(&self, block: BlockIndex) -> Option<&PlannedCut> {
        let position = self.cuts.binary_search_by_key(&block, |cut| cut.block).ok()?;
        Some(&self.cuts[position])
    }

    /// The first block of the context that is cloned.
    pub(crate) fn first_block(&self) -> BlockIndex {
        BlockIndex(self.fates.iter().position(|fate| !matches!(fate, Fate::Gone)).unwrap_or(0))
    }

    /// The tokens that neither the clone nor a cut file will hold, by the rule that removes them. `original_tokens`
    /// has the `model` tokens of each block.
    pub(crate) fn permanent_losses(
        &self,
        conversation: &Conversation,
        recipe: &Recipe,
        original_tokens: &[u64],
    ) -> BTreeMap<Rule, u64> {
        // The forecast also counts what the client sent without logging it, which belongs to no block.
        let mut losses: BTreeMap<Rule, u64> =
            self.forecast.savings.iter().copied().filter(|(rule, _)| *rule == Rule::Passing).collect();
        for (index, block) in conversation.indexed_blocks() {
            let was_in_context = block.sent && (recipe.restore_compacted || block.compacted_by.is_none());
            if !was_in_context || block.policy == ClonePolicy::Placeholder {
                continue;
            }
            let cut = self.cut_for(index);
            // What a cut block lost before it was cut, such as its pictures, is in no file.
            let rule = match cut {
                Some(cut) => cut.before_cut.as_ref().and_then(Fate::rule),
                None => self.fates[index].rule(),
            };
            if let Some(rule) = rule
                && !matches!(rule, Rule::Passing | Rule::Summaries)
            {
                let held = self.forecast.blocks[index] + cut.map_or(0, |cut| cut.tokens);
                *losses.entry(rule).or_default() += original_tokens[index].saturating_sub(held);
            }
        }
        losses
    }
}
