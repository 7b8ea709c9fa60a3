//! Several files that appear together or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use tempfile::TempDir;

use super::{Existing, Staged, create_private_dir, durable, scratch_folder};
use crate::{Error, Result};

/// Smaller than that of a single file, since a folder can get thousands.
const WRITE_BUFFER_BYTES: usize = 64 << 10;

/// Takes the files of a folder, by the paths that they are to have.
pub trait FolderWriter: Sync {
    fn add(&self, path: &Path, content: &[u8]) -> Result<()>;

    /// Adds a file with the content of another, which the two share where they can.
    fn link(&self, path: &Path, source: &Path) -> Result<()>;

    /// Makes sure that the files so far are on disk before any later one is. A folder that appears all at once need not.
    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

/// A log, a folder that goes with it, and a few files elsewhere. The log may lie in the folder. Dropping this removes
/// what is staged.
///
/// The rest is on disk before the log is published, so whoever sees the log finds all of it, even after a power cut.
pub struct Publication<'a> {
    log: &'a Path,
    /// `None` when the log lies in the folder.
    separate_log: Option<Staged<'a>>,
    staged_log: PathBuf,
    folder: Option<StagedFolder<'a>>,
    /// The path and the content of each file outside the folder. They are few and small.
    outside: Mutex<Vec<(PathBuf, Vec<u8>)>>,
    existing: Existing,
}

struct StagedFolder<'a> {
    destination: &'a Path,
    /// It lies one level down, where no client takes it for a session.
    staged: PathBuf,
    /// The staged files that may not be on disk yet.
    unflushed: Mutex<Vec<PathBuf>>,
    _holder: TempDir,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> StagedFolder<'a> {
    fn new(destination: &'a Path) -> Result<Self> {
        let holder = scratch_folder(destination.parent().unwrap_or(destination))?;
        let staged = holder.path().join("staged");
        create_private_dir(&staged)?;
        Ok(Self { destination, staged, unflushed: Mutex::default(), _holder: holder })
    }

    /// Has `create` make the file that will be `path`, and returns where it lies meanwhile.
    fn stage(&self, path: &Path, create: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let inner = path.strip_prefix(self.destination).map_err(|error| Error::io("write", path, error))?;
        let staged = self.staged.join(inner);
        if let Some(parent) = staged.parent().filter(|parent| !parent.is_dir()) {
            create_private_dir(parent)?;
        }
        create(&staged)?;
        lock(&self.unflushed).push(staged.clone());
        Ok(staged)
    }

    fn write(&self, path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<PathBuf> {
        let write = |staged: &Path| {
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let file = options.write(true).create_new(true).open(staged)?;
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
            content(&mut writer)?;
            writer.flush()
        };
        self.stage(path, |staged| write(staged).map_err(|error| Error::io("write", path, error)))
    }

    fn flush(&self) -> Result<()> {
        let files = std::mem::take(&mut *lock(&self.unflushed));
        if files.is_empty() { Ok(()) } else { durable::flush(&self.staged, &files) }
    }

    /// An empty folder at the destination gives way. An unused staged folder is not published.
    fn publish(&self) -> Result<bool> {
        if fs::read_dir(&self.staged).is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(false);
        }
        self.flush()?;
        let _ = fs::remove_dir(self.destination);
        fs::rename(&self.staged, self.destination).map_err(|error| Error::io("create", self.destination, error))?;
        Ok(true)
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
            Some(folder) if log.starts_with(folder.destination) => (None, folder.write(log, content)?),
            _ => {
                let staged = Staged::write(log, content)?;
                let path = staged.path().to_owned();
                (Some(staged), path)
            }
        };
        Ok(Self { log, separate_log, staged_log, folder, outside: Mutex::default(), existing })
    }

    /// Where the log can be read back before it is published.
    pub fn staged_log(&self) -> &Path {
        &self.staged_log
    }

    /// Does some work while the files are flushed to disk, for which publishing would otherwise wait.
    pub fn while_flushing<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let flush = || {
            self.folder.as_ref().map_or(Ok(()), StagedFolder::flush)?;
            self.separate_log.as_ref().map_or(Ok(()), Staged::flush)
        };
        let (flushed, done) = thread::scope(|scope| {
            let flushing = thread::Builder::new().spawn_scoped(scope, flush);
            let done = work();
            // Without the thread, publishing does the flushing.
            (flushing.ok().and_then(|flushing| flushing.join().ok()), done)
        });
        flushed.unwrap_or(Ok(())).map(|()| done)
    }

    /// Publishes everything, then runs `commit`. If any step fails, what was published is taken back.
    pub fn publish(self, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut published = Vec::new();
        let outcome = self.publish_files(&mut published).and_then(|()| commit());
        if outcome.is_err() {
            // The first error is the one to report, so those of undoing are passed over.
            for path in published.iter().rev() {
                let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
        outcome
    }

    fn publish_files(self, published: &mut Vec<PathBuf>) -> Result<()> {
        for (path, content) in lock(&self.outside).iter() {
            path.parent().map_or(Ok(()), create_private_dir)?;
            super::write_atomic(path, Existing::Refuse, content)?;
            published.push(path.clone());
            path.parent().map_or(Ok(()), durable::flush_folder)?;
        }
        if let Some(folder) = &self.folder
            && folder.publish()?
        {
            published.push(folder.destination.to_owned());
            folder.destination.parent().map_or(Ok(()), durable::flush_folder)?;
        }
        if let Some(staged) = self.separate_log {
            staged.publish(self.existing)?;
            published.push(self.log.to_owned());
        }
        Ok(())
    }

    fn folder_holding(&self, path: &Path) -> Option<&StagedFolder<'a>> {
        self.folder.as_ref().filter(|folder| path.starts_with(folder.destination))
    }
}

impl FolderWriter for Publication<'_> {
    fn add(&self, path: &Path, content: &[u8]) -> Result<()> {
        match self.folder_holding(path) {
            Some(folder) => _ = folder.write(path, |out| out.write_all(content))?,
            None => lock(&self.outside).push((path.to_owned(), content.to_owned())),
        }
        Ok(())
    }

    fn link(&self, path: &Path, source: &Path) -> Result<()> {
        let folder = self.folder_holding(path).ok_or_else(|| Error::io("write", path, "it lies outside the folder"))?;
        folder.stage(path, |staged| durable::link_or_copy(source, staged)).map(drop)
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
            let plan = home.path().join("plan.md");
            staged.add(&plan, b"plan").unwrap();
            assert!(!log.exists() && !folder.exists() && !plan.exists());
            let outcome = staged.publish(|| {
                assert!(log.is_file() && folder.join("cut/1.txt").is_file() && plan.is_file());
                Err(Error::invalid("no"))
            });
            assert_eq!(outcome, Err(Error::invalid("no")));
            assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
        }
    }
}
