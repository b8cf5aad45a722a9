//! Which row fills which field, and the rules that hold between settings.

use std::{collections::BTreeSet, time::Duration};

use super::{
    CleanupSettings, DealSettings, Layer, Loaded, Network, RetrievalSettings, Settings,
    SettingsError, key_address,
    maintenance::MaintenanceWindows,
    parse::{self, list, non_empty_list, whole},
    reader::Reader,
    table::*,
};
use crate::{job::JobType, money::caps::DailyCap};

const MAX_CAP: u32 = 1_000_000;
/// Packed as a CAR, content of this size still fits in the largest piece.
const MAX_CONTENT_BYTES: u64 = 1_000_000_000;

impl Settings {
    /// Reads the layers, of which later ones override earlier ones, and reports every problem at
    /// once.
    ///
    /// The keys and the RPC URL are optional here, since on AWS they come from Secrets Manager.
    pub fn load(layers: &[Layer]) -> Result<Loaded, SettingsError> {
        let mut reader = Reader::new(layers)?;
        let settings = read(&mut reader);
        let report = reader.finish()?;
        Ok(Loaded { settings, report })
    }
}

fn read(from: &mut Reader) -> Settings {
    let payer = from.get(WALLET_ADDRESS, parse::address);
    let wallet_key = from.optional(WALLET_PRIVATE_KEY, parse::key);
    let owner = wallet_key.as_ref().and_then(key_address);
    if let Some(owner) = owner.filter(|owner| *owner != payer && from.accepted(WALLET_ADDRESS)) {
        let advice = "a key that signs for the payer goes in SESSION_KEY_PRIVATE_KEY";
        from.refuse(
            WALLET_PRIVATE_KEY,
            format!("belongs to {owner}, not to WALLET_ADDRESS {payer}; {advice}"),
        );
    }

    from.slots = from.get(MIN_NUM_DATASETS_FOR_CHECKS, whole(0..=100));
    let mut enabled_jobs: BTreeSet<_> = from.get(ENABLED_JOBS, non_empty_list(parse::job));
    if from.slots == 0 {
        enabled_jobs.remove(&JobType::DataSetCreation);
        from.note(MIN_NUM_DATASETS_FOR_CHECKS, "data_set_creation is off");
    }

    let creation_timeout = from.get(
        DATA_SET_CREATION_JOB_TIMEOUT_SECONDS,
        parse::creation_timeout,
    );
    Settings {
        network: network(from),
        payer,
        wallet_key,
        session_key: from.optional(SESSION_KEY_PRIVATE_KEY, parse::key),
        rpc_timeout: from.get(RPC_REQUEST_TIMEOUT_MS, parse::millis(1000)),
        provider_timeout: from.get(PROVIDER_REQUEST_TIMEOUT_MS, parse::millis(100)),
        allow_plain_http: from.get(ALLOW_PLAIN_HTTP_PROVIDERS, parse::boolean),
        slot_count: from.slots,
        dataset_version: from.optional(DEALBOT_DATASET_VERSION, parse::version),
        creation_interval: from.get(DATASET_CREATIONS_PER_SP_PER_HOUR, parse::rate),
        creation_timeout,
        confirmation_epochs: from.get(CONFIRMATION_EPOCHS, whole(0..=900)),
        creation_cap: DailyCap {
            per_provider: from.get(MAX_CREATIONS_PER_SP_PER_DAY, whole(0..=MAX_CAP)),
            fleet: from.get(MAX_CREATIONS_PER_DAY, whole(0..=MAX_CAP)),
        },
        termination_cap: DailyCap {
            per_provider: from.get(MAX_TERMINATIONS_PER_SP_PER_DAY, whole(0..=MAX_CAP)),
            fleet: from.get(MAX_TERMINATIONS_PER_DAY, whole(0..=MAX_CAP)),
        },
        only_approved: from.get(USE_ONLY_APPROVED_PROVIDERS, parse::boolean),
        blocked_ids: from
            .optional(BLOCKED_SP_IDS, list(parse::provider_id))
            .unwrap_or_default(),
        blocked_addresses: from
            .optional(BLOCKED_SP_ADDRESSES, list(parse::address))
            .unwrap_or_default(),
        maintenance: maintenance(from, creation_timeout),
        providers_refresh_interval: from.get(PROVIDERS_REFRESH_INTERVAL_SECONDS, parse::seconds(1)),
        schedule_phase: from.get(JOB_SCHEDULE_PHASE_SECONDS, parse::seconds(0)),
        enabled_jobs,
        ipni_url: from.optional(IPNI_URL, parse::public_url),
        deal: DealSettings {
            interval: from.get(DEALS_PER_SP_PER_HOUR, parse::rate),
            timeout: from.get(DEAL_JOB_TIMEOUT_SECONDS, parse::job_timeout(120)),
            piece_sizes: from.get(
                RANDOM_PIECE_SIZES,
                non_empty_list(whole(127..=MAX_CONTENT_BYTES)),
            ),
        },
        retrieval: RetrievalSettings {
            interval: from.get(RETRIEVALS_PER_SP_PER_HOUR, parse::rate),
            timeout: from.get(RETRIEVAL_JOB_TIMEOUT_SECONDS, parse::job_timeout(60)),
            ipni_timeout: from.get(IPNI_VERIFICATION_TIMEOUT_MS, parse::millis(1000)),
            ipni_polling: from.get(IPNI_VERIFICATION_POLLING_MS, parse::millis(250)),
            block_concurrency: from.get(IPFS_BLOCK_FETCH_CONCURRENCY, whole(1..=32)),
        },
        cleanup: cleanup(from),
        rpc_url: from.optional(RPC_URL, parse::rpc_url),
    }
}

