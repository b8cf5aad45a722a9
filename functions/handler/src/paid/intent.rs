//! Recording a paid action, and counting it against the daily caps, before it is signed.
//!
//! The intent, the provider's count and the fleet's count are one write, made only while the run
//! holds the lease. An action that is tried again under the same number is not counted again, since
//! the contract will accept that number once.
//!
//! To put a new action under the caps, implement [`PaidAction`] for it, and sign it only after
//! [`record`] has granted that.

use alloy_primitives::U256;
use slotkeeper_aws::table::Write;
use slotkeeper_domain::{
    failure::Failure,
    money::{
        caps::{CapReached, Capped},
        intent::Intent,
    },
    runs::state::ProviderState,
};

use crate::run::Run;

/// An action that has a daily cap, and a place in the provider's state for its intent.
pub trait PaidAction: Copy + PartialEq {
    /// The cap that it counts against.
    fn capped_as(self) -> Capped;

    /// The intent that is now in this action's place.
    fn earlier_intent(self, state: &ProviderState) -> Option<&Intent<Self>>;

    /// Puts `intent` in its action's place.
    fn keep(intent: Intent<Self>, state: &mut ProviderState);
}

/// Whether an action may be signed.
#[must_use]
pub enum Clearance {
    /// Its intent is stored.
    Granted,
    /// Nothing was stored.
    Denied(CapReached),
}

/// Records that `action` is about to be signed under `number`. `writes` are made with it.
pub async fn record<A: PaidAction>(
    run: &mut Run<'_>,
    action: A,
    number: U256,
    mut writes: Vec<Write>,
) -> Result<Clearance, Failure> {
    let now = run.now();
    let kind = action.capped_as();
    let first_signed = match action.earlier_intent(run.state) {
        Some(earlier) if earlier.is_repeated_by(&action, number) => Some(earlier.since),
        _ => None,
    };

    let is_new = first_signed.is_none();
    if is_new {
        let cap = run.app.settings.cap(kind);
        let today = run.state.money.spending.today(kind, now);
        if today >= cap.per_provider {
            return Ok(deny(run, CapReached::Provider(kind)));
        }
        // The fleet's row checks its own count, except before the day's first action.
        if cap.fleet == 0 {
            return Ok(deny(run, CapReached::Fleet(kind)));
        }
        writes.push(run.app.table.count_against_fleet(kind, cap.fleet));
    }

    let intent = Intent {
        action,
        number,
        since: first_signed.unwrap_or(now),
        under_way: true,
    };
    let change = |state: &mut ProviderState| {
        if is_new {
            state.money.spending.add(kind, 1, now);
        }
        A::keep(intent, state);
    };
    if run.change_and_save_with(writes, change).await? {
        Ok(Clearance::Granted)
    } else {
        Ok(deny(run, CapReached::Fleet(kind)))
    }
}

/// Notes the time, which is what raises the alarm for a cap.
fn deny(run: &mut Run<'_>, cap: CapReached) -> Clearance {
    run.state.money.capped_at = Some(run.now());
    Clearance::Denied(cap)
}
