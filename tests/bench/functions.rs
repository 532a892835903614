//! The three functions beside Powertools for Python and for TypeScript, on the same events.

use std::ops::Range;
use std::time::Duration;

use nixie_core::action::command::{Command as Order, Request, Target};
use nixie_core::config::Outcome;
use nixie_core::delivery::ledger::{Call, Calls, Ending, Progress, Verdict};
use nixie_core::delivery::mark::{Arrival, Mark};
use nixie_core::destination::http::reply::Reply;
use nixie_core::time::Time;
use nixie_core::wire::content::{Bytes, Content};
use nixie_core::wire::message::{Message, queue_name};
use nixie_tests::service::answer;
use nixie_tests::stack::built;
use nixie_tests::tls::PrivateCa;
use nixie_tests::world::resend;
use serde_json::json;
use tokio::process::Command;

use crate::host::{Host, event};
use crate::measure::{cpu_time, figure, heading, in_turns, median, millis, peak_memory, row, timed};
use crate::rig::{Rig, peer_script, tool};
use crate::samples::{TYPE, document};

const CONTENDERS: [&str; 3] = ["Python", "TypeScript", "nixie"];
const COLD_TURNS: usize = 15;
const WARM_TURNS: usize = 7;
/// Batches of ten in a warm turn. One more turn comes first, to warm a JIT up.
const BATCHES: usize = 40;
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

struct Bench<'a> {
    rig: &'a Rig,
    scheme: &'a str,
    environment: Vec<(&'static str, String)>,
    /// Stands for the send queue, so that no deployed function takes what is put on it.
    sink: String,
}

