//! The payer's *surplus* sets: those that are billed and fill no slot.
//!
//! They are only ever reported, each with its reason, and an operator decides whether to retire
//! them. The set that fills a slot is never among them.

use std::collections::BTreeMap;

use alloy_primitives::Address;

use super::{
    data_set::{Metadata, WalletSet, occupant},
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

/// The wanted slot that `set` is for, or why there is none.
fn slot_of(
    set: &WalletSet,
    provider: Option<&Provider>,
    settings: &Settings,
    controls: &Controls,
) -> Result<SlotIndex, SurplusReason> {
    let Some(SlotLabel { version, index }) = SlotLabel::of(&set.metadata) else {
        return Err(SurplusReason::NoSlot(describe_metadata(&set.metadata)));
    };
    let Some(provider) = provider.filter(|provider| provider.id == set.provider_id) else {
        return Err(SurplusReason::OldProviderId(set.provider_id));
    };
    if version != settings.dataset_version {
        return Err(SurplusReason::OtherVersion(version));
    }
    if index.0 >= settings.slot_count {
        return Err(SurplusReason::BeyondCount(index));
    }
    if controls.blocks(provider.address) {
        return Err(SurplusReason::Blocked);
    }
    if let Some(exclusion) = provider.exclusion(settings) {
        return Err(SurplusReason::Excluded(exclusion));
    }
    Ok(index)
}

/// Says what is wrong if `sets` would fill slots but for their version, and none has the configured
/// one.
///
/// That is what a mistyped `DEALBOT_DATASET_VERSION` looks like, and acting on it would pay for a
/// second fleet.
pub fn version_mismatch(sets: &[WalletSet], slots: Slots) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for set in sets {
        if let Some(label) = SlotLabel::of(&set.metadata)
            && label.index.0 < slots.count
        {
            *counts.entry(label.version).or_default() += 1;
        }
    }
    if counts.contains_key(&slots.version.map(str::to_owned)) {
        return None;
    }
    let (found, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    Some(format!(
        "the wallet has {count} sets with {}, and none with {}. \
         Correct DEALBOT_DATASET_VERSION to adopt them, or keep it to pay for new ones",
        describe_version(found.as_deref()),
        describe_version(slots.version),
    ))
}

fn describe_version(version: Option<&str>) -> String {
    match version {
        Some(version) => format!("dealbotDataSetVersion {version:?}"),
        None => "no dealbotDataSetVersion".to_owned(),
    }
}

fn describe_metadata(metadata: &Metadata) -> String {
    let entries: Vec<_> = metadata
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    format!("{{{}}}", entries.join(", "))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::{SurplusReason::*, *};
    use crate::{fleet::provider::one_per_address, testing::seeded};

    fn surplus_under(settings: &str, sets: &[WalletSet]) -> BTreeMap<u64, SurplusReason> {
        let providers = one_per_address(vec![Provider::example(1)]);
        let found = surplus(
            sets,
            &providers,
            &Settings::example(settings),
            &Controls::default(),
        );
        found
            .into_iter()
            .map(|(set, reason)| (set.id.0, reason))
            .collect()
    }

    #[test]
    fn a_set_that_fills_no_slot_is_listed_with_the_reason() {
        let sets = [
            WalletSet::example(1, 0),
            WalletSet::example(2, 0),
            WalletSet::example(3, 1),
            WalletSet {
                provider_id: ProviderId(8),
                ..WalletSet::example(4, 0)
            },
            WalletSet {
                metadata: vec![("a".into(), "b".into())],
                ..WalletSet::example(5, 0)
            },
        ];
        let expected = [
            (2, Duplicate(SlotIndex(0), DataSetId(1))),
            (3, BeyondCount(SlotIndex(1))),
            (4, OldProviderId(ProviderId(8))),
            (5, NoSlot("{a=b}".into())),
        ];
        assert_eq!(surplus_under("", &sets), expected.into());
        assert_eq!(
            surplus_under("DEALBOT_DATASET_VERSION=v2", &sets)[&1],
            OtherVersion(None)
        );
        assert_eq!(
            surplus_under("BLOCKED_SP_IDS=1", &sets)[&1],
            Excluded(Exclusion::Blocklisted)
        );
    }

    #[test]
    fn a_version_looks_mistyped_only_while_the_wallet_has_other_slots_and_none_of_its_own() {
        let slots = Slots {
            version: Some("v2"),
            count: 1,
        };
        assert_eq!(version_mismatch(&[], slots), None);
        let mut sets = vec![WalletSet::example(1, 0), WalletSet::example(2, 0)];
        let warning = version_mismatch(&sets, slots).unwrap();
        assert!(
            warning.contains("2 sets with no dealbotDataSetVersion"),
            "{warning}"
        );
        sets[1].metadata = slots.label(SlotIndex(0)).metadata();
        assert_eq!(version_mismatch(&sets, slots), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn retiring_all_surplus_leaves_one_set_in_each_wanted_slot_that_had_any(
            slots in vec(0..5_u32, 0..12),
        ) {
            let numbered = || (1..).zip(slots.iter().copied());
            let sets = Vec::from_iter(numbered().map(|(id, slot)| WalletSet::example(id, slot)));
            let retired = surplus_under("MIN_NUM_DATASETS_FOR_CHECKS=3", &sets);
            let kept = numbered().filter(|(id, _)| !retired.contains_key(id));
            let mut filled = Vec::from_iter(kept.map(|(_, slot)| slot));
            filled.sort();
            prop_assert_eq!(filled, Vec::from_iter((0..3).filter(|slot| slots.contains(slot))));
        }
    }
}
