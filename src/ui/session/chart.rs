//! The chart's card: its legend, its controls, and what the pointer does in it.

use egui::{Color32, CursorIcon, Rect, Response, Role, Sense, Stroke, Ui, Vec2, WidgetInfo, vec2};

use super::bands;
use super::plot::{ChartLayer, TokenPlot, layers};
use super::plot_overlay::PlotOverlay;
use crate::app::session::bands::{BandKind, BandScale};
use crate::app::session::chart::{ChartMode, ChartView};
use crate::app::session::series::Series;
use crate::app::session::{LoadedSession, SessionView};
use crate::text;
use crate::tokens::{Breakdown, Category, Estimator};
use crate::ui::command::KeyCommand;
use crate::ui::theme::{UiTheme, mono, sans};
use crate::ui::widgets::{self, figure, label, line, segmented, sides, small_button};

const MIN_HEIGHT: f32 = 64.0;
/// What the chart leaves for the transcript, however far it is dragged.
const ROOM_BELOW: f32 = 220.0;
/// One key press zooms by this factor.
const ZOOM_STEP: f64 = 1.6;
/// Scrolling by this many points zooms by a factor of e.
const WHEEL_POINTS: f64 = 220.0;

pub fn show(ui: &mut Ui, session: &mut SessionView, estimator: Estimator) {
    let room = ui.available_height();
    let height = session.chart.height.unwrap_or((room * 0.25).min(240.0)).min(room - ROOM_BELOW).max(MIN_HEIGHT);
    // The legend follows the reader. Bars show only what a turn added, so for them it has the context after that turn.
    let counts = session.loaded.token_counts(estimator);
    let series = if session.chart.mode == ChartMode::Steps { &counts.by_step } else { &counts.by_turn };
    let context = series.columns.get(session.position().0 - 1).map_or(counts.ledger.context, |column| column.tokens);
    let title = |ui: &mut Ui| widgets::strong(ui, format!("Tokens ({})", estimator.name()));
    widgets::card(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 4.0;
        // A narrow legend takes a line of its own.
        if ui.available_width() > 920.0 || session.chart.is_folded {
            sides(ui, 28.0, |ui| (title(ui), legend(ui, context)), |ui| controls(ui, &mut session.chart));
        } else {
            sides(ui, 28.0, title, |ui| controls(ui, &mut session.chart));
            widgets::row(ui, 14.0, |ui| legend(ui, context));
        }
        if !session.chart.is_folded {
            plot_ui(ui, session, estimator, height);
        }
    });
    if !session.chart.is_folded {
        resize_grip(ui, &mut session.chart, height);
    }
}

/// The widgets are laid out from right to left.
fn controls(ui: &mut Ui, chart: &mut ChartView) {
    let fold = small_button(ui, if chart.is_folded { "Unfold" } else { "Fold" });
    if KeyCommand::Fold.invoked(ui, fold) {
        chart.is_folded = !chart.is_folded;
    }
    let modes = [(ChartMode::Steps, "Steps"), (ChartMode::Turns, "Turns"), (ChartMode::PerTurn, "Per turn")];
    if let Some(mode) = segmented(ui, chart.mode, &modes) {
        chart.switch(mode);
    }
    if KeyCommand::ChartMode.pressed(ui) {
        chart.switch_to_next();
    }
    if chart.is_zoomed() {
        let reset = small_button(ui, "Reset zoom");
        if KeyCommand::ResetZoom.invoked(ui, reset) {
            chart.reset();
        }
    }
}

/// The card's lower edge, which drags.
fn resize_grip(ui: &mut Ui, chart: &mut ChartView, height: f32) {
    let centre = egui::pos2(ui.max_rect().center().x, ui.cursor().top() - ui.spacing().item_spacing.y - 2.0);
    let edge = Rect::from_center_size(centre, vec2(ui.available_width(), 12.0));
    let response = ui.interact(edge, ui.make_persistent_id("grip"), Sense::DRAG);
    response.widget_info(|| WidgetInfo::slider(true, height.into(), "Height of the chart"));
    let theme = UiTheme::current(ui);
    let colour = if response.hovered() || response.dragged() { theme.dim } else { theme.border };
    ui.painter().hline(centre.x - 14.0..=centre.x + 14.0, centre.y - 3.0, Stroke::new(2.0, colour));
    if response.dragged() {
        chart.height = Some(height + response.drag_delta().y);
    }
    response.on_hover_and_drag_cursor(CursorIcon::ResizeVertical);
}

