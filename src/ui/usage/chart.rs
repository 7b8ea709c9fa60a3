//! A bar for each day, drawn with egui_plot.

use egui::{Color32, CursorIcon, Rangef, Role, Sense, Stroke, Ui, Vec2, WidgetInfo};
use egui_plot::{AxisHints, Bar, BarChart, GridMark, Plot, PlotBounds, Span};
use jiff::civil::Date;

use crate::app::usage::view::{DayBar, Measure, UsageView};
use crate::text;
use crate::ui::theme::{UiTheme, mono, sans};
use crate::ui::widgets;
use crate::usage::{Grouping, Totals};

const AXIS_WIDTH: f32 = 48.0;
/// The share of its day's width that a bar fills.
const BAR_WIDTH: f64 = 0.76;
/// This factor keeps the tallest bar off the plot's top edge.
const HEADROOM: f64 = 1.08;
/// The least room, in points, for a bar and for a day's label.
const THINNEST_BAR: f64 = 1.5;
const LABEL_WIDTH: f64 = 90.0;

/// One part of every bar.
struct Layer {
    name: &'static str,
    colour: Color32,
    amount: fn(&Totals) -> f64,
}

/// From the bottom up.
fn layers(measure: Measure, theme: &UiTheme) -> Vec<Layer> {
    let layer = |name, colour, amount| Layer { name, colour, amount };
    match measure {
        Measure::Cost => vec![
            layer("Main agent", theme.user, |totals| totals.cost_usd - totals.subagent_cost_usd),
            layer("Subagents", theme.tool, |totals| totals.subagent_cost_usd),
        ],
        Measure::Tokens => vec![
            layer("Cache read", theme.fixed, |totals| totals.cache_read as f64),
            layer("Cache write", theme.thinking, |totals| totals.cache_write as f64),
            layer("Input", theme.user, |totals| totals.input as f64),
            layer("Output", theme.assistant, |totals| totals.output as f64),
        ],
    }
}

/// Returns the day whose bar was clicked.
pub fn show(ui: &mut Ui, view: &UsageView, height: f32) -> Option<Date> {
    let theme = UiTheme::current(ui);
    let measure = view.query.measure;
    let layers = layers(measure, theme);
    // An empty chart still needs an axis.
    let least = if measure == Measure::Cost { 0.04 } else { 4.0 };
    let top = view.bars.iter().map(|bar| measure.of(&bar.totals)).fold(least, f64::max) * HEADROOM;
    let days_per_point = view.day_count / f64::from((ui.available_width() - AXIS_WIDTH).max(1.0));

    // egui_plot fades labels and grid lines that are close together, but ours are spaced already.
    let never_fade = Rangef::new(0.0, 1.0);
    let styled = |axis: AxisHints<'static>| axis.label_spacing(never_fade).tick_label_color(theme.faint);
    let amount_axis = styled(AxisHints::new_y()).min_thickness(AXIS_WIDTH).tick_label_font(mono(11.0));
    let amount_axis = amount_axis.formatter(move |mark, _| amount_label(measure, mark));
    let day_axis = styled(AxisHints::new_x()).tick_label_font(sans(11.5));
    let day_format = if view.day_count > 366.0 { "%Y-%m-%d" } else { "%b %-d" };
    let day_axis = day_axis.formatter(|mark, _| view.day_at(mark.value).strftime(day_format).to_string());
    let plot = Plot::new("usage")
        .min_size(Vec2::ZERO)
        .height(height)
        .custom_x_axes(vec![day_axis])
        .custom_y_axes(vec![amount_axis])
        .show_grid([false, true])
        .x_grid_spacer(move |_| day_marks(view.day_count, days_per_point))
        .y_grid_spacer(move |_| widgets::grid_marks(top, height, least / 4.0))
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
        .sense(Sense::CLICK);
    let open_day = view.query.open_row.as_ref().filter(|row| row.grouping == Grouping::Day);
    let open_day = open_day.and_then(|row| row.key.parse::<Date>().ok());
    let shown = plot.show(ui, |plot| {
        plot.set_plot_bounds(PlotBounds::from_min_max([0.0, 0.0], [view.day_count, top]));
        if let Some(bar) = view.bars.iter().find(|bar| Some(bar.day) == open_day) {
            let wash = theme.text.gamma_multiply(0.1);
            plot.span(Span::new("", bar.offset..=bar.offset + 1.0).fill(wash).border_width(0.0));
        }
        let width = BAR_WIDTH.max(THINNEST_BAR * days_per_point);
        let mut floors = vec![0.0; view.bars.len()];
        for layer in &layers {
            plot.bar_chart(stack(layer, &view.bars, &mut floors, width));
        }
    });
    legend_ui(ui, &layers);

    let response = shown.response;
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Usage by day"));
    let bar = view.bar_at(shown.transform.value_from_position(response.hover_pos()?).x)?;
    let response = response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| tooltip_ui(ui, bar));
    response.clicked().then_some(bar.day)
}

/// A layer's part of each bar, on top of `floors`, which it raises.
fn stack(layer: &Layer, days: &[DayBar], floors: &mut [f64], width: f64) -> BarChart {
    let mut bars = Vec::new();
    for (day, floor) in days.iter().zip(floors) {
        let height = (layer.amount)(&day.totals);
        if height > 0.0 {
            let bar = Bar::new(day.offset + 0.5, height).base_offset(*floor).width(width);
            bars.push(bar.fill(layer.colour).stroke(Stroke::NONE));
            *floor += height;
        }
    }
    BarChart::new("", bars).allow_hover(false)
}

fn amount_label(measure: Measure, mark: GridMark) -> String {
    match measure {
        Measure::Cost if mark.step_size < 1.0 => format!("${:.2}", mark.value),
        Measure::Cost => format!("${}", text::tokens(mark.value as u64)),
        Measure::Tokens => text::tokens(mark.value as u64),
    }
}

/// Marks under the middles of evenly spaced days, none so near an edge that its label would be cut.
fn day_marks(day_count: f64, days_per_point: f64) -> Vec<GridMark> {
    let label_days = LABEL_WIDTH * days_per_point;
    let step_size = label_days.ceil();
    let first = (label_days / 2.0).floor() + 0.5;
    let values = (0_u32..).map(|index| first + f64::from(index) * step_size);
    let values = values.take_while(|value| *value < day_count - label_days / 3.0);
    values.map(|value| GridMark { value, step_size }).collect()
}

fn legend_ui(ui: &mut Ui, layers: &[Layer]) {
    let theme = UiTheme::current(ui);
    widgets::row(ui, 14.0, |ui| {
        ui.add_space(AXIS_WIDTH);
        for layer in layers {
            let (_, swatch) = ui.allocate_space(Vec2::splat(9.0));
            ui.painter().rect_filled(swatch, 2, layer.colour);
            widgets::label(ui, layer.name, sans(11.5), theme.dim);
            ui.add_space(6.0);
        }
    });
}

fn tooltip_ui(ui: &mut Ui, bar: &DayBar) {
    let totals = &bar.totals;
    widgets::strong(ui, format!("{}: {}", bar.day.strftime("%a, %b %-d, %Y"), totals.cost_text()));
    let requests = text::count(totals.requests as usize, "request");
    widgets::dim(ui, format!("{} tokens in {requests}", text::tokens(totals.tokens())));
    widgets::dim(ui, totals.kinds_text());
}
