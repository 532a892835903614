//! Does what Lambda's event source mapping and schedule do, where there is no Lambda.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::time::MINUTE;
use tokio::task::JoinSet;

use nixie_engine::capture::CaptureStage;
use nixie_engine::commands::ResendStage;
use nixie_engine::fault::Result;
use nixie_engine::ports::{Http, Ports, Secrets};
use nixie_engine::runtime::stage::{Input, Stage, run_batch};
use nixie_engine::send::SendStage;

/// The template's default.
pub const FUNCTION_TIMEOUT: Duration = MINUTE;

/// Receives one batch from `url`, runs it and deletes what was finished. Says how many messages there were.
pub async fn poll_once(stage: &dyn Stage, url: &str, wait: Duration) -> Result<usize> {
    let ports = stage.ports();
    let batch: Vec<Input> = ports.queues.receive(url, wait, None).await?.into_iter().map(Input::from).collect();
    if batch.is_empty() {
        return Ok(0);
    }
    let report = run_batch(stage, &batch, ports.clock.now() + FUNCTION_TIMEOUT).await;
    let finished =
        batch.iter().map(|input| &input.received).filter(|received| !report.unfinished.contains(&received.id));
    let handles: Vec<_> = finished.map(|received| received.receipt_handle.clone()).collect();
    if !handles.is_empty() {
        ports.queues.delete(url, &handles).await?;
    }
    Ok(batch.len())
}

/// Runs until it is dropped.
pub async fn poll(stage: Arc<dyn Stage>, url: String) {
    loop {
        if let Err(fault) = poll_once(&*stage, &url, Duration::from_secs(20)).await {
            tracing::warn!(queue = url, error = fault.message, "polling failed");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Starts `instances` of each function, and the sweep. Dropping the set stops them.
pub fn start(ports: &Ports, secrets: Arc<dyn Secrets>, http: Arc<dyn Http>, instances: usize) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    for _ in 0..instances {
        for url in [&ports.urls.send, &ports.urls.ordered, &ports.urls.retry] {
            tasks.spawn(poll(Arc::new(SendStage::new(ports.clone(), secrets.clone(), http.clone())), url.clone()));
        }
        tasks.spawn(poll(Arc::new(CaptureStage::new(ports.clone())), ports.urls.capture.clone()));
        tasks.spawn(poll(Arc::new(ResendStage::new(ports.clone())), ports.urls.resend.clone()));
    }
    let resend = ResendStage::new(ports.clone());
    tasks.spawn(async move {
        loop {
            tokio::time::sleep(MINUTE).await;
            resend.sweep(resend.ports().clock.now() + FUNCTION_TIMEOUT).await;
        }
    });
    tasks
}
