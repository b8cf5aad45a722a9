//! `doctor`: checks all that a run depends on, and gives the fix for whatever is wrong.

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::{Failure, Fault, Reason},
    fleet::{
        controls::Controls,
        provider::{self, Provider},
    },
    money::{
        Usdfc,
        account::{Account, Session},
    },
    slots::surplus,
    time::{self, DAY, Timestamp},
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::{At, Chain, PayerCall},
    curio::{Curio, Ping},
    keys::KeyIdentity,
};
use slotkeeper_runtime::App;

use crate::Request;

/// Funds or a permission that last for fewer days than this get a warning, as they raise an alarm.
const NOTICE_DAYS: u32 = 14;
/// For how long the suggested call renews a session key.
const RENEWAL_DAYS: u32 = 90;
const PINGS_AT_ONCE: usize = 64;

/// The result of every check.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Whether none failed.
    pub ok: bool,
    /// The checks, in order. Those that need the node are left out when it cannot be read.
    pub checks: Vec<Finding>,
}

/// The result of one check.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// What was checked.
    pub name: String,
    /// How it went.
    pub verdict: Severity,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// The transactions for the payer to send, in order.
    pub calls: Vec<PayerCall>,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// All is well.
    Ok,
    /// Runs work, but something needs attention.
    Warning,
    /// Runs will fail.
    Failed,
}

impl Finding {
    fn ok(name: &str, detail: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            verdict: Severity::Ok,
            detail: detail.to_string(),
            fix: None,
            calls: Vec::new(),
        }
    }

    fn problem(name: &str, verdict: Severity, detail: impl ToString, fix: impl ToString) -> Self {
        Self {
            verdict,
            fix: Some(fix.to_string()),
            ..Self::ok(name, detail)
        }
    }
}

pub(super) async fn examine(Request { app, deadline, .. }: &Request<'_>) -> Diagnosis {
    let (settings, network) = (&app.settings, app.settings.network);
    let summary = format!(
        "{}, paid by {}; slots per provider: {}",
        network.name, settings.payer, settings.slot_count
    );
    let mut checks = vec![Finding::ok("settings", summary)];
    let mut controls = Controls::default();
    match stored(app, &mut controls).await {
        Ok(found) => checks.extend(found),
        Err(failure) => checks.push(Finding::problem(
            "table",
            Severity::Failed,
            failure,
            "Deploy the stack again",
        )),
    }
    if let Err(failure) = examine_network(app, &controls, *deadline, &mut checks).await {
        checks.push(Finding::problem(
            "node",
            Severity::Failed,
            &failure,
            fix_for_node(app, &failure),
        ));
    }
    Diagnosis {
        ok: checks.iter().all(|check| check.verdict != Severity::Failed),
        checks,
    }
}

/// What the table alone shows: holds, and a version that matches none of the wallet's sets.
async fn stored(app: &App, controls: &mut Controls) -> Result<Vec<Finding>, Failure> {
    let (stored, sets) =
        tokio::try_join!(app.table.single::<Controls>(), app.table.wallet_sets(None))?;
    *controls = stored.unwrap_or_default();
    let held = |hold| {
        Finding::problem(
            "hold",
            Severity::Warning,
            hold,
            "Lift it with resume or unblock, when it is time",
        )
    };
    let mismatch = surplus::version_mismatch(&sets, app.settings.slots());
    let mismatch = mismatch.map(|it| {
        Finding::problem(
            "version",
            Severity::Warning,
            it,
            "Unless it is meant, pause now",
        )
    });
    Ok(controls.holds.iter().map(held).chain(mismatch).collect())
}

async fn examine_network(
    app: &App,
    controls: &Controls,
    deadline: Timestamp,
    checks: &mut Vec<Finding>,
) -> Result<(), Failure> {
    let chain = app.discover(deadline).await?;
    let (chain_id, contracts) = (app.settings.network.chain_id, chain.contracts());
    checks.push(Finding::ok(
        "node",
        format!("chain id {chain_id}, at epoch {}", chain.head()),
    ));

    let identity = app.key_identity().await;
    let signer = identity
        .as_ref()
        .ok()
        .and_then(|identity| identity.session_signer);
    let (_, (account, session)) = chain
        .read(At::Head, chain.account().and(chain.session(signer)))
        .await?;
    checks.push(Finding::ok(
        "contracts",
        format!(
            "FWSS at {}, with its view at {}",
            contracts.fwss, contracts.view
        ),
    ));
    checks.push(match identity {
        Ok(identity) => key(app, &chain, identity, session),
        Err(failure) => {
            let fix =
                "Set SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY. On AWS, put the key in the stack's key secret";
            Finding::problem("key", Severity::Failed, failure, fix)
        }
    });

    let registered = provider::one_per_address(chain.registrations().await?);
    let providers: Vec<_> = registered
        .values()
        .filter(|it| it.gets_jobs(&app.settings, controls))
        .collect();
    checks.extend([
        funds(app, &chain, &account, providers.len()),
        approval(&chain, &account),
    ]);
    checks.extend(reachability(app, &providers, registered.len(), deadline).await?);
    Ok(())
}

