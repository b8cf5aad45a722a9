//! Mines the change that a control method asks for, at once and in a block of its own.
//!
//! A change that the contracts would refuse is not mined, and the caller gets the reason.

use alloy::primitives::{Address, B256};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::revert::Revert;

use crate::{chain::Transaction, contracts::Vm, sandbox::Sandbox, world::World};

/// Why the sandbox could not do what a control call asked.
#[derive(Debug, thiserror::Error)]
pub enum Refused {
    /// The set was never made, or is deleted.
    #[error("there is no data set {0}")]
    NoSuchSet(DataSetId),
    /// The contracts do not allow it.
    #[error("the contracts refuse: {0}")]
    Reverted(String),
}

impl World {
    /// Mines a transaction at once, unless it would revert.
    pub(super) fn commit(&mut self, transaction: Transaction) -> Result<B256, Refused> {
        let mut trial = self.chain.vm(self.chain.next_height(), transaction.sender);
        trial.timestamp = self.now.as_secs();
        if let Err(failure) = (transaction.code)(&mut trial) {
            let reason = match Revert::decode(&failure.data()) {
                Some(revert) => revert.to_string(),
                None => failure.to_string(),
            };
            return Err(Refused::Reverted(reason));
        }
        let hash = transaction.hash;
        self.mine_now(vec![transaction]);
        Ok(hash)
    }

    /// Mines a change that cannot fail. It is a transaction like any other, so a reorg can undo it.
    pub(crate) fn edit(&mut self, change: impl Fn(&mut Vm) + Send + Sync + 'static) {
        let transaction = self.chain.transaction(Address::ZERO, move |vm| {
            change(vm);
            Ok(())
        });
        self.mine_now(vec![transaction]);
    }
}

impl Sandbox {
    pub(crate) fn edit(&self, change: impl Fn(&mut Vm) + Send + Sync + 'static) {
        self.world().edit(change);
    }
}
