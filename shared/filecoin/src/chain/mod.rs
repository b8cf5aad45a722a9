//! Reads of the contracts that are complete, fresh and from one block, or else fail.

mod account;
mod blocks;
mod multicall;
mod payer_calls;
mod pieces;
mod query;
mod reading;
mod registry;
mod sets;
mod wallet;

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use parking_lot::Mutex;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::Contracts,
    ids::Epoch,
    settings::Network,
    time::Timestamp,
};

use self::{blocks::Blocks, reading::Reading};
use crate::{
    contracts::Fwss,
    deadline::Deadline,
    node::{Node, NodeError},
};

pub use self::{
    blocks::At,
    payer_calls::PayerCall,
    query::Query,
    sets::{SetInfo, UsedNumber, WalletStart},
    wallet::{SignedTransaction, Wallet, termination_calldata},
};

/// The weight of one request: that of 100 data sets, the largest page that is in use on Filecoin.
const REQUEST_WEIGHT: usize = 1_000;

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
    blocks: Blocks,
    view: Address,
}

impl Chain {
    /// Uses addresses that were discovered before. A new view is noticed and followed.
    pub fn new(node: Node, network: Network, payer: Address, contracts: Contracts) -> Self {
        let learned = Arc::new(Mutex::new(Learned {
            blocks: Blocks::default(),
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
        let unknown = Self::new(
            node,
            network,
            payer,
            Contracts {
                fwss,
                ..Contracts::default()
            },
        );
        let addresses = Query::all([
            Query::call(fwss, &Fwss::pdpVerifierAddressCall),
            Query::call(fwss, &Fwss::paymentsContractAddressCall),
            Query::call(fwss, &Fwss::serviceProviderRegistryCall),
            Query::call(fwss, &Fwss::sessionKeyRegistryCall),
            Query::call(fwss, &Fwss::usdfcTokenAddressCall),
        ]);
        let (_, found) = unknown.read(At::Head, addresses).await?;
        let &[verifier, pay, registry, session_keys, token] = found.as_slice() else {
            unreachable!("five were asked")
        };
        let contracts = Contracts {
            verifier,
            pay,
            registry,
            session_keys,
            token,
            ..unknown.contracts()
        };
        Ok(Self {
            contracts,
            ..unknown
        })
    }

    /// The addresses, with the view that the last read found.
    pub fn contracts(&self) -> Contracts {
        Contracts {
            view: self.learned.lock().view,
            ..self.contracts
        }
    }

    /// The node behind it.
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

    /// Refuses from now on any head below `epoch`, which an earlier run has seen. Call it before any read.
    pub fn refuse_heads_below(&self, epoch: Epoch, mined: Option<Timestamp>) {
        let blocks = &mut self.learned.lock().blocks;
        blocks.head = epoch;
        blocks.head_mined = mined;
    }

    /// Answers `query` from one block, in as few requests as the node's gas allows, and says which block that was.
    pub async fn read<T: 'static>(
        &self,
        mut at: At,
        query: Query<T>,
    ) -> Result<(Epoch, T), Failure> {
        let mut reading = Reading::of(&query.calls);
        let mut view = self.learned.lock().view;
        let mut view_is_the_blocks = false;
        loop {
            let positions = reading.next_batch();
            let batch: Vec<_> = positions
                .iter()
                .map(|&position| &query.calls[position])
                .collect();
            let answered = match self
                .node
                .retrying(|| self.multicall(at, view, &batch))
                .await
            {
                Ok(answered) => answered,
                Err(NodeError::OutOfGas) if batch.len() > 1 => {
                    reading.allowed = batch.iter().map(|call| call.weight).sum::<usize>() / 2;
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            at = At::Block(answered.block);
            // Across an upgrade, an old view gives old prices, and a new one does not exist at earlier blocks.
            if answered.view != view && !view.is_zero() && !view_is_the_blocks {
                view = answered.view;
                view_is_the_blocks = true;
                continue;
            }
            reading.take(&positions, answered.answers);
            if let Some(answers) = reading.complete() {
                return Ok((answered.block, query.decode(answers)?));
            }
        }
    }

    /// Answers each of `queries` from a block that an earlier read returned. No request is made for none.
    pub async fn read_each<T: 'static>(
        &self,
        block: Epoch,
        queries: Vec<Query<T>>,
    ) -> Result<Vec<T>, Failure> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.read(At::Block(block), Query::all(queries)).await?.1)
    }
}

/// An id or a count, none of which comes near 64 bits on a real chain.
fn small(number: U256) -> Result<u64, Failure> {
    let absurd = |_| {
        Failure::new(
            Reason::NodeBadAnswer,
            format!("the chain gave {number} as an id or a count"),
        )
    };
    number.try_into().map_err(absurd)
}
