//! The plugin's part of the settings dialog.

use egui::Ui;

use super::settings_dialog::setting;
use super::theme::UiTheme;
use super::widgets::{self, button, dim, paragraph, section};
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::plugins::PluginSettings;
use crate::plugin::Status;
use crate::settings::TrimShare;
use crate::text;

pub fn show(ui: &mut Ui, plugins: &mut PluginSettings, env: &mut AppEnv) {
    let theme = UiTheme::current(ui);
    section(ui, "Plugin");
    let purpose = "A client replaces the history of a full session with a short summary. With the plugin, the agent \
                   keeps much more of it, and can read back the rest.";
    paragraph(ui, purpose, theme.dim);
    if plugins.statuses.is_empty() {
        dim(ui, "Looking at the clients…");
    }
    for status in plugins.statuses.clone() {
        client_ui(ui, &status, plugins, env);
    }
    if let Some(error) = &plugins.error {
        widgets::notice(ui, theme.danger, |ui| paragraph(ui, error_sentence(error), theme.text));
    }
    setting(ui, "A trim keeps", |ui| {
        let TrimShare(percent) = &mut env.setup.settings.trim_share;
        widgets::number(ui, "Share that a trim keeps", percent, TrimShare::RANGE, "%");
        dim(ui, "of the conversation. More makes each request cost more.");
    });
}

fn client_ui(ui: &mut Ui, status: &Status, plugins: &mut PluginSettings, env: &AppEnv) {
    let theme = UiTheme::current(ui);
    let name = status.client.label();
    let was_changed = plugins.changed_client == Some(status.client);
    setting(ui, name, |ui| {
        // The demo must not touch the user's real clients.
        let is_enabled = !plugins.is_changing() && !env.is_demo();
        let offer = |ui: &mut Ui, verb: &str| {
            let button = ui.add_enabled_ui(is_enabled, |ui| button(ui, verb)).inner;
            button.accessible_name(format!("{verb} the plugin for {name}")).clicked()
        };
        if (!status.installed || status.problem.is_some())
            && offer(ui, if status.installed { "Reinstall" } else { "Install" })
        {
            plugins.install(status.client, env);
        }
        if status.installed && offer(ui, "Remove") {
            plugins.remove(status.client, env);
        }
        let state = match status {
            _ if was_changed && plugins.is_changing() => "Working…",
            _ if env.is_demo() => "The demo installs nothing",
            Status { installed: false, .. } => "Not installed",
            Status { last_run: None, .. } => "Installed. It has not run yet",
            _ => "Installed",
        };
        dim(ui, state);
    });
    if !status.installed {
        return;
    }
    if let Some(problem) = &status.problem {
        widgets::notice(ui, theme.warning, |ui| paragraph(ui, text::sentence(problem), theme.text));
    } else if was_changed {
        paragraph(ui, status.client.plugin_description(), theme.good);
    }
    if let Some(run) = &status.last_run {
        let report = format!("Last run ({}): {}", text::ago(run.time, &env.now()), text::plain(&run.message));
        paragraph(ui, report, if run.ok { theme.dim } else { theme.warning });
    }
}
