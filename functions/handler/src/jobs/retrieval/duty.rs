//! Asking the chain whether a provider is still paid to keep a piece, and so must serve it.

use slotkeeper_domain::checks::deal::StoredPiece;
use slotkeeper_filecoin::chain::{Chain, Query};

/// What the chain says of a deal's piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// The provider is paid to keep it.
    Owed,
    /// It is gone, or scheduled for removal.
    PieceGone,
    /// Its set has ended, or is another provider's.
    SetEnded,
}

/// The read that says whether the provider must still serve `stored`.
pub fn of(chain: &Chain, stored: &StoredPiece) -> Query<Duty> {
    let set = stored.data_set_id;
    let piece = stored.piece;
    let provider = stored.sp_address;
    let reads = chain
        .piece(set, piece)
        .and(chain.scheduled_removals(set))
        .and(chain.data_set(set));
    reads.map(move |((cid, scheduled_removals), record)| {
        if cid.is_none() || scheduled_removals.contains(&piece) {
            return Duty::PieceGone;
        }
        match record {
            Some(record) if !record.ended && record.provider == provider => Duty::Owed,
            _ => Duty::SetEnded,
        }
    })
}
