//! Which settings would lose or strand messages, and how to put each right.

use std::time::Duration;

use nixie_core::config::Config;
use nixie_core::text::count;
use nixie_core::time::{DAY, short_duration};
use nixie_core::wire::message::{MAX_BYTES, queue_name};
use nixie_engine::fault::Fault;
use nixie_engine::operator::AccessReport;
use nixie_engine::ports::QueueInfo;
use nixie_engine::runtime::stage::{StageName, longest_call};
use serde::Serialize;

pub struct Function {
    pub stage: StageName,
    pub timeout: Duration,
    pub queue: QueueInfo,
    pub mappings: Vec<Mapping>,
}

pub struct Mapping {
    pub id: String,
    pub queue: String,
    /// It is for the function's own queue.
    pub own: bool,
    pub enabled: bool,
    pub reports_failures: bool,
    pub filtered: bool,
    /// Someone else's queue, which the administrator's policy may not reach.
    pub attached: Option<Result<QueueInfo, String>>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub ok: bool,
    pub subject: String,
    pub fact: String,
    pub fix: Option<String>,
}

impl Finding {
    fn fine(subject: &str, fact: impl Into<String>) -> Finding {
        Finding { ok: true, subject: subject.into(), fact: fact.into(), fix: None }
    }

    pub fn problem(subject: &str, fact: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { ok: false, subject: subject.into(), fact: fact.into(), fix: Some(fix.into()) }
    }
}

/// A problem for each check that is true, or else one line that says what is well.
fn judge(subject: &str, checks: Vec<(bool, String, String)>, well: String) -> Vec<Finding> {
    let problems: Vec<_> = checks
        .into_iter()
        .filter(|(wrong, ..)| *wrong)
        .map(|(_, fact, fix)| Finding::problem(subject, fact, fix))
        .collect();
    if problems.is_empty() { vec![Finding::fine(subject, well)] } else { problems }
}

pub fn of_function(function: &Function) -> Vec<Finding> {
    let mut findings = of_queue(&function.queue, function.timeout, true);
    if !function.mappings.iter().any(|mapping| mapping.own) {
        let subject = format!("function {}", function.stage.as_str());
        let fix = format!(
            "aws lambda create-event-source-mapping for {}, with --function-response-types ReportBatchItemFailures",
            function.queue.arn
        );
        findings.push(Finding::problem(
            &subject,
            "has no mapping to its queue, so messages wait there until they expire",
            fix,
        ));
    }
    for mapping in &function.mappings {
        let update = |option: &str| format!("aws lambda update-event-source-mapping --uuid {} {option}", mapping.id);
        let checks = vec![
            (!mapping.enabled, "is disabled, so messages wait until they expire".into(), update("--enabled")),
            (
                !mapping.reports_failures,
                "lacks ReportBatchItemFailures, so every message that should be retried is deleted".into(),
                update("--function-response-types ReportBatchItemFailures"),
            ),
            (
                mapping.filtered,
                "has a filter, which deletes each message that does not match".into(),
                update("--filter-criteria '{}'"),
            ),
        ];
        let subject = format!("mapping of {} to {}", mapping.queue, function.stage.as_str());
        findings.extend(judge(&subject, checks, "is enabled, reports failures and has no filter".into()));
        match &mapping.attached {
            Some(Ok(queue)) => findings.extend(of_queue(queue, function.timeout, false)),
            Some(Err(why)) => {
                let fix = "run this with sqs:GetQueueAttributes on that queue";
                findings.push(Finding::problem(
                    &format!("queue {}", mapping.queue),
                    format!("was not checked: {why}"),
                    fix,
                ));
            }
            None => {}
        }
    }
    findings
}

fn of_queue(queue: &QueueInfo, timeout: Duration, own: bool) -> Vec<Finding> {
    let name = queue_name(&queue.arn);
    let set = |attribute: String| {
        format!(
            "aws sqs set-queue-attributes --queue-url \"$(aws sqs get-queue-url --queue-name {name} --output text)\" --attributes {attribute}"
        )
    };
    let (kept, hidden, runs) = (short_duration(queue.retention), queue.visibility.as_secs(), timeout.as_secs());
    let checks = vec![
        (
            queue.dead_letter_queue.is_some(),
            "has a redrive policy, which takes waiting messages away from nixie".into(),
            set("RedrivePolicy=".into()),
        ),
        (
            queue.retention < DAY * 14,
            format!("has a retention of only {kept}, and then deletes messages"),
            set("MessageRetentionPeriod=1209600".into()),
        ),
        (
            queue.visibility < timeout,
            format!("has a visibility timeout of {hidden}s, and its function can run for {runs}s"),
            set(format!("VisibilityTimeout={}", runs * 6)),
        ),
        (
            own && queue.max_bytes < MAX_BYTES,
            format!("takes messages of only {} bytes", queue.max_bytes),
            set(format!("MaximumMessageSize={MAX_BYTES}")),
        ),
    ];
    judge(
        &format!("queue {name}"),
        checks,
        format!("keeps messages {kept}, hides them {hidden}s and has no redrive policy"),
    )
}

pub fn of_config(config: Result<&Config, &Fault>, send_timeout: Duration) -> Vec<Finding> {
    let config = match config {
        Ok(config) => config,
        Err(fault) => {
            return vec![Finding::problem(
                "the config",
                format!("cannot be read: {fault}"),
                "run `nixie config apply nixie.toml`",
            )];
        }
    };
    let longest = longest_call(send_timeout);
    let checks = config.routes.values().map(|route| {
        let wanted = route.steps.iter().map(|step| step.timeout()).max().unwrap_or_default();
        let fact = format!(
            "gives route {} a timeout of {}s, and send can wait only {}s",
            route.name,
            wanted.as_secs(),
            longest.as_secs()
        );
        (
            wanted > longest,
            fact,
            format!("shorten it, or deploy with FunctionTimeout={} or more", wanted.as_secs() + 12),
        )
    });
    judge(
        "the config",
        checks.collect(),
        format!("has {} and {}", count(config.routes.len(), "route"), count(config.sources.len(), "source")),
    )
}

pub fn of_quarantine(messages: usize) -> Finding {
    match messages {
        0 => Finding::fine("the quarantine", "is empty"),
        _ => Finding::problem(
            "the quarantine",
            format!("holds {}", count(messages, "message")),
            "see `nixie quarantine`, then restore or discard each",
        ),
    }
}

pub fn of_access(report: &AccessReport) -> Vec<Finding> {
    let subject = format!("function {}", report.stage.as_str());
    let Some(problems) = &report.problems else {
        let fix = "read its log. It may be behind a backlog, lack its mapping, or lack its rights on the table";
        return vec![Finding::problem(&subject, "did not answer a test message", fix)];
    };
    let checks = problems.iter().map(|problem| {
        let fix = match problem.contains("secret") {
            true => "create or correct the secret in Secrets Manager, with a name under the stack's SecretPrefix",
            false => "give the function's role the rights that infra/template.yaml gives it",
        };
        (true, format!("reports: {problem}"), fix.to_owned())
    });
    let secrets =
        if report.stage == StageName::Send { ", its queues and every route's secret" } else { " and its queues" };
    judge(&subject, checks.collect(), format!("reaches the table, the bucket{secrets}"))
}
