//! The window's state and its background work. It knows no widgets.

mod archive;
pub mod browser;
pub mod clone_sheet;
pub mod env;
pub mod fullness;
pub mod heights;
pub mod job;
mod link;
mod memo;
pub mod palette;
pub mod preferences;
pub mod prompt;
pub mod recordings;
pub mod scroll;
pub mod session;
pub mod syntax;
mod watch;

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;

use self::browser::Browser;
use self::clone_sheet::{CloneSheet, Intent};
use self::env::Env;
use self::job::Job;
use self::palette::Palette;
use self::preferences::Preferences;
use self::prompt::{Answer, Prompt, Purpose};
use self::recordings::Recordings;
use self::recordings::player::{Player, Replay};
use self::session::wish::Wish;
use self::session::{Loaded, Session};
use crate::demo::Scratch;
use crate::settings::Setup;
use crate::tokens::Estimator;
use crate::{Error, recording};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Sessions,
    Recordings,
}

/// What one screen asks of the window as a whole.
pub enum Action {
    /// Opens a session or a recording, told apart by content.
    Open(PathBuf, Arrival),
    /// Leaves the open session or recording.
    Back,
    Ask(Purpose, PathBuf),
    /// Shows what can be done with one of our clones.
    ShowClone(PathBuf, Intent),
    Search,
    Settings,
    Demo(bool),
    /// Shows a list of warnings.
    Explain(Vec<String>),
}

/// Where to begin in what is opened.
#[derive(Debug, Clone, Default)]
pub enum Arrival {
    #[default]
    Usual,
    ClonePanel,
    /// A turn, by its number.
    Turn(usize),
    /// A turn's number, and the words that a search found there.
    Hit(usize, String),
    /// The block that a clone holds as the cut of this number.
    Cut(u32),
    /// The steps of a recording that a turn made.
    Steps(Range<usize>),
}

enum Opened {
    Session(Box<Loaded>),
    Recording(Box<Replay>),
}

pub struct State {
    pub env: Env,
    pub tab: Tab,
    pub browser: Browser,
    pub session: Option<Session>,
    pub recordings: Recordings,
    pub palette: Option<Palette>,
    pub preferences: Option<Preferences>,
    pub prompt: Option<Prompt>,
    pub clone_sheet: Option<CloneSheet>,
    /// A title and its lines, for a dialog.
    pub message: Option<(&'static str, Vec<String>)>,
    /// What was asked of a clone of each session that has been left, by its id.
    wishes: HashMap<String, Wish>,
    opening: Job<(Opened, Arrival)>,
    demo_job: Job<Scratch>,
    /// While the demo shows in place of the user's own sessions: its folder, and what to go back to.
    demo: Option<(Scratch, Setup)>,
}

impl State {
    pub fn new(env: Env) -> Self {
        let warnings = &env.setup.warnings;
        let message = (!warnings.is_empty()).then(|| ("The settings could not be read", warnings.clone()));
        let browser = Browser::new(&env);
        let recordings = Recordings::default();
        Self {
            env,
            tab: Tab::Sessions,
            browser,
            session: None,
            recordings,
            palette: None,
            preferences: None,
            prompt: None,
            message,
            clone_sheet: None,
            wishes: HashMap::default(),
            opening: Job::default(),
            demo_job: Job::default(),
            demo: None,
        }
    }

    /// The estimator of every number on the screen, and whether the clone panel has put it in force.
    pub fn estimator(&self) -> (Estimator, bool) {
        let forced = self.tab == Tab::Sessions && self.session.as_ref().is_some_and(|session| session.panel.open);
        (if forced { Estimator::Model } else { self.env.setup.estimator() }, forced)
    }

    pub fn opening(&self) -> Option<&crate::Progress> {
        self.opening.progress().or(self.demo_job.progress())
    }

    /// Whether another screen is on its way, for which keys that are typed now are meant.
    pub fn is_changing_screen(&self) -> bool {
        self.opening.is_running() || self.palette.as_ref().is_some_and(Palette::is_leaving)
    }

    fn leave_session(&mut self) {
        if let Some(session) = self.session.take() {
            self.wishes.insert(session.loaded.conversation.id.clone(), session.panel.wish);
        }
    }

    /// The user's own setup, also while the demo stands in for it.
    pub fn own_setup(&self) -> &Setup {
        self.demo.as_ref().map_or(&self.env.setup, |(_, own)| own)
    }

