//! How each block looks, and what the plan makes of it.

use std::ops::Range;
use std::sync::Arc;

use egui::{Color32, CursorIcon, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use foldhash::HashSet;

use crate::app::job::Workers;
use crate::app::session::Loaded;
use crate::app::session::texts::{self, Decoded, Texts};
use crate::catalog::Needle;
use crate::model::{ActionKind, Content, ToolCall};
use crate::plan::{Fate, Plan, Rule};
use crate::text;
use crate::tokens::{Category, Ledger};
use crate::ui::theme::{Theme, bold, mono, sans};
use crate::ui::widgets::{self, Piece, code_block, dim, figure, label, line, markdown_ui, sides, striped_card};

/// The space below a card.
const GAP: f32 = 8.0;
/// A stub or a summary that is larger than this is not decoded in a frame.
const PREVIEWED_BYTES: usize = 256 << 10;

pub struct Cards<'a> {
    pub loaded: &'a Loaded,
    pub ledger: &'a Ledger,
    pub plan: Option<&'a Plan>,
    pub texts: &'a mut Texts,
    pub unfolded: &'a mut HashSet<usize>,
    pub marks: Option<&'a Needle>,
    pub workers: &'a Workers,
}

fn fate_word(fate: &Fate) -> &'static str {
    match (fate, fate.rule()) {
        (Fate::Keep, _) => "",
        (Fate::Gone, _) => "not in the context",
        (Fate::Drop(Rule::Summaries), _) => "covered by the summary below",
        (Fate::Drop(_), _) => "removed in the clone",
        (_, Some(Rule::ObsoleteReads)) => "read or written again later",
        (_, Some(Rule::Images)) => "image removed",
        (Fate::Stub { .. }, _) => "stubbed",
        (Fate::Replace { .. }, _) => "summarised",
    }
}

