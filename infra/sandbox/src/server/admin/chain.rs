//! `/sandbox/chain`: whether providers prove, and which functions an upgrade has removed from the
//! contracts. A `POST` changes only the fields that it names.

use alloy::primitives::Selector;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::Fields;
use crate::{http::Reply, sandbox::Sandbox};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChainSettings {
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

fn read(sandbox: &Sandbox) -> ChainSettings {
    let world = sandbox.world();
    let removed = &world.chain.state().removed_functions;
    ChainSettings {
        proving: world.proving,
        removed_functions: removed.iter().map(Selector::from).collect(),
    }
}
