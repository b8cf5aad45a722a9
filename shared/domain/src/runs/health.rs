//! What the scheduler found when it last checked the payer's funds, its key and the slots.
//!
//! It checks every 15 minutes and stores the result, so that the alarms have figures in between
//! without anyone reading the chain.

use serde::{Deserialize, Serialize};

use super::gauges::Gauges;
use crate::{
    ids::DataSetId,
    money::account::{Account, Session},
    time::Timestamp,
};

/// The result of the scheduler's last check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// When it was taken.
    pub checked_at: Timestamp,
    /// Why the chain could not be read, in which case the funds and permissions are from an earlier
    /// look.
    pub problem: Option<String>,
    /// The payer's funds.
    pub account: Option<Account>,
    /// The permissions of the session key that signed last, if one did.
    pub session: Option<Session>,
    /// What the alarms watch.
    pub gauges: Gauges,
    /// The last set that was checked for having ended unnoticed. The next check goes on after it.
    pub audited_through: DataSetId,
}
