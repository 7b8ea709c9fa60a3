//! What every screen shares: the settings, the folders, the summariser and the workers.

use jiff::{Timestamp, ZonedDateTime};

use super::archive::ArchiveJobs;
use super::job::{Job, Workers};
use super::syntax::SyntaxCache;
use crate::app::errors::error_text;
use crate::settings::{Settings, Setup};
use crate::summarize::{Choice, Config, Summarizer};
use crate::tokens::Estimator;
use crate::{Result, Roots};

/// Whose sessions the window shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionOwner {
    User,
    Demo,
}

pub struct AppEnv {
    pub setup: Setup,
    pub roots: Roots,
    pub workers: Workers,
    owner: SessionOwner,
    /// Whether the system's file dialogs may be shown.
    pub has_system_dialogs: bool,
    /// A fixed time and zone, which tests use in place of the system's.
    pub clock: Option<ZonedDateTime>,
    pub summarizer: Result<Summarizer>,
    /// The summariser's API key, as typed for this run. It is never saved.
    pub api_key: String,
    pub syntax_cache: SyntaxCache,
    /// Short messages for the foot of the window.
    pub toasts: Vec<String>,
    pub archive_jobs: ArchiveJobs,
    /// The settings as they were last saved.
    saved: Settings,
    saving: Job<()>,
}

impl AppEnv {
    pub fn new(setup: Setup, workers: Workers, owner: SessionOwner) -> Self {
        let roots = setup.roots();
        let summarizer = setup.summarizer(&Choice::default(), None);
        let saved = setup.settings.clone();
        Self {
            syntax_cache: SyntaxCache::new(&workers),
            setup,
            roots,
            workers,
            owner,
            has_system_dialogs: true,
            clock: None,
            summarizer,
            api_key: String::new(),
            toasts: Vec::new(),
            archive_jobs: ArchiveJobs::default(),
            saved,
            saving: Job::default(),
        }
    }

    /// Starts afresh with another setup, on entering or leaving the demo.
    pub fn replace(&mut self, setup: Setup, owner: SessionOwner) {
        let fresh = Self::new(setup, self.workers.clone(), owner);
        *self = Self { has_system_dialogs: self.has_system_dialogs, clock: self.clock.take(), ..fresh };
    }

    pub fn is_demo(&self) -> bool {
        self.owner == SessionOwner::Demo
    }

    /// Shows a job's message, or its error, at the foot of the window.
    pub fn toast_result(&mut self, result: Result<String>) {
        self.toasts.push(result.unwrap_or_else(|error| error_text(&error)));
    }

    pub fn now(&self) -> ZonedDateTime {
        self.clock.clone().unwrap_or_else(ZonedDateTime::now)
    }

    pub fn local_time(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.now().time_zone().clone())
    }

    /// A choice made in the window beats a flag.
    pub fn choose_estimator(&mut self, estimator: Estimator) {
        self.setup.settings.estimator = estimator;
        self.setup.forced_estimator = None;
    }

    pub fn summary_config(&self) -> Config {
        self.summarizer.as_ref().map(|summarizer| summarizer.config().clone()).unwrap_or_default()
    }

    /// The summariser in force, or the one that was asked for if that is unsound.
    pub fn summarizer_choice(&self) -> &Choice {
        self.summarizer.as_ref().map_or(&self.setup.settings.summarizer, Summarizer::choice)
    }

    /// A choice made in the window beats the environment, as a flag does. A key stays with the server it was typed for.
    pub fn choose_summarizer(&mut self, choice: Choice) {
        if choice.provider != self.summarizer_choice().provider || choice.base_url != self.summarizer_choice().base_url
        {
            self.api_key.clear();
        }
        self.setup.settings.summarizer = choice.clone();
        self.summarizer = self.setup.summarizer(&choice, Some(self.api_key.clone()));
    }

    /// Saves changed settings, runs the archive's jobs, and says whether the folders have changed.
    pub fn poll(&mut self) -> bool {
        if let Some(Err(error)) = self.saving.poll() {
            self.toasts.push(error_text(&error));
        }
        if self.saved != self.setup.settings && !self.saving.is_running() {
            self.saved = self.setup.settings.clone();
            let settings = self.saved.clone();
            let data = self.roots.data.clone();
            self.saving.start(&self.workers, move |_| settings.save(&data));
        }
        self.toasts.extend(self.archive_jobs.poll(&self.setup.settings, &self.roots, &self.workers));
        let roots = self.setup.roots();
        let have_changed = roots != self.roots;
        self.roots = roots;
        have_changed
    }
}
