//! The chart's mode, height and zoom. The view is kept here and not in egui_plot, which would not clamp it to the data.

use std::ops::Range;

use super::loaded::EstimatorCounts;
use super::series::Series;

/// Zooming stops when this few columns fill the chart.
const MIN_COLUMNS: f64 = 4.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ChartMode {
    #[default]
    Steps,
    Turns,
    /// A bar for what each turn added.
    PerTurn,
}

#[derive(Default)]
pub struct ChartView {
    pub mode: ChartMode,
    pub is_folded: bool,
    /// The height that the user dragged the chart to.
    pub height: Option<f32>,
    /// The stretch of the axis that is shown, if not all of it.
    zoomed: Option<Range<f64>>,
}

impl ChartView {
    pub fn series<'a>(&self, token_counts: &'a EstimatorCounts) -> &'a Series {
        match self.mode {
            ChartMode::Steps => &token_counts.by_step,
            ChartMode::Turns => &token_counts.by_turn,
            ChartMode::PerTurn => &token_counts.per_turn,
        }
    }

    pub fn switch(&mut self, mode: ChartMode) {
        self.mode = mode;
        self.zoomed = None;
    }

    pub fn switch_to_next(&mut self) {
        self.switch(match self.mode {
            ChartMode::Steps => ChartMode::Turns,
            ChartMode::Turns => ChartMode::PerTurn,
            ChartMode::PerTurn => ChartMode::Steps,
        });
    }

    pub fn is_zoomed(&self) -> bool {
        self.zoomed.is_some()
    }

    pub fn reset(&mut self) {
        self.zoomed = None;
    }

    /// The part of the x axis that is in view. A zoom that a shrunken session no longer fills is ignored.
    pub fn view(&self, series: &Series) -> Range<f64> {
        let length = series.columns.len().max(1) as f64;
        self.zoomed.clone().filter(|view| view.end <= length).unwrap_or(0.0..length)
    }

    /// Magnifies around a place on the axis, which stays where it is.
    pub fn zoom(&mut self, series: &Series, factor: f64, around: f64) {
        let view = self.view(series);
        let width = ((view.end - view.start) / factor).max(MIN_COLUMNS);
        self.show(series, around - (around - view.start) * width / (view.end - view.start), width);
    }

    pub fn pan(&mut self, series: &Series, columns: f64) {
        let view = self.view(series);
        self.show(series, view.start + columns, view.end - view.start);
    }

    /// Pans to a column that is out of view.
    pub fn reveal(&mut self, series: &Series, column: usize) {
        let view = self.view(series);
        let middle = column as f64 + 0.5;
        if !view.contains(&middle) {
            self.pan(series, middle - view.start.midpoint(view.end));
        }
    }

    fn show(&mut self, series: &Series, start: f64, width: f64) {
        let length = series.columns.len() as f64;
        let start = start.min(length - width).max(0.0);
        self.zoomed = (width < length).then_some(start..(start + width).min(length));
    }
}
