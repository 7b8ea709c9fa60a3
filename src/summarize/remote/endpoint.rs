//! Where requests go, and which key may go with them.

use std::fmt;

use url::{Host, Url};

use super::failure::RequestFailure;
use crate::summarize::{EnvLookup, Provider, non_blank};
use crate::{Error, Result};

/// The key for a server named by a base URL.
pub const SERVER_KEY_VARIABLE: &str = "THREADTRIM_API_KEY";

/// Names the workspace for an Anthropic key that spans several. Anthropic's own clients use the same variable.
pub const WORKSPACE_VARIABLE: &str = "ANTHROPIC_WORKSPACE_ID";

/// Local servers are given stand-in keys such as "none", which are ordinary words and no secret.
const SHORTEST_SECRET: usize = 8;

/// A server, and the key that is meant for it.
pub struct Endpoint {
    pub provider: Provider,
    url: Url,
    /// Whether this is the provider's own server, as opposed to a compatible one.
    pub is_vendor: bool,
    key: Option<String>,
    /// The value of the `anthropic-workspace-id` header. Only the Anthropic provider has one.
    pub workspace_id: Option<String>,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Endpoint").field("url", &self.base()).finish_non_exhaustive()
    }
}

impl Endpoint {
    pub fn new(provider: Provider, base_url: Option<&str>, typed_key: Option<String>, env: EnvLookup) -> Result<Self> {
        let vendor_url = parse(provider.default_base_url().expect("only providers with an HTTP API get an endpoint"))?;
        let given_url = match base_url {
            Some(base_url) => parse(base_url)?,
            None => vendor_url.clone(),
        };
        let url = api_root(provider, given_url);
        let is_vendor = url.origin() == vendor_url.origin();
        let workspace_id = if provider == Provider::Anthropic { non_blank(env(WORKSPACE_VARIABLE)) } else { None };
        let mut endpoint = Self { provider, url, is_vendor, key: non_blank(typed_key), workspace_id };
        if endpoint.key.is_none() && !endpoint.is_vendor {
            endpoint.key = non_blank(env(SERVER_KEY_VARIABLE));
        }
        // A vendor's key is in the environment for that vendor's sake. Naming another host does not hand it over.
        if endpoint.key.is_none() && (endpoint.is_vendor || endpoint.is_loopback()) {
            endpoint.key = provider.key_variable().and_then(|name| non_blank(env(name)));
        }
        Ok(endpoint)
    }

    /// The URL that routes are appended to.
    pub fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// The host, with its port if that is not the usual one.
    pub fn host(&self) -> String {
        let host = self.url.host_str().unwrap_or_default();
        match self.url.port() {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        }
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Fails if a key is needed and missing, or if the key or the workspace's id could not stand in a header.
    pub fn check_credentials(&self) -> Result<(), RequestFailure> {
        if self.workspace_id.as_deref().is_some_and(|id| !is_one_ascii_word(id)) {
            let reason = format!("{WORKSPACE_VARIABLE} holds a space or a character that no id has; copy it again");
            return Err(RequestFailure::fatal(reason));
        }
        match (self.key(), self.provider.key_variable()) {
            (Some(key), _) if !is_one_ascii_word(key) => {
                Err(RequestFailure::fatal("the API key holds a space or a character that no key has; copy it again"))
            }
            (None, Some(variable)) if self.is_vendor || self.provider == Provider::OpenRouter => {
                let variable = if self.is_vendor || self.is_loopback() { variable } else { SERVER_KEY_VARIABLE };
                Err(RequestFailure::fatal(format!(
                    "no API key; set {variable}, or type a key in the window's settings"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Whether a text holds the key.
    pub fn leaks(&self, text: &str) -> bool {
        self.key().is_some_and(|key| key.len() >= SHORTEST_SECRET && text.contains(key))
    }

    /// A text without the key.
    pub fn redact(&self, text: &str) -> String {
        match self.key() {
            Some(key) if self.leaks(text) => text.replace(key, "[key]"),
            _ => text.to_owned(),
        }
    }
}

fn is_one_ascii_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Where a provider's routes lie, given the address that people have at hand.
fn api_root(provider: Provider, mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/').to_owned();
    match provider {
        // Anthropic's own clients take the address without its version.
        Provider::Anthropic if url.path() == "/" => url.set_path("/v1"),
        // People paste the address of Ollama's compatible API, but its own is beside that.
        Provider::Ollama => url.set_path(path.strip_suffix("/v1").or(path.strip_suffix("/api")).unwrap_or(&path)),
        _ => {}
    }
    url
}

/// The errors do not quote the URL, which may hold a password.
fn parse(base_url: &str) -> Result<Url> {
    let url = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::invalid("the base URL must look like http://localhost:8080/v1"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(Error::invalid(format!(
            "the base URL cannot hold a login, a query or a fragment; put a key in {SERVER_KEY_VARIABLE}"
        )));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_for(base_url: Option<&str>, typed: Option<&str>, variables: &[&str]) -> Option<String> {
        let env = |name: &str| variables.contains(&name).then(|| name.to_owned());
        Endpoint::new(Provider::OpenAi, base_url, typed.map(str::to_owned), &env).unwrap().key
    }

    #[test]
    fn a_vendors_key_goes_only_to_the_vendor_or_this_machine() {
        let vendor = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
        for url in [None, Some("https://API.openai.com:443/v2"), Some("http://localhost:1/v1"), Some("http://[::1]")] {
            assert_eq!(key_for(url, None, &vendor).as_deref(), Some("OPENAI_API_KEY"), "{url:?}");
        }
        for url in
            ["https://llm.test", "http://api.openai.com/v1", "https://api.openai.com.test", "http://localhost.test"]
        {
            assert_eq!(key_for(Some(url), None, &vendor), None, "{url}");
        }
    }

    #[test]
    fn another_server_gets_the_key_that_was_given_for_it() {
        let both = ["OPENAI_API_KEY", SERVER_KEY_VARIABLE];
        assert_eq!(key_for(Some("https://llm.test"), None, &both).as_deref(), Some(SERVER_KEY_VARIABLE));
        assert_eq!(key_for(Some("https://llm.test"), Some(" typed\n"), &both).as_deref(), Some("typed"));
        assert_eq!(key_for(None, None, &[SERVER_KEY_VARIABLE]), None);
    }

    #[test]
    fn an_anthropic_address_may_lack_its_version() {
        let base = |url| Endpoint::new(Provider::Anthropic, Some(url), None, &|_| None).unwrap().base().to_owned();
        assert_eq!(base("https://llm.test"), "https://llm.test/v1");
        assert_eq!(base("https://llm.test/proxy/v2/"), "https://llm.test/proxy/v2");
    }

    #[test]
    fn an_ollama_address_may_name_either_api() {
        let base = |url| Endpoint::new(Provider::Ollama, Some(url), None, &|_| None).unwrap().base().to_owned();
        assert_eq!(["http://api", "http://api/v1/", "http://api/api"].map(base), ["http://api"; 3]);
        assert_eq!(base("http://llm.test/proxy/v1"), "http://llm.test/proxy");
    }

    #[test]
    fn each_vendor_needs_its_own_key() {
        for provider in [Provider::OpenRouter, Provider::OpenAi, Provider::Anthropic] {
            let failure = Endpoint::new(provider, None, None, &|_| None).unwrap().check_credentials().unwrap_err();
            assert!(failure.reason.contains(provider.key_variable().unwrap()), "{failure:?}");
        }
        assert_eq!(Endpoint::new(Provider::Ollama, None, None, &|_| None).unwrap().check_credentials(), Ok(()));
    }
}
