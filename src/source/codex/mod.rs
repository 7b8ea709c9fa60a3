//! Codex CLI: a thread is a rollout of numbered lines, which may go on from a part of an earlier rollout.

mod arguments;
mod assemble;
mod bases;
mod discover;
mod header;
mod index;
mod markup;
pub(super) mod patches;
pub(super) mod plugin;
mod providers;
mod read;
mod rollouts;
mod script;
mod settings;
mod subagents;
mod thread;
mod titles;
mod tools;
mod usage;
mod wire;
mod working_folder;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::{Timestamp, ZonedDateTime};

use self::settings::{CloneSettings, ThreadSettings};
use super::{
    Backend, CloneIdentity, Placement, Prepare, Project, ReadDepth, RecordStart, ResumeCommand, ResumeInstructions,
    SessionFile, SessionPaths,
};
use crate::files::TextFile;
use crate::model::{Conversation, FolderSetting, SourceKind, Store};
use crate::plan::Plan;
use crate::{Error, Progress, Result, Roots};

static STORE: Store = Store {
    format: "codex",
    source: SourceKind::Codex,
    client: "Codex",
    badge: None,
    folder: FolderSetting {
        name: "Codex",
        question: "Choose Codex's folder",
        in_force: |roots| std::slice::from_ref(&roots.codex),
        named: |folders| &mut folders.codex_dir,
    },
    keeps_thinking: false,
    thinking_explanation: "it is encrypted, and Codex gives up when the service refuses it",
    needs_alternating_roles: false,
    has_cancelled: false,
    // What the first request of a published thread holds beside its messages.
    overhead: 10_000,
    // The client keeps 5% of a model's window back.
    windows: &[258_400, 475_000, 950_000],
    usual_window: 258_400,
    // A log states 95% of the window, and the client compacts at 90% of it.
    compacts_at: |window| window / 95 * 90,
    session_variable: Some("CODEX_THREAD_ID"),
    request_bytes: None,
};

pub(super) struct CodexBackend;

/// What the writer needs of the original.
#[derive(Debug, Default)]
struct CodexLog {
    /// The payload of the thread's own `session_meta`.
    meta: Bytes,
    /// The history items that blocks came from, indexed by `RecordPosition::record`.
    items: Vec<StoredItem>,
    settings: ThreadSettings,
    /// The thread of each subagent that an event names, by the id of the call that started it.
    subagents: HashMap<String, String>,
}

impl CodexLog {
    /// The model provider that the thread resumes with.
    fn provider(&self) -> String {
        let meta: wire::SessionMeta = crate::json::from_bytes(&self.meta).unwrap_or_default();
        self.settings.provider().or(meta.model_provider.str().as_deref()).unwrap_or("openai").to_owned()
    }

    fn clone_settings(&self, identity: &CloneIdentity) -> CloneSettings {
        self.settings.for_clone(identity.project_path.as_deref().unwrap_or("."), &self.provider())
    }
}

fn resume_command(id: String, flags: Vec<String>, folder: Option<String>, roots: &Roots) -> ResumeCommand {
    let home = discover::home(roots);
    let variable = roots.is_unusual(&home).then_some(("CODEX_HOME", home));
    let arguments = ["resume".to_owned(), id].into_iter().chain(flags).collect();
    ResumeCommand { program: "codex", arguments, folder, variable }
}

#[derive(Debug)]
struct StoredItem {
    json: Bytes,
    time: Option<Timestamp>,
}

