//! A contract's revert is recognised and explained, from its data or from a node's error message.

use alloy::{
    hex,
    primitives::Bytes,
    sol_types::{self, SolError},
};
use slotkeeper_filecoin::revert::{Revert, RevertKind};

use crate::json::{cases, parse, text};

const BACKTRACE: &str = "message failed with backtrace:\n\
                         00: f0176630 (method 3844450837) -- \
                         contract reverted at 75 (33)\n (RetCode=33)";

/// The wordings of Lotus, newest first, as Curio's 500 quotes them.
fn lotus_messages(reason: &str) -> [String; 3] {
    [
        format!("(exit=[33], revert reason=[{reason}], vm error=[{BACKTRACE}])"),
        format!("(exit=[33], revert reason=[{BACKTRACE}], vm error=[{reason}])"),
        format!(": exit 33, revert reason: {reason}, vm error: {BACKTRACE}"),
    ]
    .map(|detail| {
        format!(
            "Failed to send transaction: failed to estimate gas: \
             message execution failed {detail} [eid: 7]\n"
        )
    })
}

#[test]
fn reverts_of_the_vectors_are_classified_and_explained_with_their_arguments() {
    for case in cases("contract-responses", "reverts") {
        let (name, rest) = text(&case["decoded"]).split_once('(').unwrap();
        let arguments: Vec<_> = rest.split_once(')').unwrap().0.split(", ").collect();
        let (kind, said) = match name {
            "ClientDataSetAlreadyRegistered" => (RevertKind::NumberAlreadyUsed, arguments),
            "InvalidSignature" => (RevertKind::Signature, arguments),
            "InsufficientLockupFunds" => (
                RevertKind::PayerFunds,
                vec!["has 0.01 USDFC", "needs 0.124 USDFC"],
            ),
            "OperatorNotApproved" => (RevertKind::PayerFunds, vec![arguments[1]]),
            "CallerNotPayerOrPayee" => (RevertKind::Other, arguments),
            "DataSetPaymentAlreadyTerminated" => (RevertKind::AlreadyTerminated, arguments),
            "DataSetNotLive" => (RevertKind::NotLive, vec!["deleted"]),
            other => panic!("{other} is not checked"),
        };
        let revert = Revert::decode(&parse::<Bytes>(&case["revertData"])).unwrap();
        let shown = revert.to_string();
        assert_eq!(revert.kind(), kind, "{shown}");
        assert!(shown.ends_with(&format!(" [{name}]")), "{shown}");
        assert!(
            said.iter()
                .all(|part| shown.to_lowercase().contains(&part.to_lowercase())),
            "{shown}"
        );
    }
}

#[test]
fn reverts_of_the_vectors_are_found_in_every_nodes_wording() {
    for case in cases("contract-responses", "reverts") {
        let data: Bytes = parse(&case["revertData"]);
        let (selector, arguments) = data.split_at(4);
        let anvil = |arguments: &str| {
            format!(
                "execution reverted: custom error 0x{}: {arguments}",
                hex::encode(selector)
            )
        };
        let mut messages = lotus_messages(&data.to_string()).to_vec();
        messages.push(anvil(&hex::encode(arguments)));
        messages.extend(str::from_utf8(arguments).map(anvil));
        for message in messages {
            assert_eq!(
                Revert::find_in(&message),
                Some(Revert::decode(&data).unwrap()),
                "{message}"
            );
        }
    }
}

#[test]
fn reverts_of_the_vectors_keep_their_kind_when_the_message_is_cut_short() {
    for case in cases("contract-responses", "reverts") {
        let data = text(&case["revertData"]);
        let cut =
            Revert::find_in(&format!("revert reason=[{}", &data[..data.len().min(31)])).unwrap();
        assert_eq!(
            cut.kind(),
            Revert::decode(&hex::decode(data).unwrap()).unwrap().kind()
        );
    }
}

#[test]
fn text_reverts_beyond_the_vectors_read_the_same_from_data_and_from_messages() {
    let revert =
        Revert::decode(&sol_types::Revert::from("No provider (id [7])\x1b").abi_encode()).unwrap();
    assert_eq!(
        revert.to_string(),
        r#"the contract said "No provider (id [7])\u{1b}" [Error]"#
    );

    let mut messages = lotus_messages("Error(No provider (id [7])\x1b)").to_vec();
    messages.push("execution reverted: revert: No provider (id [7])\x1b".into());
    messages.push(
        "error code 3: execution reverted: No provider (id [7])\x1b, data: \"0x08c379a0\"".into(),
    );
    for message in messages {
        assert_eq!(
            Revert::find_in(&message).as_ref(),
            Some(&revert),
            "{message}"
        );
    }
}

#[test]
fn failures_beyond_the_vectors_are_reverts_only_when_they_give_a_reason() {
    for message in lotus_messages("none")
        .iter()
        .map(String::as_str)
        .chain(["hash 0xdb94c961 not found", ""])
    {
        assert_eq!(Revert::find_in(message), None, "{message}");
    }
    assert_eq!(Revert::decode(&[]), None);
    assert_eq!(
        Revert::decode(&[1, 2, 3, 4]).unwrap().to_string(),
        "the contract refused the call [0x01020304]"
    );
    let panic = Revert::find_in(&lotus_messages("DivideByZero()")[0]).unwrap();
    assert_eq!(
        panic.to_string(),
        r#"the contract failed with "DivideByZero()" [Panic]"#
    );
}
