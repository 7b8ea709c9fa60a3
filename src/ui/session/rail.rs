//! The side rail: the prompts with their costs, or what fills the context.

use egui::{Align, Color32, Rect, ScrollArea, Ui, vec2};

use super::choice_buttons;
use crate::app::env::AppEnv;
use crate::app::session::SessionView;
use crate::app::session::choices::BlockChoice;
use crate::app::session::rail::{RailEntry, RailRow, RailSection, RailTab};
use crate::model::{BlockIndex, Content, TurnNumber};
use crate::text;
use crate::tokens::Estimator;
use crate::ui::theme::{UiTheme, bold, mono, sans};
use crate::ui::widgets::{self, cell, figure, label, line, list_row, segmented_wide, sides_in};

const LINE_HEIGHT: f32 = 25.0;
const TURN_HEIGHT: f32 = 48.0;
/// Inside a row, on either side.
const PADDING: f32 = 7.0;

pub fn show(ui: &mut Ui, session: &mut SessionView, env: &mut AppEnv, estimator: Estimator) {
    let rail = session.rail.tab;
    let turn = session.turn();
    widgets::row(ui, 28.0, |ui| {
        ui.add_space(PADDING - 2.0);
        let tabs = [(RailTab::Outline, "Outline"), (RailTab::Usage, "What fills it")];
        session.rail.tab = segmented_wide(ui, ui.available_width() - PADDING - 2.0, rail, &tabs).unwrap_or(rail);
    });
    if rail == RailTab::Usage {
        widgets::row(ui, 20.0, |ui| {
            ui.add_space(PADDING);
            widgets::checkbox(ui, &mut session.rail.follows_turn, &format!("Only turn {turn}"));
            widgets::checkbox(ui, &mut session.rail.by_cost, "By cost").on_hover_text(
                "Rank by what each item cost over all the requests that carried it, estimated at list prices. \
                 Where no cost is known, by the tokens that it took in all of them.",
            );
        });
    }
    ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
    match rail {
        RailTab::Outline => outline(ui, session, estimator),
        RailTab::Usage => usage_ui(ui, session, env),
    }
}

fn outline(ui: &mut Ui, session: &mut SessionView, estimator: Estimator) {
    let theme = UiTheme::current(ui);
    let loaded = session.loaded.clone();
    let current = session.turn();
    let series = &loaded.token_counts(estimator).per_turn;
    let area = ScrollArea::vertical().id_salt("outline").auto_shrink(false).animated(false);
    area.show_rows(ui, TURN_HEIGHT, loaded.outline.turn_count(), |ui, visible_rows| {
        widgets::keep_in_view(ui, current.0 - 1, visible_rows.start, TURN_HEIGHT);
        for index in visible_rows {
            let column = &series.columns[index];
            let number = TurnNumber(index + 1);
            let turn = loaded.outline.turn_index(number).expect("the list has a row for each numbered turn");
            let is_prompt =
                |&block: &BlockIndex| matches!(loaded.conversation.blocks[block].content, Content::Prompt(_));
            let prompt = loaded.conversation.turns[turn].block_indexes().find(is_prompt);
            let prompt = prompt.map_or("", |block| &loaded.labels[block].subject);
            let row = list_row(ui, ("turn", index), &format!("Go to turn {number}"), TURN_HEIGHT, number == current);
            let (top, bottom) = row.rect.shrink2(vec2(PADDING, 5.0)).split_top_bottom_at_fraction(0.5);
            line(&mut cell(ui, bottom, Align::Min), prompt, sans(12.5), theme.text);
            let steps = loaded.outline.step_of(column.blocks.end.saturating_previous()) + 1
                - loaded.outline.step_of(column.blocks.start);
            let name = |ui: &mut Ui| {
                label(ui, format!("Turn {number}"), bold(11.5), theme.dim);
                line(ui, text::count(steps, "step"), sans(11.5), theme.faint);
            };
            let share = column.tokens.total() as f32 / series.peak().max(1) as f32;
            sides_in(ui, top, name, |ui| cost(ui, &text::tokens(column.tokens.total()), share, theme.tool));
            if row.clicked() {
                session.go_to_turn(number);
            }
        }
    });
}

/// The widgets are laid out from right to left.
fn cost(ui: &mut Ui, figure: &str, share: f32, colour: Color32) {
    let width = if figure.contains('$') { 44.0 } else { 30.0 };
    widgets::figure_in(ui, width, figure, UiTheme::current(ui).dim);
    widgets::gauge(ui, 40.0, share, colour);
}

