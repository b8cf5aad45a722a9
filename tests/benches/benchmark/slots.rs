//! Measures the handler: each kind of slot run, cold starts, and the deal and retrieval checks.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_sandbox::Options;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::{
    function::{Function, peak_memory},
    median,
    network::{Network, Usage},
};

const SLOT_JOB: &str = "data_set_creation";
const REPEATS: u64 = 9;

pub async fn measure(peer: Option<&str>) -> Result<()> {
    for (providers, ended) in [(1, 0), (20, 0), (20, 4_700)] {
        println!(
            "\n{providers} providers with 15 slots, {} sets in the wallet",
            providers * 15 + ended
        );
        let options = Options {
            providers,
            slots: 15,
            ended,
            ..Options::default()
        };
        let network = Network::start(options, "").await?;
        let mut scheduler = network.function("scheduler").await?;
        let mut handler = network.function("handler").await?;
        let adopt = async {
            scheduler.invoke(json!({})).await?;
            network.drain(&mut handler).await
        };
        let (_, usage) = network.measure(adopt).await?;
        println!("  first adoption, one provider at a time {usage}");

        let mut settled = Vec::new();
        for turn in 0..REPEATS {
            let provider = turn % u64::from(providers) + 1;
            let usage = run(&network, &mut handler, SLOT_JOB, provider, "settled").await?;
            settled.push(usage);
        }
        let time = median(settled.iter().map(|usage| usage.time).collect());
        let usage = Usage { time, ..settled[0] };
        println!("  settled run, warm                      {usage}");

        let mut sets = network.sandbox.data_sets().into_iter();
        let last = sets.rfind(|set| set.is_open() && set.provider == ProviderId(1));
        let last = last.context("provider 1 has sets")?;
        network.sandbox.break_set(last.id)?;
        let usage = run(&network, &mut handler, SLOT_JOB, 1, "repaired").await?;
        println!("  repair, with its polls                 {usage}");
        network.sandbox.mine(3);
        let usage = run(&network, &mut handler, SLOT_JOB, 1, "created").await?;
        println!("  create, with its polls                 {usage}");
        println!(
            "  the handler's peak memory              {:>9.1} MiB",
            handler.peak_memory()
        );

        if (providers, ended) == (20, 0) {
            let ready = cold_starts(&network).await?;
            if let Some(command) = peer {
                compare(&network, &mut handler, ready, command).await?;
            }
        }
    }
    Ok(())
}

pub async fn measure_checks() -> Result<()> {
    for mebibytes in [10, 100] {
        println!("\nChecks with {mebibytes} MiB of content");
        let settings = format!(
            "ENABLED_JOBS=data_set_creation,deal,retrieval RANDOM_PIECE_SIZES={}",
            mebibytes << 20
        );
        let options = Options {
            providers: 1,
            slots: 15,
            ..Options::default()
        };
        let network = Network::start(options, &settings).await?;
        let mut handler = network.function("handler").await?;
        run(&network, &mut handler, SLOT_JOB, 1, "settled").await?;
        for (job, outcome) in [("deal", "stored"), ("retrieval", "retrieved")] {
            let usage = run(&network, &mut handler, job, 1, outcome).await?;
            println!("  {job:<10}{usage}, peak {:.1} MiB", handler.peak_memory());
        }
    }
    Ok(())
}

async fn run(
    network: &Network,
    handler: &mut Function,
    job: &str,
    provider: u64,
    outcome: &str,
) -> Result<Usage> {
    let event = network.job(job, provider);
    let (record, usage) = network.measure(handler.invoke(event)).await?;
    ensure!(
        record["outcome"] == outcome,
        "the run should have ended as {outcome}: {record}"
    );
    Ok(usage)
}

async fn cold_starts(network: &Network) -> Result<Duration> {
    let mut ready = Vec::new();
    let mut first = Vec::new();
    for _ in 0..REPEATS {
        let mut handler = network.function("handler").await?;
        ready.push(handler.start_to_ready);
        let usage = run(network, &mut handler, SLOT_JOB, 2, "settled").await?;
        first.push(usage.time);
    }
    let ready = median(ready);
    let first = median(first);
    println!("  start to ready {ready:.1?}, and then the first settled run {first:.1?}");
    Ok(ready)
}

/// Alternates the peer's settled runs with the handler's, so that both meet the same load.
async fn compare(
    network: &Network,
    handler: &mut Function,
    our_start: Duration,
    command: &str,
) -> Result<()> {
    let env_file = network.env_file()?;
    let mut words = command.split_whitespace();
    let began = Instant::now();
    let mut peer = Command::new(words.next().context("the peer's command is empty")?);
    peer.args(words)
        .arg(env_file.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let mut peer = peer.spawn()?;
    let mut input = peer.stdin.take().context("the peer has its pipes")?;
    let output = peer.stdout.take().context("the peer has its pipes")?;
    let mut lines = BufReader::new(output).lines();
    lines.next_line().await?;
    let start = began.elapsed();

    let mut theirs = Vec::new();
    let mut ours = Vec::new();
    for provider in 2..=6 {
        let job = async {
            input.write_all(format!("{provider}\n").as_bytes()).await?;
            lines.next_line().await?.context("the peer has gone")
        };
        let (said, usage) = network.measure(job).await?;
        println!("  the peer's settled run                 {usage}  {said}");
        theirs.push(usage.time);
        let usage = run(network, handler, SLOT_JOB, provider, "settled").await?;
        ours.push(usage.time);
    }
    let theirs = median(theirs);
    let ours = median(ours);
    let memory = peer.id().and_then(peak_memory).unwrap_or(f64::NAN);
    println!(
        "  settled run: {theirs:.2?} against {ours:.1?}, {:.0} times",
        theirs.div_duration_f64(ours)
    );
    println!(
        "  start to ready: {start:.2?} against {our_start:.1?}, {:.0} times",
        start.div_duration_f64(our_start)
    );
    println!(
        "  peak memory: {memory:.0} MiB against {:.1} MiB",
        handler.peak_memory()
    );
    Ok(())
}
