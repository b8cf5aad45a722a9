//! A command's errors as the CLI reports them, whichever stack they come from.

use anyhow::{Error, anyhow};
use slotkeeper_aws::functions::FunctionError;
use slotkeeper_console::{BAD_REQUEST, CommandError};
use slotkeeper_domain::failure::Fault;

use crate::usage::Usage;

/// The `errorType` with which Lambda reports a failure of the node.
const RPC_FAULT: &str = "rpc_fault";

pub fn from_command(error: CommandError) -> Error {
    match error {
        CommandError::BadRequest(why) => Usage(why).into(),
        CommandError::Failed(failure) if failure.fault() == Fault::Rpc => {
            node_error(&failure.message)
        }
        CommandError::Failed(failure) => anyhow!(failure.message),
    }
}

pub fn from_function(error: FunctionError) -> Error {
    match error.error_type.as_str() {
        BAD_REQUEST => Usage(error.error_message).into(),
        RPC_FAULT => node_error(&error.error_message),
        _ => anyhow!(error.error_message),
    }
}

fn node_error(message: &str) -> Error {
    anyhow!("{message}\nCheck RPC_URL and NETWORK; `doctor` says more.")
}
