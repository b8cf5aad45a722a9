//! How the indexed proofs and faults add up to the proving figures in `status`.

use slotkeeper_domain::{
    checks::approval::{Proving, Verdict},
    ids::ProviderId,
    index::{Cursor, FINALITY, Fact},
};
use slotkeeper_sandbox::{Proofs, Reorg};
use slotkeeper_tests::{Setup, World};

const PERIOD: u64 = 120;

async fn start(providers: u32, slots: u32) -> World {
    let world = Setup {
        providers,
        proving_period: Some(PERIOD),
        ..Setup::filled(slots)
    }
    .start()
    .await;
    world.tick().await;
    world.sandbox.mine(5);
    world
}

async fn samples(world: &World) -> Vec<Proving> {
    world.index().await;
    world
        .status()
        .await
        .providers
        .iter()
        .map(|provider| provider.proving)
        .collect()
}

#[tokio::test]
async fn proofs_faults_and_silence_are_told_apart() {
    let world = start(3, 2).await;
    world
        .sandbox
        .configure(ProviderId(2), |provider| provider.proofs = Proofs::Faulting);
    world
        .sandbox
        .configure(ProviderId(3), |provider| provider.proofs = Proofs::Silent);
    world.sandbox.mine(3 * PERIOD + 10);
    // Two sets bring five challenges each, once an hour.
    let sampled = |challenges, faults, periods_overdue| Proving {
        challenges,
        faults,
        periods_overdue,
        days_until_enough: Some((500 - challenges) as f64 / 240.0),
    };
    assert_eq!(
        samples(&world).await,
        [sampled(30, 0, 0), sampled(30, 30, 0), sampled(0, 0, 4)]
    );

    world
        .sandbox
        .configure(ProviderId(3), |provider| provider.proofs = Proofs::Honest);
    world.sandbox.mine(5);
    assert_eq!(
        samples(&world).await[2],
        sampled(30, 30, 0),
        "silence becomes faults once the provider speaks"
    );
}

#[tokio::test]
async fn a_set_that_fell_silent_before_the_lookback_is_overdue_until_it_ends() {
    let world = start(1, 1).await;
    world
        .sandbox
        .configure(ProviderId(1), |provider| provider.proofs = Proofs::Silent);
    world.sandbox.mine(5 * PERIOD + 10);
    world
        .sandbox
        .configure_node(|node| node.lookback = Some(100));
    assert_eq!(samples(&world).await[0].periods_overdue, 4);
    world.sandbox.payer_terminates(world.set_in(1, 0)).unwrap();
    assert_eq!(samples(&world).await, [Proving::default()]);
}

#[tokio::test]
async fn a_proof_that_a_reorg_drops_no_longer_counts() {
    let world = start(1, 1).await;
    while samples(&world).await[0].challenges == 0 {
        world.sandbox.mine(20);
    }
    world.sandbox.set_proving(false);
    world.sandbox.reorg(25, Reorg::Drop);
    assert_eq!(samples(&world).await[0].challenges, 0);
}

#[tokio::test]
async fn totals_equal_the_rows_while_status_reads_only_the_unsealed_ones() {
    let world = start(1, 2).await;
    for _ in 0..10 {
        world.sandbox.mine(700);
        world.index().await;
    }
    let events = world.events().await;
    let proofs = events
        .iter()
        .filter(|event| matches!(event.fact, Fact::PossessionProven { .. }))
        .count() as u64;
    world.take_calls();
    let provider = world.status().await.providers.remove(0);
    assert_eq!(
        (
            provider.proving.challenges,
            provider.proving.days_until_enough
        ),
        (5 * proofs, Some(0.0))
    );
    assert_eq!(provider.approval.proving.verdict, Verdict::Met);

    let calls = world.take_calls();
    let queries: Vec<_> = calls
        .iter()
        .filter(|call| call.body.contains("#events"))
        .collect();
    let sealed_before = world
        .app
        .table
        .single::<Cursor>()
        .await
        .unwrap()
        .unwrap()
        .sealed_before;
    assert!(
        sealed_before >= world.sandbox.head().minus(FINALITY + 700),
        "the seal is at most one window behind"
    );
    let oldest = format!("{:020}", sealed_before.0);
    assert!(matches!(
        queries[..],
        [query] if query.body.contains(&oldest) && query.body.contains("BETWEEN")
    ));
    world.assert_index_is_clean().await;
}
