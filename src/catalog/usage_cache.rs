//! Keeps the usage of each log beside the listing's cache.
//!
//! A history has a record for every request, far more than a listing needs. So they lie in a file of their own, each
//! log's in binary, and a listing that has read a few logs replaces those without decoding the others.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Roots;
use crate::files::cache::{self, Stamp};
use crate::model::usage::UsageLog;

/// What was read of one file. An entry of the archive can hold several logs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileUsage {
    pub logs: Vec<UsageLog>,
    pub warnings: Vec<String>,
}

/// A [`FileUsage`] as the cache keeps it, with the stamp that its file had.
pub(super) struct CachedUsage {
    stamp: Stamp,
    encoded: Bytes,
}

impl CachedUsage {
    pub fn new(stamp: Stamp, usage: &FileUsage) -> Self {
        Self { stamp, encoded: append(usage, Vec::new()).into() }
    }
}

fn append(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("lists of known length always encode")
}

/// In the cache's file, the encoded usage of each log follows its path, its stamp and its length.
type Header<'a> = (&'a str, Stamp, usize);

pub(super) struct UsageCache {
    path: PathBuf,
    files: HashMap<String, CachedUsage>,
    has_changed: bool,
}

impl UsageCache {
    pub fn load(roots: &Roots) -> Self {
        let path = roots.cache.join("usage");
        let files = Self::read(&path).unwrap_or_default();
        Self { path, files, has_changed: false }
    }

    fn read(path: &Path) -> Option<HashMap<String, CachedUsage>> {
        let mut buffer = Vec::new();
        let length = cache::read(path, &mut buffer)?.len();
        let whole = Bytes::from(buffer);
        let mut rest = &whole[whole.len() - length..];
        let mut files = HashMap::default();
        while !rest.is_empty() {
            let ((file, stamp, length), after_header): (Header, _) = postcard::take_from_bytes(rest).ok()?;
            let (encoded, after_usage) = after_header.split_at_checked(length)?;
            files.insert(file.to_owned(), CachedUsage { stamp, encoded: whole.slice_ref(encoded) });
            rest = after_usage;
        }
        Some(files)
    }

    /// The usage of a file, if it was read when it had this stamp.
    pub fn get(&self, file: &Path, stamp: Stamp) -> Option<FileUsage> {
        let cached = self.files.get(&*file.to_string_lossy()).filter(|cached| cached.stamp == stamp)?;
        postcard::from_bytes(&cached.encoded).ok()
    }

    pub fn extend(&mut self, files: impl IntoIterator<Item = (PathBuf, CachedUsage)>) {
        for (file, usage) in files {
            self.files.insert(file.to_string_lossy().into_owned(), usage);
            self.has_changed = true;
        }
    }

    /// Forgets the files that are gone.
    pub fn prune(&mut self) {
        let before = self.files.len();
        self.files.retain(|file, _| Path::new(file).exists());
        self.has_changed |= self.files.len() < before;
    }

    pub fn save_if_changed(self) {
        if !self.has_changed {
            return;
        }
        let mut content = Vec::new();
        for (file, CachedUsage { stamp, encoded }) in &self.files {
            let header: Header = (file, *stamp, encoded.len());
            content = append(&header, content);
            content.extend_from_slice(encoded);
        }
        cache::write(&self.path, &content);
    }
}
