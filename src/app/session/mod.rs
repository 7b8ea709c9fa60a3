//! One open session: the reader's place in it, and the clone being planned.

pub mod bands;
pub mod chart;
pub mod choices;
pub mod compactions;
pub mod fate_badge;
pub mod find;
pub mod kept_lines;
pub mod labels;
mod loaded;
mod navigation;
mod outline;
pub mod panel;
pub mod pictures;
pub mod preview;
pub mod rail;
pub mod rows;
pub mod series;
pub mod texts;
mod usage;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use notify::RecommendedWatcher;

use self::chart::ChartView;
use self::choices::{BlockChoice, CloneChoices};
use self::find::FindBar;
pub use self::loaded::LoadedSession;
use self::panel::ClonePanel;
use self::pictures::PictureCache;
use self::rail::Rail;
use self::rows::{TranscriptFilter, TranscriptRows};
use self::texts::TextCache;
use self::usage::UsageSummary;
use super::OpenAt;
use super::env::AppEnv;
use super::job::Job;
use super::path_prompt::ChosenPath;
use super::recording_links::{self, TurnEdits};
use super::scroll::ScrollPosition;
use super::view_settings::ViewSettings;
use super::watch::{ExitWatch, FileChanges};
use crate::app::errors::error_text;
use crate::export::{self, ExportOptions, Format};
use crate::model::{BlockIndex, TurnNumber};
use crate::tokens::Estimator;
use crate::{Error, catalog, text};

/// The methods that move the reader are in `navigation`.
pub struct SessionView {
    pub loaded: Arc<LoadedSession>,
    /// The filter that was asked for. `rows` catch up with it.
    pub filter: TranscriptFilter,
    pub rows: Arc<TranscriptRows>,
    pub scroll: ScrollPosition,
    /// An index of `rows`: the one that keys act on.
    pub current: usize,
    /// The index of the current step.
    pub step: usize,
    pub texts: TextCache,
    pub pictures: PictureCache,
    /// The folded blocks that the user has opened.
    pub unfolded: HashSet<BlockIndex>,
    pub chart: ChartView,
    pub rail: Rail,
    /// While playing, the time on egui's clock of the next step.
    pub playing: Option<f64>,
    pub find: Option<FindBar>,
    pub panel: ClonePanel,
    pub usage: UsageSummary,
    pub came_from_usage: bool,
    /// The recordings that saw the edits of this session's turns.
    pub edits: TurnEdits,
    pub export_options: ExportOptions,
    /// The turn that was last pinned or dropped, where a range starts.
    pub last_chosen: Option<TurnNumber>,
    /// The settings' window size for which the session was last read, whether or not that worked.
    read_for_window: Option<u64>,
    changes: FileChanges,
    watcher: Option<RecommendedWatcher>,
    exit_watch: Option<ExitWatch>,
    watching: Job<Option<RecommendedWatcher>>,
    reading: Job<(LoadedSession, TranscriptRows)>,
    filtering: Job<TranscriptRows>,
    linking: Job<TurnEdits>,
    exporting: Job<String>,
}

impl SessionView {
    pub fn new(loaded: LoadedSession, choices: CloneChoices, open_at: OpenAt, env: &AppEnv) -> Self {
        let mut session = Self {
            filter: TranscriptFilter::All,
            rows: Arc::clone(&loaded.rows),
            scroll: ScrollPosition::new(loaded.rows.heights()),
            read_for_window: loaded.window,
            panel: if loaded.can_clone() { ClonePanel::new(choices) } else { ClonePanel::locked() },
            usage: UsageSummary::default(),
            came_from_usage: matches!(open_at, OpenAt::Costs),
            loaded: Arc::new(loaded),
            current: 0,
            step: 0,
            texts: TextCache::default(),
            pictures: PictureCache::default(),
            unfolded: HashSet::default(),
            chart: ChartView::default(),
            rail: Rail::default(),
            playing: None,
            find: None,
            edits: TurnEdits::default(),
            export_options: ExportOptions::default(),
            last_chosen: None,
            changes: FileChanges::default(),
            watcher: None,
            exit_watch: None,
            watching: Job::default(),
            reading: Job::default(),
            filtering: Job::default(),
            linking: Job::default(),
            exporting: Job::default(),
        };
        session.chart.is_folded = ViewSettings::read(&env.setup.settings).chart_folded;
        session.go_to_end();
        match open_at {
            OpenAt::ClonePanel => session.panel.open(),
            OpenAt::Costs => {
                session.rail.by_cost = true;
                session.rail.wanted = Some(true);
            }
            OpenAt::Turn(turn) => session.go_to_turn(turn),
            OpenAt::SearchHit(turn, words) => {
                session.go_to_turn(turn);
                session.find = Some(FindBar::from_search_hit(turn, words));
            }
            OpenAt::Cut(number) => {
                if let Some(block) = session.loaded.planner.block_of_cut(number) {
                    session.show_block(block);
                }
            }
            OpenAt::Default | OpenAt::Steps(_) => {}
        }
        // A subagent is shown as its parent had read it.
        if session.loaded.parent_title.is_none() {
            session.watch(env);
        }
        session.watch_for_exit(env);
        session.find_recordings(env);
        session
    }

