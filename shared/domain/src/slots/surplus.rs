//! The payer's sets that are billed and fill no slot.

use std::collections::BTreeMap;

use alloy_primitives::Address;

use super::{
    data_set::{WalletSet, occupant},
    label::{SlotLabel, Slots},
};
use crate::{
    fleet::{
        controls::Controls,
        provider::{Exclusion, Provider},
    },
    ids::{DataSetId, ProviderId, SlotIndex},
    settings::Settings,
};

/// Why a set is surplus.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum SurplusReason {
    /// Its metadata is no slot's.
    #[display("its metadata is no slot's: {_0}")]
    NoSlot(String),
    /// It has another `dealbotDataSetVersion`.
    #[display("it has {}", describe_version(_0.as_deref()))]
    OtherVersion(Option<String>),
    /// Its slot is beyond the configured count.
    #[display("slot {_0} is beyond MIN_NUM_DATASETS_FOR_CHECKS")]
    BeyondCount(SlotIndex),
    /// Its provider has registered again under another id, or is not listed.
    #[display("provider id {_0} is no longer in use")]
    OldProviderId(ProviderId),
    /// Its provider gets no jobs.
    #[display("its provider gets no jobs: {_0}")]
    Excluded(Exclusion),
    /// An operator has blocked its provider.
    #[display("its provider is blocked")]
    Blocked,
    /// Another set fills its slot.
    #[display("set {_1} fills slot {_0}")]
    Duplicate(SlotIndex, DataSetId),
}

/// Finds the surplus among `sets`, which must include every unended set at their providers.
pub fn surplus<'a>(
    sets: &'a [WalletSet],
    providers: &BTreeMap<Address, Provider>,
    settings: &Settings,
    controls: &Controls,
) -> Vec<(&'a WalletSet, SurplusReason)> {
    let mut surplus = Vec::new();
    let mut by_slot = BTreeMap::<_, Vec<_>>::new();
    for set in sets {
        match slot_of(set, providers.get(&set.provider), settings, controls) {
            Ok(slot) => by_slot.entry((set.provider, slot)).or_default().push(set),
            Err(reason) => surplus.push((set, reason)),
        }
    }
    for ((_, slot), rivals) in by_slot {
        let Some(occupant) = occupant(rivals.iter().copied()) else {
            continue;
        };
        let others = rivals.into_iter().filter(|set| set.id != occupant.id);
        surplus.extend(others.map(|set| (set, SurplusReason::Duplicate(slot, occupant.id))));
    }
    surplus.sort_by_key(|(set, _)| set.id);
    surplus
}

fn slot_of(
    set: &WalletSet,
    provider: Option<&Provider>,
    settings: &Settings,
    controls: &Controls,
) -> Result<SlotIndex, SurplusReason> {
    let Some(SlotLabel { version, index }) = SlotLabel::of(&set.metadata) else {
        let entries: Vec<_> = set
            .metadata
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        return Err(SurplusReason::NoSlot(format!("{{{}}}", entries.join(", "))));
    };
    let provider = provider
        .filter(|it| it.id == set.provider_id)
        .ok_or(SurplusReason::OldProviderId(set.provider_id))?;
    match provider.exclusion(settings) {
        _ if version != settings.dataset_version => Err(SurplusReason::OtherVersion(version)),
        _ if index.0 >= settings.slot_count => Err(SurplusReason::BeyondCount(index)),
        _ if controls.blocks(provider.address) => Err(SurplusReason::Blocked),
        Some(exclusion) => Err(SurplusReason::Excluded(exclusion)),
        None => Ok(index),
    }
}

/// Says what is wrong if `sets` would fill slots but for their version, and none has the configured one.
///
/// That is what a mistyped `DEALBOT_DATASET_VERSION` looks like, and acting on it would pay for a second fleet.
pub fn version_mismatch(sets: &[WalletSet], slots: Slots) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for label in sets
        .iter()
        .filter_map(|set| SlotLabel::of(&set.metadata))
        .filter(|it| it.index.0 < slots.count)
    {
        *counts.entry(label.version).or_default() += 1;
    }
    if counts.contains_key(&slots.version.map(str::to_owned)) {
        return None;
    }
    let (found, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    Some(format!(
        "the wallet has {count} sets with {}, and none with {}. Correct DEALBOT_DATASET_VERSION to adopt them, or \
         keep it to pay for new ones",
        describe_version(found.as_deref()),
        describe_version(slots.version),
    ))
}

fn describe_version(version: Option<&str>) -> String {
    version.map_or_else(
        || "no dealbotDataSetVersion".to_owned(),
        |it| format!("dealbotDataSetVersion {it:?}"),
    )
}
