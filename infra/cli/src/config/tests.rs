//! Tests of each form of the output, on a sample of dealbot's settings.

use std::path::Path;

use slotkeeper_domain::settings::{Layer, Settings, TABLE};

use super::{sam::parameters, *};

fn sample_with(pairs: &[(&str, &str)]) -> Loaded {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples/dealbot.env");
    let file = Layer {
        name: "dealbot.env".into(),
        ..crate::env_file::read(&path).unwrap()
    };
    Settings::load(&[file, environment(pairs.iter().copied())]).unwrap()
}

fn environment<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Layer {
    let values = pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    Layer {
        name: "the environment".into(),
        values,
        strict: false,
    }
}

#[test]
fn the_tables_give_values_sources_notes_and_ignored_names() {
    let shown = render(&sample_with(&[(
        "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS",
        "60",
    )]));
    let rows: Vec<_> = shown
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    for row in [
        "BLOCKED_SP_IDS 12,34 CALIBRATION_BLOCKED_SP_IDS in dealbot.env",
        "CONFIRMATION_EPOCHS 30 default",
        "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS 120 the environment",
        "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS raised from 60, \
         which is too short for a creation",
        "DATABASE_HOST in dealbot.env only dealbot uses it",
    ] {
        assert!(
            rows.iter().any(|shown| shown == row),
            "{row} is not in\n{shown}"
        );
    }
}

#[test]
fn json_gives_the_name_that_was_used() {
    let network = &json(&sample_with(&[]))["settings"][0];
    assert_eq!(network["value"], "calibration");
    assert_eq!(
        network["source"],
        json!({ "layer": "dealbot.env", "name": "NETWORKS" })
    );
}

#[test]
fn no_form_shows_a_secret() {
    let loaded = sample_with(&[]);
    for shown in [
        render(&loaded),
        json(&loaded).to_string(),
        sam_overrides(&loaded),
        format!("{loaded:?}"),
    ] {
        assert!(
            !shown.contains("ac0974bec39a") && !shown.contains("not-a-real-token"),
            "{shown}"
        );
    }
}

#[test]
fn overrides_are_quoted_for_the_shell_and_again_for_sam() {
    let loaded = sample_with(&[("DEALBOT_DATASET_VERSION", r#"it's "$(v2)""#)]);
    assert_eq!(
        shlex::split(&sam_overrides(&loaded)).unwrap(),
        [
            "--parameter-overrides",
            "WalletAddress=0x70997970C51812dc3A010C7d01b50e0d17dc79C8",
            "MinNumDatasetsForChecks=15",
            r#"DealbotDatasetVersion="it's \"$(v2)\"""#,
            "UseOnlyApprovedProviders=false",
            "OtherSettings=\"DATASET_CREATIONS_PER_SP_PER_HOUR=0.5 BLOCKED_SP_IDS=12,34 \
             BLOCKED_SP_ADDRESSES=0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC\"",
        ]
    );
}

#[test]
fn a_stack_deployed_with_the_overrides_has_the_same_settings() {
    let local = sample_with(&[
        ("MAINTENANCE_WINDOWS_UTC", "7:30, 9:00"),
        ("ENABLED_JOBS", "deal, retrieval"),
        ("MAX_PIECE_CLEANUP_RUNTIME_SECONDS", "3000"),
        ("MAX_CREATIONS_PER_DAY", "500"),
    ]);
    let mut parameters = parameters(&local);
    let (name, others) = parameters.pop().unwrap();
    let variable = |parameter| {
        TABLE
            .iter()
            .find(|setting| setting.parameter == Some(parameter))
            .unwrap()
            .name
    };
    let own = environment(
        parameters
            .iter()
            .map(|(parameter, value)| (variable(parameter), value.as_str())),
    );
    let deployed = Settings::load(&[Layer::from_pairs(name, &others).unwrap(), own]).unwrap();

    // Secrets format alike, whatever they hold.
    let deployed = Settings {
        session_key: local.settings.session_key.clone(),
        ..deployed.settings
    };
    assert_eq!(format!("{deployed:#?}"), format!("{:#?}", local.settings));
}
