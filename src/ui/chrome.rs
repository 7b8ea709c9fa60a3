//! The bars above and below every screen.

use std::path::PathBuf;

use egui::{Align, Align2, Frame, Margin, Panel, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, vec2};

use super::command::KeyCommand;
use super::theme::{CONTROL_HEIGHT, RADIUS, UiTheme, bold, mono, sans};
use super::widgets::{self, button, cell, label, link, segmented, sides};
use crate::app::path_prompt::PathPurpose;
use crate::app::session::chart::ChartMode;
use crate::app::session::panel::PanelView;
use crate::app::{AppAction, AppState, MainTab};
use crate::text;
use crate::tokens::Estimator;

fn bar(ui: &Ui) -> Frame {
    Frame::NONE.fill(UiTheme::current(ui).panel).inner_margin(Margin::symmetric(16, 0))
}

pub fn top_bar(ui: &mut Ui, state: &mut AppState, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    Panel::top("top bar").exact_size(46.0).resizable(false).frame(bar(ui)).show(ui, |ui| {
        let whole = ui.available_rect_before_wrap();
        let mut left = cell(ui, whole, Align::Min);
        label(&mut left, "Threadtrim", bold(15.0), theme.text);
        left.add_space(10.0);
        let tabs = [(MainTab::Sessions, "Sessions"), (MainTab::Usage, "Usage"), (MainTab::Recordings, "Recordings")];
        state.tab = segmented(&mut left, state.tab, &tabs).unwrap_or(state.tab);

        let from = left.min_rect().right() + 16.0;
        let to = whole.right() - 345.0;
        let width = (to - from).min(430.0);
        let start = (whole.center().x - width / 2.0).min(to - width).max(from);
        let rect = Rect::from_min_size(
            egui::pos2(start, whole.center().y - CONTROL_HEIGHT / 2.0),
            vec2(width, CONTROL_HEIGHT),
        );
        if search_box(ui, rect).clicked() || KeyCommand::Search.pressed(ui) {
            actions.push(AppAction::Search);
        }

        let mut right = cell(ui, whole, Align::Max);
        let settings = button(&mut right, "Settings");
        if KeyCommand::Settings.invoked(ui, settings) {
            actions.push(AppAction::Settings);
        }
        let estimator = state.estimator();
        let options = [(Estimator::Words, "Words"), (Estimator::Chars, "Chars"), (Estimator::Model, "Model")];
        let toggle = right.add_enabled_ui(!state.is_planning_clone(), |ui| segmented(ui, estimator, &options));
        toggle.response.on_disabled_hover_text("A clone is planned in model tokens.");
        if let Some(chosen) = toggle.inner {
            state.env.choose_estimator(chosen);
        }
        widgets::dim(&mut right, "Tokens").on_hover_text(
            "How tokens are counted.\nWords: three quarters of the words.\nChars: a quarter of the characters.\n\
             Model: what the API would count. Only this can be compared with a context window.",
        );
        if KeyCommand::OpenFile.pressed(ui) {
            actions.push(AppAction::AskForPath(PathPurpose::Open, PathBuf::new()));
        }
    });
}

fn search_box(ui: &Ui, rect: Rect) -> egui::Response {
    let theme = UiTheme::current(ui);
    let response =
        ui.interact(rect, ui.make_persistent_id("search"), Sense::click()).on_hover_cursor(egui::CursorIcon::Text);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, "Search, or paste a session id"));
    let outline = if response.hovered() { theme.faint } else { theme.border };
    ui.painter().rect(rect, RADIUS, theme.base, Stroke::new(1.0, outline), StrokeKind::Inside);
    let hint = if rect.width() > 280.0 { "Search, or paste a session id" } else { "Search" };
    ui.painter().text(rect.left_center() + vec2(10.0, 0.0), Align2::LEFT_CENTER, hint, sans(13.0), theme.faint);
    let keys = KeyCommand::Search.keys(ui.ctx());
    ui.painter().text(rect.right_center() - vec2(10.0, 0.0), Align2::RIGHT_CENTER, keys, mono(11.5), theme.faint);
    widgets::focus_ring(ui, &response, rect);
    response
}

