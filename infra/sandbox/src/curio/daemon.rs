//! A provider's state, joined for one operation with the chain, the piece store and the indexer.
//!
//! The handlers of Curio's routes are methods of [`Daemon`].

use std::time::Duration;

use super::{state::Curio, store::Store};
use crate::{chain::Chain, ipni::Indexer};

/// A provider at work, with what it can reach.
pub struct Daemon<'a> {
    pub curio: &'a mut Curio,
    pub chain: &'a mut Chain,
    pub store: &'a mut Store,
    pub indexer: &'a mut Indexer,
    pub now: Duration,
    /// Whether proofs go on chain.
    pub proving: bool,
}
