//! CloudWatch metrics in the embedded metric format: one line of JSON, which Lambda takes from standard output.
//!
//! Each distinct set of dimension values is a billed metric, so none is a provider, a slot or free text.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use slotkeeper_domain::{settings::NetworkName, time::Timestamp};

/// Where the lines go.
pub type Sink = Arc<dyn Fn(&str) + Send + Sync>;

/// Emits metrics for one stack.
#[derive(Clone)]
pub struct Metrics {
    namespace: String,
    network: NetworkName,
    sink: Sink,
}

impl Metrics {
    /// Metrics under `namespace`, each with the dimension `network`.
    pub fn new(namespace: String, network: NetworkName, sink: Sink) -> Self {
        Self {
            namespace,
            network,
            sink,
        }
    }

    /// Emits `values` under `dimensions`. A name that ends in `_seconds` or `_total` gets that unit.
    pub fn emit(
        &self,
        at: Timestamp,
        dimensions: &[(&str, &dyn ToString)],
        values: &[(&str, f64)],
    ) {
        let mut line = Map::from_iter([("network".to_owned(), json!(self.network.to_string()))]);
        line.extend(
            dimensions
                .iter()
                .map(|&(name, value)| (name.to_owned(), json!(value.to_string()))),
        );
        let unit = |name: &str| match name.rsplit('_').next() {
            Some("seconds") => "Seconds",
            Some("total") => "Count",
            _ => "None",
        };
        let directive = json!({
            "Namespace": self.namespace,
            "Dimensions": [line.keys().collect::<Vec<_>>()],
            "Metrics": values.iter().map(|(name, _)| json!({"Name": name, "Unit": unit(name)})).collect::<Vec<_>>(),
        });
        line.extend(
            values
                .iter()
                .map(|&(name, value)| (name.to_owned(), json!(value))),
        );
        line.insert(
            "_aws".to_owned(),
            json!({"Timestamp": at.as_millisecond(), "CloudWatchMetrics": [directive]}),
        );
        (self.sink)(&Value::Object(line).to_string());
    }
}
