//! How a provider sends a transaction, and what it knows of the result.
//!
//! It sends only what passes its gas estimate. Its [`Sending`] behaviour then decides whether the
//! transaction is mined, waits, reverts or is lost.

use std::sync::Arc;

use alloy::primitives::B256;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::Fwss;

use super::{
    behaviour::Sending,
    daemon::Daemon,
    records::{Purpose, Sent},
};
use crate::{
    chain::Receipt,
    contracts::{Failure, Outcome, Vm},
};

/// What has become of a transaction, as far as its provider knows.
pub(super) enum TxStatus<'a> {
    Pending,
    Confirmed(&'a Receipt),
    Failed,
    Reorged,
}

impl TxStatus<'_> {
    /// Whether it succeeded, or `None` while it is pending.
    pub(super) fn ok(&self) -> Option<bool> {
        match self {
            Self::Pending => None,
            Self::Confirmed(receipt) => Some(receipt.succeeded),
            Self::Failed | Self::Reorged => Some(false),
        }
    }

    pub(super) fn status(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Confirmed(_) => "confirmed",
            Self::Failed => "failed",
            Self::Reorged => "reorged",
        }
    }

    pub(super) fn created_set(&self) -> Option<DataSetId> {
        let Self::Confirmed(receipt) = self else {
            return None;
        };
        let created = receipt.events::<Fwss::DataSetCreated>().next()?;
        Some(DataSetId(created.dataSetId.to()))
    }

    pub(super) fn added_pieces(&self) -> Vec<u64> {
        let Self::Confirmed(receipt) = self else {
            return Vec::new();
        };
        receipt
            .events::<Fwss::PieceAdded>()
            .map(|event| event.pieceId.to())
            .collect()
    }
}

impl Daemon<'_> {
    /// Estimates gas, and sends nothing if the call would revert.
    pub(super) fn send(
        &mut self,
        purpose: Purpose,
        code: impl Fn(&mut Vm) -> Outcome + Send + Sync + 'static,
    ) -> Outcome<B256> {
        let sending = self.curio.behaviour.sending;
        let mut transaction = self.chain.transaction(self.curio.address, code);
        let mut earlier: Vec<_> = self.chain.pool.from(self.curio.address).collect();
        if sending == Sending::Stuck {
            earlier.extend(&self.curio.held);
        }
        self.chain.simulate(earlier.into_iter(), &transaction)?;

        let hash = transaction.hash;
        let lost = sending == Sending::Lost;
        self.curio.sent.insert(hash, Sent { purpose, lost });
        match sending {
            Sending::Prompt => self.chain.pool.transactions.push(transaction),
            Sending::Held | Sending::Stuck => self.curio.held.push(transaction),
            Sending::Reverted => {
                transaction.code = Arc::new(|_| Err(Failure::OutOfGas));
                self.chain.pool.transactions.push(transaction);
            }
            Sending::Lost => {}
        }
        Ok(hash)
    }

    /// Takes up whatever its earlier behaviour left waiting.
    pub fn resume(&mut self) {
        if self.curio.behaviour.sending == Sending::Prompt {
            self.chain.pool.transactions.append(&mut self.curio.held);
        }
        self.relay_terminations();
    }

    pub(super) fn tx_status(&self, hash: B256) -> TxStatus<'_> {
        let held = self.curio.held.iter().any(|held| held.hash == hash);
        if held || self.chain.pool.contains(hash) || self.curio.behaviour.misses_receipts {
            return TxStatus::Pending;
        }
        let lost = self.curio.sent.get(&hash).is_some_and(|sent| sent.lost);
        match self.chain.receipt(hash) {
            Some(receipt) => TxStatus::Confirmed(receipt),
            None if lost => TxStatus::Failed,
            None => TxStatus::Reorged,
        }
    }
}
