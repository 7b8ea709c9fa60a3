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

use self::guard::AccessGuard;
use crate::report::{self, Failure};
use crate::settings::Setup;
use crate::{Error, ErrorCode, Progress, Result, limits};

/// Each request can hold a whole session in memory, so any beyond this many wait.
const REQUESTS_AT_ONCE: usize = 8;

/// The most bytes in a request's line and headers.
const HEAD_BYTES: usize = 64 * 1024;

/// How long a client may take over the head of a request, and again over its body.
const READ_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Server {
    listener: TcpListener,
    guard: AccessGuard,
    setup: Setup,
}

/// What every request needs.
struct ServerState {
    guard: AccessGuard,
    setup: Setup,
}

fn listen_error(error: std::io::Error) -> Error {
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
        let port = listener.local_addr().map_err(listen_error)?.port();
        Ok(Self { listener, guard: AccessGuard { port, token }, setup })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.guard.port)
    }

    /// Serves until the process ends.
    pub fn run(self) -> Result<()> {
        self.listener.set_nonblocking(true).map_err(listen_error)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(REQUESTS_AT_ONCE).enable_all().build();
        let state = Arc::new(ServerState { guard: self.guard, setup: self.setup });
        runtime.map_err(listen_error)?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener).map_err(listen_error)?;
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of file handles, most likely. They come back as connections end.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let state = Arc::clone(&state);
                let service = hyper::service::service_fn(move |request| respond(Arc::clone(&state), request));
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(HEAD_BYTES);
                tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

/// A failure, with the status that it is sent under.
struct HttpError {
    status: StatusCode,
    error: Error,
}

impl HttpError {
    /// An invalid request that has a more precise status than 400.
    fn invalid(status: StatusCode, cause: impl Into<String>) -> Self {
        Self { status, error: Error::invalid(cause) }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        let status = StatusCode::from_u16(error.code().http_status()).expect("every error code has a valid status");
        Self { status, error }
    }
}

async fn respond(
    state: Arc<ServerState>,
    request: Request<Incoming>,
) -> std::result::Result<Response<Full<Bytes>>, Infallible> {
    let (status, json) = match answer(state, request).await {
        Ok(json) => (StatusCode::OK, json),
        Err(HttpError { status, error }) => {
            (status, report::to_json(&Failure::from(&error)).expect("a code and a message can be written as JSON"))
        }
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

async fn answer(state: Arc<ServerState>, request: Request<Incoming>) -> std::result::Result<String, HttpError> {
    let (head, body) = request.into_parts();
    state.guard.check(&head)?;
    let too_large = || Error::new(ErrorCode::TooLarge, format!("the body is over {} bytes", limits::REQUEST_BYTES));
    if body.size_hint().lower() > limits::REQUEST_BYTES as u64 {
        return Err(too_large().into());
    }
    let body = match tokio::time::timeout(READ_TIMEOUT, Limited::new(body, limits::REQUEST_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large().into()),
        _ => return Err(Error::invalid("the body did not arrive whole").into()),
    };
    let waiting = CancelOnDrop(Progress::default());
    let progress = waiting.0.clone();
    let work =
        tokio::task::spawn_blocking(move || routes::answer(&state.setup, &head.method, &head.uri, &body, &progress));
    work.await.map_err(|_| Error::new(ErrorCode::Io, "the request stopped unexpectedly"))?
}
