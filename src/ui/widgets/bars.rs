//! Thin horizontal bars.

use std::time::Duration;

use egui::{Color32, Rect, Response, Role, Sense, Ui, WidgetInfo, vec2};

use crate::Progress;
use crate::ui::theme::UiTheme;

/// A bar filled to `share` of its width.
pub fn gauge(ui: &mut Ui, width: f32, share: f32, colour: Color32) -> Response {
    bar(ui, width, 6.0, &[(share, colour)])
}

/// Coloured shares of one bar, side by side.
pub fn stacked_bar(ui: &mut Ui, width: f32, parts: &[(f32, Color32)]) -> Response {
    bar(ui, width, 10.0, parts)
}

/// The progress of running work, which sweeps while the total is unknown. It keeps the window repainting.
pub fn progress_bar(ui: &mut Ui, width: f32, progress: &Progress) -> Response {
    let theme = UiTheme::current(ui);
    let response = match progress.steps() {
        (_, 0) => {
            let offset = 0.375 * (1.0 - (ui.input(|input| input.time) * 3.0).cos() as f32);
            bar(ui, width, 6.0, &[(offset, theme.border), (0.25, theme.accent)])
        }
        (done, total) => gauge(ui, width, done as f32 / total as f32, theme.accent),
    };
    response.widget_info(|| WidgetInfo::labeled(Role::ProgressIndicator, true, "Progress"));
    ui.ctx().request_repaint_after(Duration::from_millis(40));
    response
}

fn bar(ui: &mut Ui, width: f32, height: f32, parts: &[(f32, Color32)]) -> Response {
    let (rect, response) = ui.allocate_exact_size(vec2(width.max(0.0), height), Sense::hover());
    ui.painter().rect_filled(rect, 3, UiTheme::current(ui).border);
    let mut left = rect.left();
    for &(share, colour) in parts.iter().filter(|(share, _)| *share > 0.0) {
        let right = (left + (share * rect.width()).max(2.0)).min(rect.right());
        // Each part is the whole rounded bar seen through a slit, so only the outer ends are round.
        let slit = Rect::from_x_y_ranges(left..=right, rect.y_range().expand(1.0));
        ui.painter().with_clip_rect(slit).rect_filled(rect, 3, colour);
        left = right;
    }
    response
}
