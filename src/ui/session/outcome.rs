//! The dialogs around a run: consent before text leaves the machine, and what came of it.

use egui::{ScrollArea, Ui};

use crate::app::env::Env;
use crate::app::session::Session;
use crate::app::{Action, Arrival};
use crate::clone::Cloned;
use crate::summarize::Status;
use crate::ui::clone_sheet;
use crate::ui::theme::{Theme, bold, mono};
use crate::ui::widgets::{self, button, dim, label, modal, paragraph, primary_button, row, section};
use crate::{ErrorCode, text};

/// Of a character of a path, in its fixed-width font.
const PATH_CHAR_WIDTH: f32 = 7.3;

pub fn show(ui: &Ui, session: &mut Session, env: &Env, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let loaded = &session.loaded;
    let panel = &mut session.panel;
    if let Some(consent) = &panel.consent {
        let mut agreed = false;
        let mut declined = false;
        declined |= modal(ui, "Send these messages?", 460.0, |ui| {
            let messages = text::count(consent.messages, "message");
            let tokens = text::tokens(consent.tokens);
            paragraph(
                ui,
                format!("{messages}, about {tokens} tokens, will be sent to {} to be summarised.", consent.host),
                theme.text,
            );
            paragraph(
                ui,
                "Tool calls, results and images are not sent. Nor is a message whose summary is cached.",
                theme.dim,
            );
            ui.horizontal(|ui| {
                agreed = primary_button(ui, "Send", 90.0).clicked();
                declined = button(ui, "Cancel").clicked();
            });
        });
        if declined {
            panel.consent = None;
        } else if agreed {
            panel.agree(loaded, env);
        }
    }
    let mut closed = false;
    closed |= match &panel.outcome {
        None => false,
        Some(Ok(cloned)) => {
            modal(ui, "The clone is ready", if cloned.tasks.is_empty() { 620.0 } else { 780.0 }, |ui| {
                let room = ui.ctx().content_rect().height() - 220.0;
                ScrollArea::vertical().max_height(room).min_scrolled_height(room).show(ui, |ui| {
                    report(ui, cloned);
                    summaries(ui, cloned, &mut panel.shown_summary);
                });
                ui.horizontal(|ui| {
                    closed = primary_button(ui, "Done", 90.0).clicked();
                    if let Some(path) = cloned.path.as_ref()
                        && button(ui, "Open the clone").clicked()
                    {
                        actions.push(Action::Open(path.clone(), Arrival::Usual));
                    }
                });
            })
        }
        Some(Err(error)) => modal(ui, "No clone was written", 540.0, |ui| {
            paragraph(ui, text::sentence(&error.to_string()), theme.text);
            ui.horizontal(|ui| {
                let way_out = match error.code() {
                    ErrorCode::ProviderFailed => {
                        primary_button(ui, "Open the settings", 0.0).clicked().then_some(Action::Settings)
                    }
                    ErrorCode::CannotFit => None,
                    _ => primary_button(ui, "Save as a file…", 0.0).clicked().then(|| super::panel::save_as(loaded)),
                };
                closed = button(ui, "Close").clicked() || way_out.is_some();
                actions.extend(way_out);
            });
        }),
    };
    if closed {
        panel.outcome = None;
    }
}

fn report(ui: &mut Ui, cloned: &Cloned) {
    let theme = Theme::of(ui);
    let forecast = &cloned.forecast;
    row(ui, 28.0, |ui| {
        let before = text::tokens(forecast.before.total());
        let after = text::tokens(forecast.after.total());
        label(ui, format!("{before} → {after}"), bold(20.0), theme.good);
        let turns = text::count(forecast.turns_before, "turn");
        dim(
            ui,
            format!(
                "tokens ({}), {}% removed, {} of {turns} kept",
                forecast.estimator.name(),
                forecast.percent_removed(),
                forecast.turns_after
            ),
        );
    });
    paragraph(ui, "It was read back and checked: every call has its result, and no turn is missing.", theme.dim);
    for mended in &cloned.mended {
        paragraph(ui, format!("{mended}."), theme.good);
    }
    for warning in &cloned.warnings {
        widgets::notice(ui, theme.warning, |ui| paragraph(ui, text::sentence(warning), theme.text));
    }
    section(ui, "Next");
    clone_sheet::resume_instructions(
        ui,
        cloned.next_step.as_deref(),
        cloned.resume_command.as_deref(),
        cloned.open_url.as_deref(),
    );
    section(ui, "Saved");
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
    let theme = Theme::of(ui);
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
                        widgets::typed_ui(ui, text, colour, None);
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
