//! Carries out operators' commands, and sweeps once a minute.

use std::sync::Arc;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use nixie_adapters::recipients::AwsRecipients;
use nixie_engine::commands::ResendStage;
use nixie_engine::ports::Ports;
use nixie_engine::runtime::stage::Stage;
use nixie_functions::event::{Answer, Event};
use nixie_functions::{deadline, handle_batch, telemetry};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let (ports, aws) = nixie_functions::start().await?;
    let capture = std::env::var("NIXIE_CAPTURE_FUNCTION").unwrap_or_default();
    let stage = ResendStage::new(Ports { recipients: Arc::new(AwsRecipients::new(&aws, &capture)), ..ports });
    lambda_runtime::run(service_fn(|invocation| handle(&stage, invocation))).await
}

async fn handle(stage: &ResendStage, invocation: LambdaEvent<Event>) -> Result<Answer, Error> {
    if !invocation.payload.sweep {
        return handle_batch(stage, invocation).await;
    }
    let report = stage.sweep(deadline(&invocation)).await;
    telemetry::emit(&report.metrics, stage.ports().clock.now());
    // A sweep that keeps failing would strand records quietly, so it shows in the function's errors.
    report.faults.into_iter().next().map_or(Ok(Answer::default()), |fault| Err(fault.into()))
}
