//! Draws the chart's data, grid and token axis with egui_plot. The labels are added by `plot_overlay`.

use std::ops::{Range, RangeInclusive};

use egui::{Color32, Rangef, Sense, Stroke, Ui, UiBuilder, Vec2, vec2};
use egui_plot::{
    AxisHints, Bar, BarChart, FilledArea, HLine, Line, LineStyle, Plot, PlotBounds, PlotResponse, PlotUi, Points, Span,
    VLine,
};

use crate::app::fullness::Fullness;
use crate::app::session::bands::BandKind;
use crate::app::session::chart::ChartMode;
use crate::app::session::preview::ClonePreview;
use crate::app::session::rail::{FIXED_MEANING, INJECTED_MEANING};
use crate::app::session::series::{ColumnRun, Series};
use crate::text;
use crate::tokens::{Breakdown, Category};
use crate::ui::theme::{UiTheme, mono};
use crate::ui::widgets::grid_marks;

const AXIS_WIDTH: f32 = 40.0;
/// The room above the plot for captions, and below it for the turns' labels.
pub const LABEL_MARGIN: f32 = 17.0;
/// A limit of more than this many times the peak would flatten the curve, so it is only named.
const NEAR_LIMIT: f64 = 1.6;
/// This factor keeps the peak off the plot's top edge.
const HEADROOM: f64 = 1.03;
/// The share of its columns' width that a bar fills.
const BAR_WIDTH: f64 = 0.76;
const DASHES: LineStyle = LineStyle::Dashed { length: 5.0 };

// The least room, in points, for a column, between dots and between vertical lines.
const COLUMN_WIDTH: f32 = 2.0;
const DOT_GAP: f32 = 14.0;
pub const LINE_GAP: f32 = 6.0;

/// One kind of content in a stack of tokens.
#[derive(Clone, Copy)]
pub struct ChartLayer {
    pub name: &'static str,
    pub meaning: &'static str,
    pub colour: Color32,
    pub tokens: u64,
}

/// The layers of a breakdown, from the bottom up.
pub fn layers(theme: &UiTheme, tokens: Breakdown) -> [ChartLayer; 6] {
    let layer = |name, colour, tokens, meaning| ChartLayer { name, meaning, colour, tokens };
    let prompts = tokens.get(Category::User).saturating_sub(tokens.injected());
    [
        layer("Fixed", theme.fixed, tokens.fixed(), FIXED_MEANING),
        layer("Prompts", theme.user, prompts, "What you typed, with the pictures and documents that you attached"),
        layer("Injected", theme.injected, tokens.injected(), INJECTED_MEANING),
        layer("Replies", theme.assistant, tokens.get(Category::Assistant), "What the model wrote to you"),
        layer(
            "Thinking",
            theme.thinking,
            tokens.get(Category::Thinking),
            "The model's reasoning, where it is sent again",
        ),
        layer("Tools", theme.tool, tokens.get(Category::Tool), "The model's tool calls, and their results"),
    ]
}

/// What one frame of the chart shows. The x axis counts columns, and the y axis tokens.
pub struct TokenPlot<'a> {
    pub series: &'a Series,
    /// The part of the x axis that is in view.
    pub view: Range<f64>,
    pub mode: ChartMode,
    pub preview: Option<&'a ClonePreview>,
    pub limit: Option<Fullness>,
    /// The part of the x axis that each summary band covers.
    pub bands: Vec<(BandKind, RangeInclusive<f64>)>,
}

