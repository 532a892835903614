//! `nixie routes`.

use anyhow::{Result, ensure};
use nixie_core::delivery::health::Health;
use nixie_core::text::count;
use nixie_core::time::{Time, short_duration};
use nixie_engine::operator::{Operator, RouteStatus};
use serde_json::json;

use super::args::RoutesCommand;
use super::list::or_dash;
use super::output::{Out, tell};
use crate::present::words;

pub async fn run(operator: &Operator, command: Option<&RoutesCommand>, check: bool, out: &mut Out) -> Result<()> {
    match command {
        Some(RoutesCommand::Pause(args)) => {
            operator.pause_route(&args.name, &args.reason).await?;
            operator.until_in_force().await;
            tell(format!("Route {0} is paused. Its messages wait until `nixie routes resume {0}`.", args.name));
        }
        Some(RoutesCommand::Resume(args)) => {
            operator.resume_route(&args.name, &args.reason).await?;
            tell(format!("Route {} is resumed.", args.name));
        }
        None => {
            let routes = operator.routes(&operator.config().await?).await?;
            list(operator, &routes, out).await?;
            let is_down = |route: &&RouteStatus| check && route.health.outage.is_some();
            let down: Vec<_> = routes.iter().filter(is_down).map(|route| route.name.as_str()).collect();
            out.flush()?;
            ensure!(down.is_empty(), "{} down: {}", count(down.len(), "route"), down.join(", "));
        }
    }
    Ok(())
}

async fn list(operator: &Operator, routes: &[RouteStatus], out: &mut Out) -> Result<()> {
    let (traffic, now) = (operator.traffic().await?, operator.now());
    let traffic = |name: &str| traffic.get(name).copied().unwrap_or_default();
    if out.json {
        return routes.iter().try_for_each(|RouteStatus { name, health }| {
            let (error, outage) = (health.latest_error.as_ref(), health.outage.as_ref());
            let traffic = traffic(name);
            out.object(&json!({
                "name": name, "health": health.word(now), "paused": health.paused.is_some(), "failures": health.failures,
                "down_since": outage.map(|outage| outage.since.to_string()), "next_probe": outage.map(|outage| outage.next_probe.to_string()),
                "busy_until": (health.busy_until > now).then(|| health.busy_until.to_string()),
                "latest_error": error.map(|error| &error.reason), "latest_status": error.and_then(|error| error.status),
                "slow": health.is_slow,
                "delivered_per_minute": traffic.last_minute.delivered, "failed_per_minute": traffic.last_minute.failed,
                "retrying": traffic.retrying, "more_retrying": traffic.has_more, "oldest_retrying": traffic.oldest.map(|at| at.to_string()),
                "latest_probe": outage.and_then(|outage| outage.latest_probe.as_ref()).map(|probe| json!({ "at": probe.at.to_string(), "message": probe.message, "status": probe.status })),
                "latest_error_at": error.map(|error| error.at.to_string()),
            }))
        });
    }
    if routes.is_empty() {
        tell("There are no routes; add one to nixie.toml, and run `nixie config apply nixie.toml`.");
    }
    let row = |RouteStatus { name, health }: &RouteStatus| {
        let error = health
            .latest_error
            .as_ref()
            .map(|error| format!("{} ago: {}", short_duration(now.since(error.at)), error.reason));
        let (traffic, trouble) = (traffic(name), [or_dash(situation(health, now)), or_dash(error)]);
        let oldest = or_dash(traffic.oldest.map(|at| short_duration(now.since(at))));
        [&[name.clone(), health.word(now).into()][..], &words::traffic(traffic), &[oldest], &trouble].concat()
    };
    out.table(
        &["ROUTE", "HEALTH", "OK/MIN", "FAIL/MIN", "RETRYING", "OLDEST", "DETAIL", "LATEST ERROR"],
        &routes.iter().map(row).collect::<Vec<_>>(),
    )
}

fn situation(health: &Health, now: Time) -> Option<String> {
    match (&health.paused, &health.outage) {
        (Some(act), _) => Some(format!("for {}, by {}", short_duration(now.since(act.at)), act.who())),
        _ if health.busy_until > now => {
            Some(format!("the service asked for a wait; {} left", short_duration(health.busy_until.since(now))))
        }
        (_, Some(outage)) => {
            let latest = outage.latest_probe.as_ref().map(|probe| {
                let what = probe.message.as_ref().map_or("HEAD".into(), |id| format!("message {id}"));
                format!("; probe {what} got {}", probe.status.map_or("no reply".into(), |status| status.to_string()))
            });
            let (down_for, next) =
                (short_duration(now.since(outage.since)), short_duration(outage.next_probe.since(now)));
            let next = if outage.next_probe > now {
                format!("next probe in {next}")
            } else {
                "the next message probes".into()
            };
            Some(format!("for {down_for}{}; {next}", latest.unwrap_or_default()))
        }
        _ if health.failures > 0 => Some(format!("{} in a row", health.failures)),
        _ => health.is_slow.then(|| "slow, so sent from the retry queue".into()),
    }
}
