//! GitHub Copilot Chat in VS Code: one JSON object for each chat, stored whole or as a log of changes.

mod discover;
mod display;
mod index;
mod read;
mod rendered;
mod replay;
mod request;
mod tools;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

pub(crate) use discover::user_folders;

use super::{CloneRules, Depth, Identity, Installed, SessionFile, Source};
use crate::catalog::Project;
use crate::files::{Staged, TextFile};
use crate::json::Node;
use crate::model::{Conversation, Problem, ProblemKind};
use crate::plan::Plan;
use crate::{Progress, Result, Roots};

pub(super) struct Copilot;

/// The chat's object, taken apart.
#[derive(Debug, Default)]
pub(crate) struct Chat {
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

impl Source for Copilot {
    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        roots.vscode.iter().filter(|root| root.is_dir()).flat_map(|root| discover::watched(root)).collect()
    }

    fn files(&self, project: &Project, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        super::session_files(&project.directory, warnings)
    }

    fn titles(&self, project: &Project, warnings: &mut Vec<String>) -> HashMap<String, String> {
        let titles = index::titles(&project.directory).map_err(|error| warnings.push(error.to_string()));
        let titled = titles.ok().flatten().into_iter().flatten();
        titled.filter_map(|(id, title)| Some((id, title?))).collect()
    }

    fn read(&self, path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, _: &Progress) {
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

    fn rules(&self) -> CloneRules {
        CloneRules { extension: "json", keeps_thinking: true, alternates: false, moves: true }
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

    fn check_ready(&self, folder: &Path) -> Result<()> {
        index::check_closed(folder)
    }

    fn install(&self, clone: Staged, folder: &Path, identity: &Identity, roots: &Roots) -> Result<Installed> {
        index::install(clone, folder, identity, &roots.data.join("backups"))
    }

    fn resume_command(&self, _: Option<&str>, _: &str) -> Option<String> {
        None
    }

    fn next_step(&self, identity: &Identity, path: &Path, installed: bool) -> String {
        if installed {
            format!("Open the workspace in VS Code and choose \"{}\" from the chat history.", identity.title)
        } else {
            format!("In VS Code, run \"Chat: Import Chat\" and choose {}.", path.display())
        }
    }

    fn typical_overhead(&self) -> u64 {
        12_000
    }

    fn window(&self, _: &str, proven: u64) -> u64 {
        [128_000, 200_000, 400_000, 1_000_000].into_iter().find(|&window| window >= proven).unwrap_or(proven)
    }
}
