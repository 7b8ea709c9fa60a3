//! The clone panel: how much to cut, what that gives, and the buttons that write it.

use egui::{Frame, Margin, Panel, ScrollArea, Ui};

use super::{options, plan_summary, review};
use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::path_prompt::PathPurpose;
use crate::app::session::choices::BudgetChoice;
use crate::app::session::panel::PanelView;
use crate::app::session::{LoadedSession, SessionView};
use crate::model::recipe::Budget;

use crate::tokens::Estimator;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{UiTheme, bold, sans};
use crate::ui::widgets::{self, button, label, paragraph, row, section, sides};
use crate::{ErrorCode, text};

/// Room for the scroll bar.
const MARGIN: f32 = 10.0;
/// The slider moves in steps of this many tokens.
const BUDGET_STEP: u64 = 1000;

pub fn show(ui: &mut Ui, session: &mut SessionView, env: &mut AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let loaded = session.loaded.clone();
    let frame = Frame::NONE.inner_margin(Margin { right: MARGIN as i8, ..Margin::ZERO });
    let foot = Panel::bottom("create").resizable(false).frame(frame).exact_size(66.0);
    foot.show(ui, |ui| create_buttons_ui(ui, session, env, actions));
    frame.show(ui, |ui| title_ui(ui, session));
    if session.panel.view == PanelView::Review {
        review::show(ui, session, env);
        return;
    }
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.set_max_width(ui.available_width() - MARGIN);
        client_warning_ui(ui, session);
        size_controls_ui(ui, session);
        section(ui, "Result");
        match (session.panel.plan_error(), session.panel.preview()) {
            (Some(error), _) => {
                let advice = match error.code() {
                    ErrorCode::CannotFit => " Raise the budget, or take back a \"Keep\".",
                    _ => "",
                };
                widgets::notice(ui, theme.danger, |ui| paragraph(ui, error_sentence(error) + advice, theme.text));
            }
            (None, Some(preview)) => plan_summary::show(ui, session, &preview),
            (None, None) => {
                widgets::dim(ui, "Planning…");
            }
        }
        ui.add_space(4.0);
        if widgets::disclosure(ui, "More options") {
            options::presets(ui, &mut session.panel);
            options::cuts(ui, &mut session.panel.choices, &loaded);
            options::summaries(ui, &mut session.panel.choices, env, actions);
            options::output_options(ui, &mut session.panel, &loaded);
        }
    });
}

fn title_ui(ui: &mut Ui, session: &mut SessionView) {
    let was_reviewing = session.panel.view == PanelView::Review;
    let name = |ui: &mut Ui| {
        let back = was_reviewing && button(ui, "‹").accessible_name("End the review").clicked();
        label(ui, if was_reviewing { "Review" } else { "Clone" }, bold(15.0), UiTheme::current(ui).text);
        back
    };
    let (back, close) = sides(ui, 28.0, name, |ui| super::close_button(ui, "Close the clone panel"));
    if KeyCommand::Clone.invoked(ui, close) {
        session.panel.view = PanelView::Closed;
    } else if back || KeyCommand::Review.pressed(ui) {
        if was_reviewing {
            session.panel.view = PanelView::Controls;
        } else {
            session.start_review();
        }
    }
    // Outside a review, the transcript takes these keys.
    if was_reviewing {
        let place = session.panel.review_position;
        for (command, place) in [(KeyCommand::Up, place.saturating_sub(1)), (KeyCommand::Down, place + 1)] {
            if command.pressed(ui) {
                session.review_cut(place);
            }
        }
    }
}

fn client_warning_ui(ui: &mut Ui, session: &mut SessionView) {
    let Some(error) = &session.panel.client_check.error else { return };
    let theme = UiTheme::current(ui);
    let again = widgets::notice(ui, theme.warning, |ui| {
        let alternative = saved_file_warning(&session.loaded).unwrap_or_else(|| "\"Save as…\" works now.".to_owned());
        paragraph(ui, format!("{} {alternative}", error_sentence(error)), theme.text);
        widgets::link(ui, "Check again", sans(13.0), theme.user)
    });
    if again.clicked() {
        session.panel.client_check.invalidate();
    }
}

