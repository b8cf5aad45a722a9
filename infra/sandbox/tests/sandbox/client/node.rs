//! The client's JSON-RPC requests to the node: reads, logs and signed transactions.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    network::TxSignerSync,
    primitives::{Address, B256, Bytes, U64, U256},
    rpc::types::Log,
    sol_types::{SolCall, SolEvent},
};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::{Fwss, View};
use slotkeeper_sandbox::{CHAIN_ID, Key, addresses::VIEW};

use super::Client;

impl Client {
    /// The result, or the error object.
    pub async fn rpc<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Value> {
        let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
        let url = self.rpc_url().clone();
        let body = request.to_string().into();
        let answer = self.fetch(Method::POST, url, body).await.json();
        assert_eq!(answer["id"], 7);
        match answer.get("error") {
            Some(error) => Err(error.clone()),
            None => Ok(T::deserialize(&answer["result"]).unwrap()),
        }
    }

    pub async fn rpc_error(&self, method: &str, params: Value) -> String {
        let error = self.rpc::<Value>(method, params).await.unwrap_err();
        error["message"].as_str().unwrap().to_owned()
    }

    pub async fn read_at<C: SolCall>(
        &self,
        to: Address,
        call: C,
        block: Value,
    ) -> Result<C::Return, Value> {
        let params = json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, block]);
        let output: Bytes = self.rpc("eth_call", params).await?;
        Ok(C::abi_decode_returns_validate(&output).unwrap())
    }

    pub async fn read<C: SolCall>(&self, to: Address, call: C) -> C::Return {
        self.read_at(to, call, json!("latest")).await.unwrap()
    }

    /// The revert data of a call from `from`.
    pub async fn revert(&self, from: Address, to: Address, call: impl SolCall) -> Bytes {
        let call = json!({ "from": from, "to": to, "input": Bytes::from(call.abi_encode()) });
        let error = self
            .rpc::<Value>("eth_estimateGas", json!([call]))
            .await
            .unwrap_err();
        assert_eq!(error["code"], 3);
        error["data"].as_str().unwrap().parse().unwrap()
    }

    pub async fn info(&self, id: DataSetId) -> View::DataSetInfoView {
        let call = View::getDataSetCall {
            dataSetId: U256::from(id.0),
        };
        self.read(VIEW, call).await
    }

    pub async fn logs(&self, from: u64) -> Vec<Log> {
        let filter = json!([{ "fromBlock": U64::from(from), "toBlock": "latest" }]);
        self.rpc("eth_getLogs", filter).await.unwrap()
    }

    pub async fn events<E: SolEvent>(&self, from: u64) -> Vec<E> {
        let filter = json!([{ "fromBlock": U64::from(from), "topics": [E::SIGNATURE_HASH] }]);
        let logs: Vec<Log> = self.rpc("eth_getLogs", filter).await.unwrap();
        logs.iter()
            .map(|log| E::decode_log_data(log.data()).unwrap())
            .collect()
    }

    pub async fn broadcast(&self, key: Key, mut transaction: TxEip1559) -> Result<B256, String> {
        let signature = self
            .signer(key)
            .sign_transaction_sync(&mut transaction)
            .unwrap();
        let raw = Bytes::from(TxEnvelope::from(transaction.into_signed(signature)).encoded_2718());
        self.rpc("eth_sendRawTransaction", json!([raw]))
            .await
            .map_err(|error| error["message"].to_string())
    }
}

pub fn transaction(nonce: u64, to: Address, call: impl SolCall) -> TxEip1559 {
    TxEip1559 {
        chain_id: CHAIN_ID,
        nonce,
        gas_limit: 50_000_000,
        max_fee_per_gas: 10_000,
        max_priority_fee_per_gas: 1000,
        to: to.into(),
        input: call.abi_encode().into(),
        ..TxEip1559::default()
    }
}

pub fn terminate(id: u64) -> Fwss::terminateService_0Call {
    Fwss::terminateService_0Call {
        dataSetId: U256::from(id),
    }
}
