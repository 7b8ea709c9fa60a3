//! A plan in the making, which knows its size after every change.

use std::ops::Range;

use foldhash::HashMap;

use super::{Fate, Planner, Protected, Recipe, Rule};
use crate::model::{Block, Content, Conversation, Price, SavedCut, TurnKind};
use crate::{Error, Progress, Result, text};

pub struct Draft<'a> {
    pub planner: &'a Planner,
    pub conversation: &'a Conversation,
    pub progress: &'a Progress,
    pub fates: Vec<Fate>,
    /// What each block costs under its fate.
    pub prices: Vec<Price>,
    /// Why each block is spared, if it is.
    pub protection: Vec<Option<Protected>>,
    /// For each block that is cut to save room, its fate just before. That is what its cut file holds.
    pub uncut: Vec<Option<Fate>>,
    /// The earlier replies that a summary stands for, by the block whose place it took.
    pub joined: HashMap<usize, Vec<usize>>,
    /// The calls that the list names.
    pub listed: Vec<usize>,
    /// The original's own cuts that are still wanted.
    pub carried: Vec<SavedCut>,
    /// One for each of the conversation's turns.
    pub turns: Vec<TurnState>,
    /// How many numbered turns are in the context that is cloned, before any drop.
    pub turn_count: usize,
    /// The index of the first block that `up_to` leaves out.
    pub end: usize,
    /// Whether a compaction is being undone.
    pub restores: bool,
    /// The clone's fixed overhead, with what the client adds again.
    pub overhead: u64,
    pub warnings: Vec<String>,
}

pub struct TurnState {
    pub blocks: Range<usize>,
    /// Its place among the numbered turns in context, from 0. `None` for any other.
    pub index: Option<usize>,
    /// The index that percentages go by: its own, or that of the turn before it.
    pub rank: usize,
    pub cancelled: bool,
    pub pinned: bool,
    pub dropped: bool,
}

impl<'a> Draft<'a> {
    /// Starts from the context that the recipe clones, with nothing cut.
    pub fn new(planner: &'a Planner, recipe: &Recipe, progress: &'a Progress) -> Result<Self> {
        let conversation = planner.conversation();
        let blocks = &conversation.blocks;
        let count = conversation.turn_count();
        let named = [recipe.pin.last(), recipe.drop.last(), recipe.up_to];
        if let Some(turn) = named.into_iter().flatten().find(|turn| !(1..=count).contains(turn)) {
            let count = text::count(count, "turn");
            return Err(Error::invalid(format!("there is no turn {turn}: the session has {count}")));
        }
        let last = conversation.turns.iter().find(|turn| recipe.up_to.is_some() && turn.number() == recipe.up_to);
        let end = last.map_or(blocks.len(), |turn| turn.blocks.end);
        let restores = recipe.restore_compacted && blocks.iter().any(|b| b.forgotten_at.is_some_and(|at| at < end));
        let fate = |(index, block): (usize, &Block)| match block.content {
            _ if index >= end && block.forgotten_at.is_none() => Fate::Drop(Rule::Turns),
            _ if index >= end => Fate::Gone,
            Content::Summary(_) if restores => Fate::Gone,
            _ if !restores && block.forgotten_at.is_some_and(|at| at < end) => Fate::Gone,
            _ => Fate::Keep,
        };
        let fates: Vec<Fate> = blocks.iter().enumerate().map(fate).collect();
        let (turns, turn_count) = turn_states(conversation, recipe, &fates, end)?;
        Ok(Self {
            planner,
            conversation,
            progress,
            prices: (0..blocks.len()).map(|at| fates[at].price(at, &blocks[at], &planner.account)).collect(),
            protection: vec![None; blocks.len()],
            uncut: vec![None; blocks.len()],
            joined: HashMap::default(),
            listed: Vec::new(),
            carried: conversation.cuts.clone(),
            overhead: planner.account.calibration.overhead + planner.account.allowance(conversation, end),
            warnings: Vec::new(),
            fates,
            turns,
            turn_count,
            end,
            restores,
        })
    }

