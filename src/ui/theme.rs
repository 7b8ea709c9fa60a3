//! Colours named by purpose, the fonts, and the egui style built from them.

use std::sync::{Arc, LazyLock};

use egui::{Color32, CornerRadius, FontData, FontFamily, FontId, Margin, Shadow, Stroke, TextStyle, Ui, vec2};

use crate::app::fullness::NEARLY_FULL;
use crate::app::syntax::Syntax;
use crate::model::{Block, Content};
use crate::tokens::Category;

/// The corner radius of controls and cards.
pub const RADIUS: u8 = 6;
/// The height of buttons and fields.
pub const CONTROL_HEIGHT: f32 = 28.0;
/// About 90 characters of prose.
pub const PROSE_WIDTH: f32 = 720.0;

/// Every colour of the window.
pub struct UiTheme {
    /// The window's background, and the inside of fields.
    pub base: Color32,
    /// Bars, cards and dialogs: one step up.
    pub panel: Color32,
    /// Buttons and hovered rows: two steps up.
    pub raised: Color32,
    /// Outlines, and the empty part of bars.
    pub border: Color32,
    /// Prose and titles.
    pub text: Color32,
    /// Labels and secondary figures.
    pub dim: Color32,
    /// Hints, and what a clone leaves out.
    pub faint: Color32,
    /// The main action, and focus.
    pub accent: Color32,
    /// Behind whatever is selected.
    pub selected: Color32,
    /// Behind a search match.
    pub mark: Color32,
    /// The system prompt and tool definitions.
    pub fixed: Color32,
    pub user: Color32,
    /// What a client adds on the user's side.
    pub injected: Color32,
    pub assistant: Color32,
    pub thinking: Color32,
    pub tool: Color32,
    pub good: Color32,
    pub warning: Color32,
    pub danger: Color32,
    /// Of the text of what a clone leaves out.
    pub removed_opacity: f32,
}

const fn rgb(hex: u32) -> Color32 {
    let [_, r, g, b] = hex.to_be_bytes();
    Color32::from_rgb(r, g, b)
}

static DARK: UiTheme = UiTheme {
    base: rgb(0x121318),
    panel: rgb(0x1a1c23),
    raised: rgb(0x23262f),
    border: rgb(0x30343f),
    text: rgb(0xe8eaf0),
    dim: rgb(0x9ba1b1),
    faint: rgb(0x767d8f),
    accent: rgb(0x4472ee),
    selected: rgb(0x293a68),
    mark: rgb(0x66521a),
    fixed: rgb(0x5c667c),
    user: rgb(0x5c9df5),
    assistant: rgb(0x4cc38a),
    thinking: rgb(0xb48cf2),
    tool: rgb(0xf0a04b),
    good: rgb(0x4cc38a),
    warning: rgb(0xe8b445),
    danger: rgb(0xf26d6d),
    injected: rgb(0x4fb6c6),
    removed_opacity: 0.7,
};

static LIGHT: UiTheme = UiTheme {
    base: rgb(0xf4f5f8),
    panel: rgb(0xffffff),
    raised: rgb(0xf0f2f6),
    border: rgb(0xd9dce4),
    text: rgb(0x191c24),
    dim: rgb(0x555c6d),
    faint: rgb(0x7a8192),
    accent: rgb(0x3563e0),
    selected: rgb(0xdae4fd),
    mark: rgb(0xffe58a),
    fixed: rgb(0x9aa3b5),
    user: rgb(0x2468d6),
    assistant: rgb(0x12844f),
    thinking: rgb(0x7f4bd6),
    tool: rgb(0xc4680a),
    good: rgb(0x12844f),
    warning: rgb(0xa86f00),
    danger: rgb(0xcf3535),
    injected: rgb(0xb83d8f),
    removed_opacity: 0.8,
};

