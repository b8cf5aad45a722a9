//! The custom errors that the contracts revert with. [`crate::revert`] puts them into plain words.

use alloy::sol;

sol! {
    /// The custom errors of all the contracts, in one place because a revert passes up through
    /// several of them.
    #[derive(Debug, PartialEq, Eq)]
    interface Errors {
        // Authorisations
        error ClientDataSetAlreadyRegistered(uint256 clientDataSetId);
        error InvalidSignature(address expected, address actual);
        error InvalidSignatureLength(uint256 expectedLength, uint256 actualLength);
        error UnsupportedSignatureV(uint8 v);
        error ProviderNotRegistered(address provider);
        /// The set has an authorizer, which obeys neither the payer nor a session key.
        error Unauthorized(address payer, bytes32 operation, bytes32 digest, bytes signature);
        error ExtraDataRequired();
        error ExtraDataTooLarge(uint256 actualSize, uint256 maxAllowedSize);

        // The dispatcher that FWSS is from version 1.5 on
        error FunctionNotFound(bytes4 selector);

        // Metadata
        error TooManyMetadataKeys(uint256 maxAllowed, uint256 keysLength);
        error DuplicateMetadataKey(uint256 dataSetId, string key);
        error MetadataKeyExceedsMaxLength(uint256 index, uint256 maxAllowed, uint256 length);
        error MetadataValueExceedsMaxLength(uint256 index, uint256 maxAllowed, uint256 length);
        error MetadataArrayCountMismatch(uint256 metadataArrayCount, uint256 pieceCount);

        // The end of a data set
        error DataSetNotLive();
        error DataSetNotFound();
        error InvalidDataSetId(uint256 dataSetId);
        error DataSetNotRegistered(uint256 dataSetId);
        error DataSetPaymentAlreadyTerminated(uint256 dataSetId);
        error DataSetPaymentBeyondEndEpoch(
            uint256 dataSetId, uint256 pdpEndEpoch, uint256 currentBlock
        );
        error CallerNotPayerOrPayee(
            uint256 dataSetId, address expectedPayer, address expectedPayee, address caller
        );
        error CallerNotServiceProvider(
            uint256 dataSetId, address expectedServiceProvider, address caller
        );
        error PaymentRailsNotFinalized(uint256 dataSetId, uint256 pdpEndEpoch);
        error RailNotFullySettled(uint256 railId, uint256 settledUpTo, uint256 endEpoch);
        error DataSetNotAbandoned(uint256 dataSetId, uint256 requiredEpoch, uint256 currentBlock);
        error StorageProviderChangesNotSupported();

        // Funds, as FWSS checks them
        error InsufficientLockupFunds(address payer, uint256 required, uint256 available);
        error OperatorNotApproved(address payer, address operator);
        error InsufficientRateAllowance(
            address payer, address operator, uint256 rateAllowance, uint256 rateUsage,
            uint256 rateRequired
        );
        error InsufficientLockupAllowance(
            address payer, address operator, uint256 lockupAllowance, uint256 lockupUsage,
            uint256 lockupRequired
        );
        error InsufficientMaxLockupPeriod(
            address payer, address operator, uint256 maxLockupPeriod, uint256 requiredLockupPeriod
        );

        // Funds, as Filecoin Pay checks them
        error LockupExceedsFundsInvariant(
            address token, address account, uint256 lockupCurrent, uint256 fundsCurrent
        );
        error OperatorRateAllowanceExceeded(uint256 allowed, uint256 attemptedUsage);
        error OperatorLockupAllowanceExceeded(uint256 allowed, uint256 attemptedUsage);
        error LockupPeriodChangeNotAllowedDueToInsufficientFunds(
            address token, address from, uint256 actualLockupPeriod, uint256 attemptedLockupPeriod
        );
        error LockupFixedIncreaseNotAllowedDueToInsufficientFunds(
            address token, address from, uint256 actualLockupFixed, uint256 attemptedLockupFixed
        );
        error LockupNotSettledRateChangeNotAllowed(
            uint256 railId, address from, bool isSettled, uint256 currentRate, uint256 attemptedRate
        );
    }
}