fn size_controls_ui(ui: &mut Ui, session: &mut SessionView) {
    let choices = &mut session.panel.choices;
    let wants_field = KeyCommand::Budget.pressed(ui);
    let mut has_budget = choices.budget.is_some() || wants_field;
    widgets::checkbox(ui, &mut has_budget, "Cut until it fits a budget")
        .on_hover_text("What matters least is cut first. Typed prose is never cut.");
    if has_budget != choices.budget.is_some() {
        choices.budget = has_budget.then_some(BudgetChoice::Suggested);
    }
    budget_ui(ui, session, wants_field);
    let choices = &mut session.panel.choices;
    let mut undoes = choices.recipe.restore_compacted;
    if !session.loaded.compactions.is_empty()
        && widgets::checkbox(ui, &mut undoes, "Undo the compaction")
            .on_hover_text("Start from the original turns, slimmed to fit")
            .changed()
    {
        choices.set_undo(undoes);
    }
}

fn budget_ui(ui: &mut Ui, session: &mut SessionView, wants_field: bool) {
    let panel = &mut session.panel;
    let ledger = &session.loaded.token_counts(Estimator::Model).ledger;
    let context_tokens = ledger.context.total().max(1);
    let tokens = match panel.choices.budget {
        None => return,
        Some(BudgetChoice::Chosen(budget)) => budget.in_tokens(context_tokens),
        Some(BudgetChoice::Suggested) => panel.preview().and_then(|preview| preview.budget).unwrap_or(context_tokens),
    };
    let most = if panel.choices.recipe.restore_compacted { ledger.window.max(context_tokens) } else { context_tokens };
    let range = ledger.context.fixed().next_multiple_of(BUDGET_STEP)..=most.next_multiple_of(BUDGET_STEP);

    row(ui, 28.0, |ui| {
        let mut slid = tokens;
        if widgets::slider(ui, "Budget", &mut slid, range, BUDGET_STEP as f64, ui.available_width() - 112.0).changed() {
            panel.choices.budget = Some(BudgetChoice::Chosen(Budget::Tokens(slid)));
        }
        let (field, typed) = widgets::value_field(ui, "Budget in tokens", &text::tokens(tokens), 62.0);
        if wants_field {
            field.request_focus();
        }
        field.on_hover_text("Such as 80k or 40%  (B)");
        if let Some(typed) = typed {
            match typed.parse() {
                Ok(budget) => panel.choices.budget = Some(BudgetChoice::Chosen(budget)),
                Err(_) => widgets::toast(ui.ctx(), "A budget is a size such as 80k, or a share such as 40%"),
            }
        }
        widgets::dim(ui, format!("{:.0}%", tokens as f64 * 100.0 / context_tokens as f64))
            .on_hover_text("Of the session's present size");
    });
}

fn create_buttons_ui(ui: &mut Ui, session: &mut SessionView, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let loaded = &session.loaded;
    let panel = &mut session.panel;
    ui.add_space(8.0);
    if let Some(progress) = panel.run.progress() {
        let (done, total) = progress.steps();
        widgets::dim(
            ui,
            if done < total {
                format!("Summarising {done} of {total}…")
            } else {
                "Writing and checking…".to_owned()
            },
        );
        let (_, cancel) =
            sides(ui, 32.0, |ui| widgets::progress_bar(ui, ui.available_width(), progress), |ui| button(ui, "Cancel"));
        if KeyCommand::Back.invoked(ui, cancel) {
            progress.cancel();
        }
        return;
    }
    label(ui, "A clone is a copy. The original stays.", sans(12.5), theme.dim);
    ui.spacing_mut().interact_size.y = 32.0;
    ui.add_enabled_ui(panel.plan_error().is_none(), |ui| {
        let create = |ui: &mut Ui| widgets::primary_button(ui, "Create clone", ui.available_width());
        let (create, save) = sides(ui, 32.0, create, |ui| button(ui, "Save as…"));
        if KeyCommand::CreateClone.invoked(ui, create) {
            panel.create_clone(loaded, env);
        }
        let saving = "The cuts go into a folder beside the file.".to_owned();
        if KeyCommand::SaveAs.invoked(ui, save.on_hover_text(saved_file_warning(loaded).unwrap_or(saving))) {
            actions.push(save_as(loaded));
        }
    });
}

/// What the user must know before they save a file in place of a clone that the client lists.
pub fn saved_file_warning(loaded: &LoadedSession) -> Option<String> {
    let client = loaded.conversation.store.client;
    let warning =
        format!("A saved file is only for reading: {client} can import it, but never saves an imported chat.");
    (!loaded.can_continue_saved_file).then_some(warning)
}

pub fn save_as(loaded: &LoadedSession) -> AppAction {
    AppAction::AskForPath(PathPurpose::SaveClone, loaded.saved_file_name.clone())
}
