//! The `sandbox` command: starts a simulated network on loopback, and gives the settings for it.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{ValueEnum, value_parser};
use slotkeeper_sandbox::{FwssVersion, Key, NodeKind, Options, Sandbox};
use tempfile::NamedTempFile;

use crate::{output::print, usage::Usage};

const MAX_SETS: u32 = 200_000;

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// How many providers. Each takes a port
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    providers: u32,
    /// How many slots dealbot has already filled at each provider
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=100))]
    slots: u32,
    /// How many terminated, unrelated sets the wallet also holds
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=100_000))]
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
    /// Decides every key and address [default: random, so that no state of an earlier sandbox
    /// applies]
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

impl From<Fwss> for FwssVersion {
    fn from(fwss: Fwss) -> Self {
        match fwss {
            Fwss::V1_3 => Self::V1_3,
            Fwss::V1_4 => Self::V1_4,
            Fwss::V1_5 => Self::V1_5,
        }
    }
}

impl From<Node> for NodeKind {
    fn from(node: Node) -> Self {
        match node {
            Node::Lotus => Self::Lotus,
            Node::Forest => Self::Forest,
            Node::Mixed => Self::Mixed,
        }
    }
}

pub async fn run(args: &SandboxArgs) -> Result<()> {
    let sandbox = start(args).await?;
    let key = if args.session_key {
        Key::Session
    } else {
        Key::Payer
    };
    let mut settings = String::new();
    for (name, value) in sandbox.env(key) {
        settings += &format!("{name}={value}\n");
    }
    match &args.env_out {
        Some(path) => write_atomically(path, &settings)
            .with_context(|| format!("could not write {}", path.display()))?,
        None => print(&settings)?,
    }
    let url = sandbox.rpc_url();
    eprintln!("The sandbox's node is at {url}. Stop it with Ctrl-C.");
    tokio::signal::ctrl_c().await?;
    Ok(())
}

async fn start(args: &SandboxArgs) -> Result<Sandbox> {
    if args.providers * args.slots + args.ended > MAX_SETS {
        return Err(Usage(format!("a sandbox can start with {MAX_SETS} sets")).into());
    }
    let sandbox = match Sandbox::start(options(args)).await {
        Ok(sandbox) => sandbox,
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            return Err(Usage(error.to_string()).into());
        }
        Err(error) => return Err(error.into()),
    };
    sandbox.configure_node(|node| {
        node.kind = args.node.into();
        node.requests_per_minute = args.rate_limit;
    });
    Ok(sandbox)
}

fn options(args: &SandboxArgs) -> Options {
    let defaults = Options::default();
    Options {
        providers: args.providers,
        slots: args.slots,
        ended: args.ended,
        block_time: Duration::try_from_secs_f64(args.block_time).unwrap_or_default(),
        fwss: args.fwss.into(),
        proving: args.proving || args.proving_period.is_some(),
        proving_period: args.proving_period.unwrap_or(defaults.proving_period),
        seed: args.seed.unwrap_or_else(|| fastrand::u64(..)),
        ..defaults
    }
}

/// A script that waits for the file never sees part of it.
fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let directory = match path.parent() {
        Some(parent) if parent != Path::new("") => parent,
        _ => Path::new("."),
    };
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