    pub fn block(&self, index: usize) -> &'a Block {
        &self.conversation.blocks[index]
    }

    /// Where a turn stands, from 0 up to 100.
    pub fn position(&self, turn: usize) -> f64 {
        (self.turns[turn].rank * 100) as f64 / self.turn_count.max(1) as f64
    }

    /// Whether a turn is in the oldest `percent`. Short of 100, that spares the newest of several turns.
    pub fn is_among_oldest(&self, turn: usize, percent: f64) -> bool {
        let is_newest = self.turn_count > 1 && self.turns[turn].rank + 1 == self.turn_count;
        self.position(turn) < percent && (percent >= 100.0 || !is_newest)
    }

    /// The surviving blocks of the oldest `percent` of the turns.
    pub fn oldest(&self, percent: f64) -> Vec<usize> {
        let turns = (0..self.turns.len()).filter(|&turn| self.is_among_oldest(turn, percent));
        turns.flat_map(|turn| self.turns[turn].blocks.clone()).filter(|&index| self.fates[index].survives()).collect()
    }

    /// Whether the clone, as it stands, sends a block in some form.
    pub fn sends(&self, index: usize) -> bool {
        self.block(index).sent && self.fates[index].survives()
    }

    /// The blocks that it sends, in order.
    pub fn sent(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.fates.len()).filter(|&index| self.sends(index))
    }

    pub fn is_whole(&self, index: usize) -> bool {
        matches!(self.fates[index], Fate::Keep)
    }

    pub fn size(&self, index: usize) -> u64 {
        self.prices[index].total()
    }

    pub fn size_as(&self, index: usize, fate: &Fate) -> u64 {
        fate.price(index, self.block(index), &self.planner.account).total()
    }

    /// The size of the clone without our own lines.
    pub fn total(&self) -> u64 {
        self.overhead + self.prices.iter().map(|price| price.total()).sum::<u64>()
    }

    /// Changes the fate of a block that survives so far. What it loses is gone for good.
    pub fn set(&mut self, index: usize, fate: Fate) {
        if self.fates[index].survives() {
            self.prices[index] = fate.price(index, self.block(index), &self.planner.account);
            self.fates[index] = fate;
        }
    }

    /// As [`set`](Self::set), but the block is saved in a cut file.
    pub fn cut(&mut self, index: usize, fate: Fate) {
        if self.sends(index) && self.uncut[index].is_none() {
            self.uncut[index] = Some(self.fates[index].clone());
        }
        self.set(index, fate);
    }

    /// A turn, with the cancelled requests that follow it.
    pub fn with_followers(&self, turn: usize) -> Range<usize> {
        turn..turn + 1 + self.turns[turn + 1..].iter().take_while(|next| next.cancelled).count()
    }

    /// The blocks that go with a turn. A compaction's summary belongs to no turn.
    pub fn members(&self, turn: usize) -> impl Iterator<Item = usize> + use<'a> {
        let blocks = &self.conversation.blocks;
        self.turns[turn].blocks.clone().filter(|&index| !matches!(blocks[index].content, Content::Summary(_)))
    }
}

/// Also returns how many numbered turns are in context.
fn turn_states(
    conversation: &Conversation,
    recipe: &Recipe,
    fates: &[Fate],
    end: usize,
) -> Result<(Vec<TurnState>, usize)> {
    let mut turns = Vec::with_capacity(conversation.turns.len());
    let mut count = 0_usize;
    for turn in &conversation.turns {
        let is_prompt = |at: usize| matches!(conversation.blocks[at].content, Content::Prompt(_));
        let has_prompt = turn.blocks.clone().any(|at| is_prompt(at) && fates[at].survives());
        let index = (has_prompt && turn.number().is_some()).then_some(count);
        count += usize::from(index.is_some());
        let pinned = turn.number().filter(|&number| recipe.pin.contains(number));
        if let Some(number) = pinned.filter(|&number| !has_prompt || recipe.drop.contains(number)) {
            let is_left_out = has_prompt || turn.blocks.start >= end;
            let cause = if is_left_out { "left out" } else { "compacted; undo the compaction to keep it" };
            return Err(Error::invalid(format!("turn {number} is pinned, but also {cause}")));
        }
        turns.push(TurnState {
            blocks: turn.blocks.clone(),
            index,
            rank: count.saturating_sub(1),
            cancelled: has_prompt && turn.kind == TurnKind::Cancelled,
            pinned: pinned.is_some(),
            dropped: false,
        });
    }
    Ok((turns, count))
}
