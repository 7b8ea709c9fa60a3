//! How the chart is being looked at.

use std::ops::Range;

use super::loaded::Counted;
use super::series::Series;

/// Zooming stops when this few columns fill the chart.
const FEWEST_COLUMNS: f64 = 4.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Steps,
    Turns,
    /// A bar for what each turn added.
    PerTurn,
}

#[derive(Default)]
pub struct Chart {
    pub mode: Mode,
    pub is_folded: bool,
    /// The height that it was dragged to.
    pub height: Option<f32>,
    /// The stretch of the axis that is shown, if not all of it.
    zoomed: Option<Range<f64>>,
}

impl Chart {
    pub fn series<'a>(&self, counted: &'a Counted) -> &'a Series {
        match self.mode {
            Mode::Steps => &counted.by_step,
            Mode::Turns => &counted.by_turn,
            Mode::PerTurn => &counted.per_turn,
        }
    }

    pub fn switch(&mut self, mode: Mode) {
        self.mode = mode;
        self.zoomed = None;
    }

    pub fn switch_to_next(&mut self) {
        self.switch(match self.mode {
            Mode::Steps => Mode::Turns,
            Mode::Turns => Mode::PerTurn,
            Mode::PerTurn => Mode::Steps,
        });
    }

    pub fn is_zoomed(&self) -> bool {
        self.zoomed.is_some()
    }

    pub fn reset(&mut self) {
        self.zoomed = None;
    }

    pub fn view(&self, series: &Series) -> Range<f64> {
        let length = series.columns.len().max(1) as f64;
        self.zoomed.clone().filter(|view| view.end <= length).unwrap_or(0.0..length)
    }

    /// Magnifies around a place on the axis, which stays where it is.
    pub fn zoom(&mut self, series: &Series, factor: f64, around: f64) {
        let view = self.view(series);
        let width = ((view.end - view.start) / factor).max(FEWEST_COLUMNS);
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
