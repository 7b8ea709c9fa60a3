//! What the plots share.

use egui_plot::GridMark;

/// The least room, in points, between grid lines.
const GRID_GAP: f32 = 36.0;

/// Grid lines at round numbers from 0 to `top`, at least `smallest_step` apart, for a plot of `height` points.
pub fn grid_marks(top: f64, height: f32, smallest_step: f64) -> Vec<GridMark> {
    let line_count = f64::from(height / GRID_GAP).max(1.5);
    let rough_step = (top / line_count).max(smallest_step);
    let power = 10_f64.powf(rough_step.log10().floor());
    let round_step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= rough_step * 0.8);
    let step_size = round_step.unwrap_or(power * 10.0);
    (0..=(top / step_size) as u32).map(|line| GridMark { value: f64::from(line) * step_size, step_size }).collect()
}
