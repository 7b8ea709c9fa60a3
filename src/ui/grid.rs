//! The grid of sessions. Only the rows in view are drawn.

use egui::{Align, Frame, Popup, Rect, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder, Vec2, WidgetInfo, vec2};

use super::command::KeyCommand;
use super::theme::{RADIUS, UiTheme, bold, mono, sans};
use super::widgets::{self, button, cell, figure, label, line, link};
use super::{resume, row_menu};
use crate::app::browser::{Browser, GridColumn, GridRow};
use crate::app::clone_dialog::CloneDialogMode;
use crate::app::env::AppEnv;
use crate::app::session_state::SessionState;
use crate::app::{AppAction, OpenAt};
use crate::tokens::Estimator;
use crate::{source, text};

const ROW_HEIGHT: f32 = 48.0;
const BUTTONS_WIDTH: f32 = 188.0;
const RESUME_WIDTH: f32 = 78.0;
/// The space at either end of a row.
const PADDING: f32 = 12.0;
/// A narrower grid leaves out "Created", "Size", the gauge and "Resume", which the row's menu has too.
const ROOMY_WIDTH: f32 = 1200.0;
const NARROWEST_TITLE: f32 = 40.0;

/// Where a column stands in every row.
struct ColumnLayout {
    column: GridColumn,
    heading: String,
    align: Align,
    offset: f32,
    width: f32,
}

impl ColumnLayout {
    fn cell(&self, ui: &mut Ui, row: Rect) -> Ui {
        cell(ui, Rect::from_min_size(row.min + vec2(self.offset, 0.0), vec2(self.width, row.height())), self.align)
    }
}

/// The title takes the width that the other columns leave.
fn layouts(row_width: f32, estimator: Estimator) -> Vec<ColumnLayout> {
    let is_roomy = row_width > ROOMY_WIDTH;
    let layout = |column, heading: &str, align, width| ColumnLayout {
        column,
        heading: heading.to_owned(),
        align,
        offset: 0.0,
        width,
    };
    let mut layouts = vec![
        layout(GridColumn::Id, "Session", Align::Min, 130.0),
        layout(GridColumn::Title, "Title and first message", Align::Min, 0.0),
        layout(GridColumn::Created, "Created", Align::Min, 82.0),
        layout(GridColumn::Modified, "Modified", Align::Min, 82.0),
        layout(GridColumn::Turns, "Turns", Align::Max, 44.0),
        layout(GridColumn::TextSize, "Size", Align::Max, 58.0),
        layout(GridColumn::Tokens, &format!("Tokens ({})", estimator.name()), Align::Max, 100.0),
        layout(GridColumn::Fullness, "Full", Align::Max, if is_roomy { 96.0 } else { 44.0 }),
    ];
    layouts.retain(|layout| is_roomy || !matches!(layout.column, GridColumn::Created | GridColumn::TextSize));
    let gap = if is_roomy { 14.0 } else { 8.0 };
    let buttons_width = BUTTONS_WIDTH + if is_roomy { RESUME_WIDTH } else { 0.0 };
    let taken: f32 = layouts.iter().map(|layout| layout.width + gap).sum();
    let mut offset = PADDING;
    for layout in &mut layouts {
        if layout.column == GridColumn::Title {
            layout.width = (row_width - PADDING - buttons_width - taken).max(NARROWEST_TITLE);
        }
        layout.offset = offset;
        offset += layout.width + gap;
    }
    layouts
}

pub fn show(ui: &mut Ui, browser: &mut Browser, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let room = ui.available_height() - 52.0;
    let moved = handle_keys(ui, browser, (room / ROW_HEIGHT) as usize, actions);
    Frame::NONE.fill(theme.panel).stroke(Stroke::new(1.0, theme.border)).corner_radius(RADIUS + 2).show(ui, |ui| {
        ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
        let layouts = layouts(ui.available_width(), browser.view.estimator);
        header_ui(ui, browser, &layouts);
        let area =
            ScrollArea::vertical().id_salt("sessions").max_height(room).auto_shrink([false, true]).animated(false);
        area.show_rows(ui, ROW_HEIGHT, browser.rows.len(), |ui, visible_rows| {
            if let Some(selected) = browser.selected
                && moved
            {
                let top = ui.max_rect().top() + (selected as f32 - visible_rows.start as f32) * ROW_HEIGHT;
                ui.scroll_to_rect(Rect::from_x_y_ranges(ui.max_rect().x_range(), top..=top + ROW_HEIGHT), None);
            }
            for index in visible_rows {
                row_ui(ui, browser, index, &layouts, env, actions);
            }
        });
    });
}

