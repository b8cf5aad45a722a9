//! A wrapper that keeps keys and tokens out of logs and messages.
//!
//! It has no `Display` and no `Serialize`, and its `Debug` hides the value, so a struct that holds
//! one can be logged whole.

use std::fmt;

/// A value that formatting never shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret<T>(T);

impl<T> Secret<T> {
    /// Hides `value`.
    pub fn new(value: T) -> Self {
        Self(value)
    }

    /// The value, for the code that must use it.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}
