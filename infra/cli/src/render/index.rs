//! The indexer's passes, its events, and the samples that providers are judged by.

use slotkeeper_domain::{
    checks::approval::{Score, Scores},
    index::{Event, Fact, Position},
};
use slotkeeper_indexer::{Indexed, PassOutcome};
use slotkeeper_reports::{
    lists::Events,
    status::{ProviderStatus, Status},
};

use super::{lists::more, or_dash, table};

pub fn indexed(
    Indexed {
        outcome,
        head,
        stored,
        mended,
        rewound_to,
        indexer,
    }: &Indexed,
) -> String {
    let rewound =
        rewound_to.map(|block| format!("Rolled back, and read again from block {block}.\n"));
    let ending = match outcome {
        PassOutcome::CaughtUp => String::new(),
        PassOutcome::OutOfTime => {
            format!(" The time ran out before block {head}; the next pass goes on.")
        }
        PassOutcome::Throttled => {
            format!(" The node's rate limit came before block {head}; the next pass goes on.")
        }
        PassOutcome::Overtaken => " Another pass is at work.".to_owned(),
        PassOutcome::NodeBehind => format!(" The node is behind, at block {head}."),
    };
    let mended = if *mended > 0 {
        format!(", {mended} of which the node had left out before")
    } else {
        String::new()
    };
    format!(
        "{}Events stored: {stored}{mended}.{ending}\n{}",
        rewound.unwrap_or_default(),
        position(indexer)
    )
}

pub fn events(
    Events {
        events,
        indexer,
        next,
    }: &Events,
    with_position: bool,
) -> String {
    let row = |it: &Event| {
        let transaction = or_dash(it.correction().is_none().then_some(it.tx_hash));
        [
            it.block.to_string(),
            or_dash(it.data_set_id),
            it.fact.to_string(),
            transaction,
            detail(&it.fact),
        ]
    };
    let rows = table(
        ["block", "set", "event", "transaction", "detail"],
        events.iter().map(row),
        "There is no event.",
    );
    let heading = if with_position {
        position(indexer) + "\n\n"
    } else {
        String::new()
    };
    heading + &rows + &more(next)
}

/// Each provider against the three criteria once there is a sample, and how far the indexer is once it has run.
pub(super) fn approval(status: &Status) -> Vec<String> {
    let sampled = |it: &&ProviderStatus| {
        let Scores {
            storage,
            retrieval,
            proving,
        } = it.approval;
        storage.samples + retrieval.samples + proving.samples + it.proving.periods_overdue > 0
    };
    let score = |it: Score| format!("{}/{} {}", it.failures, it.samples, it.verdict);
    let row = |ProviderStatus {
                   id,
                   approval,
                   proving,
                   ..
               }: &ProviderStatus| {
        let [storage, retrieval, challenges] =
            [approval.storage, approval.retrieval, approval.proving].map(score);
        let days = or_dash(proving.days_until_enough.map(|days| format!("{days:.1}")));
        [
            id.to_string(),
            storage,
            retrieval,
            challenges,
            proving.periods_overdue.to_string(),
            days,
        ]
    };
    let header = [
        "provider",
        "storage",
        "retrieval",
        "challenges",
        "periods overdue",
        "days until 500",
    ];
    let scores = status.providers.iter().find(sampled).map(|_| {
        let rows = table(header, status.providers.iter().map(row), "");
        format!("Approval criteria, as failures/samples of this payer's sets only:\n{rows}")
    });
    scores
        .into_iter()
        .chain(status.indexer.block.map(|_| position(&status.indexer)))
        .collect()
}

fn position(
    position @ Position {
        block,
        lag_seconds,
        checked_block,
        ..
    }: &Position,
) -> String {
    let Some(block) = block else {
        return "Nothing is indexed yet. `index` runs a pass.".to_owned();
    };
    let lag = lag_seconds
        .map(|lag| format!(", with a lag of {lag} s"))
        .unwrap_or_default();
    let checked = checked_block
        .map(|block| format!(" Checked against the contracts' state through block {block}."));
    let mut lines = vec![format!(
        "Indexed through block {block}{lag}.{}",
        checked.unwrap_or_default()
    )];
    lines.extend(position.caveats());
    lines.join("\n")
}

fn detail(fact: &Fact) -> String {
    match fact {
        Fact::DataSetCreated {
            provider_id,
            metadata,
            ..
        } => {
            let entries: String = metadata
                .iter()
                .map(|(key, value)| format!(" {key}={value}"))
                .collect();
            format!("provider {provider_id}{entries}")
        }
        Fact::PaymentTerminated { end_epoch } => format!("ends at {end_epoch}"),
        Fact::ServiceTerminated { approver } => format!("by {approver}"),
        Fact::PieceAdded {
            piece_id,
            piece_cid,
            ..
        } => format!("piece {piece_id} {piece_cid}"),
        Fact::PieceRemovalScheduled { piece_id } | Fact::PieceRemoved { piece_id } => {
            format!("piece {piece_id}")
        }
        Fact::ProvingPeriodOpened { challenge_epoch } => {
            format!("challenge at {}", or_dash(*challenge_epoch))
        }
        Fact::PossessionProven { challenges } => format!("challenges: {challenges}"),
        Fact::ProvingFault { periods, deadline } => {
            format!("periods: {periods}, from deadline {deadline}")
        }
        Fact::Undecodable { emitter, .. } => format!("from {emitter}"),
        Fact::Correction(correction) => {
            let differences: Vec<_> = correction
                .differences
                .iter()
                .map(ToString::to_string)
                .collect();
            format!(
                "logs missing since block {}: {}",
                correction.since,
                differences.join(", ")
            )
        }
        Fact::DataSetAbandoned | Fact::DataSetDeleted | Fact::DataSetEmptied => String::new(),
    }
}
