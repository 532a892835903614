//! Loads, caches and applies a route's credentials. Nothing here has `Debug`, and no error quotes a secret.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nixie_core::config::{Auth, Route, Step};
use nixie_core::destination::http::redact::Redactor;
use nixie_core::destination::http::request::{Connection, Request, secret_parts};
use nixie_core::time::{MINUTE, Time};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::{oauth, signing};
use crate::ports::{AwsKeys, Http, Secrets};
use crate::store::Store;

const SECRET_MAX_AGE: Duration = MINUTE.saturating_mul(5);
/// Tokens are renewed for as long as the instance lives. The least recently loaded are forgotten.
const MAX_REDACTED: usize = 256;

pub struct Credentials {
    secrets: Arc<dyn Secrets>,
    http: Arc<dyn Http>,
    logins: Mutex<HashMap<Auth, Arc<Login>>>,
    /// Client certificates and URLs by their secret's name, with when each was read.
    texts: AsyncMutex<HashMap<String, (String, Time)>>,
    /// Every credential loaded so far, old ones too: a reply can echo any of them.
    loaded: Mutex<(VecDeque<String>, Arc<Redactor>)>,
}

struct Login {
    auth: Auth,
    grant: AsyncMutex<Option<Arc<Grant>>>,
    /// The service has accepted the present credentials.
    proven: AtomicBool,
    trial: Arc<AsyncMutex<()>>,
}

/// Leave to use a login. Until its credentials are proven there is one turn at a time, so that a wrong password costs
/// one refusal and not a batch of them.
pub struct Turn {
    login: Arc<Login>,
    _trial: Option<OwnedMutexGuard<()>>,
}

impl Turn {
    pub fn proven(&self) {
        self.login.proven.store(true, Ordering::Relaxed);
    }
}

pub struct Grant {
    proof: Proof,
    expires: Time,
}

#[derive(PartialEq)]
enum Proof {
    Header(String, String),
    /// A Standard Webhooks key.
    Signature(Vec<u8>),
    Aws(signing::AwsSigner),
}

enum Secret {
    Ready(Proof),
    Client(oauth::Client),
}

pub struct LoginError {
    pub reason: String,
    /// A token server said no, as opposed to being out of reach.
    pub refused: bool,
}

impl From<String> for LoginError {
    fn from(reason: String) -> Self {
        LoginError { reason, refused: false }
    }
}

impl Credentials {
    pub fn new(secrets: Arc<dyn Secrets>, http: Arc<dyn Http>) -> Credentials {
        Credentials { secrets, http, logins: Mutex::default(), texts: AsyncMutex::default(), loaded: Mutex::default() }
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        self.loaded.lock().1.clone()
    }

    pub async fn turn(&self, auth: &Auth) -> Turn {
        let new = || {
            Arc::new(Login {
                auth: auth.clone(),
                grant: AsyncMutex::default(),
                proven: AtomicBool::new(false),
                trial: Arc::default(),
            })
        };
        let login = self.logins.lock().entry(auth.clone()).or_insert_with(new).clone();
        let trial = login.trial.clone().lock_owned().await;
        Turn { _trial: (!login.proven.load(Ordering::Relaxed)).then_some(trial), login }
    }

    pub async fn grant(&self, store: &Store, turn: &Turn, step: &Step) -> Result<Arc<Grant>, LoginError> {
        let mut cached = turn.login.grant.lock().await;
        if let Some(grant) = cached.as_ref().filter(|grant| grant.expires > store.now()) {
            return Ok(grant.clone());
        }
        let (proof, lifetime) = match self.secret(store, &turn.login.auth).await? {
            Secret::Ready(proof) => (proof, SECRET_MAX_AGE),
            Secret::Client(client) => {
                let connection = self.connection(store, step).await?;
                let token = oauth::fetch(&*self.http, &turn.login.auth, &client, connection).await?;
                self.hide(&[&token.value]);
                (
                    header("Authorization", format!("Bearer {}", token.value), "the token server's answer")?,
                    token.lifetime,
                )
            }
        };
        if cached.as_ref().is_none_or(|old| old.proof != proof) {
            turn.login.proven.store(false, Ordering::Relaxed);
        }
        Ok(cached.insert(Arc::new(Grant { proof, expires: store.now() + lifetime })).clone())
    }

