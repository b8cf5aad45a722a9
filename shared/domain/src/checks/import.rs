//! Rows of dealbot's `deals` table: their natural keys, and how two copies of one become one.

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

/// The most rows that one command carries. With the longest texts they stay within the 6 MB that Lambda takes.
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
        let names = [
            ("file_name", &self.file_name),
            ("piece_cid", &self.piece_cid),
            ("rootCID", &self.root_cid),
        ];
        if let Some((column, _)) = names
            .iter()
            .find(|(_, it)| it.as_ref().is_some_and(|it| it.len() > MAX_NAME_BYTES))
        {
            return Err(format!("{column} is longer than {MAX_NAME_BYTES} bytes"));
        }
        let is_cid = |it: &String| {
            it.starts_with("ba") && it.bytes().all(|it| matches!(it, b'a'..=b'z' | b'2'..=b'7'))
        };
        let rules = [
            (
                self.piece_cid.iter().all(is_cid),
                "piece_cid is not a CID in base32",
            ),
            (
                self.data_set_id != Some(DataSetId(0)),
                "data_set_id is 0, and ids start at 1",
            ),
            (
                self.created_at > Timestamp::UNIX_EPOCH,
                "created_at is before 1970",
            ),
            (
                self.error_message
                    .iter()
                    .all(|it| it.chars().count() <= MAX_MESSAGE_CHARS),
                "error_message is too long",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, why)| Err(why.to_owned()))
    }

    /// Its id. A piece on chain is its set, its number and its CID.
    ///
    /// A deal that never got that far is its provider, set, CID, file name and the minute in which it began, which
    /// is as much of a time as a spreadsheet keeps.
    pub fn id(&self, scope: Scope) -> Uuid {
        let key = scope
            .key("dealbot-deal")
            .optional(self.data_set_id)
            .optional(self.piece_id);
        let key = key.optional(self.piece_cid.as_ref());
        if self.data_set_id.and(self.piece_id).is_some() {
            return key.uuid();
        }
        key.address(self.sp_address)
            .optional(self.file_name.as_ref())
            .part(self.created_at.as_second() / 60)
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

/// Copies of one deal as one, whatever their order. The furthest copy leads, and the others fill in what it lacks.
pub fn merge_copies(mut copies: Vec<Deal>) -> Option<Deal> {
    copies.sort_by_cached_key(|it| {
        (
            std::cmp::Reverse(progress(it.status)),
            it.created_at,
            format!("{it:?}"),
        )
    });
    copies
        .into_iter()
        .reduce(|lead, copy| merge_into(lead, &copy))
}

/// `stored` with what `copy` adds to it. No value is replaced but a status, by a later one, and a clean-up stays.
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
