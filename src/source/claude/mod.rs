//! Claude Code: a JSONL file for each session, whose entries form a tree.

mod assemble;
mod attachment;
mod calls;
mod chain;
mod discover;
mod entry;
mod markup;
mod narration;
pub(super) mod plugin;
mod queue;
mod read;
mod running;
mod settings;
mod side_files;
mod state;
mod subagents;
mod tools;
mod tree;
mod usage;
mod user_words;
mod wire;
mod write;

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashSet;
use jiff::Timestamp;

use super::{
    Backend, CarriedFiles, CloneIdentity, Placement, Project, ReadDepth, RecordStart, ResumeCommand,
    ResumeInstructions, SessionFile, SessionPaths,
};
use crate::files::TextFile;
use crate::model::{Conversation, FolderSetting, SourceKind, Store};
use crate::plan::Plan;
use crate::{Progress, Result, Roots};

static STORE: Store = Store {
    format: "claude",
    source: SourceKind::Claude,
    client: "Claude Code",
    badge: None,
    folder: FolderSetting {
        name: "Claude Code",
        question: "Choose Claude Code's folder",
        in_force: |roots| std::slice::from_ref(&roots.claude),
        named: |folders| &mut folders.claude_dir,
    },
    keeps_thinking: false,
    thinking_explanation: "it is signed together with what precedes it, so a Claude clone never has any",
    needs_alternating_roles: true,
    has_cancelled: false,
    overhead: 33_000,
    windows: &[200_000, 1_000_000],
    usual_window: 1_000_000,
    compacts_at: |window| window.saturating_sub(settings::RESERVED_TOKENS),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    request_bytes: None,
};

/// Lines that hold no conversation, and can be all that a file has.
const BOOKKEEPING: [&str; 8] = [
    "summary",
    "custom-title",
    "ai-title",
    "last-prompt",
    "queue-operation",
    "file-history-snapshot",
    "mode",
    "permission-mode",
];

pub(super) struct ClaudeBackend;

/// The lines that blocks came from, indexed by `RecordPosition::record`.
#[derive(Debug, Default)]
struct ClaudeLog {
    records: Vec<ClaudeRecord>,
    /// Whether the session has moved from the folder that its earlier lines name.
    is_relocated: bool,
    /// The project's folder as the log gives it.
    logged_project_path: Option<String>,
    state: state::SessionState,
}

/// One line of the original, with what the writer needs to know of it.
#[derive(Debug, Clone, Default)]
struct ClaudeRecord {
    json: Bytes,
    time: Option<Timestamp>,
    /// A hash of `message.id`. The client writes each part of a reply on a line of its own, and they share that id.
    reply: Option<u64>,
    /// How many blocks must be kept for the content to be copied as it is. `None` when it never can be.
    whole: Option<usize>,
    /// The byte ranges of a result's output and of the client's copy of it, in order. They make up most of a session.
    /// It is empty unless the line has exactly one result.
    outputs: Vec<Range<usize>>,
}

impl ClaudeRecord {
    /// The line with nulls for its outputs, which spares parsing what a stub replaces.
    fn without_outputs(&self) -> Bytes {
        let mut json = Vec::new();
        let mut done = 0;
        for output in &self.outputs {
            json.extend_from_slice(&self.json[done..output.start]);
            json.extend_from_slice(b"null");
            done = output.end;
        }
        json.extend_from_slice(&self.json[done..]);
        json.into()
    }
}

impl Backend for ClaudeBackend {
    fn store(&self) -> &'static Store {
        &STORE
    }

    fn recognises(&self, start: &RecordStart) -> bool {
        let has_any = |keys: &[&str]| keys.iter().any(|key| start.has(key));
        match start.string("type") {
            _ if has_any(&["parentUuid", "isSidechain", "leafUuid"]) => true,
            Some("user" | "assistant") => start.has("message"),
            Some(kind) => BOOKKEEPING.contains(&kind) && has_any(&["sessionId", "messageId"]),
            None => false,
        }
    }

    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        let storage = roots.claude.join("projects");
        let projects = super::folder_entries(&storage, &mut Vec::new()).into_iter().map(|(folder, _)| folder);
        projects.chain([if storage.is_dir() { storage } else { roots.claude.clone() }]).collect()
    }

    fn files(&self, place: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        discover::files(place, warnings)
    }

    fn unlisted_logs(&self, home: &Path) -> Vec<PathBuf> {
        usage::unlisted_logs(home)
    }

    fn log_in_folder(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.with_extension("jsonl")).filter(|log| log.is_file())
    }

    fn read(&self, path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, roots: &Roots, progress: &Progress) {
        discover::follow_renamed_project(conversation, roots);
        state::attach_spilled_outputs(conversation, roots);
        subagents::attach_files(conversation, progress);
    }

    fn storage_folders(&self) -> &'static [&'static str] {
        &["projects", "plans", "tasks", "todos", "file-history"]
    }

    fn side_files(&self, sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>> {
        side_files::list(sessions, roots)
    }

    fn expiry_days(&self, roots: &Roots, project: Option<&str>) -> Option<i64> {
        Some(settings::cleanup_days(roots, project))
    }

    fn write(
        &self,
        original: &Conversation,
        plan: &Plan,
        identity: &CloneIdentity,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        write::write(original, plan, identity, out)
    }

    fn clone_home(&self, original: &Conversation, roots: &Roots) -> Result<PathBuf> {
        discover::clone_home(original, roots)
    }

    fn clone_home_in(&self, _: &Conversation, project_path: &str, roots: &Roots) -> Option<Result<PathBuf>> {
        Some(discover::project_folder(project_path, roots))
    }

    fn carried_files(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        _: &SessionPaths,
        roots: &Roots,
    ) -> CarriedFiles {
        state::carried_files(original, identity, roots)
    }

    fn running(&self, _: &[&Path], roots: &Roots) -> HashSet<String> {
        running::session_ids(roots)
    }

    fn compacts_at(&self, window: u64, project_path: Option<&str>, roots: &Roots) -> Option<u64> {
        settings::compacts_at(roots, project_path, window)
    }

    fn session_paths(&self, home: &Path, id: &str, _: &Roots) -> SessionPaths {
        SessionPaths { log: home.join(format!("{id}.jsonl")), folder: home.join(id) }
    }

    fn resume_instructions(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        placed: Placement,
        roots: &Roots,
    ) -> ResumeInstructions {
        let next_step = match placed {
            Placement::Storage => "Continue it in Claude Code:".to_owned(),
            Placement::File(_) => {
                format!("To continue it, copy it beside the original as {}.jsonl, then run:", identity.id)
            }
        };
        let arguments = vec!["--resume".to_owned(), identity.id.to_string()];
        let variable = roots.is_unusual(&roots.claude).then(|| ("CLAUDE_CONFIG_DIR", roots.claude.clone()));
        let resume = ResumeCommand { program: "claude", arguments, folder: identity.project_path.clone(), variable };
        let resumes_in_place = identity.project_path == original.project_path;
        ResumeInstructions { next_step, resume: Some(resume), resumes_in_place, ..ResumeInstructions::default() }
    }
}
