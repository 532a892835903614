//! Secrets on Secrets Manager.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_secretsmanager::Client;
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::Secrets;

use crate::fault::fault;

pub struct SecretsManager {
    aws: SdkConfig,
    client: OnceLock<Client>,
}

impl SecretsManager {
    pub fn new(aws: &SdkConfig) -> SecretsManager {
        SecretsManager { aws: aws.clone(), client: OnceLock::new() }
    }
}

#[async_trait]
impl Secrets for SecretsManager {
    async fn get(&self, name: &str) -> Result<String> {
        let client = self
            .client
            .get_or_init(|| Client::new(&self.aws.to_builder().retry_config(RetryConfig::disabled()).build()));
        let secret = client.get_secret_value().secret_id(name).send().await.map_err(fault)?;
        secret.secret_string.ok_or_else(|| Fault::invalid("it is binary; store it as text"))
    }
}
