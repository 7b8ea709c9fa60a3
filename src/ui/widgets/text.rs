//! Text in the window's few styles.

use egui::text::LayoutJob;
use egui::{Color32, FontId, Label, Response, RichText, Role, Sense, TextFormat, Ui, WidgetInfo, vec2};

use super::Excerpt;
use crate::catalog::Needle;
use crate::model::SourceKind;
use crate::ui::theme::{PROSE_WIDTH, Theme, bold, mono, sans};

/// Text that takes the room it needs.
pub fn label(ui: &mut Ui, text: impl Into<String>, font: FontId, colour: Color32) -> Response {
    ui.add(Label::new(RichText::new(text).font(font).color(colour)).extend())
}

/// One line, cut with an ellipsis where the room ends. Hovering shows all of it.
pub fn line(ui: &mut Ui, text: impl Into<String>, font: FontId, colour: Color32) -> Response {
    ui.add(Label::new(RichText::new(text).font(font).color(colour)).truncate())
}

/// Wrapped text that can be selected.
pub fn paragraph(ui: &mut Ui, text: impl Into<String>, colour: Color32) -> Response {
    let text = RichText::new(text).font(sans(13.0)).color(colour).line_height(Some(19.0));
    ui.add(Label::new(text).wrap().selectable(true))
}

/// A secondary label.
pub fn dim(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, sans(13.0), Theme::of(ui).dim)
}

/// A bold label.
pub fn strong(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, bold(13.0), Theme::of(ui).text)
}

/// A secondary figure or id, in monospace.
pub fn figure(ui: &mut Ui, text: impl Into<String>) -> Response {
    label(ui, text, mono(12.0), Theme::of(ui).dim)
}

/// A word on a wash of its colour.
pub fn badge(ui: &mut Ui, text: &str, colour: Color32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), bold(10.5), colour);
    let (rect, response) = ui.allocate_exact_size(vec2(galley.size().x + 11.0, 18.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    ui.painter().rect_filled(rect, 4, colour.gamma_multiply(0.17));
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, colour);
    response
}

/// Appends `text`, with the matches of `marks` on the theme's marker colour.
pub fn append_marked(job: &mut LayoutJob, text: &str, format: &TextFormat, marks: Option<&Needle>, theme: &Theme) {
    let mut done = 0;
    for found in marks.into_iter().flat_map(|marks| marks.find_all(text)) {
        job.append(text.get(done..found.start).unwrap_or_default(), 0.0, format.clone());
        job.append(
            text.get(found.clone()).unwrap_or_default(),
            0.0,
            TextFormat { background: theme.mark, color: theme.text, ..format.clone() },
        );
        done = found.end;
    }
    job.append(text.get(done..).unwrap_or_default(), 0.0, format.clone());
}

/// The two letters of a client.
pub fn source_badge(ui: &mut Ui, source: SourceKind) {
    let theme = Theme::of(ui);
    let colours = [theme.tool, theme.thinking, theme.user];
    badge(ui, source.badge(), colours[source as usize % colours.len()]).on_hover_text(source.label());
}

/// Prose exactly as it was typed, which is not always Markdown. A very long text shows its head and tail.
pub fn typed_ui(ui: &mut Ui, text: &str, colour: Color32, marks: Option<&Needle>) {
    let (theme, excerpt) = (Theme::of(ui), Excerpt::new(text, 9000, 150));
    let format = TextFormat { line_height: Some(21.0), ..TextFormat::simple(sans(14.0), colour) };
    let mut job = LayoutJob::default();
    append_marked(&mut job, &excerpt.head, &format, marks, theme);
    if let Some((bytes, tail)) = &excerpt.rest {
        job.append(&format!("\n{}\n", Excerpt::gap(*bytes)), 0.0, TextFormat { color: theme.faint, ..format.clone() });
        append_marked(&mut job, tail, &format, marks, theme);
    }
    ui.vertical(|ui| {
        ui.set_max_width(ui.available_width().min(PROSE_WIDTH));
        ui.add(Label::new(job).wrap().selectable(true));
    });
}
