//! Starting the emulators on loopback, and the clients that reach them.

use std::{net::Ipv4Addr, path::Path, sync::Arc};

use anyhow::Result;
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider, SharedHttpClient};
use aws_smithy_async::rt::sleep::{SharedAsyncSleep, TokioSleep};
use dynoxide::Database;
use slotkeeper_aws::{
    metrics::{Metrics, Sink},
    queue::Queue,
    table::Table,
};
use slotkeeper_domain::{settings::Settings, time::Clock};
use slotkeeper_runtime::{App, KeySource, Services};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    dynamodb::{self, TABLE},
    poller::Poller,
    sqs::{self, QueueUrls},
};

const REGION: &str = "us-east-1";

/// The running emulators. Dropping this stops them.
pub struct Emulators {
    database: Database,
    dynamodb_url: String,
    sqs_url: String,
    queues: QueueUrls,
    http: SharedHttpClient,
    _servers: JoinSet<()>,
}

impl Emulators {
    /// Starts them, with the table in `file` or else in memory. Several processes may share a file.
    ///
    /// The queues are always in memory. If a job is lost with them, its schedule asks again.
    pub async fn start(file: Option<&Path>) -> Result<Self> {
        let database = dynamodb::open_database(file)?;
        let (dynamodb_listener, dynamodb_url) = listen().await?;
        let (sqs_listener, sqs_url) = listen().await?;
        let mut servers = JoinSet::new();
        servers.spawn(dynoxide::server::serve_on(
            dynamodb_listener,
            database.clone(),
        ));
        servers.spawn(sqs::serve(sqs_listener));

        // Without TLS, this client loads no certificates and consults no proxy.
        let http = aws_smithy_http_client::Builder::new().build_http();
        let dynamodb_client = aws_sdk_dynamodb::Client::new(&config(&dynamodb_url, &http));
        dynamodb::create_table(&dynamodb_client).await?;
        let sqs_client = aws_sdk_sqs::Client::new(&config(&sqs_url, &http));
        let queues = sqs::create_queues(&sqs_client).await?;
        Ok(Self {
            database,
            dynamodb_url,
            sqs_url,
            queues,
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
        let dynamodb = adjust(self.dynamodb_config());
        let sqs = adjust(self.sqs_config());
        let services = Services {
            table: Table::new(&dynamodb, TABLE.to_owned(), settings.scope(), clock.clone()),
            queue: Queue::new(&sqs, self.queues.jobs.clone()),
            metrics: Metrics::new(TABLE.to_owned(), settings.network.name, metrics),
            rpc_url: None,
            keys: KeySource::Settings,
        };
        App::new(settings, services, clock)
    }

    /// Reads the job queue.
    pub fn jobs(&self) -> Poller {
        Poller::new(&self.sqs_config(), self.queues.jobs.clone())
    }

    /// Reads the dead-letter queue.
    pub fn dead_letters(&self) -> Poller {
        Poller::new(&self.sqs_config(), self.queues.dead_letters.clone())
    }

    /// A client of the emulated DynamoDB, and the table's name.
    pub fn dynamodb(&self) -> (aws_sdk_dynamodb::Client, &'static str) {
        let client = aws_sdk_dynamodb::Client::new(&self.dynamodb_config());
        (client, TABLE)
    }

    /// Where the emulated DynamoDB listens.
    pub fn dynamodb_url(&self) -> &str {
        &self.dynamodb_url
    }

    /// The variables that point a function's own binary at these emulators.
    pub fn environment(&self) -> Vec<(String, String)> {
        let variables = [
            ("AWS_ENDPOINT_URL", self.sqs_url.as_str()),
            ("AWS_ENDPOINT_URL_DYNAMODB", &self.dynamodb_url),
            ("AWS_ACCESS_KEY_ID", "local"),
            ("AWS_SECRET_ACCESS_KEY", "local"),
            ("AWS_REGION", REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("SLOTKEEPER_TABLE", TABLE),
            ("SLOTKEEPER_QUEUE_URL", &self.queues.jobs),
            ("SLOTKEEPER_METRICS", TABLE),
        ];
        variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    /// Deletes the rows that have expired, as DynamoDB does by itself.
    pub fn expire_rows(&self) -> Result<()> {
        self.database.sweep_ttl()?;
        Ok(())
    }

    fn dynamodb_config(&self) -> SdkConfig {
        config(&self.dynamodb_url, &self.http)
    }

    fn sqs_config(&self) -> SdkConfig {
        config(&self.sqs_url, &self.http)
    }
}

/// A listener on any free port of loopback, and its URL.
async fn listen() -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

/// Everything is explicit, so that nothing in the environment can send a request to AWS.
fn config(endpoint: &str, http: &SharedHttpClient) -> SdkConfig {
    let credentials = Credentials::new("local", "local", None, None, "local");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(endpoint)
        .region(Region::from_static(REGION))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .http_client(http.clone())
        .sleep_impl(SharedAsyncSleep::new(TokioSleep::new()))
        .retry_config(RetryConfig::standard())
        .build()
}
