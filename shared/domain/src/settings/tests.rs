//! Loading as an operator meets it: from the text of a file and an environment to settings or
//! problems.

use std::time::Duration;

use super::*;

const PAYER: &str = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8";
/// Public test keys: the payer's, and another account's.
const PAYER_KEY: &str = "0x59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d";
const OTHER_KEY: &str = "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80";

/// A layer from `NAME=value` pairs that `|` separates.
fn layer(name: &str, pairs: &str) -> Layer {
    let pairs = pairs.split('|').filter_map(|pair| pair.split_once('='));
    let values = pairs
        .map(|(name, value)| (name.trim().into(), value.into()))
        .collect();
    Layer {
        name: name.into(),
        values,
        strict: name == "file",
    }
}

fn load(file: &str, environment: &str) -> Result<Loaded, SettingsError> {
    Settings::load(&[
        layer("base", &format!("WALLET_ADDRESS={PAYER}")),
        layer("file", file),
        layer("env", environment),
    ])
}

fn settings(file: &str) -> Settings {
    load(file, "").unwrap().settings
}

fn refused(file: &str) -> Vec<String> {
    load(file, "")
        .expect_err(file)
        .problems
        .into_iter()
        .map(|problem| problem.name)
        .collect()
}

fn effective<'a>(loaded: &'a Loaded, name: &str) -> &'a Effective {
    loaded
        .report
        .values
        .iter()
        .find(|found| found.setting.name == name)
        .unwrap()
}

fn ignored(loaded: &Loaded) -> Vec<String> {
    loaded
        .report
        .ignored
        .iter()
        .map(|ignored| format!("{}: {}", ignored.source, ignored.reason))
        .collect()
}

#[test]
fn a_payer_alone_gives_dealbots_defaults_on_calibration() {
    let defaults = settings("");
    assert_eq!(
        (defaults.network.name, defaults.network.chain_id),
        (NetworkName::Calibration, 314_159)
    );
    assert_eq!(
        defaults.rpc_url.as_ref().unwrap().expose().as_str(),
        "https://api.calibration.node.glif.io/rpc/v1"
    );
    assert_eq!(defaults.enabled_jobs, [JobType::DataSetCreation].into());
    let intervals = [
        defaults.creation_interval,
        defaults.deal.interval,
        defaults.retrieval.interval,
        defaults.cleanup.interval,
    ];
    assert_eq!(
        intervals.map(|interval| interval.as_secs()),
        [3600, 900, 1800, 86_400]
    );
    assert_eq!(settings("NETWORK=Mainnet").network.chain_id, 314);
}

#[test]
fn every_row_is_read_once_and_its_default_is_in_the_standard_spelling() {
    for network in ["NETWORK=calibration", "NETWORK=mainnet"] {
        let values = load(network, "").unwrap().report.values;
        assert_eq!(
            values.iter().map(|found| found.setting).collect::<Vec<_>>(),
            TABLE
        );
        assert!(
            values
                .iter()
                .all(|found| found.is_default || found.source.is_some()),
            "{values:#?}"
        );
    }
}

#[test]
fn the_manual_lists_every_setting_with_its_default_and_scope() {
    let manual = include_str!("../../../../docs/configuration.md");
    let (_, settings) = manual.split_once("\n## Settings\n").unwrap();
    let (settings, _) = settings.split_once("\n## ").unwrap();
    let rows = settings.lines().filter(|line| line.starts_with("| `"));
    let documented: Vec<Vec<_>> = rows
        .map(|row| row.split('|').skip(1).take(3).map(str::trim).collect())
        .collect();
    let table = TABLE.iter().map(|row| {
        [
            format!("`{}`", row.name),
            row.default.to_string(),
            row.scope.to_string(),
        ]
    });
    assert_eq!(documented, table.collect::<Vec<_>>());
}