    fn watch(&mut self, env: &AppEnv) {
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

    fn watch_for_exit(&mut self, env: &AppEnv) {
        let conversation = &self.loaded.conversation;
        let running =
            conversation.is_running.then(|| (conversation.store, conversation.id.clone(), conversation.path.clone()));
        self.exit_watch = self.changes.watch_for_exit(running.into_iter().collect(), env);
    }

    fn find_recordings(&mut self, env: &AppEnv) {
        let conversation = Arc::clone(&self.loaded.conversation);
        let roots = env.roots.clone();
        self.linking
            .start(&env.workers, move |progress| recording_links::edits_by_turn(&conversation, &roots, progress));
    }

    pub fn poll(&mut self, env: &mut AppEnv, estimator: Estimator) {
        if let Some(Ok(watcher)) = self.watching.poll() {
            self.watcher = watcher;
        }
        if let Some(Ok(edits)) = self.linking.poll() {
            self.edits = edits;
        }
        if let Some(result) = self.exporting.poll() {
            env.toast_result(result);
        }
        self.poll_reload(env);
        self.poll_filter(env);
        let reader_at = self.nearest_block();
        if let Some(find) = &mut self.find
            && let Some(block) = find.poll(&self.loaded, reader_at, env)
        {
            self.show_block(block);
        }
        self.rail.poll(&self.loaded, estimator, self.turn(), env);
        self.panel.poll(&self.loaded, env);
        self.usage.poll(&self.loaded, env);
        self.follow_review();
        ViewSettings::update(&mut env.setup.settings, |view| view.chart_folded = self.chart.is_folded);
    }

    /// Keeping a cut takes it off the review's list. The transcript then goes to the one that has taken its place.
    fn follow_review(&mut self) {
        let Some(preview) = self.panel.preview().filter(|_| self.panel.view == panel::PanelView::Review) else {
            return;
        };
        let position = self.panel.review_position.min(preview.review.len().saturating_sub(1));
        if preview.review.get(position).map(|&cut| preview.plan.cuts[cut].block) != self.panel.reviewed_block {
            self.review_cut(position);
        }
    }

    /// The block at or after the current row.
    fn nearest_block(&self) -> BlockIndex {
        self.rows.all.get(self.current).map_or(BlockIndex(0), |row| row.block)
    }

    /// Reads the session again when its file, or the context window in the settings, has changed.
    fn poll_reload(&mut self, env: &mut AppEnv) {
        match self.reading.poll() {
            Some(Ok((loaded, rows))) => self.replace_loaded(loaded, rows, env),
            Some(Err(error)) => env.toasts.push(format!("Showing the session as it was: {}", error_text(&error))),
            None => {}
        }
        if self.reading.is_running() || self.loaded.parent_title.is_some() {
            return;
        }
        if self.changes.take(&env.workers) || self.read_for_window != env.setup.settings.window {
            self.read_for_window = env.setup.settings.window;
            let setup = env.setup.clone();
            let config = env.summary_config();
            let old = Arc::clone(&self.loaded.conversation);
            let filter = self.filter.clone();
            self.reading.start(&env.workers, move |progress| {
                let loaded =
                    LoadedSession::open(&setup, config, &old.store.backend().current_file(&old.path), progress)?;
                let rows = TranscriptRows::new(&loaded.conversation, &filter);
                Ok((loaded, rows))
            });
        }
    }

    fn poll_filter(&mut self, env: &AppEnv) {
        if let Some(Ok(rows)) = self.filtering.poll() {
            let reader_at = self.nearest_block();
            self.scroll.replace(rows.heights());
            self.rows = Arc::new(rows);
            self.jump(self.rows.at_or_after(reader_at));
        }
        if self.filter != self.rows.filter && !self.filtering.is_running() {
            let conversation = Arc::clone(&self.loaded.conversation);
            let filter = self.filter.clone();
            self.filtering.start(&env.workers, move |_| Ok(TranscriptRows::new(&conversation, &filter)));
        }
    }

    /// Takes a newer reading of the file. The recipe stays, and so does the place, unless that is the end.
    fn replace_loaded(&mut self, loaded: LoadedSession, rows: TranscriptRows, env: &AppEnv) {
        let was_at_end = self.scroll.is_following() && self.current == self.rows.last();
        self.filtering.abandon();
        self.scroll.replace(rows.heights());
        self.loaded = Arc::new(loaded);
        self.rows = Arc::new(rows);
        self.texts = TextCache::default();
        self.pictures = PictureCache::default();
        if was_at_end {
            self.go_to_end();
        } else {
            self.select(self.current.min(self.rows.last()));
        }
        if let Some(find) = &mut self.find {
            find.invalidate();
        }
        self.rail.invalidate();
        self.usage.invalidate();
        self.panel.invalidate();
        self.watch_for_exit(env);
        self.find_recordings(env);
    }

    /// Keeps, cuts or drops blocks by hand, and shows what comes of it.
    pub fn choose_blocks(&mut self, choice: BlockChoice, blocks: &[BlockIndex], env: &mut AppEnv) {
        if !self.loaded.can_clone() {
            return;
        }
        if !blocks.iter().any(|&block| self.panel.choices.can_choose(&self.loaded, block)) {
            env.toasts.push("Clones leave that out in any case".to_owned());
            return;
        }
        match choice {
            BlockChoice::Keep => self.panel.open(),
            BlockChoice::Cut | BlockChoice::Drop => self.panel.open_for_removal(),
        }
        self.panel.choices.toggle_blocks(choice, blocks, &self.loaded);
    }

    /// Shows the review, at its first cut.
    pub fn start_review(&mut self) {
        self.panel.view = panel::PanelView::Review;
        self.review_cut(0);
    }

    /// Goes to one of the plan's cuts, by its position in the review.
    pub fn review_cut(&mut self, position: usize) {
        let Some(preview) = self.panel.preview() else { return };
        if let Some(&cut) = preview.review.get(position) {
            self.panel.review_position = position;
            self.panel.reviewed_block = Some(preview.plan.cuts[cut].block);
            self.show_block(preview.plan.cuts[cut].block);
        }
    }

    pub fn export(&mut self, format: Format, to: ChosenPath, estimator: Estimator, env: &AppEnv) {
        let loaded = Arc::clone(&self.loaded);
        let options = self.export_options.clone();
        let roots = env.setup.roots();
        self.exporting.start(&env.workers, move |_| {
            let conversation = &loaded.conversation;
            let ledger = &loaded.token_counts(estimator).ledger;
            let count = conversation.turn_count();
            if options.turns.as_ref().is_some_and(|turns| !(1..=count).any(|turn| turns.contains(turn))) {
                let held = text::count(count, "turn");
                return Err(Error::invalid(format!("Nothing was saved: the session has {held}, and none was chosen")));
            }
            catalog::check_output(conversation, &roots, &to.path, to.replace)?;
            export::save_with(conversation, ledger, format, &options, &to.path, to.replace)?;
            let mut message = format!("Saved {}", to.path.display());
            let secrets = export::count_secrets(conversation, ledger, format, &options);
            if secrets > 0 {
                message +=
                    &format!(". It holds {}, which \"Redact secrets\" replaces", text::count(secrets, "likely secret"));
            }
            if let Some(prompts) = export::rewound(conversation) {
                message += &format!(". It leaves out {prompts}");
            }
            Ok(message)
        });
    }
}
