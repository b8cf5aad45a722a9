//! How contract code fails: by a revert, or by running out of gas.
//!
//! A revert carries the same bytes as that of the real contract, so clients can decode it.

use std::fmt;

use alloy::{
    primitives::Bytes,
    sol,
    sol_types::{Revert, SolError},
};

sol! {
    // Reverts that slotkeeper's own requests cannot cause.
    error MetadataKeyAndValueLengthMismatch(uint256 keysLength, uint256 valuesLength);
    error CannotModifyTerminatedRailBeyondEndEpoch(
        uint256 railId, uint256 maxSettlementEpoch, uint256 blockNumber
    );
    error OnlyStorageProvider();
    error ProofAlreadySubmitted(uint256 dataSetId);
    error ProvingNotStarted(uint256 dataSetId);
    error ProvingPeriodPassed(uint256 dataSetId, uint256 deadline, uint256 nowBlock);
    error ChallengeWindowTooEarly(uint256 dataSetId, uint256 windowStart, uint256 nowBlock);
    error NextProvingPeriodAlreadyCalled(
        uint256 dataSetId, uint256 periodDeadline, uint256 nowBlock
    );
}

/// The result of running contract code.
pub type Outcome<T = ()> = Result<T, Failure>;

/// Why contract code stopped. It displays as Lotus words it.
#[derive(Clone, Debug)]
pub enum Failure {
    Revert(Bytes),
    OutOfGas,
}

impl Failure {
    /// The revert of a call that cannot be decoded.
    pub const EMPTY_REVERT: Self = Self::Revert(Bytes::new());

    pub fn data(&self) -> Bytes {
        match self {
            Self::Revert(data) => data.clone(),
            Self::OutOfGas => Bytes::new(),
        }
    }
}

impl<E: SolError> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Revert(error.abi_encode().into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (exit, cause) = match self {
            Self::Revert(_) => ("33", "contract reverted (33)"),
            Self::OutOfGas => ("SysErrOutOfGas(7)", "out of gas (7)"),
        };
        let data = self.data();
        let reason = match Revert::abi_decode(&data) {
            Ok(revert) => format!("Error({})", revert.reason),
            Err(_) if data.is_empty() => "none".to_owned(),
            Err(_) => data.to_string(),
        };
        write!(
            formatter,
            "message execution failed (exit=[{exit}], revert reason=[{reason}], \
             vm error=[message failed with backtrace:\n\
             00: f0100 (method 3844450837) -- {cause}\n])"
        )
    }
}

/// Solidity's `require` with a custom error.
pub(super) fn require(condition: bool, error: impl SolError) -> Outcome {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Solidity's `require` with a message.
pub(super) fn require_that(condition: bool, reason: &str) -> Outcome {
    if condition {
        Ok(())
    } else {
        Err(Revert::from(reason).into())
    }
}
