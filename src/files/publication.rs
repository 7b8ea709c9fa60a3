//! Several files that appear together or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread;

use tempfile::TempDir;

use super::{Existing, Staged, create_private_dir, scratch_folder};
use crate::{Error, Result};

/// Smaller than that of a single file, since a folder can get thousands.
const WRITE_BUFFER_BYTES: usize = 64 << 10;

/// A log, and a folder that goes with it. The log may lie in the folder. Dropping this removes what is staged.
///
/// The folder is published first, so whoever sees the log finds all of it, even after a kill.
pub struct Publication<'a> {
    log: &'a Path,
    /// `None` when the log lies in the folder.
    separate_log: Option<Staged<'a>>,
    staged_log: PathBuf,
    folder: Option<StagedFolder<'a>>,
    existing: Existing,
}

struct StagedFolder<'a> {
    destination: &'a Path,
    /// It lies one level down, where no client takes it for a session.
    staged: PathBuf,
    _holder: TempDir,
}

impl<'a> StagedFolder<'a> {
    fn new(destination: &'a Path) -> Result<Self> {
        let holder = scratch_folder(destination.parent().unwrap_or(destination))?;
        let staged = holder.path().join("staged");
        create_private_dir(&staged)?;
        Ok(Self { destination, staged, _holder: holder })
    }

    /// Writes the file that will be `path`, and returns it open, with where it lies meanwhile.
    fn write(&self, path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(File, PathBuf)> {
        let inner = path.strip_prefix(self.destination).map_err(|error| Error::io("write", path, error))?;
        let staged = self.staged.join(inner);
        if let Some(parent) = staged.parent().filter(|parent| !parent.is_dir()) {
            create_private_dir(parent)?;
        }
        let write = || {
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut writer =
                BufWriter::with_capacity(WRITE_BUFFER_BYTES, options.write(true).create_new(true).open(&staged)?);
            content(&mut writer)?;
            io::Result::Ok(writer.into_inner()?)
        };
        let file = write().map_err(|error| Error::io("write", path, error))?;
        Ok((file, staged))
    }
}

impl<'a> Publication<'a> {
    /// Stages the log. `existing` is about the log, since the folder is always new.
    pub fn stage(
        log: &'a Path,
        folder: Option<&'a Path>,
        existing: Existing,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        let folder = folder.map(StagedFolder::new).transpose()?;
        let (separate_log, staged_log) = match &folder {
            Some(folder) if log.starts_with(folder.destination) => {
                let (file, staged) = folder.write(log, content)?;
                file.sync_all().map_err(|error| Error::io("write", log, error))?;
                (None, staged)
            }
            _ => {
                let staged = Staged::write(log, content)?;
                let path = staged.path().to_owned();
                (Some(staged), path)
            }
        };
        Ok(Self { log, separate_log, staged_log, folder, existing })
    }

    /// Stages the file that will be `path`, in the folder. The caller flushes it, if a power cut must not lose it.
    pub fn add(&self, path: &Path, content: &[u8]) -> Result<File> {
        let folder = self.folder.as_ref().ok_or_else(|| Error::io("write", path, "it has no folder"))?;
        folder.write(path, |out| out.write_all(content)).map(|(file, _)| file)
    }

    /// Where the log can be read back before it is published.
    pub fn staged_log(&self) -> &Path {
        &self.staged_log
    }

    /// Does some work while the log is flushed to disk, for which publishing would otherwise wait.
    pub fn while_flushing<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let Some(log) = &self.separate_log else { return Ok(work()) };
        let (flushed, done) = thread::scope(|scope| {
            let flushing = thread::Builder::new().spawn_scoped(scope, || log.flush());
            let done = work();
            // Without the thread, publishing does the flushing.
            (flushing.ok().and_then(|flushing| flushing.join().ok()), done)
        });
        flushed.unwrap_or(Ok(())).map(|()| done)
    }

    /// Publishes everything, then runs `commit`. If any step fails, what was published is taken back.
    pub fn publish(self, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let Self { log, separate_log, folder, existing, .. } = self;
        if let Some(StagedFolder { destination, staged, .. }) = &folder {
            fs::rename(staged, destination).map_err(|error| Error::io("create", destination, error))?;
        }
        let mut outcome = separate_log.map_or(Ok(()), |staged| staged.publish(existing));
        // The first error is the one to report, so those of undoing are passed over.
        if outcome.is_ok() {
            outcome = commit().inspect_err(|_| _ = fs::remove_file(log));
        }
        if let (Err(_), Some(folder)) = (&outcome, &folder) {
            let _ = fs::remove_dir_all(folder.destination);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_commit_takes_every_file_back() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("id");
        for log in [home.path().join("id.jsonl"), folder.join("events.jsonl")] {
            let staged =
                Publication::stage(&log, Some(&folder), Existing::Refuse, |out| out.write_all(b"log")).unwrap();
            staged.add(&folder.join("cut/1.txt"), b"cut").unwrap();
            assert!(!log.exists() && !folder.exists());
            let outcome = staged.publish(|| {
                assert!(log.is_file() && folder.join("cut/1.txt").is_file());
                Err(Error::invalid("no"))
            });
            assert_eq!(outcome, Err(Error::invalid("no")));
            assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
        }
    }
}
