//! Decoding a contract's log into the [`Fact`]s that it states, for old and current versions of the
//! contracts.
//!
//! A log counts only if it comes from the contract that emits that event. One that has an indexed
//! event's signature but not its shape is kept as [`Fact::Undecodable`], so a changed contract is
//! noticed and does not stop the index.

use alloy::{
    primitives::{Address, B256, Bytes, Log, U256},
    sol_types::SolEvent,
};
use slotkeeper_domain::{
    fleet::Contracts,
    ids::{DataSetId, Epoch, PieceId, ProviderId},
    index::Fact,
    slots::data_set::Metadata,
};

use crate::contracts::{Fwss, PdpVerifier as Pdp};

/// How much of an undecodable log's data is kept.
const KEPT_BYTES: usize = 1_024;

/// How to recognise and decode one kind of event.
struct Decoder {
    signature: B256,
    /// The contract that emits it.
    emitter: fn(&Contracts) -> Address,
    /// The topic that holds the set's id.
    set_topic: usize,
    /// Gives `None` for a log that is undecodable.
    facts: fn(&Log) -> Option<Vec<Fact>>,
}

/// The decoder of `$event`, which `$emitter` emits with the set's id in topic `$set_topic`, and
/// whose facts the function `$facts` gives.
macro_rules! decoder {
    ($emitter:ident, $event:ty, $set_topic:literal, $facts:expr) => {
        Decoder {
            signature: <$event>::SIGNATURE_HASH,
            emitter: |contracts| contracts.$emitter,
            set_topic: $set_topic,
            facts: |log| $facts(<$event>::decode_log_data(&log.data).ok()?),
        }
    };
}

/// Every event that is indexed.
const DECODERS: &[Decoder] = &[
    decoder!(fwss, Fwss::DataSetCreated, 1, set_created),
    decoder!(fwss, Fwss::PDPPaymentTerminated, 1, payment_terminated),
    decoder!(fwss, Fwss::ServiceTerminated, 2, service_terminated),
    decoder!(fwss, Fwss::DataSetAbandoned, 1, set_abandoned),
    decoder!(fwss, Fwss::PieceAdded, 1, piece_added),
    decoder!(fwss, Fwss::FaultRecord, 1, proving_fault),
    decoder!(verifier, Pdp::PiecesAdded, 1, pieces_added),
    decoder!(verifier, Pdp::PiecesAddedV2, 1, packed_pieces_added),
    decoder!(
        verifier,
        Pdp::PiecesScheduledForRemoval,
        1,
        removals_scheduled
    ),
    decoder!(verifier, Pdp::PiecesRemoved, 1, pieces_removed),
    decoder!(verifier, Pdp::DataSetEmpty, 1, set_emptied),
    decoder!(verifier, Pdp::DataSetDeleted, 1, set_deleted),
    decoder!(verifier, Pdp::PossessionProven, 1, possession_proven),
    decoder!(verifier, Pdp::NextProvingPeriod, 1, period_opened),
];

/// The first topics of the events that are indexed.
pub(super) fn signatures() -> Vec<B256> {
    DECODERS.iter().map(|decoder| decoder.signature).collect()
}

/// The set that `log` is about, and what it says. An event that is not indexed, or not its
/// emitter's, says nothing.
pub(super) fn facts(log: &Log, contracts: &Contracts) -> (Option<DataSetId>, Vec<Fact>) {
    let fits = |decoder: &&Decoder| {
        let is_emitter = log.address == (decoder.emitter)(contracts);
        is_emitter && log.topics().first() == Some(&decoder.signature)
    };
    let Some(decoder) = DECODERS.iter().find(fits) else {
        return (None, Vec::new());
    };
    let set = set_in_topic(log, decoder.set_topic);
    if set.is_some()
        && let Some(facts) = (decoder.facts)(log)
    {
        return (set, facts);
    }
    // The payer is in a creation's data, so one that cannot be read may be anyone's.
    if decoder.signature == Fwss::DataSetCreated::SIGNATURE_HASH {
        return (None, vec![undecodable(log)]);
    }
    (set, vec![undecodable(log)])
}

fn set_in_topic(log: &Log, topic: usize) -> Option<DataSetId> {
    let &word = log.topics().get(topic)?;
    to_u64(word.into()).map(DataSetId)
}

fn undecodable(log: &Log) -> Fact {
    Fact::Undecodable {
        emitter: log.address,
        topics: log.topics().to_vec(),
        data: Bytes::from_iter(log.data.data.iter().take(KEPT_BYTES)),
    }
}

