//! Gathers the usage of every log: those that are listed, those of subagents, and those in the archive.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::listing::{self, Detail};
use super::usage_cache::{CachedUsage, FileUsage, UsageCache};
use super::{Project, SessionInfo};
use crate::files::cache::Stamp;
use crate::model::usage::UsageLog;
use crate::model::{Conversation, SourceKind, Store};
use crate::source::{self, ReadDepth, SessionFile};
use crate::{ErrorCode, Progress, Result, Roots, archive};

/// The sessions and the logs of one source or of all. A request may be in several of the logs.
pub(crate) struct UsageLogs {
    pub sessions: Vec<SessionInfo>,
    pub files: Vec<LogFile>,
    pub warnings: Vec<String>,
}

/// A log, or an entry of the archive.
pub(crate) struct LogFile {
    pub store: &'static Store,
    pub path: PathBuf,
    pub metadata: Metadata,
    pub logs: Vec<UsageLog>,
}

/// `progress` counts files, and can cancel.
pub(crate) fn usage_logs(roots: &Roots, source: Option<SourceKind>, progress: &Progress) -> Result<UsageLogs> {
    let list = || -> Result<_> {
        let projects = super::projects(roots, source)?;
        let listing = listing::list(roots, &projects.items, Detail::Plain, progress, &|_| {});
        Ok((projects, listing))
    };
    let (listed, (mut cache, unlisted)) = rayon::join(list, || (UsageCache::load(roots), unlisted_logs(roots, source)));
    let (projects, mut listing) = listed?;
    listing.update(&mut cache);

    let listed_paths: HashSet<&Path> = listing.files.iter().map(|file| file.path.as_path()).collect();
    let mut others: Vec<_> = unlisted.into_iter().chain(archive_entries(&projects.items)).collect();
    others.retain(|(_, path)| !listed_paths.contains(path.as_path()));
    let others: Vec<LogFile> = others.into_par_iter().filter_map(|(store, path)| LogFile::at(store, path)).collect();
    let mut files = listing.files;
    files.extend(others);

    progress.start(files.len());
    let outcomes: Vec<Outcome> = files.par_iter_mut().map(|file| file.fill(&cache, roots, progress)).collect();
    // The listing has warned of the damage in the files that it lists.
    let mut warnings: IndexSet<String> = listing.found.warnings.into_iter().chain(projects.warnings).collect();
    for (file, outcome) in files.iter().zip(outcomes) {
        warnings.extend(outcome.warnings);
        cache.extend(outcome.to_cache.map(|usage| (file.path.clone(), usage)));
    }
    cache.save_if_changed();
    progress.check()?;
    Ok(UsageLogs { sessions: listing.found.items, files, warnings: warnings.into_iter().collect() })
}

/// The usage in the logs that go with a session's own. Among them can be those of a session that it was forked from.
pub(crate) fn side_usage_logs(session: &Conversation, roots: &Roots, progress: &Progress) -> Result<FileUsage> {
    let backend = session.store.backend();
    let mut paths = match &session.archived {
        Some(copy) => backend.unlisted_logs(copy.scratch.path()),
        None => {
            let Ok(metadata) = session.path.metadata() else { return Ok(FileUsage::default()) };
            let file = SessionFile { id: session.id.clone(), path: session.path.clone(), metadata, title: None };
            let side_files = backend.side_files(&[&file], roots).concat();
            let mut logs: Vec<_> = backend.homes(roots).iter().flat_map(|home| backend.unlisted_logs(home)).collect();
            logs.retain(|log| side_files.iter().any(|side_file| log.starts_with(side_file)));
            logs
        }
    };
    paths.retain(|path| path != session.readable_path());
    let mut found = FileUsage::default();
    if paths.is_empty() {
        return Ok(found);
    }
    let cache = UsageCache::load(roots);
    for mut file in paths.into_iter().filter_map(|path| LogFile::at(session.store, path)) {
        found.warnings.extend(file.fill(&cache, roots, progress).warnings);
        found.logs.append(&mut file.logs);
    }
    progress.check().map(|()| found)
}

fn unlisted_logs(roots: &Roots, source: Option<SourceKind>) -> Vec<(&'static Store, PathBuf)> {
    let mut found = Vec::new();
    for backend in source::ALL.iter().filter(|backend| source.is_none_or(|wanted| wanted == backend.store().source)) {
        let mut logs: Vec<PathBuf> = backend.homes(roots).iter().flat_map(|home| backend.unlisted_logs(home)).collect();
        logs.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        found.extend(logs.into_iter().map(|log| (backend.store(), log)));
    }
    found
}

/// All entries, since that of a session which the client still has may hold a subagent's log that it no longer has.
fn archive_entries(projects: &[Project]) -> impl Iterator<Item = (&'static Store, PathBuf)> {
    projects.iter().flat_map(|project| &project.archived).map(|(store, _, entry)| (*store, entry.clone()))
}

/// What came of getting a file's usage, beside the usage itself.
struct Outcome {
    warnings: Vec<String>,
    /// The usage, if the file had to be read and the result will hold for as long as the file stays the same.
    to_cache: Option<CachedUsage>,
}

impl LogFile {
    /// `None` for a file that is empty or gone.
    fn at(store: &'static Store, path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.len() > 0)?;
        Some(Self { store, path, metadata, logs: Vec::new() })
    }

    /// Fills in the logs, from the cache or by reading the file.
    fn fill(&mut self, cache: &UsageCache, roots: &Roots, progress: &Progress) -> Outcome {
        let stamp = Stamp::from_metadata(&self.metadata);
        let mut to_cache = None;
        let usage = cache.get(&self.path, stamp).unwrap_or_else(|| {
            let is_settled = Stamp::is_settled(&self.metadata);
            let (usage, is_lasting) = match read(&self.path, roots, progress) {
                Ok(usage) => (usage, true),
                Err(error) => {
                    let warnings = listing::skipped(&error).into_iter().collect();
                    (FileUsage { logs: Vec::new(), warnings }, error.code() == ErrorCode::Unreadable)
                }
            };
            to_cache = (is_settled && is_lasting).then(|| CachedUsage::new(stamp, &usage));
            usage
        });
        progress.advance();
        self.logs = usage.logs;
        Outcome { warnings: usage.warnings, to_cache }
    }
}

fn read(path: &Path, roots: &Roots, progress: &Progress) -> Result<FileUsage> {
    progress.check()?;
    let session = archive::read(roots, path, ReadDepth::Prompts, progress)?;
    let mut usage = FileUsage { logs: vec![session.usage], warnings: session.warnings };
    let Some(copy) = &session.archived else { return Ok(usage) };
    let unpacked = copy.scratch.path();
    let as_entry = |warning: String| warning.replace(&*unpacked.to_string_lossy(), &path.to_string_lossy());
    for log in session.store.backend().unlisted_logs(unpacked) {
        if log == copy.log || log.metadata().is_ok_and(|file| file.len() == 0) {
            continue;
        }
        match source::read(&log, ReadDepth::Prompts, progress) {
            Ok(other) => {
                usage.logs.push(other.usage);
                usage.warnings.extend(other.warnings.into_iter().map(as_entry));
            }
            Err(error) if error.code() == ErrorCode::Unreadable => {
                usage.warnings.extend(listing::skipped(&error).map(as_entry));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(usage)
}
