//! What Claude Code keeps for a session outside its log.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;

use crate::files::{self, cache};
use crate::source::{self, SessionFile};
use crate::{Error, Result, Roots, limits, text};

/// Folders of the client's in which a session's things are named by its id: the files that a rewind puts back, and its
/// task lists.
const BY_ID: [&str; 3] = ["file-history", "tasks", "todos"];

const UUID_CHARS: usize = 36;

/// How much of a subagent's log is searched for session ids. It is enough for the prompt and the first answer.
const HEAD_BYTES: u64 = 256 << 10;

/// The side files of each session. Each folder is listed once, which costs less than asking for every path that a
/// session might have.
pub fn list(sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>> {
    let projects: HashSet<&Path> = sessions.iter().filter_map(|session| session.path.parent()).collect();
    let mut beside = HashMap::<PathBuf, Vec<PathBuf>>::default();
    let mut elsewhere = HashMap::<_, Vec<_>>::default();
    let mut agents = Vec::new();
    for path in projects.into_iter().flat_map(paths_in) {
        let name = source::file_name(&path);
        if name.starts_with("agent-") {
            agents.push(path);
        } else if !name.ends_with(".jsonl") {
            beside.entry(path.clone()).or_default().push(path);
        }
    }
    // Version 2.0 keeps a subagent's log beside the sessions, and only its lines say whose it is.
    let agents: Vec<&Path> = agents.iter().map(PathBuf::as_path).collect();
    let owners_by_agent = cache::derived(&roots.cache.join("claude-agents"), &agents, owners);
    for (agent, owners) in agents.iter().zip(owners_by_agent) {
        for owner in owners.unwrap_or_default() {
            beside.entry(agent.with_file_name(owner)).or_default().push(agent.to_path_buf());
        }
    }
    for path in BY_ID.iter().flat_map(|folder| paths_in(&roots.claude.join(folder))) {
        let session_id = text::head(&source::file_name(&path), UUID_CHARS).to_owned();
        elsewhere.entry(session_id).or_default().push(path);
    }
    let members = |session: &&SessionFile| {
        let found = [beside.get(&session.path.with_file_name(&session.id)), elsewhere.get(&session.id)];
        found.into_iter().flatten().flatten().cloned().collect()
    };
    sessions.iter().map(members).collect()
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The ids of the sessions that a subagent's log names. One that began before a resume names two.
fn owners(agent: &Path) -> Result<HashSet<String>> {
    static SESSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""sessionId"\s*:\s*"([\w-]+)""#).expect("the pattern is valid"));
    let mut start = Vec::new();
    let file = files::open_text(agent, limits::STREAMED_FILE_BYTES)?;
    file.reader.take(HEAD_BYTES).read_to_end(&mut start).map_err(|error| Error::reading(agent, &error))?;
    let ids = SESSION.captures_iter(&start).filter_map(|found| found.get(1));
    Ok(ids.map(|id| text::decode(id.as_bytes()).into_owned()).collect())
}
