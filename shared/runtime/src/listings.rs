//! Asking a provider for its sets' listings: its own record of each set and the pieces in it.
//!
//! A listing usually shows whether the provider has given a set up. Unlike a probe, it never counts
//! towards the provider's throttle, so it is always asked for first.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use slotkeeper_domain::{ids::DataSetId, slots::tracked::TrackedSet, time::Timestamp};
use slotkeeper_filecoin::curio::{Curio, SetListing};

/// How many requests one provider gets at once. It also bounds the memory that their answers take.
const AT_ONCE: usize = 16;

/// What has come of asking for each set's listing.
pub type Listings = BTreeMap<DataSetId, SetListing>;

/// Asks for the listing of each of `sets`, except those whose listing has lately been too long.
pub async fn list(curio: &Curio, sets: Vec<TrackedSet>, now: Timestamp) -> Listings {
    let list_one = |tracked: TrackedSet| async move {
        let is_unlisted = tracked.unlisted_until.is_some_and(|until| now < until);
        let listing = if is_unlisted {
            SetListing::Inconclusive
        } else {
            curio.listing(tracked.set.id).await
        };
        (tracked.set.id, listing)
    };
    stream::iter(sets)
        .map(list_one)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await
}
