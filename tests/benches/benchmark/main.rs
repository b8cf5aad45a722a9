//! Measures the release binaries on the sandbox, with 50 ms added to every RPC and provider
//! request.

mod bill;
mod cli;
mod function;
mod network;
mod scale;
mod slots;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use slotkeeper_filecoin::piece::PieceCid;

#[derive(Parser)]
struct Args {
    /// The parts to measure [default: all]
    parts: Vec<Part>,
    /// Also time this command's settled run. It gets an env file as its last argument, runs the job
    /// of each provider id on its standard input, and writes a line when it is ready and after each
    #[arg(long, value_name = "COMMAND")]
    peer: Option<String>,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Slots,
    PieceCid,
    Scale,
    Checks,
    Cli,
    Bill,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let parts = if args.parts.is_empty() {
        Part::value_variants()
    } else {
        &args.parts
    };
    for part in parts {
        match part {
            Part::Slots => slots::measure(args.peer.as_deref()).await?,
            Part::PieceCid => piece_cid(),
            Part::Scale => scale::measure().await?,
            Part::Checks => slots::measure_checks().await?,
            Part::Cli => cli::measure().await?,
            Part::Bill => bill::measure().await?,
        }
    }
    Ok(())
}

fn piece_cid() {
    println!("\nPieceCID on one core");
    for mebibytes in [10, 64] {
        let mut data = vec![0; mebibytes << 20];
        fastrand::fill(&mut data);
        let hash = |_| {
            let began = Instant::now();
            std::hint::black_box(PieceCid::of(&data));
            began.elapsed()
        };
        let time = median((0..5).map(hash).collect());
        let rate = mebibytes as f64 / time.as_secs_f64();
        println!("  {mebibytes} MiB: {rate:.0} MiB/s");
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
