//! Reading old state from an endpoint that may be a pool of nodes.
//!
//! The nodes of a pool keep different amounts of history, so one refusal does not show that a block
//! is gone. The reads here ask again, in the hope of reaching another node.

use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::Epoch,
};
use slotkeeper_filecoin::chain::{Chain, Query};

/// How often an old block is asked for before it counts as refused.
pub const TRIES: usize = 4;

/// Makes `read` up to [`TRIES`] times, for as long as the node refuses it.
pub async fn retry_refused<T, F>(read: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for _ in 1..TRIES {
        match read().await {
            Err(failure) if failure.reason == Reason::NodeRefused => {}
            answer => return answer,
        }
    }
    read().await
}

/// The answer at `block` to the query for each of `keys`, in their order.
pub async fn read_for_each<K: Copy, T: 'static>(
    chain: &Chain,
    block: Epoch,
    keys: &[K],
    query: impl Fn(K) -> Query<T>,
) -> Result<Vec<T>, Failure> {
    let read = || {
        let queries = keys.iter().map(|&key| query(key)).collect();
        chain.read_each(block, queries)
    };
    retry_refused(read).await
}