impl UiTheme {
    /// The theme that `ui` is drawn in.
    pub fn current(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    /// The one colour of a kind of content, in the chart, the transcript and the preview.
    pub fn category(&self, category: Category) -> Color32 {
        match category {
            Category::User => self.user,
            Category::Assistant => self.assistant,
            Category::Thinking => self.thinking,
            Category::Tool => self.tool,
        }
    }

    /// The colour of a block's layer in the chart.
    pub fn block(&self, block: &Block) -> Color32 {
        match block.content {
            Content::Injected { .. } | Content::Summary(_) => self.injected,
            _ => self.category(Category::of(block)),
        }
    }

    pub fn syntax(&self, syntax: Syntax) -> Color32 {
        match syntax {
            Syntax::Keyword => self.thinking,
            Syntax::String => self.good,
            Syntax::Number => self.tool,
            Syntax::Function => self.user,
            Syntax::Type => self.injected,
            Syntax::Removed => self.danger,
            Syntax::Comment => self.dim,
            Syntax::LineNumber => self.faint,
        }
    }

    /// The colour for how full a session is, or `calm` while there is room.
    pub fn fullness_colour(&self, share: f32, calm: Color32) -> Color32 {
        match share {
            NEARLY_FULL.. => self.danger,
            0.7.. => self.warning,
            _ => calm,
        }
    }

    /// A faint wash of `colour` over a panel.
    pub fn tint(&self, colour: Color32) -> Color32 {
        self.panel.lerp_to_gamma(colour, 0.14)
    }

    fn apply(&self, style: &mut egui::Style) {
        style.text_styles = [
            (TextStyle::Small, sans(11.5)),
            (TextStyle::Body, sans(13.0)),
            (TextStyle::Button, sans(13.0)),
            (TextStyle::Heading, bold(17.0)),
            (TextStyle::Monospace, mono(12.0)),
        ]
        .into();
        style.drag_value_text_style = TextStyle::Monospace;
        style.interaction.selectable_labels = false;
        style.interaction.tooltip_delay = 0.35;

        let spacing = &mut style.spacing;
        spacing.item_spacing = vec2(8.0, 8.0);
        spacing.button_padding = vec2(11.0, 4.0);
        spacing.interact_size = vec2(CONTROL_HEIGHT, CONTROL_HEIGHT);
        spacing.menu_margin = Margin::same(8);
        spacing.tooltip_width = 420.0;
        spacing.scroll.bar_width = 8.0;
        spacing.scroll.floating_width = 4.0;
        spacing.scroll.dormant_handle_opacity = 0.25;

        let visuals = &mut style.visuals;
        let border = Stroke::new(1.0, self.border);
        let shadow = Color32::from_black_alpha(if visuals.dark_mode { 110 } else { 36 });
        visuals.panel_fill = self.base;
        visuals.window_fill = self.panel;
        visuals.window_stroke = border;
        visuals.window_corner_radius = CornerRadius::same(10);
        visuals.menu_corner_radius = CornerRadius::same(8);
        visuals.popup_shadow = Shadow { offset: [0, 6], blur: 20, spread: 0, color: shadow };
        visuals.extreme_bg_color = self.base;
        visuals.faint_bg_color = self.raised;
        visuals.weak_text_color = Some(self.faint);
        visuals.hyperlink_color = self.user;
        visuals.warn_fg_color = self.warning;
        visuals.error_fg_color = self.danger;
        visuals.selection.bg_fill = self.selected;
        visuals.selection.stroke = Stroke::new(1.0, self.text);
        visuals.text_cursor.stroke = Stroke::new(1.5, self.user);
        // A blinking cursor would repaint an idle window.
        visuals.text_cursor.blink = false;
        visuals.interact_cursor = Some(egui::CursorIcon::PointingHand);

        let widgets = &mut visuals.widgets;
        let hovered = self.raised.lerp_to_gamma(self.border, 0.6);
        for (state, fill, outline) in [
            (&mut widgets.noninteractive, self.panel, self.border),
            (&mut widgets.inactive, self.raised, self.border),
            (&mut widgets.hovered, hovered, self.border.lerp_to_gamma(self.faint, 0.5)),
            (&mut widgets.active, hovered, self.user),
            (&mut widgets.open, hovered, self.border),
        ] {
            state.bg_fill = fill;
            state.weak_bg_fill = fill;
            state.bg_stroke = Stroke::new(1.0, outline);
            state.fg_stroke = Stroke::new(1.0, self.text);
            state.corner_radius = CornerRadius::same(RADIUS);
            state.expansion = 0.0;
        }
    }
}

static BOLD: LazyLock<FontFamily> = LazyLock::new(|| FontFamily::Name("bold".into()));

/// The text font.
pub fn sans(size: f32) -> FontId {
    FontId::proportional(size)
}

/// The text font's semibold face.
pub fn bold(size: f32) -> FontId {
    FontId::new(size, BOLD.clone())
}

/// The font for ids, paths, code and figures.
pub fn mono(size: f32) -> FontId {
    FontId::monospace(size)
}

/// Installs the fonts and both styles.
pub fn install(ctx: &egui::Context) {
    let mut fonts = egui::FontDefinitions::default();
    let fallbacks = fonts.families.get(&FontFamily::Proportional).cloned().unwrap_or_default();
    let faces: [(&str, &'static [u8], FontFamily); 3] = [
        ("Inter", include_bytes!("../../assets/fonts/Inter-Regular.otf"), FontFamily::Proportional),
        ("Inter SemiBold", include_bytes!("../../assets/fonts/Inter-SemiBold.otf"), BOLD.clone()),
        // Its ligatures are removed (`pyftsubset --layout-features-=calt`), so that `--` and `!==` read as typed.
        ("JetBrains Mono", include_bytes!("../../assets/fonts/JetBrainsMono-Regular.ttf"), FontFamily::Monospace),
    ];
    for (name, bytes, family) in faces {
        fonts.font_data.insert(name.to_owned(), Arc::new(FontData::from_static(bytes)));
        let ours = [name, "Inter", "JetBrains Mono"].map(str::to_owned);
        let mut chain: Vec<String> = ours.into_iter().chain(fallbacks.iter().cloned()).collect();
        chain.dedup();
        fonts.families.insert(family, chain);
    }
    ctx.set_fonts(fonts);
    ctx.style_mut_of(egui::Theme::Dark, |style| DARK.apply(style));
    ctx.style_mut_of(egui::Theme::Light, |style| LIGHT.apply(style));
}