fn key(app: &App, chain: &Chain, identity: KeyIdentity, session: Option<Session>) -> Finding {
    let Some(session) = session else {
        return Finding::ok("key", "the payer's own key");
    };
    let (needed, now) = (app.settings.permissions(), app.now());
    let (verdict, detail) = match (
        session.allows(&needed, now),
        session.allows(&needed, now + DAY * NOTICE_DAYS),
    ) {
        (Err(lack), _) if !identity.has_wallet_key => (Severity::Failed, lack),
        (Err(lack), _) => (
            Severity::Warning,
            format!("{lack}, so the payer's own key signs"),
        ),
        (_, Err(lack)) => (
            Severity::Warning,
            format!("within {NOTICE_DAYS} days, {lack}"),
        ),
        _ => {
            let until = time::in_words(session.lapses(&needed));
            return Finding::ok(
                "key",
                format!("the session key {} may sign until {until}", session.signer),
            );
        }
    };
    let fix =
        format!("From the payer, send this call, which authorises the key for {RENEWAL_DAYS} days");
    Finding {
        calls: vec![chain.login(session.signer, now + DAY * RENEWAL_DAYS)],
        ..Finding::problem("key", verdict, detail, fix)
    }
}

fn funds(app: &App, chain: &Chain, account: &Account, providers: usize) -> Finding {
    let (prices, leaves) = (&account.prices, Seed::get().piece_cid.leaves());
    let runway = account.runway_days(app.settings.network.epoch);
    let lasts = runway
        .map(|days| format!(", which lasts {days:.0} days"))
        .unwrap_or_default();
    let summary = format!("{} is available{lasts}", account.available);
    let (verdict, detail) = match account.has_funds(prices.to_create(leaves)) {
        Err(shortfall) => (Severity::Failed, shortfall.to_string()),
        Ok(()) if runway.is_some_and(|days| days < NOTICE_DAYS.into()) => {
            (Severity::Warning, summary)
        }
        Ok(()) => return Finding::ok("funds", summary),
    };
    let amount: Usdfc = account.deposit_for(providers * app.settings.slot_count as usize, leaves);
    let fix = format!(
        "From the payer, deposit {amount} with these calls. That fills every slot and pays for 90 days"
    );
    Finding {
        calls: chain.deposit(amount),
        ..Finding::problem("funds", verdict, detail, fix)
    }
}

fn approval(chain: &Chain, account: &Account) -> Finding {
    match account.has_approval(account.prices.to_create(Seed::get().piece_cid.leaves())) {
        Ok(()) => Finding::ok("approval", "FWSS may spend the deposit"),
        Err(shortfall) => Finding {
            calls: vec![chain.approve_fwss(account.prices.lockup_period)],
            ..Finding::problem(
                "approval",
                Severity::Failed,
                shortfall,
                "From the payer, send this call",
            )
        },
    }
}

fn fix_for_node(app: &App, failure: &Failure) -> String {
    let network = app.settings.network;
    let other_node = format!(
        "Point RPC_URL at a synced node of {} (chain id {}), or correct NETWORK. On AWS, edit the RPC URL's secret",
        network.name, network.chain_id
    );
    let clock = format!(
        "Check this machine's clock, which says {}",
        time::in_words(app.now())
    );
    match failure.reason {
        Reason::NodeStale => format!("{clock}. If that is right: {other_node}"),
        Reason::ClockBehind => clock,
        Reason::NodeThrottled => {
            "Try again in a minute. If it lasts, give RPC_URL a token or a node of your own"
                .to_owned()
        }
        Reason::ContractChanged => {
            format!("Look for a newer release of slotkeeper. If there is none: {other_node}")
        }
        Reason::LocalResources => {
            "Raise this machine's limit on open files, with ulimit -n".to_owned()
        }
        _ => other_node,
    }
}

/// What is wrong with `provider`, if anything.
async fn ping(
    app: &App,
    provider: &Provider,
    deadline: Timestamp,
) -> Result<Option<Finding>, Failure> {
    let id = provider.id;
    let name = format!("provider {id}");
    let url = provider
        .service_url
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    Ok(
        match Curio::new(&app.http(deadline)?, provider).ping().await {
            Ok(Ping::Well) => None,
            Ok(Ping::Alerting) => {
                let detail =
                    "its ping answers HTTP 503, as Curio's does after any alert of its own";
                Some(Finding::problem(
                    &name,
                    Severity::Warning,
                    detail,
                    "Nothing, unless history shows that its runs fail",
                ))
            }
            Err(failure) if failure.fault() != Fault::Provider => Some(Finding::problem(
                &name,
                Severity::Warning,
                failure,
                "Try again in five minutes",
            )),
            Err(failure) => {
                let fix = format!(
                    "Tell its operator that {url} fails, or leave it out with: block --provider {id}"
                );
                Some(Finding::problem(&name, Severity::Failed, failure, fix))
            }
        },
    )
}

async fn reachability(
    app: &App,
    providers: &[&Provider],
    registered: usize,
    deadline: Timestamp,
) -> Result<Vec<Finding>, Failure> {
    let pings: Vec<_> = providers
        .iter()
        .map(|provider| ping(app, provider, deadline))
        .collect();
    let problems: Vec<_> = stream::iter(pings)
        .buffered(PINGS_AT_ONCE)
        .try_collect()
        .await?;
    let problems: Vec<_> = problems.into_iter().flatten().collect();

    let count = providers.len();
    let up = count
        - problems
            .iter()
            .filter(|check| check.verdict == Severity::Failed)
            .count();
    let detail =
        format!("{count} of {registered} registered providers get jobs, and {up} of those answer");
    let summary = match count {
        0 => Finding::problem(
            "providers",
            Severity::Failed,
            detail,
            "Check USE_ONLY_APPROVED_PROVIDERS and the blocklists",
        ),
        _ => Finding::ok("providers", detail),
    };
    Ok([summary].into_iter().chain(problems).collect())
}
