//! A short message that goes away by itself.

use egui::{Align2, Area, Context, Frame, Id, Margin, Order, Ui, vec2};

use crate::ui::theme::UiTheme;

#[derive(Clone)]
struct Toast {
    text: String,
    /// In egui's clock.
    until: f64,
}

fn key() -> Id {
    Id::unique("toast")
}

/// Shows `text` at the foot of the window, for long enough to read it.
pub fn toast(ctx: &Context, text: impl Into<String>) {
    let text = text.into();
    let until = ctx.input(|input| input.time) + 2.0 + text.len() as f64 / 25.0;
    ctx.data_mut(|data| data.insert_temp(key(), Toast { text, until }));
    ctx.request_repaint();
}

/// Draws the current toast. Call it once a frame.
pub fn toast_ui(ui: &Ui) {
    let Some(toast) = ui.data(|data| data.get_temp::<Toast>(key())) else { return };
    let seconds_left = toast.until - ui.input(|input| input.time);
    if seconds_left <= 0.0 {
        ui.data_mut(|data| data.remove::<Toast>(key()));
        return;
    }
    ui.ctx().request_repaint_after_secs(seconds_left as f32);
    let area = Area::new(key().with(&toast.text)).order(Order::Tooltip).interactable(false);
    area.anchor(Align2::CENTER_BOTTOM, vec2(0.0, -44.0)).show(ui.ctx(), |ui| {
        Frame::popup(ui.style()).fill(UiTheme::current(ui).raised).inner_margin(Margin::symmetric(14, 9)).show(
            ui,
            |ui| {
                ui.set_max_width(560.0);
                ui.label(toast.text);
            },
        );
    });
}
