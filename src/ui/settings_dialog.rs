//! The settings dialog.

use std::path::PathBuf;

use egui::{Align, ScrollArea, Ui, vec2};

use super::command::KeyCommand;
use super::theme::{UiTheme, mono, sans};
use super::widgets::{self, button, cell, checkbox, combo, dim, field, modal, paragraph, row, section, segmented};
use crate::app::env::AppEnv;
use crate::app::errors::error_text;
use crate::app::settings_dialog::SettingsDialog;
use crate::model::{FolderSetting, SourceKind};
use crate::summarize::Provider;
use crate::{settings, text};

pub fn show(ui: &Ui, slot: &mut Option<SettingsDialog>, env: &mut AppEnv) {
    let Some(settings_dialog) = slot else { return };
    let mut done = false;
    let dismissed = modal(ui, "Settings", 600.0, |ui| {
        let room = (ui.ctx().content_rect().height() - 200.0).min(600.0);
        ScrollArea::vertical().max_height(room).min_scrolled_height(room).auto_shrink(false).show(ui, |ui| {
            ui.set_max_width(ui.available_width() - 10.0);
            super::plugin_settings::show(ui, &mut settings_dialog.plugins, env);
            summariser(ui, settings_dialog, env);
            general(ui, env);
            keys(ui);
        });
        done = widgets::primary_button(ui, "Done", 90.0).clicked();
    });
    if dismissed || done {
        *slot = None;
    }
}

/// A line of the dialog, with its name at the left.
pub fn setting<R>(ui: &mut Ui, name: &str, control: impl FnOnce(&mut Ui) -> R) -> R {
    row(ui, 28.0, |ui| {
        let (_, rect) = ui.allocate_space(vec2(130.0, 28.0));
        dim(&mut cell(ui, rect, Align::Min), name);
        control(ui)
    })
}

/// The list of providers. Returns the one that was chosen.
pub fn provider_combo(ui: &mut Ui, current: Provider, width: f32) -> Option<Provider> {
    let mut chosen = current;
    combo(ui, "Summariser", current.label(), width, |ui| {
        for provider in Provider::ALL {
            ui.selectable_value(&mut chosen, provider, provider.label());
        }
    });
    (chosen != current).then_some(chosen)
}

fn summariser(ui: &mut Ui, settings_dialog: &mut SettingsDialog, env: &mut AppEnv) {
    let theme = UiTheme::current(ui);
    section(ui, "Summaries");
    let mut changed = false;
    if let Some(provider) =
        setting(ui, "Summariser", |ui| provider_combo(ui, settings_dialog.provider, ui.available_width()))
    {
        settings_dialog.switch_provider(provider);
        changed = true;
    }
    let provider = settings_dialog.provider;
    if let Some(usual) = provider.default_base_url() {
        changed |= setting(ui, "Address", |ui| {
            field(ui, "Address", &mut settings_dialog.base_url, usual, ui.available_width())
        })
        .changed();
        let hint = provider
            .key_variable()
            .map_or("Optional. Kept for this run only".into(), |name| format!("Or set {name}. Kept for this run only"));
        let key = |ui: &mut Ui| {
            ui.add(widgets::text_edit(&mut env.api_key, &hint, ui.available_width()).password(true))
                .accessible_name("Key")
        };
        changed |= setting(ui, "Key", key).changed();
    }
    if provider != Provider::Offline {
        let SettingsDialog { model, large_model, models, .. } = settings_dialog;
        changed |= model_field(ui, "Model", model, "", models);
        changed |= model_field(ui, "Large model", large_model, "Optional, for long messages", models);
    }
    if changed {
        settings_dialog.apply(env);
    }
    if provider == Provider::Offline {
        paragraph(
            ui,
            "Shortens old replies by keeping their key sentences. It needs no account, and sends nothing.",
            theme.dim,
        );
        return;
    }
    setting(ui, "", |ui| {
        if button(ui, "Test connection").clicked() {
            settings_dialog.test(env);
        }
        if provider.default_base_url().is_some() && button(ui, "List models").clicked() {
            settings_dialog.list_models(env);
        }
        if let Some(progress) = settings_dialog.progress() {
            widgets::progress_bar(ui, 100.0, progress);
        }
    });
    let (colour, last_result) = match (&settings_dialog.last_result, &env.summarizer) {
        (Some(Ok(last_result)), _) => (theme.good, last_result.clone()),
        (Some(Err(error)), _) | (None, Err(error)) => (theme.danger, error_text(error)),
        (None, Ok(_)) => return,
    };
    widgets::notice(ui, colour, |ui| paragraph(ui, text::sentence(&last_result), theme.text));
}

