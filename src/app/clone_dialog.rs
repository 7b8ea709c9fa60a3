//! What can be done with one of our clones: continue it, read its cuts, or discard it.

use std::path::{Path, PathBuf};

use super::env::AppEnv;
use super::job::Job;
use super::resume::Resume;
use crate::model::SavedCut;
use crate::{Error, Progress, Result, Roots, catalog, clone, cut_folder, files, limits};

/// What the dialog is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloneDialogMode {
    Details,
    /// The dialog asks whether to delete the clone.
    ConfirmDiscard,
}

pub struct CloneDetails {
    pub title: String,
    pub resume: Resume,
    pub source_path: PathBuf,
    /// The largest cut comes first.
    pub cuts: Vec<SavedCut>,
    cut_folder: Option<PathBuf>,
}

pub struct CloneDialog {
    pub mode: CloneDialogMode,
    /// `None` while the clone is read.
    pub details: Option<Result<CloneDetails>>,
    /// An index of the cuts.
    pub selected: usize,
    /// What the source held in the place of that cut.
    pub original: Option<Result<String>>,
    /// Why the clone was not discarded.
    pub discard_error: Option<Error>,
    path: PathBuf,
    /// The value of `selected` for which `original` was last requested.
    read_for: Option<usize>,
    loading: Job<CloneDetails>,
    reading: Job<String>,
    /// The answer names the files that stay, each with its reason.
    discarding: Job<Vec<String>>,
}

pub struct DiscardedClone {
    pub path: PathBuf,
    /// What stays, and why.
    pub kept: Vec<String>,
}

impl CloneDialog {
    pub fn new(path: PathBuf, mode: CloneDialogMode, env: &AppEnv) -> Self {
        let roots = env.roots.clone();
        let file = path.clone();
        let loading = Job::spawn(&env.workers, move |progress| CloneDetails::read(&file, &roots, progress));
        Self {
            mode,
            details: None,
            selected: 0,
            original: None,
            discard_error: None,
            path,
            read_for: None,
            loading,
            reading: Job::default(),
            discarding: Job::default(),
        }
    }

    pub fn discard(&mut self, env: &AppEnv) {
        if !self.discarding.is_running() {
            let roots = env.roots.clone();
            let path = self.path.clone();
            self.discarding
                .start(&env.workers, move |progress| Ok(clone::discard_with_reasons(&roots, &path, progress)?.kept));
        }
    }

    /// Returns the clone once it has been discarded.
    pub fn poll(&mut self, env: &AppEnv) -> Option<DiscardedClone> {
        if let Some(details) = self.loading.poll() {
            self.details = Some(details);
        }
        if let Some(original) = self.reading.poll() {
            self.original = Some(original);
        }
        if let Some(Ok(CloneDetails { cuts, cut_folder: Some(folder), .. })) = &self.details
            && let Some(cut) = cuts.get(self.selected)
            && self.read_for != Some(self.selected)
        {
            self.read_for = Some(self.selected);
            let path = cut_folder::text_file(folder, cut.number);
            self.reading.start(&env.workers, move |_| files::read_text(&path, limits::CONVERSATION_BYTES));
        }
        match self.discarding.poll()? {
            Ok(kept) => Some(DiscardedClone { path: self.path.clone(), kept }),
            Err(error) => {
                self.discard_error = Some(error);
                self.mode = CloneDialogMode::Details;
                None
            }
        }
    }
}

impl CloneDetails {
    fn read(path: &Path, roots: &Roots, progress: &Progress) -> Result<Self> {
        let session = catalog::open(roots, path, progress)?;
        let Some(lineage) = &session.lineage else {
            return Err(Error::invalid(format!("{} is not a clone that Threadtrim made", path.display())));
        };
        let mut cuts = session.cuts.clone();
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.tokens));
        Ok(Self {
            title: session.display_title(),
            resume: Resume::for_session(&session, roots),
            source_path: lineage.parent_path.as_str().into(),
            cuts,
            cut_folder: cut_folder::find(&session, roots),
        })
    }
}
