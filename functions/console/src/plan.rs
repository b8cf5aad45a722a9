//! `plan`: what the runs to come would do. It observes as they do, and writes nothing.
//!
//! So it sends no probe either, since it could not count one against the provider's throttle.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    failure::Failure,
    fleet::{
        controls::Controls,
        provider::{self, Provider},
    },
    ids::{DataSetId, ProviderId},
    money::{
        Usdfc,
        account::{Account, Need},
    },
    runs::state::ProviderState,
    slots::{
        observation::{Candidate, Condition, Observation, SetStatus},
        surplus,
        tracked::TrackedSet,
    },
    time::Timestamp,
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::At,
    curio::{Curio, SetListing},
};
use slotkeeper_runtime::{
    App,
    inventory::{self, Mode},
    listings, sets,
};

use crate::{Request, status::Funds};

const PROVIDERS_AT_ONCE: usize = 16;

/// What it would take to make every slot live.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// The work at all providers together.
    #[serde(flatten)]
    pub total: Work,
    /// The work at each.
    pub providers: Vec<ProviderWork>,
    /// How many sets fill no slot.
    pub surplus: usize,
    /// What the work costs once, if providers relay the terminations.
    pub fees: Usdfc,
    /// What the new and seeded sets cost each month.
    pub monthly_cost: Usdfc,
    /// What must be available, since each set locks a reserve that pays its fees.
    pub funds_needed: Usdfc,
    /// The payer's deposit.
    pub funds: Funds,
    /// What would keep the work from being done.
    pub warnings: Vec<String>,
}

/// The work at one provider.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProviderWork {
    /// Its id.
    pub id: ProviderId,
    /// What it calls itself.
    pub name: String,
    /// The work.
    #[serde(flatten)]
    pub work: Work,
    /// The sets that are to be seeded or ended.
    #[serde(skip)]
    touched: Vec<DataSetId>,
}

/// Counts of slots, by what is to be done.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    derive_more::Add,
    derive_more::Sum,
    Serialize,
    Deserialize,
)]
pub struct Work {
    /// Slots whose set is kept, whoever made it.
    pub adopt: usize,
    /// Of those, the sets that need the seed piece.
    pub seed: usize,
    /// Sets to create, the replacements for repaired ones among them.
    pub create: usize,
    /// Dead sets to repair.
    pub repair: usize,
    /// Of those, the sets that have yet to be ended.
    pub terminate: usize,
    /// Of those, the sets that look dead. Only a run's probe can tell, and it leaves those that are not.
    pub suspected: usize,
}

pub(super) async fn plan(Request { app, deadline, .. }: &Request<'_>) -> Result<Forecast, Failure> {
    let (settings, table, chain) = (&app.settings, &app.table, app.discover(*deadline).await?);
    let registered = provider::one_per_address(chain.registrations().await?);
    let (head, account) = chain.read(At::Head, chain.account()).await?;
    let mut sets = inventory::survey(app, &chain, head, Mode::ReadOnly).await?;
    let (stored, states, controls) = tokio::try_join!(
        table.wallet_sets(None),
        table.states(Range::All),
        table.single()
    )?;
    let controls: Controls = controls.unwrap_or_default();
    sets.extend(stored);

    // What a run has tracked comes last and so wins, since it carries the evidence.
    let tracked = states
        .into_values()
        .flat_map(|state: ProviderState| state.slots.tracked);
    let known: BTreeMap<_, _> = sets
        .into_iter()
        .map(TrackedSet::from)
        .chain(tracked)
        .map(|it| (it.set.id, it))
        .collect();
    let chain_states = sets::chain_states_at(&chain, head, known.into_values().collect()).await?;
    let candidates = sets::statuses(app, &chain, head, chain_states).await?;
    let unended = candidates
        .iter()
        .filter(|it| it.status == SetStatus::Unended)
        .map(|it| it.tracked.set.clone());
    let unended: Vec<_> = unended.collect();

    let mut by_provider = BTreeMap::<_, Vec<Candidate>>::new();
    candidates.into_iter().for_each(|it| {
        by_provider
            .entry(it.tracked.set.provider)
            .or_default()
            .push(it)
    });
    let wanted = registered
        .values()
        .filter(|it| it.gets_jobs(settings, &controls));
    let looks: Vec<_> = wanted
        .map(|provider| {
            let candidates = by_provider.remove(&provider.address).unwrap_or_default();
            work_at(
                app,
                provider,
                Observation {
                    epoch: head,
                    candidates,
                },
                *deadline,
            )
        })
        .collect();
    let looks: Vec<_> = stream::iter(looks)
        .buffer_unordered(PROVIDERS_AT_ONCE)
        .collect()
        .await;
    let mut providers = looks.into_iter().collect::<Result<Vec<_>, _>>()?;
    providers.sort_by_key(|provider| provider.id);

    let total: Work = providers.iter().map(|provider| provider.work).sum();
    let (fees, monthly_cost, need) = cost_of(total, &account);
    let touched = providers
        .iter()
        .flat_map(|provider| &provider.touched)
        .map(|&set| chain.data_set(set))
        .collect();
    let owed: Usdfc = chain
        .read_each(head, touched)
        .await?
        .iter()
        .flatten()
        .map(|set| set.fees_owed)
        .sum();
    let mut warnings: Vec<_> = controls.holds.iter().map(ToString::to_string).collect();
    warnings.extend(surplus::version_mismatch(&unended, settings.slots()));
    warnings.extend(
        account
            .afford(need)
            .err()
            .filter(|_| need != Need::default())
            .map(|it| it.to_string()),
    );
    Ok(Forecast {
        total,
        providers,
        surplus: surplus::surplus(&unended, &registered, settings, &controls).len(),
        fees: fees + owed,
        monthly_cost,
        funds_needed: need.funds,
        funds: Funds::of(&account, settings),
        warnings,
    })
}

