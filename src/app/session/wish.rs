//! What the user has asked of a session's clone so far.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Loaded;
use crate::Result;
use crate::model::{Block, ClonePolicy, Content, ItemId};
use crate::plan::{Band, Preset, Recipe, TurnSet, parse_tokens};
use crate::summarize::Level;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    /// Worked out afresh for each recipe.
    Suggested,
    Tokens(u64),
    Percent(f64),
}

impl Budget {
    /// Reads `80k` or `40%`.
    pub fn parse(typed: &str) -> Option<Self> {
        if let Some(percent) = typed.trim().strip_suffix('%') {
            let percent: f64 = percent.trim().replace(',', ".").parse().ok()?;
            return (percent > 0.0 && percent <= 100.0).then_some(Self::Percent(percent));
        }
        // Nobody means a budget of 80 tokens.
        parse_tokens(typed).ok().map(|tokens| Self::Tokens(if tokens < 1000 { tokens * 1000 } else { tokens }))
    }
}

/// A choice made by hand on a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    Keep,
    Cut,
    Drop,
}

/// A choice made by hand on a turn.
#[derive(Clone, Copy)]
pub enum TurnPick {
    Pin,
    Drop,
    UpTo,
}

#[derive(Clone, PartialEq)]
pub struct Wish {
    /// Without the budget.
    pub recipe: Recipe,
    pub budget: Option<Budget>,
    pub redact: bool,
}

fn fitting() -> Recipe {
    Recipe { keep_prompts: true, strip_thinking: true, ..Recipe::default() }
}

impl Default for Wish {
    fn default() -> Self {
        Self { recipe: fitting(), budget: Some(Budget::Suggested), redact: false }
    }
}

impl Wish {
    /// A preset, or else fitting to the suggested budget. What was chosen by hand stays.
    pub fn choose(&mut self, preset: Option<Preset>) {
        self.recipe = self.with_choices(preset.map_or_else(fitting, Preset::recipe));
        self.budget = preset.is_none().then_some(Budget::Suggested);
    }

    fn with_choices(&self, recipe: Recipe) -> Recipe {
        let Recipe { pin, drop, up_to, restore_compacted, pin_items, cut_items, drop_items, .. } = self.recipe.clone();
        Recipe { pin, drop, up_to, restore_compacted, pin_items, cut_items, drop_items, ..recipe }
    }

    pub fn preset(&self) -> Option<Preset> {
        Preset::ALL.into_iter().find(|preset| self.with_choices(preset.recipe()) == self.recipe)
    }

    /// Where the heavy band and the standard one end. They adjoin, from position 0.
    pub fn band_ends(&self) -> [f64; 2] {
        let end = |level| self.recipe.bands.iter().find(|band| band.level == level).map(|band| band.end);
        let heavy = end(Level::HeavyCompress).unwrap_or(0.0);
        [heavy, end(Level::Compress).unwrap_or(heavy)]
    }

    /// Moves one end, and pushes the other ahead of it.
    pub fn move_band_end(&mut self, which: usize, position: f64) {
        let position = position.round().clamp(0.0, 100.0);
        let [heavy, standard] = self.band_ends();
        let [heavy, standard] =
            if which == 0 { [position, standard.max(position)] } else { [heavy.min(position), position] };
        let bands = [
            Band { start: 0.0, end: heavy, level: Level::HeavyCompress },
            Band { start: heavy, end: standard, level: Level::Compress },
        ];
        self.recipe.bands = bands.into_iter().filter(|band| band.start < band.end).collect();
    }

    fn items(&mut self, pick: Pick) -> &mut BTreeSet<ItemId> {
        match pick {
            Pick::Keep => &mut self.recipe.pin_items,
            Pick::Cut => &mut self.recipe.cut_items,
            Pick::Drop => &mut self.recipe.drop_items,
        }
    }

