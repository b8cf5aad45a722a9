//! The node: Ethereum JSON-RPC as Lotus or Forest serves it.

mod blocks;
mod error;
mod gateway;
mod logs;
mod node;
mod transactions;

use alloy::{
    eips::BlockId,
    primitives::{Address, B256, U64, U128},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::error::Error;
pub use self::{
    gateway::Gateway,
    node::{Node, NodeKind, Software},
};
use crate::{chain::Chain, contracts::CHAIN_ID};

/// The premium that the node suggests.
const PREMIUM: u128 = 100_000;

type Answer<T = Value> = Result<T, Error>;

/// The node while it serves one request.
pub struct Rpc<'a> {
    chain: &'a mut Chain,
    node: Node,
    software: Software,
    /// An entry of a multicall that is to fail.
    failing_entry: Option<usize>,
    /// Whether it has begun something that it will never finish.
    stuck: bool,
    /// The selector of each function that `eth_call` ran.
    pub called: Vec<[u8; 4]>,
}

impl<'a> Rpc<'a> {
    pub fn new(
        chain: &'a mut Chain,
        node: Node,
        software: Software,
        failing_entry: Option<usize>,
    ) -> Self {
        Self {
            chain,
            node,
            software,
            failing_entry,
            stuck: false,
            called: Vec::new(),
        }
    }

    /// `None` is an answer that never comes.
    pub fn serve(&mut self, body: &[u8]) -> Option<Value> {
        let answer = match serde_json::from_slice(body) {
            Ok(Value::Array(batch)) => batch
                .iter()
                .map(|request| self.serve_one(request))
                .collect(),
            Ok(request) => self.serve_one(&request),
            Err(_) => {
                json!({ "jsonrpc": "2.0", "id": null, "error": Error::new(-32700, "Parse error") })
            }
        };
        (!self.stuck).then_some(answer)
    }

    fn serve_one(&mut self, request: &Value) -> Value {
        match self.dispatch(
            request["method"].as_str().unwrap_or_default(),
            &request["params"],
        ) {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
            Err(error) => {
                json!({ "jsonrpc": "2.0", "id": request["id"], "error": error.sent_by(self.software) })
            }
        }
    }

    fn dispatch(&mut self, method: &str, params: &Value) -> Answer {
        let block = |position| {
            Ok::<_, Error>(param::<Option<BlockId>>(params, position)?.unwrap_or_default())
        };
        Ok(match method {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_blockNumber" => json!(U64::from(self.latest())),
            "eth_getBlockByNumber" => self.block_by_number(param(params, 0)?)?,
            "eth_getBlockByHash" => self.block(self.resolve(param::<B256>(params, 0)?.into())?),
            "eth_call" => self.call(&param(params, 0)?, self.state_block(block(1)?)?)?,
            "eth_estimateGas" => self.estimate_gas(&param(params, 0)?)?,
            "eth_gasPrice" => json!(U128::from(
                self.chain
                    .state_at(self.latest())
                    .base_fee
                    .saturating_add(PREMIUM)
            )),
            "eth_maxPriorityFeePerGas" => json!(U128::from(PREMIUM)),
            "eth_feeHistory" => {
                let percentiles: Option<Vec<f64>> = param(params, 2)?;
                let (count, newest) = (param::<U64>(params, 0)?.to(), self.resolve(block(1)?)?);
                self.fee_history(count, newest, percentiles.unwrap_or_default().len())?
            }
            "eth_getBalance" => json!(
                self.chain
                    .state_at(self.state_block(block(1)?)?)
                    .wallet(param(params, 0)?)
                    .fil
            ),
            "eth_getTransactionCount" => {
                json!(U64::from(self.nonce(param(params, 0)?, block(1)?)?))
            }
            "eth_sendRawTransaction" => json!(self.send(&param(params, 0)?)?),
            "eth_getTransactionReceipt" => self.receipt(param(params, 0)?),
            "eth_getLogs" => self.logs(&param(params, 0)?)?,
            _ => return Err(Error::new(-32601, format!("method '{method}' not found"))),
        })
    }

    fn nonce(&self, address: Address, block: BlockId) -> Answer<u64> {
        let state = self.chain.state_at(self.state_block(block)?);
        Ok(if block.is_pending() {
            self.chain.pool.next_nonce(state, address)
        } else {
            state.wallet(address).nonce
        })
    }
}

fn param<T: DeserializeOwned>(params: &Value, position: usize) -> Answer<T> {
    T::deserialize(&params[position])
        .map_err(|error| Error::new(-32602, format!("unmarshaling params: {error}")))
}
