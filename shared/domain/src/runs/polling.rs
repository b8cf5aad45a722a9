//! When to ask again for something that has yet to happen.

use std::time::Duration;

use crate::time::{self, Timestamp};

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The pause before a provider is asked again, after `waited` on a chain whose blocks take `epoch`.
///
/// What has not happened at first is in no hurry, so the pauses grow.
pub fn pause_for_provider(waited: Duration, epoch: Duration) -> Duration {
    (waited / 4)
        .max(epoch / 6)
        .clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// When the chain is next worth reading, in a wait that `began` earlier. Some block was `mined` at the time given.
///
/// That is a third of an epoch after a coming block, which gives the node time to execute it. No two looks see the same
/// block, and a long wait passes over every other one.
pub fn next_look_at_chain(
    now: Timestamp,
    began: Timestamp,
    mined: Option<Timestamp>,
    epoch: Duration,
) -> Timestamp {
    let settling = epoch / 3;
    let backoff = (time::between(began, now) / 4).min(LONGEST_PAUSE.max(epoch + settling));
    let earliest = now + backoff.max(settling).max(SHORTEST_PAUSE);
    // Timestamps are whole seconds, which cannot place faster blocks.
    let Some(mined) = mined.filter(|_| epoch >= Duration::from_secs(1)) else {
        return earliest;
    };
    let blocks = time::between(mined + settling, earliest)
        .div_duration_f64(epoch)
        .ceil();
    mined + settling + epoch.mul_f64(blocks)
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
