//! Where a clone goes.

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
    Storage { home: PathBuf, paths: SessionPaths },
    File { path: PathBuf, existing: Existing, cut_folder: Option<PathBuf> },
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
        let backend = store.backend();
        let home = match &options.destination {
            Destination::Project(name) => {
                let path = identity.project_path.as_deref().unwrap_or(name);
                backend.clone_home_in(original, path, roots).unwrap_or_else(|| catalog::place_of(roots, store, name))?
            }
            _ if options.dry_run => return Ok(None),
            Destination::Storage => backend.clone_home(original, roots)?,
            Destination::File { path, replace } => {
                let existing = catalog::check_output(original, roots, path, *replace)?;
                let cut_folder = options.cut_folder.clone().map(check_cut_folder).transpose()?;
                return Ok(Some(Self::File { path: path.clone(), existing, cut_folder }));
            }
        };
        if options.dry_run {
            return Ok(None);
        }
        backend.check_ready(&home)?;
        // The clone's note names its folder to an agent that works elsewhere.
        let SessionPaths { log, folder } = backend.session_paths(&home, &identity.id.to_string(), roots);
        let paths = SessionPaths { log: roots::absolute(log), folder: roots::absolute(folder) };
        Ok(Some(Self::Storage { paths, home }))
    }

    pub fn log(&self) -> &Path {
        match self {
            Self::Storage { paths, .. } => &paths.log,
            Self::File { path, .. } => path,
        }
    }

    /// Where cut files can go.
    pub fn cut_folder(&self) -> Option<PathBuf> {
        match self {
            Self::Storage { paths, .. } => Some(paths.folder.join(cut_folder::NAME)),
            Self::File { cut_folder, .. } => cut_folder.clone(),
        }
    }

    pub fn placement(&self) -> Placement<'_> {
        match self {
            Self::Storage { .. } => Placement::Storage,
            Self::File { path, .. } => Placement::File(path),
        }
    }

    /// Writes the log under a temporary name.
    pub fn stage(&self, original: &Conversation, plan: &Plan, identity: &CloneIdentity) -> Result<Publication<'_>> {
        let log = |out: &mut dyn Write| original.store.backend().write(original, plan, identity, out);
        match self {
            Self::File { path, existing, cut_folder } => {
                files::sweep_staged(&roots::absolute(path.clone()).with_file_name(""));
                Publication::stage(path, cut_folder.as_deref(), *existing, log)
            }
            Self::Storage { home, paths } => {
                files::create_private_dir(home)?;
                files::sweep_staged(home);
                Publication::stage(&paths.log, Some(&paths.folder), Existing::Refuse, log)
            }
        }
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

/// The folder that the user chose for the cuts, in full. It must be new or empty.
fn check_cut_folder(folder: PathBuf) -> Result<PathBuf> {
    let folder = roots::absolute(folder);
    let is_empty = std::fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none());
    if folder.symlink_metadata().is_err() {
        Ok(folder)
    } else if is_empty {
        // A link to a folder cannot be replaced by renaming, but the folder can.
        Ok(if folder.is_symlink() { std::fs::canonicalize(&folder).unwrap_or(folder) } else { folder })
    } else {
        Err(Error::invalid(format!("{} is not a new or empty folder, so the cuts cannot go there", folder.display())))
    }
}
