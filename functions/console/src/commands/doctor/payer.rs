//! The checks of the payer's key, funds and approval.
//!
//! Only the payer can fix these, so a finding carries the transactions for it to send.

use slotkeeper_domain::{
    failure::Failure,
    money::account::{Account, Session},
    time::{self, DAY},
};
use slotkeeper_filecoin::{car::Seed, chain::Chain, keys::KeyIdentity};
use slotkeeper_reports::doctor::Finding;
use slotkeeper_runtime::App;

/// Funds or a permission that last for fewer days than this get a warning, as they raise an alarm.
const NOTICE_DAYS: u32 = 14;
/// For how long the suggested call renews a session key.
const RENEWAL_DAYS: u32 = 90;

/// Checks that there is a key, and that it may sign all that the enabled jobs need.
pub fn check_key(
    app: &App,
    chain: &Chain,
    identity: Result<KeyIdentity, Failure>,
    session: Option<Session>,
) -> Finding {
    match (identity, session) {
        (Ok(identity), Some(session)) => check_session_key(app, chain, identity, session),
        (Ok(_), None) => Finding::ok("key", "the payer's own key"),
        (Err(failure), _) => {
            let fix = "Set SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY. \
                       On AWS, put the key in the stack's key secret";
            Finding::failed("key", failure, fix)
        }
    }
}

fn check_session_key(app: &App, chain: &Chain, identity: KeyIdentity, session: Session) -> Finding {
    let needed = app.settings.permissions();
    let now = app.now();
    let fix =
        format!("From the payer, send this call, which authorises the key for {RENEWAL_DAYS} days");
    let renewal = vec![chain.login(session.signer, now + DAY * RENEWAL_DAYS)];

    if let Err(missing) = session.allows(&needed, now) {
        if !identity.has_wallet_key {
            return Finding::failed("key", missing, fix).with_calls(renewal);
        }
        let detail = format!("{missing}, so the payer's own key signs");
        return Finding::warning("key", detail, fix).with_calls(renewal);
    }
    if let Err(missing) = session.allows(&needed, now + DAY * NOTICE_DAYS) {
        let detail = format!("within {NOTICE_DAYS} days, {missing}");
        return Finding::warning("key", detail, fix).with_calls(renewal);
    }
    let until = time::in_words(session.lapses(&needed));
    let detail = format!("the session key {} may sign until {until}", session.signer);
    Finding::ok("key", detail)
}

/// Checks that the deposit pays for one more set, and does not run out soon.
pub fn check_funds(app: &App, chain: &Chain, account: &Account, provider_count: usize) -> Finding {
    let leaves = Seed::get().piece_cid.leaves();
    let runway = account.runway_days(app.settings.network.epoch);
    let available = account.available;
    let summary = match runway {
        Some(days) => format!("{available} is available, which lasts {days:.0} days"),
        None => format!("{available} is available"),
    };
    let has_funds = account.has_funds(account.prices.to_create(leaves));
    let runs_out_soon = runway.is_some_and(|days| days < NOTICE_DAYS.into());
    if has_funds.is_ok() && !runs_out_soon {
        return Finding::ok("funds", summary);
    }

    let slots = provider_count * app.settings.slot_count as usize;
    let amount = account.deposit_for(slots, leaves);
    let fix = format!(
        "From the payer, deposit {amount} with these calls. \
         That fills every slot and pays for 90 days"
    );
    let finding = match has_funds {
        Ok(()) => Finding::warning("funds", summary, fix),
        Err(shortfall) => Finding::failed("funds", shortfall, fix),
    };
    finding.with_calls(chain.deposit(amount))
}

/// Checks that FWSS, the storage service's contract, may spend enough for one more set.
pub fn check_approval(chain: &Chain, account: &Account) -> Finding {
    let leaves = Seed::get().piece_cid.leaves();
    match account.has_approval(account.prices.to_create(leaves)) {
        Ok(()) => Finding::ok("approval", "FWSS may spend the deposit"),
        Err(shortfall) => {
            let call = chain.approve_fwss(account.prices.lockup_period);
            let fix = "From the payer, send this call";
            Finding::failed("approval", shortfall, fix).with_calls(vec![call])
        }
    }
}
