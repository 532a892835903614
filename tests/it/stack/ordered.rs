//! Ordered delivery through the real functions and the real command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, until};
use serde_json::{Value, json};

const SUBJECTS: usize = 8;
const EACH: usize = 6;

#[tokio::test]
async fn through_rejections_busy_spells_an_outage_and_repairs_each_subject_is_applied_once_and_in_order() {
    let stack = Stack::new("ordered").await;
    let fields = "fields = [{ name = 'n', path = '$.n', type = 'integer' }]";
    stack
        .configure(&format!("{ROUTE}ordered = true\nretries = {{ first_delay = '1s', max_delay = '2s' }}\n{fields}"))
        .await;
    let is_down = Arc::new(AtomicBool::new(false));
    let (down, mut calls) = (is_down.clone(), 0);
    stack.service.script(move |request| {
        let (body, is_busy): (Value, _) = (serde_json::from_str(&request.text()).unwrap_or_default(), calls % 7 == 3);
        calls += 1;
        let is_taken = body["step"] == 0 && body["n"] == 3;
        answer(
            if is_busy || down.load(Ordering::Relaxed) {
                503
            } else if is_taken {
                409
            } else {
                200
            },
            "",
        )
    });
    let send = async |steps: std::ops::Range<usize>, n: usize| {
        for subject in 0..SUBJECTS {
            let file = |step| {
                let body = json!({ "subject": subject, "step": step, "n": if subject % 2 == 0 { n } else { 1 } });
                stack.file(&format!("{subject}-{step}.json"), body.to_string()).to_owned()
            };
            let (files, group): (Vec<_>, _) = (steps.clone().map(file).collect(), format!("S{subject}"));
            let words = ["send", "--type", "T", "--ids-from-names", "--group", &group].into_iter();
            stack.nixie(&words.chain(files.iter().map(String::as_str)).collect::<Vec<_>>()).await.ok();
        }
    };
    send(0..3, 3).await;
    stack.lists("state:held", SUBJECTS).await;
    let listed = stack.nixie(&["list", "--json"]).await.json();
    assert!(listed.len() == SUBJECTS / 2 && listed.iter().all(|it| it["held_behind"] == 2 && it["group"].is_string()));
    stack.nixie(&["resend", "0-0", "--set", "n=9", "--yes"]).await.fails(1, "--carry n");
    assert!(stack.nixie(&["archive", "0-0", "--dry-run"]).await.stderr.contains("releases 2 held messages"));

    is_down.store(true, Ordering::Relaxed);
    let busy_before = stack.service.count_of(503);
    send(3..4, 9).await;
    until("the outage is met", PATIENCE, async || (stack.service.count_of(503) > busy_before + 8).then_some(())).await;
    is_down.store(false, Ordering::Relaxed);
    let repair = ["resend", "--query", "status:409", "--set", "n=9", "--carry", "n", "--yes", "--wait"];
    tokio::join!(stack.nixie(&repair), send(4..EACH, 9)).0.ok();
    until("all are applied", PATIENCE, async || (stack.service.count_of(200) >= SUBJECTS * EACH).then_some(())).await;
    stack.settle().await;

    let mut applied: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    for seen in stack.service.calls().into_iter().filter(|seen| seen.status == 200 && seen.request.method == "POST") {
        let body: Value = serde_json::from_str(&seen.request.text()).unwrap();
        applied.entry(body["subject"].as_u64().unwrap()).or_default().push((body["step"].clone(), body["n"].clone()));
    }
    for (subject, steps) in applied {
        let n = if subject % 2 == 0 { 9 } else { 1 };
        assert_eq!(steps, (0..EACH).map(|step| (json!(step), json!(n))).collect::<Vec<_>>(), "subject {subject}");
    }
    stack.lists("state:open", 0).await;
    stack.lists("state:any group:S1,S3,S5,S7", 0).await;
}
