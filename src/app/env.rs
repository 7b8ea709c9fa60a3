//! What every screen shares: the settings, the folders, the summariser and the workers.

use jiff::{Timestamp, ZonedDateTime};

use super::archive::Keeper;
use super::job::{Job, Workers};
use super::syntax::Colours;
use crate::settings::{Settings, Setup};
use crate::summarize::{Choice, Config, Summarizer};
use crate::tokens::Estimator;
use crate::{Result, Roots};

pub struct Env {
    pub setup: Setup,
    pub roots: Roots,
    pub workers: Workers,
    pub is_demo: bool,
    /// Whether the system's file dialogs may be shown.
    pub dialogs: bool,
    /// In place of the present time and the user's zone.
    pub clock: Option<ZonedDateTime>,
    pub summarizer: Result<Summarizer>,
    /// A key typed for this run. It is never saved.
    pub key: String,
    pub colours: Colours,
    /// Short messages for the foot of the window.
    pub toasts: Vec<String>,
    pub keeper: Keeper,
    saved: Settings,
    saving: Job<()>,
}

impl Env {
    pub fn new(setup: Setup, workers: Workers, is_demo: bool) -> Self {
        let roots = setup.roots();
        let summarizer = setup.summarizer(&Choice::default(), None);
        let saved = setup.settings.clone();
        Self {
            colours: Colours::new(&workers),
            setup,
            roots,
            workers,
            is_demo,
            dialogs: true,
            clock: None,
            summarizer,
            key: String::new(),
            toasts: Vec::new(),
            keeper: Keeper::default(),
            saved,
            saving: Job::default(),
        }
    }

    pub fn replace(&mut self, setup: Setup, is_demo: bool) {
        *self =
            Self { dialogs: self.dialogs, clock: self.clock.take(), ..Self::new(setup, self.workers.clone(), is_demo) };
    }

    pub fn now(&self) -> ZonedDateTime {
        self.clock.clone().unwrap_or_else(ZonedDateTime::now)
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.now().time_zone().clone())
    }

    /// A choice made in the window beats a flag.
    pub fn choose_estimator(&mut self, estimator: Estimator) {
        self.setup.settings.estimator = estimator;
        self.setup.forced_estimator = None;
    }

    pub fn config(&self) -> Config {
        self.summarizer.as_ref().map(|summarizer| summarizer.config().clone()).unwrap_or_default()
    }

    /// The summariser in force, or the one that was asked for if that is unsound.
    pub fn choice(&self) -> &Choice {
        self.summarizer.as_ref().map_or(&self.setup.settings.summarizer, Summarizer::choice)
    }

    /// A choice made in the window beats the environment, as a flag does. A key stays with the server it was typed for.
    pub fn choose(&mut self, choice: Choice) {
        if (choice.provider, &choice.base_url) != (self.choice().provider, &self.choice().base_url) {
            self.key.clear();
        }
        self.setup.settings.summarizer = choice.clone();
        self.summarizer = self.setup.summarizer(&choice, Some(self.key.clone()));
    }

    /// Saves changed settings, runs the archive's jobs, and says whether the folders have changed.
    pub fn poll(&mut self) -> bool {
        if let Some(Err(error)) = self.saving.poll() {
            self.toasts.push(error.to_string());
        }
        if self.saved != self.setup.settings && !self.saving.is_running() {
            self.saved = self.setup.settings.clone();
            let settings = self.saved.clone();
            let data = self.roots.data.clone();
            self.saving.start(&self.workers, move |_| settings.save(&data));
        }
        self.toasts.extend(self.keeper.poll(self.setup.settings.archive_all, &self.roots, &self.workers));
        let roots = self.setup.roots();
        roots != std::mem::replace(&mut self.roots, roots.clone())
    }
}
