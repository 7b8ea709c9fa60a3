//! Everything that knows a client's folders and field names. Each store has a folder here, and a place in [`ALL`].

mod builder;
mod calls;
mod carried;
mod claude;
mod codex;
mod copilot_chat;
mod copilot_events;
mod folders;
mod period;
pub(crate) mod plugin_host;
mod processes;
mod project;
mod resume_instructions;
mod sniff;
mod sqlite;
mod tool_cards;
mod trims;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use uuid::Uuid;

pub(crate) use self::carried::CarriedFiles;
use self::folders::{file_name, folder_entries, home_above, session_file, session_files};
use self::period::ActivityPeriod;
pub use self::project::Project;
pub(crate) use self::project::merge_projects;
pub(crate) use self::resume_instructions::{ResumeCommand, ResumeInstructions, program_file_names};
use self::sniff::RecordStart;
pub(crate) use self::tool_cards::background_notice;
use crate::error::Hint;
use crate::files::{self, Publication, TextFile};
use crate::model::{Conversation, SourceKind, Store};
use crate::plan::Plan;
use crate::secrets::{RedactingReader, Redactor};
use crate::{Error, ErrorCode, Progress, Result, Roots, limits};

/// Every store. Of a source's stores, the one that clients write today comes first.
pub(crate) static ALL: [&dyn Backend; 4] = [
    &claude::ClaudeBackend,
    &copilot_events::CopilotEventsBackend,
    &copilot_chat::CopilotChatBackend,
    &codex::CodexBackend,
];

/// Changes the text of a file before it is read.
pub(crate) type Prepare<'a> = &'a (dyn Fn(&Path, TextFile) -> Result<TextFile> + Sync);

/// The operations of one store. The facts about it, such as its name and its folder, are in its [`Store`].
pub(crate) trait Backend: Sync {
    fn store(&self) -> &'static Store;

    /// Whether a record that starts with these members is one of this store's.
    fn recognises(&self, start: &RecordStart) -> bool;

    /// Lists the store's projects. Fails with `SOURCE_UNAVAILABLE` when the store's folder is missing.
    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>>;

    /// The folders in which a change can alter the listing.
    fn watched(&self, roots: &Roots) -> Vec<PathBuf>;

