//! Curio's guard against clients that keep adding pieces to sets that are unknown or unrecoverable.
//!
//! Each such request is an offense. Five in one minute get the client 429 for five minutes. On
//! loopback all clients have one IP address, so they are counted and blocked together.

use std::time::Duration;

use axum::http::StatusCode;

use crate::http::{HttpError, Reply};

const LIMIT: u32 = 5;
const WINDOW: Duration = Duration::from_secs(60);
const BLOCKED_FOR: Duration = Duration::from_secs(300);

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
        let text = "too many requests for unavailable data sets";
        let mut error = HttpError::new(StatusCode::TOO_MANY_REQUESTS, text);
        let remaining = self.blocked_until - now;
        error.retry_after = Some(remaining.as_secs().max(1));
        Err(error)
    }

    /// Counts an offense. The one that reaches the limit is itself refused.
    pub(super) fn record(&mut self, now: Duration) -> Reply<()> {
        if now >= self.window_end {
            self.window_end = now + WINDOW;
            self.in_window = 0;
        }
        self.in_window += 1;
        self.offenses.count += 1;
        if self.in_window >= LIMIT {
            self.blocked_until = now + BLOCKED_FOR;
            self.offenses.blocks += 1;
        }
        self.admit(now)
    }
}
