//! The timeline: a lane for each document, under a lane of chat turns and bookmarks.

use egui::{
    Align, Align2, CursorIcon, Rangef, Rect, Role, ScrollArea, Sense, Shape, Stroke, Ui, WidgetInfo, pos2, vec2,
};

use crate::app::recordings::player::Player;
use crate::app::recordings::timeline::{CELLS, Timeline};
use crate::app::{AppAction, OpenAt};
use crate::text;
use crate::ui::theme::{UiTheme, mono, sans};
use crate::ui::widgets::{cell, label};

const LANE_HEIGHT: f32 = 18.0;
/// The width of a character of a lane's name, in its fixed-width font.
const NAME_CHAR_WIDTH: f32 = 7.1;
/// More marks than this would only overlap.
const MARKS: usize = 400;

/// Converts between steps and the screen's x.
#[derive(Clone, Copy)]
struct TimeAxis<'a> {
    timeline: &'a Timeline,
    xs: Rangef,
}

impl TimeAxis<'_> {
    fn x(self, step: usize) -> f32 {
        self.xs.min + self.timeline.share(step) * self.xs.span()
    }

    fn step(self, x: f32) -> usize {
        self.timeline.step_at_share((x - self.xs.min) / self.xs.span())
    }
}

pub fn show(ui: &mut Ui, player: &mut Player, room: f32, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let replay = player.replay.clone();
    let (_, top) = ui.allocate_space(vec2(ui.available_width(), 22.0));
    let names = (top.width() * 0.2).clamp(150.0, 260.0);
    let axis = TimeAxis { timeline: &replay.timeline, xs: Rangef::new(top.left() + names, top.right() - 12.0) };
    let mut wanted = marks(ui, player, top, axis, actions);
    ui.add_space(-6.0);
    let lanes = &replay.timeline.lanes;
    let current = replay.recording.operations()[player.step].document;
    let shown = ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let area = ScrollArea::vertical().id_salt("lanes").max_height(room).auto_shrink([false, true]).animated(false);
        area.show_rows(ui, LANE_HEIGHT, lanes.len(), |ui, shown| {
            if let Some(lane) = lanes.iter().position(|lane| lane.document == current)
                && player.page_is_new
            {
                let y = ui.max_rect().top() + (lane as f32 - shown.start as f32) * LANE_HEIGHT;
                ui.scroll_to_rect(Rect::from_x_y_ranges(top.x_range(), y..=y + LANE_HEIGHT), None);
            }
            for lane in &lanes[shown] {
                let (rect, response) =
                    ui.allocate_exact_size(vec2(top.width(), LANE_HEIGHT), Sense::CLICK | Sense::DRAG);
                response.widget_info(|| WidgetInfo::labeled(Role::Row, true, format!("Lane of {}", lane.name)));
                let is_current = lane.document == current;
                let name = text::tail(&text::one_line(&lane.name, 400), (names / NAME_CHAR_WIDTH) as usize - 1);
                ui.painter().text(
                    rect.left_center(),
                    Align2::LEFT_CENTER,
                    name,
                    mono(11.5),
                    if is_current { theme.text } else { theme.dim },
                );
                ui.painter().hline(axis.xs, rect.center().y, Stroke::new(1.0, theme.border));
                let width = axis.xs.span() / CELLS as f32;
                let colour = if is_current { theme.tool } else { theme.tool.gamma_multiply(0.6) };
                for (cell, _) in &lane.cells {
                    let left = axis.xs.min + *cell as f32 * width;
                    ui.painter().rect_filled(
                        Rect::from_x_y_ranges(left..=left + width.max(2.0), rect.y_range().shrink(4.0)),
                        0,
                        colour,
                    );
                }
                // A click goes to the lane's nearest edit, and a drag scrubs.
                if let Some(pointer) = response.interact_pointer_pos() {
                    if response.clicked() {
                        let edits = lane.cells.iter().map(|(_, step)| *step);
                        wanted = edits.min_by_key(|step| (axis.x(*step) - pointer.x).abs() as u32);
                    } else if ui.input(|input| input.pointer.is_decidedly_dragging()) {
                        wanted = Some(axis.step(pointer.x));
                    }
                }
                response.on_hover_cursor(CursorIcon::PointingHand);
            }
        })
    });
    overlay(ui, player, axis, Rangef::new(top.top(), shown.response.rect.bottom()));
    if let Some(step) = wanted {
        player.seek(step);
    }
}

