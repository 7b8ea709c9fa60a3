//! Markdown as selectable text. HTML stays literal and links do not open, since session text is not to be trusted.

use egui::text::LayoutJob;
use egui::{Align, Color32, Label, Layout, Margin, Rect, Stroke, TextFormat, Ui, UiBuilder, pos2, vec2};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Excerpt, append_marked, code_block, label};
use crate::catalog::Needle;
use crate::ui::theme::{PROSE_WIDTH, UiTheme, bold, mono, sans};

const TEXT_SIZE: f32 = 14.0;
const LINE_HEIGHT: f32 = 21.0;
const INDENT: f32 = 22.0;

/// Draws `source` in `colour`, with the matches of `needle` highlighted. A very long text shows its head and tail.
pub fn markdown_ui(ui: &mut Ui, source: &str, colour: Color32, needle: Option<&Needle>) {
    let excerpt = Excerpt::new(source, 18_000, 450);
    ui.vertical(|ui| {
        ui.set_max_width(ui.available_width().min(PROSE_WIDTH));
        ui.spacing_mut().item_spacing.y = 7.0;
        MarkdownRenderer::new(ui, colour, needle).write(&excerpt.head);
        if let Some((bytes, tail)) = &excerpt.rest {
            label(ui, Excerpt::gap(*bytes), sans(12.0), UiTheme::current(ui).faint);
            MarkdownRenderer::new(ui, colour, needle).write(tail);
        }
    });
}

/// Turns parser events into widgets. Inline text gathers in `job` until its block ends.
struct MarkdownRenderer<'a> {
    ui: &'a mut Ui,
    theme: &'static UiTheme,
    colour: Color32,
    needle: Option<&'a Needle>,
    job: LayoutJob,
    /// The format inside each open inline tag.
    formats: Vec<TextFormat>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    /// The bullet or number that the next block starts with.
    marker: Option<String>,
    quotes: usize,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
    table: Vec<Vec<LayoutJob>>,
}

impl<'a> MarkdownRenderer<'a> {
    fn new(ui: &'a mut Ui, colour: Color32, needle: Option<&'a Needle>) -> Self {
        Self {
            theme: UiTheme::current(ui),
            ui,
            colour,
            needle,
            job: LayoutJob::default(),
            formats: Vec::new(),
            lists: Vec::new(),
            marker: None,
            quotes: 0,
            code: None,
            table: Vec::new(),
        }
    }