fn usage_ui(ui: &mut Ui, session: &mut SessionView, env: &mut AppEnv) {
    let theme = UiTheme::current(ui);
    let rows = session.rail.rows.clone();
    ScrollArea::vertical().id_salt("fill").auto_shrink(false).show_rows(
        ui,
        LINE_HEIGHT,
        rows.len(),
        |ui, visible_rows| {
            for index in visible_rows {
                match &rows[index] {
                    RailRow::Heading { section, title, figure } => heading_ui(ui, *section, title, figure.as_deref()),
                    RailRow::Figure { label, meaning, figure } => figure_ui(ui, label, meaning, figure),
                    RailRow::More(section, name) => {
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
                    RailRow::Group(section, entry) => {
                        if entry_ui(ui, session, env, index, entry, RailEntryKind::Group(*section)) {
                            session.rail.toggle_group(*section, entry);
                        }
                    }
                    RailRow::GroupMember(entry) => {
                        entry_ui(ui, session, env, index, entry, RailEntryKind::GroupMember);
                    }
                    RailRow::Item(entry) => {
                        entry_ui(ui, session, env, index, entry, RailEntryKind::Item);
                    }
                }
            }
        },
    );
}

fn heading_ui(ui: &mut Ui, section: RailSection, title: &str, amount: Option<&str>) {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), LINE_HEIGHT), egui::Sense::hover());
    let rect = Rect::from_min_max(rect.min + vec2(PADDING, 7.0), rect.max - vec2(PADDING, 0.0));
    widgets::small_capitals(&mut cell(ui, rect, Align::Min), title);
    if let Some(amount) = amount {
        label(&mut cell(ui, rect, Align::Max), amount, mono(12.0), UiTheme::current(ui).text);
    }
    if let Some(meaning) = section.meaning() {
        response.on_hover_text(meaning);
    }
}

fn figure_ui(ui: &mut Ui, name: &str, meaning: &str, amount: &str) {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), LINE_HEIGHT));

    let what = |ui: &mut Ui| line(ui, name, sans(13.0), UiTheme::current(ui).text).on_hover_text(meaning);
    sides_in(ui, rect.shrink2(vec2(PADDING, 0.0)), what, |ui| figure(ui, amount));
}

#[derive(Clone, Copy, PartialEq)]
enum RailEntryKind {
    Group(RailSection),
    GroupMember,
    Item,
}

/// Returns whether the row was clicked.
fn entry_ui(
    ui: &mut Ui,
    session: &mut SessionView,
    env: &mut AppEnv,
    index: usize,
    entry: &RailEntry,
    kind: RailEntryKind,
) -> bool {
    let theme = UiTheme::current(ui);
    let first = entry.blocks[0];
    let block = &session.loaded.conversation.blocks[first];
    let is_group = matches!(kind, RailEntryKind::Group(_));
    let name = if is_group { format!("{} ×{}", entry.detail, entry.blocks.len()) } else { entry.detail.clone() };
    let is_current = !is_group && session.current_block() == Some(first);
    let row = list_row(ui, ("fill", index), &name, LINE_HEIGHT, is_current).on_hover_text(&name);
    let chosen = session.panel.choices.choice_for(block);
    let what = |ui: &mut Ui| {
        ui.add_space(if kind == RailEntryKind::GroupMember { 12.0 } else { 0.0 });
        let font = if is_group && kind != RailEntryKind::Group(RailSection::Files) { sans(13.0) } else { mono(11.5) };
        let count = (entry.blocks.len() > 1).then(|| format!("×{}", entry.blocks.len()));
        let spare = count.as_ref().map_or(0.0, |count| widgets::width_of(ui, count, sans(12.0)) + 6.0);
        widgets::line_leaving(
            ui,
            &entry.label,
            font,
            if kind == RailEntryKind::GroupMember { theme.dim } else { theme.text },
            spare,
        );
        if let Some(count) = count {
            label(ui, count, sans(12.0), theme.faint);
        }
    };
    let is_offered = widgets::is_row_hovered(ui, row.rect) && session.panel.choices.can_choose(&session.loaded, first);
    let (_, clicked) = sides_in(ui, row.rect.shrink2(vec2(PADDING, 0.0)), what, |ui| {
        if is_offered {
            return choice_buttons::buttons(ui, &[BlockChoice::Keep, BlockChoice::Cut], chosen, &name);
        }
        let chosen = if session.panel.is_open() && !is_group { chosen } else { None };
        match chosen {
            None => cost(ui, &entry.figure, entry.share, theme.block(block)),
            Some(choice) => {
                figure(ui, &entry.figure);
                match choice {
                    BlockChoice::Keep => widgets::badge(ui, "kept", theme.user),
                    BlockChoice::Cut => widgets::badge(ui, "cut", theme.warning),
                    BlockChoice::Drop => widgets::badge(ui, "dropped", theme.danger),
                };
            }
        }
        None
    });
    if let Some(choice) = clicked.or(choice_buttons::pressed_on(&row)) {
        session.choose_blocks(choice, &entry.blocks, env);
    }
    if row.clicked() {
        session.show_block(first);
    }
    row.clicked()
}
