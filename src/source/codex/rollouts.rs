//! The names of rollout files, and the folders that hold them.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use uuid::Uuid;

use super::header::RolloutHeader;
use crate::{Error, source};

pub const SESSIONS: &str = "sessions";
pub const ARCHIVED: &str = "archived_sessions";

/// How many levels of folders lie above a rollout: year, month and day.
const DATE_FOLDERS: usize = 3;

const UUID_CHARS: usize = 36;

/// What `rollout-<time>-<thread>[_<rollout>].jsonl[.zst]` says.
#[derive(Debug, Clone)]
pub struct RolloutName {
    pub thread: String,
    /// The file's own id. It is the thread's id, unless a rewind began the file.
    pub rollout: String,
}

impl RolloutName {
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        let stem = name.strip_suffix(".zst").unwrap_or(&name).strip_suffix(".jsonl")?.strip_prefix("rollout-")?;
        let last_id = |text: &str| {
            let id = text.get(text.len().checked_sub(UUID_CHARS)?..)?;
            Uuid::try_parse(id).is_ok().then(|| id.to_owned())
        };
        let first = stem.split_once('_').map_or(stem, |(first, _)| first);
        Some(Self { thread: last_id(first)?, rollout: last_id(stem)? })
    }
}

#[derive(Debug, Clone)]
pub struct Rollout {
    pub path: PathBuf,
    pub name: RolloutName,
}

/// The rollouts below some folders, and the folders that were looked in.
#[derive(Default)]
pub struct RolloutListing {
    pub rollouts: Vec<Rollout>,
    pub folders: Vec<PathBuf>,
    /// The folders that are named after a thread, by its id. Only our clones have one.
    pub thread_folders: HashMap<String, PathBuf>,
}

impl RolloutListing {
    /// Lists the rollouts of a home. Of several files with one rollout's id, the first counts: plain before compressed,
    /// and live before archived.
    pub fn read(home: &Path, warnings: &mut Vec<String>) -> Self {
        let mut tree = Self::default();
        for top in [SESSIONS, ARCHIVED].map(|name| home.join(name)).into_iter().filter(|top| top.is_dir()) {
            tree.walk(top, DATE_FOLDERS, warnings);
        }
        tree.without_duplicates()
    }

    fn walk(&mut self, folder: PathBuf, levels: usize, warnings: &mut Vec<String>) {
        let mut paths: Vec<PathBuf> = match fs::read_dir(&folder) {
            Ok(listing) => listing.flatten().map(|entry| entry.path()).collect(),
            Err(error) => {
                warnings.push(Error::io("list", &folder, error).to_string());
                return;
            }
        };
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        for path in paths {
            let is_date = || source::file_name(&path).bytes().all(|byte| byte.is_ascii_digit());
            match RolloutName::parse(&path) {
                Some(name) => self.rollouts.push(Rollout { path, name }),
                None if levels > 0 && is_date() && path.is_dir() => self.walk(path, levels - 1, warnings),
                None => {
                    let name = source::file_name(&path);
                    if Uuid::try_parse(&name).is_ok() {
                        self.thread_folders.insert(name, path);
                    }
                }
            }
        }
        self.folders.push(folder);
    }

    fn without_duplicates(mut self) -> Self {
        let mut seen = HashSet::default();
        self.rollouts.retain(|rollout| seen.insert(rollout.name.rollout.clone()));
        self
    }
}

/// The home in whose `sessions` or `archived_sessions` a path lies.
pub fn containing_home(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let mut folders = path.ancestors().skip(1).take(DATE_FOLDERS + 1);
    folders.find(|folder| folder.ends_with(SESSIONS) || folder.ends_with(ARCHIVED))?.parent().map(Path::to_owned)
}

/// The rollouts that a file can refer to: those of its home, or else those beside it.
pub fn related(path: &Path) -> Vec<Rollout> {
    if let Some(home) = containing_home(path) {
        return RolloutListing::read(&home, &mut Vec::new()).rollouts;
    }
    let mut tree = RolloutListing::default();
    if let Some(folder) = std::path::absolute(path).ok().as_deref().and_then(Path::parent) {
        tree.walk(folder.to_owned(), 0, &mut Vec::new());
    }
    tree.without_duplicates().rollouts
}

/// Picks the file in which a thread goes on. File names hold local time, so the times in the headers decide.
pub fn newest<'a>(
    files: impl Iterator<Item = (&'a Rollout, &'a RolloutHeader)>,
) -> Option<(&'a Rollout, &'a RolloutHeader)> {
    // A rewind always follows the thread's first file, even if the clock was set back between them.
    files.max_by_key(|(rollout, header)| (rollout.name.rollout != rollout.name.thread, header.created, &rollout.path))
}

/// The file in which a thread goes on.
pub fn current_file(rollouts: &[Rollout], thread: &str) -> Option<PathBuf> {
    let own = rollouts.iter().filter(|rollout| rollout.name.thread == thread);
    let with_headers: Vec<(&Rollout, RolloutHeader)> =
        own.map(|rollout| (rollout, RolloutHeader::read(&rollout.path))).collect();
    newest(with_headers.iter().map(|(rollout, header)| (*rollout, header))).map(|(rollout, _)| rollout.path.clone())
}
