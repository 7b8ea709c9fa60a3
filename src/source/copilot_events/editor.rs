//! What VS Code keeps about these sessions, in a database for each. They are only ever read.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rayon::prelude::*;

use serde_json::Value;

use crate::source;
use crate::{Error, Roots};

/// What a path must escape in a URL.
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b':');

/// A session as VS Code shows it.
pub struct EditorSession {
    /// VS Code's id for the session, which differs from the id of the session's folder.
    pub id: String,
    pub title: Option<String>,
    worktree: Option<String>,
}

/// Each session that VS Code knows, by the id of its folder.
pub fn sessions(roots: &Roots, warnings: &mut Vec<String>) -> HashMap<String, EditorSession> {
    let mut databases: Vec<PathBuf> = Vec::new();
    for root in &roots.vscode {
        // A root is a `User` folder, or the workspace storage in one.
        let data = root.ancestors().nth(if root.ends_with("workspaceStorage") { 2 } else { 1 });
        if let Some(folder) = data.map(|data| data.join("agentSessionData")).filter(|folder| folder.is_dir()) {
            databases
                .extend(source::folder_entries(&folder, warnings).into_iter().map(|(own, _)| own.join("session.db")));
        }
    }
    databases.retain(|database| database.is_file());
    let read: Vec<_> = databases.par_iter().map(|database| (database, metadata(database))).collect();
    let mut found = HashMap::default();
    for (database, metadata) in read {
        match metadata {
            Ok(metadata) => found.extend(editor_session(database, metadata)),
            Err(error) => warnings.push(Error::io("read the title in", database, error).to_string()),
        }
    }
    found
}

fn metadata(database: &Path) -> rusqlite::Result<HashMap<String, String>> {
    let connection = source::sqlite::open_read_only(database)?;
    let mut query =
        connection.prepare("SELECT key, CAST(value AS TEXT) FROM session_metadata WHERE value IS NOT NULL")?;
    query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// What a database says of its session, with the id of that session's folder.
fn editor_session(database: &Path, mut metadata: HashMap<String, String>) -> Option<(String, EditorSession)> {
    let id = source::file_name(database.parent()?);
    let provider: Option<Value> =
        metadata.get("defaultChatProviderData").and_then(|json| serde_json::from_str(json).ok());
    // A session that VS Code found in the storage, as it does a clone, goes by its folder's id.
    let own = provider.as_ref().and_then(|provider| provider["sdkSessionId"].as_str()).unwrap_or(&id).to_owned();
    let title = metadata.remove("customTitle").filter(|title| !title.trim().is_empty());
    Some((own, EditorSession { id, title, worktree: metadata.remove("copilot.worktree.path") }))
}

/// Whether a folder is a worktree that VS Code made for a session, and deletes with it.
pub fn is_worktree(folder: &str, roots: &Roots) -> bool {
    let is_named_so =
        folder.split(['/', '\\']).any(|name| name.len() > ".worktrees".len() && name.ends_with(".worktrees"));
    let is_it = |worktree: &String| match url::Url::parse(worktree).ok().and_then(|url| url.to_file_path().ok()) {
        Some(path) => Path::new(folder).starts_with(path),
        None => !worktree.is_empty() && Path::new(folder).starts_with(worktree),
    };
    is_named_so || sessions(roots, &mut Vec::new()).values().any(|session| session.worktree.as_ref().is_some_and(is_it))
}

/// The link that opens a session in VS Code.
pub fn link(folder: &str, id: &str) -> Option<String> {
    let path = folder.replace('\\', "/");
    let path = utf8_percent_encode(path.trim_start_matches('/'), IN_PATH).to_string();
    (!path.is_empty()).then(|| format!("vscode://file/{path}?copilotCliSession={id}"))
}
