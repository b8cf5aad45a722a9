//! The deal, retrieval and piece_cleanup jobs in the fault matrix.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus},
    failure::{Fault, Reason},
    ids::{PieceId, ProviderId},
    job::JobType,
    runs::record::Outcome,
    time::HOUR,
};
use slotkeeper_tests::{Service, Setup, World};

use crate::matrix::{Harm, Mishap, Scenario, exhaust};

/// A seed is 204,898 bytes, so this quota is passed by the third of them and the target leaves one.
const SETTINGS: &str = "\
    ENABLED_JOBS=data_set_creation,deal,retrieval,piece_cleanup \
    RANDOM_PIECE_SIZES=200 \
    CONFIRMATION_EPOCHS=2 \
    MAX_DATASET_STORAGE_SIZE_BYTES=500000 \
    TARGET_DATASET_STORAGE_SIZE_BYTES=300000";

struct Check(JobType);

/// All that a check has left behind.
#[derive(Debug, PartialEq)]
struct CheckResult {
    outcome: Outcome,
    /// Whom the run's record names, if anyone.
    fault: Option<Fault>,
    /// The samples that the run has added, and how many of them failed.
    samples: (u64, u64),
    /// The pieces that stay on chain, with their CIDs.
    pieces: Vec<(PieceId, String)>,
    /// The rows of deals and of the pieces that are held, without their times and transactions.
    rows: Vec<Value>,
}

impl Scenario for Check {
    type Snapshot = CheckResult;

    async fn prepare(&self) -> World {
        let filled = u32::from(self.0 != JobType::PieceCleanup);
        let world = Setup {
            slots: 1,
            filled,
            settings: SETTINGS,
            ..Setup::default()
        }
        .start()
        .await;
        match self.0 {
            JobType::PieceCleanup => {
                let set = world
                    .sandbox
                    .plant_set(ProviderId(1), world.sandbox.slot_metadata(0), 3)
                    .unwrap();
                world.plant_deals(set, 2).await;
                world.expect(1, Outcome::Settled).await;
            }
            JobType::Retrieval => assert_eq!(
                world.run_job(JobType::Deal, 1).await.report.outcome,
                Outcome::Stored
            ),
            _ => drop(world.expect(1, Outcome::Settled).await),
        }
        world
            .console::<Value>(json!({"command": "run", "job": self.0}))
            .await;
        world
    }

    async fn work(&self, world: &World) {
        assert_eq!(world.drain().await.len(), 1);
    }

    async fn recover(&self, world: &World) -> CheckResult {
        let record = world
            .history()
            .await
            .into_iter()
            .rfind(|run| run.job_type == self.0)
            .unwrap();
        let (samples, failures) = world.samples(1).await;
        let prepared = u64::from(self.0 == JobType::Retrieval);

        world.clock.advance(HOUR);
        world.run_job(JobType::PieceCleanup, 1).await;
        let set = world.set_in(1, 0);
        world.sandbox.process_removals(set).unwrap();
        assert_rows_match_the_chain(world).await;

        let holdings = format!("holdings#{:#x}", record.sp_address);
        let mut rows = [
            world.rows(&format!("deals#{set}")).await,
            world.rows(&holdings).await,
        ]
        .concat();
        rows.sort_by_key(|row| (row["pk"].to_string(), row["sk"].to_string()));
        for row in &mut rows {
            let varies = [
                "createdAt",
                "cleanedUpAt",
                "listPosition",
                "txHash",
                "checks",
            ];
            row.as_object_mut()
                .unwrap()
                .retain(|name, _| !varies.contains(&name.as_str()));
        }
        let pieces = world.sandbox.data_set(set).unwrap().pieces;
        CheckResult {
            outcome: record.report.outcome,
            fault: record.report.reason.map(Reason::fault),
            samples: (samples - prepared, failures),
            pieces: pieces
                .into_iter()
                .map(|(id, cid)| (id, cid.to_string()))
                .collect(),
            rows,
        }
    }

    /// A check comes out as the clean one does or, after lasting harm, fails and names the party
    /// that was harmed.
    fn judge(&self, Harm { service, mishap }: Harm, found: &CheckResult, clean: &CheckResult) {
        if self.0 != JobType::Deal {
            assert_eq!((&found.pieces, &found.rows), (&clean.pieces, &clean.rows));
        }
        let harmed = match service {
            Service::Provider(_) => Fault::Provider,
            Service::Rpc => Fault::Rpc,
            Service::Ipni => Fault::Ipni,
            Service::Table | Service::Queue => Fault::Slotkeeper,
        };
        // The run after a dead one finds the removals made, and has nothing left to do.
        let found_it_done = self.0 == JobType::PieceCleanup && found.outcome == Outcome::Settled;
        if mishap.is_temporary() || found.fault.is_none() {
            assert!(
                found == clean || found_it_done,
                "{found:#?}\nis not\n{clean:#?}"
            );
            return;
        }
        // One request that hangs for the whole run also cuts off another party's request beside it.
        assert!(
            found.fault == Some(harmed) || (mishap == Mishap::Stalls && harmed == Fault::Provider),
            "{found:#?}"
        );
        let counts =
            u64::from(found.fault == Some(Fault::Provider) && self.0 != JobType::PieceCleanup);
        assert_eq!(found.samples, (counts, counts));
        assert!(clean.pieces.starts_with(&found.pieces), "{found:#?}");
    }
}

/// Checks that no deal is pending, and that the rows which are not cleaned up name exactly the
/// pieces that are staying.
///
/// The provider must have carried out its removals, and the table must never have been lost.
pub async fn assert_rows_match_the_chain(world: &World) -> Vec<Deal> {
    world.assert_safe().await;
    let deals = world
        .app
        .table
        .deals(None, None, 1_000, None)
        .await
        .unwrap()
        .rows;
    assert!(
        deals.iter().all(|deal| deal.status.is_final()),
        "a deal is pending: {deals:#?}"
    );
    assert!(
        deals
            .iter()
            .all(|deal| deal.status == DealStatus::Failed || deal.piece_id.is_some())
    );
    let kept = deals.iter().filter(|deal| !deal.cleaned_up);
    let in_rows: BTreeSet<_> = kept
        .filter_map(|deal| deal.data_set_id.zip(deal.piece_id))
        .collect();
    let open = world
        .sandbox
        .data_sets()
        .into_iter()
        .filter(|set| set.is_open());
    let on_chain = open.flat_map(|set| {
        set.pieces
            .into_iter()
            .skip(1)
            .map(move |(piece, _)| (set.id, piece))
    });
    assert_eq!(in_rows, on_chain.collect(), "{deals:#?}");
    deals
}

#[tokio::test]
async fn a_deal_recovers_from_any_fault_as_the_clean_pass_or_names_the_party_harmed() {
    exhaust("a deal", &Check(JobType::Deal)).await;
}

#[tokio::test]
async fn a_retrieval_recovers_from_any_fault_as_the_clean_pass_or_names_the_party_harmed() {
    exhaust("a retrieval", &Check(JobType::Retrieval)).await;
}

#[tokio::test]
async fn a_clean_up_recovers_from_any_fault_with_the_same_pieces_removed_and_marked() {
    exhaust("a clean-up", &Check(JobType::PieceCleanup)).await;
}
