//! Containers.

use egui::{
    Align, Color32, CornerRadius, Frame, Id, Layout, Margin, Modal, Rect, RichText, Sense, Stroke, Ui, UiBuilder, vec2,
};

use super::{label, paragraph};
use crate::ui::theme::{RADIUS, UiTheme, bold};

/// A bordered panel across the available width.
pub fn card<R>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> R) -> R {
    let theme = UiTheme::current(ui);
    let frame = Frame::NONE.fill(theme.panel).stroke(Stroke::new(1.0, theme.border)).corner_radius(RADIUS + 2);
    fill_width(ui, frame.inner_margin(Margin::symmetric(14, 10)), content).inner
}

/// Which part of a card a row is. A card of many rows is drawn a row at a time.
#[derive(Clone, Copy)]
pub enum CardSegment {
    Whole,
    Top,
    Middle,
    Bottom,
}

/// A panel with a stripe of `colour` down its left edge.
pub fn striped_card<R>(ui: &mut Ui, colour: Color32, segment: CardSegment, content: impl FnOnce(&mut Ui) -> R) -> R {
    let top = matches!(segment, CardSegment::Whole | CardSegment::Top);
    let bottom = matches!(segment, CardSegment::Whole | CardSegment::Bottom);
    let [upper, lower] = [top, bottom].map(|is_end| RADIUS * u8::from(is_end));
    let corners = CornerRadius { nw: upper, ne: upper, sw: lower, se: lower };
    let margin = Margin { left: 17, right: 12, top: 9 * i8::from(top), bottom: 9 * i8::from(bottom) };
    let shown = fill_width(
        ui,
        Frame::NONE.fill(UiTheme::current(ui).panel).corner_radius(corners).inner_margin(margin),
        content,
    );
    let rect = shown.response.rect;
    ui.painter().with_clip_rect(rect.with_max_x(rect.left() + 3.0)).rect_filled(rect, corners, colour);
    shown.inner
}

/// A warning or a failure, on a wash of `colour`.
pub fn notice<R>(ui: &mut Ui, colour: Color32, content: impl FnOnce(&mut Ui) -> R) -> R {
    let frame = Frame::NONE.fill(UiTheme::current(ui).tint(colour)).corner_radius(RADIUS);
    fill_width(ui, frame.inner_margin(Margin::symmetric(11, 7)), content).inner
}

fn fill_width<R>(ui: &mut Ui, frame: Frame, content: impl FnOnce(&mut Ui) -> R) -> egui::InnerResponse<R> {
    frame.show(ui, |ui| {
        ui.take_available_width();
        content(ui)
    })
}

/// The small capitals above a group of controls.
pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    small_capitals(ui, title);
}

/// The text of a [`section`].
pub fn small_capitals(ui: &mut Ui, title: &str) {
    ui.label(
        RichText::new(title.to_uppercase()).font(bold(10.5)).extra_letter_spacing(0.6).color(UiTheme::current(ui).dim),
    );
}

/// A line of the full width and of a set height, its content centred vertically.
pub fn row<R>(ui: &mut Ui, height: f32, content: impl FnOnce(&mut Ui) -> R) -> R {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), height));
    content(&mut cell(ui, rect, Align::Min))
}

/// A [`row`] with two ends. The right end is filled first, from right to left; the left end gets the room that remains.
pub fn sides<L, R>(
    ui: &mut Ui,
    height: f32,
    left: impl FnOnce(&mut Ui) -> L,
    right: impl FnOnce(&mut Ui) -> R,
) -> (L, R) {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), height));
    sides_in(ui, rect, left, right)
}

/// [`sides`], in a place that has been taken already.
pub fn sides_in<L, R>(
    ui: &mut Ui,
    rect: Rect,
    left: impl FnOnce(&mut Ui) -> L,
    right: impl FnOnce(&mut Ui) -> R,
) -> (L, R) {
    let mut right_ui = cell(ui, rect, Align::Max);
    let right = right(&mut right_ui);
    let boundary = (right_ui.min_rect().left() - ui.spacing().item_spacing.x).max(rect.left());
    (left(&mut cell(ui, rect.with_max_x(boundary), Align::Min)), right)
}

/// A child that lays widgets out in `rect` from its left (`Align::Min`) or right end, and takes no room in `ui`.
pub fn cell(ui: &mut Ui, rect: Rect, from: Align) -> Ui {
    let layout = if from == Align::Max { Layout::right_to_left } else { Layout::left_to_right };
    ui.new_child(UiBuilder::new().max_rect(rect).layout(layout(Align::Center)))
}

/// A calm message in the middle of the free space, with the next steps in a row below it.
pub fn empty_state<R>(ui: &mut Ui, title: &str, explanation: &str, steps: impl FnOnce(&mut Ui) -> R) -> R {
    let theme = UiTheme::current(ui);
    let area = ui.available_rect_before_wrap();
    let width = area.width().min(480.0);
    let top = area.top() + (area.height() * 0.4 - 80.0).max(12.0);
    let rect = Rect::from_x_y_ranges(
        area.center().x - width / 2.0..=area.center().x + width / 2.0,
        top..=area.bottom().max(top),
    );
    let mut column = ui.new_child(UiBuilder::new().max_rect(rect).layout(Layout::top_down(Align::Min)));
    label(&mut column, title, bold(17.0), theme.text);
    paragraph(&mut column, explanation, theme.dim);
    column.add_space(6.0);
    let answer = column.horizontal_wrapped(steps).inner;
    ui.allocate_rect(area, Sense::hover());
    answer
}

/// A dialog over a dimmed window. Returns true when Escape or a click outside asks to close it.
pub fn modal(ui: &Ui, title: &str, width: f32, content: impl FnOnce(&mut Ui)) -> bool {
    let theme = UiTheme::current(ui);
    let frame = Frame::popup(ui.style()).corner_radius(10).inner_margin(20);
    let width = width.min(ui.ctx().content_rect().width() - 80.0);
    let shown = Modal::new(Id::unique(title)).frame(frame).show(ui.ctx(), |ui| {
        ui.set_width(width);
        label(ui, title, bold(16.0), theme.text);
        ui.add_space(2.0);
        content(ui);
    });
    shown.should_close()
}
