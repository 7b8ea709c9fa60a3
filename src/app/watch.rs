//! Tells when session files change, without polling.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::job::Workers;

/// A client writes many lines a second, and one reading in this time is enough.
const PAUSE: Duration = Duration::from_millis(600);

/// The flag outlives any one watcher, so that no change is lost while one replaces another.
#[derive(Clone, Default)]
pub struct Changes {
    changed: Arc<AtomicBool>,
    taken: Option<Instant>,
}

impl Changes {
    /// Watches folders, though not those inside them, for as long as the result is kept. This does I/O.
    pub fn watch(
        &self,
        folders: &[PathBuf],
        workers: &Workers,
        matters: impl Fn(&Path) -> bool + Send + 'static,
    ) -> Option<RecommendedWatcher> {
        let (changed, workers) = (Arc::clone(&self.changed), workers.clone());
        let on_event = move |event: notify::Result<notify::Event>| {
            let counts = event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(|path| matters(path)));
            if counts && !changed.swap(true, Ordering::SeqCst) {
                workers.wake();
            }
        };
        let mut watcher =
            RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE)).ok()?;
        for folder in folders {
            if let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive) {
                log::debug!("cannot watch {}: {error}", folder.display());
            }
        }
        Some(watcher)
    }

    /// Notes a change that came before the watching began.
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
