//! Accepted summaries on disk, one file each, so that a rerun pays only for what is missing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::{self, Existing, Staged};
use crate::limits;

const VERSION: u32 = 1;

/// Summaries are of private conversations, so they do not stay for ever.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct CachedSummary {
    version: u32,
    summary: String,
}

/// A cache that cannot be read or written costs requests, and never fails a run.
#[derive(Debug)]
pub struct DiskCache {
    folder: PathBuf,
}

impl DiskCache {
    pub fn new(cache_dir: &Path) -> Self {
        Self { folder: cache_dir.join("summaries") }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    pub fn get(&self, key: &str) -> Option<String> {
        let json = files::read_text(&self.path(key), limits::REPLY_BYTES).ok()?;
        let entry: CachedSummary = serde_json::from_str(&json).ok()?;
        (entry.version == VERSION).then_some(entry.summary)
    }

    pub fn put(&self, key: &str, summary: &str) {
        let path = self.path(key);
        let entry = CachedSummary { version: VERSION, summary: summary.to_owned() };
        let written = files::create_private_dir(&self.folder)
            .and_then(|()| Staged::write(&path, |out| Ok(serde_json::to_writer(out, &entry)?)))
            .and_then(|staged| staged.publish_unsynced(Existing::Replace));
        if let Err(error) = written {
            log::warn!("a summary was not cached: {error}");
        }
    }

    pub fn forget_old_entries(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(modified) = entry.metadata().and_then(|metadata| metadata.modified()) else { continue };
            if modified.elapsed().is_ok_and(|age| age > LIFETIME)
                && let Err(error) = fs::remove_file(entry.path())
            {
                log::warn!("cannot remove {}: {error}", entry.path().display());
            }
        }
    }
}

/// The SHA-256 of a list of texts, in hexadecimal.
pub fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_sample_opens() {
        let cache = DiskCache { folder: Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/stored") };
        assert_eq!(cache.get("summary-v1").unwrap(), "Fix the rounding in src/cart.rs. Never touch the tax table.");
    }

    #[test]
    fn old_damaged_and_newer_entries_are_misses() {
        let home = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(home.path());
        for key in ["old", "fresh"] {
            cache.put(key, "text");
        }
        let old = fs::File::options().write(true).open(cache.path("old")).unwrap();
        old.set_modified(std::time::SystemTime::now() - LIFETIME * 2).unwrap();
        // Windows may keep a file for as long as it is open.
        drop(old);
        fs::write(cache.path("damaged"), r#"{"version":1,"summ"#).unwrap();
        fs::write(cache.path("newer"), r#"{"version":2,"summary":"text"}"#).unwrap();
        cache.forget_old_entries();
        assert_eq!(
            ["old", "damaged", "newer", "fresh"].map(|key| cache.get(key).is_some()),
            [false, false, false, true]
        );
    }
}
