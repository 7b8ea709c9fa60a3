//! Where a clone goes, and the files that are published there.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CloneOptions, Destination};
use crate::files::{self, Existing, Publication};
use crate::model::{Conversation, Store};
use crate::plan::Plan;
use crate::source::{CloneIdentity, InstallOutcome, Placement, SessionPaths};
use crate::{Error, Result, Roots, catalog, cut_folder, roots};

/// Where a clone will lie.
pub enum CloneTarget {
    Storage { home: PathBuf, session_paths: SessionPaths },
    File { path: PathBuf, existing: Existing },
}

impl CloneTarget {
    /// Finds out what can be found out before any summary is paid for. `None` for a dry run.
    pub fn new(
        original: &Conversation,
        options: &CloneOptions,
        identity: &CloneIdentity,
        roots: &Roots,
    ) -> Result<Option<Self>> {
        let store = original.store;
        let backend = original.store.backend();
        let home = match &options.destination {
            Destination::Project(_) if !store.can_change_project => {
                return Err(Error::invalid(format!(
                    "a {} session cannot be cloned into another project",
                    store.client
                )));
            }
            Destination::Project(name) => catalog::place_of(roots, store, name)?,
            _ if options.dry_run => return Ok(None),
            Destination::Storage => backend.clone_home(original, roots)?,
            Destination::File { path, replace } => {
                let existing = files::check_destination(path, &original.path, *replace)?;
                return Ok(Some(Self::File { path: path.clone(), existing }));
            }
        };
        if options.dry_run {
            return Ok(None);
        }
        backend.check_ready(&home)?;
        // The clone's note names its folder to an agent that works elsewhere.
        let SessionPaths { log, folder } = backend.session_paths(&home, &identity.id.to_string(), roots);
        let session_paths = SessionPaths { log: roots::absolute(log), folder: roots::absolute(folder) };
        Ok(Some(Self::Storage { session_paths, home }))
    }

    pub fn log(&self) -> &Path {
        match self {
            Self::Storage { session_paths, .. } => &session_paths.log,
            Self::File { path, .. } => path,
        }
    }

    /// Where cut files can go. One file has no such place.
    pub fn cut_folder(&self) -> Option<PathBuf> {
        let Self::Storage { session_paths, .. } = self else { return None };
        Some(session_paths.folder.join(cut_folder::NAME))
    }

    pub fn placement(&self) -> Placement<'_> {
        match self {
            Self::Storage { .. } => Placement::Storage,
            Self::File { path, .. } => Placement::File(path),
        }
    }

    pub fn stage(
        &self,
        original: &Conversation,
        plan: &Plan,
        identity: &CloneIdentity,
        cut_folder: Option<&Path>,
    ) -> Result<Publication<'_>> {
        let backend = original.store.backend();
        let log = |out: &mut dyn Write| backend.write(original, plan, identity, out);
        let (home, session_paths) = match self {
            Self::File { path, existing } => return Publication::stage(path, None, *existing, log),
            Self::Storage { home, session_paths } => (home, session_paths),
        };
        files::create_private_dir(home)?;
        files::sweep_staged(home);
        let extra_files = backend.extra_files(original, identity);
        let folder = (cut_folder.is_some() || !extra_files.is_empty()).then_some(session_paths.folder.as_path());
        let staged = Publication::stage(&session_paths.log, folder, Existing::Refuse, log)?;
        for (name, content) in extra_files {
            let path = session_paths.folder.join(name);
            staged.add(&path, content.as_bytes())?.sync_all().map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(staged)
    }

    pub fn publish(
        &self,
        staged: Publication,
        store: &Store,
        identity: &CloneIdentity,
        roots: &Roots,
    ) -> Result<InstallOutcome> {
        match self {
            Self::File { .. } => staged.publish(|| Ok(())).map(|()| InstallOutcome::default()),
            Self::Storage { home, .. } => store.backend().install(staged, home, identity, roots),
        }
    }
}
