//! Paints over the finished plot: the turns' labels, the captions and the cursor. Labels stand in the margins, where no
//! area can cover them.

use egui::{Painter, Rangef, Rect, Stroke, Ui, pos2, vec2};
use egui_plot::PlotTransform;

use super::plot::{LABEL_MARGIN, LINE_GAP, TokenPlot};
use crate::app::session::chart::ChartMode;
use crate::model::TurnNumber;
use crate::text;
use crate::ui::theme::{UiTheme, sans};

pub struct PlotOverlay<'a> {
    pub plot: &'a TokenPlot<'a>,
    /// The transform that `Plot::show` returned. The one inside its closure is the last frame's.
    pub transform: PlotTransform,
}

impl PlotOverlay<'_> {
    /// The rectangle that the data fills.
    pub fn frame(&self) -> Rect {
        *self.transform.frame()
    }

    pub fn screen_x(&self, plot_x: f64) -> f32 {
        self.transform.position_from_point_x(plot_x)
    }

    pub fn plot_x(&self, screen_x: f32) -> f64 {
        self.transform.value_from_position(pos2(screen_x, 0.0)).x
    }

    /// How many columns a distance on the screen covers.
    pub fn columns_in(&self, points: f32) -> f64 {
        f64::from(points) / self.transform.dpos_dvalue_x()
    }

    /// The index of the column that is nearest to a position on the screen.
    pub fn column_at(&self, screen_x: f32) -> usize {
        (self.plot_x(screen_x) as usize).min(self.plot.series.columns.len() - 1)
    }

    fn clipped_painter(&self, ui: &Ui) -> Painter {
        ui.painter().with_clip_rect(self.frame().expand2(vec2(0.0, 4.0)))
    }

    pub fn paint(&self, ui: &Ui, current_column: usize) {
        let theme = UiTheme::current(ui);
        let turn_labels = self.paint_turns(ui.painter(), theme);
        self.paint_steps(ui.painter(), theme, &turn_labels);
        self.paint_captions(ui.painter(), theme);
        let x = self.screen_x(current_column as f64 + 0.5);
        self.clipped_painter(ui).vline(x, self.frame().y_range().expand(3.0), Stroke::new(1.5, theme.user));
    }

    pub fn highlight(&self, ui: &Ui, column: usize) {
        let xs = self.screen_x(column as f64)..=self.screen_x(column as f64 + 1.0);
        let rect = Rect::from_x_y_ranges(xs, self.frame().y_range());
        self.clipped_painter(ui).rect_filled(rect, 0, UiTheme::current(ui).text.gamma_multiply(0.14));
    }

    /// The turns that get a tick, each with the tick's position on the screen.
    fn turn_ticks(&self) -> Vec<(TurnNumber, f32)> {
        let TokenPlot { series, view, .. } = self.plot;
        let left = self.frame().left();
        let starts = series.turn_starts_in(view, self.columns_in(LINE_GAP));
        let mut ticks: Vec<_> = starts.into_iter().map(|(turn, column)| (turn, self.screen_x(column as f64))).collect();
        // The turn that began before the view is named at the view's edge, if there is room.
        if let Some(turn) = series.last_turn_before(view.start)
            && ticks.first().is_none_or(|(_, x)| *x > left + 50.0)
        {
            ticks.insert(0, (turn, left));
        }
        ticks
    }

    /// Returns the stretches of the lower margin that the labels take.
    fn paint_turns(&self, painter: &Painter, theme: &UiTheme) -> Vec<Rangef> {
        let mut labels = Vec::new();
        let frame = self.frame();
        let ticks = self.turn_ticks();
        let is_sparse = ticks.len() as f32 * 4.0 * LINE_GAP < frame.width();
        // Only a few ticks may run up through the data without hiding it.
        let top = if is_sparse && self.plot.mode != ChartMode::PerTurn { frame.top() } else { frame.bottom() };
        let label_gap = if is_sparse { 8.0 } else { 24.0 };
        let mut free_from = frame.left();
        for (index, &(turn, x)) in ticks.iter().enumerate() {
            let next_x = ticks.get(index + 1).map_or(frame.right(), |(_, next_x)| *next_x);
            let name = if next_x - x > 56.0 { format!("Turn {turn}") } else { turn.to_string() };
            let galley = painter.layout_no_wrap(name, sans(11.0), theme.dim);
            let has_label = x >= free_from && x + 4.0 + galley.size().x <= frame.right() + 12.0;
            let length_below = if has_label { LABEL_MARGIN - 3.0 } else { 3.0 };
            painter.vline(x, top..=frame.bottom() + length_below, Stroke::new(1.0, theme.text.gamma_multiply(0.22)));
            if has_label {
                free_from = x + galley.size().x + label_gap;
                labels.push(Rangef::new(x, free_from));
                painter.galley(pos2(x + 4.0, frame.bottom() + 3.0), galley, theme.dim);
            }
        }
        labels
    }

    /// Numbers the steps of a chart that is zoomed in, between the turns' labels.
    fn paint_steps(&self, painter: &Painter, theme: &UiTheme, turn_labels: &[Rangef]) {
        const LABEL_GAP: f32 = 72.0;
        let TokenPlot { series, view, mode, .. } = self.plot;
        if *mode != ChartMode::Steps || view.end - view.start >= series.columns.len() as f64 {
            return;
        }
        let least_stride = self.columns_in(LABEL_GAP);
        let mut strides = (0..7).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
        let Some(stride) = strides.find(|&stride| stride as f64 >= least_stride) else { return };
        let first = (view.start as usize + 1).next_multiple_of(stride);
        for number in (first..=view.end as usize).step_by(stride) {
            let galley = painter.layout_no_wrap(format!("step {number}"), sans(11.0), theme.faint);
            let left = self.screen_x(number as f64 - 0.5) - galley.size().x / 2.0;
            let place = Rangef::new(left - 6.0, left + galley.size().x);
            if self.frame().x_range().contains(left) && !turn_labels.iter().any(|taken| taken.intersects(place)) {
                painter.galley(pos2(left, self.frame().bottom() + 3.0), galley, theme.faint);
            }
        }
    }

    /// Names the dashed lines, above the frame. A caption that would overlap an earlier one is left out.
    fn paint_captions(&self, painter: &Painter, theme: &UiTheme) {
        let frame = self.frame();
        let mut captions = Vec::new();
        if let Some(limit) = self.plot.limit {
            let is_in_view = limit.limit() as f64 <= self.transform.bounds().max()[1];
            let symbol = if is_in_view { "- -" } else { "↑" };
            captions.push((frame.left(), format!("{symbol} {}", limit.limit_name()), theme.danger));
        }
        if let Some(preview) = self.plot.preview {
            let tokens = text::tokens(preview.plan.forecast.after.total());
            captions.push((frame.right(), format!("- - clone, {tokens}"), theme.text));
        }
        for column in self.plot.series.compactions_in(&self.plot.view, self.columns_in(LINE_GAP)) {
            let caption = if self.plot.series.has_trim_in(column) { "trimmed" } else { "compacted" };
            captions.push((self.screen_x(column as f64), caption.to_owned(), theme.dim));
        }

        let mut taken: Vec<Rect> = Vec::new();
        for (x, caption, colour) in captions {
            let galley = painter.layout_no_wrap(caption, sans(11.0), colour);
            let corner = pos2(x.min(frame.right() - galley.size().x), frame.top() - LABEL_MARGIN + 1.0);
            let rect = Rect::from_min_size(corner, galley.size()).expand2(vec2(4.0, 0.0));
            if !taken.iter().any(|other| other.intersects(rect)) {
                taken.push(rect);
                painter.galley(corner, galley, colour);
            }
        }
    }
}
