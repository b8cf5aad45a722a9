//! Sending one batch of calls as a single `eth_call` to the Multicall3 contract.
//!
//! Every batch starts with a *preamble* of calls that ask for the chain id, the block and the
//! address of FWSS's getters. So each answer shows where it came from, and one from another chain
//! or block is refused.

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, Bytes, U256},
    sol_types::SolCall,
};
use serde_json::json;
use slotkeeper_domain::{ids::Epoch, settings::Network, time::Timestamp};

use super::{
    Chain,
    blocks::{At, BlockStamp},
    query::{Answer, Call},
};
use crate::{
    contracts::{Fwss, Multicall3, View},
    node::NodeError,
    revert::Revert,
};

/// How many calls go before every batch.
const PREAMBLE_CALLS: usize = 5;

/// What one request has brought.
pub struct Answered {
    pub block: Epoch,
    /// Where FWSS's getters are at that block.
    pub view: Address,
    pub answers: Vec<Answer>,
}

impl Chain {
    /// Sends `batch`, with its calls to the state view going to `view`.
    pub(super) async fn multicall(
        &self,
        at: At,
        view: Address,
        batch: &[&Call],
    ) -> Result<Answered, NodeError> {
        let height = self.learned.lock().blocks.height(at);
        let first = self.multicall_at(at, height, view, batch).await;
        let missed_block = matches!(first, Err(NodeError::NoSuchBlock(_) | NodeError::Stale(_)));
        let other_height = self.learned.lock().blocks.other_height(at);
        if !missed_block || other_height.is_none() {
            return first;
        }
        let second = self.multicall_at(at, other_height, view, batch).await;
        second.or(first)
    }

    async fn multicall_at(
        &self,
        at: At,
        height: Option<Epoch>,
        view: Address,
        batch: &[&Call],
    ) -> Result<Answered, NodeError> {
        let multicall = self.network.multicall;
        let call = json!({"to": multicall, "data": self.encode(view, batch)});
        let block = height.map_or(BlockNumberOrTag::Latest, |height| height.0.into());
        let output: Bytes = self.node.request_once("eth_call", (call, block)).await?;

        let results = Multicall3::aggregate3Call::abi_decode_returns(&output).unwrap_or_default();
        let (preamble, results) = match results.split_first_chunk::<PREAMBLE_CALLS>() {
            Some((preamble, results)) if results.len() == batch.len() => (preamble, results),
            _ => {
                let why = format!("the node gave no answer from Multicall3 at {multicall}");
                return Err(NodeError::BadAnswer(why));
            }
        };
        let (stamp, view) = read_preamble(preamble, &self.network)?;

        let mut learned = self.learned.lock();
        let block = match (at, height) {
            (At::Block(epoch) | At::Epoch(epoch), Some(height)) => {
                learned.blocks.accept(epoch, height, stamp)?
            }
            _ => {
                let now = self.node.now();
                let head = learned.blocks.accept_head(stamp, &self.network, now)?;
                learned.view = view;
                head
            }
        };
        let answers = results.iter().map(read_answer).collect();
        Ok(Answered {
            block,
            view,
            answers,
        })
    }

    /// The calldata for the preamble and `batch`.
    fn encode(&self, view: Address, batch: &[&Call]) -> Bytes {
        let mut calls = Vec::from(preamble(&self.network));
        for call in batch {
            let is_to_view = call.target == self.contracts.view;
            let target = if is_to_view { view } else { call.target };
            calls.push(allowed_to_fail(target, call.data.clone()));
        }
        Multicall3::aggregate3Call { calls }.abi_encode().into()
    }
}

/// A call whose failure leaves the others of its batch their answers.
fn allowed_to_fail(target: Address, data: impl Into<Bytes>) -> Multicall3::Call3 {
    Multicall3::Call3 {
        target,
        allowFailure: true,
        callData: data.into(),
    }
}

fn preamble(network: &Network) -> [Multicall3::Call3; PREAMBLE_CALLS] {
    let chain_id = Multicall3::getChainIdCall.abi_encode();
    let number = Multicall3::getBlockNumberCall.abi_encode();
    let timestamp = Multicall3::getCurrentBlockTimestampCall.abi_encode();
    let named_view = Fwss::viewContractAddressCall.abi_encode();
    // Any getter would do. It only shows whether the proxy has them itself.
    let getter = View::isProviderApprovedCall {
        providerId: U256::ONE,
    };
    [
        allowed_to_fail(network.multicall, chain_id),
        allowed_to_fail(network.multicall, number),
        allowed_to_fail(network.multicall, timestamp),
        allowed_to_fail(network.fwss, named_view),
        allowed_to_fail(network.fwss, getter.abi_encode()),
    ]
}

/// The block that the answer is from, and where FWSS's getters are at that block.
fn read_preamble(
    results: &[Multicall3::Result; PREAMBLE_CALLS],
    network: &Network,
) -> Result<(BlockStamp, Address), NodeError> {
    let [chain_id, number, seconds, named_view, getter] = results.each_ref().map(read_word);
    let chain_id = chain_id.ok_or_else(unknown_block)?;
    let number = number.ok_or_else(unknown_block)?;
    let seconds = seconds.ok_or_else(unknown_block)?;

    if chain_id != U256::from(network.chain_id) {
        return Err(NodeError::Refused(format!(
            "the node serves chain id {chain_id}, but {} is {}",
            network.name, network.chain_id
        )));
    }
    // From FWSS 1.5 on the proxy has the getters itself, and the view that it names keeps the
    // prices of 1.4.
    let view = if getter.is_some() {
        network.fwss
    } else if let Some(view) = named_view {
        Address::from_word(view.into())
    } else {
        let why = format!("no FWSS contract answers at {}", network.fwss);
        return Err(NodeError::BadAnswer(why));
    };

    let number = u32::try_from(number).map_err(|_| unknown_block())?;
    let mined = Timestamp::from_second(seconds.saturating_to()).map_err(|_| unknown_block())?;
    let stamp = BlockStamp {
        number: Epoch(number.into()),
        mined,
    };
    Ok((stamp, view))
}

fn unknown_block() -> NodeError {
    NodeError::BadAnswer("the node's answer does not say which block it is from".to_owned())
}

/// The result of a call that succeeded and returned exactly one word.
fn read_word(result: &Multicall3::Result) -> Option<U256> {
    if !result.success {
        return None;
    }
    let bytes = <[u8; 32]>::try_from(&result.returnData[..]).ok()?;
    Some(U256::from_be_bytes(bytes))
}

fn read_answer(result: &Multicall3::Result) -> Answer {
    if result.success {
        return Answer::Returned(result.returnData.clone());
    }
    match Revert::decode(&result.returnData) {
        Some(revert) => Answer::Reverted(revert),
        None => Answer::Nothing,
    }
}
