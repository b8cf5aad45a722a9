//! The indexer in the fault matrix and in the simulation. Its tables must equal those of one clean
//! pass.

use std::collections::BTreeMap;

use alloy::{
    primitives::{Log, U256},
    sol_types::SolEvent,
};
use serde_json::Value;
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    ids::{Epoch, ProviderId},
    index::Event,
    time::MINUTE,
};
use slotkeeper_filecoin::contracts::PdpVerifier;
use slotkeeper_sandbox::{Node, NodeKind, Proofs, Reorg, Verifier, addresses::VERIFIER};
use slotkeeper_tests::{Ending, Injection, Setup, World};

use crate::{
    matrix::{Scenario, exhaust},
    simulation::{for_each_seed, spoil_at_random},
};

const FIRST: ProviderId = ProviderId(1);
/// With the cursor, more rows than one transaction holds.
const MANY_PIECES: u64 = 100;

#[derive(Clone, Copy)]
enum Work {
    /// A first start, over final and recent blocks.
    CatchUp,
    /// A start after an outage that was longer than the lookback.
    Gap,
    /// A block that takes two transactions.
    LargeBlock,
    /// A reorg of 30 blocks, after which a slot's set ends.
    Reorg,
    /// A check that finds a set and a proof whose logs the node left out, and gets the logs this
    /// time.
    Mending,
    /// The same, with a node that still leaves them out.
    Correction,
}

impl Scenario for Work {
    /// The index, and how many providers are due.
    type Snapshot = (Vec<Value>, usize);

    async fn prepare(&self) -> World {
        let world = Setup {
            proving_period: Some(600),
            ..Setup::filled(1)
        }
        .start()
        .await;
        let sandbox = &world.sandbox;
        let set = world.set_in(1, 0);
        match self {
            Self::CatchUp => sandbox.mine(1_100),
            Self::Gap => {
                world.index().await;
                sandbox.plant_set(FIRST, [("purpose", "other")], 0).unwrap();
                sandbox.mine(2);
                sandbox.configure_node(|node| node.lookback = Some(1));
            }
            Self::LargeBlock => {
                world.index().await;
                remove_pieces(&world, set.0, MANY_PIECES);
            }
            Self::Reorg => {
                world.index().await;
                sandbox.plant_set(FIRST, [("purpose", "other")], 1).unwrap();
                sandbox.mine(29);
                world.index().await;
                sandbox.reorg(30, Reorg::Renumber);
                sandbox.provider_terminates(set).unwrap();
            }
            Self::Mending | Self::Correction => {
                sandbox.mine(500);
                let from = world.index().await.head.0 + 1;
                sandbox.plant_set(FIRST, [("purpose", "other")], 0).unwrap();
                sandbox.mine(110);
                let omitted = Some((from, sandbox.head().0));
                sandbox.configure_node(|node| node.omits_logs = omitted);
                world.index().await;
                sandbox.configure_node(|node| {
                    node.omits_logs = omitted.filter(|_| matches!(self, Self::Correction))
                });
                sandbox.mine(10);
            }
        }
        world
    }

    async fn work(&self, world: &World) {
        world.invoke_indexer().finish().await;
    }

    async fn recover(&self, world: &World) -> Self::Snapshot {
        let midway = by_block(world.events().await);
        let midway_challenges = challenges(world).await;
        world.index().await;
        let mut contents: Vec<_> = world
            .index_contents()
            .await
            .into_iter()
            .map(without_the_head)
            .collect();
        contents.sort_by_key(Value::to_string);
        let snapshot = (contents, world.rows("schedules").await.len());
        assert!(
            matches!(self, Self::Reorg) || midway_challenges <= challenges(world).await,
            "a proof counted twice"
        );
        match self {
            // Only here does the pass without faults differ from one on an empty table.
            Self::Reorg | Self::Mending => world.assert_index_is_clean().await,
            Self::Correction => assert_eq!(world.status().await.indexer.gaps.len(), 1),
            _ if midway.is_empty() => {}
            _ => {
                let whole = by_block(world.events().await);
                assert!(
                    midway.iter().all(|(block, events)| whole[block] == *events),
                    "a part of a block was visible"
                );
            }
        }
        snapshot
    }
}

