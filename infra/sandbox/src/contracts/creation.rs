//! Creating a data set.
//!
//! A registered provider sends the payer's signed request. The set takes the next id, starting at
//! 1, and gets a rail with a full reserve. It has no rate until it has a piece.

use std::sync::Arc;

use alloy::{
    primitives::{Address, Bytes, U256},
    sol_types::SolValue,
};
use imbl::OrdMap;
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss, PdpVerifier},
    signing::CreateDataSet,
};

use super::{
    addresses::{FWSS, VERIFIER},
    authorization::{Consent, Permission, check_extra_data},
    data_set::{DataSet, Proving, Rail},
    failure::{Failure, Outcome},
    metadata::Metadata,
    solidity::word,
    version::FwssVersion,
    vm::Vm,
};

const MAX_KEYS: usize = 10;

/// A payer's request for a data set.
#[derive(Clone)]
pub struct Creation {
    pub payer: Address,
    pub client_id: U256,
    pub metadata: Metadata,
    pub consent: Consent,
}

impl Creation {
    pub fn decode(extra_data: &[u8], fwss: FwssVersion) -> Outcome<Self> {
        check_extra_data(extra_data, fwss.max_creation_bytes())?;
        let (payer, client_id, keys, values, signature) =
            <(Address, U256, Vec<String>, Vec<String>, Bytes)>::abi_decode_params(extra_data)
                .map_err(|_| Failure::EMPTY_REVERT)?;
        Ok(Self {
            payer,
            client_id,
            metadata: Metadata { keys, values },
            consent: Consent::Signature(signature),
        })
    }
}

impl Vm {
    /// Creates an empty set at the provider that is the sender.
    pub fn create(&mut self, creation: Creation) -> Outcome<DataSetId> {
        let Some(&provider) = self.state.provider_ids.get(&self.sender) else {
            return Err(Errors::ProviderNotRegistered {
                provider: self.sender,
            }
            .into());
        };
        let prices = self.state.prices();
        let mut set = self.empty_set(provider, &creation);
        let id = set.id;

        self.spend_nonce(set.payer, set.client_id, word(id.0))?;
        let message = CreateDataSet {
            clientDataSetId: set.client_id,
            payee: set.payee,
            metadata: set.metadata.entries(),
        };
        self.verify(set.payer, &creation.consent, Permission::Create, &message)?;
        set.metadata.check(id, MAX_KEYS)?;
        self.check_payer(set.payer, &prices)?;

        let period = prices.lockups.defaultLockupPeriod;
        self.modify_lockup(&mut set, period, prices.lockups.lifecycleReserveTarget)?;
        self.emit_created(&set);
        let state = &mut self.state;
        state
            .sets_by_payer
            .entry(set.payer)
            .or_default()
            .push_back(id);
        state
            .sets_by_provider
            .entry(provider)
            .or_default()
            .push_back(id);
        state.save(set);
        Ok(id)
    }

    /// The record of the next set. It is not yet saved.
    fn empty_set(&self, provider: ProviderId, creation: &Creation) -> DataSet {
        DataSet {
            id: DataSetId(self.state.sets.len() as u64 + 1),
            payer: creation.payer,
            payee: self.state.registrations[&provider].payee,
            provider,
            service_provider: self.sender,
            client_id: creation.client_id,
            metadata: Arc::new(creation.metadata.clone()),
            created: self.block,
            pieces: OrdMap::new(),
            next_piece: 0,
            leaves: 0,
            removals: Vec::new(),
            rail: Rail::default(),
            pending_fees: self.state.prices().fees.createDataSetFee,
            proving: Proving {
                last_proven: self.block,
                ..Proving::default()
            },
            ended_by: None,
            deleted: false,
        }
    }

    fn emit_created(&mut self, set: &DataSet) {
        let created = Fwss::DataSetCreated {
            dataSetId: word(set.id.0),
            providerId: word(set.provider.0),
            pdpRailId: word(set.id.0),
            cacheMissRailId: U256::ZERO,
            cdnRailId: U256::ZERO,
            payer: set.payer,
            serviceProvider: set.service_provider,
            payee: set.payee,
            metadataKeys: set.metadata.keys.clone(),
            metadataValues: set.metadata.values.clone(),
        };
        self.emit(FWSS, &created);
        let created = PdpVerifier::DataSetCreated {
            setId: word(set.id.0),
            storageProvider: set.service_provider,
        };
        self.emit(VERIFIER, &created);
    }
}
