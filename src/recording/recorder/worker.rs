//! The recorder's thread: waits for files to be still, and has them read and logged in order.

use std::collections::BTreeMap;
use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::journal::{FileState, Journal, ScanKind};
use super::tree::RecordedTree;
use super::{BOOKMARK_REQUEST, LISTED_WARNINGS, RecorderStatus, now};
use crate::recording::label;
use crate::{Error, Result};

/// A save is several events: truncate and write, or write and rename. A file is read once it has been still this long.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// A file that is never still is read this often.
const MAX_DEBOUNCE: Duration = Duration::from_secs(2);

/// The queue is written this long after its first entry. Later entries do not put that off.
const FLUSH_AFTER: Duration = Duration::from_secs(1);

/// inotify needs a watch for each folder, and setting them ourselves keeps them out of ignored ones. Elsewhere one
/// watch covers a tree.
const WATCH_EACH_FOLDER: bool = cfg!(target_os = "linux");

pub enum WorkerMessage {
    Event(notify::Result<notify::Event>),
    Bookmark,
    /// Catch up with the disk, write everything, and answer.
    Sync(Sender<()>),
    Stop,
}

/// A path that changed and has not been read since.
struct DirtyPath {
    first: Instant,
    last: Instant,
    /// The time of the last event, in Unix milliseconds.
    time: i64,
}

impl DirtyPath {
    fn due(&self) -> Instant {
        (self.last + DEBOUNCE).min(self.first + MAX_DEBOUNCE)
    }
}

pub struct RecorderWorker {
    tree: RecordedTree,
    journal: Journal,
    watcher: RecommendedWatcher,
    output: PathBuf,
    /// The paths that wait to be read, relative to the root.
    dirty: BTreeMap<PathBuf, DirtyPath>,
    flush_due: Option<Instant>,
    /// Entries never go back in time, though files are not read in the order in which they changed.
    clock: i64,
    /// A hash of each warning so far, since every scan repeats them.
    warned: HashSet<u64>,
    status: Arc<Mutex<RecorderStatus>>,
}

impl RecorderWorker {
    /// Returns once the folder is watched and the files in it are on disk in the log.
    pub fn start(
        tree: RecordedTree,
        journal: Journal,
        output: PathBuf,
        sender: Sender<WorkerMessage>,
        status: Arc<Mutex<RecorderStatus>>,
    ) -> Result<Self> {
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let forward = move |event| drop(sender.send(WorkerMessage::Event(event)));
        let mut watcher =
            RecommendedWatcher::new(forward, config).map_err(|error| Error::io("watch", tree.root(), error))?;
        if !WATCH_EACH_FOLDER {
            watch(&mut watcher, tree.root(), RecursiveMode::Recursive)?;
        }
        watch(&mut watcher, &output, RecursiveMode::NonRecursive)?;
        let mut worker = Self {
            tree,
            journal,
            watcher,
            output,
            dirty: BTreeMap::new(),
            flush_due: None,
            clock: 0,
            warned: HashSet::default(),
            status,
        };
        worker.scan_and_log(&[(PathBuf::new(), now())], ScanKind::Initial)?;
        worker.journal.save(now())?;
        worker.update_status();
        Ok(worker)
    }

    /// Runs until told to stop. `on_change` is called whenever the status has changed.
    pub fn run(mut self, messages: &Receiver<WorkerMessage>, on_change: &dyn Fn()) -> Result<()> {
        let result = self.event_loop(messages, on_change);
        // Whatever went wrong, what is queued is still sound.
        let saved = self.journal.save(now());
        self.update_status();
        result.and(saved)
    }

