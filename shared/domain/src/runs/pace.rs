//! How fast requests may go to a node, learned from its refusals.
//!
//! Nothing waits until the node refuses a request for its rate limit. All requests then pause, and
//! go on a little below the rate that it last accepted. That rate rises again, slowly at first, so
//! a limit that is lifted is soon forgotten.

use std::{collections::VecDeque, time::Duration};

use crate::time::{self, MINUTE, Timestamp};

/// One refusal after a quiet minute says little about the limit, so the rate never falls below this
/// many a minute.
const SLOWEST_RATE: f64 = 30.0;
/// The part of the accepted rate that is used after a refusal.
const HEADROOM: f64 = 0.9;
/// How many requests may go at once after a lull.
const BURST: u32 = 5;
/// The pause after a refusal that names none. It doubles with each refusal in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Where that doubling stops.
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// The rate has doubled this long after a pause.
const DOUBLES_AFTER: Duration = MINUTE.saturating_mul(2);
/// A limit is forgotten this long after a pause. No pause that the node asks for is longer either.
const FORGOTTEN_AFTER: Duration = MINUTE.saturating_mul(5);

/// What one process knows of a node's rate limit.
#[derive(Debug, Default)]
pub struct Pace {
    /// When the requests of the last minute were accepted.
    accepted: VecDeque<Timestamp>,
    limit: Option<Limit>,
    /// How many pauses there have been.
    pauses: u64,
    refusals_in_a_row: u32,
}

#[derive(Clone, Copy, Debug)]
struct Limit {
    per_minute: f64,
    paused_until: Timestamp,
    next_turn: Timestamp,
}

impl Limit {
    /// The time between two requests, which shrinks as the last pause recedes.
    fn gap(&self, now: Timestamp) -> Duration {
        let recovery = time::between(self.paused_until, now).div_duration_f64(DOUBLES_AFTER);
        let per_minute = self.per_minute * (1.0 + recovery * recovery);
        MINUTE.div_f64(per_minute)
    }
}

/// A request's place in line.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// When it may be sent.
    pub at: Timestamp,
    pauses: u64,
}

impl Pace {
    /// Takes the next free turn, unless that comes after `latest`.
    pub fn take_turn(&mut self, now: Timestamp, latest: Timestamp) -> Option<Turn> {
        self.limit
            .take_if(|limit| now > limit.paused_until + FORGOTTEN_AFTER);
        let Some(limit) = &mut self.limit else {
            return Some(Turn {
                at: now,
                pauses: self.pauses,
            });
        };
        let gap = limit.gap(now);
        // Turns that went unused in a lull can be made up for, up to a burst.
        let at = limit.next_turn.max(now - gap * (BURST - 1));
        if at > latest {
            return None;
        }
        limit.next_turn = at + gap;
        Some(Turn {
            at: at.max(now),
            pauses: self.pauses,
        })
    }

    /// Whether `turn` still stands. A pause cancels every turn that was taken before it.
    pub fn honours(&self, turn: Turn) -> bool {
        turn.pauses == self.pauses
    }

    /// Notes that the node has served a request.
    pub fn accepted(&mut self, now: Timestamp) {
        self.refusals_in_a_row = 0;
        self.accepted.push_back(now);
        self.forget_older_than_a_minute(now);
    }

    /// Notes that the node has refused the request of `turn`, and perhaps said for how long.
    pub fn refused(&mut self, turn: Turn, retry_after: Option<Duration>, now: Timestamp) {
        // Requests that were under way together are one refusal.
        if !self.honours(turn) {
            return;
        }
        self.forget_older_than_a_minute(now);
        let per_minute = match self.limit {
            // The last minute was mostly a pause, so it says nothing new.
            Some(limit) if self.refusals_in_a_row > 0 => limit.per_minute,
            _ => SLOWEST_RATE.max(self.accepted.len() as f64 * HEADROOM),
        };
        let pause = self.pause(retry_after);
        self.limit = Some(Limit {
            per_minute,
            paused_until: now + pause,
            next_turn: now + pause,
        });
        self.pauses += 1;
        self.refusals_in_a_row += 1;
    }

    /// The pause after a refusal: what the node asks for, but no less than this process's own
    /// backoff.
    fn pause(&self, retry_after: Option<Duration>) -> Duration {
        let factor = 2_u32.saturating_pow(self.refusals_in_a_row);
        let backoff = FIRST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE);
        let asked = retry_after.unwrap_or_default();
        asked.clamp(backoff, FORGOTTEN_AFTER)
    }

    fn forget_older_than_a_minute(&mut self, now: Timestamp) {
        let expired = self.accepted.partition_point(|&at| at + MINUTE <= now);
        self.accepted.drain(..expired);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends as fast as the pace allows for an hour, to a node that takes `limit` requests in each
    /// minute of the clock. Returns how many it served and refused.
    fn an_hour_against(limit: u32) -> (u32, u32) {
        let mut pace = Pace::default();
        let mut now = Timestamp::UNIX_EPOCH + time::DAY;
        let end = now + time::HOUR;
        let mut served = std::collections::BTreeMap::<i64, u32>::new();
        let mut refused = 0;
        while let Some(turn) = pace.take_turn(now, end).filter(|turn| turn.at < end) {
            now = turn.at + Duration::from_millis(10);
            let this_minute = served.entry(now.as_second() / 60).or_default();
            if *this_minute < limit {
                *this_minute += 1;
                pace.accepted(now);
            } else {
                refused += 1;
                pace.refused(turn, None, now);
            }
        }
        (served.values().sum(), refused)
    }

    #[test]
    fn most_of_any_limit_is_used_and_few_requests_are_refused() {
        for limit in [60, 100, 300, 1_000] {
            let (served, refused) = an_hour_against(limit);
            assert!(
                served > limit * 60 * 3 / 4,
                "{served} served at {limit} a minute"
            );
            assert!(
                refused < served / 20,
                "{refused} refused at {limit} a minute"
            );
        }
    }

    #[test]
    fn the_pause_that_a_node_names_is_kept_and_its_limit_is_later_forgotten() {
        let mut pace = Pace::default();
        let now = Timestamp::UNIX_EPOCH + time::DAY;
        let turn = pace.take_turn(now, now).unwrap();
        pace.refused(turn, Some(MINUTE), now);
        assert!(pace.take_turn(now, now + MINUTE / 2).is_none());
        assert_eq!(
            pace.take_turn(now, Timestamp::MAX).unwrap().at,
            now + MINUTE
        );

        let later = now + MINUTE * 7;
        assert!((0..1_000).all(|_| pace.take_turn(later, later).is_some()));
    }
}
