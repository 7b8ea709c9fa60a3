//! Where the archive meets the listing.

use foldhash::{HashMap, HashSet};

use super::{Found, Project, SessionInfo};
use crate::archive::{self, ArchiveEntry, ArchiveReport, Manifest, Restored};
use crate::model::{Conversation, SourceKind};
use crate::source::ReadDepth;
use crate::{ErrorCode, Progress, Result, Roots, cut_folder, text};

/// Gives each entry to the project of its name or else its path, which is made if the client no longer has it.
pub fn join(entries: Vec<ArchiveEntry>, projects: &mut Vec<Project>) {
    if entries.is_empty() {
        return;
    }
    let names = |project: &Project| [&project.folder, &project.path].map(|name| (project.source, name.clone()));
    let mut by_name = HashMap::default();
    for (index, project) in projects.iter().enumerate() {
        by_name.extend(names(project).map(|name| (name, index)));
    }
    for ArchiveEntry { path, store, manifest } in entries {
        let Manifest { session_id, project_folder, project_path, .. } = manifest;
        let own = Project::new(store, project_folder, project_path, Vec::new());
        let index = match names(&own).iter().find_map(|name| by_name.get(name)) {
            // A project whose logs are all gone no longer knows its path, and goes by its folder's name.
            Some(&index) if projects[index].path == projects[index].folder => {
                projects[index].path = own.path;
                index
            }
            Some(&index) => index,
            None => {
                by_name.extend(names(&own).map(|name| (name, projects.len())));
                projects.push(own);
                projects.len() - 1
            }
        };
        projects[index].archived.push((store, session_id, path));
    }
}

/// The sessions of which the archive has a copy, newest first. Those that the client has too are listed as it has them.
pub fn archived(roots: &Roots, source: Option<SourceKind>, progress: &Progress) -> Result<Found<SessionInfo>> {
    let mut warnings = Vec::new();
    let ids: HashSet<String> =
        archive::entries(roots, &mut warnings).into_iter().map(|entry| entry.manifest.session_id).collect();
    let mut items = match super::sessions(roots, source, None, progress) {
        Err(error) if error.code() == ErrorCode::SourceUnavailable => Vec::new(),
        listed => listed?.items,
    };
    items.retain(|session| ids.contains(&session.session_id));
    Ok(Found { items, warnings })
}

/// Says which entry of the archive has the cut folder that a session has lost, if one does.
pub fn whereabouts_of_cuts(session: &Conversation, roots: &Roots, progress: &Progress) -> Option<String> {
    // The folder is named after the session that it was written for, and a fork's entry holds it too.
    let folder = session.noted_cut_folder()?;
    let mut entries = archive::entries(roots, &mut Vec::new());
    entries.retain(|entry| entry.manifest.session_id == session.id || folder.contains(&entry.manifest.session_id));
    let has_cuts = |entry: &&ArchiveEntry| {
        let Ok(copy) = archive::read(roots, &entry.path, ReadDepth::Prose, progress) else { return false };
        let unpacked = copy.archived.as_ref().map(|files| files.scratch.path());
        cut_folder::find(&copy, roots).zip(unpacked).is_some_and(|(found, unpacked)| found.starts_with(unpacked))
    };
    let entry = entries.iter().find(has_cuts)?;
    let id = text::short_id(&entry.manifest.session_id);
    Some(format!("the archive has the cuts in its copy of the session {id}; restoring that brings them back"))
}

/// Archives every session of every client.
pub fn archive_all(roots: &Roots, progress: &Progress) -> Result<ArchiveReport> {
    archive::add(roots, &super::live_projects(roots, None)?.items, None, progress)
}

/// Restores a session unless its client has it, and says what would still keep the client from going on with it.
pub fn restore(roots: &Roots, entry: &ArchiveEntry, progress: &Progress) -> Result<Restored> {
    let listed = super::session_in(roots, &entry.manifest.session_id, Some(entry.store.source), None);
    let live = listed.ok().filter(|log| !archive::is_entry(log));
    let mut restored = archive::restore(roots, entry, live.as_deref(), progress)?;
    match super::open(roots, &restored.log, progress) {
        Ok(session) => {
            restored.warnings.extend(session.problems.iter().map(|problem| format!("{problem}; a clone mends that")));
        }
        Err(error) => restored.warnings.push(error.to_string()),
    }
    Ok(restored)
}