    pub fn picked(&self, block: &Block) -> Option<Pick> {
        let Recipe { pin_items, cut_items, drop_items, .. } = &self.recipe;
        let sets = [(Pick::Keep, pin_items), (Pick::Cut, cut_items), (Pick::Drop, drop_items)];
        sets.into_iter().find(|(_, items)| items.contains(&block.id())).map(|(pick, _)| pick)
    }

    /// Whether a choice on a block could change the clone.
    pub fn can_pick(&self, loaded: &Loaded, index: usize) -> bool {
        let recipe = &self.recipe;
        let block = &loaded.conversation.blocks[index];
        let turn = loaded.turn_of(index);
        let reaches = |turn: usize| recipe.up_to.is_none_or(|last| turn <= last);
        let is_forgotten = block.compacted_by.is_some_and(|summary| reaches(loaded.turn_of(summary.0)));
        let is_cloned = match block.content {
            Content::Thinking(_) => false,
            Content::Summary(_) => !recipe.restore_compacted && !is_forgotten,
            _ => recipe.restore_compacted || !is_forgotten,
        };
        let is_passing = matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated);
        is_cloned && block.sent && !is_passing && reaches(turn) && !recipe.drop.contains(turn)
    }

    /// Makes a choice on some blocks, or takes it back if the first has it already. Returns whether any can take one.
    pub fn pick(&mut self, pick: Pick, blocks: &[usize], loaded: &Loaded) -> bool {
        let open = blocks.iter().filter(|&&index| self.can_pick(loaded, index));
        let open: Vec<&Block> = open.map(|&index| &loaded.conversation.blocks[index]).collect();
        let Some(first) = open.first() else { return false };
        let takes_back = self.picked(first) == Some(pick);
        for block in open {
            if let Some(earlier) = self.picked(block) {
                self.items(earlier).remove(&block.id());
            }
            if !takes_back {
                self.items(pick).insert(block.id());
            }
        }
        true
    }

    /// Makes a choice on the turn of this number, and with it on `turns`, or takes it back.
    pub fn pick_turns(&mut self, pick: TurnPick, number: usize, turns: RangeInclusive<usize>) {
        let recipe = &mut self.recipe;
        let toggle = |set: &mut TurnSet, opposite: &mut TurnSet| {
            opposite.remove(turns.clone());
            if set.contains(number) { set.remove(turns.clone()) } else { set.insert(turns.clone()) }
        };
        match pick {
            TurnPick::Pin => toggle(&mut recipe.pin, &mut recipe.drop),
            TurnPick::Drop => toggle(&mut recipe.drop, &mut recipe.pin),
            TurnPick::UpTo if recipe.up_to == Some(number) => recipe.up_to = None,
            TurnPick::UpTo => {
                recipe.up_to = Some(number);
                recipe.pin.remove(number + 1..=usize::MAX);
            }
        }
    }

    /// The recipe to plan, with its budget in tokens. Choices on blocks that it does not clone lie dormant. This takes
    /// time in step with the session.
    pub fn resolve(&self, loaded: &Loaded) -> Result<Recipe> {
        let blocks = loaded.conversation.blocks.iter().enumerate();
        let open: foldhash::HashSet<ItemId> =
            blocks.filter(|(index, _)| self.can_pick(loaded, *index)).map(|(_, block)| block.id()).collect();
        let mut recipe = self.recipe.clone();
        for items in [&mut recipe.pin_items, &mut recipe.cut_items, &mut recipe.drop_items] {
            items.retain(|id| open.contains(id));
        }
        recipe.fit = match self.budget {
            None => None,
            Some(Budget::Suggested) => Some(loaded.planner.suggested_budget(&recipe)?),
            Some(Budget::Tokens(tokens)) => Some(tokens),
            Some(Budget::Percent(percent)) => Some((loaded.fullness().tokens as f64 * percent / 100.0) as u64),
        };
        Ok(recipe)
    }
}
