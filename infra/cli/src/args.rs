//! The command line, and the settings that it points to.

use std::{env, path::PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand};
use slotkeeper_console::Command;
use slotkeeper_domain::settings::{Layer, Loaded, Settings};

use crate::{Usage, env_file, sandbox, serve};

const EXAMPLES: &str = "\
Examples:
  slotkeeper                                          the demo, which needs no network, key or AWS account
  slotkeeper sandbox --slots 15 --env-out net.env     a simulated network, and the settings to use it
  slotkeeper --env-file net.env doctor                check that all is ready
  slotkeeper --env-file net.env plan                  see what would be done, and its cost
  slotkeeper --env-file net.env run --times 15        take up to 15 actions at each provider
  slotkeeper --env-file net.env serve                 keep the slots on schedule, without AWS
  slotkeeper --env-file dealbot.env config --sam      the parameters for sam deploy
  slotkeeper --stack slotkeeper --json status         a deployed stack's slots, for scripts

Exit codes: 0 done, 1 a run or check failed, 2 bad usage or settings.";

/// Keeps N live data sets with every Filecoin storage provider, and repairs dead ones. Without a command, runs the demo
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    /// Read settings from this file. The environment overrides it
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        help_heading = "Global options"
    )]
    pub env_file: Option<PathBuf>,
    /// Keep the embedded table in this directory
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        default_value = ".slotkeeper",
        help_heading = "Global options"
    )]
    pub state: PathBuf,
    /// Work on this deployed stack, with the usual AWS credentials and region
    #[arg(long, global = true, value_name = "NAME", conflicts_with_all = ["env_file", "state"], help_heading = "Global options")]
    pub stack: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Log to standard error even when it is a terminal
    #[arg(long, short, global = true, help_heading = "Global options")]
    pub verbose: bool,
    #[command(subcommand)]
    pub action: Option<Action>,
}

#[derive(Subcommand)]
pub enum Action {
    #[command(flatten)]
    Console(Command),
    /// Run on schedule without AWS, with the status page on loopback
    Serve(serve::Args),
    /// Show the effective settings and where each came from. Needs no network
    Config {
        /// Print them as parameters for `sam deploy`
        #[arg(long)]
        sam: bool,
    },
    /// Serve a simulated chain and providers on loopback until stopped
    Sandbox(sandbox::Args),
}

impl Cli {
    /// The env file, under the process environment.
    pub fn settings(&self) -> Result<Loaded> {
        if self.stack.is_some() {
            return Err(Usage(
                "this command works on local settings, and not with --stack".to_owned(),
            )
            .into());
        }
        let file = self
            .env_file
            .as_deref()
            .map(env_file::read)
            .transpose()
            .map_err(|it| Usage(format!("{it:#}")))?;
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let values = env::vars_os().filter_map(text).collect();
        let environment = Layer {
            name: "the environment".to_owned(),
            values,
            strict: false,
        };
        let hint = if file.is_none() {
            "\nGive the settings with --env-file, or a deployed stack with --stack."
        } else {
            ""
        };
        let layers: Vec<_> = file.into_iter().chain([environment]).collect();
        Ok(Settings::load(&layers).map_err(|problems| Usage(format!("{problems}{hint}")))?)
    }
}
