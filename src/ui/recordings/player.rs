//! One recording: its controls, around the timeline and the page.

use egui::{Popup, PopupCloseBehavior, Ui};

use super::{page, timeline};
use crate::app::env::AppEnv;
use crate::app::path_prompt::PathPurpose;
use crate::app::recordings::player::Player;
use crate::app::{AppAction, OpenAt};
use crate::text;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{UiTheme, bold, mono, sans};
use crate::ui::widgets::{self, button, card, checkbox, dim, line, number, segmented, sides};

/// A week.
const LONGEST_SLICE_SECONDS: u64 = 7 * 24 * 60 * 60;
/// Playback does not jump ahead after a frame that took longer.
const LONGEST_FRAME_SECONDS: f32 = 0.1;
/// Far wider than a letter, so that a turn's label leaves most of its row to the document's name.
const ROW_WIDTH_PER_LABEL_CHAR: f32 = 20.0;

pub fn show(ui: &mut Ui, player: &mut Player, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let replay = player.replay.clone();
    let title = |ui: &mut Ui| {
        let back = button(ui, "‹ Back").accessible_name("Back");
        line(ui, &replay.title, bold(17.0), theme.text);
        KeyCommand::Back.invoked(ui, back)
    };
    let is_empty = replay.recording.operations().is_empty();
    let (back, _) = sides(ui, 32.0, title, |ui| ui.add_enabled_ui(!is_empty, |ui| slice_menu(ui, player, actions)));
    if back {
        actions.push(AppAction::Back);
    }
    if is_empty {
        widgets::empty_state(ui, "Nothing happened", "This recording has no steps.", |_| {});
        return;
    }
    let room = (ui.available_height() * 0.26).max(90.0);
    card(ui, |ui| {
        timeline::show(ui, player, room, actions);
        playback(ui, player);
    });
    let turn =
        player.turn().map(|mark| (mark.label.clone(), AppAction::Open(mark.session.clone(), OpenAt::Turn(mark.turn))));
    let title = text::one_line(&player.page.title, 200);
    let step = player.step;
    let mut base = player.base;
    let facts = |ui: &mut Ui| {
        line(ui, title, mono(13.0), theme.text);
        let operation = &replay.recording.operations()[step];
        let time = replay.recording.time_of(step).and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
        let time = time.map(|time| env.local_time(time).strftime("%b %-d, %H:%M:%S").to_string()).unwrap_or_default();
        let reason =
            operation.reason.as_ref().map(|reason| format!(" · {}", text::one_line(reason, 60))).unwrap_or_default();
        line(ui, format!("{time} · {}{reason}", page::describe_action(&operation.action)), sans(13.0), theme.dim);
    };
    sides(ui, 30.0, facts, |ui| {
        if let Some(compares) = segmented(ui, base.is_some(), &[(false, "Document"), (true, "Diff")]) {
            base = compares.then_some(step.saturating_sub(1));
        }
        if let Some(text) = &player.page.text {
            if button(ui, "Save…").accessible_name("Save this version").clicked() {
                actions.push(AppAction::AskForPath(PathPurpose::Document, text::last_name(&player.page.title).into()));
            }
            widgets::copy_button(ui, "document", || text.clone());
        }
        if let Some(base) = &mut base {
            number(ui, "Compare with step", base, 0..=replay.timeline.last_step(), "");
            dim(ui, "Against step");
        }
        if let Some((label, action)) = turn {
            let name = text::truncate(&label, (ui.available_width() / ROW_WIDTH_PER_LABEL_CHAR) as usize);
            if widgets::link(ui, &name, sans(13.0), theme.user).on_hover_text(&label).clicked() {
                actions.push(action);
            }
        }
    });
    player.base = base;
    page::show(ui, player);
}

fn playback(ui: &mut Ui, player: &mut Player) {
    let last = player.replay.timeline.last_step();
    let step = player.step;
    let mut slid = step;
    let mut typed = step;
    let playing = player.playing.is_some();
    let controls = |ui: &mut Ui| {
        let pressed = widgets::playback_buttons(ui, "step", playing);
        widgets::slider(ui, "Playback", &mut slid, 0..=last, 1.0, ui.available_width());
        pressed
    };
    let (widgets::PlaybackPresses { previous, play, next }, ()) = sides(ui, 28.0, controls, |ui| {
        player.speed =
            segmented(ui, player.speed, &[(1, "1×"), (4, "4×"), (16, "16×"), (64, "64×")]).unwrap_or(player.speed);
        dim(ui, format!("of {last}"));
        number(ui, "Step", &mut typed, 0..=last, "");
        dim(ui, "Step");
    });
    let moves = [
        (previous, step.saturating_sub(1)),
        (next, step + 1),
        (KeyCommand::First.pressed(ui), 0),
        (KeyCommand::Last.pressed(ui), last),
        (slid != step, slid),
        (typed != step, typed),
    ];
    for (is_wanted, step) in moves {
        if is_wanted {
            player.seek(step);
        }
    }
    if play {
        player.toggle_playing();
    }
    if player.playing.is_some() {
        player.advance(ui.input(|input| input.stable_dt.min(LONGEST_FRAME_SECONDS)));
        ui.ctx().request_repaint();
    }
}

fn slice_menu(ui: &mut Ui, player: &mut Player, actions: &mut Vec<AppAction>) {
    let opener = widgets::primary_button(ui, "Slice…", 0.0);
    let menu = Popup::from_toggle_button_response(&opener).close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    let shown = menu.align(egui::RectAlign::BOTTOM_END).gap(6.0).show(|ui| {
        ui.set_width(270.0);
        let options = &mut player.slice;
        let theme = UiTheme::current(ui);
        widgets::paragraph(
            ui,
            format!("Saves the edits that led up to step {} as a separate recording.", player.step),
            theme.dim,
        );
        let mut seconds = options.window_ms / 1000;
        sides(
            ui,
            28.0,
            |ui| dim(ui, "Length"),
            |ui| number(ui, "Seconds before the step", &mut seconds, 1..=LONGEST_SLICE_SECONDS, " s"),
        );
        options.window_ms = seconds * 1000;
        checkbox(ui, &mut options.merge_edits, "Merge quick edits");
        checkbox(ui, &mut options.selections, "Keep selections");
        checkbox(ui, &mut options.reasons, "Keep the reasons for edits");
        if widgets::primary_button(ui, "Save the slice…", ui.available_width()).clicked() {
            actions.push(AppAction::AskForPath(
                PathPurpose::Slice,
                format!("{}-{}.w.json", text::slug(player.replay.title.trim_end_matches(".w.json")), player.step)
                    .into(),
            ));
            ui.close();
        }
    });
    player.is_slicing = shown.is_some();
}
