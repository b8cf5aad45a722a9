//! Simulates two days of the slot job, with random faults in requests, providers, the chain, the
//! queue and the table.

use std::time::Duration;

use fastrand::Rng;
use slotkeeper_domain::{
    ids::ProviderId,
    job::JobType,
    runs::record::Outcome,
    time::{HOUR, MINUTE},
};
use slotkeeper_local::Message;
use slotkeeper_sandbox::{Generation, Key, Relay, Reorg, Sending};
use slotkeeper_tests::{Ending, Injection, Setup, World};

use crate::simulation::{for_each_seed, spoil_at_random};

const PROVIDERS: u64 = 2;
const CONFIRMATIONS: u64 = 6;
/// Two days of runs every four hours.
const ROUNDS: u32 = 12;
const ROUND: Duration = HOUR.saturating_mul(4);
/// Caps that are low enough to be reached.
const SETTINGS: &str = "\
    DATASET_CREATIONS_PER_SP_PER_HOUR=0.25 \
    CONFIRMATION_EPOCHS=6 \
    MAX_CREATIONS_PER_SP_PER_DAY=3 \
    MAX_CREATIONS_PER_DAY=5 \
    MAX_TERMINATIONS_PER_SP_PER_DAY=2 \
    DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=150";
const FAULTS: &[Injection] = &[
    Injection::Fail,
    Injection::LoseAnswer,
    Injection::Busy,
    Injection::Die,
];

#[tokio::test]
async fn days_of_mixed_faults_break_no_invariant_and_settle_unaided() {
    for_each_seed(0..12, async |seed| {
        let mut random = Rng::with_seed(seed);
        let key = if random.bool() {
            Key::Payer
        } else {
            Key::Session
        };
        let filled = random.u32(..=2);
        let setup = Setup {
            providers: PROVIDERS as u32,
            slots: 2,
            filled,
            key,
            settings: SETTINGS,
            seed,
            ..Setup::default()
        };
        Days {
            world: setup.start().await,
            random,
            past: Vec::new(),
            deals: 0,
        }
        .pass()
        .await;
    })
    .await;
}

struct Days {
    world: World,
    random: Rng,
    /// Messages that were acknowledged, any of which may come again.
    past: Vec<Message>,
    /// How many Deal rows there must be.
    deals: usize,
}

impl Days {
    async fn pass(mut self) {
        for _ in 0..ROUNDS {
            self.world.clock.advance(ROUND);
            self.use_or_lose_the_table().await;
            self.disturb_the_network();
            spoil_at_random(&self.world, self.random.u64(..), 20, FAULTS);
            self.world.tick().await;
            self.drain_the_queue().await;
            self.run_again_soon().await;
            self.world.heal();
            self.world.assert_safe().await;
        }

        self.restore_the_network();
        self.world.settle().await;
        // A creation that a provider has held back may still be sent, and the audit follows the
        // runs.
        self.world.settle().await;
        self.world.assert_settled().await;
        let rows = self.world.rows("").await;
        assert_eq!(
            rows.iter()
                .filter(|row| row.get("cleanedUp").is_some())
                .count(),
            self.deals,
            "a Deal row is lost"
        );
        assert_eq!(
            self.world.sandbox.mempool_size(),
            0,
            "a transaction is stuck"
        );
    }

    async fn use_or_lose_the_table(&mut self) {
        let open: Vec<_> = self
            .world
            .sandbox
            .data_sets()
            .into_iter()
            .filter(|set| set.is_open())
            .collect();
        if self.chance(5) {
            self.world.wipe_table().await;
            self.deals = 0;
        } else if let Some(set) = self
            .random
            .choice(open)
            .filter(|set| set.created.0 + 100 < self.world.sandbox.head().0)
        {
            self.deals += 2 - self.world.marked(set.id).await.1;
            self.world.plant_deals(set.id, 2).await;
        }
    }

