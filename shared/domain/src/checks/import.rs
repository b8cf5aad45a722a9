//! Rows of dealbot's `deals` table, and how they become Deal rows.
//!
//! A row's id is derived from what it says, so importing it again adds nothing. Copies of one deal
//! merge to the same result in any order, and a merge never undoes a clean-up.

use alloy_primitives::{Address, TxHash};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::deal::{Deal, DealStatus};
use crate::{
    ids::{DataSetId, DealId, PieceId},
    natural_key::Scope,
    settings::NetworkName,
    time::Timestamp,
};

/// The most rows that one command carries. With the longest texts they stay within the 6 MB that
/// Lambda takes.
pub const MAX_BATCH: usize = 500;
/// The longest file name or CID.
const MAX_NAME_BYTES: usize = 512;
/// How much of an error message is kept.
pub const MAX_MESSAGE_CHARS: usize = 1_000;

/// One row of dealbot's table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DealbotRow {
    /// Its chain.
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub network: NetworkName,
    /// Its payer.
    pub wallet_address: Address,
    /// Its provider.
    pub sp_address: Address,
    /// Its set.
    pub data_set_id: Option<DataSetId>,
    /// Its id in that set.
    pub piece_id: Option<PieceId>,
    /// Its PieceCID.
    pub piece_cid: Option<String>,
    /// The CID of its content.
    pub root_cid: Option<String>,
    /// The name of its content.
    pub file_name: Option<String>,
    /// The size of its content in bytes.
    pub file_size: Option<u64>,
    /// The transaction that added it.
    pub tx_hash: Option<TxHash>,
    /// How far it came.
    pub status: DealStatus,
    /// Why it failed.
    pub error_message: Option<String>,
    /// When it began.
    pub created_at: Timestamp,
    /// Whether its piece is gone or given up.
    #[serde(default)]
    pub cleaned_up: bool,
    /// When that was recorded.
    pub cleaned_up_at: Option<Timestamp>,
}

/// What an import did with its rows. Each row counts as imported, merged or skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Add, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    /// Those that became new Deal rows.
    pub imported: usize,
    /// Those that are the same deal as another row, or as one that was stored.
    pub merged: usize,
    /// Those of other networks and wallets.
    pub skipped: usize,
    /// How many Deal rows that were stored before have changed.
    pub updated: usize,
}

impl DealbotRow {
    /// Why it cannot be stored, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        check_length("file_name", &self.file_name)?;
        check_length("piece_cid", &self.piece_cid)?;
        check_length("rootCID", &self.root_cid)?;
        if self
            .piece_cid
            .as_deref()
            .is_some_and(|cid| !is_base32_cid(cid))
        {
            return Err("piece_cid is not a CID in base32".into());
        }
        if self.data_set_id == Some(DataSetId(0)) {
            return Err("data_set_id is 0, and ids start at 1".into());
        }
        if self.created_at <= Timestamp::UNIX_EPOCH {
            return Err("created_at is before 1970".into());
        }
        let message = self.error_message.as_deref().unwrap_or_default();
        if message.chars().count() > MAX_MESSAGE_CHARS {
            return Err("error_message is too long".into());
        }
        Ok(())
    }

    /// Its id. A piece on chain is its set, its number and its CID.
    ///
    /// A deal that never got that far is its provider, set, CID, file name and the minute in which
    /// it began, which is as much of a time as a spreadsheet keeps.
    pub fn id(&self, scope: Scope) -> Uuid {
        let key = scope
            .key("dealbot-deal")
            .optional(self.data_set_id)
            .optional(self.piece_id)
            .optional(self.piece_cid.as_ref());
        let is_on_chain = self.data_set_id.is_some() && self.piece_id.is_some();
        if is_on_chain {
            return key.uuid();
        }
        let minute = self.created_at.as_second() / 60;
        key.address(self.sp_address)
            .optional(self.file_name.as_ref())
            .part(minute)
            .uuid()
    }

    /// The Deal row that it becomes.
    pub fn into_deal(self, scope: Scope) -> Deal {
        Deal {
            id: DealId(self.id(scope)),
            sp_address: self.sp_address,
            data_set_id: self.data_set_id,
            piece_id: self.piece_id,
            piece_cid: self.piece_cid,
            root_cid: self.root_cid,
            file_name: self.file_name,
            file_size: self.file_size,
            tx_hash: self.tx_hash,
            status: self.status,
            error_message: self.error_message,
            created_at: self.created_at,
            cleaned_up: self.cleaned_up,
            cleaned_up_at: self.cleaned_up_at.filter(|_| self.cleaned_up),
            ..Deal::default()
        }
    }
}

fn check_length(column: &str, value: &Option<String>) -> Result<(), String> {
    if value
        .as_ref()
        .is_some_and(|text| text.len() > MAX_NAME_BYTES)
    {
        return Err(format!("{column} is longer than {MAX_NAME_BYTES} bytes"));
    }
    Ok(())
}