/// A model's name, typed or taken from the provider's list. Returns whether it changed.
fn model_field(ui: &mut Ui, name: &str, model: &mut String, hint: &str, listed: &[String]) -> bool {
    setting(ui, name, |ui| {
        let list_width = if listed.is_empty() { 0.0 } else { 138.0 };
        let mut changed = field(ui, name, model, hint, ui.available_width() - list_width).changed();
        if listed.is_empty() {
            return changed;
        }
        // What has been typed narrows the list, until it is a whole name.
        let filter = if listed.contains(model) { String::new() } else { model.trim().to_owned() };
        combo(ui, &format!("{name} list"), "From the list", 130.0, |ui| {
            for candidate in listed.iter().filter(|candidate| candidate.contains(&filter)) {
                if ui.selectable_label(candidate == model, text::one_line(candidate, 80)).clicked() {
                    model.clone_from(candidate);
                    changed = true;
                }
            }
        });
        changed
    })
}

fn general(ui: &mut Ui, env: &mut AppEnv) {
    let settings = &mut env.setup.settings;
    section(ui, "Window");
    let themes =
        [(settings::Theme::System, "System"), (settings::Theme::Dark, "Dark"), (settings::Theme::Light, "Light")];
    settings.theme = setting(ui, "Theme", |ui| segmented(ui, settings.theme, &themes)).unwrap_or(settings.theme);
    setting(ui, "Context window", |ui| {
        let mut follows = settings.window.is_none();
        let mut thousands = settings.window.unwrap_or(200_000) / 1000;
        let toggled = checkbox(ui, &mut follows, "Use the size of each session's model").changed();
        let resized = !follows && widgets::number(ui, "Window size", &mut thousands, 4..=10_000, "k").changed();
        if toggled || resized {
            settings.window = (!follows).then_some(thousands * 1000);
        }
    });
    setting(ui, "Archive", |ui| checkbox(ui, &mut settings.archive_all, "Keep every session whenever Threadtrim runs"));
    section(ui, "Folders");
    for store in SourceKind::ALL.iter().flat_map(|source| source.stores()) {
        let FolderSetting { name, named, in_force, .. } = store.folder;
        let in_force = in_force(&env.roots).first().cloned().unwrap_or_default();
        let in_force = in_force.display().to_string();
        if named(&mut env.setup.forced).is_some() {
            setting(ui, name, |ui| {
                widgets::line(ui, in_force, mono(12.0), UiTheme::current(ui).dim)
                    .on_hover_text("This was set when Threadtrim was started, and cannot be changed here")
            });
        } else {
            folder_field(ui, name, named(&mut settings.folders), &in_force);
        }
    }
    setting(ui, "Threadtrim's data", |ui| {
        widgets::line(ui, env.roots.data.display().to_string(), mono(12.0), UiTheme::current(ui).dim)
    });
}

/// A typed folder takes effect when the field is left.
fn folder_field(ui: &mut Ui, name: &str, saved: &mut Option<PathBuf>, in_force: &str) {
    let key = ui.make_persistent_id(name);
    setting(ui, name, |ui| {
        let stored = || saved.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default();
        let mut typed = ui.data_mut(|data| data.remove_temp(key)).unwrap_or_else(stored);
        let response = field(ui, &format!("{name} folder"), &mut typed, in_force, ui.available_width());
        if response.lost_focus() {
            *saved = Some(typed.trim()).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        } else if response.has_focus() {
            ui.data_mut(|data| data.insert_temp(key, typed));
        }
    });
}

fn keys(ui: &mut Ui) {
    ui.add_space(4.0);
    if widgets::disclosure(ui, "Keyboard") {
        ui.spacing_mut().item_spacing.y = 2.0;
        for command in KeyCommand::ALL {
            let name = |ui: &mut Ui| widgets::label(ui, command.label(), sans(13.0), UiTheme::current(ui).text);
            widgets::sides(ui, 20.0, name, |ui| widgets::figure(ui, command.keys(ui.ctx())));
        }
    }
}