/// The columns' headings. A click on one sorts by it.
fn header_ui(ui: &mut Ui, browser: &mut Browser, layouts: &[ColumnLayout]) {
    let theme = UiTheme::current(ui);
    let (_, header) = ui.allocate_space(vec2(ui.available_width(), 34.0));
    for layout in layouts {
        let mut cell = layout.cell(ui, header);
        let is_sorted = browser.view.column == layout.column;
        let colour = if is_sorted { theme.text } else { theme.dim };
        if link(&mut cell, &layout.heading, sans(12.0), colour).clicked() {
            browser.view.sort_by(layout.column);
        }
        if is_sorted {
            let (_, arrow) = cell.allocate_space(Vec2::splat(6.0));
            let direction = if browser.view.descending { Vec2::DOWN } else { Vec2::UP };
            widgets::triangle(ui, arrow.center(), direction, theme.dim);
        }
    }
}

fn row_ui(
    ui: &mut Ui,
    browser: &mut Browser,
    index: usize,
    layouts: &[ColumnLayout],
    env: &AppEnv,
    actions: &mut Vec<AppAction>,
) {
    let theme = UiTheme::current(ui);
    let row = browser.rows[index];
    let session = browser.session(row);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
    let mut ui = ui.new_child(UiBuilder::new().scope_id(egui::Id::unique(&session.path)).max_rect(rect));
    let response = ui.interact(rect, ui.make_persistent_id("row"), Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(Role::Row, true, format!("Session {}", session.session_id)));

    // The last row follows the frame's rounded corners.
    let radius = if index + 1 == browser.rows.len() { RADIUS } else { 0 };
    if browser.selected == Some(index) {
        ui.painter().rect_filled(rect, radius, theme.panel.lerp_to_gamma(theme.selected, 0.6));
    } else if widgets::is_row_hovered(&ui, rect) {
        ui.painter().rect_filled(rect, radius, theme.raised);
    }
    ui.painter().hline(rect.x_range(), rect.top(), Stroke::new(1.0, theme.border.gamma_multiply(0.7)));
    for layout in layouts {
        cell_ui(&mut layout.cell(&mut ui, rect), layout.column, browser, row, env);
    }

    let mut buttons = cell(&mut ui, rect.shrink2(vec2(PADDING, 0.0)), Align::Max);
    let more = button(&mut buttons, "…").accessible_name(format!("More for {}", session.title));
    Popup::menu(&more).show(|ui| row_menu::show(ui, session, actions));
    Popup::context_menu(&response).show(|ui| row_menu::show(ui, session, actions));
    let wants_clone = buttons.add_enabled_ui(session.turn_count > 0, |ui| button(ui, "Clone")).inner.clicked();
    let wants_details = button(&mut buttons, "Details").clicked() || response.double_clicked();
    if rect.width() > ROOMY_WIDTH && !session.archived {
        let resume = KeyCommand::Resume.with_key_tooltip(button(&mut buttons, "Resume"));
        actions.extend(resume.clicked().then(|| AppAction::Resume(session.path.clone())));
    }
    if wants_clone {
        actions.push(AppAction::Open(session.path.clone(), OpenAt::ClonePanel));
    } else if wants_details {
        actions.push(AppAction::Open(session.path.clone(), OpenAt::Default));
    }
    if wants_clone || wants_details || response.clicked() || response.secondary_clicked() {
        browser.selected = Some(index);
    }
}

/// Returns whether the selection moved.
fn handle_keys(ui: &Ui, browser: &mut Browser, page: usize, actions: &mut Vec<AppAction>) -> bool {
    let before = browser.selected;
    let last = browser.rows.len().saturating_sub(1);
    let up = |rows| before.unwrap_or(0).saturating_sub(rows);
    let down = |rows| before.map_or(0, |at| last.min(at + rows));
    let moves = [
        (KeyCommand::Up, up(1)),
        (KeyCommand::Down, down(1)),
        (KeyCommand::PageUp, up(page)),
        (KeyCommand::PageDown, down(page)),
        (KeyCommand::First, 0),
        (KeyCommand::Last, last),
    ];
    for (command, row) in moves {
        if command.pressed(ui) {
            browser.selected = Some(row);
            break;
        }
    }
    for (command, open_at) in [(KeyCommand::Open, OpenAt::Default), (KeyCommand::Clone, OpenAt::ClonePanel)] {
        if command.pressed(ui)
            && let Some(&row) = browser.rows.get(browser.selected.unwrap_or(0))
        {
            actions.push(AppAction::Open(browser.session(row).path.clone(), open_at));
            break;
        }
    }
    let selected = browser.selected.and_then(|row| browser.rows.get(row)).map(|&row| browser.session(row));
    if let Some(session) = selected
        && !KeyCommand::is_dialog_open(ui)
        && resume::take_copy_keys(ui)
    {
        actions.push(AppAction::Resume(session.path.clone()));
    }
    if let Some(clone) = selected.filter(|session| session.cloned_from.is_some()) {
        for (command, mode) in
            [(KeyCommand::ShowClone, CloneDialogMode::Details), (KeyCommand::Discard, CloneDialogMode::ConfirmDiscard)]
        {
            if command.pressed(ui) {
                actions.push(AppAction::ShowClone(clone.path.clone(), mode));
            }
        }
    }
    browser.selected != before
}

