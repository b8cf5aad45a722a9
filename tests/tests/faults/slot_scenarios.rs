//! The scheduler and the slot job in the fault matrix.

use std::collections::BTreeSet;

use serde_json::json;
use slotkeeper_domain::{ids::ProviderId, runs::record::Outcome, time::MINUTE};
use slotkeeper_sandbox::{Key, Relay};
use slotkeeper_tests::{Setup, World};

use crate::matrix::{Scenario, exhaust};

const FIRST: ProviderId = ProviderId(1);
/// More than one transaction holds, so that marking them can be cut short.
const MANY_DEALS: u64 = 101;

#[derive(Clone, Copy)]
enum Work {
    Adoption,
    Creation,
    Seeding,
    RelayedRepair,
    DirectRepair,
    RepairOfAnEndedSet,
}

impl Scenario for Work {
    type Snapshot = BTreeSet<String>;

    async fn prepare(&self) -> World {
        let setup = match self {
            Self::Adoption => Setup::filled(2),
            Self::Creation | Self::Seeding => Setup {
                slots: 1,
                ..Setup::default()
            },
            Self::RelayedRepair => Setup {
                key: Key::Session,
                ..Setup::filled(1)
            },
            Self::DirectRepair | Self::RepairOfAnEndedSet => Setup::filled(1),
        };
        let world = setup.start().await;
        let sandbox = &world.sandbox;
        world.tick().await;
        match self {
            Self::Adoption | Self::Creation => {}
            Self::Seeding => drop(
                sandbox
                    .plant_set(FIRST, sandbox.slot_metadata(0), 0)
                    .unwrap(),
            ),
            Self::RelayedRepair | Self::DirectRepair => {
                world.plant_deals(world.set_in(1, 0), 2).await;
                sandbox.break_set(world.set_in(1, 0)).unwrap();
                let relay = if matches!(self, Self::DirectRepair) {
                    Relay::Refuses
                } else {
                    Relay::Works
                };
                sandbox.configure(FIRST, |provider| provider.relay = relay);
            }
            Self::RepairOfAnEndedSet => {
                world.plant_deals(world.set_in(1, 0), MANY_DEALS).await;
                sandbox.provider_terminates(world.set_in(1, 0)).unwrap();
                world.confirm();
            }
        }
        world
    }

    async fn work(&self, world: &World) {
        assert_eq!(world.drain().await.len(), 1);
    }

    async fn recover(&self, world: &World) -> Self::Snapshot {
        world.assert_safe().await;
        // The handler must finish by itself. The scheduler's audit would make up for a clean-up
        // that it forgot.
        for _ in 0..4 {
            world.confirm();
            if world.run(1).await.report.outcome == Outcome::Settled {
                break;
            }
        }
        world.assert_settled().await;
        snapshot(world).await
    }
}

/// The first tick, which reads the registry and the wallet, makes the schedules and enqueues them.
struct FirstTick;

impl Scenario for FirstTick {
    type Snapshot = BTreeSet<String>;

    async fn prepare(&self) -> World {
        Setup {
            providers: 2,
            ended: 1,
            ..Setup::filled(1)
        }
        .start()
        .await
    }

    async fn work(&self, world: &World) {
        world.tick().await;
    }

    async fn recover(&self, world: &World) -> Self::Snapshot {
        let mut delivered = world.drain().await;
        world.clock.advance(MINUTE * 16);
        world.tick().await;
        delivered.extend(world.drain().await);
        // After five minutes SQS would deliver a repeated message, where the emulator still drops
        // it.
        world.deliver(&delivered[0]).await;
        assert_eq!(
            world.history().await.len(),
            2,
            "each provider has had one run"
        );
        world.assert_settled().await;
        snapshot(world).await
    }
}

/// The sets on chain, and every row but the runs and the caches of the wallet, without their times.
async fn snapshot(world: &World) -> BTreeSet<String> {
    let sets = world.sandbox.data_sets().into_iter();
    let sets = sets.map(|set| {
        json!([
            set.id,
            set.client_id,
            set.metadata,
            set.pieces,
            set.is_open()
        ])
    });
    let mut facts: BTreeSet<_> = sets.map(|set| set.to_string()).collect();
    for row in world.rows("").await {
        let partition = row["pk"].as_str().unwrap().splitn(3, '#').nth(2).unwrap();
        match partition {
            "runs" => assert_ne!(row["outcome"], "interrupted", "{row:#}"),
            "states" => assert_eq!(row.get("leaseToken"), None, "{row:#}"),
            "schedules" if row["job"].get("intervalSeconds").is_none() => {}
            "sets" | "ordered-sets" | "stack" | "spending" => {}
            _ => drop(facts.insert(json!([partition, row["sk"], row["cleanedUp"]]).to_string())),
        }
    }
    facts
}

#[tokio::test]
async fn the_scheduler_recovers_from_any_fault_with_one_run_per_provider() {
    exhaust("the first tick", &FirstTick).await;
}

#[tokio::test]
async fn adoption_recovers_from_any_fault_with_no_creation() {
    exhaust("adoption", &Work::Adoption).await;
}

#[tokio::test]
async fn a_creation_recovers_from_any_fault_with_one_set() {
    exhaust("creation", &Work::Creation).await;
}

#[tokio::test]
async fn seeding_recovers_from_any_fault_with_one_piece() {
    exhaust("seeding", &Work::Seeding).await;
}

#[tokio::test]
async fn a_relayed_repair_recovers_from_any_fault_with_every_deal_marked() {
    exhaust("the relayed repair", &Work::RelayedRepair).await;
}

#[tokio::test]
async fn a_direct_repair_recovers_from_any_fault_with_every_deal_marked() {
    exhaust("the direct repair", &Work::DirectRepair).await;
}

#[tokio::test]
async fn the_repair_of_an_ended_set_recovers_from_any_fault_with_every_deal_marked() {
    exhaust("the repair of an ended set", &Work::RepairOfAnEndedSet).await;
}
