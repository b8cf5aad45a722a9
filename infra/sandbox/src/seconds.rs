//! A duration in the control API's JSON: a number of seconds, or `"never"` for [`Duration::MAX`].

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serializer, de::Error};
use serde_json::Value;

pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    if *duration == Duration::MAX {
        serializer.serialize_str("never")
    } else if duration.subsec_nanos() == 0 {
        serializer.serialize_u64(duration.as_secs())
    } else {
        serializer.serialize_f64(duration.as_secs_f64())
    }
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let value = Value::deserialize(deserializer)?;
    if value == "never" {
        return Ok(Duration::MAX);
    }
    let invalid = || Error::custom("expected a number of seconds or \"never\"");
    let seconds = value.as_f64().ok_or_else(invalid)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| invalid())
}
