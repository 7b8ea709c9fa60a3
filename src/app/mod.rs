//! The window's state and its background work. It knows no widgets.

mod archive;
mod async_cache;
pub mod browser;
pub mod clone_dialog;
pub mod env;
pub mod errors;
pub mod fullness;
pub mod heights;
pub mod job;
pub mod palette;
pub mod path_prompt;
pub mod plugins;
mod recording_links;
pub mod recordings;
pub mod resume;
pub mod scroll;
pub mod session;
pub mod session_state;
pub mod settings_dialog;
pub mod syntax;
pub mod usage;
pub mod view_settings;
mod watch;

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;

use self::browser::Browser;
use self::clone_dialog::{CloneDialog, CloneDialogMode};
use self::env::{AppEnv, SessionOwner};
use self::job::Job;
use self::palette::SearchPalette;
use self::path_prompt::{ChosenPath, PathPrompt, PathPurpose};
use self::recordings::Recordings;
use self::recordings::player::{LoadedRecording, Player};
use self::resume::Resume;
use self::session::choices::CloneChoices;
use self::session::{LoadedSession, SessionView};
use self::settings_dialog::SettingsDialog;
use self::usage::UsageScreen;
use crate::app::errors::error_text;
use crate::demo::Scratch;
use crate::model::{BlockIndex, SourceKind, TurnNumber};
use crate::settings::Setup;
use crate::tokens::Estimator;
use crate::{Error, catalog, recording};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MainTab {
    Sessions,
    Usage,
    Recordings,
}

/// Whether a list is on the screen. A hidden list is not read again when its files change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    Hidden,
}

/// What one screen asks of the window as a whole.
pub enum AppAction {
    /// Opens a session or a recording, told apart by content.
    Open(PathBuf, OpenAt),
    /// Opens the work of the subagent that a call of the open session started.
    OpenSubagent(BlockIndex),
    /// Leaves the open session, subagent or recording.
    Back,
    /// Asks the user for a path, and suggests one.
    AskForPath(PathPurpose, PathBuf),
    /// Shows what can be done with one of our clones.
    ShowClone(PathBuf, CloneDialogMode),
    /// Gets the user back to work in a session that is not open.
    Resume(PathBuf),
    /// Keeps a copy of a session in the archive.
    Archive(PathBuf, SourceKind),
    /// Gives an entry of the archive back to its client.
    Restore(PathBuf),
    Search,
    Settings,
    EnterDemo,
    LeaveDemo,
    /// Shows a list of warnings.
    ShowWarnings(Vec<String>),
}

/// Where to begin in what is opened.
#[derive(Debug, Clone, Default)]
pub enum OpenAt {
    #[default]
    Default,
    ClonePanel,
    /// The items, ranked by what they cost. The Usage screen opens a session so, and going back leads there again.
    Costs,
    Turn(TurnNumber),
    /// A turn, and the words that a search found there.
    SearchHit(TurnNumber, String),
    /// The block that a clone holds as the cut of this number.
    Cut(u32),
    /// The steps of a recording that a turn made.
    Steps(Range<usize>),
}

enum OpenedFile {
    Session(Box<LoadedSession>),
    Subagent(Box<LoadedSession>),
    Recording(Box<LoadedRecording>),
}

/// Everything that the window shows. `ui` draws it, and `poll` brings it up to date once in each frame.
pub struct AppState {
    pub env: AppEnv,
    pub tab: MainTab,
    pub browser: Browser,
    pub session: Option<SessionView>,
    /// While `session` is a subagent's, the sessions that lead to it, the outermost first.
    pub parents: Vec<SessionView>,
    pub usage: UsageScreen,
    pub recordings: Recordings,
    pub palette: Option<SearchPalette>,
    pub settings_dialog: Option<SettingsDialog>,
    pub path_prompt: Option<PathPrompt>,
    pub clone_dialog: Option<CloneDialog>,
    /// A title and its lines, for a dialog.
    pub message: Option<(&'static str, Vec<String>)>,
    /// The clone choices of the sessions that the user has left, by session id.
    saved_choices: HashMap<String, CloneChoices>,
    opening: Job<(OpenedFile, OpenAt)>,
    resuming: Job<Resume>,
    demo_job: Job<Scratch>,
    /// While the demo shows in place of the user's own sessions: its folder, and what to go back to.
    demo: Option<(Scratch, Setup)>,
}

impl AppState {
    pub fn new(env: AppEnv) -> Self {
        let warnings = &env.setup.warnings;
        let message = (!warnings.is_empty()).then(|| ("The settings could not be read", warnings.clone()));
        let browser = Browser::new(&env);
        let recordings = Recordings::default();
        Self {
            env,
            tab: MainTab::Sessions,
            browser,
            session: None,
            parents: Vec::new(),
            usage: UsageScreen::default(),
            recordings,
            palette: None,
            settings_dialog: None,
            path_prompt: None,
            message,
            clone_dialog: None,
            saved_choices: HashMap::default(),
            opening: Job::default(),
            resuming: Job::default(),
            demo_job: Job::default(),
            demo: None,
        }
    }

