//! What can be done with a session in the grid, beyond opening it.

use egui::Ui;

use crate::app::AppAction;
use crate::app::clone_dialog::CloneDialogMode;
use crate::catalog::SessionInfo;

pub fn show(ui: &mut Ui, session: &SessionInfo, actions: &mut Vec<AppAction>) {
    ui.set_min_width(200.0);
    ui.spacing_mut().item_spacing.y = 2.0;
    let path = || session.path.clone();
    let mut entries = Vec::new();
    if !session.archived {
        entries.push(("Resume", AppAction::Resume(path())));
        entries.push(("Keep in the archive", AppAction::Archive(path(), session.source)));
    }
    if session.cloned_from.is_some() {
        entries.push(("Show the cuts", AppAction::ShowClone(path(), CloneDialogMode::Details)));
    }
    if session.archived {
        entries.push(("Restore", AppAction::Restore(path())));
    } else if session.cloned_from.is_some() {
        entries.push(("Discard…", AppAction::ShowClone(path(), CloneDialogMode::ConfirmDiscard)));
    }
    for (name, action) in entries {
        if ui.button(name).clicked() {
            actions.push(action);
            ui.close();
        }
    }
}
