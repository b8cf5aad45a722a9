//! The interfaces of the contracts that list providers, endorsements and session keys.

use alloy::sol;

sol! {
    /// The ServiceProviderRegistry. Anyone can register, so every value in it is untrusted.
    #[derive(Debug, PartialEq, Eq)]
    interface Registry {
        struct ProviderInfo {
            address serviceProvider;
            address payee;
            string name;
            string description;
            bool isActive;
        }
        struct Product { uint8 productType; string[] capabilityKeys; bool isActive; }
        struct ProviderWithProduct {
            uint256 providerId;
            ProviderInfo providerInfo;
            Product product;
            bytes[] productCapabilityValues;
        }
        struct Page { ProviderWithProduct[] providers; bool hasMore; }

        /// A `limit` of 0 means none of them.
        function getProvidersByProductType(
            uint8 productType, bool onlyActive, uint256 offset, uint256 limit
        ) external view returns (Page);
        function getProviderWithProduct(uint256 providerId, uint8 productType)
            external view returns (ProviderWithProduct);
        function getProviderCount() external view returns (uint256);
        function getProviderIdByAddress(address providerAddress) external view returns (uint256);
    }

    /// The set of endorsed providers.
    #[derive(Debug, PartialEq, Eq)]
    interface Endorsements {
        function getProviderIds() external view returns (uint256[]);
    }

    /// Records which keys may sign for a payer. A permission is an EIP-712 type hash, and an expiry
    /// is in Unix seconds.
    #[derive(Debug, PartialEq, Eq)]
    interface SessionKeyRegistry {
        function authorizationExpiry(address user, address signer, bytes32 permission)
            external view returns (uint256);
        function login(address signer, uint256 expiry, bytes32[] permissions, string origin)
            external;
        function revoke(address signer, bytes32[] permissions, string origin) external;
    }
}
