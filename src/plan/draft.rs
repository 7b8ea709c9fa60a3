//! A plan in the making, which knows its size after every change.

use foldhash::HashMap;

use super::labels::Label;
use super::{Fate, Planner, Protection, Recipe, Rule, Target};
use crate::model::{
    Block, BlockIndex, BlockTokens, Content, Conversation, Mention, SavedCut, Turn, TurnIndex, TurnKind,
};
use crate::tokens::Estimator;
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
    /// What a mark says of each block that a budget has cut, with the block's label.
    pub mentions: HashMap<BlockIndex, BlockMention>,
    /// The original's own cuts that are still wanted, sorted by number.
    pub inherited_cuts: Vec<SavedCut>,
    /// One for each of the conversation's turns.
    pub turns: Vec<TurnState>,
    /// How many numbered turns are in the context that is cloned, before any drop.
    pub turn_count: usize,
    /// The first block that `up_to` leaves out.
    pub end: BlockIndex,
    /// Whether a compaction is being undone.
    pub undoes_compaction: bool,
    /// The fixed overhead, which is the original's.
    pub overhead: u64,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct BlockMention {
    pub mention: Mention,
    /// Set where the label cannot be made from the block alone.
    pub label: Option<Label>,
}

/// What the plan does with one turn.
pub struct TurnState {
    /// The turn's place among the numbered turns in context, from 0. `None` for any other turn.
    pub ordinal: Option<usize>,
    /// The place that percentages go by. It is like the ordinal, but a prompt that a compaction merely repeats does not
    /// count. A turn that does not count has the rank of the one before it.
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
            _ if block.enters_at.is_some_and(|trim| undoes_compaction || trim >= end) => Fate::Gone,
            _ if index >= end && block.compacted_by.is_none() => Fate::Drop(Rule::Turns),
            _ if index >= end => Fate::Gone,
            Content::Summary(_) if undoes_compaction => Fate::Gone,
            _ if !undoes_compaction && is_compacted(block) => Fate::Gone,
            _ => Fate::Keep,
        };
        let fates: Vec<Fate> = conversation.indexed_blocks().map(fate).collect();
        let (turns, turn_count) = turn_states(conversation, recipe, &fates, end)?;
        // Once a trim is undone, its cuts are only second copies. Those of an earlier clone still have marks.
        let has_marks = conversation.indexed_blocks().any(|(index, block)| block.is_note() && fates[index].survives());
        let is_trim_undone =
            planner.target == Target::Clone && conversation.blocks.iter().any(Block::is_trim) && !has_marks;
        let inherited_cuts = if is_trim_undone { Vec::new() } else { conversation.cuts.clone() };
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
            mentions: HashMap::default(),
            inherited_cuts,
            overhead: planner.context(Estimator::Model).fixed(),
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

    /// How many turns percentages run over.
    fn ranked_turn_count(&self) -> usize {
        self.turns.last().map_or(1, |last| last.rank + 1)
    }

    /// Where a turn stands, from 0 up to 100.
    pub fn position(&self, turn: TurnIndex) -> f64 {
        (self.turns[turn].rank * 100) as f64 / self.ranked_turn_count() as f64
    }

    /// Whether a turn is in the oldest `percent`. Short of 100, that spares the newest of several turns.
    pub fn is_among_oldest(&self, turn: TurnIndex, percent: f64) -> bool {
        let count = self.ranked_turn_count();
        let is_newest = count > 1 && self.turns[turn].rank + 1 == count;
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

    /// The position in `inherited_cuts` of the cut that holds the whole of a block, if an earlier clone made one.
    pub fn inherited_cut(&self, index: BlockIndex) -> Option<usize> {
        let number = self.block(index).cut_number?;
        self.inherited_cuts.binary_search_by_key(&number, |cut| cut.number).ok()
    }

    /// The mark for a block that is cut to nothing but its mark.
    pub fn mark_in_place_of(&self, index: BlockIndex) -> String {
        Label::of_block(self.conversation, index).mark_inside(self.block(index), self.planner.cut_numbers.of_cut(index))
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
    let mut ranked = 0_usize;
    for turn in &conversation.turns {
        let is_prompt = |at: BlockIndex| matches!(conversation.blocks[at].content, Content::Prompt(_));
        let has_prompt = turn.block_indexes().any(|at| is_prompt(at) && fates[at].survives());
        let ordinal = (has_prompt && turn.number().is_some()).then_some(count);
        count += usize::from(ordinal.is_some());
        let work = || turn.block_indexes().filter(|&at| conversation.blocks[at].is_from_model());
        let is_repeated = work().next().is_some() && work().all(|at| matches!(fates[at], Fate::Gone));
        ranked += usize::from(ordinal.is_some() && !is_repeated);
        let pinned = turn.number().filter(|&number| recipe.pin.contains(number));
        if let Some(number) = pinned.filter(|&number| !has_prompt || recipe.drop.contains(number)) {
            let is_left_out = has_prompt || turn.start() >= end;
            let cause = if is_left_out { "left out" } else { "compacted; undo the compaction to keep it" };
            return Err(Error::invalid(format!("turn {number} is pinned, but also {cause}")));
        }
        turns.push(TurnState {
            ordinal,
            rank: ranked.saturating_sub(1),
            cancelled: has_prompt && turn.kind == TurnKind::Cancelled,
            pinned: pinned.is_some(),
            dropped: false,
        });
    }
    Ok((turns, count))
}
