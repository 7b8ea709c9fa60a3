//! A plan in the making, which knows its size after every change.

use foldhash::HashMap;

use super::{Fate, Planner, Protection, Recipe, Rule};
use crate::model::{Block, BlockIndex, BlockTokens, Content, Conversation, SavedCut, Turn, TurnIndex, TurnKind};
use crate::{Error, Progress, Result, text};

/// Each list that is not described otherwise has one entry for each of the conversation's blocks.
pub struct Draft<'a> {
    pub planner: &'a Planner,
    pub conversation: &'a Conversation,
    pub progress: &'a Progress,
    pub fates: Vec<Fate>,
    /// What each block costs under its fate.
    pub block_tokens: Vec<BlockTokens>,
    /// Why each block is spared, if it is.
    pub protection: Vec<Option<Protection>>,
    /// For each block that is cut to save room, its fate just before. That is what its cut file holds.
    pub before_cut: Vec<Option<Fate>>,
    /// The earlier replies that a summary stands for, by the block whose place it took.
    pub summarised_with: HashMap<BlockIndex, Vec<BlockIndex>>,
    /// The calls that the list names.
    pub listed: Vec<BlockIndex>,
    /// The original's own cuts that are still wanted.
    pub inherited_cuts: Vec<SavedCut>,
    /// One for each of the conversation's turns.
    pub turns: Vec<TurnState>,
    /// How many numbered turns are in the context that is cloned, before any drop.
    pub turn_count: usize,
    /// The first block that `up_to` leaves out.
    pub end: BlockIndex,
    /// Whether a compaction is being undone.
    pub undoes_compaction: bool,
    /// The clone's fixed overhead, with what the client adds again.
    pub overhead: u64,
    pub warnings: Vec<String>,
}

