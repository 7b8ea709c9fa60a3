//! The `archive` commands, and the clean-up warning that leads to them.

use std::path::PathBuf;

use clap::Subcommand;
use jiff::Timestamp;
use serde_json::json;

use super::args::SessionArgs;
use super::{Context, browse};
use crate::archive::{self, ExpiryChecker};
use crate::catalog::{self, SessionInfo};
use crate::model::{Conversation, SourceKind};
use crate::{Error, Result, Roots, source, text};

#[derive(Subcommand)]
pub enum ArchiveCommand {
    /// Keep a compressed copy of sessions, or bring it up to date
    Add {
        /// Ids, unique prefixes of them, or paths
        #[arg(value_name = "SESSION", required_unless_present = "all", conflicts_with = "all")]
        sessions: Vec<String>,
        /// Every session
        #[arg(long)]
        all: bool,
        /// Only this client's
        #[arg(long, ignore_case = true)]
        source: Option<SourceKind>,
    },
    /// List the sessions that the archive holds
    List {
        /// Only this client's
        #[arg(long, ignore_case = true)]
        source: Option<SourceKind>,
    },
    /// Put a session back into its client's storage; nothing is overwritten
    Restore(SessionArgs),
    /// Delete a session's copy from the archive
    Remove(SessionArgs),
}

pub fn run(context: &Context, command: ArchiveCommand) -> Result<()> {
    let roots = context.setup.roots();
    match command {
        ArchiveCommand::Add { sessions, source, .. } => add(context, &roots, &sessions, source),
        ArchiveCommand::List { source } => {
            browse::print_sessions(context, &catalog::archived(&roots, source, &context.progress)?)
        }
        ArchiveCommand::Restore(named) => restore(context, &roots, &named),
        ArchiveCommand::Remove(named) => {
            let removed = archive::remove(&roots, archive::files_named(&roots, &named.session, named.source)?)?;
            super::clone::report_deleted(context, &removed, &[])
        }
    }
}

/// With no session named, it adds all.
fn add(context: &Context, roots: &Roots, named: &[String], source: Option<SourceKind>) -> Result<()> {
    let mut logs: Vec<PathBuf> =
        named.iter().map(|name| catalog::locate(roots, name, source)).collect::<Result<_>>()?;
    let only_archived = logs.extract_if(.., |log| archive::is_entry(log) && log.is_file()).count();
    let found = catalog::live_projects(roots, source)?;
    let only = (!named.is_empty()).then_some(logs.as_slice());
    let mut added = archive::add(roots, &found.items, only, &context.progress)?;
    added.unchanged += only_archived;
    // Among all sessions, one that cannot be archived is a warning, as it is in a listing.
    if let Some(first) = added.failures.first()
        && (only.is_some() || added.written.len() + added.unchanged == 0)
    {
        let all: Vec<String> = added.failures.iter().take(LISTED_FAILURES).map(Error::to_string).collect();
        return Err(Error::new(first.code(), all.join("; and ")));
    }
    let mut warnings = if only.is_some() { Vec::new() } else { found.warnings };
    warnings.extend(added.all_warnings());
    let folder = archive::folder(roots);
    let written = &added.written;
    let unchanged = added.unchanged;
    let failed = added.failures.len();
    let answer =
        json!({"added": written, "unchanged": unchanged, "failed": failed, "folder": folder.to_string_lossy()});
    context.success(&answer, &warnings, || {
        let written = text::count(written.len(), "session");
        format!("Archived {written} in {}; {unchanged} unchanged, {failed} failed", folder.display())
    })
}

const LISTED_FAILURES: usize = 5;

fn restore(context: &Context, roots: &Roots, named: &SessionArgs) -> Result<()> {
    let entries = archive::named(roots, &named.session, named.source)?;
    let entry = entries.first().expect("`named` fails where there is no entry");
    let id = &entry.manifest.session_id;
    let restored = catalog::restore(roots, entry, &context.progress)?;
    let files: Vec<_> = restored.files.iter().map(|path| path.to_string_lossy()).collect();
    let answer = json!({"sessionId": id, "sessionPath": restored.log.to_string_lossy(), "files": files});
    context.success(&answer, &restored.warnings, || {
        format!("Restored {} for {}: {}", text::count(files.len(), "file"), entry.store.client, restored.log.display())
    })
}

/// The warning for a session that its client is about to delete.
pub fn expiry_warning(roots: &Roots, session: &Conversation) -> Option<String> {
    let expiry = ExpiryChecker::new(roots, Timestamp::now()).for_session(session)?;
    Some(format!("{expiry}; `threadtrim archive add {}` keeps it", text::short_id(&session.id)))
}

/// One warning for all the sessions of a listing that their client is about to delete.
pub fn expiries_warning(roots: &Roots, sessions: &[SessionInfo]) -> Option<String> {
    let mut checker = ExpiryChecker::new(roots, Timestamp::now());
    let mut expiring = Vec::new();
    for SessionInfo { format, session_id, path, project_path, .. } in
        sessions.iter().filter(|session| !session.never_expires)
    {
        let store = source::store_named(format);
        expiring.extend(store.and_then(|store| checker.expiry(store, session_id, path, project_path)));
    }
    let first = expiring.first()?;
    Some(format!(
        "{} deletes a session after {} idle days, which is at most a week away for {}; `threadtrim archive add --all` keeps them",
        first.client,
        first.period_days,
        text::count(expiring.len(), "session")
    ))
}
