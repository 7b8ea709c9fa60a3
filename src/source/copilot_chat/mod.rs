//! Copilot's Local chats in VS Code: one JSON object for each chat, stored whole or as a log of changes.

mod backups;
mod discover;
mod display;
mod index;
mod pending;
mod read;
mod rendered;
mod replay;
mod request;
mod response_builder;
mod running;
mod tools;
mod usage;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{
    Backend, CloneIdentity, InstallOutcome, Placement, Project, ReadDepth, RecordStart, ResumeInstructions,
    SessionFile, SessionPaths,
};
use crate::error::Hint;
use crate::files::{Publication, TextFile};
use crate::json::Node;
use crate::model::{Conversation, FolderSetting, ItemId, Problem, ProblemKind, SourceKind, Store};
use crate::plan::Plan;
use crate::{Error, Progress, Result, Roots};

static STORE: Store = Store {
    format: "copilot-chat",
    source: SourceKind::Copilot,
    client: "VS Code",
    badge: Some(("Local", "A Local chat, in the format that VS Code used before 1.143")),
    folder: FolderSetting {
        name: "VS Code",
        question: "Choose VS Code's User folder",
        in_force: |roots| &roots.vscode,
        named: |folders| &mut folders.vscode_dir,
    },
    keeps_thinking: true,
    thinking_explanation: "what Copilot would send again can be signed, so a clone keeps only what is merely shown",
    needs_alternating_roles: false,
    has_cancelled: true,
    overhead: 12_000,
    windows: &[128_000, 200_000, 400_000, 1_000_000],
    usual_window: 128_000,
    compacts_at: |window| window / 100 * 85,
    session_variable: None,
    request_bytes: None,
};

pub(super) struct CopilotChatBackend;

/// The chat's object, taken apart.
#[derive(Debug, Default)]
struct ChatDocument {
    /// Everything but the requests.
    head: Node,
    /// The live requests, indexed by `RecordPosition::record`.
    requests: Vec<Node>,
    /// Where each block lies in its request.
    locations: Vec<BlockLocation>,
}

/// Where in its request a block lies. VS Code keeps the model's side in rounds, and a copy for display in `response`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum BlockLocation {
    /// `message`, and its copy in `renderedUserMessage`.
    Prompt,
    /// The rest of `renderedUserMessage`.
    Rendered,
    /// The request's nth picture.
    Image(usize),
    /// The request's nth document.
    Document(usize),
    /// The nth mark of ours before the prompt.
    Mark(usize),
    /// The thinking of a round.
    Thinking(usize),
    /// The thinking at this index of `response`.
    DisplayedThinking(usize),
    /// The text of a round.
    Round(usize),
    /// A round, and the call in it.
    Call(usize, usize),
    /// A summary anchored at a round.
    Summary(usize),
    /// What starts at this index of `response`, and has no copy in the rounds.
    Displayed(usize),
    /// The error message of a request that failed.
    Notice,
}

impl BlockLocation {
    /// The item id of the block at this place in a request. Ids are stored in recipes, so the numbers must not change.
    fn id(self, request: usize) -> ItemId {
        const FIRST_ROUND: usize = 5;
        let (group, part) = match self {
            Self::Prompt => (0, 0),
            Self::Rendered => (0, 1),
            Self::Notice => (0, 2),
            Self::Image(n) => (1, n),
            Self::Document(n) => (2, n),
            Self::Mark(n) => (3, n),
            Self::Displayed(index) | Self::DisplayedThinking(index) => (4, index),
            Self::Round(round) => (FIRST_ROUND + round, 0),
            Self::Thinking(round) => (FIRST_ROUND + round, 1),
            Self::Summary(round) => (FIRST_ROUND + round, 2),
            Self::Call(round, call) => (FIRST_ROUND + round, 3 + call),
        };
        ItemId::new(request + 1, group, part)
    }

    fn round(self) -> Option<usize> {
        match self {
            Self::Round(round) | Self::Thinking(round) | Self::Summary(round) | Self::Call(round, _) => Some(round),
            _ => None,
        }
    }
}

