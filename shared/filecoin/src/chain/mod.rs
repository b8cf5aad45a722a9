//! Reads of the contracts that are complete, fresh and from one block, or else fail.
//!
//! A method such as [`Chain::data_set`] sends nothing. It returns a [`Query`], which can be
//! combined with others, and [`Chain::read`] answers the whole from a single block. So a decision
//! never rests on facts from two different moments, and a read that fails is never taken for "there
//! is no such thing".

mod account;
mod batches;
mod blocks;
mod multicall;
mod payer_calls;
mod pieces;
mod query;
mod registry;
mod sets;
mod wallet;
mod wallet_list;

use std::sync::Arc;

use alloy::primitives::Address;
use parking_lot::Mutex;
use slotkeeper_domain::{
    failure::Failure, fleet::Contracts, ids::Epoch, settings::Network, time::Timestamp,
};

use self::{batches::Batches, blocks::SeenBlocks};
use crate::{
    contracts::Fwss,
    deadline::Deadline,
    node::{Node, NodeError},
};

pub use self::{
    blocks::At,
    payer_calls::PayerCall,
    query::Query,
    sets::{SetInfo, UsedNumber},
    wallet::{SignedTransaction, Wallet, termination_calldata},
    wallet_list::WalletStart,
};

/// The contracts of one network, as one payer sees them.
#[derive(Clone)]
pub struct Chain {
    node: Node,
    network: Network,
    payer: Address,
    contracts: Contracts,
    learned: Arc<Mutex<Learned>>,
}

/// What earlier reads have shown.
struct Learned {
    blocks: SeenBlocks,
    /// The contract that has FWSS's getters, which changes with most of its releases.
    view: Address,
}

impl Chain {
    /// Uses addresses that were discovered before. A new view is noticed and followed.
    pub fn new(node: Node, network: Network, payer: Address, contracts: Contracts) -> Self {
        let learned = Arc::new(Mutex::new(Learned {
            blocks: SeenBlocks::default(),
            view: contracts.view,
        }));
        Self {
            node,
            network,
            payer,
            contracts,
            learned,
        }
    }

    /// Asks the FWSS proxy for the other addresses.
    pub async fn discover(node: Node, network: Network, payer: Address) -> Result<Self, Failure> {
        let fwss = network.fwss;
        let only_fwss = Contracts {
            fwss,
            ..Contracts::default()
        };
        let mut chain = Self::new(node, network, payer, only_fwss);
        let addresses = Query::all([
            Query::call(fwss, &Fwss::pdpVerifierAddressCall),
            Query::call(fwss, &Fwss::paymentsContractAddressCall),
            Query::call(fwss, &Fwss::serviceProviderRegistryCall),
            Query::call(fwss, &Fwss::sessionKeyRegistryCall),
            Query::call(fwss, &Fwss::usdfcTokenAddressCall),
        ]);
        let (_, found) = chain.read(At::Head, addresses).await?;
        let &[verifier, pay, registry, session_keys, token] = found.as_slice() else {
            unreachable!("five were asked")
        };
        chain.contracts = Contracts {
            verifier,
            pay,
            registry,
            session_keys,
            token,
            ..chain.contracts()
        };
        Ok(chain)
    }

    /// The addresses, with the view that the last read found.
    pub fn contracts(&self) -> Contracts {
        Contracts {
            view: self.learned.lock().view,
            ..self.contracts
        }
    }

    /// The node that it reads from, for requests that are not contract reads.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The same chain, under another deadline. What either learns, both know.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self {
            node: self.node.until(deadline),
            ..self.clone()
        }
    }

    /// The newest head that it has seen.
    pub fn head(&self) -> Epoch {
        self.learned.lock().blocks.head
    }

    /// When that head was mined, if that is known.
    pub fn head_mined(&self) -> Option<Timestamp> {
        self.learned.lock().blocks.head_mined
    }

    /// Refuses from now on any head below `epoch`, which an earlier run has seen. Call it before
    /// any read.
    pub fn refuse_heads_below(&self, epoch: Epoch, mined: Option<Timestamp>) {
        let blocks = &mut self.learned.lock().blocks;
        blocks.head = epoch;
        blocks.head_mined = mined;
    }

    /// Answers `query` from one block, in as few requests as the node's gas allows, and says which
    /// block that was.
    pub async fn read<T: 'static>(
        &self,
        mut at: At,
        query: Query<T>,
    ) -> Result<(Epoch, T), Failure> {
        let mut batches = Batches::of(&query.calls);
        let mut view = self.learned.lock().view;
        let mut has_switched_view = false;
        loop {
            let positions = batches.next_batch();
            let batch: Vec<_> = positions.iter().map(|&index| &query.calls[index]).collect();
            let attempt = || self.multicall(at, view, &batch);
            let answered = match self.node.retrying(attempt).await {
                Ok(answered) => answered,
                Err(NodeError::OutOfGas) if batch.len() > 1 => {
                    batches.halve(&batch);
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            // Every later batch is read at the block of the first.
            at = At::Block(answered.block);

            // Across an upgrade, an old view gives old prices, and a new one does not exist at
            // earlier blocks.
            let used_wrong_view = answered.view != view && !view.is_zero();
            if used_wrong_view && !has_switched_view {
                view = answered.view;
                has_switched_view = true;
                continue;
            }
            batches.record(&positions, answered.answers);
            if let Some(answers) = batches.complete() {
                return Ok((answered.block, query.decode(answers)?));
            }
        }
    }

    /// Answers each of `queries` from a block that an earlier read returned. No request is made for
    /// none.
    pub async fn read_each<T: 'static>(
        &self,
        block: Epoch,
        queries: Vec<Query<T>>,
    ) -> Result<Vec<T>, Failure> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let (_, answers) = self.read(At::Block(block), Query::all(queries)).await?;
        Ok(answers)
    }
}
