//! The clone panel: how much to cut, what that gives, and the buttons that write it.

use egui::{Align2, Frame, Margin, Panel, ScrollArea, Ui, vec2};

use super::{options, review, statement};
use crate::app::Action;
use crate::app::env::Env;
use crate::app::prompt::Purpose;
use crate::app::session::wish::Budget;
use crate::app::session::{Loaded, Session};
use crate::plan::Preset;
use crate::tokens::Estimator;
use crate::ui::command::Command;
use crate::ui::theme::{Theme, bold, mono, sans};
use crate::ui::widgets::{self, button, label, paragraph, row, section, sides};
use crate::{ErrorCode, text};

/// Room for the scroll bar.
const MARGIN: f32 = 10.0;
/// The slider moves in steps of this many tokens.
const BUDGET_STEP: u64 = 1000;

pub fn show(ui: &mut Ui, session: &mut Session, env: &mut Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let loaded = session.loaded.clone();
    let frame = Frame::NONE.inner_margin(Margin { right: MARGIN as i8, ..Margin::ZERO });
    let foot = Panel::bottom("create").resizable(false).frame(frame).exact_size(66.0);
    foot.show(ui, |ui| create(ui, session, env, actions));
    frame.show(ui, |ui| title(ui, session));
    if session.panel.is_reviewing {
        return review::show(ui, session, env);
    }
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.set_max_width(ui.available_width() - MARGIN);
        obstacle(ui, session);
        amount(ui, session);
        section(ui, "Result");
        match (&session.panel.fault, session.panel.shown()) {
            (Some(error), _) => {
                let advice = match error.code() {
                    ErrorCode::CannotFit => " Raise the budget, or take back a \"Keep\" or a \"Pin\".",
                    _ => "",
                };
                widgets::notice(ui, theme.danger, |ui| {
                    paragraph(ui, text::sentence(&error.to_string()) + advice, theme.text)
                });
            }
            (None, Some(preview)) => statement::show(ui, session, &preview),
            (None, None) => _ = widgets::dim(ui, "Planning…"),
        }
        ui.add_space(4.0);
        if widgets::disclosure(ui, "Summaries", false) {
            options::summaries(ui, &mut session.panel.wish, env, actions);
        }
        if widgets::disclosure(ui, "More options", false) {
            options::cuts(ui, &mut session.panel.wish, &loaded);
            options::more(ui, &mut session.panel, &loaded);
        }
    });
}

fn title(ui: &mut Ui, session: &mut Session) {
    let was_reviewing = session.panel.is_reviewing;
    let name = |ui: &mut Ui| {
        let back = was_reviewing && button(ui, "‹").accessible_name("End the review").clicked();
        label(ui, if was_reviewing { "Review" } else { "Clone" }, bold(15.0), Theme::of(ui).text);
        back
    };
    let (back, close) = sides(ui, 28.0, name, |ui| super::close_button(ui, "Close the clone panel"));
    session.panel.open &= !Command::Clone.invoked(ui, close);
    if back || Command::Review.pressed(ui) {
        session.panel.is_reviewing = !was_reviewing;
        if !was_reviewing {
            session.review(0);
        }
    }
    // Otherwise the transcript takes these keys.
    if was_reviewing {
        let place = session.panel.reviewed.unwrap_or(0);
        for (command, place) in [(Command::Up, place.saturating_sub(1)), (Command::Down, place + 1)] {
            if command.pressed(ui) {
                session.review(place);
            }
        }
    }
}

fn obstacle(ui: &mut Ui, session: &mut Session) {
    let (theme, Some(error)) = (Theme::of(ui), &session.panel.obstacle) else { return };
    let again = widgets::notice(ui, theme.warning, |ui| {
        paragraph(ui, format!("{} \"Save as…\" works now.", text::sentence(&error.to_string())), theme.text);
        widgets::link(ui, "Check again", sans(13.0), theme.user)
    });
    if again.clicked() {
        session.panel.check_again();
    }
}

