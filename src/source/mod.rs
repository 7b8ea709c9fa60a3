//! Everything that knows a client's folders and field names. A third client would be one more folder here.

mod claude;
mod copilot;
mod sniff;

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;
use uuid::Uuid;

use crate::catalog::Project;
use crate::files::{self, Staged, TextFile};
use crate::model::{Conversation, SourceKind};
use crate::plan::Plan;
use crate::{Error, Progress, Result, Roots, limits};

pub(crate) use copilot::user_folders as vscode_user_folders;

/// One client's way of storing sessions.
pub(crate) trait Source: Sync {
    /// Fails with `SOURCE_UNAVAILABLE` when the client's folder is missing.
    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>>;

    /// The folders in which a change can alter the listing.
    fn watched(&self, roots: &Roots) -> Vec<PathBuf>;

    /// The files of a project that may be sessions.
    fn files(&self, project: &Project, warnings: &mut Vec<String>) -> Vec<SessionFile>;

    /// Titles that are kept outside the sessions of a project and win over theirs, by id.
    fn titles(&self, project: &Project, warnings: &mut Vec<String>) -> HashMap<String, String>;

    /// Reads one file and nothing else.
    fn read(&self, path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation>;

    /// Adds what lies in other files near the session's own.
    fn read_neighbours(&self, conversation: &mut Conversation, progress: &Progress);

    /// What the client demands of a clone.
    fn rules(&self) -> CloneRules;

    /// Writes the clone that a plan describes.
    fn write(&self, original: &Conversation, plan: &Plan, identity: &Identity, out: &mut dyn Write) -> io::Result<()>;

    /// The folder in the client's storage where a clone of `original` belongs.
    fn home_of(&self, original: &Conversation, roots: &Roots) -> Result<PathBuf>;

    /// Fails if the client could not take a new session in `folder` now.
    fn check_ready(&self, folder: &Path) -> Result<()>;

    /// Publishes a clone in the client's storage, so that the client lists it.
    fn install(&self, clone: Staged, folder: &Path, identity: &Identity, roots: &Roots) -> Result<Installed>;

    /// The command that continues a session, where the client has one.
    fn resume_command(&self, project_path: Option<&str>, id: &str) -> Option<String>;

    /// What to do to continue a clone that lies at `path`.
    fn next_step(&self, identity: &Identity, path: &Path, installed: bool) -> String;

    /// The fixed overhead to assume when no usage is recorded.
    fn typical_overhead(&self) -> u64;

    /// The context window of a model that is known to have taken `proven` tokens.
    fn window(&self, model: &str, proven: u64) -> u64;
}

impl SourceKind {
    pub(crate) fn source(self) -> &'static dyn Source {
        match self {
            Self::Claude => &claude::Claude,
            Self::Copilot => &copilot::Copilot,
        }
    }
}

/// How much of a session a reader keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Turns and their prompts: enough for a listing.
    Prompts,
    /// Replies too: enough for a search.
    Prose,
    #[default]
    Full,
}

/// A file found in a project's folder.
pub(crate) struct SessionFile {
    pub id: String,
    pub path: PathBuf,
    pub metadata: fs::Metadata,
}

/// What a writer keeps of the original file.
#[derive(Debug)]
pub(crate) enum Native {
    Claude(claude::Log),
    Copilot(copilot::Chat),
}

impl Native {
    /// Whether the file is a subagent's log, which opens but is not listed.
    pub fn is_subagent(&self) -> bool {
        matches!(self, Self::Claude(log) if log.is_subagent)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct CloneRules {
    pub extension: &'static str,
    /// False where a thought is signed together with everything before it.
    pub keeps_thinking: bool,
    /// Whether a clone must start with the user, answer each prompt and end on a reply.
    pub alternates: bool,
    /// Whether a clone may go into another project.
    pub moves: bool,
}

/// What makes a clone a session of its own.
#[derive(Debug, Clone)]
pub(crate) struct Identity {
    pub id: Uuid,
    pub title: String,
    pub now: Timestamp,
}

/// What came of putting a clone into the client's storage.
#[derive(Debug, Default)]
pub(crate) struct Installed {
    pub backup: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// Reads a session of either client, told apart by content.
pub(crate) fn read(path: &Path, depth: Depth, progress: &Progress) -> Result<Conversation> {
    let TextFile { mut reader, metadata } = files::open_text(path, limits::STREAMED_FILE_BYTES)?;
    let mut start = Vec::with_capacity(sniff::BYTES);
    reader.by_ref().take(sniff::BYTES as u64).read_to_end(&mut start).map_err(|error| Error::reading(path, &error))?;
    let source = sniff::source_of(&start).map_err(|cause| Error::unreadable(path, cause))?;
    let file = TextFile { reader: Box::new(io::Cursor::new(start).chain(reader)), metadata };
    source.source().read(path, file, depth, progress)
}

/// The entries of a folder, sorted, with links followed. One that cannot be read becomes a warning.
fn entries(folder: &Path, warnings: &mut Vec<String>) -> Vec<(PathBuf, fs::Metadata)> {
    let mut paths: Vec<PathBuf> = match fs::read_dir(folder) {
        Ok(listing) => listing.flatten().map(|entry| entry.path()).collect(),
        Err(error) => {
            warnings.push(Error::io("list", folder, error).to_string());
            return Vec::new();
        }
    };
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let described = paths.into_iter().filter_map(|path| match fs::metadata(&path) {
        Ok(metadata) => Some((path, metadata)),
        // Gone since it was listed: a client's temporary file.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => None,
        Err(error) => {
            warnings.push(format!("skipped {}: {error}", path.display()));
            None
        }
    });
    described.collect()
}

/// The `.json` and `.jsonl` files of a folder that are not empty. Of two with one name, `.jsonl` wins.
fn session_files(folder: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
    let mut files: Vec<SessionFile> = Vec::new();
    for (path, metadata) in entries(folder, warnings) {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if (extension != "json" && extension != "jsonl") || id.starts_with('.') || metadata.is_dir() {
            continue;
        }
        if !metadata.is_file() {
            warnings.push(format!("skipped {}: not a regular file", path.display()));
        } else if metadata.len() > 0 {
            files.pop_if(|previous| previous.id == id);
            files.push(SessionFile { id, path, metadata });
        }
    }
    files
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
