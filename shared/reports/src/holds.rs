//! The answer to `pause`, `resume`, `block` and `unblock`. A hold is a pause or a block.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::{fleet::controls::Hold, money::Usdfc};

/// What is in force after a change.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holds {
    /// Every pause and block.
    pub holds: Vec<Hold>,
    /// After a block, what the provider's sets go on costing each month until they are retired.
    pub still_billed: Option<Usdfc>,
}
