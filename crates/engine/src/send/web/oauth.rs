//! The OAuth 2 client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nixie_core::config::{Auth, Step};
use nixie_core::destination::http::outcome::ParsedReply;
use nixie_core::destination::http::request::{Connection, Request};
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

pub async fn fetch(http: &dyn Http, auth: &Auth, client: &Client, connection: Connection) -> Result<Token, LoginError> {
    let Auth::Oauth2 { token_url, scope, audience, credentials_in_body, .. } = auth else {
        return Err("this route does not use OAuth 2".to_owned().into());
    };
    let mut form = vec![("grant_type", "client_credentials")];
    let settings = [("scope", scope), ("audience", audience)].into_iter();
    form.extend(settings.filter_map(|(name, value)| Some((name, value.as_deref().filter(|v| !v.trim().is_empty())?))));
    let mut headers = vec![
        ("Content-Type".into(), "application/x-www-form-urlencoded".into()),
        ("Accept".into(), "application/json".into()),
    ];
    if *credentials_in_body {
        form.extend([("client_id", client.id.as_str()), ("client_secret", &client.secret)]);
    } else {
        headers.push(("Authorization".into(), format!("Basic {}", client.basic())));
    }
    let body = Serializer::new(String::new()).extend_pairs(form).finish().into();
    let request =
        Request { method: "POST".into(), url: token_url.clone(), headers, body, timeout: TIMEOUT, connection };
    let response =
        http.call(request).await.map_err(|none| format!("The token server did not answer: {}", none.message))?;
    let reply = &response.reply;
    let answer: Value = serde_json::from_str(&reply.text()).unwrap_or_default();

    // Some servers refuse with a 200.
    if reply.status / 100 != 2 || answer["error"].is_string() {
        let said = ParsedReply::new(&response, "").reason(&Step::default());
        return Err(LoginError {
            reason: format!("The token server refused: {said}"),
            refused: matches!(reply.status, 200 | 400 | 401 | 403),
        });
    }
    let value = answer["access_token"].as_str().ok_or("The token server's answer has no access_token".to_owned())?;
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let lifetime = seconds.map_or(MINUTE * 5, Duration::from_secs).min(HOUR * 24);
    Ok(Token { value: value.into(), lifetime: lifetime - (lifetime / 5).min(MINUTE) })
}
