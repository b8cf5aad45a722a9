//! The check that some providers get jobs, and that each of them answers a ping.

use futures::{StreamExt, TryStreamExt, stream};
use slotkeeper_domain::{
    failure::{Failure, Fault},
    fleet::provider::Provider,
};
use slotkeeper_filecoin::curio::{Curio, Ping};
use slotkeeper_reports::doctor::Finding;

use crate::request::Request;

const PINGS_AT_ONCE: usize = 64;

/// A summary, followed by a finding for each of `providers` that has a problem.
pub async fn check(
    request: &Request<'_>,
    providers: &[&Provider],
    registered: usize,
) -> Result<Vec<Finding>, Failure> {
    let pings: Vec<_> = providers.iter().map(|it| ping(request, it)).collect();
    let mut pings = stream::iter(pings).buffered(PINGS_AT_ONCE);
    let mut problems = Vec::new();
    while let Some(problem) = pings.try_next().await? {
        problems.extend(problem);
    }

    let down = problems.iter().filter(|it| it.has_failed()).count();
    let mut findings = vec![summary(registered, providers.len(), down)];
    findings.extend(problems);
    Ok(findings)
}

fn summary(registered: usize, with_jobs: usize, down: usize) -> Finding {
    let up = with_jobs - down;
    let detail = format!(
        "{with_jobs} of {registered} registered providers get jobs, and {up} of those answer"
    );
    if with_jobs == 0 {
        let fix = "Check USE_ONLY_APPROVED_PROVIDERS and the blocklists";
        return Finding::failed("providers", detail, fix);
    }
    Finding::ok("providers", detail)
}

/// What is wrong with `provider`, if anything.
async fn ping(request: &Request<'_>, provider: &Provider) -> Result<Option<Finding>, Failure> {
    let http = request.app.http(request.deadline)?;
    let name = format!("provider {}", provider.id);
    let finding = match Curio::new(&http, provider).ping().await {
        Ok(Ping::Healthy) => return Ok(None),
        Ok(Ping::Alerting) => {
            let detail = "its ping answers HTTP 503, as Curio's does after any alert of its own";
            let fix = "Nothing, unless history shows that its runs fail";
            Finding::warning(&name, detail, fix)
        }
        Err(failure) if failure.fault() == Fault::Provider => {
            Finding::failed(&name, failure, fix_for_provider(provider))
        }
        Err(failure) => Finding::warning(&name, failure, "Try again in five minutes"),
    };
    Ok(Some(finding))
}

fn fix_for_provider(provider: &Provider) -> String {
    let id = provider.id;
    let url = provider.service_url.as_ref().map_or("", |url| url.as_str());
    format!("Tell its operator that {url} fails, or leave it out with: block --provider {id}")
}
