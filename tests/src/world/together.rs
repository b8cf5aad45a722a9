//! Runs many invocations at once. The virtual clock moves only while all of them are asleep.

use std::{future, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use serde_json::json;
use slotkeeper_domain::time::{Clock, MINUTE, Timestamp};
use slotkeeper_runtime::App;

use super::{World, deploy};

/// How the handler's invocations are spread over processes, each of which learns the node's rate
/// limit by itself.
#[derive(Clone, Copy, Debug)]
pub enum Workers {
    /// As in `serve` and `run`: twenty at once in one process.
    Embedded,
    /// As on Lambda: seven processes with one each.
    Lambda,
}

impl World {
    /// Empties the queue, with as many runs at once as `workers` have.
    pub async fn drain_together(&self, workers: Workers) {
        self.operate_together(workers, Duration::ZERO).await;
    }

    /// The same, while the scheduler and the indexer run once a minute for `duration`.
    pub async fn operate_together(&self, workers: Workers, duration: Duration) {
        let process = || Arc::new(deploy(&self.emulators, &self.values, &self.time, &self.tap));
        let mut idle: Vec<Arc<App>> = match workers {
            Workers::Embedded => vec![self.app.clone(); 20],
            Workers::Lambda => (0..7).map(|_| process()).collect(),
        };
        let ticker = if matches!(workers, Workers::Embedded) {
            self.app.clone()
        } else {
            process()
        };
        let end = self.app.now() + duration;
        let mut is_ticking = false;
        let mut running = FuturesUnordered::new();
        self.clock.hold_sleeps(true);
        loop {
            while !idle.is_empty()
                && let Some(delivery) = self.receive().await
            {
                let app = idle.pop().expect("a worker is idle");
                let work = async move {
                    let is_recorded = delivery.hand_to(&app).await;
                    assert!(is_recorded, "{delivery:?} was not recorded");
                    self.emulators
                        .jobs()
                        .delete(&delivery)
                        .await
                        .expect("the queue answers");
                    Some(app)
                };
                running.push(work.boxed_local());
            }
            if !is_ticking && self.app.now() < end {
                is_ticking = true;
                let tick = self.tick_at(self.app.now() + MINUTE, &ticker);
                running.push(tick.map(|()| None).boxed_local());
            }
            if running.is_empty() {
                break;
            }
            let count = running.len();
            let next_to_finish = future::poll_fn(|context| {
                let finished = running.poll_next_unpin(context);
                if finished.is_pending() && self.clock.sleepers() >= count {
                    self.clock.wake_next();
                }
                finished
            });
            match next_to_finish.await.flatten() {
                Some(app) => idle.push(app),
                None => is_ticking = false,
            }
        }
        self.clock.hold_sleeps(false);
    }

    async fn tick_at(&self, time: Timestamp, app: &App) {
        let wait = slotkeeper_domain::time::between(self.app.now(), time);
        self.clock.sleep(wait).await;
        let event = || slotkeeper_local::event(app, json!({}));
        slotkeeper_scheduler::handle(app, event())
            .await
            .expect("the tick succeeds");
        Box::pin(slotkeeper_indexer::handle(app, event()))
            .await
            .expect("the indexer's pass succeeds");
    }
}
