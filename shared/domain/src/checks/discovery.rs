//! When a miss at IPNI, the public index of who provides which content, is the provider's fault.
//!
//! The indexer answers "not found" for content that it has yet to ingest and when its own backend
//! is slow, and it remembers that answer. So a miss counts only while the indexer still answers for
//! a *control*: content that it has listed before.

use std::time::Duration;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::time::{HOUR, MINUTE, Timestamp};

/// With the listings of two providers, there is always one from another than the suspect.
const KEPT_LISTINGS: usize = 2;

/// Longer than the indexer takes to ingest an advertisement and to forget a miss.
pub const SETTLING_TIME: Duration = HOUR;
/// A provider's listing is replaced only by one that is this much newer, which spares most checks a
/// write.
const REFRESH_AFTER: Duration = MINUTE.saturating_mul(10);

/// What the indexer has lately shown of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IpniHealth {
    /// The newest content that it has listed, of two different providers, newest first.
    pub listings: Vec<ListedContent>,
    /// When it last failed to answer for such content.
    pub failed_at: Option<Timestamp>,
}

/// Content that the indexer has listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedContent {
    /// Who provides it.
    pub provider: Address,
    /// The CIDs of its blocks.
    pub blocks: Vec<String>,
    /// When its deal began.
    pub created_at: Timestamp,
}

impl IpniHealth {
    /// Notes content that the indexer lists.
    pub fn note_listed(&mut self, listing: ListedContent) {
        let is_as_good =
            |known: &ListedContent| listing.created_at < known.created_at + REFRESH_AFTER;
        let has_own = self
            .listings
            .iter()
            .any(|known| known.provider == listing.provider && is_as_good(known));
        let has_enough =
            self.listings.len() == KEPT_LISTINGS && self.listings.iter().all(is_as_good);
        if has_own || has_enough {
            return;
        }
        self.listings
            .retain(|known| known.provider != listing.provider);
        self.listings.push(listing);
        self.listings
            .sort_by_key(|known| std::cmp::Reverse(known.created_at));
        self.listings.truncate(KEPT_LISTINGS);
    }

    /// Content to test the indexer with after a miss at `provider`. Another provider's is best,
    /// since this one may have withdrawn all of its own.
    pub fn control_for(&self, provider: Address) -> Option<&ListedContent> {
        self.listings
            .iter()
            .min_by_key(|listing| listing.provider == provider)
    }

    /// Whether it may still remember misses from when it was failing.
    pub fn failed_lately(&self, now: Timestamp) -> bool {
        self.failed_at
            .is_some_and(|failed_at| now < failed_at + SETTLING_TIME)
    }

    /// Whether it has ingested anything from after `time`.
    pub fn has_ingested_since(&self, time: Timestamp) -> bool {
        self.listings
            .iter()
            .any(|listing| listing.created_at > time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(provider: u8, hour: u32) -> ListedContent {
        ListedContent {
            provider: Address::repeat_byte(provider),
            blocks: Vec::new(),
            created_at: Timestamp::UNIX_EPOCH + HOUR * hour,
        }
    }

    #[test]
    fn the_control_is_another_providers_newest_content_however_busy_the_suspect_is() {
        let mut health = IpniHealth::default();
        for (provider, hour) in [(3, 1), (2, 2), (1, 3), (1, 4), (3, 0)] {
            health.note_listed(listing(provider, hour));
        }
        assert_eq!(
            health.control_for(Address::repeat_byte(1)),
            Some(&listing(2, 2))
        );
        assert_eq!(
            health.control_for(Address::repeat_byte(2)),
            Some(&listing(1, 4))
        );
    }
}
