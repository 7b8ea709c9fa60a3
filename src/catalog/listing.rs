//! Lists sessions on every core, reading only the files that have changed.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Found, Project};
use crate::files::cache::{self, Stamp};
use crate::model::{Conversation, ProblemKind, SourceKind, Store};
use crate::source::{self, ReadDepth, SessionFile};
use crate::tokens::{CalibratedTokens, Counter, Estimator, Ledger};
use crate::{Error, ErrorCode, Progress, Result, Roots, archive, lineage, text};

/// A session in a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionInfo {
    /// What the client knows it by.
    pub session_id: String,
    /// The client.
    pub source: SourceKind,
    /// How it is stored: `claude`, `copilot-chat`, `copilot-events` or `codex`.
    #[serde(default)]
    pub format: String,
    /// The folder that it worked in. Empty when that is unknown.
    pub project_path: String,
    /// As the client shows it.
    pub title: String,
    /// The first prompt in at most 100 characters, or `(No messages)`.
    pub first_message: String,
    /// When it began.
    pub created_at: Timestamp,
    /// When it was last active.
    pub last_modified_at: Timestamp,
    /// The size of its file.
    pub size_bytes: u64,
    /// Cancelled requests do not count.
    pub turn_count: usize,
    /// The id of its original, if it is one of our clones.
    pub cloned_from: Option<String>,
    /// Whether only the archive has it. Its file is then the archive's.
    #[serde(default)]
    pub archived: bool,
    /// Its file.
    #[serde(serialize_with = "crate::files::lossy_path")]
    pub path: PathBuf,
    #[serde(skip)]
    pub(crate) tokens: Option<ListedTokens>,
    /// The folder name of the project that it is listed under.
    #[serde(skip)]
    pub(crate) project: String,
}

impl SessionInfo {
    pub(crate) fn of(conversation: &Conversation) -> Self {
        Self {
            session_id: conversation.id.clone(),
            source: conversation.source,
            format: conversation.store.format.to_owned(),
            project_path: conversation.project_path.clone().unwrap_or_default(),
            title: conversation.display_title(),
            first_message: conversation.first_message(),
            created_at: conversation.created,
            last_modified_at: conversation.modified,
            size_bytes: conversation.size_bytes,
            turn_count: conversation.turn_count(),
            cloned_from: conversation.lineage.as_ref().map(|lineage| lineage.parent_id.clone()),
            archived: conversation.archived.is_some(),
            path: conversation.path.clone(),
            tokens: None,
            project: String::new(),
        }
    }
}

/// A session's context under each estimator, for the window's grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ListedTokens {
    contexts: [u64; 3],
    pub window: u64,
    pub window_stated: bool,
    pub problems: usize,
}

impl ListedTokens {
    fn of(conversation: &Conversation) -> Self {
        let calibrated = &CalibratedTokens::new(conversation);
        let contexts = [Estimator::Words, Estimator::Chars, Estimator::Model]
            .map(|estimator| Ledger::with_counter(conversation, Counter { estimator, calibrated }).context.total());
        let window = calibrated.calibration.window;
        let window_stated = calibrated.window_stated;
        Self { contexts, window, window_stated, problems: conversation.problems.len() }
    }

    pub fn context(&self, estimator: Estimator) -> u64 {
        self.contexts[estimator as usize]
    }
}

/// How much a listing finds out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Plain,
    /// Token counts too, which means reading each file whole.
    Tokens,
}

/// What one file gave.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    stamp: Stamp,
    /// The earlier files from which the session goes on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_files: Vec<(String, Option<Stamp>)>,
    /// `None` for a file that is no session.
    session: Option<SessionInfo>,
    tokens: Option<ListedTokens>,
    warnings: Vec<String>,
}

impl Entry {
    fn holds_for(&self, file: &SessionFile) -> bool {
        self.stamp == Stamp::from_metadata(&file.metadata)
            && self.earlier_files.iter().all(|(base, stamp)| stamp_at(base) == *stamp)
    }
}

