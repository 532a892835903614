//! Credentials that sign each request: Standard Webhooks, and AWS Signature Version 4.

use std::time::UNIX_EPOCH;

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use nixie_core::destination::http::request::Request;
use nixie_core::time::Time;
use url::Url;

use crate::ports::AwsKeys;

pub fn webhook_headers(key: &[u8], id: &str, now: Time, body: &[u8]) -> Vec<(String, String)> {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{id}.{}.", now.seconds()).as_bytes());
    mac.update(body);
    vec![
        ("webhook-id".into(), id.into()),
        ("webhook-timestamp".into(), now.seconds().to_string()),
        ("webhook-signature".into(), format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))),
    ]
}

#[derive(PartialEq)]
pub struct AwsSigner {
    pub keys: AwsKeys,
    pub service: String,
    pub region: Option<String>,
    pub own_region: String,
}

impl AwsSigner {
    pub fn headers(&self, request: &Request, now: Time) -> Result<Vec<(String, String)>, String> {
        let cannot = |error: &dyn std::error::Error| format!("The request cannot be signed: {error}");
        // Signed as the HTTP client will spell it.
        let url = Url::parse(&request.url).map_err(|error| cannot(&error))?;
        let region = self.region.as_deref().or_else(|| region_in(url.host_str()?)).unwrap_or(&self.own_region);
        let AwsKeys { access_key_id, secret_access_key, session_token } = self.keys.clone();
        let identity =
            aws_credential_types::Credentials::new(access_key_id, secret_access_key, session_token, None, "nixie")
                .into();
        let mut settings = SigningSettings::default();
        if matches!(&*self.service, "s3" | "aoss" | "vpc-lattice-svcs") {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        if self.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
        }
        let body = match &*self.service {
            // VPC Lattice takes no signed payload.
            "vpc-lattice-svcs" => SignableBody::UnsignedPayload,
            _ => SignableBody::Bytes(&request.body),
        };
        let params = SigningParams::builder().identity(&identity).region(region).name(&self.service);
        let params = params.time(UNIX_EPOCH + now.since(Time(0))).settings(settings).build();
        let headers = request.headers.iter().map(|(name, value)| (&**name, &**value));
        let signable = SignableRequest::new(&request.method, url.as_str(), headers, body);
        let signed = sign(signable.map_err(|error| cannot(&error))?, &params.map_err(|error| cannot(&error))?.into());
        let signed = signed.map_err(|error| cannot(&error))?;
        Ok(signed.output().headers().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// `eu-west-1` in `abc.execute-api.eu-west-1.amazonaws.com`.
fn region_in(host: &str) -> Option<&str> {
    let (own, _) = host.rsplit_once(".amazonaws.com").or_else(|| host.rsplit_once(".on.aws"))?;
    let is_region = |label: &&str| label.matches('-').count() >= 2 && label.ends_with(|c: char| c.is_ascii_digit());
    own.rsplit('.').take(2).find(is_region)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example that the Standard Webhooks libraries share.
    #[test]
    fn a_webhook_signature_matches_the_published_example() {
        let key = BASE64_STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let (id, now) = ("msg_p5jXN8AQM9LWM0D4loKWxJek", Time(1_614_265_330_000));
        let headers = webhook_headers(&key, id, now, br#"{"test": 2432232314}"#);
        assert_eq!(headers[2].1, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn the_region_is_read_from_an_aws_host() {
        for (host, region) in [
            ("abc.execute-api.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("abc.lambda-url.us-gov-west-1.on.aws", Some("us-gov-west-1")),
            ("search-a-b-1.ap-south-1.es.amazonaws.com", Some("ap-south-1")),
            ("api-eu-1.example.com", None),
        ] {
            assert_eq!(region_in(host), region);
        }
    }
}
