//! The state of the IPNI indexer, which tells clients which providers have a block.
//!
//! It stores no listings: they are computed from what the providers have advertised. It keeps its
//! settings, the CIDs of advertisements, and a cache of the lookups that found nothing.

use std::{collections::HashMap, time::Duration};

use cid::Cid;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::piece::PieceCid;

use crate::seconds;

/// Twenty minutes, at 30 seconds a block.
const MISS_BLOCKS: u32 = 40;

/// How the IPNI indexer behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ipni {
    /// How long after an advertisement it lists the content. It starts as one block time.
    #[serde(with = "seconds")]
    pub ingest_delay: Duration,
    /// How long it repeats a 404 without looking again. It starts as 40 block times.
    #[serde(with = "seconds")]
    pub remembers_miss_for: Duration,
    /// Whether it answers 503, also to the providers that ask whether it has ingested.
    pub down: bool,
    /// Whether every lookup is a 404, which it remembers like any other.
    pub backend_times_out: bool,
    /// Whether it ingests nothing new. It still answers for what it had.
    pub stalled: bool,
}

/// What the indexer remembers.
pub struct Indexer {
    pub behaviour: Ipni,
    /// The advertisements whose CIDs the providers have given out.
    pub advertisements: HashMap<Cid, (ProviderId, PieceCid)>,
    /// When each lookup missed.
    pub misses: HashMap<CacheKey, Duration>,
}

/// What the cache in front of cid.contact tells lookups apart by. The rest of the query string is
/// not part of it.
#[derive(PartialEq, Eq, Hash)]
pub struct CacheKey {
    pub path: String,
    pub accept: Option<Vec<u8>>,
    pub cascade: Option<String>,
}

impl Indexer {
    pub fn new(block_time: Duration) -> Self {
        let behaviour = Ipni {
            ingest_delay: block_time,
            remembers_miss_for: block_time * MISS_BLOCKS,
            down: false,
            backend_times_out: false,
            stalled: false,
        };
        Self {
            behaviour,
            advertisements: HashMap::new(),
            misses: HashMap::new(),
        }
    }

    /// When it ingested what was announced at `announced`, if it has by `now`.
    pub fn ingested_at(&self, announced: Duration, now: Duration) -> Option<Duration> {
        let time = announced.checked_add(self.behaviour.ingest_delay)?;
        let ingested = time <= now && !self.behaviour.stalled;
        ingested.then_some(time)
    }

    pub fn forget_old_misses(&mut self, now: Duration) {
        self.misses
            .retain(|_, missed| now - *missed < self.behaviour.remembers_miss_for);
    }
}
