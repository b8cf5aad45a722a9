//! The `serve` command: does what EventBridge and Lambda do for a deployed stack, and serves the
//! status page on loopback.

use std::{
    io::{self, IsTerminal},
    net::Ipv4Addr,
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{Router, extract::State, http::StatusCode, response::Html, routing::get};
use serde_json::Value;
use slotkeeper_domain::time::MINUTE;
use slotkeeper_local::Message;
use slotkeeper_reports::page;
use tokio::{
    net::TcpListener,
    time::{Interval, MissedTickBehavior},
};

use crate::{
    options::GlobalOptions,
    output::print,
    render,
    stack::{Embedded, Needs, Stack},
};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The status page's port [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub async fn run(options: &GlobalOptions, args: &ServeArgs) -> Result<()> {
    let embedded = Embedded::open(options, Needs::Key).await?;
    let stack = Arc::new(Stack::Embedded(embedded));
    let Stack::Embedded(embedded) = &*stack else {
        unreachable!("it was just opened")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port))
        .await
        .with_context(|| format!("could not listen on port {}", args.port))?;
    let address = listener.local_addr()?;
    print(&format!(
        "Running until Ctrl-C. The status page is at http://{address}/"
    ))?;

    let router = Router::new()
        .route("/", get(status_page))
        .with_state(stack.clone());
    // Stopping at any moment is safe, so nothing is waited for.
    tokio::select! {
        served = axum::serve(listener, router) => Ok(served?),
        scheduled = run_scheduler(embedded) => scheduled,
        () = run_indexer(embedded) => Ok(()),
        handled = run_handler(embedded) => handled,
        stopped = tokio::signal::ctrl_c() => Ok(stopped?),
    }
}

async fn run_scheduler(stack: &Embedded) -> Result<()> {
    let mut minutes = every_minute();
    loop {
        minutes.tick().await;
        let event = slotkeeper_local::event(&stack.app, Value::Null);
        let problems: Vec<String> = match slotkeeper_scheduler::handle(&stack.app, event).await {
            Ok(tick) => serde_json::from_value(tick["problems"].clone())?,
            Err(error) => vec![error.error_message],
        };
        for problem in problems {
            show_on_terminal(&format!("scheduler: {}", render::printable(&problem)));
        }
        stack.emulators.expire_rows()?;
    }
}

async fn run_indexer(stack: &Embedded) {
    let mut minutes = every_minute();
    loop {
        minutes.tick().await;
        let event = slotkeeper_local::event(&stack.app, Value::Null);
        if let Err(error) = slotkeeper_indexer::handle(&stack.app, event).await {
            let problem = render::printable(&error.error_message);
            show_on_terminal(&format!("indexer: {problem}"));
        }
    }
}

async fn run_handler(stack: &Embedded) -> Result<()> {
    let report = async |message: &Message| {
        if let Some(record) = stack.record_of(message).await {
            show_on_terminal(&render::run_line(&record));
        }
    };
    stack.emulators.jobs().serve(&stack.app, report).await
}

fn every_minute() -> Interval {
    let mut minutes = tokio::time::interval(MINUTE);
    minutes.set_missed_tick_behavior(MissedTickBehavior::Delay);
    minutes
}

/// Anything but a terminal gets the logs, which say the same.
fn show_on_terminal(line: &str) {
    if io::stderr().is_terminal() {
        eprintln!("{line}");
    }
}

async fn status_page(
    State(stack): State<Arc<Stack>>,
) -> Result<Html<String>, (StatusCode, String)> {
    match stack.status(false).await {
        Ok(status) => Ok(Html(page::document(&status))),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))),
    }
}
