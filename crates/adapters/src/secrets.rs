//! Secrets on Secrets Manager.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_secretsmanager::Client;
use nixie_engine::fault::{Fault, FaultKind, Result};
use nixie_engine::ports::{AwsKeys, Secrets};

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

    async fn own_keys(&self) -> Result<AwsKeys> {
        let none = |why: String| Fault::new(FaultKind::Credentials, why);
        let provider = self.aws.credentials_provider().ok_or_else(|| none("there are none".into()))?;
        let keys = provider.provide_credentials().await.map_err(|error| none(error.to_string()))?;
        Ok(AwsKeys {
            access_key_id: keys.access_key_id().into(),
            secret_access_key: keys.secret_access_key().into(),
            session_token: keys.session_token().map(str::to_owned),
        })
    }

    fn region(&self) -> String {
        self.aws.region().map(ToString::to_string).unwrap_or_default()
    }
}
