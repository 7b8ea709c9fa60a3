//! The recorded folder: which of its files count, and what they hold.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use ignore::{IncrementalIgnore, WalkBuilder};

use crate::recording::label;
use crate::{Error, Result, limits, text};

/// A file written this recently can change again without its size or time changing.
const TIME_GRAIN: Duration = Duration::from_secs(3);

/// What one look at a part of the folder found. Whatever was known there and is in neither list is gone.
#[derive(Default)]
pub struct Scan {
    /// Labels and texts.
    pub read: Vec<(String, String)>,
    /// Files and whole folders that exist but were not read: ignored, unchanged, binary, too large or unreadable.
    pub passed_over: HashSet<String>,
    pub warnings: Vec<String>,
    bytes: u64,
}

impl Scan {
    pub fn passes_over(&self, label: &str) -> bool {
        let folders = label.match_indices('/').filter_map(|(at, _)| label.get(..at));
        folders.chain(["", label]).any(|part| self.passed_over.contains(part))
    }
}

pub struct Tree {
    root: PathBuf,
    /// Our own output.
    excluded: Vec<PathBuf>,
    global_gitignore: bool,
    rules: Option<IncrementalIgnore>,
    /// The size and time of files that had been still for a while when they were read.
    settled: HashMap<String, (u64, SystemTime)>,
}

impl Tree {
    /// All paths must be canonical.
    pub fn new(root: PathBuf, excluded: Vec<PathBuf>, global_gitignore: bool) -> Self {
        Self { root, excluded, global_gitignore, rules: None, settled: HashMap::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes the next scan read the ignore files afresh.
    pub fn forget_rules(&mut self) {
        self.rules = None;
    }

    /// Makes the next scan read this file whatever its size and time say.
    pub fn forget_file(&mut self, label: &str) {
        self.settled.remove(label);
    }

    /// Reads a file, or everything below a folder. `entering` is called before each folder is listed, so that a watch
    /// set there misses nothing.
    pub fn scan(&mut self, relative: &Path, mut entering: impl FnMut(&Path) -> Result<()>) -> Result<Scan> {
        let mut scan = Scan::default();
        // An event can name a path whose folder has since become a link to somewhere else.
        let parent = relative.parent().map(|parent| self.root.join(parent));
        if parent.is_some_and(|parent| fs::canonicalize(&parent).is_ok_and(|real| real != parent)) {
            return Ok(scan);
        }
        let mut pending = vec![relative.to_owned()];
        while let Some(relative) = pending.pop() {
            let path = self.root.join(&relative);
            let label = label::encode(&relative);
            let outcome = match fs::symlink_metadata(&path) {
                Ok(metadata) if self.is_skipped(&relative, &metadata) => Ok(None),
                Ok(metadata) if metadata.is_dir() => {
                    entering(&path)?;
                    match fs::read_dir(&path) {
                        Ok(entries) => {
                            pending.extend(entries.flatten().map(|entry| relative.join(entry.file_name())));
                            continue;
                        }
                        Err(error) => Err(error),
                    }
                }
                Ok(metadata) => self.read(&path, &label, &metadata, &mut scan.warnings),
                Err(error) => Err(error),
            };
            match outcome {
                Ok(Some(text)) => {
                    scan.bytes += text.len() as u64;
                    scan.read.push((label, text));
                }
                Ok(None) => drop(scan.passed_over.insert(label)),
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
                Err(error) => {
                    scan.warnings.push(Error::reading(&path, &error).to_string());
                    scan.passed_over.insert(label);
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

    /// Links are never followed: one that stays inside the folder leads to a file that is recorded under its own name.
    fn is_skipped(&mut self, relative: &Path, metadata: &Metadata) -> bool {
        let path = self.root.join(relative);
        if !(metadata.is_file() || metadata.is_dir())
            || relative.iter().any(|part| part == ".git")
            || self.excluded.iter().any(|excluded| path.starts_with(excluded))
        {
            return true;
        }
        if self.rules.is_none() {
            // Inside a repository the rules end at its top, as git's do. Outside one a `.gitignore` still counts.
            let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
            let mut rules = WalkBuilder::new(&self.root);
            rules.hidden(false).ignore(false).require_git(in_repository).git_global(self.global_gitignore);
            self.rules = rules.current_dir(&self.root).build_matchers().pop();
        }
        self.rules.as_mut().is_some_and(|rules| rules.matched(relative, metadata.is_dir()).is_ignore())
    }

    /// `None` for a file that is unchanged, too large or not UTF-8 text.
    fn read(
        &mut self,
        path: &Path,
        label: &str,
        metadata: &Metadata,
        warnings: &mut Vec<String>,
    ) -> io::Result<Option<String>> {
        let stamp = (metadata.len(), metadata.modified()?);
        if self.settled.get(label) == Some(&stamp) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        let oversized = metadata.len() > limits::RECORDED_FILE_BYTES;
        // Of a large file, only enough to tell whether it is text that someone might miss.
        File::open(path)?
            .take(if oversized { 1024 } else { limits::RECORDED_FILE_BYTES + 1 })
            .read_to_end(&mut bytes)?;
        if stamp.1.elapsed().is_ok_and(|age| age > TIME_GRAIN) {
            self.settled.insert(label.to_owned(), stamp);
        } else {
            self.settled.remove(label);
        }
        if memchr::memchr(0, &bytes).is_some() {
            return Ok(None);
        }
        let cause = if oversized || bytes.len() as u64 > limits::RECORDED_FILE_BYTES {
            format!("it is over {} bytes", limits::RECORDED_FILE_BYTES)
        } else if let Ok(text) = String::from_utf8(bytes) {
            return Ok(Some(text));
        } else {
            "it is not UTF-8".to_owned()
        };
        warnings.push(format!("{}: not recorded, since {cause}", path.display()));
        Ok(None)
    }
}
