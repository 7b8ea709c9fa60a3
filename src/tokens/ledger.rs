//! Where a session's tokens went: by block, by turn and in all.

use std::ops::{AddAssign, SubAssign};

use super::{CalibratedTokens, Counter, Estimator};
use crate::model::{Block, BlockIndex, Calibration, ClonePolicy, Content, Conversation};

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
    injected: u64,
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

    /// Some tokens, under the category of a block.
    pub(crate) fn of_block(block: &Block, tokens: u64) -> Self {
        let is_injected = matches!(block.content, Content::Injected { .. } | Content::Summary(_));
        Self { injected: if is_injected { tokens } else { 0 }, ..Self::only(Category::of(block), tokens) }
    }

    /// Adds what requests held beyond the file, as injected text. What a client leaves out is first old thinking, and
    /// then old results.
    pub(crate) fn with_unlogged(mut self, tokens: i64) -> Self {
        let added = tokens.max(0).unsigned_abs();
        let mut left_out = tokens.min(0).unsigned_abs();
        self += Self { injected: added, ..Self::only(Category::User, added) };
        for category in [Category::Thinking, Category::Tool, Category::Assistant, Category::User] {
            let own = &mut self.by_category[category as usize];
            let part = left_out.min(*own);
            *own -= part;
            left_out -= part;
        }
        Self { injected: self.injected.min(self.get(Category::User)), ..self }
    }

    /// The part of [`Category::User`] that nobody typed.
    pub fn injected(&self) -> u64 {
        self.injected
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
        self.injected += other.injected;
        for (mine, theirs) in self.by_category.iter_mut().zip(other.by_category) {
            *mine += theirs;
        }
    }
}

impl SubAssign for Breakdown {
    fn sub_assign(&mut self, other: Self) {
        self.fixed = self.fixed.saturating_sub(other.fixed);
        self.injected = self.injected.saturating_sub(other.injected);
        for (mine, theirs) in self.by_category.iter_mut().zip(other.by_category) {
            *mine = mine.saturating_sub(theirs);
        }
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
    /// False when the window is a guess from the model's name.
    pub window_stated: bool,
    pub(crate) steps: Vec<StepTokens>,
}

/// The figures of one step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StepTokens {
    /// What its request held.
    pub context: Breakdown,
    /// What the API counted for that.
    pub recorded: Option<u64>,
}

/// A context as a walk through the session finds it.
#[derive(Clone, Copy, Default)]
struct RunningContext {
    blocks: Breakdown,
    unlogged: i64,
}

impl RunningContext {
    fn sum(self) -> Breakdown {
        self.blocks.with_unlogged(self.unlogged)
    }
}

impl Ledger {
    /// Counts a session. The first count of a session measures all its text, on every core.
    pub fn new(conversation: &Conversation, estimator: Estimator) -> Self {
        Self::with_counter(conversation, Counter { estimator, calibrated: &CalibratedTokens::new(conversation) })
    }

    pub(crate) fn with_counter(conversation: &Conversation, counter: Counter) -> Self {
        let size = |(index, block): (BlockIndex, &Block)| {
            if block.sent || Category::of(block) == Category::Thinking { counter.block(index, block) } else { 0 }
        };
        let blocks: Vec<u64> = conversation.indexed_blocks().map(size).collect();
        let mut context = RunningContext { blocks: Breakdown::with_fixed(counter.fixed()), unlogged: 0 };
        // Unlike the context, this also counts thinking that is never sent.
        let mut running = context;
        // What each summary will take out of the context when the walk reaches it.
        let mut compacted = foldhash::HashMap::<BlockIndex, Breakdown>::default();
        // What each trim will put into it.
        let mut entering = foldhash::HashMap::<BlockIndex, Breakdown>::default();
        let mut turns = Vec::with_capacity(conversation.turns.len());
        let mut steps = Vec::with_capacity(conversation.steps.len());
        let mut last_summary = None;
        for turn in &conversation.turns {
            let mut own = RunningContext::default();
            let mut before_compaction = None;
            let mut peak = None;
            // A step that produced nothing can start where its turn ends.
            for index in turn.block_indexes().chain([turn.end()]) {
                while let Some(step) = conversation.steps.get(steps.len()).filter(|step| step.start <= index) {
                    for tally in [&mut own, &mut context, &mut running] {
                        tally.unlogged += counter.unlogged(steps.len());
                    }
                    steps.push(StepTokens { context: context.sum(), recorded: step.usage.input });
                }
                if index == turn.end() {
                    break;
                }
                let block = &conversation.blocks[index];
                let size = Breakdown::of_block(block, blocks[index]);
                if let Some(trim) = block.enters_at {
                    if block.sent {
                        *entering.entry(trim).or_default() += size;
                        if let Some(summary) = block.compacted_by {
                            *compacted.entry(summary).or_default() += size;
                        }
                    }
                    continue;
                }
                if matches!(block.content, Content::Summary(_)) {
                    context.unlogged = 0;
                    if let Some(gone) = compacted.remove(&index) {
                        before_compaction.get_or_insert(RunningContext { unlogged: running.unlogged, ..context }.sum());
                        peak.get_or_insert(running);
                        context.blocks -= gone;
                        context.blocks += entering.remove(&index).unwrap_or_default();
                        running = context;
                        last_summary = Some(index);
                    }
                    running.unlogged = 0;
                } else {
                    own.blocks += size;
                }
                if block.compacted_by.is_some_and(|at| at < index) {
                    continue;
                }
                // The client adds such text to any clone again, so it is part of the overhead.
                let is_overhead = counter.estimator == Estimator::Model && block.policy == ClonePolicy::Regenerated;
                let size = if is_overhead { Breakdown::with_fixed(size.total()) } else { size };
                running.blocks += size;
                if block.sent {
                    context.blocks += size;
                    if let Some(at) = block.compacted_by {
                        *compacted.entry(at).or_default() += size;
                    }
                }
            }
            let cumulative = peak.unwrap_or(running).sum();
            turns.push(TurnTokens { own: own.sum(), context: context.sum(), before_compaction, cumulative });
        }
        if let Some(last) = turns.last_mut() {
            last.cumulative = running.sum();
        }
        let current = conversation.steps.iter().rev().take_while(|step| Some(step.start) > last_summary);
        let recorded = current.map(|step| step.usage).find_map(|usage| Some(usage.input? + usage.output));
        let Calibration { anchored, window, .. } = counter.calibrated.calibration;
        Self {
            estimator: counter.estimator,
            blocks,
            turns,
            context: context.sum(),
            recorded,
            anchored,
            window,
            window_stated: counter.calibrated.window_stated,
            steps,
        }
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
