//! A `POST` of some of the fields that a `GET` of the same route shows.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::server::{Refusal, Reply};

pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn parse(body: &[u8]) -> Reply<Self> {
        let fields = serde_json::from_slice(body);
        fields.map(Self).map_err(|error| {
            Refusal::bad_request(format!("the body must be a JSON object: {error}"))
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Changes all the fields, or none. It returns the whole of `target` as JSON.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, target: &mut T) -> Reply<Value> {
        let mut whole = json!(target);
        self.check_names(&whole)?;
        let mut changed = None;
        // One at a time, since serde does not say which field it could not read.
        for (name, value) in &self.0 {
            whole[name] = value.clone();
            changed = Some(
                T::deserialize(&whole)
                    .map_err(|error| Refusal::bad_request(format!("{name}: {error}")))?,
            );
        }
        if let Some(changed) = changed {
            *target = changed;
        }
        Ok(json!(target))
    }

    fn check_names(&self, whole: &Value) -> Reply<()> {
        let known: Vec<_> = whole
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str)
            .collect();
        let unknown: Vec<_> = self
            .0
            .keys()
            .map(String::as_str)
            .filter(|name| !known.contains(name))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        Err(Refusal::bad_request(format!(
            "unknown: {}. The fields are {}",
            unknown.join(", "),
            known.join(", ")
        )))
    }
}
