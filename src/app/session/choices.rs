//! What the user has asked of a session's clone so far.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::LoadedSession;
use super::bands::BandKind;
use crate::Result;
use crate::model::recipe::Budget;
use crate::model::{Block, BlockIndex, ItemId, TurnNumber};
use crate::plan::{Band, Preset, Recipe, TurnSet};
use crate::summarize::Level;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BudgetChoice {
    /// The planner's suggestion, which follows the rest of the recipe.
    Suggested,
    Chosen(Budget),
}

/// A choice made by hand on a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockChoice {
    Keep,
    Cut,
    Drop,
}

/// A choice made by hand on a turn.
#[derive(Clone, Copy)]
pub enum TurnChoice {
    Pin,
    Drop,
    UpTo,
}

#[derive(Clone, PartialEq)]
pub struct CloneChoices {
    /// The recipe without its budget, which [`resolve`](Self::resolve) fills in.
    pub recipe: Recipe,
    pub budget: Option<BudgetChoice>,
    pub redact: bool,
}

/// The recipe that goes with a budget.
fn budget_recipe() -> Recipe {
    Recipe { keep_prompts: true, strip_thinking: true, ..Recipe::default() }
}

impl Default for CloneChoices {
    fn default() -> Self {
        Self { recipe: budget_recipe(), budget: Some(BudgetChoice::Suggested), redact: false }
    }
}

impl CloneChoices {
    /// Switches to a preset, with no budget. What was chosen by hand stays.
    pub fn use_preset(&mut self, preset: Preset) {
        self.recipe = self.with_manual_choices(preset.recipe());
        self.budget = None;
    }

    /// Takes back a preset's rules, and fits the suggested budget. What was chosen by hand stays.
    pub fn clear_preset(&mut self) {
        self.recipe = self.with_manual_choices(budget_recipe());
        self.budget = Some(BudgetChoice::Suggested);
    }

    /// The original turns did not fit, so undoing a compaction always takes a budget.
    pub fn set_undo(&mut self, undoes: bool) {
        self.recipe.restore_compacted = undoes;
        if undoes {
            self.budget.get_or_insert(BudgetChoice::Suggested);
        }
    }

    /// Adds to a recipe the choices that the user has made on turns and blocks.
    fn with_manual_choices(&self, recipe: Recipe) -> Recipe {
        let Recipe { pin, drop, up_to, restore_compacted, pin_items, cut_items, drop_items, .. } = self.recipe.clone();
        Recipe { pin, drop, up_to, restore_compacted, pin_items, cut_items, drop_items, ..recipe }
    }

    pub fn preset(&self) -> Option<Preset> {
        Preset::ALL.into_iter().find(|preset| self.with_manual_choices(preset.recipe()) == self.recipe)
    }

    /// The positions that a band covers, in percent. The range is empty if the recipe lacks the band.
    pub fn band_range(&self, kind: BandKind) -> Range<f64> {
        let end = |level| self.recipe.bands.iter().find(|band| band.level == level).map(|band| band.end);
        let heavy_end = end(Level::HeavyCompress).unwrap_or(0.0);
        match kind {
            BandKind::Heavy => 0.0..heavy_end,
            BandKind::Standard => heavy_end..end(Level::Compress).unwrap_or(heavy_end),
        }
    }

    /// Moves the end of one band, and pushes the end of the other ahead of it.
    pub fn move_band_end(&mut self, kind: BandKind, position: f64) {
        let position = position.round().clamp(0.0, 100.0);
        let (heavy, standard) = match kind {
            BandKind::Heavy => (position, self.band_range(BandKind::Standard).end.max(position)),
            BandKind::Standard => (self.band_range(BandKind::Heavy).end.min(position), position),
        };
        let bands = [
            Band { start: 0.0, end: heavy, level: Level::HeavyCompress },
            Band { start: heavy, end: standard, level: Level::Compress },
        ];
        self.recipe.bands = bands.into_iter().filter(|band| band.start < band.end).collect();
    }

