//! The commands, as one type that is both a console event and a CLI subcommand.

use std::path::PathBuf;

use alloy_primitives::Address;
use clap::{
    Args, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slotkeeper_domain::{
    checks::import::DealbotRow, fleet::provider::ProviderRef, ids::DataSetId, job::JobType,
};

/// One event for each command, as the help shows it.
pub(super) const EXAMPLES: &[&str] = &[
    r#"{"command":"doctor"}"#,
    r#"{"command":"plan"}"#,
    r#"{"command":"run","provider":4,"times":1}"#,
    r#"{"command":"status"}"#,
    r#"{"command":"history","provider":4,"limit":20}"#,
    r#"{"command":"events","dataSetId":12,"limit":100}"#,
    r#"{"command":"index"}"#,
    r#"{"command":"pause","reason":"topping up the wallet"}"#,
    r#"{"command":"resume"}"#,
    r#"{"command":"block","provider":4,"reason":"asked to be left out"}"#,
    r#"{"command":"unblock","provider":4}"#,
    r#"{"command":"retire","dataSetIds":[12,13],"confirm":false}"#,
    r#"{"command":"retired"}"#,
    r#"{"command":"deals","action":"list","limit":100}"#,
    r#"{"command":"deals","action":"import","rows":[]}"#,
];

/// Something that an operator asks of a stack.
#[derive(Clone, Debug, Subcommand, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// Check the network, key, funds, approval and providers, and give the fix for each failure
    Doctor,
    /// Show what would be adopted, created and repaired, and its cost, without changing anything
    Plan,
    /// Queue runs now, each of which takes at most one action
    #[command(
        after_help = "Examples:\n  slotkeeper run --times 15\n  slotkeeper run --provider 4 --job deal"
    )]
    Run(RunArgs),
    /// Show every provider's slots, the surplus sets and the runway
    #[command(
        after_help = "Examples:\n  slotkeeper status --json\n  slotkeeper status --html > status.html"
    )]
    Status(StatusArgs),
    /// List past runs, newest first
    History(HistoryArgs),
    /// List the indexed chain events of the payer's sets, newest first
    Events(DealsArgs),
    /// Run one pass of the indexer
    Index,
    /// Stop everything, one job type or one provider, including work that is already queued
    #[command(
        after_help = "Examples:\n  slotkeeper pause --reason 'topping up'\n  slotkeeper pause --provider 4 --job deal"
    )]
    Pause(HoldArgs),
    /// Lift the pauses within what is named
    Resume(Reach),
    /// Stop working with the provider that --provider names, whose sets then count as surplus
    #[command(
        after_help = "Examples:\n  slotkeeper block --provider 4 --reason 'asked to be left out'"
    )]
    Block(HoldArgs),
    /// Lift the blocks within what is named
    Unblock(Reach),
    /// Preview ending the named surplus sets, or with confirmation end them
    #[command(
        after_help = "Examples:\n  slotkeeper retire 12 13\n  slotkeeper retire 12 13 --confirm"
    )]
    Retire(RetireArgs),
    /// List the sets that have ended, whose Deal rows count as cleaned up
    Retired(Paging),
    /// Work with Deal rows
    #[command(subcommand)]
    Deals(DealsCommand),
}

/// Something to do with Deal rows.
#[derive(Clone, Debug, Subcommand, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum DealsCommand {
    /// List them, newest first
    List(DealsArgs),
    /// Import a CSV export of dealbot's deals table. Importing it again changes nothing
    #[command(after_help = "Examples:\n  slotkeeper --env-file dealbot.env deals import deals.csv")]
    Import(ImportArgs),
}

/// What to import. The CLI reads a file, and sends its rows in batches.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
pub struct ImportArgs {
    /// The export, with a header row
    #[serde(skip)]
    pub file: PathBuf,
    /// How to read a date such as 03/11/2026
    #[arg(long, value_name = "ORDER")]
    #[serde(skip)]
    pub dates: Option<DateOrder>,
    /// Import the good rows even if some are bad
    #[arg(long)]
    #[serde(skip)]
    pub skip_bad_rows: bool,
    /// One batch.
    #[arg(skip)]
    pub rows: Vec<DealbotRow>,
}

/// The order of a date's numbers.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum DateOrder {
    /// 3 November
    DayFirst,
    /// March 11
    MonthFirst,
}

/// Which runs to queue.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct RunArgs {
    /// Only this provider [default: every provider that gets jobs]
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// The job type [default: data_set_creation]
    #[arg(long, value_name = "TYPE", value_parser = job_type(), ignore_case = true)]
    pub job: Option<JobType>,
    /// How many runs for each provider [default: 1]
    #[arg(long, value_name = "N")]
    pub times: Option<usize>,
}

/// How to show the status.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusArgs {
    /// Read the funds and the wallet's sets now. A deployed stack otherwise reads them every 15 minutes
    #[arg(long)]
    pub refresh: bool,
    /// Give a web page
    #[arg(long)]
    pub html: bool,
    /// Give the content of a CloudWatch custom widget.
    #[arg(skip)]
    pub widget: bool,
    /// The `next` of the page before.
    #[arg(skip)]
    pub after: Option<Address>,
}

/// Which runs to list.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryArgs {
    /// Only this provider's
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// Which page.
    #[command(flatten)]
    #[serde(flatten)]
    pub paging: Paging,
}

/// Which Deal rows or events to list.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DealsArgs {
    /// Only this provider's
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// Only those in this set
    #[arg(long = "data-set", value_name = "ID", conflicts_with = "provider")]
    pub data_set_id: Option<DataSetId>,
    /// Which page.
    #[command(flatten)]
    #[serde(flatten)]
    pub paging: Paging,
}

/// Which page of a list to show.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Paging {
    /// Show one page of this many rows, at most 1000
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from the `next` of an earlier page
    #[arg(long, value_name = "NEXT")]
    pub after: Option<String>,
}

/// What a pause or block applies to.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// Only this provider
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// Only this job type
    #[arg(long, value_name = "TYPE", value_parser = job_type(), ignore_case = true)]
    pub job: Option<JobType>,
}

/// A new pause or block.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct HoldArgs {
    /// What it applies to.
    #[command(flatten)]
    #[serde(flatten)]
    pub reach: Reach,
    /// Why, for whoever sees it next
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Who is setting it
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
}

/// Which sets to retire.
#[derive(Clone, Debug, Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetireArgs {
    /// The sets, as `status` lists them under surplus
    #[arg(required = true, value_name = "ID", value_delimiter = ',')]
    pub data_set_ids: Vec<DataSetId>,
    /// End them, which cannot be undone
    #[arg(long, alias = "yes")]
    #[serde(default)]
    pub confirm: bool,
}

/// Lists the job types in the help, and in the error for any other word.
fn job_type() -> impl TypedValueParser<Value = JobType> {
    let names = JobType::SCHEDULED.iter().map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<JobType>())
}

impl Command {
    /// Reads an event. A misspelt field is refused, since leaving it out could widen the command to every provider.
    pub fn from_event(event: &Value) -> Result<Self, String> {
        let command = Self::deserialize(event).map_err(|error| error.to_string())?;
        let understood = serde_json::to_value(&command).map_err(|error| error.to_string())?;
        let given = event
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        // CloudWatch adds `widgetContext` to a dashboard widget's event.
        match given
            .into_iter()
            .find(|&name| understood.get(name).is_none() && name != "widgetContext")
        {
            Some(name) => Err(format!("{} has no field {name:?}", understood["command"])),
            None => Ok(command),
        }
    }
}
