//! The side rail: the prompts with their costs, or what fills the context.

use egui::{Align, Color32, Rect, ScrollArea, Ui, vec2};

use super::picks;
use crate::app::env::Env;
use crate::app::session::Session;
use crate::app::session::rail::{Entry, Line, Section, Tab};
use crate::app::session::wish::Pick;
use crate::model::Content;
use crate::text;
use crate::tokens::Estimator;
use crate::ui::theme::{Theme, bold, mono, sans};
use crate::ui::widgets::{self, cell, figure, label, line, list_row, segmented_wide, sides_in};

const LINE_HEIGHT: f32 = 25.0;
const TURN_HEIGHT: f32 = 48.0;
/// Inside a row, on either side.
const PADDING: f32 = 7.0;

pub fn show(ui: &mut Ui, session: &mut Session, env: &mut Env, estimator: Estimator) {
    let rail = session.rail.tab;
    let turn = session.turn();
    widgets::row(ui, 28.0, |ui| {
        ui.add_space(PADDING - 2.0);
        let tabs = [(Tab::Outline, "Outline"), (Tab::Fill, "What fills it")];
        session.rail.tab = segmented_wide(ui, ui.available_width() - PADDING - 2.0, rail, &tabs).0.unwrap_or(rail);
    });
    if rail == Tab::Fill {
        widgets::row(ui, 20.0, |ui| {
            ui.add_space(PADDING);
            widgets::checkbox(ui, &mut session.rail.follows_turn, &format!("Only turn {turn}"));
        });
    }
    ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
    match rail {
        Tab::Outline => outline(ui, session, estimator),
        Tab::Fill => fill(ui, session, env),
    }
}

fn outline(ui: &mut Ui, session: &mut Session, estimator: Estimator) {
    let theme = Theme::of(ui);
    let loaded = session.loaded.clone();
    let current = session.turn();
    let series = &loaded.counted(estimator).per_turn;
    let area = ScrollArea::vertical().id_salt("outline").auto_shrink(false).animated(false);
    area.show_rows(ui, TURN_HEIGHT, loaded.outline.turn_count(), |ui, shown| {
        widgets::keep_in_view(ui, current.saturating_sub(1), shown.start, TURN_HEIGHT);
        for index in shown {
            let column = &series.columns[index];
            let number = index + 1;
            let blocks =
                loaded.outline.turn_index(number).map_or(0..0, |turn| loaded.conversation.turns[turn].blocks.clone());
            let prompt =
                blocks.into_iter().find(|&at| matches!(loaded.conversation.blocks[at].content, Content::Prompt(_)));
            let prompt = prompt.map_or("", |at| &loaded.names[at].what);
            let row = list_row(ui, ("turn", index), &format!("Go to turn {number}"), TURN_HEIGHT, number == current);
            let (top, bottom) = row.rect.shrink2(vec2(PADDING, 5.0)).split_top_bottom_at_fraction(0.5);
            line(&mut cell(ui, bottom, Align::Min), prompt, sans(12.5), theme.text);
            let steps = loaded.outline.step_of(column.blocks.end.saturating_sub(1)) + 1
                - loaded.outline.step_of(column.blocks.start);
            let name = |ui: &mut Ui| {
                label(ui, format!("Turn {number}"), bold(11.5), theme.dim);
                line(ui, text::count(steps, "step"), sans(11.5), theme.faint);
            };
            let share = column.tokens.total() as f32 / series.peak().max(1) as f32;
            sides_in(ui, top, name, |ui| cost(ui, column.tokens.total(), share, theme.tool));
            if row.clicked() {
                session.go_to_turn(number);
            }
        }
    });
}

/// Laid out from right to left.
fn cost(ui: &mut Ui, tokens: u64, share: f32, colour: Color32) {
    widgets::figure_in(ui, 30.0, text::tokens(tokens), Theme::of(ui).dim);
    widgets::gauge(ui, 40.0, share, colour);
}

