//! Copies of sessions that outlive their client's clean-up: one `.tar.zst` for each, in our own folder.
//!
//! An entry opens with its [`Manifest`], and then holds the session's files under their paths in the client's folder.

mod add;
mod expiry;
mod manifest;
mod members;
mod merge;
mod restore;
mod tarball;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::add::{ArchiveReport, add};
pub use self::expiry::{Expiry, ExpiryChecker};
pub use self::manifest::Manifest;
pub use self::restore::{Restored, restore};
use crate::error::Hint;
use crate::files::{self, cache};
use crate::model::{ArchivedCopy, Conversation, SourceKind, Store};
use crate::source::{self, ReadDepth};
use crate::{Error, ErrorCode, Progress, Result, Roots, text};

const EXTENSION: &str = ".tar.zst";

/// One archived session.
#[derive(Debug, Clone)]
pub struct ArchiveEntry {
    pub path: PathBuf,
    pub store: &'static Store,
    pub manifest: Manifest,
}

impl ArchiveEntry {
    /// The entry in a file, checked whole.
    pub fn open(path: &Path) -> Result<Self> {
        let manifest = tarball::verify(path)?;
        Ok(Self { path: path.to_owned(), store: manifest.store(path)?, manifest })
    }
}

pub fn folder(roots: &Roots) -> PathBuf {
    roots.data.join("archive")
}

/// Whether a file is to be read as an entry, wherever it has been moved.
pub fn is_entry(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(EXTENSION.as_bytes())
}

