//! Finds sessions: by project, by id and by what they say.

mod cache;
mod listing;
mod locate;
mod search;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub(crate) use listing::{Detail, stream};
pub use listing::{SessionInfo, sessions};
pub use locate::locate;
pub(crate) use locate::{looks_like_id, session_in};
pub use search::{Hit, search};
pub(crate) use search::{Needle, searchable};

use crate::lineage::Lineage;
use crate::model::{Conversation, Problem, ProblemKind, SourceKind};
use crate::source::{self, Depth};
use crate::tokens::Calibration;
use crate::{Error, ErrorCode, Progress, Result, Roots, text};

/// A folder of sessions: a Claude project or a VS Code workspace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Project {
    /// The client.
    pub source: SourceKind,
    /// Its name in the client's storage: Claude's encoded path, or VS Code's hash.
    pub folder: String,
    /// The folder that the user works in.
    pub path: String,
    /// Where its session files lie.
    #[serde(skip)]
    pub(crate) directory: PathBuf,
}

/// What a listing found, and what it had to skip.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found<T> {
    /// In the order that the call states.
    pub items: Vec<T>,
    /// One for each source, folder, file or line that was skipped.
    pub warnings: Vec<String>,
}

/// The projects of one source or of both, sorted by path. A missing source is an error only if it was asked for.
pub fn projects(roots: &Roots, source: Option<SourceKind>) -> Result<Found<Project>> {
    let (mut items, mut warnings) = (Vec::new(), Vec::new());
    for kind in SourceKind::ALL.iter().filter(|kind| source.is_none_or(|wanted| wanted == **kind)) {
        match kind.source().projects(roots, &mut warnings) {
            Ok(found) => items.extend(found),
            Err(error) if source.is_none() && error.code() == ErrorCode::SourceUnavailable => {
                warnings.push(error.to_string());
            }
            Err(error) => return Err(error),
        }
    }
    items.sort_by_cached_key(|project| (project.path.to_lowercase(), project.source, project.folder.clone()));
    Ok(Found { items, warnings })
}

/// The projects that `name` is the folder name or the path of, or all when there is no name.
fn named_projects(roots: &Roots, source: Option<SourceKind>, name: Option<&str>) -> Result<Found<Project>> {
    let mut found = projects(roots, source)?;
    let Some(name) = name else { return Ok(found) };
    let real = std::fs::canonicalize(name).ok().filter(|_| !name.is_empty());
    let is_named = |project: &Project| {
        let path = Path::new(&project.path);
        project.folder == name || path == Path::new(name) || real.as_deref() == Some(path)
    };
    found.items.retain(is_named);
    if found.items.is_empty() {
        let name = text::one_line(name, 200);
        return Err(Error::not_found(format!("no project {name}; `threadtrim projects` lists them")));
    }
    Ok(found)
}

/// VS Code makes a new workspace for a folder that is made anew, so of several with one path the latest is meant.
pub(crate) fn one_project(roots: &Roots, source: SourceKind, name: &str) -> Result<Project> {
    let modified = |project: &Project| project.directory.metadata().and_then(|metadata| metadata.modified()).ok();
    let latest = named_projects(roots, Some(source), Some(name))?.items.into_iter().max_by_key(modified);
    latest.ok_or_else(|| Error::not_found(format!("no project {name}")))
}

/// Reads a session of either client whole, with its subagents, its title in VS Code's index and its lineage.
pub fn open(roots: &Roots, path: &Path, progress: &Progress) -> Result<Conversation> {
    let mut conversation = source::read(path, Depth::Full, progress)?;
    conversation.source.source().read_neighbours(&mut conversation, progress);
    Lineage::attach(&roots.data, &mut conversation);
    if Calibration::is_stale(&conversation) {
        conversation.problems.push(Problem { kind: ProblemKind::StaleUsage, count: 1, line: None });
    }
    progress.check().map(|()| conversation)
}
