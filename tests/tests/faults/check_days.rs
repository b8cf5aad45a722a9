//! Simulates a day of all four jobs together, with random faults in requests and at the provider.

use fastrand::Rng;
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    failure::Fault,
    ids::ProviderId,
    job::JobType,
    runs::record::Outcome,
    time::{HOUR, MINUTE},
};
use slotkeeper_sandbox::{Behaviour, Generation, Key, Reorg, Sending};
use slotkeeper_tests::{Injection, Setup, World};

use crate::{
    check_scenarios::assert_rows_match_the_chain,
    simulation::{for_each_seed, spoil_at_random},
};

const FIRST: ProviderId = ProviderId(1);
/// The quota has room for two seeds and two deals, and the target for one deal.
const SETTINGS: &str = "\
    ENABLED_JOBS=data_set_creation,deal,retrieval,piece_cleanup \
    RANDOM_PIECE_SIZES=1000 \
    PIECE_CLEANUP_PER_SP_PER_HOUR=1 \
    DEAL_JOB_TIMEOUT_SECONDS=120 \
    CONFIRMATION_EPOCHS=6 \
    MAX_PIECE_CLEANUP_RUNTIME_SECONDS=90 \
    IPNI_VERIFICATION_POLLING_MS=10000 \
    MAX_DATASET_STORAGE_SIZE_BYTES=412500 \
    TARGET_DATASET_STORAGE_SIZE_BYTES=411400";
const FAULTS: &[Injection] = &[
    Injection::Fail,
    Injection::LoseAnswer,
    Injection::Busy,
    Injection::Die,
];

#[tokio::test]
async fn a_day_of_all_four_jobs_leaves_one_row_for_each_piece_and_one_sample_for_each_check() {
    for_each_seed(0..3, async |seed| {
        let mut random = Rng::with_seed(seed);
        let key = if random.bool() {
            Key::Payer
        } else {
            Key::Session
        };
        let world = Setup {
            key,
            seed,
            settings: SETTINGS,
            ..Setup::filled(2)
        }
        .start()
        .await;
        for _ in 0..8 {
            world.clock.advance(HOUR * 3);
            disturb_the_provider(&world, &mut random);
            spoil_at_random(&world, random.u64(..), 15, FAULTS);
            world.tick().await;
            drain_the_queue(&world, &mut random).await;
            world.heal();
            world.assert_safe().await;
        }

        world
            .sandbox
            .configure(FIRST, |behaviour| *behaviour = Behaviour::default());
        world.settle().await;
        world.operate(2).await;
        world.assert_settled().await;
        assert_eq!(
            world.run_job(JobType::Deal, 1).await.report.outcome,
            Outcome::Stored
        );
        process_removals(&world);
        assert_rows_match_the_chain(&world).await;
        assert_samples_match_the_history(&world).await;
    })
    .await;
}

fn disturb_the_provider(world: &World, random: &mut Rng) {
    let sandbox = &world.sandbox;
    let prompt = Sending::Prompt;
    process_removals(world);
    let open: Vec<_> = sandbox
        .data_sets()
        .into_iter()
        .filter(|set| set.is_open())
        .collect();
    let _ = random.choice(open).map(|set| match random.u32(..10) {
        0 => sandbox.break_set(set.id),
        1 => sandbox.provider_terminates(set.id),
        _ => Ok(()),
    });
    sandbox.configure(FIRST, |it| {
        it.sending = random
            .choice([prompt, prompt, prompt, prompt, Sending::Held, Sending::Lost])
            .unwrap();
        it.generation = if random.u32(..3) == 0 {
            Generation::Old
        } else {
            Generation::New
        };
        it.serves_wrong_bytes = random.u32(..8) == 0;
    });
}

fn process_removals(world: &World) {
    for set in world
        .sandbox
        .data_sets()
        .into_iter()
        .filter(|set| set.is_open())
    {
        world.sandbox.process_removals(set.id).unwrap();
    }
}

async fn drain_the_queue(world: &World, random: &mut Rng) {
    while let Some(delivery) = world.receive().await {
        let mut receives = 0;
        while !world.deliver(&delivery).await {
            receives += 1;
            if receives == 3 {
                world.heal();
            }
            world.clock.advance(MINUTE * 16);
        }
        match random.u32(..10) {
            0 | 1 => drop(world.deliver(&delivery).await),
            2 => world.sandbox.reorg(
                random.u64(1..=3),
                random.choice([Reorg::Remine, Reorg::Postpone]).unwrap(),
            ),
            _ => {}
        }
        world.emulators.jobs().delete(&delivery).await.unwrap();
    }
}

async fn assert_samples_match_the_history(world: &World) {
    let state = world
        .app
        .table
        .states(Range::All)
        .await
        .unwrap()
        .into_values()
        .next()
        .unwrap();
    let history = world.history().await;
    let kinds = [
        (JobType::Deal, Outcome::Stored, state.checks.storage),
        (
            JobType::Retrieval,
            Outcome::Retrieved,
            state.checks.retrieval,
        ),
    ];
    for (job, success, results) in kinds {
        let reports = || {
            history
                .iter()
                .filter(|run| run.job_type == job)
                .map(|run| &run.report)
        };
        let passed = reports().filter(|report| report.outcome == success).count() as u64;
        let failed = reports()
            .filter(|report| report.fault == Some(Fault::Provider))
            .count() as u64;
        assert_eq!(
            (results.score().samples, results.score().failures),
            (passed + failed, failed),
            "{job}"
        );
    }
}
