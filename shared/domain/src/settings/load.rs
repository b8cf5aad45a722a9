//! Fills each field of [`Settings`] from its row of the table, and checks the rules that hold
//! between settings.
//!
//! Problems are listed in the order in which the settings are read here.

use std::{collections::BTreeSet, time::Duration};

use alloy_primitives::{Address, B256};

use super::{
    CleanupSettings, DealSettings, RetrievalSettings, Settings,
    layer::Layer,
    maintenance::MaintenanceWindows,
    network::Network,
    parse::{self, key_address, list, non_empty_list, whole},
    reader::Reader,
    report::{SettingsError, SettingsReport},
    secret::Secret,
    setting::Setting,
    table::*,
};
use crate::{job::JobType, money::caps::DailyCap};

/// Each slot has a record in its provider's row, which must stay small.
const MAX_SLOTS: u32 = 100;
/// Filecoin is final after this many epochs, so a longer wait would gain nothing.
const MAX_CONFIRMATION_EPOCHS: u64 = 900;
/// High enough to be no cap at all.
const MAX_CAP: u32 = 1_000_000;
/// What the smallest piece holds.
const MIN_CONTENT_BYTES: u64 = 127;
/// Packed as a CAR, content of this size still fits in the largest piece.
const MAX_CONTENT_BYTES: u64 = 1_000_000_000;

/// Settings, with the account of how they came about.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The values to run with.
    pub settings: Settings,
    /// Where each value came from, for operators.
    pub report: SettingsReport,
}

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

fn read(reader: &mut Reader) -> Settings {
    let payer = reader.get(WALLET_ADDRESS, parse::address);
    let wallet_key = wallet_key(reader, payer);
    reader.slots = reader.get(MIN_NUM_DATASETS_FOR_CHECKS, whole(0..=MAX_SLOTS));
    let enabled_jobs = enabled_jobs(reader);
    let creation_timeout = reader.get(
        DATA_SET_CREATION_JOB_TIMEOUT_SECONDS,
        parse::creation_timeout,
    );
    Settings {
        network: network(reader),
        payer,
        wallet_key,
        session_key: reader.optional(SESSION_KEY_PRIVATE_KEY, parse::key),
        rpc_timeout: reader.get(RPC_REQUEST_TIMEOUT_MS, parse::millis(1000)),
        provider_timeout: reader.get(PROVIDER_REQUEST_TIMEOUT_MS, parse::millis(100)),
        allow_plain_http: reader.get(ALLOW_PLAIN_HTTP_PROVIDERS, parse::boolean),
        slot_count: reader.slots,
        dataset_version: reader.optional(DEALBOT_DATASET_VERSION, parse::version),
        creation_interval: reader.get(DATASET_CREATIONS_PER_SP_PER_HOUR, parse::rate),
        creation_timeout,
        confirmation_epochs: reader.get(CONFIRMATION_EPOCHS, whole(0..=MAX_CONFIRMATION_EPOCHS)),
        creation_cap: daily_cap(reader, MAX_CREATIONS_PER_SP_PER_DAY, MAX_CREATIONS_PER_DAY),
        termination_cap: daily_cap(
            reader,
            MAX_TERMINATIONS_PER_SP_PER_DAY,
            MAX_TERMINATIONS_PER_DAY,
        ),
        only_approved: reader.get(USE_ONLY_APPROVED_PROVIDERS, parse::boolean),
        blocked_ids: reader
            .optional(BLOCKED_SP_IDS, list(parse::provider_id))
            .unwrap_or_default(),
        blocked_addresses: reader
            .optional(BLOCKED_SP_ADDRESSES, list(parse::address))
            .unwrap_or_default(),
        maintenance: maintenance(reader, creation_timeout),
        providers_refresh_interval: reader
            .get(PROVIDERS_REFRESH_INTERVAL_SECONDS, parse::seconds(1)),
        schedule_phase: reader.get(JOB_SCHEDULE_PHASE_SECONDS, parse::seconds(0)),
        enabled_jobs,
        ipni_url: reader.optional(IPNI_URL, parse::public_url),
        deal: deal(reader),
        retrieval: retrieval(reader),
        cleanup: cleanup(reader),
        rpc_url: reader.optional(RPC_URL, parse::rpc_url),
    }
}

