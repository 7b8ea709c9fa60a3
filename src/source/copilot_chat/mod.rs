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
mod running;
mod tools;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Backend, Depth, Handover, Identity, Installed, Layout, Opening, Placed, Project, SessionFile};
use crate::files::{Publication, TextFile};
use crate::json::Node;
use crate::model::{Conversation, FolderSetting, Problem, ProblemKind, SourceKind, Store};
use crate::plan::Plan;
use crate::{Progress, Result, Roots};

static STORE: Store = Store {
    format: "copilot-chat",
    source: SourceKind::Copilot,
    client: "VS Code",
    mark: Some(("Local", "A Local chat, in the format that VS Code used before 1.143")),
    folder: FolderSetting {
        name: "VS Code",
        question: "Choose VS Code's User folder",
        in_force: |roots| &roots.vscode,
        named: |folders| &mut folders.vscode_dir,
    },
    extension: "json",
    keeps_thinking: true,
    thinking_note: "Copilot never sends it again, so removing it saves only disk",
    alternates: false,
    moves: true,
    has_cancelled: true,
    expiry_days: None,
    overhead: 12_000,
    window: |_, proven| [128_000, 200_000, 400_000, 1_000_000].into_iter().find(|&n| n >= proven).unwrap_or(proven),
};

pub(super) struct CopilotChat;

/// The chat's object, taken apart.
#[derive(Debug, Default)]
struct Chat {
    /// Everything but the requests.
    head: Node,
    /// The live requests, one for each turn.
    requests: Vec<Node>,
    /// Where each block lies in its request.
    places: Vec<Place>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// `message`, and its copy in `renderedUserMessage`.
    Prompt,
    /// The rest of `renderedUserMessage`.
    Rendered,
    /// The request's nth picture.
    Image(usize),
    Thinking,
    /// The text of a round.
    Round(usize),
    /// A round, and the call in it.
    Call(usize, usize),
    /// A summary anchored at a round.
    Summary(usize),
    /// What starts at this index of `response`, and has no copy in the rounds.
    Shown(usize),
    Notice,
}

impl Backend for CopilotChat {
    fn store(&self) -> &'static Store {
        &STORE
    }

    fn recognises(&self, opening: &Opening) -> bool {
        let keys = ["requests", "responderUsername", "requesterUsername", "initialLocation", "inputState", "k"];
        // Recordings have a `kind` too, but it is a string.
        keys.iter().any(|key| opening.has(key)) || matches!(opening.json("kind"), Some("0" | "1" | "2" | "3"))
    }

    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        roots.vscode.iter().filter(|root| root.is_dir()).flat_map(|root| discover::watched(root)).collect()
    }

    fn files(&self, place: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        super::session_files(place, warnings)
    }

    fn entitle(&self, files: &mut [&mut SessionFile], _: &Roots, warnings: &mut Vec<String>) {
        let workspaces = files.par_chunk_by_mut(|a, b| a.path.parent() == b.path.parent());
        let outcomes: Vec<Result<()>> = workspaces.map(entitle_workspace).collect();
        warnings.extend(outcomes.into_iter().filter_map(Result::err).map(|error| error.to_string()));
    }

    /// VS Code goes on with a `.json` chat in a `.jsonl` beside it.
    fn current_file(&self, path: &Path) -> PathBuf {
        let log = path.with_extension("jsonl");
        if path.extension().is_some_and(|extension| extension == "json") && log.is_file() { log } else { path.into() }
    }

    fn read(&self, path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, _: &Roots, _: &Progress) {
        let Some(folder) = discover::storage_of(&conversation.path) else { return };
        conversation.project_path = discover::label(&folder).ok();
        match index::titles(&folder).map(|titles| titles.map(|mut titles| titles.remove(&conversation.id))) {
            Ok(Some(Some(title))) => conversation.title = title.or(conversation.title.take()),
            Ok(Some(None)) if !conversation.turns.is_empty() => {
                conversation.problems.push(Problem { kind: ProblemKind::NotIndexed, count: 1, line: None });
            }
            Ok(_) => {}
            Err(error) => conversation.warnings.push(error.to_string()),
        }
    }

    fn write(&self, original: &Conversation, plan: &Plan, identity: &Identity, out: &mut dyn Write) -> io::Result<()> {
        write::write(original, plan, identity, out)
    }

    fn home_of(&self, original: &Conversation, _: &Roots) -> Result<PathBuf> {
        discover::storage_of(&original.path).ok_or_else(|| {
            let path = original.path.display();
            crate::Error::invalid(format!("{path} is in no VS Code workspace; pass --target-project, or --out"))
        })
    }

    fn layout(&self, home: &Path, id: &str, roots: &Roots) -> Layout {
        // VS Code keeps no folder for a chat, so ours stands in.
        Layout { log: home.join(format!("{id}.json")), folder: roots.data.join("clones").join(id) }
    }

    fn check_ready(&self, folder: &Path) -> Result<()> {
        index::check_closed(folder)
    }

    fn install(&self, clone: Publication, folder: &Path, identity: &Identity, roots: &Roots) -> Result<Installed> {
        index::install(clone, folder, identity, &roots.data.join("backups"))
    }

    fn handover(&self, _: &Conversation, identity: &Identity, placed: Placed, roots: &Roots) -> Handover {
        let next_step = match placed {
            Placed::Storage if index::is_missing_for(identity, roots) => {
                "Open the workspace in VS Code once, close VS Code, and clone again.".to_owned()
            }
            Placed::Storage => {
                format!("Open the workspace in VS Code and choose \"{}\" from the chat history.", identity.title)
            }
            Placed::File(path) => format!("In VS Code, run \"Chat: Import Chat\" and choose {}.", path.display()),
        };
        Handover { next_step, ..Handover::default() }
    }
}

/// Gives the chats of one workspace the titles in its index.
fn entitle_workspace(files: &mut [&mut SessionFile]) -> Result<()> {
    let Some(chats) = files.first().and_then(|file| file.path.parent()) else { return Ok(()) };
    let mut titles = index::titles(chats)?.unwrap_or_default();
    for file in files {
        file.title = titles.remove(&file.id).flatten();
    }
    Ok(())
}
