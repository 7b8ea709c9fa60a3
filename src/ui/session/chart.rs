//! The chart's card: its legend, its controls, and what the pointer does in it.

use egui::{Color32, CursorIcon, Rect, Response, Role, Sense, Stroke, Ui, Vec2, WidgetInfo, vec2};

use super::bands;
use super::plot::{Plot, layers};
use crate::app::session::chart::{Chart, Mode};
use crate::app::session::series::Series;
use crate::app::session::{Loaded, Session};
use crate::text;
use crate::tokens::{Breakdown, Category, Estimator};
use crate::ui::command::Command;
use crate::ui::theme::{Theme, mono, sans};
use crate::ui::widgets::{self, figure, label, line, segmented, sides, small_button};

const LOWEST: f32 = 64.0;
/// What the chart leaves for the transcript, however far it is dragged.
const ROOM_BELOW: f32 = 220.0;
/// The factor of one key press, and the points of scrolling that magnify by e.
const ZOOM_STEP: f64 = 1.6;
const WHEEL_POINTS: f64 = 220.0;

pub fn show(ui: &mut Ui, session: &mut Session, estimator: Estimator) {
    let room = ui.available_height();
    let height = session.chart.height.unwrap_or((room * 0.25).min(240.0)).min(room - ROOM_BELOW).max(LOWEST);
    let context = session.loaded.counted(estimator).ledger.context;
    widgets::card(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 4.0;
        // A narrow legend takes a line of its own.
        if ui.available_width() > 720.0 || session.chart.is_folded {
            sides(ui, 28.0, |ui| legend(ui, context), |ui| controls(ui, &mut session.chart));
        } else {
            sides(ui, 28.0, |ui| widgets::strong(ui, "Context"), |ui| controls(ui, &mut session.chart));
            widgets::row(ui, 14.0, |ui| legend(ui, context));
        }
        if !session.chart.is_folded {
            body(ui, session, estimator, height);
        }
    });
    if !session.chart.is_folded {
        grip(ui, &mut session.chart, height);
    }
}

/// Laid out from right to left.
fn controls(ui: &mut Ui, chart: &mut Chart) {
    let fold = small_button(ui, if chart.is_folded { "Unfold" } else { "Fold" }, false);
    chart.is_folded ^= Command::Fold.invoked(ui, fold);
    let modes = [(Mode::Steps, "Steps"), (Mode::Turns, "Turns"), (Mode::PerTurn, "Per turn")];
    if let Some(mode) = segmented(ui, chart.mode, &modes) {
        chart.switch(mode);
    }
    if Command::ChartMode.pressed(ui) {
        chart.switch_to_next();
    }
    if chart.is_zoomed() {
        let reset = small_button(ui, "Reset zoom", false);
        if Command::ResetZoom.invoked(ui, reset) {
            chart.reset();
        }
    }
}

/// The card's lower edge, which drags.
fn grip(ui: &mut Ui, chart: &mut Chart, height: f32) {
    let centre = egui::pos2(ui.max_rect().center().x, ui.cursor().top() - ui.spacing().item_spacing.y - 2.0);
    let edge = Rect::from_center_size(centre, vec2(ui.available_width(), 12.0));
    let response = ui.interact(edge, ui.make_persistent_id("grip"), Sense::DRAG);
    response.widget_info(|| WidgetInfo::slider(true, height.into(), "Height of the chart"));
    let theme = Theme::of(ui);
    let colour = if response.hovered() || response.dragged() { theme.dim } else { theme.border };
    ui.painter().hline(centre.x - 14.0..=centre.x + 14.0, centre.y - 3.0, Stroke::new(2.0, colour));
    if response.dragged() {
        chart.height = Some(height + response.drag_delta().y);
    }
    response.on_hover_and_drag_cursor(CursorIcon::ResizeVertical);
}