impl TokenPlot<'_> {
    /// Takes the available width and `height`, which includes the margins for labels.
    pub fn show(&self, ui: &mut Ui, height: f32) -> PlotResponse<()> {
        let theme = UiTheme::current(ui);
        let (_, outer) = ui.allocate_space(vec2(ui.available_width(), height));
        let rect = outer.shrink2(vec2(0.0, LABEL_MARGIN));
        let data_width = (rect.width() - AXIS_WIDTH).max(1.0);
        let columns_per_point = (self.view.end - self.view.start) / f64::from(data_width);
        let runs = self.series.thinned(&self.view, (data_width / COLUMN_WIDTH) as usize);
        let top = self.top(&runs);

        // egui_plot fades labels and grid lines that are close together, but ours are spaced already.
        let never_fade = Rangef::new(0.0, 1.0);
        let token_axis = AxisHints::new_y()
            .formatter(|mark, _| text::tokens(mark.value as u64))
            .min_thickness(AXIS_WIDTH)
            .label_spacing(never_fade)
            .tick_label_font(mono(11.0))
            .tick_label_color(theme.faint);
        // egui_plot's own navigation is off, since its wheel pans and its view is not clamped to the data.
        let plot = Plot::new("tokens")
            .min_size(Vec2::ZERO)
            .width(rect.width())
            .height(rect.height())
            .show_axes([false, true])
            .custom_y_axes(vec![token_axis])
            .show_grid([false, true])
            .x_grid_spacer(|_| Vec::new())
            .y_grid_spacer(move |_| grid_marks(top, rect.height(), 1.0))
            .grid_spacing(never_fade)
            .grid_color(theme.border.gamma_multiply(0.7))
            .show_background(false)
            .show_crosshair(false)
            .show_x(false)
            .show_y(false)
            .allow_zoom(false)
            .allow_drag(false)
            .allow_scroll(false)
            .allow_boxed_zoom(false)
            .allow_axis_zoom_drag(false)
            .allow_double_click_reset(false)
            .sense(Sense::CLICK | Sense::DRAG);

        // A fixed id lets a drag go on when a notice appears above the chart.
        let mut plot_area = ui.new_child(UiBuilder::new().scope_id(egui::Id::unique("token plot")).max_rect(rect));
        plot.show(&mut plot_area, |plot| {
            plot.set_plot_bounds(PlotBounds::from_min_max([self.view.start, 0.0], [self.view.end, top]));
            self.add_layers(plot, &runs, theme);
            self.add_recorded_dots(plot, &runs, f64::from(DOT_GAP) * columns_per_point, theme);
            self.add_clone_curve(plot, &runs, theme);
            if let Some(limit) = self.limit {
                plot.hline(HLine::new("", limit.limit() as f64).color(theme.danger).style(DASHES));
            }
            for column in self.series.compactions_in(&self.view, f64::from(LINE_GAP) * columns_per_point) {
                plot.vline(VLine::new("", column as f64).color(theme.dim).style(DASHES));
            }
            self.add_bands(plot, theme);
        })
    }

    /// The tokens at the plot's top edge.
    fn top(&self, runs: &[ColumnRun]) -> f64 {
        let mut peak = runs.iter().map(|run| self.series.columns[run.tallest].tokens.total()).max().unwrap_or(0);
        if let Some(preview) = self.preview
            && let Some(run) = runs.last()
        {
            peak = peak.max(preview.tokens_before(self.series.blocks_in(run).end));
        }
        // An empty chart still needs an axis.
        let mut top = peak.max(4) as f64;
        if let Some(limit) = self.limit
            && limit.limit() as f64 <= top * NEAR_LIMIT
        {
            top = top.max(limit.limit() as f64);
        }
        top * HEADROOM
    }

    /// Stacks the kinds of content, as bars for "Per turn" and otherwise as areas.
    fn add_layers(&self, plot: &mut PlotUi, runs: &[ColumnRun], theme: &UiTheme) {
        let stacks: Vec<_> = runs.iter().map(|run| layers(theme, self.series.columns[run.tallest].tokens)).collect();
        let mut floors = vec![0.0; runs.len()];
        for (index, layer) in layers(theme, Breakdown::default()).into_iter().enumerate() {
            let colour = theme.panel.lerp_to_gamma(layer.colour, 0.9);
            let tops: Vec<f64> =
                stacks.iter().zip(&floors).map(|(stack, floor)| floor + stack[index].tokens as f64).collect();
            match self.mode {
                ChartMode::Steps | ChartMode::Turns => plot.add(stepped_area(runs, &floors, &tops).fill_color(colour)),
                ChartMode::PerTurn => plot.bar_chart(bars(runs, &floors, &tops, colour)),
            }
            floors = tops;
        }
    }

    /// Marks what the API counted, with at least `gap` columns between two dots.
    fn add_recorded_dots(&self, plot: &mut PlotUi, runs: &[ColumnRun], gap: f64, theme: &UiTheme) {
        let mut dots: Vec<[f64; 2]> = Vec::new();
        for run in runs {
            let x = run.tallest as f64;
            if let Some(tokens) = self.series.columns[run.tallest].recorded
                && dots.last().is_none_or(|[previous_x, _]| x >= previous_x + gap)
            {
                dots.push([x, tokens as f64]);
            }
        }
        plot.points(Points::new("", dots).radius(1.8).color(theme.text));
    }

    fn add_clone_curve(&self, plot: &mut PlotUi, runs: &[ColumnRun], theme: &UiTheme) {
        let Some(preview) = self.preview else { return };
        let mut points: Vec<[f64; 2]> = Vec::new();
        for run in runs {
            let blocks = self.series.blocks_in(run);
            if blocks.end <= preview.first_block {
                continue;
            }
            if points.is_empty() {
                points.push([run.columns.start as f64, preview.tokens_before(blocks.start) as f64]);
            }
            points.push([run.columns.end as f64, preview.tokens_before(blocks.end) as f64]);
        }
        plot.line(Line::new("", points).color(theme.text).width(1.6).style(DASHES));
    }

    fn add_bands(&self, plot: &mut PlotUi, theme: &UiTheme) {
        for (kind, range) in &self.bands {
            let opacity = match kind {
                BandKind::Heavy => 0.1,
                BandKind::Standard => 0.05,
            };
            plot.span(Span::new("", range.clone()).fill(theme.text.gamma_multiply(opacity)).border_width(0.0));
        }
    }
}

/// An area that is level across each run. It has two points for each run, one at either edge.
fn stepped_area(runs: &[ColumnRun], floors: &[f64], tops: &[f64]) -> FilledArea {
    let xs: Vec<f64> = runs.iter().flat_map(|run| [run.columns.start as f64, run.columns.end as f64]).collect();
    let doubled = |ys: &[f64]| ys.iter().flat_map(|&y| [y, y]).collect::<Vec<f64>>();
    FilledArea::new("", &xs, &doubled(floors), &doubled(tops))
}

fn bars(runs: &[ColumnRun], floors: &[f64], tops: &[f64], colour: Color32) -> BarChart {
    let mut bars = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let height = tops[index] - floors[index];
        if height > 0.0 {
            let width = run.columns.len() as f64;
            let bar = Bar::new(run.columns.start as f64 + width / 2.0, height).base_offset(floors[index]);
            bars.push(bar.width(width * BAR_WIDTH).fill(colour).stroke(Stroke::NONE));
        }
    }
    BarChart::new("", bars)
}
