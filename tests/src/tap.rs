//! One place that sees every request that the product makes, to any service, and can spoil it.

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
        let (signed, script, calls, ending) = Default::default();
        Self {
            clock,
            signed,
            script,
            calls,
            ending,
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
        let body = if request.method == "PUT" {
            String::new()
        } else {
            String::from_utf8_lossy(&request.body).into()
        };
        let params = serde_json::from_str::<Value>(&body)
            .ok()
            .map(|body| body["params"].to_string());
        let service = match request.target {
            Target::Rpc => Service::Rpc,
            Target::Provider(id) => Service::Provider(id),
            Target::Ipni => Service::Ipni,
        };
        let is_word = |segment: &&str| {
            segment
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
        };
        let segments = request
            .path
            .split('?')
            .next()
            .unwrap_or_default()
            .split('/');
        let route = segments
            .map(|it| Some(it).filter(is_word).unwrap_or("*"))
            .collect::<Vec<_>>()
            .join("/");
        let operation = request
            .rpc_method
            .clone()
            .unwrap_or_else(|| format!("{} {route}", request.method));
        let fingerprint = hash((service, &operation, &request.path, params));
        match self.decide(Call {
            service,
            operation,
            path: request.path.clone(),
            fingerprint,
            body,
        })? {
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
            let (service, operation, extra_data) =
                (call.service, call.operation.clone(), extra_data.clone());
            self.signed.lock().push(Signed {
                service,
                operation,
                extra_data,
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
        let header = |name| request.headers().get(name).unwrap_or_default();
        let (api, operation) = header("x-amz-target").split_once('.').unwrap_or_default();
        let call = Call {
            service: if api.starts_with("DynamoDB") {
                Service::Table
            } else {
                Service::Queue
            },
            operation: operation.to_owned(),
            path: String::new(),
            fingerprint: hash(header("amz-sdk-invocation-id")),
            body: String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned(),
        };
        let (injection, busy, Self { tap, inner }) =
            (self.tap.decide(call), busy(operation), self.clone());
        let broken = || {
            Err(ConnectorError::io(
                io::Error::from(io::ErrorKind::ConnectionReset).into(),
            ))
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

/// What the real services answer under load, which the emulators never do.
fn busy(operation: &str) -> HttpResponse {
    let (status, body) = match operation {
        "TransactWriteItems" => {
            let reasons = json!([{"Code": "TransactionConflict", "Message": "Transaction is ongoing for the item"}]);
            (
                400,
                json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons}),
            )
        }
        "UpdateItem" => (400, json!({"__type": "TransactionConflictException"})),
        "BatchGetItem" => {
            let keys = json!({"Keys": [{"pk": {"S": "throttled"}, "sk": {"S": "throttled"}}]});
            (
                200,
                json!({"Responses": {}, "UnprocessedKeys": {"slotkeeper": keys}}),
            )
        }
        "SendMessageBatch" => (
            200,
            json!({"Successful": [], "Failed": [{"Id": "0", "SenderFault": false, "Code": "InternalError"}]}),
        ),
        _ => (400, json!({"__type": "ThrottlingException"})),
    };
    HttpResponse::new(
        status.try_into().expect("a status"),
        body.to_string().into(),
    )
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
