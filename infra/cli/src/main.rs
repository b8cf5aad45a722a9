//! The `slotkeeper` command.

mod args;
mod commands;
mod config;
mod demo;
mod env_file;
mod import;
mod listing;
mod render;
mod sandbox;
mod serve;
mod stack;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;

use self::args::{Action, Cli};

/// A mistake in the command line or the settings, which exits with 2 where a failure exits with 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    // A terminal shows progress in place of the logs, and the demo tells its own story.
    if cli.verbose || (cli.action.is_some() && !io::stderr().is_terminal()) {
        slotkeeper_runtime::logging::init(io::stderr);
    }
    match dispatch(&cli).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // Whoever reads the output, such as `head`, has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("slotkeeper: {}", render::plain(&format!("{error:#}")));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

/// Says whether every run and check passed.
async fn dispatch(cli: &Cli) -> Result<bool> {
    match &cli.action {
        None => demo::run(cli).await?,
        Some(Action::Sandbox(args)) => sandbox::run(args).await?,
        Some(Action::Serve(args)) => serve::run(cli, args).await?,
        Some(Action::Config { sam }) => {
            let loaded = cli.settings()?;
            if *sam {
                eprintln!(
                    "Secrets are left out. Add KeySecret and, unless you want the public node, RpcUrlSecret."
                );
            }
            print(&match (sam, cli.json) {
                (true, _) => config::sam_overrides(&loaded),
                (_, true) => format!("{:#}", config::json(&loaded)),
                _ => config::render(&loaded),
            })?;
        }
        Some(Action::Console(command)) => return commands::run(cli, command.clone()).await,
    }
    Ok(true)
}

/// Writes a result to standard output. Unlike `println!`, it does not panic when the reader has gone.
fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text.trim_end())
}
