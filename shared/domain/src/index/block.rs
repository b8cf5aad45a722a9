//! Blocks, and the age at which a reorg can no longer replace one.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::ids::Epoch;

/// The epochs after which Filecoin takes no block back.
pub const FINALITY: u64 = 900;

/// A block on one fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// Its height.
    pub number: Epoch,
    /// Its hash.
    pub hash: B256,
}
