//! The clone panel: a recipe, its live preview, and the run that writes the clone.

use std::sync::Arc;

use super::{Loaded, Series};
use crate::app::env::Env;
use crate::app::job::Job;
use crate::app::prompt::Answer;
use crate::catalog::{self, Project};
use crate::clone::{self, CloneOptions, Cloned, Destination};
use crate::model::Content;
use crate::plan::{Band, Fate, Plan, Preset, Recipe};
use crate::summarize::{Level, Summarizer};
use crate::tokens::{self, Estimator};
use crate::{Error, ErrorCode, Progress, Result};

/// A plan, with the figures that the screen draws from it.
pub struct Preview {
    pub plan: Plan,
    /// The tokens of each turn in the clone.
    pub turns: Vec<u64>,
    /// The clone's running total, by turn number.
    pub curve: Vec<[f64; 2]>,
    pub keeps_prompts: bool,
    /// How many of the newest turns lose nothing but thinking.
    pub whole_turns: usize,
}

/// What a remote run would send, for the user to agree to.
pub struct Consent {
    pub host: String,
    pub messages: usize,
    /// At four characters a token.
    pub tokens: u64,
    options: CloneOptions,
}

#[derive(Default)]
pub struct Panel {
    pub open: bool,
    pub recipe: Recipe,
    /// The budget to return to.
    pub budget: u64,
    pub title: String,
    pub debug_log: bool,
    /// Another workspace to clone into, and those there are.
    pub target: Option<Project>,
    pub workspaces: Vec<Project>,
    pub preview: Option<Preview>,
    /// Why the recipe has no plan.
    pub fault: Option<Error>,
    /// The size that each of [`Preset::ALL`] gives.
    pub preset_sizes: Option<[Option<u64>; 3]>,
    pub consent: Option<Consent>,
    pub outcome: Option<Result<Cloned>>,
    /// The summary that the outcome shows.
    pub shown_summary: usize,
    planned: Option<(Recipe, Estimator)>,
    sized: Option<Estimator>,
    /// The window size that the session was last read again for.
    window: Option<Option<u64>>,
    planning: Job<Preview>,
    sizing: Job<([Option<u64>; 3], Vec<Project>)>,
    counting: Job<Consent>,
    running: Job<Cloned>,
}

impl Panel {
    /// Starts from a budget where the user counts in `model` tokens, and from the balanced preset elsewhere.
    pub fn new(loaded: &Loaded, estimator: Estimator) -> Self {
        let mut panel = Self { budget: loaded.suggested_budget, ..Self::default() };
        panel.choose((estimator != Estimator::Model).then_some(Preset::Balanced));
        panel
    }

    /// A preset, or else fitting to the budget. What was chosen by hand stays.
    pub fn choose(&mut self, preset: Option<Preset>) {
        let fitted =
            || Recipe { fit: Some(self.budget), keep_prompts: true, strip_thinking: true, ..Recipe::default() };
        self.recipe = self.with_choices(preset.map_or_else(fitted, Preset::recipe));
    }

    fn with_choices(&self, recipe: Recipe) -> Recipe {
        let Recipe { pin, drop, up_to, restore_compacted, .. } = self.recipe.clone();
        Recipe { pin, drop, up_to, restore_compacted, ..recipe }
    }

    pub fn preset(&self) -> Option<Preset> {
        Preset::ALL.into_iter().find(|preset| self.with_choices(preset.recipe()) == self.recipe)
    }

    /// Where the heavy band and the standard one end. They adjoin, from position 0.
    pub fn band_ends(&self) -> [f64; 2] {
        let end = |level| self.recipe.bands.iter().find(|band| band.level == level).map(|band| band.end);
        let heavy = end(Level::HeavyCompress).unwrap_or(0.0);
        [heavy, end(Level::Compress).unwrap_or(heavy)]
    }

    /// Moves one end, and pushes the other ahead of it.
    pub fn move_band_end(&mut self, which: usize, position: f64) {
        let position = position.round().clamp(0.0, 100.0);
        let [heavy, standard] = self.band_ends();
        let [heavy, standard] =
            if which == 0 { [position, standard.max(position)] } else { [heavy.min(position), position] };
        let bands = [
            Band { start: 0.0, end: heavy, level: Level::HeavyCompress },
            Band { start: heavy, end: standard, level: Level::Compress },
        ];
        self.recipe.bands = bands.into_iter().filter(|band| band.start < band.end).collect();
    }

    /// The session has been read anew, so the plan's indexes no longer hold.
    pub fn outdate(&mut self) {
        self.planning.abandon();
        (self.preview, self.planned, self.sized) = (None, None, None);
    }

    /// Whether the settings name a window size that the session has not been read for.
    pub fn window_changed(&mut self, env: &Env, read_for: Option<u64>) -> bool {
        let wanted = env.setup.settings.window;
        self.window.replace(wanted).unwrap_or(read_for) != wanted
    }

    /// The preview, while it is on show and in the estimator of the screen.
    pub fn shown(&self, estimator: Estimator) -> Option<&Preview> {
        self.preview.as_ref().filter(|preview| self.open && preview.plan.forecast.estimator == estimator)
    }

