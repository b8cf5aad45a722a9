//! Giving a provider a piece.
//!
//! Curio takes each upload's bytes once, so an upload that fails is begun again from its first request.

use std::convert::Infallible;

use alloy::primitives::Bytes;
use futures::stream;
use http_body::Frame;
use http_body_util::StreamBody;
use reqwest::{
    Body, Method, RequestBuilder, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use serde_json::json;
use slotkeeper_domain::failure::{Failure, Step};
use uuid::Uuid;

use super::{Curio, SMALL_ANSWER};
use crate::{
    car::Car,
    http::{HttpError, Reply},
    piece::PieceCid,
};

/// How many times the usual time the upload of a small piece gets.
const UPLOAD_PATIENCE: u32 = 12;

impl Curio {
    /// Uploads `data`, unless the provider holds it already. It may take a while to be [found](Self::holds).
    pub async fn upload(&self, cid: &PieceCid, data: Bytes) -> Result<(), Failure> {
        let attempt = || async {
            let offer = self.post("pdp/piece", &json!({"pieceCid": cid})).await?;
            if offer.status == StatusCode::OK {
                return Ok(());
            }
            let path = format!("pdp/piece/upload/{}", upload_id(&offer)?);
            let with_data = |request: RequestBuilder| {
                let request = request.header(CONTENT_TYPE, "application/octet-stream");
                request
                    .timeout(self.http.timeout() * UPLOAD_PATIENCE)
                    .body(data.0.clone())
            };
            taken(
                self.send(Method::PUT, &path, SMALL_ANSWER, with_data)
                    .await?,
            )
        };
        self.retrying(attempt).await.map_err(upload_failure)
    }

    /// Streams `car` by the route that dealbot uses, unless the provider holds it already. It may take until the
    /// deadline, and then a while to be [found](Self::holds).
    pub async fn stream(&self, car: &Car) -> Result<(), Failure> {
        let attempt = || async {
            if self.finds(&car.piece_cid).await? {
                return Ok(());
            }
            let opened = self
                .send(Method::POST, "pdp/piece/uploads", SMALL_ANSWER, |request| {
                    request
                })
                .await?;
            let path = format!("pdp/piece/uploads/{}", upload_id(&opened)?);
            let frames = car
                .parts()
                .map(|part| Ok::<_, Infallible>(Frame::data(bytes::Bytes::from(part))));
            let with_data = |request: RequestBuilder| {
                request
                    .header(CONTENT_TYPE, "application/octet-stream")
                    .header(CONTENT_LENGTH, car.piece_cid.raw_size())
                    .timeout(self.http.deadline().left() + self.http.timeout())
                    .body(Body::wrap(StreamBody::new(stream::iter(frames))))
            };
            taken(
                self.send(Method::PUT, &path, SMALL_ANSWER, with_data)
                    .await?,
            )?;
            taken(
                self.post(&path, &json!({"pieceCid": car.piece_cid}))
                    .await?,
            )
        };
        self.retrying(attempt).await.map_err(upload_failure)
    }

    /// Whether an uploaded piece is ready to be added to a set.
    pub async fn holds(&self, cid: &PieceCid) -> Result<bool, Failure> {
        self.retrying(|| self.finds(cid))
            .await
            .map_err(upload_failure)
    }

    async fn finds(&self, cid: &PieceCid) -> Result<bool, HttpError> {
        let reply = self.get(&format!("pdp/piece?pieceCid={cid}")).await?;
        match reply.status {
            StatusCode::OK => Ok(true),
            StatusCode::NOT_FOUND | StatusCode::ACCEPTED => Ok(false),
            _ => Err(reply.unexpected()),
        }
    }
}

fn upload_id(opened: &Reply) -> Result<Uuid, HttpError> {
    let id = opened
        .created
        .as_deref()
        .and_then(|id| Uuid::try_parse(id).ok());
    id.filter(|_| opened.status == StatusCode::CREATED)
        .ok_or_else(|| opened.unexpected())
}

/// A 409 says that the piece has arrived or is arriving by another upload, as the seed may from any caller.
fn taken(reply: Reply) -> Result<(), HttpError> {
    if reply.status == StatusCode::CONFLICT {
        Ok(())
    } else {
        reply.successful().map(drop)
    }
}

fn upload_failure(error: HttpError) -> Failure {
    error.from_provider().at(Step::Upload)
}
