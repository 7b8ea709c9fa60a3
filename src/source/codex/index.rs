//! Finds a rollout or a thread's folder by its id.
//!
//! A listing reads thousands of forks, and each names its base only by id. So the last walk through a home is kept,
//! and the home is walked again only if that walk has no good answer and a folder has changed since.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::rollouts::{self, ARCHIVED, Rollout, RolloutListing, SESSIONS};

/// The clock of a file system lags behind the system's, so a change this shortly before a walk may have followed it.
const CLOCK_LAG: Duration = Duration::from_millis(100);

static LAST_WALK: Mutex<Option<HomeIndex>> = Mutex::new(None);

struct HomeIndex {
    home: PathBuf,
    walked_at: SystemTime,
    folders: Vec<PathBuf>,
    rollouts: HashMap<String, Rollout>,
    thread_folders: HashMap<String, PathBuf>,
}

impl HomeIndex {
    fn read(home: PathBuf) -> Self {
        let walked_at = SystemTime::now();
        let RolloutListing { rollouts, mut folders, thread_folders } = RolloutListing::read(&home, &mut Vec::new());
        folders.extend([home.join(SESSIONS), home.join(ARCHIVED)]);
        let rollouts = rollouts.into_iter().map(|rollout| (rollout.name.rollout.clone(), rollout)).collect();
        Self { home, walked_at, folders, rollouts, thread_folders }
    }

    fn is_outdated(&self) -> bool {
        let mut changes = self.folders.iter().filter_map(|folder| folder.metadata().ok()?.modified().ok());
        changes.any(|changed| changed + CLOCK_LAG >= self.walked_at)
    }
}

fn look_up<T>(home: PathBuf, find: impl Fn(&HomeIndex) -> Option<T>) -> Option<T> {
    let mut last_walk = LAST_WALK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(index) = last_walk.as_ref().filter(|index| index.home == home) {
        let found = find(index);
        if found.is_some() || !index.is_outdated() {
            return found;
        }
    }
    find(last_walk.insert(HomeIndex::read(home)))
}

/// The rollout with this id, among those that the file at `path` can refer to.
pub fn rollout(path: &Path, id: &str) -> Option<Rollout> {
    match rollouts::containing_home(path) {
        Some(home) => look_up(home, |index| index.rollouts.get(id).filter(|rollout| rollout.path.exists()).cloned()),
        None => rollouts::related(path).into_iter().find(|rollout| rollout.name.rollout == id),
    }
}

/// The folder of the thread whose log is at `path`. It stays in its day's folder when Codex archives the log, and when
/// a rewind begins a log on a later day.
pub fn thread_folder(path: &Path, id: &str) -> PathBuf {
    let beside = path.with_file_name(id);
    if beside.is_dir() {
        return beside;
    }
    let find = |index: &HomeIndex| index.thread_folders.get(id).filter(|folder| folder.is_dir()).cloned();
    rollouts::containing_home(path).and_then(|home| look_up(home, find)).unwrap_or(beside)
}
