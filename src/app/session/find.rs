//! Finding text within the open session.

use std::sync::Arc;

use rayon::prelude::*;

use super::LoadedSession;
use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::catalog::{Needle, searchable};
use crate::model::{Block, BlockIndex, TurnNumber};
use crate::{Progress, Result, text};

/// A match this near the start of a message shows with the message's first lines.
const NEAR_BYTES: usize = 400;
const NEAR_LINES: usize = 5;
/// How much is quoted on either side of a match that lies further in.
const QUOTED_BYTES: usize = 160;

pub struct FindMatch {
    pub block: BlockIndex,
    /// The text around the match, where the start of the block would not show it.
    pub quote: Option<String>,
    /// For each term, whether the block holds it.
    has_term: Vec<bool>,
}

#[derive(Default)]
pub struct FindBar {
    pub query: String,
    /// Whether the field should take the keyboard.
    pub wants_focus: bool,
    pub needle: Option<Needle>,
    /// The matches, in block order.
    pub matches: Vec<FindMatch>,
    /// An index of `matches`.
    pub current: usize,
    /// Whether the query is several words, as in the palette that it came from, rather than a phrase.
    is_words: bool,
    /// The turn in which the palette's search found the words.
    hit: Option<TurnNumber>,
    /// The query that `matches` are, or will be, for.
    requested: Option<String>,
    /// Whether the answer should move the transcript.
    moves_reader: bool,
    job: Job<Vec<FindMatch>>,
}

impl FindBar {
    pub fn from_search_hit(turn: TurnNumber, query: String) -> Self {
        Self { query, is_words: true, hit: Some(turn), ..Self::default() }
    }

    /// Forgets the matches. Call it when the session has been read again.
    pub fn invalidate(&mut self) {
        self.matches.clear();
        self.requested = None;
    }

    pub fn is_searching(&self) -> bool {
        self.job.is_running()
    }

    pub fn match_in(&self, block: BlockIndex) -> Option<&FindMatch> {
        self.matches.get(self.matches.binary_search_by_key(&block, |found| found.block).ok()?)
    }

    /// Returns a block to show, when new matches have come. They are searched from the reader's block on.
    pub fn poll(&mut self, loaded: &Arc<LoadedSession>, reader_at: BlockIndex, env: &AppEnv) -> Option<BlockIndex> {
        if self.requested.as_ref() != Some(&self.query) {
            // Searching again only because the session has grown must not move the reader.
            self.moves_reader = self.requested.is_some() || self.hit.is_some();
            self.requested = Some(self.query.clone());
            let needle = if self.is_words { Needle::words(&self.query) } else { Needle::new(&self.query) };
            self.needle = needle.ok();
            let needle = self.needle.clone();
            let loaded = Arc::clone(loaded);
            self.job.start(&env.workers, move |progress| match needle {
                Some(needle) => matches(&loaded, &needle, progress),
                None => Ok(Vec::new()),
            });
        }
        self.matches = self.job.poll()?.ok()?;
        let next = self.matches.partition_point(|found| found.block < reader_at).checked_rem(self.matches.len());
        self.current = match self.hit.take() {
            // A hit in the title has no block to go to.
            Some(turn) => self.best_in(turn, loaded)?,
            None => next?,
        };
        self.moves_reader.then(|| self.matches[self.current].block)
    }

    /// The first match in a turn with the most terms. Prose comes before tools, as in a search.
    fn best_in(&self, turn: TurnNumber, loaded: &LoadedSession) -> Option<usize> {
        let start = self.matches.partition_point(|found| loaded.turn_of(found.block) < turn);
        let end = self.matches.partition_point(|found| loaded.turn_of(found.block) <= turn);
        (start..end).rev().max_by_key(|&at| {
            let FindMatch { block, has_term, .. } = &self.matches[at];
            let is_prose = super::rows::TranscriptFilter::Prose.includes(&loaded.conversation.blocks[*block]);
            (has_term.iter().filter(|has_term| **has_term).count(), is_prose)
        })
    }

    /// Moves to the next match, and from the last to the first.
    pub fn next_match(&mut self) -> Option<BlockIndex> {
        self.current = (self.current + 1).checked_rem(self.matches.len())?;
        Some(self.matches[self.current].block)
    }

    /// Moves to the previous match, and from the first to the last.
    pub fn previous_match(&mut self) -> Option<BlockIndex> {
        let last = self.matches.len().checked_sub(1)?;
        self.current = (self.current + last) % self.matches.len();
        Some(self.matches[self.current].block)
    }
}

/// The blocks that hold a term, in the turns that hold them all.
fn matches(loaded: &LoadedSession, needle: &Needle, progress: &Progress) -> Result<Vec<FindMatch>> {
    let search = |(index, block)| progress.check().map(|()| search_block(BlockIndex(index), block, needle));
    let found: Vec<Option<FindMatch>> =
        loaded.conversation.blocks.par_iter().enumerate().map(search).collect::<Result<_>>()?;
    let mut found: Vec<FindMatch> = found.into_iter().flatten().collect();
    let has_all =
        |turn: &&[FindMatch]| (0..turn[0].has_term.len()).all(|term| turn.iter().any(|found| found.has_term[term]));
    let turns = found.chunk_by(|a, b| loaded.turn_of(a.block) == loaded.turn_of(b.block));
    let complete: Vec<TurnNumber> = turns.filter(has_all).map(|turn| loaded.turn_of(turn[0].block)).collect();
    found.retain(|found| complete.binary_search(&loaded.turn_of(found.block)).is_ok());
    Ok(found)
}

fn search_block(index: BlockIndex, block: &Block, needle: &Needle) -> Option<FindMatch> {
    if !block.is_history() {
        return None;
    }
    let whole = searchable(block, true).unwrap_or_else(|| block.text().get());
    let first = needle.find(&whole)?;
    let found = needle.find_longest_term(whole.as_bytes(), 0).unwrap_or(first);
    let is_near = found.end < NEAR_BYTES && whole.get(..found.end)?.lines().count() <= NEAR_LINES;
    let around = whole.floor_char_boundary(found.start.saturating_sub(QUOTED_BYTES))
        ..whole.ceil_char_boundary(whole.len().min(found.end + QUOTED_BYTES));
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    let line = text::one_line(whole.get(around.clone())?, around.len());
    let quote = format!("{}{line}{}", dots(around.start > 0), dots(around.end < whole.len()));
    let has_term = needle.terms_present(whole.as_bytes()).collect();
    Some(FindMatch { block: index, quote: (!is_near).then_some(quote), has_term })
}
