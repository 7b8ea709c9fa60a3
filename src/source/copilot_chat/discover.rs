//! Finds VS Code's workspaces that hold chats, and names them.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::json::lenient::Raw;
use crate::source::Project;
use crate::{Error, Result, Roots, files, limits, source};

const CHATS: &str = "chatSessions";
const WINDOWLESS_CHATS: &str = "emptyWindowChatSessions";
const EMPTY_WINDOW: &str = "(Empty window)";

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    let mut found: Vec<&PathBuf> = Vec::new();
    for root in roots.vscode.iter().filter(|root| root.is_dir()) {
        if !found.iter().any(|earlier| files::same_file(earlier, root)) {
            found.push(root);
        }
    }
    if found.is_empty() {
        let usual = roots.vscode.first().map_or_else(|| "its folder".into(), |folder| folder.display().to_string());
        return Err(source::missing_folder("Copilot chats", usual, "--vscode-dir"));
    }
    let mut projects = Vec::new();
    let folders: Vec<PathBuf> = found.into_iter().flat_map(|root| chat_folders(root, warnings).folders).collect();
    for directory in folders.into_iter().filter(|folder| folder.is_dir()) {
        let named = if directory.ends_with(CHATS) { directory.parent() } else { None };
        let folder = named.map_or_else(|| "empty-window".to_owned(), source::file_name);
        match label(&directory) {
            Ok(path) => projects.push(Project::new(&super::STORE, folder, path, vec![directory])),
            Err(error) => warnings.push(format!("skipped workspace {folder}: {error}")),
        }
    }
    Ok(projects)
}

struct ChatFolders {
    /// The folder that holds all workspaces.
    storage: PathBuf,
    /// Where each folder of chats would be. They need not exist.
    folders: Vec<PathBuf>,
}

/// `root` is a `User` folder, or the workspace storage in one.
fn chat_folders(root: &Path, warnings: &mut Vec<String>) -> ChatFolders {
    let inner = root.join("workspaceStorage");
    let (storage, user) = match root.parent() {
        _ if inner.is_dir() => (inner, root),
        Some(user) if root.ends_with("workspaceStorage") => (root.to_owned(), user),
        _ => (root.to_owned(), root),
    };
    let workspaces = source::folder_entries(&storage, warnings).into_iter().map(|(workspace, _)| workspace.join(CHATS));
    let folders = workspaces.chain([user.join("globalStorage").join(WINDOWLESS_CHATS)]).collect();
    ChatFolders { storage, folders }
}

/// Each folder of chats, or the folder in which it would appear.
pub fn watched(root: &Path) -> Vec<PathBuf> {
    let ChatFolders { storage, folders } = chat_folders(root, &mut Vec::new());
    let existing = folders.iter().filter_map(|chats| chats.ancestors().take(2).find(|folder| folder.is_dir()));
    existing.map(Path::to_owned).chain([storage]).collect()
}

/// The folder of chats that holds a chat.
pub fn folder_of(id: &str, roots: &Roots) -> Option<PathBuf> {
    roots.vscode.iter().flat_map(|root| chat_folders(root, &mut Vec::new()).folders).find(|chats| has_chat(chats, id))
}

/// Whether a chat has a file in this folder, in either format.
pub fn has_chat(chats: &Path, id: &str) -> bool {
    ["json", "jsonl"].into_iter().any(|extension| chats.join(format!("{id}.{extension}")).is_file())
}

/// The folder of chats that a file lies in, if it is one of VS Code's.
pub fn storage_of(file: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(file).ok()?.parent()?.to_owned();
    (folder.ends_with(CHATS) || folder.ends_with(WINDOWLESS_CHATS)).then_some(folder)
}

/// The folder that holds `User`, for a folder of chats.
pub fn data_folder(chats: &Path) -> Option<&Path> {
    // They lie in `User/workspaceStorage/HASH/chatSessions`, or for an empty window one level higher.
    chats.ancestors().nth(if chats.ends_with(CHATS) { 4 } else { 3 })
}

/// What to call the workspace that a folder of chats belongs to.
pub fn label(chats: &Path) -> Result<String> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct WorkspaceJson<'a> {
        folder: Raw<'a>,
        workspace: Raw<'a>,
        name: Raw<'a>,
    }
    let workspace = chats.parent().unwrap_or(chats);
    if chats.ends_with(WINDOWLESS_CHATS) || workspace.ends_with("no-workspace") {
        return Ok(EMPTY_WINDOW.to_owned());
    }
    let usual = workspace.join("workspace.json");
    let code_server = workspace.join("meta.json");
    let path = if !usual.exists() && code_server.exists() { code_server } else { usual };
    let text = files::read_text(&path, limits::SMALL_FILE_BYTES)?;
    let named: WorkspaceJson = serde_json::from_str(&text).map_err(|error| Error::unreadable(&path, error))?;
    let uri = named.folder.str().or_else(|| named.workspace.str()).map(|uri| path_of(&uri));
    uri.or_else(|| named.name.str().map(String::from)).ok_or_else(|| Error::unreadable(&path, "it names no folder"))
}

/// A URI as its owner would write the path, on whatever platform it is read.
fn path_of(uri: &str) -> String {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let Some((scheme, rest)) = uri.split_once("://") else { return uri.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = decode(authority);
    let path = decode(path);
    match (scheme, authority.as_str(), path.as_bytes()) {
        ("file", "", [b'/', drive, b':', ..]) if drive.is_ascii_alphabetic() => {
            path.trim_start_matches('/').replace('/', "\\")
        }
        ("file", "" | "localhost", _) => path,
        ("file", server, _) => format!("\\\\{server}{}", path.replace('/', "\\")),
        (_, authority, _) => format!("{}:{path}", host(scheme, authority)),
    }
}

/// `ssh-remote+build` is `build`. A container's address is a long run of hex, so its kind stands for it.
fn host<'a>(scheme: &'a str, authority: &'a str) -> &'a str {
    const LONGEST_NAME: usize = 40;
    match authority.split_once('+') {
        Some((kind, host)) if host.len() > LONGEST_NAME => kind,
        Some((_, host)) => host,
        None if authority.is_empty() => scheme,
        None => authority,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_read_as_paths() {
        assert_eq!(path_of("file:///Users/dev/my%20project"), "/Users/dev/my project");
        assert_eq!(path_of("file:///c%3A/Old%20Notes"), r"c:\Old Notes");
        assert_eq!(path_of("file://nas/share/x"), r"\\nas\share\x");
        assert_eq!(path_of("vscode-remote://ssh-remote%2Bbuild/srv/x"), "build:/srv/x");
        assert_eq!(path_of(&format!("vscode-remote://dev-container%2B{}/w", "7b".repeat(40))), "dev-container:/w");
    }
}
