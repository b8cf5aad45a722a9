//! The `retrieval` job: check that an earlier deal can still be found and fetched.

use slotkeeper_domain::{
    checks::{
        deal::{Deal, StoredPiece},
        discovery::SETTLING_TIME,
    },
    failure::{Failure, Fault, Reason, Step},
    ids::DealId,
    runs::record::{Outcome, Report},
};
use slotkeeper_filecoin::{
    car::Cid,
    chain::{At, Chain, Query},
};
use tracing::info;

use super::{
    RESERVE,
    discover::{self, Content, Discovery, Ingestion},
    ledger,
};
use crate::run::{Flow, Run};

/// How many holdings are read, and compared with the chain, at a time.
const SAMPLE: usize = 20;

/// A deal that can be checked.
struct Pick {
    holding: StoredPiece,
    deal: Deal,
    root: Cid,
}

/// What the chain says of a deal's piece.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    /// The provider is paid to keep it.
    Owed,
    /// It is gone, or scheduled for removal.
    PieceGone,
    /// Its set has ended.
    SetEnded,
}

pub async fn run(run: &mut Run<'_>) -> Flow<Report> {
    ledger::reconcile(run).await?;
    let Some(pick) = pick(run).await? else {
        return Ok(Outcome::Skipped.because("the provider holds no successful deal"));
    };
    run.check_eligible()?;
    run.check_time_left()?;
    let StoredPiece {
        deal_id,
        data_set_id: set,
        piece,
        ..
    } = pick.holding;
    run.progress.data_set_id = Some(set);
    info!(event = "retrieval_job_started", dealId = %deal_id, dataSetId = %set, pieceId = %piece, "Fetching {}", pick.root);

    let failure = match run
        .within(run.deadline - RESERVE / 2, async |run: &mut Run<'_>| {
            check(run, &pick).await
        })
        .await
    {
        Ok(discovery) => {
            super::score(&mut run.state.retrieval, None);
            return Ok(Outcome::Retrieved.because(format!(
                "fetched piece {piece} of set {set}, and {discovery}"
            )));
        }
        Err(failure) => run.unless_delayed(failure),
    };
    if failure.fault() != Fault::Provider {
        return Err(failure.into());
    }
    let second_look = run.chain.read(At::Head, duty(&run.chain, &pick.holding));
    match tokio::try_join!(second_look, super::check_own_network(run, &failure)) {
        Ok(((_, Duty::Owed), ())) => {}
        Ok(_) => {
            return Ok(Outcome::Skipped
                .because(format!("piece {piece} of set {set} was given up meanwhile")));
        }
        // Nothing but the provider explains those.
        Err(_) if failure.reason == Reason::WrongBytes => {}
        Err(unread) => return Err(failure.explained_by(unread).into()),
    }
    super::score(&mut run.state.retrieval, Some(Fault::Provider));
    Ok(failure.into())
}

/// The blocks come first, so that an indexer which is down cannot hide a provider that has lost them.
async fn check(run: &mut Run<'_>, Pick { deal, root, .. }: &Pick) -> Result<Discovery, Failure> {
    let settings = &run.app.settings;
    run.step(Step::Retrieve);
    let blocks = run
        .curio()
        .verify_blocks(*root, settings.retrieval.block_concurrency)
        .await?;

    run.step(Step::Discover);
    let Some(indexer) = &settings.ipni_url else {
        return Ok(Discovery::NoIndexer);
    };
    let ingestion = if deal.was_discovered() {
        Ingestion::Shown
    } else {
        Ingestion::Overdue
    };
    // Asked too early, the indexer would remember the miss for a later retrieval.
    if ingestion == Ingestion::Overdue && run.now() < deal.created_at + SETTLING_TIME {
        return Ok(Discovery::TooEarly);
    }
    discover::discover(
        run,
        indexer,
        &Content {
            blocks,
            created_at: deal.created_at,
        },
        ingestion,
    )
    .await
}

fn duty(chain: &Chain, holding: &StoredPiece) -> Query<Duty> {
    let StoredPiece {
        data_set_id: set,
        piece,
        sp_address,
        ..
    } = *holding;
    let reads = chain
        .piece(set, piece)
        .and(chain.scheduled_removals(set))
        .and(chain.data_set(set));
    reads.map(move |((cid, leaving), record)| {
        if cid.is_none() || leaving.contains(&piece) {
            Duty::PieceGone
        } else if record.is_some_and(|record| !record.ended && record.provider == sp_address) {
            Duty::Owed
        } else {
            Duty::SetEnded
        }
    })
}

/// The first deal that can be checked, going once round the provider's holdings from a random id.
async fn pick(run: &mut Run<'_>) -> Result<Option<Pick>, Failure> {
    let pivot = DealId(
        run.app
            .settings
            .scope()
            .key("retrieval")
            .part(run.id)
            .uuid(),
    );
    for (mut after, end) in [(Some(pivot), None), (None, Some(pivot))] {
        loop {
            let mut sample = run
                .app
                .table
                .stored_pieces_after(run.provider.address, after, SAMPLE)
                .await?;
            sample.retain(|holding| end.is_none_or(|end| holding.deal_id <= end));
            after = sample.get(SAMPLE - 1).map(|holding| holding.deal_id);
            if let Some(found) = first_checkable(run, sample).await? {
                return Ok(Some(found));
            }
            if after.is_none() {
                break;
            }
        }
    }
    Ok(None)
}

/// Marks the deals whose pieces have left or are leaving the chain, and passes over those in terminated sets.
async fn first_checkable(
    run: &mut Run<'_>,
    mut sample: Vec<StoredPiece>,
) -> Result<Option<Pick>, Failure> {
    sample.retain(|it| {
        it.retrievable
            && run
                .state
                .tracked(it.data_set_id)
                .is_none_or(|set| set.evidence.is_none())
    });
    if sample.is_empty() {
        return Ok(None);
    }
    run.step(Step::Observe);
    let table = &run.app.table;
    let duties: Vec<_> = sample
        .iter()
        .map(|holding| duty(&run.chain, holding))
        .collect();
    let (_, duties) = run.look(Query::all(duties)).await?;

    let (mut found, mut marks) = (None, Vec::new());
    for (holding, duty) in sample.into_iter().zip(duties) {
        let StoredPiece {
            deal_id,
            sp_address,
            data_set_id,
            ..
        } = holding;
        let clean_up = table.clean_up(sp_address, data_set_id, deal_id, run.now());
        if duty == Duty::PieceGone {
            info!(event = "retrieval_skipped_piece_missing", dealId = %deal_id, "The piece is no longer on chain");
            marks.extend(clean_up);
        } else if found.is_none() && duty == Duty::Owed {
            match table
                .deal(data_set_id, deal_id)
                .await?
                .filter(|deal| !deal.cleaned_up)
            {
                Some(deal) => {
                    let root = deal.root_cid.as_ref().and_then(|root| root.parse().ok());
                    found = root.map(|root| Pick {
                        holding,
                        deal,
                        root,
                    });
                }
                // Importing a deal again brings its holding back, though never its row.
                None => marks.extend(clean_up),
            }
        }
    }
    table.write_each(marks).await?;
    Ok(found)
}
