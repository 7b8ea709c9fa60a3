//! The names of the summaries' bands on the chart, and the handle that drags the end of each.

use egui::{CursorIcon, Rect, Sense, Stroke, Ui, WidgetInfo, pos2, vec2};

use super::plot_overlay::PlotOverlay;
use crate::app::session::bands::BandScale;
use crate::app::session::choices::CloneChoices;
use crate::ui::theme::{UiTheme, sans};

pub fn show(ui: &Ui, overlay: &PlotOverlay, scale: &BandScale, choices: &mut CloneChoices) {
    let theme = UiTheme::current(ui);
    let frame = overlay.frame();
    let painter = ui.painter().with_clip_rect(frame.expand2(vec2(5.0, 0.0)));
    for (index, (kind, range)) in overlay.plot.bands.iter().enumerate() {
        let name = kind.name();
        let left = overlay.screen_x(*range.start());
        let right = overlay.screen_x(*range.end());
        let galley = painter.layout_no_wrap(name.to_owned(), sans(11.0), theme.dim);
        let caption = Rect::from_min_size(pos2(left + 12.0, frame.top() + 4.0), galley.size());
        if caption.right() + 10.0 < right {
            painter.rect_filled(caption.expand2(vec2(4.0, 1.0)), 3, theme.panel);
            painter.galley(caption.min, galley, theme.dim);
        }
        if !frame.x_range().expand(1.0).contains(right) {
            continue;
        }

        // The handles stand one above the other, so that both can be reached when the ends meet.
        let handle = Rect::from_center_size(pos2(right, frame.top() + 11.0 + 22.0 * index as f32), vec2(9.0, 20.0));
        let response = ui.interact(handle.expand2(vec2(6.0, 1.0)), ui.make_persistent_id(name), Sense::DRAG);
        let end = choices.band_range(*kind).end;
        response.widget_info(|| WidgetInfo::slider(true, end, format!("End of the {name} band")));
        let colour = if response.hovered() || response.dragged() { theme.text } else { theme.dim };
        painter.vline(right, frame.y_range(), Stroke::new(1.0, colour.gamma_multiply(0.5)));
        painter.rect_filled(handle, 4, colour);
        painter.vline(right, handle.y_range().shrink(6.0), Stroke::new(1.0, theme.panel));
        if let Some(pointer) = response.interact_pointer_pos() {
            choices.move_band_end(*kind, scale.percent_at(overlay.plot_x(pointer.x)));
        }
        response
            .on_hover_and_drag_cursor(CursorIcon::ResizeHorizontal)
            .on_hover_text(format!("The {name} band ends at {end}%"));
    }
}
