//! Handing a provider a signed authorisation, so that it sends the transaction.
//!
//! An authorisation may be handed over again after trouble that passes, since its number lets it
//! take effect only once. What the provider answers is kept as a [`Handover`], to be confirmed on
//! chain.

use std::time::Duration;

use alloy_primitives::Bytes;
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::{
    curio::{Liveness, Submission},
    http::RETRY_PAUSES,
    piece::PieceCid,
};

use crate::{
    run::Run,
    slots::{new_set, probe},
};

/// How often an authorisation is handed over again. Curio's throttle may count each add, and the
/// budget for it is three a minute.
const RESENDS: usize = 2;

/// What a provider has made of an authorisation, over all the times that it was handed over.
pub struct Handover {
    /// Its last answer.
    pub last: Submission,
    /// Whether an earlier time may have led to a transaction.
    pub in_doubt: bool,
}

impl Handover {
    fn first(answer: Submission) -> Self {
        Self {
            last: answer,
            in_doubt: false,
        }
    }

    fn note(&mut self, answer: Submission) {
        self.in_doubt |= matches!(self.last, Submission::Unclear(_));
        self.last = answer;
    }

    /// Pauses and returns true if another try may help and there is time for one.
    async fn pause_for_another_try(&self, run: &Run<'_>, pause: Duration) -> bool {
        let _waiting = run.provider_time.start();
        self.last.is_retryable() && run.http.deadline().pause(pause).await
    }
}

/// Waits until the provider can add an uploaded piece to a set.
pub async fn wait_until_held(run: &Run<'_>, piece: &PieceCid) -> Result<(), Failure> {
    let curio = run.curio();
    let lost = Failure::new(
        Reason::PieceNotFound,
        "the provider took the piece and does not find it",
    );
    let is_held = || async { Ok(curio.has_piece(piece).await?.then_some(())) };
    let held = run.wait_for_provider(lost, is_held).await;
    held.map_err(|failure| failure.at(Step::Upload))
}

/// Asks the provider to create a set with `piece` in it.
pub async fn create_and_add(run: &Run<'_>, piece: &PieceCid, signed: &Bytes) -> Handover {
    let fwss = run.app.settings.network.fwss;
    let curio = run.curio();
    let mut handover = Handover::first(curio.create_and_add(fwss, piece, signed).await);
    for &pause in &RETRY_PAUSES[..RESENDS] {
        if !handover.pause_for_another_try(run, pause).await {
            break;
        }
        handover.note(curio.create_and_add(fwss, piece, signed).await);
    }
    handover
}

/// Asks the provider to add `piece` to `set`. An answer that the set is dead is kept as evidence.
pub async fn add_piece(
    run: &mut Run<'_>,
    set: &WalletSet,
    piece: &PieceCid,
    signed: &Bytes,
) -> Result<Handover, Failure> {
    let mut handover = Handover::first(add_once(run, set, piece, signed).await?);
    for &pause in &RETRY_PAUSES[..RESENDS] {
        if !handover.pause_for_another_try(run, pause).await {
            break;
        }
        handover.note(add_once(run, set, piece, signed).await?);
    }
    match handover.last.liveness() {
        Liveness::Dead(words) => probe::note_dead(run, set.id, words),
        Liveness::Unknown if new_set::is_new(run, set).await? => {
            return Err(new_set::too_new(set).at(Step::Submit));
        }
        _ => {}
    }
    Ok(handover)
}

/// Curio's throttle counts an add to a set that it has given up or lost as an offense. So each add
/// is saved as one before it goes out, and taken back if the answer shows that it was none.
async fn add_once(
    run: &mut Run<'_>,
    set: &WalletSet,
    piece: &PieceCid,
    signed: &Bytes,
) -> Result<Submission, Failure> {
    if let Some(free_at) = run.state.slots.offenses.next_allowed(run.now()) {
        if free_at >= run.deadline {
            let message = "another add so soon could trip the provider's throttle";
            return Err(Failure::new(Reason::ThrottleTripped, message).at(Step::Submit));
        }
        run.sleep_until(free_at).await;
    }
    let began = run.now();
    let before = run.state.slots.offenses.clone();
    let arrived_by = began + run.http.timeout() * 2;
    run.state.slots.offenses = before.and(1, began, arrived_by);
    run.save().await?;

    let answer = run.curio().add_piece(set.id, piece, signed).await;
    let sent_nothing = matches!(&answer, Submission::Refused(error) if error.sent_nothing());
    let may_have_offended = !sent_nothing && answer.liveness().may_have_offended();
    run.state.slots.offenses = before.and(usize::from(may_have_offended), began, run.now());
    Ok(answer)
}
