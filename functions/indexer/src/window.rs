//! What is read once for a whole check: the stored events of its window of blocks, and the list of
//! the payer's sets at both ends.
//!
//! From these follows which sets the check must compare with the contracts' state.

use std::collections::{BTreeMap, BTreeSet};

use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, Epoch},
    index::{Event, Ledgers, StateCheck},
};
use slotkeeper_filecoin::chain::At;

use crate::{pass::Pass, retry::retry_refused};

/// What the index and the chain say of the blocks that one check covers.
pub struct Window {
    /// The wallet just before the window, unless the node has lost that state.
    pub before: Option<WalletSnapshot>,
    /// The wallet at the window's last block.
    pub after: WalletSnapshot,
    /// The unended sets after the window, by the index without the window's corrections.
    pub open_sets: BTreeMap<DataSetId, Option<Epoch>>,
    /// Each set's events within the window, with its correction if it has one.
    events: BTreeMap<DataSetId, Vec<Event>>,
    /// The sets that are unended, have events, or have come or gone.
    sets_to_compare: BTreeSet<DataSetId>,
}

/// The payer's sets at one block.
#[derive(Default)]
pub struct WalletSnapshot {
    pub block: Epoch,
    pub ids: BTreeSet<DataSetId>,
}

impl Window {
    /// The sets to compare whose ids are above `done`, in rising order.
    pub fn sets_after(&self, done: DataSetId) -> Vec<DataSetId> {
        let sets = self.sets_to_compare.iter().copied();
        sets.filter(|&set| set > done).collect()
    }

    /// The correction that an earlier check of this window has stored for `set`.
    pub fn correction_of(&self, set: DataSetId) -> Option<&Event> {
        self.events_of(set).find(|event| is_correction(event))
    }

    /// The events of `set` that came from logs.
    pub fn logged_events_of(&self, set: DataSetId) -> Vec<Event> {
        let logged = self.events_of(set).filter(|event| !is_correction(event));
        logged.cloned().collect()
    }

    fn events_of(&self, set: DataSetId) -> impl Iterator<Item = &Event> {
        self.events.get(&set).into_iter().flatten()
    }
}

impl Pass<'_> {
    /// Reads the window of `check` from the node and the table.
    pub async fn read_window(&self, check: &StateCheck) -> Result<Window, Failure> {
        let before = self.wallet_before(check).await?;
        let after = self.wallet_at(check.to).await?;

        let table = &self.app.table;
        let end = Epoch(check.to.0 + 1);
        let (ledgers, mut unsealed) = tokio::try_join!(
            table.ledgers(Range::All),
            table.unsealed_events(&self.cursor, end)
        )?;
        let events = events_by_set(&unsealed, check.from);
        unsealed.retain(|event| event.block < check.from || !is_correction(event));
        let open_sets = Ledgers::new(&ledgers, &unsealed).open_sets();

        let mut sets_to_compare = BTreeSet::<DataSetId>::new();
        sets_to_compare.extend(open_sets.keys());
        sets_to_compare.extend(events.keys());
        if let Some(before) = &before {
            sets_to_compare.extend(before.ids.symmetric_difference(&after.ids));
        }
        if self.cursor.checks.needs_whole_wallet(check) {
            sets_to_compare.extend(&after.ids);
        }
        Ok(Window {
            before,
            after,
            open_sets,
            events,
            sets_to_compare,
        })
    }

    async fn wallet_before(&self, check: &StateCheck) -> Result<Option<WalletSnapshot>, Failure> {
        if check.start_is_lost {
            return Ok(None);
        }
        if check.from == Epoch(0) {
            return Ok(Some(WalletSnapshot::default()));
        }
        let wallet = self.wallet_at(check.from.minus(1)).await?;
        Ok(Some(wallet))
    }

    async fn wallet_at(&self, epoch: Epoch) -> Result<WalletSnapshot, Failure> {
        let (block, ids) = retry_refused(|| self.chain.wallet_ids(At::Epoch(epoch))).await?;
        let ids = BTreeSet::from_iter(ids);
        Ok(WalletSnapshot { block, ids })
    }
}

fn is_correction(event: &Event) -> bool {
    event.correction().is_some()
}

/// Groups the events from block `from` on by their set.
fn events_by_set(events: &[Event], from: Epoch) -> BTreeMap<DataSetId, Vec<Event>> {
    let mut by_set = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        if let Some(set) = event.data_set_id
            && event.block >= from
        {
            by_set.entry(set).or_default().push(event.clone());
        }
    }
    by_set
}
