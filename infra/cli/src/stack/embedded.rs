//! A stack inside this process: the functions' own code, on emulators of DynamoDB and SQS.
//!
//! Its table is a file in the state directory, which several processes may use at once.

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use slotkeeper_aws::{metrics::Sink, rows::run_key};
use slotkeeper_console::{Command, Request};
use slotkeeper_domain::{runs::record::RunRecord, settings::Settings};
use slotkeeper_local::{Emulators, Message};
use slotkeeper_reports::FromAnswer;
use slotkeeper_runtime::{App, SystemClock};

use super::error;
use crate::{options::GlobalOptions, usage::Usage};

pub struct Embedded {
    pub app: Arc<App>,
    pub emulators: Emulators,
    /// A shared lock that tells other processes that this one may hold leases.
    _running_lock: Option<File>,
}

/// What a command needs in order to work. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Table,
    Node,
    /// A key to sign with, since the command runs jobs.
    Key,
}

impl Embedded {
    /// The stack in the state directory.
    pub async fn open(options: &GlobalOptions, needs: Needs) -> Result<Self> {
        let settings = options.settings()?.settings;
        check_needs(&settings, needs)?;
        let metrics: Sink = if options.verbose || !io::stderr().is_terminal() {
            Arc::new(|line| eprintln!("{line}"))
        } else {
            Arc::new(|_| ())
        };
        let opened = Self::in_directory(&options.state, settings, metrics, needs).await;
        opened.with_context(|| {
            let directory = options.state.display();
            format!("--state must be a directory that you can write to, and {directory} failed")
        })
    }

    /// A stack that keeps nothing.
    pub async fn in_memory(settings: Settings) -> Result<Self> {
        let emulators = Emulators::start(None).await?;
        let app = emulators.app(settings, Arc::new(SystemClock), Arc::new(|_| ()));
        Ok(Self {
            app: Arc::new(app),
            emulators,
            _running_lock: None,
        })
    }

    async fn in_directory(
        directory: &Path,
        settings: Settings,
        metrics: Sink,
        needs: Needs,
    ) -> Result<Self> {
        fs::create_dir_all(directory)?;
        // One process at a time creates the table and looks for others.
        let opening_lock = File::create(directory.join("opening.lock"))?;
        opening_lock.lock()?;
        let emulators = Emulators::start(Some(&directory.join("table.sqlite"))).await?;
        let app = emulators.app(settings, Arc::new(SystemClock), metrics);
        let running_lock = match needs {
            Needs::Key => Some(take_running_lock(directory, &app).await?),
            Needs::Table | Needs::Node => None,
        };
        Ok(Self {
            app: Arc::new(app),
            emulators,
            _running_lock: running_lock,
        })
    }

    pub async fn ask<T: FromAnswer>(&self, command: Command) -> Result<T> {
        let request = Request {
            app: &self.app,
            id: &slotkeeper_local::request_id(),
            deadline: slotkeeper_local::deadline(&self.app),
        };
        let executed = Box::pin(slotkeeper_console::execute(&request, command)).await;
        let answer = executed.map_err(error::from_command)?;
        T::from_answer(answer).context("the command gave another kind of answer")
    }

    /// The record of the run that `message` asked for, if one can be read.
    pub async fn record_of(&self, message: &Message) -> Option<RunRecord> {
        let key = run_key(message.run()?);
        self.app.table.get(&key).await.ok()?
    }
}

fn check_needs(settings: &Settings, needs: Needs) -> Result<(), Usage> {
    if needs >= Needs::Node && settings.rpc_url.is_none() {
        return Err(Usage::new("RPC_URL is required on devnet"));
    }
    let has_key = settings.wallet_key.is_some() || settings.session_key.is_some();
    if needs == Needs::Key && !has_key {
        let message = "SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY is required to run jobs";
        return Err(Usage::new(message));
    }
    Ok(())
}

async fn take_running_lock(directory: &Path, app: &App) -> Result<File> {
    let lock = File::create(directory.join("running.lock"))?;
    // With no other process running jobs, any lease was left by one that was killed.
    if lock.try_lock().is_ok() {
        app.table.expire_leases().await?;
        lock.unlock()?;
    }
    lock.lock_shared()?;
    Ok(lock)
}
