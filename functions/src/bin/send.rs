//! Delivers messages to their routes.

use std::sync::Arc;

use nixie_adapters::http::WebClient;
use nixie_adapters::recipients::AwsRecipients;
use nixie_adapters::secrets::SecretsManager;
use nixie_engine::ports::Ports;
use nixie_engine::send::SendStage;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let web = WebClient::warming_up();
    let (ports, aws) = nixie_functions::start().await?;
    let ports = Ports { recipients: Arc::new(AwsRecipients::new(&aws, "")), ..ports };
    nixie_functions::serve(&SendStage::new(ports, Arc::new(SecretsManager::new(&aws)), web)).await
}
