//! One session: its chart, its transcript and the clone panel.

mod cards;
mod chart;
mod header;
mod options;
mod outcome;
mod panel;
mod transcript;

use egui::{CentralPanel, Frame, Margin, Panel, Ui};

use super::command::Command;
use super::theme::Theme;
use super::widgets::{self, button, dim, sides};
use crate::app::Action;
use crate::app::env::Env;
use crate::app::session::Session;
use crate::tokens::Estimator;

/// The time that playback stays on a turn, in seconds.
const BEAT: f64 = 0.6;

pub fn show(
    ui: &mut Ui,
    central: CentralPanel,
    session: &mut Session,
    env: &mut Env,
    estimator: Estimator,
    actions: &mut Vec<Action>,
) {
    if session.panel.open {
        let frame =
            Frame::NONE.fill(Theme::of(ui).panel).inner_margin(Margin { left: 16, right: 6, top: 12, bottom: 14 });
        let width = (ui.available_width() * 0.26).clamp(304.0, 360.0);
        let side = Panel::right("clone panel").exact_size(width).resizable(false).frame(frame);
        side.show(ui, |ui| panel::show(ui, session, env, estimator, actions));
    }
    central.show(ui, |ui| {
        header::show(ui, session, env, estimator, actions);
        if session.loaded.conversation.turns.is_empty() {
            return widgets::empty_state(
                ui,
                "No messages",
                "This chat was opened, but nothing was ever sent in it.",
                |_| {},
            );
        }
        let height = (ui.available_height() * 0.27).clamp(96.0, 260.0);
        widgets::card(ui, |ui| {
            chart::show(ui, session, estimator, height);
            playback(ui, session);
        });
        header::find_bar(ui, session);
        transcript::show(ui, session, env, estimator, actions);
    });
    outcome::show(ui, session, env, actions);
}

fn playback(ui: &mut Ui, session: &mut Session) {
    let (count, now) = (session.loaded.outline.turn_count().max(1), ui.input(|input| input.time));
    let cursor = session.cursor().max(1);
    let (mut slid, mut typed) = (cursor, cursor);
    let controls = |ui: &mut Ui| {
        let pressed = widgets::transport(ui, "turn", session.playing.is_some());
        widgets::slider(ui, "Playback", &mut slid, 1..=count, 1.0, ui.available_width());
        pressed
    };
    let ([previous, play, next], ()) = sides(ui, 28.0, controls, |ui| {
        dim(ui, format!("of {count}"));
        widgets::number(ui, "Turn", &mut typed, 1..=count, "");
        dim(ui, "Turn");
    });
    let moves = [
        (previous, cursor - 1),
        (next, cursor + 1),
        (Command::First.pressed(ui), 1),
        (Command::Last.pressed(ui), count),
        (slid != cursor, slid),
        (typed != cursor, typed),
    ];
    if let Some((_, turn)) = moves.into_iter().find(|(wanted, _)| *wanted) {
        session.playing = None;
        session.go_to(turn);
    }
    if play {
        session.playing = session.playing.is_none().then_some(now + BEAT);
        if session.playing.is_some() && cursor == count {
            session.go_to(1);
        }
    }
    if session.playing.is_some_and(|due| due <= now) {
        session.go_to(cursor + 1);
        session.playing = (cursor + 1 < count).then_some(now + BEAT);
    }
    if let Some(due) = session.playing {
        ui.ctx().request_repaint_after_secs((due - now) as f32);
    }
    let scrolls = [(Command::Up, -0.15), (Command::Down, 0.15), (Command::PageUp, -0.9), (Command::PageDown, 0.9)];
    scrolls.into_iter().filter(|(command, _)| command.pressed(ui)).for_each(|(_, pages)| session.scroll.by(pages));
}

fn close_button(ui: &mut Ui, name: &str) -> egui::Response {
    button(ui, "×").accessible_name(name)
}
