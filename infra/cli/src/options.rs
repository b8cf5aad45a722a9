//! The options that every command takes, and the settings that they point to.

use std::{env, path::PathBuf};

use slotkeeper_domain::settings::{Layer, Loaded, Settings};

use crate::{env_file, output::Format, usage::Usage};

const HEADING: &str = "Global options";

#[derive(clap::Args)]
pub struct GlobalOptions {
    /// Read settings from this file. The environment overrides it
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    pub env_file: Option<PathBuf>,
    /// Keep the embedded table in this directory
    #[arg(long, global = true, value_name = "DIR", help_heading = HEADING)]
    #[arg(default_value = ".slotkeeper")]
    pub state: PathBuf,
    /// Work on this deployed stack, with the usual AWS credentials and region
    #[arg(long, global = true, value_name = "NAME", help_heading = HEADING)]
    #[arg(conflicts_with_all = ["env_file", "state"])]
    pub stack: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = HEADING)]
    json: bool,
    /// Log to standard error even when it is a terminal
    #[arg(long, short, global = true, help_heading = HEADING)]
    pub verbose: bool,
}

impl GlobalOptions {
    pub fn format(&self) -> Format {
        if self.json {
            Format::Json
        } else {
            Format::Text
        }
    }

    /// The settings in the env file and the process's environment, which overrides the file.
    pub fn settings(&self) -> Result<Loaded, Usage> {
        if self.stack.is_some() {
            let message = "this command works on local settings, and not with --stack";
            return Err(Usage::new(message));
        }
        let mut layers = Vec::new();
        if let Some(path) = &self.env_file {
            let file = env_file::read(path).map_err(|error| Usage(format!("{error:#}")))?;
            layers.push(file);
        }
        layers.push(environment());

        let hint = match self.env_file {
            Some(_) => "",
            None => "\nGive the settings with --env-file, or a deployed stack with --stack.",
        };
        Settings::load(&layers).map_err(|problems| Usage(format!("{problems}{hint}")))
    }
}

/// The process's environment, without the variables that are not Unicode.
fn environment() -> Layer {
    let values = env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let value = value.into_string().ok()?;
        Some((name, value))
    });
    Layer {
        name: "the environment".to_owned(),
        values: values.collect(),
        strict: false,
    }
}
