//! Sources and stores. A source is what the user picks, and a store is one way in which it keeps sessions.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::roots::{Folders, Roots};

/// The client that wrote a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceKind {
    /// Claude Code.
    Claude,
    /// GitHub Copilot, in VS Code or on the command line.
    Copilot,
    /// OpenAI's Codex CLI.
    Codex,
}

impl SourceKind {
    /// Every source, in the order that ids are looked up.
    pub const ALL: &[Self] = &[Self::Claude, Self::Copilot, Self::Codex];

    /// The short name shown to people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Claude => "Claude",
            Self::Copilot => "Copilot",
            Self::Codex => "Codex",
        }
    }

    /// The label of one source, or those of all as alternatives.
    pub(crate) fn names(only: Option<Self>) -> String {
        let named = only.as_ref().map_or(Self::ALL, std::slice::from_ref);
        named.iter().map(|source| source.label()).collect::<Vec<_>>().join(" or ")
    }

    /// Two letters for a badge.
    pub(crate) fn badge(self) -> &'static str {
        match self {
            Self::Claude => "CC",
            Self::Copilot => "CP",
            Self::Codex => "CX",
        }
    }

    /// Whether it goes unmentioned on a machine that does not have it.
    pub(crate) fn is_optional(self) -> bool {
        self == Self::Codex
    }
}

/// All that the rest of the program knows of a store. Each has one, in its folder under `source`.
#[derive(Debug)]
pub(crate) struct Store {
    /// Its name in JSON.
    pub format: &'static str,
    pub source: SourceKind,
    /// The program that continues its sessions.
    pub client: &'static str,
    /// A word that sets its sessions apart in a list, and what the word means.
    pub badge: Option<(&'static str, &'static str)>,
    pub folder: FolderSetting,
    /// Whether a clone may hold thinking that is only shown.
    pub keeps_thinking: bool,
    /// What becomes of thinking in a clone, and why, as a clause.
    pub thinking_explanation: &'static str,
    /// Whether a clone must start with the user, answer each prompt and end on a reply.
    pub needs_alternating_roles: bool,

    /// Whether a request can be cancelled and stay in the session.
    pub has_cancelled: bool,
    /// The fixed overhead to assume when no usage is recorded.
    pub overhead: u64,
    /// The windows that the client offers, rising. The first is that of an unknown model.
    pub windows: &'static [u64],
    /// The most that the client gives any model unless it is asked for more.
    pub usual_window: u64,
    /// The size at which the client compacts by itself, given the window, unless the user has set it up otherwise.
    pub compacts_at: fn(window: u64) -> u64,
    /// The environment variable in which the client gives the commands that it runs its session's id.
    pub session_variable: Option<&'static str>,
    /// The most bytes that the client sends in one request, where it has such a limit.
    pub request_bytes: Option<u64>,
}

/// Where a store lies, and how the user names another place.
#[derive(Debug)]
pub(crate) struct FolderSetting {
    /// Its label in the settings.
    pub name: &'static str,
    /// The title of the dialog that asks for it.
    pub question: &'static str,
    /// The folders in force, the most usual first.
    pub in_force: fn(&Roots) -> &[PathBuf],
    pub named: fn(&mut Folders) -> &mut Option<PathBuf>,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        self.format == other.format
    }
}

impl Eq for Store {}
