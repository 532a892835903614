//! What the three Lambda functions share: start-up, the [`event`] that Lambda hands over, and [`telemetry`].

pub mod event;
pub mod telemetry;

use aws_config::environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider};
use aws_config::{SdkConfig, identity::IdentityCache};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use nixie_adapters::{Resources, aws_loader};
use nixie_core::time::Time;
use nixie_engine::ports::Ports;
use nixie_engine::runtime::stage::{Stage, run_batch};

use self::event::{Answer, Event};

/// Sets up logging and the AWS clients, once for the life of the instance.
pub async fn start() -> Result<(Ports, SdkConfig), Error> {
    telemetry::start_logging();
    // Lambda puts both in the environment, so the rest of the SDK's chains is only start-up time.
    let loader = aws_loader()
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .identity_cache(IdentityCache::no_cache())
        .region(EnvironmentVariableRegionProvider::new());
    let aws = loader.load().await;
    Ok((Resources::from_environment()?.ports(&aws), aws))
}

pub fn deadline(invocation: &LambdaEvent<Event>) -> Time {
    invocation.context.deadline().into()
}

pub async fn handle_batch(stage: &dyn Stage, invocation: LambdaEvent<Event>) -> Result<Answer, Error> {
    let deadline = deadline(&invocation);
    let batch = invocation.payload.into_batch(stage.ports().clock.now())?;
    let report = run_batch(stage, &batch, deadline).await;
    telemetry::emit(&report.metrics, stage.ports().clock.now());
    Ok(Answer::leaving(report.unfinished))
}

pub async fn serve(stage: &dyn Stage) -> Result<(), Error> {
    lambda_runtime::run(service_fn(|invocation| handle_batch(stage, invocation))).await
}
