//! Deciding whose fault a failed deal was, and turning a finished deal into a score and a report.
//!
//! A failure counts against the provider only after the chain and this machine's network have been
//! asked whether something else explains it.

use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus, StepStatus},
    failure::{Failure, Fault, Reason},
    ids::DataSetId,
    runs::record::{Outcome, Report},
};
use slotkeeper_filecoin::chain::{At, UsedNumber};
use tracing::{info, warn};

use super::target;
use crate::{
    checks::{self, TIME_FOR_BLAME, deal_row::DealRow, discover::Discovery, own_network},
    run::Run,
};

/// What the chain says of a deal after it has failed.
struct SecondLook {
    /// What the deal's nonce was used for, if it was.
    used: Option<UsedNumber>,
    set_is_unended: bool,
}

/// Fails the deal in `row`, as the fault of whoever turns out to have caused `failure`.
pub async fn fail(run: &mut Run<'_>, row: &mut DealRow, failure: Failure) -> Result<(), Failure> {
    if let Some(step) = failure.step {
        run.step(step);
    }
    let failure = run.unless_delayed(failure);
    row.fail(&failure);
    let Some(set) = row.deal.data_set_id else {
        return Ok(());
    };
    if failure.fault() != Fault::Provider {
        return Ok(());
    }

    let is_called_dead = run.state.slots.evidence(set).is_some();
    let had_landed = row.deal.piece_id.is_some();
    match look_again(run, &row.deal, set, &failure).await {
        Ok(look) if had_landed && look.used.is_none() => row.undo(),
        Ok(look) if look.set_is_unended && !is_called_dead => row.place(look.used),
        // Nothing but the provider explains wrong bytes.
        Err(_) if failure.reason == Reason::WrongBytes => {}
        Err(unread) if !is_called_dead => row.fail(&failure.explained_by(unread)),
        _ => excuse_for_dead_set(run, row, set, is_called_dead).await?,
    }
    Ok(())
}

/// Fails if the node cannot be read, or if this machine may be cut off.
async fn look_again(
    run: &Run<'_>,
    deal: &Deal,
    set: DataSetId,
    failure: &Failure,
) -> Result<SecondLook, Failure> {
    let nonce = deal.id.nonce(run.app.settings.scope());
    let reads = run.chain.used_number(nonce.0).and(run.chain.data_set(set));
    // The other half is for saving the row.
    let deadline = run.app.deadline(run.deadline - TIME_FOR_BLAME / 2);
    let chain = run.chain.until(deadline);
    let (answer, ()) = tokio::try_join!(
        chain.read(At::Head, reads),
        own_network::rule_out(run, failure)
    )?;
    let (_, (used, record)) = answer;
    Ok(SecondLook {
        used,
        set_is_unended: record.is_some_and(|record| !record.ended),
    })
}

/// A deal into a terminated set says nothing of the provider's storage, so it counts for nothing.
///
/// If that rests `on_providers_word`, it is noted, so that the deal counts as failed should the
/// provider later call the set alive.
async fn excuse_for_dead_set(
    run: &mut Run<'_>,
    row: &mut DealRow,
    set: DataSetId,
    on_providers_word: bool,
) -> Result<(), Failure> {
    warn!(
        event = "deal_job_failed_terminated_dataset",
        dataSetId = %set,
        "The deal's set is terminated"
    );
    if let Some(tracked) = run.state.slots.tracked_mut(set) {
        tracked.has_excused_a_deal = on_providers_word;
    }
    row.fail_without_fault(format!("set {set} is terminated"));
    target::wake_slot_job(run).await
}

/// Scores and reports a finished deal. It needs only the row, so every delivery reports the same.
pub fn score_and_report(run: &mut Run<'_>, deal: &Deal) -> Report {
    run.progress.data_set_id = deal.data_set_id;
    run.progress.tx_hash = deal.tx_hash;
    let mut last_status = StepStatus::Success;
    if let Some(last) = deal.checks.last()
        && last.status != StepStatus::Success
    {
        run.step(last.step);
        last_status = last.status;
    }

    if deal.status == DealStatus::DealCreated
        && let Some((set, piece)) = deal.data_set_id.zip(deal.piece_id)
    {
        checks::score(&mut run.state.checks.storage, None);
        info!(
            event = "deal_creation_completed",
            dealId = %deal.id,
            dataSetId = %set,
            "The deal passed"
        );
        let bytes = deal.file_size.unwrap_or_default();
        let mut detail =
            format!("stored {bytes} bytes as piece {piece} of set {set}, and fetched them");
        if last_status == StepStatus::Inconclusive {
            detail += &format!("; {}", Discovery::TooEarly);
        }
        return Outcome::Stored.because(detail);
    }

    let message = deal.error_message.clone().unwrap_or_default();
    let Some(fault) = deal.fault else {
        return Outcome::Skipped.because(message);
    };
    checks::score(&mut run.state.checks.storage, Some(fault));
    let outcome = match last_status {
        StepStatus::TimedOut => Outcome::TimedOut,
        _ => Outcome::Failed,
    };
    let mut report = outcome.because(message);
    report.fault = Some(fault);
    report.reason = deal.reason;
    // A deferred deal may have been paid for, so it asks for no run besides its schedule's next.
    report.deferred_if_passing()
}