    fn event_loop(&mut self, messages: &Receiver<WorkerMessage>, on_change: &dyn Fn()) -> Result<()> {
        let mut next_scan = None;
        loop {
            let message = match [next_scan, self.flush_due].into_iter().flatten().min() {
                Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            let mut synced = None;
            match message {
                Ok(WorkerMessage::Event(event)) => self.handle_event(event)?,
                Ok(WorkerMessage::Bookmark) => self.bookmark()?,
                Ok(WorkerMessage::Sync(done)) => {
                    self.catch_up()?;
                    self.flush_due = Some(Instant::now());
                    synced = Some(done);
                }
                Ok(WorkerMessage::Stop) | Err(RecvTimeoutError::Disconnected) => return self.catch_up(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let instant = Instant::now();
            if next_scan.is_some_and(|due| due <= instant) {
                self.read_dirty(|dirty| dirty.due() <= instant)?;
                next_scan = self.dirty.values().map(DirtyPath::due).min().map(|due| due.max(instant + DEBOUNCE / 4));
            } else if next_scan.is_none() && !self.dirty.is_empty() {
                next_scan = Some(instant + DEBOUNCE);
            }
            if self.flush_due.is_some_and(|due| due <= instant) {
                self.journal.flush(now())?;
                self.flush_due = None;
                self.update_status();
                on_change();
            } else if self.journal.has_queue() || !self.journal.warnings.is_empty() {
                self.flush_due.get_or_insert(instant + FLUSH_AFTER);
            }
            if let Some(done) = synced {
                // Whoever asked may have given up.
                let _ = done.send(());
            }
        }
    }

    fn handle_event(&mut self, event: notify::Result<notify::Event>) -> Result<()> {
        let event = match event {
            Ok(event) if !event.need_rescan() => event,
            // Events were lost, so the whole folder is read again.
            _ => {
                self.mark_dirty(PathBuf::new());
                return Ok(());
            }
        };
        for path in &event.paths {
            if path.starts_with(&self.output) {
                if path.extension().is_some_and(|extension| extension == BOOKMARK_REQUEST)
                    && fs::remove_file(path).is_ok()
                {
                    self.bookmark()?;
                }
            } else if let Ok(relative) = path.strip_prefix(self.tree.root()).map(Path::to_owned) {
                let is_touch = matches!(event.kind, EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)));
                if relative.ends_with(".gitignore") {
                    self.tree.forget_rules();
                    self.mark_dirty(relative.parent().map(Path::to_owned).unwrap_or_default());
                }
                if !(is_touch && path.is_dir()) {
                    self.tree.forget_file(&label::encode(&relative));
                    self.mark_dirty(relative);
                }
            }
        }
        Ok(())
    }

    fn mark_dirty(&mut self, relative: PathBuf) {
        let instant = Instant::now();
        let time = now();
        let first = self.dirty.get(&relative).map_or(instant, |dirty| dirty.first);
        self.dirty.insert(relative, DirtyPath { first, last: instant, time });
    }

    /// Saves made before a bookmark come before it in the log.
    fn bookmark(&mut self) -> Result<()> {
        self.read_dirty(|_| true)?;
        self.clock = self.clock.max(now());
        self.journal.bookmark(self.clock);
        self.status.lock().unwrap_or_else(PoisonError::into_inner).bookmarks += 1;
        Ok(())
    }

    /// Events can still be on their way, so this looks at everything.
    fn catch_up(&mut self) -> Result<()> {
        self.tree.forget_rules();
        self.read_dirty(|_| true)?;
        self.scan_and_log(&[(PathBuf::new(), now())], ScanKind::WhileRecording)
    }

    fn read_dirty(&mut self, is_due: impl Fn(&DirtyPath) -> bool) -> Result<()> {
        let due = self.dirty.extract_if(.., |_, dirty| is_due(dirty));
        let mut due: Vec<_> = due.map(|(path, dirty)| (path, dirty.time)).collect();
        due.sort_by_key(|(_, time)| *time);
        self.scan_and_log(&due, ScanKind::WhileRecording)
    }

    /// Logs how these files and folders differ from what the logs say.
    fn scan_and_log(&mut self, places: &[(PathBuf, i64)], scan_kind: ScanKind) -> Result<()> {
        if !self.tree.root().is_dir() {
            return Err(Error::not_found(format!(
                "{} was moved or removed while recording",
                self.tree.root().display()
            )));
        }
        let mut gone = Vec::new();
        let mut present = Vec::new();
        for (relative, time) in places {
            let mut on_folder = |folder: &Path| {
                if WATCH_EACH_FOLDER { watch(&mut self.watcher, folder, RecursiveMode::NonRecursive) } else { Ok(()) }
            };
            // A folder that has just appeared can bring its own ignore files.
            if self.tree.root().join(relative).is_dir() {
                self.tree.forget_rules();
            }
            let mut scan = self.tree.scan(relative, &mut on_folder)?;
            let read: HashSet<&String> = scan.read.iter().map(|(label, _)| label).collect();
            let folder = label::encode(relative);
            let missing: Vec<&String> = self
                .journal
                .labels_within(&folder)
                .filter(|label| !read.contains(label) && !scan.was_not_read(label))
                .collect();
            for label in missing {
                let skip_reason = scan.skip_reason(label);
                scan.warnings.extend(skip_reason.map(|skip_reason| self.tree.warning(label, skip_reason)));
                let state = if skip_reason.is_some() { FileState::Skipped } else { FileState::Deleted };
                gone.push((label.clone(), state, *time));
            }
            self.journal.warnings.append(&mut scan.warnings);
            present.extend(scan.read.into_iter().map(|(label, text)| (label, FileState::Text(text), *time)));
        }
        // Deletions are logged first, because they store their text, which a renamed file then restores.
        for (label, state, time) in gone.into_iter().chain(present) {
            if matches!(state, FileState::Deleted) {
                self.tree.forget_file(&label);
            }
            self.clock = self.clock.max(time);
            self.journal.observe(&label, state, self.clock, scan_kind)?;
        }
        Ok(())
    }

    fn update_status(&mut self) {
        let mut status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        status.files = self.journal.labels_within("").count();
        status.changes = self.journal.changes;
        for warning in self.journal.warnings.drain(..) {
            let hash = self.warned.hasher().hash_one(&warning);
            let is_new = self.warned.insert(hash);
            if is_new && self.warned.len() <= LISTED_WARNINGS {
                status.warnings.push(warning);
            }
        }
        status.warning_count = self.warned.len();
        if status.warning_count > LISTED_WARNINGS {
            let unlisted = crate::text::count(status.warning_count - LISTED_WARNINGS, "more warning");
            status.warnings.truncate(LISTED_WARNINGS);
            status.warnings.push(format!("and {unlisted}"));
        }
    }
}

fn watch(watcher: &mut RecommendedWatcher, folder: &Path, mode: RecursiveMode) -> Result<()> {
    match watcher.watch(folder, mode) {
        Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
            Err(Error::io("watch", folder, "the system allows no more watches; raise fs.inotify.max_user_watches"))
        }
        // A folder that is gone or closed to us is reported when it is listed.
        Err(error) if fs::read_dir(folder).is_ok() => Err(Error::io("watch", folder, error)),
        _ => Ok(()),
    }
}
