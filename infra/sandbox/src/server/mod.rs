//! The HTTP server behind each port.
//!
//! A request under `/sandbox` on the node's port goes to the control API. Any other is logged and
//! shown to the test's interceptor, which may replace the normal answer with a fault. The server
//! uses hyper directly, since a fault may have to close a connection without an answer.

mod admin;
mod dispatch;
mod indexer;

use std::{io, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http::Request,
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    curio::MAX_PIECE_BYTES,
    http::{RequestInfo, Target},
    ports::Port,
    sandbox::Sandbox,
};

/// Serves one port. Dropping the future closes its connections too.
pub async fn serve_port(sandbox: Sandbox, port: Port) {
    let target = port.target;
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = port.listener.accept().await else {
            // Out of file descriptors, most likely, until a connection ends at any of the ports.
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        // Without it, an answer that is written in two parts waits for a delayed acknowledgement.
        _ = socket.set_nodelay(true);
        let sandbox = sandbox.clone();
        let service = service_fn(move |request| respond(sandbox.clone(), target, request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
        connections.spawn(connection);
        while connections.try_join_next().is_some() {}
    }
}

async fn respond(
    sandbox: Sandbox,
    target: Target,
    request: Request<Incoming>,
) -> io::Result<Response> {
    let request = read_request(target, request).await?;
    if target == Target::Rpc && request.segments().first() == Some(&"sandbox") {
        return Ok(admin::serve(&sandbox, &request).into_response());
    }
    // The interceptor runs with no lock held, so it may use the control API.
    let interceptor = sandbox.shared.traffic.lock().record(&request);
    let answer = |failing_entry| dispatch::answer(&sandbox, &request, failing_entry);
    match interceptor.and_then(|interceptor| interceptor(&request)) {
        Some(fault) => fault.apply(&request, answer).await,
        None => answer(None).await,
    }
}

async fn read_request(target: Target, request: Request<Incoming>) -> io::Result<RequestInfo> {
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), MAX_PIECE_BYTES as usize)
        .await
        .map_err(io::Error::other)?;
    let method = head.method.to_string();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    Ok(RequestInfo::new(
        target,
        method,
        path.to_owned(),
        head.headers,
        body,
    ))
}
