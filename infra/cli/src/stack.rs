//! The stack that commands go to: the embedded one, or one on AWS.

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use aws_config::{BehaviorVersion, retry::RetryConfig};
use serde::de::DeserializeOwned;
use serde_json::json;
use slotkeeper_aws::{functions::Function, metrics::Sink};
use slotkeeper_console as console;
use slotkeeper_console::Command;
use slotkeeper_domain::settings::Settings;
use slotkeeper_local::Emulators;
use slotkeeper_runtime::{App, SystemClock};

use crate::{Usage, args::Cli};

pub enum Stack {
    Embedded(Embedded),
    /// Its console function.
    Deployed(Function),
}

/// The functions and the emulators, in this process.
pub struct Embedded {
    pub app: Arc<App>,
    pub emulators: Emulators,
    /// A shared lock that tells other processes that this one may hold leases.
    _presence: Option<File>,
}

/// What a command needs of the settings beyond what they always have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Table,
    Node,
    Key,
}

impl Stack {
    pub async fn open(cli: &Cli, needs: Needs) -> Result<Self> {
        let Some(name) = &cli.stack else {
            return Ok(Self::Embedded(Embedded::open(cli, needs).await?));
        };
        // A retry would be a new request, and would queue its runs a second time.
        let aws = aws_config::defaults(BehaviorVersion::latest())
            .retry_config(RetryConfig::disabled())
            .load()
            .await;
        Ok(Self::Deployed(Function::new(
            &aws,
            format!("{name}-console"),
        )))
    }

    /// Has the console function serve `command`.
    pub async fn ask<T: DeserializeOwned>(&self, command: &Command) -> Result<T> {
        let answer = match self {
            Self::Embedded(Embedded { app, .. }) => {
                let answer =
                    console::handle(app, slotkeeper_local::event(app, json!(command))).await;
                answer.map_err(|error| (error.error_type, error.error_message))
            }
            Self::Deployed(console) => {
                let advice =
                    "Check the name that --stack gives, and your AWS region and credentials.";
                let answer = console
                    .invoke(command)
                    .await
                    .map_err(|failure| anyhow!("{failure}\n{advice}"))?;
                answer.map_err(|error| (error.error_type, error.error_message))
            }
        };
        match answer {
            Ok(answer) => serde_json::from_value(answer)
                .context("the stack runs another version of slotkeeper"),
            Err((kind, message)) if kind == console::BAD_REQUEST => Err(Usage(message).into()),
            Err((kind, message)) if kind == "rpc_fault" => Err(anyhow!(
                "{message}\nCheck RPC_URL and NETWORK; `doctor` says more."
            )),
            Err((_, message)) => Err(anyhow!(message)),
        }
    }
}

impl Embedded {
    pub async fn open(cli: &Cli, needs: Needs) -> Result<Self> {
        let settings = cli.settings()?.settings;
        if needs >= Needs::Node && settings.rpc_url.is_none() {
            return Err(Usage("RPC_URL is required on devnet".to_owned()).into());
        }
        if needs == Needs::Key && settings.wallet_key.is_none() && settings.session_key.is_none() {
            return Err(Usage(
                "SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY is required to run jobs".to_owned(),
            )
            .into());
        }
        let metrics: Sink = match cli.verbose || !io::stderr().is_terminal() {
            true => Arc::new(|line| eprintln!("{line}")),
            false => Arc::new(|_| ()),
        };
        let opened = Self::in_directory(&cli.state, settings, metrics, needs == Needs::Key).await;
        opened.with_context(|| {
            format!(
                "--state must be a directory that you can write to, and {} failed",
                cli.state.display()
            )
        })
    }

    /// A stack that keeps nothing.
    pub async fn in_memory(settings: Settings) -> Result<Self> {
        let emulators = Emulators::start(None).await?;
        let app = Arc::new(emulators.app(settings, Arc::new(SystemClock), Arc::new(|_| ())));
        Ok(Self {
            app,
            emulators,
            _presence: None,
        })
    }

    async fn in_directory(
        directory: &Path,
        settings: Settings,
        metrics: Sink,
        runs_jobs: bool,
    ) -> Result<Self> {
        fs::create_dir_all(directory)?;
        // One process at a time creates the table and looks for others.
        let opening = File::create(directory.join("opening.lock"))?;
        opening.lock()?;
        let emulators = Emulators::start(Some(&directory.join("table.sqlite"))).await?;
        let app = Arc::new(emulators.app(settings, Arc::new(SystemClock), metrics));

        let presence = runs_jobs
            .then(|| File::create(directory.join("running.lock")))
            .transpose()?;
        if let Some(presence) = &presence {
            // With no other process running jobs, any lease was left by one that was killed.
            if presence.try_lock().is_ok() {
                app.table.expire_leases().await?;
                presence.unlock()?;
            }
            presence.lock_shared()?;
        }
        Ok(Self {
            app,
            emulators,
            _presence: presence,
        })
    }
}
