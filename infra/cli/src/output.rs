//! Writing results to standard output, as text for people or as JSON for scripts.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints `answer` as JSON, or as the text that `render` makes of it.
    pub fn print<T: Serialize>(self, answer: &T, render: impl Fn(&T) -> String) -> Result<()> {
        match self {
            Self::Text => print(&render(answer)),
            Self::Json => print(&serde_json::to_string_pretty(answer)?),
        }
    }
}

/// Prints `text` and one line break. Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{}", text.trim_end())?;
    Ok(())
}