    fn items(&mut self, choice: BlockChoice) -> &mut BTreeSet<ItemId> {
        match choice {
            BlockChoice::Keep => &mut self.recipe.pin_items,
            BlockChoice::Cut => &mut self.recipe.cut_items,
            BlockChoice::Drop => &mut self.recipe.drop_items,
        }
    }

    pub fn choice_for(&self, block: &Block) -> Option<BlockChoice> {
        let Recipe { pin_items, cut_items, drop_items, .. } = &self.recipe;
        let sets = [(BlockChoice::Keep, pin_items), (BlockChoice::Cut, cut_items), (BlockChoice::Drop, drop_items)];
        sets.into_iter().find(|(_, items)| items.contains(&block.id())).map(|(choice, _)| choice)
    }

    /// Whether a choice on a block could change the clone.
    pub fn can_choose(&self, loaded: &LoadedSession, index: BlockIndex) -> bool {
        loaded.can_clone() && loaded.planner.can_choose(&self.recipe, index)
    }

    /// Makes a choice on some blocks, or takes it back if the first has it already.
    pub fn toggle_blocks(&mut self, choice: BlockChoice, blocks: &[BlockIndex], loaded: &LoadedSession) {
        let choosable = blocks.iter().filter(|&&index| self.can_choose(loaded, index));
        let choosable: Vec<&Block> = choosable.map(|&index| &loaded.conversation.blocks[index]).collect();
        let Some(first) = choosable.first() else { return };
        let takes_back = self.choice_for(first) == Some(choice);
        for block in choosable {
            if let Some(earlier) = self.choice_for(block) {
                self.items(earlier).remove(&block.id());
            }
            if !takes_back {
                self.items(choice).insert(block.id());
            }
        }
    }

    /// Makes a choice on the `clicked` turn, or takes it back. Pinning and dropping apply to all of `turns`.
    pub fn toggle_turns(&mut self, choice: TurnChoice, clicked: TurnNumber, turns: RangeInclusive<TurnNumber>) {
        // A recipe is public, so it has plain numbers.
        let number = clicked.0;
        let turns = turns.start().0..=turns.end().0;
        let recipe = &mut self.recipe;
        let toggle = |set: &mut TurnSet, opposite: &mut TurnSet| {
            opposite.remove(turns.clone());
            if set.contains(number) { set.remove(turns.clone()) } else { set.insert(turns.clone()) }
        };
        match choice {
            TurnChoice::Pin => toggle(&mut recipe.pin, &mut recipe.drop),
            TurnChoice::Drop => toggle(&mut recipe.drop, &mut recipe.pin),
            TurnChoice::UpTo if recipe.up_to == Some(number) => recipe.up_to = None,
            TurnChoice::UpTo => {
                recipe.up_to = Some(number);
                recipe.pin.remove(number + 1..=usize::MAX);
            }
        }
    }

    /// The recipe to plan, with its budget in tokens. It leaves out choices on blocks that are not cloned, which
    /// the planner would refuse. This visits every block, so it belongs in a job.
    pub fn resolve(&self, loaded: &LoadedSession) -> Result<Recipe> {
        let blocks = loaded.conversation.indexed_blocks();
        let choosable: foldhash::HashSet<ItemId> =
            blocks.filter(|(index, _)| self.can_choose(loaded, *index)).map(|(_, block)| block.id()).collect();
        let mut recipe = self.recipe.clone();
        for items in [&mut recipe.pin_items, &mut recipe.cut_items, &mut recipe.drop_items] {
            items.retain(|id| choosable.contains(id));
        }
        recipe.fit = match self.budget {
            None => None,
            Some(BudgetChoice::Suggested) => Some(loaded.planner.suggested_budget(&recipe)?),
            Some(BudgetChoice::Chosen(budget)) => Some(budget.in_tokens(loaded.fullness().tokens)),
        };
        Ok(recipe)
    }
}
