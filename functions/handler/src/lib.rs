//! The handler: runs one job for one provider, from the queue or from the AWS console.
//!
//! Each module uses only those below it in this list:
//!
//! | Module | Holds |
//! |---|---|
//! | `events` | Lambda's edge: from an event to a job, and from its record to an answer |
//! | `lifecycle` | What every run goes through: the lease, the guards and the record |
//! | `jobs` | One folder for each job, and the list of them |
//! | `checks` | What the jobs that check a provider share: scoring, IPNI and Deal rows |
//! | `paid` | What paid actions share: intents, caps, and confirming on chain |
//! | `slots` | Reading a provider's slots, probing their sets, and saving what was found |
//! | `run` | What a job has to work with: clients, state, time, and ways to wait |

mod checks;
mod events;
mod jobs;
mod lifecycle;
mod paid;
mod run;
mod slots;

pub use self::events::handle;
