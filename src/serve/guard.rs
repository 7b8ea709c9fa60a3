//! Who may ask. A web page can reach loopback, so being local is not enough.

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use sha2::{Digest, Sha256};

use super::Refusal;
use crate::Error;

pub struct Guard {
    pub port: u16,
    pub token: String,
}

impl Guard {
    pub(super) fn admit(&self, request: &Parts) -> Result<(), Refusal> {
        let all = |name| {
            request.headers.get_all(name).into_iter().map(|value: &HeaderValue| value.to_str().unwrap_or_default())
        };
        let forbidden = |what| {
            Err(Refusal(StatusCode::FORBIDDEN, Error::invalid(format!("the {what} header does not name this server"))))
        };
        let mut hosts = all(header::HOST).chain(request.uri.authority().map(|authority| authority.as_str()));
        if all(header::HOST).count() != 1 || !hosts.all(|host| self.is_own(host)) {
            return forbidden("Host");
        }
        if !all(header::ORIGIN).all(|origin| origin.strip_prefix("http://").is_some_and(|host| self.is_own(host))) {
            return forbidden("Origin");
        }
        let given = all(header::AUTHORIZATION).find_map(|value| value.split_once(' '));
        // Digests are compared, so the time taken says nothing of the token.
        let is_right = |token: &str| Sha256::digest(token.trim()) == Sha256::digest(&self.token);
        if given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && is_right(token)) {
            return Ok(());
        }
        Err(Refusal(
            StatusCode::UNAUTHORIZED,
            Error::invalid("send the server's token as `Authorization: Bearer TOKEN`"),
        ))
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost")) && port.parse() == Ok(self.port)
    }
}
