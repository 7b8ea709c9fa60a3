//! What the chart draws, arranged so that a frame's work does not grow with the session.

use std::ops::Range;

use super::outline::SessionOutline;
use crate::model::{Block, BlockIndex, Content, Conversation, TurnIndex, TurnNumber};
use crate::tokens::{Breakdown, Estimator, Ledger};

/// One step or one turn.
pub struct ChartColumn {
    pub tokens: Breakdown,
    /// The tokens that the API counted for the request that began the step.
    pub recorded: Option<u64>,
    pub blocks: Range<BlockIndex>,
    /// The block that added the most tokens.
    pub largest: Option<BlockIndex>,
}

/// Neighbouring columns that are drawn as one, because each alone would be too narrow to see.
pub struct ColumnRun {
    pub columns: Range<usize>,
    /// The index of the column that is drawn for all of them.
    pub tallest: usize,
}

/// Columns along the x axis, on which column `i` reaches from `i` to `i + 1`.
pub struct Series {
    pub columns: Vec<ChartColumn>,
    /// The columns in which turn 1, 2 and so on begin.
    turn_starts: Vec<usize>,
    /// The columns in which a compaction reset the context.
    compactions: Vec<usize>,
    /// Those of them in which our plugin trimmed the history, in place of a summary.
    trims: Vec<usize>,
    /// Level `k` has the index of the tallest column in each run of `2^k`, so that thinning never hides a peak.
    tallest: Vec<Vec<usize>>,
}

impl ChartColumn {
    fn new(tokens: Breakdown, blocks: Range<BlockIndex>, conversation: &Conversation, ledger: &Ledger) -> Self {
        let history =
            BlockIndex::each(blocks.start.0..blocks.end.0).filter(|&block| conversation.blocks[block].is_history());
        let largest = history.max_by_key(|&block| ledger.blocks[block]);
        Self { tokens, recorded: None, blocks, largest }
    }

    fn compaction<'a>(&self, conversation: &'a Conversation) -> Option<&'a Block> {
        let blocks = &conversation.blocks[self.blocks.start.0..self.blocks.end.0];
        blocks.iter().find(|block| matches!(block.content, Content::Summary(_)))
    }
}

impl Series {
    /// The context at the end of each step.
    pub fn context_by_step(conversation: &Conversation, outline: &SessionOutline, ledger: &Ledger) -> Self {
        let mut columns = Vec::with_capacity(outline.steps.len());
        for (index, blocks) in outline.steps.iter().enumerate() {
            let tokens = match conversation.steps.get(index + 1).zip(ledger.steps.get(index + 1)) {
                // Within a turn, a step ends with the context that the next request sends.
                Some((next, request)) if next.start == blocks.end => request.context,
                // After a turn's last step, the next request would hold the next prompt too.
                Some(_) => ledger.turns[conversation.turn_holding(blocks.end.saturating_previous())].context,
                None => ledger.context,
            };
            let mut column = ChartColumn::new(tokens, blocks.clone(), conversation, ledger);
            if ledger.estimator == Estimator::Model {
                column.recorded = ledger.steps.get(index).and_then(|step| step.recorded);
            }
            columns.push(column);
        }
        let numbered = conversation.turns.iter().filter(|turn| turn.number().is_some());
        let turn_starts = numbered.map(|turn| outline.step_of(turn.start())).collect();
        Self::new(columns, turn_starts, conversation)
    }

    /// The context at the end of each turn.
    pub fn context_by_turn(conversation: &Conversation, outline: &SessionOutline, ledger: &Ledger) -> Self {
        Self::by_turn(conversation, outline, ledger, |turns| ledger.turns[turns[turns.len() - 1]].context)
    }

    /// What each turn added to the context.
    pub fn added_by_turn(conversation: &Conversation, outline: &SessionOutline, ledger: &Ledger) -> Self {
        Self::by_turn(conversation, outline, ledger, |turns| {
            let mut added = Breakdown::default();
            for &turn in turns {
                added += ledger.turns[turn].own;
            }
            added
        })
    }

    /// A column for each turn number. `tokens` is given the turns that are listed under that number.
    fn by_turn(
        conversation: &Conversation,
        outline: &SessionOutline,
        ledger: &Ledger,
        tokens: impl Fn(&[TurnIndex]) -> Breakdown,
    ) -> Self {
        let indexes: Vec<TurnIndex> = TurnIndex::each(0..conversation.turns.len()).collect();
        let mut columns = Vec::new();
        for turns in indexes.chunk_by(|&a, &b| outline.turn_number_at(a) == outline.turn_number_at(b)) {
            let first = &conversation.turns[turns[0]];
            let last = &conversation.turns[turns[turns.len() - 1]];
            columns.push(ChartColumn::new(tokens(turns), first.start()..last.end(), conversation, ledger));
        }
        Self::new(columns, (0..outline.turn_count()).collect(), conversation)
    }

    fn new(columns: Vec<ChartColumn>, turn_starts: Vec<usize>, conversation: &Conversation) -> Self {
        let compaction = |index: usize| columns[index].compaction(conversation);
        let compactions: Vec<usize> = (0..columns.len()).filter(|&index| compaction(index).is_some()).collect();
        let trims =
            compactions.iter().copied().filter(|&index| compaction(index).is_some_and(Block::is_trim)).collect();
        Self { tallest: tallest_by_level(&columns), columns, turn_starts, compactions, trims }
    }

    pub fn has_trim_in(&self, column: usize) -> bool {
        self.trims.binary_search(&column).is_ok()
    }

