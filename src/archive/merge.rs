//! Decides, file by file, between what the archive holds and what the client has now.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::members::Member;
use super::tarball::Unpacked;
use crate::model::{Conversation, ProblemKind};
use crate::source::{self, ReadDepth};
use crate::{Error, ErrorCode, Progress, Result, text};

/// How a file stands to its earlier copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    /// It is the same, or has only been added to.
    Grown,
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
                0 if old.is_empty() => return io::Result::Ok(FileChange::Grown),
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
/// hear. Fails if the session itself now holds less.
pub fn merge(
    earlier: &Unpacked,
    mut members: Vec<Member>,
    log: &Path,
    warnings: &mut Vec<String>,
    progress: &Progress,
) -> Result<Vec<Member>> {
    let folder = earlier.scratch.path();
    let old_log = &earlier.manifest.log;
    let mut carried = Vec::new();
    for name in &earlier.names {
        let path = folder.join(name);
        let live = members.binary_search_by(|member| member.name.cmp(name)).ok();
        let change = live.map(|at| compare(&path, &members[at].path)).transpose()?;
        let is_carried = match change {
            Some(FileChange::Grown) => false,
            _ if name == old_log => {
                check_nothing_lost(&path, log, change, progress)?;
                change.is_none() && !has_moved(name, log)
            }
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
fn has_moved(earlier: &Path, now: &Path) -> bool {
    let plain = |path: &Path| path.file_name().map(|name| name.to_string_lossy().trim_end_matches(".zst").to_owned());
    plain(earlier) == plain(now)
}

fn check_nothing_lost(earlier: &Path, now: &Path, change: Option<FileChange>, progress: &Progress) -> Result<()> {
    let refusal = |why: &str| {
        let advice = "the fuller copy stays; to replace it, remove it from the archive first";
        Err(Error::invalid(format!("{} {why}, so {advice}", now.display())))
    };
    if change == Some(FileChange::Truncated) {
        return refusal("has been cut short");
    }
    let read = |path| source::read(path, ReadDepth::Full, progress);
    let (old, new) = match (read(earlier), read(now)) {
        (Ok(old), Ok(new)) => (old, new),
        (Err(error), _) if error.code() == ErrorCode::Unreadable => return Ok(()),
        (_, Err(error)) if error.code() == ErrorCode::Unreadable => return refusal("can no longer be read"),
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    let prompts = |session: &Conversation| session.turn_count() + session.rewound_prompts;
    let tears = |session: &Conversation| -> usize {
        let losses = [ProblemKind::TornLog, ProblemKind::BrokenBase];
        session.problems.iter().filter(|problem| losses.contains(&problem.kind)).map(|problem| problem.count).sum()
    };
    if prompts(&new) < prompts(&old) {
        refusal(&format!("has {} where the archive has {}", text::count(prompts(&new), "prompt"), prompts(&old)))
    } else if tears(&new) > tears(&old) || (prompts(&new) == prompts(&old) && new.blocks.len() < old.blocks.len()) {
        refusal("has lost some of its content")
    } else {
        Ok(())
    }
}
