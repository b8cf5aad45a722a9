//! Recording that a set has ended, which marks its Deal rows as cleaned up.
//!
//! It can be repeated and interrupted: the end is recorded once, and each row is marked once.

use alloy_primitives::Address;
use slotkeeper_domain::{checks::deal::EndedSet, failure::Failure, ids::DataSetId};
use tracing::info;

use crate::app::App;

/// Records the end of `set`, and returns how many Deal rows this marked.
///
/// `cause` is what is known of why it ended, such as the provider's word that it was dead.
pub async fn record(
    app: &App,
    set: DataSetId,
    provider: Address,
    cause: Option<&str>,
) -> Result<usize, Failure> {
    let reason = cause.unwrap_or("it was ended or deleted on chain");
    let ended = EndedSet {
        data_set_id: set,
        sp_address: provider,
        reason: reason.to_owned(),
        retired_at: app.now(),
    };
    let marked = app.table.record_end(&ended).await?;
    info!(
        event = "data_set_retired",
        dataSetId = %set,
        dealsAffected = marked,
        "Retired: {reason}"
    );
    Ok(marked)
}
