//! Buttons and inputs.

use std::ops::RangeInclusive;

use egui::emath::Numeric;
use egui::{
    Button, Color32, ComboBox, CursorIcon, DragValue, EventFilter, Frame, Key, Margin, Pos2, Rect, Response, RichText,
    Role, Sense, Shape, Stroke, StrokeKind, TextEdit, Ui, Vec2, WidgetInfo, pos2, vec2,
};

use super::toast;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{CONTROL_HEIGHT, RADIUS, UiTheme, bold, mono, sans};

/// An ordinary button.
pub fn button(ui: &mut Ui, text: &str) -> Response {
    ui.add(Button::new(text).wrap_mode(egui::TextWrapMode::Extend))
}

/// A button that stays pressed while `on`.
pub fn toggle_button(ui: &mut Ui, text: &str, on: bool) -> Response {
    ui.add(Button::new(text).wrap_mode(egui::TextWrapMode::Extend).selected(on))
}

/// A button for a row of a list.
pub fn small_button(ui: &mut Ui, text: &str) -> Response {
    small_toggle(ui, text, false)
}

/// A [`small_button`] that stays pressed while `on`.
pub fn small_toggle(ui: &mut Ui, text: &str, on: bool) -> Response {
    let theme = UiTheme::current(ui);
    let galley = ui.painter().layout_no_wrap(text.to_owned(), sans(12.0), theme.text);
    let (rect, response) = ui.allocate_exact_size(vec2(galley.size().x + 16.0, 20.0), Sense::click());
    response.widget_info(|| WidgetInfo::selected(Role::Button, ui.is_enabled(), on, text));
    let outline = Stroke::new(1.0, if response.hovered() { theme.faint } else { theme.border });
    ui.painter().rect(rect, RADIUS - 1, if on { theme.selected } else { theme.raised }, outline, StrokeKind::Inside);
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, theme.text);
    focus_ring(ui, &response, rect);
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// The icon that shows or hides the side rail.
pub fn rail_button(ui: &mut Ui, is_shown: bool) -> Response {
    let response = ui.add(Button::new("").min_size(Vec2::splat(CONTROL_HEIGHT)));
    let icon = Rect::from_center_size(response.rect.center(), vec2(14.0, 12.0));
    let colour = UiTheme::current(ui).dim;
    ui.painter().rect_stroke(icon, 2, Stroke::new(1.0, colour), StrokeKind::Inside);
    let left = icon.left() + if is_shown { 0.0 } else { 4.0 };
    ui.painter().rect_filled(Rect::from_x_y_ranges(left..=icon.left() + 5.0, icon.y_range()), 1, colour);
    response.accessible_name(if is_shown { "Hide the sidebar" } else { "Show the sidebar" })
}

