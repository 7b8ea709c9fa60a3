//! The card that consecutive tool calls share, a line for each.

use egui::{Align, Color32, Frame, Margin, Ui};

use super::cards::{BlockHeader, CardEvent, CardRenderer, GAP, PREVIEWED_BYTES};
use crate::app::session::kept_lines::{KeptLines, KeptSegment};
use crate::app::session::rows::TranscriptRow;
use crate::app::session::texts;
use crate::app::syntax;
use crate::model::{ActionKind, BlockIndex, ToolCall, ToolPurpose};
use crate::plan::Fate;
use crate::text;
use crate::ui::theme::{RADIUS, UiTheme, bold, mono, sans};
use crate::ui::widgets::{self, CardSegment, cell, code_block, dim, figure, label, line, sides, striped_card};

/// The lines of a larger edit are not counted in a frame.
const COUNTED_BYTES: usize = 4096;
/// The most parts of one block that are drawn. Each may take as long to lay out as a whole result.
const MAX_DRAWN_PARTS: usize = 24;
/// The width that a call's target keeps, however long the words after it are.
const NARROWEST_TARGET: f32 = 70.0;

/// What stays of a block, with a band for each cut.
pub fn kept_lines_ui(ui: &mut Ui, kept_lines: &KeptLines, kept_ui: impl Fn(&mut Ui, &str)) {
    let theme = UiTheme::current(ui);
    ui.vertical(|ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        for (index, part) in kept_lines.parts.iter().enumerate().take(MAX_DRAWN_PARTS) {
            ui.push_id(index, |ui| match part {
                KeptSegment::Kept(text) if text.trim().is_empty() => {}
                KeptSegment::Kept(text) => kept_ui(ui, text),
                KeptSegment::Cut(mark) => {
                    let band = Frame::NONE.fill(theme.tint(theme.warning)).corner_radius(RADIUS - 2);
                    band.inner_margin(Margin::symmetric(10, 3)).show(ui, |ui| {
                        ui.take_available_width();
                        line(ui, text::one_line(mark, 200), mono(12.0), theme.warning);
                    });
                }
            });
        }
        if kept_lines.parts.len() > MAX_DRAWN_PARTS {
            dim(ui, format!("… and {}", text::count(kept_lines.parts.len() - MAX_DRAWN_PARTS, "more part")));
        }
    });
}

