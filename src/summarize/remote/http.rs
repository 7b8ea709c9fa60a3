//! Requests in the three HTTP protocols: chat completions, Anthropic's messages and Ollama's chat.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, RequestBuilder};

use super::endpoint::{Endpoint, SERVER_KEY_VARIABLE, WORKSPACE_VARIABLE};
use super::failure::{FailureKind, RequestFailure, header};
use super::prompt::ModelPrompt;
use super::{proxy, reply};
use crate::summarize::{EnvLookup, Provider};
use crate::{json, limits, tokens};

const ANTHROPIC_VERSION: &str = "2026-10-21";
const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// What Ollama itself allows a model for loading. It abandons the load if the caller hangs up sooner.
const OLLAMA_LOAD_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Hidden reasoning counts against the output cap.
const REASONING_TOKENS: u64 = 4096;
/// The most pages of models that are fetched, in case a server always says that there are more.
const MODEL_PAGES: usize = 50;

/// A client for one server.
#[derive(Debug)]
pub struct HttpClient {
    pub endpoint: Endpoint,
    /// A proxy that cannot be used is an error only once a request is due.
    proxy: Result<Option<Proxy>, RequestFailure>,
    agent: OnceLock<Agent>,
    /// The model that answered last. Ollama may have to load any other.
    loaded_model: Mutex<Option<String>>,
    /// Set once the server has refused `max_tokens` and asked for `max_completion_tokens`.
    refused_max_tokens: AtomicBool,
}

/// The name of the limit on a chat completion's output. OpenAI's reasoning models accept only `max_completion_tokens`,
/// and some compatible servers know only `max_tokens`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

impl LimitField {
    fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }
}

impl HttpClient {
    pub fn new(endpoint: Endpoint, env: EnvLookup) -> Self {
        Self {
            proxy: proxy::choose(&endpoint, env),
            endpoint,
            agent: OnceLock::new(),
            loaded_model: Mutex::default(),
            refused_max_tokens: AtomicBool::new(false),
        }
    }

    /// Makes one attempt, and returns the model's text. No sampling settings are sent, since several providers refuse
    /// them.
    pub fn ask(&self, model: &str, prompt: &ModelPrompt, timeout: Duration) -> Result<String, RequestFailure> {
        let text = match self.endpoint.provider {
            Provider::Anthropic => self.ask_anthropic(model, prompt, timeout)?,
            Provider::Ollama => self.ask_ollama(model, prompt, timeout)?,
            _ => self.ask_chat_completion(model, prompt, timeout)?,
        };
        if self.endpoint.leaks(&text) {
            return Err(RequestFailure::unusable("the summary holds the API key"));
        }
        Ok(text)
    }

    fn ask_anthropic(&self, model: &str, prompt: &ModelPrompt, timeout: Duration) -> Result<String, RequestFailure> {
        let body = json!({
            "model": model,
            "max_tokens": output_limit(prompt),
            "system": prompt.system,
            "messages": [{"role": "user", "content": prompt.user}],
        });
        reply::anthropic_text(&self.post("messages", &body, timeout)?)
    }

    fn ask_ollama(&self, model: &str, prompt: &ModelPrompt, timeout: Duration) -> Result<String, RequestFailure> {
        let mut body = chat_body(model, prompt);
        // Otherwise input beyond the context window is silently dropped.
        body["truncate"] = json!(false);
        body["shift"] = json!(false);
        // Otherwise a model that can think spends minutes on it.
        body["think"] = least_ollama_thinking(model);
        body["options"] = json!({"num_predict": output_limit(prompt)});

        let loaded_model = || self.loaded_model.lock().unwrap_or_else(PoisonError::into_inner);
        let is_loaded = loaded_model().as_deref() == Some(model);
        let timeout = if is_loaded { timeout } else { timeout + OLLAMA_LOAD_TIMEOUT };
        let reply = self.post("api/chat", &body, timeout)?;
        *loaded_model() = Some(model.to_owned());
        reply::ollama_text(&reply)
    }

