//! Copilot's sessions of today: a folder for each, with a log of events. The command line and VS Code share them.

mod assemble;
mod database;
mod discover;
mod editor;
mod markup;
pub(super) mod plugin;
mod read;
mod settings;
mod side_files;
mod thread;
mod tools;
mod usage;
mod wire;
mod workspace;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use self::workspace::WorkspaceYaml;
use super::{
    Backend, CloneIdentity, Placement, Project, ReadDepth, RecordStart, ResumeCommand, ResumeInstructions, SessionFile,
    SessionPaths,
};
use crate::files::TextFile;
use crate::model::{Conversation, FolderSetting, SourceKind, Store};
use crate::plan::Plan;
use crate::{Progress, Result, Roots};

static STORE: Store = Store {
    format: "copilot-events",
    source: SourceKind::Copilot,
    client: "Copilot",
    badge: None,
    folder: FolderSetting {
        name: "Copilot",
        question: "Choose Copilot's folder",
        in_force: |roots| std::slice::from_ref(&roots.copilot),
        named: |folders| &mut folders.copilot_dir,
    },
    keeps_thinking: false,
    thinking_explanation: "it can be signed together with what precedes it, and Copilot gives up when a signature fails",
    needs_alternating_roles: true,
    has_cancelled: false,
    // What the client reports for its own prompt and tools, with no instructions or servers added.
    overhead: 16_000,
    windows: &[128_000, 200_000, 272_000, 400_000, 1_000_000],
    usual_window: 272_000,
    compacts_at: |window| window / 100 * 80,
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    request_bytes: Some(5_000_000),
};

const LOG_FILE: &str = "events.jsonl";

pub(super) struct CopilotEventsBackend;

/// What the writer needs of the original.
#[derive(Debug, Default)]
struct EventLog {
    /// The `data` of `session.start`.
    start: Bytes,
    /// The events that blocks came from, indexed by `RecordPosition::record`.
    events: Vec<StoredEvent>,
    /// The `data` of each `session.binary_asset`, by its id.
    assets: HashMap<String, Bytes>,
    settings: settings::SessionSettings,
}

#[derive(Debug)]
struct StoredEvent {
    data: Bytes,
    time: Option<Timestamp>,
}

