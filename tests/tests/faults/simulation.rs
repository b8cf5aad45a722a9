//! What every seeded simulation shares: its seeds, and random faults in its requests.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    panic::AssertUnwindSafe,
};

use futures::FutureExt;
use slotkeeper_tests::{Injection, World};

use crate::matrix::numbering;

/// Runs `simulate` for each of the seeds in `SEEDS` (`7` or `0..1000`), or else in `usual`.
pub async fn for_each_seed(usual: Range<u64>, simulate: impl AsyncFn(u64)) {
    let parse = |text: &str| text.parse::<u64>().expect("SEEDS is a number or a range");
    let seeds = std::env::var("SEEDS").map_or(usual, |seeds| match seeds.split_once("..") {
        Some((first, end)) => parse(first)..parse(end),
        None => parse(&seeds)..parse(&seeds) + 1,
    });
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    for seed in seeds.clone() {
        // This seeds the jitter of the product's retries too.
        fastrand::seed(seed);
        if AssertUnwindSafe(simulate(seed))
            .catch_unwind()
            .await
            .is_err()
        {
            panic!(
                "seed {seed} fails. Replay it with:\n\
                 SEEDS={seed} cargo test --workspace --test faults {test}"
            );
        }
    }
    println!("{test}: seeds {seeds:?} pass");
}

/// From now on spoils about `per_mille` in a thousand requests, with one of `injections`.
///
/// The choice follows from `salt` and a request's position, so it does not depend on how requests
/// interleave. Some faults outlast the client's retries.
pub fn spoil_at_random(world: &World, salt: u64, per_mille: u64, injections: &'static [Injection]) {
    let mut position_of = numbering();
    let mut lasting = None;
    world.inject(move |call| {
        let mut hasher = DefaultHasher::new();
        (salt, position_of(call)).hash(&mut hasher);
        if let Some((fingerprint, injection, left @ 1..)) = &mut lasting
            && *fingerprint == call.fingerprint
        {
            *left -= 1;
            return Some(Injection::clone(injection));
        }
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let injection = random
            .choice(injections)
            .filter(|_| random.u64(..1_000) < per_mille)?
            .clone();
        if matches!(
            injection,
            Injection::Fail | Injection::LoseAnswer | Injection::Busy
        ) && random.bool()
        {
            lasting = Some((call.fingerprint, injection.clone(), 3));
        }
        Some(injection)
    });
}
