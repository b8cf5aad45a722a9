//! The body of a `POST` to the control API: some of the fields that a `GET` of the same route
//! shows.
//!
//! An unknown field or a bad value is a 400 that names the field, and then nothing changes.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::http::{HttpError, Reply};

pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn parse(body: &[u8]) -> Reply<Self> {
        let fields = serde_json::from_slice(body);
        fields.map(Self).map_err(|error| {
            HttpError::bad_request(format!("the body must be a JSON object: {error}"))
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
            let parsed = T::deserialize(&whole)
                .map_err(|error| HttpError::bad_request(format!("{name}: {error}")))?;
            changed = Some(parsed);
        }
        if let Some(changed) = changed {
            *target = changed;
        }
        Ok(json!(target))
    }

    fn check_names(&self, whole: &Value) -> Reply<()> {
        let mut known = Vec::new();
        if let Some(object) = whole.as_object() {
            known.extend(object.keys().map(String::as_str));
        }
        let given = self.0.keys().map(String::as_str);
        let unknown: Vec<_> = given.filter(|name| !known.contains(name)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        Err(HttpError::bad_request(format!(
            "unknown: {}. The fields are {}",
            unknown.join(", "),
            known.join(", ")
        )))
    }
}
