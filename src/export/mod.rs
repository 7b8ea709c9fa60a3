//! A whole session as a document. Whatever the session says stays text: it cannot run, fetch or compute anything.

mod chart;
mod html;
mod markdown;
mod tables;

use std::io::{self, Write};
use std::path::Path;

use pulldown_cmark::{Options, Parser};

use crate::files::{self, Staged};
use crate::model::{Block, Content, Conversation, Turn, TurnKind};
use crate::tokens::Ledger;
use crate::{Result, text};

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

/// Writes a session, counted by `ledger`.
pub fn write(conversation: &Conversation, ledger: &Ledger, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Markdown => markdown::write(conversation, ledger, out),
        Format::Html => html::write(conversation, ledger, out),
        Format::Json => tables::json(conversation, ledger, out),
        Format::Csv => tables::csv(conversation, ledger, out),
    }
}

/// Writes a private file that appears whole or not at all. It is never the session's own.
pub fn save(conversation: &Conversation, ledger: &Ledger, format: Format, path: &Path, replace: bool) -> Result<()> {
    let existing = files::check_destination(path, &conversation.path, replace)?;
    Staged::write(path, |out| write(conversation, ledger, format, out))?.publish(existing)
}

/// The lines under the title.
fn facts(conversation: &Conversation, ledger: &Ledger) -> Vec<(&'static str, String)> {
    let context = format!("{} tokens ({})", ledger.context.total(), ledger.estimator.name());
    let facts = [
        ("Source", Some(conversation.source.label().to_owned())),
        ("Session", Some(conversation.id.clone())),
        ("Project", conversation.project_path.clone()),
        ("Model", conversation.model.clone()),
        ("Started", Some(format!("{:.0}", conversation.created))),
        ("Turns", Some(conversation.turn_count().to_string())),
        ("Context", Some(context)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, text::one_line(&value?, 400)))).collect()
}

fn heading(conversation: &Conversation, turn: &Turn) -> String {
    let compacted = if conversation.in_context(turn) { "" } else { " (compacted)" };
    match turn.kind {
        TurnKind::Numbered(number) => format!("Turn {number}{compacted}"),
        TurnKind::Cancelled => format!("Cancelled request{compacted}"),
        TurnKind::Preamble => "Before the first prompt".to_owned(),
    }
}

/// What a block is, in a line.
fn caption(block: &Block) -> String {
    match &block.content {
        Content::Prompt(_) => "User".to_owned(),
        Content::Interjection(_) => "User, while the model worked".to_owned(),
        Content::Reply(_) => "Assistant".to_owned(),
        Content::Thinking(_) => "Thinking".to_owned(),
        Content::Tool(call) => text::one_line(
            &format!("{}{} {}", call.name, if call.failed { " (failed)" } else { "" }, call.action().target),
            160,
        ),
        Content::Image(image) => format!("Image ({})", text::one_line(&image.media_type, 40)),
        Content::Injected { label, .. } => (*label).to_owned(),
        Content::Summary(_) => "Compaction: this summary replaced what came before".to_owned(),
        Content::Notice(_) => "Error".to_owned(),
        Content::Opaque(_) => "Other content".to_owned(),
    }
}

fn parse_markdown(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// Whether a link goes to the web, where following it runs nothing on this machine.
fn is_web_link(url: &str) -> bool {
    ["https://", "http://"]
        .into_iter()
        .any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}
