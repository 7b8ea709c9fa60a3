//! Asks for a path: through the system's dialog, or by typing where there is none.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rfd::{AsyncFileDialog, FileHandle};

use super::env::AppEnv;
use super::job::{Job, Workers};
use crate::export::Format;
use crate::model::Store;

/// With no backend, rfd answers as if cancelled. Only the speed of the answer tells the two apart.
const QUICKER_THAN_A_PERSON: Duration = Duration::from_millis(1200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathPurpose {
    Open,
    Folder(&'static Store),
    SaveClone,
    Export(Format),
    Slice,
    Document,
    Record,
}

impl PathPurpose {
    pub fn title(self) -> &'static str {
        match self {
            Self::Open => "Open a session or a recording",
            Self::Folder(store) => store.folder.question,
            Self::SaveClone => "Save the clone",
            Self::Export(_) => "Export the session",
            Self::Slice => "Save the slice",
            Self::Document => "Save this version of the document",
            Self::Record => "Choose a folder to record",
        }
    }

    pub fn saves(self) -> bool {
        matches!(self, Self::SaveClone | Self::Export(_) | Self::Slice | Self::Document)
    }
}

#[derive(Debug, Clone)]
pub struct ChosenPath {
    pub path: PathBuf,
    /// Whether the user has agreed to replace an existing file.
    pub replace: bool,
}

pub struct PathPrompt {
    pub purpose: PathPurpose,
    pub typed: String,
    pub replace: bool,
    /// Whether the typed path is the answer.
    pub accepted: bool,
    dialog: Job<Option<PathBuf>>,
    since: Instant,
}

impl PathPrompt {
    pub fn new(purpose: PathPurpose, suggestion: &Path, env: &AppEnv) -> Self {
        let typed = suggestion.display().to_string();
        let mut prompt =
            Self { purpose, typed, replace: false, accepted: false, dialog: Job::default(), since: Instant::now() };
        let mut dialog = AsyncFileDialog::new().set_title(purpose.title());
        if let Some(name) = suggestion.file_name()
            && purpose.saves()
        {
            dialog = dialog.set_file_name(name.to_string_lossy());
        }
        match purpose {
            _ if !env.has_system_dialogs => {}
            PathPurpose::Open => prompt.wait(&env.workers, dialog.pick_file()),
            PathPurpose::Folder(_) | PathPurpose::Record => prompt.wait(&env.workers, dialog.pick_folder()),
            PathPurpose::SaveClone | PathPurpose::Export(_) | PathPurpose::Slice | PathPurpose::Document => {
                prompt.wait(&env.workers, dialog.save_file());
            }
        }
        prompt
    }

    /// macOS wants the dialog started on the main thread; only the waiting moves to a worker.
    fn wait(&mut self, workers: &Workers, answer: impl Future<Output = Option<FileHandle>> + Send + 'static) {
        self.dialog.start(workers, move |_| Ok(pollster::block_on(answer).map(|file| file.path().to_owned())));
    }

    pub fn shows_dialog(&self) -> bool {
        self.dialog.is_running()
    }

    /// Closes a prompt that has been answered or cancelled, and returns the answer.
    pub fn poll(slot: &mut Option<Self>) -> Option<(PathPurpose, ChosenPath)> {
        let prompt = slot.as_mut()?;
        let answer = match prompt.dialog.poll() {
            // The dialog confirms before it names an existing file.
            Some(Ok(Some(path))) => Some(ChosenPath { path, replace: true }),
            Some(Ok(None)) if prompt.since.elapsed() > QUICKER_THAN_A_PERSON => None,
            _ if prompt.accepted => {
                Some(ChosenPath { path: crate::roots::absolute(prompt.typed.trim().into()), replace: prompt.replace })
            }
            _ => return None,
        };
        let purpose = prompt.purpose;
        *slot = None;
        Some((purpose, answer?))
    }
}
