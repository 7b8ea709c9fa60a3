//! Puts sessions into the archive. One that has not changed costs a look at its files' sizes and times.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::manifest::{self, Manifest};
use super::members::{Member, SessionFiles};
use super::merge::LogChange;
use super::{ArchiveEntry, EXTENSION, members, merge, tarball};
use crate::model::{Conversation, Store};
use crate::source::{self, Project, ReadDepth, SessionFile};
use crate::{Error, ErrorCode, Progress, Result, Roots, cut_folder, files, text};

/// Sessions differ widely in size, so small jobs keep every core busy.
const SESSIONS_IN_A_JOB: usize = 8;

/// What came of archiving.
#[derive(Debug, Default)]
pub struct ArchiveReport {
    /// The ids of the sessions that were written.
    pub written: Vec<String>,
    /// How many the archive had as they are.
    pub unchanged: usize,
    /// Why each of the others was not archived.
    pub failures: Vec<Error>,
    pub warnings: Vec<String>,
}

impl ArchiveReport {
    /// The warnings, with one for each failure.
    pub fn all_warnings(&self) -> Vec<String> {
        self.warnings
            .iter()
            .cloned()
            .chain(self.failures.iter().map(|error| format!("not archived: {error}")))
            .collect()
    }
}

struct SessionToArchive<'a> {
    project: &'a Project,
    store: &'static Store,
    file: SessionFile,
}

/// Archives the sessions of some projects: those whose logs are named, or else all. One failure stops no other.
///
/// `progress` counts sessions, and can cancel.
pub fn add(
    roots: &Roots,
    projects: &[Project],
    only: Option<&[PathBuf]>,
    progress: &Progress,
) -> Result<ArchiveReport> {
    let mut added = ArchiveReport::default();
    // An entry that is damaged is reported when its session replaces it, or else by any listing.
    let (entries, mut candidates) =
        rayon::join(|| super::entries(roots, &mut Vec::new()), || candidates(projects, &mut added.warnings));
    if let Some(logs) = only {
        candidates.retain(|candidate| logs.iter().any(|log| files::same_file(log, &candidate.file.path)));
        if let Some(log) = logs.iter().find(|log| !candidates.iter().any(|own| files::same_file(log, &own.file.path))) {
            log.metadata().map_err(|error| Error::reading(log, &error))?;
            let cause = "is not among the sessions that `threadtrim sessions` lists, so it has no place to return to";
            return Err(Error::invalid(format!("{} {cause}", log.display())));
        }
    }
    let mut entries_by_id = HashMap::<&str, Vec<&ArchiveEntry>>::default();
    for entry in &entries {
        entries_by_id.entry(&entry.manifest.session_id).or_default().push(entry);
    }
    progress.start(candidates.len());
    for backend in source::ALL {
        let mut sessions: Vec<&mut SessionToArchive> =
            candidates.iter_mut().filter(|session| session.store == backend.store()).collect();
        if sessions.is_empty() {
            continue;
        }
        let mut logs: Vec<_> = sessions.iter_mut().map(|session| &mut session.file).collect();
        backend.load_titles(&mut logs, roots, &mut added.warnings);
        let side_files = backend.side_files(&sessions.iter().map(|session| &session.file).collect::<Vec<_>>(), roots);
        let folder = super::folder(roots).join(backend.store().format);
        files::create_private_dir(&folder)?;
        files::sweep_staged(&folder);
        let packer = Packer { roots, homes: backend.homes(roots), folder, entries_by_id: &entries_by_id, progress };
        let outcomes = sessions
            .par_iter()
            .zip(side_files)
            .with_max_len(SESSIONS_IN_A_JOB)
            .map(|(session, side_files)| packer.add(session, side_files));
        for (candidate, outcome) in sessions.iter().zip(outcomes.collect::<Vec<_>>()) {
            match outcome {
                Ok(PackOutcome::Unchanged) => added.unchanged += 1,
                Ok(PackOutcome::Written { mut warnings }) => {
                    added.written.push(candidate.file.id.clone());
                    added.warnings.append(&mut warnings);
                }
                Err(error) => added.failures.push(error),
            }
        }
    }
    progress.check()?;
    if !added.written.is_empty() {
        // This caches the new entries as checked while the system still has them in memory, which spares the next listing.
        super::entries(roots, &mut Vec::new());
    }
    Ok(added)
}

fn candidates<'a>(projects: &'a [Project], warnings: &mut Vec<String>) -> Vec<SessionToArchive<'a>> {
    let list = |project: &'a Project| {
        let mut warnings = Vec::new();
        (project, project.files(&mut warnings), warnings)
    };
    let mut found = Vec::new();
    for (project, files, mut project_warnings) in projects.par_iter().map(list).collect::<Vec<_>>() {
        found.extend(files.into_iter().map(|(store, file)| SessionToArchive { project, store, file }));
        warnings.append(&mut project_warnings);
    }
    found
}

enum PackOutcome {
    Unchanged,
    Written { warnings: Vec<String> },
}

/// Archives the sessions of one store.
struct Packer<'a> {
    roots: &'a Roots,
    homes: Vec<PathBuf>,
    folder: PathBuf,
    entries_by_id: &'a HashMap<&'a str, Vec<&'a ArchiveEntry>>,
    progress: &'a Progress,
}