/// Blocks are mined while a request stalls. That moves the end of a gap, and the corrections that
/// lie there.
fn without_the_head(mut content: Value) -> Value {
    match &mut content {
        Value::Object(row) if row.get("kind").is_some_and(|kind| kind == "correction") => {
            row.retain(|field, _| !["block", "id", "sk", "listPosition"].contains(&field.as_str()));
        }
        Value::Array(gaps) => gaps.iter_mut().for_each(|gap| gap["to"] = Value::Null),
        _ => {}
    }
    content
}

async fn challenges(world: &World) -> u64 {
    let (cursor, ledgers) = world.app.table.current_ledgers(Range::All).await.unwrap();
    let proving = ledgers.proving(
        cursor.rules,
        cursor.next(),
        world.app.settings.network.epoch,
    );
    proving.values().map(|proving| proving.challenges).sum()
}

fn by_block(events: Vec<Event>) -> BTreeMap<Epoch, Vec<Event>> {
    events
        .chunk_by(|one, next| one.block == next.block)
        .map(|events| (events[0].block, events.to_vec()))
        .collect()
}

/// Mines one log that makes `count` rows.
fn remove_pieces(world: &World, set: u64, count: u64) {
    let removal = PdpVerifier::PiecesRemoved {
        setId: U256::from(set),
        pieceIds: (0..count).map(U256::from).collect(),
    };
    world.sandbox.emit(vec![Log {
        address: VERIFIER,
        data: removal.encode_log_data(),
    }]);
}

#[tokio::test]
async fn a_catch_up_survives_every_fault() {
    exhaust("the indexer's catch-up", &Work::CatchUp).await;
}

#[tokio::test]
async fn a_gap_survives_every_fault() {
    exhaust("the indexer's gap", &Work::Gap).await;
}

#[tokio::test]
async fn a_large_block_at_the_tip_survives_every_fault() {
    exhaust("a large block at the tip", &Work::LargeBlock).await;
}

#[tokio::test]
async fn a_rollback_survives_every_fault() {
    exhaust("the indexer's rollback", &Work::Reorg).await;
}

#[tokio::test]
async fn mending_survives_every_fault() {
    exhaust("the indexer's mending", &Work::Mending).await;
}

#[tokio::test]
async fn a_correction_survives_every_fault() {
    exhaust("the indexer's correction", &Work::Correction).await;
}

#[tokio::test]
async fn the_index_ends_as_one_clean_pass_would_leave_it() {
    const FAULTS: &[Injection] = &[
        Injection::Fail,
        Injection::LoseAnswer,
        Injection::Die,
        Injection::Freeze,
        Injection::Busy,
    ];
    for_each_seed(0..4, async |seed| {
        let world = Setup {
            providers: 2,
            proving_period: Some(120),
            seed,
            ..Setup::filled(1)
        }
        .start()
        .await;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut frozen = Vec::new();
        spoil_at_random(&world, seed, 80, FAULTS);
        for _ in 0..40 {
            disturb(&world, &mut random);
            let resumed = if random.u8(..4) == 0 {
                frozen.pop()
            } else {
                None
            };
            let mut pass = resumed.unwrap_or_else(|| world.invoke_indexer());
            if matches!(pass.go_on().await, Ending::Frozen) {
                frozen.push(pass);
            }
        }
        world.heal();
        world.sandbox.configure_node(|node| *node = Node::default());
        world.sandbox.mine(1);
        for pass in frozen {
            pass.finish().await;
        }
        // The rate limit is forgotten by then, so no block is mined while the last passes wait.
        world.clock.advance(MINUTE * 10);
        world.assert_index_is_clean().await;
    })
    .await;
}