    fn write(mut self, source: &str) {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        for event in Parser::new_ext(source, options) {
            match event {
                Event::Start(tag) => self.start(&tag),
                Event::End(tag) => self.end(tag),
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                    Some((_, code)) => code.push_str(&text),
                    None => self.append(&text, &self.format()),
                },
                Event::Code(code) => {
                    let format = TextFormat {
                        font_id: mono(12.5),
                        background: self.theme.raised.lerp_to_gamma(self.theme.border, 0.4),
                        background_corner_radius: 3.into(),
                        background_margin: Margin::symmetric(2, 0),
                        ..self.format()
                    };
                    self.append(&code, &format);
                }
                // In a chat, a line break is meant.
                Event::SoftBreak | Event::HardBreak => self.append("\n", &self.format()),
                Event::TaskListMarker(done) => self.marker = Some(if done { "✓" } else { "○" }.to_owned()),
                Event::Rule => {
                    self.ui.separator();
                }
                _ => {}
            }
        }
        self.flush();
    }

    fn format(&self) -> TextFormat {
        self.formats.last().cloned().unwrap_or_else(|| TextFormat {
            line_height: Some(LINE_HEIGHT),
            ..TextFormat::simple(sans(TEXT_SIZE), if self.quotes > 0 { self.theme.dim } else { self.colour })
        })
    }

    fn append(&mut self, text: &str, format: &TextFormat) {
        append_marked(&mut self.job, text, format, &[], self.needle, self.theme);
    }

    fn start(&mut self, tag: &Tag) {
        let mut format = self.format();
        match tag {
            Tag::Heading { level, .. } => {
                format.font_id = bold(if *level <= HeadingLevel::H2 { 16.0 } else { TEXT_SIZE });
            }
            Tag::Strong => format.font_id = bold(format.font_id.size),
            Tag::Emphasis => format.italics = true,
            Tag::Strikethrough => format.strikethrough = Stroke::new(1.0, format.color),
            Tag::Link { .. } | Tag::Image { .. } => format.color = self.theme.user,
            Tag::TableHead => {
                self.table.push(Vec::new());
                format.font_id = bold(13.0);
            }
            Tag::TableRow => {
                self.table.push(Vec::new());
                format.font_id = sans(13.5);
            }
            _ => return self.start_block(tag),
        }
        self.formats.push(format);
    }

    fn start_block(&mut self, tag: &Tag) {
        self.flush();
        match tag {
            Tag::List(first) => self.lists.push(*first),
            Tag::Item => {
                if let Some(Some(number)) = self.lists.last_mut() {
                    self.marker = Some(format!("{number}."));
                    *number += 1;
                } else {
                    self.marker = Some("•".to_owned());
                }
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.code = Some((info.split([' ', ',']).next().unwrap_or_default().to_owned(), String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(Default::default()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong, TableHead, TableRow};
        match tag {
            Strong | Emphasis | Strikethrough | Link | Image | TableHead | TableRow => {
                self.formats.pop();
            }
            TagEnd::Heading(_) => {
                self.formats.pop();
                self.flush();
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.job));
                }
            }
            TagEnd::Table => {
                let rows = std::mem::take(&mut self.table);
                self.block(|ui| table_ui(ui, rows));
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                let needle = self.needle;
                self.block(|ui| code_block(ui, "code", &code, &language, needle));
            }
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::BlockQuote(_) => self.quotes = self.quotes.saturating_sub(1),
            _ => self.flush(),
        }
    }

    fn flush(&mut self) {
        if !self.job.text.is_empty() {
            let job = std::mem::take(&mut self.job);
            self.block(|ui| {
                ui.add(Label::new(job).wrap().selectable(true));
            });
        }
    }

    /// Draws one block at the depth of the open lists and quotes.
    fn block(&mut self, content: impl FnOnce(&mut Ui)) {
        let mut area = self.ui.available_rect_before_wrap();
        let left = area.left();
        area.min.x += (self.lists.len() + self.quotes).min(8) as f32 * INDENT;
        let rect = self.ui.scope_builder(UiBuilder::new().max_rect(area), content).response.rect;
        if let Some(marker) = self.marker.take() {
            let at = pos2(area.left() - 7.0, rect.top());
            self.ui.painter().text(at, egui::Align2::RIGHT_TOP, marker, sans(TEXT_SIZE), self.theme.dim);
        }
        if self.quotes > 0 {
            self.ui.painter().vline(left + 6.0, rect.y_range(), Stroke::new(2.0, self.theme.border));
        }
    }
}

/// Columns take their natural width, and the widest ones wrap when the table would not fit.
fn table_ui(ui: &mut Ui, rows: Vec<Vec<LayoutJob>>) {
    const GAP: f32 = 22.0;
    let mut widths = vec![0.0_f32; rows.first().map_or(0, Vec::len)];
    for (column, job) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        if let Some(width) = widths.get_mut(column) {
            *width = width.max(ui.painter().layout_job(job.clone()).size().x + GAP);
        }
    }
    let mut narrowest_first: Vec<&mut f32> = widths.iter_mut().collect();
    narrowest_first.sort_by(|a, b| a.total_cmp(b));
    let mut room = ui.available_width();
    let count = narrowest_first.len();
    for (placed, width) in narrowest_first.into_iter().enumerate() {
        *width = width.min(room / (count - placed) as f32);
        room -= *width;
    }

    for row in rows {
        let start = ui.cursor().min;
        let mut bounds = Rect::from_min_size(start, vec2(0.0, LINE_HEIGHT));
        for (job, width) in row.into_iter().zip(&widths) {
            let area = Rect::from_min_size(bounds.right_top(), vec2((width - GAP + 2.0).max(8.0), LINE_HEIGHT));
            let mut cell = ui.new_child(UiBuilder::new().max_rect(area).layout(Layout::top_down(Align::Min)));
            let bottom = cell.add(Label::new(job).wrap().selectable(true)).rect.bottom();
            bounds.max = pos2(bounds.right() + width, bounds.bottom().max(bottom));
        }
        ui.advance_cursor_after_rect(bounds);
        ui.painter().hline(bounds.x_range(), bounds.bottom() + 1.5, Stroke::new(1.0, UiTheme::current(ui).border));
    }
    ui.add_space(2.0);
}
