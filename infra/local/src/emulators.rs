//! DynamoDB and SQS on loopback, with the table and queues that the template declares.

use std::{net::Ipv4Addr, path::Path, sync::Arc};

use anyhow::{Context, Result};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::{
    config::{Credentials, SharedCredentialsProvider, SharedHttpClient},
    types::{
        AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType,
        Projection, ProjectionType, ScalarAttributeType, TimeToLiveSpecification,
    },
};
use aws_sdk_sqs::types::QueueAttributeName;
use aws_smithy_async::rt::sleep::{SharedAsyncSleep, TokioSleep};
use dynoxide::Database;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rustack_sqs_core::{config::SqsConfig, handler::RustackSqsHandler, provider::RustackSqs};
use rustack_sqs_http::service::{SqsHttpConfig, SqsHttpService};
use serde_json::json;
use slotkeeper_aws::{
    metrics::{Metrics, Sink},
    queue::Queue,
    table::{Table, schema},
};
use slotkeeper_domain::{settings::Settings, time::Clock};
use slotkeeper_runtime::{App, KeySource, Services};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{INVOCATION_TIMEOUT, Poller};

/// How often a message is received before it goes to the dead-letter queue.
pub const MAX_RECEIVES: u32 = 5;
const TABLE: &str = "slotkeeper";

/// The running emulators. Dropping this stops them.
pub struct Emulators {
    database: Database,
    dynamodb_url: String,
    sqs_url: String,
    queue_url: String,
    dead_letter_url: String,
    http: SharedHttpClient,
    _servers: JoinSet<()>,
}

impl Emulators {
    /// Starts them, with the table in `file` or else in memory. Several processes may share one file.
    ///
    /// The queues are always in memory. A run that is lost with them is made up for by its schedule's next.
    pub async fn start(file: Option<&Path>) -> Result<Self> {
        let database = match file {
            Some(file) => Database::new(file.to_str().context("the path is not UTF-8")?),
            None => Database::memory(),
        }?;
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (dynamodb, sqs) = (bind().await?, bind().await?);
        let (dynamodb_url, sqs_url) = (
            format!("http://{}", dynamodb.local_addr()?),
            format!("http://{}", sqs.local_addr()?),
        );
        let mut servers = JoinSet::new();
        servers.spawn(dynoxide::server::serve_on(dynamodb, database.clone()));
        servers.spawn(serve_sqs(sqs));

        // Without TLS, this client loads no certificates and consults no proxy.
        let http = aws_smithy_http_client::Builder::new().build_http();
        create_table(&aws_sdk_dynamodb::Client::new(&config(
            &dynamodb_url,
            &http,
        )))
        .await?;
        let (queue_url, dead_letter_url) =
            create_queues(&aws_sdk_sqs::Client::new(&config(&sqs_url, &http))).await?;
        Ok(Self {
            database,
            dynamodb_url,
            sqs_url,
            queue_url,
            dead_letter_url,
            http,
            _servers: servers,
        })
    }

    /// A stack's functions, on these emulators.
    pub fn app(&self, settings: Settings, clock: Arc<dyn Clock>, metrics: Sink) -> App {
        self.app_with(settings, clock, metrics, |config| config)
    }

    /// The same, with `adjust` applied to the configuration of each SDK client.
    pub fn app_with(
        &self,
        settings: Settings,
        clock: Arc<dyn Clock>,
        metrics: Sink,
        adjust: impl Fn(SdkConfig) -> SdkConfig,
    ) -> App {
        let services = Services {
            table: Table::new(
                &adjust(self.dynamodb_config()),
                TABLE.to_owned(),
                settings.scope(),
                clock.clone(),
            ),
            queue: Queue::new(
                &adjust(config(&self.sqs_url, &self.http)),
                self.queue_url.clone(),
            ),
            metrics: Metrics::new(TABLE.to_owned(), settings.network.name, metrics),
            rpc_url: None,
            keys: KeySource::Settings,
        };
        App::new(settings, services, clock)
    }

    /// Reads the job queue.
    pub fn jobs(&self) -> Poller {
        Poller::new(&config(&self.sqs_url, &self.http), self.queue_url.clone())
    }

    /// Reads the dead-letter queue.
    pub fn dead_letters(&self) -> Poller {
        Poller::new(
            &config(&self.sqs_url, &self.http),
            self.dead_letter_url.clone(),
        )
    }

    /// A client of the emulated DynamoDB, and the table's name.
    pub fn dynamodb(&self) -> (aws_sdk_dynamodb::Client, &'static str) {
        (
            aws_sdk_dynamodb::Client::new(&self.dynamodb_config()),
            TABLE,
        )
    }

    /// Where the emulated DynamoDB listens.
    pub fn dynamodb_url(&self) -> &str {
        &self.dynamodb_url
    }

