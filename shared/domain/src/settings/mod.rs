//! What an operator can set, under dealbot's names.
//!
//! [`Settings::load`] reads [`Layer`]s of text, such as a file and the environment, and reports
//! every problem at once. To add a setting, give it a row in `table.rs` and a field here, and read
//! the one into the other in `load.rs`.

mod layer;
mod load;
pub mod maintenance;
mod names;
mod network;
mod parse;
mod reader;
mod report;
mod secret;
mod setting;
mod table;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, time::Duration};

use alloy_primitives::{Address, B256};
use url::Url;

use self::maintenance::MaintenanceWindows;
use crate::{
    ids::ProviderId,
    job::JobType,
    money::{
        account::Permission,
        caps::{Capped, DailyCap},
    },
    natural_key,
};

pub use self::{
    layer::Layer,
    load::Loaded,
    network::{Network, NetworkName},
    parse::{InvalidValue, key_address, parse_key, parse_rpc_url},
    report::{
        Effective, Ignored, IgnoredBecause, Problem, SettingSource, SettingsError, SettingsReport,
    },
    secret::Secret,
    setting::{Fallback, PrefixRule, Setting},
    table::TABLE,
};

/// The effective settings of one stack, which serves one network and one payer.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The chain and its pinned addresses.
    pub network: Network,
    /// The account that pays for the data sets.
    pub payer: Address,
    /// The payer's own key. It allows direct transactions.
    pub wallet_key: Option<Secret<B256>>,
    /// A key that the payer has authorised. It is preferred for signing authorisations.
    pub session_key: Option<Secret<B256>>,
    /// The node. Any part of the URL may hold a token. A devnet has none unless one is set.
    pub rpc_url: Option<Secret<Url>>,
    /// The time allowed for one request to the node.
    pub rpc_timeout: Duration,
    /// The time allowed for one request to a provider, other than an upload or a transaction.
    pub provider_timeout: Duration,
    /// Whether a provider may use `http://`.
    pub allow_plain_http: bool,
    /// How many live data sets to keep with each provider. 0 turns the job off.
    pub slot_count: u32,
    /// Part of every slot's identity.
    pub dataset_version: Option<String>,
    /// The time between two `data_set_creation` runs for one provider.
    pub creation_interval: Duration,
    /// The time allowed for one `data_set_creation` run, with its floor applied.
    pub creation_timeout: Duration,
    /// How many epochs must follow the end of a set before it is replaced.
    pub confirmation_epochs: u64,
    /// How many creations a day may bring.
    pub creation_cap: DailyCap,
    /// How many terminations a day may bring.
    pub termination_cap: DailyCap,
    /// Whether providers that FWSS has not approved are left out.
    pub only_approved: bool,
    /// Providers to leave alone, by id.
    pub blocked_ids: BTreeSet<ProviderId>,
    /// Providers to leave alone, by address.
    pub blocked_addresses: BTreeSet<Address>,
    /// When no job may run.
    pub maintenance: MaintenanceWindows,
    /// The time between two reads of the provider registry.
    pub providers_refresh_interval: Duration,
    /// The delay before a new schedule's first run.
    pub schedule_phase: Duration,
    /// The job types to schedule. A slot count of 0 leaves out `data_set_creation`.
    pub enabled_jobs: BTreeSet<JobType>,
    /// The indexer that must list a provider for its content. A devnet has none unless one is set.
    pub ipni_url: Option<Url>,
    /// The `deal` job.
    pub deal: DealSettings,
    /// The `retrieval` job, and the retrieval that ends a deal.
    pub retrieval: RetrievalSettings,
    /// The `piece_cleanup` job.
    pub cleanup: CleanupSettings,
}

impl Settings {
    /// The chain and payer that ids and rows belong to.
    pub fn scope(&self) -> natural_key::Scope {
        natural_key::Scope {
            chain_id: self.network.chain_id,
            payer: self.payer,
        }
    }

    /// How often a job runs, and for how long.
    pub fn timing(&self, job_type: JobType) -> Timing {
        let timing = |interval, timeout| Timing { interval, timeout };
        match job_type {
            JobType::DataSetCreation => timing(self.creation_interval, self.creation_timeout),
            JobType::Deal => timing(self.deal.interval, self.deal.timeout),
            JobType::Retrieval => timing(self.retrieval.interval, self.retrieval.timeout),
            JobType::PieceCleanup => timing(self.cleanup.interval, self.cleanup.timeout),
            // It is never scheduled.
            JobType::Retire => timing(Duration::MAX, self.creation_timeout),
        }
    }

    /// The daily cap on one kind of action.
    pub fn cap(&self, kind: Capped) -> DailyCap {
        match kind {
            Capped::Creations => self.creation_cap,
            Capped::Terminations => self.termination_cap,
        }
    }

    /// What a session key must be allowed for the enabled jobs.
    pub fn permissions(&self) -> Vec<Permission> {
        let mut needed = BTreeSet::<Permission>::new();
        for job in &self.enabled_jobs {
            needed.extend(job.permissions());
        }
        needed.into_iter().collect()
    }
}

/// How often a job runs, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The time between two runs for one provider, when it is scheduled.
    pub interval: Duration,
    /// The time allowed for one run.
    pub timeout: Duration,
}

/// How often a deal is made, and of what size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DealSettings {
    /// The time between two runs for one provider.
    pub interval: Duration,
    /// The time allowed for one run.
    pub timeout: Duration,
    /// The sizes of content to choose from, in bytes. Never empty.
    pub piece_sizes: Vec<u64>,
}

/// How stored content is looked up and fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetrievalSettings {
    /// The time between two runs for one provider.
    pub interval: Duration,
    /// The time allowed for one run.
    pub timeout: Duration,
    /// How long a deal waits for the indexer to ingest its advertisement.
    pub ipni_timeout: Duration,
    /// The time between two questions about that.
    pub ipni_polling: Duration,
    /// How many blocks to fetch at once.
    pub block_concurrency: usize,
}

/// When old pieces are removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupSettings {
    /// The time between two runs for one provider.
    pub interval: Duration,
    /// The time allowed for one run.
    pub timeout: Duration,
    /// The bytes at one provider above which removal starts.
    pub quota_bytes: u64,
    /// The bytes at which it stops. Always below the quota.
    pub target_bytes: u64,
}
