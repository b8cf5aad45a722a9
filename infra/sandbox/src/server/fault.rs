//! What can go wrong with one request.

use std::{convert::Infallible, future, io, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    response::{IntoResponse, Redirect, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::RequestInfo;

/// What an interceptor can do to a request. Unless a variant says otherwise, the request has no effect.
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
    /// Serves the request, and sends the body one byte at a time, with this much real time before each.
    /// Spaces follow for ever, so that an empty body drips too.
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

    /// `serve` gives the faithful answer. An error closes the connection.
    pub(super) async fn inflict<Answer: Future<Output = io::Result<Response>>>(
        self,
        request: &RequestInfo,
        serve: impl FnOnce(Option<usize>) -> Answer,
    ) -> io::Result<Response> {
        let rpc = |field: &str, value: Value| {
            let id =
                serde_json::from_slice::<Value>(&request.body).unwrap_or_default()["id"].clone();
            Json(json!({ "jsonrpc": "2.0", "id": id, field: value })).into_response()
        };
        Ok(match self {
            Self::Reply {
                status,
                headers,
                body,
            } => headers
                .into_iter()
                .fold(
                    Response::builder().status(status),
                    |response, (name, value)| response.header(name, value),
                )
                .body(body.into())
                .map_err(io::Error::other)?,
            Self::RpcError(code, message) => {
                rpc("error", json!({ "code": code, "message": message }))
            }
            Self::RpcResult(result) => rpc("result", result),
            Self::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
            Self::LoseAnswer => {
                serve(None).await?;
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            Self::Hang => future::pending().await,
            Self::HangAfter => {
                serve(None).await?;
                future::pending().await
            }
            Self::Drip(pause) => drip(serve(None).await?, pause).await?,
            Self::Endless => Body::from_stream(stream::repeat(Ok::<_, Infallible>(
                Bytes::from_static(&[b' '; 1 << 16]),
            )))
            .into_response(),
            Self::Redirect(location) => Redirect::temporary(&location).into_response(),
            Self::Delay(pause) => {
                sleep(pause).await;
                serve(None).await?
            }
            Self::FailEntry(index) => serve(Some(index)).await?,
        })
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
