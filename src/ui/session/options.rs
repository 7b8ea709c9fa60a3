//! The recipe's controls.

use egui::Ui;

use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::session::LoadedSession;
use crate::app::session::bands::BandKind;
use crate::app::session::choices::CloneChoices;
use crate::app::session::panel::ClonePanel;
use crate::plan::{Preset, TurnSet};
use crate::summarize::{Choice, Provider};
use crate::text;
use crate::ui::settings_dialog::provider_combo;
use crate::ui::theme::{UiTheme, sans};
use crate::ui::widgets::{self, checkbox, combo, dim, field, number, row, section, sides};

const ROW_HEIGHT: f32 = 22.0;

/// A rule that covers the oldest share of the turns.
fn oldest_share_rule(ui: &mut Ui, name: &str, percent: &mut f64, when_ticked: f64, most: f64) {
    let mut on = *percent > 0.0;
    let was_on = *percent > 0.0;
    let typed = |ui: &mut Ui| {
        if was_on {
            number(ui, &format!("{name}, in percent"), percent, 1.0..=most, "%")
                .on_hover_text("It applies to this share of the turns, starting with the oldest");
        }
    };
    let (toggle, ()) = sides(ui, ROW_HEIGHT, |ui| checkbox(ui, &mut on, name), typed);
    if toggle.changed() {
        *percent = if on { when_ticked } else { 0.0 };
    }
}

fn checkbox_row(ui: &mut Ui, name: &str, on: &mut bool) -> egui::Response {
    row(ui, ROW_HEIGHT, |ui| checkbox(ui, on, name))
}

fn compact(ui: &mut Ui, content: impl FnOnce(&mut Ui)) {
    ui.scope(|ui| {
        let spacing = ui.spacing_mut();
        spacing.item_spacing.y = 3.0;
        spacing.interact_size.y = ROW_HEIGHT;
        spacing.button_padding.y = 1.0;
        content(ui);
    });
}

/// The ready recipes, each with the size that it gives. A click on the one in force takes it back.
pub fn presets(ui: &mut Ui, panel: &mut ClonePanel) {
    section(ui, "Presets, in place of a budget");
    let in_force = panel.choices.preset();
    for (preset, size) in Preset::ALL.into_iter().zip(panel.suggestions.preset_sizes) {
        let (name, explanation) = match preset {
            Preset::Light => ("Light", "Shortens tool output in the older half."),
            Preset::Balanced => {
                ("Balanced", "Shortens most tool output, removes pictures and summarises older replies.")
            }
            Preset::Minimal => ("Minimal", "Cuts every tool call, removes pictures and summarises most replies."),
        };
        let is_on = in_force == Some(preset);
        let size = size.map(|tokens| format!("leaves {}", text::tokens(tokens))).unwrap_or_default();
        let (button, _) = sides(ui, 20.0, |ui| widgets::small_toggle(ui, name, is_on), |ui| widgets::figure(ui, size));
        ui.add_space(-6.0);
        widgets::paragraph(ui, explanation, UiTheme::current(ui).dim);
        if button.clicked() && is_on {
            panel.choices.clear_preset();
        } else if button.clicked() {
            panel.choices.use_preset(preset);
        }
    }
}

pub fn cuts(ui: &mut Ui, choices: &mut CloneChoices, loaded: &LoadedSession) {
    let recipe = &mut choices.recipe;
    let store = loaded.conversation.store;
    section(ui, if choices.budget.is_some() { "Rules, applied before the budget" } else { "Rules" });
    compact(ui, |ui| {
        if store.keeps_thinking {
            checkbox_row(ui, "Remove thinking", &mut recipe.strip_thinking)
                .on_hover_text(text::sentence(store.thinking_explanation));
        }
        checkbox_row(ui, "Remove pictures", &mut recipe.strip_images);
        oldest_share_rule(ui, "Shorten tool output", &mut recipe.stub_tools, 90.0, 100.0);
        oldest_share_rule(ui, "Cut text that the client added", &mut recipe.cut_injected, 90.0, 100.0);
        oldest_share_rule(ui, "Cut whole tool calls", &mut recipe.strip_tools, 100.0, 100.0);
        oldest_share_rule(ui, "Drop the oldest turns", &mut recipe.drop_oldest, 25.0, 99.0);
        if store.has_cancelled {
            checkbox_row(ui, "Drop cancelled requests", &mut recipe.drop_cancelled);
        }
        checkbox_row(ui, "Redact secrets", &mut choices.redact);
    });
}

