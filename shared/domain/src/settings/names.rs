//! What a name is: a setting, one that only dealbot reads, a slip of the pen, or none of our business.

use strum::VariantArray;

use super::{NetworkName, PrefixRule, Setting, TABLE};

/// dealbot's list of networks. It stands in for `NETWORK` when it names only one.
pub(super) const NETWORKS: &str = "NETWORKS";

const DEPLOYMENT_PREFIXES: [&str; 2] = ["SLOTKEEPER_", "AWS_"];

/// What dealbot reads, or once read, and slotkeeper does not.
const DEALBOT_ONLY: &str = "
    CHECK_DATASET_CREATION_FEES CLICKHOUSE_BATCH_SIZE CLICKHOUSE_FLUSH_INTERVAL_MS CLICKHOUSE_MAX_BUFFER_SIZE
    CLICKHOUSE_URL CONNECT_TIMEOUT_MS DATABASE_HOST DATABASE_NAME DATABASE_PASSWORD DATABASE_POOL_MAX DATABASE_PORT
    DATABASE_USER DATASET_LIFECYCLE_CHECKS_PER_SP_PER_HOUR DATASET_LIFECYCLE_CHECK_ENABLED
    DATA_RETENTION_POLL_INTERVAL_SECONDS DATA_SET_LIFECYCLE_CHECK_JOB_TIMEOUT_SECONDS DEALBOT_ALLOWED_ORIGINS
    DEALBOT_API_BASE_URL DEALBOT_API_PUBLIC_URL DEALBOT_DISABLE_SCHEDULER DEALBOT_HOST DEALBOT_LEGACY_NETWORK_BACKFILL
    DEALBOT_LOCAL_DATASETS_PATH DEALBOT_METRICS_HOST DEALBOT_METRICS_PORT DEALBOT_PGBOSS_POOL_MAX
    DEALBOT_PGBOSS_SCHEDULER_ENABLED DEALBOT_PORT DEALBOT_PROBE_LOCATION DEALBOT_RUN_MODE DEAL_INTERVAL_SECONDS
    DEAL_START_OFFSET_SECONDS ENABLE_DEV_MODE HTTP2_REQUEST_TIMEOUT_MS HTTP_REQUEST_TIMEOUT_MS JOB_CATCHUP_MAX_ENQUEUE
    JOB_ENQUEUE_JITTER_SECONDS JOB_SCHEDULER_POLL_SECONDS JOB_WORKER_POLL_SECONDS LOG_LEVEL
    METRICS_START_OFFSET_SECONDS NODE_ENV PDP_SUBGRAPH_ENDPOINT PG_BOSS_LOCAL_CONCURRENCY
    PROMETHEUS_WALLET_BALANCE_ERROR_COOLDOWN_SECONDS PROMETHEUS_WALLET_BALANCE_TTL_SECONDS PULL_CHECKS_PER_SP_PER_HOUR
    PULL_CHECK_JOB_TIMEOUT_SECONDS PULL_CHECK_PIECE_SIZE_BYTES PULL_CHECK_POLL_INTERVAL_SECONDS
    PULL_PIECE_CLEANUP_INTERVAL_SECONDS PULL_PIECE_MAX_CONCURRENT_STREAMS PULL_PIECE_MAX_STREAMS_PER_CID
    RETRIEVAL_INTERVAL_SECONDS RETRIEVAL_START_OFFSET_SECONDS SAMPLED_RETRIEVALS_PER_SP_PER_HOUR
    SAMPLED_RETRIEVAL_BLOCK_SAMPLE_COUNT SAMPLED_RETRIEVAL_JOB_TIMEOUT_SECONDS SHUTDOWN_FINAL_SCRAPE_DELAY_SECONDS
    SUBGRAPH_ENDPOINT
";

/// Names with fewer letters than this are everyday words, which other programs use in many variations.
const DISTINCTIVE_LETTERS: usize = 12;

pub(super) enum Name {
    /// A name of this setting, with this network's prefix or none.
    Setting(&'static Setting, Option<NetworkName>),
    Networks,
    DealbotOnly,
    Deployment,
    /// Probably meant as this name.
    NearMiss(String),
    Unrelated,
}

pub(super) fn prefixed(network: NetworkName, name: &str) -> String {
    format!("{}_{name}", network.to_string().to_uppercase())
}

pub(super) fn classify(name: &str) -> Name {
    let (network, bare) = NetworkName::VARIANTS
        .iter()
        .find_map(|&network| Some((Some(network), name.strip_prefix(&prefixed(network, ""))?)))
        .unwrap_or((None, name));
    let is_named = |setting: &Setting| {
        setting.name == bare && (network.is_none() || setting.scope != PrefixRule::Global)
            || setting.former_name == Some(name)
    };

    if name == NETWORKS {
        Name::Networks
    } else if let Some(setting) = TABLE.iter().find(|setting| is_named(setting)) {
        Name::Setting(setting, network)
    } else if DEALBOT_ONLY.split_whitespace().any(|known| known == bare) {
        Name::DealbotOnly
    } else if DEPLOYMENT_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
    {
        Name::Deployment
    } else {
        nearest(name).map_or(Name::Unrelated, Name::NearMiss)
    }
}

/// The valid name that `name` most resembles, if it resembles any.
fn nearest(name: &str) -> Option<String> {
    let name = name.to_uppercase();
    // The first word may be a network's prefix, itself perhaps misspelt.
    let split = name.split_once(['_', '-', '.']).and_then(|(first, rest)| {
        let is_meant = |network: &&NetworkName| {
            strsim::osa_distance(&format!("{first}_"), &prefixed(**network, "")) <= 1
        };
        Some((NetworkName::VARIANTS.iter().find(is_meant)?, rest))
    });
    let bare = split.map_or(name.as_str(), |(_, rest)| rest);

    let slips_from = |setting: &Setting| {
        [Some(setting.name), setting.former_name]
            .into_iter()
            .flatten()
            .filter_map(|known| slips(bare, known))
            .min()
    };
    let (_, setting) = TABLE
        .iter()
        .filter_map(|&setting| Some((slips_from(setting)?, setting)))
        .min_by_key(|(slips, _)| *slips)?;
    Some(match split {
        Some((&network, _)) if setting.scope != PrefixRule::Global => {
            prefixed(network, setting.name)
        }
        _ => setting.name.into(),
    })
}

/// How many slips turn `known` into `name`, unless there are too many for it to be a slip.
fn slips(name: &str, known: &str) -> Option<usize> {
    let letters = |name: &str| name.replace(|letter: char| !letter.is_alphanumeric(), "");
    let [name_stem, known_stem] = [name, known].map(|name| letters(stem(name)));
    let [name, known] = [name, known].map(letters);
    let distance = strsim::osa_distance(&name, &known);
    let is_slip = if known.len() < DISTINCTIVE_LETTERS {
        // The first letter tells GRPC_URL from RPC_URL.
        distance <= 1 && name.chars().next() == known.chars().next()
    } else {
        distance <= 2 || known_stem.len() >= DISTINCTIVE_LETTERS && name_stem == known_stem
    };
    is_slip.then_some(distance)
}

/// A name without the parts that people leave out or swap: dealbot's name and the unit.
fn stem(name: &str) -> &str {
    let name = name.strip_prefix("DEALBOT_").unwrap_or(name);
    let units = [
        "_SECONDS", "_SECS", "_MS", "_MINUTES", "_HOURS", "_HOUR", "_DAY", "_BYTES", "_UTC",
    ];
    units
        .iter()
        .find_map(|unit| name.strip_suffix(unit))
        .unwrap_or(name)
}
