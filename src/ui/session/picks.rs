//! The buttons and keys that keep, cut or drop a block.

use egui::{Response, Ui};

use crate::app::session::wish::Pick;
use crate::ui::command::Command;
use crate::ui::widgets::small_button;

pub const ALL: [Pick; 3] = [Pick::Keep, Pick::Cut, Pick::Drop];

fn entry(pick: Pick) -> (&'static str, Command) {
    match pick {
        Pick::Keep => ("Keep", Command::KeepItem),
        Pick::Cut => ("Cut", Command::CutItem),
        Pick::Drop => ("Drop", Command::DropItem),
    }
}

/// Laid out from right to left. `subject` completes each button's name.
pub fn buttons(ui: &mut Ui, offered: &[Pick], picked: Option<Pick>, subject: &str) -> Option<Pick> {
    let mut clicked = None;
    let spacing = std::mem::replace(&mut ui.spacing_mut().item_spacing.x, 4.0);
    for &pick in offered.iter().rev() {
        let (name, command) = entry(pick);
        let button = small_button(ui, name, picked == Some(pick)).accessible_name(format!("{name} {subject}"));
        if command.explained(button).clicked() {
            clicked = Some(pick);
        }
    }
    ui.spacing_mut().item_spacing.x = spacing;
    clicked
}

pub fn pressed(ui: &Ui) -> Option<Pick> {
    ALL.into_iter().find(|pick| entry(*pick).1.pressed(ui))
}

/// The same keys, for a row that has the focus.
pub fn pressed_on(row: &Response) -> Option<Pick> {
    ALL.into_iter().find(|pick| entry(*pick).1.pressed_on(row))
}
