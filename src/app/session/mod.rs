//! One open session: the reader's place in it, and the clone being planned.

pub mod find;
mod outline;
pub mod panel;
mod series;
pub mod texts;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use notify::RecommendedWatcher;

pub use self::outline::{Outline, Row, RowKind};
pub use self::series::Series;

use self::find::Find;
use self::panel::Panel;
use self::texts::Texts;
use super::Arrival;
use super::env::Env;
use super::job::Job;
use super::link::{self, TurnEdits};
use super::prompt::Answer;
use super::scroll::Scroll;
use super::watch::Changes;
use crate::export::{self, ExportOptions, Format};
use crate::model::Conversation;
use crate::plan::Planner;
use crate::settings::Setup;
use crate::summarize::Config;
use crate::tokens::{Estimator, Ledger};
use crate::{Progress, Result};

/// A session with everything worked out that a frame needs.
pub struct Loaded {
    pub conversation: Arc<Conversation>,
    pub planner: Planner,
    pub outline: Outline,
    pub title: String,
    pub suggested_budget: u64,
    /// One for each estimator, so that switching is instant.
    counts: Vec<Counted>,
    /// The window size of the settings when it was read.
    window: Option<u64>,
}

pub struct Counted {
    pub ledger: Ledger,
    pub series: Series,
    /// The indexes of the largest blocks.
    pub largest: Vec<usize>,
}

impl Loaded {
    pub fn open(setup: &Setup, config: Config, path: &Path, progress: &Progress) -> Result<Self> {
        let conversation = Arc::new(setup.open(path, progress)?);
        let (planner, outline) = (Planner::with_config(Arc::clone(&conversation), config), Outline::new(&conversation));
        let count = |&estimator| {
            let ledger = Ledger::new(&conversation, estimator);
            Counted { series: Series::new(&outline, &ledger), largest: ledger.largest(&conversation, 6), ledger }
        };
        let counts = Estimator::ALL.iter().map(count).collect();
        Ok(Self {
            title: conversation.display_title(),
            // A session that cannot be cloned needs none.
            suggested_budget: planner.suggested_budget(&Default::default()).unwrap_or(0),
            conversation,
            planner,
            outline,
            counts,
            window: setup.settings.window,
        })
    }

    /// A path without the project's folder.
    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        crate::text::below(path, self.conversation.project_path.as_deref().unwrap_or_default())
    }

    pub fn counted(&self, estimator: Estimator) -> &Counted {
        &self.counts[estimator as usize]
    }
}

pub struct Session {
    pub loaded: Arc<Loaded>,
    pub scroll: Scroll,
    pub texts: Texts,
    /// The folded blocks that the user has opened.
    pub unfolded: HashSet<usize>,
    pub per_turn: bool,
    /// While playing, the time on egui's clock of the next step.
    pub playing: Option<f64>,
    pub find: Option<Find>,
    pub panel: Panel,
    pub edits: TurnEdits,
    /// The turn that was last pinned or dropped, where a range starts.
    pub last_chosen: Option<usize>,
    changes: Changes,
    watcher: Option<RecommendedWatcher>,
    watching: Job<Option<RecommendedWatcher>>,
    reading: Job<Loaded>,
    linking: Job<TurnEdits>,
    exporting: Job<String>,
}

impl Session {
    pub fn new(loaded: Loaded, arrival: Arrival, env: &Env) -> Self {
        let scroll = Scroll::new(loaded.outline.guess_heights(&loaded.conversation));
        let panel = Panel::new(&loaded, env.setup.estimator());
        let (texts, unfolded, per_turn, playing, find, edits, last_chosen) = Default::default();
        let (changes, watcher, watching, reading, linking, exporting) = Default::default();
        let loaded = Arc::new(loaded);
        let mut session = Self {
            loaded,
            scroll,
            texts,
            unfolded,
            per_turn,
            playing,
            find,
            panel,
            edits,
            last_chosen,
            changes,
            watcher,
            watching,
            reading,
            linking,
            exporting,
        };
        match arrival {
            Arrival::ClonePanel => session.panel.open = true,
            Arrival::Turn(turn, text) => {
                session.scroll.to(session.loaded.outline.row_of_turn(turn));
                session.find = text.map(Find::showing);
            }
            Arrival::Start | Arrival::Steps(_) => {}
        }
        session.watch(env);
        session.link(env);
        session
    }

