//! Follows `history_base` to the parts of earlier rollouts with which a thread begins.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::header::{HistoryBase, RolloutHeader};
use super::index;
use super::rollouts::{self, Rollout, RolloutName};
use crate::files::{self, TextFile};
use crate::model::Conversation;
use crate::{Error, Result, limits, text};

/// Where the inherited part of an earlier rollout ends.
#[derive(Debug, Clone, Copy)]
pub enum BaseEnd {
    Byte(u64),
    /// Before the line with this ordinal. It is used when the file has changed, so that no line ends at the byte
    /// offset.
    Ordinal(u64),
}

pub struct BaseSegment {
    pub rollout: Rollout,
    pub end: BaseEnd,
}

/// The parts that could be found, oldest first, and what is wrong with the chain.
#[derive(Default)]
pub struct BaseChain {
    pub parts: Vec<BaseSegment>,
    pub faults: Vec<String>,
}

/// Follows the chain of bases that starts with `first`, the base of the rollout at `path`.
pub fn follow(path: &Path, first: HistoryBase) -> BaseChain {
    let mut seen: HashSet<String> = RolloutName::parse(path).map(|own| own.rollout).into_iter().collect();
    let mut chain = BaseChain::default();
    let mut next = Some(first);
    while let Some(base) = next.take() {
        let id = text::one_line(&base.rollout, text::WORD_CHARS);
        if !seen.insert(base.rollout.clone()) {
            chain.faults.push(format!("its history leads back to rollout {id} in a loop"));
        } else if let Some(rollout) = index::rollout(path, &base.rollout) {
            if let Some(end) = end_of(&rollout.path, &base, &mut chain.faults) {
                next = RolloutHeader::read(&rollout.path).base;
                chain.parts.push(BaseSegment { rollout, end });
            }
        } else {
            chain.faults.push(format!("its earlier part is left out: rollout {id}, which holds it, is missing"));
        }
    }
    chain.parts.reverse();
    chain
}

fn end_of(path: &Path, base: &HistoryBase, faults: &mut Vec<String>) -> Option<BaseEnd> {
    let offset = base.end_byte.map_or_else(|| "an unreadable offset".to_owned(), |byte| format!("byte {byte}"));
    match base.end_byte.map(|byte| ends_line(path, byte)) {
        Some(Ok(true)) => return base.end_byte.map(BaseEnd::Byte),
        Some(Err(error)) => {
            faults.push(format!("its earlier part is left out: {error}"));
            return None;
        }
        Some(Ok(false)) | None => {}
    }
    let instead = if base.end_ordinal.is_some() { "the lines were counted instead" } else { "that part is left out" };
    faults.push(format!("it goes on from {offset} of {}, where no line ends; {instead}", path.display()));
    base.end_ordinal.map(BaseEnd::Ordinal)
}

/// Whether a line of the file ends at a byte offset.
fn ends_line(path: &Path, offset: u64) -> Result<bool> {
    let Some(last) = offset.checked_sub(1) else { return Ok(true) };
    let mut byte = Vec::new();
    open_at(path, last)?.reader.take(1).read_to_end(&mut byte).map_err(|error| Error::reading(path, &error))?;
    Ok(byte == b"\n")
}

/// Opens a rollout at a byte offset. It reads up to there, because a compressed file cannot seek.
pub fn open_at(path: &Path, offset: u64) -> Result<TextFile> {
    let mut file = files::open_log(path, limits::STREAMED_FILE_BYTES)?;
    io::copy(&mut file.reader.by_ref().take(offset), &mut io::sink()).map_err(|error| Error::reading(path, &error))?;
    Ok(file)
}

/// A rollout that would lose its beginning without this session's file.
pub fn dependant(session: &Conversation) -> Option<PathBuf> {
    let own = RolloutName::parse(&session.path)?.rollout;
    let mut paths = rollouts::related(&session.path).into_iter().map(|rollout| rollout.path);
    paths.find(|path| RolloutHeader::read(path).base.is_some_and(|base| base.rollout == own))
}
