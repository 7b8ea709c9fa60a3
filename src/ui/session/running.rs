//! The line above a session that a client has open.

use egui::Ui;

use crate::app::AppAction;
use crate::app::fullness::NEARLY_FULL;
use crate::app::session::{LoadedSession, SessionView};
use crate::text;
use crate::ui::theme::{UiTheme, sans};
use crate::ui::widgets::{self, line, sides, small_button};

pub fn notice(ui: &mut Ui, session: &mut SessionView, actions: &mut Vec<AppAction>) {
    if !session.loaded.conversation.is_running {
        return;
    }
    let theme = UiTheme::current(ui);
    let fullness = session.loaded.fullness();
    let room = room_left(&session.loaded);
    let colour = theme.fullness_colour(fullness.share(), theme.good);
    let state = |ui: &mut Ui| {
        widgets::badge(ui, "Running", theme.good);
        line(ui, room, sans(13.0), theme.text).on_hover_text(fullness.explanation());
    };
    let offers = |ui: &mut Ui| {
        if fullness.share() < NEARLY_FULL || session.panel.is_open() {
            return;
        }
        if small_button(ui, "Make a smaller clone").clicked() {
            session.panel.open();
        }
        let benefit = "With Threadtrim's plugin, the agent keeps much more than a summary when the session is full";
        if session.loaded.lacks_plugin && small_button(ui, "Set up the plugin").on_hover_text(benefit).clicked() {
            actions.push(AppAction::Settings);
        }
    };
    widgets::notice(ui, colour, |ui| sides(ui, 20.0, state, offers));
}

fn room_left(loaded: &LoadedSession) -> String {
    let fullness = loaded.fullness();
    let end = if fullness.compacts_at.is_some() { "it is compacted" } else { "its window is full" };
    let tokens = text::tokens(fullness.tokens_left());
    match loaded.steps_left() {
        _ if fullness.tokens_left() == 0 => format!("No room is left before {end}"),
        None => format!("{tokens} tokens left before {end}"),
        Some(0) => format!("{tokens} tokens left before {end}: less than a step"),
        Some(steps) => format!("{tokens} tokens left before {end}: about {}", text::count(steps, "step")),
    }
}
