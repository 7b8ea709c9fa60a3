//! Finds the recordings on this machine without replaying them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::entry::LogEntry;
use super::{label, open, parse, recorder};
use crate::{Error, Result, Roots};

/// Below a VS Code `User` folder.
const COPILOT_FOLDER: &str = "globalStorage/github.copilot-chat/workspaceRecordings";

/// Who made a recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Copilot Chat's recorder, inside VS Code.
    Copilot,
    /// [`Recorder`](super::Recorder).
    Threadtrim,
}

impl Origin {
    /// The name shown to people.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Copilot => "Copilot",
            Self::Threadtrim => "Threadtrim",
        }
    }

    /// The name used in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Copilot => "copilot",
            Self::Threadtrim => "threadtrim",
        }
    }
}

/// What a listing knows of a recording.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// What to pass to [`Recording::open`](super::Recording::open).
    pub path: PathBuf,
    /// Whose storage it was found in.
    pub origin: Origin,
    /// The recorded folder, as the log names it.
    pub project_path: Option<String>,
    /// The time of the first entry, in Unix milliseconds.
    pub started: Option<i64>,
    /// When a log was last written, in Unix milliseconds.
    pub modified: i64,
    /// The size of all its logs.
    pub size_bytes: u64,
    /// The number of logs: archives and the current one.
    pub logs: usize,
    /// Whether a Threadtrim recorder is writing to it now.
    pub running: bool,
}

/// The recordings found, and what could not be read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Newest first.
    pub recordings: Vec<Summary>,
    /// One for each folder or file skipped.
    pub warnings: Vec<String>,
}

/// Lists our own recordings and Copilot's. A missing folder is not an error: most people have never recorded.
pub fn list(roots: &Roots) -> Listing {
    let copilot = roots.vscode.iter().map(|root| (user_folder(root).join(COPILOT_FOLDER), Origin::Copilot));
    let mut listing = Listing::default();
    for (folder, origin) in [(own_folder(roots), Origin::Threadtrim)].into_iter().chain(copilot) {
        match fs::read_dir(&folder) {
            Ok(entries) => {
                for entry in entries.flatten() {
                    match summarize(entry.path(), origin) {
                        Ok(summary) => listing.recordings.extend(summary),
                        Err(error) => listing.warnings.push(error.to_string()),
                    }
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => listing.warnings.push(Error::reading(&folder, &error).to_string()),
        }
    }
    listing.recordings.sort_by(|a, b| (b.modified, &a.path).cmp(&(a.modified, &b.path)));
    listing.recordings.dedup_by(|a, b| a.path == b.path);
    listing
}

/// VS Code's root may be given as its `workspaceStorage`.
fn user_folder(root: &Path) -> &Path {
    match root.parent() {
        Some(user) if root.ends_with("workspaceStorage") => user,
        _ => root,
    }
}

/// The newest recording of the folder at `path`. A path that is itself a recording, or was never recorded, stays.
pub(crate) fn locate(path: &Path, roots: &Roots) -> PathBuf {
    if path.is_file() || open::sniff(path) {
        return path.to_owned();
    }
    // The recorded folder may be gone by now.
    let resolved = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let Some(wanted) = resolved(path) else { return path.to_owned() };
    for found in list(roots).recordings {
        let project = found.project_path.and_then(|project| resolved(project.as_ref()));
        if project.as_ref() == Some(&wanted) {
            return found.path;
        }
    }
    path.to_owned()
}

/// Where our own recordings are kept.
pub(crate) fn own_folder(roots: &Roots) -> PathBuf {
    roots.data.join("recordings")
}

/// Gives `None` if the path is not a recording.
fn summarize(path: PathBuf, origin: Origin) -> Result<Option<Summary>> {
    let metadata = fs::metadata(&path).map_err(|error| Error::reading(&path, &error))?;
    let logs = if metadata.is_dir() {
        open::logs_in(&path)?
    } else if open::sniff(&path) {
        vec![path.clone()]
    } else {
        Vec::new()
    };
    if logs.is_empty() {
        return Ok(None);
    }
    let running = recorder::is_running(&path);
    let mut summary = Summary {
        path,
        origin,
        project_path: None,
        started: None,
        modified: 0,
        size_bytes: 0,
        logs: logs.len(),
        running,
    };
    for log in &logs {
        let metadata = fs::metadata(log).map_err(|error| Error::reading(log, &error))?;
        summary.size_bytes += metadata.len();
        summary.modified = summary.modified.max(metadata.modified().map_or(0, unix_ms));
        if summary.project_path.is_none() {
            read_opening(log, &mut summary)?;
        }
    }
    Ok(Some(summary))
}

/// Fills in the start time and the recorded folder from the first entries of a log.
fn read_opening(log: &Path, summary: &mut Summary) -> Result<()> {
    // Errors are ignored: the head ends in the middle of an entry, and opening the recording reports real damage.
    let _ = parse::entries(&String::from_utf8_lossy(&open::head(log)?), |entry, _| {
        if let LogEntry::Header { time, .. } | LogEntry::Start { time } | LogEntry::Document { time, .. } = entry {
            summary.started = Some(summary.started.map_or(time, |started| started.min(time)));
        }
        if let LogEntry::Header { root_uri: Some(uri), .. } | LogEntry::Origin { root_uri: Some(uri), .. } = entry {
            summary.project_path = Some(label::root_path(&uri));
        }
        Ok(())
    });
    Ok(())
}

pub(super) fn unix_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| i64::try_from(since.as_millis()).unwrap_or(i64::MAX))
}
