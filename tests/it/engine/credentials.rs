//! Signing in, and keeping credentials off the record.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nixie_core::record::State;
use nixie_core::time::{HOUR, MINUTE};
use nixie_tests::service::answer;
use nixie_tests::world::World;

use super::{SECOND, send_many, world};

const BASIC: &str = r#"auth = { kind = "basic", secret = "nixie/login" }"#;

fn login(password: &str) -> String {
    format!(r#"{{"username":"site-4","password":"{password}"}}"#)
}

fn wants_password(world: &World, password: &str) {
    let wanted = format!("Basic {}", BASE64_STANDARD.encode(format!("site-4:{password}")));
    world
        .service
        .script(move |request| answer(if request.header("Authorization") == Some(&wanted) { 200 } else { 401 }, ""));
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_auth_sends_its_header() {
    for (auth, secret, header, value) in [
        ("kind = \"basic\"", &*login("pw"), "Authorization", "Basic c2l0ZS00OnB3"),
        ("kind = \"bearer\"", "tok\r\n", "Authorization", "Bearer tok"),
        ("kind = \"bearer\"", "\u{feff}{\"Token\": \"tok\"}", "Authorization", "Bearer tok"),
        ("kind = \"api_key\"", r#"{"key":"k"}"#, "X-API-Key", "k"),
        ("kind = \"api_key\", header = \"Ocp-Key\"", "k", "Ocp-Key", "k"),
        ("kind = \"hmac\"", "whsec_a2V5", "webhook-timestamp", "1798876800"),
    ] {
        let world = world(&format!("auth = {{ {auth}, secret = \"nixie/login\" }}")).await;
        world.stack.secrets.set("nixie/login", secret);
        world.send("T", "m", "x").await;
        world.settle().await;
        assert_eq!(world.service.calls()[0].request.header(header), Some(value), "{auth}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_password_is_tried_rarely_and_heals_once_it_is_corrected() {
    let world = world(BASIC).await;
    world.stack.secrets.set("nixie/login", &login("wrong"));
    wants_password(&world, "right");
    let bodies = send_many(&world, "T", 200).await;
    world.pass(SECOND * 5).await;
    assert!(world.service.count() <= 2, "one for each instance, not {}", world.service.count());
    world.pass(HOUR).await;
    assert!(world.service.count() <= 12, "{}", world.service.count());
    world.stack.secrets.set("nixie/login", &login("right"));
    world.pass(MINUTE * 20).await;
    assert_eq!((world.service.accepted(), world.list("").await.len()), (bodies, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rotated_password_is_reloaded_on_the_first_401() {
    let world = world(BASIC).await;
    for (id, password) in [("a", "old"), ("b", "old"), ("c", "new"), ("d", "new")] {
        world.stack.secrets.set("nixie/login", &login(password));
        wants_password(&world, password);
        world.send("T", id, id).await;
        world.pass(SECOND).await;
    }
    assert_eq!(world.service.accepted(), ["a", "b", "c", "d"]);
    assert!(world.service.count() > 4);
}

#[tokio::test(start_paused = true)]
async fn a_missing_or_malformed_secret_makes_no_call_and_says_what_is_wrong() {
    let world = world(BASIC).await;
    world.send("T", "m", "x").await;
    assert_eq!(
        &*world.reaches("m", State::Waiting).await.summary.reason,
        "cannot read the secret nixie/login: it does not exist"
    );
    world.stack.secrets.set("nixie/login", "site-4:hunter2");
    let problems = world.operator.check_access(MINUTE).await.unwrap().remove(1).problems.unwrap();
    assert_eq!(problems, ["route main: the secret nixie/login must be JSON with the member \"username\"; correct it"]);
    assert_eq!(world.service.count(), 0);
    world.stack.secrets.set("nixie/login", &login("pw"));
    world.reaches("m", State::Resolved).await;
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_echoes_the_credentials_gets_them_nowhere() {
    let world = world(BASIC).await;
    world.stack.secrets.set("nixie/login", &login("s3cr3t-Pa55"));
    let encoded = BASE64_STANDARD.encode("site-4:s3cr3t-Pa55");
    for status in [400, 401, 500] {
        world.service.script(move |request| {
            answer(status, format!("Bad s3cr3t-Pa55 in {}", request.header("Authorization").unwrap()))
        });
        world.send("T", &status.to_string(), "x").await;
        world.pass(MINUTE * 16).await;
    }
    assert_eq!(&*world.record("400").await.summary.reason, "Bad [redacted] in Basic [redacted]");
    let stored = format!("{:?}", world.stack.table.items());
    assert!(stored.contains("[redacted]") && !stored.contains("s3cr3t") && !stored.contains(&encoded[8..20]));
}

#[tokio::test(start_paused = true)]
async fn an_oauth_token_is_shared_until_it_expires_or_is_refused() {
    let world = world(
        r#"auth = { kind = "oauth2", secret = "nixie/client", token_url = "http://login/token", scope = "a b" }"#,
    )
    .await;
    world.stack.secrets.set("nixie/client", r#"{"client_id":"id","client_secret":"s&s"}"#);
    let mut issued = 0;
    world.service.script(move |request| match (&*request.url, request.header("Authorization").unwrap()) {
        ("http://login/token", "Basic aWQ6cyUyNnM=") if request.text() == "grant_type=client_credentials&scope=a+b" => {
            issued += 1;
            answer(200, format!(r#"{{"access_token":"token-{issued}","expires_in":600}}"#))
        }
        (_, "Bearer token-1") => answer(401, "revoked"),
        (_, bearer) => answer(if bearer.starts_with("Bearer token-") { 200 } else { 400 }, ""),
    });
    let tokens = || world.service.calls().iter().filter(|seen| seen.request.url.ends_with("token")).count();
    send_many(&world, "T", 9).await;
    world.settle().await;
    assert_eq!((tokens(), world.service.count() - tokens()), (2, 10));
    world.pass(MINUTE * 10).await;
    world.send("T", "later", "x").await;
    world.settle().await;
    assert_eq!((tokens(), world.list("").await.len()), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn an_empty_scope_is_left_out() {
    let world = world(r#"auth = { kind = "oauth2", secret = "c", token_url = "http://login/", scope = "" }"#).await;
    world.stack.secrets.set("c", r#"{"client_id":"id","client_secret":"s"}"#);
    world.service.always(answer(200, r#"{"access_token":"token"}"#));
    world.send("T", "m", "x").await;
    world.settle().await;
    assert_eq!(world.service.bodies(), ["grant_type=client_credentials", "x"]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_password_is_tried_once_though_the_401_holds_a_fault() {
    let world = world(BASIC).await;
    world.stack.secrets.set("nixie/login", &login("wrong"));
    world.service.always(answer(401, "<Envelope><Body><Fault><faultcode>Client</faultcode></Fault></Body></Envelope>"));
    send_many(&world, "T", 8).await;
    world.pass(SECOND * 5).await;
    assert_eq!((world.service.count(), world.list("").await.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn sigv4_signs_with_the_role_or_a_secret_and_an_echoed_token_is_masked() {
    for (more, scope) in [
        ("", "ASIAMEMORY/20270102/us-east-1/execute-api/"),
        (r#", secret = "keys", region = "eu-west-1""#, "AKID/20270102/eu-west-1/execute-api/"),
    ] {
        let world = world(&format!(r#"auth = {{ kind = "sigv4", service = "execute-api"{more} }}"#)).await;
        world.stack.secrets.set("keys", r#"{"AccessKeyId":"AKID","SecretAccessKey":"k3y-k3y","SessionToken":"t0k3n"}"#);
        world.service.script(|request| answer(400, format!("Not {}", request.header("x-amz-security-token").unwrap())));
        assert_eq!(&*world.fail("m", "x").await.summary.reason, "Not [redacted]");
        assert!(world.service.calls()[0].request.header("Authorization").unwrap().contains(scope));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_for_its_client_certificate() {
    let world = world(r#"client_certificate = "nixie/tls""#).await;
    world.stack.secrets.set("nixie/tls", "-----BEGIN CERTIFICATE-----");
    world.send("T", "m", "x").await;
    assert!(world.reaches("m", State::Waiting).await.summary.reason.contains("a PEM certificate and its key"));
    world.stack.secrets.set("nixie/tls", r#"{"certificate":"-----BEGIN CERTIFICATE-----","key":"PRIVATE KEY-----"}"#);
    world.reaches("m", State::Resolved).await;
    let [call] = &world.service.calls()[..] else { panic!("one call") };
    assert!(call.request.connection.client_certificate.as_ref().unwrap().ends_with("\nPRIVATE KEY-----"));
}
