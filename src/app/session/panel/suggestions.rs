//! What the panel offers whatever the user has chosen: the size that each preset gives, and the other workspaces.

use std::sync::Arc;

use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::app::session::LoadedSession;
use crate::catalog::{self, Project};
use crate::plan::Preset;
use crate::tokens::Estimator;
use crate::{Progress, Roots};

/// The tokens that each of [`Preset::ALL`] leaves, or `None` where it has no plan.
type PresetSizes = [Option<u64>; Preset::ALL.len()];

#[derive(Default)]
pub struct Suggestions {
    pub preset_sizes: PresetSizes,
    /// The workspaces that a clone could go into.
    pub workspaces: Vec<Project>,
    is_requested: bool,
    job: Job<(PresetSizes, Vec<Project>)>,
}

impl Suggestions {
    /// The old values stay on the screen until the next request is answered.
    pub(super) fn invalidate(&mut self) {
        self.is_requested = false;
    }

    /// Starts the job, unless it has been started for this reading of the session.
    pub(super) fn request(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        if self.is_requested {
            return;
        }
        self.is_requested = true;
        let loaded = Arc::clone(loaded);
        let roots = env.roots.clone();
        self.job
            .start(&env.workers, move |progress| Ok((preset_sizes(&loaded, progress), workspaces(&loaded, &roots))));
    }

    pub(super) fn poll(&mut self) {
        if let Some(Ok((preset_sizes, workspaces))) = self.job.poll() {
            self.preset_sizes = preset_sizes;
            self.workspaces = workspaces;
        }
    }
}

fn preset_sizes(loaded: &LoadedSession, progress: &Progress) -> PresetSizes {
    Preset::ALL.map(|preset| {
        let plan = loaded.planner.plan_with(&preset.recipe(), Estimator::Model, None, progress).ok()?;
        Some(plan.forecast.after.total())
    })
}

fn workspaces(loaded: &LoadedSession, roots: &Roots) -> Vec<Project> {
    let store = loaded.conversation.store;

    // If the projects cannot be listed, the session's own workspace is the only choice.
    let Ok(found) = catalog::projects(roots, Some(store.source)) else { return Vec::new() };
    found.items.into_iter().filter(|project| project.place_in(store).is_some()).collect()
}
