//! Intercepts every request that the product makes, to any service. It records the request, and
//! lets the test's script make it fail, hang or end the process.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    sync::Arc,
    time::Duration,
};

use aws_config::{SdkConfig, retry::RetryConfig};
use aws_smithy_runtime_api::client::{
    http::{
        HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient,
        SharedHttpConnector,
    },
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
    runtime_components::RuntimeComponents,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_sandbox::{Fault, RequestInfo, Target};
use tokio::sync::Notify;

use crate::{Ending, TestClock};

/// Whom a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// DynamoDB.
    Table,
    /// SQS.
    Queue,
    /// The node.
    Rpc,
    /// A provider.
    Provider(ProviderId),
    /// The IPNI indexer.
    Ipni,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Call {
    /// Whom it is for.
    pub service: Service,
    /// `TransactWriteItems`, `eth_call`, or `POST /pdp/data-sets/*/pieces` with every id as a `*`.
    pub operation: String,
    /// The path and query of a request to the sandbox.
    pub path: String,
    /// The same for every retry of one request.
    pub fingerprint: u64,
    /// Its body, unless it is an upload.
    pub body: String,
}

impl Call {
    /// Whether it changes nothing, so that losing its answer is the same as its failing.
    pub fn only_reads(&self) -> bool {
        match self.service {
            Service::Table => matches!(&*self.operation, "GetItem" | "BatchGetItem" | "Query"),
            Service::Queue => false,
            Service::Rpc => self.operation != "eth_sendRawTransaction",
            Service::Provider(_) | Service::Ipni => self.operation.starts_with("GET"),
        }
    }
}

/// What happens to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Injection {
    /// It fails, and has no effect.
    Fail,
    /// It takes effect, and its answer is lost.
    LoseAnswer,
    /// It takes effect, and the process dies.
    Die,
    /// It goes through, and the process is frozen until the test resumes it.
    Freeze,
    /// It is never answered, and the time moves on to the nearest deadline.
    Stall,
    /// It is refused for load: throttled or, if it is a transaction, in conflict with another.
    Busy,
    /// The sandbox does this to it. AWS requests go through.
    Sandbox(Fault),
}

type Script = Box<dyn FnMut(&Call) -> Option<Injection> + Send>;

/// An authorisation that a provider was handed.
#[derive(Clone, Debug)]
pub(crate) struct Signed {
    pub service: Service,
    pub operation: String,
    pub extra_data: String,
}

pub(crate) struct Tap {
    clock: Arc<TestClock>,
    pub signed: Mutex<Vec<Signed>>,
    pub script: Mutex<Option<Script>>,
    pub calls: Mutex<Vec<Call>>,
    ending: Mutex<Option<Ending<()>>>,
    interrupted: Notify,
}

impl Tap {
    pub fn new(clock: Arc<TestClock>) -> Self {
        Self {
            clock,
            signed: Mutex::default(),
            script: Mutex::default(),
            calls: Mutex::default(),
            ending: Mutex::default(),
            interrupted: Notify::new(),
        }
    }

    /// Ends when a script has killed or frozen the process.
    pub async fn interruption(&self) -> Ending<()> {
        loop {
            if let Some(ending) = self.ending.lock().take() {
                return ending;
            }
            self.interrupted.notified().await;
        }
    }

    pub fn on_sandbox_request(&self, request: &RequestInfo) -> Option<Fault> {
        match self.decide(sandbox_call(request))? {
            Injection::Fail => Some(Fault::Reset),
            Injection::LoseAnswer => Some(Fault::LoseAnswer),
            Injection::Die => self.interrupt(Ending::Died).or(Some(Fault::HangAfter)),
            Injection::Freeze => self.interrupt(Ending::Frozen),
            Injection::Stall => {
                self.clock.advance_to_deadline();
                Some(Fault::Hang)
            }
            Injection::Busy => Some(Fault::reply(429, "too many requests")),
            Injection::Sandbox(fault) => Some(fault),
        }
    }

    /// `config` with its requests passing through this tap, and with retries that do not wait.
    pub fn on_aws(self: &Arc<Self>, config: SdkConfig) -> SdkConfig {
        let inner = config.http_client().expect("the emulators set a client");
        let retries = RetryConfig::standard()
            .with_initial_backoff(Duration::ZERO)
            .with_max_backoff(Duration::ZERO);
        config
            .into_builder()
            .http_client(Tapped {
                tap: self.clone(),
                inner,
            })
            .retry_config(retries)
            .build()
    }

    fn decide(&self, call: Call) -> Option<Injection> {
        let injection = self.script.lock().as_mut().and_then(|script| script(&call));
        if let Service::Provider(_) = call.service
            && let Ok(Value::Object(body)) = serde_json::from_str(&call.body)
            && let Some(Value::String(extra_data)) = body.get("extraData")
        {
            self.signed.lock().push(Signed {
                service: call.service,
                operation: call.operation.clone(),
                extra_data: extra_data.clone(),
            });
        }
        self.calls.lock().push(call);
        injection
    }

