//! The line above a session that is about to be deleted, or that only the archive has.

use std::sync::Arc;

use egui::Ui;

use super::theme::{UiTheme, sans};
use super::widgets::{button, line, sides};
use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::model::Conversation;

pub fn notice(ui: &mut Ui, session: &Arc<Conversation>, env: &mut AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let now = env.now().timestamp();
    let is_busy = env.archive_jobs.is_busy();
    let mut offer = |words: String, colour, action: &str| {
        let offered = |ui: &mut Ui| ui.add_enabled_ui(!is_busy, |ui| button(ui, action).clicked()).inner;
        let (_, clicked) = sides(ui, 30.0, |ui| line(ui, words, sans(13.0), colour), offered);
        clicked
    };
    if session.archived.is_some() {
        let words =
            format!("Only the archive has this session. Restore it to go on with it in {}.", session.store.client);
        if offer(words, theme.dim, "Restore") {
            actions.push(AppAction::Restore(session.path.clone()));
        }
    } else if let Some(expiry) = env.archive_jobs.expiry(session, &env.roots, now, &env.workers)
        && offer(format!("{expiry}."), theme.warning, "Keep in the archive")
    {
        actions.push(AppAction::Archive(session.path.clone(), session.source));
    }
}
