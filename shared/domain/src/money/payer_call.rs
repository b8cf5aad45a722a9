//! A contract call that slotkeeper suggests, and that only the payer can send.

use alloy_primitives::{Address, Bytes};
use serde::{Deserialize, Serialize};

/// A call, as a wallet or a Safe's transaction builder takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PayerCall {
    /// The function's signature.
    pub function: String,
    /// The contract.
    pub to: Address,
    /// The calldata.
    pub data: Bytes,
}