fn stamp_at(path: &str) -> Option<Stamp> {
    std::fs::metadata(path).ok().as_ref().map(Stamp::from_metadata)
}

/// The sessions of one project or of all, newest first. `project` is a folder name or a path.
///
/// A file that cannot be read becomes a warning. `progress` counts files, and can cancel.
pub fn sessions(
    roots: &Roots,
    source: Option<SourceKind>,
    project: Option<&str>,
    progress: &Progress,
) -> Result<Found<SessionInfo>> {
    let Found { items: projects, mut warnings } = super::named_projects(roots, source, project)?;
    let mut found = stream(roots, &projects, Detail::Plain, progress, &|_| {})?;
    warnings.append(&mut found.warnings);
    Ok(Found { warnings, ..found })
}

/// Lists the sessions of some projects, and hands each to `arrived` as soon as it is known.
pub(crate) fn stream(
    roots: &Roots,
    projects: &[Project],
    detail: Detail,
    progress: &Progress,
    arrived: &(dyn Fn(&SessionInfo) + Sync),
) -> Result<Found<SessionInfo>> {
    let cache_path = roots.cache.join("sessions");
    let (mut cache, (folders, warnings)) = rayon::join(|| load(&cache_path), || Folder::read_all(projects, roots));
    let files = folders.iter().flat_map(|folder| folder.files.iter().map(move |(_, file)| (folder, file)));
    let mut slots: Vec<_> =
        files.map(|(folder, file)| (folder, file, cache.remove(&*file.path.to_string_lossy()))).collect();
    progress.start(slots.len());
    let mut due = Vec::new();
    for (folder, file, slot) in &mut slots {
        let is_enough = |entry: &Entry| detail == Detail::Plain || entry.tokens.is_some() || entry.session.is_none();
        let entry = slot.as_ref().filter(|entry| entry.holds_for(file));
        if let Some(session) = entry.and_then(|entry| folder.present(file, entry)) {
            arrived(&session);
        }
        if entry.is_some_and(is_enough) { progress.advance() } else { due.push((&**folder, &**file, slot)) }
    }
    // The largest first, so that no core is left with a long file at the end.
    due.sort_by_key(|(_, file, _)| std::cmp::Reverse(file.metadata.len()));
    let changed = !due.is_empty();
    let unsure: Vec<&Path> = (due.into_iter().par_bridge())
        .filter_map(|(folder, file, slot)| {
            let settled = Stamp::is_settled(&file.metadata);
            let (entry, lasting) = read(roots, file, detail, progress);
            if let Some(session) = folder.present(file, &entry) {
                arrived(&session);
            }
            *slot = Some(entry);
            progress.advance();
            (!settled || !lasting).then_some(file.path.as_path())
        })
        .collect();

    let unsure: HashSet<&Path> = unsure.into_iter().collect();
    let mut found = Found { items: Vec::new(), warnings };
    for (folder, file, entry) in &slots {
        found.items.extend(entry.as_ref().and_then(|entry| folder.present(file, entry)));
        found.warnings.extend(entry.iter().flat_map(|entry| entry.warnings.clone()));
    }
    // Neither cache may keep what a deleted session said.
    let unlisted = cache.len();
    cache.retain(|path, _| Path::new(path).exists());
    if changed || cache.len() < unlisted {
        let listed = slots.iter().map(|(_, file, _)| file.path.as_path());
        super::search::forget_others(roots, cache.keys().map(Path::new).chain(listed));
        let sure = slots.into_iter().filter(|(_, file, _)| !unsure.contains(file.path.as_path()));
        cache.extend(sure.filter_map(|(_, file, entry)| Some((file.path.to_string_lossy().into_owned(), entry?))));
        cache::write(&cache_path, &serde_json::to_vec(&cache).unwrap_or_default());
    }
    found.items.sort_by(|a, b| (b.last_modified_at, &a.session_id).cmp(&(a.last_modified_at, &b.session_id)));
    progress.check().map(|()| found)
}

