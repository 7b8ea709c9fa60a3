//! Every cut of the plan, largest first. The transcript shows the one that is chosen.

use egui::{Align, ScrollArea, Ui, vec2};

use super::choice_buttons;
use crate::app::env::AppEnv;
use crate::app::session::SessionView;
use crate::app::session::choices::BlockChoice;
use crate::text;
use crate::ui::theme::{UiTheme, mono, sans};
use crate::ui::widgets::{self, cell, dim, figure, line, list_row, sides_in};

const ROW_HEIGHT: f32 = 42.0;

pub fn show(ui: &mut Ui, session: &mut SessionView, env: &mut AppEnv) {
    let theme = UiTheme::current(ui);
    let loaded = session.loaded.clone();
    let Some(preview) = session.panel.preview().filter(|preview| !preview.review.is_empty()) else {
        dim(ui, "Nothing is cut.");
        return;
    };
    let reviewed = session.panel.review_position.min(preview.review.len() - 1);
    dim(ui, format!("Cut {} of {}, largest first", reviewed + 1, preview.review.len()));
    ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
    let area = ScrollArea::vertical().id_salt("review").auto_shrink(false).animated(false);
    area.show_rows(ui, ROW_HEIGHT, preview.review.len(), |ui, visible_rows| {
        ui.set_max_width(ui.available_width() - 8.0);
        widgets::keep_in_view(ui, reviewed, visible_rows.start, ROW_HEIGHT);
        for place in visible_rows {
            let cut = &preview.plan.cuts[preview.review[place]];
            let name = &loaded.labels[cut.block];
            let block = &loaded.conversation.blocks[cut.block];
            let subject = format!("cut #{}", cut.number);
            let row = list_row(ui, ("review", place), &format!("Show {subject}"), ROW_HEIGHT, place == reviewed);
            let (top, bottom) = row.rect.shrink2(vec2(7.0, 4.0)).split_top_bottom_at_fraction(0.52);
            let what = |ui: &mut Ui| {
                line(ui, &name.kind, mono(11.5), theme.block(block));
                line(ui, if name.is_file { name.short() } else { name.subject.clone() }, mono(11.5), theme.text);
            };
            let (_, clicked) = sides_in(ui, top, what, |ui| {
                figure(ui, format!("−{}", text::tokens(cut.tokens)));
                let chosen = session.panel.choices.choice_for(block);
                if widgets::is_row_hovered(ui, row.rect) {
                    choice_buttons::buttons(ui, &[BlockChoice::Keep], chosen, &subject)
                } else {
                    None
                }
            });
            let kept_lines = preview.kept_lines(&loaded, cut.block, &env.workers);
            let fate = kept_lines.as_ref().map(|kept_lines| format!(" · {}", kept_lines.summary)).unwrap_or_default();
            let facts = format!("#{} · turn {}{fate}", cut.number, loaded.turn_of(cut.block));
            line(&mut cell(ui, bottom, Align::Min), facts, sans(11.5), theme.dim);
            if let Some(choice) = clicked.or(choice_buttons::pressed_on(&row)) {
                session.choose_blocks(choice, &[cut.block], env);
            }
            if row.clicked() {
                session.review_cut(place);
            }
        }
    });
}
