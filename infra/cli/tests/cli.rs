//! The built command, as scripts use it: its output, its exit codes and its state directory.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Output, Stdio},
    time::Duration,
};

use serde_json::Value;
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_sandbox::{Fault, Key, Options, Sandbox};
use tempfile::TempDir;

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn slotkeeper(directory: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slotkeeper"));
    command
        .env_clear()
        .current_dir(directory)
        .args(words.split_whitespace());
    command
}

/// The command, with the settings and the state that are in `directory`.
fn on(directory: &TempDir, words: &str) -> Command {
    slotkeeper(
        directory.path(),
        &format!("--env-file net.env --state state {words}"),
    )
}

/// Runs `command`, which must exit with `code`.
fn exits(code: i32, command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {output:?}");
    output
}

fn json(code: i32, directory: &TempDir, words: &str) -> Value {
    let mut command = on(directory, &format!("--json {words}"));
    let output = exits(code, &mut command);
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The `field` of each item of `list`.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[field])
        .collect()
}

/// Waits up to a minute for `holds`.
fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..1_200 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("it never happened");
}

/// A sandbox, and a directory with its settings in `net.env`.
async fn network(options: Options) -> (Sandbox, TempDir) {
    let sandbox = Sandbox::start(Options {
        block_time: Duration::from_millis(50),
        ..options
    })
    .await
    .unwrap();
    let directory = TempDir::new().unwrap();
    let settings: String = sandbox
        .env(Key::Payer)
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    fs::write(directory.path().join("net.env"), settings).unwrap();
    (sandbox, directory)
}

#[test]
fn the_demo_fills_breaks_repairs_and_replaces_and_leaves_no_file() {
    let directory = TempDir::new().unwrap();
    let story = String::from_utf8(exits(0, &mut slotkeeper(directory.path(), "")).stdout).unwrap();
    let repaired = story.find("repaired ").unwrap();
    let replaced = story.find("5. Replace").unwrap();
    assert!(
        repaired < replaced && story[repaired..replaced].contains("true"),
        "{story}"
    );
    assert!(
        story[replaced..].contains("✓ 9 live")
            && fs::read_dir(&directory).unwrap().next().is_none()
    );
}

