//! Reads which failures the product has attributed to a provider, as an operator sees them.

use slotkeeper_domain::{failure::Fault, ids::ProviderId};

use super::World;

impl World {
    /// How many storage and retrieval checks `status` counts for a provider, and how many of them
    /// it counts as failed.
    pub async fn samples(&self, provider: u64) -> (u64, u64) {
        let status = self.status().await;
        let registry_is_unread = status.providers.is_empty() && status.set_aside.is_empty();
        if registry_is_unread {
            return (0, 0);
        }
        let id = ProviderId(provider);
        let listed = status.providers.iter().find(|listed| listed.id == id);
        let listed = listed.expect("`status` lists the provider");
        let storage = &listed.approval.storage;
        let retrieval = &listed.approval.retrieval;
        let samples = storage.samples + retrieval.samples;
        let failures = storage.failures + retrieval.failures;
        (samples, failures)
    }

    /// Checks that no run, Deal row or score attributes a failure to the provider.
    pub async fn assert_not_blamed(&self, provider: u64) {
        let address = self.sandbox.provider(ProviderId(provider)).address;
        let table = &self.app.table;
        let runs = table.runs(Some(address), 1_000, None).await;
        for run in runs.expect("the table answers").rows {
            assert_ne!(run.report.fault, Some(Fault::Provider), "{run:#?}");
        }
        let deals = table.deals(Some(address), None, 1_000, None).await;
        for deal in deals.expect("the table answers").rows {
            assert_ne!(deal.fault, Some(Fault::Provider), "{deal:#?}");
        }
        let (_, failures) = self.samples(provider).await;
        assert_eq!(failures, 0, "provider {provider} has a failed sample");
    }
}
