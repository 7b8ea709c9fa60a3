//! The Recordings screen: the list and the recorder, or the recording that is open.

mod page;
mod player;
mod timeline;

use std::path::PathBuf;

use egui::{ScrollArea, Ui};

use super::theme::{UiTheme, bold, sans};
use super::widgets::{self, badge, button, card, dim, figure, label, line, primary_button, sides};
use crate::app::env::AppEnv;
use crate::app::path_prompt::PathPurpose;
use crate::app::recordings::Recordings;
use crate::app::{AppAction, OpenAt};
use crate::recording::{Origin, Summary};
use crate::text;

const ROW_HEIGHT: f32 = 62.0;

pub fn show(ui: &mut Ui, recordings: &mut Recordings, env: &AppEnv, actions: &mut Vec<AppAction>) {
    if let Some(player) = &mut recordings.player {
        player::show(ui, player, env, actions);
        return;
    }
    let theme = UiTheme::current(ui);
    ui.add_space(6.0);
    let title = |ui: &mut Ui| {
        label(ui, "Workspace recordings", bold(17.0), theme.text);
        line(ui, "How a folder's files changed, step by step", sans(13.0), theme.dim);
    };
    sides(ui, 32.0, title, |ui| {
        match recordings.progress() {
            Some(progress) => {
                widgets::progress_bar(ui, 140.0, progress);
            }
            None if recordings.recorder.is_none() && primary_button(ui, "Record a folder…", 0.0).clicked() => {
                actions.push(AppAction::AskForPath(PathPurpose::Record, PathBuf::new()));
            }
            None => {}
        }
        if button(ui, "Open file…").clicked() {
            actions.push(AppAction::AskForPath(PathPurpose::Open, PathBuf::new()));
        }
    });
    recorder_ui(ui, recordings, env, actions);
    let Some(listing) = &recordings.listing else {
        widgets::empty_state(ui, "Looking for recordings…", "", |_| {});
        return;
    };
    if listing.recordings.is_empty() {
        let explanation = "Record a folder to keep every save that any editor or agent makes in it. \
            Recordings that an editor makes by itself appear here too.";
        return widgets::empty_state(ui, "No recordings yet", explanation, |ui| {
            if !env.is_demo() && button(ui, "Look at the demo").clicked() {
                actions.push(AppAction::EnterDemo);
            }
        });
    }
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, listing.recordings.len(), |ui, shown| {
        for found in &listing.recordings[shown] {
            recording_row_ui(ui, found, env, actions);
        }
    });
}

fn recorder_ui(ui: &mut Ui, recordings: &mut Recordings, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let Some(recorder) = &recordings.recorder else { return };
    let theme = UiTheme::current(ui);
    let status = recorder.status();
    let counts = [(status.files, "file"), (status.changes, "change"), (status.bookmarks, "bookmark")];
    let facts = |ui: &mut Ui| {
        label(ui, "● Recording", bold(13.0), theme.danger);
        let counts = counts.map(|(count, noun)| text::count(count, noun)).join(", ");
        line(ui, format!("{counts} in {}", recorder.root().display()), sans(13.0), theme.text);
    };
    let controls = |ui: &mut Ui| {
        let stop = button(ui, "Stop").clicked();
        if button(ui, "Bookmark").clicked() {
            recorder.bookmark();
        }
        let skipped = text::count(status.warning_count, "warning");
        if !status.warnings.is_empty() && widgets::link(ui, &skipped, sans(13.0), theme.warning).clicked() {
            actions.push(AppAction::ShowWarnings(status.warnings.clone()));
        }
        stop
    };
    let ((), stop) = widgets::notice(ui, theme.danger, |ui| sides(ui, 30.0, facts, controls));
    if stop {
        recordings.stop(env);
    }
}

fn recording_row_ui(ui: &mut Ui, found: &Summary, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let folder = text::one_line(&found.project_path.clone().unwrap_or_else(|| found.path.display().to_string()), 300);
    let what = |ui: &mut Ui| {
        label(ui, text::one_line(text::last_name(&folder), 40), bold(13.0), theme.text);
        badge(ui, found.origin.label(), if found.origin == Origin::Threadtrim { theme.user } else { theme.thinking });
        line(ui, &folder, sans(12.5), theme.dim);
    };
    let details = |ui: &mut Ui| {
        if button(ui, "Replay").clicked() {
            actions.push(AppAction::Open(found.path.clone(), OpenAt::Default));
        }
        figure(ui, format!("{:>9} ", text::bytes(found.size_bytes)));
        let modified = jiff::Timestamp::from_millisecond(found.modified).unwrap_or_default();
        dim(ui, if found.running { "Recording now".to_owned() } else { text::ago(modified, &env.now()) });
    };
    card(ui, |ui| sides(ui, ROW_HEIGHT - 26.0, what, details));
}
