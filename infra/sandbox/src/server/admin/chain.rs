//! `/sandbox/chain`: whether providers prove, and which functions the contracts have lost.

use alloy::primitives::Selector;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fields;
use crate::{Sandbox, server::Reply};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chain {
    proving: bool,
    removed_functions: Vec<Selector>,
}

pub fn show(sandbox: &Sandbox) -> Value {
    json!(read(sandbox))
}

pub fn change(sandbox: &Sandbox, fields: &Fields) -> Reply<Value> {
    let mut chain = read(sandbox);
    fields.apply(&mut chain)?;
    if fields.has("removedFunctions") {
        let selectors: Vec<_> = chain
            .removed_functions
            .iter()
            .map(|selector| selector.0)
            .collect();
        sandbox.edit(move |vm| vm.state.removed_functions = selectors.iter().copied().collect());
    }
    if fields.has("proving") {
        sandbox.set_proving(chain.proving);
    }
    Ok(show(sandbox))
}

fn read(sandbox: &Sandbox) -> Chain {
    let world = sandbox.world();
    let removed_functions = world
        .chain
        .state()
        .removed_functions
        .iter()
        .map(Selector::from)
        .collect();
    Chain {
        proving: world.proving,
        removed_functions,
    }
}
