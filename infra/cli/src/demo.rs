//! The demo: the whole life of a slot, on the sandbox and the embedded stack.
//!
//! It fails unless each step ends as it has announced, so it is also a test.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use console::style;
use slotkeeper_console::{
    Command,
    commands::{DealsCommand, lists::ListArgs, run::RunArgs},
};
use slotkeeper_domain::{
    fleet::provider::ProviderRef,
    ids::{DataSetId, ProviderId},
    job::JobType,
    runs::record::{Outcome, RunRecord},
    settings::{Layer, Settings},
};
use slotkeeper_reports::{lists::Deals, runs::Queued};
use slotkeeper_sandbox::{Key, Options, Sandbox};

use crate::{
    options::GlobalOptions,
    output::print,
    render, runs,
    stack::{Embedded, Stack},
    usage::Usage,
};

/// The provider whose set breaks.
const PROVIDER: ProviderId = ProviderId(2);
const SLOT_JOB: JobType = JobType::DataSetCreation;
/// Deals are off unless asked for, and are otherwise of 10 MiB.
const DEAL_SETTINGS: [(&str, &str); 2] = [
    ("ENABLED_JOBS", "data_set_creation,deal"),
    ("RANDOM_PIECE_SIZES", "65536"),
];

pub async fn run(options: &GlobalOptions) -> Result<()> {
    if options.env_file.is_some() || options.stack.is_some() {
        return Err(Usage::new("name a command, such as status; --help lists them").into());
    }
    let sandbox_options = Options {
        block_time: Duration::from_millis(100),
        ..Options::default()
    };
    let sandbox = Sandbox::start(sandbox_options).await?;
    let settings = settings_for(&sandbox)?;
    let providers = sandbox.providers().len();
    let slots = settings.slot_count as usize;
    let stack = Stack::Embedded(Embedded::in_memory(settings).await?);
    print(&format!(
        "slotkeeper keeps {slots} live data sets, its slots, with each of {providers} storage \
         providers.\n\
         This demo runs on a simulated Filecoin network and emulated AWS services, all inside \
         this process."
    ))?;

    fill_slots(&stack, slots).await?;
    let set = make_deals(&stack).await?;
    break_set(&sandbox, set)?;
    repair(&stack, set).await?;
    replace(&stack).await?;
    run_again(&stack).await?;
    print(
        "\nNext: `slotkeeper --help`, \
         or `slotkeeper sandbox` for a network to try the commands on.",
    )
}

fn settings_for(sandbox: &Sandbox) -> Result<Settings> {
    let deals = DEAL_SETTINGS.map(|(name, value)| (name.into(), value.into()));
    let layer = Layer {
        name: "the sandbox".to_owned(),
        values: sandbox.env(Key::Payer).into_iter().chain(deals).collect(),
        strict: true,
    };
    Ok(Settings::load(&[layer])?.settings)
}

async fn fill_slots(stack: &Stack, slots: usize) -> Result<()> {
    print_heading(
        "1. Fill the slots",
        "A run takes at most one action, and providers are worked on in parallel.",
    )?;
    run_job(stack, SLOT_JOB, None, slots, Outcome::Created).await?;
    print_grid(stack).await
}

/// Returns the set of the first deal.
async fn make_deals(stack: &Stack) -> Result<DataSetId> {
    print_heading(
        "2. Make deals",
        "Each stores a new piece in a random slot, finds it through IPNI and fetches it back.",
    )?;
    let records = run_job(stack, JobType::Deal, Some(PROVIDER), 2, Outcome::Stored).await?;
    let set = records.first().and_then(|run| run.progress.data_set_id);
    let set = set.context("the deal has no set")?;
    print_deals(stack, set, false).await?;
    Ok(set)
}

fn break_set(sandbox: &Sandbox, set: DataSetId) -> Result<()> {
    let explanation = format!(
        "Provider {PROVIDER} gives up proving it. \
         The chain still calls it live, and it is still billed."
    );
    print_heading(&format!("3. Break set {set}"), &explanation)?;
    sandbox.break_set(set)?;
    Ok(())
}

async fn repair(stack: &Stack, set: DataSetId) -> Result<()> {
    print_heading(
        "4. Repair",
        "The next run asks the provider, ends the dead set and marks its Deal rows.",
    )?;
    run_job(stack, SLOT_JOB, Some(PROVIDER), 1, Outcome::Repaired).await?;
    print_grid(stack).await?;
    print_deals(stack, set, true).await
}

async fn replace(stack: &Stack) -> Result<()> {
    print_heading(
        "5. Replace",
        "Once the end is confirmed, a later run creates the slot's next set.",
    )?;
    run_job(stack, SLOT_JOB, Some(PROVIDER), 1, Outcome::Created).await?;
    Ok(())
}

async fn run_again(stack: &Stack) -> Result<()> {
    print_heading(
        "6. Run again",
        "Nothing is left to do, so nothing is signed.",
    )?;
    run_job(stack, SLOT_JOB, None, 1, Outcome::Settled).await?;
    let status = stack.status(true).await?;
    print(&format!("\n{}", render::status(&status)))
}

/// Runs a job and prints each outcome, which must be `expected`.
async fn run_job(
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
    let Queued { queued } = stack.ask(Command::Run(args)).await?;
    let records = runs::finish(embedded, &queued).await?;
    for record in &records {
        print(&format!("  {}", render::run_line(record)))?;
        ensure!(
            record.report.outcome == expected,
            "the run should have ended as {expected}"
        );
    }
    Ok(records)
}

fn print_heading(title: &str, explanation: &str) -> Result<()> {
    print(&format!("\n{}\n{explanation}", style(title).bold()))
}

async fn print_grid(stack: &Stack) -> Result<()> {
    let status = stack.status(false).await?;
    print(&format!("\n{}", render::grid(&status)))
}

/// Prints the set's Deal rows, each of which must have the given `cleaned_up`.
async fn print_deals(stack: &Stack, set: DataSetId, cleaned_up: bool) -> Result<()> {
    let args = ListArgs {
        data_set_id: Some(set),
        ..ListArgs::default()
    };
    let page: Deals = stack.ask(Command::Deals(DealsCommand::List(args))).await?;
    print(&format!("\n{}", render::deals(&page)))?;
    let all_match = page.deals.iter().all(|deal| deal.cleaned_up == cleaned_up);
    ensure!(
        all_match && !page.deals.is_empty(),
        "every Deal row of set {set} should have cleanedUp = {cleaned_up}"
    );
    Ok(())
}
