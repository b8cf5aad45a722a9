//! Estimates a month's AWS bill for the slot job and the indexer at 25 providers, from what each
//! invocation is seen to use.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use slotkeeper_sandbox::Options;

use crate::{function::Function, network::Network};

const HOURS: f64 = 730.0;
const PROVIDERS: u32 = 25;
/// The template's memory sizes, in GB.
const SMALL: f64 = 0.125;
const LARGE: f64 = 0.25;
/// Added to each invocation for each DynamoDB request, which takes far less on loopback.
const TABLE_LATENCY: Duration = Duration::from_millis(10);

// us-east-1 list prices in dollars, with no free tier.
const PER_GB_SECOND: f64 = 0.000_016_666_7;
const PER_INVOCATION: f64 = 0.20 / 1e6;
const PER_READ_UNIT: f64 = 0.125 / 1e6;
const PER_WRITE_UNIT: f64 = 0.625 / 1e6;
const PER_SECRET: f64 = 0.40;
const PER_SECRET_READ: f64 = 0.05 / 1e4;
const PER_LOG_BYTE: f64 = 0.50 / 1e9;

/// What does not depend on any measurement: the item, how many, and the price of one.
const FIXED: [(&str, f64, f64); 8] = [
    ("schedule firings", 2.0 * 60.0 * HOURS, 1.00 / 1e6),
    (
        "SQS requests, nearly all idle polls",
        5.0 * 180.0 * HOURS + 3.0 * 25.0 * HOURS,
        0.50 / 1e6,
    ),
    ("secret for the key", 1.0, PER_SECRET),
    ("reads of that secret", 25.0 * HOURS, PER_SECRET_READ),
    ("metrics that always have data", 5.0, 0.30),
    ("dashboard", 1.0, 3.00),
    ("alarms", 11.0, 0.10),
    ("GB of table storage with recovery", 0.5, 0.45),
];

/// One kind of invocation.
struct Work {
    name: &'static str,
    /// The memory of the function that does it on AWS.
    gigabytes: f64,
    /// How many there are in a month.
    monthly: f64,
    /// The invocations to average over.
    events: Vec<Value>,
    /// How many blocks are mined before each.
    blocks: u64,
}

impl Work {
    /// Measures it, and prints its line of the bill.
    async fn monthly_cost(self, network: &Network, function: &mut Function) -> Result<f64> {
        let logged = function.log_bytes()?;
        let count = self.events.len() as f64;
        let mut reads = 0.0;
        let mut writes = 0.0;
        let mut seconds = 0.0;
        for event in self.events {
            network.sandbox.mine(self.blocks);
            let (_, usage) = network.measure(function.invoke(event)).await?;
            let time = usage.time + TABLE_LATENCY * usage.table as u32;
            reads += usage.read_units / count;
            writes += usage.write_units / count;
            seconds += time.as_secs_f64() / count;
        }
        let log_bytes = (function.log_bytes()? - logged) as f64 / count;

        let lambda = PER_INVOCATION + seconds * self.gigabytes * PER_GB_SECOND;
        let logs = log_bytes * PER_LOG_BYTE;
        let table = reads * PER_READ_UNIT + writes * PER_WRITE_UNIT;
        let cost = (lambda + logs + table) * self.monthly;
        println!(
            "  ${cost:.2}  {:.0} {}: {seconds:.2} s, \
             {reads:.1} read and {writes:.1} write units, {log_bytes:.0} bytes of log",
            self.monthly, self.name
        );
        Ok(cost)
    }
}

pub async fn measure() -> Result<()> {
    println!(
        "\nA month at {PROVIDERS} providers with 15 slots, a run each hour, \
         and a proof of each set each day"
    );
    let block_time = Duration::from_secs(30);
    let options = Options {
        providers: PROVIDERS,
        slots: 15,
        proving: true,
        proving_period: 2_880,
        block_time,
        ..Options::default()
    };
    let network = Network::start(options, "").await?;
    let mut scheduler = network.function("scheduler").await?;
    let mut handler = network.function("handler").await?;
    let mut indexer = network.function("indexer").await?;
    let mut console = network.function("console").await?;
    scheduler.invoke(json!({})).await?;
    network.drain(&mut handler).await?;
    scheduler.invoke(json!({})).await?;
    network.sandbox.mine(2_880);
    indexer.invoke(json!({})).await?;

    let runs = f64::from(PROVIDERS) * HOURS;
    let slot_job = |provider| network.job("data_set_creation", provider);
    let settled_runs = Work {
        name: "settled runs",
        gigabytes: LARGE,
        monthly: runs,
        events: (1..=5).map(slot_job).collect(),
        blocks: 0,
    };
    let idle_ticks = Work {
        name: "idle ticks",
        gigabytes: SMALL,
        monthly: 60.0 * HOURS,
        events: vec![json!({}); 5],
        blocks: 0,
    };
    // A refreshed status does what the scheduler does every 15 minutes, and a little more.
    let upkeeps = Work {
        name: "upkeeps",
        gigabytes: SMALL,
        monthly: 4.0 * HOURS,
        events: vec![json!({"command": "status", "refresh": true}); 3],
        blocks: 0,
    };
    // Queueing a run by hand reads about as much as a tick that finds one due. The tick also
    // advances the schedule, which is five more write units.
    let enqueues = Work {
        name: "enqueues",
        gigabytes: SMALL,
        monthly: runs,
        events: vec![json!({"command": "run", "provider": 1}); 3],
        blocks: 0,
    };
    let advances = (
        "write units to advance schedules",
        5.0 * runs,
        PER_WRITE_UNIT,
    );
    let passes = Work {
        name: "indexer passes",
        gigabytes: SMALL,
        monthly: 60.0 * HOURS,
        events: vec![json!({}); 120],
        blocks: 2,
    };

    let mut total = 0.0;
    total += settled_runs.monthly_cost(&network, &mut handler).await?;
    total += idle_ticks.monthly_cost(&network, &mut scheduler).await?;
    total += upkeeps.monthly_cost(&network, &mut console).await?;
    total += enqueues.monthly_cost(&network, &mut console).await?;
    total += passes.monthly_cost(&network, &mut indexer).await?;
    for (name, count, price) in [advances].into_iter().chain(FIXED) {
        total += count * price;
        println!("  ${:.2}  {count} {name}", count * price);
    }
    // Every indexer pass, upkeep and run reads the URL.
    let own_node = PER_SECRET + (60.0 + 4.0 + f64::from(PROVIDERS)) * HOURS * PER_SECRET_READ;
    println!(
        "  ${total:.2} in all, or ${:.2} with a secret for the RPC URL",
        total + own_node
    );
    Ok(())
}
