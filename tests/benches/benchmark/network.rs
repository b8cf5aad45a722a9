//! Starts the sandbox and the emulators, and counts every request that is made to them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_local::Emulators;
use slotkeeper_sandbox::{Fault, Key, Options, Sandbox, Target};
use tokio::{net::TcpListener, task::JoinSet};

use crate::function::Function;

const LATENCY: Duration = Duration::from_millis(50);

pub struct Network {
    pub sandbox: Sandbox,
    pub emulators: Emulators,
    /// The settings that any client of the sandbox needs.
    pub settings: Vec<(String, String)>,
    meter: Arc<Meter>,
    table_proxy: String,
    _proxy: JoinSet<()>,
}

/// What some work has used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub time: Duration,
    pub rpc: u64,
    pub provider: u64,
    pub table: u64,
    /// DynamoDB's read and write request units, as the emulator reckons them.
    pub read_units: f64,
    pub write_units: f64,
}

#[derive(Default)]
struct Meter {
    usage: Mutex<Usage>,
    timing: AtomicBool,
}

impl Network {
    /// `settings` are `NAME=value` pairs between spaces, besides the sandbox's own.
    pub async fn start(options: Options, settings: &str) -> Result<Self> {
        let sandbox = Sandbox::start(options).await?;
        let emulators = Emulators::start(None).await?;
        let meter = Arc::new(Meter::default());
        let sandbox_meter = meter.clone();
        sandbox.intercept(move |request| {
            let mut usage = sandbox_meter.usage.lock();
            match request.target {
                Target::Rpc => usage.rpc += 1,
                Target::Provider(_) | Target::Ipni => usage.provider += 1,
            }
            let is_timing = sandbox_meter.timing.load(Ordering::Relaxed);
            is_timing.then_some(Fault::Delay(LATENCY))
        });

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let table_proxy = format!("http://{}", listener.local_addr()?);
        let client = reqwest::Client::builder().no_proxy().build()?;
        let table = (client, emulators.dynamodb_url().to_owned(), meter.clone());
        let routes = Router::new().fallback(pass_to_table).with_state(table);
        let mut proxy = JoinSet::new();
        proxy.spawn(async {
            axum::serve(listener, routes)
                .await
                .expect("it serves until it is aborted")
        });

        let mut all: BTreeMap<_, _> = sandbox.env(Key::Payer).into_iter().collect();
        for pair in settings.split_whitespace() {
            if let Some((name, value)) = pair.split_once('=') {
                all.insert(name.into(), value.into());
            }
        }
        Ok(Self {
            sandbox,
            emulators,
            settings: all.into_iter().collect(),
            meter,
            table_proxy,
            _proxy: proxy,
        })
    }

    pub async fn function(&self, name: &str) -> Result<Function> {
        let mut environment = [self.settings.clone(), self.emulators.environment()].concat();
        environment.push((
            "AWS_ENDPOINT_URL_DYNAMODB".to_owned(),
            self.table_proxy.clone(),
        ));
        Function::start(name, &environment).await
    }

    /// The settings as an env file.
    pub fn env_file(&self) -> Result<tempfile::NamedTempFile> {
        let file = tempfile::NamedTempFile::new()?;
        let line = |(name, value): &(String, String)| format!("{name}={value}\n");
        let text: String = self.settings.iter().map(line).collect();
        std::fs::write(&file, text)?;
        Ok(file)
    }

    pub fn job(&self, job_type: &str, provider: u64) -> Value {
        let address = self.sandbox.provider(ProviderId(provider)).address;
        json!({"jobType": job_type, "spAddress": address})
    }

    /// Does `work` with the latency on. Whatever sets a measurement up runs without it.
    pub async fn measure<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(T, Usage)> {
        *self.meter.usage.lock() = Usage::default();
        self.meter.timing.store(true, Ordering::Relaxed);
        let began = Instant::now();
        let result = work.await;
        let usage = Usage {
            time: began.elapsed(),
            ..*self.meter.usage.lock()
        };
        self.meter.timing.store(false, Ordering::Relaxed);
        Ok((result?, usage))
    }

    /// Measures `work`, and prints what it has used after `label`.
    pub async fn report<T>(
        &self,
        label: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<()> {
        let (_, usage) = self.measure(work).await?;
        println!("  {label:<22}{usage}");
        Ok(())
    }

    /// Hands every message on the queue to `handler`.
    pub async fn drain(&self, handler: &mut Function) -> Result<()> {
        let jobs = self.emulators.jobs();
        while let Some(delivery) = jobs.receive(0).await? {
            handler.invoke(delivery.payload()).await?;
            jobs.delete(&delivery).await?;
        }
        Ok(())
    }
}

/// Asks for the consumed capacity of each request, and adds it up.
async fn pass_to_table(
    State((client, url, meter)): State<(reqwest::Client, String, Arc<Meter>)>,
    mut headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let mut request: Value = serde_json::from_str(&body).expect("the SDK sends JSON");
    request["ReturnConsumedCapacity"] = json!("INDEXES");
    let target = headers["x-amz-target"].to_str().unwrap_or_default();
    let writes = target.ends_with("UpdateItem") || target.ends_with("WriteItems");
    headers.remove(header::CONTENT_LENGTH);
    let response = client
        .post(url)
        .headers(headers)
        .body(request.to_string())
        .send()
        .await
        .expect("the table answers");
    let status = response.status();
    let answer = response.text().await.expect("the table answers");

    #[derive(serde::Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        consumed_capacity: Option<Value>,
    }
    let capacity = serde_json::from_str::<Answer>(&answer)
        .ok()
        .and_then(|it| it.consumed_capacity)
        .unwrap_or_default();
    let units = capacity.get(0).unwrap_or(&capacity)["CapacityUnits"]
        .as_f64()
        .unwrap_or_default();
    let mut usage = meter.usage.lock();
    usage.table += 1;
    if writes {
        usage.write_units += units;
    } else {
        usage.read_units += units;
    }
    (status, answer)
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            time,
            rpc,
            provider,
            table,
            ..
        } = self;
        write!(
            formatter,
            "{:>9.1} ms {rpc:>5} RPC {provider:>6} provider {table:>5} DynamoDB",
            time.as_secs_f64() * 1e3
        )
    }
}