/// What the plan does with one turn.
pub struct TurnState {
    /// The turn's place among the numbered turns in context, from 0. `None` for any other turn.
    pub ordinal: Option<usize>,
    /// The ordinal that percentages go by: the turn's own, or else that of the turn before it.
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
        let end = last.map_or(conversation.end(), Turn::end);
        let is_compacted = |block: &Block| block.compacted_by.is_some_and(|summary| summary < end);
        let undoes_compaction = recipe.restore_compacted && blocks.iter().any(is_compacted);
        let fate = |(index, block): (BlockIndex, &Block)| match block.content {
            _ if index >= end && block.compacted_by.is_none() => Fate::Drop(Rule::Turns),
            _ if index >= end => Fate::Gone,
            Content::Summary(_) if undoes_compaction => Fate::Gone,
            _ if !undoes_compaction && is_compacted(block) => Fate::Gone,
            _ => Fate::Keep,
        };
        let fates: Vec<Fate> = conversation.indexed_blocks().map(fate).collect();
        let (turns, turn_count) = turn_states(conversation, recipe, &fates, end)?;
        Ok(Self {
            planner,
            conversation,
            progress,
            block_tokens: conversation
                .indexed_blocks()
                .map(|(index, block)| fates[index].tokens(index, block, &planner.calibrated))
                .collect(),
            protection: vec![None; blocks.len()],
            before_cut: vec![None; blocks.len()],
            summarised_with: HashMap::default(),
            listed: Vec::new(),
            inherited_cuts: conversation.cuts.clone(),
            overhead: planner.calibrated.calibration.overhead
                + planner.calibrated.unlogged_allowance(conversation, end),
            warnings: Vec::new(),
            fates,
            turns,
            turn_count,
            end,
            undoes_compaction,
        })
    }

    pub fn block(&self, index: BlockIndex) -> &'a Block {
        &self.conversation.blocks[index]
    }

    pub fn turn_indexes(&self) -> impl DoubleEndedIterator<Item = TurnIndex> + use<> {
        TurnIndex::each(0..self.turns.len())
    }

    /// Where a turn stands, from 0 up to 100.
    pub fn position(&self, turn: TurnIndex) -> f64 {
        (self.turns[turn].rank * 100) as f64 / self.turn_count.max(1) as f64
    }

    /// Whether a turn is in the oldest `percent`. Short of 100, that spares the newest of several turns.
    pub fn is_among_oldest(&self, turn: TurnIndex, percent: f64) -> bool {
        let is_newest = self.turn_count > 1 && self.turns[turn].rank + 1 == self.turn_count;
        self.position(turn) < percent && (percent >= 100.0 || !is_newest)
    }

    /// The surviving blocks of the oldest `percent` of the turns.
    pub fn oldest(&self, percent: f64) -> Vec<BlockIndex> {
        let turns = self.turn_indexes().filter(|&turn| self.is_among_oldest(turn, percent));
        turns
            .flat_map(|turn| self.conversation.turns[turn].block_indexes())
            .filter(|&index| self.fates[index].survives())
            .collect()
    }

    /// Whether the clone, as it stands, sends a block in some form.
    pub fn sends(&self, index: BlockIndex) -> bool {
        self.block(index).sent && self.fates[index].survives()
    }

    /// The blocks that the clone sends, in order.
    pub fn sent(&self) -> impl DoubleEndedIterator<Item = BlockIndex> {
        self.conversation.block_indexes().filter(|&index| self.sends(index))
    }

    pub fn is_whole(&self, index: BlockIndex) -> bool {
        matches!(self.fates[index], Fate::Keep)
    }

    pub fn size(&self, index: BlockIndex) -> u64 {
        self.block_tokens[index].total()
    }

    pub fn size_as(&self, index: BlockIndex, fate: &Fate) -> u64 {
        fate.tokens(index, self.block(index), &self.planner.calibrated).total()
    }

    /// The size of the clone without our own lines.
    pub fn total(&self) -> u64 {
        self.overhead + self.block_tokens.iter().map(|tokens| tokens.total()).sum::<u64>()
    }

    /// Changes the fate of a block that survives so far. What it loses is gone for good.
    pub fn set(&mut self, index: BlockIndex, fate: Fate) {
        if self.fates[index].survives() {
            self.block_tokens[index] = fate.tokens(index, self.block(index), &self.planner.calibrated);
            self.fates[index] = fate;
        }
    }

    /// As [`set`](Self::set), but the block is saved in a cut file.
    pub fn cut(&mut self, index: BlockIndex, fate: Fate) {
        if self.sends(index) && self.before_cut[index].is_none() {
            self.before_cut[index] = Some(self.fates[index].clone());
        }
        self.set(index, fate);
    }

    /// A turn, with the cancelled requests that follow it.
    pub fn with_cancelled_followers(&self, turn: TurnIndex) -> impl Iterator<Item = TurnIndex> + use<> {
        let followers = self.turns[turn.0 + 1..].iter().take_while(|next| next.cancelled).count();
        TurnIndex::each(turn.0..turn.0 + 1 + followers)
    }

    /// The blocks that go with a turn. A compaction's summary belongs to no turn.
    pub fn own_blocks(&self, turn: TurnIndex) -> impl Iterator<Item = BlockIndex> + use<'a> {
        let blocks = &self.conversation.blocks;
        self.conversation.turns[turn]
            .block_indexes()
            .filter(|&index| !matches!(blocks[index].content, Content::Summary(_)))
    }
}

/// Also returns how many numbered turns are in context.
fn turn_states(
    conversation: &Conversation,
    recipe: &Recipe,
    fates: &[Fate],
    end: BlockIndex,
) -> Result<(Vec<TurnState>, usize)> {
    let mut turns = Vec::with_capacity(conversation.turns.len());
    let mut count = 0_usize;
    for turn in &conversation.turns {
        let is_prompt = |at: BlockIndex| matches!(conversation.blocks[at].content, Content::Prompt(_));
        let has_prompt = turn.block_indexes().any(|at| is_prompt(at) && fates[at].survives());
        let ordinal = (has_prompt && turn.number().is_some()).then_some(count);
        count += usize::from(ordinal.is_some());
        let pinned = turn.number().filter(|&number| recipe.pin.contains(number));
        if let Some(number) = pinned.filter(|&number| !has_prompt || recipe.drop.contains(number)) {
            let is_left_out = has_prompt || turn.start() >= end;
            let cause = if is_left_out { "left out" } else { "compacted; undo the compaction to keep it" };
            return Err(Error::invalid(format!("turn {number} is pinned, but also {cause}")));
        }
        turns.push(TurnState {
            ordinal,
            rank: count.saturating_sub(1),
            cancelled: has_prompt && turn.kind == TurnKind::Cancelled,
            pinned: pinned.is_some(),
            dropped: false,
        });
    }
    Ok((turns, count))
}
