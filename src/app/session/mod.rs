//! One open session: the reader's place in it, and the clone being planned.

pub mod chart;
pub mod find;
mod loaded;
pub mod names;
mod outline;
pub mod panel;
pub mod pictures;
mod place;
pub mod preview;
pub mod rail;
pub mod remains;
pub mod rows;
pub mod series;
pub mod texts;
pub mod verdict;
pub mod wish;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use notify::RecommendedWatcher;

use self::chart::Chart;
use self::find::Find;
pub use self::loaded::Loaded;
use self::panel::Panel;
use self::pictures::Pictures;
use self::rail::Rail;
use self::rows::{Filter, Rows};
use self::texts::Texts;
use self::wish::{Pick, Wish};
use super::Arrival;
use super::env::Env;
use super::job::Job;
use super::link::{self, TurnEdits};
use super::prompt::Answer;
use super::scroll::Scroll;
use super::watch::Changes;
use crate::export::{self, ExportOptions, Format};
use crate::tokens::Estimator;
use crate::{Error, text};

pub struct Session {
    pub loaded: Arc<Loaded>,
    /// The filter that was asked for. `rows` catch up with it.
    pub filter: Filter,
    pub rows: Arc<Rows>,
    pub scroll: Scroll,
    /// An index of `rows`: the one that keys act on.
    pub current: usize,
    /// The index of the current step.
    pub step: usize,
    pub texts: Texts,
    pub pictures: Pictures,
    /// The folded blocks that the user has opened.
    pub unfolded: HashSet<usize>,
    pub chart: Chart,
    pub rail: Rail,
    /// While playing, the time on egui's clock of the next step.
    pub playing: Option<f64>,
    pub find: Option<Find>,
    pub panel: Panel,
    pub edits: TurnEdits,
    pub export_options: ExportOptions,
    /// The turn that was last pinned or dropped, where a range starts.
    pub last_chosen: Option<usize>,
    /// The settings' window size for which the session was last read, whether or not that worked.
    read_for_window: Option<u64>,
    changes: Changes,
    watcher: Option<RecommendedWatcher>,
    watching: Job<Option<RecommendedWatcher>>,
    reading: Job<(Loaded, Rows)>,
    filtering: Job<Rows>,
    linking: Job<TurnEdits>,
    exporting: Job<String>,
}

impl Session {
    pub fn new(loaded: Loaded, wish: Wish, arrival: Arrival, env: &Env) -> Self {
        let mut session = Self {
            filter: Filter::All,
            rows: Arc::clone(&loaded.rows),
            scroll: Scroll::new(loaded.rows.heights()),
            read_for_window: loaded.window,
            loaded: Arc::new(loaded),
            current: 0,
            step: 0,
            texts: Texts::default(),
            pictures: Pictures::default(),
            unfolded: HashSet::default(),
            chart: Chart::default(),
            rail: Rail::default(),
            playing: None,
            find: None,
            panel: Panel::new(wish),
            edits: TurnEdits::default(),
            export_options: ExportOptions::default(),
            last_chosen: None,
            changes: Changes::default(),
            watcher: None,
            watching: Job::default(),
            reading: Job::default(),
            filtering: Job::default(),
            linking: Job::default(),
            exporting: Job::default(),
        };
        session.go_to_end();
        match arrival {
            Arrival::ClonePanel => session.panel.open = true,
            Arrival::Turn(turn) => session.go_to_turn(turn),
            Arrival::Hit(turn, words) => {
                session.go_to_turn(turn);
                session.find = Some(Find::of_hit(turn, words));
            }
            Arrival::Cut(number) => {
                if let Some(block) = session.loaded.planner.block_of_cut(number) {
                    session.show_block(block.0);
                }
            }
            Arrival::Usual | Arrival::Steps(_) => {}
        }
        session.watch(env);
        session.link(env);
        session
    }

    fn watch(&mut self, env: &Env) {
        let changes = self.changes.clone();
        let workers = env.workers.clone();
        let conversation = Arc::clone(&self.loaded.conversation);
        self.watching.start(&env.workers, move |_| {
            let path = std::path::absolute(&conversation.path).unwrap_or_default();
            let stem = path.file_stem().map(ToOwned::to_owned);
            let id = conversation.id.clone();
            // A client may go on with the session in another file, which bears its id.
            let is_own = move |changed: &Path| {
                changed
                    .file_stem()
                    .is_some_and(|own| Some(own) == stem.as_deref() || own.to_string_lossy().contains(&id))
            };
            let watcher = changes.watch(&conversation.store.backend().continuation_folders(&path), &workers, is_own);
            if path.metadata().is_ok_and(|now| now.len() != conversation.size_bytes) {
                changes.note();
            }
            Ok(watcher)
        });
    }

