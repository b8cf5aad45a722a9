//! The addresses of the contracts, which are the same as on the calibration network.

use alloy::primitives::{Address, address};

/// The FilecoinWarmStorageService proxy.
pub const FWSS: Address = address!("0x02925630df557F957f70E112bA06e50965417CA0");
/// Its view, until an upgrade.
pub const VIEW: Address = address!("0xF4B446171b3677fD2B9b183a9fB76d517365700a");
/// The PDPVerifier proxy.
pub const VERIFIER: Address = address!("0x85e366Cf9DD2c0aE37E963d9556F5f4718d6417C");
/// The ServiceProviderRegistry proxy.
pub const REGISTRY: Address = address!("0x839e5c9988e4e9977d40708d0094103c0839Ac9D");
/// Filecoin Pay.
pub const PAY: Address = address!("0x09a0fDc2723fAd1A7b8e3e00eE5DF73841df55a0");
/// The token.
pub const USDFC: Address = address!("0xb3042734b608a1B16e9e86B374A3f3e389B4cDf0");
/// The SessionKeyRegistry.
pub const SESSION_KEYS: Address = address!("0x518411c2062E119Aaf7A8B12A2eDf9a939347655");
/// The set of endorsed providers.
pub const ENDORSEMENTS: Address = address!("0xAA2f7CfC7ecAc616EC9C1f6d700fAd19087FAC84");
/// Multicall3.
pub const MULTICALL: Address = address!("0xcA11bde05977b3631167028862bE2a173976CA11");
