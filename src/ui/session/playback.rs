//! The row above the transcript: the reader's place, playback and the filter.

use egui::{Popup, ScrollArea, Ui};

use crate::app::session::SessionView;
use crate::app::session::chart::ChartMode;
use crate::app::session::labels::split_tool;
use crate::app::session::rows::TranscriptFilter;
use crate::text;
use crate::ui::command::KeyCommand;
use crate::ui::widgets::{self, dim, number, segmented, sides};

/// A shorter slider could not be aimed.
const SHORTEST_SLIDER: f32 = 60.0;
/// The least used tools of a session with more than this are not offered.
const LISTED_TOOLS: usize = 200;

pub fn show(ui: &mut Ui, session: &mut SessionView) {
    let loaded = session.loaded.clone();
    let now = ui.input(|input| input.time);
    let turns = loaded.outline.turn_count().max(1);
    let steps = loaded.outline.steps.len();
    let (position, count) = session.position();
    let is_playing = session.playing.is_some();
    let turn = session.turn();
    let step = session.step + 1;
    let mut slid = position;
    let mut typed_turn = turn;
    let mut typed_step = step;
    let unit = if session.chart.mode == ChartMode::Steps { "step" } else { "turn" };
    let controls = |ui: &mut Ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        let pressed = widgets::playback_buttons(ui, unit, is_playing);
        ui.add_space(4.0);
        dim(ui, "Turn");
        number(ui, "Turn", &mut typed_turn.0, 1..=turns, "");
        ui.add_space(4.0);
        dim(ui, "Step");
        number(ui, "Step", &mut typed_step, 1..=steps, "");
        if ui.available_width() > 44.0 {
            dim(ui, format!("of {steps}"));
        }
        ui.add_space(6.0);
        if ui.available_width() >= SHORTEST_SLIDER {
            widgets::slider(ui, "Playback", &mut slid, 1..=count, 1.0, ui.available_width());
        }
        pressed
    };
    let (widgets::PlaybackPresses { previous, play, next }, ()) =
        sides(ui, 28.0, controls, |ui| filter(ui, &mut session.filter, &loaded.outline.tools));

    let before = (session.current, session.step);
    if KeyCommand::Last.pressed(ui) {
        session.go_to_end();
    } else if KeyCommand::First.pressed(ui) {
        session.go_to(1);
    } else if previous || next {
        session.go_to(if next { position + 1 } else { position - 1 });
    } else if slid != position {
        session.go_to(slid);
    } else if typed_turn != turn {
        session.go_to_turn(typed_turn);
    } else if typed_step != step {
        session.go_to_step(typed_step);
    }
    if before != (session.current, session.step) {
        session.playing = None;
    }
    if play {
        session.toggle_playing(now);
    }
    session.advance(now);
    if let Some(due) = session.playing {
        ui.ctx().request_repaint_after_secs((due - now) as f32);
    }
}

/// The widgets are laid out from right to left.
fn filter(ui: &mut Ui, filter: &mut TranscriptFilter, tools: &[(String, usize)]) {
    ui.spacing_mut().item_spacing.x = 4.0;
    if !tools.is_empty() {
        let chosen =
            if let TranscriptFilter::Tool(name) = filter { Some(text::one_line(split_tool(name).1, 10)) } else { None };
        let opener = widgets::toggle_button(ui, chosen.as_deref().unwrap_or("Tool"), chosen.is_some());
        Popup::menu(&opener.on_hover_text("Show the calls of one tool")).show(|ui| {
            ScrollArea::vertical().max_height(320.0).show(ui, |ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for (name, calls) in tools.iter().take(LISTED_TOOLS) {
                    if ui.button(format!("{} ×{calls}", text::one_line(name, 70))).clicked() {
                        *filter = TranscriptFilter::Tool(name.clone());
                        ui.close();
                    }
                }
            });
        });
    }
    let plain = [TranscriptFilter::All, TranscriptFilter::Prose];
    let current = plain.iter().position(|known| known == filter);
    if let Some(Some(chosen)) = segmented(ui, current, &[(Some(0), "All"), (Some(1), "Messages")]) {
        *filter = plain[chosen].clone();
    }
}