pub async fn run() {
    let rig = Rig::new("functions").await;
    let peers = json!({ "TableName": "peers", "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }], "AttributeDefinitions": [{ "AttributeName": "id", "AttributeType": "S" }] });
    rig.create_table(peers).await;
    let (ca, folder) = (PrivateCa::new(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).map(|()| folder.path().join(name).display().to_string()).unwrap()
    };
    // Each loads its usual roots, with ours added.
    let (bundle, extra) = (
        write("bundle.pem", std::fs::read_to_string(SYSTEM_ROOTS).unwrap() + &ca.pem),
        write("ca.pem", ca.pem.clone()),
    );
    for scheme in ["HTTP", "TLS"] {
        let front = async |url: &String| if scheme == "TLS" { ca.front(url).await } else { url.clone() };
        let service = front(&rig.stack.service_url).await;
        rig.stack.configure(&nixie_sample::story::config(&service)).await;
        let mut environment = vec![
            ("SERVICE_URL", service),
            ("AWS_ENDPOINT_URL", front(&rig.emulator).await),
            ("AWS_ENDPOINT_URL_DYNAMODB", front(&rig.dynoxide).await),
        ];
        if scheme == "TLS" {
            environment.extend([
                ("SSL_CERT_FILE", bundle.clone()),
                ("AWS_CA_BUNDLE", bundle.clone()),
                ("NODE_EXTRA_CA_CERTS", extra.clone()),
            ]);
        }
        let bench = Bench { rig: &rig, scheme, environment, sink: rig.stack.create_queue(scheme).await };
        for function in ["send", "capture", "resend"] {
            bench.compare(function).await;
        }
        if scheme == "TLS" {
            bench.largest_batches().await;
        }
    }
}

impl Bench<'_> {
    fn command(&self, contender: &str, function: &str) -> Command {
        let mut command = Command::new(match contender {
            "Python" => tool("bench/bin/python"),
            "TypeScript" => "node".into(),
            _ => built(&format!("dist/{function}")),
        });
        match contender {
            "Python" => command.arg(peer_script("handlers.py")).arg(function),
            "TypeScript" => command.arg(tool(&format!("node-peers/dist/{function}.js"))),
            _ => &mut command,
        };
        let (outputs, urls) = (&self.rig.stack.outputs, &self.rig.stack.ports.urls);
        command.env_clear().envs(
            std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("AWS_") && name != "AWS_CA_BUNDLE"),
        );
        command.envs(self.environment.clone()).env("NODE_NO_WARNINGS", "1").envs([
            ("NIXIE_TABLE", if contender == "nixie" { &outputs["TableName"] } else { "peers" }),
            ("NIXIE_BUCKET", &outputs["BucketName"]),
            ("NIXIE_SEND_QUEUE_URL", &self.sink),
            ("NIXIE_CAPTURE_QUEUE_URL", &format!("{}-capture", self.sink)),
            ("NIXIE_RESEND_QUEUE_URL", &urls.resend),
        ]);
        command
    }

    fn arn(&self, suffix: &str) -> String {
        format!("arn:aws:sqs:us-east-1:000000000000:{}{suffix}", queue_name(&self.sink))
    }

    /// Resend repairs the records that capture made under the same numbers.
    fn event(&self, contender: &str, function: &str, numbers: Range<usize>) -> String {
        let (body, now) = (document(4096), self.rig.stack.operator.now());
        let message = |n| {
            let id = format!("{contender}-{}-{n}", self.scheme);
            let message = match function {
                "send" => Message::new(&body).with("MessageType", TYPE),
                "capture" => rejection(&id, &body, now).into_message(),
                _ => repair(&id),
            };
            (id, message)
        };
        event(&self.arn(if function == "capture" { "-capture" } else { "" }), numbers.map(message))
    }

    async fn compare(&self, function: &str) {
        let service = &self.rig.stack.service;
        let accepted = answer(200, "<Response IsTransactionSuccessful=\"1\"/>");
        service.always(accepted.clone());
        let (mut taken, calls_before) = ([0; CONTENDERS.len()], service.count());
        let mut take = |at: usize, count: usize| {
            taken[at] += count;
            self.event(CONTENDERS[at], function, taken[at] - count..taken[at])
        };
        let cold =
            in_turns(COLD_TURNS, async |at| Host::start(self.command(CONTENDERS[at], function), take(at, 1)).await.1)
                .await;
        let mut hosts = Vec::new();
        for (at, contender) in CONTENDERS.into_iter().enumerate() {
            hosts.push(Host::start(self.command(contender, function), take(at, 1)).await.0);
        }
        let mut cpu_a_message = async |at: usize| {
            let before = cpu_time(hosts[at].pid());
            for _ in 0..BATCHES {
                hosts[at].invoke(take(at, 10)).await;
            }
            (cpu_time(hosts[at].pid()) - before) / (BATCHES as u32 * 10)
        };
        in_turns::<3>(1, &mut cpu_a_message).await;
        let cpu = in_turns(WARM_TURNS, cpu_a_message).await;
        service.always(accepted.after(Duration::from_millis(50)));
        let batch = in_turns(WARM_TURNS, async |at| {
            median(3, async || {
                let event = take(at, 10);
                timed(hosts[at].invoke(event)).await.0
            })
            .await
        })
        .await;
        assert_eq!(service.count() - calls_before, if function == "send" { taken.iter().sum() } else { 0 });
        self.check_work(function, taken[0]).await;

        let memory = std::array::from_fn(|at| peak_memory(hosts[at].pid()));
        heading(&format!("`{function}` over {}", self.scheme), &[&CONTENDERS[..], &["best peer ÷ nixie"]].concat());
        for (label, [python, typescript, nixie]) in [
            ("Start to first message done (ms)", cold.map(millis)),
            ("CPU a message (ms)", cpu.map(millis)),
            ("Peak memory (MB)", memory),
            (
                if function == "send" { "Batch of 10, service takes 50 ms (ms)" } else { "Batch of 10 (ms)" },
                batch.map(millis),
            ),
        ] {
            row(label, [python, typescript, nixie, python.min(typescript) / nixie].map(figure));
        }
    }

    /// A function that refused or set aside its messages would also report none as failed.
    async fn check_work(&self, function: &str, messages: usize) {
        if function != "send" {
            let last =
                self.rig.stack.operator.record(&format!("nixie-{}-{}", self.scheme, messages - 1)).await.unwrap();
            assert_eq!(last.summary.fields.display("record-number"), if function == "capture" { "7" } else { "8" });
        }
    }

    async fn largest_batches(&self) {
        heading("6 MB batches", &["Peak memory (MB)"]);
        self.rig.stack.create_queue(&format!("{}-capture", self.scheme)).await;
        self.rig.stack.service.always(answer(409, document(1_000_000)));
        let message = Message::new(document(900_000)).with("MessageType", TYPE);
        for (label, function, queue) in [
            ("`send`, each rejected with a 1 MB reply", "send", ""),
            ("`capture`, from a dead-letter queue", "capture", "-dead"),
        ] {
            let batch = |round: usize| {
                event(&self.arn(queue), (0..6).map(|n| (format!("large-{function}-{round}-{n}"), message.clone())))
            };
            let mut host = Host::start(self.command("nixie", function), batch(0)).await.0;
            for round in 1..5 {
                host.invoke(batch(round)).await;
            }
            row(label, [figure(peak_memory(host.pid()))]);
        }
    }
}

fn rejection(id: &str, body: &str, at: Time) -> Mark {
    let reason = "Record 7 is already taken".to_owned();
    let reply = Some(Reply { status: 409, body: Bytes(reason.clone().into()), ..Reply::default() });
    let call =
        Call { at, step: "send".into(), outcome: Outcome::Rejected, reason: reason.clone(), reply, interrupted: false };
    Mark {
        id: id.into(),
        generation: 0,
        fingerprint: nixie_core::delivery::mark::fingerprint(TYPE, body),
        message_type: TYPE.into(),
        route: Some("consultation".into()),
        ending: Ending { verdict: Verdict::Failed, at, reason, status: Some(409) },
        calls: Calls { kept: vec![call], omitted: 0 },
        progress: Progress::default(),
        not_before: Time(0),
        snapshot: None,
        keep_until: None,
        arrival: Some(Arrival {
            fifo: None,
            sent_at: at,
            body: Content::Text(body.into()),
            attributes: Content::Text("{}".into()),
        }),
    }
}

fn repair(id: &str) -> Message {
    let request = Request::OnRecord { target: Target::new(id, 1), action: resend(&[("record-number", "8")]) };
    Message::new(nixie_core::wire::format::encode(&Order {
        id: id.into(),
        sender_name: "bench".into(),
        reason: "bench".into(),
        request,
    }))
}
