//! The options that a sandbox starts with, their defaults and their limits.

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::contracts::FwssVersion;

/// The source of time for blocks, expiries and throttles.
pub type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// What a sandbox starts with.
#[derive(Clone)]
pub struct Options {
    /// How many providers there are. Their ids count from 1, all are approved, and each has a port
    /// of its own.
    pub providers: u32,
    /// How many slots dealbot has already filled at each provider.
    pub slots: u32,
    /// How many terminated sets the payer has that fill no slot.
    pub ended: u32,
    /// The time between two blocks.
    pub block_time: Duration,
    /// The `dealbotDataSetVersion` of the filled slots.
    pub dataset_version: Option<String>,
    /// The release of FWSS, which decides the prices.
    pub fwss: FwssVersion,
    /// Whether providers prove their sets. While they do, a jump of the clock costs two
    /// transactions a set and period.
    pub proving: bool,
    /// The length of a proving period, in epochs.
    pub proving_period: u64,
    /// The time. A test can make it jump, or stand still.
    pub clock: Clock,
    /// Decides every key, address and random number.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            providers: 3,
            slots: 0,
            ended: 0,
            block_time: Duration::from_millis(200),
            dataset_version: None,
            fwss: FwssVersion::default(),
            proving: false,
            proving_period: 240,
            clock: Arc::new(SystemTime::now),
            seed: 0,
        }
    }
}

impl Options {
    /// Refuses options with which no sandbox can be built.
    pub(crate) fn check(&self) -> io::Result<()> {
        let invalid = |problem| Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        let block_times = Duration::from_millis(1)..=Duration::from_secs(3600);
        if !block_times.contains(&self.block_time) {
            return invalid("the block time must be from 0.001 to 3600 seconds");
        }
        if !(4..=86_400).contains(&self.proving_period) {
            return invalid("the proving period must be from 4 to 86400 epochs");
        }
        if self.providers == 0 && self.ended > 0 {
            return invalid("ended sets need a provider");
        }
        if let Some(version) = &self.dataset_version
            && version.len() > 96
        {
            return invalid("the data set version must fit in 96 bytes");
        }
        Ok(())
    }

    /// What the clock says now, as the time since 1970.
    pub(crate) fn unix_time(&self) -> Duration {
        let now = (self.clock)();
        now.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

/// Which key a client of the sandbox signs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The payer's own.
    Payer,
    /// One that the payer has given all four permissions for 90 days. It holds no FIL.
    Session,
}
