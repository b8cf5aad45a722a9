//! Times each subcommand of the CLI, from the start of its process to the end.

use std::{fmt::Write, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use slotkeeper_sandbox::Options;
use tokio::process::Command;

use crate::{
    function::{peak_memory, sibling},
    network::Network,
};

/// In the order in which they run. A repeated command finds its work already done.
const COMMANDS: &[&str] = &[
    "config",
    "doctor",
    "plan",
    "run",
    "run",
    "run --provider 2",
    "status",
    "status --html",
    "history",
    "pause",
    "resume",
    "block --provider 2",
    "unblock --provider 2",
    "index",
    "events",
    "retired",
    "deals import deals.csv",
    "deals import deals.csv",
    "deals list",
];

pub async fn measure() -> Result<()> {
    for (providers, deals) in [(20, 10_000), (200, 100_000)] {
        println!("\nThe CLI at {providers} providers with 15 slots, and {deals} deals");
        let options = Options {
            providers,
            slots: 15,
            block_time: Duration::from_secs(30),
            ..Options::default()
        };
        let network = Network::start(options, "").await?;
        let env_file = network.env_file()?;
        let state = tempfile::tempdir()?;
        std::fs::write(state.path().join("deals.csv"), export(&network, deals)?)?;

        for &words in COMMANDS {
            let mut command = Command::new(sibling("slotkeeper")?);
            command
                .env_clear()
                .current_dir(&state)
                .arg("--env-file")
                .arg(env_file.path())
                .args(words.split(' '));
            let (memory, usage) = network.measure(watch(command)).await.context(words)?;
            println!(
                "  {words:<24}{:>9.1} ms {:>5} RPC, peak {memory:.0} MiB",
                usage.time.as_secs_f64() * 1e3,
                usage.rpc
            );
        }
    }
    Ok(())
}

/// Runs `command`, and gives the last peak of its memory that was sampled.
async fn watch(mut command: Command) -> Result<f64> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut process = command.spawn()?;
    let mut memory = f64::NAN;
    loop {
        memory = process.id().and_then(peak_memory).unwrap_or(memory);
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(5), process.wait()).await {
            ensure!(status?.success(), "it failed");
            return Ok(memory);
        }
    }
}

/// dealbot's table, with the deals of all sets interleaved as time would have them.
fn export(network: &Network, deals: usize) -> Result<String> {
    let sets = network.sandbox.data_sets();
    let payer = network.sandbox.payer();
    let providers = network.sandbox.providers();
    let mut csv = String::from(
        "sp_address,network,wallet_address,data_set_id,piece_id,piece_cid,file_name,status,\
         cleaned_up,created_at\n",
    );
    for (deal, set) in sets.iter().cycle().take(deals).enumerate() {
        let provider = providers[set.provider.0 as usize - 1].address;
        let piece = deal / sets.len() + 1;
        writeln!(
            csv,
            "{provider},devnet,{payer},{},{piece},,random-{deal}.bin,\
             deal_created,f,2026-11-03 09:15:02+00",
            set.id
        )?;
    }
    Ok(csv)
}
