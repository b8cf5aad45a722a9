//! `template.yaml` and `infra/events` agree with the code and the manual. `infra/deploy-test`
//! deploys them.

use std::{cell::RefCell, collections::BTreeSet, fs, path::Path, sync::Arc};

use aws_sdk_dynamodb::types::KeySchemaElement;
use aws_sdk_sqs::types::QueueAttributeName;
use clap::Subcommand;
use serde_json::{Value, json};
use slotkeeper_console::Command;
use slotkeeper_domain::{
    index::Position,
    job::Job,
    settings::{Fallback, TABLE},
};
use slotkeeper_tests::Setup;

const CONFIGURATION: &str = include_str!("../../../docs/configuration.md");
const DEPLOYING: &str = include_str!("../../../docs/deploying.md");
const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

/// Tags are dropped, so `!Ref Network` reads as `Network`.
fn template() -> Value {
    serde_saphyr::from_str(include_str!("../../../template.yaml")).unwrap()
}

fn properties(resource: &str) -> Value {
    template()["Resources"][resource]["Properties"].take()
}

fn text(scalar: &Value) -> String {
    scalar
        .as_str()
        .map_or_else(|| scalar.to_string(), str::to_owned)
}

#[test]
fn each_setting_with_a_parameter_has_its_default_and_reaches_the_functions_and_the_check() {
    let template = template();
    let variables = &template["Globals"]["Function"]["Environment"]["Variables"];
    let checked = &properties("ParameterCheck")["Variables"];
    for setting in TABLE {
        assert_eq!(
            variables[setting.name],
            json!(setting.parameter),
            "{}",
            setting.name
        );
        assert_eq!(
            checked[setting.name],
            json!(setting.parameter),
            "{}",
            setting.name
        );
        let Some(name) = setting.parameter else {
            continue;
        };
        let expected = match setting.default {
            Fallback::Required => None,
            Fallback::Unset => Some(""),
            Fallback::Fixed(text) => Some(text),
            other => panic!("a parameter cannot have the default {other}"),
        };
        assert_eq!(
            template["Parameters"][name]
                .get("Default")
                .map(text)
                .as_deref(),
            expected,
            "{name}"
        );
        assert!(
            CONFIGURATION.contains(&format!("`{name}`")),
            "configuration.md lacks {name}"
        );
    }
}

#[test]
fn the_manual_lists_every_parameter_with_its_default() {
    let (_, section) = DEPLOYING.split_once("\n## Parameters\n").unwrap();
    let rows = section
        .split("\n## ")
        .next()
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("| `"));
    let documented = rows.map(|row| {
        row.split('|')
            .skip(1)
            .take(2)
            .map(|cell| cell.trim().to_owned())
            .collect()
    });
    let template = template();
    let declared = template["Parameters"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, parameter)| {
            let default = match parameter.get("Default").map(text).as_deref() {
                None => "required".to_owned(),
                Some("") => "empty".to_owned(),
                Some(default) => format!("`{default}`"),
            };
            vec![format!("`{name}`"), default]
        });
    assert_eq!(documented.collect::<BTreeSet<Vec<_>>>(), declared.collect());
}

#[test]
fn each_alarm_gives_a_first_step_and_is_on_the_dashboard_and_in_the_runbook() {
    let template = template();
    let dashboard = text(&properties("Dashboard")["DashboardBody"]);
    let resources = template["Resources"].as_object().unwrap().iter();
    let alarms: Vec<_> = resources
        .filter(|(_, it)| it["Type"] == "AWS::CloudWatch::Alarm")
        .collect();
    assert!(!alarms.is_empty());
    for (id, alarm) in alarms {
        let alarm = &alarm["Properties"];
        let name = text(&alarm["AlarmName"]).replace("${AWS::StackName}-", "");
        assert!(
            text(&alarm["AlarmDescription"]).contains(" First, "),
            "{name}"
        );
        assert_eq!(alarm["AlarmActions"], json!(["Alarms"]), "{name}");
        assert!(
            dashboard.contains(&format!("${{{id}.Arn}}")),
            "the dashboard lacks {name}"
        );
        assert!(
            RUNBOOK.contains(&format!("\n### `{name}`\n")),
            "the runbook lacks {name}"
        );
    }
}

#[test]
fn the_lag_that_raises_the_alarm_is_the_one_that_is_emitted_and_remarked_on() {
    let alarm = properties("IndexBehind");
    assert_eq!(alarm["MetricName"], "index_lag_seconds");
    assert_eq!(alarm["Threshold"], Position::TOLERATED_LAG_SECONDS);
}

