//! The `retire` job: ends one surplus set that an operator has named.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    controls::Controls,
    ids::DataSetId,
    plan::{Candidate, Fate},
    run::{Failure, Outcome, Reason, Report, Step},
    slot::{SlotLabel, SlotState},
    state::Tracked,
    surplus,
};

use crate::{
    inventory, observe,
    run::{Flow, Run},
    submit::Unconfirmed,
    terminate,
};

pub async fn run(run: &mut Run<'_>) -> Flow<Report> {
    let id = run.job.data_set_id.ok_or_else(|| Failure::new(Reason::Settings, "a retire job needs a dataSetId"))?;
    run.progress.data_set_id = Some(id);
    run.step(Step::Observe);
    let (head, sets) = run.look(observe::standings(&run.chain, with_rivals(run, id).await?)).await?;
    let candidates = observe::fates(run.app, &run.chain, head.epoch, sets).await?;

    // The Deal rows of a healthy set are marked only when no reorg can bring it back, which takes a second run.
    let how = match candidates.iter().find(|it| it.tracked.set.id == id).map(|it| (it.fate, &it.tracked.set)) {
        None | Some((Fate::Undoing | Fate::Undone, _)) => {
            return Ok(Outcome::Skipped.because(format!("set {id} is not among the unended sets at this provider")));
        }
        Some((Fate::Unended, set)) => {
            let controls: Controls = run.app.table.single().await?.unwrap_or_default();
            if !is_surplus(run, id, &candidates, &controls) {
                return Ok(Outcome::Skipped.because(format!("set {id} fills a slot now, so it is kept")));
            }
            run.save().await?;
            terminate::end(run, &head, set).await.map_err(Unconfirmed::failure)?
        }
        Some((Fate::Ending, _)) => "has ended",
        Some((Fate::Ended, set)) => {
            run.step(Step::CleanUp);
            let marked = inventory::retire(run.app, id, set.provider, Some("an operator retired it")).await?;
            return Ok(Outcome::Retired.because(format!("set {id} has ended; Deal rows marked: {marked}")));
        }
    };
    // No slot run may come to a blocked provider to notice.
    let now = run.now();
    let vacated = run.state.slots.iter_mut().filter(|slot| slot.data_set_id == Some(id));
    vacated.for_each(|slot| slot.enter(SlotState::Missing, None, now));
    let detail = format!("set {id} {how}; its Deal rows are marked once that is confirmed");
    Ok(Outcome::Retired.because(detail).retry_at(run.confirmed_by()))
}

/// The set, and the others that may fill its slot in its place.
async fn with_rivals(run: &Run<'_>, id: DataSetId) -> Result<Vec<Tracked>, Failure> {
    let mut sets = run.app.table.wallet_sets(Some(run.provider.address)).await?;
    let slot = sets.iter().find(|set| set.id == id).and_then(|set| SlotLabel::of(&set.metadata));
    sets.retain(|set| set.id == id || (slot.is_some() && SlotLabel::of(&set.metadata) == slot));
    Ok(sets.into_iter().map(Tracked::from).collect())
}

/// Judges by the chain as it is now: since the preview, the set that filled the slot may have ended or died.
fn is_surplus(run: &Run<'_>, id: DataSetId, candidates: &[Candidate], controls: &Controls) -> bool {
    let sets = candidates.iter().filter(|it| it.fate == Fate::Unended).map(|it| it.tracked.set.clone());
    let sets: Vec<_> = sets.filter(|set| set.id == id || run.state.evidence(set.id).is_none()).collect();
    let providers = BTreeMap::from([(run.provider.address, run.provider.clone())]);
    surplus::surplus(&sets, &providers, &run.app.settings, controls).iter().any(|(set, _)| set.id == id)
}
