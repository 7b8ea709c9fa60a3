//! Finds Copilot's session folders, and groups them by the folder that they worked in.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::workspace::Workspace;
use super::{LOG, STORE, read};
use crate::files::{self, TextFile};
use crate::source::{self, Project, ReadDepth, SessionFile};
use crate::{Error, ErrorCode, Progress, Result, Roots, limits};

pub const STORAGE: &str = "session-state";

/// How the name of a lock starts.
pub const LOCK: &str = "inuse.";

/// The first event names the folder, so this much of a log is plenty.
const HEAD_BYTES: u64 = 64 << 10;

pub fn storage(roots: &Roots) -> Result<PathBuf> {
    let named_itself = roots.copilot.ends_with(STORAGE).then(|| roots.copilot.clone());
    let folder = named_itself.unwrap_or_else(|| roots.copilot.join(STORAGE));
    if folder.is_dir() {
        return Ok(folder);
    }
    let message = format!("no Copilot sessions: {} is not a folder; name another with --copilot-dir", folder.display());
    Err(Error::new(ErrorCode::SourceUnavailable, message))
}

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    let mut folders = source::entries(&storage(roots)?, warnings);
    folders.retain(|(folder, metadata)| metadata.is_dir() && !source::file_name(folder).starts_with('.'));
    let described: Vec<_> =
        folders.into_par_iter().filter_map(|(folder, _)| Some((cwd_of(&folder.join(LOG))?, folder))).collect();
    let mut sessions = Vec::new();
    for ((cwd, warning), folder) in described {
        warnings.extend(warning);
        sessions.push((cwd, folder));
    }
    Ok(Project::by_folder(&STORE, sessions))
}

/// The folder that a session worked in, and a warning about its description. `None` where there is no log: the client
/// makes the folder before the first prompt.
fn cwd_of(log: &Path) -> Option<(Option<String>, Option<String>)> {
    log.symlink_metadata().ok()?;
    let (cwd, warning) = match Workspace::beside(log) {
        Ok(workspace) => (workspace.cwd, None),
        Err(error) => (None, Some(format!("a session's title is unknown: {error}"))),
    };
    Some((cwd.or_else(|| logged_cwd(log)), warning))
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
    let mut folders = source::entries(&storage, &mut Vec::new());
    folders.sort_by_cached_key(|(folder, own)| {
        std::cmp::Reverse(fs::metadata(folder.join(LOG)).as_ref().unwrap_or(own).modified().ok())
    });
    folders.into_iter().take(WATCHED_SESSIONS).map(|(folder, _)| folder).chain([storage]).collect()
}

pub fn file(folder: &Path, warnings: &mut Vec<String>) -> Option<SessionFile> {
    source::session_file(source::file_name(folder), folder.join(LOG), warnings)
}

/// The file by which a client says that it has the session open.
pub fn lock_in(folder: &Path) -> Option<PathBuf> {
    let paths = source::entries(folder, &mut Vec::new()).into_iter().map(|(path, _)| path);
    paths.into_iter().find(|path| source::file_name(path).starts_with(LOCK))
}
