//! Choosing the set that a deal's piece goes into.
//!
//! A deal never creates or repairs a set. When it finds a slot that needs either, it makes the
//! `data_set_creation` job due.

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, SlotIndex},
    job::{Job, JobType},
    runs::{
        record::{Outcome, Report},
        schedule::Schedule,
    },
    slots::{data_set::WalletSet, observation::Condition},
};
use tracing::{info, warn};

use crate::{
    run::Run,
    slots::{ObservedSlots, new_set},
};

/// A slot, and the set that fills it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FilledSlot {
    slot: SlotIndex,
    set: DataSetId,
}

/// The set that an `earlier` delivery chose if it is still usable, or else a random usable one.
///
/// A set that is too new for its provider to know is passed over, or waited for if there is no
/// other.
pub async fn choose(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    earlier: Option<DataSetId>,
) -> Result<Option<WalletSet>, Failure> {
    let mut usable = usable_slots(observed);
    let too_new = too_new_among(run, observed, &usable).await?;
    if too_new.len() < usable.len() {
        usable.retain(|filled| !too_new.contains(filled));
    }

    let again = usable.iter().find(|filled| Some(filled.set) == earlier);
    let drawn = usable.get(run.draw("deal-slot", usable.len()));
    let Some(chosen) = again.or(drawn) else {
        return Ok(None);
    };
    let set = observed.tracked(chosen.set).set.clone();
    run.progress.slot = Some(chosen.slot);
    if too_new.contains(chosen) {
        new_set::wait_until_known(run, &set).await?;
    }
    Ok(Some(set))
}

/// The report of a deal for which [`choose`] found no set.
pub fn skipped_for_lack_of_one(observed: &ObservedSlots) -> Report {
    let Some(&FilledSlot { set, .. }) = dead_slots(observed).first() else {
        return Outcome::Skipped.because("no slot is live");
    };
    warn!(event = "deal_job_failed_terminated_dataset", dataSetId = %set, "No slot is live");
    Outcome::Skipped.because(format!("set {set} is terminated, and no slot is live"))
}

/// Logs each slot whose set is terminated. If there is one, or no slot is live, wakes the slot job.
pub async fn report_dead_slots(run: &Run<'_>, observed: &ObservedSlots) -> Result<(), Failure> {
    let dead = dead_slots(observed);
    for FilledSlot { slot, set } in &dead {
        warn!(
            event = "deal_job_dataset_index_terminated",
            dataSetIndex = slot.0,
            dataSetId = %set,
            "It gets no deal"
        );
    }
    if !dead.is_empty() || live_slots(observed).is_empty() {
        wake_slot_job(run).await?;
    }
    Ok(())
}

/// Makes `data_set_creation` due for this provider, if this stack runs it.
pub async fn wake_slot_job(run: &Run<'_>) -> Result<(), Failure> {
    let job = Job::once(JobType::DataSetCreation, run.provider.address);
    if !run.app.settings.enabled_jobs.contains(&job.job_type) {
        return Ok(());
    }
    let table = &run.app.table;
    let wake_up = Schedule::wake_up(&job, run.now());
    table.write_each(vec![table.put(&wake_up)]).await
}

/// The live slots or, as in dealbot, an empty slot 0 if there are none.
fn usable_slots(observed: &ObservedSlots) -> Vec<FilledSlot> {
    let live = live_slots(observed);
    if live.is_empty()
        && let Some(&Condition::Empty(set)) = observed.conditions.first()
    {
        info!(
            event = "deal_job_dataset_fallback",
            dataSetId = %set,
            "No slot is live, so the deal goes to slot 0"
        );
        let slot = SlotIndex(0);
        return vec![FilledSlot { slot, set }];
    }
    live
}

async fn too_new_among(
    run: &Run<'_>,
    observed: &ObservedSlots,
    slots: &[FilledSlot],
) -> Result<Vec<FilledSlot>, Failure> {
    let mut too_new = Vec::new();
    for &filled in slots {
        let set = &observed.tracked(filled.set).set;
        if observed.unknown_to_provider.contains(&set.id) && new_set::is_new(run, set).await? {
            too_new.push(filled);
        }
    }
    Ok(too_new)
}

fn live_slots(observed: &ObservedSlots) -> Vec<FilledSlot> {
    slots_where(observed, |condition| {
        matches!(condition, Condition::Live(_))
    })
}

fn dead_slots(observed: &ObservedSlots) -> Vec<FilledSlot> {
    slots_where(observed, |condition| {
        matches!(condition, Condition::Dead(_) | Condition::Ending(_))
    })
}

fn slots_where(observed: &ObservedSlots, is_wanted: fn(Condition) -> bool) -> Vec<FilledSlot> {
    let mut slots = Vec::new();
    for (index, &condition) in (0..).zip(&observed.conditions) {
        if is_wanted(condition)
            && let Some(set) = condition.set()
        {
            let slot = SlotIndex(index);
            slots.push(FilledSlot { slot, set });
        }
    }
    slots
}
