//! The decisions of slotkeeper, apart from the code that carries them out.
//!
//! Nothing here does I/O, reads a clock or knows AWS: callers pass in what they saw and get back
//! what to do. Many of the types are stored in the table, so their serialised names must not
//! change.
//!
//! Four terms come up everywhere. The *payer* is the wallet that pays for storage. A *set* is one
//! of its data sets at a storage provider. *FWSS* is the FilecoinWarmStorageService contract, which
//! bills for sets. A *slot* is a numbered place at a provider that should always hold one live set.

pub mod checks;
pub mod failure;
pub mod fleet;
pub mod ids;
pub mod index;
pub mod job;
pub mod money;
pub mod natural_key;
pub mod runs;
pub mod settings;
pub mod slots;
#[cfg(test)]
mod testing;
pub mod text;
pub mod time;
