//! The record that a paid action is about to be signed, made before any signature leaves.
//!
//! A signature cannot be withdrawn, so the action may happen at any later time. Its intent is what
//! lets a later run know that, and try the same action again without counting it twice.

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// A paid action, of any type `A`, that the provider or the chain may still carry out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent<A> {
    /// What is to be done.
    pub action: A,
    /// The number that it is signed under, which the contract accepts once. The same action under
    /// another number is another action.
    pub number: U256,
    /// When it was first signed for.
    pub since: Timestamp,
    /// False once the provider has refused it.
    pub under_way: bool,
}

impl<A: PartialEq> Intent<A> {
    /// Whether signing `action` under `number` would only repeat this intent, at no further cost.
    pub fn is_repeated_by(&self, action: &A, number: U256) -> bool {
        self.action == *action && self.number == number
    }
}
