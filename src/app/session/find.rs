//! Finding text within the open session.

use std::sync::Arc;

use rayon::prelude::*;

use super::Loaded;
use crate::app::env::Env;
use crate::app::job::Job;
use crate::catalog::{Needle, searchable};
use crate::model::Block;
use crate::{Progress, Result, text};

/// A match this near the start of a message shows with the message's first lines.
const NEAR_BYTES: usize = 400;
const NEAR_LINES: usize = 5;
/// How much is quoted on either side of a match that lies further in.
const QUOTED_BYTES: usize = 160;

pub struct Match {
    pub block: usize,
    /// The text around the match, where the start of the block would not show it.
    pub quote: Option<String>,
    /// For each term, whether the block holds it.
    held: Vec<bool>,
}

#[derive(Default)]
pub struct Find {
    pub query: String,
    /// Whether the field should take the keyboard.
    pub wants_focus: bool,
    pub needle: Option<Needle>,
    /// In block order.
    pub matches: Vec<Match>,
    /// An index of `matches`.
    pub current: usize,
    /// Whether the query is several words, as in the palette that it came from, rather than a phrase.
    is_words: bool,
    /// The number of the turn in which a search found the words.
    hit: Option<usize>,
    /// The query that `matches` are, or will be, for.
    asked: Option<String>,
    /// Whether the answer should move the transcript.
    jumps: bool,
    job: Job<Vec<Match>>,
}

impl Find {
    pub fn of_hit(turn: usize, query: String) -> Self {
        Self { query, is_words: true, hit: Some(turn), ..Self::default() }
    }

    /// The session has been read anew.
    pub fn outdate(&mut self) {
        self.matches.clear();
        self.asked = None;
    }

    pub fn is_searching(&self) -> bool {
        self.job.is_running()
    }

    pub fn match_in(&self, block: usize) -> Option<&Match> {
        self.matches.get(self.matches.binary_search_by_key(&block, |found| found.block).ok()?)
    }

    /// Returns a block to show. `place` is the reader's block.
    pub fn poll(&mut self, loaded: &Arc<Loaded>, place: usize, env: &Env) -> Option<usize> {
        if self.asked.as_ref() != Some(&self.query) {
            self.jumps = self.asked.replace(self.query.clone()).is_some() || self.hit.is_some();
            self.needle = if self.is_words { Needle::words(&self.query) } else { Needle::new(&self.query) }.ok();
            let needle = self.needle.clone();
            let loaded = Arc::clone(loaded);
            self.job.start(&env.workers, move |progress| match needle {
                Some(needle) => matches(&loaded, &needle, progress),
                None => Ok(Vec::new()),
            });
        }
        self.matches = self.job.poll()?.ok()?;
        let next = self.matches.partition_point(|found| found.block < place).checked_rem(self.matches.len());
        self.current = match self.hit.take() {
            // A hit in the title has no block to go to.
            Some(turn) => self.best_in(turn, loaded)?,
            None => next?,
        };
        self.jumps.then(|| self.matches[self.current].block)
    }

    /// The first match in a turn with the most terms. Prose comes before tools, as in a search.
    fn best_in(&self, turn: usize, loaded: &Loaded) -> Option<usize> {
        let start = self.matches.partition_point(|found| loaded.turn_of(found.block) < turn);
        let end = self.matches.partition_point(|found| loaded.turn_of(found.block) <= turn);
        (start..end).rev().max_by_key(|&at| {
            let Match { block, held, .. } = &self.matches[at];
            let is_prose = super::rows::Filter::Prose.lets_through(&loaded.conversation.blocks[*block]);
            (held.iter().filter(|held| **held).count(), is_prose)
        })
    }

    /// Moves to the next match, or the one before, going round at the ends.
    pub fn step(&mut self, forward: bool) -> Option<usize> {
        let count = self.matches.len();
        self.current = (self.current + if forward { 1 } else { count.checked_sub(1)? }).checked_rem(count)?;
        self.matches.get(self.current).map(|found| found.block)
    }
}

/// The blocks that hold a term, in the turns that hold them all.
fn matches(loaded: &Loaded, needle: &Needle, progress: &Progress) -> Result<Vec<Match>> {
    let look = |(index, block)| progress.check().map(|()| look(index, block, needle));
    let found: Vec<Option<Match>> =
        loaded.conversation.blocks.par_iter().enumerate().map(look).collect::<Result<_>>()?;
    let mut found: Vec<Match> = found.into_iter().flatten().collect();
    let has_all = |turn: &&[Match]| (0..turn[0].held.len()).all(|term| turn.iter().any(|found| found.held[term]));
    let turns = found.chunk_by(|a, b| loaded.turn_of(a.block) == loaded.turn_of(b.block));
    let complete: Vec<usize> = turns.filter(has_all).map(|turn| loaded.turn_of(turn[0].block)).collect();
    found.retain(|found| complete.binary_search(&loaded.turn_of(found.block)).is_ok());
    Ok(found)
}

fn look(index: usize, block: &Block, needle: &Needle) -> Option<Match> {
    let whole = searchable(block, true).unwrap_or_else(|| block.text().get());
    let first = needle.find(&whole)?;
    let found = needle.lead(whole.as_bytes(), 0).unwrap_or(first);
    let is_near = found.end < NEAR_BYTES && whole.get(..found.end)?.lines().count() <= NEAR_LINES;
    let around = whole.floor_char_boundary(found.start.saturating_sub(QUOTED_BYTES))
        ..whole.ceil_char_boundary(whole.len().min(found.end + QUOTED_BYTES));
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    let line = text::one_line(whole.get(around.clone())?, around.len());
    let quote = format!("{}{line}{}", dots(around.start > 0), dots(around.end < whole.len()));
    let held = needle.held(whole.as_bytes()).collect();
    Some(Match { block: index, quote: (!is_near).then_some(quote), held })
}
