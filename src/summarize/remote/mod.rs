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

use self::cache::DiskCache;
use self::claude::ClaudeProgram;
use self::endpoint::Endpoint;
use self::failure::RequestFailure;
use self::http::HttpClient;
use self::prompt::ModelPrompt;
use super::{Choice, Config, EnvLookup, Outcome, Provider, Task};
use crate::error::Hint;
use crate::{Error, ErrorCode, Progress, Result, text};

/// How much of a provider's own explanation an error repeats.
const REASON_CHARS: usize = 500;

/// A provider that is asked for summaries, with its models and its cache.
#[derive(Debug)]
pub struct RemoteSummarizer {
    connection: Connection,
    model: Option<String>,
    large_model: Option<String>,
    cache: DiskCache,
}

#[derive(Debug)]
enum Connection {
    Http(Box<HttpClient>),
    Claude(ClaudeProgram),
}

/// The models of one run.
struct Models {
    usual: String,
    large: String,
}

impl RemoteSummarizer {
    /// `None` when the choice is the offline summariser.
    pub fn new(choice: &Choice, typed_key: Option<String>, env: EnvLookup, cache_dir: &Path) -> Result<Option<Self>> {
        let connection = match choice.provider.unwrap_or_default() {
            Provider::Offline => return Ok(None),
            Provider::ClaudeCli => Connection::Claude(ClaudeProgram::new(env)),
            provider => {
                let endpoint = Endpoint::new(provider, choice.base_url.as_deref(), typed_key, env)?;
                Connection::Http(Box::new(HttpClient::new(endpoint, env)))
            }
        };
        let model = choice.model.clone();
        let large_model = choice.large_model.clone();
        Ok(Some(Self { connection, model, large_model, cache: DiskCache::new(cache_dir) }))
    }

    pub fn destination(&self) -> String {
        match &self.connection {
            Connection::Http(http) => http.endpoint.host(),
            Connection::Claude(_) => claude::PROGRAM.to_owned(),
        }
    }

    pub fn models(&self, config: &Config) -> Result<Vec<String>> {
        match &self.connection {
            Connection::Http(http) => http.models(config.timeout(1)).map_err(|failure| self.error(&failure.reason)),
            Connection::Claude(_) => Ok(claude::MODELS.map(str::to_owned).to_vec()),
        }
    }

    pub fn test_connection(&self, config: &Config) -> Result<String> {
        let Models { usual, large } = self.prepare(config)?;
        let started = Instant::now();
        let models = if usual == large { vec![usual] } else { vec![usual, large] };
        for model in &models {
            match self.ask(model, &ModelPrompt::greeting(), config.timeout(1), &Progress::default()) {
                // A poor answer still shows that the address, the key and the model are right.
                Err(failure) if failure.kind != failure::FailureKind::Unusable => {
                    return Err(self.error(&failure.reason));
                }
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
        let ready = match &self.connection {
            Connection::Http(http) => http.endpoint.check_credentials(),
            Connection::Claude(claude) => claude.locate().map(drop),
        };
        ready.map_err(|failure| self.error(&failure.reason))?;
        let usual = match (&self.model, &self.connection) {
            (Some(model), _) => model.clone(),
            (None, Connection::Claude(_)) => claude::MODELS[0].to_owned(),
            (None, Connection::Http(_)) => self.only_model(config)?,
        };
        let large = self.large_model.clone().unwrap_or_else(|| usual.clone());
        Ok(Models { usual, large })
    }

    /// No model is built in, because vendors retire them. A server that has just one needs no choice.
    fn only_model(&self, config: &Config) -> Result<String> {
        let cause = match self.models(config)?.as_slice() {
            [only] => return Ok(only.clone()),
            [] => "no model is chosen, and the server lists none".to_owned(),
            several => {
                let offered = text::one_line(&several.join(", "), text::TITLE_CHARS);
                format!("no model is chosen, and the server offers {offered}")
            }
        };
        Err(self.error(&cause).with_hint(Hint::NameModel))
    }

    /// How many requests may be in flight. Ollama answers one at a time, and the others would time out in its queue.
    fn concurrency(&self, config: &Config) -> usize {
        match &self.connection {
            Connection::Http(http) if http.endpoint.provider == Provider::Ollama => 1,
            _ => config.concurrency.max(1),
        }
    }

    /// One attempt. The text that comes back ended cleanly, but is not yet checked as a summary.
    fn ask(
        &self,
        model: &str,
        prompt: &ModelPrompt,
        timeout: Duration,
        stop: &Progress,
    ) -> Result<String, RequestFailure> {
        match &self.connection {
            Connection::Http(http) => http.ask(model, prompt, timeout),
            Connection::Claude(claude) => claude.ask(model, prompt, timeout, stop),
        }
    }

    /// Tells this provider's cache entries from those of another with a model of the same name.
    fn identity(&self) -> &str {
        match &self.connection {
            Connection::Http(http) => http.endpoint.base(),
            Connection::Claude(_) => claude::PROGRAM,
        }
    }

    /// A provider's words, made safe to show and to log. Servers do quote the key that they refuse.
    fn sanitize(&self, reason: &str) -> String {
        match &self.connection {
            Connection::Http(http) => text::one_line(&http.endpoint.redact(reason), REASON_CHARS),
            Connection::Claude(_) => text::one_line(reason, REASON_CHARS),
        }
    }

    fn error(&self, reason: &str) -> Error {
        Error::new(ErrorCode::ProviderFailed, format!("{}: {}", self.destination(), self.sanitize(reason)))
    }
}
