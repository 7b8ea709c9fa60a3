//! The transcript: a heading for each turn, and its cards. While the clone panel is open it is the preview.

use egui::Ui;

use super::cards::Cards;
use crate::app::env::Env;
use crate::app::session::panel::Preview;
use crate::app::session::{Loaded, Row, RowKind, Session};
use crate::app::{Action, Arrival};
use crate::model::{Turn, TurnKind};
use crate::plan::{Recipe, TurnSet};
use crate::text;
use crate::tokens::{Estimator, Ledger};
use crate::ui::command::Command;
use crate::ui::theme::{Theme, sans};
use crate::ui::widgets::{self, badge, line, list_ui, sides, strong, toggle_button};

/// A choice made by hand on a turn.
#[derive(Clone, Copy)]
enum Choice {
    Pin,
    Drop,
    UpTo,
}

pub fn show(ui: &mut Ui, session: &mut Session, env: &Env, estimator: Estimator, actions: &mut Vec<Action>) {
    let keyed = [(Command::Pin, Choice::Pin), (Command::Drop, Choice::Drop), (Command::UpTo, Choice::UpTo)];
    let mut choice =
        keyed.into_iter().find(|(command, _)| command.pressed(ui)).map(|(_, choice)| (choice, session.cursor()));
    let Session { loaded, scroll, texts, unfolded, find, panel, edits, .. } = session;
    let (ledger, preview) = (&loaded.counted(estimator).ledger, panel.shown(estimator));
    let marks = find.as_ref().and_then(|find| find.needle.as_ref());
    let mut cards = Cards {
        loaded,
        ledger,
        plan: preview.map(|preview| &preview.plan),
        texts,
        unfolded,
        marks,
        workers: &env.workers,
    };
    let last_heading = loaded.outline.row_of_turn(loaded.conversation.turns.len() - 1);
    let last_top =
        find.as_ref().and_then(|find| find.matches.last()).map_or(0, |&block| loaded.outline.row_of_block(block));
    list_ui(ui, "transcript", scroll, last_heading.max(last_top), |ui, index| {
        let row = &loaded.outline.rows[index];
        ui.set_max_width(ui.available_width() - 10.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        match row.kind {
            RowKind::TurnHeading => {
                let turn = &loaded.conversation.turns[row.turn];
                let facts = |ui: &mut Ui| heading(ui, loaded, row, ledger, preview, env);
                sides(ui, 42.0, facts, |ui| {
                    if let Some(number) = turn.number() {
                        choice =
                            choices(ui, &panel.recipe, number, panel.open).map(|choice| (choice, number)).or(choice);
                    }
                    let name = if ui.max_rect().width() > 760.0 { "Edits during this turn" } else { "Edits" };
                    if let Some((path, steps)) = edits.get(&row.turn).filter(|_| widgets::button(ui, name).clicked()) {
                        actions.push(Action::Open(path.clone(), Arrival::Steps(steps.clone())));
                    }
                });
            }
            RowKind::Card => cards.card(ui, row.blocks.start),
            RowKind::CallsHeading => cards.calls_heading(ui, row.blocks.clone()),
            RowKind::Call { last } => cards.call(ui, row.blocks.start, last),
        }
    });
    if let Some((choice, number)) = choice.filter(|(_, number)| *number > 0) {
        let from =
            session.last_chosen.replace(number).filter(|_| ui.input(|input| input.modifiers.shift)).unwrap_or(number);
        choose(&mut session.panel.recipe, choice, number, from.min(number)..=from.max(number));
        session.panel.open = true;
    }
}

fn heading(ui: &mut Ui, loaded: &Loaded, row: &Row, ledger: &Ledger, preview: Option<&Preview>, env: &Env) {
    let (theme, turn): (_, &Turn) = (Theme::of(ui), &loaded.conversation.turns[row.turn]);
    match turn.kind {
        TurnKind::Numbered(number) => strong(ui, format!("Turn {number}")),
        TurnKind::Cancelled => badge(ui, "Cancelled", theme.warning),
        TurnKind::Preamble => strong(ui, "Before the first prompt"),
    };
    if turn.kind != TurnKind::Preamble && !loaded.conversation.in_context(turn) {
        badge(ui, "Compacted", theme.dim)
            .on_hover_text("A summary has replaced this turn, so the model no longer sees it");
    }
    let time = turn.time.map(|time| env.local(time).strftime("%H:%M · ").to_string()).unwrap_or_default();
    let after =
        preview.map(|preview| format!(", {} after cloning", text::tokens(preview.turns[row.turn]))).unwrap_or_default();
    line(ui, format!("{time}{}{after}", text::tokens(ledger.turns[row.turn].own.total())), sans(13.0), theme.dim);
}

/// Laid out from right to left.
fn choices(ui: &mut Ui, recipe: &Recipe, number: usize, is_planning: bool) -> Option<Choice> {
    let buttons = [
        (Choice::UpTo, "Clone up to here", recipe.up_to == Some(number), "Leave out the turns after this one (U)"),
        (
            Choice::Drop,
            "Drop",
            recipe.drop.contains(number),
            "Leave this turn out (D). With Shift, all from the last one chosen",
        ),
        (
            Choice::Pin,
            "Pin",
            recipe.pin.contains(number),
            "Keep this turn whole (P). With Shift, all from the last one chosen",
        ),
    ];
    let shown = buttons.into_iter().take(if is_planning { 3 } else { 1 });
    shown
        .filter(|(_, name, on, hint)| toggle_button(ui, name, *on && is_planning).on_hover_text(*hint).clicked())
        .last()
        .map(|(choice, ..)| choice)
}

fn choose(recipe: &mut Recipe, choice: Choice, number: usize, turns: std::ops::RangeInclusive<usize>) {
    let toggle = |set: &mut TurnSet, opposite: &mut TurnSet| {
        opposite.remove(turns.clone());
        if set.contains(number) { set.remove(turns.clone()) } else { set.insert(turns.clone()) }
    };
    match choice {
        Choice::Pin => toggle(&mut recipe.pin, &mut recipe.drop),
        Choice::Drop => toggle(&mut recipe.drop, &mut recipe.pin),
        Choice::UpTo => {
            recipe.up_to = Some(number).filter(|_| recipe.up_to != Some(number));
            recipe.up_to.iter().for_each(|last| recipe.pin.remove(last + 1..=usize::MAX));
        }
    }
}
