//! The summaries' bands over the chart, with a handle at the end of each.

use egui::{CursorIcon, Rect, Sense, Stroke, Ui, WidgetInfo, pos2, vec2};

use super::plot::Plot;
use crate::app::session::Loaded;
use crate::app::session::wish::Wish;
use crate::ui::theme::{Theme, sans};

pub fn show(ui: &Ui, plot: &Plot, loaded: &Loaded, wish: &mut Wish) {
    let theme = Theme::of(ui);
    let frame = plot.frame;
    let recipe = &wish.recipe;
    // Positions run over the turns in context.
    let last = recipe.up_to.unwrap_or(loaded.outline.turn_count());
    let first = if recipe.restore_compacted || loaded.outline.first_in_context > last {
        1
    } else {
        loaded.outline.first_in_context
    };
    let skipped = (first - 1) as f64;
    let turns = (last + 1).saturating_sub(first).max(1) as f64;
    let x_of = |position: f64| plot.x(plot.series.after_turns(skipped + position / 100.0 * turns));
    let painter = ui.painter().with_clip_rect(frame.expand2(vec2(5.0, 0.0)));
    let mut from = x_of(0.0);
    for (which, (end, (name, strength))) in
        wish.band_ends().into_iter().zip([("heavy", 0.1), ("standard", 0.05)]).enumerate()
    {
        let x = x_of(end);
        painter.rect_filled(Rect::from_x_y_ranges(from..=x, frame.y_range()), 0, theme.text.gamma_multiply(strength));
        let galley = painter.layout_no_wrap(name.to_owned(), sans(11.0), theme.dim);
        let caption = Rect::from_min_size(pos2(from + 12.0, frame.top() + 4.0), galley.size());
        if caption.right() + 10.0 < x {
            painter.rect_filled(caption.expand2(vec2(4.0, 1.0)), 3, theme.panel);
            painter.galley(caption.min, galley, theme.dim);
        }
        from = x;
        if !frame.x_range().expand(1.0).contains(x) {
            continue;
        }
        // One above the other, so that both can be reached when they meet.
        let grip = Rect::from_center_size(pos2(x, frame.top() + 11.0 + 22.0 * which as f32), vec2(9.0, 20.0));
        let response = ui.interact(grip.expand2(vec2(6.0, 1.0)), ui.make_persistent_id(name), Sense::DRAG);
        response.widget_info(|| WidgetInfo::slider(true, end, format!("End of the {name} band")));
        let colour = if response.hovered() || response.dragged() { theme.text } else { theme.dim };
        painter.vline(x, frame.y_range(), Stroke::new(1.0, colour.gamma_multiply(0.5)));
        painter.rect_filled(grip, 4, colour);
        painter.vline(x, grip.y_range().shrink(6.0), Stroke::new(1.0, theme.panel));
        if let Some(pointer) = response.interact_pointer_pos() {
            wish.move_band_end(which, (plot.series.turns_before(plot.place_at(pointer.x)) - skipped) / turns * 100.0);
        }
        response
            .on_hover_and_drag_cursor(CursorIcon::ResizeHorizontal)
            .on_hover_text(format!("The {name} band ends at {end}%"));
    }
}
