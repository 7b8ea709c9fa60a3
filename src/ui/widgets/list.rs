//! A scrolling list of rows with differing heights, of which only those in view are drawn.

use egui::{Rect, ScrollArea, Ui, UiBuilder, vec2};

use crate::app::scroll::Scroll;

/// Draws the rows in view. There is room below the end for row `last_top` to be scrolled to the top.
pub fn list_ui(ui: &mut Ui, name: &str, scroll: &mut Scroll, last_top: usize, mut row_ui: impl FnMut(&mut Ui, usize)) {
    let mut area = ScrollArea::vertical().id_salt(name).auto_shrink(false).animated(false);
    let jumped = scroll.take_jump();
    if let Some(offset) = jumped {
        area = area.vertical_scroll_offset(offset);
    }
    let shown = area.show_viewport(ui, |ui, viewport| {
        let (origin, width) = (ui.max_rect().min, ui.available_width());
        let first = scroll.heights.row_at(viewport.top() + 0.5);
        let (mut y, mut growth_above) = (scroll.heights.top(first), 0.0);
        // One row past the edge is laid out too, so that Tab can reach it.
        for row in first..scroll.heights.len() {
            let past_the_edge = y > viewport.bottom() + growth_above;
            let rect = Rect::from_min_size(origin + vec2(0.0, y), vec2(width, 0.0));
            let id = egui::Id::unique((name, row));
            let mut child = ui.new_child(UiBuilder::new().scope_id(id).max_rect(rect));
            row_ui(&mut child, row);
            let height = child.min_rect().height().round().max(1.0);
            let growth = scroll.heights.set(row, height);
            if jumped.is_none() && row < scroll.top_row() {
                growth_above += growth;
            }
            y += height;
            if past_the_edge {
                break;
            }
        }
        ui.set_min_size(vec2(width, scroll.heights.total().max(scroll.heights.top(last_top) + viewport.height())));
        growth_above
    });

    // Rows that came in from above were only guessed. Whatever was in view before must not move for that.
    scroll.arrived(shown.state.clamped_offset().y + shown.inner, shown.inner_rect.height());
    if shown.inner != 0.0 {
        scroll.by(0.0);
        ui.ctx().request_discard("row heights above the view changed");
        ui.ctx().request_repaint();
    }
}
