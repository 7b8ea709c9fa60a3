//! A session as a document. Whatever the session says stays text: it cannot run, fetch or compute anything.

mod chart;
mod html;
mod markdown;
mod reply;
mod tables;
mod view;

use std::io::{self, Write};
use std::path::Path;

use self::view::ExportView;
use crate::files::{self, Staged};
use crate::model::Conversation;
use crate::plan::TurnSet;
use crate::tokens::Ledger;
use crate::{Error, Result, text};

/// The kinds of document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// The transcript
    #[value(alias = "md")]
    Markdown,
    /// One self-contained page, with the chart
    Html,
    /// The answer of `show`, with every block's text
    Json,
    /// Tokens per turn
    Csv,
}

impl Format {
    /// Every format, with its name for people and its extension.
    pub(crate) const ALL: [(Self, &str, &str); 4] = [
        (Self::Markdown, "Markdown", "md"),
        (Self::Html, "HTML", "html"),
        (Self::Json, "JSON", "json"),
        (Self::Csv, "CSV", "csv"),
    ];
}

/// What to leave out of an export. By default, nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Only these turns, as in 3,7-9
    #[arg(long, value_name = "TURNS")]
    pub turns: Option<TurnSet>,
    /// Only what you and the assistant wrote to each other
    #[arg(long)]
    pub prose_only: bool,
    /// Replace recognised secrets, which is no guarantee that none is left
    #[arg(long)]
    pub redact: bool,
}

/// Writes a whole session, counted by `ledger`.
pub fn write(conversation: &Conversation, ledger: &Ledger, format: Format, out: &mut dyn Write) -> io::Result<()> {
    write_with(conversation, ledger, format, &ExportOptions::default(), out)
}

/// Writes what `options` leave of a session. The figures remain those of all of it.
pub fn write_with(
    conversation: &Conversation,
    ledger: &Ledger,
    format: Format,
    options: &ExportOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    let view = ExportView { conversation, ledger, options };
    match format {
        Format::Markdown => markdown::write(view, out),
        Format::Html => html::write(view, out),
        Format::Json => tables::json(view, out),
        Format::Csv => tables::csv(view, out),
    }
}

/// Writes a whole session to a private file that appears whole or not at all. It is never the session's own.
pub fn save(conversation: &Conversation, ledger: &Ledger, format: Format, path: &Path, replace: bool) -> Result<()> {
    save_with(conversation, ledger, format, &ExportOptions::default(), path, replace)
}

/// As [`save`], with what `options` leave of the session.
pub fn save_with(
    conversation: &Conversation,
    ledger: &Ledger,
    format: Format,
    options: &ExportOptions,
    path: &Path,
    replace: bool,
) -> Result<()> {
    let existing = files::check_destination(path, &conversation.source_files(), replace)?;
    Staged::write(path, |out| write_with(conversation, ledger, format, options, out))?.publish(existing)
}

/// What the user should know of an export: turns that the session lacks, likely secrets and rewound branches. Fails if
/// it has no turn of those that `options` name.
pub fn check(
    conversation: &Conversation,
    ledger: &Ledger,
    format: Format,
    options: &ExportOptions,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Some(turns) = &options.turns {
        let mut absent = turns.clone();
        absent.remove(1..=conversation.turn_count());
        let held = text::count(conversation.turn_count(), "turn");
        if absent == *turns {
            return Err(Error::invalid(format!("none of the chosen turns is in this session, which has {held}")));
        }
        if !absent.is_empty() {
            warnings.push(format!("the session has {held}, and so no {absent}"));
        }
    }
    let secrets = count_secrets(conversation, ledger, format, options);
    if secrets > 0 {
        warnings.push(format!("the export holds likely secrets ({secrets}); `export --redact` replaces them"));
    }
    warnings.extend(rewound(conversation).map(|prompts| format!("the export leaves out {prompts}")));
    Ok(warnings)
}

/// How many likely secrets an export would hold.
pub(crate) fn count_secrets(
    conversation: &Conversation,
    ledger: &Ledger,
    format: Format,
    options: &ExportOptions,
) -> usize {
    if options.redact {
        return 0;
    }
    let view = ExportView { conversation, ledger, options };
    match format {
        Format::Csv => tables::count_csv_secrets(view),
        Format::Markdown | Format::Html | Format::Json => view.count_secrets(),
    }
}

/// What a rewind left behind, which no export holds, as a noun phrase.
pub(crate) fn rewound(conversation: &Conversation) -> Option<String> {
    let prompts = conversation.rewound_prompts;
    (prompts > 0).then(|| format!("{} on rewound branches", text::count(prompts, "prompt")))
}