    fn link(&mut self, env: &Env) {
        let conversation = Arc::clone(&self.loaded.conversation);
        let roots = env.roots.clone();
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
            Some(Ok((loaded, rows))) => self.follow(loaded, rows, env),
            Some(Err(error)) => env.toasts.push(format!("Showing the session as it was: {error}")),
            None if self.reading.is_running() => {}
            None if self.changes.take(&env.workers) || self.read_for_window != env.setup.settings.window => {
                self.read_for_window = env.setup.settings.window;
                let setup = env.setup.clone();
                let config = env.config();
                let old = Arc::clone(&self.loaded.conversation);
                let filter = self.filter.clone();
                self.reading.start(&env.workers, move |progress| {
                    let loaded = Loaded::open(&setup, config, &old.store.backend().current_file(&old.path), progress)?;
                    let rows = Rows::new(&loaded.conversation, &filter);
                    Ok((loaded, rows))
                });
            }
            None => {}
        }
        self.poll_filter(env);
        let place = self.place();
        if let Some(block) = self.find.as_mut().and_then(|find| find.poll(&self.loaded, place, env)) {
            self.show_block(block);
        }
        self.rail.poll(&self.loaded, estimator, self.turn(), env);
        self.panel.poll(&self.loaded, env);
    }

    /// The block at or after the current row.
    fn place(&self) -> usize {
        self.rows.all.get(self.current).map_or(0, |row| row.block)
    }

    fn poll_filter(&mut self, env: &Env) {
        if let Some(Ok(rows)) = self.filtering.poll() {
            let place = self.place();
            self.scroll.replace(rows.heights());
            self.rows = Arc::new(rows);
            self.jump(self.rows.at_or_after(place));
        }
        if self.filter != self.rows.filter && !self.filtering.is_running() {
            let conversation = Arc::clone(&self.loaded.conversation);
            let filter = self.filter.clone();
            self.filtering.start(&env.workers, move |_| Ok(Rows::new(&conversation, &filter)));
        }
    }

    /// Takes a newer reading of the file. The recipe stays, and so does the place, unless that is the end.
    fn follow(&mut self, loaded: Loaded, rows: Rows, env: &Env) {
        let was_at_end = self.scroll.is_following() && self.current == self.rows.last();
        self.filtering.abandon();
        self.scroll.replace(rows.heights());
        self.loaded = Arc::new(loaded);
        self.rows = Arc::new(rows);
        self.texts = Texts::default();
        self.pictures = Pictures::default();
        if was_at_end {
            self.go_to_end();
        } else {
            self.select(self.current.min(self.rows.last()));
        }
        if let Some(find) = &mut self.find {
            find.outdate();
        }
        self.rail.outdate();
        self.panel.outdate();
        self.link(env);
    }

    /// Keeps, cuts or drops blocks by hand, and shows what comes of it.
    pub fn pick(&mut self, pick: Pick, blocks: &[usize], env: &mut Env) {
        if self.panel.wish.pick(pick, blocks, &self.loaded) {
            self.panel.open = true;
        } else {
            env.toasts.push("The clone does not hold that in any case".to_owned());
        }
    }

    /// Goes to one of the plan's cuts, by its place in the review.
    pub fn review(&mut self, place: usize) {
        let Some(preview) = self.panel.shown() else { return };
        if let Some(block) = preview.review.get(place).map(|&cut| preview.plan.cuts[cut].block.0) {
            self.panel.reviewed = Some(place);
            self.show_block(block);
        }
    }

    pub fn export(&mut self, format: Format, to: Answer, estimator: Estimator, env: &Env) {
        let loaded = Arc::clone(&self.loaded);
        let options = self.export_options.clone();
        self.exporting.start(&env.workers, move |_| {
            let conversation = &loaded.conversation;
            let ledger = &loaded.counted(estimator).ledger;
            let count = conversation.turn_count();
            if options.turns.as_ref().is_some_and(|turns| !(1..=count).any(|turn| turns.contains(turn))) {
                let held = text::count(count, "turn");
                return Err(Error::invalid(format!("Nothing was saved: the session has {held}, and none was chosen")));
            }
            export::save_with(conversation, ledger, format, &options, &to.path, to.replace)?;
            let mut message = format!("Saved {}", to.path.display());
            if let secrets @ 1.. = export::count_secrets(conversation, ledger, format, &options) {
                message +=
                    &format!(". It holds {}, which \"Redact secrets\" replaces", text::count(secrets, "likely secret"));
            }
            message.extend(export::rewound(conversation).map(|prompts| format!(". It leaves out {prompts}")));
            Ok(message)
        });
    }
}
