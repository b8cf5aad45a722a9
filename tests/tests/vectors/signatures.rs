use alloy::primitives::{Address, B256, Bytes};
use serde_json::Value;
use slotkeeper_domain::ids::{AddNonce, ClientDataSetId};
use slotkeeper_filecoin::signing::{self, Authorizer, NewPiece};

use crate::json::{cases, items, number, parse, text};

/// `extraData` holds the signature, so equal bytes also prove the type hashes and the digest.
fn assert_extra_data(file: &str, sign: impl Fn(&Authorizer, &Value) -> Bytes) {
    for case in cases(file, "vectors") {
        let (chain_id, fwss) = (number(&case["chainId"]), parse(&case["verifyingContract"]));
        let payer = parse(case.get("payer").unwrap_or(&case["signer"]));
        let authorizer = Authorizer::new(parse(&case["signerPrivateKey"]), payer, chain_id, fwss);
        let separator: B256 = parse(&case.get("create").unwrap_or(&case)["domainSeparator"]);

        assert_eq!(authorizer.address(), parse::<Address>(&case["signer"]));
        assert_eq!(signing::domain(chain_id, fwss).separator(), separator);
        assert_eq!(
            sign(&authorizer, &case).to_string(),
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

#[test]
fn creations_match_the_vectors() {
    assert_extra_data("eip712-create-data-set", |signer, case| {
        signer.create_data_set(id(case), parse(&case["payee"]), &metadata(case))
    });
}

#[test]
fn additions_match_the_vectors() {
    assert_extra_data("eip712-add-pieces", |signer, case| {
        signer.add_pieces(id(case), nonce(case), &pieces(case))
    });
}

#[test]
fn creations_with_pieces_match_the_vectors() {
    assert_extra_data("eip712-create-and-add", |signer, case| {
        signer.create_and_add(
            id(case),
            parse(&case["payee"]),
            &metadata(case),
            nonce(case),
            &pieces(case),
        )
    });
}

#[test]
fn removals_match_the_vectors() {
    assert_extra_data("eip712-schedule-removals", |signer, case| {
        signer.schedule_removals(
            id(case),
            &items(&case["pieceIds"])
                .iter()
                .map(parse)
                .collect::<Vec<_>>(),
        )
    });
}

#[test]
fn terminations_match_the_vectors() {
    assert_extra_data("eip712-terminate-service", |signer, case| {
        signer.terminate(parse(&case["dataSetId"]))
    });
}
