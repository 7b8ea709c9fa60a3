//! Draws the window. Screens read and edit their own state, and emit actions for the rest.

mod archive;
mod browser;
mod chrome;
mod clone_dialog;
mod command;
mod dialogs;
mod grid;
mod palette;
mod plugin_settings;
mod recordings;
mod resume;
mod row_menu;
mod session;
mod settings_dialog;
mod theme;
mod typeahead;
mod usage;
mod widgets;

use std::path::PathBuf;

use egui::{CentralPanel, Frame, Margin, ThemePreference, Ui, ViewportBuilder};

use self::command::KeyCommand;
use self::theme::UiTheme;
use self::typeahead::Typeahead;
use crate::Roots;
use crate::app::env::{AppEnv, SessionOwner};
use crate::app::job::Workers;
use crate::app::{AppAction, AppState, MainTab, OpenAt};
use crate::settings::{self, Setup};

const SMALLEST: [f32; 2] = [900.0, 600.0];
const FIRST_SIZE: [f32; 2] = [1360.0, 860.0];

/// A remembered size outside this comes from damaged settings.
const PLAUSIBLE_SIDE: std::ops::Range<f32> = 100.0..20_000.0;

/// The whole window. Public for tests and benchmarks, and not covered by any promise of compatibility.
#[doc(hidden)]
pub struct Window {
    state: AppState,
    typeahead: Typeahead,
    size: Option<[f32; 2]>,
}

pub(crate) fn launch(setup: Setup, path: Option<PathBuf>, is_demo: bool) -> eframe::Result {
    let size = setup.settings.size.filter(|[width, height]| PLAUSIBLE_SIDE.contains(&width.max(*height)));
    let mut viewport = ViewportBuilder::default().with_title("Threadtrim").with_app_id("threadtrim");
    viewport = viewport.with_inner_size(size.unwrap_or(FIRST_SIZE)).with_min_inner_size(SMALLEST);
    if let Ok(icon) = eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png")) {
        viewport = viewport.with_icon(icon);
    }
    let owner = if is_demo { SessionOwner::Demo } else { SessionOwner::User };
    let create = move |creation: &eframe::CreationContext| {
        let mut window = Window::with(&creation.egui_ctx, AppEnv::new(setup, Workers::new(&creation.egui_ctx), owner));
        if let Some(path) = path {
            window.open(path);
        }
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    eframe::run_native("threadtrim", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
}

/// Shows an error in a dialog of the system's own, which needs no graphics driver.
pub(crate) fn alert(message: &str) {
    let dialog = rfd::MessageDialog::new().set_level(rfd::MessageLevel::Error).set_title("Threadtrim");
    dialog.set_description(message).show();
}

impl Window {
    fn with(ctx: &egui::Context, env: AppEnv) -> Self {
        theme::install(ctx);
        Self { state: AppState::new(env), typeahead: Typeahead::default(), size: None }
    }

    /// A window on these folders, with a stopped clock. It reads no environment and shows no system dialog.
    pub fn isolated(ctx: &egui::Context, roots: Roots, now: jiff::ZonedDateTime) -> Self {
        let mut env = AppEnv::new(Setup::isolated(roots), Workers::new(ctx), SessionOwner::User);
        env.has_system_dialogs = false;
        env.clock = Some(now);
        Self::with(ctx, env)
    }

    /// Opens a session or a recording.
    pub fn open(&mut self, path: PathBuf) {
        self.state.act(AppAction::Open(path, OpenAt::Default));
    }

    /// Whether background work is under way.
    pub fn is_busy(&self) -> bool {
        self.state.env.workers.is_busy()
    }

    fn draw(&mut self, ui: &mut Ui) {
        let state = &mut self.state;
        let mut actions = Vec::new();
        self.typeahead.pace(ui.ctx(), state.is_changing_screen());
        widgets::share_syntax_cache(ui.ctx(), &state.env.syntax_cache);
        chrome::top_bar(ui, state, &mut actions);
        chrome::status_bar(ui, state, &mut actions);
        let estimator = state.estimator();
        let page = Frame::NONE.fill(UiTheme::current(ui).base).inner_margin(Margin {
            left: 18,
            right: 18,
            top: 12,
            bottom: 0,
        });
        let central = CentralPanel::no_frame().frame(page);
        let opening = state.opening().cloned();
        let AppState { env, tab, browser, session, usage, recordings, .. } = state;
        match (opening, *tab, session) {
            (Some(progress), ..) => {
                central.show(ui, |ui| dialogs::opening(ui, &progress, &mut actions));
            }
            (None, MainTab::Sessions, Some(session)) => {
                session::show(ui, central, session, env, estimator, &mut actions);
            }
            (None, MainTab::Sessions, None) => {
                central.show(ui, |ui| browser::show(ui, browser, env, &mut actions));
            }
            (None, MainTab::Usage, _) => {
                central.show(ui, |ui| usage::show(ui, usage, env, &mut actions));
            }
            (None, MainTab::Recordings, _) => {
                central.show(ui, |ui| recordings::show(ui, recordings, env, &mut actions));
            }
        }
        palette::show(ui, &mut state.palette, &state.env, &mut actions);
        clone_dialog::show(ui, &mut state.clone_dialog, &state.env, &mut actions);
        settings_dialog::show(ui, &mut state.settings_dialog, &mut state.env);
        dialogs::show(ui, state);
        let dropped = ui.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()));
        actions.extend(dropped.map(|path| AppAction::Open(path, OpenAt::Default)));
        if let Some(resume) = state.take_resume() {
            resume::carry_out(ui.ctx(), &resume);
        }
        for text in state.env.toasts.drain(..) {
            widgets::toast(ui.ctx(), text);
        }
        widgets::toast_ui(ui);
        KeyCommand::end_frame(ui.ctx());
        if !actions.is_empty() {
            for action in actions {
                state.act(action);
            }
            ui.ctx().request_repaint();
        }
    }
}

impl eframe::App for Window {
    fn logic(&mut self, ctx: &egui::Context, _: &mut eframe::Frame) {
        self.state.poll();
        match self.state.env.setup.settings.theme {
            // Without a real window there is no system to follow.
            settings::Theme::System if !self.state.env.has_system_dialogs => {}
            settings::Theme::System => ctx.set_theme(ThemePreference::System),
            settings::Theme::Dark => ctx.set_theme(ThemePreference::Dark),
            settings::Theme::Light => ctx.set_theme(ThemePreference::Light),
        }
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.draw(ui);
        self.size = Some((ui.ctx().content_rect().size() * ui.ctx().zoom_factor()).into());
    }

    fn on_exit(&mut self) {
        let setup = self.state.own_setup();
        let settings = settings::Settings { size: self.size, ..setup.settings.clone() };
        if let Err(error) = settings.save(&setup.usual.data) {
            log::warn!("{error}");
        }
    }
}
