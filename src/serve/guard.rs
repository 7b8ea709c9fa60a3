//! Checks a request's host, origin and token. A web page can reach loopback, so being local is not enough.

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use sha2::{Digest, Sha256};

use super::HttpError;

pub struct AccessGuard {
    pub port: u16,
    pub token: String,
}

impl AccessGuard {
    pub(super) fn check(&self, request: &Parts) -> Result<(), HttpError> {
        let all = |name| {
            request.headers.get_all(name).into_iter().map(|value: &HeaderValue| value.to_str().unwrap_or_default())
        };
        let forbidden = |what| {
            Err(HttpError::invalid(StatusCode::FORBIDDEN, format!("the {what} header does not name this server")))
        };
        let mut hosts = all(header::HOST).chain(request.uri.authority().map(|authority| authority.as_str()));
        if all(header::HOST).count() != 1 || !hosts.all(|host| self.names_this_server(host)) {
            return forbidden("Host");
        }
        if !all(header::ORIGIN)
            .all(|origin| origin.strip_prefix("http://").is_some_and(|host| self.names_this_server(host)))
        {
            return forbidden("Origin");
        }
        let given = all(header::AUTHORIZATION).find_map(|value| value.split_once(' '));
        // Digests are compared, so the time taken says nothing of the token.
        let is_right = |token: &str| Sha256::digest(token.trim()) == Sha256::digest(&self.token);
        if given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && is_right(token)) {
            return Ok(());
        }
        Err(HttpError::invalid(StatusCode::UNAUTHORIZED, "send the server's token as `Authorization: Bearer TOKEN`"))
    }

    fn names_this_server(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost")) && port.parse() == Ok(self.port)
    }
}
