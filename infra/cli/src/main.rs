//! The `slotkeeper` command.
//!
//! Results go to standard output, and logs, progress and errors to standard error. It exits with 0
//! when it is done, 1 when a run or check has failed, and 2 for bad usage or settings.

mod args;
mod commands;
mod config;
mod demo;
mod env_file;
mod import;
mod options;
mod output;
mod render;
mod runs;
mod sandbox;
mod serve;
mod stack;
mod usage;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;

use self::{
    args::{Cli, CliCommand},
    usage::Usage,
};

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    // A terminal shows progress in place of the logs, and the demo explains its own steps.
    let is_demo = cli.action.is_none();
    if cli.options.verbose || (!is_demo && !io::stderr().is_terminal()) {
        slotkeeper_runtime::logging::init(io::stderr);
    }
    match dispatch(cli).await {
        Ok(code) => code,
        Err(error) => report(&error),
    }
}

async fn dispatch(Cli { options, action }: Cli) -> Result<ExitCode> {
    match action {
        Some(CliCommand::Console(command)) => return commands::run(&options, command).await,
        Some(CliCommand::Serve(args)) => serve::run(&options, &args).await?,
        Some(CliCommand::Config { sam }) => config::run(&options, sam)?,
        Some(CliCommand::Sandbox(args)) => sandbox::run(&args).await?,
        None => demo::run(&options).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads the output, such as `head`, has seen enough.
    if let Some(error) = error.downcast_ref::<io::Error>()
        && error.kind() == io::ErrorKind::BrokenPipe
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("slotkeeper: {}", render::printable(&format!("{error:#}")));
    if error.is::<Usage>() {
        ExitCode::from(2)
    } else {
        ExitCode::FAILURE
    }
}
