//! Hands a request to the node, a provider or the indexer, and returns the normal answer.
//!
//! The configured troubles of a connection apply here: being down, slow, stuck or rate limited. The
//! world's lock is never held during a wait.

use std::{future, io};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use slotkeeper_domain::ids::ProviderId;
use tokio::time::sleep;

use super::indexer::serve_indexer;
use crate::{
    http::{HttpError, RequestInfo, Target},
    rpc::Rpc,
    sandbox::Sandbox,
};

/// An error closes the connection.
pub(super) async fn answer(
    sandbox: &Sandbox,
    request: &RequestInfo,
    failing_entry: Option<usize>,
) -> io::Result<Response> {
    match request.target {
        Target::Rpc => match node(sandbox, request, failing_entry)? {
            Some(response) => Ok(response),
            None => future::pending().await,
        },
        Target::Ipni => Ok(serve_indexer(&mut sandbox.world(), request).into_response()),
        Target::Provider(id) => provider(sandbox, request, id).await,
    }
}

/// `None` is an answer that never comes.
fn node(
    sandbox: &Sandbox,
    request: &RequestInfo,
    failing_entry: Option<usize>,
) -> io::Result<Option<Response>> {
    let world = &mut *sandbox.world();
    let node = world.node;
    if node.down {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    let limit = node.requests_per_minute;
    if !world.gateway.admits(&request.body, limit, world.now) {
        sandbox.shared.traffic.lock().count_refusal();
        let error = HttpError::new(StatusCode::TOO_MANY_REQUESTS, "Too Many Requests");
        return Ok(Some(error.into_response()));
    }
    let software = world.gateway.choose(node.kind);
    let mut rpc = Rpc::new(&mut world.chain, node, software, failing_entry);
    let answer = rpc.serve(&request.body);
    sandbox.shared.traffic.lock().count_calls(&rpc.called);
    Ok(answer.map(|answer| Json(answer).into_response()))
}

async fn provider(
    sandbox: &Sandbox,
    request: &RequestInfo,
    id: ProviderId,
) -> io::Result<Response> {
    let behaviour = sandbox.world().daemon(id).curio.behaviour;
    if behaviour.down {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    let is_listing =
        request.method == "GET" && matches!(request.segments()[..], ["pdp", "data-sets", _]);
    if is_listing && behaviour.listing_hangs {
        return future::pending().await;
    }
    // Even a sleep of no time waits for the timer's next tick.
    if !behaviour.delay.is_zero() {
        sleep(behaviour.delay).await;
    }
    Ok(sandbox.world().daemon(id).serve(request).into_response())
}
