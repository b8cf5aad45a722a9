//! The HTTP servers. They use hyper directly, since a fault may have to close a connection without an answer.

mod admin;
mod fault;
mod hosts;
mod parties;
mod traffic;

use std::{io, str::FromStr, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http::{Request, StatusCode, header::RETRY_AFTER},
    response::{AppendHeaders, IntoResponse, Response},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet, time::sleep};

pub use self::{
    fault::Fault,
    hosts::{Host, Servers},
    traffic::{RequestInfo, Target, Traffic},
};
use crate::{Sandbox, curio::MAX_PIECE_BYTES};

/// Serves one port. Dropping the future closes its connections too.
async fn run(sandbox: Sandbox, listener: TcpListener, target: Target) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, until a connection ends at any of the ports.
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        // Without it, an answer that is written in two parts waits for a delayed acknowledgement.
        _ = socket.set_nodelay(true);
        let sandbox = sandbox.clone();
        let service = service_fn(move |request| respond(sandbox.clone(), target, request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        while connections.try_join_next().is_some() {}
    }
}

async fn respond(
    sandbox: Sandbox,
    target: Target,
    request: Request<Incoming>,
) -> io::Result<Response> {
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), MAX_PIECE_BYTES as usize)
        .await
        .map_err(io::Error::other)?;
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let request = RequestInfo::new(
        target,
        head.method.to_string(),
        path.to_owned(),
        head.headers,
        body,
    );
    if target == Target::Rpc && request.segments().first() == Some(&"sandbox") {
        return Ok(admin::serve(&sandbox, &request).into_response());
    }
    // The interceptor runs with no lock held, so it may use the control API.
    let interceptor = sandbox.shared.traffic.lock().record(&request);
    let answer = |failing_entry| parties::answer(&sandbox, &request, failing_entry);
    match interceptor.and_then(|interceptor| interceptor(&request)) {
        Some(fault) => fault.inflict(&request, answer).await,
        None => answer(None).await,
    }
}

pub type Reply<T = Response> = Result<T, Refusal>;

/// An error as Go servers write it: one line of plain text.
pub struct Refusal {
    pub status: StatusCode,
    pub text: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            retry_after: None,
        }
    }

    pub fn bad_request(text: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    /// Curio ends these with the id of the error in its log.
    pub fn logged(status: StatusCode, text: impl Into<String>) -> Self {
        Self::new(
            status,
            format!("{} [eid: {}]", text.into(), uuid::Uuid::new_v4()),
        )
    }

    pub fn internal(text: impl Into<String>) -> Self {
        Self::logged(StatusCode::INTERNAL_SERVER_ERROR, text)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let headers = AppendHeaders(self.retry_after.map(|seconds| (RETRY_AFTER, seconds)));
        (self.status, headers, self.text + "\n").into_response()
    }
}

/// Reads a segment of a path.
pub fn parse<T: FromStr>(text: &str, name: &str) -> Reply<T> {
    text.parse()
        .map_err(|_| Refusal::bad_request(format!("Invalid {name} format")))
}
