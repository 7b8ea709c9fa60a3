//! The proxy that the environment names for a server.
//!
//! ureq's own choice prefers `all_proxy`, passes over an address that it cannot read, and connects directly in place of
//! SOCKS. Each of those would send a conversation past the user's proxy.

use ureq::{Proxy, ProxyProtocol};

use super::endpoint::Endpoint;
use super::failure::RequestFailure;
use crate::summarize::{EnvLookup, non_blank};

/// `None` means a direct connection. A proxy that cannot be used is a failure, and never a reason for one.
pub fn choose(endpoint: &Endpoint, env: EnvLookup) -> Result<Option<Proxy>, RequestFailure> {
    if endpoint.is_loopback() || is_exempt(endpoint, env) {
        return Ok(None);
    }
    let names = if endpoint.base().starts_with("https:") {
        ["https_proxy", "all_proxy", "http_proxy"]
    } else {
        ["http_proxy", "all_proxy", "https_proxy"]
    };
    let Some((name, address)) = names.into_iter().find_map(|name| variable(name, env)) else { return Ok(None) };
    // The address is not quoted, since it may hold a password.
    let problem = match Proxy::new(&address) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => return Ok(Some(proxy)),
        Ok(_) => "names a SOCKS proxy, which is not supported",
        Err(_) => "is not a proxy's address",
    };
    Err(RequestFailure::fatal(format!(
        "{name} {problem}; set {} to an HTTP proxy, or add this host to no_proxy",
        names[0]
    )))
}

/// A variable's name as it is set, in either case, and its value.
fn variable(name: &str, env: EnvLookup) -> Option<(String, String)> {
    [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| non_blank(env(&name)).map(|value| (name, value)))
}

fn is_exempt(endpoint: &Endpoint, env: EnvLookup) -> bool {
    let (Some((_, hosts)), Ok(uri)) = (variable("no_proxy", env), endpoint.base().parse()) else { return false };
    // ureq offers its matching of hosts only as a part of some proxy.
    let matcher = hosts.split(',').fold(Proxy::builder(ProxyProtocol::Http), |proxy, host| proxy.no_proxy(host.trim()));
    matcher.build().is_ok_and(|matcher| matcher.is_no_proxy(&uri))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::summarize::Provider;

    const SOCKS: (&str, &str) = ("ALL_PROXY", "socks5://socks.test:1080");

    fn host_for(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let env = |name: &str| variables.iter().find(|set| set.0 == name).map(|set| set.1.to_owned());
        let endpoint = Endpoint::new(Provider::OpenAi, Some(url), None, &env).unwrap();
        choose(&endpoint, &env)
            .map(|proxy| proxy.map(|proxy| proxy.host().to_owned()))
            .map_err(|problem| problem.reason)
    }

    #[test]
    fn the_proxy_of_the_scheme_comes_first() {
        let all = [SOCKS, ("HTTPS_PROXY", "http://secure.test"), ("http_proxy", "plain.test:3128")];
        assert_eq!(host_for("https://llm.test", &all), Ok(Some("secure.test".into())));
        assert_eq!(host_for("http://llm.test", &all), Ok(Some("plain.test".into())));
        assert_eq!(host_for("https://llm.test", &all[2..]), Ok(Some("plain.test".into())));
    }

    #[test]
    fn only_loopback_and_exempt_hosts_go_past_a_proxy() {
        assert!(host_for("https://llm.test", &[SOCKS]).unwrap_err().starts_with("ALL_PROXY names a SOCKS"));
        assert!(host_for("https://llm.test", &[("https_proxy", "ftp://a b")]).unwrap_err().contains("https_proxy"));
        assert_eq!(host_for("https://llm.test", &[SOCKS, ("no_proxy", "other.test, .test")]), Ok(None));
        assert_eq!(host_for("http://localhost:8080", &[SOCKS]), Ok(None));
        assert_eq!(host_for("https://llm.test", &[("https_proxy", " ")]), Ok(None));
    }
}