    pub fn can_leave_demo(&self) -> bool {
        self.demo.is_some()
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Open(path, arrival) => self.open(path, arrival),
            Action::Back if self.opening.is_running() => self.opening.abandon(),
            Action::Back if self.tab == Tab::Sessions => self.leave_session(),
            Action::Back => {
                if self.recordings.player.take().is_some_and(|player| player.came_from_turn) && self.session.is_some() {
                    self.tab = Tab::Sessions;
                }
            }
            Action::Ask(purpose, suggestion) => self.prompt = Some(Prompt::new(purpose, &suggestion, &self.env)),
            Action::ShowClone(path, intent) => self.clone_sheet = Some(CloneSheet::new(path, intent, &self.env)),
            Action::Search => self.palette = Some(Palette::default()),
            Action::Settings => self.preferences = Some(Preferences::new(&self.env)),
            Action::Demo(true) => self.demo_job.start(&self.env.workers, |_| Scratch::new()),
            Action::Demo(false) => {
                if let Some((_, own)) = self.demo.take() {
                    self.switch(own, false);
                }
            }
            Action::Explain(warnings) => self.message = Some(("What was skipped", warnings)),
        }
    }

    fn open(&mut self, path: PathBuf, arrival: Arrival) {
        let setup = self.env.setup.clone();
        let config = self.env.config();
        self.opening.start(&self.env.workers, move |progress| {
            let path = if path.is_dir() { crate::source::log_in_folder(&path).unwrap_or(path) } else { path };
            let opened = if path.is_dir() || recording::sniff(&path) {
                Opened::Recording(Box::new(Replay::open(&path, progress)?))
            } else {
                Opened::Session(Box::new(Loaded::open(&setup, config, &path, progress)?))
            };
            Ok((opened, arrival))
        });
    }

    fn switch(&mut self, setup: Setup, is_demo: bool) {
        self.env.replace(setup, is_demo);
        self.browser = Browser::new(&self.env);
        self.session = None;
        self.recordings.forget();
    }

    /// Takes in what background work has finished, and starts what is due.
    pub fn poll(&mut self) {
        match self.opening.poll() {
            Some(Ok((Opened::Session(loaded), arrival))) => {
                self.leave_session();
                let wish = self.wishes.remove(&loaded.conversation.id).unwrap_or_default();
                self.session = Some(Session::new(*loaded, wish, arrival, &self.env));
                self.tab = Tab::Sessions;
            }
            Some(Ok((Opened::Recording(replay), arrival))) => {
                self.recordings.player = Some(Player::new(*replay, arrival, &self.env));
                self.tab = Tab::Recordings;
            }
            Some(Err(error)) => self.fail("That cannot be opened", &error),
            None => {}
        }
        match self.demo_job.poll() {
            Some(Ok(scratch)) => {
                let mut setup = scratch.setup(self.env.setup.variables.clone());
                setup.settings.theme = self.env.setup.settings.theme;
                self.demo = Some((scratch, self.env.setup.clone()));
                self.switch(setup, true);
            }
            Some(Err(error)) => self.fail("The demo cannot be written", &error),
            None => {}
        }
        if let Some((purpose, answer)) = Prompt::poll(&mut self.prompt) {
            self.answer(purpose, answer);
        }
        if let Some(discarded) = self.clone_sheet.as_mut().and_then(|sheet| sheet.poll(&self.env)) {
            self.clone_sheet = None;
            self.session.take_if(|session| session.loaded.conversation.path == discarded);
            self.env.toasts.push("Discarded the clone".to_owned());
        }
        if self.env.poll() {
            self.browser = Browser::new(&self.env);
            self.recordings.forget();
        }
        let (estimator, _) = self.estimator();
        self.browser.poll(&self.env, self.tab == Tab::Sessions && self.session.is_none());
        self.recordings.poll(&mut self.env, self.tab == Tab::Recordings);
        if let Some(session) = &mut self.session {
            session.poll(&mut self.env, estimator);
        }
        if let Some(palette) = &mut self.palette {
            palette.poll(&self.env);
        }
        if let Some(preferences) = &mut self.preferences {
            preferences.poll();
        }
    }

    fn fail(&mut self, title: &'static str, error: &Error) {
        self.message = Some((title, vec![error.to_string()]));
    }

    fn answer(&mut self, purpose: Purpose, answer: Answer) {
        let (estimator, _) = self.estimator();
        let folders = &mut self.env.setup.settings.folders;
        match (purpose, &mut self.session) {
            (Purpose::Open, _) => self.open(answer.path, Arrival::Usual),
            (Purpose::Folder(store), _) => {
                *(store.folder.named)(folders) = Some(answer.path);
                *(store.folder.named)(&mut self.env.setup.forced) = None;
            }
            (Purpose::SaveClone, Some(session)) => session.panel.begin(Some(answer), &session.loaded, &self.env),
            (Purpose::Export(format), Some(session)) => session.export(format, answer, estimator, &self.env),
            (Purpose::Slice, _) => {
                if let Some(player) = &mut self.recordings.player {
                    player.save_slice(&answer, &self.env);
                }
            }
            (Purpose::Document, _) => {
                if let Some(player) = &mut self.recordings.player {
                    player.save_document(&answer, &self.env);
                }
            }
            (Purpose::Record, _) => self.recordings.start(answer.path, &self.env),
            (Purpose::SaveClone | Purpose::Export(_), None) => {}
        }
    }
}
