//! Whether one route's trouble holds up other work, and what a limit costs, through the real functions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use nixie_core::time::MINUTE;
use nixie_tests::proxy::{self, Treatment};
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, list, until};
use tokio::time::sleep;

use crate::measure::{figure, heading, row, show, timed};

const SECOND: Duration = Duration::from_secs(1);

pub async fn run() {
    heading("Situation", &["Result"]);
    let poisoned = [("", 200), ("", 500), ("idempotent = true", 200), ("idempotent = true", 500)];
    // These mostly wait, so they can share the machine.
    tokio::join!(futures::future::join_all(poisoned.map(past_poison)), lone_poison(), one_at_a_time());
    beside_slow_routes().await;
    limited("rate = 10", 1000, Duration::ZERO).await;
    limited("concurrency = 1", 200, SECOND / 5).await;
}

async fn start(config: &str, endpoints: &str) -> Stack {
    let stack = Stack::deploy("routes", endpoints, &[]).await;
    stack.configure(&format!("{ROUTE}{config}")).await;
    stack
}

async fn send(stack: &Stack, message_type: &str, body: &str, count: usize) {
    let message = |_| stack.operator.new_message(message_type, None, body.into()).unwrap();
    stack.operator.produce(&(0..count).map(message).collect::<Vec<_>>()).await.unwrap();
}

async fn arrive(stack: &Stack, body: &str, count: usize) -> Duration {
    let arrived = async || (stack.service.bodies().iter().filter(|it| *it == body).count() >= count).then_some(());
    timed(until("they arrive", PATIENCE, arrived)).await.0
}

async fn past_poison((settings, head): (&str, u16)) {
    let stack = start(settings, "").await;
    stack.service.script(move |request| match &*request.method {
        "HEAD" => answer(head, ""),
        _ => answer(if request.text() == "bad" { 500 } else { 200 }, ""),
    });
    send(&stack, "T", "bad", 20).await;
    sleep(MINUTE).await;
    send(&stack, "T", "good", 5).await;
    let route = if settings.is_empty() { "plain" } else { "idempotent" };
    let label = format!("5 healthy messages a minute after 20 that get 500; {route} route, HEAD gets {head}");
    row(&label, [format!("all in {}", show(arrive(&stack, "good", 5).await))]);
}

async fn lone_poison() {
    let stack = start("idempotent = true", "").await;
    stack.service.always(answer(500, ""));
    send(&stack, "T", "bad", 1).await;
    let (took, _) = timed(stack.lists("", 1)).await;
    let health = &stack.nixie(&["routes", "--json"]).await.json()[0]["health"];
    row("One poison message on a quiet idempotent route", [format!("listed in {}; route {health}", show(took))]);
}

async fn one_at_a_time() {
    let stack = start("", "").await;
    stack.service.one_at_a_time(SECOND * 3 / 10);
    send(&stack, "T", "x", 250).await;
    let (took, ()) =
        timed(until("all are sent", PATIENCE, async || (stack.operator.queued().await.unwrap() == 0).then_some(())))
            .await;
    stack.settle().await;
    let unknown = list(&stack.operator, "state:unknown").await.len();
    row(
        "250 at once to a service that takes one at a time, 75 s in all",
        [format!("{}; {unknown} unknown", show(took))],
    );
}

async fn beside_slow_routes() {
    let route = |name: &str| format!("[routes.{name}]\ntypes = ['{name}']\nurl = 'http://service/{name}'\n");
    let stack = start(&format!("{}{}limits = {{ rate = 10 }}", route("slow"), route("limited")), "").await;
    stack.service.script(|request| answer(200, "").after(SECOND * if request.text() == "slow" { 10 } else { 0 }));
    tokio::join!(send(&stack, "slow", "slow", 500), send(&stack, "limited", "limited", 500));
    let mut waits = Vec::new();
    for count in 1..=5 {
        send(&stack, "T", "fast", 1).await;
        waits.push(show(arrive(&stack, "fast", count).await));
        sleep(SECOND * 3).await;
    }
    row("A fast route beside 500 that take 10 s and 500 limited to 10 a second, five times", [waits.join(", ")]);
    stack.operator.pause_route("slow", "").await.unwrap();
    arrive(&stack, "limited", 500).await;
}

/// Half way through, one table write takes 1.5 s.
async fn limited(limit: &str, count: usize, call: Duration) {
    let (requests, stall) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (counted, stalls) = (requests.clone(), stall.clone());
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap();
    let aws = proxy::start(&endpoint, move |body| {
        counted.fetch_add(1, Relaxed);
        let is_stalled = String::from_utf8_lossy(body).contains("ledger#") && stalls.swap(false, Relaxed);
        if is_stalled { Treatment::Delay(SECOND * 3 / 2) } else { Treatment::Pass }
    });
    let aws = aws.await;
    let stack = start(&format!("limits = {{ {limit} }}"), &format!("SQS={aws} DYNAMODB={aws}")).await;
    stack.service.always(answer(200, "").after(call));
    send(&stack, "T", "x", count).await;
    arrive(&stack, "x", count / 2).await;
    stall.store(true, Relaxed);
    arrive(&stack, "x", count).await;
    let times: Vec<_> = stack.service.calls().iter().map(|seen| seen.at).collect();
    let rate = figure((count - 1) as f64 / (times[count - 1] - times[0]).as_secs_f64());
    let burst = (0..count).map(|at| times[at..].partition_point(|it| *it - times[at] < SECOND / 5)).max().unwrap();
    let cost = figure(requests.load(Relaxed) as f64 / count as f64);
    let result = format!("{rate} a second; {cost} AWS calls a message; at most {burst} in 200 ms");
    row(&format!("`{limit}`, a backlog of {count}, calls of {}", show(call)), [result]);
}
