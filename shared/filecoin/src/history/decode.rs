//! From a log to what it says, in the forms of old and current contracts.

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

use crate::contracts::{Fwss, PdpVerifier};

/// How much of an undecodable log's data is kept.
const KEPT_BYTES: usize = 1_024;

/// An event that is indexed.
struct Form {
    signature: B256,
    /// The contract that emits it.
    emitter: fn(&Contracts) -> Address,
    /// The topic that holds the set's id.
    set_topic: usize,
    facts: fn(&Log) -> Option<Vec<Fact>>,
}

/// The form of the event `$type` of the contract `$emitter`, whose facts are `$facts`.
/// A `?` in them makes the log undecodable.
macro_rules! form {
    ($emitter:ident, $type:ty, $set_topic:literal, |$event:pat_param| $facts:expr) => {
        Form {
            signature: <$type>::SIGNATURE_HASH,
            emitter: |contracts| contracts.$emitter,
            set_topic: $set_topic,
            facts: |log| {
                let $event = <$type>::decode_log_data(&log.data).ok()?;
                Some($facts)
            },
        }
    };
}

const FORMS: &[Form] = &[
    form!(fwss, Fwss::DataSetCreated, 1, |it| vec![
        Fact::DataSetCreated {
            payer: it.payer,
            provider_id: ProviderId(small(it.providerId)?),
            service_provider: it.serviceProvider,
            metadata: paired(it.metadataKeys, it.metadataValues)?,
        }
    ]),
    form!(fwss, Fwss::PDPPaymentTerminated, 1, |it| vec![
        Fact::PaymentTerminated {
            end_epoch: Epoch(small(it.endEpoch)?)
        }
    ]),
    form!(fwss, Fwss::ServiceTerminated, 2, |it| vec![
        Fact::ServiceTerminated {
            approver: it.approver
        }
    ]),
    form!(fwss, Fwss::DataSetAbandoned, 1, |_| vec![
        Fact::DataSetAbandoned
    ]),
    form!(fwss, Fwss::PieceAdded, 1, |it| vec![added(
        it.pieceId,
        &it.pieceCid.data,
        paired(it.keys, it.values)?
    )?]),
    form!(fwss, Fwss::FaultRecord, 1, |it| vec![Fact::ProvingFault {
        periods: u32::try_from(it.periodsFaulted).ok()?.into(),
        deadline: Epoch(small(it.deadline)?),
    }]),
    form!(verifier, PdpVerifier::PiecesAdded, 1, |it| {
        let pieces = paired(it.pieceIds, it.pieceCids)?.into_iter();
        pieces
            .map(|(id, cid)| added(id, &cid.data, Metadata::new()))
            .collect::<Option<_>>()?
    }),
    form!(verifier, PdpVerifier::PiecesAddedV2, 1, |it| {
        let unpacked = |(cid, offset): (&PdpVerifier::PackedCid, u64)| {
            let bytes = Vec::from_iter(
                cid.header
                    .into_iter()
                    .skip_while(|&byte| byte == 0)
                    .chain(cid.root),
            );
            added(
                it.firstPieceId.checked_add(U256::from(offset))?,
                &bytes,
                Metadata::new(),
            )
        };
        it.pieceCids
            .iter()
            .zip(0..)
            .map(unpacked)
            .collect::<Option<_>>()?
    }),
    form!(verifier, PdpVerifier::PiecesScheduledForRemoval, 1, |it| {
        each(&it.pieceIds, |piece_id| Fact::PieceRemovalScheduled {
            piece_id,
        })?
    }),
    form!(verifier, PdpVerifier::PiecesRemoved, 1, |it| each(
        &it.pieceIds,
        |piece_id| Fact::PieceRemoved { piece_id }
    )?),
    form!(verifier, PdpVerifier::DataSetEmpty, 1, |_| vec![
        Fact::DataSetEmptied
    ]),
    form!(verifier, PdpVerifier::DataSetDeleted, 1, |_| vec![
        Fact::DataSetDeleted
    ]),
    form!(verifier, PdpVerifier::PossessionProven, 1, |it| vec![
        Fact::PossessionProven {
            challenges: it.challenges.len() as u64
        }
    ]),
    // An emptied set's event still carries the epoch that the provider asked for.
    form!(verifier, PdpVerifier::NextProvingPeriod, 1, |it| vec![
        Fact::ProvingPeriodOpened {
            challenge_epoch: (!it.leafCount.is_zero()).then_some(Epoch(small(it.challengeEpoch)?)),
        }
    ]),
];

/// The first topics of the events that are indexed.
pub(super) fn signatures() -> Vec<B256> {
    FORMS.iter().map(|form| form.signature).collect()
}

/// The set that `log` is about, and what it says. An event that is not indexed, or not its emitter's, says nothing.
pub(super) fn facts(log: &Log, contracts: &Contracts) -> (Option<DataSetId>, Vec<Fact>) {
    let fits = |form: &&Form| {
        log.topics().first() == Some(&form.signature) && log.address == (form.emitter)(contracts)
    };
    let Some(form) = FORMS.iter().find(fits) else {
        return (None, Vec::new());
    };
    let set = log
        .topics()
        .get(form.set_topic)
        .and_then(|&topic| small(topic.into()))
        .map(DataSetId);
    if let Some(facts) = set.and_then(|_| (form.facts)(log)) {
        return (set, facts);
    }
    let data = Bytes::from_iter(log.data.data.iter().take(KEPT_BYTES));
    // The payer is in a creation's data, so one that cannot be read may be anyone's.
    let set = set.filter(|_| form.signature != Fwss::DataSetCreated::SIGNATURE_HASH);
    (
        set,
        vec![Fact::Undecodable {
            emitter: log.address,
            topics: log.topics().to_vec(),
            data,
        }],
    )
}

fn added(id: U256, cid: &[u8], metadata: Metadata) -> Option<Fact> {
    let piece_cid = cid::Cid::try_from(cid).ok()?.to_string();
    Some(Fact::PieceAdded {
        piece_id: PieceId(small(id)?),
        piece_cid,
        metadata,
    })
}

fn each(ids: &[U256], fact: fn(PieceId) -> Fact) -> Option<Vec<Fact>> {
    ids.iter()
        .map(|&id| small(id).map(PieceId).map(fact))
        .collect()
}

fn paired<K, V>(keys: Vec<K>, values: Vec<V>) -> Option<Vec<(K, V)>> {
    (keys.len() == values.len()).then(|| keys.into_iter().zip(values).collect())
}

fn small(number: U256) -> Option<u64> {
    number.try_into().ok()
}
