//! The kinds of record that a provider keeps about sets, pieces and transactions.
//!
//! This is data only. `state` holds the records, and the module of each subject acts on them.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use alloy::primitives::{Address, B256, Bytes, U256};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::piece::PieceCid;

use crate::contracts::DataSet;

/// A set's payer and client id. Unlike its id, they survive a reorg.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SetKey(pub Address, pub U256);

impl From<&DataSet> for SetKey {
    fn from(set: &DataSet) -> Self {
        Self(set.payer, set.client_id)
    }
}

/// A piece that a provider stores. It is claimed once a request has added it to a set.
pub(super) enum StoredPiece {
    Unclaimed { uploaded: Duration },
    Claimed,
}

/// What a transaction was for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Create { pieces: usize },
    Add { set: DataSetId, pieces: usize },
    Other,
}

/// A transaction whose hash the provider has given to a client.
pub(super) struct Sent {
    pub purpose: Purpose,
    /// Whether it will never reach the chain.
    pub lost: bool,
}

/// A termination that a client has asked the provider to relay: its `extraData`, or its hash.
pub(super) enum Termination {
    Queued(Bytes),
    Sent(B256),
}

/// When a piece passed each step on its way into IPNI.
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
    /// What the indexer has ingested for good, whatever changes later.
    pub ingested: HashMap<PieceCid, Progress>,
    /// What the indexer no longer lists.
    pub withdrawn: HashSet<PieceCid>,
    /// What the indexer has told the provider that it ingested, and when it did.
    pub synced: HashMap<PieceCid, Duration>,
}

/// Where an upload stands.
pub(super) enum Upload {
    /// The client has named the piece, and has yet to send its bytes.
    Announced(PieceCid),
    /// The bytes of an announced piece have arrived.
    Received,
    /// The client sends the bytes first, and names the piece afterwards.
    Streaming(Option<axum::body::Bytes>),
}
