//! A piece's way from the chain into its provider's index, an advertisement and IPNI.
//!
//! The steps follow from the chain and from how the provider and the indexer behave now. Whatever has arrived is
//! settled before either changes, so that a change does not reach into the past.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use alloy::primitives::keccak256;
use axum::{Json, response::IntoResponse};
use cid::{Cid, multihash::Multihash};
use jiff::Timestamp;
use serde_json::{Value, json};
use slotkeeper_filecoin::piece::PieceCid;

use super::{Daemon, Generation};
use crate::server::{Refusal, Reply, parse};

const DAG_JSON: u64 = 0x0129;
const SHA2_256: u64 = 0x12;

/// When a piece passed each step.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub indexed: Option<Duration>,
    /// When the provider says that it advertised.
    pub advertised: Option<Duration>,
    /// When the indexer heard of it.
    pub announced: Option<Duration>,
    pub ingested: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Advertisements {
    settled: HashMap<PieceCid, Progress>,
    withdrawn: HashSet<PieceCid>,
    /// What the indexer has told the provider that it ingested, and when it did.
    synced: HashMap<PieceCid, Duration>,
}

impl Daemon<'_> {
    pub fn progress(&self, cid: &PieceCid) -> Progress {
        self.indexed_at(cid)
            .map(|indexed| self.progress_since(cid, indexed))
            .unwrap_or_default()
    }

    /// Whether the indexer has this provider's record of the piece.
    pub fn is_listed(&self, cid: &PieceCid) -> bool {
        self.progress(cid).ingested.is_some() && !self.curio.advertisements.withdrawn.contains(cid)
    }

    /// Keeps what the indexer has ingested so far, however it or the provider behaves later.
    pub fn settle_advertisements(&mut self) {
        let mut pieces: Vec<_> = self
            .indexed_pieces()
            .map(|(cid, indexed)| (cid.clone(), indexed))
            .collect();
        // Of several copies of a piece, the first counts.
        pieces.sort_by_key(|(_, indexed)| *indexed);
        for (cid, indexed) in pieces {
            let progress = self.progress_since(&cid, indexed);
            if progress.ingested.is_some() {
                self.curio.advertisements.settled.insert(cid, progress);
            }
        }
    }

    pub fn withdraw_advertisements(&mut self) {
        self.settle_advertisements();
        let advertisements = &mut self.curio.advertisements;
        advertisements
            .withdrawn
            .extend(advertisements.settled.keys().cloned());
    }

    pub(super) fn piece_status(&mut self, cid: &str) -> Reply {
        let cid = parse(cid, "pieceCid")?;
        if !self.curio.finds(&cid, self.now) {
            return Err(Refusal::not_found(
                "Piece not found or does not belong to service",
            ));
        }
        let progress = if self.store.is_car(&cid) {
            self.progress(&cid)
        } else {
            Progress::default()
        };
        let mut status = json!({ "pieceCid": cid, "status": "pending" });
        if progress.indexed.is_some() {
            status["status"] = json!(if progress.advertised.is_some() {
                "announced"
            } else {
                "creating_ad"
            });
        }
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

    /// When it indexed a piece, which it does once the piece is in a set that asks for it.
    pub(super) fn indexed_at(&self, cid: &PieceCid) -> Option<Duration> {
        self.curio.holdings.get(cid)?;
        self.indexed_pieces()
            .filter(|(candidate, _)| *candidate == cid)
            .map(|(_, indexed)| indexed)
            .min()
    }

    fn indexed_pieces(&self) -> impl Iterator<Item = (&PieceCid, Duration)> {
        let sets = self.chain.state().sets_at(self.curio.id);
        let known = sets.filter(|set| self.curio.knows(set, self.chain.head()));
        known
            .filter(|set| set.metadata.get("withIPFSIndexing").is_some())
            .flat_map(move |set| {
                let learned = self.curio.learns_at(set);
                set.pieces
                    .values()
                    .map(move |piece| (&piece.cid, self.chain.time(piece.added.max(learned))))
            })
    }

    fn progress_since(&self, cid: &PieceCid, indexed: Duration) -> Progress {
        if let Some(settled) = self.curio.advertisements.settled.get(cid) {
            return *settled;
        }
        let behaviour = self.curio.behaviour;
        let advertised = indexed
            .checked_add(behaviour.advertise_delay)
            .filter(|&time| time <= self.now);
        let announced = advertised.filter(|_| behaviour.announces);
        let ingested = announced.and_then(|time| self.indexer.ingested_at(time, self.now));
        Progress {
            indexed: Some(indexed),
            advertised,
            announced,
            ingested,
        }
    }

    /// Curio answers from its cache and asks the indexer afterwards, so the news shows only in the next answer.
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

fn report(status: &mut Value, step: &str, time: Option<Duration>) {
    status[step] = json!(time.is_some());
    if let Some(time) = time {
        status[format!("{step}At")] = json!(Timestamp::UNIX_EPOCH + time);
    }
}
