//! The transcript: a heading for each turn, and its cards. While the clone panel is open it is the preview.

use egui::Ui;

use super::cards::{CardEvent, CardRenderer};
use super::choice_buttons;
use crate::app::env::AppEnv;
use crate::app::session::SessionView;
use crate::app::session::choices::TurnChoice;
use crate::app::session::rows::RowKind;
use crate::app::{AppAction, OpenAt};
use crate::model::{TurnIndex, TurnKind, TurnNumber};
use crate::plan::Recipe;
use crate::text;
use crate::tokens::Estimator;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{UiTheme, sans};
use crate::ui::widgets::{CardSegment, badge, line, list_ui, sides, small_button, small_toggle, strong};

/// How far a page key scrolls, as a share of the view.
const PAGE: f32 = 0.9;

pub fn show(
    ui: &mut Ui,
    session: &mut SessionView,
    env: &mut AppEnv,
    estimator: Estimator,
    actions: &mut Vec<AppAction>,
) {
    handle_keys(ui, session, env);
    let preview = if estimator == Estimator::Model { session.panel.preview() } else { None };
    let current = session.current_block();
    let SessionView { loaded, rows, scroll, texts, pictures, unfolded, find, panel, edits, .. } = session;
    let mut cards = CardRenderer {
        loaded,
        ledger: &loaded.token_counts(estimator).ledger,
        preview: preview.as_deref(),
        choices: &panel.choices,
        texts,
        pictures,
        unfolded,
        find: find.as_ref(),
        current,
        env,
        events: Vec::new(),
    };
    let mut turn_choice = None;
    let mut clicked_row = None;
    list_ui(ui, scroll, |ui, index| {
        let row = &rows.all[index];
        ui.set_max_width(ui.available_width() - 10.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        match row.kind {
            RowKind::TurnHeading => {
                let buttons = |ui: &mut Ui| {
                    let recipe = panel.is_open().then_some(&panel.choices.recipe);
                    if let Some(number) = loaded.conversation.turns[row.turn].turn_number()
                        && loaded.can_clone()
                        && let Some(choice) = turn_buttons(ui, recipe, number)
                    {
                        turn_choice = Some((choice, number));
                    }
                    let name = if ui.max_rect().width() > 760.0 { "Edits during this turn" } else { "Edits" };
                    if let Some((path, steps)) = edits.get(&row.turn)
                        && small_button(ui, name).clicked()
                    {
                        actions.push(AppAction::Open(path.clone(), OpenAt::Steps(steps.clone())));
                    }
                };
                sides(ui, 34.0, |ui| heading(ui, &cards, row.turn), buttons);
            }
            RowKind::Card => cards.card(ui, row.block),
            RowKind::CallsHeading(calls) => cards.calls_heading(ui, &rows.all[index + 1..=index + calls]),
            RowKind::Call { top: true, .. } => cards.call(ui, row.block, CardSegment::Whole),
            RowKind::Call { last, .. } => {
                let segment = if last { CardSegment::Bottom } else { CardSegment::Middle };
                cards.call(ui, row.block, segment);
            }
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
            CardEvent::Fold(block) => session.toggle_fold(block),
            CardEvent::Choose(choice, block) => session.choose_blocks(choice, &[block], env),
            CardEvent::Show(block) => session.show_block(block),
            CardEvent::ToggleUndo => session.panel.toggle_undo(),
            CardEvent::OpenSubagent(call) => actions.push(AppAction::OpenSubagent(call)),
        }
    }
    if let Some((choice, number)) = turn_choice {
        toggle_turns(ui, session, choice, number);
    }
}

fn handle_keys(ui: &Ui, session: &mut SessionView, env: &mut AppEnv) {
    if KeyCommand::Up.pressed(ui) {
        session.move_up();
    }
    if KeyCommand::Down.pressed(ui) {
        session.move_down();
    }
    for (command, pages) in [(KeyCommand::PageUp, -PAGE), (KeyCommand::PageDown, PAGE)] {
        if command.pressed(ui) {
            session.scroll.scroll_by_pages(pages);
        }
    }
    for (command, choice) in
        [(KeyCommand::Pin, TurnChoice::Pin), (KeyCommand::Drop, TurnChoice::Drop), (KeyCommand::UpTo, TurnChoice::UpTo)]
    {
        if command.pressed(ui) && session.loaded.outline.turn_count() > 0 {
            toggle_turns(ui, session, choice, session.turn());
        }
    }
    let Some(block) = session.current_block() else { return };
    if KeyCommand::Open.pressed(ui) {
        session.toggle_fold(block);
        if session.unfolded.contains(&block) {
            session.scroll.scroll_to_row(session.current);
        }
    }
    if let Some(choice) = choice_buttons::pressed(ui) {
        session.choose_blocks(choice, &[block], env);
    }
}

fn toggle_turns(ui: &Ui, session: &mut SessionView, choice: TurnChoice, number: TurnNumber) {
    // With Shift, the choice covers every turn from the one that was chosen last.
    let from = match session.last_chosen.replace(number) {
        Some(last) if ui.input(|input| input.modifiers.shift) => last,
        _ => number,
    };
    match choice {
        TurnChoice::Pin => session.panel.open(),
        TurnChoice::Drop | TurnChoice::UpTo => session.panel.open_for_removal(),
    }
    session.panel.choices.toggle_turns(choice, number, from.min(number)..=from.max(number));
}

fn heading(ui: &mut Ui, cards: &CardRenderer, index: TurnIndex) {
    let theme = UiTheme::current(ui);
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
    let mut facts = String::new();
    if let Some(time) = turn.time {
        let time = cards.env.local_time(time);
        let is_this_year = time.year() == cards.env.now().year();
        facts = time.strftime(if is_this_year { "%b %-d, %H:%M · " } else { "%Y-%m-%d %H:%M · " }).to_string();
    }
    facts += &text::tokens(cards.ledger.turns[index].own.total());
    if let Some(preview) = cards.preview {
        facts += &format!(" › {}", text::tokens(preview.tokens(turn.start()..turn.end())));
    }
    facts += &format!(" tokens ({})", cards.ledger.estimator.name());
    line(ui, facts, sans(13.0), theme.dim);
}

/// The widgets are laid out from right to left. There is a recipe while the clone panel is open.
fn turn_buttons(ui: &mut Ui, recipe: Option<&Recipe>, number: TurnNumber) -> Option<TurnChoice> {
    let is_last = recipe.is_some_and(|recipe| recipe.up_to == Some(number.0));
    let mut buttons = vec![(TurnChoice::UpTo, "Clone up to here", is_last, "Leave out the turns after this one (U)")];
    if let Some(Recipe { pin, drop, .. }) = recipe {
        buttons.extend([
            (
                TurnChoice::Drop,
                "Drop",
                drop.contains(number.0),
                "Leave this turn out (D). With Shift, all from the last one chosen",
            ),
            (
                TurnChoice::Pin,
                "Keep",
                pin.contains(number.0),
                "Keep this turn whole (P). With Shift, all from the last one chosen",
            ),
        ]);
    }
    let mut clicked = None;
    ui.spacing_mut().item_spacing.x = 4.0;
    for (choice, name, is_on, hint) in buttons {
        if small_toggle(ui, name, is_on).on_hover_text(hint).clicked() {
            clicked = Some(choice);
        }
    }
    clicked
}
