//! The steps from a click on "Create clone" to the result.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::app::resume::Resume;
use crate::app::session::LoadedSession;
use crate::app::session::choices::CloneChoices;
use crate::clone::{self, CloneOptions, Cloned, Destination};
use crate::summarize::Summarizer;
use crate::{Error, ErrorCode, Progress, tokens};

/// A run goes through these states in order. It skips `AwaitingConsent` if no text would leave the machine, and
/// returns to `Idle` when the user cancels it or closes its result.
#[derive(Default)]
pub enum CloneRun {
    #[default]
    Idle,
    /// A job works out the recipe, and what a remote summariser would be sent.
    Preparing(Job<PreparedClone>),
    AwaitingConsent(ConsentRequest, Box<CloneOptions>),
    Writing(Job<Box<FinishedClone>>),
    Finished(Box<FinishedClone>),
    Failed(Error),
}

pub struct FinishedClone {
    pub cloned: Cloned,
    pub resume: Resume,
    /// Whether it went into a file of the user's choice, and not into the client's storage.
    pub is_saved_file: bool,
    /// The index of the summary that the result dialog shows.
    pub shown_summary: usize,
}

/// What a remote summariser would be sent, for the user to agree to.
pub struct ConsentRequest {
    pub host: String,
    pub messages: usize,
    /// Estimated at four characters a token.
    pub tokens: u64,
}

pub struct PreparedClone {
    options: Box<CloneOptions>,
    consent: Option<ConsentRequest>,
}

impl CloneRun {
    /// Starts a run. The recipe of `options` is filled in from the user's choices.
    pub(super) fn prepare(
        choices: CloneChoices,
        mut options: CloneOptions,
        loaded: &Arc<LoadedSession>,
        env: &AppEnv,
    ) -> Self {
        let remote_host = env.summarizer.as_ref().ok().and_then(Summarizer::destination);
        let loaded = Arc::clone(loaded);
        let config = env.summary_config();
        Self::Preparing(Job::spawn(&env.workers, move |progress| {
            options.recipe = choices.resolve(&loaded)?;
            let mut consent = None;
            if let Some(host) = remote_host
                && !options.recipe.bands.is_empty()
            {
                let plan = loaded.planner.plan_with(&options.recipe, options.estimator, None, progress)?;
                let mut tasks = loaded.planner.tasks(&plan);
                tasks.retain(|task| !config.skips(&task.text));
                if !tasks.is_empty() {
                    let tokens = tasks.iter().map(|task| tokens::by_chars(&task.text)).sum();
                    consent = Some(ConsentRequest { host, messages: tasks.len(), tokens });
                }
            }
            progress.check()?;
            Ok(PreparedClone { options: Box::new(options), consent })
        }))
    }

    fn write(mut options: Box<CloneOptions>, loaded: &Arc<LoadedSession>, env: &AppEnv) -> Self {
        // A clone without summaries must not fail because the summariser is set up wrongly.
        let summarizer = if options.recipe.bands.is_empty() {
            Ok(Summarizer::offline(env.summary_config()))
        } else {
            env.summarizer.clone()
        };
        let loaded = Arc::clone(loaded);
        let roots = env.roots.clone();
        Self::Writing(Job::spawn(&env.workers, move |progress| {
            if let Destination::File { path, .. } = &options.destination {
                options.cut_folder = Some(free_cut_folder(path));
                let is_id_unused = !crate::lineage::path(&roots.data, loaded.saved_clone_id).exists();
                options.id = (is_id_unused && path.ends_with(&loaded.saved_file_name)).then_some(loaded.saved_clone_id);
            }
            let cloned = clone::create(&loaded.planner, &options, &summarizer?, &roots, progress)?;
            Ok(Box::new(FinishedClone {
                resume: Resume::for_new_clone(&cloned),
                is_saved_file: options.cut_folder.is_some(),
                shown_summary: 0,
                cloned,
            }))
        }))
    }

    fn after_error(error: Error) -> Self {
        if error.code() == ErrorCode::Cancelled { Self::Idle } else { Self::Failed(error) }
    }

    /// Moves to the next state once the running job has ended.
    pub(super) fn poll(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        *self = match self {
            Self::Preparing(job) => match job.poll() {
                Some(Ok(PreparedClone { options, consent: Some(consent) })) => Self::AwaitingConsent(consent, options),
                Some(Ok(PreparedClone { options, consent: None })) => Self::write(options, loaded, env),
                Some(Err(error)) => Self::after_error(error),
                None => return,
            },
            Self::Writing(job) => match job.poll() {
                Some(Ok(finished)) => Self::Finished(finished),
                Some(Err(error)) => Self::after_error(error),
                None => return,
            },
            Self::Idle | Self::AwaitingConsent(..) | Self::Finished(_) | Self::Failed(_) => return,
        };
    }

    /// Goes on with a run that awaits the user's consent.
    pub fn give_consent(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        if let Self::AwaitingConsent(_, options) = self {
            *self = Self::write(std::mem::take(options), loaded, env);
        }
    }

    /// The progress of the running job.
    pub fn progress(&self) -> Option<&Progress> {
        match self {
            Self::Preparing(job) => job.progress(),
            Self::Writing(job) => job.progress(),
            Self::Idle | Self::AwaitingConsent(..) | Self::Finished(_) | Self::Failed(_) => None,
        }
    }
}

/// A folder beside a saved clone that is not there yet. An earlier clone of the same name may still need its own.
fn free_cut_folder(file: &Path) -> PathBuf {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let mut folder = file.with_file_name(format!("{stem}-cuts"));
    let mut number = 1;
    while folder.symlink_metadata().is_ok() {
        number += 1;
        folder = file.with_file_name(format!("{stem}-cuts-{number}"));
    }
    folder
}
