//! The Usage screen: where the tokens and the money went.

mod chart;
mod ranking;

use egui::Ui;

use super::command::KeyCommand;
use super::theme::{UiTheme, bold, sans};
use super::widgets::{self, button, dim, label, line, segmented, sides};
use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::app::usage::period::Period;
use crate::app::usage::view::{Measure, OpenRow, UsageView};
use crate::app::usage::{RangeEnd, UsageScreen};
use crate::model::SourceKind;
use crate::text;
use crate::usage::Grouping;

const DATE_WIDTH: f32 = 92.0;
const NOTE_HEIGHT: f32 = 17.0;

pub fn show(ui: &mut Ui, screen: &mut UsageScreen, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    ui.add_space(6.0);
    filters_ui(ui, screen, env);
    if let Some(error) = &screen.date_error {
        widgets::notice(ui, theme.warning, |ui| line(ui, error, sans(13.0), theme.text));
    }
    if let Some(failure) = &screen.failure {
        if widgets::empty_state(ui, "The usage cannot be shown", failure, |ui| button(ui, "Try again").clicked()) {
            screen.refresh();
        }
        return;
    }
    let Some(view) = screen.view.clone() else {
        widgets::empty_state(ui, "Reading the usage…", "", |ui| {
            screen.progress().map(|progress| widgets::progress_bar(ui, 240.0, progress));
        });
        return;
    };
    if view.rows.is_empty() && view.query.open_row.is_none() {
        return empty_ui(ui, screen, &view);
    }
    let chart_height = (ui.available_height() * 0.24).clamp(90.0, 220.0);
    widgets::card(ui, |ui| {
        summary_ui(ui, screen, &view);
        if let Some(day) = chart::show(ui, &view, chart_height) {
            screen.query.open_row = Some(OpenRow { grouping: Grouping::Day, key: day.to_string() });
        }
    });
    grouping_ui(ui, screen);
    let notes_height = view.notes.len() as f32 * NOTE_HEIGHT + 2.0 * ui.spacing().item_spacing.y;
    ranking::show(ui, screen, &view, ui.available_height() - notes_height, actions);
    ui.spacing_mut().item_spacing.y = 0.0;
    for note in &view.notes {
        widgets::row(ui, NOTE_HEIGHT, |ui| line(ui, note, sans(12.0), theme.dim));
    }
}

fn filters_ui(ui: &mut Ui, screen: &mut UsageScreen, env: &AppEnv) {
    let mut source = screen.query.source;
    let days = |ui: &mut Ui| {
        if let Some(period) = segmented(ui, screen.query.period, &Period::OFFERED) {
            screen.choose_period(period);
        }
        let (since, until) = screen.query.period.days(env.now().date());
        for (end, word, name, day) in
            [(RangeEnd::First, "From", "First day", since), (RangeEnd::Last, "to", "Last day", until)]
        {
            dim(ui, word);
            let shown = day.map_or_else(|| "any day".to_owned(), |day| day.to_string());
            let (field, typed) = widgets::value_field(ui, name, &shown, DATE_WIDTH);
            field.on_hover_text("YYYY-MM-DD");
            if let Some(typed) = typed {
                screen.type_day(end, &typed, env);
            }
        }
    };
    sides(ui, 30.0, days, |ui| {
        let each = SourceKind::ALL.iter().map(|&source| (Some(source), source.label()));
        let sources: Vec<_> = [(None, "All")].into_iter().chain(each).collect();
        source = segmented(ui, source, &sources).unwrap_or(source);
    });
    screen.query.source = source;
}

fn empty_ui(ui: &mut Ui, screen: &mut UsageScreen, view: &UsageView) {
    let explanation = format!("Only what the logs record is counted. {}", view.notes[1..].join(" "));
    widgets::empty_state(ui, "No usage in these days", explanation.trim_end(), |ui| {
        if screen.query.period != Period::AllTime && button(ui, "Show all time").clicked() {
            screen.choose_period(Period::AllTime);
        }
    });
}

fn summary_ui(ui: &mut Ui, screen: &mut UsageScreen, view: &UsageView) {
    let theme = UiTheme::current(ui);
    let totals = &view.totals;
    let figures = |ui: &mut Ui| {
        label(ui, totals.cost_text(), bold(20.0), theme.text);
        dim(ui, "estimated");
        ui.add_space(10.0);
        label(ui, text::tokens(totals.tokens()), bold(20.0), theme.text).on_hover_text(totals.kinds_text());
        let charge = totals.charge_text().map(|charge| format!(" · {charge} charged")).unwrap_or_default();
        let requests = text::count(totals.requests as usize, "request");
        line(ui, format!("tokens in {requests}{charge}"), sans(13.0), theme.dim);
    };
    sides(ui, 30.0, figures, |ui| {
        let measure = screen.query.measure;
        let measures = [(Measure::Cost, "By cost"), (Measure::Tokens, "By tokens")];
        screen.query.measure = segmented(ui, measure, &measures).unwrap_or(measure);
    });
}

/// What the table ranks, or the row whose sessions it lists.
fn grouping_ui(ui: &mut Ui, screen: &mut UsageScreen) {
    let theme = UiTheme::current(ui);
    let progress = screen.progress().cloned();
    let query = &mut screen.query;
    let grouping = |ui: &mut Ui| match &query.open_row {
        Some(row) => {
            let back = button(ui, "‹ Back").accessible_name("Back");
            let word = if row.grouping == Grouping::Project { "in" } else { "of" };
            line(
                ui,
                format!("Sessions {word} {}", text::one_line(&row.key, text::TITLE_CHARS)),
                bold(13.0),
                theme.text,
            );
            if KeyCommand::Back.invoked(ui, back) {
                query.open_row = None;
            }
        }
        None => {
            let groupings =
                [(Grouping::Project, "By project"), (Grouping::Session, "By session"), (Grouping::Model, "By model")];
            query.grouping = segmented(ui, query.grouping, &groupings).unwrap_or(query.grouping);
        }
    };
    let ((), refresh) = sides(ui, 30.0, grouping, |ui| {
        let refresh = button(ui, "Refresh").clicked();
        if let Some(progress) = &progress {
            widgets::progress_bar(ui, 100.0, progress);
        }
        refresh
    });
    if refresh {
        screen.refresh();
    }
}
