//! From decoded logs to the writes that store them.
//!
//! The contracts log every payer's sets, and only a creation names the payer. So the index keeps a
//! row for each of the payer's sets, which it then *follows*, and stores the events of those. When
//! a slot's set ends, the same transaction schedules a run for its provider, so the slot is filled
//! again without waiting for the next regular run.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use slotkeeper_aws::table::Write;
use slotkeeper_domain::{
    failure::Failure,
    ids::DataSetId,
    index::{Event, FollowedSet, LoggedFact},
    job::{Job, JobType},
    runs::schedule::Schedule,
    slots::label::SlotLabel,
};

use crate::pass::Pass;

/// The end of a set wakes its provider only within this many epochs. Its hourly run has seen
/// anything older.
const WAKE_UP_WITHIN_EPOCHS: u64 = 120;

/// Some of the payer's sets, by id.
pub type FollowedSets = BTreeMap<DataSetId, FollowedSet>;

/// Splits `facts`, which are in the chain's order, into those of each block.
pub fn by_block(facts: &[LoggedFact]) -> impl Iterator<Item = &[LoggedFact]> {
    facts.chunk_by(|one, next| one.block == next.block)
}

impl Pass<'_> {
    /// The payer's sets among those that `facts` name.
    pub async fn followed_among(&self, facts: &[LoggedFact]) -> Result<FollowedSets, Failure> {
        let named: BTreeSet<_> = facts.iter().filter_map(|fact| fact.set).collect();
        self.app.table.followed_sets(&Vec::from_iter(named)).await
    }

    /// The writes that store `events`, and wake the providers whose sets they end.
    pub fn writes_to_store(&self, events: &[Event], followed: &FollowedSets) -> Vec<Write> {
        let mut providers = BTreeSet::new();
        for event in events {
            providers.extend(self.provider_to_wake(event, followed));
        }

        let table = &self.app.table;
        let mut writes = table.put_events(events);
        for provider in providers {
            let job = Job::once(JobType::DataSetCreation, provider);
            writes.push(table.put(&Schedule::wake_up(&job, self.app.now())));
        }
        writes
    }

    /// The provider that has just lost the set of a wanted slot through `event`, if any.
    fn provider_to_wake(&self, event: &Event, followed: &FollowedSets) -> Option<Address> {
        let settings = &self.app.settings;
        if !settings.enabled_jobs.contains(&JobType::DataSetCreation) {
            return None;
        }
        let is_recent = self.age_of(event.block) <= WAKE_UP_WITHIN_EPOCHS;
        if !is_recent || !event.fact.ends_the_set() {
            return None;
        }
        let set = followed.get(&event.data_set_id?)?;
        let label = SlotLabel::of(&set.metadata)?;
        let is_ours = label == settings.slots().label(label.index);
        let is_wanted = label.index.0 < settings.slot_count;
        (is_ours && is_wanted).then_some(set.sp_address)
    }
}
