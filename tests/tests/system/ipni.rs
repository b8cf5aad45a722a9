//! Looking content up in IPNI, the public index of who serves it. IPNI is slow to ingest, caches a
//! "not found", and also answers "not found" when it is failing itself.

use std::{collections::BTreeSet, time::Duration};

use cid::multibase::Base;
use slotkeeper_domain::{
    checks::deal::StepStatus,
    failure::Reason,
    ids::ProviderId,
    job::JobType::{Deal, Retrieval},
    runs::record::Outcome,
    settings::{Layer, Settings},
    time::{HOUR, MINUTE},
};
use slotkeeper_filecoin::car::Cid;
use slotkeeper_sandbox::{Fault, addresses};
use slotkeeper_tests::{Injection, Service, Setup, World};

use crate::deals::{FIRST, deals, store, with_checks};

/// Makes the indexer know nothing of one block, by either route.
pub fn unlist(world: &World, block: Cid) {
    let names = [
        block.to_string(),
        Base::Base58Btc.encode(block.hash().to_bytes()),
    ];
    world.inject(move |call| {
        let is_for_block =
            call.service == Service::Ipni && names.iter().any(|name| call.path.ends_with(name));
        is_for_block.then(|| Injection::Sandbox(Fault::reply(404, "")))
    });
}

fn lookups(world: &World) -> Vec<String> {
    world
        .take_calls()
        .into_iter()
        .filter(|call| call.service == Service::Ipni)
        .map(|call| call.path)
        .collect()
}

async fn last_discovery(world: &World) -> StepStatus {
    deals(world)
        .await
        .pop()
        .unwrap()
        .checks
        .pop()
        .unwrap()
        .status
}

async fn retrieval(world: &World) -> (Outcome, Option<Reason>) {
    let report = world.run_job(Retrieval, 1).await.report;
    (report.outcome, report.reason)
}

async fn with_a_second_provider() -> World {
    Setup {
        providers: 2,
        ..with_checks(1)
    }
    .start()
    .await
}

#[test]
fn the_public_networks_use_the_indexer_that_curio_announces_to() {
    for network in ["mainnet", "calibration"] {
        let layer = Layer::from_pairs(
            "test",
            &format!("NETWORK={network} WALLET_ADDRESS={}", addresses::FWSS),
        )
        .unwrap();
        assert_eq!(
            Settings::load(&[layer])
                .unwrap()
                .settings
                .ipni_url
                .unwrap()
                .as_str(),
            "https://cid.contact/"
        );
    }
}

#[tokio::test]
async fn a_deal_asks_once_and_only_after_the_provider_reports_the_advertisement_synced() {
    let world = with_checks(1).start().await;
    store(&world).await;
    assert_eq!(
        (lookups(&world).len(), last_discovery(&world).await),
        (1, StepStatus::Success)
    );

    world
        .sandbox
        .configure_ipni(|ipni| ipni.ingest_delay = MINUTE * 10);
    store(&world).await;
    assert_eq!(
        (lookups(&world).len(), last_discovery(&world).await),
        (0, StepStatus::Inconclusive)
    );
    world.assert_not_blamed(1).await;
}

#[tokio::test]
async fn without_that_field_a_deal_asks_once_and_late_and_later_retrievals_judge_a_miss() {
    let world = with_checks(1).start().await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.reports_synced = false);
    world
        .sandbox
        .configure_ipni(|ipni| ipni.ingest_delay = MINUTE * 10);
    store(&world).await;
    assert_eq!(
        (lookups(&world).len(), last_discovery(&world).await),
        (1, StepStatus::Inconclusive)
    );

    // The indexer has ingested by now, and still remembers the miss.
    world.clock.advance(MINUTE * 15);
    assert_eq!(
        (retrieval(&world).await, lookups(&world).len()),
        ((Outcome::Retrieved, None), 0)
    );
    world.clock.advance(HOUR);
    assert_eq!(
        (retrieval(&world).await, lookups(&world).len()),
        ((Outcome::Retrieved, None), 1)
    );

    world
        .sandbox
        .configure_ipni(|ipni| ipni.ingest_delay = Duration::from_secs(30));
    store(&world).await;
    assert_eq!(last_discovery(&world).await, StepStatus::Success);
    world.assert_not_blamed(1).await;
}