    fn ask_chat_completion(
        &self,
        model: &str,
        prompt: &ModelPrompt,
        timeout: Duration,
    ) -> Result<String, RequestFailure> {
        let limit_field = self.limit_field();
        let body = self.chat_completion_body(model, prompt, limit_field);
        let result = self.post("chat/completions", &body, timeout);
        if let Err(RequestFailure { kind: FailureKind::BadRequest, reason }) = &result
            && self.endpoint.provider == Provider::OpenAi
            && limit_field == LimitField::MaxTokens
            && reason.contains(LimitField::MaxCompletionTokens.name())
        {
            self.refused_max_tokens.store(true, Ordering::Relaxed);
            return self.ask_chat_completion(model, prompt, timeout);
        }
        reply::chat_completion_text(&result?, prompt)
    }

    fn limit_field(&self) -> LimitField {
        let is_openai_itself = self.endpoint.provider == Provider::OpenAi && self.endpoint.is_vendor;
        if is_openai_itself || self.refused_max_tokens.load(Ordering::Relaxed) {
            LimitField::MaxCompletionTokens
        } else {
            LimitField::MaxTokens
        }
    }

    fn chat_completion_body(&self, model: &str, prompt: &ModelPrompt, limit_field: LimitField) -> Value {
        let mut body = chat_body(model, prompt);
        if self.endpoint.provider == Provider::OpenRouter {
            // Otherwise the middle of a long prompt is silently dropped.
            body["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
        } else if self.endpoint.is_vendor || self.endpoint.is_loopback() {
            // Otherwise an OpenAI project's setting may keep the text. Strict compatible servers refuse the field, but
            // a gateway on this machine may well lead to OpenAI.
            body["store"] = json!(false);
        }
        body[limit_field.name()] = json!(output_limit(prompt));
        body
    }

    fn post(&self, route: &str, body: &Value, timeout: Duration) -> Result<Value, RequestFailure> {
        let request = self.agent()?.post(self.url(route));
        let sent =
            self.add_headers_and_timeout(request, timeout).content_type("application/json").send(body.to_string());
        self.receive(sent, timeout)
    }

    fn url(&self, route: &str) -> String {
        format!("{}/{route}", self.endpoint.base())
    }

    pub fn models(&self, timeout: Duration) -> Result<Vec<String>, RequestFailure> {
        self.endpoint.check_credentials()?;
        let (route, list, name) = match self.endpoint.provider {
            Provider::Ollama => ("api/tags", "models", "name"),
            _ => ("models", "data", "id"),
        };
        let mut models = Vec::new();
        let mut after = None::<String>;
        for _ in 0..MODEL_PAGES {
            let mut request = self.add_headers_and_timeout(self.agent()?.get(self.url(route)), timeout);
            if let Some(last_id) = &after {
                request = request.query("after_id", last_id);
            }
            let page = self.receive(request.call(), timeout)?;
            let entries =
                page[list].as_array().ok_or_else(|| RequestFailure::fatal("the reply is not a list of models"))?;
            models.extend(entries.iter().filter_map(|entry| entry[name].as_str()).map(str::to_owned));
            after = page["last_id"].as_str().map(str::to_owned);
            if after.is_none() || page["has_more"] != true {
                break;
            }
        }
        models.sort();
        models.dedup();
        Ok(models)
    }

    fn agent(&self) -> Result<&Agent, RequestFailure> {
        let proxy = self.proxy.clone()?;
        Ok(self.agent.get_or_init(|| {
            Agent::config_builder()
                .proxy(proxy)
                .http_status_as_error(false)
                // A redirect would carry the text, and perhaps the key, to a host that the user did not choose.
                .max_redirects(0)
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .user_agent(concat!("threadtrim/", env!("CARGO_PKG_VERSION")))
                .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
                .build()
                .new_agent()
        }))
    }

    fn add_headers_and_timeout<B>(&self, mut request: RequestBuilder<B>, timeout: Duration) -> RequestBuilder<B> {
        if let Some(key) = self.endpoint.key() {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        if self.endpoint.provider == Provider::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        if let Some(workspace_id) = &self.endpoint.workspace_id {
            request = request.header(WORKSPACE_HEADER, workspace_id);
        }
        request.config().timeout_global(Some(timeout)).build()
    }

    /// Whether Anthropic refused a request because it named no workspace. Every other request would be refused too.
    fn lacks_workspace(&self, failure: &RequestFailure) -> bool {
        self.endpoint.provider == Provider::Anthropic
            && self.endpoint.workspace_id.is_none()
            && (failure.reason.contains(WORKSPACE_HEADER) || failure.reason.contains("not scoped to a workspace"))
    }

    /// The JSON of a reply that reports no error, in its status or in its body.
    fn receive(
        &self,
        sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
        timeout: Duration,
    ) -> Result<Value, RequestFailure> {
        let lost = |error| RequestFailure::from_transport(&error, timeout);
        let (head, body) = sent.map_err(lost)?.into_parts();
        let status = head.status.as_u16();
        if head.status.is_redirection() {
            let target = header(&head.headers, "location").unwrap_or("elsewhere");
            return Err(RequestFailure::fatal(format!(
                "HTTP {status}: redirects are not followed; this one leads to {target}"
            )));
        }
        let bytes = body.into_with_config().limit(limits::REPLY_BYTES).read_to_vec().map_err(lost)?;
        let text = crate::text::decode(&bytes);
        // A body that is not JSON reads as null, and is reported below.
        let reply: Value = serde_json::from_str(&json::mend_surrogates(&text)).unwrap_or_default();
        let error = [&reply["error"], &reply["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
        if !head.status.is_success() {
            // A proxy's page of HTML says no more than its status does.
            let fallback = reply["message"].as_str().or(reply["detail"].as_str()).or(head.status.canonical_reason());
            let mut failure = RequestFailure::from_status(status, &head.headers, error.unwrap_or(&json!(fallback)));
            if status == 401 && self.endpoint.key().is_none() {
                failure.reason += &format!("; none was sent, and this server's belongs in {SERVER_KEY_VARIABLE}");
            }
            if self.lacks_workspace(&failure) {
                return Err(RequestFailure::fatal(format!("{} (set {WORKSPACE_VARIABLE})", failure.reason)));
            }
            return Err(failure);
        }
        match error {
            Some(error) => Err(RequestFailure::from_embedded(&head.headers, error)),
            None if reply.is_object() => Ok(reply),
            None => Err(RequestFailure::new(FailureKind::BadRequest, "the reply is not JSON (check the base URL)")),
        }
    }
}

/// The most tokens that a model may write. A summary is shorter than its prompt.
fn output_limit(prompt: &ModelPrompt) -> u64 {
    tokens::by_chars(&prompt.user) + REASONING_TOKENS
}

/// The value of Ollama's `think` that makes a model think least. gpt-oss cannot stop thinking: it ignores `false`, and
/// takes only a level. Its name may have a namespace and a tag, as in `hf.co/unsloth/gpt-oss-20b-GGUF:Q4_K_M`.
fn least_ollama_thinking(model: &str) -> Value {
    if model.to_ascii_lowercase().contains("gpt-oss") { json!("low") } else { json!(false) }
}

/// The members that a chat completion and Ollama's chat have in common.
fn chat_body(model: &str, prompt: &ModelPrompt) -> Value {
    json!({
        "model": model,
        "stream": false,
        "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(base_url: Option<&str>) -> HttpClient {
        HttpClient::new(Endpoint::new(Provider::OpenAi, base_url, None, &|_| None).unwrap(), &|_| None)
    }

    fn fields(http: &HttpClient) -> Vec<String> {
        let body = http.chat_completion_body("m", &ModelPrompt::greeting(), http.limit_field());
        body.as_object().unwrap().keys().cloned().collect()
    }

    #[test]
    fn openai_itself_gets_its_own_cap_and_stores_nothing() {
        assert_eq!(fields(&client(None)), ["model", "stream", "messages", "store", "max_completion_tokens"]);
        assert_eq!(fields(&client(Some("https://llm.test/v1"))), ["model", "stream", "messages", "max_tokens"]);
    }
}
