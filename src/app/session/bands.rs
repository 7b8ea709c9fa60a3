//! Where the summaries' bands lie on the chart.

use super::outline::SessionOutline;
use super::series::Series;
use crate::model::TurnNumber;
use crate::plan::Recipe;

/// The window offers two bands, which adjoin: the heavy one starts at the oldest turn, and the standard one follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BandKind {
    Heavy,
    Standard,
}

impl BandKind {
    pub const ALL: [Self; 2] = [Self::Heavy, Self::Standard];

    pub fn name(self) -> &'static str {
        match self {
            Self::Heavy => "heavy",
            Self::Standard => "standard",
        }
    }
}

/// Converts between a band's positions, which are percentages of the turns that are cloned, and the chart's x axis.
pub struct BandScale<'a> {
    series: &'a Series,
    /// The number of turns before position 0.
    skipped_turns: f64,
    /// The number of turns from position 0 to 100.
    cloned_turns: f64,
}

impl<'a> BandScale<'a> {
    pub fn new(series: &'a Series, outline: &SessionOutline, recipe: &Recipe) -> Self {
        let last = TurnNumber(recipe.up_to.unwrap_or(outline.turn_count()));
        let starts_at_first_turn = recipe.restore_compacted || outline.first_in_context > last;
        let first = if starts_at_first_turn { TurnNumber::FIRST } else { outline.first_in_context };
        let skipped_turns = first.0 - 1;
        let cloned_turns = last.0.saturating_sub(skipped_turns).max(1);
        Self { series, skipped_turns: skipped_turns as f64, cloned_turns: cloned_turns as f64 }
    }

    pub fn x_at(&self, percent: f64) -> f64 {
        self.series.after_turns(self.skipped_turns + percent / 100.0 * self.cloned_turns)
    }

    pub fn percent_at(&self, x: f64) -> f64 {
        (self.series.turns_before(x) - self.skipped_turns) / self.cloned_turns * 100.0
    }
}
