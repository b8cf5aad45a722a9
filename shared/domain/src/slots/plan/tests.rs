//! The planner's promises, as docs/guarantees.md states them.

use alloy_primitives::U256;
use proptest::prelude::*;

use super::*;
use crate::{
    failure::Reason,
    ids::{DataSetId, Epoch},
    money::{caps::Capped, intent::Intent},
    settings::Layer,
    testing::seeded,
    time::{DAY, MINUTE},
};

const SET: DataSetId = DataSetId(7);
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A provider with caps of 2 for itself and 5 for the fleet.
#[derive(Default)]
struct Case {
    slots: SlotsState,
    provider: Spending,
    fleet: Spending,
    payer_is_short: bool,
}

impl Case {
    fn plan(&self, conditions: &[Condition]) -> Plan {
        let pairs = "NETWORK=calibration \
                     WALLET_ADDRESS=0x00000000000000000000000000000000000000aa \
                     MAX_CREATIONS_PER_SP_PER_DAY=2 MAX_CREATIONS_PER_DAY=5";
        let layer = Layer::from_pairs("the test", pairs).unwrap();
        let settings = Settings::load(&[layer]).unwrap().settings;
        let limits = Limits {
            settings: &settings,
            slots: &self.slots,
            provider: &self.provider,
            fleet: &self.fleet,
            now: NOW,
        };
        // With no candidates, every dead set has ended already.
        let observation = Observation {
            epoch: Epoch(100),
            candidates: Vec::new(),
        };
        let check_payer = |_| {
            if self.payer_is_short {
                return Err(Failure::new(Reason::PayerFunds, "no funds"));
            }
            Ok(())
        };
        let options = options(conditions, &observation, limits, check_payer);
        choose(options, &self.slots.records)
    }

    fn fail(&mut self, slot: u32, times: u32, at: Timestamp) {
        let record = self.slots.record_mut(SlotIndex(slot));
        record.failures = times;
        record.attempted_at = Some(at);
    }
}

fn create(slot: u32) -> Plan {
    Plan::Act(Action::Create(SlotIndex(slot)))
}

fn blocked_by(cap: CapReached) -> Plan {
    Plan::Blocked(SlotIndex(0), Obstacle::Cap(cap))
}

#[test]
fn each_cap_allows_exactly_its_number() {
    let mut case = Case::default();
    case.provider.add(Capped::Creations, 1, NOW);
    case.fleet.add(Capped::Creations, 4, NOW);
    assert_eq!(case.plan(&[Condition::Missing]), create(0));

    case.fleet.add(Capped::Creations, 1, NOW);
    let fleet = blocked_by(CapReached::Fleet(Capped::Creations));
    assert_eq!(case.plan(&[Condition::Missing]), fleet);

    case.provider.add(Capped::Creations, 1, NOW);
    let provider = blocked_by(CapReached::Provider(Capped::Creations));
    assert_eq!(case.plan(&[Condition::Missing]), provider);
}

#[test]
fn an_action_that_was_signed_before_passes_a_full_cap() {
    let mut case = Case::default();
    case.provider.add(Capped::Creations, 2, NOW);
    case.slots.record_mut(SlotIndex(1)).intent = Some(Intent {
        action: Action::Create(SlotIndex(1)),
        number: U256::ONE,
        since: NOW,
        under_way: true,
    });
    assert_eq!(case.plan(&[Condition::Missing; 2]), create(1));
}

#[test]
fn slots_that_keep_failing_come_last_and_take_turns() {
    let mut case = Case::default();
    case.fail(0, 1, NOW);
    assert_eq!(case.plan(&[Condition::Missing; 2]), create(0));
    case.fail(0, 2, NOW);
    assert_eq!(case.plan(&[Condition::Missing; 2]), create(1));
    case.fail(1, 2, NOW + MINUTE);
    assert_eq!(case.plan(&[Condition::Missing; 2]), create(0));
}

#[test]
fn losses_on_three_days_pause_creation_but_not_seeding() {
    let mut case = Case::default();
    for days_ago in [2, 1, 0] {
        let set = DataSetId(days_ago.into());
        case.slots
            .losses
            .note(set, SlotIndex(0), NOW - DAY * days_ago);
    }
    let paused = case.plan(&[Condition::Missing]);
    assert!(matches!(paused, Plan::Blocked(_, Obstacle::Losses(_))));
    let seed = Plan::Act(Action::Seed(SlotIndex(1), SET));
    assert_eq!(
        case.plan(&[Condition::Missing, Condition::Empty(SET)]),
        seed
    );
}

#[test]
fn a_short_payer_is_reported_before_a_wait_and_does_not_stop_what_is_free() {
    let case = Case {
        payer_is_short: true,
        ..Case::default()
    };
    let plan = case.plan(&[Condition::Ending(SET), Condition::Missing]);
    assert!(matches!(
        plan,
        Plan::Blocked(SlotIndex(1), Obstacle::Payer(_))
    ));
    let repair = Plan::Act(Action::Repair(SlotIndex(1), SET));
    assert_eq!(
        case.plan(&[Condition::Missing, Condition::Dead(SET)]),
        repair
    );
}

fn any_conditions() -> impl Strategy<Value = Vec<Condition>> {
    let all = vec![
        Condition::Live(SET),
        Condition::Empty(SET),
        Condition::Dead(SET),
        Condition::Ending(SET),
        Condition::Vacating(SET),
        Condition::Missing,
    ];
    prop::collection::vec(prop::sample::select(all), 0..5)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_set_is_created_only_for_a_missing_slot(conditions in any_conditions()) {
        if let Plan::Act(Action::Create(slot)) = Case::default().plan(&conditions) {
            prop_assert_eq!(conditions[slot.0 as usize], Condition::Missing);
        }
    }

    #[test]
    fn it_is_settled_exactly_when_every_slot_is_live(conditions in any_conditions()) {
        let all_live = conditions.iter().all(|&condition| condition == Condition::Live(SET));
        prop_assert_eq!(Case::default().plan(&conditions) == Plan::Settled, all_live);
    }
}
