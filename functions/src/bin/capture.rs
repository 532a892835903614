//! Puts failed messages on the record.

use nixie_engine::capture::CaptureStage;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let (ports, _) = nixie_functions::start().await?;
    nixie_functions::serve(&CaptureStage::new(ports)).await
}