pub fn summaries(ui: &mut Ui, choices: &mut CloneChoices, env: &mut AppEnv, actions: &mut Vec<AppAction>) {
    let mut on = !choices.recipe.bands.is_empty();
    ui.add_space(-5.0);
    compact(ui, |ui| {
        if checkbox_row(ui, "Summarise older turns", &mut on).changed() {
            choices.recipe.bands.clear();
            if on {
                choices.move_band_end(BandKind::Heavy, 25.0);
                choices.move_band_end(BandKind::Standard, 50.0);
            }
        }
        if !on {
            return;
        }
        let config = env.summary_config();
        let bands =
            [(BandKind::Heavy, "Heavy", config.target_heavy), (BandKind::Standard, "Standard", config.target_standard)];
        for (kind, name, target) in bands {
            let mut end = choices.band_range(kind).end;
            let caption = |ui: &mut Ui| {
                ui.add_space(23.0);
                dim(ui, format!("{name} (keeps {target}%) up to"));
            };
            let input = |ui: &mut Ui| number(ui, &format!("{name} band ends at"), &mut end, 0.0..=100.0, "%");
            let ((), response) = sides(ui, ROW_HEIGHT, caption, input);
            if response.changed() {
                choices.move_band_end(kind, end);
            }
        }
        checkbox_row(ui, "Keep my prompts word for word", &mut choices.recipe.keep_prompts);
    });
    if !on {
        return;
    }
    if let Some(provider) =
        provider_combo(ui, env.summarizer_choice().provider.unwrap_or_default(), ui.available_width())
    {
        env.choose_summarizer(Choice { provider: Some(provider), ..Choice::default() });
        if provider != Provider::Offline {
            actions.push(AppAction::Settings);
        }
    }
    let note = match &env.summarizer {
        Ok(summarizer) => summarizer
            .destination()
            .map(|host| format!("Text goes to {host}. The preview shows offline summaries in its place.")),
        Err(error) => Some(error_sentence(error)),
    };
    if let Some(note) = note {
        widgets::paragraph(ui, note, UiTheme::current(ui).dim);
    }
}

pub fn output_options(ui: &mut Ui, panel: &mut ClonePanel, loaded: &LoadedSession) {
    let width = ui.available_width();
    section(ui, "Title and place");
    field(ui, "Title", &mut panel.output.title, &format!("Clone: {}", loaded.title), width);

    if let Some(last) = panel.choices.recipe.up_to {
        let clear = |ui: &mut Ui| widgets::link(ui, "Clone to the end", sans(13.0), UiTheme::current(ui).user);
        let (_, clear) = sides(ui, ROW_HEIGHT, |ui| dim(ui, format!("Up to turn {last}")), clear);
        if clear.clicked() {
            panel.choices.recipe.up_to = None;
        }
    }
    if !panel.suggestions.workspaces.is_empty() {
        const OWN: &str = "The same workspace";
        let shown = panel.output.workspace.as_ref().map_or(OWN.into(), |project| text::one_line(&project.path, 200));
        combo(ui, "Workspace", &shown, width, |ui| {
            ui.selectable_value(&mut panel.output.workspace, None, OWN);
            for project in &panel.suggestions.workspaces {
                ui.selectable_value(
                    &mut panel.output.workspace,
                    Some(project.clone()),
                    text::one_line(&project.path, 200),
                );
            }
        });
    }
    if !panel.choices.recipe.bands.is_empty() {
        checkbox(ui, &mut panel.output.debug_log, "Write a log of the summaries");
    }
}

/// A list such as `3,7-9`. What is typed stays as typed while the field has the keyboard.
pub fn turn_list_field(ui: &mut Ui, name: &str, set: &mut TurnSet) {
    let key = ui.make_persistent_id(name);
    let mut typed = ui.data_mut(|data| data.remove_temp(key)).unwrap_or_else(|| set.to_string());
    let width = ui.available_width() - 110.0;
    let (_, response) = sides(ui, 28.0, |ui| dim(ui, name), |ui| field(ui, name, &mut typed, "3,7-9", width));
    if response.changed()
        && let Ok(parsed) = typed.parse()
    {
        *set = parsed;
    }
    if response.has_focus() {
        ui.data_mut(|data| data.insert_temp(key, typed));
    }
}