    /// The files that may be sessions, in one of the places that [`projects`](Self::projects) named.
    fn files(&self, place: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile>;

    /// The logs below a client's folder that record usage and are no sessions, such as those of subagents. The sessions'
    /// own logs may be among them.
    fn unlisted_logs(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Fills in the titles that are kept outside the sessions' own files.
    fn load_titles(&self, _files: &mut [&mut SessionFile], _roots: &Roots, _warnings: &mut Vec<String>) {}

    /// Other ids by which a client shows sessions, each with the session's own.
    fn aliases(&self, _roots: &Roots) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The log of the session that owns a folder.
    fn log_in_folder(&self, _folder: &Path) -> Option<PathBuf> {
        None
    }

    /// The file in which the client goes on with a session that was read from `path`.
    fn current_file(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// The folders in which the [current file](Self::current_file) of a session can lie.
    fn continuation_folders(&self, path: &Path) -> Vec<PathBuf> {
        path.parent().map(Path::to_owned).into_iter().collect()
    }

    /// Reads one log, with the earlier logs from which it goes on, and nothing else.
    fn read(&self, path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation>;

    /// Reads a log whole, and passes each earlier log through `prepare` first.
    fn read_prepared(
        &self,
        path: &Path,
        file: TextFile,
        _prepare: Prepare,
        progress: &Progress,
    ) -> Result<Conversation> {
        self.read(path, file, ReadDepth::Full, progress)
    }

    /// The client's folders, below one of which all files of a session lie.
    fn homes(&self, roots: &Roots) -> Vec<PathBuf> {
        (self.store().folder.in_force)(roots).to_vec()
    }

    /// The folders, in each of the [homes](Self::homes), where the client keeps sessions and what belongs to them.
    fn storage_folders(&self) -> &'static [&'static str];

    /// For each session, the files and folders that go with its log. They need not exist.
    fn side_files(&self, sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>>;

    /// After how many idle days the client deletes a session, as the user has set it up.
    fn expiry_days(&self, _roots: &Roots, _project: Option<&str>) -> Option<i64> {
        None
    }

    /// Adds what the client keeps outside the log, such as titles and the logs of subagents.
    fn read_neighbours(&self, conversation: &mut Conversation, roots: &Roots, progress: &Progress);

    /// Writes the log of the clone that a plan describes.
    fn write(
        &self,
        original: &Conversation,
        plan: &Plan,
        identity: &CloneIdentity,
        out: &mut dyn Write,
    ) -> io::Result<()>;

    /// The folder in the client's storage where a clone of `original` belongs.
    fn clone_home(&self, original: &Conversation, roots: &Roots) -> Result<PathBuf>;

    /// Where the files of a session in `home` lie.
    fn session_paths(&self, home: &Path, id: &str, roots: &Roots) -> SessionPaths;

    /// The folder of a session that was read, if it can have one.
    fn session_folder(&self, session: &Conversation, roots: &Roots) -> Option<PathBuf> {
        let id = crate::text::last_name(&session.id);
        Some(self.session_paths(session.readable_path().parent()?, id, roots).folder)
    }

    /// The files beside the log that a clone in the client's storage needs, or that the client's own resume restores.
    fn carried_files(
        &self,
        _original: &Conversation,
        _identity: &CloneIdentity,
        _paths: &SessionPaths,
        _roots: &Roots,
    ) -> CarriedFiles {
        CarriedFiles::default()
    }

    /// The folder in the client's storage for a clone that is to work in another folder. `None` for a store that can use
    /// only a project which it already has.
    fn clone_home_in(&self, original: &Conversation, _project_path: &str, roots: &Roots) -> Option<Result<PathBuf>> {
        Some(self.clone_home(original, roots))
    }

    /// The ids of those among some logs that a client is known to have open. It may name other sessions too.
    fn running(&self, _logs: &[&Path], _roots: &Roots) -> HashSet<String> {
        HashSet::default()
    }

    /// The size at which the client is expected to compact a session by itself, as the user has set it up.
    fn compacts_at(&self, window: u64, _project_path: Option<&str>, _roots: &Roots) -> Option<u64> {
        Some((self.store().compacts_at)(window))
    }

    /// Fails if the client could not take a new session in `home` now.
    fn check_ready(&self, _home: &Path) -> Result<()> {
        Ok(())
    }

    /// Publishes a clone in the client's storage, so that the client lists it.
    fn install(
        &self,
        clone: Publication,
        _home: &Path,
        _identity: &CloneIdentity,
        _roots: &Roots,
    ) -> Result<InstallOutcome> {
        clone.publish(|| Ok(())).map(|()| InstallOutcome::default())
    }

    /// Makes the client forget a clone, and returns the files that are then to be deleted.
    fn uninstall(&self, clone: &Conversation, _roots: &Roots) -> Result<Vec<PathBuf>> {
        Ok(vec![clone.path.clone()])
    }

    /// How to continue a clone of `original`.
    fn resume_instructions(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        placed: Placement,
        roots: &Roots,
    ) -> ResumeInstructions;

    /// The command that continues a session in the client's storage as it is, where the client has one.
    fn resume_original(&self, session: &Conversation, roots: &Roots) -> Option<ResumeCommand> {
        let identity = CloneIdentity {
            id: session.id.parse().ok()?,
            title: session.display_title(),
            now: session.modified,
            project_path: session.project_path.clone(),
        };
        self.resume_instructions(session, &identity, Placement::Storage, roots).resume
    }
}

impl Store {
    pub(crate) fn backend(&self) -> &'static dyn Backend {
        ALL.into_iter().find(|backend| backend.store() == self).expect("every store belongs to a backend in `ALL`")
    }
}

impl SourceKind {
    pub(crate) fn backends(self) -> impl Iterator<Item = &'static dyn Backend> {
        ALL.into_iter().filter(move |backend| backend.store().source == self)
    }

    pub(crate) fn stores(self) -> impl Iterator<Item = &'static Store> {
        self.backends().map(Backend::store)
    }

    /// Whether to tell the user that the source is missing. That is so unless it is optional and the user has not named
    /// its folder.
    pub(crate) fn is_expected(self, roots: &Roots) -> bool {
        let mut folders = self.stores().flat_map(|store| (store.folder.in_force)(roots));
        !self.is_optional() || folders.any(|folder| roots.is_unusual(folder))
    }

    /// Whether the folder of one of its stores is there.
    pub(crate) fn exists(self, roots: &Roots) -> bool {
        self.stores().flat_map(|store| (store.folder.in_force)(roots)).any(|folder| folder.is_dir())
    }
}

/// How much of a session a reader keeps. Each depth includes the ones before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReadDepth {
    /// Turns and their prompts: enough for a listing.
    Prompts,
    /// Replies too: enough for a search.
    Prose,
    /// Everything, with the original records that a writer needs.
    #[default]
    Full,
}