    /// The estimator of every number on the screen.
    pub fn estimator(&self) -> Estimator {
        if self.is_planning_clone() { Estimator::Model } else { self.env.setup.estimator() }
    }

    /// Whether the clone panel is on the screen. It puts the `model` estimator in force.
    pub fn is_planning_clone(&self) -> bool {
        self.tab == MainTab::Sessions && self.session.as_ref().is_some_and(|session| session.panel.is_open())
    }

    /// The progress of the file, or the demo, that is being opened.
    pub fn opening(&self) -> Option<&crate::Progress> {
        self.opening.progress().or(self.demo_job.progress())
    }

    /// Whether another screen is on its way, for which keys that are typed now are meant.
    pub fn is_changing_screen(&self) -> bool {
        self.opening.is_running() || self.palette.as_ref().is_some_and(SearchPalette::is_leaving)
    }

    fn leave_session(&mut self) {
        // Subagents have no clone choices, so only the outermost session's are saved.
        let shown = self.session.take();
        if let Some(session) = std::mem::take(&mut self.parents).into_iter().next().or(shown) {
            self.saved_choices.insert(session.loaded.conversation.id.clone(), session.panel.choices);
        }
    }

    /// The user's own setup, also while the demo stands in for it.
    pub fn own_setup(&self) -> &Setup {
        self.demo.as_ref().map_or(&self.env.setup, |(_, own)| own)
    }

    pub fn can_leave_demo(&self) -> bool {
        self.demo.is_some()
    }

    pub fn act(&mut self, action: AppAction) {
        match action {
            AppAction::Open(path, open_at) => self.open(path, open_at),
            AppAction::OpenSubagent(call) => self.open_subagent(call),
            AppAction::Back if self.opening.is_running() => self.opening.abandon(),
            AppAction::Back if self.tab == MainTab::Sessions => self.go_back_from_session(),
            AppAction::Back => {
                let player = self.recordings.player.take();
                if player.is_some_and(|player| player.came_from_turn) && self.session.is_some() {
                    self.tab = MainTab::Sessions;
                }
            }
            AppAction::AskForPath(purpose, suggestion) => {
                self.path_prompt = Some(PathPrompt::new(purpose, &suggestion, &self.env));
            }
            AppAction::ShowClone(path, mode) => self.clone_dialog = Some(CloneDialog::new(path, mode, &self.env)),
            AppAction::Resume(path) => {
                let roots = self.env.roots.clone();
                self.resuming.start(&self.env.workers, move |progress| {
                    Ok(Resume::for_session(&catalog::open(&roots, &path, progress)?, &roots))
                });
            }
            AppAction::Archive(path, source) => {
                self.env.archive_jobs.archive(path, source, &self.env.roots, &self.env.workers);
            }
            AppAction::Restore(path) => self.env.archive_jobs.restore(path, &self.env.roots, &self.env.workers),
            AppAction::Search => self.palette = Some(SearchPalette::default()),
            AppAction::Settings => self.settings_dialog = Some(SettingsDialog::new(&self.env)),
            AppAction::EnterDemo => self.demo_job.start(&self.env.workers, |_| Scratch::new()),
            AppAction::LeaveDemo => {
                if let Some((_, own)) = self.demo.take() {
                    self.switch(own, SessionOwner::User);
                }
            }
            AppAction::ShowWarnings(warnings) => self.message = Some(("What was skipped", warnings)),
        }
    }

    /// Takes the answer to an [`AppAction::Resume`].
    pub fn take_resume(&mut self) -> Option<Resume> {
        self.resuming.poll()?.inspect_err(|error| self.fail("That cannot be resumed", error)).ok()
    }

    fn open(&mut self, path: PathBuf, open_at: OpenAt) {
        let setup = self.env.setup.clone();
        let config = self.env.summary_config();
        self.opening.start(&self.env.workers, move |progress| {
            let path = if path.is_dir() { crate::source::log_in_folder(&path).unwrap_or(path) } else { path };
            let opened = if path.is_dir() || recording::sniff(&path) {
                OpenedFile::Recording(Box::new(LoadedRecording::open(&path, progress)?))
            } else {
                OpenedFile::Session(Box::new(LoadedSession::open(&setup, config, &path, progress)?))
            };
            Ok((opened, open_at))
        });
    }

    fn open_subagent(&mut self, call: BlockIndex) {
        let Some(parent) = self.session.as_ref().map(|session| session.loaded.clone()) else { return };
        let setup = self.env.setup.clone();
        let config = self.env.summary_config();
        self.opening.start(&self.env.workers, move |_| {
            let subagent = parent.open_subagent(call, &setup, config)?;
            Ok((OpenedFile::Subagent(Box::new(subagent)), OpenAt::Default))
        });
    }

