//! Adds files to a folder that a running session may be reading.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Existing, FolderWriter, Staged, durable};
use crate::Result;

/// Each file appears whole. One that exists is replaced and never written into, since a clone may share it.
pub struct LiveFolder {
    /// An existing folder at or above this one, from which down the entries are flushed.
    root: PathBuf,
    unflushed: Mutex<Vec<PathBuf>>,
}

impl LiveFolder {
    pub fn open(folder: &Path) -> Result<Self> {
        let root = folder.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(folder).to_owned();
        super::create_private_dir(folder)?;
        super::sweep_staged(folder);
        Ok(Self { root, unflushed: Mutex::default() })
    }

    fn unflushed(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.unflushed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FolderWriter for LiveFolder {
    fn add(&self, path: &Path, content: &[u8]) -> Result<()> {
        match std::fs::read(path) {
            Ok(present) if present == content => return Ok(()),
            // A power cut must leave the old content or the new.
            Ok(_) => super::write_atomic(path, Existing::Replace, content)?,
            Err(_) => Staged::write(path, |out| out.write_all(content))?.publish_unsynced(Existing::Replace)?,
        }
        self.unflushed().push(path.to_owned());
        Ok(())
    }

    fn link(&self, path: &Path, source: &Path) -> Result<()> {
        if super::same_file(path, source) {
            return Ok(());
        }
        super::remove_if_present(path)?;
        durable::link_or_copy(source, path)?;
        self.unflushed().push(path.to_owned());
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        durable::flush(&self.root, &std::mem::take(&mut *self.unflushed()))
    }
}
