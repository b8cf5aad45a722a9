//! Waiting for a provider or for the chain, and telling whose fault it is when the wait comes to nothing.
//!
//! A wait ends on its last answer. If that is an error, the failure is that error's. Only a good last answer, from a
//! node that is in sync, shows that what was waited for has not happened.

use std::time::Duration;

use slotkeeper_domain::{
    failure::{Failure, Reason},
    runs::polling,
    time::{self, Timestamp},
};

use crate::run::Run;

/// The last question of a wait is asked this long before the deadline, so that the deadline does not cut it off.
const LAST_CALL: Duration = Duration::from_secs(5);
/// Lotus executes a block one epoch late, so its head is up to two epochs old. An older one may hide a transaction.
const IN_SYNC_EPOCHS: u64 = 3;
/// The same on a chain whose blocks are faster than their timestamps can show.
const IN_SYNC_AT_LEAST: Duration = Duration::from_secs(2);

impl Run<'_> {
    /// Asks the provider `question` until it gives a value, and gives `None` if it has none by `until`.
    pub async fn poll_provider<T, F>(
        &self,
        until: Timestamp,
        question: impl Fn() -> F,
    ) -> Result<Option<T>, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let _waiting = self.provider_time.start();
        let began = self.now();
        let last = until.min(self.last_call());
        loop {
            let answer = question().await;
            let is_final = match &answer {
                Ok(found) => found.is_some(),
                Err(failure) => failure.reason.passes_with_time(),
            };
            if is_final || self.now() >= last {
                return answer;
            }
            let pause =
                polling::pause_for_provider(time::between(began, self.now()), self.epochs(1));
            self.sleep_until(last.min(self.now() + pause)).await;
        }
    }

    /// Asks the provider `question` until it gives a value. If the run's time ends first, the failure is `otherwise`.
    pub async fn wait_for_provider<T, F>(
        &self,
        otherwise: Failure,
        question: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let found = self.poll_provider(self.deadline, question).await;
        found
            .and_then(|found| found.ok_or(otherwise))
            .map_err(Failure::at_deadline)
    }

    /// Has `look` read the head after each new block until it gives a value, and gives `None` if it has none by `until`.
    pub async fn poll_chain<T, F>(
        &self,
        until: Timestamp,
        look: impl Fn() -> F,
    ) -> Result<Option<T>, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let began = self.now();
        let last = until.min(self.last_call());
        loop {
            let next = polling::next_look_at_chain(
                self.now(),
                began,
                self.chain.head_mined(),
                self.epochs(1),
            );
            let pause = time::between(self.now(), next.min(last));
            self.app.clock.sleep(pause).await;
            let answer = look().await;
            // The pause was the provider's time only if the node would have shown its transaction.
            let node_works = answer.is_ok() && self.check_in_sync().is_ok();
            let waited_for = if node_works {
                &self.provider_time
            } else {
                self.chain.node().stopwatch()
            };
            waited_for.add(pause);
            match answer {
                Ok(Some(found)) => return Ok(Some(found)),
                _ if self.now() < last => {}
                Ok(None) => return self.check_in_sync().map(|()| None),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Has `look` read the head until it gives a value. If the run's time ends first, the failure is `otherwise`.
    pub async fn wait_for_chain<T, F>(
        &self,
        otherwise: Failure,
        look: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let found = self.poll_chain(self.deadline, look).await;
        found
            .and_then(|found| found.ok_or(otherwise))
            .map_err(Failure::at_deadline)
    }

    /// Whether there is no time for another wait.
    pub fn is_out_of_time(&self) -> bool {
        self.now() >= self.last_call()
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        self.app.clock.sleep(time::between(self.now(), time)).await;
    }

    /// Fails unless the head that was last read is recent enough to show what a provider has sent.
    pub fn check_in_sync(&self) -> Result<(), Failure> {
        let age = time::between(self.chain.head_mined().unwrap_or_default(), self.now());
        if age <= self.epochs(IN_SYNC_EPOCHS).max(IN_SYNC_AT_LEAST) {
            return Ok(());
        }
        let causes = "Either the node is behind, or this machine's clock is ahead";
        let message = format!(
            "the node's head is {} s old, too old to show the transaction. {causes}",
            age.as_secs()
        );
        Err(Failure::new(Reason::NodeStale, message))
    }

    fn last_call(&self) -> Timestamp {
        self.deadline - LAST_CALL
    }
}
