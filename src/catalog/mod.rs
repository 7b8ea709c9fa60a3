//! Finds sessions: by project, by id and by what they say.

mod archived;
mod current;
mod listing;
mod locate;
mod needle;
mod redacted;
mod search;
mod usage_cache;
mod usage_logs;

use std::path::{Path, PathBuf};

pub(crate) use archived::{archive_all, archived, restore};
pub(crate) use current::{CallingClient, sessions_to_continue};
pub(crate) use listing::{Detail, stream};
pub use listing::{SessionInfo, sessions};
pub use locate::locate;
pub(crate) use locate::{SHORTEST_PREFIX, looks_like_id, session_in};
pub(crate) use needle::Needle;
pub(crate) use redacted::open_redacted;
pub use search::{Hit, search};
pub(crate) use search::{search_for, searchable};
pub(crate) use usage_logs::{LogFile, UsageLogs, side_usage_logs, usage_logs};

use crate::error::Hint;
use crate::files::{self, Existing};
use crate::model::{Conversation, Problem, ProblemKind, SourceKind, Store};
pub use crate::source::Project;
use crate::source::{self, ReadDepth};
use crate::tokens::CalibratedTokens;
use crate::{Error, ErrorCode, Progress, Result, Roots, archive, cut_folder, lineage, roots, text};

/// What a listing found, and what it had to skip.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found<T> {
    /// In the order that the call states.
    pub items: Vec<T>,
    /// One for each source, folder, file or line that was skipped.
    pub warnings: Vec<String>,
}

/// The projects of one source or of all, sorted by path. Those that only the archive has are among them.
///
/// A missing source is an error only if it was asked for.
pub fn projects(roots: &Roots, source: Option<SourceKind>) -> Result<Found<Project>> {
    let mut damaged = Vec::new();
    let (live, mut entries) = rayon::join(|| live_projects(roots, source), || archive::entries(roots, &mut damaged));
    entries.retain(|entry| source.is_none_or(|wanted| wanted == entry.store.source));
    let mut found = match live {
        Err(error) if error.code() == ErrorCode::SourceUnavailable && !entries.is_empty() => {
            Found { items: Vec::new(), warnings: vec![error.to_string()] }
        }
        live => live?,
    };
    archived::join(entries, &mut found.items);
    found.warnings.append(&mut damaged);
    found.items.sort_by_cached_key(|project| (project.path.to_lowercase(), project.source, project.folder.clone()));
    Ok(found)
}

