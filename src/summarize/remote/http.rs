//! Requests in the three HTTP protocols: chat completions, Anthropic's messages and Ollama's chat.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, RequestBuilder};

use super::endpoint::{Endpoint, SERVER_KEY_VARIABLE};
use super::failure::{Failure, Kind, header};
use super::prompt::Prompt;
use super::{proxy, reply};
use crate::summarize::{Env, Provider};
use crate::{json, limits, tokens};

const ANTHROPIC_VERSION: &str = "2026-10-21";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// What Ollama itself allows a model for loading. It abandons the load if the caller hangs up sooner.
const OLLAMA_LOAD_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Hidden reasoning counts against the output cap.
const REASONING_TOKENS: u64 = 4096;
/// Ends a list of models whose pages never do.
const MODEL_PAGES: usize = 50;

/// A client for one server.
#[derive(Debug)]
pub struct Http {
    pub endpoint: Endpoint,
    /// A proxy that cannot be used is an error only once a request is due.
    proxy: Result<Option<Proxy>, Failure>,
    agent: OnceLock<Agent>,
    /// The model that answered last. Ollama may have to load any other.
    loaded_model: Mutex<Option<String>>,
    /// Whether the output cap is called `max_completion_tokens`. OpenAI's reasoning models accept no other name, and
    /// some compatible servers ignore that one.
    completion_cap: AtomicBool,
}

impl Http {
    pub fn new(endpoint: Endpoint, env: Env) -> Self {
        let completion_cap = AtomicBool::new(endpoint.provider == Provider::OpenAi && endpoint.is_vendor);
        let proxy = proxy::choose(&endpoint, env);
        Self { endpoint, proxy, agent: OnceLock::new(), loaded_model: Mutex::default(), completion_cap }
    }

    pub fn ask(&self, model: &str, prompt: &Prompt, timeout: Duration) -> Result<String, Failure> {
        let completion_cap = self.completion_cap.load(Ordering::Relaxed);
        let (route, body) = self.request(model, prompt, completion_cap);
        let loaded_model = || self.loaded_model.lock().unwrap_or_else(PoisonError::into_inner);
        let may_load = self.endpoint.provider == Provider::Ollama && loaded_model().as_deref() != Some(model);
        let timeout = if may_load { timeout + OLLAMA_LOAD_TIMEOUT } else { timeout };
        let request = self.dress(self.agent()?.post(format!("{}/{route}", self.endpoint.base())), timeout);
        let sent = request.content_type("application/json").send(body.to_string());
        let text = match (self.receive(sent, timeout), self.endpoint.provider) {
            (Err(Failure { kind: Kind::BadRequest, reason }), Provider::OpenAi)
                if !completion_cap && reason.contains("max_completion_tokens") =>
            {
                self.completion_cap.store(true, Ordering::Relaxed);
                return self.ask(model, prompt, timeout);
            }
            (reply, Provider::Anthropic) => reply::of_messages(&reply?)?,
            (reply, Provider::Ollama) => {
                let reply = reply?;
                *loaded_model() = Some(model.to_owned());
                reply::of_ollama(&reply)?
            }
            (reply, _) => reply::of_chat(&reply?, prompt)?,
        };
        if self.endpoint.leaks(&text) {
            return Err(Failure::unusable("the summary holds the API key"));
        }
        Ok(text)
    }

    /// No sampling settings are ever sent: several providers refuse them.
    fn request(&self, model: &str, prompt: &Prompt, completion_cap: bool) -> (&'static str, Value) {
        let cap = tokens::by_chars(&prompt.user) + REASONING_TOKENS;
        let user = json!({"role": "user", "content": prompt.user});
        if self.endpoint.provider == Provider::Anthropic {
            return (
                "messages",
                json!({"model": model, "max_tokens": cap, "system": prompt.system, "messages": [user]}),
            );
        }
        let mut body =
            json!({"model": model, "stream": false, "messages": [{"role": "system", "content": prompt.system}, user]});
        match self.endpoint.provider {
            Provider::Ollama => {
                // Otherwise input beyond the window is dropped without a word.
                body["truncate"] = json!(false);
                body["shift"] = json!(false);
                // Otherwise a model that can think spends minutes on it.
                body["think"] = json!(false);
                body["options"] = json!({"num_predict": cap});
                return ("api/chat", body);
            }
            // Otherwise the middle of a long prompt is dropped without a word.
            Provider::OpenRouter => body["plugins"] = json!([{"id": "context-compression", "enabled": false}]),
            // Otherwise a project's setting may keep the text. Strict compatible servers refuse the field, but a
            // gateway on this machine may well lead to OpenAI.
            _ if self.endpoint.is_vendor || self.endpoint.is_loopback() => body["store"] = json!(false),
            _ => {}
        }
        body[if completion_cap { "max_completion_tokens" } else { "max_tokens" }] = json!(cap);
        ("chat/completions", body)
    }

