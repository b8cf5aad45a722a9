//! Asking a provider for its sets' listings, which it never counts against the caller.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use slotkeeper_domain::{ids::DataSetId, slots::tracked::TrackedSet, time::Timestamp};
use slotkeeper_filecoin::curio::{Curio, SetListing};

/// How many requests one provider gets at once. It also bounds the memory that their answers take.
const AT_ONCE: usize = 16;

/// What has come of asking for each set's listing.
pub type Listings = BTreeMap<DataSetId, SetListing>;

/// Asks about `sets` in the way that is never an offense, unless that has lately been too costly.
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
