//! The search palette.

use egui::text::LayoutJob;
use egui::{
    Align, Align2, Frame, Id, Key, Label, Modal, Modifiers, Role, ScrollArea, Sense, TextFormat, Ui, WidgetInfo, vec2,
};

use super::theme::{RADIUS, UiTheme, bold, sans};
use super::widgets::{self, cell, checkbox, dim, line, paragraph, sides};
use crate::app::AppAction;
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::palette::SearchPalette;
use crate::catalog::{Hit, Needle};
use crate::text;

const ROW_HEIGHT: f32 = 26.0;
/// The height of the line that names a session above its hits.
const HEADING_HEIGHT: f32 = 32.0;

pub fn show(ui: &Ui, slot: &mut Option<SearchPalette>, env: &AppEnv, actions: &mut Vec<AppAction>) {
    let Some(palette) = slot else { return };
    let id = Id::unique("palette");
    let screen = ui.ctx().content_rect();
    let area = Modal::default_area(id).anchor(Align2::CENTER_TOP, vec2(0.0, 60.0));
    let shown = Modal::new(id).area(area).frame(Frame::popup(ui.style()).corner_radius(10).inner_margin(14)).show(
        ui.ctx(),
        |ui| {
            ui.set_width((screen.width() - 120.0).min(720.0));
            content(ui, palette, env, screen.height() - 240.0);
        },
    );
    let choice = palette.take_choice();
    if choice.is_some() || shown.should_close() {
        *slot = None;
    }
    actions.extend(choice);
}

fn content(ui: &mut Ui, palette: &mut SearchPalette, env: &AppEnv, room: f32) {
    let theme = UiTheme::current(ui);
    let pressed = |key| ui.input_mut(|input| input.consume_key(Modifiers::NONE, key));
    let up = pressed(Key::ArrowUp);
    let down = pressed(Key::ArrowDown);
    let edit = widgets::text_edit(
        &mut palette.query,
        "Words in any order, a \"phrase\" in quotes, or a session id",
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
        |ui| checkbox(ui, &mut palette.tools, "Search tools and injected text too"),
        |ui| match (progress, total) {
            (Some(progress), _) => {
                widgets::progress_bar(ui, 120.0, &progress);
            }
            (None, Some(total)) => {
                dim(ui, text::count(total, "hit"));
            }
            (None, None) => {}
        },
    );
    let results = match &palette.results {
        Some(Ok(results)) if !results.hits.is_empty() => results,
        Some(Ok(results)) if results.hits_in_tools > 0 => {
            paragraph(ui, "No prompt or reply matches.", theme.dim);
            let offer = format!("Show {} in tools and injected text", text::count(results.hits_in_tools, "hit"));
            palette.tools |= widgets::button(ui, &offer).clicked() || std::mem::take(&mut palette.accepted);
            return;
        }
        Some(Ok(results)) => {
            paragraph(ui, results.id_error.as_deref().map_or("Nothing matches.".into(), text::sentence), theme.dim);
            return;
        }
        Some(Err(error)) => {
            paragraph(ui, error_sentence(error), theme.danger);
            return;
        }
        None => return,
    };
    palette.selected =
        (palette.selected + usize::from(down)).saturating_sub(usize::from(up)).min(results.hits.len() - 1);
    ui.spacing_mut().item_spacing.y = 0.0;
    let sessions = results.hits.chunk_by(|a, b| a.path == b.path).count();
    let height = room.min(results.hits.len() as f32 * ROW_HEIGHT + sessions as f32 * HEADING_HEIGHT);
    ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
        for (index, hit) in results.hits.iter().enumerate() {
            if results.hits[..index].last().is_none_or(|earlier| earlier.path != hit.path) {
                heading(ui, hit, env);
            }
            let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
            response.widget_info(|| {
                WidgetInfo::labeled(Role::ListItem, true, format!("Turn {} of {}", hit.turn, hit.title))
            });
            if response.clicked() {
                palette.selected = index;
                palette.accepted = true;
            }
            if index == palette.selected && (up || down) {
                ui.scroll_to_rect(rect.expand2(vec2(0.0, HEADING_HEIGHT)), None);
            }
            if index == palette.selected || widgets::is_row_hovered(ui, rect) {
                ui.painter().rect_filled(
                    rect,
                    RADIUS,
                    if index == palette.selected { theme.selected } else { theme.raised },
                );
            }
            if ui.is_rect_visible(rect) {
                let place =
                    if results.first_is_named && index == 0 { "Open".to_owned() } else { format!("Turn {}", hit.turn) };
                hit_ui(ui, rect.shrink2(vec2(10.0, 0.0)), place, hit, results.needle.as_ref());
            }
        }
    });
}

fn heading(ui: &mut Ui, hit: &Hit, env: &AppEnv) {
    let theme = UiTheme::current(ui);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), HEADING_HEIGHT));
    if !ui.is_rect_visible(rect) {
        return;
    }
    let title = |ui: &mut Ui| {
        widgets::source_badge(ui, hit.source);
        line(ui, &hit.title, bold(13.0), theme.text);
    };
    let facts = [text::one_line(text::last_name(&hit.project_path), 32), text::ago(hit.modified, &env.now())];
    let facts = facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ");
    widgets::sides_in(ui, rect.shrink2(vec2(10.0, 0.0)).with_min_y(rect.top() + 8.0), title, |ui| dim(ui, facts));
}

fn hit_ui(ui: &mut Ui, rect: egui::Rect, place: String, hit: &Hit, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    widgets::label(&mut cell(ui, rect, Align::Min), place, sans(12.0), theme.dim);
    let mut job = LayoutJob::default();
    let plain = TextFormat::simple(sans(12.5), theme.dim);
    widgets::append_marked(&mut job, &hit.snippet, &plain, &[], needle, theme);
    cell(ui, rect.with_min_x(rect.left() + 60.0), Align::Min)
        .add(Label::new(job).truncate().show_tooltip_when_elided(false));
}
