//! Text in the window's few styles.

use std::ops::Range;

use egui::text::LayoutJob;
use egui::{Color32, FontId, Label, Response, RichText, Role, Sense, TextFormat, Ui, WidgetInfo, vec2};

use super::Excerpt;
use crate::app::syntax::Syntax;
use crate::catalog::Needle;
use crate::model::SourceKind;
use crate::ui::theme::{PROSE_WIDTH, UiTheme, bold, mono, sans};

/// Text that takes the room it needs.
pub fn label(ui: &mut Ui, text: impl Into<String>, font: FontId, colour: Color32) -> Response {
    ui.add(Label::new(RichText::new(text).font(font).color(colour)).extend())
}

/// One line, cut with an ellipsis where the room ends. Hovering shows all of it.
pub fn line(ui: &mut Ui, text: impl Into<String>, font: FontId, colour: Color32) -> Response {
    ui.add(Label::new(RichText::new(text).font(font).color(colour)).truncate())
}

/// A [`line`] that leaves so much room for what follows it.
pub fn line_leaving(ui: &mut Ui, text: &str, font: FontId, colour: Color32, spare: f32) {
    ui.scope(|ui| {
        ui.set_max_width((ui.available_width() - spare).max(0.0));
        line(ui, text, font, colour);
    });
}

/// The width of one line of text.
pub fn width_of(ui: &Ui, text: &str, font: FontId) -> f32 {
    ui.painter().layout_no_wrap(text.to_owned(), font, Color32::PLACEHOLDER).size().x
}

/// The width of a [`badge`].
pub fn badge_width(ui: &Ui, text: &str) -> f32 {
    width_of(ui, text, bold(10.5)) + 11.0
}

/// Wrapped text that can be selected.
pub fn paragraph(ui: &mut Ui, text: impl Into<String>, colour: Color32) -> Response {
    let text = RichText::new(text).font(sans(13.0)).color(colour).line_height(Some(19.0));
    ui.add(Label::new(text).wrap().selectable(true))
}

/// A secondary label.
pub fn dim(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, sans(13.0), UiTheme::current(ui).dim)
}

/// A bold label.
pub fn strong(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, bold(13.0), UiTheme::current(ui).text)
}

/// A secondary figure or id, in monospace.
pub fn figure(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, mono(12.0), UiTheme::current(ui).dim)
}

/// A figure at the right of a set width, so that what stands before it lines up from row to row.
pub fn figure_in(ui: &mut Ui, width: f32, text: impl Into<String>, colour: Color32) -> Response {
    let (_, rect) = ui.allocate_space(vec2(width, 16.0));
    label(&mut super::cell(ui, rect, egui::Align::Max), text, mono(12.0), colour)
}

/// A word on a wash of its colour.
pub fn badge(ui: &mut Ui, text: &str, colour: Color32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), bold(10.5), colour);
    let (rect, response) = ui.allocate_exact_size(vec2(badge_width(ui, text), 18.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    ui.painter().rect_filled(rect, 4, colour.gamma_multiply(0.17));
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, colour);
    response
}

/// Appends `text` in the colours of `spans`, with the matches of `needle` on the theme's marker colour.
pub fn append_marked(
    job: &mut LayoutJob,
    text: &str,
    format: &TextFormat,
    spans: &[(Range<usize>, Syntax)],
    needle: Option<&Needle>,
    theme: &UiTheme,
) {
    let mut done = 0;
    for found in needle.into_iter().flat_map(|needle| needle.find_all(text)) {
        append_coloured(job, text, done..found.start, format, spans, theme);
        let marked = TextFormat { background: theme.mark, color: theme.text, ..format.clone() };
        job.append(text.get(found.clone()).unwrap_or_default(), 0.0, marked);
        done = found.end;
    }
    append_coloured(job, text, done..text.len(), format, spans, theme);
}

/// Appends some bytes of a text whose colours are `spans`.
pub fn append_coloured(
    job: &mut LayoutJob,
    text: &str,
    bytes: Range<usize>,
    format: &TextFormat,
    spans: &[(Range<usize>, Syntax)],
    theme: &UiTheme,
) {
    let mut append = |bytes: Range<usize>, color| {
        job.append(text.get(bytes).unwrap_or_default(), 0.0, TextFormat { color, ..format.clone() });
    };
    let first = spans.partition_point(|(span, _)| span.end <= bytes.start);
    let mut done = bytes.start;
    for (span, syntax) in spans[first..].iter().take_while(|(span, _)| span.start < bytes.end) {
        let start = span.start.max(done);
        let end = span.end.min(bytes.end);
        if start > done {
            append(done..start, format.color);
        }
        append(start..end, theme.syntax(*syntax));
        done = end;
    }
    append(done..bytes.end, format.color);
}

/// The two letters of a client.
pub fn source_badge(ui: &mut Ui, source: SourceKind) {
    let theme = UiTheme::current(ui);
    let colours = [theme.tool, theme.thinking, theme.user];
    badge(ui, source.badge(), colours[source as usize % colours.len()]).on_hover_text(source.label());
}

/// Prose exactly as it was typed, which is not always Markdown. A very long text shows its head and tail.
pub fn plain_text_ui(ui: &mut Ui, text: &str, colour: Color32, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    let excerpt = Excerpt::new(text, 9000, 150);
    let format = TextFormat { line_height: Some(21.0), ..TextFormat::simple(sans(14.0), colour) };
    let mut job = LayoutJob::default();
    append_marked(&mut job, &excerpt.head, &format, &[], needle, theme);
    if let Some((bytes, tail)) = &excerpt.rest {
        job.append(&format!("\n{}\n", Excerpt::gap(*bytes)), 0.0, TextFormat { color: theme.faint, ..format.clone() });
        append_marked(&mut job, tail, &format, &[], needle, theme);
    }
    ui.vertical(|ui| {
        ui.set_max_width(ui.available_width().min(PROSE_WIDTH));
        ui.add(Label::new(job).wrap().selectable(true));
    });
}
