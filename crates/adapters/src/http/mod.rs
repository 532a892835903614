//! Calls to partners, on hyper. [`tls`] decides whom to trust, and [`socket`] hears a service out after it has hung up.

mod socket;
mod tls;

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use nixie_core::destination::http::reply::{READ_BYTES, Reply, Response};
use nixie_core::destination::http::request::{Connection, Request};
use nixie_core::text::one_line;
use nixie_engine::ports::{Http, NoReply};
use parking_lot::Mutex;
use tokio::time::timeout_at;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};
use tower_http::decompression::Decompression;

/// A service can close an idle connection while Lambda has this process frozen. The next request on it would then fail
/// after being written, which is an unknown outcome, so a connection is reused only while it is surely still open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_CONNECT: Duration = Duration::from_secs(5);
const MAX_HEADERS: usize = 500;

type Outgoing = http::Request<Full<bytes::Bytes>>;
type Sender = BoxCloneSyncService<Outgoing, http::Response<Incoming>, legacy::Error>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Settings {
    /// Loading the system's roots is slow, so plain HTTP goes without.
    secure: bool,
    connection: Connection,
    connect_timeout: Duration,
}

#[derive(Default)]
pub struct WebClient {
    senders: Mutex<HashMap<Settings, Sender>>,
    /// The last call, by both clocks.
    used: Mutex<Option<(SystemTime, Instant)>>,
}

impl WebClient {
    /// Loads the system's roots on another thread, while the first invocation is still talking to the table.
    pub fn warming_up() -> Arc<WebClient> {
        std::thread::spawn(|| drop(tls::system_roots()));
        Arc::default()
    }

    fn sender(&self, settings: Settings) -> Result<Sender, String> {
        let mut senders = self.senders.lock();
        // The pool times idleness by the monotonic clock. If a freeze stopped that, its connections are older than it thinks.
        let last_use = self.used.lock().replace((SystemTime::now(), Instant::now()));
        if last_use.is_some_and(|(wall, monotonic)| {
            wall.elapsed().unwrap_or_default() > monotonic.elapsed() + IDLE_TIMEOUT / 2
        }) {
            senders.clear();
        }
        if let Some(sender) = senders.get(&settings) {
            return Ok(sender.clone());
        }
        // On HTTP/2 one closed connection would put every call of a batch in doubt.
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls::config(settings.secure, &settings.connection)?);
        let connector = tls.https_or_http().enable_http1().wrap_connector(socket::connector());
        let limit = settings.connect_timeout;
        let connector = tower::service_fn(move |uri| {
            let connecting = tokio::time::timeout(limit, connector.clone().oneshot(uri));
            Box::pin(async { connecting.await.unwrap_or_else(|_| Err(BoxError::from("it timed out"))) })
        });
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(if settings.connection.single_use { 0 } else { usize::MAX })
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_max_headers(MAX_HEADERS)
            .build(connector);
        Ok(senders.entry(settings).or_insert(Sender::new(client)).clone())
    }
}

#[async_trait]
impl Http for WebClient {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        let not_sent =
            |why: String| NoReply { may_have_landed: false, message: format!("Cannot call the service: {why}") };
        let timeout = request.timeout;
        // Connecting must time out first, or a call that never left could not be told from one that did.
        let connect_timeout = LONGEST_CONNECT
            .min(Duration::from_millis(100 * (timeout.as_millis() as u64 / 125).max(1)))
            .min(timeout * 9 / 10);
        let secure = request.url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https"));
        let settings = Settings { secure, connection: request.connection.clone(), connect_timeout };
        let sender = Decompression::new(self.sender(settings).map_err(not_sent)?.map_response(name_the_encoding));
        let outgoing = outgoing(request).map_err(|error| not_sent(error.to_string()))?;

