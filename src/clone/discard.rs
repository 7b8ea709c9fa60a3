//! Deletes a clone that was never continued.
//!
//! One rule covers every file: it goes only if it is proven to be ours, unchanged, and needed by nothing else.

use jiff::Timestamp;
use std::fs;
use std::path::{Path, PathBuf};

use crate::archive::ArchiveEntry;
use crate::error::Hint;
use crate::lineage::{self, LineageFile};
use crate::model::Conversation;
use crate::source::{self, ReadDepth, SessionFile};
use crate::{Error, Progress, Result, Roots, archive, catalog, cut_folder, files, text};

/// What came of discarding a clone.
#[derive(Debug, Default)]
pub(crate) struct Discarded {
    pub deleted: Vec<PathBuf>,
    /// Names each thing that stays, with the reason.
    pub kept: Vec<String>,
}

impl Discarded {
    fn delete(&mut self, file: PathBuf) -> Result<()> {
        if files::remove_if_present(&file)? {
            self.deleted.push(file);
        }
        Ok(())
    }

    fn keep(&mut self, path: &Path, reason: &str) {
        self.kept.push(format!("{} stays, since {reason}", path.display()));
    }
}

/// Deletes one of our clones with its cut files, and returns what was deleted. Files that another session needs stay.
///
/// Fails with `INVALID_REQUEST` for any other session, for a clone that is open or has been added to, and for one that is
/// the last copy of its conversation.
pub fn discard(roots: &Roots, path: &Path, progress: &Progress) -> Result<Vec<PathBuf>> {
    discard_with_reasons(roots, path, progress).map(|discarded| discarded.deleted)
}

/// As [`discard`], and says what stays.
pub(crate) fn discard_with_reasons(roots: &Roots, path: &Path, progress: &Progress) -> Result<Discarded> {
    if archive::is_entry(path) {
        return Err(Error::invalid("only the archive has that session").with_hint(Hint::RemoveFromArchive));
    }
    let backend = source::read(path, ReadDepth::Prompts, progress)?.store.backend();
    let clone = catalog::open(roots, &backend.current_file(path), progress)?;
    let found = lineage::clone_id(&clone).map(|id| Ok((id, LineageFile::load(&roots.data, id)?))).transpose()?;
    let Some((id, Some(lineage))) = found else {
        return Err(Error::invalid(format!("{} is not a clone that Threadtrim made, so it stays", path.display())));
    };
    let refusal = |reason: &str| Err(Error::invalid(format!("the clone {} {reason}, so it stays", clone.id)));
    if !lineage.describes(&clone) {
        return refusal("has been added to or changed");
    }
    let others = OtherSessions::list(roots, &clone)?;
    let mut discarded = Discarded::default();
    // A copy shares the folder, the lineage and the client's index entry with the clone itself.
    if let Some(listed) = others.live.iter().find(|file| file.id == id.to_string()) {
        discarded.delete(clone.path.clone())?;
        discarded.keep(&listed.path, "only a copy of it was named");
        return Ok(discarded);
    }
    if clone.is_running {
        return refusal(&format!("is open in {}", clone.store.client));
    }
    let has_original = Path::new(&lineage.lineage.parent_path).exists() || lineage.sources().any(|id| others.have(id));
    if !has_original && !others.have(&id.to_string()) {
        return refusal("is the last copy of its conversation, now that its original is gone");
    }

    let cut_user = others.user_of_cuts(roots, &clone, &lineage, progress)?;
    for file in backend.uninstall(&clone, roots)? {
        discarded.delete(file)?;
    }
    for written in &lineage.files {
        if written.is_unchanged() {
            discarded.delete(written.path.clone())?;
            remove_empty_folders(&written.path, &id.to_string());
        } else if written.path.exists() {
            discarded.keep(&written.path, "it has been changed");
        }
    }
    delete_cuts(&clone, roots, cut_user, &mut discarded)?;
    let mut is_archived = false;
    for entry in others.archived.into_iter().filter(|entry| entry.manifest.session_id == clone.id) {
        match (is_as_made(roots, &entry.path, &lineage, progress), has_original) {
            // Otherwise the clone would be listed again, from the archive.
            (true, true) => {
                discarded.deleted.extend(archive::remove(roots, vec![entry.path])?);
                continue;
            }
            (true, false) => discarded.keep(&entry.path, "the original is gone, and this archived copy is the last"),
            (false, _) => discarded.keep(&entry.path, "this archived copy holds more than the clone"),
        }
        is_archived = true;
    }
    if !is_archived {
        files::remove_if_present(&lineage::path(&roots.data, id))?;
    }
    Ok(discarded)
}

