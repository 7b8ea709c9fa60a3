//! The dialog of one of our clones.

use egui::{Key, ScrollArea, Ui, vec2};

use super::theme::{Theme, sans};
use super::widgets::{self, button, code_block, dim, figure, line, modal, paragraph, primary_button, section, sides};
use crate::app::clone_sheet::{CloneSheet, Facts, Intent};
use crate::app::env::Env;
use crate::app::{Action, Arrival, syntax};
use crate::source::ResumeInstructions;
use crate::{Result, text};

const ROW_HEIGHT: f32 = 24.0;

pub fn show(ui: &Ui, slot: &mut Option<CloneSheet>, env: &Env, actions: &mut Vec<Action>) {
    let Some(sheet) = slot else { return };
    let mut closed = false;
    let asked_before = actions.len();
    let dismissed = match sheet.intent {
        Intent::Look => modal(ui, "This clone", 900.0, |ui| closed = look(ui, sheet, actions)),
        Intent::Discard => modal(ui, "Discard this clone?", 460.0, |ui| closed = confirm(ui, sheet, env)),
    };
    if dismissed || closed || actions.len() > asked_before {
        *slot = None;
    }
}

/// Returns whether it was closed.
fn confirm(ui: &mut Ui, sheet: &mut CloneSheet, env: &Env) -> bool {
    let theme = Theme::of(ui);
    if let Some(Ok(facts)) = &sheet.facts {
        paragraph(ui, &facts.title, theme.text);
    }
    paragraph(
        ui,
        "This deletes the clone and its cut files, unless it has been continued. Its source stays.",
        theme.dim,
    );
    let buttons = ui.horizontal(|ui| {
        let discard = primary_button(ui, "Discard it", 90.0);
        if ui.memory(|memory| memory.focused().is_none()) {
            discard.request_focus();
            ui.ctx().request_repaint();
        }
        if discard.clicked() {
            sheet.discard(env);
        }
        button(ui, "Cancel").clicked()
    });
    buttons.inner
}

/// Returns whether it was closed.
fn look(ui: &mut Ui, sheet: &mut CloneSheet, actions: &mut Vec<Action>) -> bool {
    let theme = Theme::of(ui);
    if let Some(error) = &sheet.refusal {
        widgets::notice(ui, theme.danger, |ui| paragraph(ui, text::sentence(&error.to_string()), theme.text));
    }
    match &sheet.facts {
        None => _ = dim(ui, "Reading…"),
        Some(Err(error)) => _ = paragraph(ui, text::sentence(&error.to_string()), theme.danger),
        Some(Ok(facts)) => {
            line(ui, &facts.title, sans(13.0), theme.dim);
            resume_instructions(ui, Some(&facts.next_step), facts.resume_command.as_deref(), facts.url.as_deref());
            cuts(ui, facts, &mut sheet.selected, sheet.original.as_ref(), actions);
        }
    }
    let (closed, discard) = sides(ui, 30.0, |ui| primary_button(ui, "Done", 90.0), |ui| button(ui, "Discard…"));
    if discard.clicked() {
        sheet.intent = Intent::Discard;
    }
    closed.clicked()
}

/// How to continue a clone.
pub fn resume_instructions(ui: &mut Ui, next_step: Option<&str>, command: Option<&str>, url: Option<&str>) {
    if let Some(step) = next_step {
        paragraph(ui, text::plain(step), Theme::of(ui).text);
    }
    if let Some(command) = command {
        code_block(ui, "command", command, "", None);
    }
    if let Some(url) = url
        && button(ui, &format!("Open in {}", ResumeInstructions::EDITOR)).on_hover_text(url).clicked()
    {
        ui.ctx().open_url(egui::OpenUrl::new_tab(url));
    }
}

fn cuts(
    ui: &mut Ui,
    facts: &Facts,
    selected: &mut usize,
    original: Option<&Result<String>>,
    actions: &mut Vec<Action>,
) {
    let theme = Theme::of(ui);
    let presses = |key| ui.input(|input| input.num_presses(key));
    // With the focus on a row, the arrows move that.
    if ui.memory(|memory| memory.focused().is_none()) {
        *selected = (*selected + presses(Key::ArrowDown))
            .saturating_sub(presses(Key::ArrowUp))
            .min(facts.cuts.len().saturating_sub(1));
    }
    let Some(current) = facts.cuts.get(*selected) else {
        dim(ui, "It has no cut files.");
        return;
    };
    let height = (ui.ctx().content_rect().height() - 420.0).clamp(120.0, 400.0);
    let area =
        |name| ScrollArea::vertical().id_salt(name).max_height(height).min_scrolled_height(height).auto_shrink(false);
    ui.columns_const(|[list, source]| {
        section(list, &format!("{}, largest first", text::count(facts.cuts.len(), "cut")));
        list.spacing_mut().item_spacing = vec2(8.0, 0.0);
        area("cuts").show_rows(list, ROW_HEIGHT, facts.cuts.len(), |ui, shown| {
            widgets::keep_in_view(ui, *selected, shown.start, ROW_HEIGHT);
            for index in shown {
                let cut = &facts.cuts[index];
                let name = format!("#{} {}", cut.number, text::one_line(&cut.label, 120));
                let row = widgets::list_row(ui, ("cut", index), &name, ROW_HEIGHT, index == *selected);
                if row.clicked() || row.gained_focus() {
                    *selected = index;
                }
                let what = |ui: &mut Ui| line(ui, name, sans(12.5), theme.text);
                widgets::sides_in(ui, row.rect.shrink2(vec2(8.0, 0.0)), what, |ui| {
                    figure(ui, text::tokens(cut.tokens))
                });
            }
        });
        source.add_space(6.0);
        let go = |ui: &mut Ui| widgets::link(ui, "Show in the source", sans(13.0), theme.user);
        if sides(source, 16.0, |ui| dim(ui, format!("Cut #{}, as the source had it", current.number)), go).1.clicked() {
            actions.push(Action::Open(facts.source_path.clone(), Arrival::Cut(current.number)));
        }
        area("original").show(source, |ui| {
            ui.vertical(|ui| match original {
                Some(Ok(text)) => code_block(ui, "cut", text, syntax::language_of(&current.label), None),
                Some(Err(error)) => _ = paragraph(ui, text::sentence(&error.to_string()), theme.danger),
                None => {}
            })
        });
    });
}
