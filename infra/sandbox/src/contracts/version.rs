//! The releases of FWSS and PDPVerifier, and what differs between them besides the prices.

/// A release of FWSS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FwssVersion {
    /// 1.3.0, on which the test vectors were recorded.
    V1_3,
    /// 1.4.0. A set costs five times as much, and adding a piece about fourteen times.
    #[default]
    V1_4,
    /// 1.5.0. The proxy serves the view's getters itself, and goes on naming the view of 1.4.
    V1_5,
}

impl FwssVersion {
    /// What `VERSION()` answers.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::V1_3 => "1.3.0",
            Self::V1_4 => "1.4.0",
            Self::V1_5 => "1.5.0",
        }
    }

    /// The longest `extraData` of a creation.
    pub(super) fn max_creation_bytes(self) -> usize {
        match self {
            Self::V1_3 => 4096,
            Self::V1_4 | Self::V1_5 => 5120,
        }
    }

    /// The longest `extraData` of a removal or a termination.
    pub(super) fn max_consent_bytes(self) -> usize {
        match self {
            Self::V1_3 => 256,
            Self::V1_4 | Self::V1_5 => 1024,
        }
    }
}

/// The release of PDPVerifier, which decides the form of its events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verifier {
    /// Before 3.5.0: `PiecesAdded`.
    Old,
    /// From 3.5.0 on: `PiecesAddedV2` and `PiecesScheduledForRemoval`.
    #[default]
    New,
}
