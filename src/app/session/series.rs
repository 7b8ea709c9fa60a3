//! What the chart draws, thinned so that a frame's work does not grow with the session.

use super::Outline;
use crate::tokens::{Breakdown, Ledger};

/// More points than this would not be told apart on a screen.
const POINTS: usize = 360;

/// A session's tokens over its turn numbers. A preamble counts at 0, and a cancelled request with the turn before it.
pub struct Series {
    /// The context after each turn. A compaction gives two points at one turn.
    pub context: Vec<(f64, Breakdown)>,
    /// What turns added. Where several share a bar, it shows the largest of them.
    pub bars: Vec<(f64, Breakdown)>,
    /// The number of turns that share a bar.
    pub stride: usize,
    /// The turns in which a compaction reset the context.
    pub compactions: Vec<f64>,
}

impl Series {
    pub fn new(outline: &Outline, ledger: &Ledger) -> Self {
        let stride = stride(ledger.turns.len());
        let mut series = Self { context: Vec::new(), bars: Vec::new(), stride, compactions: Vec::new() };
        series.context.push((0.0, Breakdown::with_fixed(ledger.context.fixed())));
        let turns: Vec<_> = ledger.turns.iter().enumerate().map(|(at, turn)| (outline.number_at(at), turn)).collect();
        for bucket in turns.chunk_by(|a, b| a.0.div_ceil(stride) == b.0.div_ceil(stride)) {
            let Some(&(number, last)) = bucket.last() else { continue };
            let x = number as f64;
            if let Some(peak) =
                bucket.iter().filter_map(|(_, turn)| turn.before_compaction).max_by_key(Breakdown::total)
            {
                series.context.push((x, peak));
                series.compactions.push(x);
            }
            series.context.push((x, last.context));

            let sums = bucket.chunk_by(|a, b| a.0 == b.0).map(|same_number| {
                let mut sum = Breakdown::default();
                same_number.iter().for_each(|(_, turn)| sum += turn.own);
                sum
            });
            let middle = x - (stride - 1) as f64 / 2.0;
            series.bars.extend(sums.max_by_key(Breakdown::total).map(|largest| (middle, largest)));
        }
        series
    }

    /// A line through one total for each of the conversation's turns.
    pub fn curve(outline: &Outline, start: u64, totals: &[u64]) -> Vec<[f64; 2]> {
        let stride = stride(totals.len());
        let kept = totals.iter().enumerate().filter(|(at, _)| (totals.len() - 1 - at).is_multiple_of(stride));
        let points = kept.map(|(at, &total)| [outline.number_at(at) as f64, total as f64]);
        std::iter::once([0.0, start as f64]).chain(points).collect()
    }
}

fn stride(turns: usize) -> usize {
    turns.div_ceil(POINTS).max(1)
}
