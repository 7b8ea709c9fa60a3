//! Tells which sessions their client is about to delete.

use std::fmt;
use std::path::Path;

use foldhash::HashMap;
use jiff::Timestamp;

use super::manifest::Manifest;
use crate::model::{Conversation, Store};
use crate::{Roots, text};

/// How long before the clean-up a session is warned of.
const WARNING_DAYS: i64 = 7;

const DAY_SECONDS: i64 = 86_400;

/// A session's nearness to its client's clean-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Expiry {
    pub client: &'static str,
    pub period_days: i64,
    pub idle_days: i64,
}

impl fmt::Display for Expiry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let idle = text::count(usize::try_from(self.idle_days).unwrap_or(0), "day");
        write!(formatter, "Last active {idle} ago, and {} deletes a session after {}", self.client, self.period_days)
    }
}

/// Looks at many sessions, and reads each setting and the archive only once.
pub struct ExpiryChecker<'a> {
    roots: &'a Roots,
    now: Timestamp,
    periods: HashMap<(&'static str, String), Option<i64>>,
    /// The archive's copies, by their session's id. Copies of a session in several projects share that.
    archived: Option<HashMap<String, Vec<Manifest>>>,
}

impl<'a> ExpiryChecker<'a> {
    pub fn new(roots: &'a Roots, now: Timestamp) -> Self {
        Self { roots, now, periods: HashMap::default(), archived: None }
    }

    pub fn for_session(&mut self, session: &Conversation) -> Option<Expiry> {
        if session.never_expires {
            return None;
        }
        let project = session.project_path.as_deref().unwrap_or_default();
        self.expiry(session.store, &session.id, &std::path::absolute(&session.path).ok()?, project)
    }

    /// `None` if the clean-up is over a week away, the archive has the present log, or the log lies outside the client's
    /// storage.
    pub fn expiry(&mut self, store: &'static Store, id: &str, log: &Path, project: &str) -> Option<Expiry> {
        let roots = self.roots;
        let backend = store.backend();
        let period = self.periods.entry((store.format, project.to_owned()));
        let period_days = (*period.or_insert_with(|| backend.expiry_days(roots, Some(project))))?;
        // The client goes by the file's time, which a restore renews, and not by the last message.
        let written = Timestamp::try_from(log.metadata().ok()?.modified().ok()?).ok()?;
        let idle_days = (self.now.as_second() - written.as_second()) / DAY_SECONDS;
        let is_near = idle_days >= period_days.saturating_sub(WARNING_DAYS);
        if !is_near || !backend.homes(roots).iter().any(|home| log.starts_with(home)) {
            return None;
        }
        let archived = self.archived.get_or_insert_with(|| {
            let mut by_id = HashMap::<String, Vec<Manifest>>::default();
            for entry in super::entries(roots, &mut Vec::new()) {
                by_id.entry(entry.manifest.session_id.clone()).or_default().push(entry.manifest);
            }
            by_id
        });
        let mut copies = archived.get(id).into_iter().flatten();
        let is_kept = copies.any(|copy| log.ends_with(&copy.log) && copy.archived_at >= written);
        (!is_kept).then_some(Expiry { client: store.client, period_days, idle_days })
    }
}
