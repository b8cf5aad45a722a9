//! Every setting, one to a row: its name, its rule for network prefixes, its default and its
//! meaning.
//!
//! A test holds the manual to this table, so a name or default cannot change in only one of them.

use super::setting::{
    Fallback::{Fixed, PerSlot, Public, Required, Unset},
    PrefixRule, Setting,
};

/// Makes a constant of each row, so that the compiler checks the names that the loader uses.
macro_rules! table {
    ($(
        $name:ident: $scope:ident, $default:expr,
        $description:literal
        $(, $option:ident($($value:literal)?))*;
    )+) => {
        $(pub(super) const $name: &Setting = &Setting {
            name: stringify!($name),
            scope: PrefixRule::$scope,
            default: $default,
            description: $description,
            parameter: None,
            secret: false,
            former_name: None,
        }$(.$option($($value)?))*;)+

        /// Every setting, in the order in which they are shown.
        pub const TABLE: &[&Setting] = &[$($name),+];
    };
}

table! {
    NETWORK: Global, Fixed("calibration"),
        "The chain to work on.",
        parameter("Network");
    WALLET_ADDRESS: PerNetwork, Required,
        "The account that pays for the data sets.",
        parameter("WalletAddress");
    WALLET_PRIVATE_KEY: PerNetwork, Unset,
        "The payer's own key, which also allows direct terminations.",
        secret();
    SESSION_KEY_PRIVATE_KEY: PerNetwork, Unset,
        "A key that the payer has authorised to sign for it.",
        secret();
    RPC_URL: PerNetwork,
        Public {
            mainnet: "https://api.node.glif.io/rpc/v1",
            calibration: "https://api.calibration.node.glif.io/rpc/v1",
        },
        "The Filecoin node.",
        secret();
    RPC_REQUEST_TIMEOUT_MS: Shared, Fixed("30000"),
        "The time allowed for one request to the node.";

    MIN_NUM_DATASETS_FOR_CHECKS: Shared, Fixed("1"),
        "The slots: how many live data sets to keep with each provider.",
        parameter("MinNumDatasetsForChecks");
    DEALBOT_DATASET_VERSION: PerNetwork, Unset,
        "Part of every slot's identity. A new value leaves the old sets running, and billed.",
        parameter("DealbotDatasetVersion");
    DATASET_CREATIONS_PER_SP_PER_HOUR: Shared, Fixed("1"),
        "How often a provider's slots are checked.";
    DATA_SET_CREATION_JOB_TIMEOUT_SECONDS: Shared, Fixed("300"),
        "The time allowed for one check, with its action.";
    CONFIRMATION_EPOCHS: Shared, Fixed("30"),
        "How many epochs must follow the end of a set before it is replaced.";
    MAX_CREATIONS_PER_SP_PER_DAY: Shared, PerSlot { each: 2, at_least: 10 },
        "The cap on creations at one provider.";
    MAX_CREATIONS_PER_DAY: Shared, PerSlot { each: 100, at_least: 500 },
        "The cap on creations at all providers.";
    MAX_TERMINATIONS_PER_SP_PER_DAY: Shared, PerSlot { each: 1, at_least: 10 },
        "The cap on terminations at one provider.";
    MAX_TERMINATIONS_PER_DAY: Shared, PerSlot { each: 20, at_least: 100 },
        "The cap on terminations at all providers.";

    USE_ONLY_APPROVED_PROVIDERS: Shared, Fixed("true"),
        "Whether to leave out providers that the storage service has not approved.",
        parameter("UseOnlyApprovedProviders");
    BLOCKED_SP_IDS: PerNetwork, Unset,
        "Providers to leave alone, by registry id.";
    BLOCKED_SP_ADDRESSES: PerNetwork, Unset,
        "Providers to leave alone, by address.";
    PROVIDERS_REFRESH_INTERVAL_SECONDS: Shared, Fixed("14400"),
        "The time between two reads of the registry.";
    PROVIDER_REQUEST_TIMEOUT_MS: Shared, Fixed("10000"),
        "The time allowed for one request to a provider, other than an upload or a transaction.";
    ALLOW_PLAIN_HTTP_PROVIDERS: Shared, Fixed("true"),
        "Whether a provider may be reached without TLS.";

    ENABLED_JOBS: Shared, Fixed("data_set_creation"),
        "The job types to schedule.";
    JOB_SCHEDULE_PHASE_SECONDS: Global, Fixed("0"),
        "The delay before a new schedule's first run.";
    MAINTENANCE_WINDOWS_UTC: Shared, Fixed("07:00,22:00"),
        "When the daily windows open in which no job runs.",
        formerly("DEALBOT_MAINTENANCE_WINDOWS_UTC");
    MAINTENANCE_WINDOW_MINUTES: Shared, Fixed("20"),
        "How long each window stays open.",
        formerly("DEALBOT_MAINTENANCE_WINDOW_MINUTES");

    DEALS_PER_SP_PER_HOUR: Shared, Fixed("4"),
        "How often a provider gets a deal.";
    DEAL_JOB_TIMEOUT_SECONDS: Shared, Fixed("360"),
        "The time allowed for one deal.";
    RANDOM_PIECE_SIZES: Global, Fixed("10485760"),
        "The sizes of content, in bytes, from which a deal picks one.";
    RETRIEVALS_PER_SP_PER_HOUR: Shared, Fixed("2"),
        "How often an earlier deal is fetched from a provider.";
    RETRIEVAL_JOB_TIMEOUT_SECONDS: Shared, Fixed("60"),
        "The time allowed for one retrieval.";
    IPNI_URL: Shared,
        Public { mainnet: "https://cid.contact/", calibration: "https://cid.contact/" },
        "The indexer that must list a provider for its content.";
    IPNI_VERIFICATION_TIMEOUT_MS: Global, Fixed("60000"),
        "How long a deal waits for the indexer to ingest its advertisement.";
    IPNI_VERIFICATION_POLLING_MS: Global, Fixed("2000"),
        "The time between two questions about that.";
    IPFS_BLOCK_FETCH_CONCURRENCY: Global, Fixed("6"),
        "How many blocks to fetch at once.";
    PIECE_CLEANUP_PER_SP_PER_HOUR: Shared, Fixed("0.0416667"),
        "How often a provider's quota is checked.",
        formerly("JOB_PIECE_CLEANUP_PER_SP_PER_HOUR");
    MAX_PIECE_CLEANUP_RUNTIME_SECONDS: Shared, Fixed("300"),
        "The time allowed for one clean-up.";
    MAX_DATASET_STORAGE_SIZE_BYTES: Shared, Fixed("25769803776"),
        "The quota at one provider, above which the oldest pieces are removed.";
    TARGET_DATASET_STORAGE_SIZE_BYTES: Shared, Fixed("21474836480"),
        "The size at which removal stops.";

    CHAIN_ID: Shared, Public { mainnet: "314", calibration: "314159" },
        "The chain's EIP-155 id.";
    FWSS_ADDRESS: Shared,
        Public {
            mainnet: "0x8408502033C418E1bbC97cE9ac48E5528F371A9f",
            calibration: "0x02925630df557F957f70E112bA06e50965417CA0",
        },
        "The FilecoinWarmStorageService proxy, which names every other contract.";
    MULTICALL3_ADDRESS: Shared, Fixed("0xcA11bde05977b3631167028862bE2a173976CA11"),
        "The Multicall3 contract.";
    EPOCH_SECONDS: Shared, Fixed("30"),
        "The time between two blocks.";
    GENESIS_TIMESTAMP: Shared, Public { mainnet: "1598306400", calibration: "1667326380" },
        "When epoch 0 was, in Unix seconds.";
}
