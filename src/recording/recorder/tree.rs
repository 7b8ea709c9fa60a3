//! The recorded folder: which of its files count, and what they hold.

use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::{HashMap, HashSet};

use super::RecordOptions;
use super::gitignore::IgnoreRules;
use crate::recording::label;
use crate::{Error, Result, limits, secrets, text};

/// A file written this recently can change again without its size or time changing.
const MTIME_RESOLUTION: Duration = Duration::from_secs(3);

/// Of an oversized file, enough is read to tell whether it is text that someone might miss.
const SAMPLE_BYTES: u64 = 1024;

/// Why a file that git would keep is not recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    Binary,
    /// Links are never followed: one that stays inside the folder leads to a file that is recorded under its own name.
    NotRegular,
    Oversized,
    NotUnicode,
    Secret,
}

impl SkipReason {
    /// Nobody expects binary files or links in a recording, so skipping them needs no warning.
    fn needs_warning(self) -> bool {
        !matches!(self, Self::Binary | Self::NotRegular)
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Binary => formatter.write_str("it is binary"),
            Self::NotRegular => formatter.write_str("it is a link, or no regular file"),
            Self::Oversized => write!(formatter, "it is over {} bytes", limits::RECORDED_FILE_BYTES),
            Self::NotUnicode => formatter.write_str("it is not UTF-8"),
            Self::Secret => formatter.write_str("it may hold secrets; `recording record --secret-files` records it"),
        }
    }
}

/// What stands at one path.
enum PathContent {
    Text(String),
    /// Boxed, since it is large on Windows.
    Folder(Box<fs::ReadDir>),
    /// Ignored, or unchanged.
    NotRead,
    Skipped(SkipReason),
}

/// What a scan of a part of the folder found. Whatever was known there and is in none of the lists is gone.
#[derive(Default)]
pub struct Scan {
    /// Labels and texts.
    pub read: Vec<(String, String)>,
    /// Files and whole folders that exist but were not read: ignored, unchanged or unreadable.
    not_read: HashSet<String>,
    skipped: HashMap<String, SkipReason>,
    pub warnings: Vec<String>,
    bytes: u64,
}

impl Scan {
    pub fn was_not_read(&self, label: &str) -> bool {
        with_folders(label).any(|part| self.not_read.contains(part))
    }

    /// Why a file that was recorded can no longer be.
    pub fn skip_reason(&self, label: &str) -> Option<SkipReason> {
        with_folders(label).find_map(|part| self.skipped.get(part).copied())
    }
}

/// A label, and those of the folders that it lies in.
fn with_folders(label: &str) -> impl Iterator<Item = &str> {
    label.match_indices('/').filter_map(|(at, _)| label.get(..at)).chain(["", label])
}

pub struct RecordedTree {
    root: PathBuf,
    /// The folders that Threadtrim itself writes to.
    excluded: Vec<PathBuf>,
    secret_files: bool,
    rules: IgnoreRules,
    /// The size and time of files that had been still for a while when they were read.
    settled: HashMap<String, (u64, SystemTime)>,
}

