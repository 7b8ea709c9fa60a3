//! The files of a session that was read from the archive.

use std::path::PathBuf;

use tempfile::TempDir;

/// They stay unpacked for as long as this is kept.
#[derive(Debug)]
pub(crate) struct ArchivedCopy {
    /// The archive's file.
    pub entry: PathBuf,
    /// Where the log is unpacked.
    pub log: PathBuf,
    /// Where the log belongs in its client's storage.
    pub origin: PathBuf,
    /// Where each of the entry's files belongs in its client's storage.
    pub client_files: Vec<PathBuf>,
    /// The client's folder at the time of archiving.
    pub archived_home: PathBuf,
    /// The title that the client kept outside the session's files.
    pub title: Option<String>,
    /// Stands in for the client's folder.
    pub scratch: TempDir,
}
