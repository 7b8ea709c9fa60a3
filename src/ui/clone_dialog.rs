//! The dialog of one of our clones.

use egui::{Key, ScrollArea, Ui, vec2};

use super::resume;
use super::theme::{UiTheme, sans};
use super::widgets::{self, button, code_block, dim, figure, line, modal, paragraph, section, sides};
use crate::app::clone_dialog::{CloneDetails, CloneDialog, CloneDialogMode};
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::{AppAction, OpenAt, syntax};

use crate::{Result, text};

const ROW_HEIGHT: f32 = 24.0;

pub fn show(ui: &Ui, slot: &mut Option<CloneDialog>, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let Some(dialog) = slot else { return };
    let mut closed = false;
    let asked_before = actions.len();
    let dismissed = match dialog.mode {
        CloneDialogMode::Details => modal(ui, "This clone", 900.0, |ui| closed = details_ui(ui, dialog, actions)),
        CloneDialogMode::ConfirmDiscard => {
            modal(ui, "Discard this clone?", 460.0, |ui| closed = confirm_discard_ui(ui, dialog, env))
        }
    };
    if dismissed || closed || actions.len() > asked_before {
        *slot = None;
    }
}

/// Returns whether it was closed.
fn confirm_discard_ui(ui: &mut Ui, dialog: &mut CloneDialog, env: &AppEnv) -> bool {
    let theme = UiTheme::current(ui);
    if let Some(Ok(details)) = &dialog.details {
        paragraph(ui, &details.title, theme.text);
    }
    paragraph(
        ui,
        "This deletes the clone and its saved cuts. A clone that you have chatted in is not deleted. The original stays.",
        theme.dim,
    );
    let buttons = ui.horizontal(|ui| {
        let cancel = button(ui, "Cancel");
        if ui.memory(|memory| memory.focused().is_none()) {
            cancel.request_focus();
            ui.ctx().request_repaint();
        }
        if ui.button(egui::RichText::new("Discard it").color(theme.danger)).clicked() {
            dialog.discard(env);
        }
        cancel.clicked()
    });
    buttons.inner
}

/// Returns whether it was closed.
fn details_ui(ui: &mut Ui, dialog: &mut CloneDialog, actions: &mut Vec<AppAction>) -> bool {
    let theme = UiTheme::current(ui);
    if let Some(error) = &dialog.discard_error {
        widgets::notice(ui, theme.danger, |ui| paragraph(ui, error_sentence(error), theme.text));
    }
    match &dialog.details {
        None => {
            dim(ui, "Reading…");
        }
        Some(Err(error)) => {
            paragraph(ui, error_sentence(error), theme.danger);
        }
        Some(Ok(details)) => {
            line(ui, &details.title, sans(13.0), theme.dim);
            resume::instructions_ui(ui, &details.resume);
            cuts(ui, details, &mut dialog.selected, dialog.original.as_ref(), actions);
        }
    }
    let buttons = |ui: &mut Ui| {
        if let Some(Ok(details)) = &dialog.details {
            resume::dialog_buttons(ui, &details.resume);
        }
        button(ui, "Done")
    };
    let (closed, discard) = sides(ui, 30.0, buttons, |ui| button(ui, "Discard…"));
    if discard.clicked() {
        dialog.mode = CloneDialogMode::ConfirmDiscard;
    }
    closed.clicked()
}

fn cuts(
    ui: &mut Ui,
    details: &CloneDetails,
    selected: &mut usize,
    original: Option<&Result<String>>,
    actions: &mut Vec<AppAction>,
) {
    let theme = UiTheme::current(ui);
    let presses = |key| ui.input(|input| input.num_presses(key));
    // With the focus on a row, the arrows move that.
    if ui.memory(|memory| memory.focused().is_none()) {
        *selected = (*selected + presses(Key::ArrowDown))
            .saturating_sub(presses(Key::ArrowUp))
            .min(details.cuts.len().saturating_sub(1));
    }
    let Some(current) = details.cuts.get(*selected) else {
        dim(ui, "It has no cut files.");
        return;
    };
    let height = (ui.ctx().content_rect().height() - 460.0).clamp(120.0, 400.0);
    let area =
        |name| ScrollArea::vertical().id_salt(name).max_height(height).min_scrolled_height(height).auto_shrink(false);
    ui.columns_const(|[list, source]| {
        section(list, &format!("{}, largest first", text::count(details.cuts.len(), "cut")));
        list.spacing_mut().item_spacing = vec2(8.0, 0.0);
        area("cuts").show_rows(list, ROW_HEIGHT, details.cuts.len(), |ui, shown| {
            widgets::keep_in_view(ui, *selected, shown.start, ROW_HEIGHT);
            for index in shown {
                let cut = &details.cuts[index];
                let name = format!("#{} {}", cut.number, text::one_line(&cut.label, 120));
                let row = widgets::list_row(ui, ("cut", index), &name, ROW_HEIGHT, index == *selected);
                if row.clicked() || row.gained_focus() {
                    *selected = index;
                }
                let what = |ui: &mut Ui| line(ui, name, sans(12.5), theme.text);
                widgets::sides_in(ui, row.rect.shrink2(vec2(8.0, 0.0)), what, |ui| {
                    figure(ui, text::tokens(cut.tokens))
                });
            }
        });
        source.add_space(6.0);
        let go = |ui: &mut Ui| widgets::link(ui, "Show in the original", sans(13.0), theme.user);
        let title = format!("Cut #{}, as the original has it", current.number);
        let (_, link) = sides(source, 16.0, |ui| dim(ui, title), go);
        if link.clicked() {
            actions.push(AppAction::Open(details.source_path.clone(), OpenAt::Cut(current.number)));
        }
        area("original").show(source, |ui| {
            ui.vertical(|ui| match original {
                Some(Ok(text)) => code_block(ui, "cut", text, syntax::language_of(&current.label), None),
                Some(Err(error)) => {
                    paragraph(ui, error_sentence(error), theme.danger);
                }
                None => {}
            })
        });
    });
}
