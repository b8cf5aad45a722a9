//! Waiting until the IPNI indexer has taken a new deal's content in, before it is asked for it.
//!
//! The indexer remembers a miss, so asking too early would fail this deal and later retrievals of
//! it. Newer Curio versions say when the indexer has synced their advertisement. A provider that
//! cannot say is given the whole time.

use std::time::Duration;

use slotkeeper_domain::{failure::Failure, time::Timestamp};
use slotkeeper_filecoin::piece::PieceCid;

use crate::{
    checks::discover::{self, Discovery, Ingestion, ServedContent},
    run::Run,
};

/// The time that is kept for asking the indexer, after the wait.
const LOOKUP_TIME: Duration = Duration::from_secs(20);

/// A piece that its provider has advertised to IPNI.
pub struct Advertised {
    pub at: Timestamp,
    /// Whether the indexer had synced it by then, if the provider can say.
    pub synced: Option<bool>,
}

/// Asks the indexer for `content` once, when it should have it.
pub async fn discover_when_ingested(
    run: &Run<'_>,
    piece: &PieceCid,
    content: &ServedContent,
    advertised: Advertised,
) -> Result<Discovery, Failure> {
    let settings = &run.app.settings;
    let Some(indexer) = &settings.ipni_url else {
        return Ok(Discovery::NoIndexer);
    };
    let timeout_at = advertised.at + settings.retrieval.ipni_timeout;
    let until = timeout_at.min(run.deadline - LOOKUP_TIME);
    let ingestion = match advertised.synced {
        Some(true) => Ingestion::Shown,
        Some(false) if becomes_synced(run, piece, until).await => Ingestion::Shown,
        Some(false) => return Ok(Discovery::TooEarly),
        None => {
            run.sleep_until(until).await;
            Ingestion::Unknown
        }
    };
    discover::discover(run, indexer, content, ingestion).await
}

async fn becomes_synced(run: &Run<'_>, piece: &PieceCid, until: Timestamp) -> bool {
    let curio = run.curio();
    let pause = run.app.settings.retrieval.ipni_polling.min(run.epochs(1));
    while run.now() < until {
        run.sleep_until(until.min(run.now() + pause)).await;
        let status = curio.indexing(piece).await;
        if status.is_ok_and(|status| status.synced == Some(true)) {
            return true;
        }
    }
    false
}
