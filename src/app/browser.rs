//! The sessions of one source or of all, and the rows that the grid shows of them.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use notify::RecommendedWatcher;

use super::Visibility;
use super::env::AppEnv;
use super::fullness::Fullness;
use super::job::Job;
use super::session_state::{self, SessionState};
use super::view_settings::ViewSettings;
use super::watch::{ExitWatch, FileChanges};
use crate::archive::Expiry;
use crate::catalog::{self, Detail, Found, Needle, Project, SessionInfo};
use crate::model::SourceKind;
use crate::tokens::Estimator;
use crate::{Error, source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GridColumn {
    Id,
    Title,
    Created,
    Modified,
    Turns,
    TextSize,
    Tokens,
    Fullness,
}

/// Everything that decides which rows show, and in what order.
#[derive(Clone, PartialEq)]
pub struct GridView {
    /// A project's folder name.
    pub project: Option<String>,
    pub filter: String,
    /// The only state that is shown.
    pub state: Option<SessionState>,
    pub column: GridColumn,
    pub descending: bool,
    pub hide_empty: bool,
    pub estimator: Estimator,
    /// The window size of the settings.
    pub window: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct GridRow {
    /// An index of the browser's sessions.
    session: usize,
    /// How deeply the row is nested: 0 for an original, 1 for its clone, and so on.
    pub depth: usize,
}

/// What the listing job sends while it runs, so that the grid fills as it goes.
enum ListingUpdate {
    Watcher(Option<RecommendedWatcher>),
    /// The sources whose folders exist.
    PresentSources(Vec<SourceKind>),
    Projects(Vec<Project>),
    Session(Box<SessionInfo>),
    Expiring(HashMap<PathBuf, Expiry>),
}

pub struct Browser {
    /// `None` lists every source.
    pub source: Option<SourceKind>,
    pub view: GridView,
    /// One for each working folder, however many sources have sessions in it.
    pub projects: Vec<Project>,
    /// What is typed in the project box.
    pub project_search: String,
    /// The working folder of every source's projects, by their folder names.
    project_paths: HashMap<String, String>,
    expiring: HashMap<PathBuf, Expiry>,
    /// The number of sessions in each of [`SessionState::ALL`].
    state_counts: [usize; 3],
    exit_watch: Option<ExitWatch>,
    pub rows: Vec<GridRow>,
    /// An index of `rows`.
    pub selected: Option<usize>,
    pub warnings: Vec<String>,
    /// Why there is no listing.
    pub failure: Option<Error>,
    /// Whether the first listing is still running.
    pub is_first_listing: bool,
    sessions: IndexMap<PathBuf, SessionInfo, foldhash::fast::RandomState>,
    /// The sessions in each project, by its [key](Self::project_key).
    counts: HashMap<String, usize>,
    /// The view that `rows` were made for. `None` when the sessions have changed.
    arranged: Option<GridView>,
    job: Job<Found<SessionInfo>>,
    updates: Option<Receiver<ListingUpdate>>,
    changes: FileChanges,
    watcher: Option<RecommendedWatcher>,
    /// Whether another source may be shown if this one is missing.
    may_switch: bool,
    present_sources: Vec<SourceKind>,
    /// The index in `sessions` of the newest session whose tokens have been counted.
    newest: Option<usize>,
}

impl Browser {
    pub fn new(env: &AppEnv) -> Self {
        let settings = &env.setup.settings;
        if ViewSettings::read(settings).all_sources {
            return Self::for_source(None, env);
        }
        Self {
            may_switch: settings.source.is_none(),
            ..Self::for_source(Some(settings.source.unwrap_or(SourceKind::ALL[0])), env)
        }
    }

    fn for_source(source: Option<SourceKind>, env: &AppEnv) -> Self {
        let settings = &env.setup.settings;
        let project = settings.project.clone();
        let hide_empty = settings.hide_empty;
        let estimator = env.setup.estimator();
        let view = GridView {
            project,
            filter: String::new(),
            state: None,
            column: GridColumn::Modified,
            descending: true,
            hide_empty,
            estimator,
            window: settings.window,
        };
        let mut browser = Self {
            source,
            view,
            projects: Vec::new(),
            project_search: String::new(),
            project_paths: HashMap::default(),
            expiring: HashMap::default(),
            state_counts: [0; 3],
            exit_watch: None,
            rows: Vec::new(),
            selected: None,
            warnings: Vec::new(),
            failure: None,
            is_first_listing: true,
            sessions: IndexMap::default(),
            counts: HashMap::default(),
            arranged: None,
            job: Job::default(),
            updates: None,
            changes: FileChanges::default(),
            watcher: None,
            may_switch: false,
            present_sources: Vec::new(),
            newest: None,
        };
        browser.start_listing(env);
        browser
    }

    pub fn choose_source(&mut self, source: Option<SourceKind>, env: &mut AppEnv) {
        ViewSettings::update(&mut env.setup.settings, |view| view.all_sources = source.is_none());
        env.setup.settings.source = source;
        env.setup.settings.project = None;
        *self = Self { present_sources: std::mem::take(&mut self.present_sources), ..Self::for_source(source, env) };
    }

    /// The sources to choose from. Those past the first few show only where they are in use.
    pub fn sources(&self) -> impl Iterator<Item = SourceKind> {
        const ALWAYS_SHOWN: usize = 2;
        let (usual, others) = SourceKind::ALL.split_at(ALWAYS_SHOWN);
        usual
            .iter()
            .chain(
                others.iter().filter(|source| Some(**source) == self.source || self.present_sources.contains(source)),
            )
            .copied()
    }

    /// The user's newest session in `words` and in `model` tokens, until they have chosen between the two.
    pub fn model_offer(&self, env: &AppEnv) -> Option<[u64; 2]> {
        if env.setup.settings.model_offered || env.setup.estimator() != Estimator::Words {
            return None;
        }
        let tokens = self.sessions.get_index(self.newest?)?.1.tokens?;
        Some([Estimator::Words, Estimator::Model].map(|estimator| tokens.context(estimator)))
    }

    /// Lists quickly, then reads each file whole for its tokens. Both passes fill the grid as they go.
    fn start_listing(&mut self, env: &AppEnv) {
        let (sender, updates) = mpsc::channel();
        let roots = env.roots.clone();
        let source = self.source;
        let changes = self.changes.clone();
        let workers = env.workers.clone();
        let now = env.now().timestamp();
        let backends: Vec<_> = self.listed_sources().flat_map(SourceKind::backends).collect();
        self.updates = Some(updates);
        self.job.start(&env.workers, move |progress| {
            let is_session_file = |path: &Path| {
                path.extension()
                    .is_none_or(|extension| ["json", "jsonl", "yaml"].iter().any(|known| extension == *known))
            };
            let send = |update| {
                // Sending fails if the window has moved on to another listing, which is harmless.
                sender.send(update).ok();
            };
            let watched: Vec<_> = backends.iter().flat_map(|backend| backend.watched(&roots)).collect();
            send(ListingUpdate::Watcher(changes.watch(&watched, &workers, is_session_file)));
            send(ListingUpdate::PresentSources(
                SourceKind::ALL.iter().copied().filter(|source| source.exists(&roots)).collect(),
            ));
            let projects = catalog::projects(&roots, source)?;
            send(ListingUpdate::Projects(projects.items.clone()));
            let arrived = |session: &SessionInfo| send(ListingUpdate::Session(Box::new(session.clone())));
            let listed = catalog::stream(&roots, &projects.items, Detail::Plain, progress, &arrived)?;
            send(ListingUpdate::Expiring(session_state::expiring(&listed.items, &roots, now)));
            let mut found = catalog::stream(&roots, &projects.items, Detail::Tokens, progress, &arrived)?;
            found.warnings.splice(..0, projects.warnings);
            Ok(found)
        });
    }

    pub fn listed_sources(&self) -> impl Iterator<Item = SourceKind> + use<> {
        let only = self.source;
        SourceKind::ALL.iter().copied().filter(move |&source| only.is_none_or(|only| only == source))
    }

    /// Lists again, the next time that the grid is shown.
    pub fn refresh(&self) {
        self.changes.note();
    }

    pub fn poll(&mut self, env: &AppEnv, visibility: Visibility) {
        let selected = self.selected.and_then(|row| Some(self.session(*self.rows.get(row)?).path.clone()));
        let ended = self.job.poll();
        for update in self.updates.iter().flat_map(Receiver::try_iter) {
            match update {
                ListingUpdate::Watcher(watcher) => self.watcher = watcher,
                ListingUpdate::PresentSources(sources) => self.present_sources = sources,
                ListingUpdate::Projects(mut projects) => {
                    self.project_paths =
                        projects.iter().map(|project| (project.folder.clone(), project.path.clone())).collect();
                    if self.source.is_none() {
                        let mut seen = HashSet::default();
                        projects.retain(|project| seen.insert(project.path.clone()));
                    }
                    self.projects = projects;
                }
                ListingUpdate::Expiring(expiring) => self.expiring = expiring,
                ListingUpdate::Session(mut session) => {
                    session.tokens = session.tokens.or_else(|| self.sessions.get(&session.path)?.tokens);
                    self.sessions.insert(session.path.clone(), *session);
                }
            }
            self.arranged = None;
        }
        if let Some(ended) = ended {
            if ended.is_err()
                && self.may_switch
                && let Some(&other) = self.present_sources.iter().find(|&&other| Some(other) != self.source)
            {
                *self = Self::for_source(Some(other), env);
                return;
            }
            self.failure = ended.as_ref().err().cloned();
            let (sessions, warnings) = ended.map(|found| (found.items, found.warnings)).unwrap_or_default();
            let running = sessions.iter().filter(|session| session.running).filter_map(|session| {
                Some((source::store_named(&session.format)?, session.session_id.clone(), session.path.clone()))
            });
            self.exit_watch = self.changes.watch_for_exit(running.collect(), env);
            self.sessions = sessions.into_iter().map(|session| (session.path.clone(), session)).collect();
            self.warnings = warnings;
            self.arranged = None;
            self.is_first_listing = false;
            self.may_switch = false;
        }
        if visibility == Visibility::Shown && !self.job.is_running() && self.changes.take(&env.workers) {
            self.start_listing(env);
        }
        self.view.estimator = env.setup.estimator();
        self.view.window = env.setup.settings.window;
        if self.arranged.as_ref() != Some(&self.view) {
            self.arrange();
            self.selected = selected.and_then(|path| self.rows.iter().position(|&row| self.session(row).path == path));
        }
    }

    pub fn progress(&self) -> Option<&crate::Progress> {
        if self.is_first_listing { self.job.progress() } else { None }
    }

    pub fn session(&self, row: GridRow) -> &SessionInfo {
        &self.sessions[row.session]
    }

    pub fn session_count(&self) -> usize {
        self.sessions.len()
    }

    pub fn count_in(&self, project: &Project) -> usize {
        self.counts.get(self.project_key(&project.folder)).copied().unwrap_or(0)
    }

    /// What tells a project from others. Each source has its own name for a folder, so across sources only the path can.
    fn project_key<'a>(&'a self, folder: &'a str) -> &'a str {
        self.project_paths.get(folder).filter(|_| self.source.is_none()).map_or(folder, String::as_str)
    }

    pub fn is_in_state(&self, session: &SessionInfo, state: SessionState) -> bool {
        match state {
            SessionState::Running => session.running,
            SessionState::Expiring => self.expiring.contains_key(&session.path),
            SessionState::Archived => session.archived,
        }
    }

    pub fn count_in_state(&self, state: SessionState) -> usize {
        self.state_counts[state as usize]
    }

    pub fn project(&self) -> Option<&Project> {
        self.projects.iter().find(|project| self.view.project.as_ref() == Some(&project.folder))
    }

    /// Updates the figures that depend on the sessions alone, and not on the view.
    fn recount(&mut self) {
        let mut counts = HashMap::default();
        for session in self.sessions.values() {
            *counts.entry(self.project_key(&session.project).to_owned()).or_default() += 1;
        }
        self.counts = counts;
        self.state_counts = SessionState::ALL
            .map(|state| self.sessions.values().filter(|session| self.is_in_state(session, state)).count());
        let sessions = self.sessions.values().enumerate();
        let with_tokens = sessions.filter(|(_, session)| session.turn_count > 0 && session.tokens.is_some());
        self.newest = with_tokens.max_by_key(|(_, session)| session.last_modified_at).map(|(index, _)| index);
    }

    /// Filters, sorts and nests the sessions into rows.
    fn arrange(&mut self) {
        if self.arranged.is_none() {
            self.recount();
        }
        let view = &self.view;
        let needle = Needle::new(self.view.filter.trim()).ok();
        let project = self.project();
        let is_shown = |session: &SessionInfo| {
            let texts = [&session.title, &session.first_message, &session.session_id, &session.project_path];
            project.is_none_or(|project| self.project_key(&session.project) == self.project_key(&project.folder))
                && view.state.is_none_or(|state| self.is_in_state(session, state))
                && !(view.hide_empty && session.first_message == crate::model::NO_MESSAGES)
                && needle.as_ref().is_none_or(|needle| texts.into_iter().any(|text| needle.find(text).is_some()))
        };
        let mut shown: Vec<usize> = (0..self.sessions.len()).filter(|&index| is_shown(&self.sessions[index])).collect();
        shown.sort_by(|&a, &b| view.compare(&self.sessions[a], &self.sessions[b]));
        let mut rows = self.nest(&shown);
        if matches!(view.column, GridColumn::Created | GridColumn::Modified) {
            rows = self.by_newest_member(&rows);
        }
        self.rows = rows;
        self.arranged = Some(self.view.clone());
    }

    /// Sorts whole families, so that a new clone of an old session is not buried with it.
    fn by_newest_member(&self, rows: &[GridRow]) -> Vec<GridRow> {
        let time = |row: &GridRow| match self.view.column {
            GridColumn::Created => self.session(*row).created_at,
            _ => self.session(*row).last_modified_at,
        };
        let mut families: Vec<_> =
            rows.chunk_by(|_, next| next.depth > 0).map(|family| (family.iter().map(time).max(), family)).collect();
        families.sort_by(|(a, _), (b, _)| if self.view.descending { b.cmp(a) } else { a.cmp(b) });
        families.into_iter().flat_map(|(_, family)| family).copied().collect()
    }

    /// Puts each clone under its original, where that is shown.
    fn nest(&self, shown: &[usize]) -> Vec<GridRow> {
        let by_id: HashMap<&str, usize> =
            shown.iter().map(|&index| (self.sessions[index].session_id.as_str(), index)).collect();
        let mut clones = HashMap::<usize, Vec<usize>>::default();
        let mut pending = Vec::new();
        for &session in shown.iter().rev() {
            match self.sessions[session].cloned_from.as_deref().and_then(|id| by_id.get(id)) {
                Some(&original) if original != session => clones.entry(original).or_default().push(session),
                _ => pending.push(GridRow { session, depth: 0 }),
            }
        }
        let mut rows = Vec::with_capacity(shown.len());
        while let Some(row) = pending.pop() {
            rows.push(row);
            pending.extend(
                clones
                    .remove(&row.session)
                    .into_iter()
                    .flatten()
                    .map(|session| GridRow { session, depth: row.depth + 1 }),
            );
        }
        // Only renamed files can make a ring of clones.
        rows.extend(clones.into_values().flatten().map(|session| GridRow { session, depth: 0 }));
        rows
    }
}

impl GridView {
    fn compare(&self, a: &SessionInfo, b: &SessionInfo) -> Ordering {
        fn folded(session: &SessionInfo) -> impl Iterator<Item = char> {
            session.title.chars().flat_map(char::to_lowercase)
        }
        let tokens = |session: &SessionInfo| session.tokens.map(|tokens| tokens.context(self.estimator));
        let order = match self.column {
            GridColumn::Id => a.session_id.cmp(&b.session_id),
            GridColumn::Title => folded(a).cmp(folded(b)),
            GridColumn::Created => a.created_at.cmp(&b.created_at),
            GridColumn::Modified => a.last_modified_at.cmp(&b.last_modified_at),
            GridColumn::Turns => a.turn_count.cmp(&b.turn_count),
            GridColumn::TextSize => a.size_bytes.cmp(&b.size_bytes),
            GridColumn::Tokens => tokens(a).cmp(&tokens(b)),
            GridColumn::Fullness => {
                let share = |session| self.fullness(session).map(Fullness::share);
                share(a).partial_cmp(&share(b)).unwrap_or(Ordering::Equal)
            }
        };
        let order = if self.descending { order.reverse() } else { order };
        order.then_with(|| a.session_id.cmp(&b.session_id))
    }

    pub fn fullness(&self, session: &SessionInfo) -> Option<Fullness> {
        let listed = session.tokens?;
        Some(Fullness {
            tokens: if session.turn_count == 0 { 0 } else { listed.context(Estimator::Model) },
            window: self.window.unwrap_or(listed.window),
            compacts_at: match self.window {
                // The listing knows only the model's own window.
                Some(window) => listed
                    .compacts_at
                    .and(source::store_named(&session.format))
                    .map(|store| (store.compacts_at)(window)),
                None => listed.compacts_at,
            },
            is_guess: self.window.is_none() && !listed.window_stated,
        })
    }

    /// Sorts by a column, or turns its order round.
    pub fn sort_by(&mut self, column: GridColumn) {
        self.descending = if self.column == column {
            !self.descending
        } else {
            !matches!(column, GridColumn::Id | GridColumn::Title)
        };
        self.column = column;
    }
}
