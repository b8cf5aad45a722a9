//! Ruling out this machine's own network before a provider is blamed for being unreachable.
//!
//! The test is a new connection to the IPNI indexer. An answer from the node would not do: its
//! connection is open already, and it may be on the local network.

use slotkeeper_domain::failure::{Failure, Reason};
use slotkeeper_filecoin::ipni::IpniClient;

use super::TIME_FOR_BLAME;
use crate::run::Run;

/// Fails if `failure` is one to reach the provider, and the IPNI indexer cannot be reached either.
pub async fn rule_out(run: &Run<'_>, failure: &Failure) -> Result<(), Failure> {
    let may_be_ours = matches!(
        failure.reason,
        Reason::ProviderUnreachable | Reason::ProviderTimedOut
    );
    if !may_be_ours {
        return Ok(());
    }
    let Some(url) = &run.app.settings.ipni_url else {
        return Ok(());
    };
    let deadline = run.deadline.min(run.now() + TIME_FOR_BLAME / 2);
    let http = run.app.http(deadline)?;
    let indexer = IpniClient { http: &http, url };
    indexer.connect().await.map_err(|error| {
        let message = format!("this machine may be cut off, since the IPNI indexer {error}");
        Failure::new(Reason::LocalResources, message)
    })
}
