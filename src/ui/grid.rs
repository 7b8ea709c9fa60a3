//! The grid of sessions. Only the rows in view are drawn.

use egui::{Align, Frame, Rect, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder, Vec2, WidgetInfo, vec2};

use super::command::Command;
use super::theme::{RADIUS, Theme, bold, mono, sans};
use super::widgets::{self, button, cell, figure, label, line, link};
use crate::app::browser::{Browser, Column, Row};
use crate::app::clone_sheet::Intent;
use crate::app::env::Env;
use crate::app::{Action, Arrival};
use crate::catalog::SessionInfo;
use crate::tokens::Estimator;
use crate::{source, text};

const ROW_HEIGHT: f32 = 48.0;
const BUTTONS_WIDTH: f32 = 150.0;
const CLONE_LINKS_WIDTH: f32 = 160.0;
/// At a row's ends.
const PADDING: f32 = 12.0;
/// A narrower grid leaves out "Created", "Size" and the gauge.
const ROOMY_WIDTH: f32 = 1080.0;
const NARROWEST_TITLE: f32 = 40.0;

/// Where a column stands in every row.
struct Slot {
    column: Column,
    heading: String,
    align: Align,
    offset: f32,
    width: f32,
}

impl Slot {
    fn cell(&self, ui: &mut Ui, row: Rect) -> Ui {
        cell(ui, Rect::from_min_size(row.min + vec2(self.offset, 0.0), vec2(self.width, row.height())), self.align)
    }
}

/// The title takes the width that the other columns leave.
fn slots(row_width: f32, estimator: Estimator) -> Vec<Slot> {
    let is_roomy = row_width > ROOMY_WIDTH;
    let slot =
        |column, heading: &str, align, width| Slot { column, heading: heading.to_owned(), align, offset: 0.0, width };
    let mut slots = vec![
        slot(Column::Id, "Session", Align::Min, 104.0),
        slot(Column::Title, "Title and first message", Align::Min, 0.0),
        slot(Column::Created, "Created", Align::Min, 82.0),
        slot(Column::Modified, "Modified", Align::Min, 82.0),
        slot(Column::Turns, "Turns", Align::Max, 44.0),
        slot(Column::TextSize, "Size", Align::Max, 58.0),
        slot(Column::Tokens, &format!("Tokens ({})", estimator.name()), Align::Max, 100.0),
        slot(Column::Fullness, "Full", Align::Max, if is_roomy { 96.0 } else { 44.0 }),
    ];
    slots.retain(|slot| is_roomy || !matches!(slot.column, Column::Created | Column::TextSize));
    let gap = if is_roomy { 18.0 } else { 10.0 };
    let taken: f32 = slots.iter().map(|slot| slot.width + gap).sum();
    let mut offset = PADDING;
    for slot in &mut slots {
        if slot.column == Column::Title {
            slot.width = (row_width - PADDING - BUTTONS_WIDTH - taken).max(NARROWEST_TITLE);
        }
        slot.offset = offset;
        offset += slot.width + gap;
    }
    slots
}

