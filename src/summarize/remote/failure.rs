//! Why an attempt failed, and what follows from that.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use ureq::http::HeaderMap;

/// A provider that asks for a longer wait has run out of quota, as far as this run is concerned.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The cause may go away. Try again, after the wait that the provider asked for, if any.
    Transient(Option<Duration>),
    /// No connection was made. Try again, but stop the run if the server has never answered.
    Unreachable,
    /// The provider will not take this request. Fail the message, and stop the run if the cause repeats.
    BadRequest,
    /// The model gave no usable summary of this message. Fail the message.
    Unusable,
    /// Every request would fail. Stop the run.
    Fatal,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestFailure {
    pub kind: FailureKind,
    /// The reason may quote the provider, so it goes through `RemoteSummarizer::sanitize` before anyone sees it.
    pub reason: String,
}

impl RequestFailure {
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }

    pub fn unusable(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Unusable, reason)
    }

    pub fn fatal(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Fatal, reason)
    }

    pub fn timed_out(timeout: Duration) -> Self {
        Self::new(FailureKind::Transient(None), format!("timed out after {:.1} s", timeout.as_secs_f64()))
    }

    /// Sorts an HTTP error. `error` is the body's `error` member: an object, a bare string or null.
    pub fn from_status(status: u16, headers: &HeaderMap, error: &Value) -> Self {
        let reason = format!("HTTP {status}: {}", message_of(error));
        let wait = requested_wait(headers, Timestamp::now());
        let out_of_credit = error["type"] == "insufficient_quota"
            || error["code"] == "insufficient_quota"
            || error["details"]["error_code"] == "enforced_spend_limit_reached";
        if out_of_credit {
            return Self::fatal(format!("{reason} (check the account's billing)"));
        }
        let kind = match (status, header(headers, "x-should-retry")) {
            (_, Some("true")) => FailureKind::Transient(wait),
            (408 | 409 | 429 | 500.., Some("false")) => FailureKind::BadRequest,
            (408 | 409 | 429 | 500.., _) => FailureKind::Transient(wait),
            (402, _) if wait.is_some() => FailureKind::Transient(wait),
            (403, _) if concerns_one_message(&error["metadata"]) => FailureKind::Unusable,
            (400 | 413 | 422, _) => FailureKind::BadRequest,
            _ => FailureKind::Fatal,
        };
        match (kind, status) {
            (FailureKind::Transient(Some(wait)), _) if wait > LONGEST_WAIT => {
                Self::fatal(format!("{reason} (it asks for a wait of {} s; try again then)", wait.as_secs()))
            }
            (FailureKind::Fatal, 401) => Self::fatal(format!("{reason} (check the API key)")),
            (FailureKind::Fatal, 402) => Self::fatal(format!("{reason} (check the account's billing)")),
            (FailureKind::Fatal, 404) => Self::fatal(format!("{reason} (check the model and the base URL)")),
            _ => Self::new(kind, reason),
        }
    }

    /// Sorts an error that came under HTTP 200, by the status in its `code`.
    pub fn from_embedded(headers: &HeaderMap, error: &Value) -> Self {
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status_by_number = code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        let status_by_name = [&error["code"], &error["type"]].into_iter().find_map(|name| match name.as_str()? {
            "rate_limit_exceeded" | "rate_limit_error" | "insufficient_quota" => Some(429),
            "server_error" | "api_error" | "overloaded_error" => Some(500),
            "invalid_api_key" | "authentication_error" => Some(401),
            _ => None,
        });
        match (status_by_number.or(status_by_name), error) {
            (Some(status), _) => Self::from_status(status, headers, error),
            // LM Studio answers an unknown path this way.
            (None, Value::String(message)) => Self::fatal(format!("{message} (check the base URL; most end in /v1)")),
            (None, _) => Self::new(FailureKind::BadRequest, message_of(error)),
        }
    }

    /// Sorts a request that got no whole reply.
    pub fn from_transport(error: &ureq::Error, timeout: Duration) -> Self {
        use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, InvalidData, NetworkUnreachable};

        use ureq::{Error, Timeout};
        let kind = match error {
            Error::Timeout(Timeout::Connect | Timeout::Resolve) | Error::HostNotFound | Error::ConnectionFailed => {
                FailureKind::Unreachable
            }
            Error::ConnectProxyFailed(_) => FailureKind::Unreachable,
            Error::Timeout(_) => return Self::timed_out(timeout),
            // A refused certificate arrives as invalid data, and a failed lookup has no kind of its own.
            Error::Io(io)
                if matches!(io.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable | InvalidData)
                    || io.to_string().contains("lookup") =>
            {
                FailureKind::Unreachable
            }
            Error::Tls(_) | Error::Rustls(_) | Error::BadUri(_) | Error::Http(_) | Error::InvalidProxyUrl => {
                FailureKind::Fatal
            }
            Error::BodyExceedsLimit(_) => return Self::unusable("the reply is too large"),
            _ => return Self::new(FailureKind::Transient(None), format!("the connection was lost ({error})")),
        };
        Self::new(kind, format!("cannot connect ({error})"))
    }
}

/// An error's message. OpenRouter's says only that its provider failed, and has that provider's own beside it.
fn message_of(error: &Value) -> String {
    let message = error["message"].as_str().or(error.as_str()).unwrap_or("no reason given");
    let upstream = match &error["metadata"]["raw"] {
        Value::Null => return message.to_owned(),
        Value::String(body) => serde_json::from_str(body).unwrap_or_else(|_| body.as_str().into()),
        body => body.clone(),
    };
    let candidates = [&upstream["error"]["message"], &upstream["error"], &upstream["message"], &upstream];
    let cause = match candidates.into_iter().find_map(Value::as_str) {
        Some(cause) => cause.to_owned(),
        None => upstream.to_string(),
    };
    let upstream_name = error["metadata"]["provider_name"].as_str().unwrap_or("upstream");
    format!("{message} ({upstream_name}: {cause})")
}

/// Whether OpenRouter's 403 comes from moderation, a guardrail or the model's refusal, and not from the account.
fn concerns_one_message(metadata: &Value) -> bool {
    ["reasons", "flagged_input", "patterns"].into_iter().any(|member| !metadata[member].is_null())
        || matches!(metadata["error_type"].as_str(), Some("refusal" | "content_policy_violation"))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// `retry-after-ms`, or else `Retry-After` in seconds or as a date.
fn requested_wait(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        Some(date.timestamp().duration_since(now).as_secs_f64().max(0.0))
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// The wait after a failed attempt, counted from 1: doubling from 0.5 s to 8 s, less up to a quarter at random.
pub fn back_off(attempt: u32) -> Duration {
    let full = Duration::from_millis(500 << attempt.saturating_sub(1).min(4));
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_are_read_in_every_form() {
        let wait = |pairs: &[(&'static str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            requested_wait(&headers, "2026-10-21T07:28:00Z".parse().unwrap()).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(&[("retry-after", "2")]), Some(2000));
        assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "250")]), Some(250));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2026 07:28:30 GMT")]), Some(30_000));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2026 07:00:00 GMT")]), Some(0));
        assert_eq!(["soon", "-1", "NaN"].map(|value| wait(&[("retry-after", value)])), [None; 3]);
    }

    #[test]
    fn back_off_doubles_up_to_eight_seconds() {
        for (attempt, full) in [(1, 500), (2, 1000), (5, 8000), (20, 8000)] {
            assert!((full * 3 / 4..=full).contains(&back_off(attempt).as_millis()));
        }
    }
}