impl<'a> Cards<'a> {
    fn fate(&self, index: usize) -> &'a Fate {
        self.plan.map_or(&Fate::Keep, |plan| &plan.fates[index])
    }

    fn decoded(&mut self, index: usize) -> Option<Arc<Decoded>> {
        self.texts.get(&self.loaded.conversation, index, self.workers)
    }

    /// `4.1k`, or `4.1k › 24` where the clone differs.
    fn cost(&self, blocks: Range<usize>) -> String {
        let before = text::tokens(self.ledger.blocks[blocks.clone()].iter().sum());
        let changed = self.plan.filter(|plan| plan.fates[blocks.clone()].iter().any(|fate| fate.rule().is_some()));
        changed.map_or(before.clone(), |plan| {
            format!("{before} › {}", text::tokens(plan.forecast.blocks[blocks].iter().sum()))
        })
    }

    /// A line that opens and closes a block. Returns whether it is open.
    fn fold(&mut self, ui: &mut Ui, index: usize, name: &str, height: f32) -> bool {
        let rect = egui::Rect::from_min_size(ui.cursor().min, vec2(ui.available_width(), height));
        let response =
            ui.interact(rect, ui.make_persistent_id("fold"), Sense::click()).on_hover_cursor(CursorIcon::PointingHand);
        if response.clicked() && !self.unfolded.remove(&index) {
            self.unfolded.insert(index);
        }
        let open = self.unfolded.contains(&index);
        response.widget_info(|| WidgetInfo::selected(Role::Button, true, open, name));
        let theme = Theme::of(ui);
        if response.hovered() {
            ui.painter().rect_filled(rect.expand2(vec2(6.0, 0.0)), 4, theme.raised);
        }
        widgets::triangle(
            ui,
            rect.left_center() + vec2(4.0, 0.0),
            if open { Vec2::DOWN } else { Vec2::RIGHT },
            theme.faint,
        );
        widgets::focus_ring(ui, &response, rect.expand2(vec2(6.0, 0.0)));
        open
    }

    pub fn card(&mut self, ui: &mut Ui, index: usize) {
        let (theme, block, fate) = (Theme::of(ui), &self.loaded.conversation.blocks[index], self.fate(index));
        let own = theme.category(Category::of(block));
        let (name, colour, folds) = match &block.content {
            Content::Prompt(_) => ("You".to_owned(), own, false),
            Content::Interjection(_) => ("You, while it worked".to_owned(), own, false),
            Content::Reply(_) => ("Assistant".to_owned(), own, false),
            Content::Notice(_) => ("Error".to_owned(), theme.danger, false),
            Content::Image(image) => (
                image.pixels.map_or("Attachment".to_owned(), |(width, height)| format!("Image, {width} × {height}")),
                own,
                false,
            ),
            Content::Thinking(_) => ("Thinking".to_owned(), own, true),
            Content::Injected { label, .. } => ((*label).to_owned(), theme.dim, true),
            Content::Summary(_) => ("Compaction summary".to_owned(), theme.warning, true),
            Content::Tool(_) | Content::Opaque(_) => ("Other content".to_owned(), own, true),
        };
        ui.scope(|ui| {
            ui.multiply_opacity(if fate.survives() { 1.0 } else { 0.5 });
            striped_card(ui, colour, Piece::Whole, |ui| {
                let open = !folds || self.fold(ui, index, &name, 20.0);
                let decoded = open.then(|| self.decoded(index)).flatten();
                let title = |ui: &mut Ui| {
                    ui.add_space(if folds { 16.0 } else { 0.0 });
                    label(ui, &name, bold(13.0), colour);
                    line(ui, fate_word(fate), sans(12.5), theme.dim);
                };
                sides(ui, 20.0, title, |ui| {
                    figure(ui, self.cost(index..index + 1));
                    if let Some(decoded) = decoded.as_ref().filter(|decoded| !decoded.text.is_empty()) {
                        widgets::copy_button(ui, "text", || decoded.text.clone());
                    }
                });
                if open && !matches!(block.content, Content::Image(_)) {
                    ui.add_space(4.0);
                    self.body(ui, index, decoded.as_deref());
                }
            });
        });
        ui.add_space(GAP);
    }

    fn body(&mut self, ui: &mut Ui, index: usize, decoded: Option<&Decoded>) {
        let (theme, content) = (Theme::of(ui), &self.loaded.conversation.blocks[index].content);
        let Some(decoded) = decoded else {
            dim(ui, "Reading…");
            return;
        };
        let prose = |ui: &mut Ui, text: &str, colour| match content {
            _ if text.trim().is_empty() => _ = dim(ui, "No text was stored."),
            Content::Injected { .. } | Content::Opaque(_) => code_block(ui, "text", text, self.marks),
            Content::Prompt(_) | Content::Interjection(_) | Content::Notice(_) => {
                widgets::typed_ui(ui, text, colour, self.marks);
            }
            _ => markdown_ui(ui, text, colour, self.marks),
        };
        match self.fate(index) {
            Fate::Replace { text, .. } if text.stored().len() < PREVIEWED_BYTES => {
                prose(ui, &text.get(), theme.text);
                ui.add_space(6.0);
                if widgets::disclosure(ui, "Original", false) {
                    prose(ui, &decoded.text, theme.dim);
                }
            }
            _ => prose(ui, &decoded.text, if matches!(content, Content::Thinking(_)) { theme.dim } else { theme.text }),
        }
    }

    pub fn calls_heading(&self, ui: &mut Ui, blocks: Range<usize>) {
        let theme = Theme::of(ui);
        striped_card(ui, theme.tool, Piece::Top, |ui| {
            let title = |ui: &mut Ui| label(ui, text::count(blocks.len(), "tool call"), bold(13.0), theme.tool);
            sides(ui, 22.0, title, |ui| figure(ui, self.cost(blocks.clone())));
        });
    }

    pub fn call(&mut self, ui: &mut Ui, index: usize, last: bool) {
        let (theme, block, fate) = (Theme::of(ui), &self.loaded.conversation.blocks[index], self.fate(index));
        let Some(call) = block.tool() else { return };
        striped_card(ui, theme.tool, if last { Piece::Bottom } else { Piece::Middle }, |ui| {
            ui.multiply_opacity(if fate.survives() { 1.0 } else { 0.5 });
            let (name, target) =
                (text::one_line(&call.name, 36), text::one_line(self.loaded.relative(&call.action().target), 200));
            let open = self.fold(ui, index, &format!("{name} {target}"), 24.0);
            let remark = self.remark(ui, index, call);
            let what = |ui: &mut Ui| {
                ui.add_space(16.0);
                label(ui, format!("{name:<5}"), mono(12.0), theme.tool);
                ui.scope(|ui| {
                    ui.set_max_width(
                        ui.available_width() - (remark.0.len() as f32 * 6.5).min(ui.available_width() * 0.4),
                    );
                    line(ui, target, mono(12.0), theme.text);
                });
                line(ui, &remark.0, sans(12.5), remark.1);
            };
            sides(ui, 24.0, what, |ui| {
                label(ui, format!("{:>11}", self.cost(index..index + 1)), mono(12.0), theme.text);
                let largest =
                    self.loaded.counted(self.ledger.estimator).largest.first().map_or(1, |&at| self.ledger.blocks[at]);
                widgets::gauge(ui, 56.0, self.ledger.blocks[index] as f32 / largest.max(1) as f32, theme.tool);
            });
            if open {
                ui.add_space(4.0);
                ui.spacing_mut().item_spacing.y = 6.0;
                self.details(ui, index, call);
                ui.add_space(2.0);
            }
        });
        ui.add_space(if last { GAP } else { 0.0 });
    }

    /// The one thing most worth saying of a call.
    fn remark(&mut self, ui: &Ui, index: usize, call: &ToolCall) -> (String, Color32) {
        let (theme, fate) = (Theme::of(ui), fate_word(self.fate(index)));
        match call.action().kind {
            _ if call.failed => (format!("failed  {fate}"), theme.danger),
            _ if !fate.is_empty() => (fate.to_owned(), theme.dim),
            _ if !call.subagent.is_empty() => {
                (format!("subagent, {}", text::count(call.subagent.len(), "step")), theme.dim)
            }
            _ if !self.loaded.conversation.blocks[index].sent => ("not sent to the model".to_owned(), theme.dim),
            ActionKind::Edit if call.input.stored().len() < 4096 => {
                let stat = |decoded: Arc<Decoded>| match decoded.changes.as_slice() {
                    [change] => widgets::diff_stat(ui, &change.old, &change.new),
                    _ => None,
                };
                (self.decoded(index).and_then(stat).unwrap_or_default(), theme.dim)
            }
            _ => (String::new(), theme.dim),
        }
    }

    fn details(&mut self, ui: &mut Ui, index: usize, call: &ToolCall) {
        let caption = |ui: &mut Ui, text: &str| _ = label(ui, text, sans(11.5), Theme::of(ui).dim);
        if let Fate::Stub { input, output, .. } = self.fate(index) {
            let small = |text: &&crate::model::Text| text.stored().len() < PREVIEWED_BYTES;
            let input = input.as_ref().filter(small).map(|input| texts::arguments(&input.get()));
            caption(ui, "In the clone");
            input.iter().for_each(|input| code_block(ui, "shortened arguments", input, self.marks));
            output.iter().filter(small).for_each(|output| code_block(ui, "stub", &output.get(), self.marks));
            if !widgets::disclosure(ui, "Original", false) {
                return;
            }
        }
        let Some(decoded) = self.decoded(index) else {
            dim(ui, "Reading…");
            return;
        };
        if decoded.changes.is_empty() {
            code_block(ui, "arguments", &decoded.arguments, self.marks);
        }
        decoded.changes.iter().for_each(|change| widgets::diff_ui(ui, &change.old, &change.new));
        if !decoded.subagent.is_empty() && widgets::disclosure(ui, "What the subagent did", false) {
            code_block(ui, "subagent's steps", &decoded.subagent, self.marks);
        }
        let images = if call.images.is_empty() {
            String::new()
        } else {
            format!(", with {}", text::count(call.images.len(), "image"))
        };
        caption(ui, &format!("{}{images}", if decoded.text.is_empty() { "No text in the result" } else { "Result" }));
        if !decoded.text.is_empty() {
            code_block(ui, "result", &decoded.text, self.marks);
        }
    }
}