fn body(ui: &mut Ui, session: &mut Session, estimator: Estimator, height: f32) {
    let loaded = session.loaded.clone();
    let series = session.chart.series(loaded.counted(estimator));
    let mode = session.chart.mode;
    let (_, whole) = ui.allocate_space(vec2(ui.available_width(), height));
    // Only a context in `model` tokens can be held against a clone's, or against the window.
    let is_comparable = estimator == Estimator::Model && mode != Mode::PerTurn;
    let preview = if is_comparable { session.panel.shown() } else { None };
    let limit = is_comparable.then(|| loaded.fullness());
    let plot = Plot::new(whole, series, session.chart.view(series), mode, preview.as_deref(), limit);
    let response = ui.interact(plot.frame, ui.make_persistent_id("plot"), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Token chart"));
    let cursor = session.position().0 - 1;
    plot.paint(ui, cursor);
    if session.panel.open && mode != Mode::PerTurn && !session.panel.wish.recipe.bands.is_empty() {
        bands::show(ui, &plot, &loaded, &mut session.panel.wish);
    }

    let chart = &mut session.chart;
    for (command, factor) in [(Command::ZoomIn, ZOOM_STEP), (Command::ZoomOut, 1.0 / ZOOM_STEP)] {
        if command.pressed(ui) {
            chart.zoom(series, factor, cursor as f64 + 0.5);
        }
    }
    if let Some(pointer) = response.hover_pos() {
        let (scrolled, pinched) = ui.input(|input| (input.smooth_scroll_delta, f64::from(input.zoom_delta())));
        if scrolled != Vec2::ZERO || pinched != 1.0 {
            chart.zoom(series, pinched * (f64::from(scrolled.y) / WHEEL_POINTS).exp(), plot.place_at(pointer.x));
            chart.pan(series, -plot.columns_in(scrolled.x));
        }
    }
    match (response.interact_pointer_pos(), response.hover_pos()) {
        (Some(_), _) if chart.is_zoomed() && !response.clicked() => {
            chart.pan(series, -plot.columns_in(response.drag_delta().x));
        }
        (Some(pointer), _) => {
            let column = plot.column_at(pointer.x);
            session.playing = None;
            match series.columns[column].largest {
                Some(block) if mode == Mode::Steps && response.clicked() => session.show_block(block),
                _ => session.go_to(column + 1),
            }
        }
        (None, Some(pointer)) => {
            let column = plot.column_at(pointer.x);
            plot.highlight(ui, column);
            hover(response, &loaded, series, estimator, mode, column);
        }
        (None, None) => {}
    }
}

/// Figures give way to names where the row is short.
fn legend(ui: &mut Ui, context: Breakdown) {
    let theme = Theme::of(ui);
    let room = ui.available_width();
    let shown: Vec<_> = layers(theme, context).into_iter().filter(|(.., tokens)| *tokens > 0).collect();
    ui.spacing_mut().item_spacing.x = 4.0;
    for &(name, colour, tokens) in &shown {
        if ui.available_width() < 56.0 {
            break;
        }
        swatch(ui, colour);
        label(ui, name, sans(12.0), theme.text);
        if room > 84.0 * shown.len() as f32 {
            label(ui, text::tokens(tokens), sans(12.0), theme.dim);
        }
        ui.add_space(4.0);
    }
}

fn swatch(ui: &mut Ui, colour: Color32) {
    let (_, rect) = ui.allocate_space(Vec2::splat(9.0));
    ui.painter().rect_filled(rect, 2, colour);
}

fn hover(response: Response, loaded: &Loaded, series: &Series, estimator: Estimator, mode: Mode, index: usize) {
    let column = &series.columns[index];
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
        let theme = Theme::of(ui);
        let total = column.tokens.total();
        ui.set_width(280.0);
        ui.spacing_mut().item_spacing = vec2(6.0, 2.0);
        let before = series.columns[..index].last().map_or(column.tokens.fixed(), |earlier| earlier.tokens.total());
        let change = format!("{} {}", if total < before { "down" } else { "up" }, text::tokens(total.abs_diff(before)));
        widgets::strong(
            ui,
            match mode {
                Mode::Steps => format!("Step {} · {}, {change}", index + 1, text::tokens(total)),
                Mode::Turns => format!("Turn {} · {}, {change}", index + 1, text::tokens(total)),
                Mode::PerTurn => format!("Turn {} added {}", index + 1, text::tokens(total)),
            },
        );
        if let Some(block) = column.largest {
            let name = &loaded.names[block];
            let colour = theme.category(Category::of(&loaded.conversation.blocks[block]));
            let what = |ui: &mut Ui| {
                line(ui, &name.kind, mono(12.0), colour);
                line(ui, if name.is_file { name.short() } else { name.what.clone() }, mono(12.0), theme.text);
            };
            sides(ui, 20.0, what, |ui| figure(ui, text::tokens(loaded.counted(estimator).ledger.blocks[block])));
        }
        ui.separator();
        let recorded = column.recorded.map(|tokens| ("Recorded as it began", Color32::TRANSPARENT, tokens));
        for (name, colour, tokens) in
            layers(theme, column.tokens).into_iter().filter(|(.., tokens)| *tokens > 0).chain(recorded)
        {
            sides(ui, 16.0, |ui| (swatch(ui, colour), widgets::dim(ui, name)), |ui| figure(ui, text::tokens(tokens)));
        }
    });
}
