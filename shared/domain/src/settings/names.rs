//! Telling what a variable's name is: a setting, one that only dealbot reads, a misspelt setting,
//! or unrelated.
//!
//! A misspelt name is refused, since it would otherwise leave a default in force without a word.
//! The environment is full of other programs' names, so only a close likeness counts as misspelt.

use strum::VariantArray;

use super::{
    network::NetworkName,
    setting::{PrefixRule, Setting},
    table::TABLE,
};

/// dealbot's list of networks. It stands in for `NETWORK` when it names only one.
pub(super) const NETWORKS: &str = "NETWORKS";

/// Names that start like this say where the stack runs, and are no settings.
const DEPLOYMENT_PREFIXES: [&str; 2] = ["SLOTKEEPER_", "AWS_"];

/// What dealbot reads, or once read, and slotkeeper does not.
const DEALBOT_ONLY: &str = "
    CHECK_DATASET_CREATION_FEES CLICKHOUSE_BATCH_SIZE CLICKHOUSE_FLUSH_INTERVAL_MS
    CLICKHOUSE_MAX_BUFFER_SIZE CLICKHOUSE_URL CONNECT_TIMEOUT_MS DATABASE_HOST DATABASE_NAME
    DATABASE_PASSWORD DATABASE_POOL_MAX DATABASE_PORT DATABASE_USER
    DATASET_LIFECYCLE_CHECKS_PER_SP_PER_HOUR DATASET_LIFECYCLE_CHECK_ENABLED
    DATA_RETENTION_POLL_INTERVAL_SECONDS DATA_SET_LIFECYCLE_CHECK_JOB_TIMEOUT_SECONDS
    DEALBOT_ALLOWED_ORIGINS DEALBOT_API_BASE_URL DEALBOT_API_PUBLIC_URL DEALBOT_DISABLE_SCHEDULER
    DEALBOT_HOST DEALBOT_LEGACY_NETWORK_BACKFILL DEALBOT_LOCAL_DATASETS_PATH DEALBOT_METRICS_HOST
    DEALBOT_METRICS_PORT DEALBOT_PGBOSS_POOL_MAX DEALBOT_PGBOSS_SCHEDULER_ENABLED DEALBOT_PORT
    DEALBOT_PROBE_LOCATION DEALBOT_RUN_MODE DEAL_INTERVAL_SECONDS DEAL_START_OFFSET_SECONDS
    ENABLE_DEV_MODE HTTP2_REQUEST_TIMEOUT_MS HTTP_REQUEST_TIMEOUT_MS JOB_CATCHUP_MAX_ENQUEUE
    JOB_ENQUEUE_JITTER_SECONDS JOB_SCHEDULER_POLL_SECONDS JOB_WORKER_POLL_SECONDS LOG_LEVEL
    METRICS_START_OFFSET_SECONDS NODE_ENV PDP_SUBGRAPH_ENDPOINT PG_BOSS_LOCAL_CONCURRENCY
    PROMETHEUS_WALLET_BALANCE_ERROR_COOLDOWN_SECONDS PROMETHEUS_WALLET_BALANCE_TTL_SECONDS
    PULL_CHECKS_PER_SP_PER_HOUR PULL_CHECK_JOB_TIMEOUT_SECONDS PULL_CHECK_PIECE_SIZE_BYTES
    PULL_CHECK_POLL_INTERVAL_SECONDS PULL_PIECE_CLEANUP_INTERVAL_SECONDS
    PULL_PIECE_MAX_CONCURRENT_STREAMS PULL_PIECE_MAX_STREAMS_PER_CID RETRIEVAL_INTERVAL_SECONDS
    RETRIEVAL_START_OFFSET_SECONDS SAMPLED_RETRIEVALS_PER_SP_PER_HOUR
    SAMPLED_RETRIEVAL_BLOCK_SAMPLE_COUNT SAMPLED_RETRIEVAL_JOB_TIMEOUT_SECONDS
    SHUTDOWN_FINAL_SCRAPE_DELAY_SECONDS SUBGRAPH_ENDPOINT
