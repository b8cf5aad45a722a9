//! The contracts, as functions of one persistent [`State`].
//!
//! Checks come in the order of the real contracts, because the first one that fails chooses the revert.

mod authorization;
mod calls;
mod data_set;
mod lifecycle;
mod pay;
mod pieces;
mod prices;
mod proving;
mod registry;
mod version;

use std::{fmt, sync::Arc};

use alloy::{
    primitives::{Address, B256, Bytes, Log, U256},
    sol,
    sol_types::{Revert, SolError, SolEvent},
};
use imbl::{OrdMap, OrdSet, Vector};
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::contracts::View::PriceList;

pub use self::{
    authorization::{Consent, Metadata, Permission},
    calls::{BLOCK_GAS_LIMIT, Meter},
    data_set::{DataSet, Ender},
    lifecycle::Creation,
    pay::{Account, Approval},
    pieces::{Addition, Verifier},
    registry::Registration,
    version::FwssVersion,
};

/// The id of foc-devnet.
pub const CHAIN_ID: u64 = 31_415_926;

/// Where the contracts are, as on calibration.
pub mod addresses {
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
}

sol! {
    // Reverts that slotkeeper's own requests cannot cause.
    error MetadataKeyAndValueLengthMismatch(uint256 keysLength, uint256 valuesLength);
    error CannotModifyTerminatedRailBeyondEndEpoch(uint256 railId, uint256 maxSettlementEpoch, uint256 blockNumber);
    error OnlyStorageProvider();
    error ProofAlreadySubmitted(uint256 dataSetId);
    error ProvingNotStarted(uint256 dataSetId);
    error ProvingPeriodPassed(uint256 dataSetId, uint256 deadline, uint256 nowBlock);
    error ChallengeWindowTooEarly(uint256 dataSetId, uint256 windowStart, uint256 nowBlock);
    error NextProvingPeriodAlreadyCalled(uint256 dataSetId, uint256 periodDeadline, uint256 nowBlock);
}

/// Everything on chain at one block. A clone shares its structure, so each block can keep one.
#[derive(Clone)]
pub struct State {
    pub base_fee: u128,
    pub wallets: OrdMap<Address, Wallet>,
    pub accounts: OrdMap<Address, Account>,
    /// Expiries, by payer, signer and permission.
    pub session_keys: OrdMap<(Address, Address, B256), U256>,
    pub registrations: OrdMap<ProviderId, Arc<Registration>>,
    provider_ids: OrdMap<Address, ProviderId>,
    pub approved: Vector<ProviderId>,
    /// Deleted sets stay here, for the record. The contracts see only [`State::live_set`].
    pub sets: OrdMap<DataSetId, Arc<DataSet>>,
    sets_by_payer: OrdMap<Address, Vector<DataSetId>>,
    sets_by_provider: OrdMap<ProviderId, Vector<DataSetId>>,
    client_nonces: OrdMap<(Address, U256), U256>,
    /// Every view ever deployed, with the prices compiled into it.
    views: OrdMap<Address, Arc<PriceList>>,
    view: Address,
    pub fwss: FwssVersion,
    /// The selectors that an upgrade has taken away, from whichever contract had them.
    pub removed_functions: OrdSet<[u8; 4]>,
    pub verifier: Verifier,
    pub proving_period: u64,
}

/// What an address holds outside Filecoin Pay.
#[derive(Clone, Copy, Default)]
pub struct Wallet {
    pub nonce: u64,
    pub fil: U256,
    pub usdfc: U256,
    /// How much of `usdfc` Filecoin Pay may take.
    pub allowance: U256,
}

impl State {
    pub fn deployed(fwss: FwssVersion, proving_period: u64) -> Self {
        let prices = Arc::new(prices::of(fwss));
        let mut views = OrdMap::unit(addresses::VIEW, prices.clone());
        if fwss == FwssVersion::V1_5 {
            views.insert(addresses::FWSS, prices);
        }
        Self {
            base_fee: 100,
            wallets: OrdMap::new(),
            accounts: OrdMap::new(),
            session_keys: OrdMap::new(),
            registrations: OrdMap::new(),
            provider_ids: OrdMap::new(),
            approved: Vector::new(),
            sets: OrdMap::new(),
            sets_by_payer: OrdMap::new(),
            sets_by_provider: OrdMap::new(),
            client_nonces: OrdMap::new(),
            views,
            view: addresses::VIEW,
            fwss,
            removed_functions: OrdSet::new(),
            verifier: Verifier::default(),
            proving_period,
        }
    }

    pub fn wallet(&self, address: Address) -> Wallet {
        self.wallets.get(&address).copied().unwrap_or_default()
    }

    pub fn wallet_mut(&mut self, address: Address) -> &mut Wallet {
        self.wallets.entry(address).or_default()
    }
}

/// One call or transaction in progress. After a failure its state is half changed, and must be thrown away.
pub struct Vm {
    pub state: State,
    pub block: u64,
    pub timestamp: u64,
    pub sender: Address,
    pub logs: Vec<Log>,
}

impl Vm {
    fn emit(&mut self, address: Address, event: &impl SolEvent) {
        self.logs.push(Log {
            address,
            data: event.encode_log_data(),
        });
    }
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
    pub const SILENT: Self = Self::Revert(Bytes::new());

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
             vm error=[message failed with backtrace:\n00: f0100 (method 3844450837) -- {cause}\n])"
        )
    }
}

fn require(condition: bool, error: impl SolError) -> Outcome {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Solidity's `require` with a message.
fn require_that(condition: bool, reason: &str) -> Outcome {
    if condition {
        Ok(())
    } else {
        Err(Revert::from(reason).into())
    }
}

fn word(number: u64) -> U256 {
    U256::from(number)
}

/// Removes an entry as Solidity lists do, by moving the last one into its place.
fn swap_and_pop<T: Clone>(list: &mut Vector<T>, position: usize) {
    list.swap(position, list.len() - 1);
    list.pop_back();
}
