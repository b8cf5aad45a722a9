//! How many requests each piece of work takes.

use serde_json::{Value, json};
use slotkeeper_domain::{
    ids::ProviderId, runs::record::Outcome, slots::record::SlotState, time::MINUTE,
};
use slotkeeper_sandbox::{Fault, Relay};
use slotkeeper_tests::{Call, Injection, Service, Setup, World};

fn count(calls: &[Call], service: Service) -> usize {
    calls.iter().filter(|call| call.service == service).count()
}

/// The RPC requests of a run, with a confirmation poll counted once however often it is repeated.
async fn rpc_requests_of(world: &World, outcome: Outcome) -> usize {
    world.take_calls();
    world.expect(1, outcome).await;
    let mut requests: Vec<_> = world
        .take_calls()
        .into_iter()
        .filter(|call| call.service == Service::Rpc)
        .collect();
    requests.dedup_by_key(|call| call.fingerprint);
    requests.len()
}

async fn assert_costs(world: &World, at_most: usize) {
    world.take_calls();
    world.expect(1, Outcome::Settled).await;
    let calls = world.take_calls();
    let counts = [
        Service::Rpc,
        Service::Table,
        Service::Provider(ProviderId(1)),
    ]
    .map(|it| count(&calls, it));
    assert_eq!((counts, calls.len()), ([1, 3, 15], 19));

    for relay in [Relay::Works, Relay::Refuses] {
        world
            .sandbox
            .configure(ProviderId(1), |provider| provider.relay = relay);
        world.sandbox.break_set(world.set_in(1, 14)).unwrap();
        let repair = rpc_requests_of(world, Outcome::Repaired).await;
        world.confirm();
        let create = rpc_requests_of(world, Outcome::Created).await;
        println!("with {relay:?}, a repair takes {repair} requests and a creation {create}");
        // One of each is the poll.
        assert!(
            repair - 1 <= at_most && create - 1 <= at_most,
            "{repair} and {create}"
        );
        world.confirm();
    }
}

#[tokio::test]
async fn at_15_sets_a_settled_run_takes_one_rpc_request_and_an_action_at_most_ten() {
    let world = Setup::filled(15).start().await;
    world.expect(1, Outcome::Settled).await;
    assert_costs(&world, 10).await;
}

#[tokio::test]
async fn at_5000_sets_adoption_fits_a_public_rate_limit_and_a_settled_run_still_takes_one_request()
{
    let world = Setup {
        providers: 20,
        ended: 4_700,
        ..Setup::filled(15)
    }
    .start()
    .await;
    world.tick().await;
    world.drain().await;
    let adoption = count(&world.take_calls(), Service::Rpc);
    println!("adoption takes {adoption} requests");
    assert!(adoption <= 150, "{adoption}");
    assert_eq!(world.status().await.count(SlotState::Live), 300);
    assert_costs(&world, 20).await;
}

#[tokio::test]
async fn a_first_look_that_meets_a_rate_limit_goes_on_where_it_stopped() {
    let world = Setup {
        providers: 18,
        ended: 1_500,
        ..Setup::filled(3)
    }
    .start()
    .await;
    let clock = world.app.clone();
    let mut window = (world.app.now(), 0);
    world.inject(move |call| {
        if clock.now() >= window.0 + MINUTE {
            window = (clock.now(), 0);
        }
        window.1 += usize::from(call.service == Service::Rpc);
        (call.service == Service::Rpc && window.1 > 20)
            .then(|| Injection::Sandbox(Fault::reply(429, "")))
    });
    for _ in 0..3 {
        world.tick().await;
        world.clock.advance(MINUTE);
    }
    world.heal();
    assert_eq!(world.drain().await.len(), 18);
    assert_eq!(
        (
            world.status().await.count(SlotState::Live),
            world.sandbox.data_sets().len()
        ),
        (54, 1_554)
    );
}

#[tokio::test]
async fn an_idle_tick_reads_only_what_is_due_and_status_asks_no_node() {
    let world = Setup {
        providers: 200,
        ..Setup::default()
    }
    .start()
    .await;
    assert_eq!(world.tick().await.unwrap().unwrap()["enqueued"], 200);
    world.tick().await;
    world.clock.advance(MINUTE);
    world.take_calls();
    world.tick().await;
    assert_eq!(
        world
            .take_calls()
            .iter()
            .map(|call| &*call.operation)
            .collect::<Vec<_>>(),
        ["BatchGetItem", "Query"]
    );

    world.console::<Value>(json!({"command": "status"})).await;
    let calls = world.take_calls();
    assert!(
        calls.len() <= 8 && calls.iter().all(|call| call.service == Service::Table),
        "{calls:#?}"
    );
}
