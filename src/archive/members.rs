//! The files of a session, as they are now.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use crate::source::SessionFile;
use crate::{Error, Result, files, limits, text};

pub struct Member {
    /// Its path below the client's folder.
    pub name: PathBuf,
    /// Where its content lies.
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// The files of a session, sorted by name, and a warning for each thing that no entry can hold.
pub struct SessionFiles {
    pub members: Vec<Member>,
    pub left_out: Vec<String>,
}

/// The log and the files in or among `side_files`. One that cannot be read fails them all, since a copy that silently
/// lacks a file is worse than a refusal.
pub fn collect(session: &SessionFile, side_files: &[PathBuf], home: &Path) -> Result<SessionFiles> {
    let mut found = vec![(session.path.clone(), session.metadata.clone())];
    let mut left_out = Vec::new();
    let mut due = side_files.to_vec();
    while let Some(path) = due.pop() {
        if path == session.path || files::is_staged(&path) {
            continue;
        }
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => found.push((path, metadata)),
            // The user may have moved a session's own folder to another disk. Any other link to a folder could lead
            // anywhere, or round in a circle.
            Ok(metadata) if metadata.is_dir() && path.is_symlink() && !side_files.contains(&path) => {
                left_out.push(format!("{} is a link to a folder, and was not archived", path.display()));
            }
            Ok(metadata) if metadata.is_dir() => {
                let listing = fs::read_dir(&path).map_err(|error| Error::io("list", &path, error))?;
                due.extend(listing.flatten().map(|entry| entry.path()));
            }
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(Error::reading(&path, &error)),
            Err(_) if path.is_symlink() => left_out.push(format!("{} is a link that leads nowhere", path.display())),
            Ok(_) | Err(_) => {}
        }
    }
    let mut members = Vec::new();
    for (path, metadata) in found {
        match path.strip_prefix(home) {
            Ok(name) => members.push(Member { name: name.to_owned(), path, metadata }),
            Err(_) => {
                left_out.push(format!("{} lies outside the client's folder, and was not archived", path.display()));
            }
        }
    }
    members.sort_by(|a, b| a.name.cmp(&b.name));
    members.dedup_by(|a, b| a.name == b.name);
    let bytes = members.iter().fold(0, |sum: u64, member| sum.saturating_add(member.metadata.len()));
    if bytes > limits::STREAMED_FILE_BYTES {
        let limit = limits::STREAMED_FILE_BYTES;
        return Err(Error::too_large(&session.path, format_args!("its {bytes} bytes are over the limit of {limit}")));
    }
    Ok(SessionFiles { members, left_out })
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
