//! Troubles that look like a provider's, and are not.

use alloy::primitives::U256;
use slotkeeper_domain::{
    failure::{Fault, Reason},
    job::JobType,
    money::Usdfc,
    runs::record::Outcome,
    time::MINUTE,
};
use slotkeeper_sandbox::{Key, Permission, Reorg, Sandbox, Sending};
use slotkeeper_tests::{Call, Injection, Service, Setup, Workers, World};

use crate::deals::{FIRST, store, with_checks};

/// Has `trouble` begin when the product first hands a provider an authorisation.
fn at_the_signature(world: &World, trouble: fn(&Sandbox)) {
    let sandbox = world.sandbox.clone();
    let mut trouble = Some(trouble);
    world.inject(move |call| {
        if let Some(trouble) = trouble.take_if(|_| call.body.contains("extraData")) {
            trouble(&sandbox);
        }
        None
    });
}

#[tokio::test]
async fn a_node_that_goes_down_while_ten_creations_wait_for_their_block_is_at_fault_for_all() {
    for injection in [Injection::Fail, Injection::Stall] {
        let world = Setup {
            providers: 10,
            slots: 1,
            ..Setup::default()
        }
        .start()
        .await;
        world.tick().await;
        let mut sent = 0;
        world.inject(move |call| {
            sent += usize::from(call.operation.ends_with("create-and-add"));
            (call.service == Service::Rpc && sent == 10).then(|| injection.clone())
        });
        world.drain_together(Workers::Embedded).await;
        let faults: Vec<_> = world
            .history()
            .await
            .iter()
            .map(|run| run.report.fault)
            .collect();
        assert_eq!(
            (faults, world.sandbox.data_sets().len()),
            (vec![Some(Fault::Rpc); 10], 10)
        );
    }
}

#[tokio::test]
async fn a_node_that_lags_too_far_to_show_a_transaction_is_at_fault() {
    let world = Setup {
        settings: "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=120",
        ..Setup::default()
    }
    .start()
    .await;
    world.sandbox.configure_node(|node| node.lag = 5);
    assert_eq!(
        world.expect(1, Outcome::TimedOut).await.report.reason,
        Some(Reason::NodeStale)
    );
    assert_eq!(world.sandbox.data_sets().len(), 1);
}

#[tokio::test]
async fn a_provider_whose_time_went_on_the_node_or_the_table_is_not_at_fault_for_running_out_of_it()
{
    type IsSlow = fn(&Call) -> bool;
    let is_slow: [(IsSlow, _); 2] = [
        // The first read has the provider's listing beside it, and the one at that block does not.
        (
            |call| call.service == Service::Rpc && !call.body.contains("latest"),
            Reason::NodeTimedOut,
        ),
        (|call| call.operation == "Query", Reason::OutOfTime),
    ];
    for (is_slow, reason) in is_slow {
        let mut world = with_checks(1).start().await;
        world.reconfigure("DEAL_JOB_TIMEOUT_SECONDS=360");
        world.expect(1, Outcome::Settled).await;
        world
            .sandbox
            .configure(FIRST, |provider| provider.find_delay = MINUTE * 4);
        store(&world).await;

        let clock = world.clock.clone();
        let mut delay = Some(MINUTE * 2);
        world.inject(move |call| {
            if let Some(delay) = delay.take_if(|_| is_slow(call)) {
                clock.advance(delay);
            }
            None
        });
        assert_eq!(
            world.run_job(JobType::Deal, 1).await.report.reason,
            Some(reason)
        );
        world.assert_not_blamed(1).await;
    }
}

#[tokio::test]
async fn a_reserve_that_the_payer_cannot_refill_is_the_payers_fault() {
    let world = with_checks(1).start().await;
    // Enough for any fee, and not for the refill that some forty fees bring on.
    world
        .sandbox
        .set_available_funds(Usdfc(U256::from(10).pow(U256::from(17))));
    let mut last = world.run_job(JobType::Deal, 1).await;
    for _ in 0..45 {
        if last.report.outcome == Outcome::Stored {
            last = world.run_job(JobType::Deal, 1).await;
        }
    }
    assert_eq!(last.report.reason, Some(Reason::PayerFunds), "{last:#?}");
    world.assert_not_blamed(1).await;
}

#[tokio::test]
async fn a_key_that_is_revoked_after_it_has_signed_is_the_payers_fault_even_beside_the_payers_own()
{
    let revoke_all = |sandbox: &Sandbox| {
        sandbox.revoke(&[Permission::Add, Permission::Remove, Permission::Terminate])
    };
    for job in [
        JobType::Deal,
        JobType::PieceCleanup,
        JobType::DataSetCreation,
    ] {
        let mut world = Setup {
            key: Key::Session,
            ..with_checks(1)
        }
        .start()
        .await;
        store(&world).await;
        world.reconfigure("MAX_DATASET_STORAGE_SIZE_BYTES=2 TARGET_DATASET_STORAGE_SIZE_BYTES=1");
        if job == JobType::DataSetCreation {
            world.sandbox.break_set(world.set_in(1, 0)).unwrap();
        } else {
            world.reconfigure(&format!(
                "WALLET_PRIVATE_KEY={}",
                world.sandbox.signer(Key::Payer).to_bytes()
            ));
        }
        at_the_signature(&world, revoke_all);
        assert_eq!(
            world.run_job(job, 1).await.report.reason,
            Some(Reason::PayerKey),
            "{job}"
        );
    }
}

