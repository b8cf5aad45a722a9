//! The one transaction that the payer's own key sends: `terminateService`.
//!
//! Everything else is sent by a provider, on an authorisation. This is for a set whose provider
//! will not end it. The nonce and the fees come from the outbox, which all runs share.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    primitives::{Bytes, TxHash, U64, U256},
    sol_types::SolCall,
};
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::DataSetId,
    money::outbox::{FeeMarket, GasFees, Termination},
};

use super::Chain;
use crate::{contracts::Fwss, node::NodeError, revert::RevertKind, signing::SigningKey};

/// The call with which a payer ends a set by itself.
pub fn termination_calldata(set: DataSetId) -> Bytes {
    let call = Fwss::terminateService_1Call {
        dataSetId: U256::from(set.0),
        extraData: Bytes::new(),
    };
    call.abi_encode().into()
}

/// The payer's account, with its key.
pub struct Wallet<'a> {
    chain: &'a Chain,
    key: &'a SigningKey,
}

/// A transaction that is ready for the node.
pub struct SignedTransaction {
    /// The hash that it is mined under.
    pub hash: TxHash,
    encoded: Bytes,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BlockFees {
    base_fee_per_gas: U64,
}

#[derive(Debug, Deserialize)]
struct Receipt {
    status: U64,
}

impl<'a> Wallet<'a> {
    pub(crate) fn new(chain: &'a Chain, key: &'a SigningKey) -> Self {
        Self { chain, key }
    }

    /// The wallet's nonces and a fair price.
    pub async fn market(&self) -> Result<FeeMarket, Failure> {
        let node = &self.chain.node;
        let payer = self.chain.payer;
        let (mined, next, tip, header) = tokio::try_join!(
            node.request::<U64>("eth_getTransactionCount", (payer, "latest")),
            node.request::<U64>("eth_getTransactionCount", (payer, "pending")),
            node.request::<U64>("eth_maxPriorityFeePerGas", [(); 0]),
            node.request::<BlockFees>("eth_getBlockByNumber", ("latest", false)),
        )?;
        // Twice the base fee outlasts six full blocks in a row.
        let max = header
            .base_fee_per_gas
            .saturating_mul(U64::from(2))
            .saturating_add(tip);
        Ok(FeeMarket {
            mined: mined.to(),
            next: next.to(),
            fees: GasFees {
                max: max.to(),
                tip: tip.to(),
            },
        })
    }

    /// The gas to allow for ending `set`. Fails if the wallet cannot pay for that gas.
    ///
    /// Gives `None` if the set has ended or is about to, since Lotus estimates on top of the
    /// wallet's pending transactions.
    pub async fn gas_to_terminate(
        &self,
        set: DataSetId,
        fees: GasFees,
    ) -> Result<Option<u64>, Failure> {
        let node = &self.chain.node;
        let payer = self.chain.payer;
        let balance: U256 = node.request("eth_getBalance", (payer, "latest")).await?;
        let no_fil = Failure::new(
            Reason::PayerFunds,
            format!("the payer {payer} has too little FIL to end set {set}"),
        );
        // Lotus refuses to estimate for an account that has never been funded.
        if balance.is_zero() {
            return Err(no_fil);
        }
        let call = json!({
            "from": payer,
            "to": self.chain.network.fwss,
            "data": termination_calldata(set),
        });
        let gas = match node.request::<U64>("eth_estimateGas", (call,)).await {
            // A fifth more, for what changes between the estimate and the block.
            Ok(gas) => gas.to::<u64>().saturating_add(gas.to::<u64>() / 5),
            Err(NodeError::Reverted(revert)) => {
                let ended = matches!(
                    revert.kind(),
                    RevertKind::AlreadyTerminated | RevertKind::NotLive
                );
                return if ended {
                    Ok(None)
                } else {
                    Err(Failure::new(Reason::PayerKey, revert))
                };
            }
            Err(error) => return Err(error.into()),
        };
        if balance < U256::from(gas) * U256::from(fees.max) {
            Err(no_fil)
        } else {
            Ok(Some(gas))
        }
    }

    /// Signs the transaction that `termination` describes.
    pub async fn sign(&self, termination: &Termination) -> Result<SignedTransaction, Failure> {
        let transaction = TxEip1559 {
            chain_id: self.chain.network.chain_id,
            nonce: termination.nonce,
            gas_limit: termination.gas,
            max_fee_per_gas: termination.fees.max.into(),
            max_priority_fee_per_gas: termination.fees.tip.into(),
            to: self.chain.network.fwss.into(),
            input: termination_calldata(termination.set),
            ..TxEip1559::default()
        };
        let signature = self.key.sign(transaction.signature_hash()).await?;
        let envelope = TxEnvelope::from(transaction.into_signed(signature));
        Ok(SignedTransaction {
            hash: *envelope.tx_hash(),
            encoded: envelope.encoded_2718().into(),
        })
    }

    /// Hands `transaction` to the node. A refusal can mean that it is there already, or mined.
    pub async fn broadcast(&self, transaction: &SignedTransaction) -> Result<(), NodeError> {
        let node = &self.chain.node;
        let params = (transaction.encoded.clone(),);
        node.request::<TxHash>("eth_sendRawTransaction", params)
            .await?;
        Ok(())
    }

    /// Whether there is a receipt that shows this transaction to have succeeded.
    pub async fn succeeded(&self, hash: TxHash) -> bool {
        let node = &self.chain.node;
        let receipt = node
            .request::<Option<Receipt>>("eth_getTransactionReceipt", (hash,))
            .await;
        matches!(receipt, Ok(Some(Receipt { status })) if !status.is_zero())
    }
}
