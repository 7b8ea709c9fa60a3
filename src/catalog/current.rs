//! Finds the session that a user means who names none.

use std::path::{Path, PathBuf};

use super::{Detail, SessionInfo};
use crate::model::{SourceKind, Store};
use crate::source::{self, ReadDepth};
use crate::{Error, ErrorCode, Progress, Result, Roots, lineage};

/// The client from inside which this program was started.
pub(crate) struct CallingClient {
    pub store: &'static Store,
    /// The id of the session that the client has open.
    pub session_id: String,
}

impl CallingClient {
    /// Each client that names its session in the environment. There are several where one client has started another.
    pub fn all(variable: &dyn Fn(&str) -> Option<String>) -> Vec<Self> {
        let of_store = |store: &'static Store| {
            let session_id = variable(store.session_variable?).filter(|id| !id.is_empty())?;
            Some(Self { store, session_id })
        };
        source::ALL.iter().filter_map(|backend| of_store(backend.store())).collect()
    }

    /// The log of the client's session, if it has written one.
    pub fn log(&self, roots: &Roots) -> Option<PathBuf> {
        super::locate(roots, &self.session_id, Some(self.store.source)).ok()
    }
}

/// The sessions that a person has worked in, newest first, of a folder or else of the nearest folder above it that has
/// any. The search ends at the root of a repository, and stays below the home folder.
pub(crate) fn sessions_to_continue(
    roots: &Roots,
    source: Option<SourceKind>,
    folder: &Path,
    progress: &Progress,
) -> Result<Vec<SessionInfo>> {
    let real = |path: &Path| std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let projects = super::projects(roots, source)?.items;
    let real_paths: Vec<PathBuf> = projects.iter().map(|project| real(Path::new(&project.path))).collect();
    let home = dirs::home_dir().map(|home| real(&home));
    let start = real(folder);
    let mut has_passed_headless_runs = false;
    for ancestor in start.ancestors() {
        let is_too_wide = ancestor.parent().is_none() || Some(ancestor) == home.as_deref();
        if is_too_wide && ancestor != start {
            break;
        }
        let here = projects.iter().zip(&real_paths).filter(|(_, path)| *path == ancestor);
        let here: Vec<_> = here.map(|(project, _)| project.clone()).collect();
        if !here.is_empty() {
            let mut sessions = super::stream(roots, &here, Detail::Plain, progress, &|_| {})?.items;
            has_passed_headless_runs |= sessions.iter().any(|session| session.is_headless);
            sessions.retain(|session| session.turn_count > 0 && !session.is_headless);
            if !sessions.is_empty() {
                return without_leading_trial_clones(sessions, roots, progress);
            }
        }
        if ancestor.join(".git").exists() {
            break;
        }
    }
    let passed = if has_passed_headless_runs { ", apart from runs without a person at the client" } else { "" };
    Err(Error::not_found(format!(
        "no session has worked in {}{passed}. Run `threadtrim sessions` to find one, and then `threadtrim continue ID`",
        folder.display()
    )))
}

/// A clone that nobody has continued is newer than its source, but holds no newer work.
fn without_leading_trial_clones(
    mut sessions: Vec<SessionInfo>,
    roots: &Roots,
    progress: &Progress,
) -> Result<Vec<SessionInfo>> {
    while let [newest, older @ ..] = sessions.as_slice() {
        if newest.cloned_from.is_none() || newest.archived {
            break;
        }
        let clone = match source::read(&newest.path, ReadDepth::Full, progress) {
            Err(error) if error.code() != ErrorCode::Cancelled => break,
            read => read?,
        };
        let Some(lineage) = lineage::of_untouched_clone(&roots.data, &clone) else { break };
        if !lineage.sources().any(|id| older.iter().any(|session| session.session_id == id)) {
            break;
        }
        sessions.remove(0);
    }
    Ok(sessions)
}
