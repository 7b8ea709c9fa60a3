//! How a block looks on a card of its own, and what all blocks share.

use std::sync::Arc;

use egui::{Color32, CursorIcon, Rect, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use foldhash::HashSet;

use super::picks;
use crate::app::env::Env;
use crate::app::session::Loaded;
use crate::app::session::find::Find;
use crate::app::session::pictures::Pictures;
use crate::app::session::preview::Preview;
use crate::app::session::remains::Remains;
use crate::app::session::texts::{Decoded, Texts};
use crate::app::session::verdict::{self, Tone};
use crate::app::session::wish::{Pick, Wish};
use crate::app::syntax;
use crate::catalog::Needle;
use crate::model::Content;
use crate::plan::Fate;
use crate::text;
use crate::tokens::Ledger;
use crate::ui::theme::{Theme, bold, sans};
use crate::ui::widgets::{self, Piece, code_block, dim, figure, label, line, markdown_ui, sides_in, striped_card};

/// The space below a card.
pub const GAP: f32 = 8.0;
/// A summary that is larger than this is not decoded in a frame.
pub const PREVIEWED_BYTES: usize = 256 << 10;
/// A text folds to so many bytes and lines once it has twice as many.
const FOLDED: (usize, usize) = (500, 6);

/// What the reader did in a row.
pub enum Event {
    Fold(usize),
    Pick(Pick, usize),
}

pub struct Cards<'a> {
    pub loaded: &'a Loaded,
    pub ledger: &'a Ledger,
    pub preview: Option<&'a Preview>,
    pub wish: &'a Wish,
    pub texts: &'a mut Texts,
    pub pictures: &'a Pictures,
    pub unfolded: &'a HashSet<usize>,
    pub find: Option<&'a Find>,
    /// The block that keys act on.
    pub current: Option<usize>,
    pub env: &'a Env,
    pub events: Vec<Event>,
}

/// A block's first line.
pub struct Head<'a> {
    pub index: usize,
    /// What a screen reader calls it.
    pub name: &'a str,
    pub height: f32,
    pub folds: bool,
}

