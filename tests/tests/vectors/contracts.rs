//! Contract calls, their answers and their logs encode and decode as in the recorded vectors.

use alloy::{
    primitives::{B256, Bytes},
    sol_types::{SolCall, SolEvent},
};
use serde_json::{Value, json};
use slotkeeper_filecoin::contracts::{Fwss, Pay, PdpVerifier, Registry, SessionKeyRegistry, View};

use crate::json::{AsViem, cases, items, lower_hex, parse, text};

/// viem gives a struct or an event as an object, and several return values as a list.
macro_rules! decodes_as {
    ($type:ty { $($field:ident)+ }) => {
        impl AsViem for $type {
            fn as_viem(&self) -> Value {
                json!({ $(stringify!($field): self.$field.as_viem()),+ })
            }
        }
    };
    ($type:ty [ $($field:ident)+ ]) => {
        impl AsViem for $type {
            fn as_viem(&self) -> Value {
                json!([$(self.$field.as_viem()),+])
            }
        }
    };
}

decodes_as!(View::DataSetInfoView {
    pdpRailId cacheMissRailId cdnRailId payer payee serviceProvider commissionBps clientDataSetId
    pdpEndEpoch providerId pendingOneTimePayments lifecycleReserveBalance dataSetId
});
decodes_as!(View::PriceList { token rates fees lockups });
decodes_as!(View::Rates {
    storagePerTibPerMonth datasetFeePerMonth cdnEgressPerTib cacheMissEgressPerTib
});
decodes_as!(View::Fees {
    createDataSetFee addPiecesBaseFee addPiecesPerPieceFee schedulePieceRemovalsFee terminateFee
});
decodes_as!(View::Lockups {
    lifecycleReserveTarget replenishThreshold defaultLockupPeriod cdnLockupAmount
    cacheMissLockupAmount cdnLockupPeriod
});
decodes_as!(View::getAllDataSetMetadataReturn [keys values]);
decodes_as!(View::getPDPConfigReturn [
    maxProvingPeriod challengeWindowSize challengesPerProof initChallengeWindowStart
]);
decodes_as!(Registry::ProviderInfo { serviceProvider payee name description isActive });
decodes_as!(Registry::Product { productType capabilityKeys isActive });
decodes_as!(Registry::ProviderWithProduct {
    providerId providerInfo product productCapabilityValues
});
decodes_as!(Registry::Page { providers hasMore });
decodes_as!(Pay::accountsReturn [funds lockupCurrent lockupRate lockupLastSettledAt]);
decodes_as!(Pay::getAccountInfoIfSettledReturn [
    fundedUntilEpoch currentFunds availableFunds currentLockupRate
]);
decodes_as!(Pay::operatorApprovalsReturn [
    isApproved rateAllowance lockupAllowance rateUsage lockupUsage maxLockupPeriod
]);
decodes_as!(Fwss::Cid { data });
decodes_as!(Fwss::DataSetCreated {
    dataSetId providerId pdpRailId cacheMissRailId cdnRailId payer serviceProvider payee
    metadataKeys metadataValues
});
decodes_as!(Fwss::PieceAdded { dataSetId pieceId pieceCid keys values });
decodes_as!(Fwss::RailRateUpdated { dataSetId railId newRate });
decodes_as!(Fwss::PDPPaymentTerminated { dataSetId endEpoch pdpRailId });
decodes_as!(Fwss::ServiceTerminated { approver dataSetId pdpRailId cacheMissRailId cdnRailId });
decodes_as!(Fwss::DataSetAbandoned { dataSetId pdpRailId cacheMissRailId cdnRailId });
decodes_as!(PdpVerifier::Cid { data });
decodes_as!(PdpVerifier::DataSetCreated { setId storageProvider });
decodes_as!(PdpVerifier::PiecesAdded { setId pieceIds pieceCids });
decodes_as!(PdpVerifier::DataSetDeleted { setId deletedLeafCount });

