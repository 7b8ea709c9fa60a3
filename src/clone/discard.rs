//! Deletes a clone that was never continued.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::{SignedDuration, Timestamp};

use crate::error::Hint;
use crate::lineage::{self, Fingerprint, LineageFile};
use crate::model::Conversation;
use crate::{Error, Progress, Result, Roots, archive, catalog, cut_folder, source};

/// A clone's file is written within this time of the start of cloning, summaries aside.
const WRITING_TIME: SignedDuration = SignedDuration::from_secs(60);

/// Deletes one of our clones with its cut files, and returns what was deleted.
///
/// Fails with `INVALID_REQUEST` for any other session, and for a clone to which something has been added.
pub fn discard(roots: &Roots, path: &Path, progress: &Progress) -> Result<Vec<PathBuf>> {
    if archive::is_entry(path) {
        return Err(Error::invalid("only the archive has that session").with_hint(Hint::RemoveFromArchive));
    }
    let first = source::read(path, source::ReadDepth::Prompts, progress)?;
    let backend = first.store.backend();
    let clone = catalog::open(roots, &backend.current_file(path), progress)?;
    let found = lineage::clone_id(&clone).map(|id| Ok((id, LineageFile::load(&roots.data, id)?))).transpose()?;
    let Some((id, Some(stored))) = found else {
        return Err(Error::invalid(format!("{} is not a clone that Threadtrim made, so it stays", path.display())));
    };
    if !is_unchanged(&clone, &stored) {
        return Err(Error::invalid(format!("the clone {} has been added to or changed, so it stays", clone.id)));
    }
    let mut deleted = Vec::new();
    for file in backend.uninstall(&clone, roots)? {
        match fs::remove_file(&file) {
            Ok(()) => deleted.push(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("delete", &file, error)),
        }
    }
    // A copy under another name shares the folder and the lineage with the clone itself.
    if clone.id != id.to_string() {
        return Ok(deleted);
    }
    if let Some(folder) = backend.session_folder(&clone, roots) {
        let cuts = folder.join(cut_folder::NAME);
        if cuts.is_dir() {
            fs::remove_dir_all(&cuts).map_err(|error| Error::io("delete", &cuts, error))?;
            deleted.push(cuts);
        }
        // It stays if the client has put anything into it.
        let _ = fs::remove_dir(folder);
    }
    // Otherwise it would be listed again, from the archive.
    let mut copies = archive::entries(roots, &mut Vec::new());
    copies.retain(|entry| entry.manifest.session_id == clone.id);
    deleted.extend(archive::remove(roots, copies)?);
    let lineage_file = lineage::path(&roots.data, id);
    fs::remove_file(&lineage_file).map_err(|error| Error::io("delete", &lineage_file, error))?;
    Ok(deleted)
}

fn is_unchanged(clone: &Conversation, stored: &LineageFile) -> bool {
    // A line that cannot be read may be one that was added.
    let is_whole = clone.problems.iter().all(|problem| problem.kind != crate::model::ProblemKind::TornLog);
    match stored.fingerprint {
        Some(made) => is_whole && made == Fingerprint::new(clone),
        // An older lineage has no fingerprint, so only the file's time can tell.
        None => {
            let written = clone
                .path
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| Timestamp::try_from(time).ok());
            written.is_some_and(|written| written.duration_since(stored.lineage.created_at) <= WRITING_TIME)
                && clone.steps.iter().all(|step| step.usage.input.is_none())
        }
    }
}
