//! The reader's place in a long list.

use super::heights::Heights;

/// A place kept as a row and a distance into it, so that it survives changes to the rows' heights.
pub struct Scroll {
    pub heights: Heights,
    row: usize,
    within: f32,
    /// Whether the place was set since the list was last drawn.
    jumping: bool,
    view_height: f32,
}

impl Scroll {
    pub fn new(heights: Heights) -> Self {
        Self { heights, row: 0, within: 0.0, jumping: true, view_height: 0.0 }
    }

    /// The row at the top of the view.
    pub fn top_row(&self) -> usize {
        self.row
    }

    /// Brings a row to the top.
    pub fn to(&mut self, row: usize) {
        (self.row, self.within, self.jumping) = (row, 0.0, true);
    }

    /// Moves down by a share of the view's height.
    pub fn by(&mut self, pages: f32) {
        self.within += pages * self.view_height;
        self.jumping = true;
    }

    /// Takes over other rows, and keeps the place.
    pub fn replace(&mut self, heights: Heights) {
        (self.heights, self.jumping) = (heights, true);
    }

    /// The offset to scroll to, if the place was set.
    pub fn take_jump(&mut self) -> Option<f32> {
        std::mem::take(&mut self.jumping).then(|| (self.heights.top(self.row) + self.within).max(0.0))
    }

    /// Notes where the view ended up.
    pub fn arrived(&mut self, offset: f32, view_height: f32) {
        self.row = self.heights.row_at(offset + 0.5);
        self.within = offset - self.heights.top(self.row);
        self.view_height = view_height;
    }
}
