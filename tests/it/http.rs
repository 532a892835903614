//! The real HTTP client, against servers on loopback: above all, whether a call may have landed.

use std::time::Duration;

use nixie_adapters::http::WebClient;
use nixie_core::reply::READ_BYTES;
use nixie_core::request::Request;
use nixie_engine::ports::{Http, NoReply, Response};
use nixie_tests::service::{Service, answer};
use nixie_tests::stack::PATIENCE;
use nixie_tests::tls::PrivateCa;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

fn post(url: &str) -> Request {
    Request { method: "POST".into(), url: url.into(), body: "x".into(), timeout: PATIENCE, ..Request::default() }
}

async fn call(request: Request) -> Result<Response, NoReply> {
    WebClient::default().call(request).await
}

/// Reads a request, writes `reply` and hangs up. With no reply it holds the connection open instead.
async fn raw_server(reply: Option<&'static str>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let mut socket = listener.accept().await.unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\nx") && socket.read_buf(&mut request).await.unwrap() > 0 {}
        match reply {
            Some(reply) => socket.write_all(reply.as_bytes()).await.unwrap(),
            None => std::future::pending().await,
        }
    });
    address.to_string()
}

#[tokio::test]
async fn a_call_that_never_left_did_not_land() {
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let refused = call(post(&format!("http://{closed}/?subject=S-1001"))).await.unwrap_err();
    assert!(!refused.may_have_landed && !refused.message.contains("S-1001"), "{refused:?}");

    let ca = Some(PrivateCa::new().pem);
    let stalled =
        Request { timeout: Duration::from_secs(5), ca, ..post(&format!("https://{}/", raw_server(None).await)) };
    assert_eq!(
        call(stalled).await.unwrap_err(),
        NoReply { may_have_landed: false, message: "Cannot connect to the service: it timed out".into() }
    );
}

#[tokio::test]
async fn a_timeout_or_a_reset_after_sending_may_have_landed() {
    let silent = Request { timeout: Duration::from_secs(2), ..post(&format!("http://{}/", raw_server(None).await)) };
    assert_eq!(
        call(silent).await.unwrap_err(),
        NoReply { may_have_landed: true, message: "The service did not answer within 2s".into() }
    );
    for reply in ["", "this is not HTTP\r\n\r\n"] {
        assert!(call(post(&format!("http://{}/", raw_server(Some(reply)).await))).await.unwrap_err().may_have_landed);
    }
}

#[tokio::test]
async fn a_reply_is_read_only_so_far_and_says_when_it_was_cut() {
    let broken_off = raw_server(Some("HTTP/1.1 409 Conflict\r\nContent-Length: 99\r\n\r\nTak")).await;
    let reply = call(post(&format!("http://{broken_off}/"))).await.unwrap().reply;
    assert_eq!((reply.status, &*reply.text(), reply.cut), (409, "Tak", true));

    let service = Service::default();
    service.always(answer(400, vec![b'x'; READ_BYTES * 8]).with("Retry-After", "7"));
    let response = call(post(&service.listen().await)).await.unwrap();
    assert_eq!(
        (response.reply.body.0.len(), response.reply.cut, response.retry_after),
        (READ_BYTES, true, Some("7".into()))
    );
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let service = Service::default();
    let url = service.listen().await;
    for status in [301, 302, 303, 307, 308] {
        service.always(answer(status, "").with("Location", "/elsewhere"));
        assert_eq!(call(post(&url)).await.unwrap().reply.status, status);
    }
    assert_eq!(service.count(), 5);
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_by_the_route_that_names_it() {
    let (service, ca) = (Service::default(), PrivateCa::new());
    let url = ca.front(&service.listen().await).await;
    let client = WebClient::default();
    assert_eq!(client.call(Request { ca: Some(ca.pem), ..post(&url) }).await.unwrap().reply.status, 200);
    for ca in [None, Some(PrivateCa::new().pem)] {
        let refused = client.call(Request { ca, ..post(&url) }).await.unwrap_err();
        assert!(!refused.may_have_landed && refused.message.contains("certificate"), "{refused:?}");
    }
    assert_eq!(service.count(), 1);
}
