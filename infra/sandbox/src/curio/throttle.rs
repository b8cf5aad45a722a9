//! Curio's guard against clients that keep adding to dead sets. On loopback all clients are one IP.

use std::time::Duration;

use axum::http::StatusCode;

use crate::server::{Refusal, Reply};

const LIMIT: u32 = 5;
const WINDOW: Duration = Duration::from_secs(60);
const BLOCK: Duration = Duration::from_secs(300);

/// What a provider has held against its clients since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offenses {
    /// Additions to a set that is unknown or unrecoverable.
    pub count: u32,
    /// How often they led to a block.
    pub blocks: u32,
}

#[derive(Default)]
pub struct Throttle {
    pub offenses: Offenses,
    window_end: Duration,
    in_window: u32,
    blocked_until: Duration,
}

impl Throttle {
    pub(super) fn admit(&self, now: Duration) -> Reply<()> {
        if now >= self.blocked_until {
            return Ok(());
        }
        let refusal = Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many requests for unavailable data sets",
        );
        Err(Refusal {
            retry_after: Some((self.blocked_until - now).as_secs().max(1)),
            ..refusal
        })
    }

    /// Counts an offense. The one that reaches the limit is itself refused.
    pub(super) fn record(&mut self, now: Duration) -> Reply<()> {
        if now >= self.window_end {
            (self.window_end, self.in_window) = (now + WINDOW, 0);
        }
        self.in_window += 1;
        self.offenses.count += 1;
        if self.in_window >= LIMIT {
            self.blocked_until = now + BLOCK;
            self.offenses.blocks += 1;
        }
        self.admit(now)
    }
}
