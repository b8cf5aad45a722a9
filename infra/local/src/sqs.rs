//! The emulated SQS, with the job queue and the dead-letter queue that the template declares.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use aws_sdk_sqs::{Client, types::QueueAttributeName};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rustack_sqs_core::{config::SqsConfig, handler::RustackSqsHandler, provider::RustackSqs};
use rustack_sqs_http::service::{SqsHttpConfig, SqsHttpService};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};

use crate::invocation::INVOCATION_TIMEOUT;

/// How often a message is received before it goes to the dead-letter queue.
pub const MAX_RECEIVES: u32 = 5;
/// A received message stays hidden for longer than its invocation can run.
const VISIBILITY_SECONDS: u64 = INVOCATION_TIMEOUT.as_secs() + 60;

pub struct QueueUrls {
    pub jobs: String,
    pub dead_letters: String,
}

/// Answers SQS requests until it is dropped.
pub async fn serve(listener: TcpListener) {
    let config = SqsConfig {
        host: Ipv4Addr::LOCALHOST.to_string(),
        port: listener.local_addr().map_or(0, |address| address.port()),
        ..SqsConfig::default()
    };
    let handler = RustackSqsHandler::new(Arc::new(RustackSqs::new(config)));
    let service = SqsHttpService::new(Arc::new(handler), SqsHttpConfig::default());
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        // Connections that have closed would otherwise stay in the set.
        while connections.try_join_next().is_some() {}
        let socket = TokioIo::new(socket);
        connections.spawn(http1::Builder::new().serve_connection(socket, service.clone()));
    }
}

pub async fn create_queues(client: &Client) -> Result<QueueUrls> {
    let fifo_queue = |name| {
        client
            .create_queue()
            .queue_name(name)
            .attributes(QueueAttributeName::FifoQueue, "true")
    };
    let created = fifo_queue("dead-letters.fifo").send().await?;
    let dead_letters = created.queue_url.context("the queue has no URL")?;

    let arn = queue_arn(client, &dead_letters).await?;
    let redrive = json!({"deadLetterTargetArn": arn, "maxReceiveCount": MAX_RECEIVES});
    let created = fifo_queue("jobs.fifo")
        .attributes(
            QueueAttributeName::VisibilityTimeout,
            VISIBILITY_SECONDS.to_string(),
        )
        .attributes(QueueAttributeName::RedrivePolicy, redrive.to_string())
        .send()
        .await?;
    let jobs = created.queue_url.context("the queue has no URL")?;
    Ok(QueueUrls { jobs, dead_letters })
}

async fn queue_arn(client: &Client, url: &str) -> Result<Option<String>> {
    let output = client
        .get_queue_attributes()
        .queue_url(url)
        .attribute_names(QueueAttributeName::QueueArn)
        .send()
        .await?;
    let mut attributes = output.attributes.unwrap_or_default();
    Ok(attributes.remove(&QueueAttributeName::QueueArn))
}