    /// Loads the credentials again after `refused` was refused, and says whether they are different now.
    pub async fn renew(&self, store: &Store, turn: &Turn, step: &Step, refused: &Grant) -> bool {
        let forget = async || turn.login.grant.lock().await.take_if(|grant| grant.proof == refused.proof);
        turn.login.proven.store(false, Ordering::Relaxed);
        forget().await;
        let renewed = self.grant(store, turn, step).await.is_ok_and(|grant| grant.proof != refused.proof);
        // What was refused is never kept, so that the next try sees a correction at once.
        forget().await;
        renewed
    }

    pub async fn connection(&self, store: &Store, step: &Step) -> Result<Connection, String> {
        let Some(name) = &step.client_certificate else { return Ok(Connection::of(step)) };
        let pem = self.cached(store, name, SecretText::certificate).await?;
        Ok(Connection { client_certificate: Some(pem), ..Connection::of(step) })
    }

    /// Gives the request its connection, and its URL if that is a secret.
    pub async fn address(
        &self,
        store: &Store,
        route: &Route,
        step: &Step,
        request: &mut Request,
    ) -> Result<(), String> {
        request.connection = self.connection(store, step).await?;
        let Some(name) = &step.url_secret else { return Ok(()) };
        let url = |secret: SecretText| {
            let url = if secret.is_json() { secret.member(&["url"])? } else { secret.text };
            let parts = secret_parts(&url, route).map_err(|why| format!("the secret {name} {why}; correct it"))?;
            self.hide(&Vec::from_iter(parts.iter().map(String::as_str)));
            Ok(url)
        };
        request.url = self.cached(store, name, url).await?;
        Ok(())
    }

    async fn cached<'a>(
        &self,
        store: &Store,
        name: &'a str,
        take: impl FnOnce(SecretText<'a>) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut texts = self.texts.lock().await;
        if let Some((text, _)) = texts.get(name).filter(|(_, read_at)| store.now().since(*read_at) < SECRET_MAX_AGE) {
            return Ok(text.clone());
        }
        let text = take(self.read(store, name).await?)?;
        texts.insert(name.into(), (text.clone(), store.now()));
        Ok(text)
    }

    /// So that the next try sees a certificate or a URL that has been replaced.
    pub async fn forget(&self, secret: Option<&String>) {
        if let Some(name) = secret {
            self.texts.lock().await.remove(name);
        }
    }

    /// Whether the step's secrets can be read and have the right shape. It calls no service.
    pub async fn check(&self, store: &Store, route: &Route, step: &Step) -> Result<(), String> {
        if let Some(auth) = &step.auth {
            self.secret(store, auth).await?;
        }
        self.address(store, route, step, &mut Request::default()).await
    }

