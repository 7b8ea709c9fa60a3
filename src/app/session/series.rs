//! What the chart draws, arranged so that a frame's work does not grow with the session.

use std::ops::Range;

use super::outline::Outline;
use crate::model::{Content, Conversation};
use crate::tokens::{Breakdown, Estimator, Ledger};

/// One step or one turn.
pub struct Column {
    pub tokens: Breakdown,
    /// What the API counted for the request that began it.
    pub recorded: Option<u64>,
    pub blocks: Range<usize>,
    /// The block that added the most.
    pub largest: Option<usize>,
}

/// Columns along an axis, on which column `i` reaches from `i` to `i + 1`.
pub struct Series {
    pub columns: Vec<Column>,
    /// The column in which turn 1, 2 and so on begins.
    pub turn_starts: Vec<usize>,
    /// The columns in which a compaction reset the context.
    pub compactions: Vec<usize>,
    /// Level `k` has the tallest column of each run of `2^k`, so that thinning never hides a peak.
    tallest: Vec<Vec<usize>>,
}

impl Column {
    fn new(tokens: Breakdown, blocks: Range<usize>, ledger: &Ledger) -> Self {
        Self { tokens, recorded: None, largest: blocks.clone().max_by_key(|&block| ledger.blocks[block]), blocks }
    }
}

impl Series {
    /// The context at the end of each step.
    pub fn of_steps(conversation: &Conversation, outline: &Outline, ledger: &Ledger) -> Self {
        let mut columns = Vec::with_capacity(outline.steps.len());
        for (index, blocks) in outline.steps.iter().enumerate() {
            let tokens = match conversation.steps.get(index + 1).zip(ledger.steps.get(index + 1)) {
                Some((next, request)) if next.start.0 == blocks.end => request.context,
                Some(_) => {
                    ledger.turns[conversation.turn_holding(crate::model::BlockIndex(blocks.end).saturating_previous())]
                        .context
                }
                None => ledger.context,
            };
            let recorded = match ledger.estimator {
                Estimator::Model => ledger.steps.get(index).and_then(|step| step.recorded),
                _ => None,
            };
            columns.push(Column { recorded, ..Column::new(tokens, blocks.clone(), ledger) });
        }
        let numbered = conversation.turns.iter().filter(|turn| turn.number().is_some());
        Self::new(columns, numbered.map(|turn| outline.step_of(turn.blocks.start)).collect(), conversation)
    }

    /// The context at the end of each turn, and what each turn added. What has no number goes with the turn before
    /// it, or else with the first.
    pub fn of_turns(conversation: &Conversation, outline: &Outline, ledger: &Ledger) -> [Self; 2] {
        let indexes: Vec<usize> = (0..conversation.turns.len()).collect();
        let mut contexts = Vec::new();
        let mut additions = Vec::new();
        for run in indexes.chunk_by(|&a, &b| outline.turn_number_at(a).max(1) == outline.turn_number_at(b).max(1)) {
            let first = run[0];
            let last = run[run.len() - 1];
            let blocks = conversation.turns[first].blocks.start..conversation.turns[last].blocks.end;
            let mut added = Breakdown::default();
            for &turn in run {
                added += ledger.turns[turn].own;
            }
            contexts.push(Column::new(ledger.turns[last].context, blocks.clone(), ledger));
            additions.push(Column::new(added, blocks, ledger));
        }
        [contexts, additions].map(|columns| Self::new(columns, (0..outline.turn_count()).collect(), conversation))
    }

    fn new(columns: Vec<Column>, turn_starts: Vec<usize>, conversation: &Conversation) -> Self {
        let is_summary = |block: usize| matches!(conversation.blocks[block].content, Content::Summary(_));
        let compactions = (0..columns.len()).filter(|&at| columns[at].blocks.clone().any(is_summary)).collect();
        let mut tallest = vec![(0..columns.len()).collect::<Vec<_>>()];
        while let Some(level) = tallest.last().filter(|level| level.len() > 1) {
            let taller = |pair: &[usize]| pair.iter().copied().max_by_key(|&at| columns[at].tokens.total());
            tallest.push(level.chunks(2).filter_map(taller).collect());
        }
        Self { columns, turn_starts, compactions, tallest }
    }

    /// The tokens of the tallest column.
    pub fn peak(&self) -> u64 {
        self.tallest.last().and_then(|top| top.first()).map_or(0, |&at| self.columns[at].tokens.total())
    }

    /// About `most` runs that cover a stretch of the axis, each with the index of its tallest column.
    pub fn thinned(&self, view: &Range<f64>, most: usize) -> Vec<(Range<usize>, usize)> {
        let first = view.start as usize;
        let end = (view.end.ceil() as usize).min(self.columns.len());
        let run = end.saturating_sub(first).div_ceil(most.max(1)).next_power_of_two();
        let level = (run.ilog2() as usize).min(self.tallest.len() - 1);
        let run = 1 << level;
        let covered = |at: usize| at * run..((at + 1) * run).min(self.columns.len());
        (first / run..end.div_ceil(run)).map(|at| (covered(at), self.tallest[level][at])).collect()
    }

    fn turn_start(&self, index: usize) -> f64 {
        self.turn_starts.get(index).copied().unwrap_or(self.columns.len()) as f64
    }

    /// The place on the axis after so many turns, which need not be whole.
    pub fn after_turns(&self, turns: f64) -> f64 {
        let start = self.turn_start(turns as usize);
        let end = self.turn_start(turns as usize + 1);
        start + (end - start) * turns.fract()
    }

    /// The inverse of [`after_turns`](Self::after_turns).
    pub fn turns_before(&self, place: f64) -> f64 {
        let index = self.turn_starts.partition_point(|&start| start as f64 <= place).saturating_sub(1);
        let start = self.turn_start(index);
        let end = self.turn_start(index + 1);
        index as f64 + (place - start) / (end - start).max(1.0)
    }
}
