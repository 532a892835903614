//! A web service that a test scripts and then questions: as the engine's HTTP port, or on a loopback socket.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use nixie_core::destination::http::reply::{READ_BYTES, Reply, Response};
use nixie_core::destination::http::request::Request;
use nixie_core::wire::content::Bytes;
use nixie_engine::ports::{Http, NoReply};
use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    pub headers: Vec<(&'static str, String)>,
    pub delay: Duration,
    /// Only as a port: the connection is refused, and the service sees nothing.
    pub unreachable: bool,
}

pub fn answer(status: u16, body: impl Into<Vec<u8>>) -> Answer {
    Answer { status, body: body.into(), ..Answer::default() }
}

impl Answer {
    pub fn unreachable() -> Answer {
        Answer { unreachable: true, ..Answer::default() }
    }

    pub fn after(self, delay: Duration) -> Answer {
        Answer { delay, ..self }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Answer {
        self.headers.push((name, value.into()));
        self
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
    }
}

/// A request, with what it was answered. An attempt to connect that was refused has status 0.
#[derive(Clone)]
pub struct Seen {
    pub request: Request,
    pub status: u16,
    pub at: Instant,
}

type Script = Box<dyn FnMut(&Request) -> Answer + Send>;

#[derive(Clone)]
pub struct Service {
    script: Arc<Mutex<Script>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Default for Service {
    /// Accepts everything.
    fn default() -> Self {
        Service { script: Arc::new(Mutex::new(Box::new(|_| answer(200, "ok")))), seen: Arc::default() }
    }
}

impl Service {
    pub fn script(&self, script: impl FnMut(&Request) -> Answer + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    pub fn always(&self, answer: Answer) {
        self.script(move |_| answer.clone());
    }

    /// Takes one call at a time, each for this long, and keeps the rest waiting.
    pub fn one_at_a_time(&self, each: Duration) {
        let mut free_at = Instant::now();
        self.script(move |_| {
            free_at = free_at.max(Instant::now()) + each;
            answer(200, "").after(free_at - Instant::now())
        });
    }

    /// Every request but the breaker's pings.
    pub fn calls(&self) -> Vec<Seen> {
        self.seen.lock().iter().filter(|seen| seen.request.method != "HEAD").cloned().collect()
    }

    pub fn pings(&self) -> usize {
        self.seen.lock().iter().filter(|seen| seen.request.method == "HEAD").count()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().iter().filter(|seen| seen.request.method != "HEAD").count()
    }

    pub fn count_of(&self, status: u16) -> usize {
        self.seen.lock().iter().filter(|seen| seen.status == status).count()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.calls().into_iter().map(|seen| seen.request.text().into()).collect()
    }

    /// The bodies that it answered with a 2xx, sorted.
    pub fn accepted(&self) -> Vec<String> {
        let mut bodies: Vec<String> = self
            .calls()
            .into_iter()
            .filter(|seen| seen.status / 100 == 2)
            .map(|seen| seen.request.text().into())
            .collect();
        bodies.sort();
        bodies
    }

    fn take(&self, request: Request) -> Answer {
        let answer = self.script.lock()(&request);
        self.seen.lock().push(Seen { request, status: answer.status, at: Instant::now() });
        answer
    }

    /// Listens on loopback until the runtime ends, and gives its URL. A request's `url` is then its path.
    pub async fn listen(&self) -> String {
        listen(axum::Router::new().fallback(serve).with_state(self.clone())).await
    }
}

pub async fn listen(router: axum::Router) -> String {
    use axum::serve::ListenerExt;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap_or(())), router).into_future());
    url
}

async fn serve(State(service): State<Service>, request: axum::extract::Request) -> axum::response::Response {
    let (head, body) = request.into_parts();
    let headers =
        head.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let body = to_bytes(body, usize::MAX).await.unwrap().into();
    let answer = service.take(Request {
        method: head.method.to_string(),
        url: head.uri.to_string(),
        headers: headers.collect(),
        body,
        ..Request::default()
    });
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    let response = axum::response::Response::builder().status(answer.status);
    answer
        .headers
        .iter()
        .fold(response, |response, (name, value)| response.header(*name, value))
        .body(Body::from(answer.body))
        .unwrap()
}

#[async_trait]
impl Http for Service {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        let timeout = request.timeout;
        let answer = self.take(request);
        tokio::time::sleep(answer.delay.min(timeout)).await;
        if answer.unreachable || answer.delay > timeout {
            let message =
                if answer.unreachable { "Cannot connect to the service" } else { "The service did not answer in time" };
            return Err(NoReply { may_have_landed: !answer.unreachable, message: message.into() });
        }
        let content_type = answer.header("Content-Type");
        let headers = answer.headers.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let mut reply = Reply { status: answer.status, content_type, body: Bytes(answer.body), cut: false };
        reply.truncate(READ_BYTES);
        Ok(Response { reply, headers, took: answer.delay, ..Response::default() })
    }
}