#[tokio::test]
async fn logs_that_are_left_out_for_a_while_blame_nobody_and_are_mended() {
    for_each_seed(0..4, async |seed| {
        let world = Setup {
            providers: 2,
            proving_period: Some(60),
            seed,
            ..Setup::filled(2)
        }
        .start()
        .await;
        let sandbox = &world.sandbox;
        let mut random = fastrand::Rng::with_seed(seed);
        world.tick().await;
        for _ in 0..12 {
            let head = sandbox.head().0;
            let omitted = (head + random.u64(1..30), head + random.u64(30..200));
            sandbox
                .configure_node(|node| node.omits_logs = Some(omitted).filter(|_| random.bool()));
            sandbox.configure_node(|node| {
                node.silent_log_cap = Some(random.usize(12..40)).filter(|_| random.bool())
            });
            spoil_at_random(
                &world,
                random.u64(..),
                80,
                &[Injection::Fail, Injection::LoseAnswer, Injection::Die],
            );
            for _ in 0..3 {
                match random.u8(..6) {
                    0 => sandbox.reorg(random.u64(1..=10), Reorg::Remine),
                    1 => drop(sandbox.plant_set(FIRST, [("purpose", "other")], 1)),
                    _ => {}
                }
                sandbox.mine(random.u64(1..90));
                world.invoke_indexer().finish().await;
            }
            world.heal();
            for provider in world.status().await.providers {
                assert_eq!(
                    (provider.proving.faults, provider.proving.periods_overdue),
                    (0, 0)
                );
            }
        }
        sandbox.configure_node(|node| *node = Node::default());
        for _ in 0..7 {
            sandbox.mine(120);
            world.index().await;
        }
        world.assert_index_is_clean().await;
    })
    .await;
}

/// One thing that happens on the chain between two passes.
fn disturb(world: &World, random: &mut fastrand::Rng) {
    let sandbox = &world.sandbox;
    let provider = ProviderId(random.u64(1..=2));
    let set = random
        .choice(sandbox.data_sets())
        .map(|set| set.id)
        .unwrap_or_default();
    // The contracts refuse some of these, such as ending a set twice, and then nothing happens.
    match random.u8(..19) {
        0..=3 => {
            let kinds = [Reorg::Drop, Reorg::Remine, Reorg::Postpone, Reorg::Renumber];
            sandbox.reorg(random.u64(1..=30), kinds[random.usize(..kinds.len())]);
        }
        4 | 5 => drop(sandbox.plant_set(provider, sandbox.slot_metadata(1), random.usize(..3))),
        6 => drop(sandbox.plant_foreign_set(provider)),
        7 => drop(sandbox.provider_terminates(set)),
        8 => drop(sandbox.delete_set(set)),
        9 => remove_pieces(
            world,
            set.0,
            if random.u8(..3) == 0 { MANY_PIECES } else { 2 },
        ),
        10 => {
            let proofs = [Proofs::Honest, Proofs::Faulting, Proofs::Silent][random.usize(..3)];
            sandbox.configure(provider, |it| it.proofs = proofs);
            sandbox.set_verifier(if random.bool() {
                Verifier::Old
            } else {
                Verifier::New
            });
        }
        11 => sandbox.null_rounds(random.u64(1..4)),
        12 => sandbox
            .configure_node(|node| node.lag = if node.lag == 0 { random.u64(..5) } else { 0 }),
        13 => sandbox.mine(random.u64(..700)),
        14 => {
            let kinds = [NodeKind::Lotus, NodeKind::Forest, NodeKind::Mixed];
            sandbox.configure_node(|node| node.kind = kinds[random.usize(..kinds.len())]);
        }
        15 => sandbox.configure_node(|node| node.repeats_logs = !node.repeats_logs),
        16 => sandbox.configure_node(|node| node.max_log_range = random.u64(30..3_000)),
        _ => sandbox.mine(random.u64(1..20)),
    }
}