/// A session's log, as a listing finds it.
pub(crate) struct SessionFile {
    pub id: String,
    pub path: PathBuf,
    pub metadata: fs::Metadata,
    /// A title from outside the log, which wins over the log's own.
    pub title: Option<String>,
}

/// What makes a clone a session of its own.
#[derive(Debug, Clone)]
pub(crate) struct CloneIdentity {
    pub id: Uuid,
    pub title: String,
    pub now: Timestamp,
    /// The folder that the clone works in: the original's, unless the user chose another.
    pub project_path: Option<String>,
}

/// The files of one session.
#[derive(Debug, Clone)]
pub(crate) struct SessionPaths {
    pub log: PathBuf,
    /// The session's own folder, which may hold the log.
    pub folder: PathBuf,
}

/// Where a clone was written.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Placement<'a> {
    Storage,
    File(&'a Path),
}

/// What came of putting a clone into the client's storage.
#[derive(Debug, Default)]
pub(crate) struct InstallOutcome {
    pub backup: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// Reads a session of any store, told apart by content.
pub(crate) fn read(path: &Path, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    let (backend, file) = sniff::backend_of(path, files::open_log(path, limits::STREAMED_FILE_BYTES)?)?;
    backend.read(path, file, depth, progress)
}

/// Reads a session as if its secrets had been replaced in its files.
pub(crate) fn read_redacted(path: &Path, redactor: &Arc<Redactor>, progress: &Progress) -> Result<Conversation> {
    let (backend, file) = sniff::backend_of(path, files::open_log(path, limits::STREAMED_FILE_BYTES)?)?;
    let redact = |_: &Path, file: TextFile| {
        Ok(TextFile { reader: Box::new(RedactingReader::new(file.reader, Arc::clone(redactor))), ..file })
    };
    backend.read_prepared(path, redact(path, file)?, &redact, progress)
}

/// The log of the session that owns a folder.
pub(crate) fn log_in_folder(folder: &Path) -> Option<PathBuf> {
    ALL.iter().find_map(|backend| backend.log_in_folder(folder))
}

/// The store whose format has this name.
pub(crate) fn store_named(format: &str) -> Option<&'static Store> {
    ALL.iter().map(|backend| backend.store()).find(|store| store.format == format)
}

/// Fails once a streaming reader has kept more of a file than one session may.
fn check_memory_limit(path: &Path, bytes: u64) -> Result<()> {
    if bytes > limits::CONVERSATION_BYTES {
        let most = limits::CONVERSATION_BYTES >> 30;
        return Err(Error::too_large(path, format_args!("over {most} GiB of conversation")));
    }
    Ok(())
}

/// The error for a client's folder that is not there. `sessions` names what it would hold, and `flag` names another.
fn missing_folder(sessions: &str, folder: impl std::fmt::Display, flag: &'static str) -> Error {
    let cause = format!("no {sessions}: {folder} is not a folder");
    Error::new(ErrorCode::SourceUnavailable, cause).with_hint(Hint::NameFolder { flag })
}

/// The error for a session whose clone has no place in the client's storage.
fn no_project_folder(session: &Conversation) -> Error {
    Error::invalid(format!("{} names no project folder", session.path.display())).with_hint(Hint::ChooseFile)
}

/// The error for a writer that is given a session which was read at less than full depth.
fn not_read_whole() -> io::Error {
    io::Error::other("the session was not read whole")
}

/// The error for a file that no store knows. `detail` is the first warning that a reader had.
fn not_a_session(path: &Path, detail: Option<&str>) -> Error {
    let sources = SourceKind::names(None);
    let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    Error::unreadable(path, format_args!("not a {sources} session{detail}"))
}
