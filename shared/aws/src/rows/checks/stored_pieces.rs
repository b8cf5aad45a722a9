//! The pieces that each provider holds for deals, and how far their clean-up has come.
//!
//! A piece has a row only while it is stored, so no job has to read the whole history of a
//! provider's deals.

use alloy_primitives::Address;
use slotkeeper_domain::{
    checks::{cleanup::CleanupProgress, deal::StoredPiece},
    failure::Failure,
    ids::DealId,
    natural_key::Scope,
};

use crate::table::{Key, Row, Select, Table};

fn stored_pieces_of(provider: Address) -> String {
    format!("holdings#{provider:#x}")
}

pub(super) fn stored_piece_key(provider: Address, deal: DealId) -> Key {
    Key::new(stored_pieces_of(provider), deal)
}

fn cleanup_progress_key(provider: Address) -> Key {
    Key::new("trimming", format_args!("{provider:#x}"))
}

impl Row for StoredPiece {
    fn key(&self, _: Scope) -> Key {
        stored_piece_key(self.sp_address, self.deal_id)
    }
}

impl Row for CleanupProgress {
    fn key(&self, _: Scope) -> Key {
        cleanup_progress_key(self.sp_address)
    }
}

impl Table {
    /// All of a provider's stored pieces. The Deal row and the chain have the last word on each.
    pub async fn stored_pieces(&self, provider: Address) -> Result<Vec<StoredPiece>, Failure> {
        self.rows(Select::partition(stored_pieces_of(provider)))
            .await
    }

    /// Up to `limit` of them, from the first id above `after`. Ids are spread evenly, so a random
    /// one gives a sample.
    pub async fn stored_pieces_after(
        &self,
        provider: Address,
        after: Option<DealId>,
        limit: usize,
    ) -> Result<Vec<StoredPiece>, Failure> {
        let after = after.map(|id| id.to_string());
        let select = Select::partition(stored_pieces_of(provider));
        self.rows(select.resume(after).limit(limit)).await
    }

    /// Where a provider's clean-up stands.
    pub async fn cleanup_progress(&self, provider: Address) -> Result<CleanupProgress, Failure> {
        let stored = self.get(&cleanup_progress_key(provider)).await?;
        Ok(stored.unwrap_or(CleanupProgress {
            sp_address: provider,
            ..CleanupProgress::default()
        }))
    }
}
