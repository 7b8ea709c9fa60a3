//! Index entries that may not have been committed.
//!
//! A clone's file and its entry cannot appear in one step. The file goes first, so that the index never names a missing
//! one. The entry is noted before that, and whatever a kill leaves noted is entered with the workspace's next clone.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files::{self, Existing};
use crate::{Result, limits, source};

const EXTENSION: &str = "pending";

/// One entry, noted in a folder of ours.
pub struct PendingEntry {
    path: PathBuf,
    pub id: String,
    pub entry: Value,
}

impl PendingEntry {
    pub fn write(folder: &Path, id: String, entry: Value) -> Result<Self> {
        let path = folder.join(format!("{id}.{EXTENSION}"));
        files::write_json(&path, &entry, Existing::Refuse)?;
        Ok(Self { path, id, entry })
    }

    /// What earlier runs left. The caller holds the database's write lock, so none of them is still publishing.
    pub fn left_in(folder: &Path) -> Vec<Self> {
        let read = |path: PathBuf| {
            let id = source::file_name(&path).strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
            let entry = serde_json::from_str(&files::read_text(&path, limits::SMALL_FILE_BYTES).ok()?).ok()?;
            Some(Self { path, id, entry })
        };
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| read(entry.path())).collect()
    }

    pub fn clear(self) {
        // A note that stays is cleared by the next run, which finds its entry made or its file missing.
        let _ = fs::remove_file(self.path);
    }
}
