//! The OAuth 2 client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nixie_core::config::{Auth, Step};
use nixie_core::outcome::Reading;
use nixie_core::redact::Redactor;
use nixie_core::request::Request;
use nixie_core::time::{HOUR, MINUTE};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::credentials::LoginError;
use crate::ports::Http;

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Client {
    pub id: String,
    pub secret: String,
}

impl Client {
    pub fn basic(&self) -> String {
        let encoded = |part: &str| byte_serialize(part.as_bytes()).collect::<String>();
        BASE64_STANDARD.encode(format!("{}:{}", encoded(&self.id), encoded(&self.secret)))
    }
}

pub struct Token {
    pub value: String,
    /// Short of its real one, so that it does not run out in mid-call.
    pub lifetime: Duration,
}

pub async fn fetch(
    http: &dyn Http,
    auth: &Auth,
    client: &Client,
    step: &Step,
    redactor: &Redactor,
) -> Result<Token, LoginError> {
    let Auth::Oauth2 { token_url, scope, audience, credentials_in_body, .. } = auth else {
        return Err("this route does not use OAuth 2".to_owned().into());
    };
    let mut form = vec![("grant_type", "client_credentials")];
    form.extend(scope.as_deref().map(|scope| ("scope", scope)));
    form.extend(audience.as_deref().map(|audience| ("audience", audience)));
    let mut headers = vec![
        ("Content-Type".into(), "application/x-www-form-urlencoded".into()),
        ("Accept".into(), "application/json".into()),
    ];
    if *credentials_in_body {
        form.extend([("client_id", client.id.as_str()), ("client_secret", &client.secret)]);
    } else {
        headers.push(("Authorization".into(), format!("Basic {}", client.basic())));
    }
    let body = Serializer::new(String::new()).extend_pairs(form).finish();
    let request =
        Request { method: "POST".into(), url: token_url.clone(), headers, body, timeout: TIMEOUT, ca: step.ca.clone() };
    let reply =
        http.call(request).await.map_err(|none| format!("The token server did not answer: {}", none.message))?.reply;

    if !(200..300).contains(&reply.status) {
        let reply = redactor.reply(reply);
        let said = Reading::new(&reply, &reply.text()).reason(&Step::default());
        return Err(LoginError {
            reason: format!("The token server refused: {said}"),
            refused: matches!(reply.status, 400 | 401 | 403),
        });
    }
    let answer: Value = serde_json::from_str(&reply.text()).unwrap_or_default();
    let value = answer["access_token"].as_str().ok_or("The token server's answer has no access_token".to_owned())?;
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let lifetime = seconds.map_or(MINUTE * 5, Duration::from_secs).min(HOUR * 24);
    Ok(Token { value: value.into(), lifetime: lifetime - (lifetime / 5).min(MINUTE) })
}
