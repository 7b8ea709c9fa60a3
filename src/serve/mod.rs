//! `threadtrim serve`: the HTTP routes, on loopback and behind a token.

mod body;
mod guard;
mod routes;

use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use self::guard::Guard;
use crate::report::{self, Failure};
use crate::settings::Setup;
use crate::{Error, ErrorCode, Progress, Result, limits};

/// Each can hold a whole session in memory, so further ones wait.
const REQUESTS_AT_ONCE: usize = 8;

/// The most bytes in a request's line and headers.
const HEAD_BYTES: usize = 64 * 1024;

/// How long a client may take over the head of a request, and again over its body.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Server {
    listener: TcpListener,
    guard: Guard,
    setup: Setup,
}

fn failed(error: std::io::Error) -> Error {
    Error::io("listen on", Path::new("127.0.0.1"), error)
}

impl Server {
    /// Port 0 picks a free one.
    pub fn bind(port: u16, token: String, setup: Setup) -> Result<Self> {
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid("the token must be printable ASCII with no spaces"));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| Error::io("listen on", Path::new(&format!("127.0.0.1:{port}")), error))?;
        let port = listener.local_addr().map_err(failed)?.port();
        Ok(Self { listener, guard: Guard { port, token }, setup })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.guard.port)
    }

    /// Serves until the process ends.
    pub fn run(self) -> Result<()> {
        self.listener.set_nonblocking(true).map_err(failed)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(REQUESTS_AT_ONCE).enable_all().build();
        let shared = Arc::new((self.guard, self.setup));
        runtime.map_err(failed)?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener).map_err(failed)?;
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of file handles, most likely. They come back as connections end.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let shared = Arc::clone(&shared);
                let service = hyper::service::service_fn(move |request| respond(Arc::clone(&shared), request));
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES);
                tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

/// A failure, with the status that it is sent under.
struct Refusal(StatusCode, Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(StatusCode::from_u16(error.code().http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), error)
    }
}

async fn respond(
    shared: Arc<(Guard, Setup)>,
    request: Request<Incoming>,
) -> std::result::Result<Response<Full<Bytes>>, Infallible> {
    let (status, json) = match answer(shared, request).await {
        Ok(json) => (StatusCode::OK, json),
        Err(Refusal(status, error)) => (status, report::to_json(&Failure::from(&error)).unwrap_or_default()),
    };
    let mut response = Response::new(Full::from(json));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    Ok(response)
}

/// Cancels a request's work when nobody waits for it any more, as when its client hangs up.
struct CancelOnDrop(Progress);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn answer(shared: Arc<(Guard, Setup)>, request: Request<Incoming>) -> std::result::Result<String, Refusal> {
    let (head, body) = request.into_parts();
    shared.0.admit(&head)?;
    let too_large = || Error::new(ErrorCode::TooLarge, format!("the body is over {} bytes", limits::REQUEST_BYTES));
    if body.size_hint().lower() > limits::REQUEST_BYTES as u64 {
        return Err(too_large().into());
    }
    let body = match tokio::time::timeout(PATIENCE, Limited::new(body, limits::REQUEST_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large().into()),
        _ => return Err(Error::invalid("the body did not arrive whole").into()),
    };
    let waiting = CancelOnDrop(Progress::default());
    let progress = waiting.0.clone();
    let work =
        tokio::task::spawn_blocking(move || routes::answer(&shared.1, &head.method, &head.uri, &body, &progress));
    work.await.map_err(|_| Error::new(ErrorCode::Io, "the request stopped unexpectedly"))?
}
