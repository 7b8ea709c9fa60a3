//! What stands above the chart, and the find bar below it.

use egui::{Key, Ui};

use crate::app::clone_dialog::CloneDialogMode;
use crate::app::env::AppEnv;
use crate::app::session::choices::CloneChoices;
use crate::app::session::find::FindBar;
use crate::app::session::panel::PanelView;
use crate::app::session::{LoadedSession, SessionView};
use crate::app::{AppAction, OpenAt};
use crate::text;
use crate::tokens::Estimator;
use crate::ui::command::KeyCommand;
use crate::ui::resume;
use crate::ui::theme::{UiTheme, bold, sans};
use crate::ui::widgets::{self, button, dim, label, line, link, row, sides};

/// Wider than a letter, so that the original's title leaves room for the figures after it.
const ROW_WIDTH_PER_TITLE_CHAR: f32 = 11.0;

/// What stands beside the transcript.
#[derive(Clone, Copy)]
pub struct SidePanels {
    pub has_rail: bool,
    pub has_panel: bool,
}

/// The side panel that the user asked to show or hide.
pub enum SidePanelRequest {
    Rail,
    Panel,
}

pub fn show(
    ui: &mut Ui,
    session: &mut SessionView,
    env: &mut AppEnv,
    side_panels: SidePanels,
    actions: &mut Vec<AppAction>,
) -> Option<SidePanelRequest> {
    let theme = UiTheme::current(ui);
    let loaded = session.loaded.clone();
    let is_wide = ui.available_width() > 700.0;
    let conversation = &loaded.conversation;
    let title = |ui: &mut Ui| {
        let back = button(ui, if is_wide { "‹ Back" } else { "‹" }).accessible_name("Back").clicked();
        let rail = widgets::rail_button(ui, side_panels.has_rail)
            .on_hover_text("The outline (O), and what fills it (W)")
            .clicked();
        widgets::source_badge(ui, conversation.source);
        widgets::line_leaving(ui, &loaded.title, bold(17.0), theme.text, if is_wide { 104.0 } else { 0.0 });
        if is_wide {
            widgets::short_id(ui, &conversation.id);
        }
        (back, rail)
    };
    let ((back, rail), panel) = sides(ui, 32.0, title, |ui| {
        if loaded.parent_title.is_none() {
            resume::page_button(ui, &loaded.resume);
        }
        if is_wide {
            resume::editor_button(ui, &loaded.resume);
        }
        let mut panel = false;
        if !side_panels.has_panel && loaded.can_clone() {
            let clone = ui.add_enabled_ui(!conversation.turns.is_empty(), |ui| button(ui, "Clone"));
            panel = KeyCommand::Clone.invoked(ui, clone.inner);
        }
        super::export::menu(ui, session, actions);
        fullness_ui(ui, &loaded);
        panel
    });
    if KeyCommand::Back.pressed(ui) {
        escape(session, actions);
    } else if back {
        actions.push(AppAction::Back);
    }
    usage_ui(ui, session, actions);
    lineage(ui, &loaded, actions);
    super::running::notice(ui, session, actions);
    warnings(ui, session, env, actions);
    if panel { Some(SidePanelRequest::Panel) } else { rail.then_some(SidePanelRequest::Rail) }
}

/// Closes one thing at a time, and the session last.
fn escape(session: &mut SessionView, actions: &mut Vec<AppAction>) {
    if session.find.is_some() {
        session.find = None;
    } else if session.panel.view == PanelView::Review {
        session.panel.view = PanelView::Controls;
    } else if session.panel.view == PanelView::Controls {
        session.panel.view = PanelView::Closed;
    } else {
        actions.push(AppAction::Back);
    }
}

/// What the session has used, after the session that started it if it is a subagent.
fn usage_ui(ui: &mut Ui, session: &SessionView, actions: &mut Vec<AppAction>) {
    if session.loaded.conversation.turns.is_empty() {
        return;
    }
    let theme = UiTheme::current(ui);
    let usage = &session.usage.line;
    row(ui, 14.0, |ui| {
        if let Some(parent) = &session.loaded.parent_title {
            widgets::badge(ui, "Subagent of", theme.tool);
            if link(ui, &text::one_line(parent, 32), sans(12.5), theme.user).clicked() {
                actions.push(AppAction::Back);
            }
        }
        let figures = line(ui, &usage.text, sans(12.5), theme.dim);
        if !usage.explanation.is_empty() {
            figures.on_hover_text(&usage.explanation);
        }
    });
}

