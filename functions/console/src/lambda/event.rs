//! Reading a command from a JSON event.

use clap::Subcommand;
use serde::Deserialize;
use serde_json::Value;

use crate::commands::Command;

/// CloudWatch adds this field to a dashboard widget's event.
const WIDGET_CONTEXT: &str = "widgetContext";

impl Command {
    /// Reads an event. A misspelt field is refused, since ignoring it could widen the command to
    /// every provider.
    pub fn from_event(event: &Value) -> Result<Self, String> {
        let command = Self::deserialize(event).map_err(|error| error.to_string())?;
        // serde cannot deny unknown fields together with `flatten`, so the known ones are found
        // by writing the command out again.
        let known = serde_json::to_value(&command).map_err(|error| error.to_string())?;
        for (name, _) in event.as_object().into_iter().flatten() {
            if known.get(name).is_none() && name != WIDGET_CONTEXT {
                return Err(format!("{} has no field {name:?}", known["command"]));
            }
        }
        Ok(command)
    }
}

/// Whether the event names a command that exists, whatever its other fields are.
pub fn names_command(event: &Value) -> bool {
    event["command"]
        .as_str()
        .is_some_and(Command::has_subcommand)
}
