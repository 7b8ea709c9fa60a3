//! The clone panel: the user's choices, their live preview, and the run that writes the clone.

mod client_check;
mod live_preview;
mod run;
mod suggestions;

use std::sync::Arc;

use self::client_check::ClientCheck;
use self::live_preview::LivePreview;
pub use self::run::{CloneRun, ConsentRequest, FinishedClone};
use self::suggestions::Suggestions;
use super::LoadedSession;
use super::choices::CloneChoices;
use super::preview::ClonePreview;
use crate::Error;
use crate::app::env::AppEnv;
use crate::app::path_prompt::ChosenPath;
use crate::catalog::Project;
use crate::clone::{CloneOptions, Destination};
use crate::model::BlockIndex;
use crate::tokens::Estimator;

/// What the panel shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PanelView {
    #[default]
    Closed,
    Controls,
    /// The list of cuts, in place of the controls.
    Review,
}

/// The options that say how a clone is written, and so do not change its plan.
#[derive(Default)]
pub struct OutputOptions {
    pub title: String,
    pub debug_log: bool,
    /// Another workspace to clone into. `None` is the session's own.
    pub workspace: Option<Project>,
}

#[derive(Default)]
pub struct ClonePanel {
    pub view: PanelView,
    pub choices: CloneChoices,
    pub output: OutputOptions,
    /// The position, in the review's list, of the cut that was last looked at.
    pub review_position: usize,
    /// The block of that cut. A new plan may put another in its position.
    pub reviewed_block: Option<BlockIndex>,
    pub client_check: ClientCheck,
    pub suggestions: Suggestions,
    pub run: CloneRun,
    preview: LivePreview,
    /// Whether the panel never opens.
    is_locked: bool,
}

impl ClonePanel {
    pub fn new(choices: CloneChoices) -> Self {
        Self { choices, ..Self::default() }
    }

    /// The panel of a session that cannot be cloned.
    pub fn locked() -> Self {
        Self { is_locked: true, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.view != PanelView::Closed
    }

    /// Opens a closed panel. A review that is under way goes on.
    pub fn open(&mut self) {
        if !self.is_open() && !self.is_locked {
            self.view = PanelView::Controls;
        }
    }

    /// Opens the panel because the user is about to take something out by hand. That alone is then what the clone
    /// lacks, unless they have set up something else.
    pub fn open_for_removal(&mut self) {
        if !self.is_open() && self.choices == CloneChoices::default() {
            self.choices.budget = None;
        }
        self.open();
    }

    /// Starts or stops planning a clone from the turns that compactions replaced.
    pub fn toggle_undo(&mut self) {
        let undoes = !(self.is_open() && self.choices.recipe.restore_compacted);
        self.choices.set_undo(undoes);
        self.open();
    }

    /// Forgets what was worked out from the session. Call it when the session has been read again.
    pub fn invalidate(&mut self) {
        self.preview = LivePreview::default();
        self.suggestions.invalidate();
    }

    /// The preview, while the panel is open. It is always in `model` tokens.
    pub fn preview(&self) -> Option<Arc<ClonePreview>> {
        if self.is_open() { self.preview.latest() } else { None }
    }

    /// Why the choices have no plan.
    pub fn plan_error(&self) -> Option<&Error> {
        self.preview.error()
    }

    pub fn poll(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        let was_writing = matches!(self.run, CloneRun::Writing(_));
        self.run.poll(loaded, env);
        let has_written = was_writing && !matches!(self.run, CloneRun::Writing(_));
        // The client may have been started or closed since the last check.
        if has_written || !self.is_open() {
            self.client_check.invalidate();
        }
        if !self.is_open() {
            return;
        }
        self.client_check.poll(self.output.workspace.as_ref(), loaded, env);
        self.preview.poll(&self.choices, loaded, env);
        // The preview goes first, since the user is waiting for it.
        if !self.preview.is_planning() {
            self.suggestions.request(loaded, env);
        }
        self.suggestions.poll();
    }

    /// Starts a clone into the client's storage.
    pub fn create_clone(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        let destination = match &self.output.workspace {
            Some(project) => Destination::Project(project.folder.clone()),
            None => Destination::Storage,
        };
        self.start_run(destination, loaded, env);
    }

    /// Starts a clone into a file.
    pub fn save_clone(&mut self, file: ChosenPath, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        self.start_run(Destination::File { path: file.path, replace: file.replace }, loaded, env);
    }

    fn start_run(&mut self, destination: Destination, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        let options = CloneOptions {
            estimator: Estimator::Model,
            redact: self.choices.redact,
            title: Some(self.output.title.clone()),
            destination,
            dry_run: false,
            debug_log: self.output.debug_log && !self.choices.recipe.bands.is_empty(),
            ..CloneOptions::default()
        };
        self.run = CloneRun::prepare(self.choices.clone(), options, loaded, env);
    }
}
