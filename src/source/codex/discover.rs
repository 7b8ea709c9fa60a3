//! Finds Codex's threads, and groups them by the folder that they worked in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::ZonedDateTime;
use rayon::prelude::*;

use super::STORE;
use super::head::Head;
use super::rollouts::{self, ARCHIVED, Name, Rollout, SESSIONS, Tree};
use crate::files::cache;
use crate::source::{self, Project, SessionFile};
use crate::{Error, ErrorCode, Result, Roots};

/// The folder that holds `sessions`, even if the user named that one itself.
pub fn home(roots: &Roots) -> PathBuf {
    source::home_above(&roots.codex, SESSIONS)
}

pub fn check(roots: &Roots) -> Result<()> {
    let home = home(roots);
    if [SESSIONS, ARCHIVED].iter().any(|name| home.join(name).is_dir()) {
        return Ok(());
    }
    let folder = home.join(SESSIONS);
    let message = format!("no Codex sessions: {} is not a folder; name another with --codex-dir", folder.display());
    Err(Error::new(ErrorCode::SourceUnavailable, message))
}

/// Where the client would put a new rollout now.
pub fn today(home: &Path) -> PathBuf {
    let now = ZonedDateTime::now();
    ["%Y", "%m", "%d"].iter().fold(home.join(SESSIONS), |folder, part| folder.join(now.strftime(part).to_string()))
}

/// Every rollout with its head. A head holds the system prompt, so they are cached.
fn described(roots: &Roots, warnings: &mut Vec<String>) -> Vec<(Rollout, Head)> {
    let rollouts = Tree::of(&home(roots), warnings).rollouts;
    let paths: Vec<&Path> = rollouts.iter().map(|rollout| rollout.path.as_path()).collect();
    let heads = cache::derived(&roots.cache.join("codex-heads"), &paths, |path| Ok(Head::of(path)));
    rollouts.into_iter().zip(heads.into_iter().map(Result::unwrap_or_default)).collect()
}

fn by_thread(described: &[(Rollout, Head)]) -> BTreeMap<&str, Vec<(&Rollout, &Head)>> {
    let mut threads = BTreeMap::<&str, Vec<_>>::new();
    for (rollout, head) in described {
        threads.entry(&rollout.name.thread).or_default().push((rollout, head));
    }
    threads
}

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    check(roots)?;
    let described = described(roots, warnings);
    let live = by_thread(&described).into_values().filter_map(|files| rollouts::newest(files.into_iter()));
    let sessions = live.filter(|(_, head)| !head.is_subagent);
    Ok(Project::by_folder(&STORE, sessions.map(|(rollout, head)| (head.cwd.clone(), rollout.path.clone()))))
}

pub fn file(rollout: &Path, warnings: &mut Vec<String>) -> Option<SessionFile> {
    source::session_file(Name::of(rollout)?.thread, rollout.to_owned(), warnings)
}

/// The home, for its titles, and the folders of rollouts, the latest first. Each watch costs the system a handle.
pub fn watched(roots: &Roots) -> Vec<PathBuf> {
    const WATCHED_FOLDERS: usize = 500;
    let home = home(roots);
    let mut folders = Tree::of(&home, &mut Vec::new()).folders;
    folders.reverse();
    folders.truncate(WATCHED_FOLDERS);
    folders.push(home);
    folders
}

/// For each thread: its earlier files, those that they go on from, those of its subagents, and its own folder.
pub fn side_files(sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>> {
    let described = described(roots, &mut Vec::new());
    let threads = by_thread(&described);
    let by_id: HashMap<&str, (&Rollout, &Head)> =
        described.iter().map(|(rollout, head)| (&*rollout.name.rollout, (rollout, head))).collect();
    let mut children = HashMap::<&str, Vec<(&Rollout, &Head)>>::default();
    for (rollout, head) in &described {
        if let Some(parent) = head.parent.as_deref()
            && head.is_subagent
        {
            children.entry(parent).or_default().push((rollout, head));
        }
    }
    let gather = |session: &&SessionFile| {
        let mut due = threads.get(&*session.id).cloned().unwrap_or_default();
        let mut found: Vec<PathBuf> = due.iter().map(|(own, _)| own.path.with_file_name(&session.id)).collect();
        let mut seen = HashSet::default();
        while let Some((rollout, head)) = due.pop() {
            if seen.insert(&rollout.name.rollout) {
                found.push(rollout.path.clone());
                due.extend(head.base.as_ref().and_then(|base| by_id.get(&*base.rollout)));
                due.extend(children.get(&*rollout.name.thread).into_iter().flatten());
            }
        }
        found
    };
    sessions.par_iter().map(gather).collect()
}
