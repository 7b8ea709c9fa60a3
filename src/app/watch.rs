//! Tells when session files change, without polling.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::env::AppEnv;
use super::job::Workers;
use crate::model::Store;

/// A client that ends writes nothing to its log, so its process is looked for this often. That costs no frame.
const EXIT_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// A session that a client has open: its store, its id and its log.
pub type RunningSession = (&'static Store, String, PathBuf);

/// Dropping this ends the watch.
pub struct ExitWatch {
    _keep_alive: mpsc::Sender<()>,
}

/// A client writes many lines a second, and one reading in this time is enough.
const PAUSE: Duration = Duration::from_millis(600);

/// macOS caps the number of watches, but there and on Windows one watch covers a tree. inotify needs one for each
/// folder either way, so a tree would only add those that do not matter.
const WATCH_TREES: bool = !cfg!(target_os = "linux");

/// The flag outlives any one watcher, so that no change is lost while one replaces another.
#[derive(Clone, Default)]
pub struct FileChanges {
    changed: Arc<AtomicBool>,
    taken: Option<Instant>,
}

impl FileChanges {
    /// Watches folders, though not those inside them, for as long as the result is kept. This does I/O.
    pub fn watch(
        &self,
        folders: &[PathBuf],
        workers: &Workers,
        matters: impl Fn(&Path) -> bool + Send + 'static,
    ) -> Option<RecommendedWatcher> {
        let changed = Arc::clone(&self.changed);
        let workers = workers.clone();
        // A tree's watch does not follow links, and macOS reports real paths.
        let folders: HashSet<PathBuf> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let watches = if WATCH_TREES {
            trees(&folders)
        } else {
            folders.iter().map(|folder| (folder.clone(), RecursiveMode::NonRecursive)).collect()
        };
        let on_event = move |event: notify::Result<notify::Event>| {
            let is_wanted =
                |path: &PathBuf| path.ancestors().take(2).any(|near| folders.contains(near)) && matters(path);
            let counts = event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(is_wanted));
            if counts && !changed.swap(true, Ordering::SeqCst) {
                workers.wake();
            }
        };
        let mut watcher =
            RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE)).ok()?;
        for (folder, mode) in watches {
            if let Err(error) = watcher.watch(&folder, mode) {
                log::debug!("cannot watch {}: {error}", folder.display());
            }
        }
        Some(watcher)
    }

    /// Notes a change once one of some sessions no longer runs.
    pub fn watch_for_exit(&self, sessions: Vec<RunningSession>, env: &AppEnv) -> Option<ExitWatch> {
        if sessions.is_empty() {
            return None;
        }
        let (keep_alive, dropped) = mpsc::channel();
        let changes = self.clone();
        let roots = env.roots.clone();
        let workers = env.workers.clone();
        let watch = move || {
            let runs = |(store, id, log): &RunningSession| store.backend().running(&[log], &roots).contains(id);
            while dropped.recv_timeout(EXIT_CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if !sessions.iter().all(runs) {
                    changes.note();
                    workers.wake();
                    return;
                }
            }
        };
        std::thread::Builder::new().name("exit watch".into()).spawn(watch).ok()?;
        Some(ExitWatch { _keep_alive: keep_alive })
    }

    /// Notes a change that no watcher saw.
    pub fn note(&self) {
        self.changed.store(true, Ordering::SeqCst);
    }

    /// Whether it is time to read again.
    pub fn take(&mut self, workers: &Workers) -> bool {
        if !self.changed.load(Ordering::SeqCst) {
            return false;
        }
        if let Some(wait) = self.taken.and_then(|taken| PAUSE.checked_sub(taken.elapsed())) {
            workers.wake_after(wait);
            return false;
        }
        self.taken = Some(Instant::now());
        self.changed.swap(false, Ordering::SeqCst)
    }
}

/// The fewest watches that cover these folders: the outermost ones, each as a tree if it holds another.
fn trees(folders: &HashSet<PathBuf>) -> Vec<(PathBuf, RecursiveMode)> {
    let mut watches = BTreeMap::new();
    for folder in folders {
        match folder.ancestors().skip(1).filter(|above| folders.contains(*above)).last() {
            Some(outermost) => {
                watches.insert(outermost.to_owned(), RecursiveMode::Recursive);
            }
            None => {
                watches.entry(folder.clone()).or_insert(RecursiveMode::NonRecursive);
            }
        }
    }
    watches.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_takes_one_watch_however_many_folders_it_holds() {
        let chats = (0..5000).map(|workspace| format!("/storage/{workspace}/chats").into());
        let folders = chats.chain(["/storage", "/storage/7", "/windowless"].map(PathBuf::from)).collect();
        let expected =
            [("/storage".into(), RecursiveMode::Recursive), ("/windowless".into(), RecursiveMode::NonRecursive)];
        assert_eq!(trees(&folders), expected);
    }
}