#[test]
fn a_sandbox_that_dealbot_filled_is_adopted_and_then_extended_through_the_environment() {
    let directory = TempDir::new().unwrap();
    let words = "sandbox --providers 2 --slots 2 --ended 3 --block-time 0.05 --env-out net.env";
    let _sandbox = Running(
        slotkeeper(directory.path(), words)
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually(|| directory.path().join("net.env").exists());

    assert_eq!(
        each(&json(0, &directory, "run")["runs"], "outcome"),
        ["settled"; 2]
    );
    let run = exits(
        0,
        on(&directory, "run --provider 2 --times 2").env("MIN_NUM_DATASETS_FOR_CHECKS", "3"),
    );
    let results = String::from_utf8(run.stdout).unwrap();
    let logs = String::from_utf8(run.stderr).unwrap();
    assert!(
        results.contains("slot 2: created set 8") && results.contains("3 of 3 slots are live"),
        "{results}"
    );
    assert!(
        logs.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{logs}"
    );
    assert!(
        logs.contains("creating_provisioned_data_set") && logs.contains("jobs_completed_total")
    );

    let status = json(0, &directory, "status");
    assert_eq!(each(&status["providers"][1]["slots"], "state"), ["live"; 2]);
    assert_eq!(
        each(&json(0, &directory, "history")["runs"], "outcome").len(),
        4
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_settings_and_usage_exit_2_by_name_and_a_failed_run_or_check_exits_1() {
    let (sandbox, directory) = network(Options {
        providers: 1,
        ..Options::default()
    })
    .await;
    let complaint = |command: &mut Command| String::from_utf8(exits(2, command).stderr).unwrap();
    for (name, value) in [
        ("MIN_NUM_DATASETS_FOR_CHECKS", "many"),
        ("BLOCKED_SP_IDS", "12;13"),
        ("CONFIRMATION_EPOCH", "3"),
    ] {
        assert!(complaint(on(&directory, "run").env(name, value)).contains(name));
    }
    assert!(
        complaint(&mut on(&directory, "run --provider 7"))
            .contains("no provider in the registry is 7")
    );
    assert!(complaint(&mut slotkeeper(directory.path(), "status")).contains("WALLET_ADDRESS"));
    assert!(
        complaint(&mut slotkeeper(
            directory.path(),
            "--env-file absent.env config"
        ))
        .contains("absent.env")
    );
    assert!(
        complaint(&mut slotkeeper(directory.path(), "sandbox --block-time 0"))
            .contains("block time")
    );

    sandbox.set_available_funds(Default::default());
    assert_eq!(
        each(&json(1, &directory, "run")["runs"], "fault"),
        ["payer"]
    );
    assert_eq!(json(1, &directory, "doctor")["ok"], false);
    assert!(sandbox.data_sets().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_is_killed_in_mid_creation_holds_up_no_later_one_and_pays_for_no_second_set()
{
    let (sandbox, directory) = network(Options {
        providers: 1,
        ..Options::default()
    })
    .await;
    sandbox.intercept(|request| {
        request
            .path
            .ends_with("create-and-add")
            .then_some(Fault::HangAfter)
    });
    let killed = Running(on(&directory, "run").stderr(Stdio::null()).spawn().unwrap());
    eventually(|| !sandbox.data_sets().is_empty());
    drop(killed);
    sandbox.stop_intercepting();

    assert_eq!(
        each(&json(0, &directory, "run --times 3")["runs"], "outcome"),
        ["created", "created", "settled"]
    );
    assert_eq!(sandbox.data_sets().len(), 3);
    assert!(
        each(&json(0, &directory, "history")["runs"], "outcome")
            .contains(&&Value::from("interrupted"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn processes_that_run_at_once_make_one_set_per_slot_with_or_without_a_shared_state() {
    let (sandbox, directory) = network(Options {
        providers: 2,
        ..Options::default()
    })
    .await;
    let start = |state| {
        let mut command = slotkeeper(
            directory.path(),
            &format!("--env-file net.env --state {state} run --times 3"),
        );
        Running(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    for mut process in ["state", "state", "other"].map(start) {
        assert!(process.0.wait().unwrap().success());
    }
    assert_eq!(sandbox.data_sets().len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_runs_the_schedule_and_shows_the_page() {
    let (sandbox, directory) = network(Options {
        providers: 1,
        ..Options::default()
    })
    .await;
    sandbox.edit_registration(ProviderId(1), |registration| {
        registration.name = "\u{1b}[2J<b>bold".to_owned()
    });
    let mut server = Running(
        on(&directory, "serve")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let line = BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let url = line
        .split_whitespace()
        .find(|word| word.starts_with("http://127.0.0.1:"))
        .unwrap();
    eventually(|| json(0, &directory, "history")["runs"][0]["outcome"] == "created");

    let page = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .get(url)
        .send()
        .await
        .unwrap();
    assert!(page.text().await.unwrap().contains("&lt;b&gt;bold"));
    let grid = String::from_utf8(exits(0, &mut on(&directory, "status")).stdout).unwrap();
    assert!(grid.contains("✓1") && !grid.contains('\u{1b}'), "{grid}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_providers_on_hosts_of_their_own_are_served_within_256_open_files() {
    let (sandbox, directory) = network(Options {
        providers: 1_000,
        slots: 1,
        ..Options::default()
    })
    .await;
    // A few providers with many slots would open many sockets at once, so the first twenty have
    // them.
    for provider in (1..=20).map(ProviderId) {
        for slot in 1..15 {
            sandbox
                .plant_set(provider, sandbox.slot_metadata(slot), 1)
                .unwrap();
        }
    }
    let limited = |slots: &str, words: &str| {
        let script =
            format!("ulimit -n 256 && exec \"$0\" --env-file net.env --state state --json {words}");
        let mut command = Command::new("/bin/sh");
        command
            .env_clear()
            .env("MIN_NUM_DATASETS_FOR_CHECKS", slots)
            .current_dir(&directory);
        command.args(["-c", &script, env!("CARGO_BIN_EXE_slotkeeper")]);
        command
    };
    let answer =
        |command: &mut Command| serde_json::from_slice::<Value>(&exits(0, command).stdout).unwrap();

    assert_eq!(
        each(&answer(&mut limited("1", "run"))["runs"], "outcome"),
        ["settled"; 1_000]
    );
    assert_eq!(answer(&mut limited("1", "doctor"))["ok"], true);
    assert_eq!(answer(&mut limited("15", "plan"))["adopt"], 1_280);

    let others: Vec<_> = (21..=1_000).map(|id| id.to_string()).collect();
    let runs = answer(limited("15", "run").env("BLOCKED_SP_IDS", others.join(",")));
    assert_eq!(each(&runs["runs"], "outcome"), ["settled"; 20]);
    let status = answer(&mut limited("15", "status")).to_string();
    assert!(!status.contains("remark"), "a listing has failed");
}

#[test]
fn no_proxy_is_used_whatever_the_environment_names() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let directory = TempDir::new().unwrap();
    let mut demo = slotkeeper(directory.path(), "");
    exits(
        0,
        demo.envs(
            ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &url)),
        ),
    );
    assert!(proxy.accept().is_err(), "the proxy was called");
}
