//! Control of data sets: listing them, creating them directly, and breaking or ending them.
//!
//! A method that is refused leaves the chain as it was.

use alloy::primitives::Address;
use serde::Serialize;
use slotkeeper_domain::ids::{ClientDataSetId, DataSetId, Epoch, PieceId, ProviderId};
use slotkeeper_filecoin::{contracts::Fwss, piece::PieceCid};

use super::commit::Refused;
use crate::{
    contracts::{DataSet, Ender, Metadata, Outcome, Vm},
    curio::{Curio, SetKey},
    planting::{Planting, slot_metadata},
    sandbox::Sandbox,
    world::World,
};

/// What is true of one of the payer's data sets, on chain and at its provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DataSetInfo {
    /// Its id on chain.
    pub id: DataSetId,
    /// Its provider.
    pub provider: ProviderId,
    /// Its keys and values, in the order in which they were signed.
    #[serde(with = "serde_with::As::<serde_with::Map<serde_with::Same, serde_with::Same>>")]
    pub metadata: Vec<(String, String)>,
    /// The number that its creation spent.
    pub client_id: ClientDataSetId,
    /// The block of its creation.
    pub created: Epoch,
    /// Its live pieces.
    pub pieces: Vec<(PieceId, PieceCid)>,
    /// Those of them whose removal is scheduled.
    pub removals: Vec<PieceId>,
    /// When its payments end, if it is terminated or deleted.
    pub end_epoch: Option<Epoch>,
    /// Who terminated it.
    pub ended_by: Option<Ender>,
    /// Whether the contracts have erased it.
    pub deleted: bool,
    /// Whether its provider has given up proving it.
    pub unrecoverable: bool,
    /// Whether its provider has lost track of it.
    pub forgotten: bool,
}

impl DataSetInfo {
    /// Whether it is neither terminated nor deleted, and so is being paid for.
    pub fn is_open(&self) -> bool {
        self.end_epoch.is_none()
    }

    fn new(set: &DataSet, curio: &Curio) -> Self {
        Self {
            id: set.id,
            provider: set.provider,
            metadata: set.metadata.pairs().collect(),
            client_id: ClientDataSetId(set.client_id),
            created: Epoch(set.created),
            pieces: set
                .pieces
                .iter()
                .map(|(&id, piece)| (id, piece.cid.clone()))
                .collect(),
            removals: set.removals.clone(),
            end_epoch: set.rail.end_epoch.map(Epoch),
            ended_by: set.ended_by,
            deleted: set.deleted,
            unrecoverable: curio.has_given_up(set),
            forgotten: curio.forgotten.contains(&set.into()),
        }
    }
}

impl Sandbox {
    /// Every set that the payer ever had on this chain, deleted ones too, by id.
    pub fn data_sets(&self) -> Vec<DataSetInfo> {
        let world = self.world();
        let mut sets = Vec::new();
        for set in world.chain.state().sets.values() {
            if set.payer == self.payer() {
                sets.push(DataSetInfo::new(set, &world.curios[&set.provider]));
            }
        }
        sets
    }

    /// One set, even if it is deleted.
    pub fn data_set(&self, id: DataSetId) -> Option<DataSetInfo> {
        let world = self.world();
        let set = world.chain.state().sets.get(&id)?;
        Some(DataSetInfo::new(set, &world.curios[&set.provider]))
    }

    /// The metadata that dealbot gives the set of this slot.
    pub fn slot_metadata(&self, slot: u32) -> Vec<(String, String)> {
        let version = self.shared.options.dataset_version.as_deref();
        slot_metadata(version, slot).pairs().collect()
    }

    /// Creates a set for the payer as another writer would, with a random client id and `pieces`
    /// copies of the seed.
    pub fn plant_set<K: Into<String>, V: Into<String>>(
        &self,
        provider: ProviderId,
        metadata: impl IntoIterator<Item = (K, V)>,
        pieces: usize,
    ) -> Result<DataSetId, Refused> {
        self.plant(
            self.payer(),
            provider,
            metadata.into_iter().collect(),
            pieces,
        )
    }

    /// Creates a set that looks like slot 0 but has another payer.
    pub fn plant_foreign_set(&self, provider: ProviderId) -> Result<DataSetId, Refused> {
        self.plant(
            self.shared.identities.other_payer,
            provider,
            self.slot_metadata(0).into_iter().collect(),
            1,
        )
    }

    /// Makes a set unrecoverable at its provider, while the chain still calls it live.
    pub fn break_set(&self, id: DataSetId) -> Result<(), Refused> {
        let mut world = self.world();
        let (curio, key) = provider_of(&mut world, id)?;
        curio.unrecoverable.insert(key);
        Ok(())
    }

    /// Makes its provider answer 404 for a set that is live on chain.
    pub fn forget_set(&self, id: DataSetId) -> Result<(), Refused> {
        let mut world = self.world();
        let (curio, key) = provider_of(&mut world, id)?;
        curio.forgotten.insert(key);
        Ok(())
    }

    /// Has its provider terminate a set unasked.
    pub fn provider_terminates(&self, id: DataSetId) -> Result<(), Refused> {
        self.act_on(
            id,
            |set| set.service_provider,
            move |vm| vm.terminate(id, None),
        )
    }

    /// Has the payer terminate a set directly, without spending a nonce.
    pub fn payer_terminates(&self, id: DataSetId) -> Result<(), Refused> {
        self.act_on(id, |set| set.payer, move |vm| vm.terminate(id, None))
    }

    /// Has its provider delete a set, as if the waiting period were over.
    pub fn delete_set(&self, id: DataSetId) -> Result<(), Refused> {
        self.act_on(id, |set| set.service_provider, move |vm| vm.delete(id))
    }

    /// Has its provider remove a set's scheduled pieces, without waiting for a proving period.
    pub fn process_removals(&self, id: DataSetId) -> Result<(), Refused> {
        self.act_on(
            id,
            |set| set.service_provider,
            move |vm| vm.process_removals(id),
        )
    }

    fn plant(
        &self,
        payer: Address,
        provider: ProviderId,
        metadata: Metadata,
        pieces: usize,
    ) -> Result<DataSetId, Refused> {
        let mut world = self.world();
        let transaction = world.plant(Planting {
            payer,
            provider,
            metadata,
            pieces,
            ended: false,
        });
        let hash = world.commit(transaction)?;
        let receipt = world.chain.receipt(hash).expect("it was just mined");
        let created = receipt.events::<Fwss::DataSetCreated>().next();
        let created = created.expect("it succeeded when tried on the same state");
        Ok(DataSetId(created.dataSetId.to()))
    }

    /// Mines `code` as a transaction from the address that `sender` picks from the set.
    fn act_on(
        &self,
        id: DataSetId,
        sender: fn(&DataSet) -> Address,
        code: impl Fn(&mut Vm) -> Outcome + Send + Sync + 'static,
    ) -> Result<(), Refused> {
        let mut world = self.world();
        let Some(set) = world.chain.state().live_set(id) else {
            return Err(Refused::NoSuchSet(id));
        };
        let sender = sender(set);
        let transaction = world.chain.transaction(sender, code);
        world.commit(transaction)?;
        Ok(())
    }
}

/// The provider of a live set, and the key under which it knows the set.
fn provider_of(world: &mut World, id: DataSetId) -> Result<(&mut Curio, SetKey), Refused> {
    let no_such_set = || Refused::NoSuchSet(id);
    let set = world.chain.state().live_set(id).ok_or_else(no_such_set)?;
    let curio = world
        .curios
        .get_mut(&set.provider)
        .ok_or_else(no_such_set)?;
    Ok((curio, set.into()))
}