/// Chat turns, bookmarks and folded pauses. Returns a step to go to.
fn marks(ui: &mut Ui, player: &Player, rect: Rect, axis: TimeAxis, actions: &mut Vec<AppAction>) -> Option<usize> {
    let theme = UiTheme::current(ui);
    let mut wanted = None;
    let name = if player.turns.is_empty() { "Bookmarks, pauses" } else { "Turns, bookmarks, pauses" };
    label(&mut cell(ui, rect, Align::Min), name, sans(11.5), theme.faint);
    for (index, &(step, pause)) in axis.timeline.gaps.iter().enumerate() {
        let centre = pos2(axis.x(step.saturating_sub(1)).midpoint(axis.x(step)), rect.bottom() - 3.0);
        for offset in [-1.5, 1.5] {
            ui.painter().line_segment(
                [centre + vec2(offset - 1.5, 3.0), centre + vec2(offset + 1.5, -3.0)],
                Stroke::new(1.0, theme.faint),
            );
        }
        let response = ui.interact(
            Rect::from_center_size(centre, vec2(8.0, 8.0)),
            ui.make_persistent_id(("pause", index)),
            Sense::hover(),
        );
        response.on_hover_ui(|ui| {
            ui.label(format!("Idle for {:#}", jiff::SignedDuration::from_mins(pause / 60_000)));
        });
    }
    for (index, mark) in player.turns.iter().enumerate().step_by(player.turns.len() / MARKS + 1) {
        let left = axis.x(mark.steps.start);
        let right = axis.x(mark.steps.end - 1);
        let bar = Rect::from_x_y_ranges(left..=right.max(left + 4.0), rect.top() + 4.0..=rect.top() + 13.0);
        let response = ui.interact(bar.expand(1.0), ui.make_persistent_id(("turn", index)), Sense::CLICK);
        response.widget_info(|| WidgetInfo::labeled(Role::Link, true, format!("Go to {}", mark.label)));
        let is_lit = response.hovered() || mark.steps.contains(&player.step);
        ui.painter().rect_filled(bar, 2, theme.user.gamma_multiply(if is_lit { 1.0 } else { 0.5 }));
        if response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text(&mark.label).clicked() {
            actions.push(AppAction::Open(mark.session.clone(), OpenAt::Turn(mark.turn)));
        }
    }
    let bookmarks = player.replay.recording.bookmarks();
    for (index, bookmark) in bookmarks.iter().enumerate().step_by(bookmarks.len() / MARKS + 1) {
        let step = bookmark.operations_before.saturating_sub(1);
        let tip = pos2(axis.x(step), rect.top() + 5.0);
        let response = ui.interact(
            Rect::from_center_size(tip - vec2(0.0, 4.0), vec2(11.0, 11.0)),
            ui.make_persistent_id(("bookmark", index)),
            Sense::click(),
        );
        response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Bookmark {}", index + 1)));
        ui.painter().add(Shape::convex_polygon(
            vec![tip, tip + vec2(-4.5, -8.0), tip + vec2(4.5, -8.0)],
            theme.danger,
            Stroke::NONE,
        ));
        crate::ui::widgets::focus_ring(ui, &response, response.rect.expand(2.0));
        if response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text("Bookmark").clicked() {
            wanted = Some(step);
        }
    }
    wanted
}

/// The cursor, and the stretch that is compared or about to be sliced.
fn overlay(ui: &Ui, player: &Player, axis: TimeAxis, ys: Rangef) {
    let theme = UiTheme::current(ui);
    let recording = &player.replay.recording;
    let x = axis.x(player.step);
    let sliced =
        || recording.first_step_after(recording.time_of(player.step)?.saturating_sub_unsigned(player.slice.window_ms));
    let first_step = if player.is_slicing { sliced() } else { player.base };
    if let Some(step) = first_step {
        let from = axis.x(step);
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(from.min(x)..=from.max(x), ys),
            0,
            theme.user.gamma_multiply(0.16),
        );
    }
    ui.painter().vline(x, ys, Stroke::new(1.5, theme.user));
}
