//! One data set, as FWSS, PDPVerifier and Filecoin Pay know it together.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use imbl::OrdMap;
use slotkeeper_domain::ids::{DataSetId, PieceId, ProviderId};
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss, View::DataSetInfoView},
    piece::PieceCid,
};

use super::{Metadata, Outcome, State, Vm, addresses, pay::Rail, prices, proving::Proving, word};

/// Its rail has the same id as the set, since the sandbox has no other rails.
#[derive(Clone)]
pub struct DataSet {
    pub id: DataSetId,
    pub payer: Address,
    pub payee: Address,
    pub provider: ProviderId,
    pub service_provider: Address,
    pub client_id: U256,
    pub metadata: Arc<Metadata>,
    pub created: u64,
    pub pieces: OrdMap<PieceId, Arc<Piece>>,
    pub next_piece: u64,
    pub leaves: u64,
    pub removals: Vec<PieceId>,
    pub rail: Rail,
    /// Fees that the next change of rate will take from the reserve.
    pub pending_fees: U256,
    pub proving: Proving,
    pub ended_by: Option<Ender>,
    pub deleted: bool,
}

pub struct Piece {
    pub cid: PieceCid,
    pub added: u64,
}

/// Who terminated a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ender {
    /// The payer, with a transaction of its own.
    Payer,
    /// The provider, relaying a signature of the payer or its session key.
    Relay,
    /// The provider, unasked.
    Provider,
}

impl State {
    /// A set that is not deleted. It may be terminated.
    pub fn live_set(&self, id: DataSetId) -> Option<&DataSet> {
        self.sets
            .get(&id)
            .map(Arc::as_ref)
            .filter(|set| !set.deleted)
    }

    /// Every set that a provider ever had.
    pub fn sets_at(&self, provider: ProviderId) -> impl Iterator<Item = &DataSet> {
        self.sets_by_provider
            .get(&provider)
            .into_iter()
            .flatten()
            .map(|id| self.sets[id].as_ref())
    }

    pub(super) fn require_live(&self, id: DataSetId) -> Outcome<&DataSet> {
        self.live_set(id)
            .ok_or_else(|| Errors::DataSetNotLive {}.into())
    }

    pub(super) fn save(&mut self, set: DataSet) {
        self.sets.insert(set.id, Arc::new(set));
    }

    pub(super) fn info(&self, id: U256) -> DataSetInfoView {
        let set = self.live_set(DataSetId(id.saturating_to()));
        let number = |read: fn(&DataSet) -> U256| set.map(read).unwrap_or_default();
        let address = |read: fn(&DataSet) -> Address| set.map(read).unwrap_or_default();
        DataSetInfoView {
            pdpRailId: number(|set| word(set.id.0)),
            cacheMissRailId: U256::ZERO,
            cdnRailId: U256::ZERO,
            payer: address(|set| set.payer),
            payee: address(|set| set.payee),
            serviceProvider: address(|set| set.service_provider),
            commissionBps: U256::ZERO,
            clientDataSetId: number(|set| set.client_id),
            pdpEndEpoch: number(|set| word(set.rail.end_epoch.unwrap_or(0))),
            providerId: number(|set| word(set.provider.0)),
            pendingOneTimePayments: number(|set| set.pending_fees).saturating_to(),
            lifecycleReserveBalance: number(|set| set.rail.reserve).saturating_to(),
            dataSetId: id,
        }
    }
}

impl Vm {
    /// Refills the reserve if the pending fees would leave too little of it.
    pub(super) fn replenish(&mut self, set: &mut DataSet) -> Outcome {
        let lockups = &self.state.prices().lockups;
        if set.rail.end_epoch.is_some()
            || set.rail.reserve >= set.pending_fees + lockups.replenishThreshold
        {
            return Ok(());
        }
        self.modify_lockup(
            set,
            lockups.defaultLockupPeriod,
            lockups.lifecycleReserveTarget + set.pending_fees,
        )
    }

    /// Prices the set at its present size, and takes the pending fees.
    pub(super) fn charge(&mut self, set: &mut DataSet) -> Outcome {
        let rate = prices::storage_rate(&self.state.prices().rates, set.leaves);
        let fees = std::mem::take(&mut set.pending_fees).min(set.rail.reserve);
        self.modify_payment(set, rate, fees)?;
        let id = word(set.id.0);
        self.emit(
            addresses::FWSS,
            &Fwss::RailRateUpdated {
                dataSetId: id,
                railId: id,
                newRate: rate,
            },
        );
        Ok(())
    }
}
