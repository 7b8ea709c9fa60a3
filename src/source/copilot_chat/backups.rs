//! Copies of one workspace's `state.vscdb`, each from just before a clone was entered in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::backup::Backup;
use rusqlite::{Connection, OpenFlags};
use uuid::Uuid;

use super::discover;
use crate::files::{self, Existing, Staged};
use crate::{Error, Result, source};

/// A database can be 50 MB, so only this many copies of it stay.
const KEPT: usize = 3;

pub struct Backups<'a> {
    /// The folder of all workspaces' backups. The first release left its copies directly in it, with nothing to tell
    /// their workspace by, so they are never pruned.
    all: &'a Path,
    folder: PathBuf,
}

impl<'a> Backups<'a> {
    /// The backups of the workspace that owns `chats`. Their folder repeats the database's own path, as in
    /// `Code-1f2e3d4c/workspaceStorage/<hash>`. The number after the edition tells two installations apart.
    pub fn for_workspace(chats: &Path, all: &'a Path) -> Self {
        let chats = fs::canonicalize(chats).unwrap_or_else(|_| chats.to_owned());
        let workspace = chats.parent().unwrap_or(&chats);
        let data = discover::data_folder(&chats).unwrap_or(&chats);
        let edition =
            format!("{}-{:08x}", source::file_name(data), crc32fast::hash(data.as_os_str().as_encoded_bytes()));
        let below_user: PathBuf = workspace.strip_prefix(data).into_iter().flatten().skip(1).collect();
        Self { all, folder: all.join(edition).join(below_user) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Copies the database. The caller holds its write lock.
    pub fn add(&self, database: &Path, clone: Uuid) -> Result<PathBuf> {
        files::create_private_dir(&self.folder)?;
        files::sweep_staged(self.all);
        files::sweep_staged(&self.folder);
        let path = self.folder.join(format!("state-{}-{clone}.vscdb", Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f")));
        let staged = Staged::write(&path, |_| Ok(()))?;
        copy(database, staged.path()).map_err(|error| Error::io("back up", database, error))?;
        staged.publish(Existing::Refuse)?;
        Ok(path)
    }

    /// Removes the oldest copies, though never `newest`, whatever the clock has done.
    pub fn prune(&self, newest: &Path) {
        let is_copy = |path: &PathBuf| {
            source::file_name(path).starts_with("state-") && path.extension().is_some_and(|end| end == "vscdb")
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut earlier: Vec<PathBuf> = entries.filter(|path| is_copy(path) && path != newest).collect();
        earlier.sort();
        for old in earlier.iter().rev().skip(KEPT - 1) {
            if let Err(error) = fs::remove_file(old) {
                log::warn!("cannot remove {}: {error}", old.display());
            }
        }
    }
}

/// Copies a database through SQLite, so that the copy includes what is still in a write-ahead log.
fn copy(database: &Path, to: &Path) -> rusqlite::Result<()> {
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut copy = Connection::open(to)?;
    // A staged file needs no journal, and a kill would leave one that no sweep knows.
    copy.pragma_update(None, "journal_mode", "OFF")?;
    Backup::new(&source, &mut copy)?.run_to_completion(i32::MAX, Duration::ZERO, None)
}
