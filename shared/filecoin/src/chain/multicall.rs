//! One `eth_call`, which answers a batch of calls and shows which chain and block it came from.

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, Bytes, U256},
    sol_types::SolCall,
};
use serde_json::json;
use slotkeeper_domain::{ids::Epoch, settings::Network, time::Timestamp};

use super::{
    At, Chain,
    blocks::Stamp,
    query::{Answer, Call},
};
use crate::{
    contracts::{Fwss, Multicall3, View},
    node::NodeError,
    revert::Revert,
};

/// The calls that go before every batch.
const PREAMBLE: usize = 5;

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
        let other_height = self.learned.lock().blocks.other_height(at);
        match first {
            Err(NodeError::NoSuchBlock(_) | NodeError::Stale(_)) if other_height.is_some() => self
                .multicall_at(at, other_height, view, batch)
                .await
                .or(first),
            first => first,
        }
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
        let whole = results
            .split_first_chunk::<PREAMBLE>()
            .filter(|(_, results)| results.len() == batch.len());
        let Some((preamble, results)) = whole else {
            return Err(NodeError::BadAnswer(format!(
                "the node gave no answer from Multicall3 at {multicall}"
            )));
        };
        let (stamp, view) = read_preamble(preamble, &self.network)?;

        let mut learned = self.learned.lock();
        let block = match (at, height) {
            (At::Block(epoch) | At::Epoch(epoch), Some(height)) => {
                learned.blocks.accept(epoch, height, stamp)?
            }
            _ => {
                let head = learned
                    .blocks
                    .accept_head(stamp, &self.network, self.node.now())?;
                learned.view = view;
                head
            }
        };
        Ok(Answered {
            block,
            view,
            answers: results.iter().map(read_answer).collect(),
        })
    }

    fn encode(&self, view: Address, batch: &[&Call]) -> Bytes {
        let Network {
            multicall, fwss, ..
        } = self.network;
        let preamble: [(Address, Bytes); PREAMBLE] = [
            (multicall, Multicall3::getChainIdCall.abi_encode().into()),
            (
                multicall,
                Multicall3::getBlockNumberCall.abi_encode().into(),
            ),
            (
                multicall,
                Multicall3::getCurrentBlockTimestampCall.abi_encode().into(),
            ),
            (fwss, Fwss::viewContractAddressCall.abi_encode().into()),
            (
                fwss,
                View::isProviderApprovedCall {
                    providerId: U256::ONE,
                }
                .abi_encode()
                .into(),
            ),
        ];
        let current = |target| {
            if target == self.contracts.view {
                view
            } else {
                target
            }
        };
        let calls = preamble
            .into_iter()
            .chain(
                batch
                    .iter()
                    .map(|call| (current(call.target), call.data.clone())),
            )
            .map(|(target, data)| Multicall3::Call3 {
                target,
                allowFailure: true,
                callData: data,
            });
        Multicall3::aggregate3Call {
            calls: calls.collect(),
        }
        .abi_encode()
        .into()
    }
}

fn read_preamble(
    results: &[Multicall3::Result; PREAMBLE],
    network: &Network,
) -> Result<(Stamp, Address), NodeError> {
    let word = |result: &Multicall3::Result| {
        let bytes = <[u8; 32]>::try_from(&result.returnData[..]).ok();
        bytes.filter(|_| result.success).map(U256::from_be_bytes)
    };
    let unplaced =
        || NodeError::BadAnswer("the node's answer does not say which block it is from".to_owned());
    let [
        Some(chain_id),
        Some(number),
        Some(seconds),
        named_view,
        getter_at_proxy,
    ] = results.each_ref().map(word)
    else {
        return Err(unplaced());
    };
    let Network {
        name,
        chain_id: expected,
        fwss,
        ..
    } = *network;
    if chain_id != U256::from(expected) {
        return Err(NodeError::Refused(format!(
            "the node serves chain id {chain_id}, but {name} is {expected}"
        )));
    }
    // From FWSS 1.5 on the proxy has the getters itself, and the view that it names keeps the prices of 1.4.
    let view = match (getter_at_proxy, named_view) {
        (Some(_), _) => fwss,
        (None, Some(view)) => Address::from_word(view.into()),
        (None, None) => {
            return Err(NodeError::BadAnswer(format!(
                "no FWSS contract answers at {fwss}"
            )));
        }
    };
    let number = u32::try_from(number).map_err(|_| unplaced())?;
    let mined = Timestamp::from_second(seconds.saturating_to()).map_err(|_| unplaced())?;
    Ok((
        Stamp {
            number: Epoch(number.into()),
            mined,
        },
        view,
    ))
}

fn read_answer(result: &Multicall3::Result) -> Answer {
    if result.success {
        return Answer::Returned(result.returnData.clone());
    }
    Revert::decode(&result.returnData).map_or(Answer::Nothing, Answer::Reverted)
}
