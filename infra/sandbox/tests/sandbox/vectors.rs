//! Replays the session that was recorded on the real contracts, and compares the answers byte for
//! byte.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, UNIX_EPOCH},
};

use alloy::{
    hex,
    primitives::{Address, Bytes, U256},
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
};
use serde_json::{Value, json};
use slotkeeper_domain::{
    ids::{DataSetId, ProviderId},
    money::Usdfc,
};
use slotkeeper_filecoin::{
    contracts::{PdpVerifier, Registry, View},
    signing::{Authorizer, SigningKey},
};
use slotkeeper_sandbox::{
    Approval, CHAIN_ID, FwssVersion, Key, Options, Permission, Verifier,
    addresses::{FWSS, VERIFIER},
};

use crate::client::{Answer, Client, EPOCH, FIRST, Order, terminate, transaction, usdfc};

/// The recording's session key, which it names only among arguments.
const SESSION_KEY: &str = "3a6dfe5504d31ca8494395fa38052092973c02c2";

struct Replay {
    client: Client,
    /// The recording, with the sandbox's payer and session key in place of its own.
    recording: Value,
    checked: HashSet<String>,
    /// How far the sandbox's height is ahead of the recording's.
    lead: u64,
}

fn bytes(value: &Value) -> Bytes {
    value.as_str().unwrap().parse().unwrap()
}

impl Replay {
    async fn start() -> Self {
        let options = Options {
            providers: 20,
            fwss: FwssVersion::V1_3,
            ..Options::default()
        };
        let client = Client::start(options).await;
        let text = include_str!("../../../../tests/vectors/contract-responses.json");
        let original: Value = serde_json::from_str(text).unwrap();
        let payer: Address = original["payer"].as_str().unwrap().parse().unwrap();
        let text = text
            .replace(&hex::encode(payer), &hex::encode(client.payer()))
            .replace(
                SESSION_KEY,
                &hex::encode(client.signer(Key::Session).address()),
            );
        Self {
            client,
            recording: serde_json::from_str(&text).unwrap(),
            checked: HashSet::new(),
            lead: 0,
        }
    }

    fn entries(&self, section: &str, when: &str) -> Vec<Value> {
        let entries = self.recording[section].as_array().unwrap();
        let matching = entries.iter().filter(|entry| entry["when"] == when);
        matching.cloned().collect()
    }

    fn take(&mut self, section: &str, when: &str) -> Vec<Value> {
        self.checked.insert(format!("{section}: {when}"));
        self.entries(section, when)
    }

    fn recorded<C: SolCall>(&self, when: &str) -> C::Return {
        let call = self
            .entries("calls", when)
            .into_iter()
            .find(|call| bytes(&call["data"]).starts_with(&C::SELECTOR));
        C::abi_decode_returns(&bytes(&call.unwrap()["result"])).unwrap()
    }

    /// Makes the sandbox's head stand for the recording's block `height`.
    fn align(&mut self, height: u64) {
        self.lead = self.client.head().0 - height;
    }

    /// `output` as it was recorded, with the word that holds an epoch moved to the sandbox's
    /// heights.
    fn shifted(&self, name: &Value, output: &Value) -> Bytes {
        let epoch_words = HashMap::from([
            ("getPDPConfig", 3),
            ("accounts", 3),
            ("getAccountInfoIfSettled", 0),
            ("getDataSet", 8),
            ("PDPPaymentTerminated", 0),
        ]);
        let mut output = bytes(output).to_vec();
        if let Some(position) = epoch_words.get(name.as_str().unwrap()) {
            let word = &mut output[position * 32..][..32];
            let epoch = U256::from_be_slice(word);
            if !epoch.is_zero() {
                word.copy_from_slice(&(epoch + U256::from(self.lead)).to_be_bytes::<32>());
            }
        }
        output.into()
    }

    async fn check_calls(&mut self, moments: &[&str]) {
        for when in moments {
            for call in self.take("calls", when) {
                let params = json!([{ "to": call["to"], "data": call["data"] }, "latest"]);
                let expected = self.shifted(&call["function"], &call["result"]);
                assert_eq!(
                    self.client.rpc("eth_call", params).await,
                    Ok(expected),
                    "{when}: {}",
                    call["function"]
                );
            }
        }
    }