#[tokio::test]
async fn the_templates_table_is_the_emulated_one() {
    let world = Setup::default().start().await;
    let (client, name) = world.emulators.dynamodb();
    let table = client
        .describe_table()
        .table_name(name)
        .send()
        .await
        .unwrap()
        .table
        .unwrap();
    let expiry = client
        .describe_time_to_live()
        .table_name(name)
        .send()
        .await
        .unwrap()
        .time_to_live_description;

    let key = |parts: &[KeySchemaElement]| -> Value {
        parts
            .iter()
            .map(|it| json!({"AttributeName": it.attribute_name, "KeyType": it.key_type.as_str()}))
            .collect()
    };
    let attributes = table.attribute_definitions().iter();
    let attributes = attributes.map(|it| {
        json!({"AttributeName": it.attribute_name, "AttributeType": it.attribute_type.as_str()})
    });
    let indexes = table.global_secondary_indexes().iter().map(|index| {
        let projection = index.projection().unwrap().projection_type().unwrap();
        json!({
            "IndexName": index.index_name,
            "KeySchema": key(index.key_schema()),
            "Projection": {"ProjectionType": projection.as_str()},
        })
    });

    let declared = properties("Table");
    assert_eq!(declared["KeySchema"], key(table.key_schema()));
    assert_eq!(
        declared["AttributeDefinitions"],
        attributes.collect::<Value>()
    );
    assert_eq!(
        declared["GlobalSecondaryIndexes"],
        indexes.collect::<Value>()
    );
    let expiry = json!({"AttributeName": expiry.unwrap().attribute_name, "Enabled": true});
    assert_eq!(declared["TimeToLiveSpecification"], expiry);
}

#[tokio::test]
async fn the_templates_queue_is_the_emulated_one() {
    let world = Setup::default().start().await;
    // The queue's client is the last that an app is given.
    let config = RefCell::new(None);
    world.emulators.app_with(
        world.app.settings.clone(),
        world.clock.clone(),
        Arc::new(|_| ()),
        |it| {
            config.replace(Some(it.clone()));
            it
        },
    );
    let sqs = aws_sdk_sqs::Client::new(&config.take().unwrap());
    let url = sqs
        .get_queue_url()
        .queue_name("jobs.fifo")
        .send()
        .await
        .unwrap()
        .queue_url;
    let request = sqs
        .get_queue_attributes()
        .set_queue_url(url)
        .attribute_names(QueueAttributeName::All);
    let emulated = request.send().await.unwrap().attributes.unwrap();
    let redrive: Value =
        serde_json::from_str(&emulated[&QueueAttributeName::RedrivePolicy]).unwrap();

    let declared = properties("Jobs");
    assert_eq!(
        text(&declared["FifoQueue"]),
        emulated[&QueueAttributeName::FifoQueue]
    );
    assert_eq!(
        text(&declared["VisibilityTimeout"]),
        emulated[&QueueAttributeName::VisibilityTimeout]
    );
    assert_eq!(
        text(&declared["RedrivePolicy"]["maxReceiveCount"]),
        text(&redrive["maxReceiveCount"])
    );

    let deadline = slotkeeper_local::event(&world.app, Value::Null)
        .context
        .deadline;
    let timeout = (deadline - world.app.now().as_millisecond().unsigned_abs()) / 1_000;
    assert_eq!(properties("Handler")["Timeout"], timeout);
}

#[test]
fn every_command_has_an_event_that_is_named_after_it() {
    let events = Path::new(env!("CARGO_MANIFEST_DIR")).join("../infra/events");
    let read = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let mut covered = BTreeSet::new();
    for path in fs::read_dir(events.join("console"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let command = json!(
            Command::from_event(&read(&path)).unwrap_or_else(|why| panic!("{path:?}: {why}"))
        );
        let words: Vec<_> = ["command", "action"]
            .iter()
            .filter_map(|level| command[level].as_str())
            .collect();
        assert_eq!(path.file_stem().unwrap(), words.join("-").as_str());
        covered.insert(words.join("-"));
    }

    let definitions = Command::augment_subcommands(clap::Command::new("console"));
    let names = definitions
        .get_subcommands()
        .flat_map(|command| match command.has_subcommands() {
            true => command
                .get_subcommands()
                .map(|action| format!("{command}-{action}"))
                .collect(),
            false => vec![command.to_string()],
        });
    assert_eq!(covered, names.collect());
    serde_json::from_value::<Job>(read(&events.join("handler.json"))).unwrap();
}
