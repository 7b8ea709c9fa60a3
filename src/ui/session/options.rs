//! The recipe's controls.

use egui::Ui;

use crate::app::Action;
use crate::app::env::Env;
use crate::app::session::Loaded;
use crate::app::session::panel::Panel;
use crate::app::session::wish::Wish;
use crate::plan::TurnSet;
use crate::summarize::{Choice, Provider};
use crate::text;
use crate::ui::preferences::provider_combo;
use crate::ui::theme::{Theme, sans};
use crate::ui::widgets::{self, checkbox, combo, dim, field, number, row, section, sides};

const ROW: f32 = 22.0;

/// A rule that covers the oldest share of the turns.
fn share(ui: &mut Ui, name: &str, percent: &mut f64, when_ticked: f64, most: f64) {
    let mut on = *percent > 0.0;
    let was_on = *percent > 0.0;
    let typed = |ui: &mut Ui| {
        if was_on {
            number(ui, &format!("{name}, in percent"), percent, 1.0..=most, "%")
                .on_hover_text("The oldest share of the turns");
        }
    };
    if sides(ui, ROW, |ui| checkbox(ui, &mut on, name), typed).0.changed() {
        *percent = if on { when_ticked } else { 0.0 };
    }
}

fn switch(ui: &mut Ui, name: &str, on: &mut bool) -> egui::Response {
    row(ui, ROW, |ui| checkbox(ui, on, name))
}

fn compact(ui: &mut Ui, content: impl FnOnce(&mut Ui)) {
    ui.scope(|ui| {
        let spacing = ui.spacing_mut();
        spacing.item_spacing.y = 3.0;
        spacing.interact_size.y = ROW;
        spacing.button_padding.y = 1.0;
        content(ui);
    });
}

pub fn cuts(ui: &mut Ui, wish: &mut Wish, loaded: &Loaded) {
    let recipe = &mut wish.recipe;
    let store = loaded.conversation.store;
    section(ui, if wish.budget.is_some() { "Cut first, whatever the budget" } else { "What is cut" });
    compact(ui, |ui| {
        let why = format!("About thinking: {}", store.thinking_explanation);
        if store.keeps_thinking {
            switch(ui, "Thinking", &mut recipe.strip_thinking).on_hover_text(why);
        } else {
            ui.add_enabled_ui(false, |ui| switch(ui, "Thinking", &mut true)).inner.on_disabled_hover_text(why);
        }
        switch(ui, "Images", &mut recipe.strip_images);
        share(ui, "Tool output, to stubs", &mut recipe.stub_tools, 90.0, 100.0);
        share(ui, "Injected text", &mut recipe.cut_injected, 90.0, 100.0);
        share(ui, "Whole tool calls", &mut recipe.strip_tools, 100.0, 100.0);
        share(ui, "Oldest turns", &mut recipe.drop_oldest, 25.0, 99.0);
        if store.has_cancelled {
            switch(ui, "Cancelled requests", &mut recipe.drop_cancelled);
        }
        if !loaded.counted(Default::default()).by_step.compactions.is_empty() {
            switch(ui, "Undo the compaction", &mut recipe.restore_compacted)
                .on_hover_text("Start from the original turns, slimmed to fit");
        }
        switch(ui, "Redact secrets", &mut wish.redact);
    });
}

pub fn summaries(ui: &mut Ui, wish: &mut Wish, env: &mut Env, actions: &mut Vec<Action>) {
    let mut on = !wish.recipe.bands.is_empty();
    compact(ui, |ui| {
        if switch(ui, "Summarise older turns", &mut on).changed() {
            wish.recipe.bands.clear();
            if on {
                wish.move_band_end(0, 25.0);
                wish.move_band_end(1, 50.0);
            }
        }
        if !on {
            return;
        }
        let config = env.config();
        let bands = [("Heavy", config.target_heavy), ("Standard", config.target_standard)];
        for (which, (name, target)) in bands.into_iter().enumerate() {
            let mut end = wish.band_ends()[which];
            let caption = |ui: &mut Ui| (ui.add_space(23.0), dim(ui, format!("{name} (keeps {target}%) up to")));
            if sides(ui, ROW, caption, |ui| number(ui, &format!("{name} band ends at"), &mut end, 0.0..=100.0, "%"))
                .1
                .changed()
            {
                wish.move_band_end(which, end);
            }
        }
        switch(ui, "Keep my prompts word for word", &mut wish.recipe.keep_prompts);
    });
    if !on {
        return;
    }
    if let Some(provider) = provider_combo(ui, env.choice().provider.unwrap_or_default(), ui.available_width()) {
        env.choose(Choice { provider: Some(provider), ..Choice::default() });
        if provider != Provider::Offline {
            actions.push(Action::Settings);
        }
    }
    let note = match &env.summarizer {
        Ok(summarizer) => summarizer
            .destination()
            .map(|host| format!("Text goes to {host}. The preview shows offline summaries in its place.")),
        Err(error) => Some(text::sentence(&error.to_string())),
    };
    if let Some(note) = note {
        widgets::paragraph(ui, note, Theme::of(ui).dim);
    }
}

pub fn more(ui: &mut Ui, panel: &mut Panel, loaded: &Loaded) {
    let width = ui.available_width();
    field(ui, "Title", &mut panel.title, &format!("Clone: {}", loaded.title), width);
    turns(ui, "Pinned turns", &mut panel.wish.recipe.pin);
    turns(ui, "Dropped turns", &mut panel.wish.recipe.drop);
    if let Some(last) = panel.wish.recipe.up_to {
        let clear = |ui: &mut Ui| widgets::link(ui, "Clone to the end", sans(13.0), Theme::of(ui).user);
        let (_, clear) = sides(ui, ROW, |ui| dim(ui, format!("Up to turn {last}")), clear);
        if clear.clicked() {
            panel.wish.recipe.up_to = None;
        }
    }
    if !panel.workspaces.is_empty() {
        const OWN: &str = "The same workspace";
        let shown = panel.target.as_ref().map_or(OWN.into(), |project| text::one_line(&project.path, 200));
        combo(ui, "Workspace", &shown, width, |ui| {
            ui.selectable_value(&mut panel.target, None, OWN);
            for project in &panel.workspaces {
                ui.selectable_value(&mut panel.target, Some(project.clone()), text::one_line(&project.path, 200));
            }
        });
    }
    checkbox(ui, &mut panel.debug_log, "Write a log of the summaries");
}

/// A list such as `3,7-9`. What is typed stays as typed while the field has the keyboard.
pub fn turns(ui: &mut Ui, name: &str, set: &mut TurnSet) {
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