    /// The tokens of the tallest column.
    pub fn peak(&self) -> u64 {
        let top_level = self.tallest.last().expect("level 0 always exists");
        top_level.first().map_or(0, |&index| self.columns[index].tokens.total())
    }

    /// Covers a part of the x axis with about `max_runs` runs, or fewer.
    pub fn thinned(&self, view: &Range<f64>, max_runs: usize) -> Vec<ColumnRun> {
        let first = view.start as usize;
        let end = (view.end.ceil() as usize).min(self.columns.len());
        let wanted_length = end.saturating_sub(first).div_ceil(max_runs.max(1)).next_power_of_two();
        let level = (wanted_length.ilog2() as usize).min(self.tallest.len() - 1);
        let length = 1 << level;
        let run = |index: usize| ColumnRun {
            columns: index * length..((index + 1) * length).min(self.columns.len()),
            tallest: self.tallest[level][index],
        };
        (first / length..end.div_ceil(length)).map(run).collect()
    }

    pub fn blocks_in(&self, run: &ColumnRun) -> Range<BlockIndex> {
        self.columns[run.columns.start].blocks.start..self.columns[run.columns.end - 1].blocks.end
    }

    /// The columns in view that have a compaction, at least `gap` columns apart.
    pub fn compactions_in(&self, view: &Range<f64>, gap: f64) -> Vec<usize> {
        spaced(&self.compactions, view, gap).into_iter().map(|index| self.compactions[index]).collect()
    }

    /// The turns that begin in view, at least `gap` columns apart, each with its first column.
    pub fn turn_starts_in(&self, view: &Range<f64>, gap: f64) -> Vec<(TurnNumber, usize)> {
        let indexes = spaced(&self.turn_starts, view, gap);
        indexes.into_iter().map(|index| (TurnNumber(index + 1), self.turn_starts[index])).collect()
    }

    /// The last turn that begins before `x`.
    pub fn last_turn_before(&self, x: f64) -> Option<TurnNumber> {
        let begun = self.turn_starts.partition_point(|&start| (start as f64) < x);
        (begun > 0).then_some(TurnNumber(begun))
    }

    fn after_whole_turns(&self, turns: usize) -> f64 {
        self.turn_starts.get(turns).copied().unwrap_or(self.columns.len()) as f64
    }

    /// The x after a number of turns, which need not be whole.
    pub fn after_turns(&self, turns: f64) -> f64 {
        let start = self.after_whole_turns(turns as usize);
        let end = self.after_whole_turns(turns as usize + 1);
        start + (end - start) * turns.fract()
    }

    /// The inverse of [`after_turns`](Self::after_turns).
    pub fn turns_before(&self, x: f64) -> f64 {
        let whole_turns = self.turn_starts.partition_point(|&start| start as f64 <= x).saturating_sub(1);
        let start = self.after_whole_turns(whole_turns);
        let end = self.after_whole_turns(whole_turns + 1);
        whole_turns as f64 + (x - start) / (end - start).max(1.0)
    }
}

fn tallest_by_level(columns: &[ChartColumn]) -> Vec<Vec<usize>> {
    let taller = |pair: &[usize]| pair.iter().copied().max_by_key(|&index| columns[index].tokens.total());
    let mut levels = vec![(0..columns.len()).collect::<Vec<_>>()];
    while let Some(level) = levels.last()
        && level.len() > 1
    {
        levels.push(level.chunks(2).filter_map(taller).collect());
    }
    levels
}

/// Picks from a sorted list of columns those that are in view and at least `gap` apart, and returns their positions in
/// the list. It searches for each, so its work depends on the size of the result and hardly on that of the list.
fn spaced(columns: &[usize], view: &Range<f64>, gap: f64) -> Vec<usize> {
    let mut found = Vec::new();
    let mut from = view.start;
    loop {
        let index = columns.partition_point(|&column| (column as f64) < from);
        match columns.get(index) {
            Some(&column) if (column as f64) < view.end => from = column as f64 + gap.max(0.5),
            _ => return found,
        }
        found.push(index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::Category;

    fn series(heights: &[u64]) -> Series {
        let column = |&height: &u64| {
            let tokens = Breakdown::only(Category::Tool, height);
            ChartColumn { tokens, recorded: None, blocks: BlockIndex(0)..BlockIndex(0), largest: None }
        };
        let columns: Vec<ChartColumn> = heights.iter().map(column).collect();
        Series {
            tallest: tallest_by_level(&columns),
            columns,
            turn_starts: Vec::new(),
            compactions: Vec::new(),
            trims: Vec::new(),
        }
    }

    proptest::proptest! {
        #[test]
        fn thinning_covers_the_view_with_few_runs_and_hides_no_peak(
            heights in proptest::collection::vec(0_u64..1000, 1..600),
            start_share in 0.0..0.9,
            max_runs in 1_usize..80,
        ) {
            let view = heights.len() as f64 * start_share..heights.len() as f64;
            let runs = series(&heights).thinned(&view, max_runs);
            assert!(runs.len() <= max_runs + 1);
            assert!(runs[0].columns.contains(&(view.start as usize)));
            assert_eq!(runs[runs.len() - 1].columns.end, heights.len());
            assert!(runs.windows(2).all(|pair| pair[0].columns.end == pair[1].columns.start));
            for run in runs {
                assert!(run.columns.contains(&run.tallest));
                assert_eq!(Some(&heights[run.tallest]), heights[run.columns].iter().max());
            }
        }
    }
}