    /// The variables that point a function's own binary at these emulators.
    pub fn environment(&self) -> Vec<(String, String)> {
        let variables = [
            ("AWS_ENDPOINT_URL", &*self.sqs_url),
            ("AWS_ENDPOINT_URL_DYNAMODB", &self.dynamodb_url),
            ("AWS_ACCESS_KEY_ID", "local"),
            ("AWS_SECRET_ACCESS_KEY", "local"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("SLOTKEEPER_TABLE", TABLE),
            ("SLOTKEEPER_QUEUE_URL", &self.queue_url),
            ("SLOTKEEPER_METRICS", TABLE),
        ];
        variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    /// Deletes the rows that have expired, as DynamoDB does by itself.
    pub fn expire_rows(&self) -> Result<()> {
        Ok(self.database.sweep_ttl().map(drop)?)
    }

    fn dynamodb_config(&self) -> SdkConfig {
        config(&self.dynamodb_url, &self.http)
    }
}

/// Everything is explicit, so that nothing in the environment can send a request to AWS.
fn config(endpoint: &str, http: &SharedHttpClient) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(endpoint)
        .region(Region::from_static("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "local", "local", None, None, "local",
        )))
        .http_client(http.clone())
        .sleep_impl(SharedAsyncSleep::new(TokioSleep::new()))
        .retry_config(aws_config::retry::RetryConfig::standard())
        .build()
}

async fn serve_sqs(listener: TcpListener) {
    let port = listener.local_addr().map_or(0, |address| address.port());
    let queues = RustackSqs::new(SqsConfig {
        host: Ipv4Addr::LOCALHOST.to_string(),
        port,
        ..SqsConfig::default()
    });
    let service = SqsHttpService::new(
        Arc::new(RustackSqsHandler::new(Arc::new(queues))),
        SqsHttpConfig::default(),
    );
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections
            .spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
    }
}

async fn create_table(dynamodb: &aws_sdk_dynamodb::Client) -> Result<()> {
    let key = |[partition, sort]: [&str; 2]| -> Result<Vec<_>> {
        let part = |name: &str, kind| {
            KeySchemaElement::builder()
                .attribute_name(name)
                .key_type(kind)
                .build()
        };
        Ok(vec![
            part(partition, KeyType::Hash)?,
            part(sort, KeyType::Range)?,
        ])
    };
    let mut request = dynamodb
        .create_table()
        .table_name(TABLE)
        .billing_mode(BillingMode::PayPerRequest);
    request = request.set_key_schema(Some(key(schema::KEY)?));
    for name in schema::KEY.into_iter().chain([
        schema::BY_TIME[1],
        schema::BY_PROVIDER[1],
        schema::POSITION,
    ]) {
        let text = AttributeDefinition::builder()
            .attribute_name(name)
            .attribute_type(ScalarAttributeType::S);
        request = request.attribute_definitions(text.build()?);
    }
    for [name, partition] in [schema::BY_TIME, schema::BY_PROVIDER] {
        let index = GlobalSecondaryIndex::builder()
            .index_name(name)
            .set_key_schema(Some(key([partition, schema::POSITION])?));
        let everything = Projection::builder()
            .projection_type(ProjectionType::All)
            .build();
        request = request.global_secondary_indexes(index.projection(everything).build()?);
    }
    match request.send().await {
        Err(error)
            if error
                .as_service_error()
                .is_some_and(|it| it.is_resource_in_use_exception()) =>
        {
            return Ok(());
        }
        created => created.context("could not create the table")?,
    };
    let expiry = TimeToLiveSpecification::builder()
        .attribute_name(schema::EXPIRY)
        .enabled(true)
        .build()?;
    dynamodb
        .update_time_to_live()
        .table_name(TABLE)
        .time_to_live_specification(expiry)
        .send()
        .await?;
    Ok(())
}

/// Returns the URLs of the job queue and its dead-letter queue.
async fn create_queues(sqs: &aws_sdk_sqs::Client) -> Result<(String, String)> {
    let fifo = |name| {
        sqs.create_queue()
            .queue_name(name)
            .attributes(QueueAttributeName::FifoQueue, "true")
    };
    let dead_letters = fifo("dead-letters.fifo")
        .send()
        .await?
        .queue_url
        .context("the queue has no URL")?;
    let attributes = sqs
        .get_queue_attributes()
        .queue_url(&dead_letters)
        .attribute_names(QueueAttributeName::QueueArn);
    let arn = attributes
        .send()
        .await?
        .attributes
        .and_then(|mut it| it.remove(&QueueAttributeName::QueueArn));
    let redrive = json!({"deadLetterTargetArn": arn, "maxReceiveCount": MAX_RECEIVES});
    let jobs = fifo("jobs.fifo")
        .attributes(
            QueueAttributeName::VisibilityTimeout,
            (INVOCATION_TIMEOUT.as_secs() + 60).to_string(),
        )
        .attributes(QueueAttributeName::RedrivePolicy, redrive.to_string());
    Ok((
        jobs.send()
            .await?
            .queue_url
            .context("the queue has no URL")?,
        dead_letters,
    ))
}
