//! The indexer's passes, how far it has come, and the chain events that it has stored.

use slotkeeper_domain::index::{Event, Fact, Indexed, PassOutcome, Position};
use slotkeeper_reports::lists::Events;

use super::text::{next_page_hint, or_dash, table};

pub fn indexed(pass: &Indexed) -> String {
    let mut text = String::new();
    if let Some(block) = pass.rewound_to {
        text += &format!("Rolled back, and read again from block {block}.\n");
    }
    text += &format!("Events stored: {}", pass.stored);
    if pass.mended > 0 {
        text += &format!(", {} of which the node had left out before", pass.mended);
    }
    format!("{text}.{}\n{}", why_stopped(pass), position(&pass.indexer))
}

fn why_stopped(pass: &Indexed) -> String {
    let head = pass.head;
    match pass.outcome {
        PassOutcome::CaughtUp => String::new(),
        PassOutcome::OutOfTime => {
            format!(" The time ran out before block {head}; the next pass goes on.")
        }
        PassOutcome::Throttled => {
            format!(" The node's rate limit came before block {head}; the next pass goes on.")
        }
        PassOutcome::Overtaken => " Another pass is at work.".to_owned(),
        PassOutcome::NodeBehind => format!(" The node is behind, at block {head}."),
    }
}

/// How far the index reaches, and what it lacks.
pub fn position(position: &Position) -> String {
    let Some(block) = position.block else {
        return "Nothing is indexed yet. `index` runs a pass.".to_owned();
    };
    let mut text = format!("Indexed through block {block}");
    if let Some(lag) = position.lag_seconds {
        text += &format!(", with a lag of {lag} s");
    }
    text += ".";
    if let Some(block) = position.checked_block {
        text += &format!(" Checked against the contracts' state through block {block}.");
    }
    for caveat in position.caveats() {
        text += &format!("\n{caveat}");
    }
    text
}

pub fn events(page: &Events, with_position: bool) -> String {
    let mut text = String::new();
    if with_position {
        text += &position(&page.indexer);
        text += "\n\n";
    }
    let header = ["block", "set", "event", "transaction", "detail"];
    let rows = page.events.iter().map(event_row);
    text += &table(header, rows, "There is no event.");
    text + &next_page_hint(&page.next)
}

fn event_row(event: &Event) -> [String; 5] {
    // A correction is the indexer's own, so no transaction made it.
    let transaction = event.correction().is_none().then_some(event.tx_hash);
    [
        event.block.to_string(),
        or_dash(event.data_set_id),
        event.fact.to_string(),
        or_dash(transaction),
        detail(&event.fact),
    ]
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
