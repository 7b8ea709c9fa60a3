//! The dialogs around a run: consent before text leaves the machine, and what came of it.

use egui::{ScrollArea, Ui};

use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::session::panel::{CloneRun, ConsentRequest, FinishedClone};
use crate::app::session::{LoadedSession, SessionView};
use crate::app::{AppAction, OpenAt};
use crate::clone::Cloned;
use crate::summarize::Status;
use crate::ui::resume;
use crate::ui::theme::{UiTheme, bold, mono};
use crate::ui::widgets::{self, button, dim, label, modal, paragraph, primary_button, row, section};
use crate::{Error, ErrorCode, text};

/// The width of a character of a path, in its fixed-width font.
const PATH_CHAR_WIDTH: f32 = 7.3;

/// What the user did with a dialog in this frame.
#[derive(Clone, Copy, PartialEq)]
enum DialogResponse {
    StillOpen,
    Agreed,
    Closed,
}

pub fn show(ui: &Ui, session: &mut SessionView, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let run = &mut session.panel.run;
    let response = match run {
        CloneRun::AwaitingConsent(request, _) => consent_dialog(ui, request),
        CloneRun::Finished(finished) => result_dialog(ui, finished, &session.loaded, actions),
        CloneRun::Failed(error) => failure_dialog(ui, error, &session.loaded, actions),
        CloneRun::Idle | CloneRun::Preparing(_) | CloneRun::Writing(_) => return,
    };
    match response {
        DialogResponse::StillOpen => {}
        DialogResponse::Agreed => run.give_consent(&session.loaded, env),
        DialogResponse::Closed => *run = CloneRun::Idle,
    }
}

fn consent_dialog(ui: &Ui, request: &ConsentRequest) -> DialogResponse {
    let theme = UiTheme::current(ui);
    let mut response = DialogResponse::StillOpen;
    let dismissed = modal(ui, "Send these messages?", 460.0, |ui| {
        let messages = text::count(request.messages, "message");
        let tokens = text::tokens(request.tokens);
        let host = &request.host;
        paragraph(
            ui,
            format!("{messages}, about {tokens} tokens, will be sent to {host} to be summarised."),
            theme.text,
        );
        let not_sent = "Tool calls, results and images are not sent. Nor is a message whose summary is cached.";
        paragraph(ui, not_sent, theme.dim);
        ui.horizontal(|ui| {
            if primary_button(ui, "Send", 90.0).clicked() {
                response = DialogResponse::Agreed;
            }
            if button(ui, "Cancel").clicked() {
                response = DialogResponse::Closed;
            }
        });
    });
    if dismissed { DialogResponse::Closed } else { response }
}

fn result_dialog(
    ui: &Ui,
    finished: &mut FinishedClone,
    loaded: &LoadedSession,
    actions: &mut Vec<AppAction>,
) -> DialogResponse {
    let FinishedClone { cloned, resume, is_saved_file, shown_summary } = finished;
    let width = if cloned.tasks.is_empty() { 620.0 } else { 780.0 };
    let mut done = false;
    let dismissed = modal(ui, "The clone is ready", width, |ui| {
        let room = ui.ctx().content_rect().height() - 220.0;
        ScrollArea::vertical().max_height(room).min_scrolled_height(room).show(ui, |ui| {
            report(ui, cloned, loaded);
            if let Some(folder) = cloned.cut_folder.as_ref().filter(|_| *is_saved_file) {
                let name = folder.file_name().unwrap_or_default().display();
                let place =
                    format!("Its cuts are in the folder {name}, beside the file. The agent looks for them there.");
                paragraph(ui, place, UiTheme::current(ui).text);
            }
            section(ui, "Next");
            resume::instructions_ui(ui, resume);
            if widgets::disclosure(ui, "Where the files are") {
                paths_ui(ui, cloned);
            }
            summaries(ui, cloned, shown_summary);
        });
        ui.horizontal(|ui| {
            resume::dialog_buttons(ui, resume);
            done = button(ui, "Done").clicked();
            if let Some(path) = &cloned.path
                && button(ui, "Open the clone").clicked()
            {
                actions.push(AppAction::Open(path.clone(), OpenAt::Default));
            }
        });
    });
    if dismissed || done { DialogResponse::Closed } else { DialogResponse::StillOpen }
}