    fn interrupt(&self, ending: Ending<()>) -> Option<Fault> {
        *self.ending.lock() = Some(ending);
        self.interrupted.notify_one();
        None
    }
}

#[derive(Clone)]
struct Tapped<Inner> {
    tap: Arc<Tap>,
    inner: Inner,
}

impl<Inner> fmt::Debug for Tapped<Inner> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Tapped")
    }
}

impl HttpClient for Tapped<SharedHttpClient> {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(Tapped {
            tap: self.tap.clone(),
            inner: self.inner.http_connector(settings, components),
        })
    }
}

impl HttpConnector for Tapped<SharedHttpConnector> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let call = aws_call(&request);
        let busy = busy_response(&call.operation);
        let injection = self.tap.decide(call);
        let Self { tap, inner } = self.clone();
        let broken = || {
            let reset = io::Error::from(io::ErrorKind::ConnectionReset);
            Err(ConnectorError::io(reset.into()))
        };
        HttpConnectorFuture::new(async move {
            match injection {
                Some(Injection::Fail) => broken(),
                Some(Injection::Stall) => {
                    tap.clock.advance_to_deadline();
                    // Where no deadline cancels the request, the SDK's own timeout would.
                    tokio::task::yield_now().await;
                    broken()
                }
                Some(Injection::Busy) => Ok(busy),
                Some(Injection::LoseAnswer) => inner.call(request).await.and_then(|_| broken()),
                Some(Injection::Die) => {
                    let _ = inner.call(request).await;
                    tap.interrupt(Ending::Died);
                    std::future::pending().await
                }
                Some(Injection::Freeze) => {
                    let response = inner.call(request).await;
                    tap.interrupt(Ending::Frozen);
                    tokio::task::yield_now().await;
                    response
                }
                Some(Injection::Sandbox(_)) | None => inner.call(request).await,
            }
        })
    }
}

fn sandbox_call(request: &RequestInfo) -> Call {
    let service = match request.target {
        Target::Rpc => Service::Rpc,
        Target::Provider(id) => Service::Provider(id),
        Target::Ipni => Service::Ipni,
    };
    let operation = match &request.rpc_method {
        Some(method) => method.clone(),
        None => format!("{} {}", request.method, route(&request.path)),
    };
    let body = if request.method == "PUT" {
        String::new()
    } else {
        String::from_utf8_lossy(&request.body).into()
    };
    let json = serde_json::from_str::<Value>(&body).ok();
    let params = json.map(|json| json["params"].to_string());
    let fingerprint = hash((service, &operation, &request.path, params));
    Call {
        service,
        operation,
        path: request.path.clone(),
        fingerprint,
        body,
    }
}

/// `path` without its query, and with every id as a `*`.
fn route(path: &str) -> String {
    let path = path.split('?').next().unwrap_or_default();
    let is_word = |text: &str| text.chars().all(|it| it.is_ascii_lowercase() || it == '-');
    let segments = path.split('/').map(|it| if is_word(it) { it } else { "*" });
    Vec::from_iter(segments).join("/")
}

fn aws_call(request: &HttpRequest) -> Call {
    let header = |name| request.headers().get(name).unwrap_or_default();
    let (api, operation) = header("x-amz-target").split_once('.').unwrap_or_default();
    let service = if api.starts_with("DynamoDB") {
        Service::Table
    } else {
        Service::Queue
    };
    let body = request.body().bytes().unwrap_or_default();
    Call {
        service,
        operation: operation.to_owned(),
        path: String::new(),
        fingerprint: hash(header("amz-sdk-invocation-id")),
        body: String::from_utf8_lossy(body).into_owned(),
    }
}

/// What the real services answer under load, which the emulators never do.
fn busy_response(operation: &str) -> HttpResponse {
    let (status, body) = match operation {
        "TransactWriteItems" => {
            let body = json!({
                "__type": "TransactionCanceledException",
                "CancellationReasons": [{
                    "Code": "TransactionConflict",
                    "Message": "Transaction is ongoing for the item",
                }],
            });
            (400, body)
        }
        "UpdateItem" => (400, json!({"__type": "TransactionConflictException"})),
        "BatchGetItem" => {
            let keys = json!({"Keys": [{"pk": {"S": "throttled"}, "sk": {"S": "throttled"}}]});
            let body = json!({"Responses": {}, "UnprocessedKeys": {"slotkeeper": keys}});
            (200, body)
        }
        "SendMessageBatch" => {
            let failure = json!({"Id": "0", "SenderFault": false, "Code": "InternalError"});
            (200, json!({"Successful": [], "Failed": [failure]}))
        }
        _ => (400, json!({"__type": "ThrottlingException"})),
    };
    let status = status.try_into().expect("a status");
    HttpResponse::new(status, body.to_string().into())
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