fn plot_ui(ui: &mut Ui, session: &mut SessionView, estimator: Estimator, height: f32) {
    let loaded = session.loaded.clone();
    let series = session.chart.series(loaded.token_counts(estimator));
    let mode = session.chart.mode;

    let (position, _) = session.position();
    let current_column = position - 1;
    let is_panel_open = session.panel.is_open();
    // Only a context in `model` tokens can be held against a clone's, or against the window.
    let is_comparable = estimator == Estimator::Model && mode != ChartMode::PerTurn;
    let preview = if is_comparable { session.panel.preview() } else { None };
    let limit = is_comparable.then(|| loaded.fullness());
    let choices = &mut session.panel.choices;
    let band_scale = BandScale::new(series, &loaded.outline, &choices.recipe);
    let mut bands = Vec::new();
    if is_panel_open && mode != ChartMode::PerTurn && !choices.recipe.bands.is_empty() {
        for kind in BandKind::ALL {
            let percent = choices.band_range(kind);
            bands.push((kind, band_scale.x_at(percent.start)..=band_scale.x_at(percent.end)));
        }
    }

    let plot = TokenPlot { series, view: session.chart.view(series), mode, preview: preview.as_deref(), limit, bands };
    let egui_plot::PlotResponse { response, transform, .. } = plot.show(ui, height);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Token chart"));
    let overlay = PlotOverlay { plot: &plot, transform };
    overlay.paint(ui, current_column);
    bands::show(ui, &overlay, &band_scale, choices);

    handle_zoom(ui, &response, &overlay, &mut session.chart, current_column);
    if let Some(pointer) = response.interact_pointer_pos() {
        handle_press(&response, &overlay, session, overlay.column_at(pointer.x));
    } else if let Some(pointer) = response.hover_pos().filter(|_| !KeyCommand::is_dialog_open(ui)) {
        let column = overlay.column_at(pointer.x);
        overlay.highlight(ui, column);
        tooltip(response, &loaded, series, estimator, mode, column);
    }
}

/// Keys zoom around the current column. The wheel and a pinch zoom around the pointer, and a sideways wheel pans.
fn handle_zoom(ui: &Ui, response: &Response, overlay: &PlotOverlay, chart: &mut ChartView, current_column: usize) {
    let series = overlay.plot.series;
    for (command, factor) in [(KeyCommand::ZoomIn, ZOOM_STEP), (KeyCommand::ZoomOut, 1.0 / ZOOM_STEP)] {
        if command.pressed(ui) {
            chart.zoom(series, factor, current_column as f64 + 0.5);
        }
    }
    let Some(pointer) = response.hover_pos() else { return };
    let scrolled = ui.input(|input| input.smooth_scroll_delta);
    let pinched = f64::from(ui.input(|input| input.zoom_delta()));
    if scrolled != Vec2::ZERO || pinched != 1.0 {
        let factor = pinched * (f64::from(scrolled.y) / WHEEL_POINTS).exp();
        chart.zoom(series, factor, overlay.plot_x(pointer.x));
        chart.pan(series, -overlay.columns_in(scrolled.x));
    }
}

/// A drag pans a zoomed chart. Any other press moves the reader to the column under the pointer.
fn handle_press(response: &Response, overlay: &PlotOverlay, session: &mut SessionView, column: usize) {
    let series = overlay.plot.series;
    if session.chart.is_zoomed() && !response.clicked() {
        session.chart.pan(series, -overlay.columns_in(response.drag_delta().x));
        return;
    }
    session.playing = None;
    match series.columns[column].largest {
        Some(block) if session.chart.mode == ChartMode::Steps && response.clicked() => session.show_block(block),
        _ => session.go_to(column + 1),
    }
}

/// Figures give way to names where the row is short.
fn legend(ui: &mut Ui, context: Breakdown) {
    let theme = UiTheme::current(ui);
    let room = ui.available_width();
    let shown: Vec<_> = layers(theme, context).into_iter().filter(|layer| layer.tokens > 0).collect();
    ui.spacing_mut().item_spacing.x = 4.0;
    for &ChartLayer { name, meaning, colour, tokens } in &shown {
        if ui.available_width() < 56.0 {
            break;
        }
        swatch(ui, colour);
        label(ui, name, sans(12.0), theme.text).on_hover_text(meaning);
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

fn tooltip(
    response: Response,
    loaded: &LoadedSession,
    series: &Series,
    estimator: Estimator,
    mode: ChartMode,
    index: usize,
) {
    let column = &series.columns[index];
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
        let theme = UiTheme::current(ui);
        let total = column.tokens.total();
        ui.set_width(280.0);
        ui.spacing_mut().item_spacing = vec2(6.0, 2.0);
        let before = series.columns[..index].last().map_or(column.tokens.fixed(), |earlier| earlier.tokens.total());
        let change = format!("{} {}", if total < before { "down" } else { "up" }, text::tokens(total.abs_diff(before)));
        widgets::strong(
            ui,
            match mode {
                ChartMode::Steps => format!("Step {} · {}, {change}", index + 1, text::tokens(total)),
                ChartMode::Turns => format!("Turn {} · {}, {change}", index + 1, text::tokens(total)),
                ChartMode::PerTurn => format!("Turn {} added {}", index + 1, text::tokens(total)),
            },
        );
        if let Some(block) = column.largest {
            let name = &loaded.labels[block];
            let colour = theme.category(Category::of(&loaded.conversation.blocks[block]));
            let what = |ui: &mut Ui| {
                line(ui, &name.kind, mono(12.0), colour);
                line(ui, if name.is_file { name.short() } else { name.subject.clone() }, mono(12.0), theme.text);
            };
            sides(ui, 20.0, what, |ui| figure(ui, text::tokens(loaded.token_counts(estimator).ledger.blocks[block])));
        }
        ui.separator();
        let layers = layers(theme, column.tokens).map(|layer| (layer.name, layer.colour, layer.tokens));
        let recorded = column.recorded.map(|tokens| ("The API's count before this step", Color32::TRANSPARENT, tokens));
        for (name, colour, tokens) in layers.into_iter().chain(recorded).filter(|(.., tokens)| *tokens > 0) {
            sides(ui, 16.0, |ui| (swatch(ui, colour), widgets::dim(ui, name)), |ui| figure(ui, text::tokens(tokens)));
        }
    });
}
