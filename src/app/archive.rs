//! The archive in the window: the clean-up warning of the open session, its buttons, and the setting that keeps all.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::job::{Job, Workers};
use crate::app::errors::error_text;
use crate::archive::{self, Expiry, ExpiryChecker};
use crate::model::{Conversation, SourceKind};
use crate::settings::Settings;
use crate::{Roots, catalog, text};

/// A session that is being worked in changes all the time, and each change would pack it anew.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct ArchiveJobs {
    /// The path and the modification time of the session that `expiry` is about.
    expiry_checked_for: Option<(PathBuf, Timestamp)>,
    expiry: Option<Expiry>,
    expiry_check: Job<Option<Expiry>>,
    /// This job and `sweeping` answer with messages for the user.
    archiving: Job<Vec<String>>,
    restoring: Job<archive::Restored>,
    restored: Option<PathBuf>,
    has_archived: bool,
    sweeping: Job<Vec<String>>,
    last_sweep: Option<Instant>,
}

impl ArchiveJobs {
    /// How near a session is to its clean-up, once that is known.
    pub fn expiry(
        &mut self,
        session: &Arc<Conversation>,
        roots: &Roots,
        now: Timestamp,
        workers: &Workers,
    ) -> Option<Expiry> {
        let version = Some((session.path.clone(), session.modified));
        if self.expiry_checked_for != version {
            self.expiry_checked_for = version;
            self.expiry = None;
            let session = Arc::clone(session);
            let roots = roots.clone();
            self.expiry_check.start(workers, move |_| Ok(ExpiryChecker::new(&roots, now).for_session(&session)));
        }
        self.expiry
    }

    pub fn is_busy(&self) -> bool {
        self.archiving.is_running() || self.restoring.is_running()
    }

    pub fn archive(&mut self, log: PathBuf, source: SourceKind, roots: &Roots, workers: &Workers) {
        let logs = [log];
        let roots = roots.clone();
        self.archiving.start(workers, move |progress| {
            let projects = catalog::live_projects(&roots, Some(source))?.items;
            let added = archive::add(&roots, &projects, Some(&logs), progress)?;
            let mut messages = Vec::new();
            if added.failures.is_empty() {
                messages.push("Kept in the archive".to_owned());
            }
            messages.extend(added.all_warnings());
            Ok(messages)
        });
    }

    /// Whether the archive has changed since this was last asked.
    pub fn take_has_archived(&mut self) -> bool {
        std::mem::take(&mut self.has_archived)
    }

    pub fn restore(&mut self, entry: PathBuf, roots: &Roots, workers: &Workers) {
        let roots = roots.clone();
        self.restoring
            .start(workers, move |progress| catalog::restore(&roots, &archive::ArchiveEntry::open(&entry)?, progress));
    }

    /// Takes the path of the session that has just been restored.
    pub fn take_restored(&mut self) -> Option<PathBuf> {
        self.restored.take()
    }

    /// Returns messages for the user.
    pub fn poll(&mut self, settings: &Settings, roots: &Roots, workers: &Workers) -> Vec<String> {
        let mut messages = Vec::new();
        if let Some(expiry_checked_for) = self.expiry_check.poll() {
            self.expiry = expiry_checked_for.ok().flatten();
        }
        for outcome in [self.archiving.poll(), self.sweeping.poll()].into_iter().flatten() {
            match outcome {
                Ok(reported) => messages.extend(reported),
                Err(error) => messages.push(format!("Not archived: {}", error_text(&error))),
            }
            self.expiry_checked_for = None;
            self.has_archived = true;
        }
        match self.restoring.poll() {
            Some(Ok(restored)) => {
                messages.push("Restored".to_owned());
                messages.extend(restored.warnings);
                self.restored = Some(restored.log);
            }
            Some(Err(error)) => messages.push(format!("Not restored: {}", error_text(&error))),
            None => {}
        }
        if !settings.archive_all {
            self.sweeping.abandon();
            self.last_sweep = None;
        } else if !self.sweeping.is_running()
            && self.last_sweep.is_none_or(|last_sweep| last_sweep.elapsed() >= BETWEEN_SWEEPS)
        {
            self.sweep(roots.clone(), workers);
        }
        messages
    }

    fn sweep(&mut self, roots: Roots, workers: &Workers) {
        self.last_sweep = Some(Instant::now());
        self.sweeping.start(workers, move |progress| {
            let warnings = catalog::archive_all(&roots, progress)?.all_warnings();
            let Some(first) = warnings.first() else { return Ok(Vec::new()) };
            Ok(vec![format!("Archiving gave {}. The first: {first}", text::count(warnings.len(), "warning"))])
        });
    }
}
