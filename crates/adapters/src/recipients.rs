//! Topics on SNS and functions on Lambda.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_lambda::operation::RequestId;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::InvocationType;
use aws_sdk_sns::types::MessageAttributeValue;
use nixie_core::wire::message::Message;
use nixie_core::wire::recipient::Recipient;
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::Recipients;

use crate::fault::{fault, unbuildable};

pub struct AwsRecipients {
    aws: SdkConfig,
    /// The end of the capture function's ARN.
    capture: String,
    sns: OnceLock<aws_sdk_sns::Client>,
    lambda: OnceLock<aws_sdk_lambda::Client>,
}

impl AwsRecipients {
    pub fn new(aws: &SdkConfig, capture_function: &str) -> AwsRecipients {
        let (aws, capture) = (crate::without_retries(aws), format!(":function:{capture_function}"));
        AwsRecipients { aws, capture, sns: OnceLock::new(), lambda: OnceLock::new() }
    }

    fn sns(&self) -> &aws_sdk_sns::Client {
        self.sns.get_or_init(|| aws_sdk_sns::Client::new(&self.aws))
    }

    fn lambda(&self) -> &aws_sdk_lambda::Client {
        self.lambda.get_or_init(|| aws_sdk_lambda::Client::new(&self.aws))
    }

    async fn invoke(&self, arn: &str, how: InvocationType, event: &str) -> Result<String> {
        // It is the same function without this, and a policy that names the function covers only that.
        let call = self.lambda().invoke().function_name(arn.trim_end_matches(":$LATEST"));
        let answer = call.invocation_type(how).payload(Blob::new(event)).send().await.map_err(fault)?;
        Ok(answer.request_id().unwrap_or_default().into())
    }
}

#[async_trait]
impl Recipients for AwsRecipients {
    async fn check(&self, arn: &str) -> Result<()> {
        match Recipient::of(arn) {
            Recipient::Function(_) => self.invoke(arn, InvocationType::DryRun, "{}").await.map(drop),
            _ => self.sns().get_topic_attributes().topic_arn(arn).send().await.map(drop).map_err(fault),
        }
    }

    async fn send(&self, arn: &str, message: &Message) -> Result<String> {
        if let Recipient::Function(_) = Recipient::of(arn) {
            return self.invoke(arn, InvocationType::Event, &message.body).await;
        }
        let mut call = (self.sns().publish().topic_arn(arn).message(&message.body))
            .set_message_group_id(message.group.clone())
            .set_message_deduplication_id(message.deduplication_id.clone());
        for (name, attribute) in &message.attributes {
            let value = MessageAttributeValue::builder().data_type(&attribute.data_type);
            let value = match attribute.text().filter(|_| !attribute.is_binary()) {
                Some(text) => value.string_value(text),
                None => value.binary_value(Blob::new(attribute.value.0.clone())),
            };
            call = call.message_attributes(name, value.build().map_err(unbuildable)?);
        }
        call.send().await.map_err(fault)?.message_id.ok_or_else(|| Fault::passing("SNS gave no result"))
    }

    async fn is_attached(&self, queue_arn: &str) -> Result<bool> {
        let found =
            self.lambda().list_event_source_mappings().event_source_arn(queue_arn).send().await.map_err(fault)?;
        let mut mappings = found.event_source_mappings().iter().filter(|it| it.event_source_arn() == Some(queue_arn));
        Ok(mappings.any(|it| {
            it.state() == Some("Enabled") && it.function_arn().is_some_and(|arn| arn.ends_with(&self.capture))
        }))
    }
}
