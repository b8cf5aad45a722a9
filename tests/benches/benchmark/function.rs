//! Runs one function's release binary, behind a local copy of Lambda's Runtime API.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command},
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    response::IntoResponse,
    routing::{get, post},
};
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc},
    task::JoinHandle,
};

/// The most that Lambda returns to a caller.
const MAX_RESPONSE: usize = 6 << 20;

pub struct Function {
    process: Child,
    events: mpsc::Sender<Value>,
    signals: mpsc::UnboundedReceiver<Signal>,
    server: JoinHandle<()>,
    log: File,
    /// From the start of the process to its first request for an event.
    pub start_to_ready: Duration,
}

enum Signal {
    Ready,
    Answered(Value),
}

#[derive(Clone)]
struct Runtime {
    events: Arc<Mutex<mpsc::Receiver<Value>>>,
    signals: mpsc::UnboundedSender<Signal>,
}

/// A release binary. Cargo keeps this one in a directory below them.
pub fn sibling(name: &str) -> Result<PathBuf> {
    let mut path = std::env::current_exe()?;
    path.pop();
    Ok(path.with_file_name(name))
}

/// The most memory that a running process has had resident, in MiB. It needs Linux.
pub fn peak_memory(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let field = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = field.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes / 1024.0)
}

impl Function {
    pub async fn start(name: &str, environment: &[(String, String)]) -> Result<Self> {
        let (events, queued) = mpsc::channel(1);
        let (signal, mut signals) = mpsc::unbounded_channel();
        let routes = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route(
                "/2018-06-01/runtime/invocation/{id}/{result}",
                post(answered),
            )
            .layer(DefaultBodyLimit::max(MAX_RESPONSE))
            .with_state(Runtime {
                events: Arc::new(Mutex::new(queued)),
                signals: signal,
            });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let api = listener.local_addr()?.to_string();
        let server = tokio::spawn(async {
            axum::serve(listener, routes)
                .await
                .expect("it serves until it is aborted")
        });

        let log = tempfile::tempfile()?;
        let began = Instant::now();
        let process = Command::new(sibling(&format!("slotkeeper-{name}"))?)
            .env_clear()
            .envs(environment.iter().cloned())
            .envs([
                ("AWS_LAMBDA_RUNTIME_API", &*api),
                ("AWS_LAMBDA_FUNCTION_NAME", name),
            ])
            .envs([
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ])
            .stdout(log.try_clone()?)
            .spawn()?;
        tokio::time::timeout(Duration::from_secs(10), signals.recv())
            .await
            .context("the function did not start")?;
        Ok(Self {
            process,
            events,
            signals,
            server,
            log,
            start_to_ready: began.elapsed(),
        })
    }

    pub async fn invoke(&mut self, event: Value) -> Result<Value> {
        self.events.send(event.clone()).await?;
        loop {
            match self.signals.recv().await.context("the function has gone")? {
                Signal::Ready => {}
                Signal::Answered(error) if error.get("errorType").is_some() => {
                    bail!("{event} failed: {error}")
                }
                Signal::Answered(answer) => return Ok(answer),
            }
        }
    }

    pub fn peak_memory(&self) -> f64 {
        peak_memory(self.process.id()).unwrap_or(f64::NAN)
    }

    pub fn log_bytes(&self) -> Result<u64> {
        Ok(self.log.metadata()?.len())
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        self.server.abort();
    }
}

async fn next(State(runtime): State<Runtime>) -> impl IntoResponse {
    let _ = runtime.signals.send(Signal::Ready);
    let event = runtime.events.lock().await.recv().await;
    let end = SystemTime::now() + Duration::from_secs(900);
    let deadline = end.duration_since(UNIX_EPOCH).unwrap_or_default();
    let deadline_ms = deadline.as_millis().to_string();
    let request_id = fastrand::u128(..).to_string();
    let headers = [
        ("lambda-runtime-aws-request-id", request_id),
        ("lambda-runtime-deadline-ms", deadline_ms),
    ];
    (headers, Json(event))
}

async fn answered(State(runtime): State<Runtime>, body: String) -> StatusCode {
    let answer = serde_json::from_str(&body).unwrap_or_default();
    let _ = runtime.signals.send(Signal::Answered(answer));
    StatusCode::ACCEPTED
}
