//! Makes sure that files are on disk, so that a power cut cannot take them from a log that names them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Existing, Staged};
use crate::{Error, Result};

/// Flushing a file takes a few milliseconds. For more than this many, Linux flushes the whole file system faster.
#[cfg(target_os = "linux")]
const MOST_FLUSHED_SINGLY: usize = 100;

/// Flushes some new files, and the entries of the folders that hold them, up to `root`.
pub fn flush(root: &Path, files: &[PathBuf]) -> Result<()> {
    let failed = |error: io::Error| Error::io("write", root, error);
    #[cfg(target_os = "linux")]
    if files.len() > MOST_FLUSHED_SINGLY {
        return File::open(root).and_then(|folder| Ok(rustix::fs::syncfs(folder)?)).map_err(failed);
    }
    let mut folders = std::collections::BTreeSet::from([root]);
    for file in files {
        // Windows flushes only a file that is open for writing.
        File::options().read(true).write(cfg!(windows)).open(file).and_then(|file| file.sync_all()).map_err(failed)?;
        folders.extend(file.ancestors().skip(1).take_while(|folder| folder.starts_with(root)));
    }
    folders.into_iter().try_for_each(flush_folder)
}

/// Flushes a folder's entries. Windows cannot open a folder, and journals its entries in order.
pub fn flush_folder(folder: &Path) -> Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some network file systems do not flush folders.
        Err(error) if !matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Err(Error::io("write", folder, error))
        }
        _ => Ok(()),
    }
}

/// Gives a file a second name, or copies it where the file system has no hard links.
pub fn link_or_copy(source: &Path, destination: &Path) -> Result<()> {
    let metadata = source.symlink_metadata().map_err(|error| Error::reading(source, &error))?;
    // A symbolic link could lead to any file of the user's.
    if !metadata.is_file() {
        return Err(Error::not_found(format!("{} is not a regular file", source.display())));
    }
    if fs::hard_link(source, destination).is_ok() {
        return Ok(());
    }
    let copy = Staged::write(destination, |out| io::copy(&mut File::open(source)?, out).map(drop))?;
    copy.publish_unsynced(Existing::Refuse)
}