fn failure_dialog(ui: &Ui, error: &Error, loaded: &LoadedSession, actions: &mut Vec<AppAction>) -> DialogResponse {
    let remedy = match error.code() {
        ErrorCode::ProviderFailed => Some(("Open the settings", AppAction::Settings)),
        ErrorCode::CannotFit => None,
        _ => Some(("Save as a file…", super::panel::save_as(loaded))),
    };
    let mut closed = false;
    let dismissed = modal(ui, "No clone was written", 540.0, |ui| {
        paragraph(ui, error_sentence(error), UiTheme::current(ui).text);
        if let Some((_, AppAction::AskForPath(..))) = remedy
            && let Some(warning) = super::panel::saved_file_warning(loaded)
        {
            paragraph(ui, warning, UiTheme::current(ui).dim);
        }
        ui.horizontal(|ui| {
            if let Some((name, action)) = remedy
                && primary_button(ui, name, 0.0).clicked()
            {
                actions.push(action);
                closed = true;
            }
            closed |= button(ui, "Close").clicked();
        });
    });
    if dismissed || closed { DialogResponse::Closed } else { DialogResponse::StillOpen }
}

fn report(ui: &mut Ui, cloned: &Cloned, loaded: &LoadedSession) {
    let theme = UiTheme::current(ui);
    let forecast = &cloned.forecast;
    row(ui, 28.0, |ui| {
        let before = text::tokens(forecast.before.total());
        let after = text::tokens(forecast.after.total());
        label(ui, format!("{before} → {after}"), bold(20.0), theme.good);
        let removed = match forecast.percent_removed() {
            0 => String::new(),
            percent => format!(", {percent}% removed"),
        };
        dim(ui, format!("tokens ({}){removed}", forecast.estimator.name()));
    });
    let mut turns = format!("It keeps {} of the {}", forecast.turns_after, text::count(forecast.turns_before, "turn"));
    let compacted = loaded.outline.turn_count().saturating_sub(forecast.turns_before);
    if compacted > 0 && !loaded.compactions.is_empty() {
        turns += &format!(" that the model still sees. A compaction had already replaced the other {compacted}");
    }
    paragraph(ui, format!("{turns}. The clone was checked, and has no problems."), theme.dim);
    for mended in &cloned.mended {
        paragraph(ui, format!("{mended}."), theme.good);
    }
    for warning in &cloned.warnings {
        widgets::notice(ui, theme.warning, |ui| paragraph(ui, text::sentence(warning), theme.text));
    }
}

fn paths_ui(ui: &mut Ui, cloned: &Cloned) {
    let theme = UiTheme::current(ui);
    for (name, path) in
        [("clone", &cloned.path), ("cuts", &cloned.cut_folder), ("backup", &cloned.backup), ("log", &cloned.debug_log)]
    {
        let Some(path) = path.as_ref().map(|path| path.display().to_string()) else { continue };
        let shown = |ui: &mut Ui| {
            label(ui, format!("{name:<6}"), mono(12.0), theme.faint);
            label(ui, text::tail(&path, (ui.available_width() / PATH_CHAR_WIDTH) as usize), mono(12.0), theme.dim)
                .on_hover_text(&path);
        };
        widgets::sides(ui, 18.0, shown, |ui| widgets::copy_button(ui, &format!("{name}'s path"), || path.clone()));
    }
}

/// One message at a time, beside its summary.
fn summaries(ui: &mut Ui, cloned: &Cloned, shown: &mut usize) {
    let theme = UiTheme::current(ui);
    let tried: Vec<_> =
        cloned.tasks.iter().zip(&cloned.outcomes).filter(|(_, outcome)| outcome.status != Status::Skipped).collect();
    let Some(&(task, outcome)) = tried.get(*shown) else { return };
    section(ui, "Summaries");
    row(ui, 28.0, |ui| {
        let previous = button(ui, "‹").accessible_name("Previous summary").clicked();
        let next = button(ui, "›").accessible_name("Next summary").clicked();
        dim(ui, format!("{} of {}: turn {}, {}, {}", *shown + 1, tried.len(), task.turn + 1, task.role, task.level));
        *shown = (*shown + tried.len() + usize::from(next) - usize::from(previous)) % tried.len();
    });
    ui.columns_const(|[before, after]| {
        let side = |ui: &mut Ui, name: &str, text: &str, colour| {
            widgets::card(ui, |ui| {
                widgets::strong(ui, name);
                ScrollArea::vertical()
                    .id_salt(name)
                    .max_height(170.0)
                    .min_scrolled_height(170.0)
                    .auto_shrink(false)
                    .show(ui, |ui| {
                        widgets::plain_text_ui(ui, text, colour, None);
                    });
            });
        };
        side(before, "Original", &task.text, theme.dim);
        match &outcome.status {
            Status::Done(summary) => side(after, "Summary", summary, theme.text),
            Status::Failed(cause) => side(after, "Stayed whole", &text::sentence(cause), theme.warning),
            Status::Skipped => {}
        }
    });
}
