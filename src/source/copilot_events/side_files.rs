//! The files in a session's folder that the agent works with: its plan, its notes and its todos.

use std::fs;
use std::path::{Path, PathBuf};

use super::database;
use crate::model::Conversation;
use crate::source::CarriedFiles;
use crate::{Error, Roots};

/// Files and folders that are copied as they are.
const COPIED: [&str; 3] = ["plan.md", "files", "research"];

/// What `/rewind` needs to restore the project's files. It belongs to events that a clone does not have.
const SNAPSHOTS: [&str; 2] = ["rewind-file-snapshots", "rewind-snapshots"];

/// An agent may put a whole checkout into `files`, and a clone's files are held in memory.
const MOST_FILES: usize = 2000;
const MOST_BYTES: u64 = 256 << 20;

/// Whether a session's folder has anything that [`carry`] would take along.
pub fn exist(folder: &Path) -> bool {
    let has_content = |path: PathBuf| path.is_file() || has_entries(&path);
    COPIED.iter().chain(&[database::FILE]).any(|name| has_content(folder.join(name)))
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Adds copies of the files in the original's folder, for the clone's folder.
pub fn carry(original: &Conversation, from: &Path, to: &Path, roots: &Roots, carried: &mut CarriedFiles) {
    let todos = from.join(database::FILE);
    if todos.is_file() {
        match database::copy(&todos, original.redactor.as_deref(), &roots.cache) {
            Ok(content) => {
                carried.add(to.join(database::FILE), content);
                carried.has_copies = true;
            }
            Err(error) => carried.warnings.push(format!("the todos were not taken along: {error}")),
        }
    }
    let mut due: Vec<PathBuf> = COPIED.iter().rev().map(PathBuf::from).collect();
    let mut bytes = 0;
    while let Some(relative) = due.pop() {
        let source = from.join(&relative);
        let Ok(metadata) = source.symlink_metadata() else { continue };
        if metadata.is_dir() {
            match fs::read_dir(&source) {
                Ok(entries) => due.extend(entries.flatten().map(|entry| relative.join(entry.file_name()))),
                Err(error) => carried.warnings.push(Error::io("list", &source, error).to_string()),
            }
        } else if !metadata.is_file() {
            // The agent reads its session's folder without asking, so what a link points to must not be copied there.
            carried.warnings.push(format!("{} was not taken along: it is no regular file", source.display()));
        } else if carried.files.len() >= MOST_FILES || bytes >= MOST_BYTES {
            let most = MOST_BYTES >> 20;
            let folder = from.display();
            carried.warnings.push(format!("only {MOST_FILES} files or {most} MiB of {folder} were taken along"));
            break;
        } else {
            bytes += metadata.len();
            carried.copy(&source, to.join(&relative));
        }
    }
    if SNAPSHOTS.iter().any(|name| has_entries(&from.join(name))) {
        carried.warnings.push("file checkpoints stay with the original, so /rewind cannot restore files".to_owned());
    }
}
