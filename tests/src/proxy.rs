//! A loopback proxy that passes each HTTP call on, or delays, fails or drops it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Pass,
    Delay(Duration),
    /// Answers 503 without passing it on.
    Fail,
    /// Closes the connection without passing it on.
    Drop,
    /// Passes it on, and closes the connection in place of the reply.
    DropReply,
}

/// By the request's body.
type Choose = dyn Fn(&[u8]) -> Treatment + Send + Sync;

struct Proxy {
    upstream: String,
    client: reqwest::Client,
    choose: Box<Choose>,
}

/// Listens until the runtime ends, and gives its URL.
pub async fn start(upstream: &str, choose: impl Fn(&[u8]) -> Treatment + Send + Sync + 'static) -> String {
    assert!(upstream.starts_with("http://127.0.0.1:"), "the proxy serves only loopback");
    let client = reqwest::Client::builder().no_proxy().pool_idle_timeout(Duration::from_secs(1)).build().unwrap();
    let proxy = Arc::new(Proxy { upstream: upstream.into(), client, choose: Box::new(choose) });
    crate::service::listen(axum::Router::new().fallback(pass_on).with_state(proxy)).await
}

async fn pass_on(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    // Unwinding ends the connection's task, which closes the socket with nothing written.
    let hang_up = || -> ! { std::panic::resume_unwind(Box::new(())) };
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { hang_up() };
    let treatment = (proxy.choose)(&body);
    match treatment {
        Treatment::Fail => return axum::http::StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Treatment::Drop => hang_up(),
        Treatment::Delay(delay) => tokio::time::sleep(delay).await,
        Treatment::Pass | Treatment::DropReply => {}
    }
    let request =
        proxy.client.request(head.method, format!("{}{}", proxy.upstream, head.uri)).headers(head.headers).body(body);
    let Ok(reply) = request.send().await else { hang_up() };
    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove("transfer-encoding");
    match reply.bytes().await {
        Ok(bytes) if treatment != Treatment::DropReply => (status, headers, Body::from(bytes)).into_response(),
        _ => hang_up(),
    }
}
