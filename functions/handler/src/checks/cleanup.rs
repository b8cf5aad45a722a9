//! The `piece_cleanup` job: above a provider's quota, have its oldest pieces removed down to the target.
//!
//! The pieces come from the chain, so one with no Deal row goes too. A removal has no nonce, but the contract refuses
//! any call that names a piece which is queued or gone, so a repeated call is never paid for.

use std::{collections::BTreeMap, time::Duration};

use slotkeeper_domain::{
    checks::{
        cleanup as trim,
        cleanup::{CleanupProgress, CleanupSet, RemovablePiece},
        deal::StoredPiece,
    },
    failure::{Failure, Reason, Step},
    ids::PieceId,
    money::account::bytes_in,
    runs::record::{Outcome, Report},
    slots::{data_set::WalletSet, observation::Condition},
    time::DAY,
};
use slotkeeper_filecoin::chain::{At, Query};
use tracing::info;

use super::{
    ledger,
    removal::{self, Removed},
};
use crate::{
    run::{Flow, Run},
    slots::look::{self, ObservedSlots},
};

/// The most piece ids that one run reads, shared among the sets.
const MAX_READS: u64 = 10_000;
/// The most pieces of one set that are remembered as unknown to the provider. This keeps the row small.
const MAX_UNKNOWN: usize = 200;
/// For how long they are left out, before the provider is asked for them again.
const UNKNOWN_FOR: Duration = DAY.saturating_mul(7);

pub async fn run(run: &mut Run<'_>) -> Flow<Report> {
    let (table, quota) = (&run.app.table, run.app.settings.cleanup);
    ledger::reconcile(run).await?;
    let mut cleanup_progress = table.cleanup_progress(run.provider.address).await?;
    let observed = look::at_slots(run).await?;
    let live = observed
        .conditions
        .iter()
        .filter(|it| matches!(it, Condition::Live(_)))
        .filter_map(|it| it.set());
    let sets: Vec<_> = live.map(|set| &observed.tracked(set).set).collect();
    let settled = |stored| {
        info!(
            event = "piece_cleanup_below_threshold",
            storedBytes = stored,
            "Nothing is to be removed"
        );
        Outcome::Settled.because(format!(
            "{stored} bytes are stored, and the quota is {}",
            quota.quota_bytes
        ))
    };
    let on_chain = bytes_in(sets.iter().map(|set| set.leaves).sum());
    if on_chain <= quota.quota_bytes && !cleanup_progress.under_way {
        return Ok(settled(on_chain));
    }

    let stored_pieces = table.stored_pieces(run.provider.address).await?;
    let (sets_in_quota, read_all) =
        take_stock(run, &observed, &sets, &stored_pieces, &mut cleanup_progress).await?;
    let stored = bytes_in(sets_in_quota.iter().map(|shelf| shelf.leaves).sum());
    cleanup_progress.under_way = stored
        > if cleanup_progress.under_way {
            quota.target_bytes
        } else {
            quota.quota_bytes
        };
    cleanup_progress
        .unknown
        .retain(|id, _| sets.iter().any(|set| set.id == *id));
    run.save_if(vec![table.put(&cleanup_progress)], |_| ())
        .await?;
    if !cleanup_progress.under_way {
        return Ok(settled(stored));
    }

    run.step(Step::Plan);
    let excess = stored - quota.target_bytes;
    let batches = trim::batches(&sets_in_quota, (excess * 4).div_ceil(127));
    if batches.is_empty() {
        let why = match read_all && sets_in_quota.iter().all(|shelf| shelf.queued < trim::BATCH) {
            true if !cleanup_progress.unknown.is_empty() => {
                "the provider has no record of the pieces that could go"
            }
            true => "every set keeps one piece",
            false => "the oldest pieces must wait for a later run",
        };
        return Ok(
            Outcome::Waiting.because(format!("{excess} bytes are above the target, but {why}"))
        );
    }
    info!(
        event = "piece_cleanup_started",
        storedBytes = stored,
        excessBytes = excess,
        "Removing the oldest pieces"
    );
    let batches = batches
        .into_iter()
        .map(|(set, pieces)| (&observed.tracked(set).set, pieces))
        .collect();
    let Removed {
        leaving,
        unknown,
        refusal,
    } = removal::remove(run, observed.account()?, batches).await?;

    run.step(Step::CleanUp);
    let was_sent = |set, piece| leaving.get(&set).is_some_and(|ids| ids.contains(&piece));
    mark(
        run,
        stored_pieces
            .iter()
            .filter(|it| was_sent(it.data_set_id, it.piece))
            .collect(),
    )
    .await?;
    let pieces = sets_in_quota
        .iter()
        .flat_map(|shelf| shelf.pieces.iter().map(|piece| (shelf.set, piece)));
    let removed: Vec<_> = pieces
        .filter(|(set, piece)| was_sent(*set, piece.id))
        .collect();
    let left = stored.saturating_sub(bytes_in(
        removed.iter().map(|(_, piece)| piece.leaves).sum(),
    ));
    cleanup_progress.under_way = left > quota.target_bytes;
    let unknown_count: usize = unknown.values().map(Vec::len).sum();
    for (set, pieces) in unknown {
        let known = cleanup_progress.unknown.entry(set).or_default();
        known.extend(pieces);
        known.sort_unstable();
        known.dedup();
        known.truncate(MAX_UNKNOWN);
        cleanup_progress.unknown_until = Some(run.now() + UNKNOWN_FOR);
    }
    run.save_if(vec![table.put(&cleanup_progress)], |_| ())
        .await?;

    let no_record = format!(
        "the provider has no record of {unknown_count} of the pieces that it is paid to keep"
    );
    if let Some(failure) = refusal {
        return Err(failure.into());
    }
    if removed.is_empty() && unknown_count > 0 {
        return Err(Failure::new(Reason::ProviderRefused, no_record)
            .at(Step::Submit)
            .into());
    }
    info!(
        event = "piece_cleanup_completed",
        deleted = removed.len(),
        storedBytes = left,
        "Removals are scheduled"
    );
    let mut detail = format!(
        "{} pieces are scheduled for removal, leaving {left} bytes",
        removed.len()
    );
    if unknown_count > 0 {
        detail += &format!("; {no_record}");
    }
    Ok(Outcome::Trimmed.because(detail))
}

