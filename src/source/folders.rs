//! Lists the folders in which clients keep sessions.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::SessionFile;
use crate::Error;

/// The entries of a folder, sorted, with links followed. One that cannot be read becomes a warning.
pub fn folder_entries(folder: &Path, warnings: &mut Vec<String>) -> Vec<(PathBuf, fs::Metadata)> {
    let mut paths: Vec<PathBuf> = match fs::read_dir(folder) {
        Ok(listing) => listing.flatten().map(|entry| entry.path()).collect(),
        Err(error) => {
            warnings.push(Error::io("list", folder, error).to_string());
            return Vec::new();
        }
    };
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let described = paths.into_iter().filter_map(|path| match fs::metadata(&path) {
        Ok(metadata) => Some((path, metadata)),
        // Gone since it was listed: a client's temporary file.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => None,
        Err(error) => {
            warnings.push(format!("skipped {}: {error}", path.display()));
            None
        }
    });
    described.collect()
}

/// The `.json` and `.jsonl` files of a folder that are not empty. Of two with one name, `.jsonl` wins.
pub fn session_files(folder: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
    let mut files: Vec<SessionFile> = Vec::new();
    for (path, metadata) in folder_entries(folder, warnings) {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if (extension != "json" && extension != "jsonl") || id.starts_with('.') || metadata.is_dir() {
            continue;
        }
        if !metadata.is_file() {
            warnings.push(format!("skipped {}: not a regular file", path.display()));
        } else if metadata.len() > 0 {
            files.pop_if(|previous| previous.id == id);
            files.push(SessionFile { id, path, metadata, title: None });
        }
    }
    files
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A session's log, unless it is empty or gone.
pub fn session_file(id: String, path: PathBuf, warnings: &mut Vec<String>) -> Option<SessionFile> {
    match fs::metadata(&path) {
        Ok(metadata) if !metadata.is_file() => warnings.push(format!("skipped {}: not a regular file", path.display())),
        Ok(metadata) if metadata.len() > 0 => return Some(SessionFile { id, path, metadata, title: None }),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            warnings.push(format!("skipped {}: {error}", path.display()));
        }
        Ok(_) | Err(_) => {}
    }
    None
}

/// A client's folder, for which the user may have named the `storage` inside it.
pub fn home_above(named: &Path, storage: &str) -> PathBuf {
    let is_storage = named.ends_with(storage) && !named.join(storage).is_dir();
    match named.parent() {
        Some(parent) if is_storage => parent.to_owned(),
        _ => named.to_owned(),
    }
}
