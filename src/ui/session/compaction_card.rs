//! The card of a compaction, or of a trim by our plugin: its sizes, what it lost, and the way to undo it.

use egui::{Align, Ui, vec2};

use super::cards::{BlockHeader, CardEvent, CardRenderer, GAP};
use crate::app::session::compactions::{Compaction, LossList};
use crate::model::BlockIndex;
use crate::text;
use crate::ui::theme::{UiTheme, sans};
use crate::ui::widgets::{self, CardSegment, cell, line, link, list_row, paragraph, sides, striped_card};

/// How many entries of each list show at first, and once the card is opened.
const AT_FIRST: usize = 3;
const AT_MOST: usize = 40;
const ENTRY_HEIGHT: f32 = 21.0;

impl CardRenderer<'_> {
    pub fn compaction_card(&mut self, ui: &mut Ui, index: BlockIndex, compaction: &Compaction) {
        let theme = UiTheme::current(ui);
        let is_trim = self.loaded.conversation.blocks[index].is_trim();
        let (name, what) = if is_trim {
            ("Trim", "Threadtrim's plugin shortened the history here, in place of a summary.")
        } else {
            ("Compaction", "The client replaced the history with a summary here.")
        };
        striped_card(ui, theme.injected, CardSegment::Whole, |ui| {
            let sizes =
                format!("{} → {} tokens (model)", text::tokens(compaction.before), text::tokens(compaction.after));
            self.title(ui, &BlockHeader { index, name, height: 22.0, folds: false }, theme.injected, &sizes, None);
            let is_undone = self.preview.is_some() && self.choices.recipe.restore_compacted;
            let toggle = |ui: &mut Ui| widgets::small_toggle(ui, "Undo in a clone", is_undone);
            let undo = |ui: &mut Ui| ui.add_enabled_ui(self.loaded.can_clone(), toggle).inner;
            let (_, undo) = sides(ui, 26.0, |ui| line(ui, what, sans(13.0), theme.dim), undo);
            if undo.on_hover_text("Plan a clone that starts from the original turns, slimmed to fit").clicked() {
                self.events.push(CardEvent::ToggleUndo);
            }
            match &compaction.losses {
                Some(lists) if lists.is_empty() && !is_trim => {
                    paragraph(ui, "The summary seems to mention every prompt, edited file and failed call.", theme.dim);
                }
                Some(lists) => self.loss_lists(ui, index, lists),
                None => {
                    paragraph(
                        ui,
                        "The summary is encrypted, so nobody but the model can tell what it lacks.",
                        theme.dim,
                    );
                }
            }
            if is_trim || compaction.losses.is_none() {
                return;
            }
            ui.add_space(6.0);
            self.quote(ui, index);
            if widgets::disclosure(ui, "The summary")
                && let Some(decoded) = self.decoded(index)
            {
                self.body(ui, index, &decoded);
            }
        });
        ui.add_space(GAP);
    }

    fn loss_lists(&mut self, ui: &mut Ui, index: BlockIndex, lists: &[LossList]) {
        let theme = UiTheme::current(ui);
        let is_open = self.unfolded.contains(&index);
        let most = if is_open { AT_MOST } else { AT_FIRST };
        for list in lists {
            ui.add_space(6.0);
            line(ui, &list.title, sans(13.0), theme.text);
            ui.add_space(2.0);
            for (block, entry) in list.entries.iter().take(most) {
                let row = list_row(ui, ("loss", block), &format!("Go to {entry}"), ENTRY_HEIGHT, false);
                line(&mut cell(ui, row.rect.shrink2(vec2(8.0, 0.0)), Align::Min), entry, sans(12.5), theme.dim);
                if row.clicked() {
                    self.events.push(CardEvent::Show(*block));
                }
            }
            if is_open && list.entries.len() > most {
                widgets::dim(ui, format!("… and {} more", list.entries.len() - most));
            }
        }
        if lists.iter().any(|list| list.entries.len() > AT_FIRST) {
            ui.add_space(4.0);
            if link(ui, if is_open { "Show fewer" } else { "Show more" }, sans(12.5), theme.user).clicked() {
                self.events.push(CardEvent::Fold(index));
            }
        }
    }
}
