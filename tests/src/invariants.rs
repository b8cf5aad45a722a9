//! What must hold whatever has gone wrong, such as at most one paid set in a slot. It is judged
//! from the chain, the stored rows and the requests that providers received.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use slotkeeper_domain::{
    ids::DataSetId,
    money::caps::{Capped, utc_day},
    slots::record::SlotState,
};
use slotkeeper_sandbox::Ender;

use crate::World;

impl World {
    /// Checks what must hold at every moment.
    pub async fn assert_safe(&self) {
        self.assert_one_set_per_slot();
        self.assert_no_healthy_set_ended();
        self.assert_one_action_per_run();
        self.assert_caps_held();
        self.assert_throttle_respected();
        self.assert_one_row_per_deal(&self.rows("").await);
    }

    /// Checks what must hold once the faults have stopped and the stack has had time.
    pub async fn assert_settled(&self) {
        self.assert_safe().await;
        for provider in self.status().await.providers {
            for slot in provider.slots {
                let id = self.set_in(provider.id.0, slot.index.0);
                let set = self.sandbox.data_set(id).expect("the set exists");
                assert!(
                    !set.unrecoverable && !set.pieces.is_empty(),
                    "the slot's set is not healthy: {set:#?}"
                );
                assert_eq!(
                    (slot.state, slot.data_set_id),
                    (SlotState::Live, Some(id)),
                    "{slot:#?}"
                );
            }
        }
        for deal in deals_among(&self.rows("").await) {
            let id = deal["dataSetId"].as_str().and_then(|id| id.parse().ok());
            let set = id.and_then(|id| self.sandbox.data_set(DataSetId(id)));
            if set.is_some_and(|set| !set.is_open()) {
                assert_eq!(
                    deal["cleanedUp"], true,
                    "a deal in an ended set is not marked: {deal:#}"
                );
            }
        }
    }

    fn assert_one_set_per_slot(&self) {
        let mut slots = BTreeMap::new();
        let sets = self.sandbox.data_sets();
        for set in sets.iter().filter(|set| set.is_open()) {
            let metadata = BTreeSet::from_iter(set.metadata.clone());
            let other = slots.insert((set.provider, metadata), set.id);
            assert_eq!(
                other, None,
                "a second set is being paid for in one slot: {set:#?}"
            );
        }
    }

    /// Tests end healthy sets only as their provider, so any end that the payer has authorised is
    /// slotkeeper's doing.
    fn assert_no_healthy_set_ended(&self) {
        for set in self.sandbox.data_sets() {
            let was_slot = set
                .metadata
                .iter()
                .any(|(key, _)| key == "withIPFSIndexing");
            let by_payer = matches!(set.ended_by, Some(Ender::Payer | Ender::Relay));
            assert!(
                !(was_slot && by_payer) || set.unrecoverable,
                "a healthy set was ended: {set:#?}"
            );
        }
    }

    fn assert_one_action_per_run(&self) {
        for (run, signed) in self.signed_by_run.borrow().iter() {
            assert!(
                signed.len() <= 1,
                "run {run} has signed for {} actions",
                signed.len()
            );
        }
    }

    /// An action is counted on the day of its intent, and may be signed later, so the caps bound
    /// the running total.
    fn assert_caps_held(&self) {
        let elapsed = utc_day(self.app.now()) - utc_day(self.began);
        // Losing the table starts the count again, as a new day does.
        let days = elapsed.get_days() as u32 + 1 + self.wipes.get();
        let signed = self.tap.signed.lock();
        for kind in Capped::all() {
            let route = match kind {
                Capped::Creations => "/create-and-add",
                Capped::Terminations => "/terminate",
            };
            let cap = self.app.settings.cap(kind);
            let mut by_provider = HashMap::<_, BTreeSet<_>>::new();
            for it in signed.iter().filter(|it| it.operation.ends_with(route)) {
                by_provider
                    .entry(it.service)
                    .or_default()
                    .insert(&it.extra_data);
            }
            let counts = by_provider.values().map(|signed| signed.len() as u32);
            assert!(
                counts.clone().all(|count| count <= cap.per_provider * days),
                "a provider's {kind} exceed its cap"
            );
            assert!(
                counts.sum::<u32>() <= cap.fleet * days,
                "the fleet's {kind} exceed its cap"
            );
        }
    }

    fn assert_throttle_respected(&self) {
        for provider in self.sandbox.providers() {
            assert_eq!(
                self.sandbox.offenses(provider.id).blocks,
                0,
                "provider {} has blocked the stack",
                provider.id
            );
        }
    }

    fn assert_one_row_per_deal(&self, rows: &[Value]) {
        let mut pieces = BTreeSet::new();
        for deal in deals_among(rows).filter(|deal| deal.get("pieceId").is_some()) {
            let piece = (deal["dataSetId"].to_string(), deal["pieceId"].to_string());
            let is_first = pieces.insert(piece);
            assert!(is_first, "one piece has two Deal rows: {deal:#}");
        }
    }
}

fn deals_among(rows: &[Value]) -> impl Iterator<Item = &Value> {
    rows.iter().filter(|row| row.get("cleanedUp").is_some())
}
