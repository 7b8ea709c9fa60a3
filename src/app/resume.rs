//! How the user gets back to work in a session, whether it is an original or a clone.

use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::clone::Cloned;
use crate::model::Conversation;
use crate::source::{CloneIdentity, Placement, ResumeCommand, ResumeInstructions};
use crate::{Roots, roots};

#[derive(Debug, Clone, Default)]
pub struct Resume {
    /// A sentence that says what to do, and leads up to the command if there is one.
    pub next_step: String,
    pub command: Option<ResumeCommand>,
    /// A link that opens the session in an editor.
    pub url: Option<String>,
    /// The folder that the session worked in, if that is gone.
    pub missing_folder: Option<String>,
}

impl Resume {
    /// This looks at the disk, so it belongs in a job.
    pub fn for_session(session: &Conversation, roots: &Roots) -> Self {
        let backend = session.store.backend();
        let client = session.store.client;
        let only_words = |next_step| Self { next_step, ..Self::default() };
        if session.archived.is_some() {
            return only_words(format!("Only the archive has this session. Restore it to go on with it in {client}."));
        }
        if session.is_subagent {
            return only_words("This is a subagent's log. Resume the session that started it.".to_owned());
        }
        let path = roots::absolute(session.path.clone());
        if !backend.homes(roots).into_iter().any(|home| path.starts_with(roots::absolute(home))) {
            return only_words(format!(
                "{client} does not look for sessions where this file is. Create a clone to go on."
            ));
        }
        let instructions = instructions(session, Placement::Storage, roots).unwrap_or_default();
        // A clone's command may need settings that the client already knows for an original.
        let command =
            if session.lineage.is_some() { instructions.resume } else { backend.resume_original(session, roots) };
        let next_step = match command {
            Some(_) => format!("Continue it in {client}:"),
            None => format!(
                "Open the workspace in {client}, and choose \"{}\" from the chat history.",
                session.display_title()
            ),
        };
        Self {
            next_step,
            command,
            url: instructions.url,
            missing_folder: missing_folder(session.project_path.as_deref()),
        }
    }

    /// As [`for_session`](Self::for_session), for a clone that has just been written.
    pub fn for_new_clone(cloned: &Cloned) -> Self {
        Self {
            next_step: cloned.next_step.clone().unwrap_or_default(),
            command: cloned.resume.clone(),
            url: cloned.open_url.clone(),
            missing_folder: missing_folder(cloned.resume.as_ref().and_then(|command| command.folder.as_deref())),
        }
    }

    pub fn warning(&self) -> Option<String> {
        let folder = crate::text::one_line(self.missing_folder.as_deref()?, 200);
        Some(format!("The project's folder, {folder}, is gone. Put it back before you resume."))
    }
}

/// Whether a clone of a session that is saved as a file can be continued for good. If not, the client only displays it.
pub fn can_continue_saved_file(session: &Conversation, roots: &Roots) -> bool {
    instructions(session, Placement::File(&session.path), roots).is_some_and(|found| found.resume.is_some())
}

/// The name that the client needs for the file of a clone with this id.
pub fn saved_file_name(session: &Conversation, id: Uuid, roots: &Roots) -> PathBuf {
    let log = session.store.backend().session_paths(Path::new(""), &id.to_string(), roots).log;
    log.file_name().unwrap_or_default().into()
}

/// `None` for a session whose id is no UUID, which no client's command would take.
fn instructions(session: &Conversation, placed: Placement, roots: &Roots) -> Option<ResumeInstructions> {
    let id = match placed {
        Placement::Storage => session.id.parse().ok()?,
        // A clone gets an id of its own.
        Placement::File(_) => Uuid::nil(),
    };
    let identity = CloneIdentity {
        id,
        title: session.display_title(),
        now: session.modified,
        project_path: session.project_path.clone(),
    };
    Some(session.store.backend().resume_instructions(session, &identity, placed, roots))
}

/// An address on another machine cannot be checked.
fn missing_folder(folder: Option<&str>) -> Option<String> {
    folder.filter(|folder| !folder.contains("://") && !Path::new(folder).exists()).map(str::to_owned)
}
