//! `index.json`: the cuts in a folder, and the blocks of the clone that they belong to.
//!
//! Clients drop members that they do not know, and give a fork new ids. So the index knows a block by its place in the
//! order of the clone and by a checksum of its text. A block that only quotes a mark has neither.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{INDEX, version_1};
use crate::model::marks::Inserted;
use crate::model::{Block, BlockIndex, Content, Conversation, Mention, SavedCut};
use crate::{Error, Result, files};

pub const VERSION: u64 = 2;

/// An index has a line for each block of a session.
const INDEX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct CutIndex {
    pub version: u64,
    pub cuts: Vec<IndexedCut>,
    /// The blocks of the clone, in order.
    #[serde(default)]
    pub blocks: Vec<NumberedBlock>,
    /// The marks for blocks that were cut whole.
    #[serde(default)]
    pub marks: Vec<IndexedMark>,
}

#[derive(Serialize, Deserialize)]
pub struct IndexedCut {
    #[serde(flatten)]
    pub cut: SavedCut,
    /// In version 1, whether the clone's list of calls named the cut.
    #[serde(default, skip_serializing)]
    pub listed: bool,
}

/// A block's digest, and its number.
#[derive(Serialize, Deserialize)]
pub struct NumberedBlock(pub u32, pub u32);

#[derive(Serialize, Deserialize)]
pub struct IndexedMark {
    pub digest: u32,
    /// The numbers of the first and the last cut that the mark stands for.
    pub first: u32,
    pub last: u32,
}

impl CutIndex {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX);
        let text = files::read_text(&path, INDEX_BYTES)?;
        let mut index: Self = serde_json::from_str(&text).map_err(|cause| Error::unreadable(&path, cause))?;
        if index.version > VERSION {
            return Err(Error::unreadable(&path, "it is from a later Threadtrim"));
        }
        index.cuts.sort_by_key(|indexed| indexed.cut.number);
        index.cuts.dedup_by_key(|indexed| indexed.cut.number);
        Ok(index)
    }

    pub fn cuts(self) -> Vec<SavedCut> {
        self.cuts.into_iter().map(|indexed| indexed.cut).collect()
    }

    /// Gives the session its cuts, and its blocks their numbers.
    pub fn attach_to(self, session: &mut Conversation) {
        if self.version == 1 {
            return version_1::attach(self.cuts, session);
        }
        let places = BlockPlaces::new(session);
        let mut holders = HashMap::default();
        let mut next = BlockIndex(0);
        for NumberedBlock(digest, number) in &self.blocks {
            if let Some(index) = places.find(*digest, next).filter(|_| !holders.contains_key(number)) {
                session.blocks[index].cut_number = Some(*number);
                holders.insert(*number, index);
                next = index.next();
            }
        }
        let mut marks = Vec::new();
        for mark in &self.marks {
            let is_reply = |index: &BlockIndex| matches!(session.blocks[*index].content, Content::Reply(_));
            if let Some(index) = places.find(mark.digest, BlockIndex(0)).filter(is_reply) {
                session.blocks[index].inserted = Some(Box::new(Inserted::Mark));
                marks.push((mark.first..=mark.last, index));
            }
        }
        marks.sort_by_key(|(numbers, _)| *numbers.start());
        let mut cuts = self.cuts();
        for cut in &mut cuts {
            cut.holder = if cut.mention == Mention::None {
                holders.get(&cut.number).copied()
            } else {
                let mark = marks.get(marks.partition_point(|(numbers, _)| *numbers.end() < cut.number));
                mark.filter(|(numbers, _)| numbers.contains(&cut.number)).map(|(_, index)| *index)
            };
        }
        session.cuts = cuts;
    }
}

/// The blocks that a clone may have written, by their digests.
struct BlockPlaces(HashMap<u32, Vec<BlockIndex>>);

impl BlockPlaces {
    /// The index describes the newest clone or trim in the log, so only the blocks that it held, and later ones, are looked at.
    fn new(session: &Conversation) -> Self {
        let start = session.blocks.iter().rposition(|block| block.is_note() || block.is_trim()).unwrap_or(0);
        let is_earlier = |block: &Block| block.compacted_by.is_some_and(|summary| summary.0 <= start);
        let candidates: Vec<(BlockIndex, &Block)> =
            session.indexed_blocks().filter(|(_, block)| block.sent && !is_earlier(block)).collect();
        let digests: Vec<u32> = candidates.par_iter().map(|(_, block)| block.digest()).collect();
        let mut places = HashMap::<u32, Vec<BlockIndex>>::default();
        for ((index, _), digest) in candidates.into_iter().zip(digests) {
            places.entry(digest).or_default().push(index);
        }
        Self(places)
    }

    /// The first block from a place on that has a digest.
    fn find(&self, digest: u32, from: BlockIndex) -> Option<BlockIndex> {
        let places = self.0.get(&digest)?;
        places.get(places.partition_point(|&index| index < from)).copied()
    }
}
