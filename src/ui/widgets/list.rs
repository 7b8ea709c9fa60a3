//! Scrolling lists, of which only the rows in view are drawn.

use std::fmt::Debug;
use std::hash::Hash;

use egui::{CursorIcon, Rect, Response, Role, ScrollArea, Sense, Ui, UiBuilder, WidgetInfo, vec2};

use super::focus_ring;
use crate::app::scroll::ScrollPosition;
use crate::ui::theme::UiTheme;

/// The background of a row that can be chosen. Its content goes on top, in its `rect`.
pub fn list_row(ui: &mut Ui, key: impl Hash + Debug, name: &str, height: f32, is_selected: bool) -> Response {
    let theme = UiTheme::current(ui);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), height));
    let response = ui.interact(rect, egui::Id::unique(key), Sense::click());
    response.widget_info(|| WidgetInfo::selected(Role::ListItem, true, is_selected, name));
    if is_selected {
        ui.painter().rect_filled(rect, 4, theme.panel.lerp_to_gamma(theme.selected, 0.7));
    } else if is_row_hovered(ui, rect) {
        ui.painter().rect_filled(rect, 4, theme.raised);
    }
    focus_ring(ui, &response, rect);
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// Whether the pointer is in a row. The line between two rows belongs to the lower one alone.
pub fn is_row_hovered(ui: &Ui, rect: Rect) -> bool {
    ui.rect_contains_pointer(rect.with_max_y(rect.bottom() - 0.01))
}

/// Scrolls a list of equal rows to the chosen one, whenever that is another. `first` is the first row that is drawn.
pub fn keep_in_view(ui: &Ui, chosen: usize, first: usize, height: f32) {
    let key = ui.make_persistent_id("chosen row");
    if ui.data(|data| data.get_temp(key)) != Some(chosen) {
        ui.data_mut(|data| data.insert_temp(key, chosen));
        let top = ui.max_rect().top() + (chosen as f32 - first as f32) * height;
        ui.scroll_to_rect(Rect::from_x_y_ranges(ui.max_rect().x_range(), top..=top + height), None);
    }
}

/// Draws the rows in view, whose heights differ.
pub fn list_ui(ui: &mut Ui, scroll: &mut ScrollPosition, mut row_ui: impl FnMut(&mut Ui, usize)) {
    let room = ui.available_rect_before_wrap();
    let is_user_scrolling = ui.input(|input| input.smooth_scroll_delta.y != 0.0 || input.pointer.any_pressed());
    // Tab may move the focus to a row that is out of view.
    if (is_user_scrolling && ui.rect_contains_pointer(room)) || ui.input(|input| input.key_pressed(egui::Key::Tab)) {
        scroll.release();
    }
    let mut area = ScrollArea::vertical().id_salt(scroll.identity).auto_shrink(false).animated(false);
    let jumped = scroll.take_jump(room.height());
    if let Some(offset) = jumped {
        area = area.vertical_scroll_offset(offset);
    }
    let shown = area.show_viewport(ui, |ui, viewport| {
        let origin = ui.max_rect().min;
        let width = ui.available_width();
        let first = scroll.heights.row_at(viewport.top() + 0.5);
        let mut y = scroll.heights.top(first);
        let mut growth_above = 0.0;
        // One row past the edge is laid out too, so that Tab can reach it.
        for row in first..scroll.heights.len() {
            let past_the_edge = y > viewport.bottom() + growth_above;
            let rect = Rect::from_min_size(origin + vec2(0.0, y), vec2(width, 0.0));
            let id = egui::Id::unique((scroll.identity, row));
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
        ui.set_min_size(vec2(width, scroll.heights.total()));
        growth_above
    });

    let growth_above = shown.inner;
    let offset = shown.state.clamped_offset().y;
    // Rows that came in from above were only guessed. Whatever was in view before must not move for that.
    scroll.record_offset(offset + growth_above, shown.inner_rect.height());
    if growth_above != 0.0 {
        // Scrolling by nothing makes the next frame jump to the corrected offset.
        scroll.scroll_by_pages(0.0);
    }
    let has_slipped = scroll.is_anchored() && scroll.take_jump(room.height()) != jumped;
    if growth_above != 0.0 || has_slipped {
        ui.ctx().request_discard("row heights changed");
        ui.ctx().request_repaint();
    }
}
