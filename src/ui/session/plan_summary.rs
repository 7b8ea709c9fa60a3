//! What the plan keeps, saves and loses.

use egui::{Align, Ui, vec2};

use super::plot::layers;
use crate::app::session::SessionView;
use crate::app::session::preview::ClonePreview;
use crate::model::BlockIndex;
use crate::text;
use crate::tokens::Breakdown;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{UiTheme, mono, sans};
use crate::ui::widgets::{self, cell, figure, label, line, link, paragraph, section, sides};

pub fn show(ui: &mut Ui, session: &mut SessionView, preview: &ClonePreview) {
    let theme = UiTheme::current(ui);
    result(ui, preview);
    for warning in &preview.plan.warnings {
        widgets::notice(ui, theme.warning, |ui| paragraph(ui, text::sentence(warning), theme.text));
    }
    section(ui, "Kept word for word");
    paragraph(ui, &preview.kept, theme.dim);
    if !preview.saved.is_empty() {
        changes(ui, "Cut, but the agent can read it back", '−', &preview.saved);
        let name = match preview.review.len() {
            1 => "Review the cut".to_owned(),
            cuts => format!("Review all {cuts} cuts"),
        };
        if KeyCommand::Review.with_key_tooltip(link(ui, &name, sans(13.0), theme.user)).clicked() {
            session.start_review();
        }
    }
    if !preview.gone.is_empty() {
        changes(ui, "Left out, and not saved", '−', &preview.gone);
    }
    if !preview.added.is_empty() {
        changes(ui, "Added", '+', &preview.added);
    }
    if let Some((count, block)) = preview.secrets {
        secrets(ui, session, count, block);
    }
}

fn result(ui: &mut Ui, preview: &ClonePreview) {
    let theme = UiTheme::current(ui);
    let forecast = &preview.plan.forecast;
    let scale = forecast.before.total().max(forecast.after.total()).max(1) as f32;
    let bar = |ui: &mut Ui, name: &str, tokens: Breakdown| {
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), 16.0));
        widgets::dim(&mut cell(ui, rect, Align::Min), name);
        label(&mut cell(ui, rect, Align::Max), text::tokens(tokens.total()), mono(12.0), theme.text);
        let parts = layers(theme, tokens).map(|layer| (layer.tokens as f32 / scale, layer.colour));
        let inner = rect.shrink2(vec2(42.0, 0.0));
        widgets::stacked_bar(&mut cell(ui, inner, Align::Min), inner.width(), &parts);
    };
    bar(ui, "Now", forecast.before);
    bar(ui, "After", forecast.after);
}

fn changes(ui: &mut Ui, title: &str, sign: char, lines: &[(String, u64)]) {
    section(ui, title);
    for (name, tokens) in lines {
        let what = |ui: &mut Ui| line(ui, name, sans(13.0), UiTheme::current(ui).text);
        sides(ui, 15.0, what, |ui| figure(ui, format!("{sign}{}", text::tokens(*tokens))));
    }
}

fn secrets(ui: &mut Ui, session: &mut SessionView, count: usize, first: BlockIndex) {
    let theme = UiTheme::current(ui);
    let redacts = session.panel.choices.redact;
    let secrets = text::count(count, "likely secret");
    let turn = session.loaded.turn_of(first);
    let (words, colour) = match count {
        _ if redacts => (format!("{secrets} replaced"), theme.good),
        1 => (format!("{secrets}, in turn {turn}"), theme.warning),
        _ => (format!("{secrets}, from turn {turn}"), theme.warning),
    };
    ui.add_space(4.0);
    let (place, redact) = widgets::notice(ui, colour, |ui| {
        let place = |ui: &mut Ui| link(ui, &words, sans(12.5), colour).on_hover_text("Go to the first");
        sides(ui, 20.0, place, |ui| widgets::small_toggle(ui, "Redact", redacts))
    });
    let hint = "Replace recognised secrets in the clone and its cut files. Others may remain.";
    if redact.on_hover_text(hint).clicked() {
        session.panel.choices.redact = !redacts;
    }
    if place.clicked() {
        session.show_block(first);
    }
}
