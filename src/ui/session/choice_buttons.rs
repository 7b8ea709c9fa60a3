//! The buttons and keys that keep, cut or drop a block.

use egui::{Response, Ui};

use crate::app::session::choices::BlockChoice;
use crate::ui::command::KeyCommand;
use crate::ui::widgets::small_toggle;

pub const ALL: [BlockChoice; 3] = [BlockChoice::Keep, BlockChoice::Cut, BlockChoice::Drop];

fn label(choice: BlockChoice) -> &'static str {
    match choice {
        BlockChoice::Keep => "Keep",
        BlockChoice::Cut => "Cut",
        BlockChoice::Drop => "Drop",
    }
}

fn command(choice: BlockChoice) -> KeyCommand {
    match choice {
        BlockChoice::Keep => KeyCommand::KeepItem,
        BlockChoice::Cut => KeyCommand::CutItem,
        BlockChoice::Drop => KeyCommand::DropItem,
    }
}

/// The widgets are laid out from right to left. `subject` completes each button's name.
pub fn buttons(
    ui: &mut Ui,
    offered: &[BlockChoice],
    chosen: Option<BlockChoice>,
    subject: &str,
) -> Option<BlockChoice> {
    let mut clicked = None;
    let spacing = std::mem::replace(&mut ui.spacing_mut().item_spacing.x, 4.0);
    for &choice in offered.iter().rev() {
        let name = label(choice);
        let button = small_toggle(ui, name, chosen == Some(choice)).accessible_name(format!("{name} {subject}"));
        if command(choice).with_key_tooltip(button).clicked() {
            clicked = Some(choice);
        }
    }
    ui.spacing_mut().item_spacing.x = spacing;
    clicked
}

pub fn pressed(ui: &Ui) -> Option<BlockChoice> {
    ALL.into_iter().find(|choice| command(*choice).pressed(ui))
}

/// The same keys, for a row that has the focus.
pub fn pressed_on(row: &Response) -> Option<BlockChoice> {
    ALL.into_iter().find(|choice| command(*choice).pressed_on(row))
}
