//! Todo lists, plans, questions and subagents' reports, each drawn as what it is.

use egui::{Align, Color32, Rect, Stroke, StrokeKind, Ui, Vec2, vec2};

use super::cards::{Cards, GAP, Head};
use crate::app::session::texts::Decoded;
use crate::catalog::Needle;
use crate::model::ToolCall;
use crate::model::{Question, TodoItem, TodoState, ToolCard};
use crate::plan::Fate;
use crate::text;
use crate::ui::theme::{Theme, bold, sans};
use crate::ui::widgets::{self, Piece, cell, line, markdown_ui, striped_card, typed_ui};

/// A todo list takes two columns from this width on.
const TWO_COLUMNS: f32 = 700.0;

impl Cards<'_> {
    pub fn special(&mut self, ui: &mut Ui, index: usize, call: &ToolCall) {
        let theme = Theme::of(ui);
        let own = &self.loaded.names[index];
        let decoded = self.decoded(index);
        let special = decoded.as_ref().and_then(|decoded| decoded.special.as_ref());
        let (name, colour, remark, copied) = match special {
            Some(ToolCard::Todo(tasks)) => {
                let done = tasks.iter().filter(|task| task.state == TodoState::Done).count();
                (format!("To do, {done} of {} done", tasks.len()), theme.tool, "", None)
            }
            Some(ToolCard::Plan { text, .. }) => {
                ("Plan".to_owned(), theme.tool, if call.failed { "not accepted" } else { "" }, Some(text.as_str()))
            }
            Some(ToolCard::Questions(_)) if call.failed => ("You were asked".to_owned(), theme.user, "", None),
            Some(ToolCard::Questions(_)) => ("You answered".to_owned(), theme.user, "", None),
            Some(ToolCard::Subagent { .. }) => {
                let name = if call.failed { "Subagent, failed" } else { "Subagent's report" };
                (name.to_owned(), theme.tool, own.what.as_str(), decoded.as_ref().map(|decoded| decoded.text.as_str()))
            }
            None => (own.kind.clone(), theme.tool, own.what.as_str(), None),
        };
        striped_card(ui, colour, Piece::Whole, |ui| {
            self.title(
                ui,
                &Head { index, name: &name, height: 22.0, folds: special.is_none() },
                colour,
                remark,
                copied,
            );
            self.fade(ui, index);
            self.quote(ui, index);
            ui.spacing_mut().item_spacing.y = 2.0;
            match special.zip(decoded.as_deref()) {
                Some((special, decoded)) => self.special_body(ui, index, special, decoded),
                None if self.unfolded.contains(&index) => self.details(ui, index, call),
                None => {}
            }
        });
        ui.add_space(GAP);
    }

    fn special_body(&mut self, ui: &mut Ui, index: usize, special: &ToolCard, decoded: &Decoded) {
        let theme = Theme::of(ui);
        let marks = self.marks();
        let prose = |ui: &mut Ui, text: &str| markdown_ui(ui, text, theme.text, marks);
        ui.add_space(4.0);
        match special {
            ToolCard::Todo(tasks) => todo(ui, tasks),
            ToolCard::Questions(questions) => {
                for question in questions {
                    asked(ui, question, marks);
                }
            }
            ToolCard::Plan { text, user_words } => {
                self.folded(ui, index, text, prose);
                if let Some(user_words) = user_words {
                    ui.add_space(6.0);
                    widgets::label(ui, "You said", bold(13.0), theme.user);
                    typed_ui(ui, user_words, theme.text, marks);
                }
            }
            ToolCard::Subagent { task } => {
                let is_shortened = matches!(self.fate(index), Fate::Stub { .. }) && self.unfolded.contains(&index);
                match self.remains(index) {
                    Some(remains) if is_shortened => super::calls::remains_ui(ui, &remains, prose),
                    _ => self.folded(ui, index, &decoded.text, prose),
                }
                ui.add_space(4.0);
                if is_shortened && widgets::disclosure(ui, "Original", false) {
                    prose(ui, &decoded.text);
                }
                if widgets::disclosure(ui, "What the subagent did", false) {
                    typed_ui(ui, task, theme.dim, marks);
                    if !decoded.subagent.is_empty() {
                        widgets::code_block(ui, "subagent's steps", &decoded.subagent, "", marks);
                    }
                }
            }
        }
    }
}

fn asked(ui: &mut Ui, question: &Question, marks: Option<&Needle>) {
    let theme = Theme::of(ui);
    typed_ui(ui, &question.text, theme.dim, marks);
    match &question.answer {
        Some(answer) => typed_ui(ui, answer, theme.text, marks),
        None => _ = widgets::dim(ui, "No answer"),
    }
    if !question.options.is_empty() {
        line(ui, text::one_line(&format!("Offered: {}", question.options.join(" · ")), 400), sans(12.0), theme.faint);
    }
    ui.add_space(4.0);
}

fn todo(ui: &mut Ui, tasks: &[TodoItem]) {
    const HEIGHT: f32 = 21.0;
    let theme = Theme::of(ui);
    let columns = if ui.available_width() >= TWO_COLUMNS { 2 } else { 1 };
    let rows = tasks.len().div_ceil(columns);
    let (_, area) = ui.allocate_space(vec2(ui.available_width(), rows as f32 * HEIGHT));
    let size = vec2(area.width() / columns as f32, HEIGHT);
    for (index, task) in tasks.iter().enumerate() {
        let rect = Rect::from_min_size(area.min + size * vec2((index / rows) as f32, (index % rows) as f32), size);
        let (font, colour) = match task.state {
            TodoState::Done => (sans(13.0), theme.faint),
            TodoState::Active => (bold(13.0), theme.text),
            TodoState::Open => (sans(13.0), theme.dim),
        };
        tick_box(
            ui,
            Rect::from_center_size(rect.left_center() + vec2(6.0, 0.0), Vec2::splat(12.0)),
            task.state,
            colour,
        );
        let words = Rect::from_min_max(rect.min + vec2(19.0, 0.0), rect.max - vec2(10.0, 0.0));
        line(&mut cell(ui, words, Align::Min), text::one_line(&task.text, 300), font, colour);
    }
}

fn tick_box(ui: &Ui, square: Rect, state: TodoState, colour: Color32) {
    ui.painter().rect_stroke(square, 3, Stroke::new(1.0, colour), StrokeKind::Inside);
    match state {
        TodoState::Done => {
            let tick = [vec2(-3.0, 0.0), vec2(-0.8, 2.2), vec2(3.0, -2.4)].map(|offset| square.center() + offset);
            ui.painter().line(tick.to_vec(), Stroke::new(1.4, Theme::of(ui).good));
        }
        TodoState::Active => _ = ui.painter().rect_filled(square.shrink(3.0), 1, colour),
        TodoState::Open => {}
    }
}
