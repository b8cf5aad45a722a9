//! A test's world: one deployment of slotkeeper (a stack), with its own sandbox, table, queue and
//! clock. This file starts it. The others add the methods that drive and inspect it.

mod blame;
mod drive;
mod index;
mod inspect;
mod together;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    io::Write,
    sync::Arc,
    time::{Duration, SystemTime},
};

use slotkeeper_domain::{
    ids::RunId,
    settings::{Layer, Settings},
    time::{Clock, Timestamp},
};
use slotkeeper_local::Emulators;
use slotkeeper_runtime::{App, SystemClock};
use slotkeeper_sandbox::{FwssVersion, Key, Options, Sandbox};

use crate::{Call, Injection, TestClock, logs, tap::Tap};

pub use self::{
    drive::{Ending, Invocation},
    together::Workers,
};

/// What a world starts with.
#[derive(Clone)]
pub struct Setup {
    /// How many providers there are.
    pub providers: u32,
    /// How many slots each should have.
    pub slots: u32,
    /// How many of them dealbot has filled.
    pub filled: u32,
    /// How many terminated, unrelated sets the wallet holds.
    pub ended: u32,
    /// Which key the stack has.
    pub key: Key,
    /// Settings besides the sandbox's, as `NAME=value` pairs between spaces.
    pub settings: &'static str,
    /// The version of the sets that dealbot has made, which is also the configured one.
    pub version: Option<&'static str>,
    /// Has providers prove their sets, once in this many epochs.
    pub proving_period: Option<u64>,
    /// Uses the machine's clock and blocks of 50 ms, for runs that must really overlap.
    pub real_time: bool,
    /// The release of FWSS.
    pub fwss: FwssVersion,
    /// Decides the sandbox's keys and random numbers.
    pub seed: u64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            providers: 1,
            slots: 3,
            filled: 0,
            ended: 0,
            key: Key::Payer,
            settings: "",
            version: None,
            proving_period: None,
            real_time: false,
            fwss: FwssVersion::default(),
            seed: 0,
        }
    }
}

impl Setup {
    /// One provider whose `slots` dealbot has all filled.
    pub fn filled(slots: u32) -> Self {
        Self {
            slots,
            filled: slots,
            ..Self::default()
        }
    }

    /// Starts the sandbox and the emulators. Nothing has run yet, and the table is empty.
    pub async fn start(self) -> World {
        logs::capture();
        let clock = Arc::new(TestClock::new());
        let tap = Arc::new(Tap::new(clock.clone()));
        let time: Arc<dyn Clock> = if self.real_time {
            Arc::new(SystemClock)
        } else {
            clock.clone()
        };
        let block_time = if self.real_time {
            Duration::from_millis(50)
        } else {
            Duration::from_secs(30)
        };
        let sandbox_time = time.clone();
        let options = Options {
            providers: self.providers,
            slots: self.filled,
            ended: self.ended,
            block_time,
            dataset_version: self.version.map(str::to_owned),
            proving: self.proving_period.is_some(),
            proving_period: self.proving_period.unwrap_or(240),
            clock: Arc::new(move || SystemTime::from(sandbox_time.now())),
            seed: self.seed,
            fwss: self.fwss,
        };
        let sandbox = Sandbox::start(options).await.expect("the sandbox starts");
        let sandbox_tap = tap.clone();
        sandbox.intercept(move |request| sandbox_tap.on_sandbox_request(request));

        let mut values: BTreeMap<_, _> = sandbox.env(self.key).into_iter().collect();
        values.insert(
            "MIN_NUM_DATASETS_FOR_CHECKS".to_owned(),
            self.slots.to_string(),
        );
        values.extend(pairs(self.settings));
        let emulators = Emulators::start(None).await.expect("the emulators start");
        let app = Arc::new(deploy(&emulators, &values, &time, &tap));
        let began = time.now();
        World {
            sandbox,
            clock,
            emulators,
            app,
            values,
            time,
            tap,
            requests: Cell::default(),
            began,
            wipes: Cell::default(),
            signed_by_run: RefCell::default(),
        }
    }
}

/// A stack, the network that it works on, and the time.
pub struct World {
    /// The chain and the providers.
    pub sandbox: Sandbox,
    /// The time, unless the setup asked for the real one.
    pub clock: Arc<TestClock>,
    /// The table and the queues.
    pub emulators: Emulators,
    /// The functions.
    pub app: Arc<App>,
    values: BTreeMap<String, String>,
    time: Arc<dyn Clock>,
    pub(crate) tap: Arc<Tap>,
    requests: Cell<u64>,
    pub(crate) began: Timestamp,
    /// How often the table, and with it the count against the caps, was lost.
    pub(crate) wipes: Cell<u32>,
    /// What each run of the slot job has had signed, over all deliveries of its message.
    pub(crate) signed_by_run: RefCell<BTreeMap<RunId, BTreeSet<String>>>,
}

impl World {
    /// Deploys again with these `NAME=value` pairs changed. The table and the queue stay.
    pub fn reconfigure(&mut self, settings: &str) {
        self.values.extend(pairs(settings));
        self.app = Arc::new(deploy(&self.emulators, &self.values, &self.time, &self.tap));
    }

    /// Deploys again on a machine that has this clock. The network keeps its own.
    pub fn use_clock(&mut self, clock: Arc<dyn Clock>) {
        self.time = clock;
        self.reconfigure("");
    }

    /// Lets `script` decide what happens to each request from now on.
    pub fn inject(&self, script: impl FnMut(&Call) -> Option<Injection> + Send + 'static) {
        *self.tap.script.lock() = Some(Box::new(script));
    }

    /// Spoils every request for `operation`, such as `eth_call` or `GET /pdp/data-sets/*`.
    pub fn spoil(&self, operation: &'static str, injection: Injection) {
        self.inject(move |call| (call.operation == operation).then(|| injection.clone()));
    }

    /// Stops injecting.
    pub fn heal(&self) {
        *self.tap.script.lock() = None;
    }

    /// The requests since this was last called.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.tap.calls.lock())
    }
}

fn pairs(settings: &str) -> impl Iterator<Item = (String, String)> {
    settings
        .split_whitespace()
        .map(|pair| pair.split_once('=').expect("NAME=value"))
        .map(|(name, value)| (name.into(), value.into()))
}

fn deploy(
    emulators: &Emulators,
    values: &BTreeMap<String, String>,
    time: &Arc<dyn Clock>,
    tap: &Arc<Tap>,
) -> App {
    let layer = Layer {
        name: "the test".to_owned(),
        values: values.clone(),
        strict: true,
    };
    let loaded = Settings::load(&[layer]).unwrap_or_else(|problems| panic!("{problems}"));
    let settings = loaded.settings;
    let metrics = Arc::new(|line: &str| {
        writeln!(logs::ThreadOutput, "{line}").expect("memory takes any write")
    });
    emulators.app_with(settings, time.clone(), metrics, |config| tap.on_aws(config))
}
