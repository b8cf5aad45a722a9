//! The scheduler, the indexer and each console command, as the fleet grows.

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
        let (mut scheduler, mut console) = (
            network.function("scheduler").await?,
            network.function("console").await?,
        );

        // A first look that outlasts one tick goes on in the next.
        let first_ticks = async {
            while scheduler.invoke(json!({})).await?["enqueued"] == 0 {}
            Ok(())
        };
        println!(
            "  {:<22}{}",
            "first ticks",
            network.measure(first_ticks).await?.1
        );
        network
            .drain(&mut network.function("handler").await?)
            .await?;
        println!(
            "  {:<22}{}",
            "tick with upkeep",
            network.measure(scheduler.invoke(json!({}))).await?.1
        );
        println!(
            "  {:<22}{}",
            "idle tick",
            network.measure(scheduler.invoke(json!({}))).await?.1
        );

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
            println!(
                "  {name:<22}{}",
                network.measure(every_page(&mut console, event)).await?.1
            );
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
    let (mut indexer, mut console) = (
        network.function("indexer").await?,
        network.function("console").await?,
    );
    indexer.invoke(json!({})).await?;
    network.sandbox.mine(2_000);
    let (answer, usage) = network.measure(indexer.invoke(json!({}))).await?;
    println!("  {:<22}{usage}  {answer}", "2,000 epochs");
    network.sandbox.set_proving(false);
    network.sandbox.mine(2);
    println!(
        "  {:<22}{}",
        "idle pass",
        network.measure(indexer.invoke(json!({}))).await?.1
    );
    for command in ["index", "events"] {
        println!(
            "  {command:<22}{}",
            network
                .measure(console.invoke(json!({"command": command})))
                .await?
                .1
        );
    }
    println!("  peak memory: {:.0} MiB", indexer.peak_memory());
    Ok(())
}

async fn every_page(console: &mut Function, mut event: Value) -> Result<()> {
    loop {
        event["after"] = match console.invoke(event.clone()).await?.get("next") {
            Some(next @ Value::String(_)) => next.clone(),
            _ => return Ok(()),
        };
    }
}