impl Backend for CodexBackend {
    fn store(&self) -> &'static Store {
        &STORE
    }

    fn recognises(&self, start: &RecordStart) -> bool {
        let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        let is_bare_header = ["id", "timestamp", "instructions"].iter().all(|key| start.has(key));
        start.string("type").is_some_and(|kind| types.contains(&kind)) || is_bare_header || start.has("record_type")
    }

    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        discover::watched(roots)
    }

    fn files(&self, position: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        discover::file(position, warnings).into_iter().collect()
    }

    fn unlisted_logs(&self, home: &Path) -> Vec<PathBuf> {
        usage::all_logs(home)
    }

    fn load_titles(&self, files: &mut [&mut SessionFile], roots: &Roots, warnings: &mut Vec<String>) {
        let mut titles = titles::read(&discover::home(roots), warnings);
        for file in files {
            file.title = titles.remove(&file.id);
        }
    }

    fn log_in_folder(&self, folder: &Path) -> Option<PathBuf> {
        let id = super::file_name(folder);
        if id.parse::<uuid::Uuid>().is_err() || !folder.is_dir() {
            return None;
        }
        rollouts::current_file(&rollouts::related(folder), &id)
    }

    fn current_file(&self, path: &Path) -> PathBuf {
        let live = rollouts::RolloutName::parse(path)
            .and_then(|name| rollouts::current_file(&rollouts::related(path), &name.thread));
        live.unwrap_or_else(|| path.to_owned())
    }

    /// A rewind begins a file in the folder of its own day.
    fn continuation_folders(&self, path: &Path) -> Vec<PathBuf> {
        let own_folder = path.parent().map(Path::to_owned);
        let todays_folder = rollouts::containing_home(path).map(|home| discover::today(&home));
        own_folder.into_iter().chain(todays_folder).collect()
    }

    fn read(&self, path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, &|_, file| Ok(file), progress)
    }

    fn read_prepared(
        &self,
        path: &Path,
        file: TextFile,
        prepare: Prepare,
        progress: &Progress,
    ) -> Result<Conversation> {
        read::read(path, file, ReadDepth::Full, prepare, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, _: &Roots, progress: &Progress) {
        if let Some(home) = rollouts::containing_home(&conversation.path) {
            let named = titles::read(&home, &mut conversation.warnings).remove(&conversation.id);
            conversation.title = named.or(conversation.title.take());
            let provider = conversation.store_data().map(CodexLog::provider);
            conversation.warnings.extend(provider.and_then(|provider| providers::warning(&provider, &home)));
        }
        subagents::attach(conversation, progress);
    }

    fn homes(&self, roots: &Roots) -> Vec<PathBuf> {
        vec![discover::home(roots)]
    }

    fn storage_folders(&self) -> &'static [&'static str] {
        &[rollouts::SESSIONS, rollouts::ARCHIVED]
    }

    fn side_files(&self, sessions: &[&SessionFile], roots: &Roots) -> Vec<Vec<PathBuf>> {
        discover::side_files(sessions, roots)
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
        discover::check_exists(roots)?;
        Ok(discover::today(&discover::home(roots)))
    }

    fn session_paths(&self, home: &Path, id: &str, _: &Roots) -> SessionPaths {
        let now = ZonedDateTime::now().strftime("%Y-%m-%dT%H-%M-%S").to_string();
        SessionPaths { log: home.join(format!("rollout-{now}-{id}.jsonl")), folder: home.join(id) }
    }

    fn session_folder(&self, session: &Conversation, _: &Roots) -> Option<PathBuf> {
        Some(index::thread_folder(session.readable_path(), crate::text::last_name(&session.id)))
    }

    fn clone_home_in(&self, _: &Conversation, _: &str, roots: &Roots) -> Option<Result<PathBuf>> {
        Some(discover::check_exists(roots).map(|()| discover::today(&discover::home(roots))))
    }

    fn running(&self, logs: &[&Path], roots: &Roots) -> HashSet<String> {
        let locks = discover::home(roots).join("thread-writer-locks");
        logs.iter().filter_map(|log| discover::running_thread(log, &locks)).collect()
    }

    fn uninstall(&self, clone: &Conversation, _: &Roots) -> Result<Vec<PathBuf>> {
        // A clone has no earlier files, unless a rewind has begun a new file that goes on from its first.
        let rewound = || (!clone.earlier_files.is_empty()).then(|| clone.path.clone());
        match bases::dependant(clone).or_else(rewound) {
            Some(other) => Err(Error::invalid(format!("{} goes on from the clone, so it stays", other.display()))),
            None => Ok(vec![clone.path.clone()]),
        }
    }

    fn resume_instructions(
        &self,
        original: &Conversation,
        identity: &CloneIdentity,
        placed: Placement,
        roots: &Roots,
    ) -> ResumeInstructions {
        const PICKER: &str = "Its picker lists the clone once this has been run:";
        let id = identity.id.to_string();
        let home = discover::home(roots);
        let next_step = match placed {
            Placement::Storage => format!("Continue it in Codex. {PICKER}"),
            Placement::File(_) => {
                let log = self.session_paths(&discover::today(&home), &id, roots).log;
                format!("To continue it in Codex, copy it to {}. {PICKER}", log.display())
            }
        };
        let settings = original.store_data().map(|log: &CodexLog| log.clone_settings(identity)).unwrap_or_default();
        ResumeInstructions {
            next_step,
            resumes_in_place: matches!(placed, Placement::Storage) && settings.flags.is_empty(),
            resume: Some(resume_command(id, settings.flags, identity.project_path.clone(), roots)),
            url: None,
            warnings: settings.warnings,
        }
    }

    /// The client restores a thread's own settings, so this needs no flags.
    fn resume_original(&self, session: &Conversation, roots: &Roots) -> Option<ResumeCommand> {
        let id: uuid::Uuid = session.id.parse().ok()?;
        Some(resume_command(id.to_string(), Vec::new(), session.project_path.clone(), roots))
    }
}
