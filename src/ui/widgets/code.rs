//! Code in a well, in syntax colours.

use egui::text::LayoutJob;
use egui::{Align, Align2, Context, Frame, Id, Label, Margin, Rect, TextFormat, Ui, vec2};

use super::{Excerpt, append_marked, cell, copy_button, link};
use crate::app::syntax::{self, SyntaxCache};
use crate::catalog::Needle;
use crate::ui::theme::{RADIUS, UiTheme, mono, sans};

/// How many bytes and lines show at first, and after "Show more".
const AT_FIRST: (usize, usize) = (7_500, 90);
const AT_MOST: (usize, usize) = (90_000, 2100);

/// A cut file names its call before the numbered lines of the result, in fewer lines than this.
const HEADING_LINES: usize = 12;

fn key() -> Id {
    Id::unique("syntax colours")
}

/// Lets every widget of this frame colour code.
pub fn share_syntax_cache(ctx: &Context, syntax_cache: &SyntaxCache) {
    ctx.data_mut(|data| data.insert_temp(key(), syntax_cache.clone()));
}

/// Appends an excerpt of code. It is plain until its colours have been worked out.
pub fn append_code(ui: &Ui, job: &mut LayoutJob, code: &str, language: &str, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    let spans =
        ui.data(|data| data.get_temp::<SyntaxCache>(key())).and_then(|syntax_cache| syntax_cache.get(language, code));
    let spans = spans.as_deref().map_or(&[][..], Vec::as_slice);
    append_marked(job, code, &code_format(theme), spans, needle, theme);
}

fn code_format(theme: &UiTheme) -> TextFormat {
    TextFormat { line_height: Some(18.0), ..TextFormat::simple(mono(12.0), theme.text) }
}

/// Lines of a file as a client numbers them. The numbers get a gutter, which wrapped lines and a selection stay out of.
fn numbered_lines_ui(ui: &mut Ui, text: &str, language: &str, needle: Option<&Needle>) {
    const GUTTER_GAP: f32 = 12.0;
    let mut numbers = Vec::new();
    let mut code = Vec::new();
    for line in text.split('\n') {
        let number = syntax::line_number(line);
        numbers.push(number.map(|(number, _)| number));
        code.push(line.split_at(number.map_or(0, |(_, length)| length)).1);
    }
    let widest = numbers.iter().flatten().max().map(usize::to_string).unwrap_or_default();
    let gutter = super::width_of(ui, &widest, mono(12.0)) + GUTTER_GAP;
    let mut job = LayoutJob::default();
    append_code(ui, &mut job, &code.join("\n"), language, needle);
    job.wrap.max_width = (ui.available_width() - gutter).max(1.0);
    let galley = ui.painter().layout_job(job);
    let area = ui.available_rect_before_wrap();
    let beside_gutter = egui::UiBuilder::new().max_rect(area.with_min_x(area.left() + gutter));
    let rect = ui.scope_builder(beside_gutter, |ui| ui.add(Label::new(galley.clone()).selectable(true)).rect).inner;
    let lines = galley.rows.split_inclusive(|row| row.ends_with_newline);
    for (rows, number) in lines.zip(numbers) {
        let corner = rect.min + vec2(-GUTTER_GAP, rows[0].pos.y);
        if let Some(number) = number
            && ui.clip_rect().y_range().expand(18.0).contains(corner.y)
        {
            ui.painter().text(corner, Align2::RIGHT_TOP, number, mono(12.0), UiTheme::current(ui).faint);
        }
    }
}

/// Monospace text in a well, with a copy button. A long text shows its head and tail. `language` may be empty.
pub fn code_block(ui: &mut Ui, what: &str, code: &str, language: &str, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    let more = ui.make_persistent_id((what, code.len()));
    let shows_more = ui.data(|data| data.get_temp(more)).unwrap_or(false);
    let (bytes, lines) = if shows_more { AT_MOST } else { AT_FIRST };
    let excerpt = Excerpt::new(code, bytes, lines);
    let part = |ui: &mut Ui, text: &str| {
        if text.lines().take(HEADING_LINES).any(|line| syntax::line_number(line).is_some()) {
            return numbered_lines_ui(ui, text, language, needle);
        }
        let mut job = LayoutJob::default();
        append_code(ui, &mut job, text, language, needle);
        ui.add(Label::new(job).wrap().selectable(true));
    };
    let margin = Margin { left: 10, right: 32, top: 8, bottom: 7 };
    let well = Frame::NONE.fill(theme.base).corner_radius(RADIUS).inner_margin(margin).show(ui, |ui| {
        ui.take_available_width();
        ui.spacing_mut().item_spacing.y = 6.0;
        part(ui, &excerpt.head);
        let Some((bytes, tail)) = &excerpt.rest else { return };
        super::row(ui, 18.0, |ui| {
            super::label(ui, Excerpt::gap(*bytes), sans(12.0), theme.dim);
            if !shows_more && link(ui, "Show more", sans(12.0), theme.user).clicked() {
                ui.data_mut(|data| data.insert_temp(more, true));
            }
        });
        part(ui, tail);
    });
    let corner = Rect::from_min_size(well.response.rect.right_top() + vec2(-26.0, 7.0), vec2(18.0, 18.0));
    copy_button(&mut cell(ui, corner, Align::Min), what, || code.to_owned());
}
