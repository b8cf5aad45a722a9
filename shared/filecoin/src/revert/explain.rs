//! Each of the contracts' custom errors, in the words of someone who pays for storage.
//!
//! The match has no default arm, so a new error does not compile until it has its words.

use alloy::primitives::U256;
use slotkeeper_domain::{money::Usdfc, text::quoted};

use crate::contracts::Errors::ErrorsErrors as Error;

/// Thirty days of 30 s epochs, as the contracts count a month.
const EPOCHS_PER_MONTH: u64 = 86_400;

pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::ClientDataSetAlreadyRegistered(error) => {
            format!(
                "the payer has already used the number {}",
                error.clientDataSetId
            )
        }
        Error::InvalidSignature(error) => format!(
            "the signature is from {}, which is neither the payer {} nor a session key \
             with that permission",
            error.actual, error.expected
        ),
        Error::InvalidSignatureLength(error) => {
            format!(
                "the signature has {} bytes instead of {}",
                error.actualLength, error.expectedLength
            )
        }
        Error::UnsupportedSignatureV(error) => format!(
            "the signature has the recovery id {} instead of 27 or 28",
            error.v
        ),
        Error::ProviderNotRegistered(error) => {
            format!("{} is not a registered provider", error.provider)
        }
        Error::Unauthorized(_) => "the data set's authorizer has refused the signature".into(),
        Error::FunctionNotFound(_) => {
            "the contract has no such function; an upgrade may have removed it".into()
        }
        Error::ExtraDataRequired(_) => "the call carried no authorisation".into(),
        Error::ExtraDataTooLarge(error) => {
            too_long("the authorisation", error.actualSize, error.maxAllowedSize)
        }

        Error::TooManyMetadataKeys(error) => {
            format!(
                "the metadata has {} keys, and the limit is {}",
                error.keysLength, error.maxAllowed
            )
        }
        Error::DuplicateMetadataKey(error) => {
            format!("the metadata repeats the key {}", quoted(&error.key))
        }
        Error::MetadataKeyExceedsMaxLength(error) => {
            too_long("a metadata key", error.length, error.maxAllowed)
        }
        Error::MetadataValueExceedsMaxLength(error) => {
            too_long("a metadata value", error.length, error.maxAllowed)
        }
        Error::MetadataArrayCountMismatch(error) => {
            format!(
                "there are {} lists of metadata for {} pieces",
                error.metadataArrayCount, error.pieceCount
            )
        }

        Error::DataSetNotLive(_) | Error::DataSetNotFound(_) => {
            "the data set is unknown or deleted".into()
        }
        Error::InvalidDataSetId(error) => unknown(error.dataSetId),
        Error::DataSetNotRegistered(error) => unknown(error.dataSetId),
        Error::DataSetPaymentAlreadyTerminated(error) => {
            format!("data set {} is already terminated", error.dataSetId)
        }
        Error::DataSetPaymentBeyondEndEpoch(error) => {
            format!(
                "data set {} ended at epoch {}",
                error.dataSetId, error.pdpEndEpoch
            )
        }
        Error::CallerNotPayerOrPayee(error) => format!(
            "only the payer {} or the provider {} may terminate data set {}, not {}",
            error.expectedPayer, error.expectedPayee, error.dataSetId, error.caller
        ),
        Error::CallerNotServiceProvider(error) => format!(
            "only the provider {} may relay a termination of data set {}, not {}",
            error.expectedServiceProvider, error.dataSetId, error.caller
        ),
        Error::PaymentRailsNotFinalized(error) => {
            format!(
                "the payments for data set {} have not ended",
                error.dataSetId
            )
        }
        Error::RailNotFullySettled(error) => {
            format!(
                "rail {} is settled up to epoch {}, short of its end at {}",
                error.railId, error.settledUpTo, error.endEpoch
            )
        }
        Error::DataSetNotAbandoned(error) => {
            format!(
                "data set {} does not count as abandoned until after epoch {}",
                error.dataSetId, error.requiredEpoch
            )
        }
        Error::StorageProviderChangesNotSupported(_) => {
            "a data set cannot move to another provider".into()
        }

        Error::InsufficientLockupFunds(error) => format!(
            "the payer has {} available in Filecoin Pay, and a data set needs {}",
            Usdfc(error.available),
            Usdfc(error.required)
        ),
        Error::OperatorNotApproved(error) => {
            format!(
                "the payer has not approved the storage service {} in Filecoin Pay",
                error.operator
            )
        }
        Error::InsufficientRateAllowance(error) => over_rate(
            error.rateAllowance,
            error.rateUsage.saturating_add(error.rateRequired),
        ),
        Error::OperatorRateAllowanceExceeded(error) => {
            over_rate(error.allowed, error.attemptedUsage)
        }
        Error::InsufficientLockupAllowance(error) => over_lockup(
            error.lockupAllowance,
            error.lockupUsage.saturating_add(error.lockupRequired),
        ),
        Error::OperatorLockupAllowanceExceeded(error) => {
            over_lockup(error.allowed, error.attemptedUsage)
        }
        Error::InsufficientMaxLockupPeriod(error) => format!(
            "the payer allows lockups of {} epochs, and a data set needs {}",
            error.maxLockupPeriod, error.requiredLockupPeriod
        ),
        Error::LockupExceedsFundsInvariant(error) => format!(
            "the payer has {} in Filecoin Pay, and {} would be locked up",
            Usdfc(error.fundsCurrent),
            Usdfc(error.lockupCurrent)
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

/// A rate is too small to read by the epoch, so it is given by the month.
fn over_rate(allowed: U256, needed: U256) -> String {
    let per_month = |rate: U256| Usdfc(rate.saturating_mul(U256::from(EPOCHS_PER_MONTH)));
    let allowed = per_month(allowed);
    let needed = per_month(needed);
    format!("the payer's rate allowance is {allowed} a month, and {needed} is needed")
}
