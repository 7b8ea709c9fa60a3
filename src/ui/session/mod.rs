//! One session: its rail, its chart, its transcript and the clone panel.

mod bands;
mod calls;
mod cards;
mod chart;
mod choice_buttons;
mod compaction_card;
mod export;
mod header;
mod options;
mod panel;
mod picture;
mod plan_summary;
mod playback;
mod plot;
mod plot_overlay;
mod rail;
mod review;
mod run_dialogs;
mod running;
mod tool_card;
mod transcript;

use egui::{CentralPanel, Frame, Margin, Panel, Ui};

use super::command::KeyCommand;
use super::theme::UiTheme;
use super::widgets::{self, button};
use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::app::session::SessionView;
use crate::app::session::rail::RailTab;
use crate::tokens::Estimator;

const RAIL_WIDTH: f32 = 262.0;
/// The rail shows by itself while it leaves this much for the transcript.
const ROOMY_TRANSCRIPT: f32 = 700.0;
/// With less than this left, a rail that was asked for stands in for the clone panel.
const NARROWEST_TRANSCRIPT: f32 = 540.0;

pub fn show(
    ui: &mut Ui,
    central: CentralPanel,
    session: &mut SessionView,
    env: &mut AppEnv,
    estimator: Estimator,
    actions: &mut Vec<AppAction>,
) {
    let is_empty = session.loaded.conversation.turns.is_empty();
    let panel_width = (ui.available_width() * 0.23).clamp(304.0, 360.0);
    let between = ui.available_width() - RAIL_WIDTH - if session.panel.is_open() { panel_width } else { 0.0 };
    let has_rail = !is_empty && session.rail.wanted.unwrap_or(between >= ROOMY_TRANSCRIPT);
    let has_panel = session.panel.is_open() && !(has_rail && between < NARROWEST_TRANSCRIPT);
    let side = |left, right| {
        Frame::NONE.fill(UiTheme::current(ui).panel).inner_margin(Margin { left, right, top: 12, bottom: 12 })
    };
    let rail_frame = side(8, 4);
    let panel_frame = side(16, 6);
    for (command, tab) in [(KeyCommand::Outline, RailTab::Outline), (KeyCommand::Usage, RailTab::Usage)] {
        if command.pressed(ui) {
            session.rail.wanted = Some(!has_rail || session.rail.tab != tab);
            session.rail.tab = tab;
        }
    }
    if has_rail {
        let side = Panel::left("rail").exact_size(RAIL_WIDTH).resizable(false).frame(rail_frame);
        side.show(ui, |ui| rail::show(ui, session, env, estimator));
    }
    if has_panel {
        let side = Panel::right("clone panel").exact_size(panel_width).resizable(false).frame(panel_frame);
        side.show(ui, |ui| panel::show(ui, session, env, actions));
    }
    central.show(ui, |ui| {
        match header::show(ui, session, env, header::SidePanels { has_rail, has_panel }, actions) {
            Some(header::SidePanelRequest::Rail) => session.rail.wanted = Some(!has_rail),
            Some(header::SidePanelRequest::Panel) => {
                session.panel.open();
                if ui.ctx().content_rect().width() - RAIL_WIDTH - panel_width < NARROWEST_TRANSCRIPT {
                    session.rail.wanted = None;
                }
            }
            None => {}
        }
        if is_empty {
            let explanation = "This chat was opened, but nothing was ever sent in it.";
            widgets::empty_state(ui, "No messages", explanation, |_| {});
            return;
        }
        chart::show(ui, session, estimator);
        playback::show(ui, session);
        header::find_bar(ui, session);
        transcript::show(ui, session, env, estimator, actions);
    });
    run_dialogs::show(ui, session, env, actions);
}

fn close_button(ui: &mut Ui, name: &str) -> egui::Response {
    button(ui, "×").accessible_name(name)
}