impl RecordedTree {
    /// All paths must be canonical.
    pub fn new(root: PathBuf, excluded: Vec<PathBuf>, options: &RecordOptions) -> Self {
        let rules = IgnoreRules::new(root.clone(), options.global_gitignore);
        Self { root, excluded, secret_files: options.secret_files, rules, settled: HashMap::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes the next scan read the ignore files afresh.
    pub fn forget_rules(&mut self) {
        self.rules.reload();
    }

    /// Makes the next scan read this file whatever its size and time say.
    pub fn forget_file(&mut self, label: &str) {
        self.settled.remove(label);
    }

    /// Reads a file, or everything below a folder. `on_folder` is called before each folder is listed, so that a watch
    /// set there misses nothing.
    pub fn scan(&mut self, relative: &Path, mut on_folder: impl FnMut(&Path) -> Result<()>) -> Result<Scan> {
        let mut scan = Scan::default();
        // An event can name a path whose folder has since become a link to somewhere else.
        let parent = relative.parent().map(|parent| self.root.join(parent));
        if parent.is_some_and(|parent| fs::canonicalize(&parent).is_ok_and(|real| real != parent)) {
            return Ok(scan);
        }
        if relative.ancestors().skip(1).any(|folder| self.is_ignored(folder, true)) {
            scan.not_read.insert(label::encode(relative));
            return Ok(scan);
        }
        let mut pending = vec![relative.to_owned()];
        while let Some(relative) = pending.pop() {
            let path = self.root.join(&relative);
            let label = label::encode(&relative);
            let found = match fs::symlink_metadata(&path) {
                Ok(metadata) if self.is_ignored(&relative, metadata.is_dir()) => Ok(PathContent::NotRead),
                Ok(metadata) if metadata.is_dir() => {
                    on_folder(&path)?;
                    fs::read_dir(&path).map(Box::new).map(PathContent::Folder)
                }
                Ok(metadata) => self.read(&path, &label, &metadata),
                Err(error) => Err(error),
            };
            match found {
                Ok(PathContent::Text(text)) => {
                    scan.bytes += text.len() as u64;
                    scan.read.push((label, text));
                }
                Ok(PathContent::Folder(entries)) => {
                    pending.extend(entries.flatten().map(|entry| relative.join(entry.file_name())));
                }
                Ok(PathContent::NotRead) => {
                    scan.not_read.insert(label);
                }
                Ok(PathContent::Skipped(skip_reason)) => {
                    if skip_reason.needs_warning() {
                        scan.warnings.push(self.warning(&label, skip_reason));
                    }
                    scan.skipped.insert(label, skip_reason);
                }
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
                Err(error) => {
                    scan.warnings.push(Error::reading(&path, &error).to_string());
                    scan.not_read.insert(label);
                }
            }
            if scan.bytes > limits::RECORDED_FOLDER_BYTES {
                let limit = text::bytes(limits::RECORDED_FOLDER_BYTES);
                let cause =
                    format_args!("it holds over {limit} of text; record a smaller folder, or add to its .gitignore");
                return Err(Error::too_large(&self.root, cause));
            }
        }
        scan.read.sort_unstable();
        Ok(scan)
    }

    pub fn warning(&self, label: &str, skip_reason: SkipReason) -> String {
        format!("{}: not recorded, since {skip_reason}", self.root.join(label::decode(label)).display())
    }

    fn is_ignored(&mut self, relative: &Path, is_dir: bool) -> bool {
        let path = self.root.join(relative);
        relative.iter().any(|part| part == ".git")
            || self.excluded.iter().any(|excluded| path.starts_with(excluded))
            || self.rules.is_ignored(relative, is_dir)
    }

    fn read(&mut self, path: &Path, label: &str, metadata: &Metadata) -> io::Result<PathContent> {
        if !metadata.is_file() {
            return Ok(PathContent::Skipped(SkipReason::NotRegular));
        }
        if !self.secret_files && path.file_name().is_some_and(|name| secrets::is_secret_file(&name.to_string_lossy())) {
            return Ok(PathContent::Skipped(SkipReason::Secret));
        }
        let modified = metadata.modified()?;
        let stamp = (metadata.len(), modified);
        if self.settled.get(label) == Some(&stamp) {
            return Ok(PathContent::NotRead);
        }
        let text = read_text(path, metadata)?;
        if modified.elapsed().is_ok_and(|age| age > MTIME_RESOLUTION) {
            self.settled.insert(label.to_owned(), stamp);
        } else {
            self.settled.remove(label);
        }
        Ok(match text {
            Ok(text) if !self.secret_files && secrets::holds_private_key(&text) => {
                PathContent::Skipped(SkipReason::Secret)
            }
            Ok(text) => PathContent::Text(text),
            Err(skip_reason) => PathContent::Skipped(skip_reason),
        })
    }
}

/// UTF-8 exactly as it is, or UTF-16 by its byte-order mark.
fn read_text(path: &Path, metadata: &Metadata) -> io::Result<Result<String, SkipReason>> {
    let most =
        if metadata.len() > limits::RECORDED_FILE_BYTES { SAMPLE_BYTES } else { limits::RECORDED_FILE_BYTES + 1 };
    let mut file = File::open(path)?.take(most);
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(&mut file).read_to_end(&mut bytes)?;
    Ok(if memchr::memchr(0, &bytes).is_some() {
        Err(SkipReason::Binary)
    } else if file.limit() == 0 {
        Err(SkipReason::Oversized)
    } else {
        String::from_utf8(bytes).map_err(|_| SkipReason::NotUnicode)
    })
}
