//! How each provider stands against the three criteria for approval.

use slotkeeper_domain::checks::approval::Score;
use slotkeeper_reports::status::ProviderStatus;

use super::text::{or_dash, table};

/// A table of every provider's scores, once any provider has something to be judged by.
pub fn approval(providers: &[ProviderStatus]) -> Option<String> {
    if !providers.iter().any(has_samples) {
        return None;
    }
    let header = [
        "provider",
        "storage",
        "retrieval",
        "challenges",
        "periods overdue",
        "days until 500",
    ];
    let rows = table(header, providers.iter().map(provider_row), "");
    Some(format!(
        "Approval criteria, as failures/samples of this payer's sets only:\n{rows}"
    ))
}

fn has_samples(provider: &ProviderStatus) -> bool {
    let scores = &provider.approval;
    let samples = scores.storage.samples + scores.retrieval.samples + scores.proving.samples;
    samples > 0 || provider.proving.periods_overdue > 0
}

fn provider_row(provider: &ProviderStatus) -> [String; 6] {
    let proving = &provider.proving;
    let days = proving.days_until_enough.map(|days| format!("{days:.1}"));
    [
        provider.id.to_string(),
        score(provider.approval.storage),
        score(provider.approval.retrieval),
        score(provider.approval.proving),
        proving.periods_overdue.to_string(),
        or_dash(days),
    ]
}

fn score(score: Score) -> String {
    format!("{}/{} {}", score.failures, score.samples, score.verdict)
}
