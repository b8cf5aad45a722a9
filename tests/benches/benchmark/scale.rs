//! Measures the scheduler, the indexer and each console command, as the fleet grows.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_sandbox::Options;

use crate::{function::Function, network::Network};

pub async fn measure() -> Result<()> {
    for providers in [20, 200, 2_000] {
        println!("\n{providers} providers with 15 slots");
        // With Filecoin's block time, the chain stands nearly still while it is measured.
        let options = Options {
            providers,
            slots: 15,
            block_time: Duration::from_secs(30),
            ..Options::default()
        };
        let network = Network::start(options, "").await?;
        let surplus = network
            .sandbox
            .plant_set(ProviderId(1), [("other", "use")], 1)?;
        network.sandbox.mine(3);
        let mut scheduler = network.function("scheduler").await?;
        let mut console = network.function("console").await?;

        // A first look that outlasts one tick goes on in the next.
        let first_ticks = async {
            while scheduler.invoke(json!({})).await?["enqueued"] == 0 {}
            Ok(())
        };
        network.report("first ticks", first_ticks).await?;
        let mut handler = network.function("handler").await?;
        network.drain(&mut handler).await?;
        drop(handler);
        for label in ["tick with upkeep", "idle tick"] {
            network.report(label, scheduler.invoke(json!({}))).await?;
        }

        let commands = [
            ("status, every page", json!({"command": "status"})),
            (
                "status, refreshed",
                json!({"command": "status", "refresh": true}),
            ),
            (
                "status, as the widget",
                json!({"command": "status", "widget": true}),
            ),
            ("plan", json!({"command": "plan"})),
            ("doctor", json!({"command": "doctor"})),
            ("history", json!({"command": "history", "provider": 2})),
            ("pause", json!({"command": "pause"})),
            ("resume", json!({"command": "resume"})),
            ("block", json!({"command": "block", "provider": 2})),
            ("unblock", json!({"command": "unblock", "provider": 2})),
            (
                "retire, the preview",
                json!({"command": "retire", "dataSetIds": [surplus]}),
            ),
            ("retired", json!({"command": "retired"})),
            ("run", json!({"command": "run"})),
        ];
        for (name, event) in commands {
            let pages = every_page(&mut console, event);
            network.report(name, pages).await?;
        }
        println!(
            "  peak memory: scheduler {:.0} MiB, console {:.0} MiB",
            scheduler.peak_memory(),
            console.peak_memory()
        );
    }
    for providers in [20, 200] {
        indexer(providers).await?;
    }
    Ok(())
}

async fn indexer(providers: u32) -> Result<()> {
    println!("\nThe indexer at {providers} providers, whose sets are each proved every 240 epochs");
    let options = Options {
        providers,
        slots: 15,
        proving: true,
        block_time: Duration::from_secs(30),
        ..Options::default()
    };
    let network = Network::start(options, "").await?;
    let mut indexer = network.function("indexer").await?;
    let mut console = network.function("console").await?;
    indexer.invoke(json!({})).await?;
    network.sandbox.mine(2_000);
    let (answer, usage) = network.measure(indexer.invoke(json!({}))).await?;
    println!("  {:<22}{usage}  {answer}", "2,000 epochs");
    network.sandbox.set_proving(false);
    network.sandbox.mine(2);
    let pass = indexer.invoke(json!({}));
    network.report("idle pass", pass).await?;
    for command in ["index", "events"] {
        let answer = console.invoke(json!({"command": command}));
        network.report(command, answer).await?;
    }
    println!("  peak memory: {:.0} MiB", indexer.peak_memory());
    Ok(())
}

async fn every_page(console: &mut Function, mut event: Value) -> Result<()> {
    loop {
        let page = console.invoke(event.clone()).await?;
        match page.get("next") {
            Some(next @ Value::String(_)) => event["after"] = next.clone(),
            _ => return Ok(()),
        }
    }
}
