//! The faults that a test can inject into one request, and how each changes the answer.

use std::{convert::Infallible, future, io, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    response::{IntoResponse, Redirect, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::http::RequestInfo;

/// What an interceptor can do to a request. Unless a variant says otherwise, the request has no
/// effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this.
    Reply {
        /// The HTTP status.
        status: u16,
        /// Names and values.
        headers: Vec<(String, String)>,
        /// The body.
        body: String,
    },
    /// Answers 200 with a JSON-RPC error of this code and message.
    RpcError(i64, String),
    /// Answers 200 with this JSON-RPC result.
    RpcResult(Value),
    /// Closes the connection.
    Reset,
    /// Serves the request, then closes the connection without answering.
    LoseAnswer,
    /// Never answers.
    Hang,
    /// Serves the request, and never answers.
    HangAfter,
    /// Serves the request, and sends the body one byte at a time, with this much real time before
    /// each. Spaces follow for ever, so that an empty body drips too.
    Drip(Duration),
    /// Answers 200 with a body that never ends.
    Endless,
    /// Answers 307 with this `Location`.
    Redirect(String),
    /// Serves the request after this much real time.
    Delay(Duration),
    /// Serves the request, but this entry of its multicall fails with no data.
    FailEntry(usize),
}

impl Fault {
    /// A reply without headers.
    pub fn reply(status: u16, body: impl Into<String>) -> Self {
        Self::Reply {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// Answers `request` with this fault. An error closes the connection.
    ///
    /// `serve` gives the normal answer. Its argument is the entry of a multicall that is to fail.
    pub(crate) async fn apply<Serving: Future<Output = io::Result<Response>>>(
        self,
        request: &RequestInfo,
        serve: impl FnOnce(Option<usize>) -> Serving,
    ) -> io::Result<Response> {
        match self {
            Self::Reply {
                status,
                headers,
                body,
            } => fixed_response(status, headers, body),
            Self::RpcError(code, message) => {
                let error = json!({ "code": code, "message": message });
                Ok(rpc_response(request, "error", error))
            }
            Self::RpcResult(result) => Ok(rpc_response(request, "result", result)),
            Self::Reset => Err(io::ErrorKind::ConnectionReset.into()),
            Self::LoseAnswer => {
                serve(None).await?;
                Err(io::ErrorKind::ConnectionReset.into())
            }
            Self::Hang => future::pending().await,
            Self::HangAfter => {
                serve(None).await?;
                future::pending().await
            }
            Self::Drip(pause) => drip(serve(None).await?, pause).await,
            Self::Endless => Ok(endless_response()),
            Self::Redirect(location) => Ok(Redirect::temporary(&location).into_response()),
            Self::Delay(pause) => {
                sleep(pause).await;
                serve(None).await
            }
            Self::FailEntry(index) => serve(Some(index)).await,
        }
    }
}

async fn drip(response: Response, pause: Duration) -> io::Result<Response> {
    let (head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
    let drops = stream::iter(bytes)
        .chain(stream::repeat(b' '))
        .then(move |byte| async move {
            sleep(pause).await;
            Ok::<_, Infallible>(vec![byte])
        });
    Ok(Response::from_parts(head, Body::from_stream(drops)))
}

fn fixed_response(
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
) -> io::Result<Response> {
    let mut response = Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(name, value);
    }
    response.body(body.into()).map_err(io::Error::other)
}

/// A JSON-RPC answer with the id of `request`, and `value` under `field`.
fn rpc_response(request: &RequestInfo, field: &str, value: Value) -> Response {
    let call: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    Json(json!({ "jsonrpc": "2.0", "id": call["id"], field: value })).into_response()
}

fn endless_response() -> Response {
    let spaces = Bytes::from_static(&[b' '; 1 << 16]);
    let chunks = stream::repeat(Ok::<_, Infallible>(spaces));
    Body::from_stream(chunks).into_response()
}
