//! The first screen: choose a source and a project, and see its sessions.

use std::path::PathBuf;

use egui::{Align, Ui, vec2};

use super::command::KeyCommand;
use super::grid;
use super::theme::{UiTheme, sans};
use super::widgets::{
    self, button, cell, checkbox, dim, empty_state, field, primary_button, progress_bar, row, segmented, sides,
};
use crate::app::AppAction;
use crate::app::browser::Browser;
use crate::app::env::AppEnv;
use crate::app::path_prompt::PathPurpose;
use crate::app::session_state::SessionState;
use crate::model::{SourceKind, Store};
use crate::text;
use crate::tokens::Estimator;

pub fn show(ui: &mut Ui, browser: &mut Browser, env: &mut AppEnv, actions: &mut Vec<AppAction>) {
    ui.add_space(6.0);
    row(ui, 30.0, |ui| {
        heading(ui, "Source");
        let sources = browser.sources().map(|source| (Some(source), source.label()));
        let sources: Vec<_> = sources.chain([(None, "All")]).collect();
        if let Some(source) = segmented(ui, browser.source, &sources) {
            browser.choose_source(source, env);
        }
        state_filters_ui(ui, browser);
        if let Some(progress) = browser.progress() {
            ui.add_space(12.0);
            progress_bar(ui, 140.0, progress);
            dim(ui, "Reading sessions…");
        }
    });
    let open_file = |ui: &mut Ui| button(ui, "Open file…").clicked();
    let ((), wants_file) = sides(ui, 30.0, |ui| filters_ui(ui, browser, env), open_file);
    if wants_file {
        actions.push(AppAction::AskForPath(PathPurpose::Open, PathBuf::new()));
    }
    model_offer(ui, browser, env);
    ui.add_space(6.0);
    if browser.rows.is_empty() {
        empty_grid_ui(ui, browser, env, actions);
    } else {
        grid::show(ui, browser, env, actions);
    }
}

/// A state that no session is in has no button.
fn state_filters_ui(ui: &mut Ui, browser: &mut Browser) {
    ui.add_space(8.0);
    for state in SessionState::ALL {
        let count = browser.count_in_state(state);
        let is_on = browser.view.state == Some(state);
        if count == 0 && !is_on {
            continue;
        }
        let toggle = widgets::toggle_button(ui, &format!("{} ({count})", state.name()), is_on);
        if toggle.on_hover_text(format!("{}. Click to list only these.", state.meaning())).clicked() {
            browser.view.state = (!is_on).then_some(state);
        }
    }
}

fn model_offer(ui: &mut Ui, browser: &Browser, env: &mut AppEnv) {
    let Some(counts) = browser.model_offer(env) else { return };
    let theme = UiTheme::current(ui);
    let [words, model] = counts.map(text::tokens);
    let offer = format!(
        "Counting words gives {words} tokens for your newest session, but the model is really sent about {model}."
    );
    let (_, (keep, switch)) = widgets::notice(ui, theme.user, |ui| {
        let answers = |ui: &mut Ui| (button(ui, "Keep words").clicked(), button(ui, "Use model tokens").clicked());
        sides(ui, 28.0, |ui| widgets::line(ui, offer, sans(13.0), theme.text), answers)
    });
    env.setup.settings.model_offered |= keep || switch;
    if switch {
        env.choose_estimator(Estimator::Model);
    }
}

fn heading(ui: &mut Ui, text: &str) {
    let (_, rect) = ui.allocate_space(vec2(52.0, 28.0));
    dim(&mut cell(ui, rect, Align::Min), text);
}

fn filters_ui(ui: &mut Ui, browser: &mut Browser, env: &mut AppEnv) {
    heading(ui, "Project");
    let width = ui.available_width();
    let shown = browser.project().map_or("All projects".into(), |project| text::one_line(&project.path, 200));
    let current = browser.project().map(|project| project.folder.clone());
    let mut search = std::mem::take(&mut browser.project_search);
    let chosen = widgets::search_combo(ui, "Project", &shown, (width * 0.42).min(420.0), &mut search, |ui, search| {
        let mut chosen = ui.selectable_label(current.is_none(), "All projects").clicked().then_some(None);
        let search = search.trim().to_lowercase();
        for project in browser.projects.iter().filter(|project| project.path.to_lowercase().contains(&search)) {
            let text = format!("{}  ({})", text::one_line(&project.path, 200), browser.count_in(project));
            if ui.selectable_label(current.as_ref() == Some(&project.folder), text).clicked() {
                chosen = Some(Some(project.folder.clone()));
            }
        }
        chosen
    });
    browser.project_search = search;
    if let Some(project) = chosen {
        env.setup.settings.source = browser.source;
        env.setup.settings.project = project.clone();
        browser.view.project = project;
    }
    let filter = field(ui, "Filter", &mut browser.view.filter, "Filter", (width * 0.25).min(240.0));
    if KeyCommand::Find.pressed(ui) {
        filter.request_focus();
    }
    ui.add_space(4.0);
    if checkbox(ui, &mut browser.view.hide_empty, "Hide empty chats").changed() {
        env.setup.settings.hide_empty = browser.view.hide_empty;
    }
}

/// Why the grid is empty, and what to do next.
fn empty_grid_ui(ui: &mut Ui, browser: &mut Browser, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let client = SourceKind::names(browser.source);
    let stores: Vec<&'static Store> = browser.listed_sources().flat_map(SourceKind::stores).collect();
    let place = |store: &Store| match (store.folder.in_force)(&env.roots) {
        [first, _, ..] => format!("{} (or another edition's folder)", first.display()),
        one => one.iter().map(|folder| folder.display().to_string()).collect(),
    };
    let place = stores.iter().copied().map(place).collect::<Vec<_>>().join(" and ");
    if browser.is_first_listing {
        empty_state(ui, "Looking for sessions…", &format!("In {place}."), |_| {});
        return;
    }
    if browser.session_count() > 0 {
        return empty_state(
            ui,
            "No session matches",
            "The project and the filters that are chosen leave none.",
            |ui| {
                if button(ui, "Show all sessions").clicked() {
                    browser.view.project = None;
                    browser.view.filter = String::new();
                    browser.view.state = None;
                    browser.view.hide_empty = false;
                }
            },
        );
    }
    let (title, explanation) = match browser.failure {
        Some(_) => (
            format!("{client} was not found"),
            format!("Threadtrim looked for {place}. If your sessions are elsewhere, choose their folder."),
        ),
        None => (
            format!("No {client} sessions yet"),
            format!("Threadtrim looked in {place}. New sessions appear here by themselves."),
        ),
    };
    let purpose = "Threadtrim shows what fills the context of your coding agent's sessions, and makes smaller copies \
                   of them that you can go on with.";
    empty_state(ui, &title, &format!("{purpose}\n\n{explanation}"), |ui| {
        if !env.is_demo() && primary_button(ui, "Look at the demo", 0.0).clicked() {
            actions.push(AppAction::EnterDemo);
        }
        let is_only = stores.len() == 1;
        for store in stores {
            let name = if is_only { "Choose a folder" } else { store.folder.question };
            if button(ui, &format!("{name}…")).clicked() {
                actions.push(AppAction::AskForPath(PathPurpose::Folder(store), PathBuf::new()));
            }
        }
        if button(ui, "Open a file…").clicked() {
            actions.push(AppAction::AskForPath(PathPurpose::Open, PathBuf::new()));
        }
    });
}
