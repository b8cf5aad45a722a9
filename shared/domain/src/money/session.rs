//! What a session key may sign, and until when.
//!
//! A *session key* signs in the payer's place, so that the stack need not hold the payer's own key.
//! The payer grants it each permission separately on chain, with an expiry.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::time::{self, Timestamp};

/// Something that a payer can allow a session key to sign.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::VariantArray,
    Serialize,
    Deserialize,
)]
pub enum Permission {
    /// Creating a set.
    CreateDataSet,
    /// Adding pieces.
    AddPieces,
    /// Removing pieces.
    SchedulePieceRemovals,
    /// Ending a set.
    TerminateService,
}

/// What the payer has allowed one session key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// The key's address.
    pub signer: Address,
    /// When each permission lapses. One that was never granted, or was revoked, is absent.
    pub expiries: BTreeMap<Permission, Timestamp>,
}

impl Session {
    /// When the first of `permissions` lapses, which for one that is not granted is long ago.
    pub fn lapses(&self, permissions: &[Permission]) -> Timestamp {
        let expiry = |permission| self.expiries.get(permission).copied().unwrap_or_default();
        permissions
            .iter()
            .map(expiry)
            .min()
            .unwrap_or(Timestamp::MAX)
    }

    /// Checks that the key holds each of `permissions` until `time`, and otherwise says what it
    /// lacks.
    pub fn allows(&self, permissions: &[Permission], time: Timestamp) -> Result<(), String> {
        let mut lacking = Vec::new();
        for permission in permissions {
            match self.expiries.get(permission) {
                None => lacking.push(format!("{permission} (not granted)")),
                Some(&expiry) if expiry < time => {
                    lacking.push(format!("{permission} (expires {})", time::in_words(expiry)));
                }
                Some(_) => {}
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        Err(format!(
            "the session key {:#x} lacks the permission {}",
            self.signer,
            lacking.join(", ")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::{Permission::*, *};
    use crate::testing::at;

    #[test]
    fn a_key_may_sign_until_the_first_needed_permission_lapses() {
        let session = Session {
            signer: Address::ZERO,
            expiries: [(CreateDataSet, at(60)), (AddPieces, at(90))].into(),
        };
        let needed = [CreateDataSet, AddPieces];
        assert_eq!(session.lapses(&needed), at(60));
        assert_eq!(session.allows(&needed, at(60)), Ok(()));
        let refusal = session.allows(&needed, at(61)).unwrap_err();
        assert!(refusal.ends_with("CreateDataSet (expires 2027-01-04 00:01:00 UTC)"));
        let refusal = session.allows(&[TerminateService], at(0)).unwrap_err();
        assert!(refusal.ends_with("TerminateService (not granted)"));
    }
}
