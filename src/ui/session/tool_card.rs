//! Todo lists, plans, questions and subagents' reports, each drawn as what it is.

use egui::{Align, Color32, Rect, Stroke, StrokeKind, Ui, Vec2, vec2};

use super::cards::{BlockHeader, CardEvent, CardRenderer, GAP};
use crate::app::session::texts::DecodedBlock;
use crate::catalog::Needle;
use crate::model::{BlockIndex, Question, TodoItem, TodoState, ToolCall, ToolCard};
use crate::plan::Fate;
use crate::text;
use crate::ui::theme::{UiTheme, bold, sans};
use crate::ui::widgets::{self, CardSegment, cell, line, markdown_ui, plain_text_ui, striped_card};

/// A todo list takes two columns from this width on.
const TWO_COLUMNS: f32 = 700.0;

impl CardRenderer<'_> {
    pub fn tool_card_ui(&mut self, ui: &mut Ui, index: BlockIndex, call: &ToolCall) {
        let theme = UiTheme::current(ui);
        let own = &self.loaded.labels[index];
        let decoded = self.decoded(index);
        // Until a call ends, it has no answer or report to show.
        let is_in_flight = self.is_in_flight(index);
        let tool_card = decoded.as_ref().and_then(|decoded| decoded.tool_card.as_ref()).filter(|_| !is_in_flight);
        let (name, colour, remark, copied) = match tool_card {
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
                (
                    name.to_owned(),
                    theme.tool,
                    own.subject.as_str(),
                    decoded.as_ref().map(|decoded| decoded.text.as_str()),
                )
            }
            None if is_in_flight => (format!("{}, running", own.kind), theme.tool, own.subject.as_str(), None),
            None => (own.kind.clone(), theme.tool, own.subject.as_str(), None),
        };
        striped_card(ui, colour, CardSegment::Whole, |ui| {
            self.title(
                ui,
                &BlockHeader { index, name: &name, height: 22.0, folds: tool_card.is_none() },
                colour,
                remark,
                copied,
            );
            self.fade(ui, index);
            self.quote(ui, index);
            ui.spacing_mut().item_spacing.y = 2.0;
            match tool_card.zip(decoded.as_deref()) {
                Some((tool_card, decoded)) => self.tool_card_body(ui, index, call, tool_card, decoded),
                None if self.unfolded.contains(&index) => self.details(ui, index, call),
                None => {}
            }
        });
        ui.add_space(GAP);
    }

    fn tool_card_body(
        &mut self,
        ui: &mut Ui,
        index: BlockIndex,
        call: &ToolCall,
        tool_card: &ToolCard,
        decoded: &DecodedBlock,
    ) {
        let theme = UiTheme::current(ui);
        let needle = self.search_needle();
        let prose = |ui: &mut Ui, text: &str| markdown_ui(ui, text, theme.text, needle);
        ui.add_space(4.0);
        match tool_card {
            ToolCard::Todo(tasks) => todo_list_ui(ui, tasks),
            ToolCard::Questions(questions) => {
                for question in questions {
                    question_ui(ui, question, needle);
                }
            }
            ToolCard::Plan { text, user_words } => {
                self.folded(ui, index, text, prose);
                if let Some(user_words) = user_words {
                    ui.add_space(6.0);
                    widgets::label(ui, "You said", bold(13.0), theme.user);
                    plain_text_ui(ui, user_words, theme.text, needle);
                }
            }
            ToolCard::Subagent { task } => {
                let is_shortened = matches!(self.fate(index), Fate::Stub { .. }) && self.unfolded.contains(&index);
                match self.kept_lines(index) {
                    Some(kept_lines) if is_shortened => super::calls::kept_lines_ui(ui, &kept_lines, prose),
                    _ => self.folded(ui, index, &decoded.text, prose),
                }
                ui.add_space(4.0);
                if is_shortened && widgets::disclosure(ui, "Original") {
                    prose(ui, &decoded.text);
                }
                if subagent_button(ui, call) {
                    self.events.push(CardEvent::OpenSubagent(index));
                }
                // The subagent's own page begins with its task.
                if call.subagent.is_empty() && widgets::disclosure(ui, "The subagent's task") {
                    plain_text_ui(ui, task, theme.dim, needle);
                }
            }
        }
    }
}

/// Offers the work of a call's subagent, if its log was found. Returns whether the user asked for it.
pub fn subagent_button(ui: &mut Ui, call: &ToolCall) -> bool {
    !call.subagent.is_empty() && widgets::small_button(ui, "Open the subagent").clicked()
}

fn question_ui(ui: &mut Ui, question: &Question, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    plain_text_ui(ui, &question.text, theme.dim, needle);
    match &question.answer {
        Some(answer) => plain_text_ui(ui, answer, theme.text, needle),
        None => {
            widgets::dim(ui, "No answer");
        }
    }
    if !question.options.is_empty() {
        line(ui, text::one_line(&format!("Offered: {}", question.options.join(" · ")), 400), sans(12.0), theme.faint);
    }
    ui.add_space(4.0);
}

fn todo_list_ui(ui: &mut Ui, tasks: &[TodoItem]) {
    const HEIGHT: f32 = 21.0;
    let theme = UiTheme::current(ui);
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
            ui.painter().line(tick.to_vec(), Stroke::new(1.4, UiTheme::current(ui).good));
        }
        TodoState::Active => {
            ui.painter().rect_filled(square.shrink(3.0), 1, colour);
        }
        TodoState::Open => {}
    }
}