    fn go_back_from_session(&mut self) {
        if let Some(parent) = self.parents.pop() {
            self.session = Some(parent);
            return;
        }
        if self.session.as_ref().is_some_and(|session| session.came_from_usage) {
            self.tab = MainTab::Usage;
        }
        self.leave_session();
    }

    fn switch(&mut self, setup: Setup, owner: SessionOwner) {
        self.env.replace(setup, owner);
        self.browser = Browser::new(&self.env);
        self.session = None;
        self.parents.clear();
        self.usage = UsageScreen::default();
        self.recordings.forget();
    }

    /// Takes in what background work has finished, and starts what is due.
    pub fn poll(&mut self) {
        match self.opening.poll() {
            Some(Ok((OpenedFile::Session(loaded), open_at))) => {
                self.leave_session();
                let choices = self.saved_choices.remove(&loaded.conversation.id).unwrap_or_default();
                self.session = Some(SessionView::new(*loaded, choices, open_at, &self.env));
                self.tab = MainTab::Sessions;
            }
            Some(Ok((OpenedFile::Subagent(loaded), open_at))) => {
                let mut subagent = SessionView::new(*loaded, CloneChoices::default(), open_at, &self.env);
                subagent.rail.by_cost = self.session.as_ref().is_some_and(|parent| parent.rail.by_cost);
                self.parents.extend(self.session.replace(subagent));
            }
            Some(Ok((OpenedFile::Recording(replay), open_at))) => {
                self.recordings.player = Some(Player::new(*replay, open_at, &self.env));
                self.tab = MainTab::Recordings;
            }
            Some(Err(error)) => self.fail("That cannot be opened", &error),
            None => {}
        }
        match self.demo_job.poll() {
            Some(Ok(scratch)) => {
                let mut setup = scratch.setup(self.env.setup.variables.clone());
                setup.settings.theme = self.env.setup.settings.theme;
                self.demo = Some((scratch, self.env.setup.clone()));
                self.switch(setup, SessionOwner::Demo);
            }
            Some(Err(error)) => self.fail("The demo cannot be written", &error),
            None => {}
        }
        if let Some((purpose, answer)) = PathPrompt::poll(&mut self.path_prompt) {
            self.use_chosen_path(purpose, answer);
        }
        if let Some(discarded) = self.clone_dialog.as_mut().and_then(|dialog| dialog.poll(&self.env)) {
            self.clone_dialog = None;
            self.session.take_if(|session| session.loaded.conversation.path == discarded.path);
            if discarded.kept.is_empty() {
                self.env.toasts.push("Discarded the clone".to_owned());
            } else {
                self.message = Some(("The clone is discarded, but some files stay", discarded.kept));
            }
        }
        if self.env.poll() {
            self.browser = Browser::new(&self.env);
            self.usage.refresh();
            self.recordings.forget();
        }
        if let Some(log) = self.env.archive_jobs.take_restored() {
            self.open(log, OpenAt::Default);
        }
        if self.env.archive_jobs.take_has_archived() {
            self.browser.refresh();
        }
        let estimator = self.estimator();
        let shown_if = |is_shown: bool| if is_shown { Visibility::Shown } else { Visibility::Hidden };
        self.browser.poll(&self.env, shown_if(self.tab == MainTab::Sessions && self.session.is_none()));
        self.usage.poll(&self.env, shown_if(self.tab == MainTab::Usage));
        self.recordings.poll(&mut self.env, shown_if(self.tab == MainTab::Recordings));
        if let Some(session) = &mut self.session {
            session.poll(&mut self.env, estimator);
        }
        if let Some(palette) = &mut self.palette {
            palette.poll(&self.env);
        }
        if let Some(settings_dialog) = &mut self.settings_dialog {
            settings_dialog.poll();
        }
    }

    fn fail(&mut self, title: &'static str, error: &Error) {
        self.message = Some((title, vec![error_text(error)]));
    }

    fn use_chosen_path(&mut self, purpose: PathPurpose, answer: ChosenPath) {
        let estimator = self.estimator();
        let folders = &mut self.env.setup.settings.folders;
        match (purpose, &mut self.session) {
            (PathPurpose::Open, _) => self.open(answer.path, OpenAt::Default),
            (PathPurpose::Folder(store), _) => {
                *(store.folder.named)(folders) = Some(answer.path);
                *(store.folder.named)(&mut self.env.setup.forced) = None;
            }
            (PathPurpose::SaveClone, Some(session)) => session.panel.save_clone(answer, &session.loaded, &self.env),
            (PathPurpose::Export(format), Some(session)) => session.export(format, answer, estimator, &self.env),
            (PathPurpose::Slice, _) => {
                if let Some(player) = &mut self.recordings.player {
                    player.save_slice(&answer, &self.env);
                }
            }
            (PathPurpose::Document, _) => {
                if let Some(player) = &mut self.recordings.player {
                    player.save_document(&answer, &self.env);
                }
            }
            (PathPurpose::Record, _) => self.recordings.start(answer.path, &self.env),
            (PathPurpose::SaveClone | PathPurpose::Export(_), None) => {}
        }
    }
}
