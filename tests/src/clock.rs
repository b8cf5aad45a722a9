//! A virtual clock: time passes only when a test advances it or the product sleeps.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use slotkeeper_domain::time::{Clock, Sleep, Timestamp};
use tokio::sync::watch;

/// A clock whose every sleep ends at once, with the time moved on. Deadlines follow it.
pub struct TestClock {
    now: watch::Sender<Timestamp>,
    waits: Arc<Mutex<Waits>>,
}

#[derive(Default)]
struct Waits {
    /// Whether sleeps wait for [`TestClock::wake_next`], as they must when several invocations run
    /// at once.
    are_held: bool,
    sleeps: Times,
    alarms: Times,
}

/// How many waits end at each time.
type Times = BTreeMap<Timestamp, usize>;

/// Counts a wait for as long as its future lives.
struct Counted {
    waits: Arc<Mutex<Waits>>,
    kind: fn(&mut Waits) -> &mut Times,
    until: Timestamp,
}

impl TestClock {
    /// Three hours into a day, far from dealbot's maintenance windows.
    pub(crate) fn new() -> Self {
        Self {
            now: watch::Sender::new("2027-01-01T03:00:00Z".parse().expect("a timestamp")),
            waits: Arc::default(),
        }
    }

    /// Moves the time on.
    pub fn advance(&self, duration: Duration) {
        self.now.send_modify(|now| *now += duration);
    }

    /// Moves the time on to `time`, such as `2027-01-01T06:58:00Z`.
    pub fn advance_to(&self, time: &str) {
        let time = time.parse().expect("a timestamp");
        move_forward(&self.now, time);
    }

    /// Moves the time on to the nearest deadline that anything is running against.
    pub(crate) fn advance_to_deadline(&self) {
        let waits = self.waits.lock();
        if let Some((&deadline, _)) = waits.alarms.range(self.now()..).next() {
            move_forward(&self.now, deadline);
        }
    }

    pub(crate) fn hold_sleeps(&self, are_held: bool) {
        self.waits.lock().are_held = are_held;
    }

    /// How many sleeps have yet to end.
    pub(crate) fn sleepers(&self) -> usize {
        let now = self.now();
        let waits = self.waits.lock();
        let pending = waits.sleeps.iter().filter(|&(&until, _)| until > now);
        pending.map(|(_, count)| count).sum()
    }

    /// Moves the time on to the end of the next sleep.
    pub(crate) fn wake_next(&self) {
        let now = self.now();
        let waits = self.waits.lock();
        if let Some(&until) = waits.sleeps.keys().find(|&&until| until > now) {
            move_forward(&self.now, until);
        }
    }

    fn wait(&self, until: Timestamp, kind: fn(&mut Waits) -> &mut Times) -> Sleep {
        *kind(&mut self.waits.lock()).entry(until).or_default() += 1;
        let counted = Counted {
            waits: self.waits.clone(),
            kind,
            until,
        };
        let mut now = self.now.subscribe();
        Box::pin(async move {
            let _counted = counted;
            now.wait_for(|&now| now >= until)
                .await
                .map(drop)
                .expect("the clock outlives its waits");
        })
    }
}

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.now.borrow()
    }

    fn sleep(&self, duration: Duration) -> Sleep {
        let until = self.now() + duration;
        if self.waits.lock().are_held {
            return self.wait(until, |waits| &mut waits.sleeps);
        }
        let now = self.now.clone();
        // Yielding first lets sleeps that begin together overlap.
        Box::pin(async move {
            tokio::task::yield_now().await;
            move_forward(&now, until);
        })
    }

    fn alarm(&self, time: Timestamp) -> Sleep {
        self.wait(time, |waits| &mut waits.alarms)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut waits = self.waits.lock();
        let times = (self.kind)(&mut waits);
        *times.entry(self.until).or_default() -= 1;
        if times[&self.until] == 0 {
            times.remove(&self.until);
        }
    }
}

/// Sets the time, unless it is already later.
fn move_forward(now: &watch::Sender<Timestamp>, time: Timestamp) {
    now.send_modify(|now| *now = time.max(*now));
}
