//! Records a folder from outside any editor, by watching its files. It sees saves, not keystrokes.

mod gitignore;
mod journal;
mod log_writer;
mod tree;
mod worker;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::SystemTime;

use journal::Journal;
pub(crate) use journal::deleted_documents;
use log_writer::LogWriter;
pub(super) use log_writer::is_running;
use tree::RecordedTree;
use worker::{RecorderWorker, WorkerMessage};

use super::discover::{own_folder, unix_ms};
use crate::files::{self, Existing};
use crate::{Error, Result, Roots};

/// How much of a project's name goes into its recording folder's name. Any file system allows this much.
const NAME_CHARS: usize = 64;

/// A file with this extension in a recording folder asks its recorder for a bookmark.
const BOOKMARK_REQUEST: &str = "bookmark";

/// Warnings past this many are only counted, so that a long recording cannot hoard them.
pub(crate) const LISTED_WARNINGS: usize = 100;

/// Where and how to record.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordOptions {
    /// The recording folder. By default, one for this project among Threadtrim's own files.
    pub output: Option<PathBuf>,
    /// A log that grows past this size is archived. 20 MiB by default.
    pub rotate_bytes: u64,
    /// Also skips what the user's global git configuration ignores, which is read from the home folder. On by default.
    pub global_gitignore: bool,
    /// Also records `.env` and key files. By default they are skipped with a warning.
    pub secret_files: bool,
}

impl Default for RecordOptions {
    fn default() -> Self {
        Self { output: None, rotate_bytes: 20 << 20, global_gitignore: true, secret_files: false }
    }
}

/// How a recorder is getting on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecorderStatus {
    /// Files that the recording holds and that still exist.
    pub files: usize,
    /// Saves, creations and deletions written since the start.
    pub changes: usize,
    /// Bookmarks added since the start.
    pub bookmarks: usize,
    /// Files that were not recorded, and logs that were damaged. After the first 100, one line counts the rest.
    pub warnings: Vec<String>,
    /// How many warnings there were, listed or not.
    pub warning_count: usize,
    /// It has stopped, and [`Recorder::stop`] says why.
    pub ended: bool,
}

/// A running recorder. Dropping it stops it as [`stop`](Self::stop) does.
#[derive(Debug)]
pub struct Recorder {
    root: PathBuf,
    output: PathBuf,
    sender: Sender<WorkerMessage>,
    status: Arc<Mutex<RecorderStatus>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Recorder {
    /// Logs the folder's files as they stand, or how they differ from an earlier recording of it, then watches them on
    /// a thread of its own. That thread calls `on_change` when the [`status`](Self::status) has changed.
    pub fn start(
        folder: &Path,
        roots: &Roots,
        options: &RecordOptions,
        on_change: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let root = canonical(folder)?;
        let uri = match url::Url::from_directory_path(&root) {
            Ok(uri) if root.is_dir() => uri,
            _ => return Err(Error::invalid(format!("{} is not a folder", folder.display()))),
        };
        let output = options.output.clone().unwrap_or_else(|| default_output(&root, roots));
        files::create_private_dir(&output)?;
        let output = canonical(&output)?;
        if root.starts_with(&output) {
            let message = format!("{} holds the folder to record; keep the recording somewhere else", output.display());
            return Err(Error::invalid(message));
        }
        // Threadtrim's own folders are left out of the recording, unless the recorded folder is inside one.
        let own_folders = [&roots.data, &roots.cache].into_iter().filter_map(|own| canonical(own).ok());
        let mut excluded: Vec<PathBuf> = own_folders.filter(|own| !root.starts_with(own)).collect();
        excluded.push(output.clone());
        let tree = RecordedTree::new(root.clone(), excluded, options);
        let root_uri = uri.as_str().trim_end_matches('/').to_owned();
        let journal = Journal::resume(LogWriter::lock(&output)?, root_uri, options.rotate_bytes, now())?;

        let (sender, messages) = mpsc::channel();
        let status = Arc::<Mutex<RecorderStatus>>::default();
        let worker = RecorderWorker::start(tree, journal, output.clone(), sender.clone(), Arc::clone(&status))?;
        let shared = Arc::clone(&status);
        let thread = std::thread::Builder::new().name("recorder".into()).spawn(move || {
            let result = worker.run(&messages, &on_change);
            shared.lock().unwrap_or_else(PoisonError::into_inner).ended = true;
            on_change();
            result
        });
        let thread = Some(thread.map_err(|error| Error::io("watch", &root, error))?);
        Ok(Self { root, output, sender, status, thread })
    }

    /// The folder being recorded.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The recording folder, which [`Recording::open`](super::Recording::open) reads.
    pub fn output(&self) -> &Path {
        &self.output
    }

    /// The figures as of the last write to disk.
    pub fn status(&self) -> RecorderStatus {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Marks this moment.
    pub fn bookmark(&self) {
        self.send(WorkerMessage::Bookmark);
    }

    /// Waits until every save made so far is in the log on disk, or the recorder has ended.
    pub fn sync(&self) {
        let (done, wait) = mpsc::channel();
        self.send(WorkerMessage::Sync(done));
        let _ = wait.recv();
    }

    /// Logs the last saves, writes everything and frees the lock. Fails with whatever ended the recording early.
    pub fn stop(mut self) -> Result<RecorderStatus> {
        self.join()?;
        Ok(self.status())
    }

    /// Asks the recorder of `folder`, in whichever process it runs, for a bookmark. Returns its recording folder.
    pub(crate) fn request_bookmark(folder: &Path, roots: &Roots, output: Option<PathBuf>) -> Result<PathBuf> {
        let root = canonical(folder)?;
        let output = match output {
            Some(output) => output,
            // The folder may be the recording itself, and not the one that is recorded.
            None if is_running(&root) => root,
            None => default_output(&root, roots),
        };
        if !is_running(&output) {
            return Err(Error::not_found(format!("no recorder is writing to {}", output.display())));
        }
        let request = output.join(format!("{}.{BOOKMARK_REQUEST}", uuid::Uuid::new_v4()));
        files::write_atomic(&request, Existing::Refuse, b"")?;
        Ok(output)
    }

    fn send(&self, message: WorkerMessage) {
        // A recorder that has ended says why when it is stopped.
        let _ = self.sender.send(message);
    }

    fn join(&mut self) -> Result<()> {
        self.send(WorkerMessage::Stop);
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|_| Err(Error::io("record", &self.root, "the recorder crashed")))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Err(error) = self.join() {
            log::warn!("{error}");
        }
    }
}

/// The folder's name for people, and a hash of its path to tell it from its namesakes.
fn default_output(root: &Path, roots: &Roots) -> PathBuf {
    let name = root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name: String =
        name.chars().filter(|c| c.is_ascii_alphanumeric() || "_.-".contains(*c)).take(NAME_CHARS).collect();
    own_folder(roots).join(format!("{name}-{:08x}", crc32fast::hash(root.as_os_str().as_encoded_bytes())))
}

fn canonical(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).map_err(|error| Error::reading(path, &error))
}

fn now() -> i64 {
    unix_ms(SystemTime::now())
}
