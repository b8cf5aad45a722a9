//! The work that one provider's slots need.
//!
//! A run proves that a set is dead with a probe, which the provider counts against the caller. A
//! plan could not record that it had sent one, so it only asks for each set's listing.

use slotkeeper_domain::{
    failure::Failure,
    fleet::provider::Provider,
    ids::DataSetId,
    slots::{
        observation::{Condition, Observation},
        tracked::TrackedSet,
    },
    time::Timestamp,
};
use slotkeeper_filecoin::curio::{Curio, SetListing};
use slotkeeper_reports::plan::{ProviderWork, Work};
use slotkeeper_runtime::listings;

use crate::request::Request;

pub struct ProviderPlan {
    pub provider: ProviderWork,
    /// The sets that are to be seeded or ended.
    pub changed_sets: Vec<DataSetId>,
}

pub async fn plan_provider(
    request: &Request<'_>,
    provider: &Provider,
    observation: Observation,
) -> Result<ProviderPlan, Failure> {
    let app = request.app;
    let conditions = observation.conditions(app.settings.slots(), provider.id);
    let sets = sets_to_list(&observation, &conditions, app.now());
    let http = app.http(request.deadline)?;
    let listings = listings::list(&Curio::new(&http, provider), sets, app.now()).await;

    let mut total = Work::default();
    let mut changed_sets = Vec::new();
    for condition in conditions {
        let listing = condition.set().and_then(|set| listings.get(&set));
        let work = slot_work(&observation, condition, listing);
        total = total + work;
        if work.seed > 0 || work.terminate > 0 {
            changed_sets.extend(condition.set());
        }
    }
    Ok(ProviderPlan {
        provider: ProviderWork {
            id: provider.id,
            name: provider.name.clone(),
            work: total,
        },
        changed_sets,
    })
}

/// The sets that fill a slot. One that is too large to list is left out, and so counts as live.
fn sets_to_list(
    observation: &Observation,
    conditions: &[Condition],
    now: Timestamp,
) -> Vec<TrackedSet> {
    let mut sets = Vec::new();
    for &condition in conditions {
        if let Condition::Live(set) | Condition::Empty(set) = condition
            && let Some(candidate) = observation.candidate(set)
        {
            sets.push(candidate.tracked.clone());
        }
    }
    sets.retain(|set| set.unlisted_until.is_none_or(|until| until <= now));
    sets
}

fn slot_work(
    observation: &Observation,
    condition: Condition,
    listing: Option<&SetListing>,
) -> Work {
    let adopt = Work {
        adopt: 1,
        ..Work::default()
    };
    let create = Work {
        create: 1,
        ..Work::default()
    };
    let replace = Work {
        repair: 1,
        ..create
    };
    let end_and_replace = Work {
        terminate: 1,
        ..replace
    };
    let looks_dead = matches!(listing, Some(SetListing::Unchallenged));
    match condition {
        Condition::Live(_) if looks_dead => Work {
            suspected: 1,
            ..end_and_replace
        },
        Condition::Live(_) => adopt,
        Condition::Empty(_) => Work { seed: 1, ..adopt },
        Condition::Dead(set) if observation.is_unended(set) => end_and_replace,
        Condition::Dead(_) | Condition::Ending(_) => replace,
        Condition::Vacating(_) | Condition::Missing => create,
    }
}
