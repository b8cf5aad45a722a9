//! Removing pieces from a data set.
//!
//! A signed request only queues them. They stay live, and are paid for, until the provider opens
//! the next proving period.

use slotkeeper_domain::ids::{DataSetId, PieceId};
use slotkeeper_filecoin::{contracts::PdpVerifier, signing::SchedulePieceRemovals};

use super::{
    addresses::VERIFIER,
    authorization::{Consent, Permission},
    data_set::DataSet,
    failure::{Outcome, require_that},
    solidity::{word, words},
    version::Verifier,
    vm::Vm,
};

const MAX_QUEUED_REMOVALS: usize = 2000;
const REMOVALS_PER_EVENT: usize = 100;

impl Vm {
    pub fn schedule_removals(
        &mut self,
        id: DataSetId,
        pieces: &[PieceId],
        consent: &Consent,
    ) -> Outcome {
        let mut set = self.state.require_live(id)?.clone();
        queue_removals(&mut set, pieces)?;
        self.check_not_beyond_end(&set)?;
        let message = SchedulePieceRemovals {
            clientDataSetId: set.client_id,
            pieceIds: words(pieces),
        };
        self.verify(set.payer, consent, Permission::Remove, &message)?;
        set.pending_fees += self.state.prices().fees.schedulePieceRemovalsFee;
        self.replenish(&mut set)?;
        if self.state.verifier == Verifier::New {
            let event = PdpVerifier::PiecesScheduledForRemoval {
                setId: word(id.0),
                pieceIds: words(pieces),
            };
            self.emit(VERIFIER, &event);
        }
        self.state.save(set);
        Ok(())
    }

    /// Removes the queued pieces without waiting for the next proving period.
    pub fn process_removals(&mut self, id: DataSetId) -> Outcome {
        let mut set = self.state.require_live(id)?.clone();
        if self.remove_queued(&mut set) {
            self.charge(&mut set)?;
        }
        self.state.save(set);
        Ok(())
    }

    /// Removes the queued pieces, and returns whether there were any.
    pub(super) fn remove_queued(&mut self, set: &mut DataSet) -> bool {
        let queued = std::mem::take(&mut set.removals);
        for id in &queued {
            if let Some(piece) = set.pieces.remove(id) {
                set.leaves -= piece.cid.leaves();
            }
        }
        for batch in queued.chunks(REMOVALS_PER_EVENT) {
            let event = PdpVerifier::PiecesRemoved {
                setId: word(set.id.0),
                pieceIds: words(batch),
            };
            self.emit(VERIFIER, &event);
        }
        !queued.is_empty()
    }
}

fn queue_removals(set: &mut DataSet, pieces: &[PieceId]) -> Outcome {
    require_that(
        pieces.len() + set.removals.len() <= MAX_QUEUED_REMOVALS,
        "Too many removals wait for next proving period to schedule",
    )?;
    for piece in pieces {
        require_that(
            piece.0 < set.next_piece,
            "Can only schedule removal of existing pieces",
        )?;
        require_that(
            set.pieces.contains_key(piece),
            "Can only schedule removal of live pieces",
        )?;
        require_that(
            !set.removals.contains(piece),
            "Piece ID already scheduled for removal",
        )?;
        set.removals.push(*piece);
    }
    Ok(())
}