        let began = tokio::time::Instant::now();
        let silent =
            |_| NoReply { may_have_landed: true, message: format!("The service did not answer within {timeout:?}") };
        let answered = timeout_at(began + timeout, sender.oneshot(outgoing)).await.map_err(silent)?;
        let ((head, body), took) = (answered.map_err(no_reply)?.into_parts(), began.elapsed());
        let text = |bytes: &[u8]| one_line(&String::from_utf8_lossy(bytes), 1000);
        let content_type = head.headers.get(CONTENT_TYPE).map(|value| text(value.as_bytes()));
        let mut reply = Reply { status: head.status.as_u16(), content_type, ..Reply::default() };
        let mut body = std::pin::pin!(body);
        // What is still compressed is not read, since nobody could check it.
        reply.cut = head.headers.contains_key(CONTENT_ENCODING);
        while !reply.cut {
            match timeout_at(began + timeout, body.frame()).await {
                Ok(Some(Ok(frame))) => reply.body.0.extend(frame.data_ref().into_iter().flatten()),
                Ok(None) => break,
                // The status is still the service's answer.
                Ok(Some(Err(_))) | Err(_) => reply.cut = true,
            }
            reply.truncate(READ_BYTES);
        }
        Ok(Response {
            reply,
            phrase: head.extensions.get::<hyper::ext::ReasonPhrase>().map(|p| text(p.as_bytes())).unwrap_or_default(),
            headers: head.headers.iter().map(|(name, value)| (name.as_str().into(), text(value.as_bytes()))).collect(),
            took,
        })
    }
}

fn outgoing(request: Request) -> Result<Outgoing, BoxError> {
    let method = Method::from_bytes(request.method.as_bytes())?;
    let has_body = !matches!(method, Method::GET | Method::HEAD);
    let mut builder = http::Request::builder().method(method).uri(url::Url::parse(&request.url)?.as_str());
    for (name, value) in request.headers {
        builder = builder.header(name, HeaderValue::from_bytes(value.as_bytes())?);
    }
    let length = request.body.len();
    let mut outgoing = builder.body(Full::from(request.body))?;
    let headers = outgoing.headers_mut();
    let agent = concat!("nixie/", env!("CARGO_PKG_VERSION"));
    let closing = request.connection.single_use.then_some((CONNECTION, "close"));
    for (name, value) in
        [(USER_AGENT, agent), (ACCEPT, "*/*"), (ACCEPT_ENCODING, "identity")].into_iter().chain(closing)
    {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    // hyper leaves out a length of 0, and some servers then answer 411.
    headers.extend(has_body.then(|| (CONTENT_LENGTH, length.into())));
    Ok(outgoing)
}

/// Spells `Content-Encoding` as the decompressor expects. One on an empty body, or that names no compression, is dropped.
fn name_the_encoding(mut response: http::Response<Incoming>) -> http::Response<Incoming> {
    let Some(encoding) = response.headers_mut().remove(CONTENT_ENCODING) else { return response };
    let encoding = encoding.to_str().unwrap_or_default().to_ascii_lowercase().replace("x-", "");
    let is_plain =
        ["identity", "none", "utf", "iso-", "text", "8bit", "binary"].iter().any(|w| encoding.starts_with(w));
    if let Ok(value) = encoding.parse()
        && !(is_plain || encoding.is_empty() || response.body().is_end_stream())
    {
        response.headers_mut().insert(CONTENT_ENCODING, value);
    }
    response
}

/// The error and what caused it. An I/O error's `source` passes over the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    })
}

fn no_reply(error: legacy::Error) -> NoReply {
    let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
    let is_unreadable = causes(&error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse));
    let (may_have_landed, message) =
        match causes(&error).find_map(|cause| tls::handshake_failure(cause.downcast_ref()?)) {
            Some(refusal) => (false, format!("Cannot connect to the service: {refusal}")),
            None if error.is_connect() => (false, format!("Cannot connect to the service: {cause}")),
            None if is_unreadable => (true, format!("The service's answer is not valid HTTP: {cause}")),
            None => (true, format!("The connection broke before the service answered: {cause}")),
        };
    NoReply { may_have_landed, message }
}