impl Backend for CopilotChatBackend {
    fn store(&self) -> &'static Store {
        &STORE
    }

    fn recognises(&self, start: &RecordStart) -> bool {
        let keys = ["requests", "responderUsername", "requesterUsername", "initialLocation", "inputState", "k"];
        // Recordings have a `kind` too, but it is a string.
        keys.iter().any(|key| start.has(key)) || matches!(start.json("kind"), Some("0" | "1" | "2" | "3"))
    }

    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        roots.vscode.iter().filter(|root| root.is_dir()).flat_map(|root| discover::watched(root)).collect()
    }

    fn files(&self, location: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        super::session_files(location, warnings)
    }

    fn load_titles(&self, files: &mut [&mut SessionFile], _: &Roots, warnings: &mut Vec<String>) {
        let workspaces = files.par_chunk_by_mut(|a, b| a.path.parent() == b.path.parent());
        let outcomes: Vec<Result<()>> = workspaces.map(load_workspace_titles).collect();
        warnings.extend(outcomes.into_iter().filter_map(Result::err).map(|error| error.to_string()));
    }

    /// VS Code goes on with a `.json` chat in a `.jsonl` beside it.
    fn current_file(&self, path: &Path) -> PathBuf {
        let log = path.with_extension("jsonl");
        if path.extension().is_some_and(|extension| extension == "json") && log.is_file() { log } else { path.into() }
    }

    fn read(&self, path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, _: &Roots, _: &Progress) {
        let Some(folder) = discover::storage_of(&conversation.path) else { return };
        conversation.project_path = discover::label(&folder).ok();
        let mut titles = match index::titles(&folder) {
            Ok(Some(titles)) => titles,
            Ok(None) => return,
            Err(error) => {
                conversation.warnings.push(error.to_string());
                return;
            }
        };
        if let Some(title) = titles.remove(&conversation.id) {
            conversation.title = title.or(conversation.title.take());
        } else if !conversation.turns.is_empty() {
            conversation.problems.push(Problem { kind: ProblemKind::NotIndexed, count: 1, line: None });
        }
    }

    fn homes(&self, roots: &Roots) -> Vec<PathBuf> {
        roots.vscode.iter().map(|named| super::home_above(named, "workspaceStorage")).collect()
    }

    fn storage_folders(&self) -> &'static [&'static str] {
        &["workspaceStorage", "globalStorage"]
    }

    fn side_files(&self, sessions: &[&SessionFile], _: &Roots) -> Vec<Vec<PathBuf>> {
        let members = |session: &&SessionFile| {
            let mut members = vec![session.path.with_extension("json")];
            if let Some(workspace) = session.path.ancestors().nth(2) {
                members.extend([
                    workspace.join("workspace.json"),
                    workspace.join("chatEditingSessions").join(&session.id),
                ]);
            }
            members
        };
        sessions.iter().map(members).collect()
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

    /// A chat belongs to a workspace, which only VS Code can make.
    fn clone_home_in(&self, _: &Conversation, _: &str, _: &Roots) -> Option<Result<PathBuf>> {
        None
    }

    fn clone_home(&self, original: &Conversation, _: &Roots) -> Result<PathBuf> {
        discover::storage_of(original.client_path()).ok_or_else(|| {
            let path = original.path.display();
            Error::invalid(format!("{path} is in no VS Code workspace")).with_hint(Hint::ChooseProjectOrFile)
        })
    }

    fn session_paths(&self, home: &Path, id: &str, roots: &Roots) -> SessionPaths {
        // VS Code keeps no folder for a chat, so ours stands in.
        SessionPaths { log: home.join(format!("{id}.json")), folder: roots.data.join("clones").join(id) }
    }

    fn check_ready(&self, folder: &Path) -> Result<()> {
        index::check_closed(folder)
    }

    fn install(
        &self,
        clone: Publication,
        folder: &Path,
        identity: &CloneIdentity,
        roots: &Roots,
    ) -> Result<InstallOutcome> {
        index::install(clone, folder, identity, &roots.data.join("backups"))
    }

    fn uninstall(&self, clone: &Conversation, roots: &Roots) -> Result<Vec<PathBuf>> {
        let Some(chats) = discover::storage_of(&clone.path) else { return Ok(vec![clone.path.clone()]) };
        index::remove(&chats, &clone.id, &roots.data.join("backups"))?;
        // Once VS Code has opened the chat, it has both forms.
        Ok(["json", "jsonl"].map(|extension| clone.path.with_extension(extension)).into())
    }

    fn resume_instructions(
        &self,
        _: &Conversation,
        identity: &CloneIdentity,
        placed: Placement,
        roots: &Roots,
    ) -> ResumeInstructions {
        let next_step = match placed {
            Placement::Storage if index::is_missing_for(identity, roots) => {
                "Open the workspace in VS Code once, close VS Code, and clone again.".to_owned()
            }
            Placement::Storage => {
                format!("Open the workspace in VS Code and choose \"{}\" from the chat history.", identity.title)
            }
            Placement::File(path) => format!(
                "To continue it, close VS Code and clone into its storage instead. \"Chat: Import Chat\" opens {}, but \
                 VS Code never saves an imported chat, so every turn made in it is lost when it closes.",
                path.display()
            ),
        };
        ResumeInstructions { next_step, ..ResumeInstructions::default() }
    }
}

/// Gives the chats of one workspace the titles in its index.
fn load_workspace_titles(files: &mut [&mut SessionFile]) -> Result<()> {
    let Some(chats) = files.first().and_then(|file| file.path.parent()) else { return Ok(()) };
    let mut titles = index::titles(chats)?.unwrap_or_default();
    for file in files {
        file.title = titles.remove(&file.id).flatten();
    }
    Ok(())
}
