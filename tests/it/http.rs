//! The real HTTP client, against servers on loopback: above all, whether a call may have landed.

use std::io::Write;
use std::time::Duration;

use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use nixie_adapters::http::WebClient;
use nixie_core::destination::http::reply::{READ_BYTES, Response};
use nixie_core::destination::http::request::{Connection, Request};
use nixie_engine::ports::{Http, NoReply};
use nixie_tests::service::{Service, answer};
use nixie_tests::stack::PATIENCE;
use nixie_tests::tls::PrivateCa;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

fn post(url: &str) -> Request {
    Request { method: "POST".into(), url: url.into(), body: "x".into(), timeout: PATIENCE, ..Request::default() }
}

fn trusting(ca: &PrivateCa, url: &str) -> Request {
    Request { connection: Connection { ca: Some(ca.pem.clone()), ..Connection::default() }, ..post(url) }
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

    let stalled = trusting(&PrivateCa::new(), &format!("https://{}/", raw_server(None).await));
    let stalled = Request { timeout: Duration::from_secs(5), ..stalled };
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
        (response.reply.body.0.len(), response.reply.cut, response.header("Retry-After")),
        (READ_BYTES, true, Some("7"))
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
    assert_eq!(client.call(trusting(&ca, &url)).await.unwrap().reply.status, 200);
    for request in [post(&url), trusting(&PrivateCa::new(), &url)] {
        let refused = client.call(request).await.unwrap_err();
        assert!(!refused.may_have_landed && refused.message.contains("certificate"), "{refused:?}");
    }
    assert_eq!(service.count(), 1);
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_if_it_is_listed_current_and_for_this_host() {
    let service = Service::default().listen().await;
    for (host, last_year, trusted) in [("127.0.0.1", 2999, true), ("127.0.0.1", 2001, false), ("other", 2999, false)] {
        let own = PrivateCa::self_signed(host, last_year);
        let url = own.front(&service).await;
        assert_eq!(call(trusting(&own, &url)).await.is_ok(), trusted, "{host} until {last_year}");
        assert!(call(trusting(&PrivateCa::self_signed(host, last_year), &url)).await.is_err());
    }
}

#[tokio::test]
async fn a_call_without_the_client_certificate_that_is_demanded_did_not_land() {
    let (service, ca) = (Service::default(), PrivateCa::demanding_a_client_certificate());
    let url = ca.front(&service.listen().await).await;
    let showing = |client_certificate: Option<String>, size| {
        let mut request = Request { body: vec![b'x'; size], ..trusting(&ca, &url) };
        request.connection.client_certificate = client_certificate;
        call(request)
    };
    for size in [1, READ_BYTES] {
        for wrong in [None, Some(PrivateCa::new().client_pem), Some(ca.pem.clone())] {
            let refused = showing(wrong, size).await.unwrap_err();
            assert!(!refused.may_have_landed && refused.message.contains("client certificate"), "{refused:?}");
        }
        assert_eq!(showing(Some(ca.client_pem.clone()), size).await.unwrap().reply.status, 200);
    }
    assert_eq!(service.count(), 2);
}

#[tokio::test]
async fn a_compressed_reply_is_read_within_the_limit_and_what_cannot_be_decoded_is_not_kept() {
    fn packed<W: Write>(mut encoder: W, text: &[u8], finish: fn(W) -> std::io::Result<Vec<u8>>) -> Vec<u8> {
        encoder.write_all(text).unwrap();
        finish(encoder).unwrap()
    }
    let level = flate2::Compression::fast();
    let gzip = |text: &[u8]| packed(GzEncoder::new(Vec::new(), level), text, GzEncoder::finish);
    let (service, bomb) = (Service::default(), vec![b' '; READ_BYTES * 8]);
    let url = service.listen().await;
    for (encoding, body, text, cut) in [
        ("gzip", gzip(b"No"), &b"No"[..], false),
        ("X-GZIP", gzip(b"No"), b"No", false),
        ("deflate", packed(ZlibEncoder::new(Vec::new(), level), b"No", ZlibEncoder::finish), b"No", false),
        ("br", b"\x8b\x00\x80No\x03".into(), b"No", false),
        ("UTF-8", b"No".into(), b"No", false),
        ("gzip", Vec::new(), b"", false),
        ("gzip", gzip(&bomb), &bomb[..READ_BYTES], true),
        ("deflate", packed(DeflateEncoder::new(Vec::new(), level), b"No", DeflateEncoder::finish), b"", true),
        ("compress", b"\x1f\x9dNo".into(), b"", true),
    ] {
        service.always(answer(200, body).with("Content-Encoding", encoding));
        let reply = call(post(&url)).await.unwrap().reply;
        assert!(reply.body.0 == text && reply.cut == cut, "{encoding}: {} bytes, {}", reply.body.0.len(), reply.cut);
    }
}

#[tokio::test]
async fn an_odd_header_does_not_hide_the_answer() {
    for reply in [
        "HTTP/1.1 200 OK\r\nX Odd: 1\r\nno colon\r\nContent-Length: 2\r\n\r\nOK",
        "HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\nX-Name : Växjö\r\nContent-Length: 2\r\n\r\nOK",
    ] {
        let reply = call(post(&format!("http://{}/", raw_server(Some(reply)).await))).await.unwrap().reply;
        assert_eq!((reply.status, &*reply.text()), (200, "OK"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_that_comes_before_the_whole_body_is_sent_is_heard() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.read_u8().await.unwrap();
            socket.write_all(b"HTTP/1.1 413 Too big\r\nContent-Length: 0\r\n\r\n").await.unwrap();
        }
    });
    for _ in 0..20 {
        let response = call(Request { body: vec![b'x'; READ_BYTES * 8], ..post(&url) }).await.unwrap();
        assert_eq!((response.reply.status, &*response.phrase), (413, "Too big"));
    }
}

#[tokio::test]
async fn an_empty_post_has_a_length() {
    let service = Service::default();
    call(Request { body: Vec::new(), ..post(&service.listen().await) }).await.unwrap();
    assert_eq!(service.calls()[0].request.header("Content-Length"), Some("0"));
}

#[tokio::test]
async fn without_reuse_a_server_that_closes_silently_puts_no_call_in_doubt() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut request = Vec::new();
                while !request.ends_with(b"\r\n\r\nx") && socket.read_buf(&mut request).await? > 0 {}
                socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await?;
                // The close is seen only once the next request has been written.
                socket.read_u8().await
            });
        }
    });
    let client = WebClient::default();
    let single_use = Request { connection: Connection { single_use: true, ..Connection::default() }, ..post(&url) };
    for _ in 0..5 {
        assert_eq!(client.call(single_use.clone()).await.unwrap().reply.status, 200);
    }
}
