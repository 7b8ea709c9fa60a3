//! The settings dialog.

use std::path::PathBuf;

use egui::{Align, ScrollArea, Ui, vec2};

use super::command::Command;
use super::theme::{Theme, mono, sans};
use super::widgets::{self, button, cell, checkbox, combo, dim, field, modal, paragraph, row, section, segmented};
use crate::app::env::Env;
use crate::app::preferences::Preferences;
use crate::model::{FolderSetting, SourceKind};
use crate::summarize::Provider;
use crate::{settings, text};

pub fn show(ui: &Ui, slot: &mut Option<Preferences>, env: &mut Env) {
    let Some(preferences) = slot else { return };
    let mut done = false;
    let dismissed = modal(ui, "Settings", 600.0, |ui| {
        let room = (ui.ctx().content_rect().height() - 200.0).min(600.0);
        ScrollArea::vertical().max_height(room).min_scrolled_height(room).auto_shrink(false).show(ui, |ui| {
            ui.set_max_width(ui.available_width() - 10.0);
            summariser(ui, preferences, env);
            general(ui, env);
            keys(ui);
        });
        done = widgets::primary_button(ui, "Done", 90.0).clicked();
    });
    if dismissed || done {
        *slot = None;
    }
}

fn setting<R>(ui: &mut Ui, name: &str, control: impl FnOnce(&mut Ui) -> R) -> R {
    row(ui, 28.0, |ui| {
        let (_, rect) = ui.allocate_space(vec2(130.0, 28.0));
        dim(&mut cell(ui, rect, Align::Min), name);
        control(ui)
    })
}

/// The list of providers. Returns the one that was chosen.
pub fn provider_combo(ui: &mut Ui, current: Provider, width: f32) -> Option<Provider> {
    let list = |ui: &mut Ui| {
        Provider::ALL
            .map(|provider| ui.selectable_label(provider == current, provider.label()).clicked().then_some(provider))
    };
    combo(ui, "Summariser", current.label(), width, list)?.into_iter().flatten().find(|provider| *provider != current)
}

fn summariser(ui: &mut Ui, preferences: &mut Preferences, env: &mut Env) {
    let theme = Theme::of(ui);
    section(ui, "Summaries");
    let mut changed = false;
    if let Some(provider) =
        setting(ui, "Summariser", |ui| provider_combo(ui, preferences.provider, ui.available_width()))
    {
        preferences.start_afresh(provider);
        changed = true;
    }
    let provider = preferences.provider;
    if let Some(usual) = provider.default_base_url() {
        changed |=
            setting(ui, "Address", |ui| field(ui, "Address", &mut preferences.base_url, usual, ui.available_width()))
                .changed();
        let hint = provider
            .key_variable()
            .map_or("Optional. Kept for this run only".into(), |name| format!("Or set {name}. Kept for this run only"));
        let key = |ui: &mut Ui| {
            ui.add(widgets::text_edit(&mut env.key, &hint, ui.available_width()).password(true)).accessible_name("Key")
        };
        changed |= setting(ui, "Key", key).changed();
    }
    if provider != Provider::Offline {
        let Preferences { model, large_model, models, .. } = preferences;
        changed |= model_field(ui, "Model", model, "", models);
        changed |= model_field(ui, "Large model", large_model, "Optional, for long messages", models);
    }
    if changed {
        preferences.apply(env);
    }
    if provider == Provider::Offline {
        paragraph(
            ui,
            "Chooses sentences on this machine. It needs no account, and nothing is sent anywhere.",
            theme.dim,
        );
        return;
    }
    setting(ui, "", |ui| {
        if button(ui, "Test connection").clicked() {
            preferences.test(env);
        }
        if provider.default_base_url().is_some() && button(ui, "List models").clicked() {
            preferences.list_models(env);
        }
        if let Some(progress) = preferences.progress() {
            widgets::progress_bar(ui, 100.0, progress);
        }
    });
    let (colour, verdict) = match (&preferences.verdict, &env.summarizer) {
        (Some(Ok(verdict)), _) => (theme.good, verdict.clone()),
        (Some(Err(error)), _) | (None, Err(error)) => (theme.danger, error.to_string()),
        (None, Ok(_)) => return,
    };
    widgets::notice(ui, colour, |ui| paragraph(ui, text::sentence(&verdict), theme.text));
}

