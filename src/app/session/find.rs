//! Finding text within the open session.

use std::sync::Arc;

use rayon::prelude::*;

use super::Loaded;
use crate::app::env::Env;
use crate::app::job::Job;
use crate::app::scroll::Scroll;
use crate::catalog::{Needle, searchable};

#[derive(Default)]
pub struct Find {
    pub query: String,
    /// Whether the field should take the keyboard.
    pub wants_focus: bool,
    pub needle: Option<Needle>,
    /// The blocks that hold the text.
    pub matches: Vec<usize>,
    /// An index of `matches`.
    pub current: usize,
    /// The query that `matches` are, or will be, for.
    asked: Option<String>,
    /// Whether the answer should move the transcript.
    jumps: bool,
    job: Job<Vec<usize>>,
}

impl Find {
    pub fn showing(query: String) -> Self {
        Self { query, ..Self::default() }
    }

    /// The session has been read anew.
    pub fn outdate(&mut self) {
        self.matches.clear();
        self.asked = None;
    }

    pub fn is_searching(&self) -> bool {
        self.job.is_running()
    }

    /// Returns a block to show.
    pub fn poll(&mut self, loaded: &Arc<Loaded>, scroll: &Scroll, env: &Env) -> Option<usize> {
        if self.asked.as_ref() != Some(&self.query) {
            self.jumps = self.asked.replace(self.query.clone()).is_some();
            self.needle = Needle::new(&self.query).ok();
            let (needle, conversation) = (self.needle.clone(), Arc::clone(&loaded.conversation));
            self.job.start(&env.workers, move |progress| {
                let Some(needle) = needle else { return Ok(Vec::new()) };
                let blocks = conversation.blocks.par_iter().enumerate().filter(|(_, block)| {
                    !progress.is_cancelled()
                        && needle.find(&searchable(block, true).unwrap_or_else(|| block.text().get())).is_some()
                });
                Ok(blocks.map(|(index, _)| index).collect())
            });
        }
        self.matches = self.job.poll()?.ok()?;
        let top = loaded.outline.rows.get(scroll.top_row()).map_or(0, |row| row.blocks.start);
        self.current = self.matches.partition_point(|&block| block < top).checked_rem(self.matches.len()).unwrap_or(0);
        self.matches.get(self.current).copied().filter(|_| self.jumps)
    }

    /// Moves to the next match, or the one before, going round at the ends.
    pub fn step(&mut self, forward: bool) -> Option<usize> {
        let count = self.matches.len();
        self.current = (self.current + if forward { 1 } else { count.checked_sub(1)? }).checked_rem(count)?;
        self.matches.get(self.current).copied()
    }
}
