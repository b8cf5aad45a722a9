//! The console's commands on the command line: following pages, waiting for runs, and choosing the output.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use slotkeeper_aws::rows::run_key;
use slotkeeper_console::{
    Command, commands::DealsCommand, commands::lists::ListArgs, commands::lists::PageArgs,
    commands::status::StatusArgs,
};
use slotkeeper_domain::runs::record::RunRecord;
use slotkeeper_reports::paging::Paged;
use slotkeeper_reports::{
    doctor::Diagnosis,
    lists::{Deals, Events, Retired},
    page,
    runs::{Queued, QueuedRun, Retiring},
    status::Status,
};

use crate::{
    args::Cli,
    import, listing, print, render,
    stack::{Embedded, Needs, Stack},
};

/// Says whether every run and check passed.
pub async fn run(cli: &Cli, command: Command) -> Result<bool> {
    let stack = Stack::open(cli, needs_of(&command)).await?;
    let show = Output { json: cli.json };
    match &command {
        Command::Doctor => {
            let diagnosis: Diagnosis = patiently(&stack, &command, "Checking").await?;
            show.either(&diagnosis, render::diagnosis)?;
            return Ok(diagnosis.ok);
        }
        Command::Plan => show.either(
            &patiently(&stack, &command, "Reading the wallet").await?,
            render::forecast,
        )?,
        Command::Run(_) => {
            let Queued { queued } =
                patiently(&stack, &command, "Reading the providers and the wallet").await?;
            return show.runs(&stack, queued).await;
        }
        Command::Status(args) => {
            // No scheduler keeps an embedded stack's figures fresh.
            let refresh = args.refresh || matches!(stack, Stack::Embedded(_));
            let status = status(&stack, refresh).await?;
            if args.html {
                print(&page::document(&status))?
            } else {
                show.either(&status, render::status)?
            }
        }
        Command::History(_) => show.either(&stack.ask(&command).await?, render::history)?,
        Command::Events(args) => listing::print_all::<Events>(&stack, args, cli.json).await?,
        Command::Index => show.either(
            &patiently(&stack, &command, "Indexing").await?,
            render::indexed,
        )?,
        Command::Pause(_) | Command::Resume(_) | Command::Block(_) | Command::Unblock(_) => {
            show.either(&stack.ask(&command).await?, render::holds)?;
        }
        Command::Retire(args) => {
            let retiring: Retiring = patiently(&stack, &command, "Reading the wallet").await?;
            if args.confirm {
                return show.runs(&stack, retiring.queued).await;
            }
            show.either(&retiring, render::retiring)?;
        }
        Command::Retired(paging) => {
            let mut all: Retired = stack.ask(&command).await?;
            while let Some(next) = following(paging, &all.next) {
                let page: Retired = stack.ask(&Command::Retired(next)).await?;
                all.retired.extend(page.retired);
                all.next = page.next;
            }
            show.either(&all, render::retired)?;
        }
        Command::Deals(DealsCommand::Import(args)) => {
            let report = import::send(&stack, import::check(args)?).await?;
            show.either(&report, render::imported)?;
        }
        Command::Deals(DealsCommand::List(args)) => {
            listing::print_all::<Deals>(&stack, args, cli.json).await?
        }
    }
    Ok(true)
}

fn needs_of(command: &Command) -> Needs {
    match command {
        Command::Run(_) => Needs::Key,
        Command::Retire(args) if args.confirm => Needs::Key,
        Command::Doctor | Command::Plan | Command::Index | Command::Retire(_) => Needs::Node,
        _ => Needs::Table,
    }
}

/// Every page of the status.
pub async fn status(stack: &Stack, refresh: bool) -> Result<Status> {
    let mut status: Status = stack
        .ask(&Command::Status(StatusArgs {
            refresh,
            ..StatusArgs::default()
        }))
        .await?;
    while let after @ Some(_) = status.next {
        status.append(
            stack
                .ask(&Command::Status(StatusArgs {
                    after,
                    ..StatusArgs::default()
                }))
                .await?,
        );
    }
    Ok(status)
}

/// One page of Deal rows.
pub async fn deals(stack: &Stack, args: &ListArgs) -> Result<Deals> {
    stack
        .ask(&Command::Deals(DealsCommand::List(args.clone())))
        .await
}

/// The page to ask for next. With a limit, one page is all that is wanted.
pub fn following(asked: &PageArgs, next: &Option<String>) -> Option<PageArgs> {
    (asked.limit.is_none() && next.is_some()).then(|| PageArgs {
        limit: None,
        after: next.clone(),
    })
}

/// Works off the embedded queue, and returns the records of `queued` in order.
pub async fn finish(
    Embedded { app, emulators, .. }: &Embedded,
    queued: &[QueuedRun],
) -> Result<Vec<RunRecord>> {
    let style = ProgressStyle::with_template("{spinner} {pos}/{len} runs {wide_msg}")?;
    let bar = ProgressBar::new(queued.len() as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(120));
    let mut records = HashMap::new();
    let collect = async |delivery: &slotkeeper_local::Message| {
        bar.inc(1);
        let Some(id) = delivery.run() else { return };
        if let Ok(Some(record)) = app.table.get::<RunRecord>(&run_key(id)).await {
            bar.set_message(render::run_line(&record));
            records.insert(id, record);
        }
    };
    emulators.jobs().drain(app, collect).await?;
    bar.finish_and_clear();
    let records: Vec<_> = queued
        .iter()
        .filter_map(|run| records.remove(&run.id))
        .collect();
    ensure!(
        records.len() == queued.len(),
        "{} runs could not be recorded; --verbose shows why",
        queued.len() - records.len()
    );
    Ok(records)
}

async fn patiently<T: DeserializeOwned>(
    stack: &Stack,
    command: &Command,
    doing: &'static str,
) -> Result<T> {
    let spinner = ProgressBar::new_spinner().with_message(doing);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let answer = stack.ask(command).await;
    spinner.finish_and_clear();
    answer
}

struct Output {
    json: bool,
}

impl Output {
    fn either<T: Serialize>(&self, answer: &T, for_people: impl Fn(&T) -> String) -> Result<()> {
        Ok(print(&if self.json {
            serde_json::to_string_pretty(answer)?
        } else {
            for_people(answer)
        })?)
    }

    /// An embedded stack's runs are waited for. A deployed stack's are left to its queue.
    async fn runs(&self, stack: &Stack, queued: Vec<QueuedRun>) -> Result<bool> {
        let Stack::Embedded(embedded) = stack else {
            let message = format!(
                "Runs queued: {}. `history` shows how they end.",
                queued.len()
            );
            self.either(&Queued { queued }, |_| message.clone())?;
            return Ok(true);
        };
        let runs = finish(embedded, &queued).await?;
        self.either(&json!({"runs": runs}), |_| render::outcomes(&runs))?;
        Ok(!runs.iter().any(|run| run.report.outcome.is_failure()))
    }
}
