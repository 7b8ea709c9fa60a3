//! Finds out early whether the client could take a clone, so that the panel can warn before the user asks for one.

use std::sync::Arc;

use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::app::session::LoadedSession;
use crate::catalog::Project;
use crate::model::Conversation;
use crate::{Error, Result, Roots};

#[derive(Default)]
pub struct ClientCheck {
    /// Why the client could not take a clone at the last check.
    pub error: Option<Error>,
    /// The workspace of the last check. `None` is the session's own.
    workspace: Option<Project>,
    is_up_to_date: bool,
    job: Job<()>,
}

impl ClientCheck {
    /// Makes the next poll check again.
    pub fn invalidate(&mut self) {
        self.is_up_to_date = false;
    }

    pub(super) fn poll(&mut self, workspace: Option<&Project>, loaded: &LoadedSession, env: &AppEnv) {
        if let Some(result) = self.job.poll() {
            self.error = result.err();
        }
        if self.is_up_to_date && self.workspace.as_ref() == workspace {
            return;
        }
        self.is_up_to_date = true;
        self.workspace = workspace.cloned();
        let conversation = Arc::clone(&loaded.conversation);
        let workspace = workspace.cloned();
        let roots = env.roots.clone();
        self.job.start(&env.workers, move |_| check(&conversation, workspace.as_ref(), &roots));
    }
}

fn check(conversation: &Conversation, workspace: Option<&Project>, roots: &Roots) -> Result<()> {
    let backend = conversation.store.backend();
    match workspace.and_then(|project| project.place_in(conversation.store)) {
        Some(folder) => backend.check_ready(folder),
        None => backend.check_ready(&backend.clone_home(conversation, roots)?),
    }
}