fn amount(ui: &mut Ui, session: &mut Session) {
    #[derive(Clone, Copy, PartialEq)]
    enum Mode {
        Preset(Preset),
        Fit,
        Custom,
    }
    let theme = Theme::of(ui);
    let panel = &mut session.panel;
    let mode =
        if panel.wish.budget.is_some() { Mode::Fit } else { panel.wish.preset().map_or(Mode::Custom, Mode::Preset) };
    let [light, balanced, minimal] = Preset::ALL.map(Mode::Preset);
    let modes = [(light, "Light"), (balanced, "Balanced"), (minimal, "Minimal"), (Mode::Fit, "Fit to")];
    let (chosen, centres) = widgets::segmented_wide(ui, ui.available_width(), mode, &modes);
    match chosen {
        Some(Mode::Preset(preset)) => panel.wish.choose(Some(preset)),
        Some(_) => panel.wish.choose(None),
        None => {}
    }
    ui.add_space(-5.0);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), 12.0));
    for (size, x) in panel.preset_sizes.into_iter().flatten().zip(centres) {
        let size = size.map(text::tokens).unwrap_or_default();
        ui.painter().text(egui::pos2(x, rect.center().y), Align2::CENTER_CENTER, size, mono(11.0), theme.dim);
    }
    budget(ui, session);
}

fn budget(ui: &mut Ui, session: &mut Session) {
    let panel = &mut session.panel;
    let ledger = &session.loaded.counted(Estimator::Model).ledger;
    let whole = ledger.context.total().max(1);
    let tokens = match panel.wish.budget {
        None => return,
        Some(Budget::Tokens(tokens)) => tokens,
        Some(Budget::Percent(percent)) => (whole as f64 * percent / 100.0) as u64,
        Some(Budget::Suggested) => panel.shown().and_then(|preview| preview.budget).unwrap_or(whole),
    };
    let most = if panel.wish.recipe.restore_compacted { ledger.window.max(whole) } else { whole };
    let range = ledger.context.fixed().next_multiple_of(BUDGET_STEP)..=most.next_multiple_of(BUDGET_STEP);
    let wanted = Command::Budget.pressed(ui);
    row(ui, 28.0, |ui| {
        let mut slid = tokens;
        if widgets::slider(ui, "Budget", &mut slid, range, BUDGET_STEP as f64, ui.available_width() - 112.0).changed() {
            panel.wish.budget = Some(Budget::Tokens(slid));
        }
        let (field, typed) = widgets::entry(ui, "Budget in tokens", &text::tokens(tokens), 62.0);
        if wanted {
            field.request_focus();
        }
        field.on_hover_text("Such as 80k or 40%  (B)");
        if let Some(typed) = typed {
            match Budget::parse(&typed) {
                Some(budget) => panel.wish.budget = Some(budget),
                None => widgets::toast(ui.ctx(), "A budget is a size such as 80k, or a share such as 40%"),
            }
        }
        widgets::dim(ui, format!("{:.0}%", tokens as f64 * 100.0 / whole as f64));
    });
    if panel.wish.budget != Some(Budget::Suggested)
        && widgets::link(ui, "Use the suggested budget", sans(12.0), Theme::of(ui).user).clicked()
    {
        panel.wish.budget = Some(Budget::Suggested);
    }
}

fn create(ui: &mut Ui, session: &mut Session, env: &Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let loaded = &session.loaded;
    let panel = &mut session.panel;
    ui.add_space(8.0);
    if let Some(progress) = panel.progress() {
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
        if Command::Back.invoked(ui, cancel) {
            progress.cancel();
        }
        return;
    }
    label(ui, "The original is never changed.", sans(12.5), theme.dim);
    ui.spacing_mut().interact_size.y = 32.0;
    ui.add_enabled_ui(panel.fault.is_none(), |ui| {
        let create = |ui: &mut Ui| widgets::primary_button(ui, "Create clone", ui.available_width());
        let (create, save) = sides(ui, 32.0, create, |ui| button(ui, "Save as…"));
        if Command::CreateClone.invoked(ui, create) {
            panel.begin(None, loaded, env);
        }
        if Command::SaveAs.invoked(ui, save) {
            actions.push(save_as(loaded));
        }
    });
}

pub fn save_as(loaded: &Loaded) -> Action {
    let extension = loaded.conversation.store.extension;
    Action::Ask(Purpose::SaveClone, format!("{}-clone.{extension}", text::slug(&loaded.title)).into())
}