/// The main action of a screen, at least `min_width` wide.
pub fn primary_button(ui: &mut Ui, text: &str, min_width: f32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), bold(13.0), Color32::WHITE);
    let size = vec2(min_width.max(galley.size().x + 28.0), ui.spacing().interact_size.y);
    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), text));
    let lift = if response.hovered() { 0.1 } else { 0.0 };
    ui.painter().rect_filled(rect, RADIUS, UiTheme::current(ui).accent.lerp_to_gamma(Color32::WHITE, lift));
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, Color32::WHITE);
    focus_ring(ui, &response, rect.expand(3.0));
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// A quiet action that looks like text.
pub fn link(ui: &mut Ui, text: &str, font: egui::FontId, colour: Color32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), font, colour);
    let (rect, response) = ui.allocate_exact_size(galley.size(), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), text));
    if response.hovered() {
        ui.painter().hline(rect.x_range(), rect.bottom(), Stroke::new(1.0, colour));
    }
    ui.painter().galley(rect.min, galley, colour);
    focus_ring(ui, &response, rect.expand(3.0));
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// A small icon that copies `text()`, and says so. `what` completes "Copy …".
pub fn copy_button(ui: &mut Ui, what: &str, text: impl FnOnce() -> String) -> Response {
    let theme = UiTheme::current(ui);
    let (rect, response) = ui.allocate_exact_size(Vec2::splat(18.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Copy {what}")));
    let stroke = Stroke::new(1.0, if response.hovered() { theme.text } else { theme.faint });
    let front = Rect::from_center_size(rect.center() + vec2(1.5, 1.5), Vec2::splat(9.0));
    let back = front.translate(vec2(-2.5, -2.5));
    ui.painter()
        .line(vec![back.left_bottom() - vec2(0.0, 1.0), back.left_top(), back.right_top() - vec2(1.0, 0.0)], stroke);
    ui.painter().rect_stroke(front, 2, stroke, StrokeKind::Inside);
    focus_ring(ui, &response, rect);
    if response.clicked() {
        ui.ctx().copy_text(text());
        toast(ui.ctx(), format!("Copied the {what}"));
    }
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text("Copy")
}

/// One choice of a few, side by side. Returns the choice that was clicked, if it is a new one.
pub fn segmented<T: Copy + PartialEq>(ui: &mut Ui, current: T, options: &[(T, &str)]) -> Option<T> {
    segmented_wide(ui, 0.0, current, options)
}

/// [`segmented`], stretched to `min_width`.
pub fn segmented_wide<T: Copy + PartialEq>(
    ui: &mut Ui,
    min_width: f32,
    current: T,
    options: &[(T, &str)],
) -> Option<T> {
    let theme = UiTheme::current(ui);
    let text_width = |text: &str| ui.painter().layout_no_wrap(text.to_owned(), bold(13.0), theme.text).size().x;
    let widths: Vec<f32> = options.iter().map(|(_, text)| text_width(text).ceil()).collect();
    let count = options.len() as f32;
    let sum = widths.iter().sum::<f32>();
    let padding = if min_width > 0.0 { ((min_width - 4.0 - sum) / count).max(8.0) } else { 22.0 };
    let (id, outer) = ui.allocate_space(vec2(sum + padding * count + 4.0, CONTROL_HEIGHT));
    ui.painter().rect(outer, RADIUS, theme.base, Stroke::new(1.0, theme.border), StrokeKind::Inside);

    let mut left = outer.left() + 2.0;
    let mut chosen = None;

    for (&(value, text), width) in options.iter().zip(widths) {
        let rect = Rect::from_min_size(pos2(left, outer.top() + 2.0), vec2(width + padding, CONTROL_HEIGHT - 4.0));
        left = rect.right();

        let on = value == current;
        let response = ui.interact(rect, id.with(text), Sense::click()).on_hover_cursor(CursorIcon::PointingHand);
        response.widget_info(|| WidgetInfo::selected(Role::RadioButton, ui.is_enabled(), on, text));
        if on {
            ui.painter().rect_filled(rect, RADIUS - 2, theme.selected);
        }
        let colour = if on || response.hovered() { theme.text } else { theme.dim };
        ui.painter().text(
            rect.center(),
            egui::Align2::CENTER_CENTER,
            text,
            if on { bold(13.0) } else { sans(13.0) },
            colour,
        );
        focus_ring(ui, &response, rect);
        if response.clicked() && !on {
            chosen = Some(value);
        }
    }
    chosen
}

/// Which of the playback buttons were pressed in this frame.
pub struct PlaybackPresses {
    pub previous: bool,
    pub play: bool,
    pub next: bool,
}

/// The buttons for previous, play and next, with their keys. Returns which were pressed.
pub fn playback_buttons(ui: &mut Ui, unit: &str, playing: bool) -> PlaybackPresses {
    let previous = button(ui, "‹").accessible_name(format!("Previous {unit}"));
    let play = ui.add(Button::new(if playing { "Pause" } else { "Play" }).min_size(vec2(58.0, 0.0)));
    let next = button(ui, "›").accessible_name(format!("Next {unit}"));
    PlaybackPresses {
        previous: KeyCommand::Previous.invoked(ui, previous),
        play: KeyCommand::Play.invoked(ui, play),
        next: KeyCommand::Next.invoked(ui, next),
    }
}

/// The start of a session's id. A click copies all of it.
pub fn short_id(ui: &mut Ui, id: &str) {
    let short = crate::text::one_line(crate::text::short_id(id), 13);
    if link(ui, &short, mono(12.0), UiTheme::current(ui).dim).on_hover_text("Copy the id").clicked() {
        ui.ctx().copy_text(id.to_owned());
        toast(ui.ctx(), "Copied the id");
    }
}

/// A box to tick.
pub fn checkbox(ui: &mut Ui, on: &mut bool, text: &str) -> Response {
    let theme = UiTheme::current(ui);
    let galley = ui.painter().layout_no_wrap(text.to_owned(), sans(13.0), theme.text);
    let (rect, mut response) = ui.allocate_exact_size(vec2(galley.size().x + 23.0, 20.0), Sense::click());
    if response.clicked() {
        *on = !*on;
        response.mark_changed();
    }
    response.widget_info(|| WidgetInfo::selected(Role::CheckBox, ui.is_enabled(), *on, text));
    let square = Rect::from_center_size(pos2(rect.left() + 7.5, rect.center().y), Vec2::splat(15.0));
    if *on {
        ui.painter().rect_filled(square, 4, theme.accent);
        let tick = [vec2(-3.5, 0.0), vec2(-1.0, 2.7), vec2(3.6, -2.8)].map(|offset| square.center() + offset);
        ui.painter().line(tick.to_vec(), Stroke::new(1.6, Color32::WHITE));
    } else {
        let outline = if response.hovered() { theme.dim } else { theme.faint };
        ui.painter().rect(square, 4, theme.base, Stroke::new(1.0, outline), StrokeKind::Inside);
    }
    ui.painter().galley(pos2(rect.left() + 23.0, rect.center().y - galley.size().y / 2.0), galley, theme.text);
    focus_ring(ui, &response, rect.expand(2.0));
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// A heading that opens and closes what follows it. Returns whether it is open.
pub fn disclosure(ui: &mut Ui, text: &str) -> bool {
    let theme = UiTheme::current(ui);
    let key = ui.make_persistent_id(text);
    let galley = ui.painter().layout_no_wrap(text.to_owned(), sans(13.0), Color32::PLACEHOLDER);
    let (rect, response) = ui.allocate_exact_size(vec2(galley.size().x + 16.0, 20.0), Sense::click());
    let mut open: bool = ui.data(|data| data.get_temp(key)).unwrap_or(false);
    if response.clicked() {
        open = !open;
    }
    ui.data_mut(|data| data.insert_temp(key, open));
    response.widget_info(|| WidgetInfo::selected(Role::Button, true, open, text));
    let colour = if response.hovered() { theme.text } else { theme.dim };
    triangle(ui, pos2(rect.left() + 4.0, rect.center().y), if open { Vec2::DOWN } else { Vec2::RIGHT }, colour);
    ui.painter().galley(pos2(rect.left() + 16.0, rect.center().y - galley.size().y / 2.0), galley, colour);
    focus_ring(ui, &response, rect.expand(2.0));
    response.on_hover_cursor(CursorIcon::PointingHand);
    open
}

/// A one-line text field. `hint` shows while it is empty.
pub fn field(ui: &mut Ui, name: &str, text: &mut String, hint: &str, width: f32) -> Response {
    ui.add(text_edit(text, hint, width)).accessible_name(name)
}

/// A field that shows a value, and starts empty when it takes the keyboard. Returns what was typed, once it is left.
pub fn value_field(ui: &mut Ui, name: &str, value: &str, width: f32) -> (Response, Option<String>) {
    let key = ui.make_persistent_id(name);
    let has_focus = ui.memory(|memory| memory.has_focus(key));
    let typed: Option<String> = ui.data_mut(|data| data.remove_temp(key));
    let mut text = typed.clone().unwrap_or_else(|| if has_focus { String::new() } else { value.to_owned() });
    let response = ui.add(text_edit(&mut text, value, width).id(key).font(mono(12.0))).accessible_name(name);
    if has_focus && response.has_focus() {
        ui.data_mut(|data| data.insert_temp(key, text));
        return (response, None);
    }
    let is_given = (has_focus || typed.is_some()) && !ui.input(|input| input.key_pressed(Key::Escape));
    (response, (is_given && !text.trim().is_empty()).then_some(text))
}

/// The widget behind [`field`], for callers that need more of its options.
pub fn text_edit<'t>(text: &'t mut String, hint: &str, width: f32) -> TextEdit<'t> {
    TextEdit::singleline(text)
        .hint_text(hint.to_owned())
        .margin(Margin::symmetric(9, 4))
        .align(egui::Align2::LEFT_CENTER)
        .min_size(vec2(0.0, CONTROL_HEIGHT))
        .desired_width(width)
}

/// A number to type or drag.
pub fn number<N: Numeric>(ui: &mut Ui, name: &str, value: &mut N, range: RangeInclusive<N>, suffix: &str) -> Response {
    let input = DragValue::new(value).range(range).speed(0.25).max_decimals(0).suffix(suffix.to_owned());
    let input = input.clamp_existing_to_range(false).update_while_editing(false);
    ui.add(input.min_size(vec2(44.0, ui.spacing().interact_size.y))).accessible_name(name)
}

/// A drop-down list. Fill it with `ui.selectable_label` or `ui.selectable_value`.
pub fn combo<R>(ui: &mut Ui, name: &str, shown: &str, width: f32, list: impl FnOnce(&mut Ui) -> R) -> Option<R> {
    let inner = Frame::NONE.show(ui, |ui| {
        ui.set_max_width(width);
        combo_box(name, shown, width).show_ui(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            list(ui)
        })
    });
    inner.inner.response.accessible_name(name);
    inner.inner.inner
}

