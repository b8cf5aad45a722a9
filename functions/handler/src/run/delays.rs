//! Telling whether a provider had its share of a run's time.
//!
//! A run has one deadline for everything. If the node or slotkeeper itself has used up much of it,
//! a provider that then times out was not too slow, and is not blamed.

use slotkeeper_domain::{
    failure::{Failure, Fault, Reason},
    time,
};

use super::Run;

impl Run<'_> {
    /// Fails if half of the run's time is over and others have taken more than their share, which
    /// leaves too little to check the provider in.
    pub fn check_time_left(&self) -> Result<(), Failure> {
        let elapsed = time::between(self.started_at, self.now());
        let left = time::between(self.now(), self.deadline);
        match self.delay_by_others() {
            Some(delay) if elapsed >= left => Err(delay),
            _ => Ok(()),
        }
    }

    /// `failure`, unless it is a provider's timeout in a run whose time others have taken.
    pub fn unless_delayed(&self, failure: Failure) -> Failure {
        let is_providers_timeout = failure.timed_out && failure.fault() == Fault::Provider;
        match self.delay_by_others() {
            Some(delay) if is_providers_timeout => failure.explained_by(delay),
            _ => failure,
        }
    }

    /// Who has taken the provider's time, if more than a quarter of the run's has gone on others.
    fn delay_by_others(&self) -> Option<Failure> {
        let allowed = time::between(self.started_at, self.deadline);
        let elapsed = time::between(self.started_at, self.now());
        let taken_by_others = elapsed.saturating_sub(self.provider_time.total());
        if taken_by_others <= allowed / 4 {
            return None;
        }

        let node = self.chain.node();
        let node_took_most = node.stopwatch().total() > taken_by_others / 2;
        let (reason, party) = if !node_took_most {
            (Reason::OutOfTime, "slotkeeper's own work")
        } else if node.has_throttled() {
            (Reason::NodeThrottled, "the node's rate limit")
        } else {
            (Reason::NodeTimedOut, "the node")
        };
        let seconds = taken_by_others.as_secs();
        let message = format!("{seconds} s of the run's time went on {party}");
        Some(Failure::new(reason, message).at_deadline())
    }
}
