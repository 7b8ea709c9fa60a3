//! Claude Code: a JSONL file for each session, whose entries form a tree.

mod assemble;
mod discover;
mod entry;
mod markup;
mod read;
mod subagents;
mod tools;
mod tree;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;
use jiff::Timestamp;

use super::{CloneRules, Depth, Identity, Installed, SessionFile, Source};
use crate::catalog::Project;
use crate::files::{Existing, Staged, TextFile};
use crate::model::Conversation;
use crate::plan::Plan;
use crate::{Progress, Result, Roots};

pub(super) struct Claude;

/// The lines that blocks came from, indexed by `Origin::record`.
#[derive(Debug, Default)]
pub(crate) struct Log {
    records: Vec<Record>,
    pub(super) is_subagent: bool,
}

#[derive(Debug, Clone, Default)]
struct Record {
    json: Bytes,
    time: Option<Timestamp>,
    /// A hash of `message.id`.
    reply: Option<u64>,
    /// How many blocks must be kept for the content to be copied as it is. `None` when it never can be.
    whole: Option<usize>,
}

impl Source for Claude {
    fn projects(&self, roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
        discover::projects(roots, warnings)
    }

    fn watched(&self, roots: &Roots) -> Vec<PathBuf> {
        let storage = roots.claude.join("projects");
        let projects = super::entries(&storage, &mut Vec::new()).into_iter().map(|(folder, _)| folder);
        projects.chain([if storage.is_dir() { storage } else { roots.claude.clone() }]).collect()
    }

    fn files(&self, project: &Project, warnings: &mut Vec<String>) -> Vec<SessionFile> {
        discover::files(&project.directory, warnings)
    }

    fn titles(&self, _: &Project, _: &mut Vec<String>) -> HashMap<String, String> {
        HashMap::default()
    }

    fn read(&self, path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation> {
        read::read(path, file, depth, progress)
    }

    fn read_neighbours(&self, conversation: &mut Conversation, progress: &Progress) {
        subagents::attach_files(conversation, progress);
    }

    fn rules(&self) -> CloneRules {
        CloneRules { extension: "jsonl", keeps_thinking: false, alternates: true, moves: false }
    }

    fn write(&self, original: &Conversation, plan: &Plan, identity: &Identity, out: &mut dyn Write) -> io::Result<()> {
        write::write(original, plan, identity, out)
    }

    fn home_of(&self, original: &Conversation, roots: &Roots) -> Result<PathBuf> {
        discover::home_of(original, roots)
    }

    fn check_ready(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn install(&self, clone: Staged, _: &Path, _: &Identity, _: &Roots) -> Result<Installed> {
        clone.publish(Existing::Refuse).map(|()| Installed::default())
    }

    fn resume_command(&self, project_path: Option<&str>, id: &str) -> Option<String> {
        let resume = format!("claude --resume {id}");
        let folder = project_path.filter(|path| !path.contains(char::is_control) && !path.starts_with('-'));
        Some(match folder {
            // PowerShell 5 has no `&&`, and takes the typographic single quotes for quotes too.
            Some(folder) if cfg!(windows) => {
                let quoted = folder.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))));
                format!("cd -LiteralPath '{}'; {resume}", quoted.collect::<String>())
            }
            Some(folder) => format!("cd {} && {resume}", shlex::try_quote(folder).ok()?),
            None => resume,
        })
    }

    fn next_step(&self, identity: &Identity, _: &Path, installed: bool) -> String {
        if installed {
            "Continue it in Claude Code:".to_owned()
        } else {
            format!("To continue it, copy it beside the original as {}.jsonl, then run:", identity.id)
        }
    }

    fn typical_overhead(&self) -> u64 {
        16_000
    }

    fn window(&self, model: &str, proven: u64) -> u64 {
        let stated = discover::window_of(model);
        if proven > stated { proven.max(1_000_000) } else { stated }
    }
}