impl CardRenderer<'_> {
    pub fn calls_heading(&self, ui: &mut Ui, calls: &[TranscriptRow]) {
        let theme = UiTheme::current(ui);
        striped_card(ui, theme.tool, CardSegment::Top, |ui| {
            let title = |ui: &mut Ui| label(ui, text::count(calls.len(), "tool call"), bold(13.0), theme.tool);
            sides(ui, 22.0, title, |ui| figure(ui, self.cost(calls.iter().map(|row| row.block))));
        });
    }

    pub fn call(&mut self, ui: &mut Ui, index: BlockIndex, segment: CardSegment) {
        let theme = UiTheme::current(ui);
        let name = &self.loaded.labels[index];
        let call = self.loaded.conversation.blocks[index].tool().expect("only tool calls get a call's row");
        striped_card(ui, theme.tool, segment, |ui| {
            let room = self.header_ui(ui, &BlockHeader { index, name: &name.full(), height: 25.0, folds: true }, None);
            let badges: Vec<_> = self.remark(ui, index, call).into_iter().chain(self.fate_badge(ui, index)).collect();
            let mut words = cell(ui, room, Align::Min);
            words.set_clip_rect(ui.clip_rect().intersect(room));
            let opacity = words.opacity();
            self.fade(&mut words, index);
            label(&mut words, format!("{:<5}", name.kind), mono(12.0), theme.tool);
            if let Some(server) = &name.server {
                label(&mut words, text::truncate(server, 20), sans(12.0), theme.dim);
            }
            let spare: f32 = badges.iter().map(|(text, _)| widgets::badge_width(ui, text) + 8.0).sum();
            let spare = spare.min(words.available_width() - NARROWEST_TARGET).max(0.0);
            // A path's end says more than its start.
            let fits = ((words.available_width() - spare) / widgets::width_of(ui, "m", mono(12.0))) as usize;
            let target = if name.is_file {
                text::tail(&name.subject, fits.saturating_sub(1).max(2))
            } else {
                name.subject.clone()
            };
            widgets::line_leaving(&mut words, &target, mono(12.0), theme.text, spare);
            words.set_opacity(opacity);
            for (text, colour) in badges {
                widgets::badge(&mut words, &text, colour);
            }
            self.fade(ui, index);
            if self.unfolded.contains(&index) {
                self.quote(ui, index);
                ui.add_space(4.0);
                ui.spacing_mut().item_spacing.y = 6.0;
                self.details(ui, index, call);
                ui.add_space(2.0);
            }
            self.pictures(ui, index);
        });
        if matches!(segment, CardSegment::Whole | CardSegment::Bottom) {
            ui.add_space(GAP);
        }
    }

    /// The one thing most worth saying of a call itself.
    fn remark(&mut self, ui: &Ui, index: BlockIndex, call: &ToolCall) -> Option<(String, Color32)> {
        let theme = UiTheme::current(ui);
        match call.action().kind {
            _ if self.is_in_flight(index) => Some(("running".to_owned(), theme.good)),
            _ if call.user_words.is_some() => Some(("you stepped in".to_owned(), theme.user)),
            _ if call.failed => Some(("failed".to_owned(), theme.danger)),
            _ if !self.loaded.conversation.blocks[index].sent => Some(("not sent to the model".to_owned(), theme.dim)),
            ActionKind::Edit if call.input.stored().len() + call.output.stored().len() < COUNTED_BYTES => {
                let decoded = self.decoded(index)?;
                if decoded.has_cut_arguments {
                    return Some(("the edit's text was cut".to_owned(), theme.dim));
                }
                let [change] = decoded.changes.as_slice() else { return None };
                Some((widgets::diff_stat(ui, &change.old, &change.new)?, theme.dim))
            }
            _ => None,
        }
    }

    pub fn details(&mut self, ui: &mut Ui, index: BlockIndex, call: &ToolCall) {
        let name = &self.loaded.labels[index];
        let needle = self.search_needle();
        let language = if name.is_file { syntax::language_of(&name.subject) } else { "" };
        let is_read = matches!(call.action().kind, ActionKind::Read { .. }) && !call.failed;
        let result =
            |ui: &mut Ui, text: &str| code_block(ui, "result", text, if is_read { language } else { "" }, needle);
        if let Fate::Stub { input, .. } = self.fate(index) {
            if let Some(input) = input.as_ref().filter(|input| input.stored().len() < PREVIEWED_BYTES) {
                code_block(ui, "shortened arguments", &texts::arguments(&input.get()), "", needle);
            }
            if let Some(kept_lines) = self.kept_lines(index) {
                kept_lines_ui(ui, &kept_lines, result);
            }
            if !widgets::disclosure(ui, "Original") {
                return;
            }
        }
        let Some(decoded) = self.decoded(index) else {
            dim(ui, "Reading…");
            return;
        };
        // The line above says all that a read asked for.
        if decoded.changes.is_empty() && !is_read {
            let language = if call.purpose() == ToolPurpose::Shell { "sh" } else { "" };
            code_block(ui, "arguments", &decoded.arguments, language, needle);
        }
        for change in &decoded.changes {
            widgets::diff_ui(ui, &change.old, &change.new, language, needle);
        }
        if super::tool_card::subagent_button(ui, call) {
            self.events.push(CardEvent::OpenSubagent(index));
        }
        if self.is_in_flight(index) {
            dim(ui, "No result yet");
        } else if !decoded.text.is_empty() {
            result(ui, &decoded.text);
        } else if call.images.is_empty() {
            dim(ui, "No text in the result");
        }
    }
}
