//! Logs as one line of JSON each, with dealbot's event names in the field `event`.

use tracing::Level;
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, MakeWriter},
    prelude::*,
};

/// Sends this process's logs to `writer`. Libraries are left out, since theirs may quote a URL with
/// its token.
pub fn init(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let lines = fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_writer(writer);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("slotkeeper", Level::INFO))
        .init();
}
