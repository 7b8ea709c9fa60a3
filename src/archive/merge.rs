//! Decides, file by file, between what the archive holds and what the client has now.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::members::Member;
use super::tarball::Unpacked;
use crate::model::{Block, Content, Conversation, ProblemKind};
use crate::source::{self, ReadDepth};
use crate::{Error, ErrorCode, Progress, Result, text};

/// How a file stands to its earlier copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    /// It is the same, or has only been added to.
    SameOrAppended,
    Truncated,
    Rewritten,
}

pub fn compare(earlier: &Path, now: &Path) -> Result<FileChange> {
    let compare = || {
        let mut earlier = BufReader::new(File::open(earlier)?);
        let mut now = BufReader::new(File::open(now)?);
        loop {
            let old = earlier.fill_buf()?;
            let new = now.fill_buf()?;
            let shared = old.len().min(new.len());
            match shared {
                0 if old.is_empty() => return io::Result::Ok(FileChange::SameOrAppended),
                0 => return Ok(FileChange::Truncated),
                _ if old[..shared] != new[..shared] => return Ok(FileChange::Rewritten),
                _ => {}
            }
            earlier.consume(shared);
            now.consume(shared);
        }
    };
    compare().map_err(|error| Error::reading(now, &error))
}

/// The files of the new entry: the client's, and the archived ones that it has lost or damaged, of which `warnings`
/// hear. It is for a session whose log has [lost nothing](LogChange::NothingLost).
pub fn merge(
    earlier: &Unpacked,
    mut members: Vec<Member>,
    log: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Member>> {
    let folder = earlier.scratch.path();
    let old_log = &earlier.manifest.log;
    let mut carried = Vec::new();
    for name in &earlier.names {
        let path = folder.join(name);
        let live = members.binary_search_by(|member| member.name.cmp(name)).ok();
        let change = live.map(|at| compare(&path, &members[at].path)).transpose()?;
        let is_carried = match change {
            Some(FileChange::SameOrAppended) => false,
            _ if name == old_log => change.is_none() && !is_same_log_name(name, log),
            None | Some(FileChange::Truncated) => true,
            // Logs only grow, and other files are rewritten in the ordinary course.
            Some(FileChange::Rewritten) => name.extension().is_some_and(|extension| extension == "jsonl"),
        };
        if is_carried {
            let metadata = path.metadata().map_err(|error| Error::reading(&path, &error))?;
            let member = Member { name: name.clone(), path, metadata };
            match live {
                Some(at) => {
                    warnings.push(format!("{} is damaged, so its earlier copy stays", members[at].path.display()));
                    members[at] = member;
                }
                None => carried.push(member),
            }
        }
    }
    members.append(&mut carried);
    Ok(members)
}

/// Whether the client has put the same log into another folder, or packed or unpacked it.
fn is_same_log_name(earlier: &Path, now: &Path) -> bool {
    let plain = |path: &Path| path.file_name().map(|name| name.to_string_lossy().trim_end_matches(".zst").to_owned());
    plain(earlier) == plain(now)
}

/// How a session stands to its archived copy.
pub enum LogChange {
    /// The session holds all that the copy does.
    NothingLost,
    /// The session has lost something and gained no prompt. The text completes a sentence about its log.
    Poorer(String),
    /// Each holds work that the other lacks, as after a rewind, or where two sessions share an id.
    Diverged,
}

/// `now` is the session's log, and `members` all its files.
pub fn judge_log(earlier: &Unpacked, members: &[Member], now: &Path, progress: &Progress) -> Result<LogChange> {
    let old_log = earlier.scratch.path().join(&earlier.manifest.log);
    // A thread that has gone on in a new file still has its earlier one.
    let counterpart =
        members.iter().find(|member| member.name == earlier.manifest.log).map_or(now, |member| &member.path);
    match compare(&old_log, counterpart)? {
        FileChange::SameOrAppended => return Ok(LogChange::NothingLost),
        FileChange::Truncated => return Ok(LogChange::Poorer("has been cut short".to_owned())),
        FileChange::Rewritten => {}
    }
    let read = |path| source::read(path, ReadDepth::Full, progress);
    let (old, new) = match (read(&old_log), read(now)) {
        (Ok(old), Ok(new)) => (old, new),
        // Nothing proves what such a copy holds.
        (Err(error), _) if error.code() == ErrorCode::Unreadable => return Ok(LogChange::Diverged),
        (_, Err(error)) if error.code() == ErrorCode::Unreadable => {
            return Ok(LogChange::Poorer("can no longer be read".to_owned()));
        }
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    let prompts = |session: &Conversation| session.turn_count() + session.rewound_prompts;
    let tears = |session: &Conversation| -> usize {
        let losses = [ProblemKind::TornLog, ProblemKind::BrokenBase];
        session.problems.iter().filter(|problem| losses.contains(&problem.kind)).map(|problem| problem.count).sum()
    };
    let is_prompt = |block: &Block| matches!(block.content, Content::Prompt(_));
    let has_lost = has_more(&old, &new, |block| !block.is_from_client())
        || tears(&new) > tears(&old)
        || new.rewound_prompts < old.rewound_prompts;
    Ok(if !has_lost {
        LogChange::NothingLost
    } else if has_more(&new, &old, is_prompt) {
        LogChange::Diverged
    } else if prompts(&new) < prompts(&old) {
        LogChange::Poorer(format!(
            "has {} where the archive has {}",
            text::count(prompts(&new), "prompt"),
            prompts(&old)
        ))
    } else {
        LogChange::Poorer("has lost some of its content".to_owned())
    })
}

/// Whether a session has a block of some kind that another session lacks, or has more often.
fn has_more(session: &Conversation, other: &Conversation, is_compared: impl Fn(&Block) -> bool) -> bool {
    let mut unmatched = foldhash::HashMap::<u32, usize>::default();
    for block in other.blocks.iter().filter(|block| is_compared(block)) {
        *unmatched.entry(block.digest()).or_default() += 1;
    }
    for block in session.blocks.iter().filter(|block| is_compared(block)) {
        match unmatched.get_mut(&block.digest()) {
            Some(count @ 1..) => *count -= 1,
            _ => return true,
        }
    }
    false
}
