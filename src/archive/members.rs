//! The files of a session, as they are now.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use crate::source::SessionFile;
use crate::{Error, Result, files, text};

pub struct Member {
    /// Its path below the client's folder.
    pub name: PathBuf,
    /// Where its content lies.
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// The log and the files in or among `side_files`, by name. One that cannot be read fails them all, since a copy that
/// silently lacks a file is worse than a refusal.
pub fn collect(session: &SessionFile, side_files: Vec<PathBuf>, home: &Path) -> Result<Vec<Member>> {
    let mut found = vec![(session.path.clone(), session.metadata.clone())];
    let mut due = side_files;
    while let Some(path) = due.pop() {
        if path == session.path || files::is_staged(&path) {
            continue;
        }
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => found.push((path, metadata)),
            // A link to a folder could lead anywhere, or round in a circle.
            Ok(metadata) if metadata.is_dir() && !path.is_symlink() => {
                let listing = fs::read_dir(&path).map_err(|error| Error::io("list", &path, error))?;
                due.extend(listing.flatten().map(|entry| entry.path()));
            }
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(Error::reading(&path, &error)),
            Ok(_) | Err(_) => {}
        }
    }
    let member = |(path, metadata): (PathBuf, Metadata)| {
        Some(Member { name: path.strip_prefix(home).ok()?.to_owned(), path, metadata })
    };
    let mut members: Vec<Member> = found.into_iter().filter_map(member).collect();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    members.dedup_by(|a, b| a.name == b.name);
    Ok(members)
}

/// Changes whenever a file comes, goes or is written to.
pub fn fingerprint(members: &[Member]) -> String {
    let mut digest = Sha256::new();
    for Member { name, metadata, .. } in members {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        digest.update(name.as_os_str().as_encoded_bytes());
        digest.update(metadata.len().to_le_bytes());
        digest.update(modified.unwrap_or_default().as_nanos().to_le_bytes());
    }
    text::hex(&digest.finalize()[..16])
}