#[test]
fn a_later_layer_wins_then_the_prefix_then_the_current_name() {
    let minutes = |file, environment| {
        load(file, environment)
            .unwrap()
            .settings
            .maintenance
            .length
            .as_secs()
            / 60
    };
    assert_eq!(minutes("DEALBOT_MAINTENANCE_WINDOW_MINUTES=21", ""), 21);
    assert_eq!(
        minutes(
            "DEALBOT_MAINTENANCE_WINDOW_MINUTES=21|MAINTENANCE_WINDOW_MINUTES=22",
            ""
        ),
        22
    );
    assert_eq!(
        minutes(
            "MAINTENANCE_WINDOW_MINUTES=22|CALIBRATION_MAINTENANCE_WINDOW_MINUTES=23",
            ""
        ),
        23
    );
    assert_eq!(
        minutes(
            "CALIBRATION_MAINTENANCE_WINDOW_MINUTES=23",
            "MAINTENANCE_WINDOW_MINUTES=24"
        ),
        24
    );
    let emptied = "MAINTENANCE_WINDOW_MINUTES=22|CALIBRATION_MAINTENANCE_WINDOW_MINUTES=";
    assert_eq!(minutes(emptied, "MAINTENANCE_WINDOW_MINUTES= "), 22);
}

#[test]
fn a_bare_per_network_name_counts_only_outside_dealbots_current_form() {
    let version =
        |form: &str| settings(&format!("{form}|DEALBOT_DATASET_VERSION=v1")).dataset_version;
    assert_eq!(version("NETWORK=mainnet").as_deref(), Some("v1"));
    assert_eq!(version("").as_deref(), Some("v1"));
    assert_eq!(version("NETWORKS=mainnet"), None);
    assert_eq!(
        version(&format!("CALIBRATION_WALLET_ADDRESS={PAYER}")),
        None
    );

    let error = Settings::load(&[layer(
        "file",
        &format!("NETWORKS=mainnet|WALLET_ADDRESS={PAYER}"),
    )])
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("must call it MAINNET_WALLET_ADDRESS"),
        "{error}"
    );
}

#[test]
fn several_networks_need_network_to_choose_one() {
    let network = |file, environment| load(file, environment).unwrap().settings.network.name;
    assert!(
        load("NETWORKS=calibration, mainnet", "")
            .unwrap_err()
            .to_string()
            .contains("set NETWORK to choose")
    );
    assert_eq!(
        network("NETWORKS=calibration, mainnet|NETWORK=mainnet", ""),
        NetworkName::Mainnet
    );
    assert_eq!(network("NETWORKS=mainnet,", ""), NetworkName::Mainnet);
    assert_eq!(
        network("NETWORKS=calibration", "NETWORK=mainnet"),
        NetworkName::Mainnet
    );
    assert_eq!(refused("NETWORKS=calibration|NETWORK=mainnet"), ["NETWORK"]);
}

#[test]
fn values_read_as_people_type_them() {
    for (name, typed, meant) in [
        ("MAINTENANCE_WINDOWS_UTC", "7:00, 23:50,", "07:00,23:50"),
        ("MAINTENANCE_WINDOWS_UTC", "None", "none"),
        ("USE_ONLY_APPROVED_PROVIDERS", "False", "false"),
        ("BLOCKED_SP_IDS", "007, 34,", "7,34"),
        ("BLOCKED_SP_ADDRESSES", &PAYER.to_uppercase(), PAYER),
        ("WALLET_ADDRESS", &PAYER.to_lowercase(), PAYER),
        ("DATASET_CREATIONS_PER_SP_PER_HOUR", ".50", "0.5"),
        ("ENABLED_JOBS", "Deal, piece_cleanup", "deal,piece_cleanup"),
    ] {
        let loaded = load(&format!("{name}={typed}"), "").unwrap();
        assert_eq!(effective(&loaded, name).value.as_deref(), Some(meant));
    }
    assert_eq!(
        settings("MAINTENANCE_WINDOWS_UTC=none").maintenance.starts,
        []
    );
}

