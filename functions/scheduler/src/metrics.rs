//! The metrics that the alarms watch.
//!
//! A metric is billed while it has data, so most are emitted only while something is wrong.
//! `slots_overdue` goes out on every tick, and its absence raises the alarm for a silent scheduler.

use slotkeeper_domain::{
    index::{Cursor, Position},
    runs::health::Health,
    time::{self, DAY},
};
use slotkeeper_runtime::App;

/// A session key's remaining days are a metric only below this.
const SESSION_KEY_WATCH_DAYS: f64 = 30.0;

/// Emits what the last upkeep found out about the slots, the funds and the session key.
pub fn emit_health(app: &App, health: &Health) {
    let now = app.now();
    let gauges = &health.gauges;
    let mut values = vec![("slots_overdue", gauges.overdue_slots as f64)];

    if let Some(account) = &health.account
        && let Some(days) = account.runway_days(app.settings.network.epoch)
    {
        values.push(("runway_days", days));
    }
    if let Some(session) = &health.session {
        let expiry = session.lapses(&app.settings.permissions());
        let days = time::between(now, expiry).div_duration_f64(DAY);
        if days < SESSION_KEY_WATCH_DAYS {
            values.push(("session_key_days", days));
        }
    }
    let counts = [
        ("surplus_sets", gauges.surplus_sets),
        ("providers_capped", gauges.capped_providers),
        ("providers_losing_sets", gauges.losing_providers),
    ];
    for (name, count) in counts {
        if count > 0 {
            values.push((name, count as f64));
        }
    }
    app.metrics.emit(now, &[], &values);
}

/// Emits the index's lag. The scheduler does it, so the alarm also notices an indexer that does not
/// run.
pub fn emit_index_lag(app: &App, cursor: &Cursor) {
    let now = app.now();
    if let Some(lag) = cursor.position(now).lag_seconds
        && lag > Position::TOLERATED_LAG_SECONDS
    {
        app.metrics
            .emit(now, &[], &[("index_lag_seconds", lag as f64)]);
    }
}
