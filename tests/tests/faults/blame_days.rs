//! Days in which the test knows whom it has harmed, and the product must say the same.

use fastrand::Rng;
use slotkeeper_domain::{
    ids::ProviderId,
    job::JobType,
    money::Usdfc,
    time::{DAY, HOUR},
};
use slotkeeper_sandbox::{Approval, Behaviour, Key, NodeKind, Permission, Reorg, Sandbox, Sending};
use slotkeeper_tests::{Injection, Service, Setup, World};

use crate::simulation::for_each_seed;

/// Never at fault.
const SOUND: u64 = 1;
/// At fault in some rounds.
const UNSOUND: u64 = 2;
const SETTINGS: &str = "ENABLED_JOBS=data_set_creation,deal,retrieval,piece_cleanup \
                        RANDOM_PIECE_SIZES=1000 CONFIRMATION_EPOCHS=6";
const JOBS: [JobType; 4] = [
    JobType::Deal,
    JobType::Retrieval,
    JobType::DataSetCreation,
    JobType::PieceCleanup,
];
const PERMISSIONS: [Permission; 4] = [
    Permission::Create,
    Permission::Add,
    Permission::Remove,
    Permission::Terminate,
];

/// What goes wrong with the node, IPNI and the payer, and stays so.
const OTHERS_TROUBLES: &[fn(&Sandbox)] = &[
    |sandbox| sandbox.configure_node(|node| node.down = true),
    |sandbox| sandbox.configure_node(|node| node.lag = 9),
    |sandbox| sandbox.configure_node(|node| node.lag = 100),
    |sandbox| sandbox.configure_node(|node| node.requests_per_minute = Some(1)),
    |sandbox| sandbox.reorg(2, Reorg::Drop),
    |sandbox| sandbox.null_rounds(12),
    |sandbox| sandbox.configure_ipni(|ipni| ipni.down = true),
    |sandbox| sandbox.configure_ipni(|ipni| ipni.backend_times_out = true),
    |sandbox| sandbox.configure_ipni(|ipni| ipni.stalled = true),
    |sandbox| sandbox.set_available_funds(Usdfc::default()),
    |sandbox| {
        sandbox.set_approval(Approval {
            approved: false,
            ..Approval::MAX
        })
    },
    |sandbox| sandbox.revoke(&PERMISSIONS),
];

/// What a provider can get wrong that must fail each of its deals.
const PROVIDERS_FAULTS: &[fn(&mut Behaviour)] = &[
    |provider| provider.down = true,
    |provider| provider.find_delay = DAY,
    |provider| provider.sending = Sending::Lost,
    |provider| provider.sending = Sending::Reverted,
    |provider| provider.sending = Sending::Held,
    |provider| provider.advertise_delay = DAY,
    |provider| provider.serves_wrong_bytes = true,
];

#[tokio::test]
async fn only_a_providers_own_faults_count_against_it_and_each_of_those_does() {
    for_each_seed(0..4, async |seed| {
        let mut random = Rng::with_seed(seed);
        let setup = Setup {
            providers: 2,
            key: Key::Session,
            settings: SETTINGS,
            seed,
            ..Setup::filled(1)
        };
        let world = setup.start().await;
        let kind = random
            .choice([NodeKind::Lotus, NodeKind::Forest, NodeKind::Mixed])
            .unwrap();
        let funds = Usdfc(world.sandbox.account().funds);
        for _ in 0..10 {
            recover(&world, kind, funds);
            if random.u32(..4) == 0 {
                harm_the_provider(&world, &mut random).await;
            } else {
                harm_the_others(&world, &mut random).await;
            }
            world.assert_not_blamed(SOUND).await;
        }
    })
    .await;
}

async fn harm_the_provider(world: &World, random: &mut Rng) {
    let (samples, failures) = world.samples(UNSOUND).await;
    world.sandbox.configure(
        ProviderId(UNSOUND),
        random.choice(PROVIDERS_FAULTS).unwrap(),
    );
    let record = world.run_job(JobType::Deal, UNSOUND).await;
    assert_eq!(
        world.samples(UNSOUND).await,
        (samples + 1, failures + 1),
        "{record:#?}"
    );
}

/// Starts some trouble in the middle of a run, spoils requests to all but the providers, and runs
/// every job.
async fn harm_the_others(world: &World, random: &mut Rng) {
    let failures = world.samples(UNSOUND).await.1;
    let sandbox = world.sandbox.clone();
    let trouble = *random.choice(OTHERS_TROUBLES).unwrap();
    let mut requests_before_trouble = Some(random.u32(..40));
    let mut dice = random.fork();
    world.inject(move |call| {
        if requests_before_trouble == Some(0) {
            trouble(&sandbox);
        }
        requests_before_trouble = requests_before_trouble.and_then(|left| left.checked_sub(1));
        let injection = dice.choice([
            Injection::Fail,
            Injection::LoseAnswer,
            Injection::Busy,
            Injection::Stall,
        ]);
        injection.filter(|_| !matches!(call.service, Service::Provider(_)) && dice.u32(..40) == 0)
    });
    for job in JOBS {
        for provider in [SOUND, UNSOUND] {
            world.invoke_job(job, provider).finish().await;
        }
    }
    world.heal();
    assert_eq!(
        world.samples(UNSOUND).await.1,
        failures,
        "{:#?}",
        world.history().await
    );
}

/// Ends every trouble, and lets less time pass than IPNI remembers a miss for.
fn recover(world: &World, kind: NodeKind, funds: Usdfc) {
    let sandbox = &world.sandbox;
    sandbox.configure(ProviderId(UNSOUND), |provider| {
        *provider = Behaviour::default()
    });
    sandbox.configure_node(|node| {
        *node = slotkeeper_sandbox::Node {
            kind,
            ..Default::default()
        }
    });
    sandbox.configure_ipni(|ipni| {
        ipni.down = false;
        ipni.backend_times_out = false;
        ipni.stalled = false;
    });
    sandbox.set_available_funds(funds);
    sandbox.set_approval(Approval::MAX);
    sandbox.grant(&PERMISSIONS, (world.app.now() + DAY * 30).into());
    world.clock.advance(HOUR / 4);
}
