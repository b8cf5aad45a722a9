//! The `sandbox` command.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{ValueEnum, value_parser};
use slotkeeper_sandbox::{FwssVersion, Key, NodeKind, Options, Sandbox};
use tempfile::NamedTempFile;

use crate::{Usage, print};

const MAX_SETS: u32 = 200_000;

#[derive(clap::Args)]
pub struct Args {
    /// How many providers. Each takes a port
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=10_000))]
    providers: u32,
    /// How many slots dealbot has already filled at each provider
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=100))]
    slots: u32,
    /// How many terminated, unrelated sets the wallet also holds
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=100_000))]
    ended: u32,
    /// The time between two blocks
    #[arg(long, value_name = "SECONDS", default_value_t = 0.2)]
    block_time: f64,
    /// The release of FWSS, which decides the prices
    #[arg(long, value_name = "VERSION", default_value = "1.4")]
    fwss: Fwss,
    /// The node's software
    #[arg(long, value_name = "KIND", default_value = "lotus")]
    node: Node,
    /// Have the node answer 429 above this many requests a minute. The public one allows 100
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// Have the providers prove their sets
    #[arg(long)]
    proving: bool,
    /// Have them prove once in this many blocks [default: 240]
    #[arg(long, value_name = "BLOCKS")]
    proving_period: Option<u64>,
    /// Put a session key in the settings, in place of the payer's own
    #[arg(long)]
    session_key: bool,
    /// Decides every key and address [default: random, so that no state of an earlier sandbox applies]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Write the settings for using it to this file, once it is ready [default: standard output]
    #[arg(long, value_name = "FILE")]
    env_out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fwss {
    #[value(name = "1.3")]
    V1_3,
    #[value(name = "1.4")]
    V1_4,
    #[value(name = "1.5")]
    V1_5,
}

#[derive(Clone, Copy, ValueEnum)]
enum Node {
    Lotus,
    Forest,
    /// A pool of both
    Mixed,
}

pub async fn run(args: &Args) -> Result<()> {
    let &Args {
        providers,
        slots,
        ended,
        ..
    } = args;
    if providers * slots + ended > MAX_SETS {
        return Err(Usage(format!("a sandbox can start with {MAX_SETS} sets")).into());
    }
    let defaults = Options::default();
    let options = Options {
        providers,
        slots,
        ended,
        block_time: Duration::try_from_secs_f64(args.block_time).unwrap_or_default(),
        fwss: match args.fwss {
            Fwss::V1_3 => FwssVersion::V1_3,
            Fwss::V1_4 => FwssVersion::V1_4,
            Fwss::V1_5 => FwssVersion::V1_5,
        },
        proving: args.proving || args.proving_period.is_some(),
        proving_period: args.proving_period.unwrap_or(defaults.proving_period),
        seed: args.seed.unwrap_or_else(|| fastrand::u64(..)),
        ..defaults
    };
    let sandbox = Sandbox::start(options)
        .await
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidInput => Usage(error.to_string()).into(),
            _ => anyhow::Error::from(error),
        })?;
    sandbox.configure_node(|node| {
        node.kind = match args.node {
            Node::Lotus => NodeKind::Lotus,
            Node::Forest => NodeKind::Forest,
            Node::Mixed => NodeKind::Mixed,
        };
        node.requests_per_minute = args.rate_limit;
    });

    let settings = sandbox.env(if args.session_key {
        Key::Session
    } else {
        Key::Payer
    });
    let settings: String = settings
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    match &args.env_out {
        Some(path) => write_whole(path, &settings)
            .with_context(|| format!("could not write {}", path.display()))?,
        None => print(&settings)?,
    }
    eprintln!(
        "The sandbox's node is at {}. Stop it with Ctrl-C.",
        sandbox.rpc_url()
    );
    Ok(tokio::signal::ctrl_c().await?)
}

/// A script that waits for the file never sees part of it.
fn write_whole(path: &Path, text: &str) -> Result<()> {
    let mut file = NamedTempFile::new_in(
        path.parent()
            .filter(|it| *it != Path::new(""))
            .unwrap_or(Path::new(".")),
    )?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
