//! Testing whether a node still serves an old block, and what its words mean when it does not.
//!
//! A gateway refuses blocks beyond its *lookback* limit, and a node prunes old logs and state. Only
//! the first is said plainly, so each [`Refusal`] records how clear it was. An outage or a rate
//! limit is an error here, and never a refusal.
//!
//! Lotus and Forest are the two kinds of Filecoin node. State is tested by calling the view
//! contract, through which all of the storage service's state is read.

use alloy::{
    primitives::{Bytes, U64},
    sol_types::SolCall,
};
use serde_json::json;
use slotkeeper_domain::{ids::Epoch, index::Refusal};

use crate::{chain::Chain, contracts::View, node::NodeError};

/// Our own words for an empty answer, which a node gives where the contract has no state.
const NO_VIEW: &str = "the view contract does not answer";
/// What Lotus and Forest say of a pruned block, and [`NO_VIEW`]. Forest says the same of any other
/// failure, and Lotus of a block that it has yet to index.
const MAYBE_PRUNED: [&str; 5] = [
    "not found in index",
    "failed to load state tree",
    "failed to get events for filter",
    "failed to apply on state",
    NO_VIEW,
];

/// A node's refusal of a block.
#[derive(Clone, Debug)]
pub struct Unserved {
    /// How clearly it says that the block is gone.
    pub refusal: Refusal,
    /// The node's own answer.
    pub error: NodeError,
}

/// What `error` says of the block that was asked for. An outage or a rate limit says nothing.
pub fn refusal(error: &NodeError) -> Option<Refusal> {
    match error {
        NodeError::Refused(answer) => {
            let says = |phrase: &str| answer.to_lowercase().contains(phrase);
            if says("lookback") {
                Some(Refusal::Lookback)
            } else if MAYBE_PRUNED.into_iter().any(says) {
                Some(Refusal::MaybePruned)
            } else {
                Some(Refusal::Unrecognised)
            }
        }
        // A getter can revert where the state is missing, but for other reasons too.
        NodeError::Reverted(_) => Some(Refusal::MaybePruned),
        // It is a refusal, but says nothing of whether the block is gone.
        NodeError::TooLarge(_) => Some(Refusal::Unrecognised),
        _ => None,
    }
}

impl Chain {
    /// Why the indexing of events cannot start at `start`, if it cannot. Starting there needs that
    /// block's logs, and the state just before it.
    ///
    /// Either counts as refused only after `tries` refusals in a row.
    pub async fn refusal_of_start(
        &self,
        start: Epoch,
        tries: usize,
    ) -> Result<Option<Unserved>, NodeError> {
        let ask_for_logs = || async { self.logs_of_block(start).await.map(drop) };
        if let Some(unserved) = clearest_refusal(tries, ask_for_logs).await? {
            return Ok(Some(unserved));
        }
        if start == Epoch(0) {
            return Ok(None);
        }
        self.refusal_of_state(start.minus(1), tries).await
    }

    /// Why the view's state at `epoch` cannot be read, if that fails `tries` times in a row.
    pub async fn refusal_of_state(
        &self,
        epoch: Epoch,
        tries: usize,
    ) -> Result<Option<Unserved>, NodeError> {
        // Any call would do, and this one takes no argument.
        let data = Bytes::from(View::getPDPConfigCall.abi_encode());
        let call = json!({"to": self.contracts().view, "data": data});
        let ask = || async {
            let params = (call.clone(), U64::from(epoch.0));
            let answer: Bytes = self.node().request("eth_call", params).await?;
            if answer.is_empty() {
                return Err(NodeError::Refused(format!("{NO_VIEW} at block {epoch}")));
            }
            Ok(())
        };
        clearest_refusal(tries, ask).await
    }
}

/// The clearest of `tries` refusals, unless one try is served.
async fn clearest_refusal<F>(
    tries: usize,
    ask: impl Fn() -> F,
) -> Result<Option<Unserved>, NodeError>
where
    F: Future<Output = Result<(), NodeError>>,
{
    let mut refusals = Vec::new();
    for _ in 0..tries {
        let Err(error) = ask().await else {
            return Ok(None);
        };
        let Some(refusal) = refusal(&error) else {
            return Err(error);
        };
        refusals.push(Unserved { refusal, error });
    }
    // Refusals sort with the clearest first.
    Ok(refusals.into_iter().min_by_key(|unserved| unserved.refusal))
}
