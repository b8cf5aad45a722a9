//! The HTML of the status page and the dashboard's widget: its content, escaping and size.

use serde_json::json;
use slotkeeper_console::Command;
use slotkeeper_domain::{
    checks::approval::{CHECKS, PROVING, Proving},
    ids::{ProviderId, SlotIndex},
    runs::record::Outcome,
    slots::{record::SlotState, tracked::Remark},
};
use slotkeeper_reports::{
    page,
    status::{ProviderStatus, SetAside, SlotStatus},
};
use slotkeeper_tests::{Setup, World};

const LAMBDA_RESPONSE_BYTES: usize = 6_000_000;

async fn both_forms(world: &World) -> [String; 2] {
    let widget = json!({"command": "status", "widget": true, "widgetContext": {"theme": "dark"}});
    [
        world
            .console(json!({"command": "status", "html": true}))
            .await,
        world.console(widget).await,
    ]
}

#[tokio::test]
async fn each_slot_shows_its_sign_and_its_set() {
    let world = Setup {
        filled: 2,
        ..Setup::default()
    }
    .start()
    .await;
    world.sandbox.break_set(world.set_in(1, 1)).unwrap();
    world.expect(1, Outcome::Repaired).await;

    let slots = world.slots(1).await;
    assert!(slots[0].state == SlotState::Live && slots[2].state == SlotState::Missing);
    for html in both_forms(&world).await {
        let (_, row) = html.split_once("<tbody>").unwrap();
        assert!(
            row.contains(&format!(">✓ {}<", world.set_in(1, 0))),
            "{row}"
        );
        assert!(row.contains(">+<") && row.contains(">repaired<"), "{row}");
    }
}

#[tokio::test]
async fn what_others_wrote_stays_text_and_nothing_is_fetched() {
    const MARKUP: &str = r#"<img src="x">&"#;
    let world = Setup::filled(1).start().await;
    world
        .sandbox
        .edit_registration(ProviderId(1), |it| it.name = format!("name {MARKUP}"));
    world
        .sandbox
        .plant_set(ProviderId(1), [("metadata", MARKUP)], 1)
        .unwrap();
    world.confirm();
    world.operate(1).await;
    let _: serde_json::Value = world
        .console(json!({"command": "pause", "reason": format!("reason {MARKUP}")}))
        .await;

    for html in both_forms(&world).await {
        for place in ["name ", "metadata=", "reason "] {
            assert!(
                html.contains(&format!("{place}&lt;img src=&quot;x&quot;&gt;&amp;")),
                "{place} in {html}"
            );
        }
        for active in ["<img", "<script", "<link", "href=", "url(", "@import"] {
            assert!(!html.contains(active), "{active} in {html}");
        }
    }
}

#[tokio::test]
async fn a_provider_is_shown_against_the_three_criteria() {
    let world = Setup::filled(1).start().await;
    world.operate(1).await;
    let mut status = world.status().await;
    let provider = &mut status.providers[0];
    provider.proving = Proving {
        challenges: 120,
        faults: 5,
        periods_overdue: 2,
        days_until_enough: Some(5.1),
    };
    provider.approval.proving = PROVING.score(120, 5);
    provider.approval.storage = CHECKS.score(200, 1);
    provider.approval.retrieval = CHECKS.score(200, 7);

    let html = page::document(&status);
    let storage_and_retrieval = ["✓ met", "1 failure in 200", "✗ missed", "7 failures in 200"];
    let proving = [
        "120 of 500",
        "5 faults",
        "2 periods overdue",
        "6 days to go",
        "this payer's sets only",
    ];
    storage_and_retrieval
        .iter()
        .chain(&proving)
        .fold(html.as_str(), |rest, shown| {
            rest.split_once(shown)
                .unwrap_or_else(|| panic!("{shown} is not next in {rest}"))
                .1
        });
}

#[tokio::test]
async fn two_thousand_providers_fit_in_a_response_with_those_that_need_attention_first() {
    let world = Setup::filled(1).start().await;
    world.operate(1).await;
    let mut status = world.status().await;
    let long = "\"".repeat(2_000);
    let mut model = status.providers.remove(0);
    model.name = long.clone();
    model.last_run.as_mut().unwrap().report.detail = long.clone();
    status.set_aside = vec![
        SetAside {
            id: model.id,
            name: long.clone(),
            reason: long.clone()
        };
        2_000
    ];

    for slot_count in [1, 20, 100] {
        let provider = |id| {
            let slot = |index| {
                let remark = (id > 1_900).then(|| Remark {
                    text: format!("{index}{long}"),
                    since: world.app.now(),
                });
                SlotStatus {
                    index: SlotIndex(index),
                    remark,
                    ..model.slots[0].clone()
                }
            };
            ProviderStatus {
                id: ProviderId(id),
                slots: (0..slot_count).map(slot).collect(),
                ..model.clone()
            }
        };
        status.slot_count = slot_count;
        status.providers = (1..=2_000).map(provider).collect();

        let html = page::widget(&status);
        assert!(
            json!(html).to_string().len() < LAMBDA_RESPONSE_BYTES,
            "{} bytes",
            html.len()
        );
        assert!(html.contains(" of 2000 providers, those that need attention first"));
        assert!(
            html.split_once(r#"<span class="sk-id">"#)
                .unwrap()
                .1
                .starts_with("1901<")
        );
    }
}

#[tokio::test]
async fn the_widget_documents_parameters_that_draw_it() {
    let world = Setup::default().start().await;
    let markdown: String = world
        .console(json!({"describe": true, "widgetContext": {}}))
        .await;
    let yaml = markdown
        .split_once("``` yaml")
        .unwrap()
        .1
        .trim_end_matches('`');
    let command = Command::from_event(&serde_saphyr::from_str(yaml).unwrap());
    assert!(matches!(command, Ok(Command::Status(args)) if args.widget));
}
