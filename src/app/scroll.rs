//! The reader's place in a long list.

use std::sync::atomic::{AtomicU64, Ordering};

use super::heights::RowHeights;

/// A row counts as in view while this much of it shows.
const MIN_VISIBLE_POINTS: f32 = 12.0;

/// A place that was asked for. It holds while guessed heights are corrected, until the reader scrolls.
#[derive(Clone, Copy, PartialEq)]
enum ScrollAnchor {
    Top(usize),
    Bottom(usize),
    End,
}

/// A place kept as a row and a distance into it, so that it survives changes to the rows' heights.
pub struct ScrollPosition {
    pub heights: RowHeights,
    /// A number that no other list has. With a shared id, egui would hand on an earlier list's offset and momentum.
    pub identity: u64,
    /// The row at the top of the view.
    row: usize,
    /// How many points of that row are above the view.
    offset_in_row: f32,
    anchor: Option<ScrollAnchor>,
    /// Whether the place was set since the list was last drawn.
    jumping: bool,
    view_height: f32,
}

impl ScrollPosition {
    /// Starts at the end of the list.
    pub fn new(heights: RowHeights) -> Self {
        static LISTS: AtomicU64 = AtomicU64::new(0);
        let identity = LISTS.fetch_add(1, Ordering::Relaxed);
        Self {
            heights,
            identity,
            row: 0,
            offset_in_row: 0.0,
            anchor: Some(ScrollAnchor::End),
            jumping: false,
            view_height: 0.0,
        }
    }

    /// The row at the top of the view.
    pub fn top_row(&self) -> usize {
        self.row
    }

    fn offset(&self) -> f32 {
        self.heights.top(self.row) + self.offset_in_row
    }

    /// Brings a row to the top.
    pub fn scroll_to_row(&mut self, row: usize) {
        self.anchor = Some(ScrollAnchor::Top(row));
    }

    /// Goes to the end, and stays there as the list grows.
    pub fn follow_end(&mut self) {
        self.anchor = Some(ScrollAnchor::End);
    }

    pub fn is_following(&self) -> bool {
        self.anchor == Some(ScrollAnchor::End)
    }

    pub fn is_anchored(&self) -> bool {
        self.anchor.is_some()
    }

    /// Leaves the view where it is, whatever grows in it.
    pub fn release(&mut self) {
        self.anchor = None;
    }

    /// Scrolls no further than it takes to show a row.
    pub fn reveal(&mut self, row: usize) {
        if self.starts_above(row) {
            self.anchor = Some(ScrollAnchor::Top(row));
        } else if self.ends_below(row) {
            self.anchor = Some(ScrollAnchor::Bottom(row));
        }
    }

    pub fn starts_above(&self, row: usize) -> bool {
        self.heights.top(row) < self.offset() - 1.0
    }

    pub fn ends_below(&self, row: usize) -> bool {
        self.heights.top(row + 1) > self.offset() + self.view_height + 1.0
    }

    pub fn shows(&self, row: usize) -> bool {
        self.heights.top(row + 1) > self.offset() + MIN_VISIBLE_POINTS
            && self.heights.top(row) < self.offset() + self.view_height - MIN_VISIBLE_POINTS
    }

    /// Moves down by a share of the view's height.
    pub fn scroll_by_pages(&mut self, pages: f32) {
        self.offset_in_row += pages * self.view_height;
        self.anchor = None;
        self.jumping = true;
    }

    /// Takes over other rows, and keeps the place.
    pub fn replace(&mut self, heights: RowHeights) {
        self.heights = heights;
        self.jumping = true;
    }

    /// The offset to scroll to, if a place was asked for.
    pub fn take_jump(&mut self, view_height: f32) -> Option<f32> {
        let jumping = std::mem::take(&mut self.jumping);
        let offset = match self.anchor {
            Some(ScrollAnchor::Top(row)) => self.heights.top(row),
            Some(ScrollAnchor::Bottom(row)) => (self.heights.top(row + 1) - view_height).min(self.heights.top(row)),
            Some(ScrollAnchor::End) => f32::INFINITY,
            None if jumping => self.offset(),
            None => return None,
        };
        Some(offset.min(self.heights.total() - view_height).max(0.0).round())
    }

    /// Notes where the view ended up.
    pub fn record_offset(&mut self, offset: f32, view_height: f32) {
        self.row = self.heights.row_at(offset + 0.5);
        self.offset_in_row = offset - self.heights.top(self.row);
        self.view_height = view_height;
    }
}
