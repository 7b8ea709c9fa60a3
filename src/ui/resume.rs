//! The Resume action, which every session, clone and result dialog shares.

use egui::{Context, Event, Key, Modifiers, Ui};

use super::command::KeyCommand;
use super::theme::UiTheme;
use super::widgets::{self, button, code_block, paragraph, primary_button};
use crate::app::resume::Resume;
use crate::source::ResumeInstructions;
use crate::text;

/// Copies the command, or else opens the link, or else says what to do.
pub fn carry_out(ctx: &Context, resume: &Resume) {
    let mut message = if let Some(command) = &resume.command {
        ctx.copy_text(command.command_line());
        "Copied the resume command. Paste it into a terminal.".to_owned()
    } else if let Some(url) = &resume.url {
        ctx.open_url(egui::OpenUrl::new_tab(url));
        format!("Opening it in {}.", ResumeInstructions::EDITOR)
    } else {
        text::plain(&resume.next_step).into_owned()
    };
    if let Some(warning) = resume.warning() {
        message = format!("{message} {warning}");
    }
    widgets::toast(ctx, message);
}

/// Takes the keys for copying, unless there is text that they would copy.
pub fn take_copy_keys(ui: &Ui) -> bool {
    let selects_text = |labels: &mut egui::text_selection::LabelSelectionState| labels.has_selection();
    if ui.ctx().text_edit_focused() || ui.ctx().with_plugin(selects_text) == Some(true) {
        return false;
    }
    // Most platforms turn these keys into an event of their own.
    ui.input_mut(|input| {
        input.events.extract_if(.., |event| *event == Event::Copy).count() > 0
            || input.consume_key(Modifiers::COMMAND, Key::C)
    })
}

/// The button on a session's page.
pub fn page_button(ui: &mut Ui, resume: &Resume) {
    let button = KeyCommand::Resume.with_key_tooltip(primary_button(ui, "Resume", 0.0));
    if button.clicked() || (!KeyCommand::is_dialog_open(ui) && take_copy_keys(ui)) {
        carry_out(ui.ctx(), resume);
    }
}

pub fn editor_button(ui: &mut Ui, resume: &Resume) {
    if let Some(url) = &resume.url
        && button(ui, &format!("Open in {}", ResumeInstructions::EDITOR)).on_hover_text(url).clicked()
    {
        ui.ctx().open_url(egui::OpenUrl::new_tab(url));
    }
}

/// The first buttons of a dialog, if it has anything to copy or to open.
pub fn dialog_buttons(ui: &mut Ui, resume: &Resume) {
    if resume.command.is_none() && resume.url.is_none() {
        return;
    }
    let button = KeyCommand::Resume.with_key_tooltip(primary_button(ui, "Resume", 90.0));
    if button.clicked() || take_copy_keys(ui) {
        carry_out(ui.ctx(), resume);
    }
    editor_button(ui, resume);
}

/// How to continue, in a dialog.
pub fn instructions_ui(ui: &mut Ui, resume: &Resume) {
    let theme = UiTheme::current(ui);
    paragraph(ui, text::plain(&resume.next_step), theme.text);
    if let Some(command) = &resume.command {
        code_block(ui, "command", &command.command_line(), "", None);
    }
    if let Some(warning) = resume.warning() {
        widgets::notice(ui, theme.warning, |ui| paragraph(ui, warning, theme.text));
    }
}