pub fn status_bar(ui: &mut Ui, state: &mut AppState, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let (facts, keys, warnings) = status(state);
    let warnings = warnings.to_vec();
    let can_leave = state.can_leave_demo();
    Panel::bottom("status bar").exact_size(26.0).resizable(false).frame(bar(ui)).show(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 16.0;
        let left = |ui: &mut Ui| widgets::line(ui, facts, sans(11.5), theme.dim);
        sides(ui, ui.available_height(), left, |ui| {
            label(ui, keys, sans(11.5), theme.faint);
            let skipped = format!("{}: show why", text::count(warnings.len(), "warning"));
            if !warnings.is_empty() && link(ui, &skipped, sans(11.5), theme.warning).clicked() {
                actions.push(AppAction::ShowWarnings(warnings));
            }
            if can_leave && link(ui, "Leave the demo", sans(11.5), theme.user).clicked() {
                actions.push(AppAction::LeaveDemo);
            }
            if state.env.is_demo() {
                widgets::badge(ui, "Demo", theme.thinking).on_hover_text("Invented sessions, in a scratch folder");
            }
            if let Some(recorder) = &state.recordings.recorder {
                let name = format!("● Recording {}", text::last_name(&recorder.root().to_string_lossy()));
                if link(ui, &name, bold(11.5), theme.danger).clicked() {
                    state.tab = MainTab::Recordings;
                    state.recordings.player = None;
                }
            }
        });
    });
}

/// What is on the screen, the keys that work there, and what was skipped.
fn status(state: &AppState) -> (String, &'static str, &[String]) {
    match (state.tab, &state.session, &state.recordings.player) {
        (MainTab::Sessions, Some(session), _) => {
            let conversation = &session.loaded.conversation;
            let outline = &session.loaded.outline;
            let counts = [
                text::count(outline.turn_count(), "turn"),
                text::count(outline.steps.len(), "step"),
                text::count(outline.tool_calls, "tool call"),
            ];
            let facts = [&conversation.project_path, &conversation.model]
                .into_iter()
                .flatten()
                .map(|fact| text::one_line(fact, 200));
            let keys = match session.chart.mode {
                _ if !session.loaded.can_clone() => "← → step    ↑ ↓ item    Esc back",
                _ if session.panel.view == PanelView::Review => "↑ ↓ select    K keep    Esc back",
                ChartMode::Steps => "← → step    ↑ ↓ item    K keep    X cut    C clone    Esc back",
                ChartMode::Turns | ChartMode::PerTurn => {
                    "← → turn    ↑ ↓ item    K keep    X cut    C clone    Esc back"
                }
            };
            (facts.chain(counts).collect::<Vec<_>>().join(" · "), keys, &conversation.warnings)
        }
        (MainTab::Sessions, None, _) => {
            let browser = &state.browser;
            let sessions = text::count(browser.session_count(), "session");
            let projects = text::count(browser.projects.len(), "project");
            (format!("{sessions} in {projects}"), "↑ ↓ select    Enter details    C clone", &browser.warnings)
        }
        (MainTab::Usage, ..) => {
            let facts = "Recorded usage of all clients and the archive, each request counted once".to_owned();
            (facts, "↑ ↓ select    Enter open    Esc back", state.usage.warnings())
        }
        (MainTab::Recordings, _, Some(player)) => {
            (player.replay.facts(), "← → step    Space play    Esc back", player.replay.recording.warnings())
        }
        (MainTab::Recordings, _, None) => match &state.recordings.listing {
            Some(listing) => (text::count(listing.recordings.len(), "recording"), "", &listing.warnings),
            None => Default::default(),
        },
    }
}