/// The payer's own key. Another account's key in its place is most likely a session key.
fn wallet_key(reader: &mut Reader, payer: Address) -> Option<Secret<B256>> {
    let key = reader.optional(WALLET_PRIVATE_KEY, parse::key)?;
    if let Some(owner) = key_address(&key)
        && owner != payer
        && reader.accepted(WALLET_ADDRESS)
    {
        let advice = "a key that signs for the payer goes in SESSION_KEY_PRIVATE_KEY";
        let message = format!("belongs to {owner}, not to WALLET_ADDRESS {payer}; {advice}");
        reader.refuse(WALLET_PRIVATE_KEY, message);
    }
    Some(key)
}

fn enabled_jobs(reader: &mut Reader) -> BTreeSet<JobType> {
    let mut jobs: BTreeSet<_> = reader.get(ENABLED_JOBS, non_empty_list(parse::job));
    if reader.slots == 0 {
        jobs.remove(&JobType::DataSetCreation);
        reader.note(MIN_NUM_DATASETS_FOR_CHECKS, "data_set_creation is off");
    }
    jobs
}

fn daily_cap(
    reader: &mut Reader,
    per_provider: &'static Setting,
    fleet: &'static Setting,
) -> DailyCap {
    DailyCap {
        per_provider: reader.get(per_provider, whole(0..=MAX_CAP)),
        fleet: reader.get(fleet, whole(0..=MAX_CAP)),
    }
}

fn deal(reader: &mut Reader) -> DealSettings {
    let size = whole(MIN_CONTENT_BYTES..=MAX_CONTENT_BYTES);
    DealSettings {
        interval: reader.get(DEALS_PER_SP_PER_HOUR, parse::rate),
        timeout: reader.get(DEAL_JOB_TIMEOUT_SECONDS, parse::job_timeout(120)),
        piece_sizes: reader.get(RANDOM_PIECE_SIZES, non_empty_list(size)),
    }
}

fn retrieval(reader: &mut Reader) -> RetrievalSettings {
    RetrievalSettings {
        interval: reader.get(RETRIEVALS_PER_SP_PER_HOUR, parse::rate),
        timeout: reader.get(RETRIEVAL_JOB_TIMEOUT_SECONDS, parse::job_timeout(60)),
        ipni_timeout: reader.get(IPNI_VERIFICATION_TIMEOUT_MS, parse::millis(1000)),
        ipni_polling: reader.get(IPNI_VERIFICATION_POLLING_MS, parse::millis(250)),
        block_concurrency: reader.get(IPFS_BLOCK_FETCH_CONCURRENCY, whole(1..=32)),
    }
}

fn network(reader: &mut Reader) -> Network {
    Network {
        name: reader.network,
        chain_id: reader.pinned(CHAIN_ID, parse::positive),
        fwss: reader.pinned(FWSS_ADDRESS, parse::address),
        multicall: reader.pinned(MULTICALL3_ADDRESS, parse::address),
        epoch: reader.pinned(EPOCH_SECONDS, parse::epoch_length),
        genesis: reader.optional_pinned(GENESIS_TIMESTAMP, parse::unix_time),
    }
}

/// A run does not start if it could cross into a window, so a gap that is too short for one is as
/// good as none.
fn maintenance(reader: &mut Reader, run: Duration) -> MaintenanceWindows {
    let windows = MaintenanceWindows {
        starts: reader.get(MAINTENANCE_WINDOWS_UTC, parse::windows),
        length: reader.get(MAINTENANCE_WINDOW_MINUTES, parse::window_length),
    };
    if !windows.leave_time_for(run) {
        let minutes = windows.length.as_secs() / 60;
        let message = format!(
            "leaves no time in the whole day for a run, with MAINTENANCE_WINDOW_MINUTES={minutes}"
        );
        reader.refuse(MAINTENANCE_WINDOWS_UTC, message);
    }
    windows
}

fn cleanup(reader: &mut Reader) -> CleanupSettings {
    let quota_bytes = reader.get(MAX_DATASET_STORAGE_SIZE_BYTES, parse::positive);
    let target_bytes = reader.get(TARGET_DATASET_STORAGE_SIZE_BYTES, parse::positive);
    if target_bytes >= quota_bytes && reader.accepted(MAX_DATASET_STORAGE_SIZE_BYTES) {
        let message = format!(
            "is {target_bytes}, and must be below MAX_DATASET_STORAGE_SIZE_BYTES, {quota_bytes}"
        );
        reader.refuse(TARGET_DATASET_STORAGE_SIZE_BYTES, message);
    }
    CleanupSettings {
        interval: reader.get(PIECE_CLEANUP_PER_SP_PER_HOUR, parse::rate),
        timeout: reader.get(MAX_PIECE_CLEANUP_RUNTIME_SECONDS, parse::job_timeout(60)),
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
