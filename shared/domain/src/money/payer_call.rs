//! A contract call that slotkeeper suggests and never sends, such as a deposit.
//!
//! Only the payer, the wallet that pays for the storage, can send it.

use alloy_primitives::{Address, Bytes};
use serde::{Deserialize, Serialize};

/// A call, as a wallet or the transaction builder of a Safe multisig takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PayerCall {
    /// The function with its parameter types, such as `approve(address,uint256)`.
    pub function: String,
    /// The contract.
    pub to: Address,
    /// The calldata.
    pub data: Bytes,
}
