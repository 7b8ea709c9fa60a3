//! The entry point: a chosen provider, ready to run tasks.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::remote::RemoteSummarizer;
use super::{Choice, Config, Outcome, Provider, Status, Task, extract};
use crate::{Progress, Result};

/// Writes summaries, offline or through a provider. Clones are cheap, and `Debug` never shows a key.
#[derive(Debug, Clone)]
pub struct Summarizer {
    config: Config,
    choice: Choice,
    /// `None` is the offline summariser.
    remote: Option<Arc<RemoteSummarizer>>,
}

impl Summarizer {
    /// The built-in summariser, which needs no account and sends nothing anywhere.
    pub fn offline(config: Config) -> Self {
        Self { config, choice: Choice { provider: Some(Provider::Offline), ..Choice::default() }, remote: None }
    }

    /// The summariser that `flags` ask for, or else the environment, or else the `saved` settings.
    ///
    /// This does no I/O, and a missing key is an error only once a request is due. A vendor's key from the environment
    /// goes to that vendor or to this machine, and nowhere else; another server gets `typed_key` or
    /// `THREADTRIM_API_KEY`. Summaries are cached in a folder below `cache_dir`.
    pub fn new(
        flags: &Choice,
        saved: &Choice,
        typed_key: Option<String>,
        env: &dyn Fn(&str) -> Option<String>,
        cache_dir: &Path,
    ) -> Result<Self> {
        let choice = Choice::resolve(flags, saved, env)?;
        let remote = RemoteSummarizer::new(&choice, typed_key, env, cache_dir)?.map(Arc::new);
        Ok(Self { config: Config::from_env(env)?, choice, remote })
    }

    /// The figures in force.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The figures in force, to change.
    pub fn config_mut(&mut self) -> &mut Config {
        &mut self.config
    }

    /// The provider, models and base URL in force.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// Whether text stays inside this process.
    pub fn is_offline(&self) -> bool {
        self.remote.is_none()
    }

    /// The host, or the program, that text goes to.
    pub fn destination(&self) -> Option<String> {
        self.remote.as_ref().map(|remote| remote.destination())
    }

    /// The provider's models, sorted. A list proves nothing about the key: some servers give it to anyone.
    pub fn models(&self) -> Result<Vec<String>> {
        self.remote.as_ref().map_or(Ok(Vec::new()), |remote| remote.models(&self.config))
    }

    /// Sends each chosen model a fixed line, and says who answered.
    pub fn test_connection(&self) -> Result<String> {
        match &self.remote {
            Some(remote) => remote.test_connection(&self.config),
            None => Ok("The offline summariser needs no connection.".to_owned()),
        }
    }

    /// One outcome for each task, in order. `progress` counts the tasks that are not skipped.
    ///
    /// A failed task is an outcome. The errors are `CANCELLED`, and `PROVIDER_FAILED` for a missing key or a fault that
    /// would fail every request.
    pub fn run(&self, tasks: &[Task], progress: &Progress) -> Result<Vec<Outcome>> {
        progress.check()?;
        let (indexes, pending): (Vec<usize>, Vec<&Task>) =
            tasks.iter().enumerate().filter(|(_, task)| !self.config.skips(&task.text)).unzip();
        progress.start(pending.len());
        let finished = match &self.remote {
            Some(remote) if !pending.is_empty() => remote.run(&pending, &self.config, progress)?,
            _ => pending.par_iter().map(|task| self.run_offline(task, progress)).collect::<Result<_>>()?,
        };
        let mut outcomes = vec![Outcome::new(Status::Skipped); tasks.len()];
        for (index, outcome) in indexes.into_iter().zip(finished) {
            outcomes[index] = outcome;
        }
        Ok(outcomes)
    }

    fn run_offline(&self, task: &Task, progress: &Progress) -> Result<Outcome> {
        progress.check()?;
        let started = Instant::now();
        let percent = self.config.percent(task.level);
        let status = match extract(&task.text, task.role, percent) {
            Some(summary) => Status::Done(summary),
            None => Status::Failed(format!("nothing useful fits in {percent}% of it")),
        };
        progress.advance();
        Ok(Outcome { attempts: 1, elapsed: started.elapsed(), ..Outcome::new(status) })
    }
}
