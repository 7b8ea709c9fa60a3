//! The two small files in which we remember how a plugin was installed, and how it last ran.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{self, Existing};
use crate::{Result, limits};

const VERSION: u64 = 1;

const INSTALLATION_FILE: &str = "installation.json";
const LAST_RUN_FILE: &str = "last-run.json";

#[derive(Serialize, Deserialize)]
pub struct Installation {
    version: u64,
    /// The program that the plugin calls.
    pub executable: PathBuf,
}

/// What came of the plugin's last call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastRun {
    version: u64,
    pub time: Timestamp,
    /// `None` if the session could not be read.
    pub session_id: Option<String>,
    /// Whether the client got a trim. Otherwise it carried on as it would without the plugin.
    pub ok: bool,
    /// The line that the user was shown.
    pub message: String,
}

impl Installation {
    pub fn new(executable: PathBuf) -> Self {
        Self { version: VERSION, executable }
    }

    pub fn load(folder: &Path) -> Option<Self> {
        load(&folder.join(INSTALLATION_FILE))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(INSTALLATION_FILE), self, Existing::Replace)
    }
}

impl LastRun {
    pub(super) fn now(session_id: Option<String>, ok: bool, message: String) -> Self {
        Self { version: VERSION, time: Timestamp::now(), session_id, ok, message }
    }

    pub(super) fn load(folder: &Path) -> Option<Self> {
        load(&folder.join(LAST_RUN_FILE))
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(LAST_RUN_FILE), self, Existing::Replace)
    }
}

/// Deletes both records.
pub(super) fn delete(folder: &Path) -> Result<()> {
    files::remove_if_present(&folder.join(INSTALLATION_FILE))?;
    files::remove_if_present(&folder.join(LAST_RUN_FILE)).map(drop)
}

/// A file that cannot be read counts as absent: the next installation or run writes it again.
fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&files::read_text(path, limits::SMALL_FILE_BYTES).ok()?).ok()
}
