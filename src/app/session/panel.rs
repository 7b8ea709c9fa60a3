//! The clone panel: a recipe, its live preview, and the run that writes the clone.

use std::sync::Arc;

use super::Loaded;
use super::preview::Preview;
use super::wish::Wish;
use crate::app::env::Env;
use crate::app::job::Job;
use crate::app::prompt::Answer;
use crate::catalog::{self, Project};
use crate::clone::{self, CloneOptions, Cloned, Destination};
use crate::plan::Preset;
use crate::summarize::Summarizer;
use crate::tokens::{self, Estimator};
use crate::{Error, ErrorCode, Progress, Result, Roots};

/// What a remote run would send, for the user to agree to.
pub struct Consent {
    pub host: String,
    pub messages: usize,
    /// At four characters a token.
    pub tokens: u64,
    options: CloneOptions,
}

/// Another workspace, or the session's own.
type Target = Option<Project>;

#[derive(Default)]
pub struct Panel {
    pub open: bool,
    pub wish: Wish,
    /// Whether it lists the cuts in place of its controls.
    pub is_reviewing: bool,
    /// The place in that list of the cut that was last looked at.
    pub reviewed: Option<usize>,
    /// Why the client could not take a clone now.
    pub obstacle: Option<Error>,
    pub title: String,
    pub debug_log: bool,
    /// Another workspace to clone into, and those there are.
    pub target: Target,
    pub workspaces: Vec<Project>,
    preview: Option<Arc<Preview>>,
    /// Why the recipe has no plan.
    pub fault: Option<Error>,
    /// The size that each of [`Preset::ALL`] gives.
    pub preset_sizes: Option<[Option<u64>; 3]>,
    pub consent: Option<Consent>,
    pub outcome: Option<Result<Cloned>>,
    /// The summary that the outcome shows.
    pub shown_summary: usize,
    planned: Option<Wish>,
    is_sized: bool,
    /// The workspace for which `obstacle` is known.
    checked: Option<Target>,
    planning: Job<Preview>,
    sizing: Job<([Option<u64>; 3], Vec<Project>)>,
    checking: Job<()>,
    counting: Job<Consent>,
    running: Job<Cloned>,
}

impl Panel {
    pub fn new(wish: Wish) -> Self {
        Self { wish, ..Self::default() }
    }

    /// Asks again whether the client could take a clone.
    pub fn check_again(&mut self) {
        self.checked = None;
    }

    /// The session has been read anew, so the plan's indexes no longer hold.
    pub fn outdate(&mut self) {
        self.planning.abandon();
        self.preview = None;
        self.planned = None;
        self.is_sized = false;
    }

    /// The preview, while it is on show. It is always in `model` tokens.
    pub fn shown(&self) -> Option<Arc<Preview>> {
        if self.open { self.preview.clone() } else { None }
    }

