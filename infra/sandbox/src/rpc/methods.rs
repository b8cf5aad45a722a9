//! Reads a JSON-RPC request or batch, and routes each call to the handler of its method.
//!
//! The calls of a batch succeed or fail one by one. If any of them hangs, the whole batch does.

use alloy::{
    eips::BlockId,
    primitives::{Address, B256, U64, U128},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    context::Rpc,
    error::{Answer, Error},
    fees::PREMIUM,
};
use crate::contracts::CHAIN_ID;

impl Rpc<'_> {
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
        (!self.hangs).then_some(answer)
    }

    fn serve_one(&mut self, request: &Value) -> Value {
        let method = request["method"].as_str().unwrap_or_default();
        let id = &request["id"];
        match self.dispatch(method, &request["params"]) {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => {
                let error = error.sent_by(self.software);
                json!({ "jsonrpc": "2.0", "id": id, "error": error })
            }
        }
    }

    fn dispatch(&mut self, method: &str, params: &Value) -> Answer {
        Ok(match method {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_blockNumber" => json!(U64::from(self.latest())),
            "eth_getBlockByNumber" => self.block_by_number(param(params, 0)?)?,
            "eth_getBlockByHash" => {
                let hash: B256 = param(params, 0)?;
                self.block(self.resolve(hash.into())?)
            }
            "eth_call" => {
                let request = param(params, 0)?;
                let height = self.state_block(block_param(params, 1)?)?;
                self.call(&request, height)?
            }
            "eth_estimateGas" => self.estimate_gas(&param(params, 0)?)?,
            "eth_gasPrice" => json!(U128::from(self.gas_price())),
            "eth_maxPriorityFeePerGas" => json!(U128::from(PREMIUM)),
            "eth_feeHistory" => {
                let percentiles: Option<Vec<f64>> = param(params, 2)?;
                let count: U64 = param(params, 0)?;
                let newest = self.resolve(block_param(params, 1)?)?;
                self.fee_history(count.to(), newest, percentiles.unwrap_or_default().len())?
            }
            "eth_getBalance" => {
                let height = self.state_block(block_param(params, 1)?)?;
                let address = param(params, 0)?;
                json!(self.chain.state_at(height).wallet(address).fil)
            }
            "eth_getTransactionCount" => {
                let nonce = self.nonce(param(params, 0)?, block_param(params, 1)?)?;
                json!(U64::from(nonce))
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

/// A block parameter, which is `latest` if it is left out.
fn block_param(params: &Value, position: usize) -> Answer<BlockId> {
    let block: Option<BlockId> = param(params, position)?;
    Ok(block.unwrap_or_default())
}