/// The projects that the clients themselves have.
pub(crate) fn live_projects(roots: &Roots, source: Option<SourceKind>) -> Result<Found<Project>> {
    let mut items = Vec::new();
    let mut warnings = Vec::new();
    for &kind in SourceKind::ALL.iter().filter(|kind| source.is_none_or(|wanted| wanted == **kind)) {
        match projects_of(kind, roots, &mut warnings) {
            Ok(found) => items.extend(found),
            Err(error) if source.is_none() && error.code() == ErrorCode::SourceUnavailable => {
                if kind.is_expected(roots) {
                    warnings.push(error.to_string());
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Found { items, warnings })
}

/// A source is unavailable only when all of its stores are.
fn projects_of(source: SourceKind, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    let mut projects = Vec::new();
    let mut missing = Vec::new();
    for backend in source.backends() {
        match backend.projects(roots, warnings) {
            // The older store's names for projects are the ones that scripts know.
            Ok(older) => source::merge_projects(std::mem::replace(&mut projects, older), &mut projects),
            Err(error) if error.code() == ErrorCode::SourceUnavailable => missing.push(error.to_string()),
            Err(error) => return Err(error),
        }
    }
    if missing.len() == source.backends().count() {
        return Err(Error::new(ErrorCode::SourceUnavailable, missing.join("; and ")));
    }
    Ok(projects)
}

/// The projects that `name` is the folder name or the path of, or all when there is no name.
pub(crate) fn named_projects(roots: &Roots, source: Option<SourceKind>, name: Option<&str>) -> Result<Found<Project>> {
    let mut found = projects(roots, source)?;
    let Some(name) = name else { return Ok(found) };
    let real = if name.is_empty() { None } else { std::fs::canonicalize(name).ok() };
    let is_named = |project: &Project| {
        let path = Path::new(&project.path);
        project.folder == name || path == Path::new(name) || real.as_deref() == Some(path)
    };
    found.items.retain(is_named);
    if found.items.is_empty() {
        let name = text::one_line(name, text::TITLE_CHARS);
        return Err(Error::not_found(format!("no project {name}")).with_hint(Hint::ListProjects));
    }
    Ok(found)
}

/// The working folder of a project that is named by its folder in a client's storage, or by its path. It need not have a
/// session yet.
pub(crate) fn project_path(roots: &Roots, source: SourceKind, name: &str) -> Result<String> {
    match named_projects(roots, Some(source), Some(name)) {
        Ok(named) => Ok(named.items[0].path.clone()),
        Err(_) if roots::absolute(name.into()).is_dir() => {
            // The real path of a folder on Windows has a prefix that no client uses.
            let folder = roots::absolute(name.into());
            let real = if cfg!(windows) { None } else { std::fs::canonicalize(&folder).ok() };
            Ok(real.unwrap_or(folder).to_string_lossy().into_owned())
        }
        Err(error) => Err(error),
    }
}

/// Where a named project keeps a store's sessions. A folder that is made anew can get a second project, so of several
/// with one path the latest is meant.
pub(crate) fn place_of(roots: &Roots, store: &Store, name: &str) -> Result<PathBuf> {
    let mut named = named_projects(roots, Some(store.source), Some(name))?.items;
    named.sort_by_cached_key(Project::modified);
    let place = named.iter().rev().find_map(|project| project.place_in(store)).map(Path::to_owned);
    place.ok_or_else(|| Error::not_found(format!("{name} is no workspace of {}", store.client)))
}

/// Reads a session of any client whole, with what lies in other files: its subagents, its title and its lineage.
pub fn open(roots: &Roots, path: &Path, progress: &Progress) -> Result<Conversation> {
    complete(archive::read(roots, path, ReadDepth::Full, progress)?, roots, progress)
}

/// Checks a file that the user chose for a session's clone or export. It may not replace one that the session comes from
/// or cannot do without, nor any file in a client's storage.
pub(crate) fn check_output(session: &Conversation, roots: &Roots, path: &Path, replace: bool) -> Result<Existing> {
    let backend = session.store.backend();
    let mut protected = session.source_files();
    protected.push(backend.current_file(session.client_path()));
    protected.extend(backend.session_folder(session, roots));
    for backend in source::ALL {
        for home in backend.homes(roots) {
            protected.extend(backend.storage_folders().iter().map(|name| home.join(name)));
        }
    }
    files::check_destination(path, &protected, replace)
}

/// Adds to a session what lies outside its log.
pub(crate) fn complete(mut conversation: Conversation, roots: &Roots, progress: &Progress) -> Result<Conversation> {
    conversation.store.backend().read_neighbours(&mut conversation, roots, progress);
    if conversation.archived.is_none() {
        let running = conversation.store.backend().running(&[&conversation.path], roots);
        conversation.set_running(running.contains(&conversation.id));
    }
    archive::show_as_entry(&mut conversation);
    lineage::attach(&roots.data, &mut conversation);
    cut_folder::attach(&mut conversation, roots);
    if conversation.problems.iter().any(|problem| problem.kind == ProblemKind::LostCuts) {
        conversation.warnings.extend(archived::whereabouts_of_cuts(&conversation, roots, progress));
    }
    conversation.warnings.extend(cut_folder::check_digest(&conversation));
    let calibrated = CalibratedTokens::new(&conversation);
    if calibrated.is_stale {
        conversation.problems.push(Problem { kind: ProblemKind::StaleUsage, count: 1, line: None });
    }
    conversation.compacts_at = compacts_at(&conversation, calibrated.calibration.window, roots);
    progress.check().map(|()| conversation)
}

/// The size at which the client would compact a session by itself, if the model's window were `window`.
pub(crate) fn compacts_at(session: &Conversation, window: u64, roots: &Roots) -> Option<u64> {
    session.store.backend().compacts_at(window, session.project_path.as_deref(), roots)
}
