//! The small dialogs that any screen can raise.

use egui::{Key, ScrollArea, Ui};

use super::command::KeyCommand;
use super::theme::UiTheme;
use super::widgets::{button, checkbox, empty_state, field, modal, paragraph, primary_button, progress_bar};
use crate::Progress;
use crate::app::path_prompt::PathPrompt;
use crate::app::{AppAction, AppState};

/// The most warnings that a dialog lists.
const MAX_LISTED: usize = 100;

pub fn opening(ui: &mut Ui, progress: &Progress, actions: &mut Vec<AppAction>) {
    empty_state(ui, "Opening…", "A large file takes a moment.", |ui| {
        progress_bar(ui, 300.0, progress);
        let cancel = button(ui, "Cancel");
        if KeyCommand::Back.invoked(ui, cancel) {
            actions.push(AppAction::Back);
        }
    });
}

pub fn show(ui: &Ui, state: &mut AppState) {
    if let Some(prompt) = &mut state.path_prompt
        && path_prompt_ui(ui, prompt)
    {
        state.path_prompt = None;
    }
    if let Some((title, lines)) = &state.message
        && message_ui(ui, title, lines)
    {
        state.message = None;
    }
}

/// Returns whether it was dismissed.
fn path_prompt_ui(ui: &Ui, prompt: &mut PathPrompt) -> bool {
    let mut cancelled = false;
    let dismissed = modal(ui, prompt.purpose.title(), 560.0, |ui| {
        let hint =
            if prompt.shows_dialog() { "Choose in the system's dialog, or type a path here." } else { "Type a path." };
        paragraph(ui, hint, UiTheme::current(ui).dim);
        let typed = field(ui, "Path", &mut prompt.typed, "", ui.available_width());
        let entered = typed.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        if ui.memory(|memory| memory.focused().is_none()) {
            typed.request_focus();
        }
        if prompt.purpose.saves() {
            checkbox(ui, &mut prompt.replace, "Replace the file if it exists");
        }
        ui.horizontal(|ui| {
            let accept = primary_button(ui, if prompt.purpose.saves() { "Save" } else { "Choose" }, 90.0);
            prompt.accepted |= (accept.clicked() || entered) && !prompt.typed.trim().is_empty();
            cancelled = button(ui, "Cancel").clicked();
        });
    });
    dismissed || cancelled
}

/// Returns whether it was dismissed.
fn message_ui(ui: &Ui, title: &str, lines: &[String]) -> bool {
    let mut closed = false;
    let dismissed = modal(ui, title, 640.0, |ui| {
        let theme = UiTheme::current(ui);
        ScrollArea::vertical().max_height(ui.ctx().content_rect().height() - 240.0).show(ui, |ui| {
            for line in lines.iter().take(MAX_LISTED) {
                paragraph(ui, crate::text::plain(line), theme.text);
            }
            if lines.len() > MAX_LISTED {
                paragraph(ui, format!("… and {} more.", lines.len() - MAX_LISTED), theme.dim);
            }
        });
        closed = button(ui, "Close").clicked();
    });
    dismissed || closed
}
