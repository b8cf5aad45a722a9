//! The interfaces of the Filecoin Warm Storage Service (FWSS), which ties a data set to its
//! payments, and of the view contract that reads its state.

use alloy::sol;

sol! {
    /// The FilecoinWarmStorageService proxy, which names every other contract.
    #[derive(Debug, PartialEq, Eq)]
    interface Fwss {
        struct Cid { bytes data; }

        function VERSION() external view returns (string);
        function viewContractAddress() external view returns (address);
        function pdpVerifierAddress() external view returns (address);
        function paymentsContractAddress() external view returns (address);
        function serviceProviderRegistry() external view returns (address);
        function sessionKeyRegistry() external view returns (address);
        function usdfcTokenAddress() external view returns (address);
        function filBeamBeneficiaryAddress() external view returns (address);

        /// Deprecated in favour of the overload with empty `extraData`.
        function terminateService(uint256 dataSetId) external;
        /// With a signature in `extraData`, only the provider may send it.
        function terminateService(uint256 dataSetId, bytes extraData) external;

        event DataSetCreated(
            uint256 indexed dataSetId, uint256 indexed providerId, uint256 pdpRailId,
            uint256 cacheMissRailId, uint256 cdnRailId, address payer, address serviceProvider,
            address payee, string[] metadataKeys, string[] metadataValues
        );
        event PieceAdded(
            uint256 indexed dataSetId, uint256 indexed pieceId, Cid pieceCid, string[] keys,
            string[] values
        );
        event RailRateUpdated(uint256 indexed dataSetId, uint256 railId, uint256 newRate);
        event PDPPaymentTerminated(uint256 indexed dataSetId, uint256 endEpoch, uint256 pdpRailId);
        event ServiceTerminated(
            address indexed approver, uint256 indexed dataSetId, uint256 pdpRailId,
            uint256 cacheMissRailId, uint256 cdnRailId
        );
        event DataSetAbandoned(
            uint256 indexed dataSetId, uint256 pdpRailId, uint256 cacheMissRailId, uint256 cdnRailId
        );
        event FaultRecord(uint256 indexed dataSetId, uint256 periodsFaulted, uint256 deadline);
        event DataSetServiceProviderChanged(
            uint256 indexed dataSetId, address indexed oldServiceProvider,
            address indexed newServiceProvider
        );
        event ProviderApproved(uint256 indexed providerId);
        event ProviderUnapproved(uint256 indexed providerId);
        event ViewContractSet(address indexed viewContract);
    }
}

sol! {
    /// Reads the state of [`Fwss`]. Its address changes with most releases.
    #[derive(Debug, PartialEq, Eq)]
    interface View {
        struct DataSetInfoView {
            uint256 pdpRailId;
            uint256 cacheMissRailId;
            uint256 cdnRailId;
            address payer;
            address payee;
            address serviceProvider;
            uint256 commissionBps;
            uint256 clientDataSetId;
            uint256 pdpEndEpoch;
            uint256 providerId;
            uint96 pendingOneTimePayments;
            uint96 lifecycleReserveBalance;
            uint256 dataSetId;
        }
        struct PriceList { address token; Rates rates; Fees fees; Lockups lockups; }
        struct Rates {
            uint256 storagePerTibPerMonth;
            uint256 datasetFeePerMonth;
            uint256 cdnEgressPerTib;
            uint256 cacheMissEgressPerTib;
        }
        struct Fees {
            uint256 createDataSetFee;
            uint256 addPiecesBaseFee;
            uint256 addPiecesPerPieceFee;
            uint256 schedulePieceRemovalsFee;
            uint256 terminateFee;
        }
        struct Lockups {
            uint256 lifecycleReserveTarget;
            uint256 replenishThreshold;
            uint256 defaultLockupPeriod;
            uint256 cdnLockupAmount;
            uint256 cacheMissLockupAmount;
            uint256 cdnLockupPeriod;
        }

        /// A `limit` of 0 means all of them.
        function getApprovedProviders(uint256 offset, uint256 limit)
            external view returns (uint256[]);
        function isProviderApproved(uint256 providerId) external view returns (bool);

        /// A deletion reorders the list, so all pages must be read at one block.
        function getClientDataSets(address client, uint256 offset, uint256 limit)
            external view returns (DataSetInfoView[]);
        function clientDataSets(address payer, uint256 offset, uint256 limit)
            external view returns (uint256[]);
        function getClientDataSetsLength(address payer) external view returns (uint256);
        /// An unknown or deleted id gives zeros, `pdpEndEpoch` among them, so test `pdpRailId`
        /// first.
        function getDataSet(uint256 dataSetId) external view returns (DataSetInfoView);
        function getAllDataSetMetadata(uint256 dataSetId)
            external view returns (string[] keys, string[] values);
        function getDataSetMetadata(uint256 dataSetId, string key)
            external view returns (bool exists, string value);
        /// 0 for an unspent number. Otherwise the low 128 bits are the id of the data set that
        /// spent it.
        function clientNonces(address payer, uint256 nonce) external view returns (uint256);

        function getPriceList() external view returns (PriceList);

        function provingActivationEpoch(uint256 dataSetId) external view returns (uint256);
        function provingDeadline(uint256 dataSetId) external view returns (uint256);
        function provenThisPeriod(uint256 dataSetId) external view returns (bool);
        function provenPeriods(uint256 dataSetId, uint256 periodId) external view returns (bool);
        function getPDPConfig() external view returns (
            uint64 maxProvingPeriod, uint256 challengeWindowSize, uint256 challengesPerProof,
            uint256 initChallengeWindowStart
        );
    }
}