async fn work_at(
    app: &App,
    provider: &Provider,
    observation: Observation,
    deadline: Timestamp,
) -> Result<ProviderWork, Failure> {
    let conditions = observation.conditions(app.settings.slots(), provider.id);
    let standing = conditions
        .iter()
        .filter(|it| matches!(it, Condition::Live(_) | Condition::Empty(_)));
    let standing = standing.filter_map(|condition| observation.candidate(condition.set()?));
    let sets: Vec<_> = standing
        .map(|candidate| candidate.tracked.clone())
        .collect();
    // A set that is too large to list gets no verdict here, and is taken to be live.
    let listed = sets
        .into_iter()
        .filter(|it| it.unlisted_until.is_none_or(|until| until <= app.now()))
        .collect();
    let listings = listings::list(
        &Curio::new(&app.http(deadline)?, provider),
        listed,
        app.now(),
    )
    .await;

    let (adopt, create) = (
        Work {
            adopt: 1,
            ..Work::default()
        },
        Work {
            create: 1,
            ..Work::default()
        },
    );
    let replace = Work {
        repair: 1,
        ..create
    };
    let end = Work {
        terminate: 1,
        ..replace
    };
    let work = |&condition: &Condition| match (
        condition,
        condition.set().and_then(|set| listings.get(&set)),
    ) {
        (Condition::Live(_), Some(SetListing::Unchallenged)) => Work {
            suspected: 1,
            ..end
        },
        (Condition::Live(_), _) => adopt,
        (Condition::Empty(_), _) => Work { seed: 1, ..adopt },
        (Condition::Dead(set), _) if observation.is_unended(set) => end,
        (Condition::Dead(_) | Condition::Ending(_), _) => replace,
        (Condition::Vacating(_) | Condition::Missing, _) => create,
    };
    let touched = conditions
        .iter()
        .filter(|it| work(it).seed + work(it).terminate > 0)
        .filter_map(|it| it.set())
        .collect();
    Ok(ProviderWork {
        id: provider.id,
        name: provider.name.clone(),
        work: conditions.iter().map(work).sum(),
        touched,
    })
}

/// The fees, the monthly cost and the funds needed.
fn cost_of(work: Work, Account { prices, .. }: &Account) -> (Usdfc, Usdfc, Need) {
    let (leaves, pieces) = (Seed::get().piece_cid.leaves(), work.create + work.seed);
    let fees =
        prices.create * work.create + prices.add_piece * pieces + prices.terminate * work.terminate;
    let funds =
        prices.to_create(leaves).funds * work.create + prices.to_add(0, leaves).funds * work.seed;
    (
        fees,
        prices.monthly(leaves) * pieces,
        Need {
            funds,
            rate: prices.rate(leaves) * pieces,
        },
    )
}
