//! The one transaction that the payer's own key sends: `terminateService`.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    primitives::{Bytes, TxHash, U64, U256},
    signers::{SignerSync, local::PrivateKeySigner},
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
use crate::{contracts::Fwss, node::NodeError, revert::RevertKind};

/// The call with which a payer ends a set by itself.
pub fn termination_calldata(set: DataSetId) -> Bytes {
    Fwss::terminateService_1Call {
        dataSetId: U256::from(set.0),
        extraData: Bytes::new(),
    }
    .abi_encode()
    .into()
}

/// The payer's account, with its key.
pub struct Wallet<'a> {
    chain: &'a Chain,
    key: &'a PrivateKeySigner,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    base_fee_per_gas: U64,
}

#[derive(Debug, Deserialize)]
struct Receipt {
    status: U64,
}

impl<'a> Wallet<'a> {
    pub(crate) fn new(chain: &'a Chain, key: &'a PrivateKeySigner) -> Self {
        Self { chain, key }
    }

    /// The wallet's nonces and a fair price.
    pub async fn market(&self) -> Result<FeeMarket, Failure> {
        let (node, payer) = (&self.chain.node, self.chain.payer);
        let (mined, next, tip, header) = tokio::try_join!(
            node.request::<U64>("eth_getTransactionCount", (payer, "latest")),
            node.request::<U64>("eth_getTransactionCount", (payer, "pending")),
            node.request::<U64>("eth_maxPriorityFeePerGas", [(); 0]),
            node.request::<Header>("eth_getBlockByNumber", ("latest", false)),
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

    /// The gas to allow for ending `set`, or `None` if it has ended or is about to: Lotus estimates on top of the
    /// wallet's pending transactions. Fails if the wallet cannot pay for that gas.
    pub async fn gas_to_terminate(
        &self,
        set: DataSetId,
        fees: GasFees,
    ) -> Result<Option<u64>, Failure> {
        let (node, payer) = (&self.chain.node, self.chain.payer);
        let balance: U256 = node.request("eth_getBalance", (payer, "latest")).await?;
        let no_fil = Failure::new(
            Reason::PayerFunds,
            format!("the payer {payer} has too little FIL to end set {set}"),
        );
        // Lotus refuses to estimate for an account that has never been funded.
        if balance.is_zero() {
            return Err(no_fil);
        }
        let call = json!({"from": payer, "to": self.chain.network.fwss, "data": termination_calldata(set)});
        let gas = match node.request::<U64>("eth_estimateGas", (call,)).await {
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

    /// The hash that `termination` is mined under.
    pub fn hash(&self, termination: &Termination) -> TxHash {
        *self.sign(termination).tx_hash()
    }

    /// Hands `termination` to the node. A refusal can mean that it is there already, or mined.
    pub async fn broadcast(&self, termination: &Termination) -> Result<(), NodeError> {
        let raw = Bytes::from(self.sign(termination).encoded_2718());
        self.chain
            .node
            .request::<TxHash>("eth_sendRawTransaction", (raw,))
            .await
            .map(drop)
    }

    /// Whether there is a receipt that shows this transaction to have succeeded.
    pub async fn succeeded(&self, hash: TxHash) -> bool {
        let receipt = self
            .chain
            .node
            .request::<Option<Receipt>>("eth_getTransactionReceipt", (hash,))
            .await;
        matches!(receipt, Ok(Some(Receipt { status })) if !status.is_zero())
    }

    fn sign(
        &self,
        &Termination {
            nonce,
            set,
            gas,
            fees,
            ..
        }: &Termination,
    ) -> TxEnvelope {
        let transaction = TxEip1559 {
            chain_id: self.chain.network.chain_id,
            nonce,
            gas_limit: gas,
            max_fee_per_gas: fees.max.into(),
            max_priority_fee_per_gas: fees.tip.into(),
            to: self.chain.network.fwss.into(),
            input: termination_calldata(set),
            ..TxEip1559::default()
        };
        let signature = self
            .key
            .sign_hash_sync(&transaction.signature_hash())
            .expect("a local key signs any hash");
        transaction.into_signed(signature).into()
    }
}