/// A model's name, typed or taken from the provider's list. Returns whether it changed.
fn model_field(ui: &mut Ui, name: &str, model: &mut String, hint: &str, listed: &[String]) -> bool {
    setting(ui, name, |ui| {
        let typed =
            field(ui, name, model, hint, ui.available_width() - if listed.is_empty() { 0.0 } else { 138.0 }).changed();
        let is_listed = listed.contains(model);
        let list = |ui: &mut Ui| {
            let fitting = listed.iter().filter(|name| is_listed || name.contains(model.trim()));
            fitting
                .filter(|name| ui.selectable_label(*name == model, text::one_line(name, 80)).clicked())
                .last()
                .cloned()
        };
        let chosen = (!listed.is_empty())
            .then(|| combo(ui, &format!("{name} list"), "From the list", 130.0, list))
            .flatten()
            .flatten();
        chosen.map(|chosen| *model = chosen).is_some() || typed
    })
}

fn general(ui: &mut Ui, env: &mut Env) {
    let settings = &mut env.setup.settings;
    section(ui, "Window");
    let themes =
        [(settings::Theme::System, "System"), (settings::Theme::Dark, "Dark"), (settings::Theme::Light, "Light")];
    settings.theme = setting(ui, "Theme", |ui| segmented(ui, settings.theme, &themes)).unwrap_or(settings.theme);
    setting(ui, "Context window", |ui| {
        let mut follows = settings.window.is_none();
        let mut thousands = settings.window.unwrap_or(200_000) / 1000;
        let toggled = checkbox(ui, &mut follows, "Follow the model").changed();
        if toggled | (!follows && widgets::number(ui, "Window size", &mut thousands, 4..=10_000, "k").changed()) {
            settings.window = (!follows).then_some(thousands * 1000);
        }
    });
    setting(ui, "Archive", |ui| checkbox(ui, &mut settings.archive_all, "Keep every session whenever Threadtrim runs"));
    section(ui, "Folders");
    for store in SourceKind::ALL.iter().flat_map(|source| source.stores()) {
        let FolderSetting { name, named, in_force, .. } = store.folder;
        let in_force = in_force(&env.roots).first().cloned().unwrap_or_default();
        folder(ui, name, named(&mut settings.folders), named(&mut env.setup.forced).is_some(), &in_force);
    }
    setting(ui, "Threadtrim's own", |ui| {
        widgets::line(ui, env.roots.data.display().to_string(), mono(12.0), Theme::of(ui).dim)
    });
}

/// A typed folder takes effect when the field is left.
fn folder(ui: &mut Ui, name: &str, saved: &mut Option<PathBuf>, is_forced: bool, in_force: &std::path::Path) {
    let key = ui.make_persistent_id(name);
    let in_force = in_force.display().to_string();
    setting(ui, name, |ui| {
        if is_forced {
            widgets::line(ui, in_force, mono(12.0), Theme::of(ui).dim)
                .on_hover_text("Named by a flag or the environment");
            return;
        }
        let stored = || saved.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default();
        let mut typed = ui.data_mut(|data| data.remove_temp(key)).unwrap_or_else(stored);
        let response = field(ui, &format!("{name} folder"), &mut typed, &in_force, ui.available_width());
        if response.lost_focus() {
            *saved = Some(typed.trim()).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        } else if response.has_focus() {
            ui.data_mut(|data| data.insert_temp(key, typed));
        }
    });
}

fn keys(ui: &mut Ui) {
    ui.add_space(4.0);
    if widgets::disclosure(ui, "Keyboard", false) {
        ui.spacing_mut().item_spacing.y = 2.0;
        for command in Command::ALL {
            let name = |ui: &mut Ui| widgets::label(ui, command.label(), sans(13.0), Theme::of(ui).text);
            widgets::sides(ui, 20.0, name, |ui| widgets::figure(ui, command.keys(ui.ctx())));
        }
    }
}
