//! Checking that the IPNI indexer lists a provider for some content, as a deal and a retrieval both do.
//!
//! The indexer remembers a miss, so nothing here asks it twice for the same thing. [`slotkeeper_domain::checks::discovery`] has
//! the rule for when a miss counts.

use futures::{StreamExt, TryStreamExt, stream};
use slotkeeper_domain::{
    checks::discovery::{IpniHealth, ListedContent},
    failure::{Failure, Reason, Step},
    time::Timestamp,
};
use slotkeeper_filecoin::{
    car::{Cid, Seed},
    ipni::{Indexer, Route},
};
use url::Url;

use super::draw;
use crate::run::Run;

/// How many of a deal's blocks are looked up. A deal of the default size has 11.
const MAX_LOOKUPS: usize = 16;

/// Content that a provider has served.
pub struct Content {
    /// Its blocks, with the root first.
    pub blocks: Vec<Cid>,
    /// When its deal began.
    pub created_at: Timestamp,
}

/// What is known of whether the indexer has taken the content in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ingestion {
    /// The provider says that it has, or it has listed the content before.
    Shown,
    /// It has had long enough, unless it has stalled.
    Overdue,
    /// It may simply not have come to it yet.
    Unknown,
}

/// How a look-up that did not fail has ended.
#[derive(Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Discovery {
    #[display("IPNI lists it")]
    Listed,
    #[display("there is no IPNI indexer to ask")]
    NoIndexer,
    #[display("it is too early to judge whether IPNI lists it")]
    TooEarly,
}

/// Asks the indexer at `url` for the root of `content`, and for its other blocks up to a bound.
pub async fn discover(
    run: &Run<'_>,
    url: &Url,
    content: &Content,
    ingestion: Ingestion,
) -> Result<Discovery, Failure> {
    let indexer = Indexer {
        http: &run.http,
        url,
    };
    let server = run.provider.service_url.as_ref();
    let server = server
        .ok_or_else(|| Failure::new(Reason::ProviderUrl, "the provider has registered no URL"))?;
    let blocks = sample(run, &content.blocks);

    // The root goes first and alone, so that a miss leaves the indexer one answer to remember.
    let mut unlisted = Vec::new();
    if !indexer
        .providers(blocks[0], Route::Cid)
        .await?
        .include(server)
    {
        unlisted.push(blocks[0]);
    } else {
        unlisted.extend(unlisted_among(run, &indexer, &blocks[1..], Route::Cid, server).await?);
    }
    if !unlisted.is_empty() {
        if ingestion == Ingestion::Unknown {
            return Ok(Discovery::TooEarly);
        }
        let health: IpniHealth = run.app.table.single().await?.unwrap_or_default();
        check_answering(run, &indexer, &health, content).await?;
        // One slow look-up at the indexer's backend is a miss too, and is remembered for that route only.
        let suspects = if unlisted == blocks[..1] {
            &blocks
        } else {
            &unlisted
        };
        if let Some(&block) = unlisted_among(run, &indexer, suspects, Route::Multihash, server)
            .await?
            .first()
        {
            check_answering(run, &indexer, &health, content).await?;
            return Err(judge_miss(run, &health, content, ingestion, block).at(Step::Discover));
        }
    }

    let blocks = blocks.iter().map(Cid::to_string).collect();
    let listing = ListedContent {
        provider: run.provider.address,
        blocks,
        created_at: content.created_at,
    };
    note(run, |health| health.note_listed(listing.clone())).await?;
    Ok(Discovery::Listed)
}

/// The root, and a stretch of the other blocks that differs from run to run.
fn sample(run: &Run<'_>, blocks: &[Cid]) -> Vec<Cid> {
    let mut sample = blocks.to_vec();
    let others = &mut sample[1..];
    others.rotate_left(draw(run, "lookups", others.len()));
    sample.truncate(MAX_LOOKUPS);
    sample
}

async fn unlisted_among(
    run: &Run<'_>,
    indexer: &Indexer<'_>,
    blocks: &[Cid],
    route: Route,
    server: &Url,
) -> Result<Vec<Cid>, Failure> {
    let lookups: Vec<_> = (blocks.iter())
        .map(|&block| async move {
            let is_listed = indexer.providers(block, route).await?.include(server);
            Ok::<_, Failure>((!is_listed).then_some(block))
        })
        .collect();
    let at_once = run.app.settings.retrieval.block_concurrency;
    let unlisted: Vec<_> = stream::iter(lookups)
        .buffered(at_once)
        .try_collect()
        .await?;
    Ok(unlisted.into_iter().flatten().collect())
}

/// Fails unless the indexer answers for other content that it has listed.
async fn check_answering(
    run: &Run<'_>,
    indexer: &Indexer<'_>,
    health: &IpniHealth,
    content: &Content,
) -> Result<(), Failure> {
    let listing = health.control_for(run.provider.address);
    // A hit is remembered too, so each run takes another block, by the route that few use.
    let block = listing.and_then(|listing| {
        listing
            .blocks
            .get(draw(run, "control", listing.blocks.len()))
    });
    let mut controls: Vec<Cid> = block
        .and_then(|block| block.parse().ok())
        .into_iter()
        .collect();
    controls.retain(|block| !content.blocks.contains(block));
    if listing.is_none_or(|listing| listing.provider == run.provider.address) {
        // Every provider advertises the seed.
        controls.extend(Seed::get().root_cid.parse::<Cid>());
    }
    for control in controls {
        if !indexer
            .providers(control, Route::Multihash)
            .await?
            .is_empty()
        {
            return Ok(());
        }
    }
    let now = run.now();
    note(run, |health| health.failed_at = Some(now)).await?;
    Err(unreliable(
        content.blocks[0],
        "nor for content that it has listed before",
    )
    .at(Step::Discover))
}

fn judge_miss(
    run: &Run<'_>,
    health: &IpniHealth,
    content: &Content,
    ingestion: Ingestion,
    block: Cid,
) -> Failure {
    if health.failed_lately(run.now()) {
        return unreliable(block, "and may remember that from when it was failing");
    }
    if ingestion == Ingestion::Overdue && !health.has_ingested_since(content.created_at) {
        return unreliable(block, "and has not been seen to ingest anything newer");
    }
    Failure::new(
        Reason::NotListed,
        format!("IPNI does not list the provider for {block}"),
    )
}

fn unreliable(block: Cid, doubt: &str) -> Failure {
    Failure::new(
        Reason::IpniUnreliable,
        format!("the IPNI indexer lists nothing for {block}, {doubt}"),
    )
}

async fn note(run: &Run<'_>, change: impl Fn(&mut IpniHealth)) -> Result<(), Failure> {
    let change = |health: &mut IpniHealth| {
        change(health);
        Ok(())
    };
    run.app.table.modify(change).await.map(drop)
}