impl<'a> Cards<'a> {
    pub fn fate(&self, index: usize) -> &'a Fate {
        self.preview.map_or(&Fate::Keep, |preview| &preview.plan.fates[index])
    }

    pub fn marks(&self) -> Option<&'a Needle> {
        self.find?.needle.as_ref()
    }

    pub fn decoded(&mut self, index: usize) -> Option<Arc<Decoded>> {
        self.texts.get(&self.loaded.conversation, index, &self.env.workers)
    }

    pub fn remains(&self, index: usize) -> Option<Arc<Remains>> {
        self.preview?.remains(self.loaded, index, &self.env.workers)
    }

    /// `4.1k`, or `4.1k › 24` where the clone differs.
    pub fn cost(&self, blocks: impl Iterator<Item = usize> + Clone) -> String {
        let before = text::tokens(blocks.clone().map(|block| self.ledger.blocks[block]).sum());
        match self.preview {
            Some(preview) if blocks.clone().any(|block| self.fate(block).rule().is_some()) => {
                format!("{before} › {}", text::tokens(blocks.map(|block| preview.tokens(block..block + 1)).sum()))
            }
            _ => before,
        }
    }

    /// What the clone makes of a block, for a badge.
    pub fn verdict(&self, ui: &Ui, index: usize) -> Option<(String, Color32)> {
        let theme = Theme::of(ui);
        let picked = self.wish.picked(&self.loaded.conversation.blocks[index]);
        let (words, tone) = verdict::of(self.preview?, index, picked, self.remains(index).as_deref())?;
        let colour = match tone {
            Tone::Chosen => theme.user,
            Tone::Protection => theme.good,
            Tone::Saved => theme.warning,
            Tone::Lost => theme.danger,
            Tone::Neutral => theme.dim,
        };
        Some((words, colour))
    }

    /// Fades what follows, if the clone lacks the block.
    pub fn fade(&self, ui: &mut Ui, index: usize) {
        if !self.fate(index).survives() {
            ui.multiply_opacity(Theme::of(ui).removed_opacity);
        }
    }

    /// Draws a block's first line, with its cost and its buttons at the right. Returns the room that is left.
    pub fn head(&mut self, ui: &mut Ui, head: &Head, copied: Option<&str>) -> Rect {
        let theme = Theme::of(ui);
        let index = head.index;
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), head.height));
        let wide = rect.expand2(vec2(7.0, 0.0));
        let is_current = self.current == Some(index);
        let is_hovered = ui.rect_contains_pointer(wide);
        if is_current || (is_hovered && head.folds) {
            ui.painter().rect_filled(
                wide,
                4,
                if is_current { theme.panel.lerp_to_gamma(theme.selected, 0.55) } else { theme.raised },
            );
        }
        if head.folds {
            let response = ui.interact(rect, ui.make_persistent_id("fold"), Sense::click());
            let is_open = self.unfolded.contains(&index);
            response.widget_info(|| WidgetInfo::selected(Role::Button, true, is_open, head.name));
            widgets::triangle(
                ui,
                rect.left_center() + vec2(4.0, 0.0),
                if is_open { Vec2::DOWN } else { Vec2::RIGHT },
                theme.faint,
            );
            widgets::focus_ring(ui, &response, wide);
            self.events.extend(picks::pressed_on(&response).map(|pick| Event::Pick(pick, index)));
            if response.on_hover_cursor(CursorIcon::PointingHand).clicked() {
                self.events.push(Event::Fold(index));
            }
        }
        let is_offered =
            (is_hovered || (is_current && self.preview.is_some())) && self.wish.can_pick(self.loaded, index);
        let picked = self.preview.and(self.wish.picked(&self.loaded.conversation.blocks[index]));
        let (room, clicked) = sides_in(
            ui,
            rect,
            |ui| ui.max_rect(),
            |ui| {
                figure(ui, self.cost(index..index + 1));
                if let Some(text) = copied.filter(|text| !text.is_empty()) {
                    widgets::copy_button(ui, "text", || text.to_owned());
                }
                if is_offered { picks::buttons(ui, &picks::ALL, picked, head.name) } else { None }
            },
        );
        self.events.extend(clicked.map(|pick| Event::Pick(pick, index)));
        room.with_min_x(room.left() + if head.folds { 16.0 } else { 0.0 })
    }

    /// A card's title, its verdict, and a few words after them.
    pub fn title(&mut self, ui: &mut Ui, head: &Head, colour: Color32, remark: &str, copied: Option<&str>) {
        let room = self.head(ui, head, copied);
        let verdict = self.verdict(ui, head.index);
        let mut ui = widgets::cell(ui, room, egui::Align::Min);
        label(&mut ui, head.name, bold(13.0), colour);
        if let Some((words, colour)) = verdict {
            widgets::badge(&mut ui, &words, colour);
        }
        if !remark.is_empty() && ui.available_width() > 30.0 {
            let dim = Theme::of(&ui).dim;
            line(&mut ui, remark, sans(12.5), dim);
        }
    }

    /// The text around the block's match, where its first lines would not show that.
    pub fn quote(&self, ui: &mut Ui, index: usize) {
        if let Some(quote) = self.find.and_then(|find| find.match_in(index)?.quote.as_ref()) {
            let theme = Theme::of(ui);
            ui.add_space(4.0);
            widgets::notice(ui, theme.faint, |ui| widgets::typed_ui(ui, quote, theme.dim, self.marks()));
            ui.add_space(4.0);
        }
    }

    /// Draws the start of a long text until its block is opened.
    pub fn folded(&mut self, ui: &mut Ui, index: usize, whole: &str, draw: impl FnOnce(&mut Ui, &str)) {
        let (bytes, lines) = FOLDED;
        let is_long = whole.len() > 2 * bytes || whole.lines().nth(2 * lines).is_some();
        let is_open = self.unfolded.contains(&index);
        if is_long && !is_open {
            let start = whole.get(..whole.floor_char_boundary(bytes)).unwrap_or_default();
            let start: String = start.split_inclusive('\n').take(lines).collect();
            draw(ui, &format!("{} …", start.trim_end()));
        } else {
            draw(ui, whole);
        }
        if is_long {
            ui.add_space(5.0);
            let name =
                if is_open { "Show less".to_owned() } else { format!("Show all {}", text::bytes(whole.len() as u64)) };
            if widgets::link(ui, &name, sans(12.5), Theme::of(ui).user).clicked() {
                self.events.push(Event::Fold(index));
            }
        }
    }

    pub fn card(&mut self, ui: &mut Ui, index: usize) {
        let theme = Theme::of(ui);
        let block = &self.loaded.conversation.blocks[index];
        let own = &self.loaded.names[index];
        let (name, colour, folds) = match &block.content {
            Content::Tool(call) => return self.special(ui, index, call),
            Content::Prompt(_) => ("You", theme.user, false),
            Content::Interjection(_) => ("You, while it worked", theme.user, false),
            Content::Reply(_) => ("Assistant", theme.assistant, false),
            Content::Notice(_) => ("Error", theme.danger, false),
            Content::Image(_) => ("Picture", theme.user, false),
            _ => (own.kind.as_str(), theme.block(block), true),
        };
        striped_card(ui, colour, Piece::Whole, |ui| {
            let is_open = !folds || self.unfolded.contains(&index);
            let decoded = if is_open { self.decoded(index) } else { None };
            let remark = if is_open && !matches!(block.content, Content::Image(_) | Content::Injected { .. }) {
                ""
            } else {
                &own.what
            };
            let copied = decoded.as_ref().map(|decoded| decoded.text.as_str());
            self.title(ui, &Head { index, name, height: 22.0, folds }, colour, remark, copied);
            self.fade(ui, index);
            if !block.images().is_empty() {
                self.pictures(ui, index);
            } else if is_open {
                self.quote(ui, index);
                ui.add_space(4.0);
                match decoded {
                    Some(decoded) => self.body(ui, index, &decoded),
                    None => _ = dim(ui, "Reading…"),
                }
            }
        });
        ui.add_space(GAP);
    }

    fn body(&mut self, ui: &mut Ui, index: usize, decoded: &Decoded) {
        let whole = decoded.text.as_str();
        let theme = Theme::of(ui);
        let content = &self.loaded.conversation.blocks[index].content;
        let marks = self.marks();
        let name = &self.loaded.names[index];
        let language = if name.is_file { syntax::language_of(&name.what) } else { "" };
        let prose = |ui: &mut Ui, text: &str, colour| match content {
            _ if text.trim().is_empty() => _ = dim(ui, "No text was stored."),
            Content::Injected { .. } | Content::Opaque(_) => code_block(ui, "text", text, language, marks),
            Content::Prompt(_) | Content::Interjection(_) | Content::Notice(_) => {
                widgets::typed_ui(ui, text, colour, marks);
            }
            _ => markdown_ui(ui, text, colour, marks),
        };
        match (self.fate(index), content) {
            (Fate::Replace { text, .. }, _) if text.stored().len() < PREVIEWED_BYTES => {
                match self.remains(index) {
                    Some(remains) => super::calls::remains_ui(ui, &remains, |ui, text| prose(ui, text, theme.text)),
                    None => prose(ui, &text.get(), theme.text),
                }
                ui.add_space(6.0);
                if widgets::disclosure(ui, "Original", false) {
                    prose(ui, whole, theme.dim);
                }
            }
            (_, Content::Prompt(_) | Content::Interjection(_)) => {
                self.folded(ui, index, whole, |ui, text| prose(ui, text, theme.text));
            }
            _ if let Some(report) = &decoded.late_report => markdown_ui(ui, report, theme.text, marks),
            (_, Content::Thinking(_)) => prose(ui, whole, theme.dim),
            _ => prose(ui, whole, theme.text),
        }
    }
}
