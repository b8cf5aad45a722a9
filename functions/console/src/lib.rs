//! The console: every operator command, for the AWS console and the CLI alike.

pub mod command;
pub mod doctor;
pub mod holds;
mod import;
pub mod lists;
pub mod page;
mod parameter_check;
pub mod plan;
pub mod runs;
pub mod status;

use clap::Subcommand;
use lambda_runtime::{Diagnostic, Error, LambdaEvent, service_fn};
use serde::Deserialize;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::Failure,
    fleet::{
        controls::HoldKind,
        provider::{Provider, ProviderRef},
    },
    time::Timestamp,
};
use slotkeeper_runtime::{
    App,
    lambda::{
        self, Response, diagnostic,
        environment::{self, Environment},
        logged,
    },
    logging, registry,
};

use self::command::{DealsCommand, EXAMPLES};

pub use self::command::Command;

/// The type of the error with which a command is refused for how it was put.
pub const BAD_REQUEST: &str = "bad_request";

/// One command being served.
struct Request<'a> {
    app: &'a App,
    id: &'a str,
    deadline: Timestamp,
}

/// Why a command has no answer.
enum CommandError {
    BadRequest(String),
    Failed(Failure),
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Serves a [`Command`]. An event that names none gets the list of commands.
pub async fn handle(
    app: &App,
    LambdaEvent {
        payload, context, ..
    }: LambdaEvent<Value>,
) -> Response {
    let request = Request {
        app,
        id: &context.request_id,
        deadline: lambda::deadline(&context),
    };
    let served = match Command::from_event(&payload) {
        _ if payload["describe"] == true => Ok(json!(page::WIDGET_DOCUMENTATION)),
        Ok(command) => Box::pin(serve(&request, command)).await,
        Err(why)
            if payload["command"]
                .as_str()
                .is_some_and(Command::has_subcommand) =>
        {
            Err(CommandError::BadRequest(why))
        }
        Err(_) => Ok(help()),
    };
    served.map_err(|refusal| match refusal {
        CommandError::BadRequest(why) => Diagnostic {
            error_type: BAD_REQUEST.to_owned(),
            error_message: why,
        },
        CommandError::Failed(failure) => lambda::diagnostic(failure),
    })
}

async fn serve(request: &Request<'_>, command: Command) -> Result<Value, CommandError> {
    Ok(match command {
        Command::Doctor => json!(doctor::examine(request).await),
        Command::Plan => json!(plan::plan(request).await?),
        Command::Run(args) => json!(runs::queue(request, args).await?),
        Command::Status(args) if args.widget => {
            json!(page::widget(&status::whole(request, args).await?))
        }
        Command::Status(args) if args.html => {
            json!(page::document(&status::whole(request, args).await?))
        }
        Command::Status(args) => json!(status::status(request, args).await?),
        Command::History(args) => json!(lists::history(request, args).await?),
        Command::Events(args) => json!(lists::events(request, args).await?),
        Command::Index => {
            json!(Box::pin(slotkeeper_indexer::index(request.app, request.deadline)).await?)
        }
        Command::Pause(args) => json!(holds::set(request, HoldKind::Paused, args).await?),
        Command::Resume(reach) => json!(holds::lift(request, HoldKind::Paused, reach).await?),
        Command::Block(args) => json!(holds::set(request, HoldKind::Blocked, args).await?),
        Command::Unblock(reach) => json!(holds::lift(request, HoldKind::Blocked, reach).await?),
        Command::Retire(args) => json!(runs::retire(request, args).await?),
        Command::Retired(paging) => json!(lists::retired(request, paging).await?),
        Command::Deals(DealsCommand::List(args)) => json!(lists::deals(request, args).await?),
        Command::Deals(DealsCommand::Import(args)) => {
            json!(import::import(request, args.rows).await?)
        }
    })
}

fn help() -> Value {
    let definitions = Command::augment_subcommands(clap::Command::new("console"));
    let describe = |example: &&str| {
        let example: Value = serde_json::from_str(example).expect("the examples are JSON");
        let mut path = ["command", "action"]
            .iter()
            .filter_map(|level| example[level].as_str());
        let definition = path.try_fold(&definitions, |parent, name| parent.find_subcommand(name));
        json!({"does": definition.and_then(|it| it.get_about()).map(ToString::to_string), "example": example})
    };
    json!({"help": "Invoke this function with one of these events.", "commands": Vec::from_iter(EXAMPLES.iter().map(describe))})
}

impl Request<'_> {
    /// Reads the registry if that is due, which only happens where no scheduler runs.
    async fn refresh_providers(&self) -> Result<(), Failure> {
        registry::refresh_if_due(self.app, self.app.table.single().await?, self.deadline).await
    }

    /// The provider that an operator has named, if any. The registry is read only for one that is not yet listed.
    async fn resolve(&self, name: Option<ProviderRef>) -> Result<Option<Provider>, CommandError> {
        let Some(name) = name else { return Ok(None) };
        let find = async || -> Result<_, Failure> {
            Ok(self
                .app
                .table
                .providers()
                .await?
                .into_values()
                .find(|provider| name.names(provider)))
        };
        if let Some(provider) = find().await? {
            return Ok(Some(provider));
        }
        registry::refresh(self.app, self.deadline).await?;
        let unknown = || {
            CommandError::BadRequest(format!(
                "no provider in the registry is {name}; status lists them"
            ))
        };
        find().await?.ok_or_else(unknown).map(Some)
    }
}

/// Serves the console's commands and CloudFormation's check of the parameters, for ever.
///
/// It starts even with bad settings, since CloudFormation is then waiting to be told what is wrong with them.
pub async fn serve_lambda() -> Result<(), Error> {
    logging::init(std::io::stdout);
    let aws = environment::aws().await;
    let app = Environment::of_process().app(&aws);
    let entry = async |event: LambdaEvent<Value>| match (
        parameter_check::Request::deserialize(&event.payload),
        &app,
    ) {
        (Ok(request), _) => Box::pin(request.serve(&aws))
            .await
            .map(|()| Value::Null)
            .map_err(diagnostic),
        (_, Ok(app)) => Box::pin(handle(app, event)).await,
        (_, Err(failure)) => Err(diagnostic(failure.clone())),
    };
    lambda_runtime::run(service_fn(|event| logged(entry(event)))).await
}
