//! How a block looks on a card of its own, and what all blocks share.

use std::sync::Arc;

use egui::{Color32, CursorIcon, Rect, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use foldhash::HashSet;

use super::choice_buttons;
use crate::app::env::AppEnv;
use crate::app::session::LoadedSession;
use crate::app::session::choices::{BlockChoice, CloneChoices};
use crate::app::session::fate_badge::{self, BadgeTone};
use crate::app::session::find::FindBar;
use crate::app::session::kept_lines::KeptLines;
use crate::app::session::pictures::PictureCache;
use crate::app::session::preview::ClonePreview;
use crate::app::session::texts::{DecodedBlock, TextCache};
use crate::app::syntax;
use crate::catalog::Needle;
use crate::model::{BlockIndex, Content};
use crate::plan::Fate;
use crate::text;
use crate::tokens::Ledger;
use crate::ui::theme::{UiTheme, bold, sans};
use crate::ui::widgets::{
    self, CardSegment, code_block, dim, figure, label, line, markdown_ui, sides_in, striped_card,
};

/// The space below a card.
pub const GAP: f32 = 8.0;
/// A summary that is larger than this is not decoded in a frame.
pub const PREVIEWED_BYTES: usize = 256 << 10;
// A text folds to this many bytes and lines once it has twice as many.
const FOLDED_BYTES: usize = 500;
const FOLDED_LINES: usize = 6;

/// What the reader did in a row.
pub enum CardEvent {
    Fold(BlockIndex),
    Choose(BlockChoice, BlockIndex),
    /// Go to another block.
    Show(BlockIndex),
    /// Start or stop undoing the session's compactions.
    ToggleUndo,
    /// Open the work of the subagent that a call started.
    OpenSubagent(BlockIndex),
}

/// Draws the transcript's rows for one frame, and gathers what the reader did in them.
pub struct CardRenderer<'a> {
    pub loaded: &'a LoadedSession,
    pub ledger: &'a Ledger,
    pub preview: Option<&'a ClonePreview>,
    pub choices: &'a CloneChoices,
    pub texts: &'a mut TextCache,
    pub pictures: &'a PictureCache,
    pub unfolded: &'a HashSet<BlockIndex>,
    pub find: Option<&'a FindBar>,
    /// The block that keys act on.
    pub current: Option<BlockIndex>,
    pub env: &'a AppEnv,
    pub events: Vec<CardEvent>,
}

/// A block's first line.
pub struct BlockHeader<'a> {
    pub index: BlockIndex,
    /// What a screen reader calls it.
    pub name: &'a str,
    pub height: f32,
    pub folds: bool,
}

