//! CloudWatch metrics in the embedded metric format: one line of JSON, which Lambda takes from
//! standard output.
//!
//! Each distinct set of dimension values is a billed metric, so none is a provider, a slot or free
//! text.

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

    /// Emits `values` under `dimensions`. A name that ends in `_seconds` or `_total` gets that
    /// unit.
    pub fn emit(
        &self,
        at: Timestamp,
        dimensions: &[(&str, &dyn ToString)],
        values: &[(&str, f64)],
    ) {
        let mut line = Map::new();
        line.insert("network".to_owned(), json!(self.network.to_string()));
        for &(name, value) in dimensions {
            line.insert(name.to_owned(), json!(value.to_string()));
        }
        let dimension_names: Vec<_> = line.keys().cloned().collect();

        let mut definitions = Vec::new();
        for &(name, value) in values {
            line.insert(name.to_owned(), json!(value));
            definitions.push(json!({"Name": name, "Unit": unit_of(name)}));
        }
        let directive = json!({
            "Namespace": self.namespace,
            "Dimensions": [dimension_names],
            "Metrics": definitions,
        });
        let metadata = json!({"Timestamp": at.as_millisecond(), "CloudWatchMetrics": [directive]});
        line.insert("_aws".to_owned(), metadata);
        (self.sink)(&Value::Object(line).to_string());
    }
}

fn unit_of(metric: &str) -> &'static str {
    match metric.rsplit('_').next() {
        Some("seconds") => "Seconds",
        Some("total") => "Count",
        _ => "None",
    }
}
