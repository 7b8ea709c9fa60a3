//! The line above a session that is about to be deleted, or that only the archive has.

use std::sync::Arc;

use egui::Ui;

use super::theme::{Theme, sans};
use super::widgets::{button, line, sides};
use crate::app::env::Env;
use crate::app::{Action, Arrival};
use crate::model::Conversation;

pub fn notice(ui: &mut Ui, session: &Arc<Conversation>, env: &mut Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let now = env.now().timestamp();
    let is_busy = env.keeper.is_busy();
    let mut offer = |words: String, colour, action: &str| {
        let offered = |ui: &mut Ui| ui.add_enabled_ui(!is_busy, |ui| button(ui, action).clicked()).inner;
        sides(ui, 30.0, |ui| line(ui, words, sans(13.0), colour), offered).1
    };
    if session.archived.is_some() {
        let words =
            format!("Only the archive has this session. Restore it to go on with it in {}.", session.store.client);
        if offer(words, theme.dim, "Restore") {
            env.keeper.restore(session, &env.roots, &env.workers);
        }
    } else if let Some(expiry) = env.keeper.expiry(session, &env.roots, now, &env.workers)
        && offer(format!("{expiry}."), theme.warning, "Keep in the archive")
    {
        env.keeper.keep(session, &env.roots, &env.workers);
    }
    actions.extend(env.keeper.take_restored().map(|log| Action::Open(log, Arrival::Usual)));
}
