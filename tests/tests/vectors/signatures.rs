//! Authorisations, byte for byte against the recorded vectors.

use alloy::{
    primitives::{Address, B256, Bytes, Signature},
    signers::{self, Signer, local::PrivateKeySigner},
};
use serde_json::Value;
use slotkeeper_domain::{
    failure::{Failure, Fault},
    ids::{AddNonce, ClientDataSetId, DataSetId},
};
use slotkeeper_filecoin::signing::{self, Authorizer, NewPiece, SigningKey};

use crate::json::{cases, items, number, parse, text};

/// `extraData` holds the signature, so equal bytes also prove the type hashes and the digest.
async fn assert_extra_data(
    file: &str,
    sign: impl AsyncFn(&Authorizer, &Value) -> Result<Bytes, Failure>,
) {
    for case in cases(file, "vectors") {
        let chain_id = number(&case["chainId"]);
        let fwss = parse(&case["verifyingContract"]);
        let payer = parse(case.get("payer").unwrap_or(&case["signer"]));
        let key: PrivateKeySigner = parse(&case["signerPrivateKey"]);
        let authorizer = Authorizer::new(SigningKey::new(key), payer, chain_id, fwss);
        let separator: B256 = parse(&case.get("create").unwrap_or(&case)["domainSeparator"]);

        assert_eq!(authorizer.address(), parse::<Address>(&case["signer"]));
        assert_eq!(signing::domain(chain_id, fwss).separator(), separator);
        assert_eq!(
            sign(&authorizer, &case).await.unwrap().to_string(),
            case["extraData"],
            "{}",
            case["name"]
        );
    }
}

fn id(case: &Value) -> ClientDataSetId {
    ClientDataSetId(parse(&case["clientDataSetId"]))
}

fn nonce(case: &Value) -> AddNonce {
    AddNonce(parse(&case["nonce"]))
}

fn metadata(owner: &Value) -> Vec<(String, String)> {
    items(&owner["metadata"])
        .iter()
        .map(|entry| (text(&entry["key"]).into(), text(&entry["value"]).into()))
        .collect()
}

fn pieces(case: &Value) -> Vec<NewPiece> {
    let piece = |piece: &Value| NewPiece {
        cid: parse(&piece["pieceCid"]),
        metadata: metadata(piece),
    };
    items(&case["pieces"]).iter().map(piece).collect()
}

#[tokio::test]
async fn creations_match_the_vectors() {
    assert_extra_data("eip712-create-data-set", async |signer, case| {
        signer
            .create_data_set(id(case), parse(&case["payee"]), &metadata(case))
            .await
    })
    .await;
}

#[tokio::test]
async fn additions_match_the_vectors() {
    assert_extra_data("eip712-add-pieces", async |signer, case| {
        signer
            .add_pieces(id(case), nonce(case), &pieces(case))
            .await
    })
    .await;
}

#[tokio::test]
async fn creations_with_pieces_match_the_vectors() {
    assert_extra_data("eip712-create-and-add", async |signer, case| {
        signer
            .create_and_add(
                id(case),
                parse(&case["payee"]),
                &metadata(case),
                nonce(case),
                &pieces(case),
            )
            .await
    })
    .await;
}

#[tokio::test]
async fn removals_match_the_vectors() {
    assert_extra_data("eip712-schedule-removals", async |signer, case| {
        signer
            .schedule_removals(
                id(case),
                &items(&case["pieceIds"])
                    .iter()
                    .map(parse)
                    .collect::<Vec<_>>(),
            )
            .await
    })
    .await;
}

#[tokio::test]
async fn terminations_match_the_vectors() {
    assert_extra_data("eip712-terminate-service", async |signer, case| {
        signer.terminate(parse(&case["dataSetId"])).await
    })
    .await;
}

/// A key in a service that is down.
struct Unreachable;

#[async_trait::async_trait]
impl Signer for Unreachable {
    async fn sign_hash(&self, _: &B256) -> signers::Result<Signature> {
        Err(signers::Error::other("the service is down"))
    }

    fn address(&self) -> Address {
        Address::ZERO
    }

    fn chain_id(&self) -> Option<u64> {
        None
    }

    fn set_chain_id(&mut self, _: Option<u64>) {}
}

#[tokio::test]
async fn a_signer_that_fails_is_the_payers_fault_and_says_why() {
    let key = SigningKey::new(Unreachable);
    let authorizer = Authorizer::new(key, Address::ZERO, 314, Address::ZERO);
    let failure = authorizer.terminate(DataSetId(1)).await.unwrap_err();
    assert_eq!(failure.fault(), Fault::Payer);
    assert!(failure.message.contains("the service is down"), "{failure}");
}
