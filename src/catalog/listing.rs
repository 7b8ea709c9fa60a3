//! Lists sessions on every core, reading only the files that have changed.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::usage_cache::{CachedUsage, FileUsage, UsageCache};
use super::{Found, LogFile, Project};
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
    /// The id by which the client knows the session.
    pub session_id: String,
    /// The client.
    pub source: SourceKind,
    /// How it is stored: `claude`, `copilot-chat`, `copilot-events` or `codex`.
    #[serde(default)]
    pub format: String,
    /// The folder that it worked in. Empty when that is unknown.
    pub project_path: String,
    /// The title, as the client shows it.
    pub title: String,
    /// The first prompt in at most 100 characters, or `(No messages)`.
    pub first_message: String,
    /// When the session began.
    pub created_at: Timestamp,
    /// When the session was last active.
    pub last_modified_at: Timestamp,
    /// The size of its file.
    pub size_bytes: u64,
    /// The number of turns. Cancelled requests do not count.
    pub turn_count: usize,
    /// The id of its original, if it is one of our clones.
    pub cloned_from: Option<String>,
    /// Whether only the archive has it. Its file is then the archive's.
    #[serde(default)]
    pub archived: bool,
    /// Whether a client is known to have it open.
    #[serde(default)]
    pub running: bool,
    /// The session's file.
    #[serde(serialize_with = "crate::files::lossy_path")]
    pub path: PathBuf,
    #[serde(skip)]
    pub(crate) tokens: Option<ListedTokens>,
    /// The folder name of the project that it is listed under.
    #[serde(skip)]
    pub(crate) project: String,
    /// Whether a program ran it without a person at the client.
    #[serde(skip)]
    pub(crate) is_headless: bool,
    /// Whether the client's clean-up passes it over.
    #[serde(skip)]
    pub(crate) never_expires: bool,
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
            running: conversation.is_running,
            path: conversation.path.clone(),
            tokens: None,
            project: String::new(),
            is_headless: conversation.is_headless,
            never_expires: conversation.never_expires,
        }
    }
}

/// A session's context under each estimator, for the window's grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ListedTokens {
    contexts: [u64; 3],
    pub window: u64,
    pub window_stated: bool,
    /// The size at which the client is expected to compact the session by itself.
    pub compacts_at: Option<u64>,
    pub problems: usize,
}

