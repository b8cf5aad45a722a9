//! The interface of PDPVerifier, the contract for proofs of data possession (PDP).

use alloy::sol;

sol! {
    /// Holds the pieces of every data set and checks the proofs of possession.
    #[derive(Debug, PartialEq, Eq)]
    interface PdpVerifier {
        struct Cid { bytes data; }
        /// The CID is `header` without its leading zero bytes, then `root`.
        struct PackedCid { bytes32 header; bytes32 root; }
        struct PieceIdAndOffset { uint256 pieceId; uint256 offset; }

        /// Stays true after termination, until the set is deleted.
        function dataSetLive(uint256 setId) external view returns (bool);
        /// Reverts when the set is not live.
        function getDataSetListener(uint256 setId) external view returns (address);
        /// Reverts when the set is not live.
        function getDataSetLeafCount(uint256 setId) external view returns (uint256);
        /// Reverts when the set is not live.
        function getDataSetLastProvenEpoch(uint256 setId) external view returns (uint256);
        function pieceLive(uint256 setId, uint256 pieceId) external view returns (bool);
        /// Empty for a piece that is removed or was never added. Reverts when the set is not live.
        function getPieceCid(uint256 setId, uint256 pieceId) external view returns (Cid memory);
        function getNextPieceId(uint256 setId) external view returns (uint256);
        function getScheduledRemovals(uint256 setId) external view returns (uint256[]);
        function deleteDataSet(uint256 setId, bytes extraData) external;

        event DataSetCreated(uint256 indexed setId, address indexed storageProvider);
        /// Emitted before version 3.5.0.
        event PiecesAdded(uint256 indexed setId, uint256[] pieceIds, Cid[] pieceCids);
        /// Emitted from version 3.5.0 on.
        event PiecesAddedV2(uint256 indexed setId, uint256 firstPieceId, PackedCid[] pieceCids);
        event PiecesScheduledForRemoval(uint256 indexed setId, uint256[] pieceIds);
        event PiecesRemoved(uint256 indexed setId, uint256[] pieceIds);
        event DataSetEmpty(uint256 indexed setId);
        event DataSetDeleted(uint256 indexed setId, uint256 deletedLeafCount);
        event StorageProviderChanged(
            uint256 indexed setId, address indexed oldStorageProvider,
            address indexed newStorageProvider
        );
        event PossessionProven(uint256 indexed setId, PieceIdAndOffset[] challenges);
        event NextProvingPeriod(uint256 indexed setId, uint256 challengeEpoch, uint256 leafCount);
    }
}