fn cell_ui(ui: &mut Ui, column: GridColumn, browser: &Browser, row: GridRow, env: &AppEnv) {
    let theme = UiTheme::current(ui);
    let session = browser.session(row);
    let when = |ui: &mut Ui, time| {
        let exact = |ui: &mut Ui| {
            ui.label(env.local_time(time).strftime("%Y-%m-%d %H:%M").to_string());
        };
        line(ui, text::ago(time, &env.now()), sans(13.0), theme.dim).on_hover_ui(exact);
    };
    match column {
        GridColumn::Id => {
            widgets::source_badge(ui, session.source);
            widgets::short_id(ui, &session.session_id);
        }
        GridColumn::Title => title_ui(ui, browser, row),
        GridColumn::Created => when(ui, session.created_at),
        GridColumn::Modified => when(ui, session.last_modified_at),
        GridColumn::Turns => {
            label(ui, session.turn_count.to_string(), mono(12.0), theme.text);
        }
        GridColumn::TextSize => {
            figure(ui, text::bytes(session.size_bytes));
        }
        GridColumn::Tokens => {
            let Some(tokens) = session.tokens else {
                figure(ui, "…");
                return;
            };
            let context = if session.turn_count == 0 { 0 } else { tokens.context(browser.view.estimator) };
            label(ui, format!("{:>5}", text::tokens(context)), mono(12.0), theme.text);
        }
        GridColumn::Fullness => {
            let Some(fullness) = browser.view.fullness(session) else { return };
            let share = fullness.share();
            widgets::figure_in(ui, 36.0, fullness.percent(), theme.fullness_colour(share, theme.dim))
                .on_hover_text(fullness.explanation());
            if ui.available_width() > 20.0 {
                widgets::gauge(ui, ui.available_width(), share, theme.fullness_colour(share, theme.fixed));
            }
        }
    }
}

fn title_ui(ui: &mut Ui, browser: &Browser, row: GridRow) {
    let session = browser.session(row);
    let depth = row.depth;
    let names_project = browser.project().is_none();
    let theme = UiTheme::current(ui);
    let mut rect = ui.max_rect().shrink2(vec2(0.0, 7.0));
    if depth > 0 {
        rect.min.x += 20.0 * depth.min(4) as f32;
        let corner = rect.left_center() - vec2(14.0, 0.0);
        ui.painter()
            .line(vec![corner - vec2(0.0, 12.0), corner, corner + vec2(8.0, 0.0)], Stroke::new(1.0, theme.faint));
    }
    let (top, bottom) = rect.split_top_bottom_at_fraction(0.52);
    let mut top = cell(ui, top, Align::Min);
    if let Some(problems @ 1..) = session.tokens.map(|tokens| tokens.problems) {
        widgets::badge(&mut top, &text::count(problems, "problem"), theme.warning);
    }
    if let Some((mark, meaning)) = source::store_named(&session.format).and_then(|store| store.badge) {
        widgets::badge(&mut top, mark, theme.dim).on_hover_text(meaning);
    }
    for state in SessionState::ALL.into_iter().filter(|&state| browser.is_in_state(session, state)) {
        let colour = match state {
            SessionState::Running => theme.good,
            SessionState::Expiring => theme.warning,
            SessionState::Archived => theme.dim,
        };
        widgets::badge(&mut top, state.name(), colour).on_hover_text(state.meaning());
    }
    line(&mut top, &session.title, bold(13.0), if session.turn_count == 0 { theme.faint } else { theme.text });
    let is_clone = session.cloned_from.is_some();
    let project = (names_project && !is_clone).then(|| text::one_line(text::last_name(&session.project_path), 40));
    let message = text::one_line(&session.first_message, 100);
    let second = match &session.cloned_from {
        Some(original) => Some(format!("Cloned from {}", text::short_id(original))),
        // A session without a title goes by its first message, which need not stand there twice.
        None => match message.strip_prefix(&session.title) {
            Some(rest) => Some(rest.trim().to_owned()),
            None => (!session.title.starts_with(message.trim_end_matches('…'))).then_some(message),
        },
    };
    let parts: Vec<String> = project.into_iter().chain(second).filter(|part| !part.is_empty()).collect();
    line(&mut cell(ui, bottom, Align::Min), parts.join(" · "), sans(12.0), theme.dim);
}
