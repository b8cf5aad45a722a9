//! When to ask a provider or the chain again for something that has yet to happen.
//!
//! Pauses grow with the time already waited, so a long wait costs few requests. Reads of the chain
//! are timed to follow a new block, since nothing changes in between.

use std::time::Duration;

use crate::time::{self, Timestamp};

/// A pause is the time waited so far divided by this.
const BACKOFF_DIVISOR: u32 = 4;
/// How often a provider is asked in one epoch, at most.
const POLLS_PER_EPOCH: u32 = 6;

/// Keeps a devnet with very fast blocks from being asked in a busy loop.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
/// Bounds how late a result is noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The pause before a provider is asked again, after `waited` on a chain whose blocks take `epoch`.
///
/// What has not happened at first is in no hurry, so the pauses grow.
pub fn pause_for_provider(waited: Duration, epoch: Duration) -> Duration {
    let backoff = waited / BACKOFF_DIVISOR;
    let pause = backoff.max(epoch / POLLS_PER_EPOCH);
    pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// When the chain is next worth reading, in a wait that `began` earlier. Some block was `mined` at
/// the time given.
///
/// That is a third of an epoch after a coming block, which gives the node time to execute it. No
/// two looks see the same block, and a long wait passes over every other one.
pub fn next_look_at_chain(
    now: Timestamp,
    began: Timestamp,
    mined: Option<Timestamp>,
    epoch: Duration,
) -> Timestamp {
    let settling = epoch / 3;
    let waited = time::between(began, now);
    let longest = LONGEST_PAUSE.max(epoch + settling);
    let backoff = longest.min(waited / BACKOFF_DIVISOR);
    let earliest = now + backoff.max(settling).max(SHORTEST_PAUSE);
    // Timestamps are whole seconds, which cannot place faster blocks.
    let Some(mined) = mined.filter(|_| epoch >= Duration::from_secs(1)) else {
        return earliest;
    };
    let settled = mined + settling;
    let blocks = time::between(settled, earliest).div_duration_f64(epoch);
    settled + epoch.mul_f64(blocks.ceil())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_look_comes_ten_seconds_after_a_new_block_and_at_most_two_blocks_after_the_last() {
        let epoch = Duration::from_secs(30);
        let mined = Timestamp::UNIX_EPOCH + time::DAY;
        for second in 0..90 {
            let began = mined + Duration::from_secs(second);
            let mut now = next_look_at_chain(began, began, Some(mined), epoch);
            assert!((10..40).contains(&time::between(began, now).as_secs()));
            for _ in 0..10 {
                assert_eq!(time::between(mined, now).as_secs() % 30, 10);
                let next = next_look_at_chain(now, began, Some(mined), epoch);
                assert!([epoch, epoch * 2].contains(&time::between(now, next)));
                now = next;
            }
        }
    }
}
