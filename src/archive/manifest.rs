//! What an entry says of itself.

use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Store;
use crate::{Error, ErrorCode, Result, Roots, source, text};

pub const VERSION: u64 = 1;

/// Its name in the entry.
pub const NAME: &str = "threadtrim-archive.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub version: u64,
    /// The store's name.
    pub format: String,
    pub session_id: String,
    /// The title that the client kept outside the session's files.
    pub title: Option<String>,
    pub project_folder: String,
    pub project_path: String,
    /// The client's folder, to which the names of the files are relative.
    pub home: PathBuf,
    pub log: PathBuf,
    pub archived_at: Timestamp,
    /// A digest of the names, sizes and times that the client's files had.
    pub state: String,
}

/// Whether a name stays inside the folder that it is joined to.
pub fn is_inside(name: &Path) -> bool {
    name.components().next().is_some() && name.components().all(|part| matches!(part, Component::Normal(_)))
}

impl Manifest {
    /// A later version is `INVALID_REQUEST`, so that nobody takes it for damage and replaces it.
    pub fn parse(json: &[u8], entry: &Path) -> Result<Self> {
        let damaged =
            |cause: &dyn std::fmt::Display| Error::unreadable(entry, format_args!("{NAME} is damaged: {cause}"));
        let value: serde_json::Value = serde_json::from_slice(json).map_err(|cause| damaged(&cause))?;
        if let Some(later) = value["version"].as_u64().filter(|&version| version > VERSION) {
            return Err(Error::invalid(format!(
                "{}: it has version {later}, from a later Threadtrim",
                entry.display()
            )));
        }
        let manifest = Self::deserialize(value).map_err(|cause| damaged(&cause))?;
        if is_inside(&manifest.log) { Ok(manifest) } else { Err(damaged(&"its log lies outside it")) }
    }

    pub fn store(&self, entry: &Path) -> Result<&'static Store> {
        source::store_named(&self.format).ok_or_else(|| {
            Error::unreadable(
                entry,
                format_args!("its format {} is unknown", text::one_line(&self.format, text::WORD_CHARS)),
            )
        })
    }

    /// The client's folder that the session came from, if that is still in force, or else the usual one.
    pub fn home_in(&self, roots: &Roots, entry: &Path) -> Result<PathBuf> {
        let store = self.store(entry)?;
        let homes = store.backend().homes(roots);
        let home = homes.iter().find(|home| **home == self.home).or(homes.iter().find(|home| home.is_dir()));
        let no_folder = || Error::new(ErrorCode::SourceUnavailable, format!("no folder of {} is known", store.client));
        home.or(homes.first()).cloned().ok_or_else(no_folder)
    }
}
