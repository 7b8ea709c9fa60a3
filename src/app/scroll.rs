//! The reader's place in a long list.

use std::sync::atomic::{AtomicU64, Ordering};

use super::heights::Heights;

/// A row counts as in view while this much of it shows.
const GLIMPSE: f32 = 12.0;

/// A place that was asked for. It holds while guessed heights are corrected, until the reader scrolls.
#[derive(Clone, Copy, PartialEq)]
enum Pin {
    Top(usize),
    Bottom(usize),
    End,
}

/// A place kept as a row and a distance into it, so that it survives changes to the rows' heights.
pub struct Scroll {
    pub heights: Heights,
    /// Sets this list apart from earlier ones, whose offset and momentum the toolkit would hand on.
    pub identity: u64,
    row: usize,
    within: f32,
    pin: Option<Pin>,
    /// Whether the place was set since the list was last drawn.
    jumping: bool,
    view_height: f32,
}

impl Scroll {
    /// At the end of the list.
    pub fn new(heights: Heights) -> Self {
        static LISTS: AtomicU64 = AtomicU64::new(0);
        let identity = LISTS.fetch_add(1, Ordering::Relaxed);
        Self { heights, identity, row: 0, within: 0.0, pin: Some(Pin::End), jumping: false, view_height: 0.0 }
    }

    /// The row at the top of the view.
    pub fn top_row(&self) -> usize {
        self.row
    }

    fn offset(&self) -> f32 {
        self.heights.top(self.row) + self.within
    }

    /// Brings a row to the top.
    pub fn to(&mut self, row: usize) {
        self.pin = Some(Pin::Top(row));
    }

    /// Goes to the end, and stays there as the list grows.
    pub fn follow_end(&mut self) {
        self.pin = Some(Pin::End);
    }

    pub fn is_following(&self) -> bool {
        self.pin == Some(Pin::End)
    }

    pub fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    /// Leaves the view where it is, whatever grows in it.
    pub fn release(&mut self) {
        self.pin = None;
    }

    /// Scrolls no further than it takes to show a row.
    pub fn reveal(&mut self, row: usize) {
        if self.starts_above(row) {
            self.pin = Some(Pin::Top(row));
        } else if self.ends_below(row) {
            self.pin = Some(Pin::Bottom(row));
        }
    }

    pub fn starts_above(&self, row: usize) -> bool {
        self.heights.top(row) < self.offset() - 1.0
    }

    pub fn ends_below(&self, row: usize) -> bool {
        self.heights.top(row + 1) > self.offset() + self.view_height + 1.0
    }

    pub fn shows(&self, row: usize) -> bool {
        self.heights.top(row + 1) > self.offset() + GLIMPSE
            && self.heights.top(row) < self.offset() + self.view_height - GLIMPSE
    }

    /// Moves down by a share of the view's height.
    pub fn by(&mut self, pages: f32) {
        self.within += pages * self.view_height;
        self.pin = None;
        self.jumping = true;
    }

    /// Takes over other rows, and keeps the place.
    pub fn replace(&mut self, heights: Heights) {
        self.heights = heights;
        self.jumping = true;
    }

    /// The offset to scroll to, if a place was asked for.
    pub fn take_jump(&mut self, view_height: f32) -> Option<f32> {
        let jumping = std::mem::take(&mut self.jumping);
        let offset = match self.pin {
            Some(Pin::Top(row)) => self.heights.top(row),
            Some(Pin::Bottom(row)) => (self.heights.top(row + 1) - view_height).min(self.heights.top(row)),
            Some(Pin::End) => f32::INFINITY,
            None if jumping => self.offset(),
            None => return None,
        };
        Some(offset.min(self.heights.total() - view_height).max(0.0).round())
    }

    /// Notes where the view ended up.
    pub fn arrived(&mut self, offset: f32, view_height: f32) {
        self.row = self.heights.row_at(offset + 0.5);
        self.within = offset - self.heights.top(self.row);
        self.view_height = view_height;
    }
}
