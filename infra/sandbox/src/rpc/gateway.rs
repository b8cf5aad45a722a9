//! What stands in front of a public node: a rate limit, and a load balancer that picks the
//! software.
//!
//! A refused request does not count against the limit.

use std::{collections::VecDeque, time::Duration};

use serde::de::IgnoredAny;

use super::node::{NodeKind, Software};

const WINDOW: Duration = Duration::from_secs(60);

pub struct Gateway {
    /// When it admitted each request of the last minute.
    admitted: VecDeque<Duration>,
    /// Apart from the chain's, so that the number of reads changes no hash and no client id.
    random: fastrand::Rng,
}

impl Gateway {
    pub fn new(seed: u64) -> Self {
        Self {
            admitted: VecDeque::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// The window slides and each call of a batch counts, so a client that keeps to this keeps to
    /// any laxer reading.
    pub fn admits(&mut self, body: &[u8], per_minute: Option<u32>, now: Duration) -> bool {
        let Some(limit) = per_minute else { return true };
        while let Some(&oldest) = self.admitted.front()
            && oldest + WINDOW <= now
        {
            self.admitted.pop_front();
        }
        let calls = match serde_json::from_slice::<Vec<IgnoredAny>>(body) {
            Ok(batch) => batch.len().max(1),
            Err(_) => 1,
        };
        let fits = self.admitted.len() + calls <= limit as usize;
        if fits {
            self.admitted.extend(std::iter::repeat_n(now, calls));
        }
        fits
    }

    pub fn choose(&mut self, kind: NodeKind) -> Software {
        match kind {
            NodeKind::Lotus => Software::Lotus,
            NodeKind::Forest => Software::Forest,
            NodeKind::Mixed if self.random.bool() => Software::Lotus,
            NodeKind::Mixed => Software::Forest,
        }
    }
}
