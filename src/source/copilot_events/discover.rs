//! Finds Copilot's session folders, and groups them by the folder that they worked in.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::workspace::WorkspaceYaml;
use super::{LOG_FILE, STORE, read};
use crate::files::{self, TextFile};
use crate::source::{self, Project, ReadDepth, SessionFile, processes};
use crate::{Progress, Result, Roots, limits};

pub const STORAGE: &str = "session-state";

/// How the name of a lock starts.
pub const LOCK: &str = "inuse.";

/// The first event names the folder, so this much of a log is plenty.
const HEAD_BYTES: u64 = 64 << 10;

/// The folder that holds `session-state`, even if the user named that one itself.
pub fn home(roots: &Roots) -> PathBuf {
    source::home_above(&roots.copilot, STORAGE)
}

pub fn storage(roots: &Roots) -> Result<PathBuf> {
    let folder = home(roots).join(STORAGE);
    if folder.is_dir() {
        return Ok(folder);
    }
    Err(source::missing_folder("Copilot sessions", folder.display(), "--copilot-dir"))
}

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    let mut folders = source::folder_entries(&storage(roots)?, warnings);
    folders.retain(|(folder, metadata)| metadata.is_dir() && !source::file_name(folder).starts_with('.'));
    // The client makes a session's folder before the first prompt, and its log only with that prompt.
    let has_log = |folder: &PathBuf| folder.join(LOG_FILE).symlink_metadata().is_ok();
    let folders = folders.into_par_iter().map(|(folder, _)| folder).filter(has_log);
    let described: Vec<SessionFolder> = folders.map(SessionFolder::read).collect();
    let mut sessions = Vec::new();
    for SessionFolder { path, cwd, warning } in described {
        warnings.extend(warning);
        sessions.push((cwd, path));
    }
    Ok(Project::by_folder(&STORE, sessions))
}

struct SessionFolder {
    path: PathBuf,
    /// The folder that the session worked in.
    cwd: Option<String>,
    /// Why `workspace.yaml` could not be read.
    warning: Option<String>,
}

impl SessionFolder {
    fn read(path: PathBuf) -> Self {
        let log = path.join(LOG_FILE);
        let (cwd, warning) = match WorkspaceYaml::read_beside(&log) {
            Ok(workspace) => (workspace.cwd, None),
            Err(error) => (None, Some(format!("a session's title is unknown: {error}"))),
        };
        Self { path, cwd: cwd.or_else(|| logged_cwd(&log)), warning }
    }
}

fn logged_cwd(log: &Path) -> Option<String> {
    let TextFile { reader, metadata } = files::open_text(log, limits::STREAMED_FILE_BYTES).ok()?;
    let head = TextFile { reader: Box::new(reader.take(HEAD_BYTES)), metadata };
    read::read(log, head, ReadDepth::Prompts, &Progress::default()).ok()?.project_path
}

/// The storage, and the folders of the sessions that were last active. Each watch costs the system a handle.
pub fn watched(roots: &Roots) -> Vec<PathBuf> {
    const WATCHED_SESSIONS: usize = 500;
    let Ok(storage) = storage(roots) else { return vec![roots.copilot.clone()] };
    let mut folders = source::folder_entries(&storage, &mut Vec::new());
    folders.sort_by_cached_key(|(folder, own)| {
        std::cmp::Reverse(fs::metadata(folder.join(LOG_FILE)).as_ref().unwrap_or(own).modified().ok())
    });
    folders.into_iter().take(WATCHED_SESSIONS).map(|(folder, _)| folder).chain([storage]).collect()
}

pub fn file(folder: &Path, warnings: &mut Vec<String>) -> Option<SessionFile> {
    source::session_file(source::file_name(folder), folder.join(LOG_FILE), warnings)
}

/// The `inuse.PID.lock` files, by which clients say that they have the session open, each with its process id.
pub fn locks_in(folder: &Path) -> impl Iterator<Item = (PathBuf, u32)> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.strip_prefix(LOCK)?.strip_suffix(".lock")?.parse().ok()?;
        Some((entry.path(), pid))
    })
}

/// The id of the session of this log, if a client has it open. A lock outlives a client that crashes, and VS Code.
pub fn running_session(log: &Path) -> Option<String> {
    let folder = log.parent().filter(|_| log.ends_with(LOG_FILE))?;
    locks_in(folder).any(|(lock, pid)| processes::wrote_and_runs(pid, &lock)).then(|| source::file_name(folder))
}
