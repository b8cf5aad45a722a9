//! The time that a piece of work has, and who has used it.
//!
//! Each client gives up at the [`Deadline`] by itself, so a timeout names the party that was being
//! waited for. A [`Stopwatch`] adds up the waits for one party, which shows whose slowness used the
//! time up.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use slotkeeper_domain::time::{self, Clock, Timestamp};

/// When work must stop.
#[derive(Clone)]
pub struct Deadline {
    clock: Arc<dyn Clock>,
    at: Timestamp,
}

impl Deadline {
    /// The time `at` on `clock`.
    pub fn new(clock: Arc<dyn Clock>, at: Timestamp) -> Self {
        Self { clock, at }
    }

    /// The moment at which work must stop.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The clock that it is measured on, which tests control.
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// The time that remains, which is zero once it has passed.
    pub fn left(&self) -> Duration {
        time::between(self.clock.now(), self.at)
    }

    /// Runs `work`, and gives `None` if the deadline comes first.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.clock.alarm(self.at) => None,
        }
    }

    /// Waits for `pause` and gives true, unless that would leave no time for anything after it.
    pub async fn pause(&self, pause: Duration) -> bool {
        if pause >= self.left() {
            return false;
        }
        self.clock.sleep(pause).await;
        true
    }
}

/// Adds up the time in which one party was being waited for. Waits that overlap count once.
#[derive(Clone)]
pub struct Stopwatch {
    clock: Arc<dyn Clock>,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Default)]
struct Tally {
    /// How many waits are under way.
    waits: usize,
    /// When the first of those began.
    since: Timestamp,
    total: Duration,
}

/// One wait, which lasts until this is dropped.
#[must_use]
pub struct Wait(Stopwatch);

impl Stopwatch {
    /// A stopwatch that shows zero.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            tally: Arc::default(),
        }
    }

    /// Begins a wait.
    pub fn start(&self) -> Wait {
        let mut tally = self.tally.lock();
        if tally.waits == 0 {
            tally.since = self.clock.now();
        }
        tally.waits += 1;
        Wait(self.clone())
    }

    /// Adds a wait that is known to have been for this party only now that it is over.
    pub fn add(&self, waited: Duration) {
        self.tally.lock().total += waited;
    }

    /// The time of the waits that have ended.
    pub fn total(&self) -> Duration {
        self.tally.lock().total
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let mut tally = self.0.tally.lock();
        tally.waits -= 1;
        if tally.waits == 0 {
            let waited = time::between(tally.since, self.0.clock.now());
            tally.total += waited;
        }
    }
}