#[tokio::test]
async fn when_this_machine_reaches_nobody_no_provider_is_at_fault() {
    for (job, first_to_fail) in [
        (JobType::Deal, "GET /pdp/piece"),
        (JobType::Retrieval, "GET /ipfs/*"),
    ] {
        let world = with_checks(1).start().await;
        store(&world).await;
        let mut is_cut_off = false;
        world.inject(move |call| {
            is_cut_off |= call.operation == first_to_fail;
            (is_cut_off && call.service != Service::Table).then_some(Injection::Fail)
        });
        assert_eq!(world.run_job(job, 1).await.report.fault, Some(Fault::Rpc));
        world.assert_not_blamed(1).await;
    }
}

#[tokio::test]
async fn a_provider_that_cannot_be_connected_to_is_at_fault_only_if_another_server_can() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for job in [JobType::Deal, JobType::Retrieval] {
        let mut world = with_checks(1).start().await;
        store(&world).await;
        world.sandbox.edit_registration(FIRST, |it| {
            it.set_capability("serviceURL", format!("http://{closed}"))
        });
        assert_eq!(
            world.run_job(job, 1).await.report.reason,
            Some(Reason::ProviderUnreachable)
        );
        world.reconfigure(&format!("IPNI_URL=http://{closed}"));
        assert_eq!(
            world.run_job(job, 1).await.report.reason,
            Some(Reason::LocalResources)
        );
        assert_eq!(world.samples(1).await, (2, 1));
    }
}

#[tokio::test]
async fn a_node_that_comes_back_just_before_the_deadline_is_at_fault_for_the_steps_that_then_have_no_time()
 {
    let mut world = with_checks(1).start().await;
    world.reconfigure("DEAL_JOB_TIMEOUT_SECONDS=360");
    world
        .sandbox
        .configure(FIRST, |provider| provider.advertise_delay = MINUTE * 60);
    let app = world.app.clone();
    let back_at = app.now() + MINUTE * 4;
    let mut is_sent = false;
    world.inject(move |call| {
        is_sent |= call.body.contains("extraData");
        (is_sent && call.service == Service::Rpc && app.now() < back_at).then_some(Injection::Fail)
    });
    assert_eq!(
        world.run_job(JobType::Deal, 1).await.report.reason,
        Some(Reason::NodeTimedOut)
    );
}

#[tokio::test]
async fn a_provider_that_calls_a_set_dead_to_escape_a_deal_and_then_alive_has_failed_that_deal() {
    let world = with_checks(1).start().await;
    let dead = slotkeeper_sandbox::Fault::reply(409, "unrecoverable proving failure");
    world.spoil("POST /pdp/data-sets/*/pieces", Injection::Sandbox(dead));
    assert_eq!(
        world.run_job(JobType::Deal, 1).await.report.outcome,
        Outcome::Skipped
    );
    assert_eq!(world.samples(1).await, (0, 0));
    for _ in 0..2 {
        world.expect(1, Outcome::Settled).await;
    }
    assert_eq!(world.samples(1).await, (1, 1));
}

#[tokio::test]
async fn each_lasting_fault_of_a_provider_fails_a_check_under_its_own_reason() {
    type Lapse = fn(&Sandbox);
    let cases: [(JobType, Lapse, Reason); 9] = [
        (
            JobType::Deal,
            |it| it.configure(FIRST, |p| p.down = true),
            Reason::ProviderNoAnswer,
        ),
        (
            JobType::Deal,
            |it| it.configure(FIRST, |p| p.find_delay = MINUTE * 60),
            Reason::PieceNotFound,
        ),
        (
            JobType::Deal,
            |it| it.configure(FIRST, |p| p.sending = Sending::Reverted),
            Reason::TransactionFailed,
        ),
        (
            JobType::Deal,
            |it| it.configure(FIRST, |p| p.sending = Sending::Held),
            Reason::NotConfirmed,
        ),
        (
            JobType::Deal,
            |it| it.configure(FIRST, |p| p.advertise_delay = MINUTE * 60),
            Reason::NotAdvertised,
        ),
        (
            JobType::Deal,
            |it| it.forget_set(it.data_sets()[0].id).unwrap(),
            Reason::ProviderRefused,
        ),
        (
            JobType::Retrieval,
            |it| it.configure(FIRST, |p| p.down = true),
            Reason::ProviderNoAnswer,
        ),
        (
            JobType::Retrieval,
            |it| it.configure(FIRST, |p| p.serves_wrong_bytes = true),
            Reason::WrongBytes,
        ),
        (
            JobType::Retrieval,
            |it| it.lose_content(FIRST),
            Reason::ProviderRefused,
        ),
    ];
    for (job, lapse, reason) in cases {
        let world = with_checks(1).start().await;
        store(&world).await;
        lapse(&world.sandbox);
        assert_eq!(world.run_job(job, 1).await.report.reason, Some(reason));
        assert_eq!(world.samples(1).await, (2, 1), "{reason}");
    }
}

#[tokio::test]
async fn a_transaction_that_a_reorg_drops_before_it_is_seen_counts_against_no_provider() {
    let setup = Setup {
        settings: "ENABLED_JOBS=data_set_creation,deal RANDOM_PIECE_SIZES=1000",
        ..Setup::filled(1)
    };
    let world = setup.start().await;
    let sandbox = world.sandbox.clone();
    let mut is_sent = false;
    world.inject(move |call| {
        if is_sent && call.service == Service::Rpc {
            is_sent = false;
            sandbox.mine(1);
            sandbox.reorg(1, Reorg::Drop);
        }
        is_sent |= call.body.contains("extraData");
        None
    });
    let record = world.run_job(JobType::Deal, 1).await;
    assert_eq!(record.report.reason, Some(Reason::Reorg), "{record:#?}");
    assert_eq!(world.samples(1).await, (0, 0));
}
