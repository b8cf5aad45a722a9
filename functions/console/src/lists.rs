//! `history`, `events`, `retired` and `deals list`: one page of rows each.

use serde::{Deserialize, Serialize};
use slotkeeper_aws::rows::EventsOf;
use slotkeeper_domain::{
    checks::deal::{Deal, EndedSet},
    index::{Event, Position},
    runs::record::RunRecord,
};

use crate::{
    CommandError, Request,
    command::{DealsArgs, HistoryArgs, Paging},
};

/// Keeps an answer well within the 6 MB that Lambda returns.
const MAX_ROWS: usize = 1_000;
const RECENT_RUNS: usize = 25;

/// A page of past runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// Newest first.
    pub runs: Vec<RunRecord>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of chain events.
#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    /// Newest first.
    pub events: Vec<Event>,
    /// Which blocks they cover.
    pub indexer: Position,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of retired sets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Retired {
    /// In id order.
    pub retired: Vec<EndedSet>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of Deal rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Deals {
    /// Newest first.
    pub deals: Vec<Deal>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

pub(super) async fn history(
    request: &Request<'_>,
    args: HistoryArgs,
) -> Result<History, CommandError> {
    let provider = request
        .resolve(args.provider)
        .await?
        .map(|provider| provider.address);
    let page = request
        .app
        .table
        .runs(provider, args.paging.rows(RECENT_RUNS)?, args.paging.after)
        .await?;
    Ok(History {
        runs: page.rows,
        next: page.next,
    })
}

pub(super) async fn events(request: &Request<'_>, args: DealsArgs) -> Result<Events, CommandError> {
    let of = match (request.resolve(args.provider).await?, args.data_set_id) {
        (None, None) => EventsOf::All,
        (Some(provider), None) => EventsOf::Provider(provider.address),
        (None, Some(set)) => EventsOf::Set(set),
        (Some(_), Some(_)) => {
            return Err(CommandError::BadRequest(
                "give provider or dataSetId, not both".to_owned(),
            ));
        }
    };
    let (cursor, page) = request
        .app
        .table
        .events(of, args.paging.rows(MAX_ROWS)?, args.paging.after)
        .await?;
    Ok(Events {
        events: page.rows,
        indexer: cursor.position(request.app.now()),
        next: page.next,
    })
}

pub(super) async fn retired(
    request: &Request<'_>,
    paging: Paging,
) -> Result<Retired, CommandError> {
    let page = request
        .app
        .table
        .ended_sets(paging.rows(MAX_ROWS)?, paging.after)
        .await?;
    Ok(Retired {
        retired: page.rows,
        next: page.next,
    })
}

pub(super) async fn deals(request: &Request<'_>, args: DealsArgs) -> Result<Deals, CommandError> {
    let provider = request
        .resolve(args.provider)
        .await?
        .map(|provider| provider.address);
    let page = request
        .app
        .table
        .deals(
            provider,
            args.data_set_id,
            args.paging.rows(MAX_ROWS)?,
            args.paging.after,
        )
        .await?;
    Ok(Deals {
        deals: page.rows,
        next: page.next,
    })
}

impl Paging {
    pub(super) fn rows(&self, default: usize) -> Result<usize, CommandError> {
        let rows = Some(self.limit.unwrap_or(default)).filter(|rows| (1..=MAX_ROWS).contains(rows));
        rows.ok_or_else(|| CommandError::BadRequest(format!("limit must be from 1 to {MAX_ROWS}")))
    }
}