impl Packer<'_> {
    fn add(&self, candidate: &SessionToArchive, mut side_files: Vec<PathBuf>) -> Result<PackOutcome> {
        self.progress.check()?;
        self.progress.advance();
        let SessionToArchive { project, store, file } = candidate;
        let placed = self.homes.iter().find_map(|home| Some((home, file.path.strip_prefix(home).ok()?)));
        let (home, log) = placed
            .ok_or_else(|| Error::invalid(format!("{} lies outside {}'s folder", file.path.display(), store.client)))?;
        let own_files = members::collect(file, &side_files, home)?;
        let state = members::fingerprint(&own_files.members);
        let existing = self.existing_entry(candidate, &own_files.members);
        let is_current = |old: &Manifest| old.state == state && (file.title.is_none() || file.title == old.title);
        if existing.is_some_and(|entry| is_current(&entry.manifest)) {
            return Ok(PackOutcome::Unchanged);
        }
        let mut warnings = Vec::new();
        // A log that cannot be read is archived as it is.
        if let Ok(session) = source::read(&file.path, ReadDepth::Prose, self.progress) {
            side_files.extend(self.cut_folder(&session, home, &mut warnings));
            side_files.extend(session.digest_folder().filter(|folder| folder.starts_with(home)));
        }
        let SessionFiles { mut members, left_out } = members::collect(file, &side_files, home)?;
        warnings.extend(left_out);

        let mut entry = existing.map_or_else(|| self.unused_entry_path(file), |entry| entry.path.clone());
        let mut earlier = self.unpack_existing(&entry, &mut warnings)?;
        if let Some(copy) = &earlier {
            let is_same_log = members.iter().any(|member| member.name == copy.manifest.log);
            match merge::judge_log(copy, &members, &file.path, self.progress)? {
                LogChange::NothingLost => members = merge::merge(copy, members, &file.path, &mut warnings)?,
                LogChange::Poorer(why) if is_same_log => {
                    let advice = "the fuller copy stays; to replace it, remove it from the archive first";
                    return Err(Error::invalid(format!("{} {why}, so {advice}", file.path.display())));
                }
                LogChange::Poorer(_) | LogChange::Diverged => {
                    let reason = "it holds work that the session no longer has; the session got an entry of its own";
                    warnings.push(format!("{} stays, since {reason}", entry.display()));
                    entry = self.unused_entry_path(file);
                    earlier = None;
                }
            }
        }
        let manifest = Manifest {
            version: manifest::VERSION,
            format: store.format.to_owned(),
            session_id: file.id.clone(),
            title: file.title.clone().or_else(|| earlier.as_ref()?.manifest.title.clone()),
            project_folder: project.folder.clone(),
            project_path: project.path.clone(),
            home: home.clone(),
            log: log.to_owned(),
            archived_at: Timestamp::now(),
            state,
        };
        tarball::pack(&entry, &manifest, &members, self.progress).map(|()| PackOutcome::Written { warnings })
    }

    /// The folder that the session's marks point to, if the client's clean-up could take it. A fork's is not its own.
    fn cut_folder(&self, session: &Conversation, home: &Path, warnings: &mut Vec<String>) -> Option<PathBuf> {
        let noted = session.noted_cut_folder()?;
        match cut_folder::find(session, self.roots) {
            Some(folder) if folder.starts_with(home) => return Some(folder),
            Some(folder) if folder.starts_with(&self.roots.data) => {}
            Some(_) => warnings.push(format!("the cut folder {noted} lies outside the client's, and was not archived")),
            None => {
                let id = &session.id;
                warnings.push(format!("the cut folder {noted} is gone, so the copy of {id} may lack the cuts"));
            }
        }
        None
    }

    /// The entry that holds an earlier state of a session. The id is not enough: clients copy a session into another
    /// project under the same id, and each copy then goes its own way.
    fn existing_entry(&self, candidate: &SessionToArchive, members: &[Member]) -> Option<&ArchiveEntry> {
        let same_id = || {
            self.entries_by_id
                .get(&*candidate.file.id)
                .into_iter()
                .flatten()
                .filter(|entry| entry.store == candidate.store)
        };
        let log = |entry: &ArchiveEntry| entry.manifest.home.join(&entry.manifest.log);
        let is_its_own = |entry: &&&ArchiveEntry| members.iter().any(|member| member.path == log(entry));
        let log_is_gone = |entry: &&&ArchiveEntry| !log(entry).exists();
        let time = |entry: &&&ArchiveEntry| entry.manifest.archived_at;
        same_id()
            .filter(is_its_own)
            .max_by_key(time)
            .or_else(|| same_id().filter(log_is_gone).max_by_key(time))
            .copied()
    }

    /// It follows from the log's path, so that a damaged entry, which cannot say whose it is, is found again.
    fn unused_entry_path(&self, file: &SessionFile) -> PathBuf {
        let is_taken =
            |path: &Path| self.entries_by_id.get(&*file.id).into_iter().flatten().any(|entry| entry.path == path);
        let mut digest = Sha256::digest(file.path.as_os_str().as_encoded_bytes());
        loop {
            let path = self.folder.join(format!("{}-{}{EXTENSION}", file.id, text::hex(&digest[..4])));
            if !is_taken(&path) {
                return path;
            }
            digest = Sha256::digest(digest);
        }
    }

    /// What the entry holds so far. A damaged one is set aside, since ordinary tools may still get something out of it.
    fn unpack_existing(&self, entry: &Path, warnings: &mut Vec<String>) -> Result<Option<tarball::Unpacked>> {
        if !entry.exists() {
            return Ok(None);
        }
        match super::unpack(self.roots, entry, self.progress) {
            Err(error) if error.code() == ErrorCode::Unreadable => {
                let aside = entry.with_extension(format!("zst.damaged-{}", Timestamp::now().as_millisecond()));
                std::fs::rename(entry, &aside).map_err(|cause| Error::io("set aside", entry, cause))?;
                warnings.push(format!("{error}; it was set aside as {}", aside.display()));
                Ok(None)
            }
            unpacked => unpacked.map(Some),
        }
    }
}