    pub fn poll(&mut self, loaded: &Arc<Loaded>, env: &Env, estimator: Estimator) {
        if let Some(planned) = self.planning.poll() {
            self.fault = planned.as_ref().err().cloned();
            self.preview = planned.ok();
        }
        if let Some(Ok((sizes, workspaces))) = self.sizing.poll() {
            (self.preset_sizes, self.workspaces) = (Some(sizes), workspaces);
        }
        match self.counting.poll() {
            Some(Ok(consent)) if consent.messages == 0 => self.run(consent.options, loaded, env),
            Some(Ok(consent)) => self.consent = Some(consent),
            Some(Err(error)) => self.outcome = Some(Err(error)),
            None => {}
        }
        if let Some(outcome) = self.running.poll() {
            self.outcome =
                Some(outcome).filter(|outcome| !outcome.as_ref().is_err_and(|e| e.code() == ErrorCode::Cancelled));
            self.shown_summary = 0;
        }
        // A drag changes the recipe in every frame. Each plan runs to its end, and then the newest recipe is planned.
        let is_planned =
            self.planned.as_ref().is_some_and(|(recipe, counted)| (recipe, *counted) == (&self.recipe, estimator));
        if self.open && !self.planning.is_running() && !is_planned {
            self.planned = Some((self.recipe.clone(), estimator));
            let (loaded, recipe) = (Arc::clone(loaded), self.recipe.clone());
            self.planning.start(&env.workers, move |progress| {
                Ok(Preview::new(&loaded, loaded.planner.plan_with(&recipe, estimator, None, progress)?))
            });
        }
        if self.open && !self.planning.is_running() && self.sized.replace(estimator) != Some(estimator) {
            let (loaded, roots) = (Arc::clone(loaded), env.roots.clone());
            self.preset_sizes = None;
            self.sizing.start(&env.workers, move |_| {
                let size = |preset: Preset| {
                    Some(loaded.planner.plan(&preset.recipe(), estimator).ok()?.forecast.after.total())
                };
                let store = loaded.conversation.store;
                let mut workspaces = Vec::new();
                if store.moves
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
        let options = CloneOptions {
            recipe: self.recipe.clone(),
            estimator: env.setup.estimator(),
            title: Some(self.title.clone()),
            destination: file.map_or_else(in_storage, |Answer { path, replace }| Destination::File { path, replace }),
            dry_run: false,
            debug_log: self.debug_log && !self.recipe.bands.is_empty(),
            ..CloneOptions::default()
        };
        self.outcome = None;
        let remote = env.summarizer.as_ref().ok().and_then(Summarizer::destination);
        let Some(host) = remote.filter(|_| !self.recipe.bands.is_empty()) else {
            return self.run(options, loaded, env);
        };
        let (loaded, config) = (Arc::clone(loaded), env.config());
        self.counting.start(&env.workers, move |_| {
            let mut tasks = loaded.planner.tasks(&loaded.planner.plan(&options.recipe, options.estimator)?);
            tasks.retain(|task| !config.skips(&task.text));
            Ok(Consent {
                host,
                messages: tasks.len(),
                tokens: tasks.iter().map(|task| tokens::by_chars(&task.text)).sum(),
                options,
            })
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
        let (loaded, roots) = (Arc::clone(loaded), env.roots.clone());
        self.running.start(&env.workers, move |progress| {
            clone::create(&loaded.planner, &options, &summarizer?, &roots, progress)
        });
    }

    /// The progress of the clone being made.
    pub fn progress(&self) -> Option<&Progress> {
        self.running.progress().or(self.counting.progress())
    }
}

impl Preview {
    fn new(loaded: &Loaded, plan: Plan) -> Self {
        let (conversation, forecast) = (&loaded.conversation, &plan.forecast);
        let turns: Vec<u64> =
            conversation.turns.iter().map(|turn| forecast.blocks[turn.blocks.clone()].iter().sum()).collect();
        // Our own few lines belong to no turn, so they count from the start.
        let start = forecast.after.total() - turns.iter().sum::<u64>();
        let totals: Vec<u64> = turns
            .iter()
            .scan(start, |total, tokens| {
                Some(*{
                    *total += tokens;
                    total
                })
            })
            .collect();
        let mut curve = Series::curve(&loaded.outline, start, &totals);
        let first = conversation
            .turns
            .iter()
            .position(|turn| plan.fates[turn.blocks.clone()].iter().any(|fate| !matches!(fate, Fate::Gone)));
        let from = first.map_or(0.0, |turn| loaded.outline.number_at(turn) as f64 - 1.0);
        curve.retain(|[x, _]| *x >= from);
        let is_cut = |index: usize| {
            plan.fates[index].rule().is_some() && !matches!(conversation.blocks[index].content, Content::Thinking(_))
        };
        let is_prompt = |index: &usize| matches!(conversation.blocks[*index].content, Content::Prompt(_));
        let newest = conversation.turns.iter().rev().take_while(|turn| !turn.blocks.clone().any(is_cut));
        let whole_turns = newest.filter(|turn| turn.number().is_some()).count().min(forecast.turns_after);
        Self { keeps_prompts: !(0..plan.fates.len()).filter(is_prompt).any(is_cut), plan, turns, curve, whole_turns }
    }
}
