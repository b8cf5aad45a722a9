//! `history`, `events`, `retired` and `deals list`, each of which reads one page of rows.

use clap::Args;
use serde::{Deserialize, Serialize};
use slotkeeper_aws::rows::EventsOf;
use slotkeeper_domain::{fleet::provider::ProviderRef, ids::DataSetId};
use slotkeeper_reports::lists::{Deals, Events, History, Retired};

use crate::{error::CommandError, request::Request};

/// Keeps an answer well within the 6 MB that Lambda returns.
const MAX_ROWS: usize = 1_000;
const RECENT_RUNS: usize = 25;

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
    pub page: PageArgs,
}

/// Which Deal rows or events to list.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListArgs {
    /// Only this provider's
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// Only those in this set
    #[arg(long = "data-set", value_name = "ID", conflicts_with = "provider")]
    pub data_set_id: Option<DataSetId>,
    /// Which page.
    #[command(flatten)]
    #[serde(flatten)]
    pub page: PageArgs,
}

/// Which page of a list to show.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct PageArgs {
    /// Show one page of this many rows, at most 1000
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from the `next` of an earlier page
    #[arg(long, value_name = "NEXT")]
    pub after: Option<String>,
}

impl PageArgs {
    fn limit_or(&self, default: usize) -> Result<usize, CommandError> {
        let limit = self.limit.unwrap_or(default);
        if !(1..=MAX_ROWS).contains(&limit) {
            let why = format!("limit must be from 1 to {MAX_ROWS}");
            return Err(CommandError::bad_request(why));
        }
        Ok(limit)
    }
}

pub(super) async fn history(
    request: &Request<'_>,
    args: HistoryArgs,
) -> Result<History, CommandError> {
    let table = &request.app.table;
    let provider = request.provider_address(args.provider).await?;
    let limit = args.page.limit_or(RECENT_RUNS)?;
    let page = table.runs(provider, limit, args.page.after).await?;
    Ok(History {
        runs: page.rows,
        next: page.next,
    })
}

pub(super) async fn events(request: &Request<'_>, args: ListArgs) -> Result<Events, CommandError> {
    let app = request.app;
    let provider = request.provider_address(args.provider).await?;
    let subject = match (provider, args.data_set_id) {
        (None, None) => EventsOf::All,
        (Some(provider), None) => EventsOf::Provider(provider),
        (None, Some(set)) => EventsOf::Set(set),
        (Some(_), Some(_)) => {
            let why = "give provider or dataSetId, not both";
            return Err(CommandError::bad_request(why));
        }
    };
    let limit = args.page.limit_or(MAX_ROWS)?;
    let (cursor, page) = app.table.events(subject, limit, args.page.after).await?;
    Ok(Events {
        events: page.rows,
        indexer: cursor.position(app.now()),
        next: page.next,
    })
}

pub(super) async fn retired(
    request: &Request<'_>,
    args: PageArgs,
) -> Result<Retired, CommandError> {
    let limit = args.limit_or(MAX_ROWS)?;
    let page = request.app.table.ended_sets(limit, args.after).await?;
    Ok(Retired {
        retired: page.rows,
        next: page.next,
    })
}

pub(super) async fn deals(request: &Request<'_>, args: ListArgs) -> Result<Deals, CommandError> {
    let table = &request.app.table;
    let provider = request.provider_address(args.provider).await?;
    let set = args.data_set_id;
    let limit = args.page.limit_or(MAX_ROWS)?;
    let page = table.deals(provider, set, limit, args.page.after).await?;
    Ok(Deals {
        deals: page.rows,
        next: page.next,
    })
}
