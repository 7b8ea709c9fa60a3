//! What the client's own resume restores beside the conversation, and a clone must therefore take along.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{ClaudeLog, settings};
use crate::model::{Content, Conversation};
use crate::source::{self, CarriedFiles, CloneIdentity};
use crate::{Roots, text};

/// The last of each setting that a log states.
#[derive(Debug, Default)]
pub struct SessionState {
    pub permission_mode: Option<String>,
    /// The agent that the session runs as, which can restrict its tools.
    pub agent: Option<String>,
    /// The name of the session's plan file.
    pub slug: Option<String>,
    /// The line with the system prompt and the tools, which the client sends again on resume.
    pub prompt_snapshot: Option<Bytes>,
}

impl SessionState {
    /// The clone gets a plan file of its own, so that it never edits the original's.
    pub fn slug_of_clone(&self, identity: &CloneIdentity) -> Option<String> {
        /// The client's names have three words. The fourth is that of an earlier clone.
        const WORDS: usize = 3;
        let words: Vec<&str> = self.slug.as_deref()?.split(|c: char| !c.is_ascii_alphanumeric()).take(WORDS).collect();
        Some(format!("{}-{}", words.join("-"), text::short_id(&identity.id.to_string())))
    }
}

/// The client's folder that holds a session's files. For an archived session, that is the unpacked copy.
fn home_of<'a>(session: &'a Conversation, roots: &'a Roots) -> &'a Path {
    session.archived.as_ref().map_or(&roots.claude, |copy| copy.scratch.path())
}

/// The plan and the task list.
pub fn carried_files(original: &Conversation, identity: &CloneIdentity, roots: &Roots) -> CarriedFiles {
    let mut carried = CarriedFiles::default();
    let home = home_of(original, roots);
    let id = text::last_name(&original.id);
    if let Some(ClaudeLog { state, .. }) = original.store_data()
        && let Some((slug, new_slug)) = state.slug.as_deref().zip(state.slug_of_clone(identity))
    {
        let name = format!("{}.md", text::last_name(slug));
        let folders = [settings::plans_folder(roots, original.project_path.as_deref()), home.join("plans")];
        if let Some(plan) = folders.iter().map(|folder| folder.join(&name)).find(|plan| plan.is_file()) {
            let folder = settings::plans_folder(roots, identity.project_path.as_deref());
            carried.copy(&plan, folder.join(format!("{new_slug}.md")));
        }
    }
    let tasks = roots.claude.join("tasks").join(identity.id.to_string());
    for (task, metadata) in source::folder_entries(&home.join("tasks").join(id), &mut Vec::new()) {
        let name = source::file_name(&task);
        if metadata.is_file() && !name.ends_with(".lock") {
            carried.copy(&task, tasks.join(name));
        }
    }
    if home.join("file-history").join(id).is_dir() {
        let warning = "file checkpoints are not carried: in the clone, /rewind cannot put back a file's earlier state";
        carried.warnings.push(warning.to_owned());
    }
    carried
}

/// Finds the files in which the client has kept the whole of the results that were too large for its log.
pub fn attach_spilled_outputs(session: &mut Conversation, roots: &Roots) {
    const FOLDER: &str = "tool-results";
    let own_folder = session.readable_path().with_extension("").join(FOLDER);
    let projects = roots.claude.join("projects");
    for block in &mut session.blocks {
        let Content::Tool(call) = &mut block.content else { continue };
        if !call.output.opens_with("<persisted-output>") {
            continue;
        }
        let output = call.output.get();
        let Some(named) = output.lines().find_map(|line| Some(line.split_once("saved to: ")?.1.trim())) else {
            continue;
        };
        // A result could name any file, so only one in a session's folder of results counts.
        let is_clients = |path: &PathBuf| {
            path.starts_with(&projects)
                && path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
                && !named.contains("..")
        };
        let elsewhere = Some(PathBuf::from(named)).filter(is_clients);
        let found = [own_folder.join(text::last_name(named))].into_iter().chain(elsewhere).find(|path| path.is_file());
        call.spilled_output = found.map(PathBuf::into_boxed_path);
    }
}
