//! The engine's ports on AWS and HTTP: [`table`] on DynamoDB, [`queues`] on SQS, [`blobs`] on S3, [`secrets`] on Secrets
//! Manager, [`recipients`] on SNS and Lambda, and [`http`] on hyper.

pub mod blobs;
pub mod fault;
pub mod http;
pub mod queues;
pub mod recipients;
pub mod secrets;
pub mod table;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::{TimeoutConfig, TimeoutConfigBuilder};
use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use nixie_engine::ports::{NoRecipients, Ports, QueueUrls, SystemClock};

/// Here, because every program links this crate.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What a stack is made of.
#[derive(Clone, Debug)]
pub struct Resources {
    pub table: String,
    pub bucket: String,
    pub urls: QueueUrls,
}

impl Resources {
    /// Finds each by the name of its stack output, or by that of its variable in the functions' environment.
    pub fn find<E>(find: impl Fn(&'static str, &'static str) -> Result<String, E>) -> Result<Resources, E> {
        let send = find("SendQueueUrl", "NIXIE_SEND_QUEUE_URL")?;
        let urls = QueueUrls {
            ordered: find("OrderedQueueUrl", "NIXIE_ORDERED_QUEUE_URL").unwrap_or_else(|_| send.clone()),
            retry: find("RetryQueueUrl", "NIXIE_RETRY_QUEUE_URL").unwrap_or_else(|_| send.clone()),
            send,
            capture: find("CaptureQueueUrl", "NIXIE_CAPTURE_QUEUE_URL")?,
            resend: find("ResendQueueUrl", "NIXIE_RESEND_QUEUE_URL")?,
        };
        Ok(Resources { table: find("TableName", "NIXIE_TABLE")?, bucket: find("BucketName", "NIXIE_BUCKET")?, urls })
    }

    pub fn from_environment() -> Result<Resources, String> {
        Resources::find(|_, variable| {
            std::env::var(variable).map_err(|_| format!("{variable} is not set; deploy with nixie's template"))
        })
    }

    pub fn ports(&self, aws: &SdkConfig) -> Ports {
        let aws = without_retries(aws);
        Ports {
            table: Arc::new(table::DynamoTable::new(&aws, &self.table)),
            queues: Arc::new(queues::SqsQueues::new(&aws)),
            blobs: Arc::new(blobs::S3Blobs::new(&aws, &self.bucket)),
            recipients: Arc::new(NoRecipients),
            clock: Arc::new(SystemClock),
            urls: self.urls.clone(),
        }
    }
}

/// The engine's retry service decides when to try again, and bounds each call.
pub fn without_retries(aws: &SdkConfig) -> SdkConfig {
    let timeouts = connect_timeout().disable_operation_attempt_timeout().disable_operation_timeout().build();
    aws.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts).build()
}

fn connect_timeout() -> TimeoutConfigBuilder {
    TimeoutConfig::builder().connect_timeout(Duration::from_secs(4))
}

/// Timeouts are spelled out, so that a new SDK release changes none of them.
pub fn aws_loader() -> ConfigLoader {
    let timeouts =
        connect_timeout().operation_attempt_timeout(Duration::from_secs(30)).operation_timeout(Duration::from_secs(60));
    aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts.build())
        .retry_config(RetryConfig::standard().with_max_attempts(3))
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
}
