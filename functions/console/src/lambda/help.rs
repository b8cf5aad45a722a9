//! The list of commands, for someone who invokes the function from the AWS console.
//!
//! The descriptions are those of the CLI's `--help`, so the two cannot differ.

use clap::Subcommand;
use serde::Serialize;
use serde_json::Value;

use crate::commands::{Command, EXAMPLES};

#[derive(Serialize)]
pub struct Help {
    help: &'static str,
    commands: Vec<CommandHelp>,
}

#[derive(Serialize)]
struct CommandHelp {
    does: Option<String>,
    example: Value,
}

pub fn help() -> Help {
    let definitions = Command::augment_subcommands(clap::Command::new("console"));
    let mut commands = Vec::new();
    for example in EXAMPLES {
        let example = serde_json::from_str(example).expect("the examples are JSON");
        let does = description(&definitions, &example);
        commands.push(CommandHelp { does, example });
    }
    Help {
        help: "Invoke this function with one of these events.",
        commands,
    }
}

fn description(definitions: &clap::Command, event: &Value) -> Option<String> {
    let mut definition = definitions.find_subcommand(event["command"].as_str()?)?;
    if let Some(action) = event["action"].as_str() {
        definition = definition.find_subcommand(action)?;
    }
    definition.get_about().map(ToString::to_string)
}
