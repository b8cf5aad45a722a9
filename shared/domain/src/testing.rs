//! What the tests of several modules share.

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};

/// Makes a property test try the same cases every time, and write no files.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(314),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The time that lies `seconds` after midnight UTC on 4 January 2027.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_799_020_800 + seconds).unwrap()
}
