//! What the product holds against providers, as an operator sees it.

use slotkeeper_domain::{failure::Fault, ids::ProviderId};

use super::World;

impl World {
    /// How many storage and retrieval checks `status` counts for a provider, and how many of them as failed.
    pub async fn samples(&self, provider: u64) -> (u64, u64) {
        let status = self.status().await;
        let listed = status
            .providers
            .iter()
            .find(|listed| listed.id == ProviderId(provider));
        let scores = listed
            .map(|listed| [listed.approval.storage, listed.approval.retrieval])
            .into_iter()
            .flatten();
        scores.fold((0, 0), |(samples, failures), score| {
            (samples + score.samples, failures + score.failures)
        })
    }

    /// Checks that no run, Deal row or score puts anything down to the provider.
    pub async fn assert_not_blamed(&self, provider: u64) {
        let address = self.sandbox.provider(ProviderId(provider)).address;
        let runs = self
            .app
            .table
            .runs(Some(address), 1_000, None)
            .await
            .expect("the table answers")
            .rows;
        for run in runs {
            assert_ne!(run.report.fault, Some(Fault::Provider), "{run:#?}");
        }
        for deal in self
            .app
            .table
            .deals(Some(address), None, 1_000, None)
            .await
            .expect("the table answers")
            .rows
        {
            assert_ne!(deal.fault, Some(Fault::Provider), "{deal:#?}");
        }
        assert_eq!(
            self.samples(provider).await.1,
            0,
            "provider {provider} has a failed sample"
        );
    }
}
