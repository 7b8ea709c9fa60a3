//! A clone's `cut` folder: whatever was cut to save room, whole, in files that the resumed agent can read.
//!
//! `N.txt` holds cut N, and its pictures lie beside it. `index.md` lists the cuts for the agent, and `index.json` for us.

mod index;
mod version_1;
mod write;

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use self::index::CutIndex;
pub use self::write::{CutFolderWriter, TurnNumbering};
use crate::model::{Conversation, CutFile, Problem, ProblemKind, SavedCut};
use crate::{Result, Roots, files, text};

/// The name of the folder, inside the session's own.
pub const NAME: &str = "cut";

const INDEX: &str = "index.json";
const INDEX_PAGE: &str = "index.md";

pub fn text_file(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("{number}.txt"))
}

/// The names of a cut's pictures and documents: `7.png`, then `7-2.png`.
fn attachment_names(cut: &SavedCut) -> impl Iterator<Item = String> {
    cut.attachments.iter().enumerate().map(|(at, extension)| {
        // It comes from a file that anyone could have written, and becomes part of a path.
        let extension: String = extension.chars().filter(char::is_ascii_alphanumeric).collect();
        if at == 0 { format!("{}.{extension}", cut.number) } else { format!("{}-{}.{extension}", cut.number, at + 1) }
    })
}

/// Every file that holds a part of a cut.
pub fn files_of(folder: &Path, cut: &SavedCut) -> Vec<PathBuf> {
    let attachments = attachment_names(cut).map(|name| folder.join(name));
    attachments.chain([text_file(folder, cut.number)]).collect()
}

/// Where a session's own cut folder lies, whether or not it is there.
pub fn own(session: &Conversation, roots: &Roots) -> Option<PathBuf> {
    session.store.backend().session_folder(session, roots).map(|folder| folder.join(NAME))
}

/// The folder that a session's marks point to: its own, or else the one that its note names, as in a client's fork.
pub fn find(session: &Conversation, roots: &Roots) -> Option<PathBuf> {
    let noted = PathBuf::from(session.noted_cut_folder()?);
    // The archive's entry of a fork holds the folder that the fork points to.
    let unpacked = session.archived.as_ref().and_then(|copy| {
        let name = noted.strip_prefix(&copy.archived_home).ok()?;
        Some(copy.scratch.path().join(name))
    });
    [own(session, roots), unpacked, Some(noted)].into_iter().flatten().find(|folder| folder.join(INDEX).is_file())
}

/// Tells a session what its folder holds, and which of its blocks each cut belongs to.
pub fn attach(session: &mut Conversation, roots: &Roots) {
    let Some(noted) = session.noted_cut_folder().map(PathBuf::from) else { return };
    let Some(folder) = find(session, roots) else {
        return report(session, ProblemKind::LostCuts, format!("the cut folder {} is gone", noted.display()));
    };
    match CutIndex::read(&folder) {
        Ok(index) => index.attach_to(session),
        Err(error) => return report(session, ProblemKind::LostCuts, format!("the index of the cuts is lost: {error}")),
    }
    if session.archived.is_none() && !noted.join(INDEX).is_file() {
        let message = format!("the cut folder has moved from {} to {}", noted.display(), folder.display());
        report(session, ProblemKind::MovedCuts, message);
    }
    let listing = std::fs::read_dir(&folder).into_iter().flatten().flatten();
    let present: HashSet<PathBuf> = listing.map(|entry| entry.path()).collect();
    let lost: Vec<SavedCut> =
        session.cuts.extract_if(.., |cut| !present.contains(&text_file(&folder, cut.number))).collect();
    if let Some(first) = lost.first() {
        let cuts = text::count(lost.len(), "earlier cut");
        let example = text_file(&folder, first.number);
        report(session, ProblemKind::LostCuts, format!("the text of {cuts} is lost, such as {}", example.display()));
    }
    session.cut_folder = Some(folder);
}

/// A warning, if the cuts that a live session's digest points to are gone.
pub fn check_digest(session: &Conversation) -> Option<String> {
    let folder = session.digest_folder().filter(|_| session.archived.is_none())?;
    let is_gone = !folder.join(INDEX).is_file();
    is_gone.then(|| format!("the folder {} is gone, which held the cuts of the session's digest", folder.display()))
}

/// Gives a session the cuts in its own folder that none of its notes tells of, as after a rewind to before a trim. The
/// next trim then adds to the folder, and replaces no file that a fork may point to.
pub fn adopt_own(session: &mut Conversation, roots: &Roots) {
    if session.cut_folder.is_none()
        && let Some(folder) = own(session, roots)
        && let Ok(index) = CutIndex::read(&folder)
    {
        session.cuts = index.cuts();
        session.cut_folder = Some(folder);
    }
}

/// Once a compaction has replaced the note and its marks, a resume no longer needs the cuts.
fn report(session: &mut Conversation, kind: ProblemKind, warning: String) {
    if session.blocks.iter().any(|block| block.is_note() && block.in_context()) {
        session.problems.push(Problem { kind, count: 1, line: None });
    }
    session.warnings.push(warning);
}

/// Whether a file of a cut is no longer as we wrote it.
fn is_changed(folder: &Path, cut: &SavedCut) -> bool {
    let content = std::fs::read(text_file(folder, cut.number)).ok();
    let text_differs = cut.file.zip(content).is_some_and(|(written, content)| written != CutFile::describe(&content));
    let attachment_differs = |(name, written): (String, &u32)| {
        std::fs::read(folder.join(name)).is_ok_and(|content| crc32fast::hash(&content) != *written)
    };
    text_differs || attachment_names(cut).zip(&cut.attachment_checksums).any(attachment_differs)
}

/// Deletes the files that we wrote into a cut folder and that are still as we wrote them, and then the folder if it is
/// empty. Returns the files that stay.
pub fn delete(folder: &Path) -> Result<Vec<PathBuf>> {
    for cut in CutIndex::read(folder)?.cuts() {
        if !is_changed(folder, &cut) {
            for file in files_of(folder, &cut) {
                files::remove_if_present(&file)?;
            }
        }
    }
    for name in [INDEX_PAGE, INDEX] {
        files::remove_if_present(&folder.join(name))?;
    }
    // It fails if anything is left, which is then listed.
    let _ = std::fs::remove_dir(folder);
    Ok(std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect())
}
