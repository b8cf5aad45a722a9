//! The getters of FWSS's view contract.
//!
//! None reverts. For a set that is unknown or deleted they return zeros, as Solidity mappings do.

use alloy::{
    primitives::{Address, Bytes, U256},
    sol_types::SolValue,
};
use imbl::Vector;
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::contracts::View::{DataSetInfoView, ViewCalls};

use crate::contracts::{
    data_set::DataSet,
    proving::CHALLENGES_PER_PROOF,
    solidity::{encode, set_id, word},
    state::State,
    vm::Vm,
};

impl Vm {
    /// `view` is the address that was called. Each view has its own prices.
    pub(super) fn call_view(&self, view: Address, call: ViewCalls) -> Bytes {
        let state = &self.state;
        let sets_of = |payer| state.sets_by_payer.get(&payer).cloned().unwrap_or_default();
        let set = |id| state.live_set(set_id(id));
        let metadata = |id| set(id).map(|set| set.metadata.clone()).unwrap_or_default();
        let proving = |id| set(id).map(|set| set.proving.clone()).unwrap_or_default();
        match call {
            ViewCalls::getApprovedProviders(call) => {
                encode(page(&state.approved, call.offset, call.limit, |id| id.0))
            }
            ViewCalls::isProviderApproved(call) => {
                let id = ProviderId(call.providerId.saturating_to());
                encode(state.approved.contains(&id))
            }
            ViewCalls::getClientDataSets(call) => {
                let info = |id: &DataSetId| state.info(word(id.0));
                encode(page(&sets_of(call.client), call.offset, call.limit, info))
            }
            ViewCalls::clientDataSets(call) => {
                let ids = sets_of(call.payer);
                encode(page(&ids, call.offset, call.limit, |id| id.0))
            }
            ViewCalls::getClientDataSetsLength(call) => {
                encode(U256::from(sets_of(call.payer).len()))
            }
            ViewCalls::getDataSet(call) => encode(state.info(call.dataSetId)),
            ViewCalls::getAllDataSetMetadata(call) => {
                let metadata = metadata(call.dataSetId);
                let columns = (metadata.keys.clone(), metadata.values.clone());
                columns.abi_encode_params().into()
            }
            ViewCalls::getDataSetMetadata(call) => {
                let value = metadata(call.dataSetId).get(&call.key).map(str::to_owned);
                let output = (value.is_some(), value.unwrap_or_default());
                output.abi_encode_params().into()
            }
            ViewCalls::clientNonces(call) => {
                let record = state.client_nonces.get(&(call.payer, call.nonce));
                encode(record.copied().unwrap_or_default())
            }
            ViewCalls::getPriceList(_) => state.views[&view].abi_encode().into(),
            ViewCalls::provingActivationEpoch(call) => {
                encode(proving(call.dataSetId).activation.unwrap_or(0))
            }
            ViewCalls::provingDeadline(call) => {
                encode(proving(call.dataSetId).deadline.unwrap_or(0))
            }
            ViewCalls::provenThisPeriod(call) => encode(proving(call.dataSetId).proven_this_period),
            ViewCalls::provenPeriods(call) => {
                let period: u64 = call.periodId.saturating_to();
                encode(proving(call.dataSetId).proven_periods.contains(&period))
            }
            ViewCalls::getPDPConfig(_) => self.pdp_config(),
        }
    }

    fn pdp_config(&self) -> Bytes {
        let period = self.state.proving_period;
        let window = self.state.challenge_window();
        let first_window_opens = self.block + period - window;
        encode((period, window, CHALLENGES_PER_PROOF, first_window_opens))
    }
}

impl State {
    fn info(&self, id: U256) -> DataSetInfoView {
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

/// A page of one of the view's lists, where a limit of 0 means no limit.
fn page<T: Clone, U>(
    list: &Vector<T>,
    offset: U256,
    limit: U256,
    read: impl Fn(&T) -> U,
) -> Vec<U> {
    let limit = if limit.is_zero() {
        usize::MAX
    } else {
        limit.saturating_to()
    };
    let offset = offset.saturating_to::<usize>().min(list.len());
    list.skip(offset).iter().take(limit).map(read).collect()
}
