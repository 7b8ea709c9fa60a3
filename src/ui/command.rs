//! Everything that has a key of its own. Keys, tooltips and the list in the settings all read this one table.

use egui::{Context, Id, Key, KeyboardShortcut, Modifiers, Response, Ui};

/// Something that a key does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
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
}

impl Command {
    pub const ALL: [Self; 22] = [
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
    ];

    fn entry(self) -> (Modifiers, Key, &'static str) {
        let (bare, command) = (Modifiers::NONE, Modifiers::COMMAND);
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
            Self::Open => (bare, Key::Enter, "Open the selected session"),
            Self::Previous => (bare, Key::ArrowLeft, "Previous turn or step"),
            Self::Next => (bare, Key::ArrowRight, "Next turn or step"),
            Self::Play => (bare, Key::Space, "Play or pause"),
            Self::Find => (command, Key::F, "Find here"),
            Self::Export => (command, Key::E, "Export the session"),
            Self::Clone => (bare, Key::C, "Show or hide the clone panel"),
            Self::Pin => (bare, Key::P, "Pin the turn"),
            Self::Drop => (bare, Key::D, "Drop the turn"),
            Self::UpTo => (bare, Key::U, "Clone up to the turn"),
            Self::CreateClone => (command, Key::Enter, "Create the clone"),
            Self::SaveAs => (command, Key::S, "Save the clone as a file"),
        }
    }

    /// What it does, in a few words.
    pub fn label(self) -> &'static str {
        self.entry().2
    }

    /// Its keys, as this platform writes them.
    pub fn keys(self, ctx: &Context) -> String {
        let (modifiers, key, _) = self.entry();
        ctx.format_shortcut(&KeyboardShortcut::new(modifiers, key))
    }

    /// Takes its key press, if there is one. A dialog keeps all keys, and a focused widget those with no modifier.
    pub fn pressed(self, ui: &Ui) -> bool {
        let (modifiers, key, _) = self.entry();
        let Claims { focus, dialog } = ui.data(|data| data.get_temp(Claims::key())).unwrap_or_default();
        !(dialog || focus && modifiers.is_none()) && ui.input_mut(|input| input.consume_key(modifiers, key))
    }

    /// Whether `button` was clicked or the key pressed. The button's tooltip names the key.
    pub fn invoked(self, ui: &Ui, button: Response) -> bool {
        let button = button.on_hover_ui(|ui| _ = ui.label(format!("{}  ({})", self.label(), self.keys(ui.ctx()))));
        button.clicked() || button.enabled() && self.pressed(ui)
    }

    /// Call after drawing. egui drops the focus before a frame sees Escape, so who had the keys is noted a frame early.
    pub fn end_frame(ctx: &Context) {
        let (focus, modal) = ctx.memory(|memory| (memory.focused().is_some(), memory.top_modal_layer().is_some()));
        let claims = Claims { focus, dialog: modal || egui::Popup::is_any_open(ctx) };
        ctx.data_mut(|data| data.insert_temp(Claims::key(), claims));
    }
}

/// Who has first call on the keyboard.
#[derive(Clone, Copy, Default)]
struct Claims {
    focus: bool,
    dialog: bool,
}

impl Claims {
    fn key() -> Id {
        Id::unique("keyboard claims")
    }
}