    fn disturb_the_network(&mut self) {
        let sandbox = self.world.sandbox.clone();
        let open: Vec<_> = sandbox
            .data_sets()
            .into_iter()
            .filter(|set| set.is_open())
            .collect();
        // The contracts refuse some of these for some sets, which is as good as choosing none.
        let _ = self
            .random
            .choice(open)
            .map(|set| match self.random.u32(..10) {
                0..3 => sandbox.break_set(set.id),
                3..5 => sandbox.provider_terminates(set.id),
                5 => sandbox.delete_set(set.id),
                _ => Ok(()),
            });
        let provider = self.provider();
        let prompt = Sending::Prompt;
        let sending = self.pick([
            prompt,
            prompt,
            prompt,
            prompt,
            Sending::Held,
            Sending::Reverted,
            Sending::Lost,
        ]);
        let relay = self.pick([Relay::Works, Relay::Works, Relay::Refuses, Relay::Stalls]);
        let generation = self.pick([Generation::New, Generation::New, Generation::Old]);
        let creates_only = self.chance(10);
        sandbox.configure(ProviderId(provider), |it| {
            it.sending = sending;
            it.relay = relay;
            it.generation = generation;
            it.creates_only = creates_only;
        });
        // Held or underpriced transactions are the ones that get replaced.
        sandbox.hold_mempool(self.chance(10));
        sandbox.set_base_fee(self.pick([100, 100, 1_000, 100_000]));
    }

    fn restore_the_network(&self) {
        let sandbox = &self.world.sandbox;
        sandbox.hold_mempool(false);
        sandbox.set_base_fee(100);
        for id in 1..=PROVIDERS {
            sandbox.configure(ProviderId(id), |behaviour| *behaviour = Default::default());
        }
    }

    async fn drain_the_queue(&mut self) {
        while let Some(delivery) = self.world.receive().await {
            let frozen_worker = if self.chance(15) {
                self.freeze_a_worker(&delivery).await
            } else {
                None
            };
            for receives in 1.. {
                if self.world.deliver(&delivery).await {
                    break;
                }
                // A message that fails five times is a dead letter, which is right, and needs an
                // operator.
                if receives == 3 {
                    self.world.heal();
                }
                self.world.clock.advance(MINUTE * 16);
            }
            if let Some(worker) = frozen_worker {
                worker.finish().await;
            }
            self.world.emulators.jobs().delete(&delivery).await.unwrap();
            self.past.push(delivery);
            if self.chance(25) {
                self.reorganise();
            }
        }
        if let Some(old) = self
            .random
            .choice(&self.past)
            .filter(|_| self.random.u32(..4) == 0)
        {
            self.world.deliver(old).await;
        }
    }

    /// Stops a worker in mid-run, has an operator invoke the handler beside it, and lets its lease
    /// lapse.
    async fn freeze_a_worker(
        &mut self,
        delivery: &Message,
    ) -> Option<slotkeeper_tests::Invocation> {
        let world = &self.world;
        let mut requests_left = self.random.u32(2..16);
        world.inject(move |_| {
            requests_left = requests_left.wrapping_sub(1);
            (requests_left == 0).then_some(Injection::Freeze)
        });
        let mut worker = world.invoke(slotkeeper_handler::handle, delivery.payload());
        let frozen = matches!(worker.go_on().await, Ending::Frozen);
        world.heal();

        let job: serde_json::Value = serde_json::from_str(delivery.0.body.as_ref()?).unwrap();
        let states = world.rows("states").await;
        let lease = states
            .iter()
            .find(|row| row["sk"] == job["spAddress"])
            .and_then(|row| row["leaseUntil"].as_i64());
        if lease.is_some_and(|until| until > (world.app.now() + MINUTE).as_millisecond()) {
            let beside = world
                .invoke(slotkeeper_handler::handle, job)
                .finish()
                .await?
                .unwrap();
            assert_eq!(
                beside["outcome"],
                Outcome::Deferred.to_string(),
                "two runs overlap at one provider"
            );
        }
        world.clock.advance(MINUTE * 16);
        spoil_at_random(world, self.random.u64(..), 20, FAULTS);
        frozen.then_some(worker)
    }

    /// Runs by hand while the last run's transactions are still fresh, against a node that may lag
    /// behind them.
    async fn run_again_soon(&mut self) {
        for _ in 0..self.random.u32(..3) {
            let lag = self.pick([0, 0, 1, 3, 8, 100]);
            let provider = self.provider();
            self.world.sandbox.configure_node(|node| node.lag = lag);
            self.world
                .invoke_job(JobType::DataSetCreation, provider)
                .finish()
                .await;
            self.world.sandbox.configure_node(|node| node.lag = 0);
            if self.chance(30) {
                self.reorganise();
            }
        }
    }

    fn reorganise(&mut self) {
        let kind = self.pick([Reorg::Drop, Reorg::Remine, Reorg::Postpone, Reorg::Renumber]);
        self.world
            .sandbox
            .reorg(self.random.u64(1..=CONFIRMATIONS), kind);
    }

    fn provider(&mut self) -> u64 {
        self.random.u64(1..=PROVIDERS)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).expect("there are choices")
    }
}
