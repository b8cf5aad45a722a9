//! Which pieces one provider has. Their bytes are in the store that all providers share.
//!
//! An upload that no data set claims expires after two hours, and a fresh one may take a while to
//! be found.

use std::time::Duration;

use slotkeeper_filecoin::piece::PieceCid;

use super::{records::StoredPiece, state::Curio};

/// How long an upload that no data set claims is kept.
const UNCLAIMED_LIFETIME: Duration = Duration::from_secs(2 * 60 * 60);

impl Curio {
    /// Whether it has the bytes, even if it cannot find them yet.
    pub(super) fn has_bytes(&self, cid: &PieceCid, now: Duration) -> bool {
        match self.stored.get(cid) {
            Some(StoredPiece::Unclaimed { uploaded }) => now < *uploaded + UNCLAIMED_LIFETIME,
            Some(StoredPiece::Claimed) => true,
            None => false,
        }
    }

    /// Whether it has the bytes, and its `find_delay` has passed.
    pub(super) fn finds(&self, cid: &PieceCid, now: Duration) -> bool {
        if let Some(StoredPiece::Unclaimed { uploaded }) = self.stored.get(cid)
            && now.saturating_sub(*uploaded) < self.behaviour.find_delay
        {
            return false;
        }
        self.has_bytes(cid, now)
    }

    pub(super) fn receive(&mut self, cid: PieceCid, now: Duration) {
        self.unreadable.remove(&cid);
        if !self.has_bytes(&cid, now) {
            self.stored
                .insert(cid, StoredPiece::Unclaimed { uploaded: now });
        }
    }

    /// Keeps a piece for good, because a data set has it.
    pub fn claim(&mut self, cid: PieceCid) {
        self.stored.insert(cid, StoredPiece::Claimed);
    }

    pub(super) fn discard_if_unclaimed(&mut self, cid: &PieceCid) {
        if let Some(StoredPiece::Unclaimed { .. }) = self.stored.get(cid) {
            self.lose(cid);
        }
    }

    pub fn lose(&mut self, cid: &PieceCid) {
        self.stored.remove(cid);
    }

    /// Loses the bytes of all that it holds, and does not notice.
    pub fn lose_content(&mut self) {
        self.unreadable.extend(self.stored.keys().cloned());
    }

    pub(super) fn can_read(&self, cid: &PieceCid) -> bool {
        !self.unreadable.contains(cid)
    }
}
