//! The fault matrix. It runs a scenario once without faults to learn which requests it makes, and
//! then again for each of those requests and each way in which that request can go wrong.

use std::{collections::HashMap, fmt::Debug, panic::AssertUnwindSafe};

use futures::FutureExt;
use slotkeeper_tests::{Call, Injection, Service, World};

/// A piece of work, and what it must lead to whatever happens to one of its requests.
pub trait Scenario {
    /// What is compared with the fault-free pass.
    type Snapshot: PartialEq + Debug;

    /// Sets the work up, without faults.
    async fn prepare(&self) -> World;
    /// Does the work, retrying as AWS would. One of its requests is spoiled.
    async fn work(&self, world: &World);
    /// Lets the stack recover unaided, checks the invariants, and describes the chain and the
    /// table.
    async fn recover(&self, world: &World) -> Self::Snapshot;

    /// Checks what `harm` has led to, against what the fault-free pass did.
    fn judge(&self, _harm: Harm, found: &Self::Snapshot, clean: &Self::Snapshot) {
        assert_eq!(found, clean);
    }
}

/// What was done, and to whom.
#[derive(Clone, Copy, Debug)]
pub struct Harm {
    pub service: Service,
    pub mishap: Mishap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// It fails before it takes effect. A retry gets through.
    FailsOnce,
    /// It fails before it takes effect, and so does each retry.
    Fails,
    /// It takes effect and its answer is lost. A retry gets through.
    LosesOneAnswer,
    /// It takes effect, and no answer ever comes back.
    LosesEveryAnswer,
    /// It takes effect, and the process dies.
    Kills,
    /// It hangs until the deadline.
    Stalls,
    /// It fails, and so does every later request to its service.
    BeginsAnOutage,
}

/// The most attempts that any client makes at one request.
const ATTEMPTS: usize = 4;

/// A request, as its service, its operation and its number among the requests of that kind. That
/// holds even where requests to different services overlap.
type Position = (Service, String, usize);

impl Mishap {
    /// Whether the work must come out as if nothing had happened.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::FailsOnce | Self::LosesOneAnswer | Self::Kills)
    }

    /// The mishaps of `call` that differ from each other, and from those of the calls around it.
    fn distinct_for(call: &Call, later: &[Call]) -> Vec<Self> {
        let mut mishaps = vec![Self::Fails, Self::Stalls];
        // To lose a read's answer is to fail it, and to die after a read is to die after the write
        // before it.
        if !call.only_reads() {
            mishaps.extend([Self::LosesOneAnswer, Self::LosesEveryAnswer, Self::Kills]);
        }
        // The AWS SDK hides a single failure. Through an outage of the table no message is
        // acknowledged.
        if !matches!(call.service, Service::Table | Service::Queue) {
            mishaps.push(Self::FailsOnce);
            mishaps.extend(
                later
                    .iter()
                    .any(|it| it.service == call.service)
                    .then_some(Self::BeginsAnOutage),
            );
        }
        mishaps
    }
}

/// Runs `scenario` once for each of its requests and each mishap. No harm to another party may be
/// blamed on the provider.
pub async fn exhaust(name: &str, scenario: &impl Scenario) {
    let world = scenario.prepare().await;
    world.take_calls();
    scenario.work(&world).await;
    let calls = world.take_calls();
    let clean = scenario.recover(&world).await;

    let mut position_of = numbering();
    let mut cases = 0;
    for (index, call) in calls.iter().enumerate() {
        let position = position_of(call);
        for mishap in Mishap::distinct_for(call, &calls[index + 1..]) {
            let world = scenario.prepare().await;
            let case = async {
                let reached = inject_at(&world, position.clone(), mishap);
                scenario.work(&world).await;
                world.heal();
                assert!(reached.try_recv().is_ok(), "the request was never made");
                let found = scenario.recover(&world).await;
                scenario.judge(
                    Harm {
                        service: call.service,
                        mishap,
                    },
                    &found,
                    &clean,
                );
                if mishap.is_temporary() || !matches!(call.service, Service::Provider(_)) {
                    world.assert_not_blamed(1).await;
                }
            };
            if AssertUnwindSafe(case).catch_unwind().await.is_err() {
                panic!(
                    "{}\n{name} does not recover when {position:?} {mishap:?}",
                    world.output()
                );
            }
            cases += 1;
        }
    }
    println!("{name}: {} requests, {cases} fault scenarios", calls.len());
}

pub fn numbering() -> impl FnMut(&Call) -> Position + Send {
    let mut counts = HashMap::<_, usize>::new();
    move |call| {
        let count = counts
            .entry((call.service, call.operation.clone()))
            .or_default();
        *count += 1;
        (call.service, call.operation.clone(), *count)
    }
}

/// Arranges for `mishap` to happen to the request at `position`. The receiver is told when it has.
fn inject_at(world: &World, position: Position, mishap: Mishap) -> std::sync::mpsc::Receiver<()> {
    let (injection, mut left) = match mishap {
        Mishap::FailsOnce => (Injection::Fail, 1),
        Mishap::Stalls => (Injection::Stall, 1),
        Mishap::BeginsAnOutage => (Injection::Fail, usize::MAX),
        Mishap::Fails => (Injection::Fail, ATTEMPTS),
        Mishap::LosesOneAnswer => (Injection::LoseAnswer, 1),
        Mishap::LosesEveryAnswer => (Injection::LoseAnswer, ATTEMPTS),
        Mishap::Kills => (Injection::Die, 1),
    };
    let mut position_of = numbering();
    let mut spoiled = None;
    let (sender, receiver) = std::sync::mpsc::channel();
    world.inject(move |call| {
        if position_of(call) == position {
            spoiled = Some(call.fingerprint);
            let _ = sender.send(());
        }
        let is_outage =
            mishap == Mishap::BeginsAnOutage && spoiled.is_some() && call.service == position.0;
        let is_spoiled = is_outage || (spoiled == Some(call.fingerprint) && left > 0);
        left -= usize::from(is_spoiled);
        is_spoiled.then(|| injection.clone())
    });
    receiver
}
