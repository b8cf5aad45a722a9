//! Calls, gas estimates, signed transactions and their receipts.
//!
//! A call or an estimate runs on a copy of the state and changes nothing. A signed transaction is
//! verified and goes to the pool, and has a receipt once the node has seen its block.

use std::sync::Arc;

use alloy::{
    consensus::{Transaction as _, TxEnvelope, transaction::SignerRecoverable},
    eips::{Decodable2718, Typed2718},
    primitives::{Address, B256, Bloom, Bytes, U64, U128, U256},
    rpc::types::TransactionRequest,
};
use serde_json::{Value, json};

use super::{
    context::Rpc,
    error::{Answer, Error},
    node::Software,
};
use crate::{
    chain::{Envelope, TRANSACTION_GAS, Transaction},
    contracts::{BLOCK_GAS_LIMIT, CHAIN_ID, Failure, Meter, Outcome, Vm},
};

impl Rpc<'_> {
    pub(super) fn call(&mut self, request: &TransactionRequest, height: u64) -> Answer {
        let (to, data) = target(request)?;
        let mut vm = self.chain.vm(height, request.from.unwrap_or_default());
        if self.software == Software::Forest {
            vm.block += 1;
        }
        let mut meter = Meter::new(self.node.call_gas, self.failing_entry);
        let outcome = vm.call(to, &data, &mut meter);
        self.called.extend(meter.called);
        Ok(json!(outcome?))
    }

    /// Like Lotus, it estimates on top of the sender's pending transactions.
    pub(super) fn estimate_gas(&mut self, request: &TransactionRequest) -> Answer {
        let sender = request.from.unwrap_or_default();
        let (to, data) = target(request)?;
        let value = request.value.unwrap_or_default();
        let trial = self
            .chain
            .transaction(sender, move |vm| execute(vm, to, value, &data));
        self.chain.simulate(self.chain.pool.from(sender), &trial)?;
        Ok(json!(U64::from(TRANSACTION_GAS)))
    }

    pub(super) fn send(&mut self, raw: &Bytes) -> Answer<B256> {
        let signed = decode_signed(raw)?;
        let sender = signed
            .recover_signer()
            .map_err(|_| Error::other("signature verification failed"))?;
        let hash = *signed.tx_hash();
        let to = signed.to().ok_or_else(no_deployments)?;
        let envelope = Envelope {
            to,
            kind: signed.ty(),
            nonce: signed.nonce(),
            gas_limit: signed.gas_limit(),
            fee_cap: signed.max_fee_per_gas(),
            premium: signed.priority_fee_or_price(),
        };
        let code = Arc::new(move |vm: &mut Vm| match signed.gas_limit() {
            ..TRANSACTION_GAS => Err(Failure::OutOfGas),
            _ => execute(vm, to, signed.value(), signed.input()),
        });
        let state = self.chain.state().clone();
        let transaction = Transaction {
            hash,
            sender,
            envelope: Some(envelope),
            code,
        };
        self.chain
            .pool
            .admit(&state, transaction, envelope)
            .map_err(Error::other)?;
        Ok(hash)
    }

    pub(super) fn receipt(&self, hash: B256) -> Value {
        let receipt = match self.chain.receipt(hash) {
            Some(receipt) if receipt.block <= self.latest() => receipt,
            _ => return Value::Null,
        };
        let envelope = receipt.transaction.envelope;
        let gas_used = U64::from(envelope.map_or(0, |envelope| envelope.gas_used()));
        json!({
            "transactionHash": hash,
            "transactionIndex": U64::from(receipt.index),
            "blockHash": self.chain.hash(receipt.block),
            "blockNumber": U64::from(receipt.block),
            "from": receipt.transaction.sender,
            "to": envelope.map(|envelope| envelope.to),
            "contractAddress": null,
            "type": U64::from(envelope.map_or(2, |envelope| envelope.kind)),
            "status": U64::from(receipt.succeeded),
            "gasUsed": gas_used,
            "cumulativeGasUsed": gas_used,
            "effectiveGasPrice": U128::from(receipt.gas_price),
            "logsBloom": receipt.logs.iter().collect::<Bloom>(),
            "logs": self.logs_of(receipt).collect::<Vec<_>>(),
        })
    }
}

/// Sends `value` to `to`, and calls it.
fn execute(vm: &mut Vm, to: Address, value: U256, data: &[u8]) -> Outcome {
    let sender = vm.state.wallet_mut(vm.sender);
    sender.fil = sender.fil.checked_sub(value).ok_or(Failure::EMPTY_REVERT)?;
    vm.state.wallet_mut(to).fil += value;
    let mut meter = Meter::new(BLOCK_GAS_LIMIT, None);
    vm.call(to, data, &mut meter)?;
    Ok(())
}

/// The address and the calldata of a request.
fn target(request: &TransactionRequest) -> Answer<(Address, Bytes)> {
    let to = request
        .to
        .and_then(|kind| kind.into_to())
        .ok_or_else(no_deployments)?;
    Ok((to, request.input.input().cloned().unwrap_or_default()))
}

fn no_deployments() -> Error {
    Error::other("the sandbox deploys no contracts")
}

/// Decodes a transaction, if it is of a type that Filecoin supports and not for another chain.
fn decode_signed(raw: &Bytes) -> Answer<TxEnvelope> {
    let signed = TxEnvelope::decode_2718_exact(raw)
        .map_err(|error| Error::other(format!("failed to parse transaction: {error}")))?;
    if !signed.is_legacy() && !signed.is_eip1559() {
        let message = format!("transaction type {} is not supported", signed.ty());
        return Err(Error::other(message));
    }
    if let Some(chain_id) = signed.chain_id()
        && chain_id != CHAIN_ID
    {
        return Err(Error::other(format!("invalid chain id: {chain_id}")));
    }
    Ok(signed)
}