/// Checks a case against the one of these calls that has its name, given with its arguments in
/// order.
macro_rules! assert_call {
    ($case:ident; $($interface:ident::$call:ident($($argument:ident),*)),+ $(,)?) => {
        match format!("{}Call", text(&$case["function"])).as_str() {
            $(stringify!($call) => {
                let data = parse::<Bytes>(&$case["data"]);
                let call = $interface::$call::abi_decode_validate(&data).unwrap();
                assert_eq!(json!([$(call.$argument.as_viem()),*]), lower_hex(&$case["args"]));
                assert_round_trip(&call, &$case);
            })+
            other => panic!("{other} is not checked"),
        }
    };
}

fn assert_round_trip<C: SolCall<Return: AsViem>>(call: &C, case: &Value) {
    assert_eq!(Bytes::from(call.abi_encode()).to_string(), case["data"]);
    let answer = C::abi_decode_returns_validate(&parse::<Bytes>(&case["result"])).unwrap();
    assert_eq!(
        answer.as_viem(),
        lower_hex(&case["decoded"]),
        "{}",
        C::SIGNATURE
    );
}

#[test]
fn calls_encode_and_decode_as_in_the_vectors() {
    for case in cases("contract-responses", "calls") {
        assert_call!(case;
            Fwss::VERSIONCall(),
            Fwss::viewContractAddressCall(),
            Fwss::pdpVerifierAddressCall(),
            Fwss::paymentsContractAddressCall(),
            Fwss::serviceProviderRegistryCall(),
            Fwss::sessionKeyRegistryCall(),
            Fwss::usdfcTokenAddressCall(),
            View::getPriceListCall(),
            View::getPDPConfigCall(),
            View::getApprovedProvidersCall(offset, limit),
            View::isProviderApprovedCall(providerId),
            View::clientNoncesCall(payer, nonce),
            View::getDataSetCall(dataSetId),
            View::getAllDataSetMetadataCall(dataSetId),
            View::getClientDataSetsCall(client, offset, limit),
            View::clientDataSetsCall(payer, offset, limit),
            View::getClientDataSetsLengthCall(payer),
            Registry::getProvidersByProductTypeCall(productType, onlyActive, offset, limit),
            Registry::getProviderWithProductCall(providerId, productType),
            Registry::getProviderIdByAddressCall(providerAddress),
            PdpVerifier::dataSetLiveCall(setId),
            PdpVerifier::getDataSetListenerCall(setId),
            PdpVerifier::getDataSetLeafCountCall(setId),
            PdpVerifier::pieceLiveCall(setId, pieceId),
            Pay::accountsCall(token, owner),
            Pay::getAccountInfoIfSettledCall(token, owner),
            Pay::operatorApprovalsCall(token, client, operator),
            SessionKeyRegistry::authorizationExpiryCall(user, signer, permission),
        );
    }
}

fn decode_as<E: SolEvent + AsViem>(log: &Value) -> Option<Value> {
    let topics: Vec<B256> = items(&log["topics"]).iter().map(parse).collect();
    let data: Bytes = parse(&log["data"]);
    (topics[0] == E::SIGNATURE_HASH)
        .then(|| E::decode_raw_log_validate(topics, &data).unwrap().as_viem())
}

#[test]
fn logs_decode_as_in_the_vectors() {
    let events = [
        decode_as::<Fwss::DataSetCreated>,
        decode_as::<Fwss::PieceAdded>,
        decode_as::<Fwss::RailRateUpdated>,
        decode_as::<Fwss::PDPPaymentTerminated>,
        decode_as::<Fwss::ServiceTerminated>,
        decode_as::<Fwss::DataSetAbandoned>,
        decode_as::<PdpVerifier::DataSetCreated>,
        decode_as::<PdpVerifier::PiecesAdded>,
        decode_as::<PdpVerifier::DataSetDeleted>,
    ];
    for receipt in cases("contract-responses", "receipts") {
        for log in items(&receipt["logs"]) {
            let decoded = events.iter().find_map(|decode| decode(log));
            assert_eq!(
                decoded,
                Some(lower_hex(&log["decoded"])),
                "{}",
                log["event"]
            );
        }
    }
}
