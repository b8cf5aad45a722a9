//! Choosing the set for a deal. A deal never creates or repairs one: it only tells the job that does.

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, SlotIndex},
    job::{Job, JobType},
    runs::{record::Outcome, schedule::Schedule},
    slots::{data_set::WalletSet, observation::Condition},
};
use tracing::{info, warn};

use crate::{
    checks::draw,
    run::{Flow, Run},
    slots::{look::ObservedSlots, probe},
};

/// The set that an `earlier` delivery chose if it is still usable, or else a random live one, or else an empty slot 0.
///
/// A set that is too new for its provider to know is passed over, or waited for if there is no other.
pub async fn choose(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    earlier: Option<DataSetId>,
) -> Flow<WalletSet> {
    let live = |(slot, condition): (u32, &Condition)| match *condition {
        Condition::Live(set) => Some((slot, set)),
        _ => None,
    };
    let mut usable: Vec<_> = (0..).zip(&observed.conditions).filter_map(live).collect();
    if let (true, Some(&Condition::Empty(set))) = (usable.is_empty(), observed.conditions.first()) {
        info!(event = "deal_job_dataset_fallback", dataSetId = %set, "No slot is live, so the deal goes to slot 0");
        usable.push((0, set));
    }
    let mut too_new = Vec::new();
    for &(slot, set) in usable
        .iter()
        .filter(|(_, set)| observed.unknown_to_provider.contains(set))
    {
        if probe::is_new(run, &observed.tracked(set).set).await? {
            too_new.push((slot, set));
        }
    }
    if too_new.len() < usable.len() {
        usable.retain(|candidate| !too_new.contains(candidate));
    }
    let again = usable.iter().find(|(_, set)| Some(*set) == earlier);
    if let Some(&(slot, id)) = again.or(usable.get(draw(run, "deal-slot", usable.len()))) {
        let set = observed.tracked(id).set.clone();
        run.progress.slot = Some(SlotIndex(slot));
        if too_new.contains(&(slot, id)) {
            probe::wait_until_known(run, &set).await?;
        }
        return Ok(set);
    }
    let Some((_, set)) = dead_slots(observed).next() else {
        return Err(Outcome::Skipped.because("no slot is live"));
    };
    warn!(event = "deal_job_failed_terminated_dataset", dataSetId = %set, "No slot is live");
    Err(Outcome::Skipped.because(format!("set {set} is terminated, and no slot is live")))
}

/// Logs each slot whose set is terminated. If there is one, or no slot is live, the slot job is called for.
pub async fn report_dead_slots(run: &mut Run<'_>, observed: &ObservedSlots) -> Result<(), Failure> {
    for (slot, set) in dead_slots(observed) {
        warn!(event = "deal_job_dataset_index_terminated", dataSetIndex = slot, dataSetId = %set, "It gets no deal");
    }
    let none_live = !observed
        .conditions
        .iter()
        .any(|condition| matches!(condition, Condition::Live(_)));
    if none_live || dead_slots(observed).next().is_some() {
        wake_slot_job(run).await
    } else {
        Ok(())
    }
}

/// Makes `data_set_creation` due for this provider, if this stack runs it.
pub async fn wake_slot_job(run: &mut Run<'_>) -> Result<(), Failure> {
    if !run
        .app
        .settings
        .enabled_jobs
        .contains(&JobType::DataSetCreation)
    {
        return Ok(());
    }
    let wake_up = Schedule::wake_up(
        &Job::once(JobType::DataSetCreation, run.provider.address),
        run.now(),
    );
    run.app
        .table
        .write_each(vec![run.app.table.put(&wake_up)])
        .await
}

fn dead_slots(observed: &ObservedSlots) -> impl Iterator<Item = (u32, DataSetId)> {
    (0..)
        .zip(&observed.conditions)
        .filter_map(|(slot, condition)| match *condition {
            Condition::Dead(set) | Condition::Ending(set) => Some((slot, set)),
            _ => None,
        })
}