/// `user` is another session whose marks point to the clone's cut folder.
fn delete_cuts(clone: &Conversation, roots: &Roots, user: Option<String>, discarded: &mut Discarded) -> Result<()> {
    match (&clone.cut_folder, user) {
        (Some(folder), Some(user)) => discarded.keep(folder, &format!("the session {user} reads its cuts from there")),
        (Some(folder), None) => {
            let left = cut_folder::delete(folder)?;
            if left.is_empty() {
                discarded.deleted.push(folder.clone());
            }
            for file in left {
                discarded.keep(&file, "it is not as Threadtrim wrote it");
            }
        }
        (None, _) => {}
    }
    // It stays if the client has put anything into it.
    if let Some(folder) = clone.store.backend().session_folder(clone, roots) {
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// Removes the folders above a file that are empty, up to the one that is named after the clone.
fn remove_empty_folders(file: &Path, id: &str) {
    let is_clones_own = |folder: &&Path| folder.components().any(|name| name.as_os_str() == id);
    for folder in file.ancestors().skip(1).take_while(is_clones_own) {
        let _ = fs::remove_dir(folder);
    }
}

/// The sessions of a clone's client, without the clone's own file.
struct OtherSessions {
    live: Vec<SessionFile>,
    archived: Vec<ArchiveEntry>,
}

impl OtherSessions {
    fn list(roots: &Roots, clone: &Conversation) -> Result<Self> {
        let mut live = Vec::new();
        for project in
            catalog::live_projects(roots, None)?.items.iter().filter(|project| project.source == clone.source)
        {
            let files = project.files(&mut Vec::new()).into_iter().map(|(_, file)| file);
            live.extend(files.filter(|file| !files::same_file(&file.path, &clone.path)));
        }
        let mut archived = archive::entries(roots, &mut Vec::new());
        archived.retain(|entry| entry.store == clone.store);
        Ok(Self { live, archived })
    }

    fn have(&self, id: &str) -> bool {
        self.live.iter().any(|file| file.id == id) || self.archived.iter().any(|entry| entry.manifest.session_id == id)
    }

    /// The id of a session whose marks point to the clone's cut folder, as those of a client's fork do.
    fn user_of_cuts(
        &self,
        roots: &Roots,
        clone: &Conversation,
        lineage: &LineageFile,
        progress: &Progress,
    ) -> Result<Option<String>> {
        let Some(folder) = &clone.cut_folder else { return Ok(None) };
        // A fork is younger than the clone. Some file systems round a file's time down by seconds.
        let earliest = lineage.lineage.created_at.as_second() - 2;
        let is_younger = |file: &&SessionFile| {
            let modified = file.metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
            modified.is_none_or(|modified| modified.as_second() >= earliest)
        };
        let live = self.live.iter().filter(is_younger);
        let archived = self.archived.iter().filter(|entry| entry.manifest.archived_at >= lineage.lineage.created_at);
        for path in live.map(|file| &file.path).chain(archived.map(|entry| &entry.path)) {
            progress.check()?;
            // A file that cannot be read as a session has no marks that a client could follow.
            let Ok(session) = archive::read(roots, path, ReadDepth::Prose, progress) else { continue };
            let is_user = cut_folder::find(&session, roots).is_some_and(|found| files::same_file(&found, folder));
            // An archived copy of the clone itself is judged by its content, as the clone was.
            if is_user && !(session.id == clone.id && is_as_made(roots, path, lineage, progress)) {
                return Ok(Some(text::short_id(&session.id).to_owned()));
            }
        }
        Ok(None)
    }
}

fn is_as_made(roots: &Roots, entry: &Path, lineage: &LineageFile, progress: &Progress) -> bool {
    archive::read(roots, entry, ReadDepth::Full, progress).is_ok_and(|copy| lineage.describes(&copy))
}
