//! `pause`, `resume`, `block` and `unblock`, which set and lift holds.
//!
//! A pause delays work. A block gives up on a provider, whose sets then count as surplus.

use alloy_primitives::Address;
use clap::Args;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::Failure,
    fleet::{
        controls::{Controls, Hold, HoldKind, Target},
        provider::ProviderRef,
    },
    job::JobType,
    money::Usdfc,
    runs::health::Health,
};
use slotkeeper_reports::holds::Holds;
use slotkeeper_runtime::App;
use tracing::info;

use crate::{arguments, error::CommandError, request::Request};

const MAX_TEXT_BYTES: usize = 250;

/// What a pause or block applies to.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetArgs {
    /// Only this provider
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// Only this job type
    #[arg(long, value_name = "TYPE", value_parser = arguments::job_type(), ignore_case = true)]
    pub job: Option<JobType>,
}

/// A new pause or block.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct HoldArgs {
    /// What it applies to.
    #[command(flatten)]
    #[serde(flatten)]
    pub target: TargetArgs,
    /// Why, for whoever sees it next
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Who is setting it
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
}

pub(super) async fn set(
    request: &Request<'_>,
    kind: HoldKind,
    args: HoldArgs,
) -> Result<Holds, CommandError> {
    check_args(kind, &args)?;
    let app = request.app;
    let hold = Hold {
        target: target(request, kind, args.target).await?,
        reason: args.reason,
        by: args.by,
        at: app.now(),
    };
    let set_hold = |controls: &mut Controls| controls.set(hold.clone());
    let controls = app.table.modify(set_hold).await?;
    info!(event = "hold_set", "{hold}");

    let still_billed = match kind {
        HoldKind::Blocked => monthly_cost(app, hold.target.provider).await?,
        HoldKind::Paused => None,
    };
    Ok(Holds {
        holds: controls.holds,
        still_billed,
    })
}

pub(super) async fn lift(
    request: &Request<'_>,
    kind: HoldKind,
    args: TargetArgs,
) -> Result<Holds, CommandError> {
    let target = target(request, kind, args).await?;
    let lift_holds = |controls: &mut Controls| {
        controls.lift(target);
        Ok(())
    };
    let controls = request.app.table.modify(lift_holds).await?;
    info!(event = "hold_lifted", "{target} is no longer {kind}");
    Ok(Holds {
        holds: controls.holds,
        still_billed: None,
    })
}

fn check_args(kind: HoldKind, args: &HoldArgs) -> Result<(), CommandError> {
    if kind == HoldKind::Blocked && args.target.provider.is_none() {
        let why = "block needs a provider; pause stops everything";
        return Err(CommandError::bad_request(why));
    }
    let mut texts = args.reason.iter().chain(&args.by);
    if texts.any(|text| text.len() > MAX_TEXT_BYTES) {
        let why = format!("reason and by can each have {MAX_TEXT_BYTES} bytes");
        return Err(CommandError::bad_request(why));
    }
    Ok(())
}

async fn target(
    request: &Request<'_>,
    kind: HoldKind,
    args: TargetArgs,
) -> Result<Target, CommandError> {
    Ok(Target {
        kind,
        job_type: args.job,
        provider: request.provider_address(args.provider).await?,
    })
}

/// What the provider's sets cost each month, unless the prices have yet to be read.
async fn monthly_cost(app: &App, provider: Option<Address>) -> Result<Option<Usdfc>, Failure> {
    let health: Option<Health> = app.table.single().await?;
    let Some(account) = health.and_then(|health| health.account) else {
        return Ok(None);
    };
    let sets = app.table.wallet_sets(provider).await?;
    let costs = sets.iter().map(|set| account.prices.monthly(set.leaves));
    Ok(Some(costs.sum()))
}
