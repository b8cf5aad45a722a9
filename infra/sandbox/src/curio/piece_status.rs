//! The route that tells a client how far a piece has come on its way into IPNI.
//!
//! A current Curio reports `synced` once the indexer has ingested the advertisement. An older one
//! reports only `retrieved`, which comes earlier and does not mean that the piece is listed.

use std::time::Duration;

use alloy::primitives::keccak256;
use axum::{Json, response::IntoResponse};
use cid::{Cid, multihash::Multihash};
use jiff::Timestamp;
use serde_json::{Value, json};
use slotkeeper_filecoin::piece::PieceCid;

use super::{behaviour::Generation, daemon::Daemon, records::Progress};
use crate::http::{HttpError, Reply, parse};

const DAG_JSON: u64 = 0x0129;
const SHA2_256: u64 = 0x12;

impl Daemon<'_> {
    pub(super) fn piece_status(&mut self, cid: &str) -> Reply {
        let cid = parse(cid, "pieceCid")?;
        if !self.curio.finds(&cid, self.now) {
            return Err(HttpError::not_found(
                "Piece not found or does not belong to service",
            ));
        }
        let progress = if self.store.is_car(&cid) {
            self.progress(&cid)
        } else {
            Progress::default()
        };
        let stage = match (progress.indexed, progress.advertised) {
            (None, _) => "pending",
            (Some(_), None) => "creating_ad",
            (Some(_), Some(_)) => "announced",
        };
        let mut status = json!({ "pieceCid": cid, "status": stage });
        report(&mut status, "indexed", progress.indexed);
        report(&mut status, "adCreated", progress.advertised);
        report(&mut status, "advertised", progress.advertised);

        let behaviour = self.curio.behaviour;
        if behaviour.reports_synced && behaviour.generation == Generation::New {
            report(&mut status, "synced", self.ask_indexer(&cid, progress));
            if progress.advertised.is_some() {
                status["adCid"] = json!(self.name_advertisement(&cid).to_string());
            }
        } else {
            // It says only that the advertisement was fetched, which comes before the ingestion.
            report(&mut status, "retrieved", progress.announced);
            if progress.announced.is_some() {
                status["status"] = json!("retrieved");
            }
        }
        Ok(Json(status).into_response())
    }

    /// Curio answers from its cache and asks the indexer afterwards, so the news shows only in the
    /// next answer.
    fn ask_indexer(&mut self, cid: &PieceCid, progress: Progress) -> Option<Duration> {
        let ingested = progress.ingested?;
        let synced = &mut self.curio.advertisements.synced;
        let cached = synced.get(cid).copied();
        if !self.indexer.behaviour.down {
            synced.insert(cid.clone(), ingested);
        }
        cached
    }

    /// The CID has the form of a real one, with no advertisement's bytes behind it.
    fn name_advertisement(&mut self, piece: &PieceCid) -> Cid {
        let digest = keccak256(format!("{} {piece}", self.curio.id));
        let multihash =
            Multihash::wrap(SHA2_256, digest.as_slice()).expect("32 bytes fit in a multihash");
        let name = Cid::new_v1(DAG_JSON, multihash);
        self.indexer
            .advertisements
            .insert(name, (self.curio.id, piece.clone()));
        name
    }
}

/// Says whether `step` is done, and if so when.
fn report(status: &mut Value, step: &str, time: Option<Duration>) {
    status[step] = json!(time.is_some());
    if let Some(time) = time {
        status[format!("{step}At")] = json!(Timestamp::UNIX_EPOCH + time);
    }
}
