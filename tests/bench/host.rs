//! Hosts one function's process on a loopback Lambda Runtime API.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use nixie_core::time::{MINUTE, Time};
use nixie_core::wire::message::Message;
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, mpsc};

struct Api {
    events: Mutex<mpsc::UnboundedReceiver<String>>,
    answers: mpsc::UnboundedSender<String>,
}

pub struct Host {
    child: Child,
    events: mpsc::UnboundedSender<String>,
    answers: mpsc::UnboundedReceiver<String>,
}

impl Host {
    /// Also gives the time from starting the process to its answer to `first`.
    pub async fn start(mut command: Command, first: String) -> (Host, Duration) {
        let ((events, waiting), (answered, answers)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let router = axum::Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{result}", post(answer))
            .with_state(Arc::new(Api { events: Mutex::new(waiting), answers: answered }));
        let url = nixie_tests::service::listen(router).await;
        let settings = [
            ("RUNTIME_API", url.trim_start_matches("http://")),
            ("FUNCTION_NAME", "bench"),
            ("FUNCTION_VERSION", "1"),
            ("FUNCTION_MEMORY_SIZE", "128"),
        ];
        command
            .envs(settings.map(|(name, value)| (format!("AWS_LAMBDA_{name}"), value)))
            .stdout(Stdio::null())
            .kill_on_drop(true);
        let started = Instant::now();
        let mut host = Host { child: command.spawn().unwrap(), events, answers };
        host.invoke(first).await;
        (host, started.elapsed())
    }

    /// Every message of the batch must succeed.
    pub async fn invoke(&mut self, event: String) {
        self.events.send(event).unwrap();
        let answer = tokio::select! {
            answer = self.answers.recv() => answer.unwrap(),
            status = self.child.wait() => panic!("the function ended: {status:?}"),
        };
        assert_eq!(serde_json::from_str::<Value>(&answer).unwrap(), json!({ "batchItemFailures": [] }));
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }
}

async fn next(State(api): State<Arc<Api>>) -> impl IntoResponse {
    let event = api.events.lock().await.recv().await.unwrap_or_default();
    let deadline = Time::from(SystemTime::now()) + MINUTE;
    let headers = [
        ("aws-request-id", "1".into()),
        ("deadline-ms", deadline.0.to_string()),
        ("invoked-function-arn", "bench".into()),
    ];
    (headers.map(|(name, value)| (format!("lambda-runtime-{name}"), value)), event)
}

async fn answer(State(api): State<Arc<Api>>, body: String) -> StatusCode {
    api.answers.send(body).ok();
    StatusCode::ACCEPTED
}

/// Lambda's event for messages with these ids.
pub fn event(queue_arn: &str, messages: impl IntoIterator<Item = (String, Message)>) -> String {
    let sent_at = Time::from(SystemTime::now()).0.to_string();
    let record = |(id, message): (String, Message)| {
        let attribute =
            |name: &String| (name.clone(), json!({ "dataType": "String", "stringValue": message.attribute(name) }));
        json!({
            "messageId": id, "receiptHandle": "h".repeat(400), "body": message.body, "eventSource": "aws:sqs", "eventSourceARN": queue_arn,
            "attributes": { "ApproximateReceiveCount": "1", "SentTimestamp": sent_at, "SenderId": "AIDABENCH" },
            "messageAttributes": message.attributes.keys().map(attribute).collect::<serde_json::Map<_, _>>(),
        })
    };
    json!({ "Records": messages.into_iter().map(record).collect::<Vec<_>>() }).to_string()
}
