//! `pause`, `resume`, `block` and `unblock`.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    fleet::controls::{Controls, Hold, HoldKind, Target},
    money::Usdfc,
    runs::health::Health,
};
use tracing::info;

use crate::{
    CommandError, Request,
    command::{HoldArgs, Reach},
};

const MAX_TEXT_BYTES: usize = 250;

/// What is in force after a change.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holds {
    /// Every pause and block.
    pub holds: Vec<Hold>,
    /// What the sets of a provider that was just blocked go on costing each month, until they are retired.
    pub still_billed: Option<Usdfc>,
}

pub(super) async fn set(
    request: &Request<'_>,
    kind: HoldKind,
    args: HoldArgs,
) -> Result<Holds, CommandError> {
    let (table, HoldArgs { reach, reason, by }) = (&request.app.table, args);
    if kind == HoldKind::Blocked && reach.provider.is_none() {
        return Err(CommandError::BadRequest(
            "block needs a provider; pause stops everything".to_owned(),
        ));
    }
    if [&reason, &by]
        .into_iter()
        .flatten()
        .any(|text| text.len() > MAX_TEXT_BYTES)
    {
        return Err(CommandError::BadRequest(format!(
            "reason and by can each have {MAX_TEXT_BYTES} bytes"
        )));
    }
    let hold = Hold {
        target: target(request, kind, reach).await?,
        reason,
        by,
        at: request.app.now(),
    };
    let controls = table
        .modify(|controls: &mut Controls| controls.set(hold.clone()))
        .await?;
    info!(event = "hold_set", "{hold}");

    let mut still_billed = None;
    if kind == HoldKind::Blocked
        && let Some(Health {
            account: Some(account),
            ..
        }) = table.single().await?
    {
        let sets = table.wallet_sets(hold.target.provider).await?;
        still_billed = Some(
            sets.iter()
                .map(|set| account.prices.monthly(set.leaves))
                .sum(),
        );
    }
    Ok(Holds {
        holds: controls.holds,
        still_billed,
    })
}

pub(super) async fn lift(
    request: &Request<'_>,
    kind: HoldKind,
    reach: Reach,
) -> Result<Holds, CommandError> {
    let target = target(request, kind, reach).await?;
    let lift = |controls: &mut Controls| {
        controls.lift(target);
        Ok(())
    };
    let controls = request.app.table.modify(lift).await?;
    info!(event = "hold_lifted", "{target} is no longer {kind}");
    Ok(Holds {
        holds: controls.holds,
        still_billed: None,
    })
}

async fn target(
    request: &Request<'_>,
    kind: HoldKind,
    reach: Reach,
) -> Result<Target, CommandError> {
    Ok(Target {
        kind,
        job_type: reach.job,
        provider: request.resolve(reach.provider).await?.map(|it| it.address),
    })
}