/// The files of all entries, sound or not.
fn entry_files(roots: &Roots) -> Vec<PathBuf> {
    let folders = source::ALL.iter().map(|backend| folder(roots).join(backend.store().format));
    let listed = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let mut paths: Vec<PathBuf> = listed.map(|file| file.path()).filter(|path| is_entry(path)).collect();
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

/// The sound entries. Each is checked whole when it is first seen or has changed, and a damaged one becomes a warning.
pub fn entries(roots: &Roots, warnings: &mut Vec<String>) -> Vec<ArchiveEntry> {
    let paths = entry_files(roots);
    let borrowed: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
    let manifests = cache::derived(&roots.cache.join("archive"), &borrowed, tarball::verify);
    let mut found = Vec::with_capacity(paths.len());
    for (path, manifest) in paths.into_iter().zip(manifests) {
        match manifest.and_then(|manifest| Ok((manifest.store(&path)?, manifest))) {
            Ok((store, manifest)) => found.push(ArchiveEntry { path, store, manifest }),
            Err(error) => warnings.push(format!("skipped {error}")),
        }
    }
    found
}

/// The entries of the session that an id, a unique prefix of one or an entry's path names, the latest first. A session
/// has several if it has lain in several projects.
pub fn named(roots: &Roots, typed: &str, source: Option<SourceKind>) -> Result<Vec<ArchiveEntry>> {
    let id = typed.trim().to_lowercase();
    let shown = text::one_line(typed, text::PHRASE_CHARS);
    if id.is_empty() {
        return Err(Error::invalid("no session was named"));
    }
    let path = Path::new(typed);
    let mut warnings = Vec::new();
    if is_entry(path) {
        return Ok(vec![ArchiveEntry::open(path)?]);
    }
    let mut found = entries(roots, &mut warnings);
    let absolute = std::path::absolute(path).ok();
    found.retain(|entry| {
        let Manifest { session_id, home, log, .. } = &entry.manifest;
        let is_named = session_id.to_lowercase().starts_with(&id) || absolute == Some(home.join(log));
        is_named && source.is_none_or(|source| source == entry.store.source)
    });
    if found.iter().any(|entry| entry.manifest.session_id.to_lowercase() == id) {
        found.retain(|entry| entry.manifest.session_id.to_lowercase() == id);
    }
    found.sort_by_key(|entry| std::cmp::Reverse(entry.manifest.archived_at));
    let Some(first) = found.first().map(|entry| &entry.manifest.session_id) else {
        let missing = format!("the archive has no sound copy of {shown}");
        return Err(match warnings.iter().find(|warning| warning.to_lowercase().contains(&id)) {
            Some(damage) => Error::not_found(format!("{missing}; {damage}")),
            None => Error::not_found(missing).with_hint(Hint::ListArchive),
        });
    };
    match found.iter().map(|entry| &entry.manifest.session_id).find(|other| *other != first) {
        Some(other) => Err(Error::invalid(format!("{shown} starts both {first} and {other}; type more of it"))),
        None => Ok(found),
    }
}

/// The files of the entries that [`named`] gives, and those of the session's damaged entries, which only their names tell.
pub fn files_named(roots: &Roots, typed: &str, source: Option<SourceKind>) -> Result<Vec<PathBuf>> {
    if is_entry(Path::new(typed)) {
        return Ok(vec![typed.into()]);
    }
    let id_in_name = |path: &Path| Some(path.file_name()?.to_str()?.rsplit_once('-')?.0.to_lowercase());
    let is_of_source = |path: &Path| {
        let store = path.parent().and_then(|folder| source::store_named(folder.file_name()?.to_str()?));
        store.is_some_and(|store| source.is_none_or(|source| source == store.source))
    };
    let sound = named(roots, typed, source);
    let wanted = match &sound {
        Ok(entries) => entries[0].manifest.session_id.to_lowercase(),
        Err(error) if error.code() == ErrorCode::NotFound => typed.trim().to_lowercase(),
        Err(error) => return Err(error.clone()),
    };
    let mut damaged = entry_files(roots);
    damaged.retain(|path| {
        let is_named =
            id_in_name(path).is_some_and(|id| if sound.is_ok() { id == wanted } else { id.starts_with(&wanted) });
        is_named
            && is_of_source(path)
            && tarball::verify(path).is_err_and(|error| error.code() == ErrorCode::Unreadable)
    });
    if damaged.iter().any(|path| id_in_name(path) != id_in_name(&damaged[0])) {
        return Err(Error::invalid(format!("{typed} starts the ids of several damaged entries; type more of it")));
    }
    match sound {
        Ok(entries) => Ok(entries.into_iter().map(|entry| entry.path).chain(damaged).collect()),
        Err(error) if damaged.is_empty() => Err(error),
        Err(_) => Ok(damaged),
    }
}

/// Deletes entries, and returns their files. One that was named from outside the archive is not ours to delete.
pub fn remove(roots: &Roots, entries: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    for path in &entries {
        let real_path = fs::canonicalize(path).map_err(|error| Error::reading(path, &error))?;
        let store_folder = real_path.with_file_name("");
        if !source::ALL
            .iter()
            .any(|backend| files::same_file(&store_folder, &folder(roots).join(backend.store().format)))
        {
            return Err(Error::invalid(format!("{} is not in the archive, so it stays", path.display())));
        }
        fs::remove_file(real_path).map_err(|error| Error::io("delete", path, error))?;
    }
    Ok(entries)
}

/// Unpacks an entry into a private folder, which goes with the result.
fn unpack(roots: &Roots, entry: &Path, progress: &Progress) -> Result<tarball::Unpacked> {
    let parent = roots.cache.join("unpacked");
    tarball::unpack(entry, files::scratch_folder(&parent)?, progress)
}

/// Reads a session from its log or from an entry. The path of an archived one is that of a temporary copy, so that its
/// neighbours can be read, until [`show_as_entry`] is called.
pub fn read(roots: &Roots, path: &Path, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    if !is_entry(path) {
        return source::read(path, depth, progress);
    }
    let tarball::Unpacked { manifest, scratch, names } = unpack(roots, path, progress)?;
    let log = scratch.path().join(&manifest.log);
    let home = manifest.home_in(roots, path)?;
    let as_entry = |message: &str| message.replace(&*log.to_string_lossy(), &path.to_string_lossy());
    let read = source::read(&log, depth, progress);
    let mut session = read.map_err(|error| Error::new(error.code(), as_entry(&error.to_string())))?;
    session.warnings = session.warnings.iter().map(|warning| as_entry(warning)).collect();
    // The earlier files are inside the entry, so checking the entry for changes covers them.
    session.earlier_files.clear();
    let copy = ArchivedCopy {
        entry: path.to_owned(),
        log,
        origin: home.join(&manifest.log),
        client_files: names.iter().flat_map(|name| [home.join(name), manifest.home.join(name)]).collect(),
        archived_home: manifest.home,
        title: manifest.title,
        scratch,
    };
    session.archived = Some(Arc::new(copy));
    Ok(session)
}

/// Gives a session that was read from an entry that entry's path and title.
pub fn show_as_entry(session: &mut Conversation) {
    if let Some(copy) = &session.archived {
        session.path.clone_from(&copy.entry);
        session.title = copy.title.clone().or(session.title.take());
    }
}