#[tokio::test]
async fn content_that_is_never_listed_counts_only_once_the_indexer_has_ingested_newer_content() {
    let world = with_a_second_provider().await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.announces = false);
    assert_eq!(world.run_job(Deal, 2).await.report.outcome, Outcome::Stored);
    store(&world).await;
    world.clock.advance(HOUR * 2);
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::IpniUnreliable))
    );

    assert_eq!(world.run_job(Deal, 2).await.report.outcome, Outcome::Stored);
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::NotListed))
    );
    assert_eq!(world.samples(1).await, (2, 1));
}

#[tokio::test]
async fn misses_from_a_backend_that_times_out_count_against_nobody_even_while_they_are_remembered()
{
    let world = with_a_second_provider().await;
    store(&world).await;
    // The backend fails after it has answered for the control, so both routes remember a miss for
    // the deal.
    let sandbox = world.sandbox.clone();
    let mut asked = 0;
    world.inject(move |call| {
        asked += usize::from(call.service == Service::Ipni);
        sandbox.configure_ipni(|ipni| ipni.backend_times_out = asked != 2);
        None
    });
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::IpniUnreliable))
    );
    world.heal();

    world
        .sandbox
        .configure_ipni(|ipni| ipni.backend_times_out = false);
    assert_eq!(world.run_job(Deal, 2).await.report.outcome, Outcome::Stored);
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::IpniUnreliable))
    );
    world.clock.advance(HOUR);
    assert_eq!(retrieval(&world).await, (Outcome::Retrieved, None));
    world.assert_not_blamed(1).await;
}

#[tokio::test]
async fn one_lookup_that_times_out_at_the_backend_fails_no_check() {
    let world = with_checks(1).start().await;
    world.spoil("GET /cid/*", Injection::Sandbox(Fault::reply(404, "")));
    store(&world).await;
    assert_eq!(last_discovery(&world).await, StepStatus::Success);
}

#[tokio::test]
async fn a_provider_that_withdraws_all_its_advertisements_fails_while_others_are_listed() {
    let world = with_a_second_provider().await;
    store(&world).await;
    assert_eq!(world.run_job(Deal, 2).await.report.outcome, Outcome::Stored);
    world.sandbox.withdraw_advertisements(ProviderId(1));
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::NotListed))
    );
    assert_eq!(world.samples(1).await, (2, 1));
}

#[tokio::test]
async fn every_block_is_looked_up_up_to_a_bound_and_one_that_is_missing_fails_the_check() {
    let mut world = with_checks(1).start().await;
    world.reconfigure("RANDOM_PIECE_SIZES=2100000");
    store(&world).await;
    let calls = world.take_calls();
    let blocks_under = |prefix| -> BTreeSet<&str> {
        calls
            .iter()
            .filter_map(|call| call.path.strip_prefix(prefix)?.split('?').next())
            .collect()
    };
    assert_eq!(
        (blocks_under("/cid/").len(), blocks_under("/cid/")),
        (4, blocks_under("/ipfs/"))
    );

    let leaf = blocks_under("/cid/")
        .into_iter()
        .find(|block| block.starts_with("bafkrei"))
        .unwrap();
    unlist(&world, leaf.parse().unwrap());
    assert_eq!(
        retrieval(&world).await,
        (Outcome::Failed, Some(Reason::NotListed))
    );

    world.reconfigure("RANDOM_PIECE_SIZES=18000000");
    world.take_calls();
    store(&world).await;
    assert_eq!(lookups(&world).len(), 16);
}
