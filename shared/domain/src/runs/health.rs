//! What the periodic look at the wallet and the slots has found.

use serde::{Deserialize, Serialize};

use super::gauges::Gauges;
use crate::{
    ids::DataSetId,
    money::account::{Account, Session},
    time::Timestamp,
};

/// The result of the periodic look at the wallet and the slots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// When it was taken.
    pub checked_at: Timestamp,
    /// Why the chain could not be read, in which case the funds and permissions are from an earlier look.
    pub problem: Option<String>,
    /// The payer's funds.
    pub account: Option<Account>,
    /// The permissions of the session key that signed last, if one did.
    pub session: Option<Session>,
    /// What the alarms watch.
    pub gauges: Gauges,
    /// The set after which the next audit of the wallet starts.
    pub audited_through: DataSetId,
}
