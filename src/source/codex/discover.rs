//! Finds Codex's threads, and groups them by the folder that they worked in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::ZonedDateTime;
use rayon::prelude::*;

use super::header::RolloutHeader;
use super::rollouts::{self, ARCHIVED, Rollout, RolloutListing, RolloutName, SESSIONS};
use super::{STORE, working_folder};
use crate::files::cache;
use crate::source::{self, Project, SessionFile};
use crate::{Result, Roots};

/// The folder that holds `sessions`, even if the user named that one itself.
pub fn home(roots: &Roots) -> PathBuf {
    source::home_above(&roots.codex, SESSIONS)
}

/// Fails if the home has no folder of rollouts.
pub fn check_exists(roots: &Roots) -> Result<()> {
    let home = home(roots);
    if [SESSIONS, ARCHIVED].iter().any(|name| home.join(name).is_dir()) {
        return Ok(());
    }
    Err(source::missing_folder("Codex sessions", home.join(SESSIONS).display(), "--codex-dir"))
}

/// Where the client would put a new rollout now.
pub fn today(home: &Path) -> PathBuf {
    let now = ZonedDateTime::now();
    ["%Y", "%m", "%d"].iter().fold(home.join(SESSIONS), |folder, part| folder.join(now.strftime(part).to_string()))
}

/// Every rollout with its header, in which `cwd` is the folder that the thread works in now. The header's line holds the
/// whole system prompt and is slow to read, so headers are cached.
fn rollouts_with_headers(rollouts: Vec<Rollout>, roots: &Roots) -> Vec<(Rollout, RolloutHeader)> {
    let paths: Vec<&Path> = rollouts.iter().map(|rollout| rollout.path.as_path()).collect();
    let read = |path: &Path| {
        let mut header = RolloutHeader::read(path);
        if let Some(folder) = working_folder::last_stated(path) {
            working_folder::update(&mut header.cwd, &folder);
        }
        Ok(header)
    };
    let headers = cache::derived(&roots.cache.join("codex-heads"), &paths, read);
    rollouts.into_iter().zip(headers.into_iter().map(Result::unwrap_or_default)).collect()
}

fn by_thread(with_headers: &[(Rollout, RolloutHeader)]) -> BTreeMap<&str, Vec<(&Rollout, &RolloutHeader)>> {
    let mut threads = BTreeMap::<&str, Vec<_>>::new();
    for (rollout, header) in with_headers {
        threads.entry(&rollout.name.thread).or_default().push((rollout, header));
    }
    threads
}

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    check_exists(roots)?;
    let with_headers = rollouts_with_headers(RolloutListing::read(&home(roots), warnings).rollouts, roots);
    let live = by_thread(&with_headers).into_values().filter_map(|files| rollouts::newest(files.into_iter()));
    let sessions = live.filter(|(_, header)| !header.is_subagent);
    Ok(Project::by_folder(&STORE, sessions.map(|(rollout, header)| (header.cwd.clone(), rollout.path.clone()))))
}

/// The id of the thread of this log, if a client has it open. The client holds a lock on a file of the thread's name,
/// which the system releases when the process ends.
pub fn running_thread(log: &Path, locks: &Path) -> Option<String> {
    let thread = RolloutName::parse(log)?.thread;
    let (lock, _) = crate::files::open_regular(&locks.join(format!("{thread}.lock")), u64::MAX).ok()?;
    matches!(lock.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)).then_some(thread)
}

pub fn file(rollout: &Path, warnings: &mut Vec<String>) -> Option<SessionFile> {
    source::session_file(RolloutName::parse(rollout)?.thread, rollout.to_owned(), warnings)
}

/// The home, for its titles, and the folders of rollouts, the latest first. Each watch costs the system a handle.
pub fn watched(roots: &Roots) -> Vec<PathBuf> {
    const WATCHED_FOLDERS: usize = 500;
    let home = home(roots);
    let mut folders = RolloutListing::read(&home, &mut Vec::new()).folders;
    folders.reverse();
    folders.truncate(WATCHED_FOLDERS);
    folders.push(home);
    folders
}

/// For each thread: its earlier files, those that they go on from, those of its subagents, and its own folder.
pub fn side_files(sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>> {
    let RolloutListing { rollouts, thread_folders, .. } = RolloutListing::read(&home(roots), &mut Vec::new());
    let with_headers = rollouts_with_headers(rollouts, roots);
    let threads = by_thread(&with_headers);
    let by_id: HashMap<&str, (&Rollout, &RolloutHeader)> =
        with_headers.iter().map(|(rollout, header)| (&*rollout.name.rollout, (rollout, header))).collect();
    let mut children = HashMap::<&str, Vec<(&Rollout, &RolloutHeader)>>::default();
    for (rollout, header) in &with_headers {
        if let Some(parent) = header.parent.as_deref()
            && header.is_subagent
        {
            children.entry(parent).or_default().push((rollout, header));
        }
    }
    let gather = |session: &&SessionFile| {
        let mut due = threads.get(&*session.id).cloned().unwrap_or_default();
        let own_folder = thread_folders.get(&session.id).cloned();
        let mut found = vec![own_folder.unwrap_or_else(|| session.path.with_file_name(&session.id))];
        let mut seen = HashSet::default();
        while let Some((rollout, header)) = due.pop() {
            if seen.insert(&rollout.name.rollout) {
                found.push(rollout.path.clone());
                due.extend(header.base.as_ref().and_then(|base| by_id.get(&*base.rollout)));
                due.extend(children.get(&*rollout.name.thread).into_iter().flatten());
            }
        }
        found
    };
    sessions.par_iter().map(gather).collect()
}
