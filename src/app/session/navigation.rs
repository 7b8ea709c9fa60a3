//! The reader's place in a session, and the ways to move it.

use super::SessionView;
use super::chart::ChartMode;
use super::rows::TranscriptFilter;
use crate::model::{BlockIndex, TurnNumber};
use crate::tokens::Estimator;

/// How far an arrow key scrolls within a card that is taller than the view, as a share of the view.
const ARROW_SCROLL_PAGES: f32 = 0.25;

/// How long playback stays on a step and on a turn, in seconds.
const STEP_SECONDS: f64 = 0.35;
const TURN_SECONDS: f64 = 0.6;

impl SessionView {
    /// The block that keys act on.
    pub fn current_block(&self) -> Option<BlockIndex> {
        self.rows.all.get(self.current).filter(|row| !row.is_heading()).map(|row| row.block)
    }

    /// The turn that holds the current row.
    pub fn turn(&self) -> TurnNumber {
        match self.rows.all.get(self.current) {
            Some(row) => self.loaded.outline.turn_number_at(row.turn),
            None => TurnNumber::FIRST,
        }
    }

    /// The chart's current column and its number of columns: steps or turns, counted from 1.
    pub fn position(&self) -> (usize, usize) {
        match self.chart.mode {
            ChartMode::Steps => (self.step + 1, self.loaded.outline.steps.len()),
            ChartMode::Turns | ChartMode::PerTurn => (self.turn().0, self.loaded.outline.turn_count().max(1)),
        }
    }

    /// Goes to a step or a turn, as the chart counts them.
    pub fn go_to(&mut self, position: usize) {
        match self.chart.mode {
            ChartMode::Steps => self.go_to_step(position),
            ChartMode::Turns | ChartMode::PerTurn => self.go_to_turn(TurnNumber(position)),
        }
    }

    pub fn go_to_step(&mut self, number: usize) {
        let steps = &self.loaded.outline.steps;
        let step = number.clamp(1, steps.len()) - 1;
        self.jump(self.rows.at_or_after(steps[step].start));
        // A filter may hide all of the step, and the next one must still follow it.
        self.set_step(step);
    }

    pub fn go_to_turn(&mut self, number: TurnNumber) {
        let outline = &self.loaded.outline;
        let last = TurnNumber(outline.turn_count());
        let row = match outline.turn_index(number.min(last)) {
            Some(turn) if number > TurnNumber::FIRST => self.rows.turn_heading(turn),
            // The first turn starts at the very top, with whatever precedes its prompt.
            _ => 0,
        };
        self.jump(row);
    }

    pub fn go_to_end(&mut self) {
        self.select(self.rows.last());
        self.set_step(self.loaded.outline.steps.len() - 1);
        self.scroll.follow_end();
    }

    /// Opens a block and brings it to the top. A filter that hides it is lifted.
    pub fn show_block(&mut self, block: BlockIndex) {
        let block = self.loaded.shown_block(block);
        if self.loaded.conversation.blocks.get(block.0).is_some_and(|block| !self.rows.filter.includes(block)) {
            self.filtering.abandon();
            self.filter = TranscriptFilter::All;
            self.rows = self.loaded.rows.clone();
            self.scroll.replace(self.rows.heights());
        }
        self.unfolded.insert(block);
        self.jump(self.rows.at_or_after(block));
        self.set_step(self.loaded.outline.step_of(block));
    }

    pub(super) fn jump(&mut self, row: usize) {
        self.scroll.scroll_to_row(row);
        self.select(self.rows.past_headings(row));
    }

    /// Makes a row the current one, where it is.
    pub fn select(&mut self, row: usize) {
        if let Some(block) = self.rows.all.get(row).map(|row| row.block) {
            self.current = row;
            self.set_step(self.loaded.outline.step_of(block));
        }
    }

    fn set_step(&mut self, step: usize) {
        self.step = step;
        // Every estimator's series has the same columns.
        let series = self.chart.series(self.loaded.token_counts(Estimator::Model));
        let (position, _) = self.position();
        self.chart.reveal(series, position - 1);
    }

    /// Reads on: further into a tall card, or to the next block.
    pub fn move_down(&mut self) {
        if self.scroll.ends_below(self.current) {
            self.scroll.scroll_by_pages(ARROW_SCROLL_PAGES);
            return;
        }
        self.select(self.rows.past_headings(self.rows.last().min(self.current + 1)));
        self.scroll.reveal(self.current);
    }

    pub fn move_up(&mut self) {
        if self.scroll.starts_above(self.current) {
            self.scroll.scroll_by_pages(-ARROW_SCROLL_PAGES);
            return;
        }
        /// A block's row has at most a card's heading and a turn's above it.
        const HEADINGS: usize = 2;
        let near = self.current.saturating_sub(HEADINGS + 1)..self.current;
        self.select(near.clone().rfind(|&row| !self.rows.all[row].is_heading()).unwrap_or(near.start));
        self.scroll.reveal(self.current);
    }

    /// The current row follows the view, once scrolling has left it behind.
    pub fn follow_view(&mut self) {
        if !self.scroll.is_anchored() && !self.scroll.shows(self.current) {
            let top = self.scroll.top_row();
            self.select(self.rows.past_headings(if self.scroll.shows(top) { top } else { top + 1 }));
        }
    }

    pub fn toggle_fold(&mut self, block: BlockIndex) {
        self.scroll.release();
        if !self.unfolded.remove(&block) {
            self.unfolded.insert(block);
        }
    }

    fn playback_interval(&self) -> f64 {
        if self.chart.mode == ChartMode::Steps { STEP_SECONDS } else { TURN_SECONDS }
    }

    /// From the end, playback starts over. `now` is on egui's clock.
    pub fn toggle_playing(&mut self, now: f64) {
        self.playing = self.playing.is_none().then_some(now + self.playback_interval());
        let (position, count) = self.position();
        if self.playing.is_some() && position == count {
            self.go_to(1);
        }
    }

    /// Plays on, if the next move is due.
    pub fn advance(&mut self, now: f64) {
        if self.playing.is_some_and(|due| due <= now) {
            let (position, count) = self.position();
            self.go_to(position + 1);
            self.playing = (position + 1 < count).then_some(now + self.playback_interval());
        }
    }
}