impl<'a> CardRenderer<'a> {
    pub fn fate(&self, index: BlockIndex) -> &'a Fate {
        self.preview.map_or(&Fate::Keep, |preview| &preview.plan.fates[index])
    }

    /// Whether the block is a call that the client is still carrying out.
    pub fn is_in_flight(&self, index: BlockIndex) -> bool {
        self.loaded.conversation.is_in_flight(index)
    }

    pub fn search_needle(&self) -> Option<&'a Needle> {
        self.find?.needle.as_ref()
    }

    pub fn decoded(&mut self, index: BlockIndex) -> Option<Arc<DecodedBlock>> {
        self.texts.get(&self.loaded.conversation, index, &self.env.workers)
    }

    pub fn kept_lines(&self, index: BlockIndex) -> Option<Arc<KeptLines>> {
        self.preview?.kept_lines(self.loaded, index, &self.env.workers)
    }

    /// `4.1k`, or `4.1k › 24` where the clone differs.
    pub fn cost(&self, blocks: impl Iterator<Item = BlockIndex> + Clone) -> String {
        let before = text::tokens(blocks.clone().map(|block| self.ledger.blocks[block]).sum());
        match self.preview {
            Some(preview) if blocks.clone().any(|block| self.fate(block).rule().is_some()) => {
                format!("{before} › {}", text::tokens(blocks.map(|block| preview.tokens(block..block.next())).sum()))
            }
            _ => before,
        }
    }

    /// What the clone makes of a block, for a badge.
    pub fn fate_badge(&self, ui: &Ui, index: BlockIndex) -> Option<(String, Color32)> {
        let theme = UiTheme::current(ui);
        let chosen = self.choices.choice_for(&self.loaded.conversation.blocks[index]);
        let (words, tone) = fate_badge::for_block(self.preview?, index, chosen, self.kept_lines(index).as_deref())?;
        let colour = match tone {
            BadgeTone::Chosen => theme.user,
            BadgeTone::Protected => theme.good,
            BadgeTone::Saved => theme.warning,
            BadgeTone::Lost => theme.danger,
            BadgeTone::Neutral => theme.dim,
        };
        Some((words, colour))
    }

    /// Fades what follows, if the clone lacks the block.
    pub fn fade(&self, ui: &mut Ui, index: BlockIndex) {
        if !self.fate(index).survives() {
            ui.multiply_opacity(UiTheme::current(ui).removed_opacity);
        }
    }

    /// Draws a block's first line, with its cost and its buttons at the right. Returns the room that is left.
    pub fn header_ui(&mut self, ui: &mut Ui, header: &BlockHeader, copied: Option<&str>) -> Rect {
        let theme = UiTheme::current(ui);
        let index = header.index;
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), header.height));
        let wide = rect.expand2(vec2(7.0, 0.0));
        let is_current = self.current == Some(index);
        let is_hovered = widgets::is_row_hovered(ui, wide);
        if is_current || (is_hovered && header.folds) {
            ui.painter().rect_filled(
                wide,
                4,
                if is_current { theme.panel.lerp_to_gamma(theme.selected, 0.55) } else { theme.raised },
            );
        }
        if header.folds {
            let response = ui.interact(rect, ui.make_persistent_id("fold"), Sense::click());
            let is_open = self.unfolded.contains(&index);
            response.widget_info(|| WidgetInfo::selected(Role::Button, true, is_open, header.name));
            widgets::triangle(
                ui,
                rect.left_center() + vec2(4.0, 0.0),
                if is_open { Vec2::DOWN } else { Vec2::RIGHT },
                theme.faint,
            );
            widgets::focus_ring(ui, &response, wide);
            self.events.extend(choice_buttons::pressed_on(&response).map(|choice| CardEvent::Choose(choice, index)));
            if response.on_hover_cursor(CursorIcon::PointingHand).clicked() {
                self.events.push(CardEvent::Fold(index));
            }
        }
        let is_offered =
            (is_hovered || (is_current && self.preview.is_some())) && self.choices.can_choose(self.loaded, index);
        let chosen = self.preview.and(self.choices.choice_for(&self.loaded.conversation.blocks[index]));
        let (room, clicked) = sides_in(
            ui,
            rect,
            |ui| ui.max_rect(),
            |ui| {
                figure(ui, self.cost(std::iter::once(index)));
                if let Some(text) = copied.filter(|text| !text.is_empty()) {
                    widgets::copy_button(ui, "text", || text.to_owned());
                }
                if is_offered { choice_buttons::buttons(ui, &choice_buttons::ALL, chosen, header.name) } else { None }
            },
        );
        self.events.extend(clicked.map(|choice| CardEvent::Choose(choice, index)));
        room.with_min_x(room.left() + if header.folds { 16.0 } else { 0.0 })
    }

    /// A card's title, its fate's badge, and a few words after them.
    pub fn title(&mut self, ui: &mut Ui, header: &BlockHeader, colour: Color32, remark: &str, copied: Option<&str>) {
        let room = self.header_ui(ui, header, copied);
        let fate_badge = self.fate_badge(ui, header.index);
        let mut ui = widgets::cell(ui, room, egui::Align::Min);
        label(&mut ui, header.name, bold(13.0), colour);
        if let Some((words, colour)) = fate_badge {
            widgets::badge(&mut ui, &words, colour);
        }
        if !remark.is_empty() && ui.available_width() > 30.0 {
            let dim = UiTheme::current(&ui).dim;
            line(&mut ui, remark, sans(12.5), dim);
        }
    }

    /// The text around the block's match, where its first lines would not show that.
    pub fn quote(&self, ui: &mut Ui, index: BlockIndex) {
        if let Some(quote) = self.find.and_then(|find| find.match_in(index)?.quote.as_ref()) {
            let theme = UiTheme::current(ui);
            ui.add_space(4.0);
            widgets::notice(ui, theme.faint, |ui| widgets::plain_text_ui(ui, quote, theme.dim, self.search_needle()));
            ui.add_space(4.0);
        }
    }

    /// Draws the start of a long text until its block is opened.
    pub fn folded(&mut self, ui: &mut Ui, index: BlockIndex, whole: &str, draw: impl FnOnce(&mut Ui, &str)) {
        let is_long = whole.len() > 2 * FOLDED_BYTES || whole.lines().nth(2 * FOLDED_LINES).is_some();
        let is_open = self.unfolded.contains(&index);
        if is_long && !is_open {
            let start = whole.get(..whole.floor_char_boundary(FOLDED_BYTES)).unwrap_or_default();
            let start: String = start.split_inclusive('\n').take(FOLDED_LINES).collect();
            draw(ui, &format!("{} …", start.trim_end()));
        } else {
            draw(ui, whole);
        }
        if is_long {
            ui.add_space(5.0);
            let name =
                if is_open { "Show less".to_owned() } else { format!("Show all {}", text::bytes(whole.len() as u64)) };
            if widgets::link(ui, &name, sans(12.5), UiTheme::current(ui).user).clicked() {
                self.events.push(CardEvent::Fold(index));
            }
        }
    }

    pub fn card(&mut self, ui: &mut Ui, index: BlockIndex) {
        let theme = UiTheme::current(ui);
        let block = &self.loaded.conversation.blocks[index];
        let own = &self.loaded.labels[index];
        if let Some(compaction) = self.loaded.compactions.get(&index) {
            return self.compaction_card(ui, index, compaction);
        }
        let (name, colour, folds) = match &block.content {
            Content::Tool(call) => return self.tool_card_ui(ui, index, call),
            Content::Prompt(_) => ("You", theme.user, false),
            Content::Interjection(_) => ("You, while it worked", theme.user, false),
            Content::Reply(_) => ("Assistant", theme.assistant, false),
            Content::Notice(_) => ("Error", theme.danger, false),
            Content::Image(_) => (own.kind.as_str(), theme.user, false),
            _ => (own.kind.as_str(), theme.block(block), true),
        };
        striped_card(ui, colour, CardSegment::Whole, |ui| {
            let is_open = !folds || self.unfolded.contains(&index);
            let decoded = if is_open { self.decoded(index) } else { None };
            let remark = if is_open && !matches!(block.content, Content::Image(_) | Content::Injected { .. }) {
                ""
            } else {
                &own.subject
            };
            let copied = decoded.as_ref().map(|decoded| decoded.text.as_str());
            self.title(ui, &BlockHeader { index, name, height: 22.0, folds }, colour, remark, copied);
            self.fade(ui, index);
            if !block.images().is_empty() {
                self.pictures(ui, index);
            } else if is_open {
                self.quote(ui, index);
                ui.add_space(4.0);
                match decoded {
                    Some(decoded) => self.body(ui, index, &decoded),
                    None => {
                        dim(ui, "Reading…");
                    }
                }
            }
        });
        ui.add_space(GAP);
    }

    pub fn body(&mut self, ui: &mut Ui, index: BlockIndex, decoded: &DecodedBlock) {
        let whole = decoded.text.as_str();
        let theme = UiTheme::current(ui);
        let content = &self.loaded.conversation.blocks[index].content;
        let needle = self.search_needle();
        let name = &self.loaded.labels[index];
        let language = if name.is_file { syntax::language_of(&name.subject) } else { "" };
        let prose = |ui: &mut Ui, text: &str, colour| match content {
            _ if text.trim().is_empty() => {
                dim(ui, "No text was stored.");
            }
            Content::Injected { .. } | Content::Opaque(_) => code_block(ui, "text", text, language, needle),
            Content::Prompt(_) | Content::Interjection(_) | Content::Notice(_) => {
                widgets::plain_text_ui(ui, text, colour, needle);
            }
            _ => markdown_ui(ui, text, colour, needle),
        };
        match (self.fate(index), content) {
            (Fate::Replace { text, .. }, _) if text.stored().len() < PREVIEWED_BYTES => {
                match self.kept_lines(index) {
                    Some(kept_lines) => {
                        super::calls::kept_lines_ui(ui, &kept_lines, |ui, text| prose(ui, text, theme.text));
                    }
                    None => prose(ui, &text.get(), theme.text),
                }
                ui.add_space(6.0);
                if widgets::disclosure(ui, "Original") {
                    prose(ui, whole, theme.dim);
                }
            }
            (_, Content::Prompt(_) | Content::Interjection(_)) => {
                self.folded(ui, index, whole, |ui, text| prose(ui, text, theme.text));
            }
            _ if let Some(report) = &decoded.late_report => markdown_ui(ui, report, theme.text, needle),
            (_, Content::Thinking(_)) => prose(ui, whole, theme.dim),
            _ => prose(ui, whole, theme.text),
        }
    }
}
