//! Asking a provider to schedule the removal of pieces, in as few paid calls as it allows.
//!
//! Each call costs one fee, whatever it names, and a refused call costs nothing. So pieces go in
//! batches, and a batch is split only to get round a piece that the provider does not know, or a
//! Curio version that takes no batch.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, PieceId},
    money::account::{Account, Need, Permission},
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::{curio::Removal, signing::Authorizer};

use crate::{paid::requirements::Requirements, run::Run};

/// The most paid calls in one run. It matters for a Curio that takes one piece to a call.
const MAX_CALLS: usize = 100;

/// Pieces by their set.
pub type PiecesBySet = BTreeMap<DataSetId, Vec<PieceId>>;

/// What a provider has answered to one run's calls.
#[derive(Default)]
pub struct Answers {
    /// The pieces for which it says that it has sent a transaction.
    pub sent: PiecesBySet,
    /// The pieces that got an error, but may have been sent all the same.
    pub doubtful: PiecesBySet,
    /// The pieces that it has no record of.
    pub unknown: PiecesBySet,
    /// A 404 that may be about a piece, or about the whole route.
    pub not_found: Option<Failure>,
    /// Why it took no more, if it refused any others.
    pub refusal: Option<Failure>,
}

/// One run's calls.
pub struct Calls<'a> {
    account: &'a Account,
    key: &'a Authorizer,
    paid: usize,
    /// Whether the provider has shown that it takes no batch.
    takes_no_batch: bool,
    pub answers: Answers,
}

/// What this many calls ask of the payer.
pub fn requirements(account: &Account, calls: usize) -> Requirements {
    let need = Need {
        funds: account.prices.remove_pieces * calls,
        ..Need::default()
    };
    Requirements {
        permissions: &[Permission::SchedulePieceRemovals],
        need,
    }
}

impl<'a> Calls<'a> {
    pub fn new(account: &'a Account, key: &'a Authorizer) -> Self {
        Self {
            account,
            key,
            paid: 0,
            takes_no_batch: false,
            answers: Answers::default(),
        }
    }

    /// Sends as many of `pieces` as the provider takes and the payer can afford, the oldest first.
    pub async fn send(&mut self, run: &mut Run<'_>, set: &WalletSet, pieces: &[PieceId]) {
        // What is still to be sent, with the oldest pieces last.
        let mut waiting = vec![pieces];
        // Whether a batch has failed, and one of its pieces is to be tried alone.
        let mut is_trying_one = false;
        // Whether the last call was such a try, and went through.
        let mut one_has_passed = false;

        while let Some(mut batch) = waiting.pop() {
            if !self.may_pay_for_another(run) {
                return;
            }
            if batch.len() > 1 && (self.takes_no_batch || is_trying_one) {
                waiting.push(&batch[1..]);
                batch = &batch[..1];
            }
            let signed = match self.key.schedule_removals(set.client_id, batch).await {
                Ok(signed) => signed,
                Err(failure) => {
                    self.answers.refusal = Some(failure);
                    return;
                }
            };

            let answers = &mut self.answers;
            match run.curio().remove_pieces(set.id, batch, &signed).await {
                Removal::Sent(hash) => {
                    add(&mut answers.sent, set.id, batch);
                    self.paid += 1;
                    run.progress.tx_hash = Some(hash);
                    one_has_passed = is_trying_one;
                    is_trying_one = false;
                }
                // Halving finds the piece for a few more fees at most.
                Removal::UnknownPiece | Removal::NotFound(_) if batch.len() > 1 => {
                    let (older, younger) = batch.split_at(batch.len() / 2);
                    waiting.extend([younger, older]);
                }
                Removal::UnknownPiece => add(&mut answers.unknown, set.id, batch),
                Removal::NotFound(failure) => {
                    add(&mut answers.unknown, set.id, batch);
                    answers.not_found = Some(failure);
                }
                // An old Curio fails every batch, and any Curio does in passing trouble. Single
                // pieces cost a fee each, so they take over only when batches fail both before and
                // after one that goes through.
                Removal::Failed(_) if batch.len() > 1 => {
                    self.takes_no_batch = one_has_passed;
                    is_trying_one = true;
                    waiting.push(batch);
                }
                // Its queue has filled with this run's own removals.
                Removal::QueueFull(_) if answers.sent.contains_key(&set.id) => return,
                Removal::QueueFull(failure)
                | Removal::Failed(failure)
                | Removal::Refused(failure) => {
                    waiting.push(batch);
                    answers.doubtful.insert(set.id, waiting.concat());
                    answers.refusal = Some(failure);
                    return;
                }
            }
        }
    }

    fn may_pay_for_another(&self, run: &Run<'_>) -> bool {
        let with_another = requirements(self.account, self.paid + 1);
        self.paid < MAX_CALLS && with_another.check(run, self.account).is_ok()
    }
}

/// Adds `pieces` to those of `set`.
pub fn add(batches: &mut PiecesBySet, set: DataSetId, pieces: &[PieceId]) {
    batches.entry(set).or_default().extend(pieces);
}
