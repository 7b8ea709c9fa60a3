//! Summaries by a language model, behind an HTTP API or the `claude` program.

mod cache;
mod claude;
mod endpoint;
mod failure;
mod http;
mod prompt;
mod proxy;
mod queue;
mod reply;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::cache::Cache;
use self::claude::Claude;
use self::endpoint::Endpoint;
use self::failure::Failure;
use self::http::Http;
use self::prompt::Prompt;
use super::{Choice, Config, Env, Outcome, Provider, Task};
use crate::{Error, ErrorCode, Progress, Result, text};

/// How much of a provider's own explanation an error repeats.
const REASON_CHARS: usize = 500;

/// A provider that is asked for summaries, with its models and its cache.
#[derive(Debug)]
pub struct Remote {
    backend: Backend,
    model: Option<String>,
    large_model: Option<String>,
    cache: Cache,
}

#[derive(Debug)]
enum Backend {
    Http(Box<Http>),
    Claude(Claude),
}

/// The models of one run.
struct Models {
    usual: String,
    large: String,
}

impl Remote {
    /// `None` when the choice is the offline summariser.
    pub fn new(choice: &Choice, typed_key: Option<String>, env: Env, cache_dir: &Path) -> Result<Option<Self>> {
        let backend = match choice.provider.unwrap_or_default() {
            Provider::Offline => return Ok(None),
            Provider::ClaudeCli => Backend::Claude(Claude::new(env)),
            provider => {
                let endpoint = Endpoint::new(provider, choice.base_url.as_deref(), typed_key, env)?;
                Backend::Http(Box::new(Http::new(endpoint, env)))
            }
        };
        let model = choice.model.clone();
        let large_model = choice.large_model.clone();
        Ok(Some(Self { backend, model, large_model, cache: Cache::new(cache_dir) }))
    }

    pub fn destination(&self) -> String {
        match &self.backend {
            Backend::Http(http) => http.endpoint.host(),
            Backend::Claude(_) => claude::PROGRAM.to_owned(),
        }
    }

    pub fn models(&self, config: &Config) -> Result<Vec<String>> {
        match &self.backend {
            Backend::Http(http) => http.models(config.timeout(1)).map_err(|failure| self.error(&failure.reason)),
            Backend::Claude(_) => Ok(claude::MODELS.map(str::to_owned).to_vec()),
        }
    }

    pub fn test_connection(&self, config: &Config) -> Result<String> {
        let Models { usual, large } = self.prepare(config)?;
        let started = Instant::now();
        let models = if usual == large { vec![usual] } else { vec![usual, large] };
        for model in &models {
            match self.ask(model, &Prompt::greeting(), config.timeout(1), &Progress::default()) {
                // A poor answer still shows that the address, the key and the model are right.
                Err(failure) if failure.kind != failure::Kind::Unusable => return Err(self.error(&failure.reason)),
                _ => {}
            }
        }
        let models = models.join(" and ");
        let seconds = started.elapsed().as_secs_f64();
        Ok(format!("{models} answered through {} in {seconds:.1} s.", self.destination()))
    }

    pub fn run(self: &Arc<Self>, tasks: &[&Task], config: &Config, progress: &Progress) -> Result<Vec<Outcome>> {
        // Preparing may ask the server for its models, and a cancel must not wait for that.
        let remote = Arc::clone(self);
        let settings = config.clone();
        let models = queue::unless_cancelled(progress, move || remote.prepare(&settings))??;
        self.cache.forget_old_entries();
        queue::run(self, &models, tasks, config, progress)
    }

    /// Checks what can be known before any text is sent, and settles the models.
    fn prepare(&self, config: &Config) -> Result<Models> {
        let ready = match &self.backend {
            Backend::Http(http) => http.endpoint.check_key(),
            Backend::Claude(claude) => claude.locate().map(drop),
        };
        ready.map_err(|failure| self.error(&failure.reason))?;
        let usual = match (&self.model, &self.backend) {
            (Some(model), _) => model.clone(),
            (None, Backend::Claude(_)) => claude::MODELS[0].to_owned(),
            (None, Backend::Http(_)) => self.only_model(config)?,
        };
        Ok(Models { large: self.large_model.clone().unwrap_or_else(|| usual.clone()), usual })
    }

    /// No model is built in, because vendors retire them. A server that has just one needs no choice.
    fn only_model(&self, config: &Config) -> Result<String> {
        match self.models(config)?.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(self.error("no model is chosen, and it lists none; name one with --model")),
            several => {
                let offered = text::one_line(&several.join(", "), text::TITLE_CHARS);
                Err(self.error(&format!("no model is chosen; name one with --model. It offers {offered}")))
            }
        }
    }

    /// How many requests may be in flight. Ollama answers one at a time, and the others would time out in its queue.
    fn concurrency(&self, config: &Config) -> usize {
        match &self.backend {
            Backend::Http(http) if http.endpoint.provider == Provider::Ollama => 1,
            _ => config.concurrency.max(1),
        }
    }

    /// One attempt. The text that comes back ended cleanly, but is not yet checked as a summary.
    fn ask(&self, model: &str, prompt: &Prompt, timeout: Duration, stop: &Progress) -> Result<String, Failure> {
        match &self.backend {
            Backend::Http(http) => http.ask(model, prompt, timeout),
            Backend::Claude(claude) => claude.ask(model, prompt, timeout, stop),
        }
    }

    /// Tells this provider's cache entries from those of another with a model of the same name.
    fn identity(&self) -> &str {
        match &self.backend {
            Backend::Http(http) => http.endpoint.base(),
            Backend::Claude(_) => claude::PROGRAM,
        }
    }

    /// A provider's words, made safe to show and to log. Servers do quote the key that they refuse.
    fn presentable(&self, reason: &str) -> String {
        match &self.backend {
            Backend::Http(http) => text::one_line(&http.endpoint.redact(reason), REASON_CHARS),
            Backend::Claude(_) => text::one_line(reason, REASON_CHARS),
        }
    }

    fn error(&self, reason: &str) -> Error {
        Error::new(ErrorCode::ProviderFailed, format!("{}: {}", self.destination(), self.presentable(reason)))
    }
}