fn fill(ui: &mut Ui, session: &mut Session, env: &mut Env) {
    let theme = Theme::of(ui);
    let lines = session.rail.lines.clone();
    ScrollArea::vertical().id_salt("fill").auto_shrink(false).show_rows(ui, LINE_HEIGHT, lines.len(), |ui, shown| {
        for index in shown {
            match &lines[index] {
                Line::Heading(section) => {
                    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), LINE_HEIGHT));
                    let rect = Rect::from_min_max(rect.min + vec2(PADDING, 7.0), rect.max);
                    widgets::small_capitals(&mut cell(ui, rect, Align::Min), section.title());
                }
                Line::More(section, name) => {
                    let row = list_row(ui, ("more", section), name, LINE_HEIGHT, false);
                    label(
                        &mut cell(ui, row.rect.shrink2(vec2(PADDING, 0.0)), Align::Min),
                        name,
                        sans(12.5),
                        theme.user,
                    );
                    if row.clicked() {
                        session.rail.toggle_section(*section);
                    }
                }
                Line::Group(section, entry) => {
                    if entry_ui(ui, session, env, index, entry, Look::Group(*section)) {
                        session.rail.toggle_group(*section, entry);
                    }
                }
                Line::Place(entry) => _ = entry_ui(ui, session, env, index, entry, Look::Place),
                Line::Item(entry) => _ = entry_ui(ui, session, env, index, entry, Look::Item),
            }
        }
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Group(Section),
    Place,
    Item,
}

/// Returns whether it was clicked.
fn entry_ui(ui: &mut Ui, session: &mut Session, env: &mut Env, index: usize, entry: &Entry, look: Look) -> bool {
    let theme = Theme::of(ui);
    let first = entry.blocks[0];
    let block = &session.loaded.conversation.blocks[first];
    let is_group = matches!(look, Look::Group(_));
    let name = if is_group { format!("{} ×{}", entry.detail, entry.blocks.len()) } else { entry.detail.clone() };
    let is_current = !is_group && session.current_block() == Some(first);
    let row = list_row(ui, ("fill", index), &name, LINE_HEIGHT, is_current).on_hover_text(&name);
    let picked = session.panel.wish.picked(block);
    let what = |ui: &mut Ui| {
        ui.add_space(if look == Look::Place { 12.0 } else { 0.0 });
        let font = if matches!(look, Look::Group(Section::Tools | Section::Servers)) { sans(13.0) } else { mono(11.5) };
        let count = (entry.blocks.len() > 1).then(|| format!("×{}", entry.blocks.len()));
        let spare = count.as_ref().map_or(0.0, |count| widgets::width_of(ui, count, sans(12.0)) + 6.0);
        widgets::line_leaving(ui, &entry.label, font, if look == Look::Place { theme.dim } else { theme.text }, spare);
        if let Some(count) = count {
            label(ui, count, sans(12.0), theme.faint);
        }
    };
    let is_offered = row.contains_pointer() && session.panel.wish.can_pick(&session.loaded, first);
    let (_, clicked) = sides_in(ui, row.rect.shrink2(vec2(PADDING, 0.0)), what, |ui| {
        if is_offered {
            return picks::buttons(ui, &[Pick::Keep, Pick::Cut], picked, &name);
        }
        let picked = if session.panel.open && !is_group { picked } else { None };
        match picked {
            None => cost(ui, entry.tokens, entry.share, theme.block(block)),
            Some(pick) => {
                figure(ui, text::tokens(entry.tokens));
                match pick {
                    Pick::Keep => widgets::badge(ui, "kept", theme.user),
                    Pick::Cut => widgets::badge(ui, "cut", theme.warning),
                    Pick::Drop => widgets::badge(ui, "dropped", theme.danger),
                };
            }
        }
        None
    });
    if let Some(pick) = clicked.or(picks::pressed_on(&row)) {
        session.pick(pick, &entry.blocks, env);
    }
    if row.clicked() {
        session.show_block(first);
    }
    row.clicked()
}