impl Backend for CopilotEventsBackend {
    fn store(&self) -> &'static Store {
        &STORE
    }

    fn recognises(&self, start: &RecordStart) -> bool {
        let types = ["session.start", "session.resume", "user.message", "assistant.message", "tool.execution_complete"];
        start.has("data") && start.string("type").is_some_and(|kind| types.contains(&kind))
    }

    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        discover::watched(roots)
    }

    fn files(&self, place: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        discover::file(place, warnings).into_iter().collect()
    }

    fn load_titles(&self, files: &mut [&mut SessionFile], roots: &Roots, warnings: &mut Vec<String>) {
        let in_editor = editor::sessions(roots, warnings);
        files.par_iter_mut().for_each(|file| {
            let renamed = in_editor.get(&file.id).and_then(|session| session.title.clone());
            // A description that cannot be read was reported with the projects.
            file.title = renamed.or_else(|| WorkspaceYaml::read_beside(&file.path).ok()?.title);
        });
    }

    fn aliases(&self, roots: &Roots) -> Vec<(String, String)> {
        editor::sessions(roots, &mut Vec::new()).into_iter().map(|(own, in_editor)| (in_editor.id, own)).collect()
    }

    fn log_in_folder(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.join(LOG_FILE)).filter(|log| log.is_file())
    }

    fn read(&self, path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, roots: &Roots, _: &Progress) {
        if !conversation.path.ends_with(LOG_FILE) {
            return;
        }
        match WorkspaceYaml::read_beside(&conversation.path) {
            Ok(WorkspaceYaml { cwd, title }) => {
                conversation.title = title;
                conversation.project_path = cwd.or(conversation.project_path.take());
            }
            Err(error) => {
                conversation.warnings.push(format!("its title is unknown: {error}"));
                conversation.problems.extend(workspace::problem(&error));
            }
        }
        let in_editor = editor::sessions(roots, &mut conversation.warnings).remove(&conversation.id);
        conversation.title = in_editor.and_then(|in_editor| in_editor.title).or(conversation.title.take());
    }

    fn homes(&self, roots: &Roots) -> Vec<PathBuf> {
        vec![discover::home(roots)]
    }

    fn storage_folders(&self) -> &'static [&'static str] {
        &[discover::STORAGE]
    }

    fn side_files(&self, sessions: &[&SessionFile], _: &Roots) -> Vec<Vec<PathBuf>> {
        let members = |session: &&SessionFile| {
            let folder = session.path.parent().unwrap_or(&session.path);
            let paths = super::folder_entries(folder, &mut Vec::new()).into_iter().map(|(path, _)| path);
            // A lock that came back would say that the session is open.
            paths.filter(|path| !super::file_name(path).starts_with(discover::LOCK)).collect()
        };
        sessions.par_iter().map(members).collect()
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
        if original.project_path.is_none() {
            return Err(super::no_project_folder(original));
        }
        discover::storage(roots)
    }

    fn session_paths(&self, home: &Path, id: &str, _: &Roots) -> SessionPaths {
        SessionPaths { log: home.join(id).join(LOG_FILE), folder: home.join(id) }
    }

    fn session_folder(&self, session: &Conversation, _: &Roots) -> Option<PathBuf> {
        if session.readable_path().ends_with(LOG_FILE) {
            session.readable_path().parent().map(Path::to_owned)
        } else {
            None
        }
    }

    fn carried_files(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        paths: &SessionPaths,
        roots: &Roots,
    ) -> super::CarriedFiles {
        let mut carried = super::CarriedFiles::default();
        carried.add(paths.folder.join(workspace::FILE), workspace::describe(original, identity).into_bytes());
        if let Some(folder) = self.session_folder(original, roots) {
            side_files::carry(original, &folder, &paths.folder, roots, &mut carried);
        }
        carried
    }

    fn clone_home_in(&self, _: &Conversation, _: &str, roots: &Roots) -> Option<Result<PathBuf>> {
        Some(discover::storage(roots))
    }

    fn running(&self, logs: &[&Path], _: &Roots) -> HashSet<String> {
        let ids: Vec<String> = logs.par_iter().filter_map(|log| discover::running_session(log)).collect();
        ids.into_iter().collect()
    }

    fn uninstall(&self, clone: &Conversation, roots: &Roots) -> Result<Vec<PathBuf>> {
        let Some(folder) = self.session_folder(clone, roots) else { return Ok(vec![clone.path.clone()]) };
        // The client rewrites the description and leaves locks when it merely opens a session.
        let mut files = vec![clone.path.clone(), folder.join(workspace::FILE), folder.join(".workspace-fork.lock")];
        let locks = discover::locks_in(&folder);
        files.extend(locks.filter(|(lock, pid)| !super::processes::wrote_and_runs(*pid, lock)).map(|(lock, _)| lock));
        Ok(files)
    }

    fn resume_instructions(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        placed: Placement,
        roots: &Roots,
    ) -> ResumeInstructions {
        let id = identity.id.to_string();
        let cwd = identity.project_path.as_deref();
        let home = discover::home(roots);
        let variable = roots.is_unusual(&home).then(|| ("COPILOT_HOME", home.clone()));
        // The client changes to the session's folder by itself.
        let resume = ResumeCommand {
            program: "copilot",
            arguments: vec!["--resume".into(), id.clone()],
            folder: None,
            variable,
        };
        // After `/resume` a running client can stay on its own model, so the clone does not resume in place.
        let mut resume_instructions = ResumeInstructions { resume: Some(resume), ..ResumeInstructions::default() };
        if let Some(log) = original.store_data::<EventLog>() {
            let warnings = &mut resume_instructions.warnings;
            if !log.settings.schedules.is_empty() {
                warnings.push("scheduled prompts stay with the original".to_owned());
            }
            if identity.project_path != original.project_path && log.settings.events.contains_key(settings::PERMISSIONS)
            {
                warnings.push("the clone is in another project, so it starts with the default permissions".to_owned());
            }
        }
        if let Placement::File(_) = placed {
            if let Some(folder) = self.session_folder(original, roots).filter(|folder| side_files::exist(folder)) {
                let folder = folder.display();
                resume_instructions
                    .warnings
                    .push(format!("one file cannot hold the plan, todos and files in {folder}"));
            }
            let log = self.session_paths(&home.join(discover::STORAGE), &id, roots).log;
            resume_instructions.next_step = format!(
                "To continue it, copy it to {}. VS Code lists only a clone that is made in its storage. Then run:",
                log.display()
            );
            return resume_instructions;
        }
        resume_instructions.next_step =
            "Continue it in VS Code, by its link or among the External sessions; a running VS Code lists it only after a \
             restart. Or in Copilot CLI:".to_owned();
        resume_instructions.url = cwd.and_then(|cwd| editor::link(cwd, &id));
        if let Some(cwd) = cwd
            && editor::is_worktree(cwd, roots)
        {
            resume_instructions.warnings.push(format!(
                "{cwd} is a worktree of VS Code's: archiving the original deletes it, and the clone then fails to open"
            ));
        }
        resume_instructions
    }
}
