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
    /// The title that the client kept outside the session's files.
    pub title: Option<String>,
    pub _scratch: TempDir,
}