#[test]
fn a_bad_value_is_refused_under_the_name_that_gave_it() {
    let pairs = "
        NETWORK=calibnet NETWORKS=, BLOCKED_SP_IDS=12;13
        CALIBRATION_BLOCKED_SP_ADDRESSES=0x70997970C5 WALLET_ADDRESS=0x70997970C5
        USE_ONLY_APPROVED_PROVIDERS=0 ALLOW_PLAIN_HTTP_PROVIDERS=yes RPC_URL=wss://node
        MIN_NUM_DATASETS_FOR_CHECKS=101 MIN_NUM_DATASETS_FOR_CHECKS=1.5 CONFIRMATION_EPOCHS=901
        ENABLED_JOBS=retire DATASET_CREATIONS_PER_SP_PER_HOUR=0
        DATASET_CREATIONS_PER_SP_PER_HOUR=NaN DEALS_PER_SP_PER_HOUR=0,5
        DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=59 DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=841
        RANDOM_PIECE_SIZES=10MiB MAINTENANCE_WINDOWS_UTC=24:00 MAINTENANCE_WINDOWS_UTC=7:5
        MAINTENANCE_WINDOWS_UTC=, IPNI_URL=https://a:b@host
        TARGET_DATASET_STORAGE_SIZE_BYTES=25769803776 MAX_DATASET_STORAGE_SIZE_BYTES=0
        CHAIN_ID=314";
    let long = [
        format!("WALLET_ADDRESS={}", Address::ZERO),
        format!("SESSION_KEY_PRIVATE_KEY={}", B256::ZERO),
        format!("SESSION_KEY_PRIVATE_KEY={}", B256::repeat_byte(0xff)),
        format!("WALLET_PRIVATE_KEY={OTHER_KEY}"),
        format!("DEALBOT_DATASET_VERSION={}", "v".repeat(97)),
    ];
    for pair in pairs
        .split_whitespace()
        .chain(long.iter().map(String::as_str))
    {
        assert_eq!(refused(pair), [pair.split_once('=').unwrap().0], "{pair}");
    }
}

#[test]
fn every_problem_is_reported_at_once_and_no_value_is_repeated() {
    let everywhere: Vec<_> = TABLE[1..]
        .iter()
        .map(|setting| format!("{}={OTHER_KEY}\\", setting.name))
        .collect();
    let error = load(&everywhere.join("|"), "RPC_ULR=x").unwrap_err();
    assert_eq!(error.problems.len(), TABLE.len(), "{error}");
    assert!(
        !format!("{error} {error:?}").contains(&OTHER_KEY[2..12]),
        "{error}"
    );
}

#[test]
fn secrets_are_kept_and_never_shown() {
    let file = format!(
        "WALLET_PRIVATE_KEY={}|RPC_URL=https://t0ken:t0ken@t0ken.example/t0ken?t0ken",
        &PAYER_KEY[2..]
    );
    let loaded = load(&file, "").unwrap();
    assert_eq!(loaded.settings.wallet_key, parse_key(PAYER_KEY).ok());
    assert_eq!(
        loaded.settings.rpc_url.as_ref().unwrap().expose().path(),
        "/t0ken"
    );
    let shown = format!("{loaded:?} {:?}", layer("file", &file));
    assert!(
        !shown.contains("t0ken") && !shown.contains(&PAYER_KEY[2..12]),
        "{shown}"
    );
}

