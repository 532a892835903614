//! Blobs on S3.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::Blobs;

use crate::fault::fault;

pub struct S3Blobs {
    aws: SdkConfig,
    /// Built on first use: most invocations never see a large body.
    client: OnceLock<Client>,
    bucket: String,
}

impl S3Blobs {
    pub fn new(aws: &SdkConfig, bucket: &str) -> S3Blobs {
        S3Blobs { aws: aws.clone(), client: OnceLock::new(), bucket: bucket.into() }
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            // An emulator has no DNS name for each bucket.
            let emulated = self.aws.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
            Client::from_conf(aws_sdk_s3::config::Builder::from(&self.aws).force_path_style(emulated).build())
        })
    }
}

#[async_trait]
impl Blobs for S3Blobs {
    async fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let request = self.client().put_object().bucket(&self.bucket).key(key).body(bytes.to_vec().into());
        request.send().await.map(drop).map_err(fault)
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let object = match self.client().get_object().bucket(&self.bucket).key(key).send().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_no_such_key()) => return Ok(None),
            other => other.map_err(fault)?,
        };
        let bytes =
            object.body.collect().await.map_err(|error| Fault::passing(format!("the download broke off: {error}")))?;
        Ok(Some(bytes.to_vec()))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.client().delete_object().bucket(&self.bucket).key(key).send().await.map(drop).map_err(fault)
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        let request = || {
            self.client()
                .list_objects_v2()
                .bucket(&self.bucket)
                .prefix(prefix)
                .set_start_after(after.map(str::to_owned))
        };
        let mut token = None;
        loop {
            // In a versioned bucket, a page can be empty and still have more behind it.
            let page = request().set_continuation_token(token).send().await.map_err(fault)?;
            let keys: Vec<_> = page.contents.into_iter().flatten().filter_map(|object| object.key).collect();
            token = page.next_continuation_token;
            if !keys.is_empty() || token.is_none() {
                return Ok(keys);
            }
        }
    }
}
