//! Uploading a piece to a provider, which must hold it before it can be added to a data set.
//!
//! Curio takes each upload's bytes once, so an upload that fails is begun again from its first
//! request. A piece that the provider already holds is not sent again.

use std::convert::{Infallible, identity};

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

use super::{Curio, MAX_STATUS_BYTES};
use crate::{
    car::Car,
    http::{HttpError, Reply},
    piece::PieceCid,
};

/// How many times the usual time the upload of a small piece gets.
const UPLOAD_TIMEOUT_FACTOR: u32 = 12;
const OCTET_STREAM: &str = "application/octet-stream";

impl Curio {
    /// Uploads `data`, unless the provider holds it already. It may take a while to be
    /// [found](Self::holds).
    pub async fn upload(&self, cid: &PieceCid, data: Bytes) -> Result<(), Failure> {
        let uploaded = self.retrying(|| self.try_upload(cid, &data)).await;
        uploaded.map_err(upload_failure)
    }

    /// Streams `car` by the route that dealbot uses, unless the provider holds it already. It may
    /// take until the deadline, and then a while to be [found](Self::holds).
    pub async fn upload_car(&self, car: &Car) -> Result<(), Failure> {
        let uploaded = self.retrying(|| self.try_stream(car)).await;
        uploaded.map_err(upload_failure)
    }

    /// Whether an uploaded piece is ready to be added to a set.
    pub async fn has_piece(&self, cid: &PieceCid) -> Result<bool, Failure> {
        let found = self.retrying(|| self.try_holds(cid)).await;
        found.map_err(upload_failure)
    }

    /// Names the piece first, and then sends its bytes.
    async fn try_upload(&self, cid: &PieceCid, data: &Bytes) -> Result<(), HttpError> {
        let offer = self.post("pdp/piece", &json!({"pieceCid": cid})).await?;
        if offer.status == StatusCode::OK {
            return Ok(());
        }
        let path = format!("pdp/piece/upload/{}", upload_id(&offer)?);
        let with_data = |request: RequestBuilder| {
            request
                .header(CONTENT_TYPE, OCTET_STREAM)
                .timeout(self.http.timeout() * UPLOAD_TIMEOUT_FACTOR)
                .body(data.0.clone())
        };
        let reply = self
            .send(Method::PUT, &path, MAX_STATUS_BYTES, with_data)
            .await?;
        ensure_received(reply)
    }

    /// Opens an upload, sends the bytes, and names the piece last.
    async fn try_stream(&self, car: &Car) -> Result<(), HttpError> {
        if self.try_holds(&car.piece_cid).await? {
            return Ok(());
        }
        let opened = self
            .send(
                Method::POST,
                "pdp/piece/uploads",
                MAX_STATUS_BYTES,
                identity,
            )
            .await?;
        let path = format!("pdp/piece/uploads/{}", upload_id(&opened)?);

        // Longer than the deadline, so that it is the deadline which ends a slow upload.
        let timeout = self.http.deadline().left() + self.http.timeout();
        let with_data = |request: RequestBuilder| {
            request
                .header(CONTENT_TYPE, OCTET_STREAM)
                .header(CONTENT_LENGTH, car.piece_cid.raw_size())
                .timeout(timeout)
                .body(streamed_body(car))
        };
        let sent = self
            .send(Method::PUT, &path, MAX_STATUS_BYTES, with_data)
            .await?;
        ensure_received(sent)?;

        let named = self
            .post(&path, &json!({"pieceCid": car.piece_cid}))
            .await?;
        ensure_received(named)
    }

    async fn try_holds(&self, cid: &PieceCid) -> Result<bool, HttpError> {
        let reply = self.get(&format!("pdp/piece?pieceCid={cid}")).await?;
        match reply.status {
            StatusCode::OK => Ok(true),
            StatusCode::NOT_FOUND | StatusCode::ACCEPTED => Ok(false),
            _ => Err(reply.unexpected()),
        }
    }
}

/// A body that makes each part of `car` only when it is sent.
fn streamed_body(car: &Car) -> Body {
    let frame = |part| Ok::<_, Infallible>(Frame::data(bytes::Bytes::from(part)));
    let frames = stream::iter(car.parts().map(frame));
    Body::wrap(StreamBody::new(frames))
}

fn upload_id(opened: &Reply) -> Result<Uuid, HttpError> {
    opened.created_id().ok_or_else(|| opened.unexpected())
}

/// A 409 says that the piece has arrived or is arriving by another upload, as the seed may from any
/// caller.
fn ensure_received(reply: Reply) -> Result<(), HttpError> {
    if reply.status == StatusCode::CONFLICT {
        Ok(())
    } else {
        reply.successful().map(drop)
    }
}

fn upload_failure(error: HttpError) -> Failure {
    error.from_provider().at(Step::Upload)
}