fn network(from: &mut Reader) -> Network {
    Network {
        name: from.network,
        chain_id: from.pinned(CHAIN_ID, parse::positive),
        fwss: from.pinned(FWSS_ADDRESS, parse::address),
        multicall: from.pinned(MULTICALL3_ADDRESS, parse::address),
        epoch: from.pinned(EPOCH_SECONDS, parse::epoch_length),
        genesis: from.optional_pinned(GENESIS_TIMESTAMP, parse::unix_time),
    }
}

/// A run does not start if it could cross into a window, so a gap that is too short for one is as
/// good as none.
fn maintenance(from: &mut Reader, run: Duration) -> MaintenanceWindows {
    let starts = from.get(MAINTENANCE_WINDOWS_UTC, parse::windows);
    let length = from.get(MAINTENANCE_WINDOW_MINUTES, parse::window_length);
    if let (Some(first), Some(last)) = (starts.first(), starts.last()) {
        let overnight = Duration::from_hours(24) - first.duration_until(*last).unsigned_abs();
        let by_day = starts
            .windows(2)
            .map(|pair| pair[0].duration_until(pair[1]).unsigned_abs());
        if by_day.fold(overnight, Duration::max) <= length + run {
            let minutes = length.as_secs() / 60;
            let message = format!(
                "leaves no time in the whole day for a run, with MAINTENANCE_WINDOW_MINUTES={minutes}"
            );
            from.refuse(MAINTENANCE_WINDOWS_UTC, message);
        }
    }
    MaintenanceWindows { starts, length }
}

fn cleanup(from: &mut Reader) -> CleanupSettings {
    let quota_bytes = from.get(MAX_DATASET_STORAGE_SIZE_BYTES, parse::positive);
    let target_bytes = from.get(TARGET_DATASET_STORAGE_SIZE_BYTES, parse::positive);
    if target_bytes >= quota_bytes && from.accepted(MAX_DATASET_STORAGE_SIZE_BYTES) {
        let message = format!(
            "is {target_bytes}, and must be below MAX_DATASET_STORAGE_SIZE_BYTES, {quota_bytes}"
        );
        from.refuse(TARGET_DATASET_STORAGE_SIZE_BYTES, message);
    }
    CleanupSettings {
        interval: from.get(PIECE_CLEANUP_PER_SP_PER_HOUR, parse::rate),
        timeout: from.get(MAX_PIECE_CLEANUP_RUNTIME_SECONDS, parse::job_timeout(60)),
        quota_bytes,
        target_bytes,
    }
}

#[cfg(test)]
impl Settings {
    /// The defaults for some payer, overridden by `NAME=value` pairs that spaces separate.
    pub(crate) fn example(pairs: &str) -> Self {
        let pairs = format!("WALLET_ADDRESS=0x{} {pairs}", "ab".repeat(20));
        let layer = Layer::from_pairs("example", &pairs).unwrap();
        Self::load(&[layer]).unwrap().settings
    }
}