impl ListedTokens {
    fn count(conversation: &Conversation, roots: &Roots) -> Self {
        let calibrated = &CalibratedTokens::new(conversation);
        let contexts = [Estimator::Words, Estimator::Chars, Estimator::Model]
            .map(|estimator| Ledger::with_counter(conversation, Counter { estimator, calibrated }).context.total());
        let window = calibrated.calibration.window;
        let window_stated = calibrated.window_stated;
        let compacts_at = super::compacts_at(conversation, window, roots);
        Self { contexts, window, window_stated, compacts_at, problems: conversation.problems.len() }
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

/// What the listing found out about one file, as the cache keeps it.
#[derive(Clone, Serialize, Deserialize)]
struct CachedListing {
    stamp: Stamp,
    /// The earlier files from which the session goes on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_files: Vec<(String, Option<Stamp>)>,
    /// `None` for a file that is no session.
    session: Option<SessionInfo>,
    tokens: Option<ListedTokens>,
    is_headless: bool,
    never_expires: bool,
    warnings: Vec<String>,
}

impl CachedListing {
    fn has_detail(&self, detail: Detail) -> bool {
        detail == Detail::Plain || self.tokens.is_some() || self.session.is_none()
    }
    fn is_current_for(&self, file: &SessionFile) -> bool {
        self.stamp == Stamp::from_metadata(&file.metadata)
            && self.earlier_files.iter().all(|(base, stamp)| stamp_at(base) == *stamp)
    }
}

/// A file on its way through a listing.
struct ListedFile<'a> {
    folder: &'a ProjectFiles<'a>,
    store: &'static Store,
    file: &'a SessionFile,
    /// From the cache, or from reading the file. `None` until one of them has given it.
    listing: Option<CachedListing>,
    is_cacheable: bool,
    /// Its usage, if the file had to be read.
    usage: Option<CachedUsage>,
}

/// The sessions of some projects, and what else came of listing them.
pub(super) struct Listing {
    pub found: Found<SessionInfo>,
    /// Every file that was looked at. Their logs are not filled in.
    pub files: Vec<LogFile>,
    /// The usage of the files that had to be read.
    new_usage: Vec<(PathBuf, CachedUsage)>,
    /// Whether a file was read, or one that the cache knew is gone.
    has_changed: bool,
}

impl Listing {
    /// Hands the usage that was read to its cache.
    pub fn update(&mut self, cache: &mut UsageCache) {
        if self.has_changed {
            cache.prune();
            cache.extend(std::mem::take(&mut self.new_usage));
        }
    }
}

impl ListedFile<'_> {
    /// The session, with what its project and its client's other files say of it.
    fn session_info(&self) -> Option<SessionInfo> {
        let listing = self.listing.as_ref()?;
        let project = self.folder.project;
        let mut session = listing.session.clone()?;
        session.path.clone_from(&self.file.path);
        session.tokens = listing.tokens;
        session.is_headless = listing.is_headless;
        session.never_expires = listing.never_expires;
        session.running = !session.archived && self.folder.running.contains(&session.session_id);
        session.project.clone_from(&project.folder);
        if let Some(title) = &self.file.title {
            session.title = text::one_line(title, text::TITLE_CHARS);
        }
        if session.project_path.is_empty() {
            session.project_path.clone_from(&project.path);
        }
        Some(session)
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

/// Lists the sessions of some projects, and hands each to `on_found` as soon as it is known.
pub(crate) fn stream(
    roots: &Roots,
    projects: &[Project],
    detail: Detail,
    progress: &Progress,
    on_found: &(dyn Fn(&SessionInfo) + Sync),
) -> Result<Found<SessionInfo>> {
    let mut listing = list(roots, projects, detail, progress, on_found);
    if listing.has_changed {
        let mut usage_cache = UsageCache::load(roots);
        listing.update(&mut usage_cache);
        usage_cache.save_if_changed();
    }
    progress.check().map(|()| listing.found)
}

/// As [`stream`], but leaves it to the caller to cache the usage, and to check whether `progress` was cancelled.
pub(super) fn list(
    roots: &Roots,
    projects: &[Project],
    detail: Detail,
    progress: &Progress,
    on_found: &(dyn Fn(&SessionInfo) + Sync),
) -> Listing {
    let cache_path = roots.cache.join("sessions");
    let (mut cache, (folders, warnings)) =
        rayon::join(|| load(&cache_path), || ProjectFiles::read_all(projects, roots));
    let mut listed_files = Vec::new();
    for folder in &folders {
        for (store, file) in &folder.files {
            let cached = cache.remove(&*file.path.to_string_lossy()).filter(|cached| cached.is_current_for(file));
            listed_files.push(ListedFile { folder, store, file, listing: cached, is_cacheable: true, usage: None });
        }
    }
    progress.start(listed_files.len());
    let mut unread = Vec::new();
    for listed in &mut listed_files {
        if let Some(session) = listed.session_info() {
            on_found(&session);
        }
        if listed.listing.as_ref().is_some_and(|cached| cached.has_detail(detail)) {
            progress.advance();
        } else {
            unread.push(listed);
        }
    }
    // The largest first, so that no core is left with a long file at the end.
    unread.sort_by_key(|listed| std::cmp::Reverse(listed.file.metadata.len()));
    let changed = !unread.is_empty();
    unread.into_iter().par_bridge().for_each(|listed| {
        let is_settled = Stamp::is_settled(&listed.file.metadata);
        let (listing, is_lasting) = read(roots, listed, detail, progress);
        listed.listing = Some(listing);
        listed.is_cacheable = is_settled && is_lasting;
        if let Some(session) = listed.session_info() {
            on_found(&session);
        }
        progress.advance();
    });

    let mut found = Found { items: Vec::new(), warnings };
    let mut files = Vec::with_capacity(listed_files.len());
    let mut new_usage = Vec::new();
    for listed in &mut listed_files {
        let SessionFile { path, metadata, .. } = listed.file;
        files.push(LogFile { store: listed.store, path: path.clone(), metadata: metadata.clone(), logs: Vec::new() });
        new_usage.extend(listed.usage.take().filter(|_| listed.is_cacheable).map(|usage| (path.clone(), usage)));
        found.items.extend(listed.session_info());
        found.warnings.extend(listed.listing.iter().flat_map(|listing| listing.warnings.clone()));
    }
    // Neither cache may keep what a deleted session said.
    let unlisted = cache.len();
    cache.retain(|path, _| Path::new(path).exists());
    let has_changed = changed || cache.len() < unlisted;
    if has_changed {
        let paths = listed_files.iter().map(|listed| listed.file.path.as_path());
        super::search::prune_text_cache(roots, cache.keys().map(Path::new).chain(paths));
        for listed in listed_files {
            if listed.is_cacheable
                && let Some(listing) = listed.listing
            {
                cache.insert(listed.file.path.to_string_lossy().into_owned(), listing);
            }
        }
        cache::write(&cache_path, &serde_json::to_vec(&cache).expect("every key of the cache is a string"));
    }
    found.items.sort_by(|a, b| (b.last_modified_at, &a.session_id).cmp(&(a.last_modified_at, &b.session_id)));
    Listing { found, files, new_usage, has_changed }
}

fn load(path: &Path) -> HashMap<String, CachedListing> {
    cache::read(path, &mut Vec::new()).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}

/// Also fills in the file's usage, and says whether the result will hold for as long as the file stays the same.
fn read(roots: &Roots, listed: &mut ListedFile, detail: Detail, progress: &Progress) -> (CachedListing, bool) {
    let file = listed.file;
    let is_running = listed.folder.running.contains(&file.id);
    let mut entry = CachedListing {
        stamp: Stamp::from_metadata(&file.metadata),
        earlier_files: Vec::new(),
        session: None,
        tokens: None,
        is_headless: false,
        never_expires: false,
        warnings: Vec::new(),
    };
    let depth = if detail == Detail::Tokens { ReadDepth::Full } else { ReadDepth::Prompts };
    match progress.check().and_then(|()| archive::read(roots, &file.path, depth, progress)) {
        Ok(conversation) if conversation.is_subagent => {}
        Ok(mut conversation) => {
            // An entry of the archive also holds the logs of subagents, which a listing does not read.
            if conversation.archived.is_none() {
                let usage = FileUsage { logs: vec![std::mem::take(&mut conversation.usage)], warnings: Vec::new() };
                listed.usage = Some(CachedUsage::new(entry.stamp, &usage));
            }
            archive::show_as_entry(&mut conversation);
            lineage::attach(&roots.data, &mut conversation);
            entry.session = Some(SessionInfo::of(&conversation));
            entry.is_headless = conversation.is_headless;
            entry.never_expires = conversation.never_expires;
            if detail == Detail::Tokens {
                // A call that is still in flight is no problem.
                conversation.set_running(is_running);
                entry.tokens = Some(ListedTokens::count(&conversation, roots));
            }
            entry.warnings = std::mem::take(&mut conversation.warnings);
            let earlier_files = conversation.earlier_files.iter().map(|base| base.to_string_lossy());
            entry.earlier_files = earlier_files.map(|base| (base.to_string(), stamp_at(&base))).collect();
            // A file that is missing has no stamp, and may come back.
            let is_whole = conversation.problems.iter().all(|problem| problem.kind != ProblemKind::BrokenBase);
            let has_call_in_flight = conversation.block_indexes().rev().any(|index| conversation.is_in_flight(index));
            return (entry, is_whole && !has_call_in_flight);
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
struct ProjectFiles<'a> {
    project: &'a Project,
    files: Vec<(&'static Store, SessionFile)>,
    /// The ids of the sessions that a client has open.
    running: HashSet<String>,
    warnings: Vec<String>,
}

impl<'a> ProjectFiles<'a> {
    /// Lists each project, with the titles that are kept outside the files.
    fn read_all(projects: &'a [Project], roots: &Roots) -> (Vec<Self>, Vec<String>) {
        let read = |project: &'a Project| {
            let mut warnings = Vec::new();
            Self { project, files: project.files(&mut warnings), running: HashSet::default(), warnings }
        };
        let mut folders: Vec<Self> = projects.par_iter().map(read).collect();
        let mut warnings: Vec<String> = folders.iter_mut().flat_map(|folder| folder.warnings.drain(..)).collect();
        for backend in source::ALL {
            let files = folders.iter_mut().flat_map(|folder| &mut folder.files);
            let mut own: Vec<_> = files.filter(|(store, _)| *store == backend.store()).map(|(_, file)| file).collect();
            if own.is_empty() {
                continue;
            }
            backend.load_titles(&mut own, roots, &mut warnings);
            let logs: Vec<&Path> = own.iter().map(|file| file.path.as_path()).collect();
            let running = backend.running(&logs, roots);
            for folder in &mut folders {
                folder.running.extend(running.iter().cloned());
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
}