";

/// Names with fewer letters than this are everyday words, which other programs use in many
/// variations.
const DISTINCTIVE_LETTERS: usize = 12;

/// What a name turns out to be.
pub(super) enum Name {
    /// A name of this setting, with this network's prefix or none.
    Setting(&'static Setting, Option<NetworkName>),
    /// [`NETWORKS`].
    Networks,
    DealbotOnly,
    Deployment,
    /// Probably meant as this name.
    NearMiss(String),
    Unrelated,
}

/// `name` with the prefix of `network`, as in `MAINNET_RPC_URL`.
pub(super) fn prefixed(network: NetworkName, name: &str) -> String {
    format!("{}_{name}", network.to_string().to_uppercase())
}

pub(super) fn classify(name: &str) -> Name {
    if name == NETWORKS {
        return Name::Networks;
    }
    let (network, bare) = split_prefix(name);
    for &setting in TABLE {
        let prefix_fits = network.is_none() || setting.scope != PrefixRule::Global;
        if (setting.name == bare && prefix_fits) || setting.former_name == Some(name) {
            return Name::Setting(setting, network);
        }
    }
    if DEALBOT_ONLY.split_whitespace().any(|known| known == bare) {
        return Name::DealbotOnly;
    }
    if DEPLOYMENT_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
    {
        return Name::Deployment;
    }
    nearest(name).map_or(Name::Unrelated, Name::NearMiss)
}

/// The network whose prefix `name` has, if any, and the rest of the name.
fn split_prefix(name: &str) -> (Option<NetworkName>, &str) {
    for &network in NetworkName::VARIANTS {
        if let Some(bare) = name.strip_prefix(&prefixed(network, "")) {
            return (Some(network), bare);
        }
    }
    (None, name)
}

/// Like [`split_prefix`], for a prefix that may itself have one typo.
fn split_misspelt_prefix(name: &str) -> (Option<NetworkName>, &str) {
    let Some((first_word, rest)) = name.split_once(['_', '-', '.']) else {
        return (None, name);
    };
    for &network in NetworkName::VARIANTS {
        if strsim::osa_distance(&format!("{first_word}_"), &prefixed(network, "")) <= 1 {
            return (Some(network), rest);
        }
    }
    (None, name)
}

/// The valid name that `name` most resembles, if it resembles any.
fn nearest(name: &str) -> Option<String> {
    let name = name.to_uppercase();
    let (network, bare) = split_misspelt_prefix(&name);
    let mut candidates = Vec::new();
    for &setting in TABLE {
        for known in std::iter::once(setting.name).chain(setting.former_name) {
            if let Some(count) = typos(bare, known) {
                candidates.push((count, setting));
            }
        }
    }
    let (_, setting) = candidates.into_iter().min_by_key(|&(count, _)| count)?;
    match network {
        Some(network) if setting.scope != PrefixRule::Global => {
            Some(prefixed(network, setting.name))
        }
        _ => Some(setting.name.into()),
    }
}

/// How many typos turn `known` into `name`, unless the two differ too much for `known` to be meant.
fn typos(name: &str, known: &str) -> Option<usize> {
    let typed_letters = letters(name);
    let known_letters = letters(known);
    let distance = strsim::osa_distance(&typed_letters, &known_letters);
    let is_meant = if known_letters.len() < DISTINCTIVE_LETTERS {
        // The first letter tells GRPC_URL from RPC_URL.
        distance <= 1 && typed_letters.chars().next() == known_letters.chars().next()
    } else {
        distance <= 2 || shares_distinctive_stem(name, known)
    };
    is_meant.then_some(distance)
}

fn shares_distinctive_stem(name: &str, known: &str) -> bool {
    let known_stem = letters(stem(known));
    known_stem.len() >= DISTINCTIVE_LETTERS && letters(stem(name)) == known_stem
}

/// A name without its separators, so that `DATA_SET` equals `DATASET`.
fn letters(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric(), "")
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