/// A [`combo`] with a search field at its top. `list` gets what is typed, and returns a choice to close the list.
pub fn search_combo<R>(
    ui: &mut Ui,
    name: &str,
    shown: &str,
    width: f32,
    search: &mut String,
    list: impl FnOnce(&mut Ui, &str) -> Option<R>,
) -> Option<R> {
    let popup = |ui: &mut Ui| {
        let typed = field(ui, &format!("{name} search"), search, "Type to search", width - 20.0);
        if ui.memory(|memory| memory.focused().is_none()) {
            typed.request_focus();
        }
        ui.spacing_mut().item_spacing.y = 2.0;
        list(ui, search).inspect(|_| ui.close())
    };
    let shown = Frame::NONE.show(ui, |ui| {
        ui.set_max_width(width);
        combo_box(name, shown, width).close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside).show_ui(ui, popup)
    });
    shown.inner.response.accessible_name(name);
    if shown.inner.inner.is_none() {
        search.clear();
    }
    shown.inner.inner.flatten()
}

fn combo_box(name: &str, shown: &str, width: f32) -> ComboBox<'static> {
    ComboBox::from_id_salt(name)
        .selected_text(RichText::new(shown))
        .width(width)
        .height(380.0)
        .truncate()
        .icon(|ui, rect, _, _| triangle(ui, rect.center(), Vec2::DOWN, UiTheme::current(ui).dim))
}

