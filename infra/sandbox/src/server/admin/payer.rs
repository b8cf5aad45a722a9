//! `/sandbox/payer`: the payer's money, its approval of FWSS, and its session key.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use alloy::primitives::U256;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json};
use slotkeeper_domain::money::Usdfc;

use super::fields::Fields;
use crate::{
    contracts::{Approval, Permission},
    http::Reply,
    options::Key,
    sandbox::Sandbox,
};

const APPROVAL_FIELDS: [&str; 4] = [
    "approved",
    "rateAllowance",
    "lockupAllowance",
    "maxLockupPeriod",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payer {
    available_funds: Tokens,
    fil: Tokens,
    approved: bool,
    rate_allowance: Tokens,
    lockup_allowance: Tokens,
    max_lockup_period: u64,
    /// For how many more seconds it has each permission.
    session_key: BTreeMap<Permission, u32>,
}

/// USDFC or FIL, which both have 18 decimals. It is a string, since a JSON number cannot hold that
/// many.
struct Tokens(U256);

pub fn show(sandbox: &Sandbox) -> Value {
    json!(read(sandbox))
}

/// Touches only what `fields` names: setting the funds, even to what they are, also pays off a
/// debt.
pub fn change(sandbox: &Sandbox, fields: &Fields) -> Reply<Value> {
    let mut payer = read(sandbox);
    fields.apply(&mut payer)?;
    if fields.has("fil") {
        sandbox.set_fil_balance(payer.fil.0);
    }
    if APPROVAL_FIELDS.iter().any(|name| fields.has(name)) {
        sandbox.set_approval(Approval {
            approved: payer.approved,
            rate_allowance: payer.rate_allowance.0,
            lockup_allowance: payer.lockup_allowance.0,
            max_lockup_period: U256::from(payer.max_lockup_period),
        });
    }
    if fields.has("sessionKey") {
        let now = UNIX_EPOCH + sandbox.world().now;
        for (permission, seconds) in payer.session_key {
            match seconds {
                0 => sandbox.revoke(&[permission]),
                _ => sandbox.grant(&[permission], now + Duration::from_secs(seconds.into())),
            }
        }
    }
    // Last, since each change mines a block, and each block costs the payer.
    if fields.has("availableFunds") {
        sandbox.set_available_funds(Usdfc(payer.available_funds.0));
    }
    Ok(show(sandbox))
}

fn read(sandbox: &Sandbox) -> Payer {
    let account = sandbox.account();
    let world = sandbox.world();
    let state = world.chain.state();
    let seconds_left = |permission: Permission| {
        let expiry = state.expiry(
            sandbox.payer(),
            sandbox.signer(Key::Session).address(),
            permission.type_hash(),
        );
        expiry
            .saturating_sub(U256::from(world.now.as_secs()))
            .saturating_to()
    };
    Payer {
        available_funds: Tokens(account.available()),
        fil: Tokens(state.wallet(sandbox.payer()).fil),
        approved: account.approval.approved,
        rate_allowance: Tokens(account.approval.rate_allowance),
        lockup_allowance: Tokens(account.approval.lockup_allowance),
        max_lockup_period: account.approval.max_lockup_period.saturating_to(),
        session_key: Permission::ALL
            .map(|permission| (permission, seconds_left(permission)))
            .into(),
    }
}

impl Serialize for Tokens {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            U256::MAX => serializer.serialize_str("max"),
            amount => Usdfc(amount).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if value == "max" {
            return Ok(Self(U256::MAX));
        }
        let amount = Usdfc::deserialize(&value).map(|amount| Self(amount.0));
        amount
            .map_err(|_| Error::custom("expected an amount in quotes, such as \"0.5\", or \"max\""))
    }
}
