//! Real processes are killed, and real calls go wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nixie_core::action::command::Pace;
use nixie_core::record::State;
use nixie_engine::operator::in_sending_order;
use nixie_tests::proxy::{self, Treatment};
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, job_at_rest, list, resend, until};
use parking_lot::Mutex;

use super::{send_numbered, size};

/// So that a claim lapses, and a killed batch comes back, soon.
const BRIEF: [&str; 2] = ["FunctionTimeout=15", "QueueVisibilityTimeout=15"];

#[tokio::test]
async fn a_send_process_killed_in_mid_call_never_posts_that_message_again() {
    let stack = Stack::deploy("killed", "", &BRIEF).await;
    stack.configure(ROUTE).await;
    stack.service.always(answer(200, "").after(PATIENCE));
    let id = stack.send("T", "x").await;
    until("the call has begun", PATIENCE, async || (stack.service.count() == 1).then_some(())).await;
    assert!(stack.kill("send").await > 0);
    let record = stack.reaches(&id, "unknown").await;
    stack.settle().await;
    assert_eq!(
        (&record["reason"], stack.service.count()),
        (&"The send function stopped in the middle of the call".into(), 1)
    );

    stack.service.always(answer(200, ""));
    stack.nixie(&["resend", &id, "--yes"]).await.fails(1, "--may-duplicate");
    stack.nixie(&["resend", &id, "--yes", "--may-duplicate", "--wait"]).await.ok();
}

/// Spoils one call in twenty while it is on.
#[derive(Default)]
struct Mischief {
    off: AtomicBool,
    done: Mutex<BTreeMap<Treatment, usize>>,
}

impl Mischief {
    async fn in_front_of(self: &Arc<Self>, upstream: &str, seed: u64) -> String {
        let (mischief, chance) = (self.clone(), Mutex::new(fastrand::Rng::with_seed(seed)));
        let spoils =
            [Treatment::Delay(Duration::from_millis(700)), Treatment::Fail, Treatment::Drop, Treatment::DropReply];
        let choose = move |_: &[u8]| {
            let spoiled =
                spoils.get(chance.lock().usize(..spoils.len() * 20)).filter(|_| !mischief.off.load(Ordering::Relaxed));
            let treatment = spoiled.copied().unwrap_or(Treatment::Pass);
            *mischief.done.lock().entry(treatment).or_default() += 1;
            treatment
        };
        proxy::start(upstream, choose).await
    }
}

fn number(body: &str) -> usize {
    serde_json::from_str::<serde_json::Value>(body).unwrap()["n"].as_u64().unwrap() as usize
}

/// `make faults` runs it at full size.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_faults_and_kills_nothing_is_lost_posted_twice_or_stranded() {
    unknown_after_faults(false).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_faults_and_kills_verify_leaves_no_doubt() {
    assert_eq!(unknown_after_faults(true).await, 0);
}

async fn unknown_after_faults(verifies: bool) -> usize {
    let (total, kills) = (size("NIXIE_FAULT_MESSAGES", 200), size("NIXIE_FAULT_KILLS", 3));
    let mischief = Arc::<Mischief>::default();
    let aws = mischief.in_front_of(&std::env::var("AWS_ENDPOINT_URL").unwrap(), 1).await;
    let stack = Stack::deploy(
        if verifies { "verified" } else { "faults" },
        &format!("SQS={aws} DYNAMODB={aws} S3={aws}"),
        &BRIEF,
    )
    .await;
    let partner = mischief.in_front_of(&stack.service_url, 2).await;
    let retries = "timeout = \"5s\"\nretries = { first_delay = \"1s\", max_delay = \"2s\" }";
    let rules = "[{ status = 200, outcome = 'delivered' }, { status = 404, outcome = 'retry' }]";
    let verify = format!("verify = {{ url = '{partner}/{{{{ id }}}}', after = '5s', rules = {rules} }}");
    let verify = if verifies { &verify } else { "" };
    stack.configure(&format!("{}{retries}\n{verify}", ROUTE.replace("http://service", &partner))).await;
    // One in ten needs a repair.
    let mut applied = BTreeSet::new();
    stack.service.script(move |request| {
        let status = match &*request.method {
            "POST" if number(&request.text()).is_multiple_of(10) && request.text().contains("bad") => 422,
            "POST" => {
                applied.insert(format!("/{}", number(&request.text())));
                200
            }
            _ if applied.contains(&request.url) => 200,
            _ => 404,
        };
        answer(status, "")
    });

    let (mut killed, lot) = (0, total.div_ceil(kills));
    for (round, start) in (0..total).step_by(lot).enumerate() {
        send_numbered(&stack, start..total.min(start + lot)).await;
        until("the lot is under way", PATIENCE, async || {
            (stack.service.count() > start * 8 / 10 + lot / 4).then_some(())
        })
        .await;
        let function = ["send", "capture", "send"][round % 3];
        killed +=
            until("a process is there to kill", PATIENCE, async || (stack.kill(function).await > 0).then_some(1)).await;
    }
    stack.settle().await;
    let targets = in_sending_order(&list(&stack.operator, "state:failed").await);
    let job = stack.operator.start_job(&targets, resend(&[("$.unit", "good")]), "", Pace::default(), "").await.unwrap();
    killed += stack.kill("resend").await.min(1);
    while job_at_rest(&stack.operator, &job, PATIENCE * 3).await.reached < targets.len() {
        stack.operator.control_job(&job, nixie_core::action::command::Control::Resume, "").await.unwrap();
    }
    mischief.off.store(true, Ordering::Relaxed);
    stack.settle().await;
    if verifies {
        // A question that was lost with its process is the sweep's to ask.
        let is_settled =
            async || list(&stack.operator, "state:unknown,resending,waiting").await.is_empty().then_some(());
        until("the doubt is settled", PATIENCE * 10, is_settled).await;
    }

    let accepted: Vec<_> =
        stack.service.accepted().iter().filter(|body| !body.is_empty()).map(|body| number(body)).collect();
    let delivered: BTreeSet<_> = accepted.iter().copied().collect();
    let records: BTreeMap<usize, State> =
        list(&stack.operator, "state:any").await.iter().map(|each| (each.id.parse().unwrap(), each.state)).collect();
    let count = |wanted: &[State]| records.values().filter(|state| wanted.contains(state)).count();
    let lost =
        (0..total).filter(|n| !delivered.contains(n) && records.get(n).is_none_or(|state| !state.is_open())).count();
    let hidden_landings = delivered.iter().filter(|n| records.get(n) == Some(&State::Failed)).count();
    let (twice, stranded) = (accepted.len() - delivered.len(), count(&[State::Resending, State::Waiting]));
    let done = mischief.done.lock();
    println!(
        "{total} messages, {killed} kills, calls {done:?}: {} delivered, {} repaired, {} unknown; {lost} lost, {twice} double-posted, {stranded} stranded",
        delivered.len(),
        count(&[State::Resolved]),
        count(&[State::Unknown]),
    );
    assert_eq!((lost, twice, stranded, hidden_landings), (0, 0, 0, 0));
    assert!(killed >= kills && done.len() == 5 && count(&[State::Resolved]) > total / 20);
    count(&[State::Unknown])
}
