//! Waiting for a provider or for the chain, and telling whose fault it is when nothing comes.
//!
//! A wait ends on its last answer. If that is an error, the failure is that error's. Only a good
//! last answer, from a node that is in sync, shows that what was waited for has not happened.

use std::time::Duration;

use slotkeeper_domain::{
    failure::{Failure, Reason},
    runs::polling,
    time::{self, Timestamp},
};

use super::Run;

/// The last question of a wait is asked this long before the deadline, which would cut it off.
const LAST_QUESTION_MARGIN: Duration = Duration::from_secs(5);
/// Lotus executes a block one epoch late, so its head is up to two epochs old. An older head may
/// hide a transaction.
const IN_SYNC: Patience = Patience::epochs(3);

/// A length of time in blocks, with a floor for devnets, whose blocks are faster than a request or
/// a timestamp.
#[derive(Clone, Copy)]
pub struct Patience {
    pub epochs: u64,
    pub at_least: Duration,
}

impl Patience {
    /// This many blocks, and at least two seconds.
    pub const fn epochs(epochs: u64) -> Self {
        Self {
            epochs,
            at_least: Duration::from_secs(2),
        }
    }
}

impl Run<'_> {
    /// How long `patience` lasts on this network.
    pub fn length_of(&self, patience: Patience) -> Duration {
        self.epochs(patience.epochs).max(patience.at_least)
    }

    /// Asks the provider `question` until it gives a value. Gives `None` if it has none by `until`.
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
        let last = until.min(self.last_question_at());
        loop {
            let answer = question().await;
            let is_final = match &answer {
                Ok(found) => found.is_some(),
                // Asking again would only prolong a throttle.
                Err(failure) => failure.reason.passes_with_time(),
            };
            if is_final || self.now() >= last {
                return answer;
            }
            let waited = time::between(began, self.now());
            let pause = polling::pause_for_provider(waited, self.epochs(1));
            self.sleep_until(last.min(self.now() + pause)).await;
        }
    }

    /// Asks the provider `question` until it gives a value. If the run's time ends first, the
    /// failure is `otherwise`.
    pub async fn wait_for_provider<T, F>(
        &self,
        otherwise: Failure,
        question: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let last_answer = self.poll_provider(self.deadline, question).await;
        found_in_time(last_answer, otherwise)
    }

    /// Calls `read` after each new block until it gives a value. Gives `None` if it has none by
    /// `until`. `read` must read the head.
    pub async fn poll_chain<T, F>(
        &self,
        until: Timestamp,
        read: impl Fn() -> F,
    ) -> Result<Option<T>, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let began = self.now();
        let last = until.min(self.last_question_at());
        loop {
            let head_mined = self.chain.head_mined();
            let next = polling::next_look_at_chain(self.now(), began, head_mined, self.epochs(1));
            let pause = time::between(self.now(), next.min(last));
            self.app.clock.sleep(pause).await;
            let answer = read().await;

            // The pause was the provider's time only if the node would have shown its transaction.
            if answer.is_ok() && self.check_in_sync().is_ok() {
                self.provider_time.add(pause);
            } else {
                self.chain.node().stopwatch().add(pause);
            }
            match answer {
                Ok(Some(found)) => return Ok(Some(found)),
                _ if self.now() < last => continue,
                Ok(None) => return self.check_in_sync().map(|()| None),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Calls `read` after each new block until it gives a value. If the run's time ends first, the
    /// failure is `otherwise`.
    pub async fn wait_for_chain<T, F>(
        &self,
        otherwise: Failure,
        read: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<Option<T>, Failure>>,
    {
        let last_answer = self.poll_chain(self.deadline, read).await;
        found_in_time(last_answer, otherwise)
    }

    /// Whether there is no time for another wait.
    pub fn is_out_of_time(&self) -> bool {
        self.now() >= self.last_question_at()
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        self.app.clock.sleep(time::between(self.now(), time)).await;
    }

    /// Fails unless the head that was last read is recent enough to show what a provider has sent.
    fn check_in_sync(&self) -> Result<(), Failure> {
        let mined = self.chain.head_mined().unwrap_or_default();
        let age = time::between(mined, self.now());
        if age <= self.length_of(IN_SYNC) {
            return Ok(());
        }
        let message = format!(
            "the node's head is {} s old, too old to show the transaction. \
             Either the node is behind, or this machine's clock is ahead",
            age.as_secs()
        );
        Err(Failure::new(Reason::NodeStale, message))
    }

    fn last_question_at(&self) -> Timestamp {
        self.deadline - LAST_QUESTION_MARGIN
    }
}

fn found_in_time<T>(
    last_answer: Result<Option<T>, Failure>,
    otherwise: Failure,
) -> Result<T, Failure> {
    match last_answer {
        Ok(Some(found)) => Ok(found),
        Ok(None) => Err(otherwise.at_deadline()),
        Err(failure) => Err(failure.at_deadline()),
    }
}
