//! Checking that IPNI, the index of who serves which content, lists a provider for some content.
//!
//! The IPNI indexer remembers a miss, so nothing here asks it twice for the same thing by the same
//! route. A miss counts against the provider only if all of these hold:
//!
//! - the indexer has had time to take the content in;
//! - a second route misses too;
//! - just before and just after, the indexer answers for content that it has listed earlier;
//! - it has not been failing lately.

use futures::{StreamExt, TryStreamExt, stream};
use slotkeeper_domain::{
    checks::discovery::{IpniHealth, ListedContent},
    failure::{Failure, Reason, Step},
    time::Timestamp,
};
use slotkeeper_filecoin::{
    car::{Cid, Seed},
    ipni::{IpniClient, Route},
};
use url::Url;

use crate::run::Run;

/// How many of a deal's blocks are looked up. A deal of the default size has 11.
const MAX_LOOKUPS: usize = 16;

/// Content that a provider has served.
pub struct ServedContent {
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

/// One look-up of one provider's content.
struct Lookup<'a> {
    run: &'a Run<'a>,
    indexer: IpniClient<'a>,
    /// The provider's URL, which a listing must name.
    server: &'a Url,
    content: &'a ServedContent,
}

/// Asks the indexer at `url` for the root of `content`, and for its other blocks up to a bound.
pub async fn discover(
    run: &Run<'_>,
    url: &Url,
    content: &ServedContent,
    ingestion: Ingestion,
) -> Result<Discovery, Failure> {
    let Some(server) = &run.provider.service_url else {
        return Err(Failure::new(
            Reason::ProviderUrl,
            "the provider has registered no URL",
        ));
    };
    let http = &run.http;
    let lookup = Lookup {
        run,
        indexer: IpniClient { http, url },
        server,
        content,
    };
    let blocks = sample(run, &content.blocks);
    let suspects = lookup.suspects_among(&blocks).await?;
    if !suspects.is_empty() {
        if ingestion == Ingestion::Unknown {
            return Ok(Discovery::TooEarly);
        }
        lookup.ask_again(&suspects, ingestion).await?;
    }

    let listed = ListedContent {
        provider: run.provider.address,
        blocks: blocks.iter().map(Cid::to_string).collect(),
        created_at: content.created_at,
    };
    update_health(run, |health| health.note_listed(listed.clone())).await?;
    Ok(Discovery::Listed)
}

/// The root, and a stretch of the other blocks that differs from run to run.
fn sample(run: &Run<'_>, blocks: &[Cid]) -> Vec<Cid> {
    let mut sample = blocks.to_vec();
    let others = &mut sample[1..];
    others.rotate_left(run.draw("lookups", others.len()));
    sample.truncate(MAX_LOOKUPS);
    sample
}

impl Lookup<'_> {
    /// The blocks that the first route does not list. If the root is one, no other is asked for, so
    /// that the indexer has only one miss to remember, and all are suspects.
    async fn suspects_among(&self, blocks: &[Cid]) -> Result<Vec<Cid>, Failure> {
        if !self.is_listed(blocks[0], Route::Cid).await? {
            return Ok(blocks.to_vec());
        }
        self.unlisted_among(&blocks[1..], Route::Cid).await
    }

    /// Fails unless the second route lists every one of `suspects`.
    ///
    /// One slow look-up at the indexer's backend is a miss too, and is remembered for its route.
    async fn ask_again(&self, suspects: &[Cid], ingestion: Ingestion) -> Result<(), Failure> {
        let health: IpniHealth = self.run.app.table.single().await?.unwrap_or_default();
        self.check_answering(&health).await?;
        let unlisted = self.unlisted_among(suspects, Route::Multihash).await?;
        let Some(&block) = unlisted.first() else {
            return Ok(());
        };
        self.check_answering(&health).await?;
        Err(self
            .judge_miss(&health, ingestion, block)
            .at(Step::Discover))
    }

    async fn is_listed(&self, block: Cid, route: Route) -> Result<bool, Failure> {
        let providers = self.indexer.providers(block, route).await?;
        Ok(providers.include(self.server))
    }

    async fn unlisted_among(&self, blocks: &[Cid], route: Route) -> Result<Vec<Cid>, Failure> {
        let at_once = self.run.app.settings.retrieval.block_concurrency;
        let lookups: Vec<_> = blocks
            .iter()
            .map(|&block| self.is_listed(block, route))
            .collect();
        let answers: Vec<bool> = stream::iter(lookups)
            .buffered(at_once)
            .try_collect()
            .await?;
        let unlisted = blocks
            .iter()
            .zip(answers)
            .filter(|(_, is_listed)| !is_listed);
        Ok(unlisted.map(|(&block, _)| block).collect())
    }

    /// Fails unless the indexer answers for other content that it has listed.
    async fn check_answering(&self, health: &IpniHealth) -> Result<(), Failure> {
        for block in self.known_blocks(health) {
            // A hit is remembered too, so this takes the route that few others use.
            let providers = self.indexer.providers(block, Route::Multihash).await?;
            if !providers.is_empty() {
                return Ok(());
            }
        }
        let now = self.run.now();
        update_health(self.run, |health| health.failed_at = Some(now)).await?;
        let doubt = "nor for content that it has listed before";
        Err(unreliable(self.content.blocks[0], doubt).at(Step::Discover))
    }

    /// Blocks that a working indexer lists, whatever this provider has done.
    fn known_blocks(&self, health: &IpniHealth) -> Vec<Cid> {
        let provider = self.run.provider.address;
        let listed = health.control_for(provider);
        let mut blocks = Vec::new();
        if let Some(listed) = listed {
            // Each run takes another block, so that no remembered hit stands in for an answer.
            let index = self.run.draw("control", listed.blocks.len());
            let block = listed
                .blocks
                .get(index)
                .and_then(|block| block.parse().ok());
            blocks.extend(block.filter(|block| !self.content.blocks.contains(block)));
        }
        if listed.is_none_or(|listed| listed.provider == provider) {
            // Every provider advertises the seed piece.
            blocks.extend(Seed::get().root_cid.parse::<Cid>());
        }
        blocks
    }

    /// Whose fault it is that an indexer which answers does not list `block`.
    fn judge_miss(&self, health: &IpniHealth, ingestion: Ingestion, block: Cid) -> Failure {
        if health.failed_lately(self.run.now()) {
            return unreliable(block, "and may remember that from when it was failing");
        }
        if ingestion == Ingestion::Overdue && !health.has_ingested_since(self.content.created_at) {
            return unreliable(block, "and has not been seen to ingest anything newer");
        }
        let message = format!("IPNI does not list the provider for {block}");
        Failure::new(Reason::NotListed, message)
    }
}

fn unreliable(block: Cid, doubt: &str) -> Failure {
    let message = format!("the IPNI indexer lists nothing for {block}, {doubt}");
    Failure::new(Reason::IpniUnreliable, message)
}

/// Changes the row in which all runs note what they have seen of the indexer.
async fn update_health(run: &Run<'_>, change: impl Fn(&mut IpniHealth)) -> Result<(), Failure> {
    let change = |health: &mut IpniHealth| {
        change(health);
        Ok(())
    };
    run.app.table.modify(change).await?;
    Ok(())
}