    fn watch(&mut self, env: &Env) {
        let (changes, workers, conversation) =
            (self.changes.clone(), env.workers.clone(), Arc::clone(&self.loaded.conversation));
        self.watching.start(&env.workers, move |_| {
            let path = std::path::absolute(&conversation.path).unwrap_or_default();
            let (stem, id) = (path.file_stem().map(ToOwned::to_owned), conversation.id.clone());
            // A client may go on with the session in another file, which bears its id.
            let is_own = move |changed: &Path| {
                changed
                    .file_stem()
                    .is_some_and(|own| Some(own) == stem.as_deref() || own.to_string_lossy().contains(&id))
            };
            let watcher = changes.watch(&conversation.store.backend().continued_in(&path), &workers, is_own);
            if path.metadata().is_ok_and(|now| now.len() != conversation.size_bytes) {
                changes.note();
            }
            Ok(watcher)
        });
    }

    fn link(&mut self, env: &Env) {
        let (conversation, roots) = (Arc::clone(&self.loaded.conversation), env.roots.clone());
        self.linking.start(&env.workers, move |progress| link::recordings_of(&conversation, &roots, progress));
    }

    pub fn poll(&mut self, env: &mut Env, estimator: Estimator) {
        if let Some(Ok(watcher)) = self.watching.poll() {
            self.watcher = watcher;
        }
        if let Some(Ok(edits)) = self.linking.poll() {
            self.edits = edits;
        }
        env.toasts.extend(self.exporting.poll().map(|outcome| outcome.unwrap_or_else(|error| error.to_string())));
        match self.reading.poll() {
            Some(Ok(loaded)) => self.follow(loaded, env),
            Some(Err(error)) => env.toasts.push(format!("Showing the session as it was: {error}")),
            None if self.reading.is_running() => {}
            None if self.changes.take(&env.workers) || self.panel.window_changed(env, self.loaded.window) => {
                let (setup, config, old) = (env.setup.clone(), env.config(), Arc::clone(&self.loaded.conversation));
                self.reading.start(&env.workers, move |progress| {
                    Loaded::open(&setup, config, &old.store.backend().current_file(&old.path), progress)
                });
            }
            None => {}
        }
        if let Some(block) = self.find.as_mut().and_then(|find| find.poll(&self.loaded, &self.scroll, env)) {
            self.show_block(block);
        }
        self.panel.poll(&self.loaded, env, estimator);
    }

    /// Takes a newer reading of the file. The place and the recipe stay.
    fn follow(&mut self, loaded: Loaded, env: &Env) {
        self.scroll.replace(loaded.outline.guess_heights(&loaded.conversation));
        (self.loaded, self.texts) = (Arc::new(loaded), Texts::default());
        self.find.iter_mut().for_each(Find::outdate);
        self.panel.outdate();
        self.link(env);
    }

    /// The number of the turn at the top of the transcript. At least 1 if there is any.
    pub fn cursor(&self) -> usize {
        let outline = &self.loaded.outline;
        let turn = outline
            .rows
            .get(self.scroll.top_row())
            .or(outline.rows.last())
            .map_or(0, |row| outline.number_at(row.turn));
        turn.max(1).min(outline.turn_count())
    }

    pub fn go_to(&mut self, number: usize) {
        let outline = &self.loaded.outline;
        let turn = outline.turn_index(number.min(outline.turn_count())).filter(|_| number > 1);
        self.scroll.to(turn.map_or(0, |turn| outline.row_of_turn(turn)));
    }

    pub fn show_block(&mut self, block: usize) {
        self.unfolded.insert(block);
        self.scroll.to(self.loaded.outline.row_of_block(block));
    }

    pub fn export(&mut self, format: Format, to: Answer, estimator: Estimator, env: &Env) {
        let loaded = Arc::clone(&self.loaded);
        self.exporting.start(&env.workers, move |_| {
            let (conversation, ledger) = (&loaded.conversation, &loaded.counted(estimator).ledger);
            let warnings = export::check(conversation, ledger, format, &ExportOptions::default())?;
            export::save(conversation, ledger, format, &to.path, to.replace)?;
            Ok([vec![format!("Saved {}", to.path.display())], warnings].concat().join(", but "))
        });
    }
}
