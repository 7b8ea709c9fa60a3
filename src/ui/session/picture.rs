//! A block's pictures.

use egui::{Color32, CursorIcon, Rect, Role, Sense, Ui, WidgetInfo, pos2, vec2};

use super::cards::{CardEvent, CardRenderer};
use crate::app::session::pictures::{PictureKey, PictureSize};
use crate::model::BlockIndex;
use crate::ui::theme::UiTheme;
use crate::ui::widgets::dim;

/// The height of a picture in a folded block, and in an open one.
const SMALL: f32 = 150.0;
const LARGE: f32 = 900.0;
/// The most pictures of one block that are drawn.
const MAX_DRAWN: usize = 8;

impl CardRenderer<'_> {
    pub fn pictures(&mut self, ui: &mut Ui, index: BlockIndex) {
        let images = self.loaded.conversation.blocks[index].images();
        let (size_class, tallest) =
            if self.unfolded.contains(&index) { (PictureSize::Large, LARGE) } else { (PictureSize::Small, SMALL) };
        for (position, image) in images.iter().enumerate().take(MAX_DRAWN) {
            ui.add_space(4.0);
            if let Some(pages) = image.pages {
                dim(ui, format!("A PDF of about {}", crate::text::count(pages as usize, "page")));
                continue;
            }
            let picture =
                self.pictures.get(PictureKey { block: index, position, size_class }, image, &self.env.workers);
            if let Some(Err(reason)) = picture.as_deref() {
                dim(ui, *reason);
                continue;
            }
            // The room is taken before the picture comes, so that nothing moves when it does.
            let (width, height) = image.pixels.unwrap_or((1, 1));
            let size = vec2(width.max(1) as f32, height.max(1) as f32);
            let scale = (ui.available_width() / size.x).min(tallest / size.y).min(1.0);
            let (rect, response) = ui.allocate_exact_size(size * scale, Sense::CLICK);
            ui.painter().rect_filled(rect.expand(1.0), 0, UiTheme::current(ui).border);
            if let Some(Ok(texture)) = picture.as_deref() {
                ui.painter().image(
                    texture.id(),
                    rect,
                    Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
                    Color32::WHITE,
                );
                response
                    .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Picture of {width} × {height}")));
            }
            if response.on_hover_cursor(CursorIcon::PointingHand).clicked() {
                self.events.push(CardEvent::Fold(index));
            }
            ui.add_space(4.0);
        }
        if images.len() > MAX_DRAWN {
            dim(ui, format!("… and {} more", images.len() - MAX_DRAWN));
        }
    }
}
