//! Each custom error in the words of someone who pays for storage.

use alloy::primitives::U256;
use slotkeeper_domain::{money::Usdfc, text::quoted};

use crate::contracts::Errors::ErrorsErrors as Error;

pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::ClientDataSetAlreadyRegistered(e) => {
            format!(
                "the payer has already used the number {}",
                e.clientDataSetId
            )
        }
        Error::InvalidSignature(e) => format!(
            "the signature is from {}, which is neither the payer {} nor a session key with that permission",
            e.actual, e.expected
        ),
        Error::InvalidSignatureLength(e) => {
            format!(
                "the signature has {} bytes instead of {}",
                e.actualLength, e.expectedLength
            )
        }
        Error::UnsupportedSignatureV(e) => format!(
            "the signature has the recovery id {} instead of 27 or 28",
            e.v
        ),
        Error::ProviderNotRegistered(e) => format!("{} is not a registered provider", e.provider),
        Error::Unauthorized(_) => "the data set's authorizer has refused the signature".into(),
        Error::FunctionNotFound(_) => {
            "the contract has no such function; an upgrade may have removed it".into()
        }
        Error::ExtraDataRequired(_) => "the call carried no authorisation".into(),
        Error::ExtraDataTooLarge(e) => {
            too_long("the authorisation", e.actualSize, e.maxAllowedSize)
        }

        Error::TooManyMetadataKeys(e) => {
            format!(
                "the metadata has {} keys, and the limit is {}",
                e.keysLength, e.maxAllowed
            )
        }
        Error::DuplicateMetadataKey(e) => {
            format!("the metadata repeats the key {}", quoted(&e.key))
        }
        Error::MetadataKeyExceedsMaxLength(e) => too_long("a metadata key", e.length, e.maxAllowed),
        Error::MetadataValueExceedsMaxLength(e) => {
            too_long("a metadata value", e.length, e.maxAllowed)
        }
        Error::MetadataArrayCountMismatch(e) => {
            format!(
                "there are {} lists of metadata for {} pieces",
                e.metadataArrayCount, e.pieceCount
            )
        }

        Error::DataSetNotLive(_) | Error::DataSetNotFound(_) => {
            "the data set is unknown or deleted".into()
        }
        Error::InvalidDataSetId(e) => unknown(e.dataSetId),
        Error::DataSetNotRegistered(e) => unknown(e.dataSetId),
        Error::DataSetPaymentAlreadyTerminated(e) => {
            format!("data set {} is already terminated", e.dataSetId)
        }
        Error::DataSetPaymentBeyondEndEpoch(e) => {
            format!("data set {} ended at epoch {}", e.dataSetId, e.pdpEndEpoch)
        }
        Error::CallerNotPayerOrPayee(e) => format!(
            "only the payer {} or the provider {} may terminate data set {}, not {}",
            e.expectedPayer, e.expectedPayee, e.dataSetId, e.caller
        ),
        Error::CallerNotServiceProvider(e) => format!(
            "only the provider {} may relay a termination of data set {}, not {}",
            e.expectedServiceProvider, e.dataSetId, e.caller
        ),
        Error::PaymentRailsNotFinalized(e) => {
            format!("the payments for data set {} have not ended", e.dataSetId)
        }
        Error::RailNotFullySettled(e) => {
            format!(
                "rail {} is settled up to epoch {}, short of its end at {}",
                e.railId, e.settledUpTo, e.endEpoch
            )
        }
        Error::DataSetNotAbandoned(e) => {
            format!(
                "data set {} does not count as abandoned until after epoch {}",
                e.dataSetId, e.requiredEpoch
            )
        }
        Error::StorageProviderChangesNotSupported(_) => {
            "a data set cannot move to another provider".into()
        }

        Error::InsufficientLockupFunds(e) => format!(
            "the payer has {} available in Filecoin Pay, and a data set needs {}",
            Usdfc(e.available),
            Usdfc(e.required)
        ),
        Error::OperatorNotApproved(e) => {
            format!(
                "the payer has not approved the storage service {} in Filecoin Pay",
                e.operator
            )
        }
        Error::InsufficientRateAllowance(e) => {
            over_rate(e.rateAllowance, e.rateUsage.saturating_add(e.rateRequired))
        }
        Error::OperatorRateAllowanceExceeded(e) => over_rate(e.allowed, e.attemptedUsage),
        Error::InsufficientLockupAllowance(e) => over_lockup(
            e.lockupAllowance,
            e.lockupUsage.saturating_add(e.lockupRequired),
        ),
        Error::OperatorLockupAllowanceExceeded(e) => over_lockup(e.allowed, e.attemptedUsage),
        Error::InsufficientMaxLockupPeriod(e) => format!(
            "the payer allows lockups of {} epochs, and a data set needs {}",
            e.maxLockupPeriod, e.requiredLockupPeriod
        ),
        Error::LockupExceedsFundsInvariant(e) => format!(
            "the payer has {} in Filecoin Pay, and {} would be locked up",
            Usdfc(e.fundsCurrent),
            Usdfc(e.lockupCurrent)
        ),
        Error::LockupPeriodChangeNotAllowedDueToInsufficientFunds(_)
        | Error::LockupFixedIncreaseNotAllowedDueToInsufficientFunds(_)
        | Error::LockupNotSettledRateChangeNotAllowed(_) => {
            "the payer is in debt to Filecoin Pay".into()
        }
    }
}

fn too_long(what: &str, length: U256, limit: U256) -> String {
    format!("{what} has {length} bytes, and the limit is {limit}")
}

fn unknown(data_set: U256) -> String {
    format!("data set {data_set} is unknown or deleted")
}

fn over_lockup(allowed: U256, needed: U256) -> String {
    format!(
        "the payer's lockup allowance is {}, and {} is needed",
        Usdfc(allowed),
        Usdfc(needed)
    )
}

/// A rate is too small to read by the epoch, so it is given by the month of 86,400 epochs.
fn over_rate(allowed: U256, needed: U256) -> String {
    let [allowed, needed] =
        [allowed, needed].map(|rate| Usdfc(rate.saturating_mul(U256::from(86_400))));
    format!("the payer's rate allowance is {allowed} a month, and {needed} is needed")
}