pub fn show(ui: &mut Ui, browser: &mut Browser, env: &Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let room = ui.available_height() - 52.0;
    let moved = keys(ui, browser, (room / ROW_HEIGHT) as usize, actions);
    Frame::NONE.fill(theme.panel).stroke(Stroke::new(1.0, theme.border)).corner_radius(RADIUS + 2).show(ui, |ui| {
        ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
        let slots = slots(ui.available_width(), browser.view.estimator);
        let (_, header) = ui.allocate_space(vec2(ui.available_width(), 34.0));
        for slot in &slots {
            let mut cell = slot.cell(ui, header);
            let sorted = browser.view.column == slot.column;
            if link(&mut cell, &slot.heading, sans(12.0), if sorted { theme.text } else { theme.dim }).clicked() {
                browser.view.sort_by(slot.column);
            }
            if sorted {
                let (_, mark) = cell.allocate_space(Vec2::splat(6.0));
                widgets::triangle(
                    ui,
                    mark.center(),
                    if browser.view.descending { Vec2::DOWN } else { Vec2::UP },
                    theme.dim,
                );
            }
        }
        let area =
            ScrollArea::vertical().id_salt("sessions").max_height(room).auto_shrink([false, true]).animated(false);
        area.show_rows(ui, ROW_HEIGHT, browser.rows.len(), |ui, shown| {
            if let Some(selected) = browser.selected
                && moved
            {
                let top = ui.max_rect().top() + (selected as f32 - shown.start as f32) * ROW_HEIGHT;
                ui.scroll_to_rect(Rect::from_x_y_ranges(ui.max_rect().x_range(), top..=top + ROW_HEIGHT), None);
            }
            for index in shown {
                let row = browser.rows[index];
                let (_, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
                let session = browser.session(row);
                let mut ui = ui.new_child(UiBuilder::new().scope_id(egui::Id::unique(&session.path)).max_rect(rect));
                let response = ui.interact(rect, ui.make_persistent_id("row"), Sense::CLICK);
                response
                    .widget_info(|| WidgetInfo::labeled(Role::Row, true, format!("Session {}", session.session_id)));
                if browser.selected == Some(index) || response.contains_pointer() {
                    let fill = if browser.selected == Some(index) {
                        theme.panel.lerp_to_gamma(theme.selected, 0.6)
                    } else {
                        theme.raised
                    };
                    ui.painter().rect_filled(rect, if index + 1 == browser.rows.len() { RADIUS } else { 0 }, fill);
                }
                ui.painter().hline(rect.x_range(), rect.top(), Stroke::new(1.0, theme.border.gamma_multiply(0.7)));
                for slot in &slots {
                    value(&mut slot.cell(&mut ui, rect), slot.column, browser, row, env, actions);
                }
                let mut buttons = cell(&mut ui, rect.shrink2(vec2(PADDING, 0.0)), Align::Max);
                let clone = buttons.add_enabled_ui(session.turn_count > 0, |ui| button(ui, "Clone")).inner.clicked();
                if button(&mut buttons, "Details").clicked() || response.double_clicked() || clone {
                    actions.push(Action::Open(
                        session.path.clone(),
                        if clone { Arrival::ClonePanel } else { Arrival::Usual },
                    ));
                    browser.selected = Some(index);
                } else if response.clicked() {
                    browser.selected = Some(index);
                }
            }
        });
    });
}

/// Returns whether the selection moved.
fn keys(ui: &Ui, browser: &mut Browser, page: usize, actions: &mut Vec<Action>) -> bool {
    let before = browser.selected;
    let last = browser.rows.len().saturating_sub(1);
    let up = |rows| before.unwrap_or(0).saturating_sub(rows);
    let down = |rows| before.map_or(0, |at| last.min(at + rows));
    let moves = [
        (Command::Up, up(1)),
        (Command::Down, down(1)),
        (Command::PageUp, up(page)),
        (Command::PageDown, down(page)),
        (Command::First, 0),
        (Command::Last, last),
    ];
    browser.selected = moves.into_iter().find(|(command, _)| command.pressed(ui)).map(|(_, row)| row).or(before);
    let arrival = [(Command::Open, Arrival::Usual), (Command::Clone, Arrival::ClonePanel)]
        .into_iter()
        .find(|(key, _)| key.pressed(ui));
    if let Some(((_, arrival), &row)) = arrival.zip(browser.rows.get(browser.selected.unwrap_or(0))) {
        actions.push(Action::Open(browser.session(row).path.clone(), arrival));
    }
    let selected = browser.selected.and_then(|row| browser.rows.get(row)).map(|&row| browser.session(row));
    if let Some(clone) = selected.filter(|session| session.cloned_from.is_some()) {
        for (command, intent) in [(Command::ShowClone, Intent::Look), (Command::Discard, Intent::Discard)] {
            if command.pressed(ui) {
                actions.push(Action::ShowClone(clone.path.clone(), intent));
            }
        }
    }
    browser.selected != before
}

fn value(ui: &mut Ui, column: Column, browser: &Browser, row: Row, env: &Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let session = browser.session(row);
    let when = |ui: &mut Ui, time| {
        let exact = |ui: &mut Ui| _ = ui.label(env.local(time).strftime("%Y-%m-%d %H:%M").to_string());
        line(ui, text::ago(time, &env.now()), sans(13.0), theme.dim).on_hover_ui(exact);
    };
    match column {
        Column::Id => {
            widgets::source_badge(ui, session.source);
            widgets::short_id(ui, &session.session_id);
        }
        Column::Title => title(ui, session, row.depth, browser.project().is_none(), actions),
        Column::Created => when(ui, session.created_at),
        Column::Modified => when(ui, session.last_modified_at),
        Column::Turns => _ = label(ui, session.turn_count.to_string(), mono(12.0), theme.text),
        Column::TextSize => _ = figure(ui, text::bytes(session.size_bytes)),
        Column::Tokens => {
            let Some(tokens) = session.tokens else {
                figure(ui, "…");
                return;
            };
            let context = if session.turn_count == 0 { 0 } else { tokens.context(browser.view.estimator) };
            label(ui, format!("{:>5}", text::tokens(context)), mono(12.0), theme.text);
        }
        Column::Fullness => {
            let Some(fullness) = browser.view.fullness(session) else { return };
            let share = fullness.share();
            let guess = if fullness.is_guess { "≈" } else { "" };
            let percent = format!("{guess}{:.0}%", share * 100.0);
            widgets::figure_in(ui, 36.0, percent, theme.pressure(share, theme.dim))
                .on_hover_text(fullness.explanation());
            if ui.available_width() > 20.0 {
                widgets::gauge(ui, ui.available_width(), share, theme.pressure(share, theme.fixed));
            }
        }
    }
}

fn title(ui: &mut Ui, session: &SessionInfo, depth: usize, names_project: bool, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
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
    if session.archived {
        widgets::badge(&mut top, "Archived", theme.dim).on_hover_text("Only Threadtrim's archive has this session");
    }
    line(&mut top, &session.title, bold(13.0), if session.turn_count == 0 { theme.faint } else { theme.text });
    let is_clone = session.cloned_from.is_some();
    let project = (names_project && !is_clone).then(|| text::one_line(text::last_name(&session.project_path), 40));
    let message = text::one_line(&session.first_message, 100);
    let second = match &session.cloned_from {
        Some(original) => Some(format!("from {}", text::short_id(original))),
        // A session without a title goes by its first message, which need not stand there twice.
        None => match message.strip_prefix(&session.title) {
            Some(rest) => Some(rest.trim().to_owned()),
            None => (!session.title.starts_with(message.trim_end_matches('…'))).then_some(message),
        },
    };
    let parts: Vec<String> = project.into_iter().chain(second).filter(|part| !part.is_empty()).collect();
    let mut bottom = cell(ui, bottom, Align::Min);
    if !is_clone {
        line(&mut bottom, parts.join(" · "), sans(12.0), theme.dim);
        return;
    }
    widgets::line_leaving(&mut bottom, &parts.join(" · "), sans(12.0), theme.dim, CLONE_LINKS_WIDTH);
    for (name, command, intent) in
        [("Resume and cuts", Command::ShowClone, Intent::Look), ("Discard", Command::Discard, Intent::Discard)]
    {
        if command.explained(link(&mut bottom, name, sans(12.0), theme.user)).clicked() {
            actions.push(Action::ShowClone(session.path.clone(), intent));
        }
    }
}