/// A rail with a knob. While it has focus, the arrow keys move it by `step`.
pub fn slider<N: Numeric>(
    ui: &mut Ui,
    name: &str,
    value: &mut N,
    range: RangeInclusive<N>,
    step: f64,
    width: f32,
) -> Response {
    let theme = UiTheme::current(ui);
    let (rect, mut response) = ui.allocate_exact_size(vec2(width.max(24.0), 20.0), Sense::click_and_drag());
    let rail = Rect::from_center_size(rect.center(), vec2(rect.width() - 12.0, 5.0));
    let low = range.start().to_f64();
    let high = range.end().to_f64();
    let old = value.to_f64();
    let mut wanted = response.interact_pointer_pos().map(|pointer| {
        let share = f64::from((pointer.x - rail.left()) / rail.width());
        ((low + share * (high - low)) / step).round() * step
    });
    if response.has_focus() {
        let arrows = EventFilter { horizontal_arrows: true, ..EventFilter::default() };
        ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, arrows));
        let presses = |key| ui.input(|input| input.num_presses(key)) as f64;
        let steps = presses(Key::ArrowRight) - presses(Key::ArrowLeft);
        wanted = wanted.or((steps != 0.0).then_some(old + steps * step));
    }
    if let Some(new) = wanted.map(|new| new.min(high).max(low)).filter(|new| *new != old) {
        *value = N::from_f64(new);
        response.mark_changed();
    }
    response.widget_info(|| WidgetInfo::slider(ui.is_enabled(), value.to_f64(), name));

    let share = if high > low { ((value.to_f64() - low) / (high - low)).clamp(0.0, 1.0) as f32 } else { 1.0 };
    let knob = pos2(rail.left() + share * rail.width(), rail.center().y);
    ui.painter().rect_filled(rail, 3, theme.border);
    ui.painter().rect_filled(rail.with_max_x(knob.x), 3, theme.accent);
    let radius = if response.hovered() || response.dragged() { 7.0 } else { 6.0 };
    ui.painter().circle(knob, radius, Color32::WHITE, Stroke::new(1.5, theme.accent));
    focus_ring(ui, &response, rect.expand2(vec2(3.0, 0.0)));
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// Outlines `rect` while the widget has the keyboard, and brings it into view when it gets it.
pub fn focus_ring(ui: &Ui, response: &Response, rect: Rect) {
    if response.gained_focus() {
        response.scroll_to_me(None);
    }
    if response.has_focus() {
        // The ring lies outside some controls, which may touch the edge of their panel.
        let mut painter = ui.painter().clone();
        painter.set_clip_rect(ui.clip_rect().expand(3.0));
        painter.rect_stroke(rect, RADIUS - 1, Stroke::new(1.5, UiTheme::current(ui).user), StrokeKind::Inside);
    }
}

/// A small triangle that points along the unit vector `direction`.
pub fn triangle(ui: &Ui, centre: Pos2, direction: Vec2, colour: Color32) {
    let back = centre - direction * 2.2;
    let side = direction.rot90() * 3.6;
    ui.painter().add(Shape::convex_polygon(
        vec![centre + direction * 2.6, back - side, back + side],
        colour,
        Stroke::NONE,
    ));
}