fn load(path: &Path) -> HashMap<String, Entry> {
    cache::read(path, &mut Vec::new()).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}

/// Also says whether the result will hold for as long as the file stays the same.
fn read(roots: &Roots, file: &SessionFile, detail: Detail, progress: &Progress) -> (Entry, bool) {
    let mut entry = Entry {
        stamp: Stamp::from_metadata(&file.metadata),
        earlier_files: Vec::new(),
        session: None,
        tokens: None,
        warnings: Vec::new(),
    };
    let depth = if detail == Detail::Tokens { ReadDepth::Full } else { ReadDepth::Prompts };
    match progress.check().and_then(|()| archive::read(roots, &file.path, depth, progress)) {
        Ok(conversation) if conversation.is_subagent => {}
        Ok(mut conversation) => {
            archive::show_as_entry(&mut conversation);
            lineage::attach(&roots.data, &mut conversation);
            entry.session = Some(SessionInfo::of(&conversation));
            entry.tokens = (detail == Detail::Tokens).then(|| ListedTokens::of(&conversation));
            entry.warnings = conversation.warnings;
            let earlier_files = conversation.earlier_files.iter().map(|base| base.to_string_lossy());
            entry.earlier_files = earlier_files.map(|base| (base.to_string(), stamp_at(&base))).collect();
            // A file that is missing has no stamp, and may come back.
            return (entry, conversation.problems.iter().all(|problem| problem.kind != ProblemKind::BrokenBase));
        }
        Err(error) => {
            entry.warnings.extend(skipped(&error));
            return (entry, error.code() == ErrorCode::Unreadable);
        }
    }
    (entry, true)
}

/// The warning for a file that could not be read. One that has just been deleted needs none.
pub(super) fn skipped(error: &Error) -> Option<String> {
    (error.code() != ErrorCode::NotFound).then(|| format!("skipped {error}"))
}

/// A project's files.
struct Folder<'a> {
    project: &'a Project,
    files: Vec<(&'static Store, SessionFile)>,
    warnings: Vec<String>,
}

impl<'a> Folder<'a> {
    /// Lists each project, with the titles that are kept outside the files.
    fn read_all(projects: &'a [Project], roots: &Roots) -> (Vec<Self>, Vec<String>) {
        let read = |project: &'a Project| {
            let mut warnings = Vec::new();
            Self { project, files: project.files(&mut warnings), warnings }
        };
        let mut folders: Vec<Self> = projects.par_iter().map(read).collect();
        let mut warnings: Vec<String> = folders.iter_mut().flat_map(|folder| folder.warnings.drain(..)).collect();
        for backend in source::ALL {
            let files = folders.iter_mut().flat_map(|folder| &mut folder.files);
            let mut own: Vec<_> = files.filter(|(store, _)| *store == backend.store()).map(|(_, file)| file).collect();
            if !own.is_empty() {
                backend.load_titles(&mut own, roots, &mut warnings);
            }
        }
        if projects.iter().any(|project| !project.archived.is_empty()) {
            let live = folders.iter().flat_map(|folder| &folder.files).map(|(_, file)| file.id.clone()).collect();
            for folder in &mut folders {
                folder.files.extend(folder.project.archived_files(&live));
            }
        }
        (folders, warnings)
    }

    fn present(&self, file: &SessionFile, entry: &Entry) -> Option<SessionInfo> {
        let mut session = SessionInfo { path: file.path.clone(), tokens: entry.tokens, ..entry.session.clone()? };
        if let Some(title) = &file.title {
            session.title = text::one_line(title, text::TITLE_CHARS);
        }
        if session.project_path.is_empty() {
            session.project_path.clone_from(&self.project.path);
        }
        session.project.clone_from(&self.project.folder);
        Some(session)
    }
}