/// Reads each set's oldest pieces, marks the deals whose pieces are gone or leaving, and says whether it read them all.
///
/// Piece 0 is left out. It is the seed, unless another writer made the set.
async fn take_stock(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    sets: &[&WalletSet],
    stored_pieces: &[StoredPiece],
    cleanup_progress: &mut CleanupProgress,
) -> Result<(Vec<CleanupSet>, bool), Failure> {
    run.step(Step::Observe);
    let (chain, at) = (run.chain.clone(), At::Block(observed.observation.epoch));
    let extents = sets.iter().map(|set| {
        chain
            .next_piece(set.id)
            .and(chain.scheduled_removals(set.id))
    });
    let (_, extents) = chain
        .read(at, Query::all(extents.collect::<Vec<_>>()))
        .await?;
    let ages: BTreeMap<_, _> = stored_pieces
        .iter()
        .map(|it| ((it.data_set_id, it.piece), it.created_at))
        .collect();

    let (mut sets_in_quota, mut gone, mut read_all) = (Vec::new(), Vec::new(), true);
    let before = std::mem::take(&mut cleanup_progress.gone_below);
    for (set, (next, leaving)) in sets.iter().zip(extents) {
        let first = before.get(&set.id).map_or(1, |first| first.0);
        let end = next.0.min(first + MAX_READS / sets.len() as u64);
        read_all &= end == next.0;
        let mut ids: Vec<_> = (first..end).map(PieceId).collect();
        let mut unknown = cleanup_progress.unknown.remove(&set.id).unwrap_or_default();
        ids.extend(
            leaving
                .iter()
                .chain(&unknown)
                .filter(|id| !(first..end).contains(&id.0)),
        );
        let reads = Query::all(
            ids.iter()
                .map(|&id| chain.piece(set.id, id))
                .collect::<Vec<_>>(),
        );
        let cids = ids.into_iter().zip(chain.read(at, reads).await?.1);
        let live: BTreeMap<_, _> = cids
            .filter_map(|(id, cid)| Some((id, cid?.leaves())))
            .collect();

        unknown.retain(|id| live.contains_key(id));
        // A piece that cannot be removed must not hold the next run's reads back.
        let removable = live
            .range(PieceId(first)..)
            .find(|(id, _)| !unknown.contains(id));
        let lowest = removable.map_or(end, |(id, _)| id.0.min(end));
        cleanup_progress
            .gone_below
            .insert(set.id, PieceId(lowest.max(1)));
        let is_gone = |id: &PieceId| {
            leaving.contains(id) || (1..end).contains(&id.0) && !live.contains_key(id)
        };
        gone.extend(
            stored_pieces
                .iter()
                .filter(|it| it.data_set_id == set.id && is_gone(&it.piece)),
        );
        let is_left_out = |id| {
            unknown.contains(id)
                && cleanup_progress
                    .unknown_until
                    .is_some_and(|until| run.now() < until)
        };
        let staying = live
            .iter()
            .filter(|(id, _)| !leaving.contains(id) && !is_left_out(id));
        let shelve = |(&id, &leaves)| RemovablePiece {
            id,
            leaves,
            created_at: ages.get(&(set.id, id)).copied(),
        };
        sets_in_quota.push(CleanupSet {
            set: set.id,
            leaves: set
                .leaves
                .saturating_sub(leaving.iter().filter_map(|id| live.get(id)).sum()),
            queued: leaving.len(),
            pieces: staying.map(shelve).collect(),
        });
        if !unknown.is_empty() {
            cleanup_progress.unknown.insert(set.id, unknown);
        }
    }
    run.step(Step::CleanUp);
    mark(run, gone).await?;
    Ok((sets_in_quota, read_all))
}

async fn mark(run: &Run<'_>, stored_pieces: Vec<&StoredPiece>) -> Result<(), Failure> {
    let (table, now) = (&run.app.table, run.now());
    let writes = stored_pieces
        .iter()
        .flat_map(|it| table.clean_up(it.sp_address, it.data_set_id, it.deal_id, now))
        .collect();
    table.write_each(writes).await
}
