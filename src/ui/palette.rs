//! The search palette.

use egui::text::LayoutJob;
use egui::{
    Align, Align2, Frame, Id, Key, Label, Modal, Modifiers, Role, ScrollArea, Sense, TextFormat, Ui, WidgetInfo, vec2,
};

use super::theme::{RADIUS, Theme, bold, sans};
use super::widgets::{self, cell, checkbox, dim, line, paragraph, sides};
use crate::app::Action;
use crate::app::palette::Palette;
use crate::catalog::Hit;
use crate::text;

const ROW_HEIGHT: f32 = 50.0;

pub fn show(ui: &Ui, slot: &mut Option<Palette>, actions: &mut Vec<Action>) {
    let Some(palette) = slot else { return };
    let (id, screen) = (Id::unique("palette"), ui.ctx().content_rect());
    let area = Modal::default_area(id).anchor(Align2::CENTER_TOP, vec2(0.0, 60.0));
    let shown = Modal::new(id).area(area).frame(Frame::popup(ui.style()).corner_radius(10).inner_margin(14)).show(
        ui.ctx(),
        |ui| {
            ui.set_width((screen.width() - 120.0).min(720.0));
            content(ui, palette, screen.height() - 240.0);
        },
    );
    let choice = palette.take_choice();
    if choice.is_some() || shown.should_close() {
        *slot = None;
    }
    actions.extend(choice);
}

fn content(ui: &mut Ui, palette: &mut Palette, room: f32) {
    let theme = Theme::of(ui);
    let pressed = |key| ui.input_mut(|input| input.consume_key(Modifiers::NONE, key));
    let (up, down) = (pressed(Key::ArrowUp), pressed(Key::ArrowDown));
    let edit = widgets::text_edit(
        &mut palette.query,
        "Search titles, prompts and replies, or paste a session id",
        ui.available_width(),
    );
    let query = ui.add(edit.font(sans(15.0)).min_size(vec2(0.0, 36.0))).accessible_name("Search");
    palette.accepted |= query.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
    if ui.memory(|memory| memory.focused().is_none()) {
        query.request_focus();
    }
    let total = palette.results.as_ref().and_then(|results| Some(results.as_ref().ok()?.total));
    let progress = palette.progress().cloned();
    sides(
        ui,
        20.0,
        |ui| checkbox(ui, &mut palette.tools, "Search tool calls and results too"),
        |ui| match (progress, total) {
            (Some(progress), _) => _ = widgets::progress_bar(ui, 120.0, &progress),
            (None, Some(total)) => _ = dim(ui, text::count(total, "hit")),
            (None, None) => {}
        },
    );
    let results = match &palette.results {
        Some(Ok(results)) if !results.hits.is_empty() => results,
        Some(Ok(results)) => {
            paragraph(ui, results.unnamed.as_deref().map_or("Nothing matches.".into(), text::sentence), theme.dim);
            return;
        }
        Some(Err(error)) => {
            paragraph(ui, text::sentence(&error.to_string()), theme.danger);
            return;
        }
        None => return,
    };
    palette.selected =
        (palette.selected + usize::from(down)).saturating_sub(usize::from(up)).min(results.hits.len() - 1);
    ui.spacing_mut().item_spacing.y = 0.0;
    let height = room.min(results.hits.len() as f32 * ROW_HEIGHT);
    ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
        for (index, hit) in results.hits.iter().enumerate() {
            let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
            response.widget_info(|| {
                WidgetInfo::labeled(Role::ListItem, true, format!("Turn {} of {}", hit.turn, hit.title))
            });
            if response.clicked() {
                (palette.selected, palette.accepted) = (index, true);
            }
            if index == palette.selected && (up || down) {
                response.scroll_to_me(None);
            }
            if index == palette.selected || response.contains_pointer() {
                ui.painter().rect_filled(
                    rect,
                    RADIUS,
                    if index == palette.selected { theme.selected } else { theme.raised },
                );
            }
            if ui.is_rect_visible(rect) {
                hit_ui(ui, rect.shrink2(vec2(10.0, 6.0)), hit, results.named && index == 0);
            }
        }
    });
}

fn hit_ui(ui: &mut Ui, rect: egui::Rect, hit: &Hit, is_named: bool) {
    let theme = Theme::of(ui);
    let (top, bottom) = rect.split_top_bottom_at_fraction(0.5);
    dim(&mut cell(ui, top, Align::Max), if is_named { "Open".to_owned() } else { format!("Turn {}", hit.turn) });
    let mut heading = cell(ui, top.with_max_x(top.right() - 80.0), Align::Min);
    widgets::source_badge(&mut heading, hit.source);
    line(&mut heading, &hit.title, bold(13.0), theme.text);
    let (mut job, plain) = (LayoutJob::default(), TextFormat::simple(sans(12.5), theme.dim));
    let marked = TextFormat { background: theme.mark, color: theme.text, ..plain.clone() };
    let parts = [
        (0..hit.highlight.start, &plain),
        (hit.highlight.clone(), &marked),
        (hit.highlight.end..hit.snippet.len(), &plain),
    ];
    parts
        .into_iter()
        .for_each(|(range, format)| job.append(hit.snippet.get(range).unwrap_or_default(), 0.0, format.clone()));
    cell(ui, bottom, Align::Min).add(Label::new(job).truncate().show_tooltip_when_elided(false));
}
