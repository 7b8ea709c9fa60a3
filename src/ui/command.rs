//! Everything that has a key of its own. Keys, tooltips and the list in the settings all read this one table.

use egui::{Context, Id, Key, KeyboardShortcut, Modifiers, Response, Ui};

/// Something that a key does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyCommand {
    Search,
    OpenFile,
    Settings,
    Back,
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    Open,
    Previous,
    Next,
    Play,
    Find,
    Export,
    Clone,
    Pin,
    Drop,
    UpTo,
    CreateClone,
    SaveAs,
    Outline,
    Usage,
    ChartMode,
    Fold,
    ZoomIn,
    ZoomOut,
    ResetZoom,
    KeepItem,
    CutItem,
    DropItem,
    Budget,
    Review,
    Resume,
    ShowClone,
    Discard,
}

impl KeyCommand {
    pub const ALL: [Self; 37] = [
        Self::Search,
        Self::OpenFile,
        Self::Settings,
        Self::Back,
        Self::Up,
        Self::Down,
        Self::PageUp,
        Self::PageDown,
        Self::First,
        Self::Last,
        Self::Open,
        Self::Previous,
        Self::Next,
        Self::Play,
        Self::Find,
        Self::Export,
        Self::Clone,
        Self::Pin,
        Self::Drop,
        Self::UpTo,
        Self::CreateClone,
        Self::SaveAs,
        Self::Outline,
        Self::Usage,
        Self::ChartMode,
        Self::Fold,
        Self::ZoomIn,
        Self::ZoomOut,
        Self::ResetZoom,
        Self::KeepItem,
        Self::CutItem,
        Self::DropItem,
        Self::Budget,
        Self::Review,
        Self::Resume,
        Self::ShowClone,
        Self::Discard,
    ];

    fn binding(self) -> (Modifiers, Key, &'static str) {
        let bare = Modifiers::NONE;
        let command = Modifiers::COMMAND;
        match self {
            Self::Search => (command, Key::K, "Search all sessions"),
            Self::OpenFile => (command, Key::O, "Open a file"),
            Self::Settings => (command, Key::Comma, "Settings"),
            Self::Back => (bare, Key::Escape, "Close, or go back"),
            Self::Up => (bare, Key::ArrowUp, "Move up"),
            Self::Down => (bare, Key::ArrowDown, "Move down"),
            Self::PageUp => (bare, Key::PageUp, "A page up"),
            Self::PageDown => (bare, Key::PageDown, "A page down"),
            Self::First => (bare, Key::Home, "Go to the start"),
            Self::Last => (bare, Key::End, "Go to the end"),
            Self::Open => (bare, Key::Enter, "Open the selected session or item"),
            Self::Previous => (bare, Key::ArrowLeft, "Previous turn or step"),
            Self::Next => (bare, Key::ArrowRight, "Next turn or step"),
            Self::Play => (bare, Key::Space, "Play or pause"),
            Self::Find => (command, Key::F, "Find here"),
            Self::Export => (command, Key::E, "Export the session"),
            Self::Clone => (bare, Key::C, "Show or hide the clone panel"),
            Self::Pin => (bare, Key::P, "Keep the turn whole"),
            Self::Drop => (bare, Key::D, "Drop the turn"),
            Self::UpTo => (bare, Key::U, "Clone up to the turn"),
            Self::CreateClone => (command, Key::Enter, "Create the clone"),
            Self::SaveAs => (command, Key::S, "Save the clone as a file"),
            Self::Outline => (bare, Key::O, "Show or hide the outline"),
            Self::Usage => (bare, Key::W, "Show or hide what fills the session"),
            Self::ChartMode => (bare, Key::T, "Chart steps, turns or bars"),
            Self::Fold => (bare, Key::F, "Fold or unfold the chart"),
            Self::ZoomIn => (bare, Key::Plus, "Zoom into the chart"),
            Self::ZoomOut => (bare, Key::Minus, "Zoom out of the chart"),
            Self::ResetZoom => (bare, Key::Num0, "Show all of the chart"),
            Self::KeepItem => (bare, Key::K, "Keep the item whole"),
            Self::CutItem => (bare, Key::X, "Cut the item to a file that the agent can read"),
            Self::DropItem => (bare, Key::Delete, "Drop the item for good"),
            Self::Budget => (bare, Key::B, "Type a budget"),
            Self::Review => (bare, Key::V, "Review every cut"),
            Self::Resume => (command, Key::C, "Copy the command that resumes the session"),
            Self::ShowClone => (bare, Key::R, "Show what was cut from a clone"),
            Self::Discard => (bare, Key::Delete, "Discard the selected clone"),
        }
    }

    /// What it does, in a few words.
    pub fn label(self) -> &'static str {
        self.binding().2
    }

    /// Its keys, as this platform writes them.
    pub fn keys(self, ctx: &Context) -> String {
        let (modifiers, key, _) = self.binding();
        ctx.format_shortcut(&KeyboardShortcut::new(modifiers, key))
    }

    /// Takes its key press, if there is one. A dialog keeps all keys, and a focused widget those with no modifier.
    pub fn pressed(self, ui: &Ui) -> bool {
        let (modifiers, key, _) = self.binding();
        let KeyboardOwner { focus, dialog } = ui.data(|data| data.get_temp(KeyboardOwner::key())).unwrap_or_default();
        let is_taken = dialog || (focus && modifiers.is_none());
        !is_taken && ui.input_mut(|input| input.consume_key(modifiers, key))
    }

    /// Whether a dialog or a menu keeps the keys from the screen below it.
    pub fn is_dialog_open(ui: &Ui) -> bool {
        ui.data(|data| data.get_temp::<KeyboardOwner>(KeyboardOwner::key())).is_some_and(|owner| owner.dialog)
    }

    /// Takes its key press while a widget has the focus.
    pub fn pressed_on(self, widget: &Response) -> bool {
        let (modifiers, key, _) = self.binding();
        widget.has_focus() && widget.ctx.input_mut(|input| input.consume_key(modifiers, key))
    }

    /// Gives a button a tooltip that names the key.
    pub fn with_key_tooltip(self, button: Response) -> Response {
        button.on_hover_ui(|ui| {
            ui.label(format!("{}  ({})", self.label(), self.keys(ui.ctx())));
        })
    }

    /// Whether `button` was clicked or the key pressed.
    pub fn invoked(self, ui: &Ui, button: Response) -> bool {
        let button = self.with_key_tooltip(button);
        button.clicked() || (button.enabled() && self.pressed(ui))
    }

    /// Call after drawing. egui drops the focus before a frame sees Escape, so who had the keys is noted a frame early.
    pub fn end_frame(ctx: &Context) {
        let (focus, modal) = ctx.memory(|memory| (memory.focused().is_some(), memory.top_modal_layer().is_some()));
        let claims = KeyboardOwner { focus, dialog: modal || egui::Popup::is_any_open(ctx) };
        ctx.data_mut(|data| data.insert_temp(KeyboardOwner::key(), claims));
    }
}

/// Who has first call on the keyboard.
#[derive(Clone, Copy, Default)]
struct KeyboardOwner {
    focus: bool,
    dialog: bool,
}

impl KeyboardOwner {
    fn key() -> Id {
        Id::unique("keyboard claims")
    }
}