    pub fn poll(&mut self, loaded: &Arc<Loaded>, env: &Env) {
        if let Some(checked) = self.checking.poll() {
            self.obstacle = checked.err();
        }
        if let Some(planned) = self.planning.poll() {
            self.fault = planned.as_ref().err().cloned();
            self.preview = planned.ok().map(Arc::new);
        }
        if let Some(Ok((sizes, workspaces))) = self.sizing.poll() {
            self.preset_sizes = Some(sizes);
            self.workspaces = workspaces;
        }
        match self.counting.poll() {
            Some(Ok(consent)) if consent.messages == 0 => self.run(consent.options, loaded, env),
            Some(Ok(consent)) => self.consent = Some(consent),
            Some(Err(error)) if error.code() != ErrorCode::Cancelled => self.outcome = Some(Err(error)),
            Some(Err(_)) | None => {}
        }
        if let Some(outcome) = self.running.poll() {
            self.outcome =
                Some(outcome).filter(|outcome| !outcome.as_ref().is_err_and(|e| e.code() == ErrorCode::Cancelled));
            self.shown_summary = 0;
            self.check_again();
        }
        if !self.open {
            self.is_reviewing = false;
            self.checked = None;
            return;
        }
        if self.checked.as_ref() != Some(&self.target) {
            self.checked = Some(self.target.clone());
            let loaded = Arc::clone(loaded);
            let target = self.target.clone();
            let roots = env.roots.clone();
            self.checking.start(&env.workers, move |_| check_ready(&loaded, &target, &roots));
        }
        // A drag changes the recipe in every frame. Each plan runs to its end, and then the newest recipe is planned.
        if !self.planning.is_running() && self.planned.as_ref() != Some(&self.wish) {
            self.planned = Some(self.wish.clone());
            let loaded = Arc::clone(loaded);
            let wish = self.wish.clone();
            self.planning.start(&env.workers, move |progress| Preview::new(&loaded, &wish, progress));
        }
        if !self.planning.is_running() && !self.is_sized {
            self.is_sized = true;
            let loaded = Arc::clone(loaded);
            let roots = env.roots.clone();
            self.sizing.start(&env.workers, move |progress| {
                let size = |preset: Preset| {
                    let plan = loaded.planner.plan_with(&preset.recipe(), Estimator::Model, None, progress);
                    Some(plan.ok()?.forecast.after.total())
                };
                let store = loaded.conversation.store;
                let mut workspaces = Vec::new();
                if store.can_change_project
                    && let Ok(found) = catalog::projects(&roots, Some(store.source))
                {
                    workspaces.extend(found.items.into_iter().filter(|project| project.place_in(store).is_some()));
                }
                Ok((Preset::ALL.map(size), workspaces))
            });
        }
    }

    /// Clones into the client's storage or into a file. A remote summariser needs consent first.
    pub fn begin(&mut self, file: Option<Answer>, loaded: &Arc<Loaded>, env: &Env) {
        let in_storage = || {
            self.target.as_ref().map_or(Destination::Storage, |project| Destination::Project(project.folder.clone()))
        };
        let mut options = CloneOptions {
            estimator: Estimator::Model,
            redact: self.wish.redact,
            title: Some(self.title.clone()),
            destination: file.map_or_else(in_storage, |Answer { path, replace }| Destination::File { path, replace }),
            dry_run: false,
            debug_log: self.debug_log && !self.wish.recipe.bands.is_empty(),
            ..CloneOptions::default()
        };
        self.outcome = None;
        let host = env.summarizer.as_ref().ok().and_then(Summarizer::destination);
        let loaded = Arc::clone(loaded);
        let wish = self.wish.clone();
        let config = env.config();
        self.counting.start(&env.workers, move |progress| {
            options.recipe = wish.resolve(&loaded)?;
            let mut tasks = Vec::new();
            if host.is_some() && !options.recipe.bands.is_empty() {
                tasks = loaded.planner.tasks(&loaded.planner.plan_with(
                    &options.recipe,
                    options.estimator,
                    None,
                    progress,
                )?);
                tasks.retain(|task| !config.skips(&task.text));
            }
            progress.check()?;
            let tokens = tasks.iter().map(|task| tokens::by_chars(&task.text)).sum();
            Ok(Consent { host: host.unwrap_or_default(), messages: tasks.len(), tokens, options })
        });
    }

    pub fn agree(&mut self, loaded: &Arc<Loaded>, env: &Env) {
        if let Some(consent) = self.consent.take() {
            self.run(consent.options, loaded, env);
        }
    }

    fn run(&mut self, options: CloneOptions, loaded: &Arc<Loaded>, env: &Env) {
        let summarizer = if options.recipe.bands.is_empty() {
            Ok(Summarizer::offline(env.config()))
        } else {
            env.summarizer.clone()
        };
        let loaded = Arc::clone(loaded);
        let roots = env.roots.clone();
        self.running.start(&env.workers, move |progress| {
            clone::create(&loaded.planner, &options, &summarizer?, &roots, progress)
        });
    }

    /// The progress of the clone being made.
    pub fn progress(&self) -> Option<&Progress> {
        self.running.progress().or(self.counting.progress())
    }
}

fn check_ready(loaded: &Loaded, target: &Target, roots: &Roots) -> Result<()> {
    let store = loaded.conversation.store;
    match target.as_ref().and_then(|project| project.place_in(store)) {
        Some(place) => store.backend().check_ready(place),
        None => store.backend().check_ready(&store.backend().clone_home(&loaded.conversation, roots)?),
    }
}