    async fn check_logs(&mut self, when: &str) {
        let receipt = self.take("receipts", when).remove(0);
        let shape = |log: &Value, data| (log["address"].clone(), log["topics"].clone(), data);
        let expected: Vec<_> = receipt["logs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|log| shape(log, self.shifted(&log["event"], &log["data"])))
            .collect();
        let logs = self.client.logs(self.client.head().0).await;
        let actual: Vec<_> = logs
            .iter()
            .map(|log| shape(&json!(log), log.data().data.clone()))
            .collect();
        assert_eq!(actual, expected, "{when}");
    }

    fn revert(&mut self, when: &str) -> Bytes {
        bytes(&self.take("reverts", when)[0]["revertData"])
    }

    /// Compares the selector and the last word. The words between hold the addresses of the
    /// recording's other payers.
    fn check_refusal(&mut self, when: &str, answer: &Answer, last_word: Option<Address>) {
        let expected = self.revert(when);
        answer.assert(500, &format!("revert reason=[{}", expected.slice(..4)));
        let last_word =
            last_word.map_or(hex::encode(&expected[expected.len() - 32..]), hex::encode);
        answer.assert(500, &format!("{last_word}]"));
    }

    /// Gives the providers on the recorded pages their recorded registrations.
    fn register_providers(&self) {
        for when in ["20 providers", "20 providers, last page"] {
            let page = self.recorded::<Registry::getProvidersByProductTypeCall>(when);
            for provider in page.providers {
                let id = ProviderId(provider.providerId.to());
                self.client.edit_registration(id, |entry| {
                    let info = provider.providerInfo;
                    entry.address = info.serviceProvider;
                    entry.payee = info.payee;
                    entry.name = info.name;
                    entry.description = info.description;
                    let keys = provider.product.capabilityKeys.into_iter();
                    entry.capabilities = keys.zip(provider.productCapabilityValues).collect();
                });
            }
        }
    }

    fn order(&self, slot: u32) -> Order {
        let sets = self.recorded::<View::getClientDataSetsCall>("three sets");
        let client_id = sets[slot as usize - 1].clientDataSetId;
        let nonce = U256::from(887 + slot);
        let metadata = self.client.slot_metadata(slot);
        Order {
            client_id,
            nonce,
            metadata,
            content: vec![b'a'; 204_800],
            ..self.client.order(FIRST, 0)
        }
    }

    async fn refusals(&mut self) {
        let spent = self.client.submit(self.order(1)).await;
        self.check_refusal("create with a spent clientDataSetId", &spent, None);

        let stranger = PrivateKeySigner::from_slice(&[1; 32]).unwrap();
        let key = SigningKey::new(stranger.clone());
        let authorizer = Authorizer::new(key, self.client.payer(), CHAIN_ID, FWSS);
        let forged = self
            .client
            .submit(Order {
                authorizer,
                ..self.client.order(FIRST, 1)
            })
            .await;
        self.check_refusal(
            "create signed by a stranger",
            &forged,
            Some(stranger.address()),
        );

        self.client.set_approval(Approval::default());
        let unapproved = self.client.submit(self.client.order(FIRST, 1)).await;
        self.check_refusal("create, operator not approved", &unapproved, None);

        self.client.set_available_funds(Usdfc(usdfc("0.01")));
        let short = self.client.submit(self.client.order(FIRST, 1)).await;
        self.check_refusal("create, payer short of funds", &short, None);

        let payer = self.client.payer();
        assert_eq!(
            self.client.revert(payer, FWSS, terminate(2)).await,
            self.revert("second termination")
        );
        let leaves = self
            .client
            .revert(
                payer,
                VERIFIER,
                PdpVerifier::getDataSetLeafCountCall { setId: U256::ONE },
            )
            .await;
        assert_eq!(leaves, self.revert("getDataSetLeafCount of a deleted set"));
    }
}

#[tokio::test]
async fn the_sandbox_reproduces_the_contract_response_vectors() {
    let mut replay = Replay::start().await;
    replay.client.set_verifier(Verifier::Old);
    replay.client.grant(
        &[Permission::Create],
        UNIX_EPOCH + Duration::from_secs(1 << 40),
    );
    replay.register_providers();
    replay.align(60);
    replay
        .check_calls(&[
            "deployment",
            "20 providers",
            "20 providers, last page",
            "nonce unused",
        ])
        .await;

    replay.client.create(replay.order(1)).await;
    replay.check_logs("create-and-add").await;
    replay
        .check_calls(&[
            "nonce spent by a create",
            "nonce spent by an add",
            "live set",
        ])
        .await;
    replay.client.create(replay.order(2)).await;
    replay.client.create(replay.order(3)).await;
    replay
        .check_calls(&["three sets", "funded payer", "session key may create"])
        .await;

    let by_session_key = replay
        .client
        .revert(
            replay.client.signer(Key::Session).address(),
            FWSS,
            terminate(2),
        )
        .await;
    assert_eq!(
        by_session_key,
        replay.revert("direct termination by a session key")
    );
    replay
        .client
        .broadcast(Key::Payer, transaction(0, FWSS, terminate(2)))
        .await
        .unwrap();
    replay.client.wait(EPOCH);
    replay.align(71);
    replay.check_logs("direct termination by the payer").await;
    replay
        .client
        .relay(DataSetId(3), Key::Payer)
        .await
        .assert(202, "");
    replay.client.wait(EPOCH);
    replay.check_logs("relayed termination").await;
    replay
        .check_calls(&["terminated directly", "terminated by relay"])
        .await;

    replay.client.delete_set(DataSetId(1)).unwrap();
    replay
        .check_logs("provider deletes a never-proved set, with no termination")
        .await;
    replay
        .check_calls(&[
            "deleted set",
            "first of three sets deleted",
            "nonce of a deleted set",
        ])
        .await;
    replay.refusals().await;

    for section in ["calls", "reverts", "receipts"] {
        for entry in replay.recording[section].as_array().unwrap() {
            let moment = format!("{section}: {}", entry["when"].as_str().unwrap());
            assert!(replay.checked.contains(&moment), "not replayed: {moment}");
        }
    }
}
