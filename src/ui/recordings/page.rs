//! The document or the diff, line by line.

use egui::text::LayoutJob;
use egui::{Align, Align2, Color32, Frame, Label, Rect, ScrollArea, Stroke, TextFormat, Ui, vec2};

use crate::app::recordings::page::{LineKind, PageLine, TextMark};
use crate::app::recordings::player::Player;
use crate::recording::Action;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{RADIUS, UiTheme, mono};
use crate::ui::widgets::{append_coloured, cell};

const LINE_HEIGHT: f32 = 19.0;
const GUTTER: f32 = 52.0;

pub fn describe_action(action: &Action) -> &'static str {
    match action {
        Action::Set(_) | Action::Restore(_) => "text taken whole",
        Action::Change(_) => "edited",
        Action::Select(_) => "selection moved",
        Action::Focus => "focused",
        Action::Open => "opened",
        Action::Close => "closed",
    }
}

pub fn show(ui: &mut Ui, player: &mut Player) {
    let theme = UiTheme::current(ui);
    let page = &player.page;
    let height = ui.available_height() - 28.0;
    let focus = if page.focus.is_some() && std::mem::take(&mut player.page_is_new) { page.focus } else { None };
    let keys =
        [(KeyCommand::Up, 3.0), (KeyCommand::Down, -3.0), (KeyCommand::PageUp, 20.0), (KeyCommand::PageDown, -20.0)];
    let lines: f32 = keys.into_iter().filter(|(command, _)| command.pressed(ui)).map(|(_, lines)| lines).sum();
    Frame::NONE
        .fill(theme.panel)
        .stroke(Stroke::new(1.0, theme.border))
        .corner_radius(RADIUS + 2)
        .inner_margin(6)
        .show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            let area = ScrollArea::both().id_salt("page").max_height(height).auto_shrink(false).animated(false);
            area.show_rows(ui, LINE_HEIGHT, page.lines.len(), |ui, shown| {
                if lines != 0.0 {
                    ui.scroll_with_delta(vec2(0.0, lines * LINE_HEIGHT));
                }
                if let Some(line) = focus.filter(|line| !(shown.start + 1..shown.end.saturating_sub(3)).contains(line))
                {
                    let y = ui.max_rect().top() + (line as f32 - shown.start as f32) * LINE_HEIGHT;
                    ui.scroll_to_rect(
                        Rect::from_min_size(egui::pos2(ui.clip_rect().left(), y), vec2(0.0, LINE_HEIGHT)),
                        Some(Align::Center),
                    );
                }
                for line in &page.lines[shown] {
                    line_ui(ui, line);
                }
            });
        });
}

fn line_ui(ui: &mut Ui, line: &PageLine) {
    let theme = UiTheme::current(ui);
    let (wash, sign, colour) = match line.kind {
        LineKind::Plain => (Color32::TRANSPARENT, "", theme.text),
        LineKind::Edited => (theme.tool.gamma_multiply(0.09), "", theme.text),
        LineKind::Added => (theme.good.gamma_multiply(0.14), "+", theme.text),
        LineKind::Removed => (theme.danger.gamma_multiply(0.14), "−", theme.text),
        LineKind::Heading => (theme.raised, "", theme.user),
    };
    let mut job = LayoutJob::default();
    let mut bars = Vec::new();
    let mut chars = 0;
    let whole: String = line.runs.iter().map(|(_, text)| text.as_str()).collect();
    for (mark, text) in &line.runs {
        let background = match mark {
            TextMark::Inserted => theme.good.gamma_multiply(0.35),
            TextMark::Selected => theme.selected,
            _ => Color32::TRANSPARENT,
        };
        match mark {
            TextMark::Deleted => bars.push((chars, theme.danger)),
            TextMark::Caret => bars.push((chars, theme.user)),
            _ => {}
        }
        chars += text.chars().count();
        let bytes = job.text.len()..job.text.len() + text.len();
        let format = TextFormat::simple(mono(12.5), colour);
        append_coloured(&mut job, &whole, bytes, &TextFormat { background, ..format }, &line.spans, theme);
    }
    let galley = ui.painter().layout_job(job);
    let (_, rect) = ui.allocate_space(vec2(galley.size().x + GUTTER + 30.0, LINE_HEIGHT));
    ui.painter().rect_filled(Rect::from_x_y_ranges(ui.clip_rect().x_range(), rect.y_range()), 0, wash);
    let number = line.number.map(|number| number.to_string()).unwrap_or_default();
    ui.painter().text(
        rect.left_center() + vec2(GUTTER - 10.0, 0.0),
        Align2::RIGHT_CENTER,
        number,
        mono(11.5),
        theme.faint,
    );
    ui.painter().text(rect.left_center() + vec2(GUTTER, 0.0), Align2::LEFT_CENTER, sign, mono(12.5), theme.dim);
    let text = rect.with_min_x(rect.left() + GUTTER + 16.0);
    for (at, colour) in bars {
        let x = text.left() + galley.pos_from_cursor(egui::text::CCursor::new(at)).left();
        ui.painter().vline(x, rect.y_range().shrink(1.0), Stroke::new(2.0, colour));
    }
    if chars > 0 {
        cell(ui, text, Align::Min).add(Label::new(galley).selectable(true));
    }
}
