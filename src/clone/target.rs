//! Where a clone goes, and the files that are published there.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CloneOptions, Destination};
use crate::files::{self, Existing, Publication};
use crate::model::{Conversation, Store};
use crate::plan::Plan;
use crate::source::{Identity, Installed, Layout, Placed};
use crate::{Error, Result, Roots, catalog, cut_folder, roots};

/// Where a clone will lie.
pub enum Target {
    Storage { home: PathBuf, layout: Layout },
    File { path: PathBuf, existing: Existing },
}

impl Target {
    /// Finds out what can be found out before any summary is paid for. `None` for a dry run.
    pub fn new(
        original: &Conversation,
        options: &CloneOptions,
        identity: &Identity,
        roots: &Roots,
    ) -> Result<Option<Self>> {
        let store = original.store;
        let backend = original.store.backend();
        let home = match &options.destination {
            Destination::Project(_) if !store.moves => {
                return Err(Error::invalid(format!(
                    "a {} session cannot be cloned into another project",
                    store.client
                )));
            }
            Destination::Project(name) => catalog::place_of(roots, store, name)?,
            _ if options.dry_run => return Ok(None),
            Destination::Storage => backend.home_of(original, roots)?,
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
        let Layout { log, folder } = backend.layout(&home, &identity.id.to_string(), roots);
        let layout = Layout { log: roots::absolute(log), folder: roots::absolute(folder) };
        Ok(Some(Self::Storage { layout, home }))
    }

    pub fn log(&self) -> &Path {
        match self {
            Self::Storage { layout, .. } => &layout.log,
            Self::File { path, .. } => path,
        }
    }

    /// Where cut files can go. One file has no such place.
    pub fn cut_folder(&self) -> Option<PathBuf> {
        let Self::Storage { layout, .. } = self else { return None };
        Some(layout.folder.join(cut_folder::NAME))
    }

    pub fn placed(&self) -> Placed<'_> {
        match self {
            Self::Storage { .. } => Placed::Storage,
            Self::File { path, .. } => Placed::File(path),
        }
    }

    pub fn stage(
        &self,
        original: &Conversation,
        plan: &Plan,
        identity: &Identity,
        cut_folder: Option<&Path>,
    ) -> Result<Publication<'_>> {
        let backend = original.store.backend();
        let log = |out: &mut dyn Write| backend.write(original, plan, identity, out);
        let (home, layout) = match self {
            Self::File { path, existing } => return Publication::stage(path, None, *existing, log),
            Self::Storage { home, layout } => (home, layout),
        };
        files::create_private_dir(home)?;
        files::sweep_staged(home);
        let companions = backend.companions(original, identity);
        let folder = (cut_folder.is_some() || !companions.is_empty()).then_some(layout.folder.as_path());
        let staged = Publication::stage(&layout.log, folder, Existing::Refuse, log)?;
        for (name, content) in companions {
            let path = layout.folder.join(name);
            staged.add(&path, content.as_bytes())?.sync_all().map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(staged)
    }

    pub fn publish(&self, staged: Publication, store: &Store, identity: &Identity, roots: &Roots) -> Result<Installed> {
        match self {
            Self::File { .. } => staged.publish(|| Ok(())).map(|()| Installed::default()),
            Self::Storage { home, .. } => store.backend().install(staged, home, identity, roots),
        }
    }
}
