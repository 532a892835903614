//! A held line's speed, beside that of a group which was never held.

use std::time::Duration;

use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, until};

use crate::commands::enable_sending;
use crate::measure::{figure, heading, row, show};

const LENGTH: usize = 1000;

pub async fn run() {
    heading(&format!("{LENGTH} messages in one group, calls of"), &["Never held", "Held, and released", "Speed"]);
    for call in [Duration::ZERO, Duration::from_millis(20)] {
        let stack = Stack::new("lines").await;
        stack.configure(ROUTE).await;
        stack.service.script(move |request| answer(if request.text() == "bad" { 409 } else { 200 }, "").after(call));
        enable_sending(&stack, false).await;
        send(&stack, "free", "free", LENGTH).await;
        enable_sending(&stack, true).await;
        let free = first_to_last(&stack, "free").await;

        send(&stack, "held", "bad", 1).await;
        send(&stack, "held", "held", LENGTH).await;
        stack.settle().await;
        stack.nixie(&["archive", "--query", "status:409", "--yes"]).await.ok();
        let held = first_to_last(&stack, "held").await;
        row(&show(call), [show(free), show(held), figure(free.div_duration_f64(held))]);
    }
}

async fn send(stack: &Stack, group: &str, body: &str, count: usize) {
    let operator = &stack.operator;
    let message = |_| operator.in_group(operator.new_message("T", None, body.into()).unwrap(), group).unwrap();
    operator.produce(&(0..count).map(message).collect::<Vec<_>>()).await.unwrap();
}

async fn first_to_last(stack: &Stack, body: &str) -> Duration {
    let span = async || {
        let times: Vec<_> =
            stack.service.calls().iter().filter(|it| it.request.text() == body).map(|it| it.at).collect();
        Some(*times.get(LENGTH - 1)? - times[0])
    };
    until("all have arrived", PATIENCE, span).await
}