fn set_created(event: Fwss::DataSetCreated) -> Option<Vec<Fact>> {
    Some(vec![Fact::DataSetCreated {
        payer: event.payer,
        provider_id: ProviderId(to_u64(event.providerId)?),
        service_provider: event.serviceProvider,
        metadata: paired(event.metadataKeys, event.metadataValues)?,
    }])
}

fn payment_terminated(event: Fwss::PDPPaymentTerminated) -> Option<Vec<Fact>> {
    let end_epoch = Epoch(to_u64(event.endEpoch)?);
    Some(vec![Fact::PaymentTerminated { end_epoch }])
}

fn service_terminated(event: Fwss::ServiceTerminated) -> Option<Vec<Fact>> {
    let approver = event.approver;
    Some(vec![Fact::ServiceTerminated { approver }])
}

fn set_abandoned(_: Fwss::DataSetAbandoned) -> Option<Vec<Fact>> {
    Some(vec![Fact::DataSetAbandoned])
}

fn piece_added(event: Fwss::PieceAdded) -> Option<Vec<Fact>> {
    let metadata = paired(event.keys, event.values)?;
    Some(vec![addition(
        event.pieceId,
        &event.pieceCid.data,
        metadata,
    )?])
}

fn proving_fault(event: Fwss::FaultRecord) -> Option<Vec<Fact>> {
    let periods = u32::try_from(event.periodsFaulted).ok()?.into();
    let deadline = Epoch(to_u64(event.deadline)?);
    Some(vec![Fact::ProvingFault { periods, deadline }])
}

fn pieces_added(event: Pdp::PiecesAdded) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for (id, cid) in paired(event.pieceIds, event.pieceCids)? {
        facts.push(addition(id, &cid.data, Metadata::new())?);
    }
    Some(facts)
}

/// The ids count up from the first. Each CID is its header without the leading zeros, and then its
/// root.
fn packed_pieces_added(event: Pdp::PiecesAddedV2) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for (offset, packed) in event.pieceCids.iter().enumerate() {
        let id = event.firstPieceId.checked_add(U256::from(offset))?;
        let header = packed.header.into_iter().skip_while(|&byte| byte == 0);
        let cid: Vec<u8> = header.chain(packed.root).collect();
        facts.push(addition(id, &cid, Metadata::new())?);
    }
    Some(facts)
}

fn removals_scheduled(event: Pdp::PiecesScheduledForRemoval) -> Option<Vec<Fact>> {
    let fact = |piece_id| Fact::PieceRemovalScheduled { piece_id };
    fact_for_each(&event.pieceIds, fact)
}

fn pieces_removed(event: Pdp::PiecesRemoved) -> Option<Vec<Fact>> {
    fact_for_each(&event.pieceIds, |piece_id| Fact::PieceRemoved { piece_id })
}

fn set_emptied(_: Pdp::DataSetEmpty) -> Option<Vec<Fact>> {
    Some(vec![Fact::DataSetEmptied])
}

fn set_deleted(_: Pdp::DataSetDeleted) -> Option<Vec<Fact>> {
    Some(vec![Fact::DataSetDeleted])
}

fn possession_proven(event: Pdp::PossessionProven) -> Option<Vec<Fact>> {
    let challenges = event.challenges.len() as u64;
    Some(vec![Fact::PossessionProven { challenges }])
}

/// An emptied set has no challenge, though its event still carries the epoch that the provider
/// asked for.
fn period_opened(event: Pdp::NextProvingPeriod) -> Option<Vec<Fact>> {
    let epoch = Epoch(to_u64(event.challengeEpoch)?);
    let has_data = !event.leafCount.is_zero();
    let challenge_epoch = has_data.then_some(epoch);
    Some(vec![Fact::ProvingPeriodOpened { challenge_epoch }])
}

fn addition(id: U256, cid: &[u8], metadata: Metadata) -> Option<Fact> {
    let piece_cid = cid::Cid::try_from(cid).ok()?.to_string();
    let piece_id = PieceId(to_u64(id)?);
    Some(Fact::PieceAdded {
        piece_id,
        piece_cid,
        metadata,
    })
}

fn fact_for_each(pieces: &[U256], fact: fn(PieceId) -> Fact) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for &id in pieces {
        facts.push(fact(PieceId(to_u64(id)?)));
    }
    Some(facts)
}

/// Pairs two lists, unless their lengths differ.
fn paired<K, V>(keys: Vec<K>, values: Vec<V>) -> Option<Vec<(K, V)>> {
    if keys.len() != values.len() {
        return None;
    }
    Some(keys.into_iter().zip(values).collect())
}

fn to_u64(number: U256) -> Option<u64> {
    number.try_into().ok()
}
