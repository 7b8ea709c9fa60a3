//! The export menu.

use egui::{Popup, PopupCloseBehavior, Ui};

use super::options;
use crate::app::AppAction;
use crate::app::path_prompt::PathPurpose;
use crate::app::session::SessionView;
use crate::export::{self, Format};
use crate::text;
use crate::ui::command::KeyCommand;
use crate::ui::theme::UiTheme;
use crate::ui::widgets::{button, checkbox, paragraph, section};

pub fn menu(ui: &mut Ui, session: &mut SessionView, actions: &mut Vec<AppAction>) {
    let opener = button(ui, "Export");
    let pressed = KeyCommand::Export.pressed(ui);
    let menu = Popup::from_toggle_button_response(&opener).close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    let menu = if pressed { menu.open_memory(egui::SetOpenCommand::Bool(true)) } else { menu };
    menu.align(egui::RectAlign::BOTTOM_END).gap(6.0).show(|ui| {
        ui.set_width(300.0);
        let chosen = &mut session.export_options;
        let mut turns = chosen.turns.take().unwrap_or_default();
        options::turn_list_field(ui, "Only these turns", &mut turns);
        chosen.turns = (!turns.is_empty()).then_some(turns);
        checkbox(ui, &mut chosen.prose_only, "Prose only");
        checkbox(ui, &mut chosen.redact, "Redact secrets");
        if let Some(prompts) = export::rewound(&session.loaded.conversation) {
            paragraph(ui, format!("An export leaves out {prompts}."), UiTheme::current(ui).dim);
        }
        section(ui, "Save as");
        ui.horizontal(|ui| {
            for (index, (format, name, extension)) in Format::ALL.into_iter().enumerate() {
                let choice = button(ui, name);
                if pressed && index == 0 {
                    choice.request_focus();
                }
                if choice.clicked() {
                    let file = format!("{}.{extension}", text::slug(&session.loaded.title));
                    actions.push(AppAction::AskForPath(PathPurpose::Export(format), file.into()));
                    ui.close();
                }
            }
        });
    });
}
