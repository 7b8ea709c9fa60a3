//! The commands and their flags. Scripts depend on these names.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::{archive, clone, plugin, recording, resume, usage};
use crate::export::{ExportOptions, Format};
use crate::model::SourceKind;
use crate::roots::Folders;
use crate::tokens::Estimator;

const EXAMPLES: &str = "\
Examples:
  threadtrim                              open the window
  threadtrim --demo                       look around with sample sessions
  threadtrim continue                     go on in a slimmer clone of this folder's newest session
  threadtrim sessions --project .         the sessions of this folder
  threadtrim show 3307b33f                where a session's tokens went
  threadtrim usage --by project           where all tokens and the money went
  threadtrim clone 3307b33f --fit 80k     a clone that fits in 80,000 tokens

SESSION is an id, a unique prefix of one, or the path of its file or folder.";

/// See where the tokens of a Claude Code, Copilot or Codex chat went, and continue it from a slimmer clone.
///
/// With no command, Threadtrim opens its window.
#[derive(Parser)]
#[command(name = "threadtrim", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Use built-in sample sessions, in a scratch folder
    #[arg(long, global = true, help_heading = "On every command")]
    pub demo: bool,
    /// Print one JSON object on stdout, for errors too
    #[arg(long, global = true, help_heading = "On every command")]
    pub json: bool,
    /// How tokens are counted [default: the saved setting, or words]
    #[arg(long, global = true, ignore_case = true, help_heading = "On every command")]
    pub estimator: Option<Estimator>,
    #[command(flatten, next_help_heading = "On every command")]
    pub folders: Folders,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the window on a session or a recording
    Open(SessionArgs),
    /// List the projects that have sessions
    Projects {
        /// Only this client's
        #[arg(long, ignore_case = true)]
        source: Option<SourceKind>,
    },
    /// List sessions, newest first
    Sessions(ScopeArgs),
    /// Show a session's tokens, turn by turn
    Show {
        #[command(flatten)]
        session: SessionArgs,
        /// Also each request to the model, with its size
        #[arg(long)]
        steps: bool,
        /// Also each block in context with its id, and the totals by tool and by file
        #[arg(long)]
        items: bool,
    },
    /// Total the tokens that were used, and their cost at list prices
    #[command(after_help = usage::EXAMPLES)]
    Usage(usage::UsageArgs),
    /// Write a slimmer copy that the client can continue
    #[command(after_help = clone::EXAMPLES)]
    Clone {
        #[command(flatten)]
        session: SessionArgs,
        #[command(flatten)]
        flags: Box<clone::CloneFlags>,
    },
    /// Clone the session that you are working in to a suggested size, and start its client on the clone
    #[command(after_help = resume::EXAMPLES)]
    Continue(Box<resume::ContinueArgs>),
    /// Let the clients trim by themselves, in place of their own compaction
    #[command(subcommand, after_help = "Examples:\n  threadtrim plugin install claude\n  threadtrim plugin status")]
    Plugin(plugin::PluginCommand),
    /// Delete a clone that was never continued, with its cut files
    Discard(SessionArgs),
    /// Find what would break or be lost on resume; exits 1 if anything
    Check(SessionArgs),
    /// Find text in titles, prompts and replies, in any case
    #[command(after_help = "Example:\n  threadtrim search \"rate limit\" --project . --tools")]
    Search {
        text: String,
        #[command(flatten)]
        scope: ScopeArgs,
        /// Search tool calls, results, shell commands, injected text and compaction summaries too
        #[arg(long)]
        tools: bool,
        /// Find every word, in any order, within one turn. Words in double quotes stay a phrase
        #[arg(long)]
        all_words: bool,
    },
    /// Write a session as a document
    #[command(after_help = "Example:\n  threadtrim export 3307b33f --format html --out session.html")]
    Export {
        #[command(flatten)]
        session: SessionArgs,
        #[arg(long, ignore_case = true)]
        format: Format,
        #[command(flatten)]
        options: ExportOptions,
        /// Instead of stdout
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Replace an existing file, though never the session's own
        #[arg(long)]
        force: bool,
    },
    /// Keep sessions beyond their client's clean-up, and bring them back
    #[command(
        subcommand,
        after_help = "Examples:\n  threadtrim archive add --all\n  threadtrim archive restore 3307b33f"
    )]
    Archive(archive::ArchiveCommand),
    /// List, inspect, slice and make workspace recordings
    #[command(subcommand)]
    Recording(recording::RecordingCommand),
    /// Answer HTTP requests on 127.0.0.1
    #[command(after_help = "Example:\n  threadtrim serve --port 7331 --token sesame\n  \
        curl -H 'Authorization: Bearer sesame' http://127.0.0.1:7331/api/projects")]
    Serve {
        /// 0 picks a free one
        #[arg(long, value_name = "N", default_value_t = 7331)]
        port: u16,
        /// What requests must send as `Authorization: Bearer TOKEN` [default: a random one, printed]
        #[arg(long)]
        token: Option<String>,
    },
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  threadtrim completions bash > ~/.local/share/bash-completion/completions/threadtrim"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct SessionArgs {
    /// An id, a unique prefix of one, or a file's path
    pub session: String,
    /// Look the id up only in this client
    #[arg(long, ignore_case = true)]
    pub source: Option<SourceKind>,
}

#[derive(Args)]
pub struct ScopeArgs {
    /// Only this client's
    #[arg(long, ignore_case = true)]
    pub source: Option<SourceKind>,
    /// Only this project's: its folder name or its path
    #[arg(long, allow_hyphen_values = true)]
    pub project: Option<String>,
}