#[test]
fn a_near_miss_is_refused_in_every_layer_with_the_name_that_was_meant() {
    for (typed, meant) in [
        (
            "DATA_SET_CREATIONS_PER_SP_PER_HOUR",
            "DATASET_CREATIONS_PER_SP_PER_HOUR",
        ),
        (
            "MAINNET_DATASET_CREATION_JOB_TIMEOUT_SECONDS",
            "MAINNET_DATA_SET_CREATION_JOB_TIMEOUT_SECONDS",
        ),
        (
            "DATA_SET_CREATION_JOB_TIMEOUT_MS",
            "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS",
        ),
        ("CALIBRATON_RPC_URL", "CALIBRATION_RPC_URL"),
        ("CALIBRATION_RANDOM_PIECE_SIZES", "RANDOM_PIECE_SIZES"),
        ("DATASET_VERSION", "DEALBOT_DATASET_VERSION"),
        ("blocked_sp_id", "BLOCKED_SP_IDS"),
        ("NETWROK", "NETWORK"),
    ] {
        let error = load(&format!("{typed}=1"), &format!("{typed}=1")).unwrap_err();
        let expected = ["file", "env"]
            .map(|at| format!("{typed} in {at} is not a setting; did you mean {meant}?"));
        assert_eq!(
            error
                .problems
                .iter()
                .map(Problem::to_string)
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn other_programs_variables_pass_in_silence() {
    let others = "PATH=1|GRPC_URL=1|IPFS_URL=1|ETH_RPC_URL=1|NETWORK_ID=1|SOURCE_DATE_EPOCH=1
        |AWS_RPC_URL=1|SLOTKEEPER_SETTINGS=1|HTTP_REQUEST_TIMEOUT_MS=1
        |MAINNET_SAMPLED_RETRIEVALS_PER_SP_PER_HOUR=1";
    assert_eq!(load("", others).unwrap().report.ignored, []);
}

#[test]
fn each_name_of_a_file_that_had_no_effect_is_listed_with_the_reason() {
    let file = "NETWORKS=calibration|BLOCKED_SP_IDS=1|CONFIRMATION_EPOCHS=1|MAINNET_RPC_URL=x\
        |NODE_ENV=x|PATH=x|EMPTY=";
    assert_eq!(
        ignored(&load(file, "CONFIRMATION_EPOCHS=2").unwrap()),
        [
            "BLOCKED_SP_IDS in file: it is never shared between networks, so here it needs the \
             prefix CALIBRATION_",
            "CONFIRMATION_EPOCHS in file: overridden by CONFIRMATION_EPOCHS in env",
            "MAINNET_RPC_URL in file: it is for mainnet",
            "NODE_ENV in file: only dealbot uses it",
            "PATH in file: it is not a setting",
        ]
    );
}

#[test]
fn timeouts_are_brought_within_what_a_run_needs_and_lambda_gives_with_a_note() {
    let loaded = load(
        "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=60|MAX_PIECE_CLEANUP_RUNTIME_SECONDS=3000",
        "",
    )
    .unwrap();
    assert_eq!(
        (
            loaded.settings.creation_timeout.as_secs(),
            loaded.settings.cleanup.timeout.as_secs()
        ),
        (120, 840)
    );
    assert_eq!(
        loaded
            .report
            .values
            .iter()
            .filter(|found| found.note.is_some())
            .count(),
        2
    );
}

#[test]
fn caps_grow_with_the_slots_and_no_slots_turn_the_job_off() {
    let caps = |settings: Settings| {
        [settings.creation_cap, settings.termination_cap].map(|cap| (cap.per_provider, cap.fleet))
    };
    assert_eq!(caps(settings("")), [(10, 500), (10, 100)]);
    assert_eq!(
        caps(settings("MIN_NUM_DATASETS_FOR_CHECKS=15")),
        [(30, 1500), (15, 300)]
    );
    assert_eq!(
        settings("MIN_NUM_DATASETS_FOR_CHECKS=0").enabled_jobs,
        [].into()
    );
}

#[test]
fn windows_must_leave_time_for_a_run() {
    let windows =
        |starts| format!("MAINTENANCE_WINDOW_MINUTES=360|MAINTENANCE_WINDOWS_UTC={starts}");
    assert_eq!(
        refused(&windows("21:00,3:00,9:00,15:00")),
        ["MAINTENANCE_WINDOWS_UTC"]
    );
    assert_eq!(
        refused(&windows("21:00,3:00,9:00,15:04")),
        ["MAINTENANCE_WINDOWS_UTC"]
    );
    assert_eq!(
        settings(&windows("20:50,3:00,9:00,15:00"))
            .maintenance
            .starts
            .len(),
        4
    );
}

#[test]
fn a_devnet_must_be_described_and_has_no_public_url() {
    assert_eq!(refused("NETWORK=devnet"), ["CHAIN_ID", "FWSS_ADDRESS"]);
    let devnet = settings(&format!(
        "NETWORK=devnet|CHAIN_ID=7|FWSS_ADDRESS={PAYER}|RPC_URL=http://[::1]|EPOCH_SECONDS=0.2"
    ));
    assert_eq!(
        (devnet.network.chain_id, devnet.network.epoch),
        (7, Duration::from_millis(200))
    );
    assert_eq!(devnet.ipni_url, None);
}

#[test]
fn pairs_refuse_secrets_repeats_and_stray_words() {
    assert_eq!(
        Layer::from_pairs("file", " A=1,2\nB=x=y C= "),
        Ok(layer("file", "A=1,2|B=x=y|C="))
    );
    let error = Layer::from_pairs(
        "stack",
        &format!("MAINNET_RPC_URL=t0ken A=1 A=2 {OTHER_KEY}"),
    )
    .unwrap_err();
    assert_eq!(
        error
            .problems
            .iter()
            .map(|problem| &problem.name)
            .collect::<Vec<_>>(),
        ["MAINNET_RPC_URL", "A", "word 4"]
    );
    assert!(!error.to_string().contains("t0ken"));
}
