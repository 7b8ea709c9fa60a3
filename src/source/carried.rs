//! The files beside a log that a clone takes along.

use std::path::{Path, PathBuf};

use crate::limits;

/// A larger file is left with the original.
const MOST_BYTES: u64 = 4 * limits::SMALL_FILE_BYTES;

#[derive(Default)]
pub(crate) struct CarriedFiles {
    /// Where each file goes, and its content. Text is redacted afterwards, if the user asked for that.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Names what the client's own resume would restore, and a clone cannot have.
    pub warnings: Vec<String>,
    /// Whether any file is a copy of one of the original's.
    pub has_copies: bool,
}

impl CarriedFiles {
    /// Adds a file that is written for the clone.
    pub fn add(&mut self, path: PathBuf, content: Vec<u8>) {
        self.files.push((path, content));
    }

    /// Adds a copy of one of the original's files, or else a warning.
    pub fn copy(&mut self, source: &Path, destination: PathBuf) {
        let read = |_| std::fs::read(source).map_err(|error| crate::Error::reading(source, &error));
        match crate::files::open_regular(source, MOST_BYTES).and_then(read) {
            Ok(content) => {
                self.add(destination, content);
                self.has_copies = true;
            }
            Err(error) => self.warnings.push(format!("a file was not taken along: {error}")),
        }
    }
}
