//! The `serve` command: what EventBridge and Lambda do for a deployed stack, and the status page.

use std::{
    io::{self, IsTerminal},
    net::Ipv4Addr,
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{Router, extract::State, http::StatusCode, response::Html, routing::get};
use serde_json::Value;
use slotkeeper_aws::rows::run_key;
use slotkeeper_domain::{runs::record::RunRecord, time::MINUTE};
use slotkeeper_indexer as indexer;
use slotkeeper_local::Message;
use slotkeeper_reports::page;
use slotkeeper_scheduler as scheduler;
use tokio::{
    net::TcpListener,
    time::{Interval, MissedTickBehavior},
};

use crate::{
    args::Cli,
    commands, print, render,
    stack::{Embedded, Needs, Stack},
};

#[derive(clap::Args)]
pub struct Args {
    /// The status page's port [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub async fn run(cli: &Cli, args: &Args) -> Result<()> {
    let stack = Arc::new(Stack::Embedded(Embedded::open(cli, Needs::Key).await?));
    let Stack::Embedded(embedded) = &*stack else {
        unreachable!("it was just opened")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("could not listen on port {}", args.port))?;
    print(&format!(
        "Running until Ctrl-C. The status page is at http://{}/",
        listener.local_addr()?
    ))?;

    let pages = Router::new()
        .route("/", get(show))
        .with_state(stack.clone());
    // Stopping at any moment is safe, so nothing is waited for.
    tokio::select! {
        served = axum::serve(listener, pages) => Ok(served?),
        ticked = tick(embedded) => ticked,
        () = index(embedded) => Ok(()),
        worked = work(embedded) => worked,
        stopped = tokio::signal::ctrl_c() => Ok(stopped?),
    }
}

async fn tick(Embedded { app, emulators, .. }: &Embedded) -> Result<()> {
    let mut minutes = every_minute();
    loop {
        minutes.tick().await;
        let problems = match scheduler::handle(app, slotkeeper_local::event(app, Value::Null)).await
        {
            Ok(tick) => serde_json::from_value(tick["problems"].clone())?,
            Err(error) => vec![error.error_message],
        };
        problems
            .iter()
            .for_each(|problem| tell(&format!("scheduler: {}", render::plain(problem))));
        emulators.expire_rows()?;
    }
}

async fn index(Embedded { app, .. }: &Embedded) {
    let mut minutes = every_minute();
    loop {
        minutes.tick().await;
        if let Err(error) = indexer::handle(app, slotkeeper_local::event(app, Value::Null)).await {
            tell(&format!("indexer: {}", render::plain(&error.error_message)));
        }
    }
}

fn every_minute() -> Interval {
    let mut minutes = tokio::time::interval(MINUTE);
    minutes.set_missed_tick_behavior(MissedTickBehavior::Delay);
    minutes
}

async fn work(Embedded { app, emulators, .. }: &Embedded) -> Result<()> {
    let report = async |delivery: &Message| {
        if let Some(id) = delivery.run()
            && let Ok(Some(record)) = app.table.get::<RunRecord>(&run_key(id)).await
        {
            tell(&render::run_line(&record));
        }
    };
    emulators.jobs().serve(app, report).await
}

/// Anything but a terminal gets the logs, which say the same.
fn tell(line: &str) {
    if io::stderr().is_terminal() {
        eprintln!("{line}");
    }
}

async fn show(State(stack): State<Arc<Stack>>) -> Result<Html<String>, (StatusCode, String)> {
    let status = commands::status(&stack, false).await;
    status
        .map(|it| Html(page::document(&it)))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))
}
