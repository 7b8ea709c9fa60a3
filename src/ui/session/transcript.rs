//! The transcript: a heading for each turn, and its cards. While the clone panel is open it is the preview.

use egui::Ui;

use super::cards::{Cards, Event};
use super::picks;
use crate::app::env::Env;
use crate::app::session::Session;
use crate::app::session::rows::RowKind;
use crate::app::session::wish::TurnPick;
use crate::app::{Action, Arrival};
use crate::model::TurnKind;
use crate::plan::Recipe;
use crate::text;
use crate::tokens::Estimator;
use crate::ui::command::Command;
use crate::ui::theme::{Theme, sans};
use crate::ui::widgets::{Piece, badge, line, list_ui, sides, small_button, strong};

/// How far a page key scrolls, as a share of the view.
const PAGE: f32 = 0.9;

pub fn show(ui: &mut Ui, session: &mut Session, env: &mut Env, estimator: Estimator, actions: &mut Vec<Action>) {
    keys(ui, session, env);
    let preview = if estimator == Estimator::Model { session.panel.shown() } else { None };
    let current = session.current_block();
    let Session { loaded, rows, scroll, texts, pictures, unfolded, find, panel, edits, .. } = session;
    let mut cards = Cards {
        loaded,
        ledger: &loaded.counted(estimator).ledger,
        preview: preview.as_deref(),
        wish: &panel.wish,
        texts,
        pictures,
        unfolded,
        find: find.as_ref(),
        current,
        env,
        events: Vec::new(),
    };
    let mut turn_pick = None;
    let mut clicked_row = None;
    list_ui(ui, scroll, |ui, index| {
        let row = &rows.all[index];
        ui.set_max_width(ui.available_width() - 10.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        match row.kind {
            RowKind::TurnHeading => {
                sides(
                    ui,
                    34.0,
                    |ui| heading(ui, &cards, row.turn),
                    |ui| {
                        if let Some(number) = loaded.conversation.turns[row.turn].number() {
                            let recipe = panel.open.then_some(&panel.wish.recipe);
                            turn_pick = turn_buttons(ui, recipe, number).map(|pick| (pick, number)).or(turn_pick);
                        }
                        let name = if ui.max_rect().width() > 760.0 { "Edits during this turn" } else { "Edits" };
                        if let Some((path, steps)) = edits.get(&row.turn)
                            && small_button(ui, name, false).clicked()
                        {
                            actions.push(Action::Open(path.clone(), Arrival::Steps(steps.clone())));
                        }
                    },
                );
            }
            RowKind::Card => cards.card(ui, row.block),
            RowKind::CallsHeading(calls) => cards.calls_heading(ui, &rows.all[index + 1..=index + calls]),
            RowKind::Call { last } => cards.call(ui, row.block, if last { Piece::Bottom } else { Piece::Middle }),
        }
        if !row.is_heading()
            && ui.rect_contains_pointer(ui.min_rect())
            && ui.input(|input| input.pointer.primary_clicked())
        {
            clicked_row = Some(index);
        }
    });
    let events = cards.events;
    if let Some(row) = clicked_row {
        session.select(row);
    }
    session.follow_view();
    for event in events {
        match event {
            Event::Fold(block) => session.toggle_fold(block),
            Event::Pick(pick, block) => session.pick(pick, &[block], env),
        }
    }
    if let Some((pick, number)) = turn_pick {
        pick_turns(ui, session, pick, number);
    }
}

fn keys(ui: &Ui, session: &mut Session, env: &mut Env) {
    if Command::Up.pressed(ui) {
        session.move_up();
    }
    if Command::Down.pressed(ui) {
        session.move_down();
    }
    for (command, pages) in [(Command::PageUp, -PAGE), (Command::PageDown, PAGE)] {
        if command.pressed(ui) {
            session.scroll.by(pages);
        }
    }
    for (command, pick) in
        [(Command::Pin, TurnPick::Pin), (Command::Drop, TurnPick::Drop), (Command::UpTo, TurnPick::UpTo)]
    {
        if command.pressed(ui) && session.turn() > 0 {
            pick_turns(ui, session, pick, session.turn());
        }
    }
    let Some(block) = session.current_block() else { return };
    if Command::Open.pressed(ui) {
        session.toggle_fold(block);
        if session.unfolded.contains(&block) {
            session.scroll.to(session.current);
        }
    }
    if let Some(pick) = picks::pressed(ui) {
        session.pick(pick, &[block], env);
    }
}

fn pick_turns(ui: &Ui, session: &mut Session, pick: TurnPick, number: usize) {
    let from = match session.last_chosen.replace(number) {
        Some(last) if ui.input(|input| input.modifiers.shift) => last,
        _ => number,
    };
    session.panel.wish.pick_turns(pick, number, from.min(number)..=from.max(number));
    session.panel.open = true;
}

fn heading(ui: &mut Ui, cards: &Cards, index: usize) {
    let theme = Theme::of(ui);
    let conversation = &cards.loaded.conversation;
    let turn = &conversation.turns[index];
    match turn.kind {
        TurnKind::Numbered(number) => strong(ui, format!("Turn {number}")),
        TurnKind::Cancelled => badge(ui, "Cancelled", theme.warning),
        TurnKind::Preamble => strong(ui, "Before the first prompt"),
    };
    if turn.kind != TurnKind::Preamble && !conversation.in_context(turn) {
        badge(ui, "Compacted", theme.dim)
            .on_hover_text("A summary has replaced this turn, so the model no longer sees it");
    }
    let time = turn.time.map(|time| cards.env.local(time)).map(|time| {
        time.strftime(if time.year() == cards.env.now().year() { "%b %-d, %H:%M · " } else { "%Y-%m-%d %H:%M · " })
            .to_string()
    });
    let own = text::tokens(cards.ledger.turns[index].own.total());
    let after = cards.preview.map(|preview| format!(" › {}", text::tokens(preview.tokens(turn.blocks.clone()))));
    line(ui, format!("{}{own}{}", time.unwrap_or_default(), after.unwrap_or_default()), sans(13.0), theme.dim);
}

/// Laid out from right to left. There is a recipe while the clone panel is open.
fn turn_buttons(ui: &mut Ui, recipe: Option<&Recipe>, number: usize) -> Option<TurnPick> {
    let is_last = recipe.is_some_and(|recipe| recipe.up_to == Some(number));
    let mut buttons = vec![(TurnPick::UpTo, "Clone up to here", is_last, "Leave out the turns after this one (U)")];
    if let Some(Recipe { pin, drop, .. }) = recipe {
        buttons.extend([
            (
                TurnPick::Drop,
                "Drop",
                drop.contains(number),
                "Leave this turn out (D). With Shift, all from the last one chosen",
            ),
            (
                TurnPick::Pin,
                "Pin",
                pin.contains(number),
                "Keep this turn whole (P). With Shift, all from the last one chosen",
            ),
        ]);
    }
    let mut clicked = None;
    ui.spacing_mut().item_spacing.x = 4.0;
    for (pick, name, is_on, hint) in buttons {
        if small_button(ui, name, is_on).on_hover_text(hint).clicked() {
            clicked = Some(pick);
        }
    }
    clicked
}
