//! The demo: the whole life of a slot, on the sandbox and the embedded stack.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use console::style;
use slotkeeper_console::{Command, commands::lists::ListArgs, commands::run::RunArgs};
use slotkeeper_domain::{
    fleet::provider::ProviderRef,
    ids::{DataSetId, ProviderId},
    job::JobType,
    runs::record::{Outcome, RunRecord},
    settings::{Layer, Settings},
};
use slotkeeper_reports::runs::Queued;
use slotkeeper_sandbox::{Key, Options, Sandbox};

use crate::{
    Usage,
    args::Cli,
    commands, print, render,
    stack::{Embedded, Stack},
};

const PROVIDER: ProviderId = ProviderId(2);
const SLOTS: JobType = JobType::DataSetCreation;
/// Deals are off unless asked for, and are otherwise of 10 MiB.
const DEALS: [(&str, &str); 2] = [
    ("ENABLED_JOBS", "data_set_creation,deal"),
    ("RANDOM_PIECE_SIZES", "65536"),
];

pub async fn run(cli: &Cli) -> Result<()> {
    if cli.env_file.is_some() || cli.stack.is_some() {
        return Err(Usage("name a command, such as status; --help lists them".to_owned()).into());
    }
    let sandbox = Sandbox::start(Options {
        block_time: Duration::from_millis(100),
        ..Options::default()
    })
    .await?;
    let values = sandbox
        .env(Key::Payer)
        .into_iter()
        .chain(DEALS.map(|(name, value)| (name.into(), value.into())))
        .collect();
    let settings = Settings::load(&[Layer {
        name: "the sandbox".to_owned(),
        values,
        strict: true,
    }])?
    .settings;
    let (providers, slots) = (sandbox.providers().len(), settings.slot_count as usize);
    let stack = Stack::Embedded(Embedded::in_memory(settings).await?);
    print(&format!(
        "slotkeeper keeps {slots} live data sets, its slots, with each of {providers} storage providers.\n\
         This demo runs on a simulated Filecoin network and emulated AWS services, all inside this process."
    ))?;

    heading(
        "1. Fill the slots",
        "A run takes at most one action, and providers are worked on in parallel.",
    )?;
    runs(&stack, SLOTS, None, slots, Outcome::Created).await?;
    let status = commands::status(&stack, false).await?;
    print(&format!("\n{}", render::grid(&status)))?;

    heading(
        "2. Make deals",
        "Each stores a new piece in a random slot, finds it through IPNI and fetches it back.",
    )?;
    let deals = runs(&stack, JobType::Deal, Some(PROVIDER), 2, Outcome::Stored).await?;
    let set = deals
        .first()
        .and_then(|deal| deal.progress.data_set_id)
        .context("the deal has no set")?;
    show_deals(&stack, set, false).await?;

    let news = format!(
        "Provider {PROVIDER} gives up proving it. The chain still calls it live, and it is still billed."
    );
    heading(&format!("3. Break set {set}"), &news)?;
    sandbox.break_set(set)?;

    heading(
        "4. Repair",
        "The next run asks the provider, ends the dead set and marks its Deal rows.",
    )?;
    runs(&stack, SLOTS, Some(PROVIDER), 1, Outcome::Repaired).await?;
    print(&format!(
        "\n{}",
        render::grid(&commands::status(&stack, false).await?)
    ))?;
    show_deals(&stack, set, true).await?;

    heading(
        "5. Replace",
        "Once the end is confirmed, a later run creates the slot's next set.",
    )?;
    runs(&stack, SLOTS, Some(PROVIDER), 1, Outcome::Created).await?;

    heading(
        "6. Run again",
        "Nothing is left to do, so nothing is signed.",
    )?;
    runs(&stack, SLOTS, None, 1, Outcome::Settled).await?;
    print(&format!(
        "\n{}",
        render::status(&commands::status(&stack, true).await?)
    ))?;
    Ok(print(
        "\nNext: `slotkeeper --help`, or `slotkeeper sandbox` for a network to try the commands on.",
    )?)
}

fn heading(title: &str, explanation: &str) -> Result<()> {
    Ok(print(&format!("\n{}\n{explanation}", style(title).bold()))?)
}

/// Runs a job and prints each outcome. The demo fails unless each is the one that it has announced.
async fn runs(
    stack: &Stack,
    job: JobType,
    provider: Option<ProviderId>,
    times: usize,
    expected: Outcome,
) -> Result<Vec<RunRecord>> {
    let Stack::Embedded(embedded) = stack else {
        unreachable!("the demo's stack is embedded")
    };
    let args = RunArgs {
        provider: provider.map(ProviderRef::Id),
        job: Some(job),
        times: Some(times),
    };
    let Queued { queued } = stack.ask(&Command::Run(args)).await?;
    let records = commands::finish(embedded, &queued).await?;
    for record in &records {
        print(&format!("  {}", render::run_line(record)))?;
        ensure!(
            record.report.outcome == expected,
            "the run should have ended as {expected}"
        );
    }
    Ok(records)
}

async fn show_deals(stack: &Stack, set: DataSetId, cleaned_up: bool) -> Result<()> {
    let listed = commands::deals(
        stack,
        &ListArgs {
            data_set_id: Some(set),
            ..ListArgs::default()
        },
    )
    .await?;
    print(&format!("\n{}", render::deals(&listed)))?;
    let as_expected = !listed.deals.is_empty()
        && listed
            .deals
            .iter()
            .all(|deal| deal.cleaned_up == cleaned_up);
    ensure!(
        as_expected,
        "every Deal row of set {set} should have cleanedUp = {cleaned_up}"
    );
    Ok(())
}
