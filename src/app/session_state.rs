//! The states that the grid marks and can filter by.

use std::path::PathBuf;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::archive::{Expiry, ExpiryChecker};
use crate::catalog::SessionInfo;
use crate::{Roots, source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionState {
    Running,
    /// Its client's clean-up is at most a week away.
    Expiring,
    /// Only the archive has it.
    Archived,
}

impl SessionState {
    pub const ALL: [Self; 3] = [Self::Running, Self::Expiring, Self::Archived];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "Running",
            Self::Expiring => "Expiring",
            Self::Archived => "Archived",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Running => "A client has the session open",
            Self::Expiring => "Its client will delete the session within a week, unless it is used",
            Self::Archived => "Only Threadtrim's archive has the session",
        }
    }
}

/// The sessions that are near their clean-up, by their files. This looks at the disk, so it belongs in a job.
pub fn expiring(sessions: &[SessionInfo], roots: &Roots, now: Timestamp) -> HashMap<PathBuf, Expiry> {
    let mut checker = ExpiryChecker::new(roots, now);
    let expiry = |session: &SessionInfo| {
        let store = source::store_named(&session.format)?;
        let expiry = checker.expiry(store, &session.session_id, &session.path, &session.project_path)?;
        Some((session.path.clone(), expiry))
    };
    sessions.iter().filter(|session| !session.archived && !session.never_expires).filter_map(expiry).collect()
}
