//! Calls to partners, on reqwest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use nixie_core::content::Bytes;
use nixie_core::reply::{READ_BYTES, Reply};
use nixie_core::request::Request;
use nixie_engine::ports::{Http, NoReply, Response};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use reqwest::{Certificate, Client, Method};

use crate::fault::causes;

/// A service can close an idle connection while Lambda has this process frozen. The next request on it would then fail
/// after being written, which is an unknown outcome, so a connection is reused only while it is surely still open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_CONNECT: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Settings {
    /// Loading the system's roots is slow, so plain HTTP goes without.
    secure: bool,
    ca: Option<String>,
    connect_timeout: Duration,
}

#[derive(Default)]
pub struct WebClient {
    clients: Mutex<HashMap<Settings, Client>>,
    /// The last call, by both clocks.
    used: Mutex<Option<(SystemTime, Instant)>>,
}

impl WebClient {
    /// Loads the system's roots on another thread, while the first invocation is still talking to the table.
    pub fn warming_up() -> Arc<WebClient> {
        let web = Arc::<WebClient>::default();
        let warming = web.clone();
        std::thread::spawn(move || {
            warming.client(Settings { secure: true, ca: None, connect_timeout: LONGEST_CONNECT }).map(drop)
        });
        web
    }

    fn client(&self, settings: Settings) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock();
        // The pool times idleness by the monotonic clock. If a freeze stopped that, its connections are older than it thinks.
        let last_use = self.used.lock().replace((SystemTime::now(), Instant::now()));
        if last_use.is_some_and(|(wall, monotonic)| {
            wall.elapsed().unwrap_or_default() > monotonic.elapsed() + IDLE_TIMEOUT / 2
        }) {
            clients.clear();
        }
        if let Some(client) = clients.get(&settings) {
            return Ok(client.clone());
        }
        let own_roots = settings
            .ca
            .as_ref()
            .map(|pem| Certificate::from_pem_bundle(pem.as_bytes()))
            .transpose()?
            .unwrap_or_default();
        let builder = Client::builder()
            .user_agent(concat!("nixie/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            // On HTTP/2 one closed connection would put every call of a batch in doubt.
            .http1_only()
            .pool_idle_timeout(IDLE_TIMEOUT)
            .connect_timeout(settings.connect_timeout);
        let client =
            if settings.secure { builder.tls_certs_merge(own_roots) } else { builder.tls_certs_only([]) }.build()?;
        Ok(clients.entry(settings).or_insert(client).clone())
    }
}

#[async_trait]
impl Http for WebClient {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        let timeout = request.timeout;
        let failed = |error: reqwest::Error| no_reply(error, timeout);
        // Connecting must time out first, or a call that never left could not be told from one that did.
        let connect_timeout = LONGEST_CONNECT
            .min(Duration::from_millis(100 * (timeout.as_millis() as u64 / 125).max(1)))
            .min(timeout * 9 / 10);
        let secure = request.url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https"));
        let client = self.client(Settings { secure, ca: request.ca, connect_timeout }).map_err(failed)?;
        let method = Method::from_bytes(request.method.as_bytes()).unwrap_or(Method::POST);
        let mut builder =
            client.request(method, request.url).timeout(timeout).header(ACCEPT_ENCODING, "identity").body(request.body);
        for (name, value) in request.headers {
            builder = builder.header(name, value);
        }
        let mut response = builder.send().await.map_err(failed)?;

        let header = |name: HeaderName| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .map(|value| nixie_core::text::one_line(value, 200))
        };
        let (content_type, retry_after) = (header(CONTENT_TYPE), header(RETRY_AFTER));
        let mut reply = Reply { status: response.status().as_u16(), content_type, body: Bytes::default(), cut: false };
        while !reply.cut {
            match response.chunk().await {
                Ok(Some(chunk)) => reply.body.0.extend_from_slice(&chunk),
                Ok(None) => break,
                // The status is still the service's answer.
                Err(_) => reply.cut = true,
            }
            reply.truncate(READ_BYTES);
        }
        Ok(Response { reply, retry_after })
    }
}

fn no_reply(error: reqwest::Error, timeout: Duration) -> NoReply {
    let (may_have_landed, timed_out) = (!error.is_connect() && !error.is_builder(), error.is_timeout());
    // The URL can hold values from the message.
    let cause = causes(&error.without_url()).pop().unwrap_or_default();
    let message = match (may_have_landed, timed_out) {
        (true, true) => format!("The service did not answer within {timeout:?}"),
        (true, false) => format!("The connection broke before the service answered: {cause}"),
        (false, true) => "Cannot connect to the service: it timed out".into(),
        (false, false) => format!("Cannot connect to the service: {cause}"),
    };
    NoReply { may_have_landed, message }
}
