//! The `retire` job: ends one surplus set that an operator has named.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    fleet::controls::Controls,
    ids::DataSetId,
    runs::record::{Outcome, Report},
    slots::{
        label::SlotLabel,
        observation::{Candidate, SetStatus},
        record::SlotState,
        surplus,
        tracked::TrackedSet,
    },
};
use slotkeeper_runtime::{inventory, sets};

use crate::{
    run::{Flow, Run},
    submit::Unconfirmed,
    terminate,
};

pub async fn run(run: &mut Run<'_>) -> Flow<Report> {
    let id = run
        .job
        .data_set_id
        .ok_or_else(|| Failure::new(Reason::Settings, "a retire job needs a dataSetId"))?;
    run.progress.data_set_id = Some(id);
    run.step(Step::Observe);
    let (head, sets) = run
        .look(sets::chain_states(&run.chain, with_rivals(run, id).await?))
        .await?;
    let candidates = sets::statuses(run.app, &run.chain, head.epoch, sets).await?;

    // The Deal rows of a healthy set are marked only when no reorg can bring it back, which takes a second run.
    let how = match candidates
        .iter()
        .find(|it| it.tracked.set.id == id)
        .map(|it| (it.status, &it.tracked.set))
    {
        None | Some((SetStatus::Undoing | SetStatus::Undone, _)) => {
            return Ok(Outcome::Skipped.because(format!(
                "set {id} is not among the unended sets at this provider"
            )));
        }
        Some((SetStatus::Unended, set)) => {
            let controls: Controls = run.app.table.single().await?.unwrap_or_default();
            if !is_surplus(run, id, &candidates, &controls) {
                return Ok(
                    Outcome::Skipped.because(format!("set {id} fills a slot now, so it is kept"))
                );
            }
            run.save().await?;
            terminate::end(run, &head, set)
                .await
                .map_err(Unconfirmed::failure)?
        }
        Some((SetStatus::Ending, _)) => "has ended",
        Some((SetStatus::Ended, set)) => {
            run.step(Step::CleanUp);
            let marked =
                inventory::record_end(run.app, id, set.provider, Some("an operator retired it"))
                    .await?;
            return Ok(
                Outcome::Retired.because(format!("set {id} has ended; Deal rows marked: {marked}"))
            );
        }
    };
    // No slot run may come to a blocked provider to notice.
    let now = run.now();
    let vacated = run
        .state
        .slots
        .iter_mut()
        .filter(|slot| slot.data_set_id == Some(id));
    vacated.for_each(|slot| slot.enter(SlotState::Missing, None, now));
    let detail = format!("set {id} {how}; its Deal rows are marked once that is confirmed");
    Ok(Outcome::Retired
        .because(detail)
        .retry_at(run.confirmed_by()))
}

/// The set, and the others that may fill its slot in its place.
async fn with_rivals(run: &Run<'_>, id: DataSetId) -> Result<Vec<TrackedSet>, Failure> {
    let mut sets = run
        .app
        .table
        .wallet_sets(Some(run.provider.address))
        .await?;
    let slot = sets
        .iter()
        .find(|set| set.id == id)
        .and_then(|set| SlotLabel::of(&set.metadata));
    sets.retain(|set| set.id == id || (slot.is_some() && SlotLabel::of(&set.metadata) == slot));
    Ok(sets.into_iter().map(TrackedSet::from).collect())
}

/// Judges by the chain as it is now: since the preview, the set that filled the slot may have ended or died.
fn is_surplus(run: &Run<'_>, id: DataSetId, candidates: &[Candidate], controls: &Controls) -> bool {
    let sets = candidates
        .iter()
        .filter(|it| it.status == SetStatus::Unended)
        .map(|it| it.tracked.set.clone());
    let sets: Vec<_> = sets
        .filter(|set| set.id == id || run.state.evidence(set.id).is_none())
        .collect();
    let providers = BTreeMap::from([(run.provider.address, run.provider.clone())]);
    surplus::surplus(&sets, &providers, &run.app.settings, controls)
        .iter()
        .any(|(set, _)| set.id == id)
}