    pub fn models(&self, timeout: Duration) -> Result<Vec<String>, Failure> {
        self.endpoint.check_key()?;
        let (route, list, name) = match self.endpoint.provider {
            Provider::Ollama => ("api/tags", "models", "name"),
            _ => ("models", "data", "id"),
        };
        let mut models = Vec::new();
        let mut after = None::<String>;
        for _ in 0..MODEL_PAGES {
            let request = self.dress(self.agent()?.get(format!("{}/{route}", self.endpoint.base())), timeout);
            let page =
                self.receive(request.query_pairs(after.as_deref().map(|id| ("after_id", id))).call(), timeout)?;
            let entries = page[list].as_array().ok_or_else(|| Failure::fatal("the reply is not a list of models"))?;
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

    fn agent(&self) -> Result<&Agent, Failure> {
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

    fn dress<B>(&self, mut request: RequestBuilder<B>, timeout: Duration) -> RequestBuilder<B> {
        if let Some(key) = self.endpoint.key() {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        if self.endpoint.provider == Provider::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        request.config().timeout_global(Some(timeout)).build()
    }

    /// The JSON of a reply that reports no error, in its status or in its body.
    fn receive(
        &self,
        sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
        timeout: Duration,
    ) -> Result<Value, Failure> {
        let lost = |error| Failure::of_transport(&error, timeout);
        let (head, body) = sent.map_err(lost)?.into_parts();
        let status = head.status.as_u16();
        if head.status.is_redirection() {
            let target = header(&head.headers, "location").unwrap_or("elsewhere");
            return Err(Failure::fatal(format!(
                "HTTP {status}: redirects are not followed; this one leads to {target}"
            )));
        }
        let bytes = body.into_with_config().limit(limits::REPLY_BYTES).read_to_vec().map_err(lost)?;
        let reply =
            serde_json::from_str::<Value>(&json::mend_surrogates(&crate::text::decode(&bytes))).unwrap_or_default();
        let error = [&reply["error"], &reply["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
        if !head.status.is_success() {
            // A proxy's page of HTML says no more than its status does.
            let fallback = reply["message"].as_str().or(reply["detail"].as_str()).or(head.status.canonical_reason());
            let mut failure = Failure::of_status(status, &head.headers, error.unwrap_or(&json!(fallback)));
            if status == 401 && self.endpoint.key().is_none() {
                failure.reason += &format!("; none was sent, and this server's belongs in {SERVER_KEY_VARIABLE}");
            }
            return Err(failure);
        }
        match error {
            Some(error) => Err(Failure::of_embedded(&head.headers, error)),
            None if reply.is_object() => Ok(reply),
            None => Err(Failure::new(Kind::BadRequest, "the reply is not JSON (check the base URL)")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(base_url: Option<&str>) -> Http {
        Http::new(Endpoint::new(Provider::OpenAi, base_url, None, &|_| None).unwrap(), &|_| None)
    }

    fn fields(http: &Http) -> Vec<String> {
        let (_, body) = http.request("m", &Prompt::greeting(), http.completion_cap.load(Ordering::Relaxed));
        body.as_object().unwrap().keys().cloned().collect()
    }

    #[test]
    fn openai_itself_gets_its_own_cap_and_stores_nothing() {
        assert_eq!(fields(&client(None)), ["model", "stream", "messages", "store", "max_completion_tokens"]);
        assert_eq!(fields(&client(Some("https://llm.test/v1"))), ["model", "stream", "messages", "max_tokens"]);
    }
}
