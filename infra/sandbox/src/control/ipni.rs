//! Control of the IPNI indexer. A change of its behaviour never alters what it has already done.

use slotkeeper_domain::ids::ProviderId;

use crate::{ipni::Ipni, sandbox::Sandbox};

impl Sandbox {
    /// Changes how the indexer behaves. What it has ingested stays listed.
    pub fn configure_ipni<T>(&self, change: impl FnOnce(&mut Ipni) -> T) -> T {
        let world = &mut *self.world();
        world.visit_daemons(|daemon| daemon.record_ingested());
        // A longer memory must not bring back a miss that it had forgotten.
        world.indexer.forget_old_misses(world.now);
        change(&mut world.indexer.behaviour)
    }

    /// Has the indexer stop listing what it has listed for a provider so far. The provider still
    /// reports `synced`.
    pub fn withdraw_advertisements(&self, id: ProviderId) {
        self.world().daemon(id).withdraw_advertisements();
    }
}