    async fn read<'a>(&self, store: &Store, name: &'a str) -> Result<SecretText<'a>, String> {
        let read = store.retry.step(&format!("read the secret {name}"), || self.secrets.get(name)).await;
        let text = read.map_err(|fault| fault.message)?.trim_start_matches('\u{feff}').trim().to_owned();
        Ok(SecretText { name, text })
    }

    async fn aws_keys(&self, store: &Store, secret: Option<&str>) -> Result<AwsKeys, String> {
        let Some(name) = secret else {
            let own = store.retry.step("read the function's credentials", || self.secrets.own_keys()).await;
            return own.map_err(|fault| fault.message);
        };
        let secret = self.read(store, name).await?;
        Ok(AwsKeys {
            access_key_id: secret.member(&["access_key_id", "AccessKeyId", "aws_access_key_id"])?,
            secret_access_key: secret.member(&["secret_access_key", "SecretAccessKey", "aws_secret_access_key"])?,
            session_token: secret.member(&["session_token", "SessionToken", "aws_session_token"]).ok(),
        })
    }

    async fn secret(&self, store: &Store, auth: &Auth) -> Result<Secret, String> {
        if let Auth::Sigv4 { service, region, secret } = auth {
            let keys = self.aws_keys(store, secret.as_deref()).await?;
            self.hide(&[&keys.secret_access_key, keys.session_token.as_deref().unwrap_or_default()]);
            let (service, region, own_region) = (service.clone(), region.clone(), self.secrets.region());
            return Ok(Secret::Ready(Proof::Aws(signing::AwsSigner { keys, service, region, own_region })));
        }
        let name = auth.secret().unwrap_or_default();
        let secret = self.read(store, name).await?;
        let member = |names: &[&str]| secret.member(names);
        let single = |names: &[&str]| {
            let value = if secret.is_json() { member(names)? } else { secret.text.clone() };
            self.hide(&[&value]);
            Ok::<_, String>(value)
        };
        let place = format!("the secret {name}");
        Ok(Secret::Ready(match auth {
            Auth::Basic { .. } => {
                let (username, password) = (member(&["username"])?, member(&["password"])?);
                let pair = BASE64_STANDARD.encode(format!("{username}:{password}"));
                // Some services take a key as the user's name, and no password.
                self.hide(&[if password.is_empty() { &username } else { &password }, &pair]);
                header("Authorization", format!("Basic {pair}"), &place)?
            }
            Auth::Bearer { .. } | Auth::None | Auth::Sigv4 { .. } => {
                header("Authorization", format!("Bearer {}", single(&["token"])?), &place)?
            }
            Auth::ApiKey { header: name, .. } => {
                header(name.as_deref().unwrap_or("X-API-Key"), single(&["key", "api_key"])?, &place)?
            }
            Auth::Hmac { .. } => {
                let key = single(&["key", "secret"])?;
                let key = key.strip_prefix("whsec_").unwrap_or(&key);
                self.hide(&[key]);
                Proof::Signature(
                    BASE64_STANDARD
                        .decode(key)
                        .map_err(|_| format!("{place} must be base64, as in whsec_…; correct it"))?,
                )
            }
            Auth::Oauth2 { .. } => {
                let client = oauth::Client { id: member(&["client_id"])?, secret: member(&["client_secret"])? };
                self.hide(&[&client.secret, &client.basic()]);
                return Ok(Secret::Client(client));
            }
        }))
    }

    fn hide(&self, credentials: &[&str]) {
        let (known, redactor) = &mut *self.loaded.lock();
        let any_new = credentials.iter().any(|credential| !known.iter().any(|each| each == credential));
        known.retain(|each| !credentials.contains(&each.as_str()));
        known.extend(credentials.iter().map(|credential| (*credential).to_owned()));
        known.drain(..known.len().saturating_sub(MAX_REDACTED));
        if any_new {
            *redactor = Arc::new(Redactor::new(known.iter().map(String::as_str)));
        }
    }
}

struct SecretText<'a> {
    name: &'a str,
    text: String,
}

impl SecretText<'_> {
    fn is_json(&self) -> bool {
        self.text.starts_with('{')
    }

    fn member(&self, names: &[&str]) -> Result<String, String> {
        let object = serde_json::from_str::<serde_json::Map<String, serde_json::Value>>(&self.text).unwrap_or_default();
        let found = object.iter().find(|(key, _)| names.iter().any(|name| key.eq_ignore_ascii_case(name)));
        let value = found
            .and_then(|(_, value)| value.as_str().map(str::to_owned).or_else(|| Some(value.as_u64()?.to_string())));
        value.ok_or_else(|| {
            format!("the secret {} must be JSON with the member \"{}\"; correct it", self.name, names[0])
        })
    }

    fn certificate(self) -> Result<String, String> {
        let pem = match self.is_json() {
            true => format!("{}\n{}", self.member(&["certificate", "cert"])?, self.member(&["key", "private_key"])?),
            false => self.text,
        };
        if pem.contains("-----BEGIN CERTIFICATE-----") && pem.contains("PRIVATE KEY-----") && !pem.contains("ENCRYPTED")
        {
            return Ok(pem);
        }
        Err(format!("the secret {} must hold a PEM certificate and its key, with no passphrase; correct it", self.name))
    }
}

fn header(name: &str, value: String, place: &str) -> Result<Proof, String> {
    if value.chars().any(char::is_control) {
        return Err(format!(
            "{place} holds a line break or control character, which cannot go in a header; correct it"
        ));
    }
    Ok(Proof::Header(name.into(), value))
}

impl Grant {
    pub fn authorize(&self, request: &mut Request, message_key: &str, now: Time) -> Result<(), String> {
        let headers = match &self.proof {
            Proof::Header(name, value) => vec![(name.clone(), value.clone())],
            Proof::Signature(key) => signing::webhook_headers(key, message_key, now, &request.body),
            Proof::Aws(signer) => signer.headers(request, now)?,
        };
        request.headers.extend(headers);
        Ok(())
    }
}