/// Every CID of version 1 starts with `ba` in base32.
fn is_base32_cid(text: &str) -> bool {
    let is_base32 = |byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7');
    text.starts_with("ba") && text.bytes().all(is_base32)
}

/// Copies of one deal as one, whatever their order. The furthest copy leads, and the others fill in
/// what it lacks.
pub fn merge_copies(mut copies: Vec<Deal>) -> Option<Deal> {
    copies.sort_by_cached_key(|copy| {
        let furthest_first = std::cmp::Reverse(progress(copy.status));
        // The whole text breaks ties, so the order in which the copies came decides nothing.
        (furthest_first, copy.created_at, format!("{copy:?}"))
    });
    copies
        .into_iter()
        .reduce(|lead, copy| merge_into(lead, &copy))
}

/// `stored` with what `copy` adds to it. No value is replaced but a status, by a later one, and a
/// clean-up stays.
pub fn merge_into(stored: Deal, copy: &Deal) -> Deal {
    Deal {
        status: std::cmp::max_by_key(copy.status, stored.status, |&status| progress(status)),
        root_cid: stored.root_cid.or_else(|| copy.root_cid.clone()),
        file_name: stored.file_name.or_else(|| copy.file_name.clone()),
        file_size: stored.file_size.or(copy.file_size),
        tx_hash: stored.tx_hash.or(copy.tx_hash),
        error_message: stored.error_message.or_else(|| copy.error_message.clone()),
        cleaned_up: stored.cleaned_up || copy.cleaned_up,
        cleaned_up_at: stored.cleaned_up_at.or(copy.cleaned_up_at),
        ..stored
    }
}

/// How far a deal came. A copy that passed outranks one that failed.
fn progress(status: DealStatus) -> u8 {
    match status {
        DealStatus::Pending => 0,
        DealStatus::Uploaded => 1,
        DealStatus::PieceAdded => 2,
        DealStatus::PieceConfirmed => 3,
        DealStatus::Failed => 4,
        DealStatus::DealCreated => 5,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*, sample::select};

    use super::{DealStatus::*, *};
    use crate::testing::{at, seeded};

    fn row() -> DealbotRow {
        let json = serde_json::json!({
            "network": "mainnet",
            "walletAddress": Address::ZERO,
            "spAddress": Address::ZERO,
            "dataSetId": "4",
            "status": "pending",
            "createdAt": at(0),
        });
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_piece_on_chain_is_one_deal_whatever_its_time_and_any_other_goes_by_the_minute() {
        let id = |piece_id, second| {
            DealbotRow {
                piece_id,
                created_at: at(second),
                ..row()
            }
            .id(Scope::EXAMPLE)
        };
        assert_eq!(id(Some(PieceId(1)), 0), id(Some(PieceId(1)), 999));
        assert_ne!(id(Some(PieceId(1)), 0), id(Some(PieceId(2)), 0));
        assert_eq!(id(None, 0), id(None, 59));
        assert_ne!(id(None, 59), id(None, 60));
    }

    #[test]
    fn a_row_that_cannot_be_stored_is_refused_by_its_column() {
        let refuses = |column, change: fn(&mut DealbotRow)| {
            let mut row = row();
            change(&mut row);
            row.check()
                .is_err_and(|why| why.starts_with::<&str>(column))
        };
        assert_eq!(row().check(), Ok(()));
        assert!(refuses("file_name", |row| row.file_name = Some("a".repeat(513))));
        assert!(refuses("piece_cid", |row| row.piece_cid = Some("baga1".into())));
        assert!(refuses("data_set_id", |row| row.data_set_id = Some(DataSetId(0))));
        assert!(refuses("created_at", |row| row.created_at = Timestamp::MIN));
        assert!(refuses("error_message", |row| row.error_message =
            Some("a".repeat(1_001))));
    }

    fn any_copy() -> impl Strategy<Value = Deal> {
        let status = select(vec![Pending, PieceAdded, Failed, DealCreated]);
        let fields = (status, option::of(0..3_u64), any::<bool>());
        fields.prop_map(|(status, file_size, cleaned_up)| Deal {
            status,
            file_size,
            cleaned_up,
            ..Deal::default()
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn copies_merge_alike_in_either_order_and_again_and_lose_nothing(
            copies in vec(any_copy(), 1..5),
        ) {
            let merged = merge_copies(copies.clone()).unwrap();
            let reversed = copies.iter().rev().cloned().collect();
            prop_assert_eq!(&merge_copies(reversed).unwrap(), &merged);
            for copy in &copies {
                prop_assert_eq!(&merge_into(merged.clone(), copy), &merged);
                prop_assert!(merged.cleaned_up || !copy.cleaned_up);
                prop_assert!(merged.file_size.is_some() || copy.file_size.is_none());
                prop_assert!(merged.status == DealCreated || copy.status != DealCreated);
            }
        }
    }
}
