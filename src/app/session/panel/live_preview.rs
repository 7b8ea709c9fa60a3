//! Keeps a preview up to date with the user's choices.

use std::sync::Arc;

use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::app::session::LoadedSession;
use crate::app::session::choices::CloneChoices;
use crate::app::session::preview::ClonePreview;
use crate::{Error, Result};

#[derive(Default)]
pub struct LivePreview {
    /// The result of the last job. It stays on the screen while the next one runs.
    result: Option<Result<Arc<ClonePreview>>>,
    /// The choices for which the last job was started.
    planned_for: Option<CloneChoices>,
    job: Job<Arc<ClonePreview>>,
}

impl LivePreview {
    pub fn latest(&self) -> Option<Arc<ClonePreview>> {
        self.result.as_ref()?.as_ref().ok().cloned()
    }

    pub fn error(&self) -> Option<&Error> {
        self.result.as_ref()?.as_ref().err()
    }

    pub fn is_planning(&self) -> bool {
        self.job.is_running()
    }

    pub fn poll(&mut self, choices: &CloneChoices, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        if let Some(result) = self.job.poll() {
            self.result = Some(result);
        }
        // A drag changes the choices in every frame. Restarting the job each time would never show a plan, so each
        // job runs to its end, and then the newest choices are planned.
        if self.is_planning() || self.planned_for.as_ref() == Some(choices) {
            return;
        }
        self.planned_for = Some(choices.clone());
        let loaded = Arc::clone(loaded);
        let choices = choices.clone();
        self.job.start(&env.workers, move |progress| ClonePreview::new(&loaded, &choices, progress).map(Arc::new));
    }
}
