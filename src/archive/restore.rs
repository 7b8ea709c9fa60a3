//! Puts an archived session back into its client's storage.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::ArchiveEntry;
use super::merge::{self, FileChange};
use crate::files::{self, Existing, Staged};
use crate::{Error, Progress, Result, Roots};

pub struct Restored {
    pub log: PathBuf,
    /// Every file that was written, the log last.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

/// Writes the files that are missing, byte for byte, and replaces none. They are dated now, so the client's clean-up
/// counts from today. The log comes last: a run that is killed leaves no half session, and the next run finishes it.
///
/// `live` is the log that the client has under the session's id, if any.
pub fn restore(roots: &Roots, entry: &ArchiveEntry, live: Option<&Path>, progress: &Progress) -> Result<Restored> {
    let unpacked = super::unpack(roots, &entry.path, progress)?;
    let home = unpacked.manifest.home_in(roots, &entry.path)?;
    let log_name = &unpacked.manifest.log;
    let log = home.join(log_name);
    // An earlier file of the session passes for its log until the real one is back.
    let elsewhere = live.filter(|live| !unpacked.names.iter().any(|name| home.join(name) == *live));
    if let Some(present) = log.symlink_metadata().is_ok().then_some(log.as_path()).or(elsewhere) {
        return Err(Error::invalid(format!(
            "{} still has the session, and nothing is overwritten; to go back to the archived copy, move {} away first",
            entry.store.client,
            present.display()
        )));
    }
    if let Some(folder) = log.parent() {
        files::sweep_staged(folder);
    }
    let mut restored = Restored { log, files: Vec::new(), warnings: Vec::new() };
    for name in unpacked.names.iter().filter(|name| *name != log_name).chain([log_name]) {
        progress.check()?;
        let from = unpacked.scratch.path().join(name);
        let to = home.join(name);
        if name == log_name || to.symlink_metadata().is_err() {
            copy(&from, &to)?;
            restored.files.push(to);
        } else if !to.is_file() || merge::compare(&from, &to)? != FileChange::SameOrAppended {
            restored.warnings.push(format!("{} differs from its archived copy, and was left as it is", to.display()));
        }
    }
    Ok(restored)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), files::create_private_dir)?;
    Staged::write(to, |out| io::copy(&mut File::open(from)?, out).map(drop))?.publish(Existing::Refuse)
}
