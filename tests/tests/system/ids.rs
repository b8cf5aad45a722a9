//! The derived ids, which are part of the stored format. The literals were computed with Python's
//! `uuid` module from the description in `docs/table.md`.

use alloy::primitives::{Address, address};
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use slotkeeper_domain::{
    ids::{ProviderId, SlotIndex},
    job::JobType,
    natural_key::Scope,
    runs::schedule::Schedule,
    slots::label::SlotLabel,
    time::HOUR,
};

const SCOPE: Scope = Scope {
    chain_id: 314_159,
    payer: address!("0x70997970C51812dc3A010C7d01b50e0d17dc79C8"),
};
const FWSS: Address = address!("0x02925630df557F957f70E112bA06e50965417CA0");
const PROVIDER: Address = address!("0x90F79bf6EB2c4f870365E785982E1f101E93b906");

#[test]
fn the_numbers_of_a_slot_never_change() {
    let number = |version: Option<&str>, index, generation| {
        let label = SlotLabel {
            version: version.map(str::to_owned),
            index: SlotIndex(index),
        };
        SCOPE.client_data_set_id(FWSS, ProviderId(4), &label, generation)
    };
    assert_eq!(
        number(None, 0, 0).to_string(),
        "280756300684639729862094253346056032537"
    );
    assert_eq!(
        number(None, 0, 1).to_string(),
        "296944292603156339057057692590682152855"
    );
    assert_eq!(
        number(Some("dealbot-v2"), 14, 0).to_string(),
        "163991511244073403928168962404255346787"
    );
    assert_eq!(
        SCOPE.seed_nonce(number(None, 0, 0), 0).to_string(),
        "280851621677271186807855153662558391910"
    );
}

#[test]
fn the_ids_of_a_schedule_and_its_run_never_change() {
    let schedule = Schedule::repeating(
        JobType::DataSetCreation,
        PROVIDER,
        HOUR,
        "2027-01-01T00:00:00Z".parse().unwrap(),
    );
    assert_eq!(
        schedule.id(SCOPE).to_string(),
        "10ed37ab-fba8-5df7-af22-457de4520161"
    );
    assert_eq!(
        schedule.run_id(SCOPE).to_string(),
        "a77f613f-e968-51eb-8bca-62bc5f210817"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn two_lists_of_parts_have_one_id_only_if_they_are_equal(
        one in vec(option::of("[a\\x00\\x01]{0,2}"), 0..3),
        other in vec(option::of("[a\\x00\\x01]{0,2}"), 0..3),
    ) {
        let id = |parts: &[Option<String>]| {
            let key = parts.iter().fold(SCOPE.key("kind"), |key, it| key.optional(it.as_ref()));
            key.uuid()
        };
        prop_assert_eq!(id(&one) == id(&other), one == other);
    }
}
