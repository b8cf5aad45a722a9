//! The command line. The doc comments here are the text of `--help`.

use clap::{Parser, Subcommand};
use slotkeeper_console::Command;

use crate::{options::GlobalOptions, sandbox, serve};

const EXAMPLES: &str = "\
Examples:
  slotkeeper                                          the demo, which needs no network, key or \
                                                      AWS account
  slotkeeper sandbox --slots 15 --env-out net.env     a simulated network, and the settings to \
                                                      use it
  slotkeeper --env-file net.env doctor                check that all is ready
  slotkeeper --env-file net.env plan                  see what would be done, and its cost
  slotkeeper --env-file net.env run --times 15        take up to 15 actions at each provider
  slotkeeper --env-file net.env serve                 keep the slots on schedule, without AWS
  slotkeeper --env-file dealbot.env config --sam      the parameters for sam deploy
  slotkeeper --stack slotkeeper --json status         a deployed stack's slots, for scripts

Exit codes: 0 done, 1 a run or check failed, 2 bad usage or settings.";

/// Keeps N live data sets with every Filecoin storage provider, and repairs dead ones. Without a
/// command, runs the demo
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(flatten)]
    pub options: GlobalOptions,
    #[command(subcommand)]
    pub action: Option<CliCommand>,
}

#[derive(Subcommand)]
pub enum CliCommand {
    #[command(flatten)]
    Console(Command),
    /// Run on schedule without AWS, with the status page on loopback
    Serve(serve::ServeArgs),
    /// Show the effective settings and where each came from. Needs no network
    Config {
        /// Print them as parameters for `sam deploy`
        #[arg(long)]
        sam: bool,
    },
    /// Serve a simulated chain and providers on loopback until stopped
    Sandbox(sandbox::SandboxArgs),
}
