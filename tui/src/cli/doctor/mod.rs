//! `nixie doctor`: gathers a live stack's settings for [`diagnosis`] to judge.

pub mod diagnosis;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_lambda::types::{EventSourceMappingConfiguration, FunctionResponseType};
use futures::future::try_join_all;
use nixie_adapters::fault::fault;
use nixie_core::text::count;
use nixie_core::wire::message::{QueueName, queue_name, same_queue};
use nixie_engine::operator::{Error, Operator};
use nixie_engine::runtime::stage::StageName;

use self::diagnosis::{Finding, Function, Mapping};
use super::connect::Connection;
use super::output::{Out, progress};

/// Long enough for a cold start behind a short backlog.
const PATIENCE: Duration = Duration::from_secs(20);

pub async fn run(connection: &Connection, out: &mut Out) -> Result<()> {
    let operator = &connection.session.operator;
    let bar = progress("Checking", None);
    let urls = &operator.ports().urls;
    let mut readers = vec![
        (StageName::Send, "SendFunctionName", &urls.send),
        (StageName::Send, "SendFunctionName", &urls.ordered),
        (StageName::Send, "SendFunctionName", &urls.retry),
        (StageName::Capture, "CaptureFunctionName", &urls.capture),
        (StageName::Resend, "ResendFunctionName", &urls.resend),
    ];
    readers.dedup();
    let functions =
        try_join_all(readers.into_iter().map(|(stage, output, url)| describe(connection, stage, output, url)));
    let (functions, stored, quarantined) =
        tokio::join!(functions, operator.stored_config(), operator.quarantine_keys(None));
    let (functions, config) = (functions?, stored?.parse());
    let mut findings: Vec<Finding> = functions.iter().flat_map(diagnosis::of_function).collect();
    findings.extend(diagnosis::of_config(config.as_ref(), functions[0].timeout));
    findings.push(diagnosis::of_quarantine(quarantined?.len()));
    match operator.check_access(PATIENCE).await {
        Ok(reports) => findings.extend(reports.iter().flat_map(diagnosis::of_access)),
        Err(error) => findings.push(Finding::problem(
            "permissions and secrets",
            format!("were not checked: {error}"),
            "run this as an administrator",
        )),
    }
    drop(bar);

    for finding in &findings {
        match &finding.fix {
            _ if out.json => out.object(finding)?,
            None => out.line(format!("ok       {} {}", finding.subject, finding.fact))?,
            Some(fix) => {
                out.line(format!("PROBLEM  {} {}", finding.subject, finding.fact))?;
                out.line(format!("         Fix: {fix}"))?;
            }
        }
    }
    out.flush()?;
    match findings.iter().filter(|finding| !finding.ok).count() {
        0 => Ok(()),
        problems => bail!("found {}", count(problems, "problem")),
    }
}

async fn describe(connection: &Connection, stage: StageName, output: &str, queue: &str) -> Result<Function> {
    let operator = &connection.session.operator;
    let name = connection
        .outputs
        .get(output)
        .with_context(|| format!("the stack has no output {output}; deploy it with nixie's template"))?;
    let lambda = aws_sdk_lambda::Client::new(&connection.aws);
    let (settings, mappings, queue) = tokio::join!(
        lambda.get_function_configuration().function_name(name).send(),
        lambda.list_event_source_mappings().function_name(name).into_paginator().items().send().try_collect(),
        operator.own_queue(queue),
    );
    let cannot = || format!("cannot look at the function {name}");
    let settings = settings.map_err(|error| Error::from(fault(error))).with_context(cannot)?;
    let mut function = Function {
        stage,
        timeout: Duration::from_secs(settings.timeout.unwrap_or(3).unsigned_abs().into()),
        queue: queue?,
        mappings: Vec::new(),
    };
    for listed in mappings.map_err(|error| Error::from(fault(error))).with_context(cannot)? {
        let arn = listed.event_source_arn().unwrap_or_default();
        // A function's other queues have their own turn.
        if same_queue(arn, &function.queue.arn) || !operator.ports().urls.is_own(arn) {
            function.mappings.push(mapping(operator, &function, listed).await);
        }
    }
    Ok(function)
}

async fn mapping(operator: &Operator, function: &Function, listed: EventSourceMappingConfiguration) -> Mapping {
    let arn = listed.event_source_arn().unwrap_or_default();
    let own = same_queue(arn, &function.queue.arn);
    let attached = if own || QueueName::parse(arn).is_err() { None } else { Some(operator.find_queue(arn).await) };
    Mapping {
        id: listed.uuid().unwrap_or_default().into(),
        queue: queue_name(arn).into(),
        own,
        enabled: matches!(listed.state(), Some("Enabled" | "Enabling" | "Creating" | "Updating")),
        reports_failures: listed.function_response_types().contains(&FunctionResponseType::ReportBatchItemFailures),
        filtered: listed.filter_criteria().is_some_and(|criteria| !criteria.filters().is_empty()),
        attached: attached.map(|found| found.map(|(_, info)| info).map_err(|error| error.to_string())),
    }
}
