//! The names of rollout files, and the folders that hold them.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use uuid::Uuid;

use super::head::Head;
use crate::{Error, source};

pub const SESSIONS: &str = "sessions";
pub const ARCHIVED: &str = "archived_sessions";

/// Year, month and day.
const DATE_FOLDERS: usize = 3;

const UUID_CHARS: usize = 36;

/// What `rollout-<time>-<thread>[_<rollout>].jsonl[.zst]` says.
#[derive(Debug, Clone)]
pub struct Name {
    pub thread: String,
    /// The thread's own id, unless a rewind began the file.
    pub rollout: String,
}

impl Name {
    pub fn of(path: &Path) -> Option<Self> {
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
    pub name: Name,
}

/// The rollouts below some folders, and the folders that were looked in.
#[derive(Default)]
pub struct Tree {
    pub rollouts: Vec<Rollout>,
    pub folders: Vec<PathBuf>,
}

impl Tree {
    /// All of a home's. Of several files with one rollout's id, a plain one that is not archived counts.
    pub fn of(home: &Path, warnings: &mut Vec<String>) -> Self {
        let mut tree = Self::default();
        for top in [SESSIONS, ARCHIVED].map(|name| home.join(name)).into_iter().filter(|top| top.is_dir()) {
            tree.walk(top, DATE_FOLDERS, warnings);
        }
        tree.without_twins()
    }

    fn walk(&mut self, folder: PathBuf, levels: usize, warnings: &mut Vec<String>) {
        let mut paths: Vec<PathBuf> = match fs::read_dir(&folder) {
            Ok(listing) => listing.flatten().map(|entry| entry.path()).collect(),
            Err(error) => return warnings.push(Error::io("list", &folder, error).to_string()),
        };
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        for path in paths {
            let is_date = || source::file_name(&path).bytes().all(|byte| byte.is_ascii_digit());
            match Name::of(&path) {
                Some(name) => self.rollouts.push(Rollout { path, name }),
                None if levels > 0 && is_date() && path.is_dir() => self.walk(path, levels - 1, warnings),
                None => {}
            }
        }
        self.folders.push(folder);
    }

    fn without_twins(mut self) -> Self {
        let mut seen = HashSet::default();
        self.rollouts.retain(|rollout| seen.insert(rollout.name.rollout.clone()));
        self
    }
}

/// The home in whose `sessions` or `archived_sessions` a path lies.
pub fn clone_home(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let mut folders = path.ancestors().skip(1).take(DATE_FOLDERS + 1);
    folders.find(|folder| folder.ends_with(SESSIONS) || folder.ends_with(ARCHIVED))?.parent().map(Path::to_owned)
}

/// The rollouts that a file can refer to: those of its home, or else those beside it.
pub fn around(path: &Path) -> Vec<Rollout> {
    if let Some(home) = clone_home(path) {
        return Tree::of(&home, &mut Vec::new()).rollouts;
    }
    let mut tree = Tree::default();
    if let Some(folder) = std::path::absolute(path).ok().as_deref().and_then(Path::parent) {
        tree.walk(folder.to_owned(), 0, &mut Vec::new());
    }
    tree.without_twins().rollouts
}

/// Of a thread's files, the one in which it goes on. Names hold local time, so the heads decide.
pub fn newest<'a>(files: impl Iterator<Item = (&'a Rollout, &'a Head)>) -> Option<(&'a Rollout, &'a Head)> {
    // A rewind always follows the thread's first file, even if the clock was set back between them.
    files.max_by_key(|(rollout, head)| (rollout.name.rollout != rollout.name.thread, head.created, &rollout.path))
}

/// The file in which a thread goes on.
pub fn live(rollouts: &[Rollout], thread: &str) -> Option<PathBuf> {
    let own = rollouts.iter().filter(|rollout| rollout.name.thread == thread);
    let described: Vec<(&Rollout, Head)> = own.map(|rollout| (rollout, Head::of(&rollout.path))).collect();
    newest(described.iter().map(|(rollout, head)| (*rollout, head))).map(|(rollout, _)| rollout.path.clone())
}
