//! JSON log lines and CloudWatch's embedded metric format, both on standard output.

use std::sync::LazyLock;

use nixie_core::time::Time;
use nixie_engine::runtime::metrics::{Counts, Metric};
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

static STACK: LazyLock<String> = LazyLock::new(|| std::env::var("NIXIE_STACK").unwrap_or_default());

pub fn start_logging() {
    // Only nixie's own lines: the libraries' can quote a request, with its body and credentials.
    let own = Targets::new().with_target("nixie", Level::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_current_span(false)
        .with_span_list(false);
    tracing_subscriber::registry().with(lines).with(own).init();
    // For the same reason a panic's own message is left out.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panicked")));
}

pub fn emit(counts: &Counts, now: Time) {
    if !counts.is_empty() {
        println!("{}", metrics_line(counts, &STACK, now));
    }
}

pub fn metrics_line(counts: &Counts, stack: &str, now: Time) -> String {
    let unit = |metric: &Metric| if *metric == Metric::OldestMessageAge { "Seconds" } else { "Count" };
    let metrics: Vec<_> = counts.keys().map(|metric| json!({ "Name": metric, "Unit": unit(metric) })).collect();
    let mut line = json!(counts);
    line["Stack"] = stack.into();
    line["_aws"] = json!({ "Timestamp": now.0, "CloudWatchMetrics": [{ "Namespace": "nixie", "Dimensions": [["Stack"]], "Metrics": metrics }] });
    line.to_string()
}