fn lineage(ui: &mut Ui, loaded: &LoadedSession, actions: &mut Vec<AppAction>) {
    let Some(lineage) = &loaded.conversation.lineage else { return };
    let theme = UiTheme::current(ui);
    let origin = |ui: &mut Ui| {
        dim(ui, "Cloned from");
        let name =
            text::one_line(&lineage.parent_title, (ui.available_width() / ROW_WIDTH_PER_TITLE_CHAR).max(8.0) as usize);
        let parent = link(ui, &name, sans(13.0), theme.user);
        let from = text::tokens(lineage.original_tokens);
        let to = text::tokens(lineage.cloned_tokens);
        line(ui, format!("{from} → {to} tokens ({})", lineage.estimator.name()), sans(13.0), theme.dim);
        parent.clicked()
    };
    let (parent, mode) = sides(ui, 22.0, origin, |ui| {
        let discard = widgets::small_button(ui, "Discard…").clicked();
        let look = widgets::small_button(ui, "Show the cuts");
        if KeyCommand::ShowClone.invoked(ui, look) {
            Some(CloneDialogMode::Details)
        } else {
            discard.then_some(CloneDialogMode::ConfirmDiscard)
        }
    });
    if parent {
        actions.push(AppAction::Open(lineage.parent_path.as_str().into(), OpenAt::Default));
    }
    actions.extend(mode.map(|mode| AppAction::ShowClone(loaded.conversation.path.clone(), mode)));
}

fn warnings(ui: &mut Ui, session: &mut SessionView, env: &mut AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let conversation = session.loaded.conversation.clone();
    if !conversation.is_subagent {
        crate::ui::archive::notice(ui, &conversation, env, actions);
    }
    if let Some(first) = conversation.problems.first() {
        widgets::notice(ui, theme.warning, |ui| {
            let all = conversation.problems.iter().map(ToString::to_string);
            let more = if all.len() > 1 { format!(", and {} more", all.len() - 1) } else { String::new() };
            let what = |ui: &mut Ui| {
                line(ui, format!("{first}{more}"), sans(13.0), theme.text)
                    .on_hover_text(all.collect::<Vec<_>>().join("\n"))
            };
            let (_, mend) = sides(ui, 18.0, what, |ui| link(ui, "Repair in a clone", sans(13.0), theme.user));
            if mend.clicked() {
                session.panel.choices = CloneChoices { recipe: Default::default(), budget: None, redact: false };
                session.panel.open();
            }
        });
    }
}

/// The widgets are laid out from right to left.
fn fullness_ui(ui: &mut Ui, loaded: &LoadedSession) {
    let theme = UiTheme::current(ui);
    let fullness = loaded.fullness();
    let ledger = &loaded.token_counts(Estimator::Model).ledger;
    let basis = match ledger.recorded {
        Some(recorded) if ledger.anchored => format!("The API last recorded {}.", text::tokens(recorded)),
        _ if ledger.anchored => "The count rests on usage that the API recorded.".to_owned(),
        _ => "The count is an estimate, since this file records none that can be used.".to_owned(),
    };
    let hint = format!("{} {basis}", fullness.explanation());
    let colour = theme.fullness_colour(fullness.share(), theme.text);
    ui.add_space(2.0);
    label(ui, format!("{} full", fullness.percent()), bold(15.0), colour).on_hover_text(hint);
}

pub fn find_bar(ui: &mut Ui, session: &mut SessionView) {
    if KeyCommand::Find.pressed(ui) {
        session.find.get_or_insert_with(FindBar::default).wants_focus = true;
    }
    let Some(find) = &mut session.find else { return };
    let (closed, block) = row(ui, 28.0, |ui| {
        let query = widgets::field(ui, "Find", &mut find.query, "Find in this session", 260.0);
        let shift = ui.input(|input| input.modifiers.shift);
        let entered = query.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let escaped = query.lost_focus() && ui.input(|input| input.key_pressed(Key::Escape));
        if std::mem::take(&mut find.wants_focus) || entered {
            query.request_focus();
        }
        let previous = button(ui, "↑").accessible_name("Previous match").clicked() || (entered && shift);
        let next = button(ui, "↓").accessible_name("Next match").clicked() || (entered && !shift);
        let closed = super::close_button(ui, "Close the find bar").clicked() || escaped;
        match find.matches.len() {
            _ if find.query.is_empty() || find.is_searching() => {}
            0 => {
                dim(ui, "No matches");
            }
            count => {
                dim(ui, format!("Match {} of {count}", find.current + 1));
            }
        }
        let block = if next {
            find.next_match()
        } else if previous {
            find.previous_match()
        } else {
            None
        };
        (closed, block)
    });
    if closed {
        session.find = None;
    }
    if let Some(block) = block {
        session.show_block(block);
    }
}
