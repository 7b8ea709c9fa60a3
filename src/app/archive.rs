//! The archive in the window: the clean-up warning of the open session, its buttons, and the setting that keeps all.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::job::{Job, Workers};
use crate::archive::{self, Expiry, ExpiryChecker};
use crate::model::Conversation;
use crate::{Roots, catalog, text};

/// A session that is being worked in changes all the time, and each change would pack it anew.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct Keeper {
    /// The file that `expiry` is about, as it was then.
    examined: Option<(PathBuf, Timestamp)>,
    expiry: Option<Expiry>,
    examining: Job<Option<Expiry>>,
    /// Gives what to tell the user.
    keeping: Job<Vec<String>>,
    restoring: Job<archive::Restored>,
    restored: Option<PathBuf>,
    sweeping: Job<Vec<String>>,
    swept: Option<Instant>,
}

impl Keeper {
    /// How near a session is to its clean-up, once that is known.
    pub fn expiry(
        &mut self,
        session: &Arc<Conversation>,
        roots: &Roots,
        now: Timestamp,
        workers: &Workers,
    ) -> Option<Expiry> {
        if self.examined.as_ref().is_none_or(|(path, modified)| *path != session.path || *modified != session.modified)
        {
            self.examined = Some((session.path.clone(), session.modified));
            self.expiry = None;
            let session = Arc::clone(session);
            let roots = roots.clone();
            self.examining.start(workers, move |_| Ok(ExpiryChecker::new(&roots, now).for_session(&session)));
        }
        self.expiry
    }

    pub fn is_busy(&self) -> bool {
        self.keeping.is_running() || self.restoring.is_running()
    }

    pub fn keep(&mut self, session: &Conversation, roots: &Roots, workers: &Workers) {
        let logs = [session.path.clone()];
        let source = session.source;
        let roots = roots.clone();
        self.keeping.start(workers, move |progress| {
            let projects = catalog::live_projects(&roots, Some(source))?.items;
            let added = archive::add(&roots, &projects, Some(&logs), progress)?;
            let done = added.failures.is_empty().then(|| "Kept in the archive".to_owned());
            Ok(done.into_iter().chain(added.all_warnings()).collect())
        });
    }

    pub fn restore(&mut self, session: &Conversation, roots: &Roots, workers: &Workers) {
        let entry = session.path.clone();
        let roots = roots.clone();
        self.restoring
            .start(workers, move |progress| catalog::restore(&roots, &archive::ArchiveEntry::open(&entry)?, progress));
    }

    /// The log of a session that has just been restored, once.
    pub fn take_restored(&mut self) -> Option<PathBuf> {
        self.restored.take()
    }

    /// Returns what to tell the user.
    pub fn poll(&mut self, keeps_all: bool, roots: &Roots, workers: &Workers) -> Vec<String> {
        let mut told = Vec::new();
        if let Some(examined) = self.examining.poll() {
            self.expiry = examined.ok().flatten();
        }
        for outcome in [self.keeping.poll(), self.sweeping.poll()].into_iter().flatten() {
            told.extend(outcome.unwrap_or_else(|error| vec![format!("Not archived: {error}")]));
            self.examined = None;
        }
        match self.restoring.poll() {
            Some(Ok(restored)) => {
                told.extend(["Restored".to_owned()].into_iter().chain(restored.warnings));
                self.restored = Some(restored.log);
            }
            Some(Err(error)) => told.push(format!("Not restored: {error}")),
            None => {}
        }
        if !keeps_all {
            self.sweeping.abandon();
            self.swept = None;
        } else if !self.sweeping.is_running() && self.swept.is_none_or(|swept| swept.elapsed() >= BETWEEN_SWEEPS) {
            self.sweep(roots.clone(), workers);
        }
        told
    }

    fn sweep(&mut self, roots: Roots, workers: &Workers) {
        self.swept = Some(Instant::now());
        self.sweeping.start(workers, move |progress| {
            let warnings = catalog::archive_all(&roots, progress)?.all_warnings();
            let summary =
                |first| format!("Archiving gave {}. The first: {first}", text::count(warnings.len(), "warning"));
            Ok(warnings.first().map(summary).into_iter().collect())
        });
    }
}
