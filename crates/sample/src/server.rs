//! The partner over HTTP.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri, header};
use tokio::net::TcpListener;

use crate::Partner;

/// Serves until the future is dropped. The partner's clock starts when it is first polled.
pub async fn serve(partner: Arc<Partner>, listener: TcpListener) -> io::Result<()> {
    let start = Instant::now();
    let answer = move |method: Method, uri: Uri, body: Bytes| async move {
        let reply = partner.handle(method.as_str(), uri.path(), &body, start.elapsed());
        let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, reply.content_type)], reply.body)
    };
    axum::serve(listener, Router::new().fallback(answer)).await
}
