//! Control of requests: intercepting them, and reading what was logged and counted.

use std::sync::Arc;

use crate::{
    fault::Fault,
    http::{RequestInfo, Target},
    sandbox::Sandbox,
};

impl Sandbox {
    /// Shows every request to `interceptor` before it is served, in place of any earlier one.
    ///
    /// It may call the control API. If it owns a clone of the sandbox, that keeps the servers
    /// running until [`Sandbox::stop_intercepting`].
    pub fn intercept(
        &self,
        interceptor: impl Fn(&RequestInfo) -> Option<Fault> + Send + Sync + 'static,
    ) {
        self.shared.traffic.lock().interceptor = Some(Arc::new(interceptor));
    }

    /// Serves every request faithfully again.
    pub fn stop_intercepting(&self) {
        self.shared.traffic.lock().interceptor = None;
    }

    /// The requests since the log was cleared, oldest first: at most the last 10,000, or 32 MiB of
    /// them.
    pub fn requests(&self) -> Vec<RequestInfo> {
        self.shared.traffic.lock().log.iter().cloned().collect()
    }

    /// How many requests `target` has had since the log was cleared, including those that it no
    /// longer holds.
    pub fn request_count(&self, target: Target) -> u64 {
        self.shared.traffic.lock().count(target)
    }

    /// How many requests the node's rate limit has answered with 429 since the log was cleared.
    pub fn refused_requests(&self) -> usize {
        self.shared.traffic.lock().refusals
    }

    /// How often `eth_call` has run the function with this selector since the log was cleared, in
    /// multicalls too.
    pub fn contract_calls(&self, selector: [u8; 4]) -> usize {
        let traffic = self.shared.traffic.lock();
        traffic.contract_calls.get(&selector).copied().unwrap_or(0)
    }

    /// Empties the log and resets the counts.
    pub fn clear_requests(&self) {
        self.shared.traffic.lock().clear();
    }
}
