//! A month's AWS bill for the slot job and the indexer at 25 providers, from what each invocation is seen to use.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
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
    ("alarms", 10.0, 0.10),
    ("GB of table storage with recovery", 0.5, 0.45),
];

pub async fn measure() -> Result<()> {
    println!(
        "\nA month at {PROVIDERS} providers with 15 slots, a run each hour, and a proof of each set each day"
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
    let [mut scheduler, mut handler, mut indexer, mut console] = [
        network.function("scheduler").await?,
        network.function("handler").await?,
        network.function("indexer").await?,
        network.function("console").await?,
    ];
    scheduler.invoke(json!({})).await?;
    network.drain(&mut handler).await?;
    scheduler.invoke(json!({})).await?;
    network.sandbox.mine(2_880);
    indexer.invoke(json!({})).await?;

    let mut total = 0.0;
    let mut item = async |name: &str,
                          function: &mut Function,
                          gigabytes: f64,
                          monthly: f64,
                          events: Vec<_>,
                          blocks| {
        let (logged, count, mut cost) = (function.log_bytes()?, events.len() as f64, 0.0);
        let (mut reads, mut writes, mut seconds) = (0.0, 0.0, 0.0);
        for event in events {
            network.sandbox.mine(blocks);
            let (_, usage) = network.measure(function.invoke(event)).await?;
            (reads, writes) = (
                reads + usage.read_units / count,
                writes + usage.write_units / count,
            );
            seconds += (usage.time + TABLE_LATENCY * usage.table as u32).as_secs_f64() / count;
        }
        let log_bytes = (function.log_bytes()? - logged) as f64 / count;
        cost += PER_INVOCATION + seconds * gigabytes * PER_GB_SECOND + log_bytes * PER_LOG_BYTE;
        cost += reads * PER_READ_UNIT + writes * PER_WRITE_UNIT;
        total += cost * monthly;
        println!(
            "  ${:.2}  {monthly:.0} {name}: {seconds:.2} s, {reads:.1} read and {writes:.1} write units, {log_bytes:.0} bytes of log",
            cost * monthly
        );
        anyhow::Ok(())
    };
    let runs = (1..=5)
        .map(|provider| network.job("data_set_creation", provider))
        .collect();
    item(
        "settled runs",
        &mut handler,
        LARGE,
        f64::from(PROVIDERS) * HOURS,
        runs,
        0,
    )
    .await?;
    item(
        "idle ticks",
        &mut scheduler,
        SMALL,
        60.0 * HOURS,
        vec![json!({}); 5],
        0,
    )
    .await?;
    // A refreshed status does what the scheduler does every 15 minutes, and a little more.
    item(
        "upkeeps",
        &mut console,
        SMALL,
        4.0 * HOURS,
        vec![json!({"command": "status", "refresh": true}); 3],
        0,
    )
    .await?;
    // Queueing runs by hand reads about what a tick does that has one due. Advancing it is five more write units.
    let due = f64::from(PROVIDERS) * HOURS;
    item(
        "enqueues",
        &mut console,
        SMALL,
        due,
        vec![json!({"command": "run", "provider": 1}); 3],
        0,
    )
    .await?;
    item(
        "indexer passes",
        &mut indexer,
        SMALL,
        60.0 * HOURS,
        vec![json!({}); 120],
        2,
    )
    .await?;

    for (name, count, price) in [(
        "write units to advance schedules",
        5.0 * due,
        PER_WRITE_UNIT,
    )]
    .into_iter()
    .chain(FIXED)
    {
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
