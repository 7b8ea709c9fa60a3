//! Where a session's tokens went: by block, by turn and in all.

use std::ops::{AddAssign, SubAssign};

use rayon::prelude::*;

use super::{Counter, Estimator};
use crate::model::{Block, Calibration, Content, Conversation};

/// The four kinds of content that the charts tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Category {
    /// Prompts, and what the client adds on their side.
    User,
    /// Replies.
    Assistant,
    /// Reasoning.
    Thinking,
    /// Calls and results.
    Tool,
}

impl Category {
    /// In stacking order.
    pub const ALL: [Self; 4] = [Self::User, Self::Assistant, Self::Thinking, Self::Tool];

    /// The name used in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Thinking => "thinking",
            Self::Tool => "tool",
        }
    }

    /// The category that a block counts under.
    pub fn of(block: &Block) -> Self {
        match block.content {
            Content::Reply(_) | Content::Notice(_) => Self::Assistant,
            Content::Thinking(_) => Self::Thinking,
            Content::Tool(_) | Content::Opaque(_) => Self::Tool,
            _ => Self::User,
        }
    }
}

/// Tokens by category, with the fixed overhead apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Breakdown {
    fixed: u64,
    by_category: [u64; 4],
}

impl Breakdown {
    pub(crate) fn with_fixed(fixed: u64) -> Self {
        Self { fixed, ..Self::default() }
    }

    pub(crate) fn only(category: Category, tokens: u64) -> Self {
        let mut breakdown = Self::default();
        breakdown.by_category[category as usize] = tokens;
        breakdown
    }

    /// The tokens of one category.
    pub fn get(&self, category: Category) -> u64 {
        self.by_category[category as usize]
    }

    /// The system prompt and tool definitions. Zero except in a context under the `model` estimator.
    pub fn fixed(&self) -> u64 {
        self.fixed
    }

    /// Everything, the fixed overhead included.
    pub fn total(&self) -> u64 {
        self.fixed + self.by_category.iter().sum::<u64>()
    }
}

impl AddAssign for Breakdown {
    fn add_assign(&mut self, other: Self) {
        self.fixed += other.fixed;
        self.by_category.iter_mut().zip(other.by_category).for_each(|(mine, theirs)| *mine += theirs);
    }
}

impl SubAssign for Breakdown {
    fn sub_assign(&mut self, other: Self) {
        self.fixed = self.fixed.saturating_sub(other.fixed);
        self.by_category
            .iter_mut()
            .zip(other.by_category)
            .for_each(|(mine, theirs)| *mine = mine.saturating_sub(theirs));
    }
}

/// The figures of one turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TurnTokens {
    /// What the turn added. It holds thinking even where that is never sent, and no compaction's summary.
    pub own: Breakdown,
    /// The context at the end of the turn.
    pub context: Breakdown,
    /// The context just before a compaction in this turn reset it.
    pub before_compaction: Option<Breakdown>,
    /// The running total of `own` since the last compaction, on top of what that left and the fixed overhead.
    /// A compaction shows from the next turn on.
    pub cumulative: Breakdown,
}

/// A session counted with one estimator.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ledger {
    /// The estimator in force.
    pub estimator: Estimator,
    /// The size of each of [`Conversation::blocks`]. Zero for what is never sent, thinking excepted.
    pub blocks: Vec<u64>,
    /// The figures of each of [`Conversation::turns`].
    pub turns: Vec<TurnTokens>,
    /// What the client would send if the session were resumed now.
    pub context: Breakdown,
    /// The API's last count, reply included, unless a compaction has outdated it.
    pub recorded: Option<u64>,
    /// Whether `model` rests on recorded usage, rather than on the formula alone.
    pub anchored: bool,
    /// The model's context window. Compare it only with `model` tokens.
    pub window: u64,
}

impl Ledger {
    /// Counts a session. The first count of a session measures all its text, on every core.
    pub fn new(conversation: &Conversation, estimator: Estimator) -> Self {
        Self::measure(conversation);
        Self::counted(conversation, Counter { estimator, calibration: Calibration::of(conversation) })
    }

    pub(crate) fn measure(conversation: &Conversation) {
        conversation.blocks.par_iter().with_min_len(256).for_each(|block| _ = Counter::FORMULA.block(block));
    }

    pub(crate) fn counted(conversation: &Conversation, counter: Counter) -> Self {
        let counts = |block: &Block| block.sent || Category::of(block) == Category::Thinking;
        let blocks: Vec<u64> =
            conversation.blocks.iter().map(|b| if counts(b) { counter.block(b) } else { 0 }).collect();
        let mut context = Breakdown::with_fixed(counter.fixed());
        let mut running = context;
        let mut forgotten = foldhash::HashMap::<usize, Breakdown>::default();
        let mut turns = Vec::with_capacity(conversation.turns.len());
        let mut last_summary = None;
        for turn in &conversation.turns {
            let (mut own, mut before_compaction, mut peak) = (Breakdown::default(), None, None);
            for (index, block) in turn.blocks.clone().zip(conversation.blocks_of(turn)) {
                let size = Breakdown::only(Category::of(block), blocks[index]);
                if !matches!(block.content, Content::Summary(_)) {
                    own += size;
                } else if let Some(gone) = forgotten.remove(&index) {
                    before_compaction.get_or_insert(context);
                    peak.get_or_insert(running);
                    context -= gone;
                    running = context;
                    last_summary = Some(index);
                }
                if block.forgotten_at.is_some_and(|at| at < index) {
                    continue;
                }
                running += size;
                if block.sent {
                    context += size;
                    if let Some(at) = block.forgotten_at {
                        *forgotten.entry(at).or_default() += size;
                    }
                }
            }
            turns.push(TurnTokens { own, context, before_compaction, cumulative: peak.unwrap_or(running) });
        }
        if let Some(last) = turns.last_mut() {
            last.cumulative = running;
        }
        let current = conversation.usage.last().filter(|usage| Some(usage.before) > last_summary);
        let Calibration { anchored, window, .. } = counter.calibration;
        let recorded = current.map(|usage| usage.input + usage.output);
        Self { estimator: counter.estimator, blocks, turns, context, recorded, anchored, window }
    }

    /// The indexes of the largest blocks in context, largest first.
    pub fn largest(&self, conversation: &Conversation, most: usize) -> Vec<usize> {
        let in_context =
            conversation.blocks.iter().zip(&self.blocks).enumerate().filter(|(_, (b, n))| b.in_context() && **n > 0);
        let mut found: Vec<_> = in_context.map(|(index, (_, &tokens))| (std::cmp::Reverse(tokens), index)).collect();
        found.sort_unstable();
        found.into_iter().take(most).map(|(_, index)| index).collect()
    }
}
